"""Text on a plot."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

#: In points: the type's size, a character's mean width, a line's height, and the gap above.
_SIZE = 7.5
_CHARACTER = 4.3
_LINE = 9.5
_GAP = 6
_POINTS_PER_INCH = 72
_LEAST_CHARACTERS = 40


def plain(text: object) -> str:
    """Keep matplotlib from reading a name as mathematics."""
    return str(text).replace("$", r"\$")


def caption(ax: Axes, notes: Sequence[str], enlarge: bool) -> Axes:
    """Write any notes under the plot. With `enlarge` the figure grows; else the plot shrinks."""
    if not notes:
        return ax
    points_per_pixel = _POINTS_PER_INCH / ax.figure.dpi
    width = max(int(ax.bbox.width * points_per_pixel / _CHARACTER), _LEAST_CHARACTERS)
    lines = [line for note in notes for line in textwrap.wrap(note, width, break_on_hyphens=False)]
    ax.annotate(
        plain("\n".join(lines)),
        (0, 0),
        (0, -_GAP),
        xycoords=("axes fraction", ax.xaxis.label),
        textcoords="offset points",
        va="top",
        fontsize=_SIZE,
        color="#A33A00",
        annotation_clip=False,
    )
    height = _GAP + _LINE * len(lines)
    figure = ax.figure
    if enlarge and isinstance(figure, Figure):
        figure.set_figheight(figure.get_figheight() + height / _POINTS_PER_INCH)
    elif figure.get_layout_engine() is None:  # nothing else will make room
        box = ax.get_position()
        taken = box.height * min(height / (ax.bbox.height * points_per_pixel), 0.5)
        ax.set_position((box.x0, box.y0 + taken, box.width, box.height - taken))
        ax.set_in_layout(True)
    return ax
