"""A summary is a title, facts, tables and notes; this prints it in each format."""

from __future__ import annotations

import html
import sys
import textwrap
from dataclasses import dataclass

from . import text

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
    _tables: tuple[text.Table, ...]
    notes: tuple[str, ...]

    def as_text(self) -> str:
        """Return the summary as plain text."""
        tables = [text.text_table(table) for table in self._tables]
        width = max(_WIDTH, *(len(line) for table in tables for line in table))
        indent = max(len(name) for name, _ in self._facts) + 3
        lines = [self._title, "=" * width]
        for name, value in self._facts:
            lines += _wrap(value, width, f"{name}:".ljust(indent + name.count("\u0303")), indent)
        for table in tables:
            lines += ["-" * width, *table]
        lines += ["=" * width, *["Notes:"] * bool(self.notes)]
        for number, note in enumerate(self.notes, 1):
            lines += _wrap(note, width, f"[{number}] ", 4)
        return "\n".join(lines)

    def as_markdown(self) -> str:
        """Return the summary as Markdown."""
        escape = text.markdown
        parts = [
            f"### {escape(self._title)}",
            "\n".join(f"- {escape(name)}: {escape(value)}" for name, value in self._facts),
            *map(text.markdown_table, self._tables),
            "\n".join(f"{j}. {escape(note)}" for j, note in enumerate(self.notes, 1)),
        ]
        return "\n\n".join(filter(None, parts))

    def as_html(self) -> str:
        """Return the summary as an HTML fragment."""
        return "\n".join(
            [
                # These classes keep a notebook from reading dollar signs as mathematics.
                '<div class="pbnstats tex2jax_ignore mathjax_ignore">',
                f"<table><caption>{html.escape(self._title)}</caption>",
                *(text.html_row(fact, align="left") for fact in self._facts),
                "</table>",
                *map(text.html_table, self._tables),
                "<ol>",
                *(f"<li>{html.escape(note)}</li>" for note in self.notes),
                "</ol></div>",
            ]
        )

    def as_latex(self) -> str:
        """Return the summary as LaTeX that needs no package."""
        notes = [rf"\item {text.latex(note)}" for note in self.notes]
        return "\n".join(
            [
                r"\begin{center}",
                rf"\textbf{{{text.latex(self._title)}}}\par\medskip",
                r"\begin{tabular}{lp{0.6\linewidth}}",
                *map(text.latex_row, self._facts),
                r"\end{tabular}",
                *map(text.latex_table, self._tables),
                r"\end{center}",
                *([r"\begin{enumerate}\small", *notes, r"\end{enumerate}"] if notes else []),
            ]
        )

    def as_csv(self) -> str:
        """Return the main table as CSV. Text that a spreadsheet would run gets a leading quote."""
        return text.csv_table(self._tables[0])

    def __repr__(self) -> str:
        shown = self.as_text()
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        try:
            shown.encode(encoding)
        except UnicodeEncodeError:  # as when Windows sends output to a file
            for symbol, name in _ASCII.items():
                shown = shown.replace(symbol, name)
            shown = shown.encode(encoding, "backslashreplace").decode(encoding)
        return shown

    def _repr_html_(self) -> str:
        return self.as_html()


def _wrap(words: str, width: int, first: str, indent: int) -> list[str]:
    return textwrap.wrap(
        words,
        width,
        initial_indent=first,
        subsequent_indent=" " * indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
