"""Find the columns in a table of scores that number its folds, trials, seeds or data sets.

Values alone cannot prove that a column of whole numbers holds no scores. So they decide which
columns are in doubt, and such a column is refused unless its name also says what it is.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._frame.sample import Array
from .._utils.options import quoted_list

TRIAL_NAMES = ("trial", "fold", "run", "seed")
#: With the name that pandas gives an index that it reads back from a file.
_COUNTER_NAMES = (*TRIAL_NAMES, "unnamed: 0")
#: A pattern is no accident if random draws from the same values have it with less than this
#: probability; or, for numbers that start at 0 or 1 and are equally frequent, the greater one.
_BY_CHANCE = 0.005
_BY_CHANCE_FROM_ONE = 0.05
#: A value is on another scale if it is this many times as large or small as any score.
_SCALE_FACTOR = 2


class _Pattern(NamedTuple):
    """Whether a column's values count, and whether they do so too regularly for an accident."""

    counts: bool = False
    is_no_accident: bool = False


def find_counters(frame: pd.DataFrame, settings: pd.Series | None) -> list[Hashable]:
    """Return the columns that count by both their names and values. Refuse any that are in doubt.

    A column of whole numbers is in doubt if it has a pattern that is no accident; or if it shows
    two of three signs: any such pattern, fractions in the other columns, and another scale. If
    every column is in doubt, such values are simply what the scores are like.
    """
    numbers = frame.apply(pd.to_numeric, errors="coerce").astype(float)
    numbers = numbers.where(np.isfinite(numbers))
    fractional = [name for name in frame if (numbers[name] % 1 > 0).any()]
    patterns = {name: _pattern(numbers[name], settings) for name in frame if name not in fractional}
    named = [name for name in patterns if str(name).casefold() in _COUNTER_NAMES]
    scores = fractional or [n for n in patterns if not patterns[n].counts and n not in named]

    counters = []
    in_doubt = []
    for name, pattern in patterns.items():
        values = numbers[name].dropna().to_numpy()
        others = numbers[[each for each in scores if each != name]].to_numpy()
        n_signs = pattern.counts + bool(fractional) + _has_other_scale(values, others)
        varies = len(set(values)) > 1  # false of text too
        if name in named and (n_signs or not varies):
            counters.append(name)
        elif name in named or pattern.is_no_accident or (n_signs >= 2 and varies):
            in_doubt.append(name)
    methods = [name for name in frame if name not in (*counters, *in_doubt)]
    if in_doubt and methods:
        first = in_doubt[0]
        raise ValueError(
            f"The column {first!r} looks as if it numbers the trials or data sets: it has "
            f"{quoted_list(numbers[first].dropna().map(int))}. List the columns that hold scores, "
            f"as in methods={methods!r}. Add {quoted_list(in_doubt)} only if these are scores."
        )
    return counters


def _pattern(column: pd.Series, settings: pd.Series | None) -> _Pattern:
    """Look for steps of one size, or for evenly spaced values that are equally frequent."""
    values = column.dropna().to_numpy()
    levels = np.unique(values)
    if len(values) < 3 or len(levels) < 2:
        return _Pattern()
    if _chance_of_counting_up(values, levels) < _BY_CHANCE:
        return _Pattern(True, True)
    chance = _chance_of_balance([values], levels)
    if settings is not None:
        parts = [part.dropna().to_numpy() for _, part in column.groupby(settings.to_numpy())]
        chance = min(chance, _chance_of_balance(parts, levels))
    if chance == 1 or np.ptp(np.diff(levels)):
        return _Pattern()
    is_sorted = (np.diff(values) >= 0).all() or (np.diff(values) <= 0).all()
    if is_sorted and len(levels) ** -len(values) < _BY_CHANCE:
        return _Pattern(True, True)
    return _Pattern(True, chance < (_BY_CHANCE_FROM_ONE if levels[0] in (0, 1) else _BY_CHANCE))


def _chance_of_counting_up(values: Array, levels: Array) -> float:
    """Return the probability that as many rows go one step up, or from the last level to the first.

    This finds a counter that lacks some rows.
    """
    from scipy.stats import binom

    steps = np.diff(values)
    n_counting = np.isin(steps, [np.diff(levels).min(), -np.ptp(levels)]).sum()
    is_mostly_counting = n_counting > len(steps) / 2
    return binom.sf(n_counting - 1, len(steps), 1 / len(levels)) if is_mostly_counting else 1.0


def _chance_of_balance(parts: list[Array], levels: Array) -> float:
    """If each part has the first levels equally often, return the probability of that; else 1."""
    log_chance = 0.0
    for part in filter(len, parts):
        own_levels, counts = np.unique(part, return_counts=True)
        k, n = len(own_levels), len(part)
        if np.ptp(counts) or (own_levels != levels[:k]).any():
            return 1.0
        log_chance += math.lgamma(n + 1) - k * math.lgamma(n / k + 1) - n * math.log(k)
    return math.exp(log_chance)


def _has_other_scale(values: Array, scores: Array) -> bool:
    """Return whether half of the values or more are far larger or smaller than all the scores."""
    sizes = np.abs(scores[np.isfinite(scores)])
    if not len(sizes) or not len(values):
        return False
    is_larger = np.abs(values) >= _SCALE_FACTOR * sizes.max()
    is_smaller = np.abs(values) < sizes.min() / _SCALE_FACTOR
    return bool(np.mean(is_larger | is_smaller) >= 0.5)
