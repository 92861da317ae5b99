"""Effect plots: the probability or odds ratio along a variable, by the values of another."""

from __future__ import annotations

import contextlib
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .._api import predictions
from .._api.fit import Fit
from .._diagnostics import fit_notes
from .._frame.estimability import not_estimable
from .._frame.sample import Array
from .._frame.variables import as_columns
from .._inference import pooling
from .._inference.coefficients import exponentiated, require_odds
from .._learners.linear import LinearModel
from .._summary.plots import (
    BLUE,
    GREY,
    OTHERS_TYPICAL,
    axes,
    caption,
    escape_math,
    legend_beside,
    ratio_axis,
    with_interval,
)
from .._utils.options import choice
from .contrast import Change, estimated, require_defined
from .grids import VariableGrid, label_of, variable_grids
from .inputs import has_inputs
from .rows import GAPS, row_for_plots, scores_where_defined

_POINTS = 200
#: The number of colours in matplotlib's default cycle.
_MOST_CURVES = 10
#: A numeric `by` variable with more distinct values than this gets a curve at each of `_QUANTILES`.
_FEW_VALUES = 5
_QUANTILES = [0.1, 0.5, 0.9]
#: The width over which the marks at one level are spread, with levels 1 apart.
_DODGE = 0.5
#: Level labels are rotated if together they may have more characters than this.
_MOST_CHARACTERS = 60
#: If no probability is over this, the axis stops short of 1.
_LOW_PROBABILITY = 0.5
#: The rows on which variables are ranked, and the most variables of a model without coefficients.
_RANKING_ROWS = 300
_MOST_RANKED = 200


def draw(
    fit: Fit,
    name: str,
    by: str | None,
    alpha: float,
    ax: Axes | None,
    reference: Any = None,
    noted: bool = True,
) -> Axes:
    """Draw an effect plot. Unless `noted`, the caller adds the title and the notes."""
    grids = variable_grids(fit, "plot_effect()")
    grid = grids[choice("variable", name, grids)]
    if by == name:
        raise ValueError("by must be a different variable from the one that is plotted.")
    x = _positions(grid)
    curve_rows = _along(grid, row_for_plots(fit))
    by_curve = (
        {"": curve_rows}
        if by is None
        else _rows_by_curve(fit, grids[choice("by", by, grids)], curve_rows)
    )
    curve_of = _probabilities if reference is None else partial(_odds_ratios, grid, reference)
    curves = {label: curve_of(fit, rows, alpha) for label, rows in by_curve.items()}
    if not any(_is_curve(curve[0]) for curve in curves.values()):
        raise ValueError(not_estimable(f"The predictions at other values of {name!r}"))

    own_figure = ax is None
    ax = axes(ax)
    lines = []
    for j, (label, (estimate, *ends)) in enumerate(curves.items()):
        colour = BLUE if by is None else f"C{j}"
        if grid.labels is None:
            lines += ax.plot(x, estimate, label=label, color=colour)
            if ends:
                ax.fill_between(x, ends[0], ends[1], alpha=0.2, lw=0, color=colour)
        else:
            beside = x + _DODGE * ((j + 0.5) / len(curves) - 0.5)
            lines += ax.plot(beside, estimate, "o", label=label, color=colour)
            if ends:
                ax.vlines(beside, ends[0], ends[1], color=colour)
    _x_axis(fit, grid, x, ax)
    drawn = np.hstack(list(curves.values()))
    if reference is None:
        highest = np.nanmax(drawn)
        top = 1.02 if highest > _LOW_PROBABILITY else max(1.1 * highest, np.finfo(float).eps)
        ax.set(ylabel=f"Probability{with_interval(fit, alpha)}", ylim=(-0.04 * top, top))
    else:
        against = escape_math(f"{name} = {label_of(reference)}")
        ax.set_ylabel(f"Odds ratio against {against}{with_interval(fit, alpha)}")
        ax.axhline(1, color=GREY, ls=":")
        ratio_axis(ax, "y")
    if by is not None:
        legend_beside(ax, lines)
    if not noted:
        return ax
    if len(grids) > 1 + (by is not None):
        ax.set_title(OTHERS_TYPICAL, fontsize="medium")
    is_gap = np.isnan(drawn[0])
    which = "prob" if reference is None else "linear"
    notes = fit_notes.on_predictions(fit, which, bool(np.isnan(drawn[:, ~is_gap]).any()))
    return caption(ax, [*([GAPS] if is_gap.any() else []), *notes], own_figure)


def can_draw(fit: Fit, name: str) -> bool:
    """Return whether the predictions are estimable as a variable moves from the typical row."""
    grid = variable_grids(fit)[name]
    return _is_curve(scores_where_defined(fit, _along(grid, row_for_plots(fit))))


def ranked_variables(fit: Fit) -> list[str]:
    """Return the variables' names, sorted by how much permuting each one moves the scores.

    The list is empty if the model cannot score modified rows, or has too many variables.
    """
    frame = fit.rows("the variables")
    if not has_inputs(fit.encoder) or fit.encoder.model_spec.not_rowwise:
        return []
    if not isinstance(fit.model, LinearModel) and len(fit.encoder.variables) > _MOST_RANKED:
        return []
    rng = np.random.default_rng(0)
    rows, donors = (
        frame.inputs[at] for at in rng.integers(len(frame.inputs), size=(2, _RANKING_ROWS))
    )
    intact = fit.scores(rows)[0]
    changes = {}
    for name, grid in variable_grids(fit, "The variables").items():
        with contextlib.suppress(ValueError):  # a term refuses some of the shuffled rows
            moved = grid.input.with_values(rows, grid.input.values(donors))
            changes[name] = np.abs(fit.scores(moved)[0] - intact).mean()
    return sorted((name for name in changes if changes[name]), key=lambda name: -changes[name])


def _positions(grid: VariableGrid) -> Array:
    if grid.labels is not None:
        return np.arange(len(grid.labels))
    seen = grid.observed
    return seen if grid.only_observed else np.linspace(seen[0], seen[-1], _POINTS)


def _along(grid: VariableGrid, row: Any) -> Any:
    """Return copies of a row, with a variable at each of its positions on the axis."""
    values = _positions(grid) if grid.labels is None else grid.level_values
    return grid.input.with_numbers(row[np.zeros(len(values), dtype=int)], values)


def _is_curve(values: Array) -> bool:
    return bool(np.count_nonzero(~np.isnan(values)) > 1)


def _quantiles(fit: Fit, grid: VariableGrid, levels: Any) -> Array:
    values = grid.input.values(fit.rows("plot_effect()").inputs).dropna().to_numpy(float)
    return np.quantile(values, levels, method="lower")


def _rows_by_curve(fit: Fit, grid: VariableGrid, curve_rows: Any) -> dict[str, Any]:
    """Return the rows of each curve, by its label."""
    if grid.labels is not None:
        values = grid.level_values
    elif len(values := grid.with_observed_step(fit.rows("plot_effect()")).observed) > _FEW_VALUES:
        at = np.unique(_quantiles(fit, grid, _QUANTILES))
        values = at if len(at) > 1 else np.unique([*at, *values[[0, -1]]])
    if len(values) > _MOST_CURVES:
        raise ValueError(
            f"{grid.name!r} has {len(values)} levels, and the limit is {_MOST_CURVES} curves. Swap "
            "the two variables, or merge levels."
        )
    labels = grid.labels or [label_of(float(f"{value:.6g}")) for value in values]
    return {
        escape_math(f"{grid.name} = {label}"): grid.input.with_numbers(curve_rows, value)
        for label, value in zip(labels, values, strict=True)
    }


def _probabilities(fit: Fit, curve_rows: Any, alpha: float) -> Array:
    """Return the probabilities in the first row, and any confidence limits in two more."""
    probability = fit.settings.loss.probability(scores_where_defined(fit, curve_rows))
    if not (fit.covariance.available() and fit.regime.has_standard_errors):
        return probability[None]
    rows = pd.DataFrame(as_columns(fit.encoder.variables, curve_rows))
    drawn = rows[~np.isnan(probability)]
    found = predictions.with_errors(fit, drawn, "prob", predictions.NewRowsReader("error"))
    return np.vstack([probability, found.conf_int(alpha).reindex(rows.index).to_numpy().T])


def _odds_ratios(
    grid: VariableGrid, reference: Any, fit: Fit, curve_rows: Any, alpha: float
) -> Array:
    """Return the odds ratios against `reference` in the first row, and any limits in two more."""
    require_odds(fit)
    if np.ndim(reference) or pd.isna(reference):
        raise ValueError(f"reference must be one value of {grid.name!r}; got {reference!r}.")
    base = grid.input.with_value(curve_rows, reference)
    require_defined(fit, base[:1], f"reference={reference!r}")
    drawn = ~np.isnan(scores_where_defined(fit, curve_rows))
    if not drawn.any():
        return np.full((1, len(drawn)), np.nan)
    change = Change(base[drawn], curve_rows[drawn], np.eye(drawn.sum()))
    table = pooling.table([fit], lambda each: estimated(each, change, "odds_ratio", alpha), alpha)
    table = exponentiated(table).filter(["estimate", "conf.low", "conf.high"])
    return table.set_axis(np.flatnonzero(drawn)).reindex(range(len(drawn))).to_numpy().T


def _x_axis(fit: Fit, grid: VariableGrid, x: Array, ax: Axes) -> None:
    ax.set_xlabel(escape_math(grid.name))
    if grid.labels is None:
        rug = _quantiles(fit, grid, np.linspace(0, 1, 101))
        ax.plot(rug, np.full(len(rug), 0.015), "|", color=GREY, transform=ax.get_xaxis_transform())
        return
    is_crowded = len(grid.labels) * max(map(len, grid.labels)) > _MOST_CHARACTERS
    ax.set_xticks(
        x, [escape_math(label) for label in grid.labels], rotation=90 if is_crowded else 0
    )
    ax.set_xlim(-0.5, len(x) - 0.5)
