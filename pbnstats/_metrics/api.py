"""`evaluate` with its result, `Evaluation`; and `pu_metrics`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._api.fit import Fit
from .._diagnostics.note import Note, SummaryRow, warn_of
from .._methods.ranges import Range
from .._summary import cells
from .._summary.noted import noted
from .._summary.summary import Summary, shown
from .._utils import options
from . import summary as display
from .evaluation_set import Request, evaluation_set, score_test_rows
from .labelled_rows import LabelledRows
from .metrics import CRITICAL_Z, METRICS, THRESHOLD_METRICS, ClassifierOutput, ConfusionMatrix
from .performance import (
    ConfusionRegion,
    PerformanceEstimates,
    estimate_performance,
    is_out_of_range,
)
from .weights import EvaluationWeights

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Shares of the population are rounded to this many decimals where it matters that one is 0.
_DECIMALS = 14


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """The result of `Results.evaluate`: performance measures, with confidence intervals.

    Printing it shows its summary.

    Attributes
    ----------
    table : DataFrame
        The ``estimate``, ``conf.low`` and ``conf.high`` of ``accuracy``, ``recall``,
        ``specificity``, ``precision``, ``f1``, ``auc``, ``average_precision``, ``brier`` and
        ``log_loss``.
    confusion : DataFrame
        The confusion matrix, with the actual classes as rows and the predicted classes as columns,
        negative first. The counts are weighted to the prior, so they need not be whole numbers.
        They add up to the number of observations scored.

    Notes
    -----
    Cross-validation repeats the whole fitting call without each fold, and keeps the threshold
    fixed. Each sample is split evenly, in a way that depends on neither the row order nor a seed.
    Duplicate rows share a fold, and so do the rows of a cluster. With fewer than five clusters,
    each cluster is a fold. A row with a level that no other fold has is left out. A `pubn` fit is
    evaluated on its positives and unlabeled rows.

    Estimates from unlabeled rows can fall outside their valid range, and are then clipped. If the
    excess is more than sampling error, `Results.evaluate` warns that the data contradict the prior.
    The AUC from unlabeled rows is that against true negatives. For the presence-background AUC of
    species distribution models, give test rows and ``negatives=True``.

    A `pconf` fit can be evaluated on positives alone: a positive with confidence r also counts as
    (1 - r) / r negatives.

    Examples
    --------
    >>> found = res.evaluate()
    >>> found.confusion.sum(axis=1).round().to_dict(), len(found.plot())
    ({'negative': 300.0, 'positive': 300.0}, 4)
    """

    table: pd.DataFrame
    confusion: pd.DataFrame
    _performance: PerformanceEstimates
    _summary_rows: tuple[SummaryRow, ...]
    #: The notes that go with every table and plot; and those that only the summary has.
    _caveats: tuple[Note, ...]
    _remarks: tuple[Note, ...]

    def summary(self, digits: int | None = None, *, verbose: bool = False) -> Summary:
        """Return the measures and the confusion table, ready to print.

        Parameters
        ----------
        digits : int, optional
            As in `Results.summary`.
        verbose : bool
            Whether to add the technical lines and notes.
        """
        performance = self._performance
        measures = cells.coefficient_cells(performance.table, performance.alpha, "estimate", digits)
        tables = measures, display.confusion_cells(performance)
        notes = self._caveats + self._remarks
        return shown(Summary("Evaluation", self._summary_rows, tables, notes), verbose)

    def plot(self, axes: Sequence[Axes] | None = None) -> list[Axes]:
        """Plot the ROC curve, precision against recall, calibration and lift.

        For a rare outcome, the calibration and lift plots have logarithmic axes.

        Parameters
        ----------
        axes : sequence of four Axes, optional
            Where to draw. By default a new figure is made.
        """
        from .plot import draw

        return draw(self._performance, self._caveats, axes)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().as_html()


def evaluate(fit: Fit, request: Request, alpha: float = 0.05, warn: bool = True) -> Evaluation:
    """Estimate a fit's performance on test rows, or by cross-validation."""
    alpha = options.number("alpha", alpha, 0, 1)
    held_out = evaluation_set(fit, request)
    performance = estimate_performance(
        held_out.weights, held_out.output, alpha, held_out.alternatives
    )
    problems = list(display.problems(held_out, performance))
    warn_of(problems if warn else ())
    caveats = *problems, *display.caveats(held_out), *display.metric_caveats(held_out, performance)
    summary_rows = (
        *display.summary_rows(held_out),
        display.threshold_row(held_out),
        display.intervals_row(held_out),
    )
    table, confusion = (
        noted(each.copy(), caveats) for each in (performance.table, performance.confusion)
    )
    return Evaluation(
        table, confusion, performance, summary_rows, caveats, tuple(display.method_notes(held_out))
    )


def pu_metrics(fit: Fit, test: Any, prior: float | None, sampling: str | None) -> pd.Series:
    """Return the error rate, recall, precision and AUC from positives and unlabeled rows."""
    prior = options.number("prior", fit.prior if prior is None else prior, 0, 1)
    table = fit.encoder.as_rows(test, "test")
    labels = LabelledRows.of_labels(fit.encoder.truth(table))
    request = Request(negatives=False, sampling=sampling)
    held_out = score_test_rows(fit, table, labels, request, Range.point(prior))
    weights, output = held_out.weights, held_out.output
    if not all(weights.sizes):
        n_positive, n_unlabeled = weights.sizes
        raise ValueError(
            f"test needs positives and unlabeled rows; it has {n_positive} and {n_unlabeled}."
        )
    estimates = {"error": 1 - METRICS["accuracy"].estimate(weights, output)}
    for name in "recall", "precision", "auc":
        estimates[name] = METRICS[name].estimate(weights, output)
    clipped = list(_clipping_notes(weights, output))
    warn_of(clipped)
    return noted(pd.Series(estimates), [*clipped, *held_out.design_notes])


def _clipping_notes(weights: EvaluationWeights, output: ClassifierOutput) -> Iterator[Note]:
    """Yield a note on the estimates of `pu_metrics` that were cut back into their range."""
    prior = weights.prior
    class_weights = weights.class_weights()
    matrix = ConfusionMatrix.of(class_weights, output.called)
    auc = METRICS["auc"].linearize(output, class_weights).value

    # Each estimate that is out of range, with the highest prior at which it would not be.
    excesses = {}
    flagged = np.round(matrix.flagged, _DECIMALS) + 0
    if matrix.false_positive < 0:
        precision = matrix.true_positive / flagged if flagged else np.inf
        excesses[f"precision {precision:.3g}"] = prior / precision
    elif matrix.true_negative < 0:
        fpr = THRESHOLD_METRICS["fpr"].of(matrix)
        excesses[f"false-positive rate {fpr:.3g}"] = prior * (1 - flagged) / matrix.false_negative
    if not 0 <= auc <= 1:
        against_population = prior / 2 + (1 - prior) * auc
        excesses[f"auc {auc:.3g}"] = 2 * min(against_population, 1 - against_population)
    if not excesses:
        return

    values = " and ".join(excesses)
    region = ConfusionRegion.of(weights, output.called, alpha=0.05)
    if is_out_of_range(region, output, [METRICS["auc"]], CRITICAL_Z):
        yield Note.warning(
            "prior-contradicted",
            f"The test rows contradict the prior of {prior:.3g}: it implies {values}. The data "
            f"allow a prior of at most about {min(excesses.values()):.2g}. The estimates are "
            "clipped to their valid range, and only the recall is reliable. Lower the prior, or "
            "check sampling=.",
        )
    else:
        yield Note.caution(
            "cut-to-range",
            f"Estimates outside their valid range were clipped: {values}. The cause is sampling "
            "error, or a prior that is too high.",
        )
