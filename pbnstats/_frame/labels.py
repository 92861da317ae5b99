"""Decide which of a label's two values is the positive one."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._utils.options import quoted_list, suggest
from .sample import Array

#: Pairs of label values that need no `positive=`, with the positive value first.
_CONVENTIONAL_PAIRS = [(1, 0), (1, -1), ("yes", "no"), ("true", "false"), ("positive", "negative")]
#: The maximum number of label values that an error lists.
_MAX_SHOWN = 8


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
                f"have {len(distinct)} ({_describe_counts(counts)}). "
                "Supply both classes, and recode or drop any other rows. For counts or "
                "proportions, write cbind(cases, controls) ~ x."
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
