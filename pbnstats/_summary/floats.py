"""Floating LaTeX tables that fit a page, however many methods and settings they have."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from . import text
from .text import Table

#: What a page of the article class holds in small type: characters across, and rows down.
_WIDTH = 78
_ROWS = 52
#: The gap between two columns, in characters; a table's rules and gap, in rows.
_COLUMN_GAP = 2
_TABLE_GAP = 1
_SMALL = r"\footnotesize\setlength{\tabcolsep}{4pt}"


def paged(tables: Sequence[Table], caption: str, label: str | None, below: list[str]) -> str:
    """Return one float; or, for tables that fill a page, several under one number."""
    pages: list[list[Table]] = [[]]
    for table in tables:
        for block in (part for narrow in _narrow(table) for part in _short(narrow)):
            if _height([*pages[-1], block]) > _ROWS:
                pages.append([])
            pages[-1].append(block)
    if _height(pages[-1]) + sum(1 + len(line) // _WIDTH for line in below) > _ROWS:
        pages.append([])

    floats = [text.latex_float(pages[0], caption, label, below if len(pages) == 1 else [], _SMALL)]
    for number, page in enumerate(pages[1:], 2):
        notes = below if number == len(pages) else []
        floats.append(r"\addtocounter{table}{-1}")
        floats.append(text.latex_float(page, f"{caption} (continued)", None, notes, _SMALL))
    return "\n".join(floats)


def _height(tables: Sequence[Table]) -> int:
    return sum(len(table) + _TABLE_GAP for table in tables)


def _narrow(table: Table) -> Iterator[Table]:
    """Yield the columns in as few even blocks as fit, each with the names of the rows."""
    names, *columns = zip(*table, strict=True)
    widths = [max(map(len, column)) + _COLUMN_GAP for column in columns]
    room = _WIDTH - max(map(len, names))
    for n_blocks in range(1, len(columns) + 1):
        size = -(-len(columns) // n_blocks)
        starts = range(0, len(columns), size)
        if all(sum(widths[start : start + size]) <= room for start in starts):
            break
    for start in starts:
        yield tuple(zip(names, *columns[start : start + size], strict=True))


def _short(table: Table) -> Iterator[Table]:
    """Yield the rows in blocks that fit a page, each with the header."""
    header, *body = table
    size = _ROWS - _TABLE_GAP - 1
    for start in range(0, len(body), size):
        yield (header, *body[start : start + size])
