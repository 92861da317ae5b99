"""The plot of a sensitivity analysis."""

from __future__ import annotations

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from .._results.sensitivity import Variation
from .captions import caption, plain
from .plots import BLUE, GREY, ORANGE, legend_beside
from .sensitivity import SYMBOLS

_MOST_TERMS = 10
_SHARES = {
    "positive": (BLUE, "called positive"),
    "changed": (ORANGE, "changed in class"),
    "fnr": (GREY, "FNR (of the positives)"),
}


def draw(found: Variation, axes: Any) -> Any:
    names = list(found.table["assumption"].unique())
    own_figure = axes is None
    if axes is None:
        size = 2 + 3.4 * len(names), 6.4
        axes = plt.subplots(2, len(names), figsize=size, sharey="row", layout="constrained")[1]
    if np.size(axes) != 2 * len(names):
        raise ValueError(f"axes must be 2 rows of {len(names)} Axes; got {np.size(axes)} Axes.")
    axes = np.reshape(axes, (2, len(names)))
    for name, (top, bottom) in zip(names, axes.T, strict=True):
        column(found, name, top, bottom, legend=name == names[-1])
        if name != names[0]:
            top.set_ylabel("")
            bottom.set_ylabel("")
    caption(axes[1, 0], found._caveats, own_figure)
    return axes


def column(found: Variation, name: str, top: Axes, bottom: Axes, legend: bool) -> None:
    """Draw one assumption's two panels."""
    rows = found.table[found.table["assumption"] == name]
    fitted = rows["value"][rows["fitted"]].iloc[0]
    shares = _shares(rows, name, "the population" if found._n_rows is None else "rows", bottom)
    for ax, lines in (top, _slopes(found, name, top)), (bottom, shares):
        if lines:
            ax.axvline(fitted, color=GREY, ls=":")
        if lines and legend:
            legend_beside(ax, lines)


def _shares(rows: pd.DataFrame, name: str, whole: str, ax: Axes) -> list[Line2D]:
    lines = []
    for key, (colour, label) in _SHARES.items():
        if key in rows:
            lines += ax.plot(rows["value"], rows[key], "o-", ms=4, color=colour, label=label)
    ax.set(xlabel=f"{name} ({SYMBOLS[name]})", ylabel=f"Share of {whole}", ylim=(-0.02, 1.05))
    if "k_star" in rows:
        ax.set_ylabel(f"Share of {whole}\n(figures are k*)")
        for row in rows.itertuples():
            place = row.value, row.positive
            ax.annotate(f"{row.k_star:.2g}", place, (0, 6), textcoords="offset points", size=7)
    return lines


def _slopes(found: Variation, name: str, ax: Axes) -> list[Line2D]:
    table = found.coefficients[found.coefficients["term"] != "Intercept"]
    if "std.error" in table:
        table = table[table["std.error"].notna()]
    if table.empty:
        ax.set_axis_off()
        return []
    # Slopes have units of their own, so each is shown in its typical standard error, or size.
    has_errors = "std.error" in table
    unit = table["std.error" if has_errors else "estimate"].abs().groupby(table["term"]).median()
    size = (table["estimate"].abs().groupby(table["term"]).max() / unit).fillna(0)
    largest = size.nlargest(_MOST_TERMS).index
    shown = table[(table["assumption"] == name) & table["term"].isin(largest)]
    lines = []
    for term, rows in shown.groupby("term", sort=False):
        height = rows["estimate"] / (unit[term] or 1)
        lines += ax.plot(rows["value"], height, "o-", ms=4, label=plain(term))
        if has_errors:
            weak = rows["conf.low"] * rows["conf.high"] <= 0
            ax.plot(rows["value"][weak], height[weak], "o", ms=4, c=lines[-1].get_color(), mfc="w")
    ax.axhline(0, color=GREY, lw=0.6)
    in_errors = "Slope in standard errors\n(hollow: not significant)"
    ax.set_ylabel(in_errors if has_errors else "Slope over its median size")
    return lines
