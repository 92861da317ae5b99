"""Render tables, with any user's text escaped, as plain text, Markdown, HTML and LaTeX."""

from __future__ import annotations

import functools
import html
import re
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

#: The LaTeX for special characters and for this package's symbols.
_ESCAPES = {
    **{char: "\\" + char for char in "&%$#_{}"},
    **{char: f"{{{char}}}" for char in "[]*"},  # after \\ these would be read as its options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",  # after ! or ? it would form an inverted mark
    '"': r"\texttt{\symbol{34}}",  # the other fonts have only curly quotes
    "π": r"$\pi$",
    "ρ": r"$\rho$",
    "φ": r"$\phi$",
    "σ̃": r"$\tilde\sigma$",
    "σ": r"$\sigma$",
    "±": r"$\pm$",
    "†": r"$\dagger$",
}
#: The characters whose spelling in pylatexenc needs no package. About half of its others do.
_NO_PACKAGE = re.compile(
    "(?![ŉΐ‑‵])"
    "[\u00a0-\u0192\u0386-\u03d1ϕϖϱϵʼ"  # Latin and Greek
    "\u2000-\u20b1℃℉ℓ№™ℏ"  # punctuation, superscripts, subscripts, currencies and units
    "←-↙⇐-⇕∀∂∃∆-∍∏-∓∕∗-∞∠∣∥∧-∫∼≃≅≈≠-≥≪≫⊂-⊇⊕-⊙⊥⋅⋯△○]"
)
#: The characters among these that need the font encoding T1, which LaTeX always defines.
_IN_T1 = "«»ÐÞðþĄąĐđĘęĮįŊŋŲų‚„‹›"
#: The letters of the font encoding T2A, which a Cyrillic document loads.
_IN_T2A = re.compile("[\u0401-\u040c\u040e-\u044f\u0451-\u045c\u045e\u045fҐґ]")
#: Rows of cells. The first row is the header, and each row's first cell names it.
Table: TypeAlias = tuple[tuple[str, ...], ...]
#: A character that Markdown would take for markup.
_MARKUP = re.compile(r"([\\`*_\[\]|$~])")
_LABEL = re.compile(r"[A-Za-z0-9:._/+-]+")
#: A hyphen that is the minus sign of a number.
_SIGN = re.compile(r"(?<![^\s}])-(?=\d)")
_LINE_END = re.compile(r"\r\n?|\n")
#: The capacity of a page of the article class in small type, in characters and in rows.
_PAGE_WIDTH = 78
_PAGE_ROWS = 52
#: The gap between columns, in characters; the height of a table's rules and gap, in rows.
_COLUMN_GAP = 2
_TABLE_GAP = 1
_SMALL_TYPE = r"\footnotesize\setlength{\tabcolsep}{4pt}"


def escape(text: str) -> str:
    """Return LaTeX that typesets `text` literally."""
    return _encoder()(text)


@functools.cache
def _encoder() -> Callable[[str], str]:
    from pylatexenc import latexencode  # type: ignore[import-untyped]

    known = latexencode.get_builtin_uni2latex_dict()
    spellings = {code: known[code] for code in known if _NO_PACKAGE.match(chr(code))}
    for char in _IN_T1:
        spellings[ord(char)] = _in_encoding("T1", known[ord(char)])
    for code in known:
        if _IN_T2A.match(chr(code)):
            loaded, otherwise = _in_encoding("T2A", known[code]), _by_code_point(chr(code))
            spellings[code] = rf"{{\ifcsname T@T2A\endcsname{loaded}\else{otherwise}\fi}}"
    regex_rules = [
        (re.compile(re.escape(char)), lambda match: _ESCAPES[match[0]]) for char in _ESCAPES
    ]
    regex_rules.append((re.compile(r"[\x00-\x1f\x7f]"), lambda match: " "))
    regex_rules.append((re.compile("-(?=-)"), lambda match: "-{}"))  # two hyphens would make a dash
    rule = latexencode.UnicodeToLatexConversionRule
    return latexencode.UnicodeToLatexEncoder(
        conversion_rules=[
            rule(latexencode.RULE_REGEX, regex_rules),
            rule(latexencode.RULE_DICT, spellings),
        ],
        unknown_char_policy=_by_code_point,
        unknown_char_warning=False,
    ).unicode_to_latex


def _in_encoding(encoding: str, spelling: str) -> str:
    return rf"{{\fontencoding{{{encoding}}}\selectfont{spelling}}}"


def _by_code_point(char: str) -> str:
    """Return LaTeX for a character: itself in XeLaTeX or LuaLaTeX, its code point in pdfLaTeX."""
    code = f"{ord(char):04X}"
    return rf'{{\ifdefined\Umathchar\symbol{{"{code}}}\else[U+{code}]\fi}}'


class Bold(str):
    """A table cell in bold type. In plain text it gets an asterisk."""


class Indented(str):
    """A row's name that is set in from the margin, as a level is under its variable."""


def _indent(cell: str, space: str) -> str:
    return space if isinstance(cell, Indented) else ""


def latex(text: str) -> str:
    """Escape text for LaTeX."""
    escaped = _indent(text, r"\quad ") + escape(text)
    return rf"\textbf{{{escaped}}}" if isinstance(text, Bold) else escaped


def markdown(text: str) -> str:
    """Escape text for Markdown."""
    escaped = _MARKUP.sub(r"\\\1", text)
    escaped = _indent(text, "&emsp;") + _LINE_END.sub(" ", html.escape(escaped, quote=False))
    return f"**{escaped}**" if isinstance(text, Bold) else escaped


def text_table(table: Table) -> list[str]:
    """Return a table's lines of plain text: the first column aligned left, the others right."""
    columns = []
    for position, cells in enumerate(zip(*table, strict=True)):
        # Beside asterisks, the other cells get a space so that the digits stay aligned.
        padding = " " if any(isinstance(cell, Bold) for cell in cells) else ""
        marked = [
            _indent(cell, "  ") + cell + ("*" if isinstance(cell, Bold) else padding)
            for cell in cells
        ]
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
    escaped = _indent(cell, "&emsp;") + html.escape(cell)
    return f"<b>{escaped}</b>" if isinstance(cell, Bold) else escaped


def html_row(cells: Sequence[str], header: bool = False, align: str = "right") -> str:
    """Return one row of an HTML table."""
    tag = "th" if header else "td"
    first, *rest = map(_html_cell, cells)
    style = f"text-align:{align};padding-left:1em"
    others = "".join(f'<{tag} style="{style}">{cell}</{tag}>' for cell in rest)
    weight = ";font-weight:normal" if isinstance(cells[0], Indented) else ""
    return f'<tr><th style="text-align:left{weight}">{first}</th>{others}</tr>'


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


def paginate(tables: Sequence[Table], caption: str, label: str | None, footer: list[str]) -> str:
    """Return the tables as one LaTeX float, or as one float per page under the same number."""
    pages: list[list[Table]] = [[]]
    for table in tables:
        for block in (part for narrow in _split_columns(table) for part in _split_rows(narrow)):
            if _height([*pages[-1], block]) > _PAGE_ROWS:
                pages.append([])
            pages[-1].append(block)
    if _height(pages[-1]) + sum(1 + len(line) // _PAGE_WIDTH for line in footer) > _PAGE_ROWS:
        pages.append([])

    floats = [latex_float(pages[0], caption, label, footer if len(pages) == 1 else [], _SMALL_TYPE)]
    for number, page in enumerate(pages[1:], 2):
        notes = footer if number == len(pages) else []
        floats.append(r"\addtocounter{table}{-1}")
        floats.append(latex_float(page, f"{caption} (continued)", None, notes, _SMALL_TYPE))
    return "\n".join(floats)


def _height(tables: Sequence[Table]) -> int:
    return sum(len(table) + _TABLE_GAP for table in tables)


def _split_columns(table: Table) -> Iterator[Table]:
    """Split a table into the fewest even blocks of columns that fit, repeating the row names."""
    names, *columns = zip(*table, strict=True)
    widths = [max(map(len, column)) + _COLUMN_GAP for column in columns]
    available = _PAGE_WIDTH - max(map(len, names))
    for n_blocks in range(1, len(columns) + 1):
        size = -(-len(columns) // n_blocks)
        starts = range(0, len(columns), size)
        if all(sum(widths[start : start + size]) <= available for start in starts):
            break
    for start in starts:
        yield tuple(zip(names, *columns[start : start + size], strict=True))


def _split_rows(table: Table) -> Iterator[Table]:
    """Split a table into blocks of rows that fit a page, repeating the header."""
    header, *body = table
    size = _PAGE_ROWS - _TABLE_GAP - 1
    for start in range(0, len(body), size):
        yield (header, *body[start : start + size])
