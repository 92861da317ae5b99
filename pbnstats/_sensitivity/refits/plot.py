"""The plot of a sensitivity analysis."""

from __future__ import annotations

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ..._diagnostics.ranges import ASSUMPTION_NAMES
from ..._summary.plots import BLUE, GREY, ORANGE, caption_figure, label_lines, legend_beside
from .tables import HEADINGS, SensitivityData

_SHARE_COLOURS = {"positive": BLUE, "changed": ORANGE, "fnr": GREY}


def draw(result: SensitivityData, axes: Any) -> Any:
    """Plot the slopes above the predicted shares, with a column of panels per assumption."""
    names = list(result.table["assumption"].unique())
    own_figure = axes is None
    if axes is None:
        size = 2 + 3.4 * len(names), 7
        axes = plt.subplots(2, len(names), figsize=size, sharey="row", layout="constrained")[1]
    if np.size(axes) != 2 * len(names):
        raise ValueError(f"axes must be 2 rows of {len(names)} Axes; got {np.size(axes)} Axes.")
    axes = np.reshape(axes, (2, len(names)))
    for name, (top, bottom) in zip(names, axes.T, strict=True):
        column(result, name, top, bottom, legend=name == names[-1])
        if name != names[0]:
            top.set_ylabel("")
            bottom.set_ylabel("")
    caption_figure(axes[1, 0], result._caveats, own_figure)
    return axes


def column(
    result: SensitivityData, name: str, top: Axes | None, bottom: Axes, legend: bool
) -> None:
    """Draw one assumption's panels: the slopes on any `top`, the predicted shares on `bottom`."""
    rows = result.table[result.table["assumption"] == name]
    fitted = rows["value"][rows["fitted"]].iloc[0]
    shares = _draw_shares(
        rows, name, "the population" if result._n_rows is None else "rows", bottom
    )
    slopes = [] if top is None else [(top, _draw_slopes(result, name, top))]
    for ax, lines in *slopes, (bottom, shares):
        if lines:
            ax.axvline(fitted, color=GREY, ls=":")
        if lines and legend:
            legend_beside(ax, lines)


def _draw_shares(rows: pd.DataFrame, name: str, denominator: str, ax: Axes) -> list[Line2D]:
    lines = []
    for key, colour in _SHARE_COLOURS.items():
        if key in rows:
            lines += ax.plot(
                rows["value"], rows[key], "o-", ms=4, color=colour, label=HEADINGS[key]
            )
    ax.set_xlabel(f"{ASSUMPTION_NAMES[name]} ({name})")
    ax.set(ylabel=f"Share of {denominator}", ylim=(-0.02, 1.05))
    if "k_star" in rows:
        ax.set_ylabel(f"Share of {denominator}\n(labels: adjustment power k*)")
        for row in rows.itertuples():
            point = row.value, row.positive
            ax.annotate(f"{row.k_star:.2g}", point, (0, 6), textcoords="offset points", size=7)
    return lines


def _draw_slopes(result: SensitivityData, name: str, ax: Axes) -> list[Line2D]:
    table = result.coefficients[result.coefficients["term"].isin(result._column_sds.index)]
    if table.empty:
        ax.set_axis_off()
        return []
    table = table.assign(height=table["estimate"] * table["term"].map(result._column_sds))
    by_term = dict(list(table[table["assumption"] == name].groupby("term", sort=False)))
    lines = {
        term: ax.plot(rows["value"], rows["height"], "o-", ms=4)[0]
        for term, rows in by_term.items()
    }
    named = label_lines(lines, table["height"].abs().groupby(table["term"]).max())
    key = ""
    if "std.error" in table:
        key = "\n(filled: significant)"
        for term, rows in by_term.items():
            hollow = rows[~(rows["conf.low"] * rows["conf.high"] > 0)]
            colour, size = lines[term].get_color(), lines[term].get_markersize()
            ax.plot(hollow["value"], hollow["height"], "o", mfc="w", color=colour, ms=size)
    ax.axhline(0, color=GREY, lw=0.6)
    ax.set_ylabel(f"Slope per standard deviation{key}")
    return named
