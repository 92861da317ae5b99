"""Figure 1: the decision boundaries in the four situations."""

from __future__ import annotations

import numpy as np
from matplotlib.figure import Figure

from . import protocol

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
        split, methods = source(rng=situation), protocol.methods(experiment)
        for rows, label, name, colour in [
            (split.test, 0, "unobserved negatives", "#F4B183"),
            (split.train, 1, "positives", "#0072B2"),
            (split.train, 0, "observed negatives", "#009E73"),
        ]:
            points = rows[rows["label"] == label]
            ax.scatter(points["x1"], points["x2"], s=12, c=colour, alpha=0.7, lw=0, label=name)
        ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim(), xlabel="x1", ylabel="x2")
        ax.set_title(f"Situation {situation}: {setting}")
        x1 = np.array(ax.get_xlim())
        for name, (colour, style) in _LINES.items():
            intercept, a, b = methods[name](split.train, split=split).params
            ax.plot(x1, -(intercept + a * x1) / b, style, color=colour, label=name)
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure
