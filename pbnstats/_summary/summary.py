"""The `Summary` class: a title, header rows, tables and notes, rendered in several formats."""

from __future__ import annotations

import html
import textwrap
from dataclasses import dataclass, replace

from .._diagnostics.note import DetailRow, Note, Severity, at_least, texts
from .._utils import options
from . import spreadsheet, text
from .noted import printable

#: The width of plain text, unless a table is wider.
_WIDTH = 78


@dataclass(frozen=True, repr=False)
class Summary:
    """A printable summary of a result, with exports. A notebook shows it as HTML.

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
    _summary_rows: tuple[tuple[str, str], ...]
    _tables: tuple[text.Table, ...]
    _notes: tuple[Note, ...]
    #: Whether the LaTeX is always a floating table, with the notes' footnotes under it.
    _always_floats: bool = False

    @property
    def notes(self) -> tuple[str, ...]:
        """The notes printed under the table."""
        return tuple(texts(self._notes))

    def as_text(self) -> str:
        """Return the summary as plain text."""
        tables = [text.text_table(table) for table in self._tables]
        width = max([_WIDTH, *(len(line) for table in tables for line in table)])
        lines = [self._title, "=" * width]

        indent = max(len(f"{name}:  ") for name, _ in self._summary_rows)
        for name, value in self._summary_rows:
            heading = f"{name}:".ljust(indent)
            lines += _wrap(value, width, heading, indent)
        for table in tables:
            lines += ["-" * width, *table]
        lines.append("=" * width)

        if self.notes:
            lines.append("Notes:")
        for number, note in enumerate(self.notes, 1):
            lines += _wrap(note, width, f"[{number}] ", indent=len("[1] "))
        return "\n".join(lines)

    def as_markdown(self) -> str:
        """Return the summary as Markdown."""
        escape = text.markdown
        summary_rows = [f"- {escape(name)}: {escape(value)}" for name, value in self._summary_rows]
        notes = [f"{number}. {escape(note)}" for number, note in enumerate(self.notes, 1)]
        parts = [
            f"### {escape(self._title)}",
            "\n".join(summary_rows),
            *map(text.markdown_table, self._tables),
            "\n".join(notes),
        ]
        return "\n\n".join(part for part in parts if part)

    def as_html(self) -> str:
        """Return the summary as an HTML fragment."""
        return "\n".join(
            [
                # These classes keep a notebook from reading dollar signs as mathematics.
                '<div class="pbnstats tex2jax_ignore mathjax_ignore">',
                f"<table><caption>{html.escape(self._title)}</caption>",
                *(text.html_row(row, align="left") for row in self._summary_rows),
                "</table>",
                *map(text.html_table, self._tables),
                "<ol>",
                *(f"<li>{html.escape(note)}</li>" for note in self.notes),
                "</ol></div>",
            ]
        )

    def as_latex(self, *, caption: str | None = None, label: str | None = None) -> str:
        """Return the summary as LaTeX that needs no package.

        Under pdfLaTeX, a character that the document has no font for shows as its code point.

        Parameters
        ----------
        caption : str, optional
            Plain text. With this or a `label` the result is a floating table, as for a journal,
            with the header rows and notes in small type below it. The summary of a comparison is
            always a floating table, and leaves out the warnings that its methods gave.
        label : str, optional
            The name to refer to it by, such as "tab:fit".
        """
        summary_rows = "; ".join(f"{name}: {value}" for name, value in self._summary_rows)
        if self._always_floats:
            footnotes = (n.text if n.footnote is None else n.footnote for n in self._notes)
            footer = [f"{summary_rows}.", *filter(None, footnotes)]
            return text.paginate(self._tables, caption or self._title, label, footer)
        if caption is not None or label is not None:
            footer = [f"{self._title}. {summary_rows}.", *self.notes]
            return text.latex_float(self._tables, caption or self._title, label, footer)
        lines = [
            r"\begin{center}",
            rf"\textbf{{{text.latex(self._title)}}}\par\medskip",
            r"\begin{tabular}{lp{0.6\linewidth}}",
            *map(text.latex_row, self._summary_rows),
            r"\end{tabular}",
            *map(text.latex_table, self._tables),
            r"\end{center}",
        ]
        if self.notes:
            items = [rf"\item {text.latex(note)}" for note in self.notes]
            lines += [r"\begin{enumerate}\small", *items, r"\end{enumerate}"]
        return "\n".join(lines)

    def as_csv(self) -> str:
        """Return the main table as CSV. Text that a spreadsheet would run gets a leading quote."""
        table = self._tables[0] if self._tables else (("", "value"), *self._summary_rows)
        return spreadsheet.as_csv(table).text

    def __repr__(self) -> str:
        return printable(self.as_text())

    def _repr_html_(self) -> str:
        return self.as_html()


def shown(summary: Summary, verbose: bool) -> Summary:
    """Return the summary whole if `verbose`, and otherwise without its technical rows and notes."""
    if options.flag("verbose", verbose):
        return summary
    rows = tuple(row for row in summary._summary_rows if not isinstance(row, DetailRow))
    return replace(summary, _summary_rows=rows, _notes=at_least(summary._notes, Severity.INFO))


def _wrap(paragraph: str, width: int, heading: str, indent: int) -> list[str]:
    return textwrap.wrap(
        paragraph,
        width,
        initial_indent=heading,
        subsequent_indent=" " * indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
