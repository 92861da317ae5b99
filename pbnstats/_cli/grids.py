"""Find the table in a worksheet or in delimited text, and keep the line number of each row.

pandas reads text in which each line is one full row, several times faster than the csv module. It
reports no line numbers, so the csv module finds the header, and reads any other text.
"""

import contextlib
import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import pandas as pd

from .cells import clean_text, parse_number

#: The separator and the decimal mark are inferred from this many first rows.
SAMPLE_ROWS = 200
#: The header is sought among this many first rows.
_HEADER_ROWS = 100
#: Qualtrics repeats these names in its row of questions, as in "Response ID" below "ResponseId".
_QUALTRICS_NAMES = {"responseid", "startdate", "recordeddate"}
#: A cell of tab-separated text that lies wholly within quotes.
_QUOTED_TSV_CELL = re.compile(r'(?<![^\t\n]) *"(?:[^"]++|"")*+" *(?![^\t\n])')


def name_key(name: object) -> str:
    """Return a column's name without case, spaces, underscores or hyphens, for matching."""
    return re.sub(r"[ _-]", "", clean_text(name).casefold())


class Grid:
    """A worksheet's rows, which hold a table: optional titles, then a header, then the data rows.

    The header is the row that names the most of the `wanted` columns. The lines whose numbers are
    in one of the ranges `skip` count as empty.
    """

    def __init__(self, lines: list[Any], wanted: Collection[str], skip: Sequence[range]) -> None:
        for span in skip:
            lines = [line[:0] if n in span else line for n, line in enumerate(lines, 1)]
        self._lines = lines
        filled_rows = (row for row in self._rows() if not _is_blank(row[1]))
        sample = list(islice(filled_rows, SAMPLE_ROWS)) or [(0, [""])]
        numbers, rows = zip(*sample, strict=True)
        position, self.n_wanted = _find_header(rows[:_HEADER_ROWS], wanted)
        self._titles, self._header = rows[:position], rows[position]
        self.header_line = numbers[position]
        self.n_extra_headers = _count_qualtrics_headers(*rows[position : position + 3])
        first = position + self.n_extra_headers + 1
        self._first_rows, self._first_line = rows[first:], (*numbers, len(lines) + 1)[first]
        #: The name of each column as typed, or "" if it has none.
        self.names = list(map(str, self._header))
        if self._header_omits_row_names():
            self.names.insert(0, "")
        #: The number of cells that a row needs in order to reach the last named column.
        self._min_cells = max((j for j, n in enumerate(self.names, 1) if clean_text(n)), default=0)

    def read(
        self, names: Collection[str], n_rows: int | None = None, **floats: Any
    ) -> pd.DataFrame:
        """Return the columns with these `names` as typed, and index the rows by line number.

        `floats` are the options of `pandas.read_csv` for columns that may come back as floats.
        """
        at = [j for j, name in enumerate(self.names) if name in names]
        table = None if n_rows else self._read_at_once(at, floats)
        if table is None:
            rows = (row for row in self._rows(checked=True) if row[0] >= self._first_line)
            filled = islice((row for row in rows if not _is_blank(row[1])), n_rows)
            by_line = {line: tuple(self._one_cell_per_column(line, row)) for line, row in filled}
            table = pd.DataFrame([*by_line.values()], [*by_line], range(len(self.names)), object)[
                at
            ]
        return table.set_axis([self.names[j] for j in at], axis=1)

    def _read_at_once(self, at: list[int], floats: Mapping[str, Any]) -> pd.DataFrame | None:
        """Return the columns at these positions, or None if the rows must be read one by one."""
        return None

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
                f"It has rows above its header, which is in line {self.header_line}. "
                "Move the header to the top, or give --skip for those lines."
            )

    def check_first_row(self) -> None:
        """Raise an error if the first data row is made of phrases, like a survey's questions."""
        sample = self.read(self.names, SAMPLE_ROWS)
        first = sample.head(1).to_numpy().ravel()
        texts = list(map(clean_text, first))
        is_prose = sum(" " in text for text in texts) > max(len(texts) / 2, 1)
        if not is_prose or any(parse_number(text) is not None for text in texts):
            return
        recurs = (sample.iloc[1:].eq(first) & (first != "")).any(axis=None)
        if not recurs and sample.nunique().min() < len(sample) / 2:  # though some values repeat
            line, next_line = sample.index[:2]
            raise ValueError(
                f"Line {line} looks like a second header row. Give --skip {line}-{next_line - 1} "
                "to leave it out, or --skip 0 to keep it."
            )

    def _header_omits_row_names(self) -> bool:
        """Return whether each row starts with a distinct extra cell, as in R's write.table."""
        n_cells = len(self._header) + 1
        row_names = {cells[0] for cells in self._first_rows if len(cells) == n_cells}
        uses_last_cell = any(clean_text(cells[-1]) for cells in self._first_rows)
        return uses_last_cell and len(row_names) == len(self._first_rows)

    def _rows(self, checked: bool = False) -> Iterator[tuple[int, list[Any]]]:
        """Yield each row's first line and cells. If `checked`, a stray quote is an error."""
        return enumerate(self._lines, 1)

    def _one_cell_per_column(self, line: int, cells: list[Any]) -> list[Any]:
        """Add or remove empty cells at the end of a row. Any other wrong length is an error."""
        n_columns = len(self.names)
        if len(cells) == n_columns:
            return cells
        if len(cells) < self._min_cells or any(map(clean_text, cells[n_columns:])):
            raise ValueError(
                f"Line {line} has {len(cells)} cells, but the header in line {self.header_line} "
                f"has {len(self._header)}. Correct it, give --skip {line}, or check --sep."
            )
        return cells[:n_columns] + [""] * (n_columns - len(cells))


class DelimitedText(Grid):
    """Text whose cells are separated by the character `sep`, and its lines by line feeds."""

    def __init__(self, text: str, wanted: Collection[str], skip: Sequence[range], sep: str) -> None:
        self.sep = sep
        lines = [*map(str.strip, text.split("\n"))] if sep == " " else text.split("\n")
        # Between tabs, a quote is an ordinary character unless some cell is wholly quoted.
        uses_quotes = '"' in text and (sep != "\t" or _QUOTED_TSV_CELL.search(text))
        self._dialect: dict[str, Any] = {
            "delimiter": sep,
            "quoting": csv.QUOTE_MINIMAL if uses_quotes else csv.QUOTE_NONE,
            # Spaces after a separator are kept as typed, unless they would hide an opening quote.
            "skipinitialspace": sep == " " or ('"' in text and f'{sep} "' in text),
        }
        csv.field_size_limit(2**31 - 1)
        super().__init__(lines, wanted, skip)

    def _read_at_once(self, at: list[int], floats: Mapping[str, Any]) -> pd.DataFrame | None:
        # pandas pads a short row without complaint, so each line is given a last cell to check.
        lines = self._lines[self._first_line - 1 :]
        while lines and not lines[-1]:
            lines.pop()
        text, last = f"{self.sep}\1\n".join([*lines, ""]).encode(), len(self.names)
        types = {j: float if j in floats.get("na_values", ()) else object for j in [*at, last]}
        options = {"names": range(last + 1), "usecols": types, "dtype": types, "index_col": False}
        options |= {"keep_default_na": False, "engine": "c", **self._dialect, **floats}
        with contextlib.suppress(ValueError, IndexError):  # the latter if there are no rows
            table = pd.read_csv(io.BytesIO(text), **options)
            has_blank = re.search(rb'\n[%s" \t\xc2\xa0]*+\x01' % re.escape(self.sep.encode()), text)
            if table.pop(last).eq("\1").sum() == len(lines) and not has_blank:
                return table.set_axis(table.index + self._first_line)
        return None

    def separator_score(self) -> tuple[int, bool, float, int]:
        """Return a sort key that is largest for the separator that best explains the text."""
        widths = list(map(len, [self._header, *self._first_rows]))
        share_of_commonest_width = max(Counter(widths).values()) / len(widths)
        # Spaces split any prose, so splitting the header is no evidence for them.
        splits_header = self.sep != " " and sum(bool(name_key(name)) for name in self.names) > 1
        return self.n_wanted, splits_header, round(share_of_commonest_width, 1), -self.header_line

    def _rows(self, checked: bool = False) -> Iterator[tuple[int, list[Any]]]:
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
            raise ValueError(f"Line {first_line} has a stray quote. Close it, or give --skip.")


def _is_blank(cells: list[Any]) -> bool:
    return not any(map(str.strip, map(str, cells)))


def _count_qualtrics_headers(header: list[Any], *next_rows: list[Any]) -> int:
    """Return how many of the rows below a header are Qualtrics' questions and import IDs."""
    names = _QUALTRICS_NAMES.intersection(map(name_key, header))
    for n_rows in range(len(next_rows), 0, -1):
        keys = map(name_key, next_rows[n_rows - 1])
        if any(key in names or re.match("{.importid.:", key) for key in keys):
            return n_rows
    return 0


def _find_header(rows: Sequence[list[Any]], wanted: Collection[str]) -> tuple[int, int]:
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
