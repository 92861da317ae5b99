"""Lay out tables, showing any text as itself in Markdown, HTML, LaTeX and CSV."""

from __future__ import annotations

import csv
import html
import io
import re
from collections.abc import Sequence
from typing import TypeAlias

#: Rows of cells. The first row is the header, and each row's first cell names it.
Table: TypeAlias = tuple[tuple[str, ...], ...]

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


class Bold(str):
    """A cell that stands out; in plain text it gets an asterisk."""


def latex(text: str) -> str:
    """Escape text for LaTeX."""
    escaped = re.sub("σ̃|.", lambda found: _LATEX.get(found[0], found[0]), text, flags=re.DOTALL)
    return rf"\textbf{{{escaped}}}" if isinstance(text, Bold) else escaped


def markdown(text: str) -> str:
    """Escape text for Markdown."""
    escaped = html.escape(re.sub(r"([\\`*_\[\]|$~])", r"\\\1", text), quote=False).replace(
        "\n", " "
    )
    return f"**{escaped}**" if isinstance(text, Bold) else escaped


def text_table(table: Table) -> list[str]:
    """Return aligned lines: the first column to the left, the others to the right."""
    columns = []
    for j, cells in enumerate(zip(*table, strict=True)):
        gap = " " * any(isinstance(cell, Bold) for cell in cells)
        marked = [cell + ("*" if isinstance(cell, Bold) else gap) for cell in cells]
        width = max(map(len, marked))
        columns.append([cell.rjust(width) if j else cell.ljust(width) for cell in marked])
    return ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]


def markdown_table(table: Table) -> str:
    """Return a pipe table."""
    header, *body = (f"| {' | '.join(map(markdown, row))} |" for row in table)
    return "\n".join([header, "|:--" + "|--:" * (len(table[0]) - 1) + "|", *body])


def html_row(cells: Sequence[str], header: bool = False, align: str = "right") -> str:
    """Return one row of an HTML table."""
    tag = "th" if header else "td"
    first, *rest = (
        f"<b>{html.escape(c)}</b>" if isinstance(c, Bold) else html.escape(c) for c in cells
    )
    others = "".join(f'<{tag} style="text-align:{align}">{cell}</{tag}>' for cell in rest)
    return f'<tr><th style="text-align:left">{first}</th>{others}</tr>'


def html_table(table: Table) -> str:
    """Return an HTML table."""
    head = f"<table><thead>{html_row(table[0], header=True)}</thead><tbody>"
    return "\n".join([head, *map(html_row, table[1:]), "</tbody></table>"])


def latex_row(cells: Sequence[str]) -> str:
    """Return one line of a tabular."""
    return " & ".join(map(latex, cells)) + r" \\"


def latex_table(table: Table) -> str:
    """Return a tabular."""
    header, *body = map(latex_row, table)
    begin = rf"\par\medskip\begin{{tabular}}{{l{'r' * (len(table[0]) - 1)}}}"
    return "\n".join([begin, r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}"])


def csv_table(table: Table) -> str:
    """Return CSV in which no cell is a formula to a spreadsheet."""
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows([map(_inert, row) for row in table])
    return buffer.getvalue()


def _inert(cell: str) -> str:
    is_number = re.fullmatch(r"[+-]?[\d.]+(e[+-]?\d+)?", cell)
    return f"'{cell}" if cell.lstrip().startswith(tuple("=+-@")) and not is_number else cell
