"""Pagination of LaTeX table floats that are too wide or too long for a page."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from . import text
from .text import Table

#: The capacity of a page of the article class in small type, in characters and in rows.
_PAGE_WIDTH = 78
_PAGE_ROWS = 52
#: The gap between columns, in characters; the height of a table's rules and gap, in rows.
_COLUMN_GAP = 2
_TABLE_GAP = 1
_SMALL_TYPE = r"\footnotesize\setlength{\tabcolsep}{4pt}"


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

    floats = [
        text.latex_float(pages[0], caption, label, footer if len(pages) == 1 else [], _SMALL_TYPE)
    ]
    for number, page in enumerate(pages[1:], 2):
        notes = footer if number == len(pages) else []
        floats.append(r"\addtocounter{table}{-1}")
        floats.append(text.latex_float(page, f"{caption} (continued)", None, notes, _SMALL_TYPE))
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
