"""The plot of the decision boundary over the training rows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection

from .._api.fit import Fit
from .._diagnostics import fit_notes
from .._diagnostics.note import Note
from .._effects.grids import VariableGrid, variable_grids
from .._effects.rows import GAPS, row_for_plots, scores_where_defined
from .._frame.estimability import not_estimable
from .._frame.sample import Array
from .._utils.options import choice, quoted_list
from .plots import BLUE, GREY, GROUP_STYLES, ORANGE, OTHERS_TYPICAL, axes, caption, escape_math

#: The most marks of one role, and the number of mesh points along an axis.
_MOST_MARKS = 5000
_MESH_POINTS = 150
#: In square points: the area of a mark for one observation, and the largest for tied rows.
_AREA, _LARGEST_AREA = 14, 600
#: The height of the legend's band, in inches.
_LEGEND_HEIGHT = 0.5


def draw(fit: Fit, chosen: Sequence[str | None], ax: Axes | None) -> Axes:
    """Draw the boundary over one or two numeric variables, with the others at typical values."""
    frame = fit.rows("plot_boundary()")
    frame.require_variables("plot_boundary()", "Use plot_diagnostics()")
    grids = variable_grids(fit, "plot_boundary()")
    names = _variables(grids, chosen)
    at = [grids[name].input.position for name in names]

    # The mesh stays within the data's range.
    mesh = np.meshgrid(*(np.linspace(x.min(), x.max(), _MESH_POINTS) for x in frame.inputs.T[at]))
    rows = np.tile(row_for_plots(fit), (mesh[0].size, 1))
    for name, values in zip(names, mesh, strict=True):
        rows = grids[name].input.with_numbers(rows, grids[name].nearest_allowed(values.ravel()))
    score = np.ma.masked_invalid(scores_where_defined(fit, rows).reshape(mesh[0].shape))
    if not score.count():
        raise ValueError(not_estimable(f"The predictions at other values of {quoted_list(names)}"))
    margin = score - fit.rule.cut

    own_figure = ax is None
    ax = axes(ax, height=4.8)
    height = frame.inputs[:, at[1]] if len(at) == 2 else frame.sample.positive.astype(float)
    known = np.all([frame.known(j) for j in at], axis=0)
    notes = _scatter(fit, np.column_stack([frame.inputs[:, at[0]], height]), known, ax)
    if np.ma.is_masked(score):
        notes.append(GAPS)
    if len(at) == 1:
        ax.plot(mesh[0], fit.settings.loss.probability(score.filled(np.nan)), color=GREY)
        for crossing in mesh[0][1:][np.ma.diff(margin >= 0).filled(False)]:
            ax.plot([crossing, crossing], [0, 1], color="black")
        ax.set_yticks(np.linspace(0, 1, 6))
        notes += fit_notes.on_probabilities(fit)
    else:
        sides = [min(margin.min(), 0) - 1, 0, max(margin.max(), 0) + 1]
        ax.contourf(*mesh, margin, sides, colors=[ORANGE, BLUE], alpha=0.08, zorder=0)
        if margin.min() < 0 < margin.max():
            ax.contour(*mesh, margin, [0], colors="black")
        ax.use_sticky_edges = False
    if margin.min() < 0 <= margin.max():
        ax.plot([], [], color="black", label="Decision boundary")
    else:
        side = "positive" if margin.min() >= 0 else "negative"
        notes.append(
            Note(
                "boundary-out-of-view",
                f"The boundary is not in view: every point shown is called {side}.",
            )
        )
    ax.set(
        xlabel=escape_math(names[0]),
        ylabel=escape_math(names[1]) if len(at) == 2 else "Probability",
    )
    if len(frame.varying) > len(at):
        ax.set_title(OTHERS_TYPICAL, fontsize="medium")
    _legend_above(ax)
    return caption(ax, notes, own_figure)


def _variables(grids: dict[str, VariableGrid], chosen: Sequence[str | None]) -> list[str]:
    """Return the names of the `chosen` variables. None picks the next numeric variable."""
    numeric = [name for name, grid in grids.items() if grid.input.variable.levels is None]
    if not numeric:
        raise ValueError("A boundary needs a numeric variable to draw on. Use plot_coef().")
    named = [name and choice("numeric variable", name, numeric) for name in chosen]
    if named[0] is not None and named[0] == named[1]:
        raise ValueError("x and y must be two different variables.")
    spare = iter(name for name in numeric if name not in named)
    filled = [name or next(spare, None) for name in named]
    return [name for name in filled if name]


def _scatter(fit: Fit, points: Array, known: Array, ax: Axes) -> list[Note]:
    """Draw each role's rows, with the unlabeled rows underneath. Return notes on the marks."""
    sample = fit.rows("plot_boundary()").sample
    marks = []
    for number in range(len(fit.method.roles)):
        rows = known & (sample.role == number)
        locations, which = np.unique(points[rows], axis=0, return_inverse=True)
        marks.append((locations, np.bincount(which.ravel(), sample.freq_weights[rows])))
    most = max(counts.max(initial=1) for _, counts in marks)
    notes = []
    if most > 1:
        notes.append(
            Note(
                "tied-marks",
                f"A mark's area grows with the number of tied rows, up to {most:,.0f}.",
            )
        )
    growth = min(_AREA, (_LARGEST_AREA - _AREA) / max(most - 1, 1))

    for number, role in sorted(enumerate(fit.method.roles), key=lambda pair: pair[1].labelled):
        locations, counts = marks[number]
        step = 1 + (len(counts) - 1) // _MOST_MARKS
        if step > 1:
            notes.append(Note("marks-thinned", f"{role.name}: one mark in {step} is drawn."))
            locations, counts = locations[::step], counts[::step]
        colour, marker = GROUP_STYLES[number] if role.labelled else ("0.6", "s")
        ax.scatter(
            locations[:, 0],
            locations[:, 1],
            s=_AREA + growth * (counts - 1),
            marker=marker,
            facecolors="none",  # so that a mark hides no other role's
            edgecolors=colour,
            alpha=0.7,
            lw=0.9,
            label=role.name,
        )
    return notes


def _legend_above(ax: Axes) -> None:
    """Put the legend in a band of its own, above all that is drawn."""
    legend = ax.legend(loc="upper center", ncols=2, frameon=False, fontsize="small")
    for handle in legend.legend_handles:
        if isinstance(handle, PathCollection):
            handle.set_sizes([2 * _AREA])
    band = min(_LEGEND_HEIGHT * ax.figure.dpi / ax.bbox.height, 0.5)
    drawn = ax.dataLim
    ax.update_datalim([(drawn.x0, drawn.y0 + drawn.height / (1 - band))])
    ax.autoscale_view()
