"""The plots of a fit. Each draws on an Axes and returns it."""

from __future__ import annotations

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from .._arrays.sample import Array
from .._tables.options import choice
from .fit import Fit, LinearFit

_BLUE, _ORANGE, _GREY = "#0072B2", "#D55E00", "0.35"


def k_profile(fit: Fit, profile: pd.DataFrame, ax: Axes | None) -> Axes:
    ax, estimate = axes(ax), fit.choice
    ax.plot(profile["k"], profile["fnr"], "o-", color=_BLUE, label="before any intercept shift")
    if fit.settings.uses_phi:
        ax.axhline(estimate.phi[0], color=_ORANGE, ls="--", label=f"φ = {estimate.phi[0]:.3g}")
    _k_axis(ax, fit)
    if fit.settings.calibrate:
        ax.plot(estimate.k_star, estimate.fnr, "*", color=_ORANGE, ms=14, label="final rule")
    ax.set_ylabel("False-negative rate, out of sample")
    ax.legend()
    return ax


def coef_path(fit: LinearFit, ax: Axes | None) -> Axes:
    ax, powers = axes(ax), np.array(fit.settings.powers)
    shown = np.isin(powers, fit.settings.grid)
    first = int(fit.frame.sample.intercept)
    lines = ax.plot(powers[shown], fit.estimate.path[0, shown, first:], "o-", ms=4)
    for j, (line, name) in enumerate(zip(lines, fit.frame.names[first:], strict=True)):
        line.set(label=plain(name), linestyle=["-", "--", "-."][j // 10 % 3])
    lines.append(_k_axis(ax, fit))
    ax.axhline(0, color=_GREY, lw=0.6)
    ax.set_ylabel("Coefficient per standard deviation")
    if len(lines) <= 21:
        labels = [str(line.get_label()) for line in lines]
        ax.legend(lines, labels, loc="center left", bbox_to_anchor=(1, 0.5), fontsize="small")
    return ax


def intervals(table: pd.DataFrame, xlabel: str, ax: Axes | None) -> Axes:
    """Draw a row per estimate; the columns of `table` are it and any two interval ends."""
    ax, rows = axes(ax, height=max(2.5, 1 + 0.3 * len(table))), np.arange(len(table))
    if table.shape[1] == 3:
        ax.hlines(rows, table.iloc[:, 1], table.iloc[:, 2], color=_BLUE)
        for row in rows[np.isinf(table.iloc[:, 1].to_numpy(dtype=float))]:
            ax.axhline(row, color=_BLUE)
    ax.plot(table.iloc[:, 0], rows, "o", color=_BLUE)
    ax.axvline(0, color=_GREY, ls=":")
    ax.set_yticks(rows, [plain(name) for name in table.index])
    ax.set(ylim=(len(table) - 0.5, -0.5), xlabel=xlabel)
    return ax


def boundary(fit: Fit, chosen: Sequence[str | None], ax: Axes | None) -> Axes:
    frame, variables = fit.frame, fit.frame.design.variables
    live = frame.design.sources(frame.scaling.kept)
    numeric = {variables[j].name: j for j in live if variables[j].levels is None}
    if not numeric:
        raise ValueError("A boundary needs a numeric variable to draw on. Use plot_coef().")
    named = [name and choice("numeric variable", name, numeric) for name in chosen]
    if named[0] is not None and named[0] == named[1]:
        raise ValueError("x and y must be two different variables.")
    spare = iter(name for name in numeric if name not in named)
    names = [name for name in (name or next(spare, None) for name in named) if name]
    at = [numeric[name] for name in names]

    # The grid stays within the data's range, where every term is known to be defined.
    mesh = np.meshgrid(*(np.linspace(x.min(), x.max(), 150) for x in frame.coded.T[at]))
    grid = np.tile(_typical_row(fit), (mesh[0].size, 1))
    grid[:, at] = np.column_stack([values.ravel() for values in mesh])
    score = fit.score(frame.standardised(grid, range(len(grid)))).reshape(mesh[0].shape)

    ax, positive = axes(ax), frame.sample.positive
    height = frame.coded[:, at[1]] if len(at) == 2 else positive.astype(float)
    for role, label in sorted(enumerate(fit.method.groups), key=lambda g: g[1] != "Unlabeled"):
        rows = frame.sample.role == role
        colour, marker = (
            ("0.6", ".") if label == "Unlabeled" else [(_BLUE, "o"), (_ORANGE, "^")][role]
        )
        points = frame.coded[rows, at[0]], height[rows]
        ax.scatter(*points, s=14, c=colour, marker=marker, alpha=0.55, lw=0, label=label)
    if len(at) == 1:
        ax.plot(mesh[0], fit.settings.loss.probability(score), color=_GREY)
        for crossing in mesh[0][1:][np.diff(score >= 0)]:
            ax.axvline(crossing, color="black")
    else:
        sides = [min(score.min(), 0) - 1, 0, max(score.max(), 0) + 1]
        ax.contourf(*mesh, score, sides, colors=[_ORANGE, _BLUE], alpha=0.08, zorder=0)
        if score.min() < 0 < score.max():
            ax.contour(*mesh, score, [0], colors="black")
        ax.use_sticky_edges = False
    ax.plot([], [], color="black", label="Decision boundary")
    ax.set(xlabel=plain(names[0]), ylabel=plain(names[1]) if names[1:] else "Probability")
    if len(live) > len(at):
        ax.set_title("Other variables at their median or commonest level", fontsize="medium")
    ax.legend()
    return ax


def history(table: pd.DataFrame, kept: int, ax: Axes | None) -> Axes:
    ax = axes(ax)
    styles = {
        "train_risk": (_BLUE, "-"),
        "held_out_risk": (_BLUE, "--"),
        "test_error": (_ORANGE, "-"),
    }
    for name, values in table.items():
        colour, style = styles[name]
        ax.plot(table.index, values, style, color=colour, label=name.replace("_", " "))
    ax.axhline(0, color=_GREY, lw=0.6)
    if kept < len(table):
        ax.axvline(kept, color=_GREY, ls=":", label="epoch kept")
    ax.set(xlabel="Epoch", ylabel="Risk or error")
    ax.legend()
    return ax


def axes(ax: Axes | None, height: float = 4.4) -> Axes:
    """Return `ax`, or the Axes of a new figure."""
    return plt.subplots(figsize=(6.4, height), layout="constrained")[1] if ax is None else ax


def plain(text: object) -> str:
    """Keep matplotlib from reading a name as mathematics."""
    return str(text).replace("$", r"\$")


def _k_axis(ax: Axes, fit: Fit) -> Line2D:
    grid, k_star = fit.settings.grid, fit.choice.k_star[0]
    ticks = grid[:: 1 + len(grid) // 12]
    ax.set(xscale="log", xlabel="k")
    ax.set_xticks(ticks, [f"{k:.3g}" for k in ticks])
    ax.set_xticks([], minor=True)
    return ax.axvline(k_star, color=_GREY, ls=":", label=f"k* = {k_star:.3g}")


def _typical_row(fit: Fit) -> Array:
    row, weights = [], fit.frame.sample.weights
    for variable, x in zip(fit.frame.design.variables, fit.frame.coded.T, strict=True):
        if variable.levels is None:
            order = np.argsort(x)
            row.append(x[order[np.searchsorted(np.cumsum(weights[order]), weights.sum() / 2)]])
        else:
            row.append(np.bincount(x.astype(int), weights).argmax())
    return np.array(row, dtype=float)
