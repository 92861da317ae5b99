"""Cross-validation folds, and the one loop that fits a model without each fold in turn.

Folds depend on no seed, and on neither the order of the rows, the order of the columns, nor their
units. A row of frequency weight 2 is treated as that row given twice.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from .._frame.sample import Array, Sample
from .._utils.process_state import call_seeded, one_fit_at_a_time
from .._utils.progress import run_all
from .duplicates import DuplicateGroups
from .ordering import order_key

N_FOLDS = 5
#: In a role with more observations than this, the random pattern of folds repeats.
_MAX_PATTERN_LENGTH = 100_000
#: The pattern is seeded by the numbers of observations with keys under these arbitrary values.
_CUTS = (-1.618, -0.577, 0.123, 0.693, 1.414)
_GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass(frozen=True)
class Splitter:
    """Assigns rows to folds, stratified by role. Clusters and duplicate rows stay together.

    Each stratum of a survey is spread over the folds. Every held-out estimate in the package takes
    its folds from this class.
    """

    #: (rows, columns), or `RawRows`: the values that set the order of the rows.
    inputs: Any
    #: (rows,): as in `Sample`.
    role: Array
    freq_weights: Array
    clusters: Array | None = None
    duplicates: DuplicateGroups | None = None
    #: (rows,): stratum numbers from 0.
    strata: Array | None = None

    @classmethod
    def of(
        cls, sample: Sample, inputs: Any = None, duplicates: DuplicateGroups | None = None
    ) -> Self:
        """Return the splitter of a sample. By default its fitted columns order the rows."""
        inputs = sample.x if inputs is None else inputs
        strata = sample.stratum_numbers
        return cls(inputs, sample.role, sample.freq_weights, sample.clusters, duplicates, strata)

    @cached_property
    def blocks(self) -> Array | None:
        """(rows,): codes from 0 for the blocks to hold out whole; None if rows are independent.

        A block is a cluster. Clusters that share duplicate rows are merged into one block, unless a
        block would then be larger than a fold.
        """
        clusters = self.clusters
        if clusters is None or clusters.max() + 1 == self.freq_weights.sum():
            return None
        if self.duplicates is None:
            return clusters
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        size = clusters.max() + 1
        pairs = clusters, clusters[self.duplicates.original]
        links = coo_array((np.ones(len(clusters)), pairs), (size, size))
        joined = connected_components(links, directed=False)[1][clusters]
        fits_a_fold = (
            np.bincount(joined, self.freq_weights).max() <= self.freq_weights.sum() / N_FOLDS
        )
        return joined if fits_a_fold else clusters

    def folds(self, n_folds: int = N_FOLDS) -> Array:
        """Return (folds, rows): the share of each row in each fold. No fold is empty."""
        if self.blocks is None:
            shares = self.split(np.full(n_folds, 1 / n_folds))
        else:
            shares = _by_block(
                self._key, self.role, self.freq_weights, self.blocks, self.strata, n_folds
            )
        return shares[shares.any(axis=1)]

    def split(self, sizes: Sequence[float] | Array) -> Array:
        """Return (parts, rows): each row's share in parts of these sizes, ignoring clusters."""
        strata = self._ranked_strata()
        if self.duplicates is None:
            return _by_observation(self._key, self.role, self.freq_weights, strata, sizes)
        original, unique_weights = self.duplicates
        kept = np.flatnonzero(unique_weights)
        strata = None if strata is None else strata[kept]
        shares = _by_observation(
            self._key[kept], self.role[kept], unique_weights[kept], strata, sizes
        )
        return shares[:, np.searchsorted(kept, original)]

    def _ranked_strata(self) -> Array | None:
        """Number the strata whatever the rows' order. Duplicates count in the first of theirs."""
        if self.strata is None:
            return None
        totals = np.bincount(self.strata, self.freq_weights * self._key)
        ranks = np.argsort(np.argsort(totals))[self.strata]
        if self.duplicates is not None:
            np.minimum.at(ranks, self.duplicates.original, ranks.copy())
        return ranks

    @cached_property
    def _key(self) -> Array:
        return order_key(self.inputs, self.freq_weights)


class CrossFitResult(NamedTuple):
    """Out-of-fold scores, with an entry for each row in each fold that holds some of it."""

    #: The model that was fitted without each fold.
    models: list[Any]
    #: (entries,): the position among the rows that were to be scored, and that row's share in the
    #: fold. Entries run through one fold after another.
    rows: Array
    shares: Array
    #: Entries are the last axis.
    scores: Array

    def by_row(self) -> Array:
        """Return (rows,): each row's score, averaged over the folds that contain the row."""
        return np.bincount(self.rows, self.shares * self.scores)


def cross_fit(
    fit_and_score: Callable[[Array, Array], tuple[Any, Array]],
    folds: Array,
    scored: Array | None = None,
    n_jobs: int | None = 1,
    progress: bool | None = False,
    name: str = "Folds",
) -> CrossFitResult:
    """Fit a model without each fold, and score the rows in that fold.

    `fit_and_score` is given a fold, as each row's share in it, and the indices of the rows to
    score. It returns the model and those rows' scores. `scored` limits scoring to the given rows.
    """
    scored = np.arange(folds.shape[1]) if scored is None else scored
    fold, entries = np.nonzero(folds[:, scored])
    work = partial(_on_fold, fit_and_score, scored)
    done = [result for _, result in run_all(work, list(enumerate(folds)), n_jobs, name, progress)]
    models, scores = zip(*done, strict=True)
    shares = folds[fold, scored[entries]]
    return CrossFitResult(list(models), entries, shares, np.concatenate(scores, axis=-1))


def _on_fold(
    fit_and_score: Callable[[Array, Array], tuple[Any, Array]],
    scored: Array,
    task: tuple[int, Array],
) -> tuple[Any, Array]:
    number, fold = task
    with one_fit_at_a_time():
        return call_seeded(number, partial(fit_and_score, fold, scored[fold[scored] > 0]))


def _by_observation(
    key: Array, role: Array, weights: Array, strata: Array | None, sizes: Sequence[float] | Array
) -> Array:
    """Sort each role's observations by `key`, and assign them in a random, balanced pattern.

    Assigning them in rotation would give every fold the same chance pattern along the key, which
    makes held-out scores optimistic. Balance matters once scores are pooled over the folds: a fold
    with more than its share of the positives is scored by a fit that had fewer.
    """
    shares = np.zeros((len(sizes), len(key)))
    ends = np.cumsum(sizes)[:-1].round(12)
    for number in np.unique(role):
        rows = np.flatnonzero(role == number)
        rows = rows[np.lexsort([key[rows]] if strata is None else [strata[rows], key[rows]])]
        counted = np.append(0, np.cumsum(weights[rows])).astype(np.int64)
        length = min(counted[-1], _MAX_PATTERN_LENGTH)
        quantiles = _random_state(key[rows], weights[rows]).permutation(length) / length
        if strata is not None:
            observed = rows[np.searchsorted(counted, np.arange(length), "right") - 1]
            quantiles = _spread(quantiles, strata[observed])
        in_part = np.searchsorted(ends, quantiles, "right") == np.arange(len(sizes))[:, None]
        running = np.pad(np.cumsum(in_part, axis=1), [(0, 0), (1, 0)])
        so_far = counted // length * running[:, -1:] + running[:, counted % length]
        shares[:, rows] = np.diff(so_far) / weights[rows]
    return shares


def _spread(quantiles: Array, strata: Array) -> Array:
    """Rearrange random `quantiles` so that those of each stratum lie evenly between 0 and 1.

    Any run of the multiples of the golden ratio has evenly spread fractional parts.
    """
    turns = np.argsort(np.lexsort((quantiles, strata)))
    return np.argsort(np.argsort(turns * _GOLDEN_RATIO % 1)) / len(turns)


def _random_state(key: Array, weights: Array) -> np.random.RandomState:
    """Return a random generator that is seeded by the rows' values.

    One fixed pattern along the key would err in the same direction on all data of the same size.
    The stream of `RandomState`, unlike that of `default_rng`, is the same in every NumPy.
    """
    counts = [int(weights[key < cut].sum()) % 2**32 for cut in _CUTS]
    return np.random.RandomState(counts)


def _by_block(
    key: Array, role: Array, weights: Array, blocks: Array, strata: Array | None, n_folds: int
) -> Array:
    """Assign blocks greedily, largest first, each to the fold with least of the block's roles.

    With `strata`, the choice is among the folds that have the fewest blocks of its stratum.
    """
    held = np.zeros((blocks.max() + 1, role.max() + 1))
    np.add.at(held, (blocks, role), weights)
    held /= np.maximum(held.sum(axis=0), 1)
    order = _random_state(key, weights).permutation(np.argsort(np.bincount(blocks, weights * key)))
    order = order[np.argsort(-held.max(axis=1)[order], kind="stable")]
    loads = np.zeros((min(n_folds, len(held)), held.shape[1]))
    fold_of = np.empty(len(held), dtype=int)
    stratum_of = np.zeros(len(held), dtype=int)
    stratum_of[blocks] = 0 if strata is None else strata
    dealt = np.zeros((stratum_of.max() + 1, len(loads)))
    for turn, block in enumerate(order):
        costs = loads @ held[block]
        if strata is not None:
            of_stratum = dealt[stratum_of[block]]
            costs[of_stratum > of_stratum.min()] = np.inf
        fold = turn if turn < len(loads) else np.argmin(costs)
        if strata is not None:
            of_stratum[fold] += 1
        loads[fold] += held[block]
        fold_of[block] = fold
    return 1.0 * (np.arange(len(loads))[:, None] == fold_of[blocks])
