"""Turn a classifier's cross-fitted scores into σ.

Its own probabilities will not do: a penalty shrinks them, and some classifiers have none. So only
the scores' order and spacing are used, and their slope and level are fitted again.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.special import expit, log_expit, logit

from ..._frame.sample import Array, moments, shares
from .crossfit import CrossFit

#: Log-odds are cut here, lest probabilities of 0 and 1 alone should set the slope.
_WIDEST = 7.0


def log_ratio(crossfit: CrossFit) -> Array:
    """Return (rows,): log p_P - log p_bN, out of sample."""
    sample = crossfit.sample
    w_pos, w_neg = shares(sample.total_weights) * [sample.positive, ~sample.positive]
    scores = crossfit.scores(w_pos, w_neg, "Folds for σ̃")
    line = _fitted_line(scores, sample.total_weights, w_pos, w_neg, lambda g: (g, np.ones_like(g)))
    return line - logit(w_pos.sum())


def observed_log_odds(crossfit: CrossFit, observed: Array, population: Array) -> Array:
    """Return (rows,): the log-odds of σ, the chance that a case is of an observed kind.

    `population` weights the rows that sample all cases, and adds up to 1; `observed` weights the
    labelled rows, and adds up to their share. The odds of the second against the first are σ.
    """
    scores = crossfit.scores(observed, population, "Folds for σ")
    times = crossfit.sample.total_weights
    return _fitted_line(scores, times, observed, population, lambda g: (log_expit(g), expit(-g)))


def _fitted_line(
    scores: Array,
    times: Array,
    w_pos: Array,
    w_neg: Array,
    link: Callable[[Array], tuple[Array, Array]],
) -> Array:
    """Return the rising line g in the scores that makes the weighted labels likeliest.

    `link` gives, for g, the log-odds of the first label and their derivative.
    """
    from scipy.optimize import minimize

    # A classifier that is often surer than that, as naive Bayes is, keeps its range.
    widest = max(_WIDEST, float(np.quantile(np.abs(scores), 0.5)))
    scores = np.clip(scores, -widest, widest)
    centre, spread = moments(scores[:, None], times)
    z = (scores - centre) / (spread.item() or 1)
    ridge = 1 / times.sum()

    def risk(line: Array) -> tuple[float, Array]:
        level, slope = line
        odds, steepness = link(level + slope * z)
        value = -w_pos @ log_expit(odds) - w_neg @ log_expit(-odds) + ridge * slope**2 / 2
        pull = (w_neg * expit(odds) - w_pos * expit(-odds)) * steepness
        return value, np.array([pull.sum(), pull @ z + ridge * slope])

    level, slope = minimize(risk, [0, 1], jac=True, bounds=[(None, None), (0, None)], tol=1e-12).x
    return level + slope * z
