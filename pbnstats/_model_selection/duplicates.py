"""Find duplicate rows, which must be held out together.

A flexible model that was fitted to a row's duplicate has in effect seen the row. But on a coarse
grid of values, or at fixed design points, rows are equal by chance, and new rows will equal them
too. Such rows are treated as independent observations.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._frame.sample import Array, ReplicateWeights, Sample
from .fingerprints import Fingerprinter

#: A row with more than this share of its role's observations is a common value, not a duplicate.
_COMMON = 0.05
#: Duplicates are ignored if they make up at most this share of the observations.
_NEGLIGIBLE_SHARE = 0.05
#: Ties are judged on the isolated rows, which have no neighbour on the grid of values. There must
#: be at least this many isolated rows, making up at least this share of the distinct rows.
_MIN_ISOLATED = 10
_MIN_ISOLATED_SHARE = 0.1
#: The isolated rows are design points, such as doses, if over this share recur in another role.
_MAX_RECURRING = 0.2
#: A gap under this share of a variable's range is rounding error.
_ROUNDING = 1e-9
#: A linear model's leakage from duplicates is proportional to columns x (1 / distinct positives - 1
#: / positives). Under this value, it moves a false-negative rate by about 0.01 at most.
_MIN_LEAKAGE = 0.05


class DuplicateGroups(NamedTuple):
    """Which rows of a sample are duplicates of each other. Each array is (rows,)."""

    #: The index of the first of the row's duplicates, which may be the row itself.
    original: Array
    #: The frequency weights with each set of duplicates counted once, at its original.
    unique_weights: Array

    @classmethod
    def find(
        cls, sample: Sample, inputs: Array, levels: Array, roles: Sequence[int]
    ) -> DuplicateGroups | None:
        """Find the duplicates within each of the `roles`; None if there are none.

        `inputs` is (rows, variables), and `levels` is each variable's number of levels, 0 if
        numeric. A frequency weight of 2 is treated as the row given twice.
        """
        original = np.arange(len(inputs))
        unique_weights = sample.freq_weights.copy()
        for role in roles:
            rows = np.flatnonzero(sample.role == role)
            others = inputs[sample.role != role]
            first, duplicated = _find_duplicates(
                inputs[rows], sample.freq_weights[rows], levels, others
            )
            original[rows[duplicated]] = rows[first[duplicated]]
            unique_weights[rows[duplicated]] = original[rows[duplicated]] == rows[duplicated]
        return (
            None if (unique_weights == sample.freq_weights).all() else cls(original, unique_weights)
        )

    @classmethod
    def for_linear_score(
        cls, sample: Sample, inputs: Array, variables: list[int], levels: Array
    ) -> DuplicateGroups | None:
        """Find the duplicates in `variables`; None if they would hardly bias a linear model."""
        n_columns = sample.x.shape[1]
        enough = round(n_columns / _MIN_LEAKAGE)
        positives = np.flatnonzero(sample.positive)
        for some in positives[: 2 * enough], positives:  # the first spares sorting a large sample
            if len(some) >= enough and len(np.unique(inputs[some][:, variables], axis=0)) >= enough:
                return None
        duplicates = cls.find(sample, inputs[:, variables], levels, range(len(sample.sizes)))
        if duplicates is None:
            return None
        leakage = n_columns * (1 / duplicates.unique_weights[positives].sum() - 1 / sample.sizes[0])
        return duplicates if leakage >= _MIN_LEAKAGE else None

    def leaving(self, counts: ReplicateWeights, weights: Array) -> Array:
        """Return `ReplicateWeights.leaving` for leaving out a row together with its duplicates."""
        totals = np.array([np.bincount(self.original, replicate) for replicate in counts.times])
        with_duplicates = totals[:, self.original] / np.maximum(counts.times, 1)
        duplicated = np.isin(self.original, self.original[self.unique_weights != weights])
        return np.where(duplicated, with_duplicates, counts.leaving)

    def inflation(self, weights: Array, among: Array) -> float:
        """Return the factor by which duplicates overstate the sample size of the rows `among`."""
        totals = np.bincount(self.original, weights * among, len(weights))
        kept = self.unique_weights > 0
        return float((totals[kept] ** 2 / self.unique_weights[kept]).sum() / totals.sum())


def mostly_duplicates(inputs: Any, fitted: Any) -> bool:
    """Return whether most rows of `inputs` duplicate rows of `fitted`, and not just by chance.

    With few distinct values, equal rows are common within the fitted rows too.
    """
    fingerprinter = Fingerprinter.fit(fitted, np.ones(len(fitted)))
    fitted_hashes, counts = np.unique(fingerprinter(fitted), return_counts=True)
    ties_are_rare = counts[counts > 1].sum() < len(fitted) / 8
    return bool(ties_are_rare and np.isin(fingerprinter(inputs), fitted_hashes).mean() > 1 / 2)


def _find_duplicates(x: Array, weights: Array, levels: Array, others: Array) -> tuple[Array, Array]:
    """Return the index of each row's first equal row, and whether the tie is beyond chance.

    `others` are the rows of the other roles.
    """
    no_duplicates = np.arange(len(x)), np.zeros(len(x), dtype=bool)
    # A row's key is a random sum of its values' ranks, so equal keys are equal rows.
    multipliers = np.frombuffer(np.random.RandomState(0).bytes(8 * x.shape[1]), dtype=np.uint64)
    keys = np.zeros(len(x), dtype=np.uint64)
    for values, multiplier in zip(x.T, multipliers, strict=True):
        distinct, ranks = np.unique(values, return_inverse=True)
        keys += ranks.astype(np.uint64) * multiplier
        if len(distinct) == weights.sum():
            return no_duplicates
    keys, first, which = np.unique(keys, return_index=True, return_inverse=True)
    counts = np.bincount(which, weights)
    common = counts > _COMMON * counts.sum()
    tied = (counts > 1) & ~common
    if counts[tied].sum() <= _NEGLIGIBLE_SHARE * counts.sum():
        return no_duplicates
    # If ties are due to chance, they are much rarer than neighbours one grid step away.
    has_neighbour = _has_neighbour(x[first], keys, multipliers, levels)
    isolated = ~has_neighbour & ~common
    enough = isolated.sum() >= max(_MIN_ISOLATED, _MIN_ISOLATED_SHARE * len(keys))
    if not enough or tied[isolated].mean() <= has_neighbour.mean() / 2:
        return no_duplicates
    if _recurring(x[first[isolated]], others) > _MAX_RECURRING:
        return no_duplicates
    return first[which], tied[which]


def _recurring(distinct: Array, others: Array) -> float:
    """Return the number of `distinct` rows found in `others`, over the most that is possible."""
    others = np.unique(others, axis=0)
    n_shared = len(distinct) + len(others) - len(np.unique(np.vstack([distinct, others]), axis=0))
    return n_shared / max(min(len(distinct), len(others)), 1)


def _has_neighbour(x: Array, keys: Array, multipliers: Array, levels: Array) -> Array:
    """Return which of these distinct rows differ from another by one step in one variable.

    A numeric variable's step is its smallest gap. A factor's levels are all one step apart.
    """
    found = np.zeros(len(x), dtype=bool)
    for values, multiplier, n_levels in zip(x.T, multipliers, levels, strict=True):
        distinct, ranks = np.unique(values, return_inverse=True)
        if len(distinct) == 1:
            continue
        # Line up the rows that agree in all else, and compare each with the next.
        rest = keys - ranks.astype(np.uint64) * multiplier
        order = np.lexsort([ranks, rest])
        paired = rest[order[1:]] == rest[order[:-1]]
        if not n_levels:
            gaps = np.diff(distinct)
            step = gaps[gaps > _ROUNDING * np.ptp(distinct)].min()
            paired &= np.diff(values[order]) < 1.5 * step
        found[order[1:][paired]] = found[order[:-1][paired]] = True
    return found
