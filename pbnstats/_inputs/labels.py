"""Decide which of a label's two values is the positive one."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._core.options import listing, suggest
from .._core.sample import Array

#: Pairs that need no `positive=`, the positive value first.
_PAIRS = [(1, 0), (1, -1), ("yes", "no"), ("true", "false"), ("positive", "negative")]


@dataclass(frozen=True)
class Labels:
    """The user's own two label values."""

    positive: Any
    other: Any

    @classmethod
    def find(cls, values: pd.Series, positive: Any) -> Labels:
        """Read them from a label column without missing values."""
        counts = _comparable(values).value_counts(sort=False)
        found = counts.index.tolist()
        if len(found) != 2:
            shown = ", ".join(f"{value!r}: {n} rows" for value, n in list(counts.items())[:8])
            raise ValueError(
                f"The label {values.name!r} must have exactly two values, but the complete rows "
                f"have {len(found)} ({shown}{', ...' if len(found) > 8 else ''}). "
                "Supply both classes, and recode or drop any other rows."
            )
        if positive is None:
            for pair in found, found[::-1]:
                if tuple(map(_plain, pair)) in _PAIRS:
                    return cls(*pair)
            raise ValueError(
                f"The label {values.name!r} has the values {listing(found)}. Say which is the "
                f"positive class, for example positive={found[0]!r}."
            )
        if np.ndim(positive) or positive not in found:
            raise ValueError(
                f"positive={positive!r} is not a value of {values.name!r}, which has "
                f"{listing(found)}. {suggest(positive, found)}"
            )
        return cls(*(found if found[0] == positive else found[::-1]))

    def is_positive(self, values: pd.Series) -> Array:
        """Return which values are the positive one."""
        return _comparable(values).isin([self.positive]).to_numpy()

    def decode(self, score: Array) -> Array:
        """Return the class of each score, missing where the score is."""
        values = pd.Series([self.other, self.positive])
        return values.reindex(np.where(np.isnan(score), -1, score >= 0)).to_numpy()


def _comparable(values: pd.Series) -> pd.Series:
    """Return objects, unless the values are plain numbers, which are much quicker as they are."""
    plain = isinstance(values.dtype, np.dtype) and values.dtype.kind in "if"
    return values if plain else values.astype(object)


def _plain(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    with contextlib.suppress(ValueError):
        return float(value)
    return value.strip().casefold()
