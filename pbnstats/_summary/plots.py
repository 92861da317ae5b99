"""Plots of a fit's coefficients, k profile and training history, and shared plot helpers."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from .._api.fit import Fit
from .._diagnostics import fit_notes
from .._diagnostics.note import Note, texts
from .._inference import coefficients, estimates
from .._learners.linear import KernelModel

#: In points: the font size, a character's mean width, a line's height, and the gap above a caption.
_FONT_SIZE = 7.5
_CHARACTER_WIDTH = 4.3
_LINE_HEIGHT = 9.5
_GAP = 6
_POINTS_PER_INCH = 72
_MIN_CHARACTERS = 40
_COLOUR = "#A33A00"
BLUE = "#0072B2"
ORANGE = "#D55E00"
GREY = "0.35"
#: The colour and marker of each labelled role, by its index. No method has two roles of negatives,
#: so these share a style.
GROUP_STYLES = (BLUE, "o"), (ORANGE, "^"), (ORANGE, "^")
OTHERS_TYPICAL = "Other variables at their median or commonest level"
#: matplotlib cycles through ten colours, so each ten lines get a new line style. The rest are grey.
_N_COLOURS = 10
_LINE_STYLES = "-", "--"
_MAX_LABELLED_LINES = 20
#: The maximum number of terms in a plot that has a row per term.
_MAX_ROWS = 50
#: An axis of odds ratios extends at most this factor from 1.
_MAX_ODDS_RATIO = 1e6
_MAX_TICKS = 12


def escape_math(text: object) -> str:
    """Escape dollar signs, which matplotlib would read as mathematics."""
    return str(text).replace("$", r"\$")


def caption_figure(ax: Axes, notes: Sequence[Note], own_figure: bool) -> None:
    """Write any notes across the foot of the figure; or under `ax`, if the user owns the figure."""
    figure = ax.figure
    if not (notes and own_figure and isinstance(figure, Figure)):
        caption(ax, notes, enlarge=False)
        return
    lines = _wrapped(notes, figure.get_figwidth() * _POINTS_PER_INCH)
    figure.set_figheight(figure.get_figheight() + _LINE_HEIGHT * len(lines) / _POINTS_PER_INCH)
    figure.supxlabel(
        escape_math("\n".join(lines)), x=0.01, ha="left", size=_FONT_SIZE, color=_COLOUR
    )


def caption(ax: Axes, notes: Sequence[Note], enlarge: bool) -> Axes:
    """Write any notes under the plot. With `enlarge` the figure grows; else the plot shrinks."""
    if not notes:
        return ax
    points_per_pixel = _POINTS_PER_INCH / ax.figure.dpi
    lines = _wrapped(notes, ax.bbox.width * points_per_pixel)
    ax.annotate(
        escape_math("\n".join(lines)),
        (0, 0),
        (0, -_GAP),
        xycoords=("axes fraction", ax.xaxis.label),
        textcoords="offset points",
        va="top",
        fontsize=_FONT_SIZE,
        color=_COLOUR,
        annotation_clip=False,
    )
    height = _GAP + _LINE_HEIGHT * len(lines)
    figure = ax.figure
    if enlarge and isinstance(figure, Figure):
        figure.set_figheight(figure.get_figheight() + height / _POINTS_PER_INCH)
    elif figure.get_layout_engine() is None:  # nothing else will make room
        box = ax.get_position()
        taken = box.height * min(height / (ax.bbox.height * points_per_pixel), 0.5)
        ax.set_position((box.x0, box.y0 + taken, box.width, box.height - taken))
        ax.set_in_layout(True)
    return ax


def _wrapped(notes: Sequence[Note], points: float) -> list[str]:
    width = max(int(points / _CHARACTER_WIDTH), _MIN_CHARACTERS)
    return [
        line for text in texts(notes) for line in textwrap.wrap(text, width, break_on_hyphens=False)
    ]


def k_profile(fit: Fit, ax: Axes | None) -> Axes:
    """Plot the out-of-sample false-negative rate against k."""
    profile = _required_profile(fit)
    rule = fit.rule
    ax = axes(ax)
    ax.plot(profile["k"], profile["fnr"], "o-", color=BLUE, label="fit at each k")
    if fit.settings.uses_phi:
        name = "target, phi" if fit.rule.gate is None else "target without the novelty gate"
        label = f"{name} = {rule.boundary_phi:.3g}"
        ax.axhline(rule.boundary_phi, color=ORANGE, ls="--", label=label)
    _k_axis(ax, fit)
    if rule.settings.calibrate and rule.guarantee is None:
        ax.plot(
            rule.k,
            rule.boundary_fnr,
            "*",
            color=ORANGE,
            ms=14,
            label="final fit, intercept shifted",
        )
    ax.set_ylabel("False-negative rate, out of sample")
    ax.legend()
    if fit.settings.keeps_k_at_one and fit.rule.k == 1 and len(profile) > 1:
        ax.set_title("No phi was given, so k is 1.\nThe curve shows the rate at other values of k.")
    return ax


def coef_path(fit: Fit, ax: Axes | None) -> Axes:
    """Plot each slope against k."""
    _required_profile(fit)
    path = coefficients.path(fit)
    ax = axes(ax)
    slopes = isinstance(fit.model, KernelModel)
    ax.set_ylabel("Mean slope" if slopes else "Coefficient per standard deviation")
    lines = ax.plot(path.index.to_numpy(), path.to_numpy(), "o-", ms=4)
    sizes = coefficients.standardized_sizes(fit) if slopes else path.abs().max()
    named = label_lines(dict(zip(path.columns, lines, strict=True)), sizes)
    if fit.rule.debiasing.corrected:
        ax.set_title("Lines: slopes before debiasing. Stars: reported slopes")
        colours = [line.get_color() for line in lines]
        ax.scatter(
            np.full(len(lines), fit.rule.k), fit.coef[1:], 160, colours, marker="*", zorder=3
        )
    chosen = _k_axis(ax, fit)
    ax.axhline(0, color=GREY, lw=0.6)
    legend_beside(ax, [*named, chosen])
    return ax


def coef(
    fit: Fit, ax: Axes | None, alpha: float, method: str, standardize: bool, exponentiate: bool
) -> Axes:
    """Draw a forest plot of the coefficients or odds ratios, with their confidence intervals."""
    table = coefficients.table(fit, alpha, method).filter(["estimate", "conf.low", "conf.high"])
    if standardize:
        table = table.mul(coefficients.standard_deviations(fit), axis=0)
    if len(table) > 1:
        table = table.drop(estimates.intercept_names(fit))
    left_out: list[Note] = []
    if len(table) > _MAX_ROWS:
        table, left_out = strongest(table, coefficients.standardized_sizes(fit), "slopes")
    xlabel = "Mean slope" if isinstance(fit.model, KernelModel) else "Coefficient"
    if exponentiate:
        coefficients.require_odds(fit)
        table, xlabel = coefficients.exponentiated(table), "Odds ratio"
        is_infinite = table.isin([0, np.inf])
        table = table.clip(1 / _MAX_ODDS_RATIO**2, _MAX_ODDS_RATIO**2)
        table = table.mask(is_infinite, np.where(table > 1, np.inf, -np.inf))
    xlabel += " per standard deviation" if standardize else ""
    drawn = forest_plot(table, f"{xlabel}{with_interval(fit, alpha)}", ax, null=float(exponentiate))
    if exponentiate:
        ratio_axis(drawn, "x")
    return caption(drawn, [*left_out, *fit_notes.on_coefficients(fit)], enlarge=ax is None)


def strongest(table: pd.DataFrame, sizes: pd.Series, noun: str) -> tuple[pd.DataFrame, list[Note]]:
    """Keep the rows with the largest `sizes` that fit a plot, in order; with a note if any go."""
    if len(table) <= _MAX_ROWS:
        return table, []
    kept = sizes.reindex(table.index).nlargest(_MAX_ROWS).index
    return table[table.index.isin(kept)], [
        Note("strongest-shown", f"The {len(kept)} strongest of {len(table)} {noun}.")
    ]


def label_lines(lines: dict[str, Line2D], sizes: pd.Series) -> list[Line2D]:
    """Style and label each term's line, and return the legend's lines, largest `sizes` first."""
    order = sizes.reindex(list(lines)).sort_values(ascending=False, kind="stable").index
    for j, name in enumerate(order[:_MAX_LABELLED_LINES]):
        style = _LINE_STYLES[j // _N_COLOURS]
        lines[name].set(label=escape_math(name), color=f"C{j % _N_COLOURS}", linestyle=style)
    for name in order[_MAX_LABELLED_LINES:]:
        weaker = f"{len(order) - _MAX_LABELLED_LINES} weaker terms"
        lines[name].set(label=weaker, color="0.75", linewidth=0.8, markersize=2, zorder=1)
    return [lines[name] for name in order[: _MAX_LABELLED_LINES + 1]]


def height_for(n_rows: int) -> float:
    """Return the height in inches of a plot with a row per term."""
    return max(2.5, 1 + 0.25 * min(n_rows, _MAX_ROWS))


def forest_plot(table: pd.DataFrame, xlabel: str, ax: Axes | None, null: float = 0.0) -> Axes:
    """Draw a forest plot. The columns of `table` are the estimate and any two confidence limits."""
    ax = axes(ax, height=max(2.5, 1 + 0.25 * len(table)))
    rows = np.arange(len(table))
    estimate, *ends = table.to_numpy(dtype=float).T
    if ends:
        is_infinite = np.isinf(ends)
        ax.hlines(rows, *np.where(is_infinite, estimate, ends), color=BLUE)
        # An infinite limit is an arrow to the edge of the axes.
        for side, row in np.argwhere(is_infinite):
            arrow = {"arrowstyle": "->", "color": BLUE, "lw": 1.5, "shrinkA": 0, "shrinkB": 0}
            edge = ax.get_yaxis_transform()
            ax.annotate("", (side, row), (estimate[row], row), edge, "data", arrowprops=arrow)
    ax.plot(estimate, rows, "o", color=BLUE)
    ax.axvline(null, color=GREY, ls=":")
    ax.set_yticks(rows, [escape_math(name) for name in table.index])
    ax.set(ylim=(len(table) - 0.5, -0.5), xlabel=xlabel)
    return ax


def history(fit: Fit, ax: Axes | None) -> Axes:
    """Plot a network's training risk, and any held-out risk and test error, by epoch."""
    trained = fit.model.history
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
    ax.set(xlabel="Epoch", ylabel="Risk, or test error rate")
    ax.legend()
    return ax


def axes(ax: Axes | None, height: float = 4.4) -> Axes:
    """Return `ax`, or the Axes of a new figure."""
    return plt.subplots(figsize=(6.4, height), layout="constrained")[1] if ax is None else ax


def legend_beside(ax: Axes, lines: Sequence[Line2D]) -> None:
    """Put a legend to the right. Labels are passed explicitly, so that they may start with "_"."""
    labels = [str(line.get_label()) for line in lines]
    size: dict[str, Any] = {"fontsize": "small"}
    if len(lines) > _N_COLOURS + 1:
        size = {"fontsize": "x-small", "labelspacing": 0.2, "handlelength": 3}
    ax.legend(lines, labels, loc="center left", bbox_to_anchor=(1, 0.5), **size)


def four_axes(given: Any) -> list[Axes]:
    """Return the user's `axes` as a flat list, after checking that there are four."""
    panels = list(np.ravel(np.asarray(given, dtype=object)))
    if len(panels) != 4:
        raise ValueError(f"axes must be four Axes, as from plt.subplots(2, 2); got {len(panels)}.")
    return panels


def with_interval(fit: Fit, alpha: float) -> str:
    """Return an axis label's suffix for the confidence level, or "" if there are no intervals."""
    has_intervals = fit.covariance.available() and (
        fit.regime.has_standard_errors or fit.regime.profile
    )
    return f", with {100 * (1 - alpha):g}% interval" if has_intervals else ""


def ratio_axis(ax: Axes, which: str) -> None:
    """Make the "x" or "y" axis logarithmic, with tick labels in plain notation."""
    axis = ax.xaxis if which == "x" else ax.yaxis
    ax.set(**{f"{which}scale": "log"})
    limits = ax.get_xlim() if which == "x" else ax.get_ylim()
    low, high = np.clip(limits, 1 / _MAX_ODDS_RATIO, _MAX_ODDS_RATIO)
    ax.set(**{f"{which}lim": (low, high)})
    steps = (1.0,) if high / low > 300 else (1.0, 2.0, 5.0)
    axis.set_major_locator(LogLocator(subs=steps) if high / low > 8 else MaxNLocator(6))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_locator(NullLocator())


def _required_profile(fit: Fit) -> pd.DataFrame:
    profile = coefficients.k_profile(fit)
    if profile is None:
        raise ValueError(f"This {fit.method.name}() fit has no k to plot against. Use plot_coef().")
    return profile


def _k_axis(ax: Axes, fit: Fit) -> Line2D:
    """Set up the logarithmic axis of k, and return the line that marks the chosen k."""
    grid = fit.settings.grid
    ticks = grid[:: 1 + len(grid) // _MAX_TICKS]
    ax.set(xscale="log", xlabel="Adjustment power k")
    ax.set_xticks(ticks, [f"{k:.3g}" for k in ticks])
    ax.set_xticks([], minor=True)
    return ax.axvline(fit.rule.k, color=GREY, ls=":", label=f"chosen, k* = {fit.rule.k:.3g}")
