"""Cross-validation folds that depend on neither row order nor a seed."""

from __future__ import annotations

import numpy as np

from .order import place
from .sample import Array

FOLDS = 5
#: The fold of each place in the sorted order; the pattern repeats. Dealing in strict turn
#: would give the folds the same chance pattern along `x`, and held-out scores would profit by it.
_DEAL = np.random.RandomState(0).permutation(np.arange(200 * FOLDS) % FOLDS)


def fold_shares(x: Array, role: Array, weights: Array) -> Array:
    """Deal each group's observations to the folds, in an order that `x` alone sets.

    Returns (folds, rows): the fraction of each row's weight that lies in each fold.
    """
    order = np.lexsort([place(x), role])
    end = np.empty(len(x), dtype=int)
    end[order] = np.cumsum(weights[order])
    return (_dealt(end) - _dealt(end - weights.astype(int))) / weights


def _dealt(count: Array) -> Array:
    """Return how many of the first `count` observations each fold gets."""
    in_round = np.pad(np.cumsum(np.arange(FOLDS)[:, None] == _DEAL, axis=1), [(0, 0), (1, 0)])
    return count // len(_DEAL) * in_round[:, -1:] + in_round[:, count % len(_DEAL)]


def leave_out(rows: Array, out: Array, role: Array) -> Array:
    """Return the counts `rows` less `out`, except in a group that this would leave empty."""
    rest = rows - out
    for group in (role == value for value in np.unique(role)):
        rest += out * group * (rest @ group < 1e-9)[..., None]
    return rest
