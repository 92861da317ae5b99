"""The probability against one variable, with a curve for each value of a second."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .._api import predictions
from .._api.fit import Fit
from .._diagnostics import caveats
from .._frame.sample import Array
from .._frame.variables import as_columns
from .._summary.captions import caption, plain
from .._summary.plots import BLUE, GREY, OTHERS_TYPICAL, axes, legend_beside, with_interval
from .._utils.options import choice
from .finite_differences import label_of
from .spans import Span, spans, typical

_POINTS = 200
#: The most curves: matplotlib has no more colours. A number with over the second many values gets
#: a curve at each of these quantiles.
_MOST_CURVES = 10
_FEW_VALUES = 5
_QUANTILES = [0.1, 0.5, 0.9]
#: The share of a level's place over which its curves' marks are spread.
_DODGE = 0.5
#: Levels' names are turned upright if together they have more characters than this.
_MOST_CHARACTERS = 60
#: If no probability is over this, the axis stops short of 1.
_LOW = 0.5


def draw(
    fit: Fit, name: str, by: str | None, alpha: float, ax: Axes | None, noted: bool = True
) -> Axes:
    """Unless `noted`, the title and the notes are left for the caller to give."""
    frame = fit.rows("plot_effect()")
    known = spans(fit, "plot_effect()")
    span = known[choice("variable", name, known)]
    if by == name:
        raise ValueError("by must be another variable than the one that is plotted.")
    x = _positions(span)
    values = pd.Series(x) if span.labels is None else span.values
    row = typical(fit, frame.sample.total_weights)
    grid = span.input.with_values(row[np.zeros(len(x), dtype=int)], values)
    grids = {"": grid} if by is None else _by(fit, known[choice("by", by, known)], grid)
    curves = {label: _curve(fit, rows, alpha) for label, rows in grids.items()}

    own_figure = ax is None
    ax = axes(ax)
    lines = []
    for j, (label, (probability, *ends)) in enumerate(curves.items()):
        colour = BLUE if by is None else f"C{j}"
        if span.labels is None:
            lines += ax.plot(x, probability, label=label, color=colour)
            if ends:
                ax.fill_between(x, ends[0], ends[1], alpha=0.2, lw=0, color=colour)
        else:
            beside = x + _DODGE * ((j + 0.5) / len(curves) - 0.5)
            lines += ax.plot(beside, probability, "o", label=label, color=colour)
            if ends:
                ax.vlines(beside, ends[0], ends[1], color=colour)
    _x_axis(fit, span, x, ax)
    highest = max(np.nanmax(curve) for curve in curves.values())
    top = 1.02 if highest > _LOW else max(1.1 * highest, np.finfo(float).eps)
    ax.set(ylabel=f"Probability{with_interval(fit, alpha)}", ylim=(-0.04 * top, top))
    if by is not None:
        legend_beside(ax, lines)
    if not noted:
        return ax
    if len(known) > 1 + (by is not None):
        ax.set_title(OTHERS_TYPICAL, fontsize="medium")
    withheld = any(np.isnan(curve).any() for curve in curves.values())
    return caption(ax, caveats.on_predictions(fit, "prob", withheld), own_figure)


def _positions(span: Span) -> Array:
    if span.labels is not None:
        return np.arange(len(span.labels))
    seen = span.values.to_numpy(float)
    return seen if span.needs_seen_values else np.linspace(seen[0], seen[-1], _POINTS)


def _quantiles(fit: Fit, span: Span, levels: Any) -> Array:
    values = span.input.values(fit.rows("plot_effect()").inputs).dropna().to_numpy(float)
    return np.quantile(values, levels, method="lower")


def _by(fit: Fit, span: Span, grid: Any) -> dict[str, Any]:
    """Return the rows of each curve, by its label."""
    values = span.values
    if span.labels is None and len(values) > _FEW_VALUES:
        at = np.unique(_quantiles(fit, span, _QUANTILES))
        values = pd.Series(at if len(at) > 1 else np.unique([*at, *values.iloc[[0, -1]]]))
    if len(values) > _MOST_CURVES:
        raise ValueError(
            f"{span.name!r} has {len(values)} levels, and the limit is {_MOST_CURVES} curves. Swap "
            "the two variables, or merge levels."
        )
    labels = span.labels or [label_of(float(f"{value:.6g}")) for value in values]
    return {
        plain(f"{span.name} = {label}"): span.input.with_values(grid, values.iloc[[j]])
        for j, label in enumerate(labels)
    }


def _curve(fit: Fit, grid: Any, alpha: float) -> Array:
    """Return the probabilities in a first row, and below them any limits."""
    probability = fit.settings.loss.probability(fit.scores(grid).min(axis=0))
    if not (fit.covariance.available() and fit.regime.has_errors):
        return probability[None]
    rows = pd.DataFrame(as_columns(fit.encoder.variables, grid))
    ends = predictions.with_errors(fit, rows, "prob").conf_int(alpha).to_numpy()
    return np.vstack([probability, ends.T])


def _x_axis(fit: Fit, span: Span, x: Array, ax: Axes) -> None:
    ax.set_xlabel(plain(span.name))
    if span.labels is None:
        rug = _quantiles(fit, span, np.linspace(0, 1, 101))
        ax.plot(rug, np.full(len(rug), 0.015), "|", color=GREY, transform=ax.get_xaxis_transform())
        return
    is_crowded = len(span.labels) * max(map(len, span.labels)) > _MOST_CHARACTERS
    ax.set_xticks(x, [plain(label) for label in span.labels], rotation=90 if is_crowded else 0)
    ax.set_xlim(-0.5, len(x) - 0.5)
