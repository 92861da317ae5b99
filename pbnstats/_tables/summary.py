"""A summary is a title, facts, a table and notes; this prints it in each format."""

from __future__ import annotations

import html
import sys
import textwrap
from dataclasses import dataclass

from .text import csv_table, html_row, latex, latex_row, text_table

_WIDTH = 78
_ASCII = {"σ̃": "sigma", "σ": "sigma", "π": "pi", "ρ": "rho", "φ": "phi", "±": "+/-"}


@dataclass(frozen=True, repr=False)
class Summary:
    """A printable account of a result. It shows itself as HTML in a notebook.

    Attributes
    ----------
    notes : tuple of str
        The cautions printed under the table.

    Examples
    --------
    >>> import pbnstats as pb
    >>> summary = pb.pn("label ~ x1 + x2", pb.datasets.make_situation(1).train).summary()
    >>> summary.as_text().splitlines()[0]
    'PN classification'
    >>> "tabular" in summary.as_latex()
    True
    """

    _title: str
    _facts: tuple[tuple[str, str], ...]
    _table: tuple[tuple[str, ...], ...]
    notes: tuple[str, ...]

    def as_text(self) -> str:
        """Return the summary as plain text."""
        header, *body = text_table(self._table)
        width = max(_WIDTH, len(header))
        indent = max(len(name) for name, _ in self._facts) + 3
        lines = [self._title, "=" * width]
        for name, value in self._facts:
            lines += _wrap(value, width, f"{name}:".ljust(indent + name.count("\u0303")), indent)
        lines += ["-" * width, header, *body, "=" * width]
        if self.notes:
            lines.append("Notes:")
        for number, note in enumerate(self.notes, 1):
            lines += _wrap(note, width, f"[{number}] ", 4)
        return "\n".join(lines)

    def as_html(self) -> str:
        """Return the summary as an HTML fragment."""
        return "\n".join(
            [
                # These classes keep a notebook from reading dollar signs as mathematics.
                '<div class="pbnstats tex2jax_ignore mathjax_ignore">',
                f"<table><caption>{html.escape(self._title)}</caption>",
                *(html_row(fact, align="left") for fact in self._facts),
                f"</table>\n<table><thead>{html_row(self._table[0], header=True)}</thead><tbody>",
                *map(html_row, self._table[1:]),
                "</tbody></table>\n<ol>",
                *(f"<li>{html.escape(note)}</li>" for note in self.notes),
                "</ol></div>",
            ]
        )

    def as_latex(self) -> str:
        """Return the summary as LaTeX that needs no package."""
        header, *body = map(latex_row, self._table)
        notes = [rf"\item {latex(note)}" for note in self.notes]
        return "\n".join(
            [
                r"\begin{center}",
                rf"\textbf{{{latex(self._title)}}}\par\medskip",
                r"\begin{tabular}{lp{0.6\linewidth}}",
                *map(latex_row, self._facts),
                r"\end{tabular}\par\medskip",
                rf"\begin{{tabular}}{{l{'r' * (len(self._table[0]) - 1)}}}",
                *[r"\hline", header, r"\hline", *body, r"\hline"],
                r"\end{tabular}",
                r"\end{center}",
                *([r"\begin{enumerate}\small", *notes, r"\end{enumerate}"] if notes else []),
            ]
        )

    def as_csv(self) -> str:
        """Return the table as CSV. Text that a spreadsheet would run gets a leading quote."""
        return csv_table(self._table)

    def __repr__(self) -> str:
        text = self.as_text()
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        try:
            text.encode(encoding)
        except UnicodeEncodeError:  # as when Windows sends output to a file
            for symbol, name in _ASCII.items():
                text = text.replace(symbol, name)
            text = text.encode(encoding, "backslashreplace").decode(encoding)
        return text

    def _repr_html_(self) -> str:
        return self.as_html()


def _wrap(text: str, width: int, first: str, indent: int) -> list[str]:
    return textwrap.wrap(
        text,
        width,
        initial_indent=first,
        subsequent_indent=" " * indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
