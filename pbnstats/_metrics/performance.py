"""The numbers that `evaluate` reports: confidence intervals of the metrics, and the curves."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri, stdtrit

from .._frame.sample import Array, shares
from .._inference import union
from .._sensitivity.bounds.rates import Share
from .metrics import (
    CRITICAL_Z,
    METRICS,
    THRESHOLD_METRICS,
    ClassifierOutput,
    ConfusionMatrix,
    Metric,
    ThresholdMetric,
)
from .weights import EvaluationWeights

_CLASSES = ["negative", "positive"]
#: Points on the ellipsoid, with which a limit is within 0.1% of its distance from the estimate.
_ELLIPSOID_POINTS = 4000
#: A value this near an end of its range is at it.
_AT_END = 1e-12
#: A curve keeps about this many points.
_CURVE_POINTS = 1000
#: There is a bin for each so many observations of the smaller sample, within these limits.
_PER_BIN = 10
_MIN_BINS, _MAX_BINS = 3, 10
#: If the rows contradict the prior, the intervals hold for any prior down to this.
_LEAST_PRIOR = 1e-6


class Interval(NamedTuple):
    """An estimate and its confidence limits."""

    estimate: float
    low: float
    high: float


class PerformanceEstimates(NamedTuple):
    """All that an `Evaluation` shows. `table` and `confusion` are its attributes of those names."""

    table: pd.DataFrame
    confusion: pd.DataFrame
    alpha: float
    prior: float
    #: The number of observations beside the positives.
    n_others: int
    #: The clipped confusion matrix at the fit's threshold, and at every threshold.
    cells: ConfusionMatrix
    curve: ConfusionMatrix
    calibration: Calibration
    #: Whether an estimate from unlabeled rows was out of range; and whether by more than noise.
    is_clipped: bool
    contradicts_prior: bool


def estimate_performance(
    weights: EvaluationWeights,
    output: ClassifierOutput,
    alpha: float,
    alternatives: Sequence[EvaluationWeights] = (),
) -> PerformanceEstimates:
    """Return the metrics and curves. The intervals also hold under the `alternatives`."""
    region = ConfusionRegion.of(weights, output.called, alpha)
    regions = [region, *(ConfusionRegion.of(each, output.called, alpha) for each in alternatives)]
    checked = METRICS["auc"], METRICS["brier"]
    is_contradicted = all(is_out_of_range(each, output, checked, CRITICAL_Z) for each in regions)
    if is_contradicted:  # the rows rule out only priors that are too high
        least = weights.labelled_share if weights.others == "single" else _LEAST_PRIOR
        lowest = replace(weights, unlabeled_prior=least)
        if weights.unlabeled_prior is None:
            lowest = replace(weights, stated_prior=least)
        regions.append(ConfusionRegion.of(lowest, output.called, alpha))
    cells = region.centre
    by_class = [
        [cells.true_negative, cells.false_positive],
        [cells.false_negative, cells.true_positive],
    ]
    counts = pd.DataFrame(
        np.array(by_class) * weights.counts.sum(),
        pd.Index(_CLASSES, name="actual"),
        pd.Index(_CLASSES, name="called"),
    )
    return PerformanceEstimates(
        table=union.table([_table(each, output) for each in regions]),
        confusion=counts.round(9),  # so that whole numbers are whole
        alpha=alpha,
        prior=weights.prior,
        n_others=weights.sizes[1],
        cells=cells,
        curve=_threshold_curve(weights, output),
        calibration=Calibration.of(weights, output, alpha),
        is_clipped=is_out_of_range(region, output, checked, 0.0),
        contradicts_prior=is_contradicted,
    )


def _table(region: ConfusionRegion, output: ClassifierOutput) -> pd.DataFrame:
    metrics = {name: metric for name, metric in METRICS.items() if metric.in_evaluation}
    boundary = region.boundary()
    intervals = [
        region.interval(metric, boundary)
        if isinstance(metric, ThresholdMetric)
        else _score_interval(metric, region.weights, output, region.alpha)
        for metric in metrics.values()
    ]
    names = pd.Index(metrics, name="metric")
    return pd.DataFrame(map(tuple, intervals), names, ["estimate", "conf.low", "conf.high"])


def is_out_of_range(
    region: ConfusionRegion, output: ClassifierOutput, metrics: Iterable[Metric], z: float
) -> bool:
    """Return whether an estimate from unlabeled rows is over `z` standard errors out of range.

    The estimates are the confusion matrix, and `metrics` whose range is from 0 to 1.
    """
    weights = region.weights
    if weights.others == "negatives":
        return False
    around = region.at_distance(z)
    is_out = (around.false_positive < 0).all() or (around.true_negative < 0).all()
    for metric in metrics:
        value, influence = metric.with_influence(weights, output)
        is_out |= abs(value - 0.5) > 0.5 + z * weights.std_error(influence)[0]
    return bool(is_out)


@dataclass(frozen=True)
class ConfusionRegion:
    """The joint confidence region of a confusion matrix.

    The matrix is a function of three proportions: the shares of P and of O that are called
    positive, and P's share of the rows. A metric's interval is its range as those move over their
    Wilson limits, at levels that lie on the joint confidence ellipsoid (Newcombe 2011, propagating
    imprecision). So it has width even if no negative was called, where a standard error is zero.
    """

    weights: EvaluationWeights
    #: The estimate, clipped.
    centre: ConfusionMatrix
    proportions: tuple[Share, ...]
    #: (3, 3): the symmetric square root of the proportions' correlations.
    root: Array
    alpha: float

    @classmethod
    def of(cls, weights: EvaluationWeights, called: Array, alpha: float) -> Self:
        labelled = weights.positive / weights.total
        means = (weights.positive, called), (weights.other, called), (weights.total, labelled)
        terms = np.array([weights.by_unit(weights.mean_influence(*mean)) for mean in means])
        lengths = np.linalg.norm(terms, axis=1, keepdims=True)
        terms /= np.where(lengths > 0, lengths, 1)
        correlations = terms @ terms.T
        np.fill_diagonal(correlations, 1)
        values, vectors = np.linalg.eigh(correlations)
        root = (vectors * np.sqrt(values.clip(0))) @ vectors.T
        proportions = tuple(weights.proportion(sample, events, alpha) for sample, events in means)
        centre = ConfusionMatrix.of(weights.class_weights(), called).clipped()
        return cls(weights, centre, proportions, root, alpha)

    def at_distance(self, z: float) -> ConfusionMatrix:
        """Return the matrix at each of many points that lie `z` standard errors away."""
        directions = np.vstack([_sphere(), self.root, -self.root])
        levels = z * self.root @ directions.T
        recall, of_others, share = map(_wilson, self.proportions, levels)
        prior, hidden = self.weights.mixture(share)
        false_positive = (1 - prior) * (of_others - hidden * recall) / (1 - hidden)
        return ConfusionMatrix.at_prior(prior, prior * recall, false_positive)

    def boundary(self) -> ConfusionMatrix:
        """Return the clipped matrix at many points of the region's boundary."""
        return self.at_distance(float(ndtri(1 - self.alpha / 2))).clipped()

    def interval(self, metric: ThresholdMetric, boundary: ConfusionMatrix) -> Interval:
        """Return a metric's estimate, and its range over the `boundary`."""
        estimate = float(np.nan_to_num(metric.of(self.centre)))
        values = np.append(metric.of(boundary), estimate).clip(0, 1)
        return Interval(estimate, float(np.nanmin(values)), float(np.nanmax(values)))


def _wilson(share: Share, z: Array) -> Array:
    """Return Wilson's limit at `z` standard errors; the lower limit where `z` is negative."""
    value, size = share
    spread = np.sqrt(value * (1 - value) / size + (z / (2 * size)) ** 2)
    limit = (value + z**2 / (2 * size) + z * spread) / (1 + z**2 / size)
    return np.where((value == 0) & (z < 0), 0.0, limit.clip(0, 1))


def _sphere() -> Array:
    """Return (points, 3), spread evenly over the unit sphere along a Fibonacci spiral."""
    height = np.linspace(-1, 1, _ELLIPSOID_POINTS)
    angle = np.pi * (3 - np.sqrt(5)) * np.arange(_ELLIPSOID_POINTS)
    radius = np.sqrt(1 - height**2)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle), height])


def _score_interval(
    metric: Metric, weights: EvaluationWeights, output: ClassifierOutput, alpha: float
) -> Interval:
    """Return the estimate, cut back into its range, with a t interval from the influences."""
    value, influence = metric.with_influence(weights, output)
    std_error, df = weights.std_error(influence)
    margin = float(stdtrit(df, 1 - alpha / 2)) * std_error
    estimate = float(np.clip(value, 0, metric.maximum))
    down, up = margin, margin
    # A metric of known classes is skewed away from the ends of its range.
    if weights.others == "negatives" and _AT_END < estimate < metric.maximum - _AT_END:
        down, up = np.abs(_skewed_limits(estimate, margin, metric.maximum) - estimate)
    # A small sample often lacks the rare gross error, and then shows no sign of it.
    unseen = _after_gross_errors(metric, weights, output) - value
    if metric.lower_is_better:
        up = math.hypot(up, *unseen)
    else:
        down = math.hypot(down, *unseen)
    low, high = max(estimate - down, 0), min(estimate + up, metric.maximum)
    return Interval(estimate, float(low), float(high))


def _skewed_limits(estimate: float, margin: float, maximum: float) -> Array:
    """Return limits that are symmetric in the logit; with no maximum, in the logarithm."""
    sides = np.array([-margin, margin])
    if np.isinf(maximum):
        return estimate * np.exp(sides / estimate)
    return expit(logit(estimate) + sides / (estimate * (1 - estimate)))


def _after_gross_errors(
    metric: Metric, weights: EvaluationWeights, output: ClassifierOutput
) -> Array:
    """Return the metric with one more positive at the lowest score; and one other at the top."""

    def with_one_at(row: np.intp, sample: Array) -> Array:
        more = sample.copy()
        more[row] += sample.sum() / weights.size_of(sample)
        return more

    missed = weights.class_weights(positive=with_one_at(output.score.argmin(), weights.positive))
    alarmed = weights.class_weights(other=with_one_at(output.score.argmax(), weights.other))
    return np.array([metric.linearize(output, each).value for each in (missed, alarmed)])


def _threshold_curve(weights: EvaluationWeights, output: ClassifierOutput) -> ConfusionMatrix:
    """Return the matrix as the threshold falls past each score, or past enough scores to draw."""
    by_rank = output.by_rank(weights.class_weights())
    passed = np.cumsum(shares(np.abs(by_rank)).mean(axis=0))
    at = np.searchsorted(passed, np.linspace(0, 1, _CURVE_POINTS)).clip(0, len(passed) - 1)
    true, false = np.cumsum(by_rank, axis=1)[:, np.unique(at)]
    return ConfusionMatrix.at_prior(weights.prior, true, false).clipped()


class Calibration(NamedTuple):
    """The calibration curve. By bin: the mean probability, and the prevalence with its limits."""

    predicted: Array
    observed: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, weights: EvaluationWeights, output: ClassifierOutput, alpha: float) -> Self:
        """The bins share out both samples, so that rare positives are not all in the last."""
        population = weights.population()
        n_bins = int(np.clip(min(weights.sizes) // _PER_BIN, _MIN_BINS, _MAX_BINS))
        at_rank = np.bincount(output.rank, shares(weights.positive) + shares(weights.other)) / 2
        bins = (n_bins * (np.cumsum(at_rank) - at_rank / 2)).astype(int)[output.rank]
        rows = []
        for number in np.unique(bins)[::-1]:
            inside = bins == number
            # Where a rare kind of positive has no unlabeled row beside it, it stands for itself.
            among = population[inside] if population[inside].any() else None
            predicted = np.average(output.probability[inside], weights=among)
            region = ConfusionRegion.of(weights, inside, alpha)
            observed = region.interval(THRESHOLD_METRICS["precision"], region.boundary())
            rows.append((predicted, *observed))
        return cls(*np.array(rows).T)
