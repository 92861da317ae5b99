"""The measures of scores and probabilities, such as the AUC, with each row's influence on them."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, stdtrit

from .._frame.sample import Array
from .confusion import Interval
from .weights import Jury, Masses

#: As in scikit-learn, a probability is kept this far from 0 and 1 for the log loss.
_LEAST_PROBABILITY = np.finfo(float).eps
#: The relative step of the difference quotient in the labelled share.
_STEP = 1e-6
#: A value this near an end of its range is at it.
_AT_END = 1e-12


@dataclass(frozen=True)
class Verdicts:
    """What a classifier says of each row."""

    score: Array
    probability: Array
    called: Array

    @cached_property
    def rank(self) -> Array:
        """The number of each row's score among the distinct ones, from the top."""
        return np.unique(-self.score, return_inverse=True)[1]

    def by_rank(self, masses: Masses) -> Masses:
        """Return the masses at each distinct score."""
        return Masses(*(np.bincount(self.rank, each) for each in masses))


class Value(NamedTuple):
    """A measure, and its derivatives in the masses while their totals stay as they are."""

    value: float
    gradient: Masses


def _auc(verdicts: Verdicts, masses: Masses) -> Value:
    positive, negative = verdicts.by_rank(masses)
    pairs = positive.sum() * negative.sum()
    below = (negative.sum() - np.cumsum(negative) + negative / 2) / pairs
    above = (np.cumsum(positive) - positive / 2) / pairs
    return Value(positive @ below, Masses(below[verdicts.rank], above[verdicts.rank]))


def _average_precision(verdicts: Verdicts, masses: Masses) -> Value:
    positive, negative = verdicts.by_rank(masses)
    true, false = np.cumsum(positive), np.maximum(np.cumsum(negative), 0)
    called = np.where(true > 0, true + false, 1)
    precision = true / called
    weight = positive / positive.sum()

    def from_there_down(values: Array) -> Array:
        return np.cumsum((weight * values / called)[::-1])[::-1]

    by_positive = precision / positive.sum() + from_there_down(1 - precision)
    by_negative = -from_there_down(precision)
    gradient = Masses(by_positive[verdicts.rank], by_negative[verdicts.rank])
    return Value(weight @ precision, gradient)


def _mean(masses: Masses, if_positive: Array, if_negative: Array) -> Value:
    value = masses.positive @ if_positive + masses.negative @ if_negative
    return Value(value, Masses(if_positive, if_negative))


def _brier(verdicts: Verdicts, masses: Masses) -> Value:
    return _mean(masses, (1 - verdicts.probability) ** 2, verdicts.probability**2)


def _log_loss(verdicts: Verdicts, masses: Masses) -> Value:
    probability = verdicts.probability.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    return _mean(masses, -np.log(probability), -np.log1p(-probability))


def _accuracy(verdicts: Verdicts, masses: Masses) -> Value:
    return _mean(masses, 1.0 * verdicts.called, 1.0 - verdicts.called)


@dataclass(frozen=True)
class Metric:
    title: str
    compute: Callable[[Verdicts, Masses], Value]
    #: 1 if higher is better, and -1 if lower is.
    direction: int
    most: float = 1.0

    def measure(self, jury: Jury, verdicts: Verdicts) -> tuple[float, Array]:
        """Return the estimate, which may be out of range, and each row's influence on it."""
        value, gradient = self.compute(verdicts, jury.masses())
        by_share = 0.0
        if jury.needs_share:
            share = jury.labelled_share
            step = _STEP * share * (1 - share)
            by_share = (
                self.compute(verdicts, jury.masses(share=share + step)).value - value
            ) / step
        return float(value), jury.influence(gradient, by_share)

    def interval(self, jury: Jury, verdicts: Verdicts, alpha: float) -> Interval:
        """Return the estimate, cut back into its range, between its limits."""
        value, influence = self.measure(jury, verdicts)
        error, freedom = jury.error(influence)
        margin = float(stdtrit(freedom, 1 - alpha / 2)) * error
        estimate = float(np.clip(value, 0, self.most))
        down, up = margin, margin
        # A measure of known classes is skewed away from the ends of its range.
        if jury.others == "negatives" and _AT_END < estimate < self.most - _AT_END:
            down, up = np.abs(self._skewed(estimate, margin) - estimate)
        # A small sample often lacks the rare gross error, and then shows no sign of it.
        unseen = self._after_gross_errors(jury, verdicts) - value
        if self.direction > 0:
            down = math.hypot(down, *unseen)
        else:
            up = math.hypot(up, *unseen)
        return Interval(
            estimate, float(max(estimate - down, 0)), float(min(estimate + up, self.most))
        )

    def _skewed(self, estimate: float, margin: float) -> Array:
        """Return limits that are symmetric in the logit; with no top, in the logarithm."""
        sides = np.array([-margin, margin])
        if np.isinf(self.most):
            return estimate * np.exp(sides / estimate)
        return expit(logit(estimate) + sides / (estimate * (1 - estimate)))

    def _after_gross_errors(self, jury: Jury, verdicts: Verdicts) -> Array:
        """Return the value with one more positive at the lowest score; and other at the highest."""

        def with_one_at(row: np.intp, weights: Array) -> Array:
            more = weights.copy()
            more[row] += weights.sum() / (jury.counts @ (weights > 0))
            return more

        missed = jury.masses(positive=with_one_at(verdicts.score.argmin(), jury.positive))
        alarmed = jury.masses(other=with_one_at(verdicts.score.argmax(), jury.other))
        return np.array([self.compute(verdicts, masses).value for masses in (missed, alarmed)])


#: Those that need no threshold.
OF_SCORES = {
    "auc": Metric("AUC", _auc, 1),
    "average_precision": Metric("average precision", _average_precision, 1),
    "brier": Metric("Brier score", _brier, -1),
    "log_loss": Metric("log loss", _log_loss, -1, np.inf),
}
#: Those whose change can be given an interval.
WITH_INFLUENCE = OF_SCORES | {"accuracy": Metric("accuracy", _accuracy, 1)}
