"""Find the table in a worksheet or in delimited text, and keep the line number of each row.

The csv module splits text, because pandas pads a short row without complaint and does not report
line numbers.
"""

import csv
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import compress, islice
from typing import Any

import numpy as np
import pandas as pd

from .cells import clean_text, parse_number

#: A row's first line in the file, counted from 1, and its cells.
Row = tuple[int, list[Any]]

#: The separator and the decimal mark are inferred from this many first rows.
SAMPLE_ROWS = 200
#: The header is sought among this many first rows.
_HEADER_ROWS = 100
#: A cell of tab-separated text that lies wholly within quotes.
_QUOTED_TSV_CELL = re.compile(r'(?<![^\t\n]) *"(?:[^"]++|"")*+" *(?![^\t\n])')


def name_key(name: object) -> str:
    """Return a column's name without case, spaces, underscores or hyphens, for matching."""
    return re.sub(r"[ _-]", "", clean_text(name).casefold())


class Grid(ABC):
    """Rows of cells that hold a table: optional titles, then a header, then the data rows.

    The header is the row that names the most of the `wanted` columns.
    """

    def __init__(self, wanted: Collection[str]) -> None:
        filled_rows = (row for row in self._rows() if not _is_blank(row[1]))
        sample = list(islice(filled_rows, SAMPLE_ROWS)) or [(0, [""])]
        top_rows = [cells for _, cells in sample[:_HEADER_ROWS]]
        position, self.n_wanted = _find_header(top_rows, wanted)
        self._titles = top_rows[:position]
        self.header_line, self._header = sample[position]
        self._first_rows = [cells for _, cells in sample[position + 1 :]]
        #: The name of each column as typed, or "" if it has none.
        self.names = list(map(str, self._header))
        if self._header_omits_row_names():
            self.names.insert(0, "")

    @abstractmethod
    def _rows(self, checked: bool = False) -> Iterator[Row]:
        """Yield every row. If `checked`, a row that has swallowed others is an error."""

    def cells(self, is_read: list[bool], n_rows: int | None = None) -> pd.DataFrame:
        """Return the columns that `is_read` marks, as typed, with rows indexed by line number."""
        lines: list[int] = []
        cells: list[Any] = []  # a list for each row would keep the garbage collector busy
        for line, row in self._rows(checked=True):
            if len(lines) == n_rows:
                break
            if line > self.header_line and not _is_blank(row):
                lines.append(line)
                cells += compress(self._one_cell_per_column(line, row), is_read)
        table = np.fromiter(cells, object, len(cells)).reshape(len(lines), sum(is_read))
        return pd.DataFrame(table, np.array(lines), list(compress(self.names, is_read)), object)

    def check_header(self) -> None:
        """Raise an error if the header is missing, or lies among the data rows."""
        if all(re.fullmatch(r"[-+\d.,eE]*\d|", clean_text(name)) for name in self.names):
            raise ValueError("It is empty, or has numbers for column names. Give it a header.")
        n_like_data = sum(
            len(cells) == len(self._header) > 1
            and all(map(clean_text, cells))
            and any(map(parse_number, cells))
            for cells in self._titles
        )
        if n_like_data > 2:
            raise ValueError(
                f"It has rows above its header, in line {self.header_line}. "
                "Move the header to the top."
            )

    def _header_omits_row_names(self) -> bool:
        """Return whether each row starts with a distinct extra cell, as in R's write.table."""
        n_cells = len(self._header) + 1
        row_names = {cells[0] for cells in self._first_rows if len(cells) == n_cells}
        uses_last_cell = any(clean_text(cells[-1]) for cells in self._first_rows)
        return uses_last_cell and len(row_names) == len(self._first_rows)

    @cached_property
    def _min_cells(self) -> int:
        """The number of cells that a row needs in order to reach the last named column."""
        return max(j + 1 for j, name in enumerate(self.names) if clean_text(name))

    def _one_cell_per_column(self, line: int, cells: list[Any]) -> list[Any]:
        """Add or remove empty cells at the end of a row. Any other wrong length is an error."""
        n_columns = len(self.names)
        if len(cells) == n_columns:
            return cells
        if len(cells) < self._min_cells or any(map(clean_text, cells[n_columns:])):
            raise ValueError(
                f"Line {line} has {len(cells)} cells, but the header in line {self.header_line} "
                f"has {len(self._header)}. Correct or delete that line, or check --sep."
            )
        return cells[:n_columns] + [""] * (n_columns - len(cells))


class Worksheet(Grid):
    """One sheet of a workbook."""

    def __init__(self, rows: list[list[Any]], wanted: Collection[str]) -> None:
        self._sheet = rows
        super().__init__(wanted)

    def _rows(self, checked: bool = False) -> Iterator[Row]:
        return enumerate(self._sheet, 1)


class DelimitedText(Grid):
    """Text whose cells are separated by the character `sep`, and its lines by line feeds."""

    def __init__(self, text: str, wanted: Collection[str], sep: str) -> None:
        self.sep = sep
        self._lines = [line.strip() if sep == " " else line for line in text.split("\n")]
        # Between tabs, a quote is an ordinary character unless some cell is wholly quoted.
        uses_quotes = '"' in text and (sep != "\t" or _QUOTED_TSV_CELL.search(text))
        self._dialect: dict[str, Any] = {
            "delimiter": sep,
            "quoting": csv.QUOTE_MINIMAL if uses_quotes else csv.QUOTE_NONE,
            # Spaces after a separator are kept as typed, unless they would hide an opening quote.
            "skipinitialspace": sep == " " or f'{sep} "' in text,
        }
        csv.field_size_limit(2**31 - 1)
        super().__init__(wanted)

    def separator_score(self) -> tuple[int, bool, float, int]:
        """Return a sort key that is largest for the separator that best explains the text."""
        widths = list(map(len, [self._header, *self._first_rows]))
        share_of_commonest_width = max(Counter(widths).values()) / len(widths)
        # Spaces split any prose, so splitting the header is no evidence for them.
        splits_header = self.sep != " " and sum(bool(name_key(name)) for name in self.names) > 1
        return self.n_wanted, splits_header, round(share_of_commonest_width, 1), -self.header_line

    def _rows(self, checked: bool = False) -> Iterator[Row]:
        reader = csv.reader((line + "\n" for line in self._lines), **self._dialect)
        line = 1
        for cells in reader:
            if checked and reader.line_num > line:
                self._check_quotes(line, reader.line_num, len(cells))
            yield line, cells
            line = reader.line_num + 1

    def _check_quotes(self, first_line: int, last_line: int, n_cells: int) -> None:
        """Raise an error if a row spans several lines that look like rows of their own."""
        lines = [line for line in self._lines[first_line - 1 : last_line] if line.strip()]
        if len(lines) < 2:
            return
        n_separators = min(self._min_cells, len(self._header)) - 1
        is_full = [line.count(self.sep) >= n_separators for line in lines]
        look_like_rows = (is_full[0] and is_full[-1]) or sum(is_full) > len(lines) * 2 / 3
        # The quoted text is prose if a space follows every separator within it.
        n_unspaced = sum(line.count(self.sep) - line.count(self.sep + " ") for line in lines)
        is_prose = 0 < n_unspaced == n_cells - 1
        if look_like_rows and not is_prose:
            raise ValueError(f"Line {first_line} has a stray quote. Delete or close it.")


def _is_blank(cells: list[Any]) -> bool:
    return not any(map(str.strip, map(str, cells)))


def _find_header(rows: list[list[Any]], wanted: Collection[str]) -> tuple[int, int]:
    """Return the position of the header among `rows`, and how many `wanted` columns it names.

    Of the rows with the most wanted names, the header is the first with the most non-empty cells.
    An earlier row with one such cell fewer is preferred if it could be a header that leaves the
    cell above the row names empty, or omits it.
    """
    wanted_keys = set(map(name_key, wanted))
    keys_by_row = [list(filter(None, map(name_key, cells))) for cells in rows]
    scores = [(len(wanted_keys.intersection(keys)), len(keys)) for keys in keys_by_row]
    n_wanted, n_filled = max(scores)
    best = scores.index((n_wanted, n_filled))
    for position, cells in enumerate(rows[:best]):
        first_is_empty = not clean_text(cells[0])
        first_is_omitted = n_wanted > 0 and len(cells) == n_filled - 1 > 1
        if scores[position] == (n_wanted, n_filled - 1) and (first_is_empty or first_is_omitted):
            return position, n_wanted
    return best, n_wanted
