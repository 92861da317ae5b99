"""A check for labelled rows that were selected on their inputs, and not by their class."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.special import expit, logit

from .._api.fit import Fit
from .._frame.sample import OTHER, POSITIVE, SEPARATE, moments, shares, subsample
from .._optimize.losses import LOSSES
from .._optimize.matrix import Matrix
from .._optimize.risk import Risk
from .._optimize.solvers import newton
from .note import Note

#: The check uses at most this many rows of each role, and needs this many labelled rows per column.
_MAX_ROWS = 3000
_ROWS_PER_COLUMN = 10
#: The labelled rows' share of positives must differ from the prior by this much.
_LEAST_DIFFERENCE = 0.05
#: The two predictions of the prevalence must differ by this share of that difference; and the one
#: for selection on the inputs may miss the prior by this share of the gap between them.
_LEAST_GAP = 1 / 3
_MOST_MISS = 0.5


def selected_on_inputs(fit: Fit) -> Iterator[Note]:
    """Yield a warning if a PU fit's positives and known negatives seem selected on the inputs.

    A logistic regression on such rows predicts the population's prevalence as it is. On rows that
    were sampled by class, it does so only once its intercept is moved to the prior.
    """
    frame = fit.rows("the notes")
    sample = frame.sample
    if len(sample.sizes) <= SEPARATE or frame.is_raw or sample.sampling_weights is not None:
        return
    assert fit.prior is not None
    share = sample.sizes[POSITIVE] / (sample.sizes[POSITIVE] + sample.sizes[SEPARATE])
    rows, stands_for = subsample(sample, _MAX_ROWS)
    role, weights = sample.role[rows], stands_for * sample.freq_weights[rows]
    is_narrow = _ROWS_PER_COLUMN * len(fit.encoder.model_spec.names) <= (role != OTHER).sum()
    if abs(share - fit.prior) < _LEAST_DIFFERENCE or not is_narrow or fit.method.single_sample:
        return

    x = fit.encoder.model_spec.build(frame.inputs[rows])
    centre, scale = moments(x, weights)
    matrix = Matrix(
        np.column_stack([np.ones(len(x)), (x - centre)[:, scale > 0] / scale[scale > 0]])
    )
    labelled = shares(weights, role != OTHER)[None]
    ridge = (np.arange(matrix.x.shape[1]) > 0)[None] / (weights @ (role != OTHER))
    by_class = labelled * (role == POSITIVE), labelled * (role == SEPARATE)
    coef = newton(Risk(matrix, LOSSES["logistic"], *by_class, ridge), np.zeros_like(ridge))
    as_it_is, moved = (
        shares(weights, role == OTHER) @ expit(matrix.score(coef[0]) + shift)
        for shift in (0, logit(fit.prior) - logit(share))
    )
    gap = abs(as_it_is - moved)
    if gap > _LEAST_GAP * abs(share - fit.prior) and abs(as_it_is - fit.prior) < _MOST_MISS * gap:
        yield Note.warning(
            "selected-on-inputs",
            "Both classes may have been selected on the inputs, as accepted loan applicants are: "
            f"{share:.0%} of the labelled rows are positive, yet a plain logistic regression on "
            f"them predicts {as_it_is:.0%} for the unlabeled rows, near the prior. The positives "
            "are then not a random sample, and this fit ranks worse than that regression. If so, "
            "use pn() without a prior, and do not adapt it.",
        )
