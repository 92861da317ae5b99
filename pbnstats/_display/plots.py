"""The plots of a fit. Each draws on an Axes and returns it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from .._core.options import choice
from .._results.fit import Fit, LinearFit
from .._results.margins import typical_row

BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "0.35"


def k_profile(fit: Fit, profile: pd.DataFrame, ax: Axes | None) -> Axes:
    ax, estimate = axes(ax), fit.choice
    ax.plot(profile["k"], profile["fnr"], "o-", color=BLUE, label="before any intercept shift")
    if fit.settings.uses_phi:
        name = "the boundary's part of φ" if fit.gate else "φ"
        ax.axhline(estimate.phi[0], color=ORANGE, ls="--", label=f"{name} = {estimate.phi[0]:.3g}")
    _k_axis(ax, fit)
    if fit.settings.calibrate and fit.guarantee is None:
        ax.plot(estimate.k_star, estimate.fnr, "*", color=ORANGE, ms=14, label="final rule")
    ax.set_ylabel("False-negative rate, out of sample")
    ax.legend()
    return ax


def coef_path(fit: LinearFit, ax: Axes | None) -> Axes:
    ax, powers = axes(ax), np.array(fit.settings.powers)
    shown = np.isin(powers, fit.settings.grid)
    path = pd.DataFrame(fit.estimate.path[shown])
    if fit.frame.basis is None:
        path = path.set_axis(fit.frame.names, axis=1).iloc[:, int(fit.frame.sample.intercept) :]
        ax.set_ylabel("Coefficient per standard deviation")
    else:
        path = fit.restore(path.to_numpy())
        ax.set_ylabel("Mean slope")
    lines = ax.plot(powers[shown], path.to_numpy(), "o-", ms=4)
    for j, (line, name) in enumerate(zip(lines, path.columns, strict=True)):
        line.set(label=plain(name), linestyle=["-", "--", "-."][j // 10 % 3])
    lines.append(_k_axis(ax, fit))
    ax.axhline(0, color=GREY, lw=0.6)
    if len(lines) <= 21:
        labels = [str(line.get_label()) for line in lines]
        ax.legend(lines, labels, loc="center left", bbox_to_anchor=(1, 0.5), fontsize="small")
    return ax


def intervals(table: pd.DataFrame, xlabel: str, ax: Axes | None) -> Axes:
    """Draw a row per estimate; the columns of `table` are it and any two interval ends."""
    ax, rows = axes(ax, height=max(2.5, 1 + 0.3 * len(table))), np.arange(len(table))
    if table.shape[1] == 3:
        ax.hlines(rows, table.iloc[:, 1], table.iloc[:, 2], color=BLUE)
        for row in rows[np.isinf(table.iloc[:, 1].to_numpy(dtype=float))]:
            ax.axhline(row, color=BLUE)
    ax.plot(table.iloc[:, 0], rows, "o", color=BLUE)
    ax.axvline(0, color=GREY, ls=":")
    ax.set_yticks(rows, [plain(name) for name in table.index])
    ax.set(ylim=(len(table) - 0.5, -0.5), xlabel=xlabel)
    return ax


def boundary(fit: Fit, chosen: Sequence[str | None], ax: Axes | None) -> Axes:
    frame, variables = fit.frame, fit.frame.design.variables
    live = frame.live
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
    grid = np.tile(typical_row(frame), (mesh[0].size, 1))
    grid[:, at] = np.column_stack([values.ravel() for values in mesh])
    score = np.minimum(*fit.scores(grid)).reshape(mesh[0].shape)

    ax, positive = axes(ax), frame.sample.positive
    height = frame.coded[:, at[1]] if len(at) == 2 else positive.astype(float)
    for role, label in sorted(enumerate(fit.method.groups), key=lambda g: g[1] != "Unlabeled"):
        rows = np.flatnonzero(frame.sample.role == role)
        rows = rows[:: 1 + len(rows) // 5000]
        colour, marker = (
            ("0.6", ".") if label == "Unlabeled" else [(BLUE, "o"), (ORANGE, "^")][role]
        )
        points = frame.coded[rows, at[0]], height[rows]
        ax.scatter(*points, s=14, c=colour, marker=marker, alpha=0.55, lw=0, label=label)
    if len(at) == 1:
        ax.plot(mesh[0], fit.settings.loss.probability(score), color=GREY)
        for crossing in mesh[0][1:][np.diff(score >= 0)]:
            ax.axvline(crossing, color="black")
    else:
        sides = [min(score.min(), 0) - 1, 0, max(score.max(), 0) + 1]
        ax.contourf(*mesh, score, sides, colors=[ORANGE, BLUE], alpha=0.08, zorder=0)
        if score.min() < 0 < score.max():
            ax.contour(*mesh, score, [0], colors="black")
        ax.use_sticky_edges = False
    ax.plot([], [], color="black", label="Decision boundary")
    ax.set(xlabel=plain(names[0]), ylabel=plain(names[1]) if names[1:] else "Probability")
    if len(live) > len(at):
        ax.set_title("Other variables at their median or commonest level", fontsize="medium")
    ax.legend()
    return ax


def effect(
    fit: Fit,
    name: str,
    predict: Callable[[pd.DataFrame], pd.DataFrame],
    alpha: float,
    ax: Axes | None,
) -> Axes:
    """`predict` gives a column of probabilities, and any two of interval ends."""
    frame, variables = fit.frame, fit.frame.design.variables
    known = {variables[j].name: j for j in frame.live}
    j = known[choice("variable", name, known)]
    seen, levels = frame.coded[:, j], variables[j].levels
    x = np.linspace(seen.min(), seen.max(), 200) if levels is None else np.arange(len(levels))
    grid = np.tile(typical_row(frame), (len(x), 1))
    grid[:, j] = x
    table = predict(pd.DataFrame({v.name: v.values(grid[:, i]) for i, v in enumerate(variables)}))
    ax, (mean, *ends) = axes(ax), table.to_numpy().T
    if levels is None:
        ax.plot(x, mean, color=BLUE)
        rug = np.quantile(seen, np.linspace(0, 1, 101))
        ax.plot(rug, 0 * rug + 0.015, "|", color=GREY, transform=ax.get_xaxis_transform())
        if ends:
            ax.fill_between(x, ends[0], ends[1], color=BLUE, alpha=0.2, lw=0)
    else:
        ax.plot(x, mean, "o", color=BLUE)
        ax.set_xticks(x, [plain(level) for level in levels])
        ax.set_xlim(-0.5, len(x) - 0.5)
        if ends:
            ax.vlines(x, ends[0], ends[1], color=BLUE)
    band = f", with {100 * (1 - alpha):g}% interval" * bool(ends)
    ax.set(xlabel=plain(name), ylabel=f"Probability{band}", ylim=(-0.04, 1.02))
    if len(known) > 1:
        ax.set_title("Other variables at their median or commonest level", fontsize="medium")
    return ax


def history(table: pd.DataFrame, kept: int, ax: Axes | None) -> Axes:
    ax = axes(ax)
    styles = {
        "train_risk": (BLUE, "-"),
        "held_out_risk": (BLUE, "--"),
        "test_error": (ORANGE, "-"),
    }
    for name, values in table.items():
        colour, style = styles[name]
        ax.plot(table.index, values, style, color=colour, label=name.replace("_", " "))
    ax.axhline(0, color=GREY, lw=0.6)
    if kept < len(table):
        ax.axvline(kept, color=GREY, ls=":", label="epoch kept")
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
    return ax.axvline(k_star, color=GREY, ls=":", label=f"k* = {k_star:.3g}")
