"""Check the mean of a classifier's probabilities, and correct its intercept if that is wrong.

Class weights, resampling, overfitting and a classifier's own priors all move the probabilities away
from the prevalence that a fit's weights represent. Every array here is (rows,).
"""

from __future__ import annotations

from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from ..._diagnostics.note import Note
from ..._frame.sample import Array
from ..._model_selection.calibration import shift_to_prior

#: The most by which the two kinds of residual may differ on the training rows, as a factor.
_RESIDUAL_FACTOR = 1.2
#: A classifier with a smaller mean residual than this reproduces its training labels.
_NO_RESIDUAL = 1e-9
#: The mean probability is corrected if its odds are off by this factor, and by this many standard
#: errors.
_ODDS_FACTOR = 1.1
_MIN_Z_SCORE = 2
#: With fewer rows than this in a class, a fold's classifier may have too few to be fitted.
_MIN_CLASS_ROWS = 10


def weights_move_prevalence(w_pos: Array, w_neg: Array, freq_weights: Array) -> bool:
    """Return whether the weights change the share of positives enough to call for a check.

    A classifier that overfits ignores its weights, so on new rows its probabilities average nearer
    to the unweighted share. Its training residuals still balance, and only cross-fitting shows it.
    """
    if min(np.count_nonzero(w_pos), np.count_nonzero(w_neg)) < _MIN_CLASS_ROWS:
        return False
    n_pos, n_neg = freq_weights @ (w_pos > 0), freq_weights @ (w_neg > 0)
    lesser, greater = sorted([w_pos.sum() * n_neg, w_neg.sum() * n_pos])
    return bool(greater > _ODDS_FACTOR * lesser)


def has_balanced_residuals(scores: Array, w_pos: Array, w_neg: Array) -> bool:
    """Return whether the training rows' log-odds give no reason to cross-fit the classifier.

    The weighted sums of 1 - p over the positives and of p over the negatives are equal at a minimum
    of the log loss with a free intercept. Class weights multiply their ratio, however small
    overfitting makes both sums.
    """
    lesser, greater = sorted([w_pos @ expit(-scores), w_neg @ expit(scores)])
    return bool(_NO_RESIDUAL * (w_pos + w_neg).sum() < greater <= _RESIDUAL_FACTOR * lesser)


class MeanCheck(NamedTuple):
    """The weighted mean of out-of-fold probabilities, its right value, and any intercept shift."""

    mean: float
    target: float
    shift: float

    @classmethod
    def of(cls, scores: Array, w_pos: Array, w_neg: Array, freq_weights: Array) -> Self:
        """Judge out-of-fold log-odds by the weights that the classifier was fitted with."""
        total = (w_pos + w_neg).sum()
        population = (w_pos + w_neg) / total
        mean, target = float(population @ expit(scores)), float(w_pos.sum() / total)
        residuals = population * expit(scores) - w_pos / total
        std_error = np.sqrt(residuals**2 @ (1 / freq_weights))
        lesser, greater = sorted([mean * (1 - target), target * (1 - mean)])
        is_off = greater > _ODDS_FACTOR * lesser and abs(mean - target) > _MIN_Z_SCORE * std_error
        return cls(mean, target, shift_to_prior(scores, population, target) if is_off else 0.0)

    def note(self) -> Note:
        """Return the note that the intercept was corrected."""
        return Note(
            "class-weights",
            f"The classifier's log-odds were shifted by {self.shift:+.2f}, because its out-of-fold "
            f"probabilities averaged {self.mean:.3g} in the population instead of "
            f"{self.target:.3g}. The usual causes are class_weight, resampling and overfitting.",
        )
