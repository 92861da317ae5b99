"""The shift that makes the probabilities of a penalised likelihood fit average to the prior.

The PU likelihood hardly changes among rows that are nearly certain to be positive. So a penalty
lowers their probabilities at little cost, and the intercept, though free, does not make up for it.
"""

from __future__ import annotations

import numpy as np
from scipy.special import expit, logit

from .._frame.sample import Array, ReplicateWeights
from .._methods.base import Method


def level(method: Method, counts: ReplicateWeights, score: Array) -> Array:
    """Return (samples,): what to add to each sample's `score`, (samples, rows)."""
    priors = method.pi(counts)
    assert priors is not None
    samples = zip(score, method.population(counts, None, 1.0), priors[:, 0], strict=True)
    return np.array([shift_to_prior(*sample) for sample in samples])


def shift_to_prior(score: Array, shares: Array, prior: float) -> float:
    """Return what brings the mean probability to the prior. Both arrays are (rows,)."""
    from scipy.optimize import brentq

    low = logit(prior) - score.max() - 1
    high = logit(prior) - score.min() + 1
    return brentq(lambda shift: shares @ expit(score + shift) - prior, low, high)
