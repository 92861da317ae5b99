"""Cross-validation folds that depend on neither row order nor a seed."""

from __future__ import annotations

import numpy as np

from .._frame.sample import Array

FOLDS = 5
#: The pattern of dealing repeats after this many observations.
_PERIOD = 200 * FOLDS
#: The fold of each place in the sorted order. Dealing in strict turn would give the folds the
#: same chance pattern along `x`, and held-out scores would profit by it.
_DEAL = np.random.RandomState(0).permutation(np.arange(_PERIOD) % FOLDS)
#: A total count under this is zero but for rounding.
_EMPTY = 1e-9


def fold_shares(x: Array, group: Array, weights: Array) -> Array:
    """Deal each group's observations to the folds, in an order that `x` alone sets.

    `x` is (rows, columns); `group` is the number of each row's group, and `weights` its count.
    A row of count 3 is dealt as three rows would be, and so may lie in several folds.

    Returns (folds, rows): the fraction of each row's weight that lies in each fold.
    """
    start, stop = _lined_up(place(x), group, weights)
    return (_dealt(stop) - _dealt(start)) / weights


def _lined_up(key: Array, group: Array, weights: Array) -> tuple[Array, Array]:
    """Line the observations up by group, then by `key`. Return where each row's start and stop."""
    order = np.lexsort([key, group])
    stop = np.empty(len(key), dtype=np.int64)
    stop[order] = np.cumsum(weights[order])
    return stop - weights.astype(np.int64), stop


def _dealt(count: Array) -> Array:
    """Return how many of the first `count` observations each fold gets: (folds, counts)."""
    in_fold = np.arange(FOLDS)[:, None] == _DEAL
    # The answer for each count from 0 to a whole period.
    running = np.pad(np.cumsum(in_fold, axis=1), [(0, 0), (1, 0)])
    per_period = running[:, -1:]
    return count // _PERIOD * per_period + running[:, count % _PERIOD]


def stratified_shares(x: Array, group: Array, weights: Array) -> Array:
    """Return what `fold_shares` does, but with each group split as evenly as it can be.

    Scores that are pooled over folds need that: a fold with more than its share of the positives
    is scored by a fit that had fewer.
    """
    rank = np.argsort(np.argsort(place(x), kind="stable"))
    start, stop = _lined_up(np.random.RandomState(0).permutation(len(x))[rank], group, weights)
    ahead = np.arange(FOLDS)[:, None]
    return ((stop + ahead) // FOLDS - (start + ahead) // FOLDS) / weights


def cluster_shares(x: Array, group: Array, weights: Array, clusters: Array) -> Array:
    """Return what `fold_shares` does, with each cluster whole, and no fold that is empty.

    The largest clusters go first, each to the fold that has least of the groups that it holds.
    """
    held = np.zeros((clusters.max() + 1, group.max() + 1))
    np.add.at(held, (clusters, group), weights)
    held /= held.sum(axis=0)
    order = np.argsort(np.bincount(clusters, weights * place(x)))
    order = np.random.RandomState(0).permutation(order)
    order = order[np.argsort(-held.max(axis=1)[order], kind="stable")]
    loads = np.zeros((min(FOLDS, len(held)), held.shape[1]))
    fold_of = np.empty(len(held), dtype=int)
    for turn, cluster in enumerate(order):
        fold = turn if turn < len(loads) else np.argmin(loads @ held[cluster])
        loads[fold] += held[cluster]
        fold_of[cluster] = fold
    return 1.0 * (np.arange(len(loads))[:, None] == fold_of[clusters])


def leave_out(counts: Array, out: Array, group: Array) -> Array:
    """Return `counts` less `out`, except in a group that this would leave empty.

    `counts` and `out` broadcast to (samples, rows); `group` is the number of each row's group.
    """
    rest = counts - out
    for number in np.unique(group):
        # Two 0/1 masks: put back this group's rows, in the samples that have none of them left.
        in_group = group == number
        emptied = rest @ in_group < _EMPTY
        rest += out * in_group * emptied[..., None]
    return rest


# Folds and subsamples follow this order, so that shuffling the data does not change them.


def place(x: Array) -> Array:
    """Return each row's place along a fixed direction, on which distinct rows do not tie."""
    # The stream of `RandomState`, unlike that of `default_rng`, is the same in every NumPy.
    direction = np.random.RandomState(0).standard_normal(x.shape[1])
    return x @ direction


def evenly_spaced(x: Array, weights: Array, size: int) -> Array:
    """Return the row numbers of up to `size` observations, evenly spaced in that order.

    `weights` is each row's count: a row of count 0 is never taken, and a heavy one may repeat.
    """
    order = np.argsort(place(x))
    cumulative = np.cumsum(weights[order])
    total = cumulative[-1]
    size = min(size, round(total))
    midpoints = (np.arange(size) + 0.5) * total / size
    return order[np.searchsorted(cumulative, midpoints)]


def by_importance(x: Array, weights: Array, importance: Array | None, size: int) -> Array:
    """Return what `evenly_spaced` does, with the observations' chances as their `importance`.

    None is taken twice, so there may be fewer. Of few observations, only the faintest are left out.
    """
    if importance is None:
        return evenly_spaced(x, weights, size)
    mass = weights * importance
    drawn = evenly_spaced(x, mass * (size / mass.sum()), size)
    rows, first, times = np.unique(drawn, return_index=True, return_counts=True)
    order = np.argsort(first)
    return np.repeat(rows[order], np.minimum(times, weights[rows]).astype(int)[order])
