"""How well a fit classifies the rows of a trial."""

from __future__ import annotations

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from .._frame.sample import Array, shares
from .evaluation_set import EvaluationSet
from .metrics import CRITICAL_Z, OF_SCORES, ClassifierOutput, ConfusionIntervals, ConfusionMatrix
from .weights import EvaluationWeights

_CLASSES = ["negative", "positive"]
#: A curve keeps about this many points.
_CURVE_POINTS = 1000
#: There is a bin for each so many observations of the smaller sample, within these limits.
_PER_BIN = 10
_MIN_BINS, _MAX_BINS = 3, 10


class PerformanceEstimates(NamedTuple):
    """The first two are those of `Evaluation`."""

    table: pd.DataFrame
    confusion: pd.DataFrame
    alpha: float
    #: The number of observations beside the positives.
    n_others: int
    #: At the fit's threshold, and at every one.
    cells: ConfusionMatrix
    curve: ConfusionMatrix
    calibration: Calibration
    #: Whether an estimate from unlabeled rows was out of range; and whether by more than noise.
    is_clipped: bool
    contradicts_prior: bool


def measure(held_out: EvaluationSet, alpha: float) -> PerformanceEstimates:
    weights = held_out.weights
    output = held_out.output(held_out.scores)
    confusion = ConfusionIntervals.of(weights, output.called, alpha)
    intervals = confusion.intervals()
    intervals |= {name: each.interval(weights, output, alpha) for name, each in OF_SCORES.items()}
    names = pd.Index(intervals, name="metric")
    table = pd.DataFrame(
        map(tuple, intervals.values()), names, ["estimate", "conf.low", "conf.high"]
    )
    counts = pd.DataFrame(
        confusion.cells.table() * weights.counts.sum(),
        pd.Index(_CLASSES, name="actual"),
        pd.Index(_CLASSES, name="called"),
    )
    return PerformanceEstimates(
        table=table,
        confusion=counts.round(9),  # so that whole numbers are whole
        alpha=alpha,
        n_others=weights.sizes[1],
        cells=confusion.cells,
        curve=_threshold_curve(weights, output),
        calibration=Calibration.of(weights, output, alpha),
        is_clipped=_out_of_range(held_out, output, confusion, 0.0),
        contradicts_prior=_out_of_range(held_out, output, confusion, CRITICAL_Z),
    )


def _out_of_range(
    held_out: EvaluationSet, output: ClassifierOutput, confusion: ConfusionIntervals, errors: float
) -> bool:
    """Return whether some estimate lies more than so many standard errors outside its range."""
    if held_out.weights.others == "negatives":
        return False
    around = confusion.around(errors)
    found = (around.false < 0).all() or (around.false > 1 - around.prior).all()
    for metric in OF_SCORES["auc"], OF_SCORES["brier"]:
        value, influence = metric.measure(held_out.weights, output)
        found |= abs(value - 0.5) > 0.5 + errors * held_out.weights.std_error(influence)[0]
    return bool(found)


def _threshold_curve(weights: EvaluationWeights, output: ClassifierOutput) -> ConfusionMatrix:
    """Return the cells as the threshold falls past each score, or past enough of them to draw."""
    class_weights = output.by_rank(weights.class_weights())
    walked = np.cumsum(shares(np.abs(class_weights)).mean(axis=0))
    at = np.unique(
        np.searchsorted(walked, np.linspace(0, 1, _CURVE_POINTS)).clip(0, len(walked) - 1)
    )
    true, false = np.cumsum(class_weights, axis=1)[:, at]
    return ConfusionMatrix(weights.prior, true, false)


class Calibration(NamedTuple):
    """By bin: the mean probability, and the share that is positive with its limits."""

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
            rows.append(
                (predicted, *ConfusionIntervals.of(weights, inside, alpha).intervals()["precision"])
            )
        return cls(*np.array(rows).T)
