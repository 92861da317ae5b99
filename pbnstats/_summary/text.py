"""Rendering and escaping of tables as plain text, Markdown, HTML and LaTeX."""

from __future__ import annotations

import html
import re
from collections.abc import Sequence
from typing import TypeAlias

from . import tex

#: Rows of cells. The first row is the header, and each row's first cell names it.
Table: TypeAlias = tuple[tuple[str, ...], ...]

#: A character that Markdown would take for markup.
_MARKUP = re.compile(r"([\\`*_\[\]|$~])")
_LABEL = re.compile(r"[A-Za-z0-9:._/+-]+")
#: A hyphen that is the minus sign of a number.
_SIGN = re.compile(r"(?<![^\s}])-(?=\d)")
_LINE_END = re.compile(r"\r\n?|\n")


class Bold(str):
    """A table cell in bold type. In plain text it gets an asterisk."""


def latex(text: str) -> str:
    """Escape text for LaTeX."""
    escaped = tex.escape(text)
    return rf"\textbf{{{escaped}}}" if isinstance(text, Bold) else escaped


def markdown(text: str) -> str:
    """Escape text for Markdown."""
    escaped = _MARKUP.sub(r"\\\1", text)
    escaped = _LINE_END.sub(" ", html.escape(escaped, quote=False))
    return f"**{escaped}**" if isinstance(text, Bold) else escaped


def text_table(table: Table) -> list[str]:
    """Return a table's lines of plain text: the first column aligned left, the others right."""
    columns = []
    for position, cells in enumerate(zip(*table, strict=True)):
        # Beside asterisks, the other cells get a space so that the digits stay aligned.
        padding = " " if any(isinstance(cell, Bold) for cell in cells) else ""
        marked = [cell + ("*" if isinstance(cell, Bold) else padding) for cell in cells]
        width = max(map(len, marked))
        align = str.ljust if position == 0 else str.rjust
        columns.append([align(cell, width) for cell in marked])
    return ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]


def markdown_table(table: Table) -> str:
    """Return a Markdown pipe table."""
    header, *body = (f"| {' | '.join(map(markdown, row))} |" for row in table)
    alignment = "|:--" + "|--:" * (len(table[0]) - 1) + "|"
    return "\n".join([header, alignment, *body])


def _html_cell(cell: str) -> str:
    escaped = html.escape(cell)
    return f"<b>{escaped}</b>" if isinstance(cell, Bold) else escaped


def html_row(cells: Sequence[str], header: bool = False, align: str = "right") -> str:
    """Return one row of an HTML table."""
    tag = "th" if header else "td"
    first, *rest = map(_html_cell, cells)
    others = "".join(f'<{tag} style="text-align:{align}">{cell}</{tag}>' for cell in rest)
    return f'<tr><th style="text-align:left">{first}</th>{others}</tr>'


def html_table(table: Table) -> str:
    """Return an HTML table."""
    head = f"<table><thead>{html_row(table[0], header=True)}</thead><tbody>"
    return "\n".join([head, *map(html_row, table[1:]), "</tbody></table>"])


def latex_row(cells: Sequence[str]) -> str:
    """Return one row of a LaTeX tabular."""
    return " & ".join(map(latex, cells)) + r" \\"


def latex_table(table: Table) -> str:
    """Return a LaTeX tabular."""
    header, *body = map(latex_row, table)
    alignment = "l" + "r" * (len(table[0]) - 1)
    begin = r"\par\medskip\begin{tabular}{" + alignment + "}"
    return "\n".join([begin, r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}"])


def latex_float(
    tables: Sequence[Table], caption: str, label: str | None, footer: list[str], style: str = ""
) -> str:
    """Return a LaTeX table float, with the `footer` in small type. `style` is raw LaTeX."""
    if not isinstance(caption, str):
        raise TypeError(f"caption must be text, not {caption!r}.")
    if label is not None and not (isinstance(label, str) and _LABEL.fullmatch(label)):
        raise ValueError(
            f"label must be of letters, digits and :._/+- only, such as 'tab:fit'; got {label!r}."
        )
    return "\n".join(
        [
            r"\begin{table}[htbp]\centering" + style,
            rf"\caption{{{latex(caption)}}}" + ("" if label is None else rf"\label{{{label}}}"),
            *(_SIGN.sub("$-$", latex_table(table)) for table in tables),
            r"\par\medskip\begin{minipage}{\linewidth}\footnotesize",
            *(rf"{latex(paragraph)}\par" for paragraph in footer),
            r"\end{minipage}",
            r"\end{table}",
        ]
    )
