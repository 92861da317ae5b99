"""Rows that give each other away, and so must be held out together: duplicates.

A flexible fit that has seen a row's copy has seen the row. But on a coarse grid of values, or at
fixed design points, rows are equal by chance, and fresh rows will equal them too: such rows are
left to count one by one.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._frame.sample import Array, ReplicateWeights, Sample

#: A row with more than this share of its group's observations is a common value, not a copy.
_COMMON = 0.05
#: Copies are let be if they hold at most this share of the observations, and so hardly move a rate.
_FEW = 0.05
#: Ties are judged by the rows that have no neighbour on the grid. There must be this many of
#: those, and they must be this share of the distinct rows.
_LEAST_ALONE = 10
_LEAST_SHARE_ALONE = 0.1
#: Those rows are design points, such as doses, if over this share recur in another group.
_MOST_RECURRING = 0.2
#: A gap under this share of a variable's range is rounding error.
_ROUNDING = 1e-9
#: What a linear score learns of a row from its copies goes as columns x (1 / distinct positives -
#: 1 / positives). Under this, it moves a false-negative rate by about 0.01 at most.
_LEAST_LEAK = 0.05


class DuplicateGroups(NamedTuple):
    """Each array is (rows,)."""

    #: The first of the row's copies, which may be the row itself.
    original: Array
    #: The weights with all the copies of a row counted once, at the original.
    once: Array

    @classmethod
    def find(
        cls, sample: Sample, inputs: Array, levels: Array, groups: Sequence[int]
    ) -> DuplicateGroups | None:
        """Look within each of the `groups`, and return None if no rows are akin.

        `inputs` is (rows, variables), and `levels` each variable's number of levels; 0 if numeric.
        A weight of 2 is the row given twice.
        """
        original = np.arange(len(inputs))
        once = sample.freq_weights.copy()
        for group in groups:
            rows = np.flatnonzero(sample.role == group)
            others = inputs[sample.role != group]
            first, copied = _copies(inputs[rows], sample.freq_weights[rows], levels, others)
            original[rows[copied]] = rows[first[copied]]
            once[rows[copied]] = original[rows[copied]] == rows[copied]
        return None if (once == sample.freq_weights).all() else cls(original, once)

    @classmethod
    def for_linear_score(
        cls, sample: Sample, inputs: Array, variables: list[int], levels: Array
    ) -> DuplicateGroups | None:
        """Return the kin by those `variables`, if the sample has enough columns to learn it."""
        n_columns = sample.x.shape[1]
        enough = round(n_columns / _LEAST_LEAK)
        positives = np.flatnonzero(sample.positive)
        for some in positives[: 2 * enough], positives:  # the first spares sorting a large sample
            if len(some) >= enough and len(np.unique(inputs[some][:, variables], axis=0)) >= enough:
                return None
        duplicates = cls.find(sample, inputs[:, variables], levels, range(len(sample.sizes)))
        if duplicates is None:
            return None
        leak = n_columns * (1 / duplicates.once[positives].sum() - 1 / sample.sizes[0])
        return duplicates if leak >= _LEAST_LEAK else None

    def leaving(self, counts: ReplicateWeights, weights: Array) -> Array:
        """Return `ReplicateWeights.leaving`, with the duplicates of a row leaving with it."""
        totals = np.array([np.bincount(self.original, times) for times in counts.times])
        with_copies = totals[:, self.original] / np.maximum(counts.times, 1)
        copied = np.isin(self.original, self.original[self.once != weights])
        return np.where(copied, with_copies, counts.leaving)

    def inflation(self, weights: Array, among: Array) -> float:
        """Return by what factor copies overstate the number of observations `among` those rows."""
        totals = np.bincount(self.original, weights * among, len(weights))
        kept = self.once > 0
        return float((totals[kept] ** 2 / self.once[kept]).sum() / totals.sum())


def _copies(x: Array, weights: Array, levels: Array, others: Array) -> tuple[Array, Array]:
    """Return, for each row, the first that equals it; and whether such ties are beyond chance.

    `others` are the rows of the other groups.
    """
    no_copies = np.arange(len(x)), np.zeros(len(x), dtype=bool)
    # A row's key is a random sum of its values' ranks, so equal keys are equal rows.
    strides = np.frombuffer(np.random.RandomState(0).bytes(8 * x.shape[1]), dtype=np.uint64)
    keys = np.zeros(len(x), dtype=np.uint64)
    for values, stride in zip(x.T, strides, strict=True):
        distinct, ranks = np.unique(values, return_inverse=True)
        keys += ranks.astype(np.uint64) * stride
        if len(distinct) == weights.sum():
            return no_copies
    keys, first, which = np.unique(keys, return_index=True, return_inverse=True)
    counts = np.bincount(which, weights)
    common = counts > _COMMON * counts.sum()
    tied = (counts > 1) & ~common
    if counts[tied].sum() <= _FEW * counts.sum():
        return no_copies
    # By chance, a row is much less often tied than it has a neighbour, one step away.
    beside = _has_neighbour(x[first], keys, strides, levels)
    alone = ~beside & ~common
    enough = alone.sum() >= max(_LEAST_ALONE, _LEAST_SHARE_ALONE * len(keys))
    if not enough or tied[alone].mean() <= beside.mean() / 2:
        return no_copies
    if _recurring(x[first[alone]], others) > _MOST_RECURRING:
        return no_copies
    return first[which], tied[which]


def _recurring(distinct: Array, others: Array) -> float:
    """Return how many of the `distinct` rows are among the `others`, over how many could be."""
    others = np.unique(others, axis=0)
    n_shared = len(distinct) + len(others) - len(np.unique(np.vstack([distinct, others]), axis=0))
    return n_shared / max(min(len(distinct), len(others)), 1)


def _has_neighbour(x: Array, keys: Array, strides: Array, levels: Array) -> Array:
    """Return which of these distinct rows differ from another only by one step of one variable.

    A numeric variable's step is its least gap. A factor's levels are all one step apart.
    """
    found = np.zeros(len(x), dtype=bool)
    for values, stride, n_levels in zip(x.T, strides, levels, strict=True):
        distinct, ranks = np.unique(values, return_inverse=True)
        if len(distinct) == 1:
            continue
        # Line up the rows that agree in all else, and compare each with the next.
        rest = keys - ranks.astype(np.uint64) * stride
        order = np.lexsort([ranks, rest])
        paired = rest[order[1:]] == rest[order[:-1]]
        if not n_levels:
            gaps = np.diff(distinct)
            step = gaps[gaps > _ROUNDING * np.ptp(distinct)].min()
            paired &= np.diff(values[order]) < 1.5 * step
        found[order[1:][paired]] = found[order[:-1][paired]] = True
    return found
