"""The plots of a fit. Each draws on an Axes and returns it."""

from __future__ import annotations

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from .._core.options import choice
from .._core.sample import Array
from .._inputs.variables import as_columns
from .._results import coefficients, predictions
from .._results.changes import Levels
from .._results.effects import typical_row
from .._results.fit import Fit
from . import caveats
from .captions import caption, plain

BLUE = "#0072B2"
ORANGE = "#D55E00"
GREY = "0.35"
#: The colour and marker of each labelled group, by its number.
#: By the number of a labelled group. No method has negatives in two of them.
GROUP_STYLES = (BLUE, "o"), (ORANGE, "^"), (ORANGE, "^")
#: matplotlib has ten colours, and so each ten lines get a style. More than 20 get no legend.
_COLOURS = 10
_LINE_STYLES = "-", "--", "-."
_MOST_IN_LEGEND = 20
_MOST_TICKS = 12
#: The most points that are drawn of one group; and the points along a boundary's axis, and a curve.
_MOST_POINTS = 5000
_MESH = 150
_CURVE = 200
_OTHERS_TYPICAL = "Other variables at their median or commonest level"


def k_profile(fit: Fit, ax: Axes | None) -> Axes:
    profile = _required_profile(fit)
    rule = fit.rule
    ax = axes(ax)
    ax.plot(profile["k"], profile["fnr"], "o-", color=BLUE, label="before any intercept shift")
    if fit.settings.uses_phi:
        name = "the boundary's part of φ" if fit.has_gate else "φ"
        label = f"{name} = {rule.boundary_phi:.3g}"
        ax.axhline(rule.boundary_phi, color=ORANGE, ls="--", label=label)
    _k_axis(ax, fit)
    if rule.ends_at_calibration:
        ax.plot(rule.k, rule.boundary_fnr, "*", color=ORANGE, ms=14, label="final rule")
    ax.set_ylabel("False-negative rate, out of sample")
    ax.legend()
    return ax


def coef_path(fit: Fit, ax: Axes | None) -> Axes:
    _required_profile(fit)
    path = coefficients.path(fit)
    ax = axes(ax)
    slopes = fit.scorer.reports_slopes
    ax.set_ylabel("Mean slope" if slopes else "Coefficient per standard deviation")
    lines = ax.plot(path.index.to_numpy(), path.to_numpy(), "o-", ms=4)
    for j, (line, name) in enumerate(zip(lines, path.columns, strict=True)):
        line.set(label=plain(name), linestyle=_LINE_STYLES[j // _COLOURS % len(_LINE_STYLES)])
    if fit.rule.debiasing.corrected:
        ax.set_title("Plug-in fits; a star is the corrected slope that is reported")
        colours = [line.get_color() for line in lines]
        ax.scatter(np.full(len(lines), fit.k), fit.coef[1:], 160, colours, marker="*", zorder=3)
    chosen = _k_axis(ax, fit)
    ax.axhline(0, color=GREY, lw=0.6)
    if len(lines) <= _MOST_IN_LEGEND:
        legend_beside(ax, [*lines, chosen])
    return ax


def coef(fit: Fit, ax: Axes | None, alpha: float = 0.05, method: str = "normal") -> Axes:
    table = coefficients.table(fit, alpha, method).filter(["estimate", "conf.low", "conf.high"])
    if len(table) > 1:
        table = table.drop("Intercept", errors="ignore")
    drawn = intervals(table, f"Coefficient{_with_interval(fit, alpha)}", ax)
    return caption(drawn, caveats.on_coefficients(fit), enlarge=ax is None)


def intervals(table: pd.DataFrame, xlabel: str, ax: Axes | None) -> Axes:
    """Draw a row per estimate; the columns of `table` are it and any two interval ends."""
    ax = axes(ax, height=max(2.5, 1 + 0.3 * len(table)))
    rows = np.arange(len(table))
    estimate, *ends = table.to_numpy(dtype=float).T
    if ends:
        low, high = ends
        ax.hlines(rows, low, high, color=BLUE)
        for row in rows[np.isinf(low)]:
            ax.axhline(row, color=BLUE)
    ax.plot(estimate, rows, "o", color=BLUE)
    ax.axvline(0, color=GREY, ls=":")
    ax.set_yticks(rows, [plain(name) for name in table.index])
    ax.set(ylim=(len(table) - 0.5, -0.5), xlabel=xlabel)
    return ax


def boundary(fit: Fit, chosen: Sequence[str | None], ax: Axes | None) -> Axes:
    frame = fit.rows("plot_boundary()")
    frame.require_variables("plot_boundary()", "Use plot_diagnostics()")
    shown = _boundary_variables(fit, frame.varying, chosen)
    names = list(shown)
    at = list(shown.values())

    # The grid stays within the data's range, where every term is known to be defined.
    mesh = np.meshgrid(*(np.linspace(x.min(), x.max(), _MESH) for x in frame.inputs.T[at]))
    grid = np.tile(_typical(fit), (mesh[0].size, 1))
    grid[:, at] = np.column_stack([values.ravel() for values in mesh])
    score = fit.scores(grid).min(axis=0).reshape(mesh[0].shape)

    own_figure = ax is None
    ax = axes(ax)
    height = frame.inputs[:, at[1]] if len(at) == 2 else frame.sample.positive.astype(float)
    known = np.all([frame.known(j) for j in at], axis=0)
    _scatter(fit, frame.sample.group[known], frame.inputs[known, at[0]], height[known], ax)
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
    ax.set(xlabel=plain(names[0]), ylabel=plain(names[1]) if len(at) == 2 else "Probability")
    if len(frame.varying) > len(at):
        ax.set_title(_OTHERS_TYPICAL, fontsize="medium")
    ax.legend()
    return caption(ax, caveats.on_probabilities(fit) if len(at) == 1 else (), own_figure)


def effect(fit: Fit, name: str, alpha: float, ax: Axes | None) -> Axes:
    frame = fit.rows("plot_effect()")
    frame.require_variables("plot_effect()", "Use plot_diagnostics()")
    changes = {each.name: each for each in fit.changes()}
    change = changes[choice("variable", name, changes)]
    at = change.columns.variable
    seen = frame.inputs[frame.known(at), at]
    levels = None
    if isinstance(change, Levels):
        x, levels = change.values, change.labels
    else:
        x = change.seen if change.needs_seen_values else np.linspace(seen.min(), seen.max(), _CURVE)
    grid = np.tile(_typical(fit), (len(x), 1))
    grid[:, at] = x
    rows = pd.DataFrame(as_columns(fit.encoder.variables, grid))
    probability = predictions.predict(fit, rows, "prob").to_numpy()
    ends = None
    if fit.covariance.available():
        ends = predictions.with_errors(fit, rows, "prob").conf_int(alpha).to_numpy().T
    notes = caveats.on_predictions(fit, "prob", ends is not None and bool(np.isnan(ends).any()))

    own_figure = ax is None
    ax = axes(ax)
    if levels is None:
        ax.plot(x, probability, color=BLUE)
        rug = np.quantile(seen, np.linspace(0, 1, 101))
        ax.plot(rug, np.full(len(rug), 0.015), "|", color=GREY, transform=ax.get_xaxis_transform())
        if ends is not None:
            ax.fill_between(x, ends[0], ends[1], color=BLUE, alpha=0.2, lw=0)
    else:
        x = np.arange(len(levels))
        ax.plot(x, probability, "o", color=BLUE)
        ax.set_xticks(x, [plain(level) for level in levels])
        ax.set_xlim(-0.5, len(x) - 0.5)
        if ends is not None:
            ax.vlines(x, ends[0], ends[1], color=BLUE)
    ax.set(xlabel=plain(name), ylabel=f"Probability{_with_interval(fit, alpha)}")
    ax.set_ylim(-0.04, 1.02)
    if len(changes) > 1:
        ax.set_title(_OTHERS_TYPICAL, fontsize="medium")
    return caption(ax, notes, own_figure)


def history(fit: Fit, ax: Axes | None) -> Axes:
    trained = fit.scorer.history
    if trained is None:
        raise ValueError("Only a network has a history. Fit one with model='mlp'.")
    styles = {
        "train_risk": (BLUE, "-"),
        "held_out_risk": (BLUE, "--"),
        "test_error": (ORANGE, "-"),
    }
    ax = axes(ax)
    for name, values in pd.DataFrame(trained.epochs).items():
        colour, style = styles[name]
        ax.plot(values.index + 1, values, style, color=colour, label=name.replace("_", " "))
    ax.axhline(0, color=GREY, lw=0.6)
    if trained.kept < len(trained.epochs):
        ax.axvline(trained.kept, color=GREY, ls=":", label="epoch kept")
    ax.set(xlabel="Epoch", ylabel="Risk or error")
    ax.legend()
    return ax


def axes(ax: Axes | None, height: float = 4.4) -> Axes:
    """Return `ax`, or the Axes of a new figure."""
    return plt.subplots(figsize=(6.4, height), layout="constrained")[1] if ax is None else ax


def legend_beside(ax: Axes, lines: Sequence[Line2D]) -> None:
    """Put a legend to the right. Given outright, labels may start with an underscore."""
    labels = [str(line.get_label()) for line in lines]
    ax.legend(lines, labels, loc="center left", bbox_to_anchor=(1, 0.5), fontsize="small")


def _typical(fit: Fit) -> Array:
    frame = fit.rows("a typical row")
    return typical_row(frame, fit.changes(), frame.sample.mass)


def _with_interval(fit: Fit, alpha: float) -> str:
    return f", with {100 * (1 - alpha):g}% interval" if fit.covariance.available() else ""


def _required_profile(fit: Fit) -> pd.DataFrame:
    profile = coefficients.k_profile(fit)
    if profile is None:
        raise ValueError(f"This {fit.method.name}() fit has no k to plot against. Use plot_coef().")
    return profile


def _k_axis(ax: Axes, fit: Fit) -> Line2D:
    """Lay out the axis of k, and return the line that marks the chosen one."""
    grid = fit.settings.grid
    ticks = grid[:: 1 + len(grid) // _MOST_TICKS]
    ax.set(xscale="log", xlabel="k")
    ax.set_xticks(ticks, [f"{k:.3g}" for k in ticks])
    ax.set_xticks([], minor=True)
    return ax.axvline(fit.k, color=GREY, ls=":", label=f"k* = {fit.k:.3g}")


def _boundary_variables(
    fit: Fit, varying: list[int], chosen: Sequence[str | None]
) -> dict[str, int]:
    """Return the names and positions of those `chosen`, and of the first numeric ones if None."""
    variables = fit.encoder.variables
    numeric = {variables[j].name: j for j in varying if variables[j].levels is None}
    if not numeric:
        raise ValueError("A boundary needs a numeric variable to draw on. Use plot_coef().")
    named = [name and choice("numeric variable", name, numeric) for name in chosen]
    if named[0] is not None and named[0] == named[1]:
        raise ValueError("x and y must be two different variables.")
    spare = iter(name for name in numeric if name not in named)
    filled = [name or next(spare, None) for name in named]
    return {name: numeric[name] for name in filled if name}


def _scatter(fit: Fit, group_of_row: Array, x: Array, y: Array, ax: Axes) -> None:
    """Draw the rows by group, the unlabeled ones underneath."""
    for number, group in sorted(enumerate(fit.method.groups), key=lambda pair: pair[1].labelled):
        rows = np.flatnonzero(group_of_row == number)
        rows = rows[:: 1 + len(rows) // _MOST_POINTS]
        colour, marker = GROUP_STYLES[number] if group.labelled else ("0.6", ".")
        ax.scatter(
            x[rows], y[rows], s=14, c=colour, marker=marker, alpha=0.55, lw=0, label=group.name
        )
