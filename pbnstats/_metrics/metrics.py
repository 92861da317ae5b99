"""The measures of scores and probabilities, such as the AUC, with each row's influence on them."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit, ndtri, stdtrit

from .._compare.significance import Difference, combine, sign_test, t_test
from .._frame.sample import Array
from .._sensitivity.bounds.rates import Share
from .weights import ClassWeights, EvaluationWeights

#: As in scikit-learn, a probability is kept this far from 0 and 1 for the log loss.
_MIN_PROBABILITY = np.finfo(float).eps
#: The relative step of the difference quotient in the labelled share.
_STEP = 1e-6
#: A value this near an end of its range is at it.
_AT_END = 1e-12
#: Points on the ellipsoid, with which a limit is within 0.1% of its distance from the estimate.
_ELLIPSOID_POINTS = 4000
#: Each metric, and whether lower is better.
METRICS = {"accuracy": False, "fnr": True, "fpr": True, "auc": False}
#: A difference of two measures is rounded to this many decimals, so that equal ones give 0.
_DECIMALS = 14
#: Two classifiers that disagree on fewer rows than this are compared by an exact test.
FEW_DISAGREEMENTS = 25
#: An estimate contradicts the prior if it is out of range by this many standard errors: a
#: one-sided test at 1%.
CRITICAL_Z = 2.33


@dataclass(frozen=True)
class ClassifierOutput:
    """What a classifier says of each row."""

    score: Array
    probability: Array
    called: Array

    @cached_property
    def rank(self) -> Array:
        """The number of each row's score among the distinct ones, from the top."""
        return np.unique(-self.score, return_inverse=True)[1]

    def by_rank(self, class_weights: ClassWeights) -> ClassWeights:
        """Return the masses at each distinct score."""
        return ClassWeights(*(np.bincount(self.rank, each) for each in class_weights))


class Value(NamedTuple):
    """A measure, and its derivatives in the masses while their totals stay as they are."""

    value: float
    gradient: ClassWeights


def _auc(output: ClassifierOutput, class_weights: ClassWeights) -> Value:
    positive, negative = output.by_rank(class_weights)
    pairs = positive.sum() * negative.sum()
    below = (negative.sum() - np.cumsum(negative) + negative / 2) / pairs
    above = (np.cumsum(positive) - positive / 2) / pairs
    return Value(positive @ below, ClassWeights(below[output.rank], above[output.rank]))


def _average_precision(output: ClassifierOutput, class_weights: ClassWeights) -> Value:
    positive, negative = output.by_rank(class_weights)
    true, false = np.cumsum(positive), np.maximum(np.cumsum(negative), 0)
    called = np.where(true > 0, true + false, 1)
    precision = true / called
    weight = positive / positive.sum()

    def from_there_down(values: Array) -> Array:
        return np.cumsum((weight * values / called)[::-1])[::-1]

    by_positive = precision / positive.sum() + from_there_down(1 - precision)
    by_negative = -from_there_down(precision)
    gradient = ClassWeights(by_positive[output.rank], by_negative[output.rank])
    return Value(weight @ precision, gradient)


def _mean(class_weights: ClassWeights, if_positive: Array, if_negative: Array) -> Value:
    value = class_weights.positive @ if_positive + class_weights.negative @ if_negative
    return Value(value, ClassWeights(if_positive, if_negative))


def _brier(output: ClassifierOutput, class_weights: ClassWeights) -> Value:
    return _mean(class_weights, (1 - output.probability) ** 2, output.probability**2)


def _log_loss(output: ClassifierOutput, class_weights: ClassWeights) -> Value:
    probability = output.probability.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
    return _mean(class_weights, -np.log(probability), -np.log1p(-probability))


def _accuracy(output: ClassifierOutput, class_weights: ClassWeights) -> Value:
    return _mean(class_weights, 1.0 * output.called, 1.0 - output.called)


@dataclass(frozen=True)
class Metric:
    title: str
    compute: Callable[[ClassifierOutput, ClassWeights], Value]
    #: 1 if higher is better, and -1 if lower is.
    direction: int
    most: float = 1.0

    def measure(self, weights: EvaluationWeights, output: ClassifierOutput) -> tuple[float, Array]:
        """Return the estimate, which may be out of range, and each row's influence on it."""
        value, gradient = self.compute(output, weights.class_weights())
        by_share = 0.0
        if weights.needs_share:
            share = weights.labelled_share
            step = _STEP * share * (1 - share)
            by_share = (
                self.compute(output, weights.class_weights(share=share + step)).value - value
            ) / step
        return float(value), weights.influence(gradient, by_share)

    def interval(
        self, weights: EvaluationWeights, output: ClassifierOutput, alpha: float
    ) -> Interval:
        """Return the estimate, cut back into its range, between its limits."""
        value, influence = self.measure(weights, output)
        error, df = weights.std_error(influence)
        margin = float(stdtrit(df, 1 - alpha / 2)) * error
        estimate = float(np.clip(value, 0, self.most))
        down, up = margin, margin
        # A measure of known classes is skewed away from the ends of its range.
        if weights.others == "negatives" and _AT_END < estimate < self.most - _AT_END:
            down, up = np.abs(self._skewed(estimate, margin) - estimate)
        # A small sample often lacks the rare gross error, and then shows no sign of it.
        unseen = self._after_gross_errors(weights, output) - value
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

    def _after_gross_errors(self, weights: EvaluationWeights, output: ClassifierOutput) -> Array:
        """Return the value with one more positive at the lowest score; and other at the highest."""

        def with_one_at(row: np.intp, sample: Array) -> Array:
            more = sample.copy()
            more[row] += sample.sum() / (weights.counts @ (sample > 0))
            return more

        missed = weights.class_weights(
            positive=with_one_at(output.score.argmin(), weights.positive)
        )
        alarmed = weights.class_weights(other=with_one_at(output.score.argmax(), weights.other))
        return np.array(
            [self.compute(output, class_weights).value for class_weights in (missed, alarmed)]
        )


#: Those that need no threshold.
OF_SCORES = {
    "auc": Metric("AUC", _auc, 1),
    "average_precision": Metric("average precision", _average_precision, 1),
    "brier": Metric("Brier score", _brier, -1),
    "log_loss": Metric("log loss", _log_loss, -1, np.inf),
}
#: Those whose change can be given an interval.
WITH_INFLUENCE = OF_SCORES | {"accuracy": Metric("accuracy", _accuracy, 1)}


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


class ConfusionMatrix(NamedTuple):
    """Shares of the population: π, and the true and the false positives."""

    prior: Array | float
    true: Array
    #: From unlabeled rows, this can be out of range.
    false: Array

    @property
    def false_in_range(self) -> Array:
        return np.clip(self.false, 0, 1 - self.prior)

    @property
    def flagged(self) -> Array:
        """The share that is called positive."""
        return self.true + self.false_in_range

    def table(self) -> Array:
        """Return (2, 2): the negatives and the positives, by what they are called."""
        false = self.false_in_range
        return np.array([[1 - self.prior - false, false], [self.prior - self.true, self.true]])

    def measures(self) -> dict[str, Array]:
        """Return them by name. The precision is NaN if nothing is called."""
        prior, true, false = self.prior, self.true, self.false_in_range
        with np.errstate(invalid="ignore"):
            precision = true / self.flagged
        return {
            "accuracy": 1 - prior + true - false,
            "recall": true / prior,
            "specificity": 1 - false / (1 - prior),
            "precision": precision,
            "f1": 2 * true / (self.flagged + prior),
        }


@dataclass(frozen=True)
class ConfusionIntervals:
    weights: EvaluationWeights
    proportions: tuple[Share, ...]
    #: (3, 3): the symmetric square root of their correlations.
    root: Array
    alpha: float

    @classmethod
    def of(cls, weights: EvaluationWeights, called: Array, alpha: float) -> Self:
        total = weights.positive + weights.other
        means = (
            (weights.positive, called),
            (weights.other, called),
            (total, weights.positive / total),
        )
        parts = np.array([weights.by_unit(weights.mean_influence(*mean)) for mean in means])
        lengths = np.linalg.norm(parts, axis=1, keepdims=True)
        parts /= np.where(lengths > 0, lengths, 1)
        correlations = parts @ parts.T
        np.fill_diagonal(correlations, 1)
        values, vectors = np.linalg.eigh(correlations)
        proportions = tuple(weights.share(sample, events, alpha) for sample, events in means)
        return cls(weights, proportions, (vectors * np.sqrt(values.clip(0))) @ vectors.T, alpha)

    @property
    def cells(self) -> ConfusionMatrix:
        return self._moved(np.zeros(3))

    def around(self, errors: float) -> ConfusionMatrix:
        """Return the cells at each of many points that lie so many standard errors away."""
        directions = np.vstack([_sphere(), self.root, -self.root])
        return self._moved(errors * self.root @ directions.T)

    def intervals(self) -> dict[str, Interval]:
        """Return the measures. As in scikit-learn, the precision is 0 if nothing is called."""
        around = self.around(float(ndtri(1 - self.alpha / 2))).measures()
        found = {}
        for name, value in self.cells.measures().items():
            estimate = float(np.nan_to_num(value))
            values = np.append(around[name], estimate).clip(0, 1)
            found[name] = Interval(estimate, float(np.nanmin(values)), float(np.nanmax(values)))
        return found

    def _moved(self, errors: Array) -> ConfusionMatrix:
        recall, of_others, share = map(wilson, self.proportions, errors)
        prior, hidden = self.weights.mixture(share)
        false = (1 - prior) * (of_others - hidden * recall) / (1 - hidden)
        return ConfusionMatrix(prior, prior * recall, false)


def wilson(share: Share, errors: Array) -> Array:
    """Return Wilson's limit at so many standard errors; the lower one if that is negative."""
    value, size = share
    spread = np.sqrt(value * (1 - value) / size + (errors / (2 * size)) ** 2)
    limit = (value + errors**2 / (2 * size) + errors * spread) / (1 + errors**2 / size)
    return np.where((value == 0) & (errors < 0), 0.0, limit.clip(0, 1))


def _sphere() -> Array:
    """Return (points, 3), spread evenly over the unit sphere along a Fibonacci spiral."""
    height = np.linspace(-1, 1, _ELLIPSOID_POINTS)
    angle = np.pi * (3 - np.sqrt(5)) * np.arange(_ELLIPSOID_POINTS)
    radius = np.sqrt(1 - height**2)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle), height])


class Measure(NamedTuple):
    """A value, and each row's part in it.

    The value varies as the sum of the parts' means does. So two classifiers on the same rows are
    compared by subtracting their parts row by row, and one test serves every metric.
    """

    value: float
    #: An array, (rows,), for each independent group of rows.
    parts: tuple[Array, ...]
    #: The most that one row can move the value.
    step: float
    #: Whether a z-test is the custom, as it is for DeLong's test of the AUC.
    asymptotic: bool = False

    @property
    def n(self) -> int:
        """The number of rows."""
        return sum(len(part) for part in self.parts)

    def error(self) -> tuple[float, float]:
        """Return the standard error and its degrees of freedom."""
        variances = np.array([part.var(ddof=1) for part in self.parts])
        error, df = combine(variances, [len(part) for part in self.parts])
        if self.asymptotic:
            df = np.inf
        return error, df

    def against(self, other: Measure, alpha: float) -> Difference:
        """Test the difference from another classifier's measure on the same rows."""
        parts = tuple(ours - theirs for ours, theirs in zip(self.parts, other.parts, strict=True))
        gap = self._replace(value=round(self.value - other.value, _DECIMALS), parts=parts)
        error, df = gap.error()
        sd = error * np.sqrt(gap.n)
        found = t_test(gap.n, gap.value, error, df, sd, alpha)

        # Only the rows that the two call differently count, each by a step of its part's size.
        counts = [int(np.count_nonzero(part)) for part in parts]
        steps = [np.abs(part).max() / len(part) for part in parts]
        if _effective_count(np.repeat(steps, counts)) >= FEW_DISAGREEMENTS:
            return found
        found = found._replace(step=self.step)
        if self.asymptotic:
            return found
        p, margin = sign_test(gap.value, counts, steps, alpha)
        low, high = np.round([gap.value - margin, gap.value + margin], _DECIMALS - 1).clip(-1, 1)
        return found._replace(p=p, low=low + 0, high=high + 0)  # adding 0 turns -0.0 into 0.0


def measure(truth: Array, called: Array, score: Array, prior: float | None) -> dict[str, Measure]:
    """Measure a classifier that `called` some rows positive and ranks them by `score`.

    The arrays are (rows,), and the first two are boolean. With a `prior`, the accuracy is that in
    a population with this share of positives, whatever their share of the rows.
    """
    wrong = (called != truth).astype(float)
    false_negative = wrong[truth]
    false_positive = wrong[~truth]
    one_positive = 1 / len(false_negative)
    one_negative = 1 / len(false_positive)
    correct: tuple[Array, ...]
    if prior is None:
        correct = (1 - wrong,)
        one_row = 1 / len(wrong)
    else:
        one_row = max(prior * one_positive, (1 - prior) * one_negative)
        correct = (prior * (1 - false_negative), (1 - prior) * (1 - false_positive))
    # DeLong's parts: the share of the other class that each row is ranked rightly against.
    # Either class's mean is the AUC.
    negatives_below = share_below(score[truth], score[~truth])
    positives_above = 1 - share_below(score[~truth], score[truth])
    ranked = negatives_below, positives_above
    one_rarer = max(one_positive, one_negative)
    return {
        "accuracy": Measure(sum(part.mean() for part in correct), correct, one_row),
        "fnr": Measure(false_negative.mean(), (false_negative,), one_positive),
        "fpr": Measure(false_positive.mean(), (false_positive,), one_negative),
        "auc": Measure(negatives_below.mean(), ranked, one_rarer, asymptotic=True),
    }


class PUEstimates(NamedTuple):
    """A rule's measures, each cut back into its range."""

    measures: dict[str, float]
    #: The estimates that were out of range, as they were.
    cut: dict[str, float]
    #: The prior that was assumed; and, if noise cannot explain the cuts, the most that it can be.
    prior: float
    highest_prior: float | None


def pu_estimates(positives: Array, population: Array, prior: float) -> PUEstimates:
    """Estimate a rule's measures from its scores on positives and on the whole population.

    No negatives are needed: the population is `prior` parts positive, so what the positives do
    not account for is theirs. A score of 0 or more is called positive.
    """
    recall = float((positives >= 0).mean())
    # These three are shares of the whole population.
    called = float((population >= 0).mean())
    true_positives = prior * recall
    false_positives = float(np.clip(called - true_positives, 0, 1 - prior))
    precision = true_positives / (true_positives + false_positives) if true_positives else 0.0
    # A positive outscores another positive half the time, and a negative with the chance AUC.
    outscores = share_below(positives, population)
    auc = float(outscores.mean() - prior / 2) / (1 - prior)
    measures = {
        "error": prior - true_positives + false_positives,
        "recall": recall,
        "precision": precision,
        "auc": float(np.clip(auc, 0, 1)),
    }

    # Each side of the boundary must have room for its positives, and the AUC must be in range.
    cut = {}
    limits = []
    if true_positives > called:
        cut["precision"] = true_positives / called if called else np.inf
    elif called - true_positives > 1 - prior:
        cut["false-positive rate"] = (called - true_positives) / (1 - prior)
    for of_positives, of_all in (recall, called), (1 - recall, 1 - called):
        needed = prior * of_positives
        variance = needed * (1 - needed) / len(population)
        variance += prior**2 * of_positives * (1 - of_positives) / len(positives)
        if needed - of_all > CRITICAL_Z * np.sqrt(variance):
            limits.append(of_all / of_positives)
    if not 0 <= auc <= 1:
        cut["auc"] = auc
        outscored = share_below(population, positives)
        variance = outscores.var() / len(positives) + outscored.var() / len(population)
        limit = 2 * min(outscores.mean(), outscored.mean())
        if (prior - limit) / 2 > CRITICAL_Z * np.sqrt(variance):
            limits.append(float(limit))
    return PUEstimates(measures, cut, prior, min(limits, default=None))


def _effective_count(steps: Array) -> float:
    """Return how many steps of one size would make a sum as nearly normal as these do."""
    if not len(steps):
        return 0
    squares = (steps / steps.max()) ** 2
    return squares.sum() ** 2 / (squares**2).sum()


def share_below(values: Array, others: Array) -> Array:
    """Return the share of `others` under each value; a tie counts half."""
    others = np.sort(others)
    below = np.searchsorted(others, values, "left")
    below_or_tied = np.searchsorted(others, values, "right")
    return (below + below_or_tied) / (2 * len(others))
