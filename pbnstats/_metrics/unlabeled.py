"""Whether test rows that have a PU fit's label for unlabeled rows are negatives, or unlabeled.

The label cannot tell, but the scores can. Unlabeled rows rank below the test positives as often as
the fit's own unlabeled rows do. Negatives do so more often, having no positives among them.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._api.fit import Fit
from .._frame.sample import OTHER, Array, shares
from .._methods.base import UNLABELED, Method
from .metrics import BEYOND_NOISE, share_below


class Evidence(NamedTuple):
    """What the test rows are taken to be. If neither is true, they could be either."""

    negatives: bool
    unlabeled: bool


def takes_unlabeled(method: Method | type[Method]) -> bool:
    """Return whether the label's other value marks unlabeled rows."""
    return UNLABELED in method.roles[: OTHER + 1]


def weigh(fit: Fit, truth: Array, score: Array, prior: float | None = None) -> Evidence:
    """Judge the test rows by the `score` that a PU fit gives them, at any other `prior`."""
    assert fit.prior is not None
    positives = score[(truth == 1) & ~np.isnan(score)]
    others = score[(truth == 0) & ~np.isnan(score)]
    if min(len(positives), len(others)) < 2:
        return Evidence(negatives=False, unlabeled=False)

    # The share of positives among unlabeled rows; from a single sample, the labelled ones are gone.
    gone = fit.sample_sizes.labelled_share if fit.method.single_sample else 0.0
    own_hidden, hidden = (
        max(share - gone, 0.0) / (1 - gone) for share in (fit.prior, prior or fit.prior)
    )

    auc, error = _mean(1 - share_below(others, positives), np.ones(len(others)))
    if fit.frame is None:  # all that is known is the most that unlabeled rows could give
        negatives = auc - (1 - hidden / 2) > BEYOND_NOISE * error
        return Evidence(negatives, unlabeled=not negatives)
    rows = fit.frame.sample.role == OTHER
    own_scores = fit.fitted_scores(rows).min(axis=0)
    weights = fit.frame.sample.total_weights[rows]
    own_auc, own_error = _mean(1 - share_below(own_scores, positives), weights)
    # Each hidden positive takes an equal part of that towards one half.
    stretch = (1 - hidden) / (1 - own_hidden)
    own_auc, own_error = 0.5 + stretch * (own_auc - 0.5), stretch * own_error

    # If they were negatives, mixing in the hidden positives would give the fit's own rows.
    above_unlabeled = auc - own_auc
    below_negatives = own_auc - (hidden / 2 + (1 - hidden) * auc)
    if above_unlabeled > BEYOND_NOISE * np.hypot(error, own_error):
        return Evidence(negatives=above_unlabeled > below_negatives, unlabeled=False)
    variance = ((1 - hidden) * error) ** 2 + own_error**2 + hidden**2 / (12 * len(positives))
    return Evidence(negatives=False, unlabeled=below_negatives > BEYOND_NOISE * np.sqrt(variance))


def pooled(evidence: Sequence[Evidence]) -> Evidence:
    """Return what several fits say together.

    A fit that has learnt its own rows by heart can take negatives for unlabeled rows, but not the
    reverse, so one fit that finds negatives decides.
    """
    negatives = any(each.negatives for each in evidence)
    return Evidence(negatives, not negatives and any(each.unlabeled for each in evidence))


def _mean(values: Array, weights: Array) -> tuple[float, float]:
    """Return a weighted mean and its standard error."""
    share = shares(weights)
    mean = float(share @ values)
    return mean, float(np.linalg.norm(share * (values - mean)))
