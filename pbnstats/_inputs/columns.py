"""Read a data frame's columns as plain numbers, booleans or categories."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from .._core.options import listing
from .._core.sample import Array

#: Text with more distinct values than this, most of them on a single row, is no factor.
_MANY_LEVELS = 50
#: What pandas' `infer_dtype` calls a column of numbers, and a column that may hold text.
_NUMBER_KINDS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
_TEXT_KINDS = ("string", "mixed", "mixed-integer")
#: Stands in for the level number of a value that the fit has not seen.
_UNSEEN_LEVEL = -1.0


def refuse(values: pd.Series, bad: Any, problem: str, remedy: str) -> None:
    """Raise an error that names the column and first row, if any row is `bad`."""
    positions = np.flatnonzero(bad)
    if len(positions) == 0:
        return
    value = listing([values.iloc[positions[0]]])
    row = listing([values.index[positions[0]]])
    more = f" (and in {len(positions) - 1} more)" if len(positions) > 1 else ""
    raise ValueError(f"{values.name!r} has {value} in row {row}{more}, {problem}. {remedy}")


def numbers(values: pd.Series, remedy: str = "Correct it, or set it to NaN.") -> pd.Series:
    """Return finite floats and NaN."""
    result = values
    if not types.is_numeric_dtype(values):
        result, typo = _parse(values)
        refuse(values, typo, "which is not a number", remedy)
    floats = result.to_numpy(dtype=float, na_value=np.nan)
    refuse(values, np.isinf(floats), "which is not finite", "Correct it, or set it to NaN.")
    return pd.Series(floats, index=values.index, name=values.name, copy=False)


def _parse(values: pd.Series) -> tuple[pd.Series, Array]:
    """Return the values as numbers, and which are neither a number nor blank."""
    codes, distinct = pd.factorize(values.astype(object))
    parsed = pd.to_numeric(pd.Series(distinct, dtype=object), errors="coerce").astype(float)
    blank = np.array([str(value).strip() == "" for value in distinct], dtype=bool)
    typo = parsed.isna() & ~blank
    # A missing value has the code -1, which picks the entry that is appended.
    parsed_rows = np.append(parsed, np.nan)[codes]
    typo_rows = np.append(typo, False)[codes]
    return pd.Series(parsed_rows), typo_rows


def interpret(values: pd.Series, factor: bool = False) -> pd.Series:
    """Return a training column as floats or a categorical, whichever it plainly is."""
    name = values.name
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values
    kind = types.infer_dtype(values, skipna=True)
    if kind == "boolean":
        return values.astype(object).astype("category")
    if kind in _NUMBER_KINDS:
        values = numbers(values)
        return _whole_levels(values.astype("category")) if factor else values
    if factor:
        return values.astype("category")
    if kind not in _TEXT_KINDS:
        raise ValueError(
            f"Column {name!r} holds {kind} values. Convert it to numbers (for dates, the days "
            f"since some start), or write factor({name})."
        )
    parsed, typo = _parse(values)
    if parsed.count() > typo.sum():  # mostly numbers, so the rest are taken for mistakes
        return numbers(values, f"Correct it, or write factor({name}) if these are categories.")
    values = values.astype("category")
    n_levels = len(values.cat.categories)
    if n_levels > max(_MANY_LEVELS, values.count() / 2):
        raise ValueError(
            f"Column {name!r} is text with {n_levels} distinct values in "
            f"{len(values)} rows, such as {listing(values.dropna()[:1])}. If it is an ID, leave it "
            f"out; if these are numbers, convert them; if categories, write factor({name})."
        )
    return values


def _whole_levels(values: pd.Series) -> pd.Series:
    """Name a level 2 rather than 2.0, which is all that a missing value would make of it."""
    levels = values.cat.categories
    if (levels % 1 == 0).all():
        return values.cat.rename_categories([int(level) for level in levels])
    return values


@dataclass(frozen=True)
class Variable:
    """An input variable as the fit saw it. A numeric one has no `levels`."""

    name: str
    levels: tuple[Any, ...] | None

    def read(self, values: pd.Series) -> Array:
        """Return floats, or for a factor the level numbers; NaN where missing."""
        if self.levels is None:
            return numbers(values).to_numpy()
        codes, distinct = pd.factorize(values)
        number_of = {level: float(j) for j, level in enumerate(self.levels)}
        distinct_numbers = [number_of.get(value, _UNSEEN_LEVEL) for value in distinct]
        # A missing value has the code -1, which picks the NaN.
        level_numbers = np.array([*distinct_numbers, np.nan])[codes]
        remedy = f"Its levels are {listing(self.levels)}; recode or drop such rows."
        refuse(values, level_numbers == _UNSEEN_LEVEL, "a level that the fit has not seen", remedy)
        return level_numbers

    def values(self, coded: Array) -> pd.Series:
        """Undo `read`, for complete rows."""
        if self.levels is None:
            return pd.Series(coded)
        codes = coded.astype(int)
        if all(isinstance(level, bool | np.bool_) for level in self.levels):
            return pd.Series(np.array(self.levels)[codes])
        return pd.Series(pd.Categorical.from_codes(codes, list(self.levels)))


def read_all(variables: Sequence[Variable], get: Callable[[str], pd.Series], n: int) -> Array:
    """Return the variables side by side, as `Variable.read` gives them."""
    by_variable = np.empty((len(variables), n))
    for j, variable in enumerate(variables):
        by_variable[j] = variable.read(get(variable.name))
    return by_variable.T
