"""Find the table in a worksheet or in delimited text, and keep the line number of each row.

pandas parses the body of a delimited file. It pads a short row without complaint and does not
report line numbers, so the lines are checked first, and pandas gets one full row per record.
The csv module splits only the first rows, to find the header, and the lines that are irregular.
A record is the text of one row: one line, or several if a quoted cell has line breaks.
"""

import csv
import io
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .cells import clean_text, parse_number

#: The separator and the types of the columns are inferred from this many first rows.
SAMPLE_ROWS = 200
#: The header is sought among this many first rows.
_HEADER_ROWS = 100
#: A cell of tab-separated text that lies wholly within quotes.
_QUOTED_TSV_CELL = re.compile(rb'(?<![^\t\r\n]) *"(?:[^"]++|"")*+" *(?![^\t\r\n])')


class Row(NamedTuple):
    """The cells of a row, and the line of the file (counted from 1) on which it starts."""

    line: int
    cells: list[Any]


def name_key(name: object) -> str:
    """Return a column's name without case, spaces, underscores or hyphens, for matching."""
    return re.sub(r"[ _-]", "", clean_text(name).casefold())


class Grid(ABC):
    """Rows of cells that hold a table: optional titles, then a header, then the data rows.

    The header is the row that names the most of the `wanted` columns.
    """

    def __init__(self, rows: Iterable[Row], wanted: Collection[str]) -> None:
        filled_rows = (row for row in rows if not _is_blank(row.cells))
        sample = list(islice(filled_rows, SAMPLE_ROWS)) or [Row(0, [""])]
        position, self.n_wanted = _find_header(sample[:_HEADER_ROWS], wanted)
        self.titles = sample[:position]
        self.header, *self.first_rows = sample[position:]
        #: The name of each column as typed, or "" if it has none.
        self.names = list(map(str, self.header.cells))
        if self._header_omits_row_names():
            self.names.insert(0, "")

    @abstractmethod
    def cells(self, n_rows: int | None = None) -> pd.DataFrame:
        """Return the data rows as typed, or the first `n_rows` of them, indexed by line number."""

    def check_header(self) -> None:
        """Raise an error if the header is missing, or lies among the data rows."""
        if all(re.fullmatch(r"[-+\d.,eE]*\d|", clean_text(name)) for name in self.names):
            raise ValueError("It is empty, or has numbers for column names. Give it a header.")
        n_like_data = sum(
            len(cells) == len(self.header.cells) > 1
            and all(map(clean_text, cells))
            and any(map(parse_number, cells))
            for _, cells in self.titles
        )
        if n_like_data > 2:
            raise ValueError(
                f"It has rows above its header, in line {self.header.line}. "
                "Move the header to the top."
            )

    def _header_omits_row_names(self) -> bool:
        """Return whether each row starts with a distinct extra cell, as in R's write.table."""
        n_cells = len(self.header.cells) + 1
        row_names = {cells[0] for _, cells in self.first_rows if len(cells) == n_cells}
        uses_last_cell = any(clean_text(cells[-1]) for _, cells in self.first_rows)
        return uses_last_cell and len(row_names) == len(self.first_rows)

    @cached_property
    def _min_cells(self) -> int:
        """The number of cells that a row needs in order to reach the last named column."""
        return max(j + 1 for j, name in enumerate(self.names) if clean_text(name))

    def _one_cell_per_column(self, row: Row) -> list[Any]:
        """Add or remove empty cells at the end of a row. Any other wrong length is an error."""
        n_columns = len(self.names)
        if len(row.cells) < self._min_cells or any(map(clean_text, row.cells[n_columns:])):
            raise ValueError(
                f"Line {row.line} has {len(row.cells)} cells, but the header in line "
                f"{self.header.line} has {len(self.header.cells)}. "
                "Correct or delete that line, or check --sep."
            )
        return row.cells[:n_columns] + [""] * (n_columns - len(row.cells))


class Worksheet(Grid):
    """One sheet of a workbook."""

    def __init__(self, rows: Iterable[list[Any]], wanted: Collection[str]) -> None:
        self._rows = [Row(line, cells) for line, cells in enumerate(rows, 1)]
        super().__init__(self._rows, wanted)

    def cells(self, n_rows: int | None = None) -> pd.DataFrame:
        data_rows = (row for row in self._rows[self.header.line :] if not _is_blank(row.cells))
        by_line = {row.line: self._one_cell_per_column(row) for row in islice(data_rows, n_rows)}
        return pd.DataFrame(list(by_line.values()), list(by_line), self.names, object)


class DelimitedText(Grid):
    """Text whose cells are separated by the character `sep`. It must not contain NUL."""

    def __init__(self, text: str, wanted: Collection[str], sep: str) -> None:
        content = text.encode()
        if sep == " ":
            content = b"\n".join(line.strip() for line in content.splitlines())
        elif b"\r" in content:
            content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if not content.endswith(b"\n"):
            content += b"\n"
        self.sep, self._content = sep, content
        line_ends = np.flatnonzero(np.frombuffer(content, np.uint8) == ord("\n"))
        self._n_lines = len(line_ends)
        #: Where each line starts in the content, and last, where the content ends.
        self._offsets = np.append(0, line_ends + 1)

        has_quotes = b'"' in content
        # Between tabs, a quote is an ordinary character unless some cell is wholly quoted.
        self._uses_quotes = has_quotes and (sep != "\t" or bool(_QUOTED_TSV_CELL.search(content)))
        # Spaces after a separator are kept as typed, unless they would hide an opening quote.
        self._skips_spaces = sep == " " or (has_quotes and f'{sep} "'.encode() in content)
        self._dialect: dict[str, Any] = {
            "delimiter": sep,
            "quoting": csv.QUOTE_MINIMAL if self._uses_quotes else csv.QUOTE_NONE,
            "skipinitialspace": self._skips_spaces,
        }
        csv.field_size_limit(2**31 - 1)
        super().__init__(self._rows(), wanted)

    def separator_score(self) -> tuple[int, bool, float, int]:
        """Return a sort key that is largest for the separator that best explains the text."""
        widths = [len(row.cells) for row in (self.header, *self.first_rows)]
        share_of_commonest_width = max(Counter(widths).values()) / len(widths)
        # Spaces split any prose, so splitting the header is no evidence for them.
        splits_header = self.sep != " " and sum(bool(name_key(name)) for name in self.names) > 1
        return self.n_wanted, splits_header, round(share_of_commonest_width, 1), -self.header.line

    def cells(self, n_rows: int | None = None) -> pd.DataFrame:
        return self._parse(dtype=object, na_filter=False, nrows=n_rows).set_axis(self.names, axis=1)

    def columns(
        self, used: Sequence[int], numeric: Collection[int], decimal: str, missing: Collection[str]
    ) -> pd.DataFrame:
        """Return the columns at the positions `used`, which also label them.

        Those in `numeric` are parsed as floats, which is much faster than converting text. If one
        of their cells is neither a plain number nor `missing`, all columns are returned as text.
        """
        try:
            return self._parse(
                usecols=used,
                dtype={j: float if j in numeric else object for j in used},
                decimal=decimal,
                na_values=dict.fromkeys(numeric, missing),
                keep_default_na=False,
            )
        except ValueError:
            return self._parse(usecols=used, dtype=object, na_filter=False)

    def _parse(self, **options: Any) -> pd.DataFrame:
        """Parse the body with `pandas.read_csv`, and index the rows by line number."""
        body, line_numbers = self._body
        table = pd.read_csv(
            io.BytesIO(body),
            names=range(len(self.names)),
            skip_blank_lines=False,
            engine="c" if self.sep.isascii() else "python",
            **self._dialect,
            **options,
        )
        return table.set_axis(line_numbers[: options.get("nrows")])

    @cached_property
    def _body(self) -> tuple[bytes, NDArray[np.intp]]:
        """The data rows as text with one cell per column, and the line on which each starts.

        Regular lines are kept as they are. Any other record is checked, and then dropped if it is
        blank or not below the header, or else rewritten with the right number of cells.
        """
        pieces = []
        starts_row = np.ones(self._n_lines, bool)
        stop = 0
        for start in [*range(self.header.line), *self._irregular_lines()]:
            if start < stop:  # the line belongs to a record that was already checked
                continue
            pieces.append(self._lines(stop, start))
            row, stop = self._record_at(start)
            self._check_quotes(row, self._lines(start, stop))
            starts_row[start:stop] = False
            if row.line > self.header.line and not _is_blank(row.cells):
                pieces.append(self._as_record(self._one_cell_per_column(row)))
                starts_row[start] = True
        pieces.append(self._lines(stop, self._n_lines))
        body = b"".join(filter(None, pieces))  # joining a single piece makes no copy
        return body, np.flatnonzero(starts_row) + 1

    def _irregular_lines(self) -> list[int]:
        """Return the index of each line that may not be exactly one full, non-blank row."""
        sep = self.sep.encode()
        patterns = self._line_patterns()
        quoted_text = re.compile(b'"(?:%s)*["\0]' % re.escape(sep))
        full_row = sep * (len(self.names) - 1)
        regular = {each for each in set(patterns) if quoted_text.sub(b"", each) == full_row}
        not_full = [index for index, pattern in enumerate(patterns) if pattern not in regular]

        before_blank_line = b'\n(?=[%s \t"\xc2\xa0]*+\n)' % re.escape(sep)  # C2 A0: no-break space
        blank_offsets = [match.end() for match in re.finditer(before_blank_line, self._content)]
        return sorted({*not_full, *np.searchsorted(self._offsets, blank_offsets).tolist()})

    def _line_patterns(self) -> list[bytes]:
        """Reduce each line to its separators and quotes, of which a file has few arrangements.

        A quote that follows other text cannot open a cell, and is written as NUL. So the line
        `1,"a,b",c` has the pattern `,",\\0,`.
        """
        text, sep = self._content, self.sep.encode()
        if self._skips_spaces:
            text = re.sub(re.escape(sep) + b" +", lambda _: sep, text)
        kept = sep + b"\n"
        if self._uses_quotes:
            kept += b'"\0'
            codes = np.frombuffer(text, np.uint8).copy()
            cannot_open = codes[1:] == ord('"')
            for byte in kept:
                cannot_open &= codes[:-1] != byte
            codes[1:] *= ~cannot_open
            text = codes.tobytes()
        return text.translate(None, bytes(set(range(256)) - set(kept))).splitlines()

    def _lines(self, start: int, stop: int) -> bytes:
        """Return the lines with indices from `start` up to `stop`, with their line breaks."""
        return self._content[self._offsets[start] : self._offsets[stop]]

    def _rows(self) -> Iterator[Row]:
        start = 0
        while start < self._n_lines:
            row, start = self._record_at(start)
            yield row

    def _record_at(self, start: int) -> tuple[Row, int]:
        """Return the record that begins at the line index `start`, and the index after its end."""
        lines = (self._lines(index, index + 1).decode() for index in range(start, self._n_lines))
        reader = csv.reader(lines, **self._dialect)
        return Row(start + 1, next(reader)), start + reader.line_num

    def _check_quotes(self, row: Row, record: bytes) -> None:
        """Raise an error if a record spans several lines that look like rows of their own."""
        lines = [line for line in record.splitlines() if line.strip()]
        if len(lines) < 2:
            return
        sep = self.sep.encode()
        n_cells = min(self._min_cells, len(self.header.cells))
        is_full = [line.count(sep) >= n_cells - 1 for line in lines]
        look_like_rows = (is_full[0] and is_full[-1]) or sum(is_full) > len(lines) * 2 / 3
        # The quoted text is prose if a space follows every separator within it.
        n_unspaced = sum(line.count(sep) - line.count(sep + b" ") for line in lines)
        is_prose = 0 < n_unspaced == len(row.cells) - 1
        if look_like_rows and not is_prose:
            raise ValueError(f"Line {row.line} has a stray quote. Delete or close it.")

    def _as_record(self, cells: list[str]) -> bytes:
        """Return cells as one record of this text's dialect."""
        if self._uses_quotes:
            cells = ['"' + cell.replace('"', '""') + '"' for cell in cells]
        return (self.sep.join(cells) + "\n").encode()


def _is_blank(cells: list[Any]) -> bool:
    return not any(str(cell).strip() for cell in cells)


def _find_header(rows: list[Row], wanted: Collection[str]) -> tuple[int, int]:
    """Return the position of the header among `rows`, and how many `wanted` columns it names.

    Of the rows with the most wanted names, the header is the first with the most non-empty cells.
    An earlier row with one such cell fewer is preferred if it could be a header that leaves the
    cell above the row names empty, or omits it.
    """
    wanted_keys = set(map(name_key, wanted))
    keys_by_row = [list(filter(None, map(name_key, row.cells))) for row in rows]
    scores = [(len(wanted_keys.intersection(keys)), len(keys)) for keys in keys_by_row]
    n_wanted, n_filled = max(scores)
    best = scores.index((n_wanted, n_filled))
    for position, (_, cells) in enumerate(rows[:best]):
        first_is_empty = not clean_text(cells[0])
        first_is_omitted = n_wanted > 0 and len(cells) == n_filled - 1 > 1
        if scores[position] == (n_wanted, n_filled - 1) and (first_is_empty or first_is_omitted):
            return position, n_wanted
    return best, n_wanted
