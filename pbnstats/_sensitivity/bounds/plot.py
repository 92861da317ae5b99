"""The plot of the bounds: a panel for each slope and each rate, against Γ."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from ..._diagnostics.note import Note
from ..._inference.estimates import intercept_names
from ..._summary.plots import BLUE, GREY, ORANGE, caption, escape_math, ratio_axis
from .summary import caveats, terms
from .tables import BOUND_COLUMNS, BoundsData

_MAX_SLOPES = 21
#: The columns of panels: by default, and with more than `_MANY_PANELS` panels.
_COLUMNS, _MORE_COLUMNS, _MANY_PANELS = 3, 4, 12
#: A panel's width and height in inches, and the characters in a line of its title.
_PANEL_SIZE = 2.9, 2.1
_TITLE_WIDTH = 32
_MAX_TICKS = 7


def draw(result: BoundsData, axes: Sequence[Axes] | None) -> list[Axes]:
    """Plot the bounds on the user's `axes`, or on a new figure."""
    if axes is None:
        return fill(result, plt.figure(layout="constrained"))
    panels = _panels(result)
    given = list(np.ravel(np.array(axes, dtype=object)))
    if len(given) != len(panels):
        raise ValueError(f"axes must be {len(panels)} Axes, one for each panel; got {len(given)}.")
    _draw_panels(result, panels, given)
    caption(given[-1], _notes(result), enlarge=False)
    return given


def fill(result: BoundsData, figure: Figure) -> list[Axes]:
    """Plot the bounds on an empty figure, and resize it to fit the panels."""
    panels = _panels(result)
    n_columns = _MORE_COLUMNS if len(panels) > _MANY_PANELS else _COLUMNS
    n_columns = min(n_columns, len(panels))
    n_rows = -(-len(panels) // n_columns)
    width = max(n_columns, 2) * _PANEL_SIZE[0]
    height = _PANEL_SIZE[1] * (1.6 if len(panels) < _COLUMNS else 1)
    note_lines = [
        line for note in _notes(result) for line in textwrap.wrap(note.text, int(15 * width))
    ]
    figure.set_size_inches(width, n_rows * height + 0.4 + 0.15 * len(note_lines))
    axes = [figure.add_subplot(n_rows, n_columns, j + 1) for j in range(len(panels))]
    _draw_panels(result, panels, axes)
    for ax in axes[:-n_columns]:
        ax.set_xlabel("")
    handles = {
        label: handle
        for ax in axes
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    figure.legend(
        handles.values(), handles, loc="outside upper center", ncols=len(handles), frameon=False
    )
    if note_lines:
        figure.supxlabel(
            escape_math("\n".join(note_lines)), x=0.01, ha="left", size=8, color=ORANGE
        )
    return axes


def _panels(result: BoundsData) -> dict[str, str]:
    """Return the terms to draw, each with its title."""
    coefficients, rates = terms(result)
    slopes = _slopes(result, coefficients)
    shown = set(result.breakdown["sign"][slopes].nlargest(_MAX_SLOPES).index)
    titles = {term: f"Classifier's {words}" for term, words in rates.items()}
    return {term: term for term in slopes if term in shown} | titles


def _slopes(result: BoundsData, coefficients: list[str]) -> list[str]:
    return [
        term for term in coefficients if term not in intercept_names(result._fit)
    ] or coefficients


def _notes(result: BoundsData) -> list[Note]:
    if result._regression is None:
        return []
    notes = [*result._contrast_notes, *caveats(result._fit, result._regression, result._ratios[-1])]
    count = len(_slopes(result, result._regression.names))
    if count > _MAX_SLOPES:
        text = f"Shown are the {_MAX_SLOPES} of {count} slopes that keep their sign longest."
        notes.append(Note("strongest-shown", text))
    return notes


def _draw_panels(result: BoundsData, panels: dict[str, str], axes: list[Axes]) -> None:
    ratios = np.array(result._ratios)
    ticks = ratios if len(ratios) <= _MAX_TICKS else np.geomspace(ratios[0], ratios[-1], 5)
    for (term, title), ax in zip(panels.items(), axes, strict=True):
        ax.set_xscale("log")
        _draw_bands(result, term, ax)
        if term in result.breakdown.index:
            _mark_breakdown(result, term, ax)
        if result._is_contrast and ax.lines:
            ratio_axis(ax, "y")
            ax.set_ylabel("Odds ratio")
        ax.set_xticks(ticks, [f"{tick:.3g}" for tick in ticks])
        ax.xaxis.set_minor_locator(NullLocator())
        ax.tick_params(labelsize="small")
        ax.set_xlabel("Selection bias (gamma)")
        ax.set_title(escape_math(textwrap.fill(title, _TITLE_WIDTH)), size="medium")


def _draw_bands(result: BoundsData, term: str, ax: Axes) -> None:
    ratios = np.array(result._ratios)
    lower, upper, low, high = result.table[result.table["term"] == term][BOUND_COLUMNS].to_numpy().T
    if np.isinf(upper).any():
        ax.text(0.5, 0.5, "no finite bounds", ha="center", color=GREY, transform=ax.transAxes)
        ax.set(xlim=(ratios[0] / 1.05, ratios[-1] * 1.05), yticks=[])
        return
    level = f"{100 * (1 - result._alpha):g}% interval"
    for ends, label, opacity in ((lower, upper), "bounds", 0.55), ((low, high), level, 0.18):
        style: dict[str, Any] = {"color": BLUE, "alpha": opacity, "label": label}
        if len(ratios) > 1:
            ax.fill_between(ratios, *ends, lw=0, **style)
        else:
            ax.vlines(ratios, *ends, lw=12, **style)
    ax.plot(ratios, np.column_stack([lower, upper]), ".-", color=BLUE, lw=1, ms=4)


def _mark_breakdown(result: BoundsData, term: str, ax: Axes) -> None:
    """Mark the values of Γ at which a coefficient loses its sign and its significance."""
    if np.isinf(result.table["upper"][result.table["term"] == term]).any():
        return
    null = float(result._is_contrast)
    ax.axhline(null, color=GREY, lw=0.6)
    marks = ("sign", ORANGE), ("significance", "white")
    for kind, face in marks:
        ratio = result.breakdown.loc[term, kind]
        if result._ratios[0] < ratio <= result._ratios[-1]:
            ax.plot(ratio, null, "o", color=ORANGE, mfc=face, ms=6, label=f"{kind} lost")
