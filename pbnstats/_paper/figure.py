"""Figure 1: the decision boundaries in the four situations."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..datasets import Split
from . import protocol

#: The methods whose boundaries are drawn, each with its colour and line style.
_LINES = {
    "A.PbN as printed": ("#CC0000", "-"),
    "default, same φ": ("black", "-"),
    "N.PbN": ("#B8860B", "--"),
    "PN": ("#7B3294", "-."),
}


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
