"""The input variables of a fit, and their values as one array of numbers: the `inputs`.

Inputs are never NaN, since densities and distances are taken on them. If a variable may be missing
in a row that is used, a typical value stands in there, and a further variable marks those rows.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from .._io.record import Record
from .._utils.options import listing
from .columns import UnseenLevel, describe_first, level_numbers, numbers
from .sample import Array


@dataclass(frozen=True)
class Variable:
    """An input variable as the fit saw it. A numeric one has no `levels`."""

    name: str
    levels: tuple[Any, ...] | None
    ordered: bool = False
    #: All the column's levels, if some are unused: a term may compare or number them, and a row
    #: that lacks another value may have them.
    declared: tuple[Any, ...] | None = None
    #: If this is a marker: the variable whose missing rows it marks, and the input put there.
    marks: str | None = None
    filler: float = 0.0

    @property
    def column(self) -> str:
        """The column of data that it is read from."""
        return self.name if self.marks is None else self.marks

    @property
    def with_unused_levels(self) -> Variable:
        """The same, with any further `declared` levels after its own."""
        if self.levels is None or self.declared is None:
            return self
        return replace(self, levels=tuple(dict.fromkeys([*self.levels, *self.declared])))

    def missing_indicator(self, inputs: Array) -> Variable:
        """Return the marker of this variable, whose training `inputs` are NaN where missing."""
        seen = np.sort(inputs[~np.isnan(inputs)])
        if not seen.size:
            filler = 0.0
        elif self.levels is None:
            filler = seen[(len(seen) - 1) // 2]
        else:
            filler = float(np.bincount(seen.astype(int)).argmax())
        return Variable(f"is.na({self.name})", (False, True), marks=self.name, filler=float(filler))

    def read(self, values: pd.Series) -> Array:
        """Return floats, or for a factor the level numbers; NaN where missing."""
        if self.levels is None:
            return numbers(values).to_numpy()
        codes, unseen = level_numbers(values, self.levels)
        if unseen.any():
            raise UnseenLevel(
                f"{describe_first(values, unseen)}, a level that the fit has not seen. Its levels "
                f"are {listing(self.levels)}; recode or drop such rows.",
                unseen,
            )
        return np.where(codes < 0, np.nan, codes)

    def values(self, inputs: Array) -> pd.Series:
        """Undo `read`."""
        if self.levels is None:
            return pd.Series(inputs)
        missing = np.isnan(inputs)
        codes = np.where(missing, -1, inputs).astype(int)
        if all(isinstance(level, bool | np.bool_) for level in self.levels):
            truths = pd.Series(np.array(self.levels)[codes])
            return truths.astype("boolean").mask(missing) if missing.any() else truths
        values = pd.Series(pd.Categorical.from_codes(codes, list(self.levels), self.ordered))
        return values if self.declared is None else values.cat.set_categories(list(self.declared))

    def record(self) -> Record:
        return Record(
            "variable",
            name=self.name,
            levels=self.levels,
            ordered=self.ordered,
            declared=self.declared,
            marks=self.marks,
            filler=self.filler,
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(
            name=record.text("name"),
            levels=record.optional(record.items, "levels", Hashable),
            ordered=bool(record.added(record.flag, "ordered")),
            declared=record.added(record.items, "declared", Hashable),
            marks=record.added(record.text, "marks"),
            filler=record.added(record.number, "filler") or 0.0,
        )


def missing_indicators(variables: Sequence[Variable]) -> dict[int, int]:
    """Return, by the position of each variable that has a marker, the position of that."""
    indicators = {v.marks: j for j, v in enumerate(variables) if v.marks is not None}
    return {j: indicators[v.name] for j, v in enumerate(variables) if v.name in indicators}


def read_inputs(variables: Sequence[Variable], read: Callable[[Variable], Array], n: int) -> Array:
    """Return the variables side by side. Only one that has no marker is NaN where missing."""
    by_variable = np.empty((len(variables), n))
    for j, variable in enumerate(variables):
        if variable.marks is None:
            by_variable[j] = read(variable)
    for j, indicator in missing_indicators(variables).items():
        by_variable[indicator] = missing = np.isnan(by_variable[j])
        by_variable[j, missing] = variables[indicator].filler
    return by_variable.T


def as_columns(variables: Sequence[Variable], inputs: Array) -> dict[str, pd.Series]:
    """Undo `read_inputs`: return the columns, by name."""
    indicators = missing_indicators(variables)
    columns = {}
    for j, variable in enumerate(variables):
        values = inputs[:, j]
        if j in indicators:
            values = np.where(inputs[:, indicators[j]] == 1, np.nan, values)
        if variable.marks is None:
            columns[variable.name] = variable.values(values)
    return columns
