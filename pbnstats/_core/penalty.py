"""The penalty on each coefficient."""

from __future__ import annotations

import numpy as np

from .sample import Array, shares
from .workspace import Workspace

#: A standardised column with less variance than this in a resample is constant there.
_NO_VARIANCE = 1e-10


def penalties(
    workspace: Workspace, times: Array, alpha: float | None, l1_ratio: float, rescale: bool = True
) -> tuple[Array, Array | None]:
    """Return the ridge and any lasso, each (samples, coefficients), for the row counts `times`.

    An `alpha` of None is 1/n. With `rescale` the penalty follows each sample's own variances, so
    that a replicate is exactly a fit to the resampled rows; a large sample can spare that.
    """
    strength = 1 / times.sum(axis=1, keepdims=True) if alpha is None else alpha
    variances = _variances(workspace, times, rescale)
    ridge = strength * (1 - l1_ratio) * variances
    lasso = strength * l1_ratio * np.sqrt(variances) if l1_ratio else None
    return ridge, lasso


def _variances(workspace: Workspace, times: Array, rescale: bool) -> Array:
    """Return each column's variance in each sample, and 0 for the intercept, which is free."""
    sample = workspace.sample
    if sample.kernel or not rescale or (times == sample.mass).all():
        variances = np.ones((len(times), sample.x.shape[1]))
    else:
        share = shares(times)
        variances = workspace.matrix.squares(share)
        if sample.intercept:  # without one, the columns are scaled but not centred
            variances = variances - (share @ sample.x) ** 2
        variances[variances < _NO_VARIANCE] = 1.0  # so that its coefficient goes to zero
    if sample.intercept:
        variances[:, 0] = 0.0
    return variances
