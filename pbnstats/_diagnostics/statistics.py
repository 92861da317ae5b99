"""Statistics of the training rows' scores, risk and σ, on which the diagnostic notes are based."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._api.fit import Fit
from .._frame.sample import Array, Sample, shares, subsample
from .._inference.identifiability import overlap
from .._inference.regime import RegimeKind
from .._inference.separation import Separation, causes
from .._learners.linear import LinearModel
from .._methods.base import SIGMA_FLOOR
from .._optimize import risk
from .._optimize.losses import Loss
from .._utils.memo import memoized

#: σ reproduces the label if it is this near its maximum (positives) or minimum (others), as a share
#: of its range.
_LABEL_TOLERANCE = 0.01
#: Probabilities are constant if their range is under this fraction of the rarer class's prevalence.
_FLAT_TOLERANCE = 0.01
#: A score this far from 0 is clearly in one class.
_CLEAR_SCORE = 0.5
#: The subsample sizes per role for the range of the scores, and for the mean probability.
_ROWS_FOR_RANGE = 500
_ROWS_FOR_MEAN = 5000


class SigmaProfile(NamedTuple):
    """Summary statistics of σ over the training rows."""

    lowest: float
    highest: float
    mean: float
    #: The shares of the observations at which σ only reproduces the label, and is at its floor.
    repeating: float
    floored: float


class Mean(NamedTuple):
    """An estimated population mean, and its standard error with the fitted model held fixed."""

    value: float
    error: float


@memoized
def risk_parts(fit: Fit) -> tuple[float, float]:
    """Return the positives' and negatives' parts of the training risk.

    They are computed before any intercept shift, and without the floor or the penalty.
    """
    score = fit.model(fit.rows("the risk").matrix) - fit.rule.shift
    positive, negative = risk.risk_parts(fit.loss(), score, *fit.weights())
    return positive.item(), negative.item()


@memoized
def score_range(fit: Fit) -> tuple[float, float] | None:
    """Return the lowest and highest score of the training rows, with any offset at its mean.

    A subsample is used if it already shows that the fit is not constant. The range is None for a
    saved model that stores neither the range nor the rows.
    """
    frame = fit.rows("the scores")

    def range_of(rows: Array | slice) -> tuple[float, float]:
        matrix = frame.matrix[rows]
        score = fit.model(matrix)
        if matrix.offset is not None:
            score = score - matrix.offset + matrix.offset.mean()
        return float(score.min()), float(score.max())

    rows, _ = subsample(frame.sample, _ROWS_FOR_RANGE)
    extremes = range_of(rows)
    is_final = len(rows) == fit.sample_sizes.n_rows or not _is_flat(fit, *extremes)
    return extremes if is_final else range_of(slice(None))


def is_constant(fit: Fit) -> bool:
    """Return whether the fit gives every training row about the same prediction."""
    extremes = score_range(fit)
    return extremes is not None and _is_flat(fit, *extremes)


@memoized
def mean_probability(fit: Fit) -> Mean | None:
    """Return the mean probability over the population, if there is a prior to compare it with."""
    if fit.prior is None:
        return None
    sample = fit.rows("their probabilities").sample
    rows, _ = subsample(sample, _ROWS_FOR_MEAN)
    probability = fit.settings.loss.probability(fit.fitted_scores(rows).min(axis=0))
    return _population_mean(sample, fit.population(), rows, probability)


@memoized
def separation(fit: Fit) -> Separation:
    """Return the classes' overlap and any causes of separation, if no regime was assessed."""
    roles = fit.method.roles
    is_assessed = fit.regime.kind is not RegimeKind.NOT_ASSESSED
    if len(roles) == 1 or not isinstance(fit.model, LinearModel) or is_assessed:
        return Separation(np.inf, ())
    # Overlap is not counted with unlabeled rows, which include positives; nor for a lasso or a
    # kernel model, which do not rely on overlap along a linear boundary.
    frame = fit.rows("the notes")
    labelled = all(role.labelled for role in roles)
    counted = labelled and not fit.settings.l1_ratio and not frame.sample.kernel
    return Separation(overlap(frame.sample) if counted else np.inf, causes(frame))


def _is_flat(fit: Fit, lowest: float, highest: float) -> bool:
    loss = fit.settings.loss
    if is_one_class(loss, lowest, highest):
        return True
    rarer = 0.5 if fit.prior is None else min(fit.prior, 1 - fit.prior)
    return bool(np.ptp(loss.probability(np.array([lowest, highest]))) < _FLAT_TOLERANCE * rarer)


def is_one_class(loss: Loss, lowest: float, highest: float) -> bool:
    """Return whether the loss estimates only classes, and all scores are clearly in one class."""
    return loss.gives_only_classes and (lowest > _CLEAR_SCORE or highest < -_CLEAR_SCORE)


def _population_mean(sample: Sample, population: Array, rows: Array, values: Array) -> Mean:
    """Return the stratified mean of the `values` of `rows`. `population` weights all rows."""
    totals = shares(np.bincount(sample.role, population))
    mean = variance = 0.0
    for role in np.flatnonzero(totals):
        inside = sample.role[rows] == role
        share = shares(population[rows], inside)
        role_mean = share @ values
        mean += totals[role] * role_mean
        squares = (values - role_mean) ** 2 / sample.freq_weights[rows]
        variance += (totals[role] * share) ** 2 @ squares
    return Mean(float(mean), float(np.sqrt(variance)))


@memoized
def sigma_profile(fit: Fit) -> SigmaProfile:
    """Return summary statistics of the training rows' σ."""
    sample = fit.rows("σ").sample
    assert fit.sigma is not None
    sigma = fit.sigma[0]
    share = shares(sample.total_weights)
    tolerance = _LABEL_TOLERANCE * np.ptp(sigma)
    repeats = np.where(
        sample.positive, sigma > sigma.max() - tolerance, sigma < sigma.min() + tolerance
    )
    return SigmaProfile(
        lowest=float(sigma.min()),
        highest=float(sigma.max()),
        mean=float(sigma.mean()),
        repeating=float(share @ repeats),
        floored=float(share @ (sigma <= SIGMA_FLOOR)),
    )
