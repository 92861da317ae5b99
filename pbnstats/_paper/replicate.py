"""Rerun the paper's experiments, draw its Figure 1, and write both out as one page."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .._io import atomic
from .._summary.summary import Summary
from ..datasets import Split, load_wireless
from . import protocol
from .tables import accuracy_table, sensitivity_table

_LEGEND = """\
Cells are test accuracy in percent (mean ± SD). (+) or (-) marks a result significantly above or
below the published one (Welch's test at 5%). In published rows, bold (or *) is the paper's. In
ours, it marks our best result and those not significantly worse."""
_TITLE = "# The paper's tables, rerun"
_UNFINISHED = "**This run has not finished, and some of the seven tables are missing.**"
_FIGURE_LINK = "![Figure 1: decision boundaries](figure1.png)"
#: The methods whose boundaries are drawn, each with its colour and line style.
_LINES = {
    "A.PbN as printed": ("#CC0000", "-"),
    "default, same φ": ("black", "-"),
    "N.PbN": ("#B8860B", "--"),
    "PN": ("#7B3294", "-."),
}


def replicate(folder: Path, wireless: Path | None, n_jobs: int) -> None:
    """Print each table as it is finished, and keep `folder` up to date with all so far."""
    folder.mkdir(parents=True, exist_ok=True)
    page_path = folder / "tables.md"
    atomic.check_writable(page_path)
    with atomic.replacing(folder / "figure1.png") as file:
        boundaries().savefig(file, format="png", dpi=90)
    print(_LEGEND, end="\n\n")
    finished = []
    for summary in _tables(wireless, n_jobs):
        print(summary, end="\n\n", flush=True)
        # A summary's title is a third-level heading, but here it comes directly under the page's.
        finished.append(summary.as_markdown().removeprefix("#"))
        progress = [_UNFINISHED] if len(finished) < protocol.WIRELESS_TABLE else []
        page = "\n\n".join([_TITLE, *progress, _LEGEND, *finished, _FIGURE_LINK])
        atomic.write(page_path, f"{page}\n".encode())


def _tables(wireless: Path | None, n_jobs: int) -> Iterator[Summary]:
    """Yield Tables 1 to 7. The wireless data is read last, so the others do not need it."""
    for situation in protocol.SYNTHETIC_TABLES:
        yield accuracy_table(protocol.synthetic(situation), n_jobs)
    for situation in protocol.SENSITIVITY_TABLES:
        yield sensitivity_table(protocol.synthetic(situation), n_jobs)
    yield accuracy_table(protocol.wireless(load_wireless(wireless)), n_jobs)


def boundaries() -> Figure:
    """Draw one trial of the last row of each of Tables 1 to 4; the paper does not name its rows."""
    figure = Figure(figsize=(9.5, 9.5), layout="constrained")
    for situation, ax in enumerate(figure.subplots(2, 2).flat, 1):
        experiment = protocol.synthetic(situation)
        setting, source = list(experiment.sources.items())[-1]
        split = source(rng=situation)
        ax.set_title(f"Situation {situation}: {setting}")
        _draw_rows(ax, split)
        _draw_boundaries(ax, split, experiment)
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def _draw_rows(ax: Axes, split: Split) -> None:
    for rows, label, name, colour in [
        (split.test, 0, "unobserved negatives", "#F4B183"),
        (split.train, 1, "positives", "#0072B2"),
        (split.train, 0, "observed negatives", "#009E73"),
    ]:
        points = rows[rows["label"] == label]
        ax.scatter(points["x1"], points["x2"], s=12, c=colour, alpha=0.7, lw=0, label=name)
    # Fix the limits, so that the boundaries do not stretch them.
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim(), xlabel="x1", ylabel="x2")


def _draw_boundaries(ax: Axes, split: Split, experiment: protocol.Experiment) -> None:
    methods = protocol.methods(experiment)
    x1 = np.array(ax.get_xlim())
    for name, (colour, style) in _LINES.items():
        intercept, slope1, slope2 = methods[name](split.train, split=split).params
        x2 = -(intercept + slope1 * x1) / slope2  # where the score is 0
        ax.plot(x1, x2, style, color=colour, label=name)
