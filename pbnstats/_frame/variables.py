"""The input variables of a fit, and their values as one numeric array, called `inputs`.

The inputs of a usable row are never NaN, since densities and distances are computed on them. If a
variable may be missing in such a row, it is imputed by its median or mode, and a further variable,
its missing indicator, marks the row.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from .._io.record import Record
from .._utils.options import quoted_list
from .columns import UnseenLevel, as_floats, describe_first, level_numbers
from .sample import Array


@dataclass(frozen=True)
class Variable:
    """An input variable as it was in the training rows. A numeric variable has no `levels`."""

    name: str
    levels: tuple[Any, ...] | None
    ordered: bool = False
    #: All the column's levels, if some are unused in the fit. A term may compare or number the
    #: levels, and a row that is dropped for a missing value may have an unused one.
    all_levels: tuple[Any, ...] | None = None
    #: For a missing indicator: the name of the variable that it marks, and the imputed value.
    indicator_of: str | None = None
    imputed_value: float = 0.0

    @property
    def column(self) -> str:
        """The name of the data column that the variable is read from."""
        return self.name if self.indicator_of is None else self.indicator_of

    @property
    def with_unused_levels(self) -> Variable:
        """This variable, with any unused `declared` levels appended to its levels."""
        if self.levels is None or self.all_levels is None:
            return self
        return replace(self, levels=tuple(dict.fromkeys([*self.levels, *self.all_levels])))

    def missing_indicator(self, inputs: Array) -> Variable:
        """Return this variable's missing indicator. Its training `inputs` are NaN where missing."""
        seen = np.sort(inputs[~np.isnan(inputs)])
        if not seen.size:
            filler = 0.0
        elif self.levels is None:
            filler = seen[(len(seen) - 1) // 2]
        else:
            filler = float(np.bincount(seen.astype(int)).argmax())
        return Variable(
            f"is.na({self.name})",
            (False, True),
            indicator_of=self.name,
            imputed_value=float(filler),
        )

    def read(self, values: pd.Series) -> Array:
        """Return floats, or for a factor the level numbers; NaN where missing."""
        if self.levels is None:
            return as_floats(values).to_numpy()
        codes, unseen = level_numbers(values, self.levels)
        if unseen.any():
            raise UnseenLevel(
                f"{describe_first(values, unseen)}, a level that the fit has not seen. Its levels "
                f"are {quoted_list(self.levels)}; recode or drop such rows.",
                unseen,
            )
        return np.where(codes < 0, np.nan, codes)

    def values(self, inputs: Array) -> pd.Series:
        """Convert floats or level numbers back to a pandas column: the inverse of `read`."""
        if self.levels is None:
            return pd.Series(inputs)
        missing = np.isnan(inputs)
        codes = np.where(missing, -1, inputs).astype(int)
        if all(isinstance(level, bool | np.bool_) for level in self.levels):
            truths = pd.Series(np.array(self.levels)[codes])
            return truths.astype("boolean").mask(missing) if missing.any() else truths
        values = pd.Series(pd.Categorical.from_codes(codes, list(self.levels), self.ordered))
        return (
            values if self.all_levels is None else values.cat.set_categories(list(self.all_levels))
        )

    def record(self) -> Record:
        return Record(
            "variable",
            name=self.name,
            levels=self.levels,
            ordered=self.ordered,
            declared=self.all_levels,
            marks=self.indicator_of,
            filler=self.imputed_value,
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(
            name=record.text("name"),
            levels=record.optional(record.items, "levels", Hashable),
            ordered=bool(record.added(record.flag, "ordered")),
            all_levels=record.added(record.items, "declared", Hashable),
            indicator_of=record.added(record.text, "marks"),
            imputed_value=record.added(record.number, "filler") or 0.0,
        )


def missing_indicators(variables: Sequence[Variable]) -> dict[int, int]:
    """Map the position of each variable that has a missing indicator to that of the indicator."""
    indicators = {v.indicator_of: j for j, v in enumerate(variables) if v.indicator_of is not None}
    return {j: indicators[v.name] for j, v in enumerate(variables) if v.name in indicators}


def read_inputs(variables: Sequence[Variable], read: Callable[[Variable], Array], n: int) -> Array:
    """Return the (n, variables) inputs. Missing values stay NaN only if they have no indicator."""
    by_variable = np.empty((len(variables), n))
    for j, variable in enumerate(variables):
        if variable.indicator_of is None:
            by_variable[j] = read(variable)
    for j, indicator in missing_indicators(variables).items():
        by_variable[indicator] = missing = np.isnan(by_variable[j])
        by_variable[j, missing] = variables[indicator].imputed_value
    return by_variable.T


def as_columns(variables: Sequence[Variable], inputs: Array) -> dict[str, pd.Series]:
    """Convert `inputs` back to pandas columns, keyed by name, with imputed values missing again."""
    indicators = missing_indicators(variables)
    columns = {}
    for j, variable in enumerate(variables):
        values = inputs[:, j]
        if j in indicators:
            values = np.where(inputs[:, indicators[j]] == 1, np.nan, values)
        if variable.indicator_of is None:
            columns[variable.name] = variable.values(values)
    return columns
