"""Every performance metric, with its estimate and each row's influence on that.

`METRICS` is the table that `evaluate`, `importance`, `pu_metrics`, `compare`, `study`, the scorers
and the summary's estimated accuracy all read. A new metric is one function and one entry.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from .._frame.sample import Array
from .weights import ClassWeights, EvaluationWeights

#: An estimate is beyond noise at this many standard errors: a one-sided test at 1%.
CRITICAL_Z = 2.33
#: As in scikit-learn, a probability is kept this far from 0 and 1 for the log loss.
_MIN_PROBABILITY = np.finfo(float).eps
#: The relative step of the difference quotient in the labelled share.
_SHARE_STEP = 1e-6
#: The step of complex-step differentiation, which subtracts nothing and so can be tiny.
_COMPLEX_STEP = 2.0**-100


@dataclass(frozen=True)
class ClassifierOutput:
    """Each row's score and probability, and whether the classifier calls the row positive."""

    score: Array
    probability: Array
    called: Array

    def __getitem__(self, rows: Array) -> ClassifierOutput:
        return ClassifierOutput(self.score[rows], self.probability[rows], self.called[rows])

    @cached_property
    def rank(self) -> Array:
        """The position of each row's score among the distinct scores, from the top."""
        return np.unique(-self.score, return_inverse=True)[1]

    def by_rank(self, class_weights: ClassWeights) -> ClassWeights:
        """Return the total class weights at each distinct score."""
        return ClassWeights(*(np.bincount(self.rank, each) for each in class_weights))


class ConfusionMatrix(NamedTuple):
    """The four outcomes, as shares of the population. Each is a number, or an array of cases.

    From unlabeled rows, the estimated false positives or true negatives can be below zero.
    """

    true_positive: Any
    false_negative: Any
    false_positive: Any
    true_negative: Any

    @classmethod
    def of(cls, class_weights: ClassWeights, called: Array) -> Self:
        return cls(*((each * side).sum() for each in class_weights for side in (called, ~called)))

    @classmethod
    def at_prior(cls, prior: Array | float, true_positive: Array, false_positive: Array) -> Self:
        return cls(true_positive, prior - true_positive, false_positive, 1 - prior - false_positive)

    @property
    def prior(self) -> Any:
        return self.true_positive + self.false_negative

    @property
    def negative(self) -> Any:
        """The share that is negative."""
        return self.false_positive + self.true_negative

    @property
    def flagged(self) -> Any:
        """The share that is called positive."""
        return self.true_positive + self.false_positive

    def clipped(self) -> Self:
        """Return the matrix with the negatives' two cells cut back into range."""
        return self._replace(
            false_positive=np.clip(self.false_positive, 0, self.negative),
            true_negative=np.clip(self.true_negative, 0, self.negative),
        )


class Linearization(NamedTuple):
    """A metric's value, and its derivatives in the class weights while their totals are fixed."""

    value: float
    gradient: ClassWeights


@dataclass(frozen=True)
class Metric(ABC):
    """A measure of a classifier's performance in a population."""

    title: str
    _: KW_ONLY
    lower_is_better: bool = False
    #: What it describes: one class; the two classes, whatever the prior; or their mixture.
    describes: Literal["positives", "negatives", "classes", "population"] = "population"
    needs_probabilities: bool = False
    #: The top of its range, which starts at 0.
    maximum: float = 1.0
    #: Whether it has a row in the table of `evaluate`.
    in_evaluation: bool = True

    @abstractmethod
    def linearize(self, output: ClassifierOutput, class_weights: ClassWeights) -> Linearization:
        """Return the value, which may be out of range, and the gradient."""

    def estimate(self, weights: EvaluationWeights, output: ClassifierOutput) -> float:
        """Return the estimate, cut back into its range."""
        value = self.linearize(output, weights.class_weights()).value
        return float(np.clip(value, 0, self.maximum))

    def with_influence(
        self, weights: EvaluationWeights, output: ClassifierOutput
    ) -> tuple[float, Array]:
        """Return the estimate, which may be out of range, and each row's influence on it."""
        value, gradient = self.linearize(output, weights.class_weights())
        by_share = 0.0
        if weights.needs_share and (weights.others == "single" or self.describes == "population"):
            share = weights.labelled_share
            step = _SHARE_STEP * share * (1 - share)
            moved = self.linearize(output, weights.class_weights(share=share + step)).value
            by_share = (moved - value) / step
        return float(value), weights.influence(gradient, by_share)

    def samples(self, weights: EvaluationWeights) -> list[Array]:
        """Return the weights of each independent sample that it uses, with known negatives."""
        if self.describes == "positives":
            return [weights.positive]
        if self.describes == "negatives":
            return [weights.other]
        if self.describes == "population" and weights.stated_prior is None:
            return [weights.total]
        return [weights.positive, weights.other]


@dataclass(frozen=True)
class ScoreMetric(Metric):
    """A metric of the scores or the probabilities, which needs no threshold."""

    function: Callable[[ClassifierOutput, ClassWeights], Linearization]

    def linearize(self, output: ClassifierOutput, class_weights: ClassWeights) -> Linearization:
        return self.function(output, class_weights)


@dataclass(frozen=True)
class ThresholdMetric(Metric):
    """A metric of the confusion matrix. Its `function` must take complex cells too."""

    function: Callable[[ConfusionMatrix], Any]

    def of(self, matrix: ConfusionMatrix) -> Any:
        """Return the metric of a matrix as it is; NaN where that is 0 / 0."""
        with np.errstate(invalid="ignore", divide="ignore"):
            return self.function(matrix)

    def estimate(self, weights: EvaluationWeights, output: ClassifierOutput) -> float:
        """Return the metric of the clipped matrix. As in scikit-learn, 0 / 0 gives 0."""
        matrix = ConfusionMatrix.of(weights.class_weights(), output.called)
        return float(np.nan_to_num(self.of(matrix.clipped())))

    def derivatives(self, matrix: ConfusionMatrix) -> ConfusionMatrix:
        """Return the derivative in each cell, by complex-step differentiation."""
        stepped = np.array(matrix)[:, None] + 1j * _COMPLEX_STEP * np.eye(len(matrix))
        return ConfusionMatrix(*(self.of(ConfusionMatrix(*stepped)).imag / _COMPLEX_STEP))

    def linearize(self, output: ClassifierOutput, class_weights: ClassWeights) -> Linearization:
        matrix = ConfusionMatrix.of(class_weights, output.called)
        slopes = self.derivatives(matrix)
        by_positive = np.where(output.called, slopes.true_positive, slopes.false_negative)
        by_negative = np.where(output.called, slopes.false_positive, slopes.true_negative)
        return Linearization(self.of(matrix), ClassWeights(by_positive, by_negative))

    def with_influence(
        self, weights: EvaluationWeights, output: ClassifierOutput
    ) -> tuple[float, Array]:
        if weights.stated_prior is not None or self.describes != "population":
            return super().with_influence(weights, output)
        # The rows are one sample, so the accuracy has the usual standard error of a mean.
        value, gradient = self.linearize(output, weights.class_weights())
        terms = weights.positive * gradient.positive + weights.other * gradient.negative
        return float(value), weights.mean_influence(weights.total, terms / weights.total)


def accuracy(matrix: ConfusionMatrix) -> Any:
    """Return the share that is called correctly."""
    return (matrix.true_positive + matrix.true_negative) / (matrix.prior + matrix.negative)


def _recall(matrix: ConfusionMatrix) -> Any:
    return matrix.true_positive / matrix.prior


def _specificity(matrix: ConfusionMatrix) -> Any:
    return matrix.true_negative / matrix.negative


def _precision(matrix: ConfusionMatrix) -> Any:
    return matrix.true_positive / matrix.flagged


def _f1(matrix: ConfusionMatrix) -> Any:
    return 2 * matrix.true_positive / (matrix.flagged + matrix.prior)


def _fnr(matrix: ConfusionMatrix) -> Any:
    return matrix.false_negative / matrix.prior


def _fpr(matrix: ConfusionMatrix) -> Any:
    return matrix.false_positive / matrix.negative


def _auc(output: ClassifierOutput, class_weights: ClassWeights) -> Linearization:
    """The gradient is proportional to DeLong's placement values. A tie counts half."""
    positive, negative = output.by_rank(class_weights)
    pairs = positive.sum() * negative.sum()
    below = (negative.sum() - np.cumsum(negative) + negative / 2) / pairs
    above = (np.cumsum(positive) - positive / 2) / pairs
    return Linearization(positive @ below, ClassWeights(below[output.rank], above[output.rank]))


def _average_precision(output: ClassifierOutput, class_weights: ClassWeights) -> Linearization:
    positive, negative = output.by_rank(class_weights)
    true, false = np.cumsum(positive), np.maximum(np.cumsum(negative), 0)
    called = np.where(true > 0, true + false, 1)
    precision = true / called
    weight = positive / positive.sum()

    def sum_over_lower_scores(values: Array) -> Array:
        return np.cumsum((weight * values / called)[::-1])[::-1]

    by_positive = precision / positive.sum() + sum_over_lower_scores(1 - precision)
    by_negative = -sum_over_lower_scores(precision)
    gradient = ClassWeights(by_positive[output.rank], by_negative[output.rank])
    return Linearization(weight @ precision, gradient)


def _brier(output: ClassifierOutput, class_weights: ClassWeights) -> Linearization:
    return _mean_loss(class_weights, (1 - output.probability) ** 2, output.probability**2)


def _log_loss(output: ClassifierOutput, class_weights: ClassWeights) -> Linearization:
    probability = output.probability.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
    return _mean_loss(class_weights, -np.log(probability), -np.log1p(-probability))


def _mean_loss(
    class_weights: ClassWeights, if_positive: Array, if_negative: Array
) -> Linearization:
    value = class_weights.positive @ if_positive + class_weights.negative @ if_negative
    return Linearization(value, ClassWeights(if_positive, if_negative))


METRICS: dict[str, Metric] = {
    "accuracy": ThresholdMetric("accuracy", accuracy),
    "recall": ThresholdMetric("recall", _recall, describes="positives"),
    "specificity": ThresholdMetric("specificity", _specificity, describes="negatives"),
    "precision": ThresholdMetric("precision", _precision),
    "f1": ThresholdMetric("F1 score", _f1),
    "fnr": ThresholdMetric(
        "false-negative rate",
        _fnr,
        lower_is_better=True,
        describes="positives",
        in_evaluation=False,
    ),
    "fpr": ThresholdMetric(
        "false-positive rate",
        _fpr,
        lower_is_better=True,
        describes="negatives",
        in_evaluation=False,
    ),
    "auc": ScoreMetric("AUC", _auc, describes="classes"),
    "average_precision": ScoreMetric("average precision", _average_precision),
    "brier": ScoreMetric("Brier score", _brier, lower_is_better=True, needs_probabilities=True),
    "log_loss": ScoreMetric(
        "log loss", _log_loss, lower_is_better=True, needs_probabilities=True, maximum=np.inf
    ),
}
#: The entries of `METRICS` that are functions of the confusion matrix.
THRESHOLD_METRICS = {k: v for k, v in METRICS.items() if isinstance(v, ThresholdMetric)}
