"""Read a data frame's columns as plain numbers, booleans, categories or class labels."""

from __future__ import annotations

import contextlib
import datetime
import decimal
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from .._utils.options import quoted_list, suggest
from .sample import Array

#: Text is not a factor if it has more distinct values than this, and than half its rows.
MANY_LEVELS = 50
TEXT_ADVICE = "For free text, use model=make_pipeline(TfidfVectorizer(), LogisticRegression())."
#: What pandas' `infer_dtype` calls a column of numbers, and a column that may hold text.
_NUMBER_KINDS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
_TEXT_KINDS = ("string", "mixed", "mixed-integer")
#: Pairs of label values that need no `positive=`, with the positive value first.
_CONVENTIONAL_PAIRS = [(1, 0), (1, -1), ("yes", "no"), ("true", "false"), ("positive", "negative")]
#: The maximum number of label values that an error lists.
_MAX_SHOWN = 8


def raise_for_rows(values: pd.Series, bad: Any, problem: str, remedy: str) -> None:
    """Raise an error that names the column and the first `bad` row, if there is such a row."""
    if np.any(bad):
        raise ValueError(f"{describe_first(values, bad)}, {problem}. {remedy}")


def describe_first(values: pd.Series, bad: Any) -> str:
    """Return a phrase that names the column, and the value and index of its first `bad` row."""
    positions = np.flatnonzero(bad)
    value = quoted_list([values.iloc[positions[0]]])
    row = quoted_list([values.index[positions[0]]])
    more = f" (and in {len(positions) - 1} more)" if len(positions) > 1 else ""
    return f"{values.name!r} has {value} in row {row}{more}"


def as_floats(values: pd.Series, remedy: str = "Correct it, or set it to NaN.") -> pd.Series:
    """Convert a column to floats, with NaN where missing. Text or infinity is an error."""
    result = values
    if not types.is_numeric_dtype(values):
        result, invalid = _parse_numbers(values)
        raise_for_rows(values, invalid, "which is not a number", remedy)
    floats = result.to_numpy(dtype=float, na_value=np.nan)
    raise_for_rows(values, np.isinf(floats), "which is not finite", "Correct it, or set it to NaN.")
    return pd.Series(floats, index=values.index, name=values.name, copy=False)


def _parse_numbers(values: pd.Series) -> tuple[pd.Series, Array]:
    """Return the values as numbers, and a mask of the values that are neither numeric nor blank."""
    codes, distinct = pd.factorize(values.astype(object))
    parsed = pd.to_numeric(pd.Series(distinct, dtype=object), errors="coerce").astype(float)
    blank = np.array([str(value).strip() == "" for value in distinct], dtype=bool)
    invalid = parsed.isna() & ~blank
    # A missing value has the code -1, which picks the entry that is appended.
    parsed_rows = np.append(parsed, np.nan)[codes]
    invalid_rows = np.append(invalid, False)[codes]
    return pd.Series(parsed_rows), invalid_rows


def interpret(values: pd.Series, factor: bool = False) -> pd.Series:
    """Return a training column as floats or a categorical. `factor` forces a categorical."""
    name = values.name
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values
    kind = types.infer_dtype(values, skipna=True)
    if kind == "boolean":
        return values.astype(object).astype("category")
    if factor and kind == "integer":  # as floats, long IDs would merge
        return _integer_levels(values.astype("category"))
    if kind in _NUMBER_KINDS:
        values = as_floats(values)
        return _integer_levels(values.astype("category")) if factor else values
    if factor:
        return values.astype("category")
    if kind not in _TEXT_KINDS:
        raise ValueError(
            f"Column {name!r} holds {kind} values. Convert it to numbers (for dates, the days "
            f"since some start), or write factor({name})."
        )
    parsed, invalid = _parse_numbers(values)
    if parsed.count() > invalid.sum():  # mostly numbers, so the rest are taken as typos
        return as_floats(values, f"Correct it, or write factor({name}) if these are categories.")
    values = values.astype("category")
    n_levels = len(values.cat.categories)
    if n_levels > max(MANY_LEVELS, values.count() / 2):
        raise ValueError(
            f"Column {name!r} is text with {n_levels} distinct values in "
            f"{len(values)} rows, such as {quoted_list(values.dropna()[:1])}. If it is an ID, "
            "leave it out; if these are numbers, convert them; if categories, write "
            f"factor({name}). {TEXT_ADVICE}"
        )
    return values


def _integer_levels(values: pd.Series) -> pd.Series:
    """Make whole-number levels integers, since a missing value alone turns 2 into 2.0."""
    levels = values.cat.categories
    if (levels % 1 == 0).all():
        return values.cat.rename_categories([int(level) for level in levels])
    return values


class UnseenLevel(ValueError):
    """Raised for a level that was not in the training rows. `rows` masks the rows that have one."""

    def __init__(self, message: str, rows: Array | None = None) -> None:
        super().__init__(message)
        self.rows = rows


def level_numbers(values: Any, levels: Sequence[Any]) -> tuple[Array, Array]:
    """Return each value's position in `levels`, or -1; and a mask of the unseen levels."""
    by_key = {_key(level): j for j, level in enumerate(levels)}
    codes, distinct = pd.factorize(values)
    # A missing value has the code -1, which picks the last entry.
    numbers = np.array([by_key.get(_key(value), -1) for value in [*distinct, None]])[codes]
    return numbers, (numbers < 0) & (codes >= 0)


def checked_level_numbers(values: pd.Series, levels: Sequence[Any]) -> Array:
    """Return each value's position in `levels`, or -1 if missing. Raise for an unseen level."""
    numbers, unseen = level_numbers(values, levels)
    if unseen.any():
        message = (
            f"it gives {quoted_list(values[unseen][:1])}, but its levels are {quoted_list(levels)}"
        )
        raise UnseenLevel(message, unseen)
    return numbers


def spelling(value: Any) -> str | None:
    """Return a value as R prints it, so that "2" in a formula matches the level 2."""
    value = _key(value)
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float | np.floating):
        return f"{value + 0.0:.15g}"
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    return None if value is None else str(value)


def _key(value: Any) -> Hashable:
    """Return a lookup key that is the same for equal numbers, dates or NAs of different types."""
    if isinstance(value, str):
        return value
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    if isinstance(value, decimal.Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, datetime.date | np.datetime64):
        return pd.Timestamp(value)
    return value


@dataclass(frozen=True)
class Labels:
    """The two values of the user's label column."""

    positive: Any
    other: Any

    @classmethod
    def find(cls, values: pd.Series, positive: Any) -> Labels:
        """Find the two values in a complete label column. `positive` may name the positive one."""
        counts = _comparable(values).value_counts(sort=False)
        distinct = counts.index.tolist()
        if len(distinct) != 2:
            raise ValueError(
                f"The label {values.name!r} must have exactly two values, but the complete rows "
                f"have {len(distinct)} ({_describe_counts(counts)}). Supply both classes, and "
                "recode or drop any other rows. Unlabeled rows need a label too, such as 0. For "
                "counts or proportions, write cbind(cases, controls) ~ x."
            )
        first, second = distinct
        if positive is None:
            if (_normalised(first), _normalised(second)) in _CONVENTIONAL_PAIRS:
                return cls(first, second)
            if (_normalised(second), _normalised(first)) in _CONVENTIONAL_PAIRS:
                return cls(second, first)
            raise ValueError(
                f"The label {values.name!r} has the values {quoted_list(distinct)}. Say which is "
                f"the positive class, for example positive={first!r}."
            )
        if np.ndim(positive) > 0 or positive not in distinct:
            raise ValueError(
                f"positive={positive!r} is not a value of {values.name!r}, which has "
                f"{quoted_list(distinct)}. {suggest(positive, distinct)}"
            )
        return cls(first, second) if first == positive else cls(second, first)

    def is_positive(self, values: pd.Series) -> Array:
        """Return a mask of the rows that have the positive label."""
        return _comparable(values).isin([self.positive]).to_numpy()

    def decode(self, score: Array) -> Array:
        """Return the positive label where score ≥ 0, the other where it is < 0, and else NaN."""
        classes = pd.Series([self.other, self.positive])
        positions = np.where(np.isnan(score), -1, score >= 0)
        return classes.reindex(positions).to_numpy()  # there is no row -1, so that gives NaN


def _describe_counts(counts: pd.Series) -> str:
    shown = [f"{value!r}: {n} rows" for value, n in counts.head(_MAX_SHOWN).items()]
    if len(counts) > _MAX_SHOWN:
        shown.append("...")
    return ", ".join(shown)


def _comparable(values: pd.Series) -> pd.Series:
    """Return the labels as objects, unless they are NumPy numbers, which compare faster."""
    plain = isinstance(values.dtype, np.dtype) and values.dtype.kind in "if"
    return values if plain else values.astype(object)


def _normalised(value: Any) -> Any:
    """Return a label in the form of `_CONVENTIONAL_PAIRS`: text becomes a number or lower case."""
    if not isinstance(value, str):
        return value
    with contextlib.suppress(ValueError):
        return float(value)
    return value.strip().casefold()
