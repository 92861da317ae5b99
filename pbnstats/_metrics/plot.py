"""The plot of an evaluation: the ROC, precision-recall, calibration and lift curves."""

from __future__ import annotations

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from .._diagnostics.note import Note
from .._frame.sample import Array
from .._summary.plots import BLUE, GREY, ORANGE, caption_figure, four_axes
from .metrics import THRESHOLD_METRICS, ConfusionMatrix
from .performance import PerformanceEstimates

#: Calibration is drawn on logarithmic axes if the prior is under this.
_RARE = 0.1
#: The lift starts at the share that this many of the others make up. Below that it is noise.
_MIN_FLAGGED = 5
_FPR, _RECALL, _PRECISION = (THRESHOLD_METRICS[name] for name in ("fpr", "recall", "precision"))


def draw(
    performance: PerformanceEstimates, notes: Sequence[Note], axes: Sequence[Axes] | None
) -> list[Axes]:
    """Draw the four panels on `axes` or in a new figure, with the notes as a caption."""
    own_figure = axes is None
    if axes is None:
        axes = plt.subplots(2, 2, figsize=(9, 8), layout="constrained")[1]
    panels = four_axes(axes)
    for panel, ax in zip(PANELS.values(), panels, strict=True):
        panel(performance, ax)
    caption_figure(panels[2], notes, own_figure)
    return panels


def _roc(performance: PerformanceEstimates, ax: Axes) -> None:
    def point(cells: ConfusionMatrix) -> tuple[Array, Array]:
        return _FPR.of(cells), _RECALL.of(cells)

    false, true = point(performance.curve)
    ax.plot(np.append(0, false), np.append(0, true), color=BLUE)
    ax.plot([0, 1], [0, 1], ":", color=GREY, label="chance")
    _mark(ax, *point(performance.cells))
    ax.set(
        xlabel="False-positive rate", ylabel="Recall", title=_title(performance, "ROC: AUC", "auc")
    )
    ax.legend(loc="lower right")


def _precision_recall(performance: PerformanceEstimates, ax: Axes) -> None:
    recall, precision = _RECALL.of(performance.curve), _PRECISION.of(performance.curve)
    recall, precision = recall[recall > 0], precision[recall > 0]
    ax.step(np.append(0, recall), np.append(precision[0], precision), color=BLUE, where="pre")
    ax.axhline(performance.prior, ls=":", color=GREY, label="chance")
    _mark(ax, _RECALL.of(performance.cells), _PRECISION.of(performance.cells))
    title = _title(performance, "Precision-recall: average precision", "average_precision")
    ax.set(xlabel="Recall", ylabel="Precision", ylim=(-0.03, 1.03), title=title)
    ax.legend()


def _calibration(performance: PerformanceEstimates, ax: Axes) -> None:
    predicted, observed, low, high = performance.calibration
    ends = 0.0, 1.0
    if performance.prior < _RARE:
        least = max(min(predicted.min(), observed[observed > 0].min()), performance.prior / 100)
        ends = float(least / 2), min(2 * max(predicted.max(), high.max()), 1.2)
        ax.set(xscale="log", yscale="log", xlim=ends, ylim=ends)
        predicted, observed = np.maximum(predicted, ends[0]), np.maximum(observed, ends[0])
    ax.plot(ends, ends, ":", color=GREY, label="perfect calibration")
    level = f"bins, with {100 * (1 - performance.alpha):g}% intervals"
    ax.vlines(predicted, low, high, color=BLUE, lw=1)
    ax.plot(predicted, observed, "o-", ms=4, color=BLUE, label=level, clip_on=False)
    title = _title(performance, "Calibration: Brier score", "brier")
    ax.set(xlabel="Predicted probability", ylabel="Observed share of positives", title=title)
    ax.legend(loc="upper left")


def _lift(performance: PerformanceEstimates, ax: Axes) -> None:
    def point(cells: ConfusionMatrix) -> tuple[Array, Array]:
        return cells.flagged, _PRECISION.of(cells) / performance.prior

    share, lift = point(performance.curve)
    steady = share >= min(_MIN_FLAGGED / performance.n_others, 0.5)
    ax.plot(share[steady], lift[steady], color=BLUE)
    ax.axhline(1, ls=":", color=GREY, label="chance")
    _mark(ax, *point(performance.cells))
    if performance.prior < _RARE:
        ax.set_xscale("log")
    ax.set(
        xlabel="Share of the population predicted positive",
        ylabel="Precision / prevalence",
        title="Lift",
    )
    ax.set_ylim(bottom=0)
    ax.legend()


def _mark(ax: Axes, x: Array, y: Array) -> None:
    if not np.isnan(y):
        ax.plot(x, y, "o", color=ORANGE, label="current threshold")


def _title(performance: PerformanceEstimates, words: str, metric: str) -> str:
    return f"{words} {performance.table['estimate'][metric]:.3g}"


#: The function that draws each panel, by its title in a report.
PANELS = {
    "The ROC curve": _roc,
    "Precision against recall": _precision_recall,
    "Calibration": _calibration,
    "Lift": _lift,
}
