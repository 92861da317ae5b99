"""Captions that print notes under a plot."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .._diagnostics.note import Note, texts

#: In points: the font size, a character's mean width, a line's height, and the gap above a caption.
_FONT_SIZE = 7.5
_CHARACTER_WIDTH = 4.3
_LINE_HEIGHT = 9.5
_GAP = 6
_POINTS_PER_INCH = 72
_MIN_CHARACTERS = 40
_COLOUR = "#A33A00"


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
