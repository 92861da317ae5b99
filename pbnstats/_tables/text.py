"""Show any text as itself in HTML, LaTeX and CSV, and lay out tables of such text."""

from __future__ import annotations

import csv
import html
import io
import re
from collections.abc import Sequence
from typing import TypeAlias

Rows: TypeAlias = Sequence[Sequence[str]]

_LATEX = {
    **{char: "\\" + char for char in "&%$#_{}"},
    **{char: f"{{{char}}}" for char in "[]*"},  # after \\ these would be read as its options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "\n": " ",
    "π": r"$\pi$",
    "ρ": r"$\rho$",
    "φ": r"$\phi$",
    "σ": r"$\sigma$",
    "σ̃": r"$\tilde\sigma$",
    "±": r"$\pm$",
}


def latex(text: str) -> str:
    """Escape text for LaTeX."""
    return re.sub("σ̃|.", lambda found: _LATEX.get(found[0], found[0]), text, flags=re.DOTALL)


def text_table(rows: Rows) -> list[str]:
    """Return aligned lines: the first column to the left, the others to the right."""
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in rows
    ]


def html_row(cells: Sequence[str], header: bool = False, align: str = "right") -> str:
    """Return a table row whose first cell names it."""
    tag = "th" if header else "td"
    first, *rest = map(html.escape, cells)
    others = "".join(f'<{tag} style="text-align:{align}">{cell}</{tag}>' for cell in rest)
    return f'<tr><th style="text-align:left">{first}</th>{others}</tr>'


def latex_row(cells: Sequence[str]) -> str:
    """Return one line of a tabular."""
    return " & ".join(map(latex, cells)) + r" \\"


def csv_table(rows: Rows) -> str:
    """Return CSV in which no cell is a formula to a spreadsheet."""
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows([map(_inert, row) for row in rows])
    return buffer.getvalue()


def _inert(cell: str) -> str:
    is_number = re.fullmatch(r"[+-]?[\d.]+(e[+-]?\d+)?", cell)
    return f"'{cell}" if cell.lstrip().startswith(tuple("=+-@")) and not is_number else cell
