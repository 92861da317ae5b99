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
from ..._summary.captions import caption, plain
from ..._summary.plots import BLUE, GREY, ORANGE
from .summary import caveats, terms
from .tables import ENDS, Ranges

_MOST_SLOPES = 21
#: A figure has this many columns; or the second, if it has more panels than the third.
_COLUMNS, _MORE_COLUMNS, _MANY_PANELS = 3, 4, 12
#: A panel's width and height in inches, and the characters in a line of its title.
_PANEL = 2.9, 2.1
_TITLE = 30
_MOST_TICKS = 7


def draw(found: Ranges, axes: Sequence[Axes] | None) -> list[Axes]:
    if axes is None:
        return fill(found, plt.figure(layout="constrained"))
    panels = _panels(found)
    given = list(np.ravel(np.array(axes, dtype=object)))
    if len(given) != len(panels):
        raise ValueError(f"axes must be {len(panels)} Axes, one for each panel; got {len(given)}.")
    _draw_panels(found, panels, given)
    caption(given[-1], _remarks(found), enlarge=False)
    return given


def fill(found: Ranges, figure: Figure) -> list[Axes]:
    """Draw on an empty figure, and give it the size that it needs."""
    panels = _panels(found)
    n_columns = _MORE_COLUMNS if len(panels) > _MANY_PANELS else _COLUMNS
    n_rows = -(-len(panels) // n_columns)
    width = n_columns * _PANEL[0]
    remarks = [
        line for note in _remarks(found) for line in textwrap.wrap(note.text, int(15 * width))
    ]
    figure.set_size_inches(width, n_rows * _PANEL[1] + 0.4 + 0.15 * len(remarks))
    axes = [figure.add_subplot(n_rows, n_columns, j + 1) for j in range(len(panels))]
    _draw_panels(found, panels, axes)
    for ax in axes[:-n_columns]:
        ax.set_xlabel("")
    keys = {
        label: key
        for ax in axes
        for key, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    figure.legend(keys.values(), keys, loc="outside upper center", ncols=len(keys), frameon=False)
    if remarks:
        figure.supxlabel(plain("\n".join(remarks)), x=0.01, ha="left", size=8, color=ORANGE)
    return axes


def _panels(found: Ranges) -> dict[str, str]:
    """Return the terms to draw, each with its title."""
    coefficients, rates = terms(found)
    slopes = _slopes(found, coefficients)
    shown = set(found.breakdown["sign"][slopes].nlargest(_MOST_SLOPES).index)
    titles = {term: f"Rule's {words}" for term, words in rates.items()}
    return {term: term for term in slopes if term in shown} | titles


def _slopes(found: Ranges, coefficients: list[str]) -> list[str]:
    return [
        term for term in coefficients if term not in intercept_names(found._fit)
    ] or coefficients


def _remarks(found: Ranges) -> list[Note]:
    if found._regression is None:
        return []
    remarks = list(caveats(found._fit, found._regression, found._ratios[-1]))
    count = len(_slopes(found, found._regression.names))
    if count > _MOST_SLOPES:
        text = f"Of {count} slopes, these {_MOST_SLOPES} keep their sign longest."
        remarks.append(Note("strongest-shown", text))
    return remarks


def _draw_panels(found: Ranges, panels: dict[str, str], axes: list[Axes]) -> None:
    ratios = np.array(found._ratios)
    ticks = ratios if len(ratios) <= _MOST_TICKS else np.geomspace(ratios[0], ratios[-1], 5)
    for (term, title), ax in zip(panels.items(), axes, strict=True):
        ax.set_xscale("log")
        _bands(found, term, ax)
        if term in found.breakdown.index:
            _breakdown(found, term, ax)
        ax.set_xticks(ticks, [f"{tick:.3g}" for tick in ticks])
        ax.xaxis.set_minor_locator(NullLocator())
        ax.tick_params(labelsize="small")
        ax.set_xlabel("Ratio Γ")
        ax.set_title(plain(textwrap.fill(title, _TITLE)), size="medium")


def _bands(found: Ranges, term: str, ax: Axes) -> None:
    ratios = np.array(found._ratios)
    lower, upper, low, high = found.table[found.table["term"] == term][ENDS].to_numpy().T
    if np.isinf(lower).any():
        ax.text(0.5, 0.5, "no finite bounds", ha="center", color=GREY, transform=ax.transAxes)
        ax.set(xlim=(ratios[0] / 1.05, ratios[-1] * 1.05), yticks=[])
        return
    level = f"{100 * (1 - found._alpha):g}% interval"
    for ends, label, opacity in ((lower, upper), "bounds", 0.55), ((low, high), level, 0.18):
        style: dict[str, Any] = {"color": BLUE, "alpha": opacity, "label": label}
        if len(ratios) > 1:
            ax.fill_between(ratios, *ends, lw=0, **style)
        else:
            ax.vlines(ratios, *ends, lw=12, **style)
    ax.plot(ratios, np.column_stack([lower, upper]), ".-", color=BLUE, lw=1, ms=4)


def _breakdown(found: Ranges, term: str, ax: Axes) -> None:
    if np.isinf(found.table["lower"][found.table["term"] == term]).any():
        return
    ax.axhline(0, color=GREY, lw=0.6)
    marks = ("sign", ORANGE), ("significance", "white")
    for kind, face in marks:
        ratio = found.breakdown.loc[term, kind]
        if found._ratios[0] < ratio <= found._ratios[-1]:
            ax.plot(ratio, 0, "o", color=ORANGE, mfc=face, ms=6, label=f"{kind} lost")
