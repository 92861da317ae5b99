"""The least Γ that lets the unseen negatives differ from the seen ones in one variable.

They are taken to lie some `way` from the seen negatives to the positives: 0 is at the former, and 1
at the latter. `negatives` and `positives` are each row's share of its group, and 0 outside it.
"""

from __future__ import annotations

import numpy as np

from .._core.sample import Array


def for_levels(values: Array, negatives: Array, positives: Array, way: float) -> float:
    """Return the largest factor by which a level's share must rise or fall."""
    levels = np.unique(values, return_inverse=True)[1]
    seen = np.bincount(levels, negatives)
    unseen = (1 - way) * seen + way * np.bincount(levels, positives)
    if not (seen.all() and unseen.all()):
        return np.inf
    return float(np.maximum(unseen / seen, seen / unseen).max())


def for_mean(values: Array, negatives: Array, positives: Array, way: float) -> float:
    """Return the least Γ by which the mean can move so far; infinite beyond the rows' range.

    It moves furthest if the share s = 1 / (1 + Γ) at that end gets Γ: by (Γ - 1/Γ) times the
    integral of the centred values over that share.
    """
    from scipy.optimize import brentq

    centred = values - negatives @ values
    distance = way * (positives @ centred)
    seen = negatives > 0
    ahead = np.sign(distance) * centred[seen]
    if distance == 0:
        return 1.0
    order = np.argsort(-ahead)
    shares = np.cumsum(np.append(0, negatives[seen][order]))
    integrals = np.cumsum(np.append(0, (negatives[seen] * ahead)[order]))

    def excess(share: float) -> float:
        mean = np.interp(share, shares, integrals) / share if share else ahead.max()
        return float(mean * (1 - 2 * share) / (1 - share) - abs(distance))

    if excess(0) <= np.finfo(np.float32).eps * abs(distance):
        return np.inf
    return float(1 / brentq(excess, 0, 0.5) - 1)
