"""The package's CSV writer, which escapes cells that a spreadsheet would run as formulas."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any, NamedTuple

_FORMULA = re.compile(
    r"""
    (?!\s*[-+] [\d\s.,]*+ (e[-+]?\d+|%|inf)? \s*\Z)  # not a number, or a sign alone,
    (?!\s*- \w+ \s*\Z)                              # nor an ID such as -A12, which has no operator,
    \s*[-+=@＋－＝＠]                               # but any other text that starts so
    """,
    re.VERBOSE | re.IGNORECASE,
)
#: The csv module quotes a cell for these characters only if it is told that they end a line.
_LINE_ENDS = "\r\n"


class CSV(NamedTuple):
    """The text of a CSV file, and the number of cells that were escaped."""

    text: str
    n_escaped: int


def as_csv(rows: Iterable[Iterable[Any]], separator: str = ",") -> CSV:
    """Return the rows as CSV, with a leading quote on text that a spreadsheet would run."""
    records: list[str] = []
    sink = SimpleNamespace(write=records.append)
    writer = csv.writer(sink, delimiter=separator, lineterminator=_LINE_ENDS)
    n_escaped = 0
    for row in rows:
        cells = list(row)
        for j, cell in enumerate(cells):
            if isinstance(cell, str) and _FORMULA.match(cell):
                cells[j] = f"'{cell}"
                n_escaped += 1
        writer.writerow(cells)
    return CSV("".join(record.removesuffix(_LINE_ENDS) + "\n" for record in records), n_escaped)
