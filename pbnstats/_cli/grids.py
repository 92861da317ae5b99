"""A sheet or a text as a table of cells, with every line accounted for."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice, tee
from typing import Any

import pandas as pd

from .cells import number, tidy

#: The layout is judged by this many first rows.
ROWS_JUDGED = 200
_QUOTED_CELL = re.compile(rb'(?<![^\t\r\n]) *"(?:[^"]++|"")*+" *(?![^\t\r\n])')


def key(name: object) -> str:
    """Return what two spellings of one column's name have in common."""
    return re.sub(r"[ _-]", "", tidy(name).casefold())


class Grid:
    """A sheet's rows, or UTF-8 text with its separator. Rows above the header are titles."""

    def __init__(self, source: Any, wanted: Collection[str], sep: str = "") -> None:
        self.source, self.sep = source, sep
        has_quotes = bool(sep) and b'"' in source
        # Among tabs, quotes are plain characters unless some cell is wholly within them.
        plain = sep == "\t" and has_quotes and not _QUOTED_CELL.search(source)
        # Padding is kept as typed, unless it would hide the quote that opens a cell.
        padded = sep == " " or (has_quotes and f'{sep} "'.encode() in source)
        quoting = csv.QUOTE_NONE if plain else csv.QUOTE_MINIMAL
        self.dialect: Any = {"delimiter": sep, "quoting": quoting, "skipinitialspace": padded}
        rows = list(islice(self._rows(), ROWS_JUDGED)) or [(0, [""])]
        keys = set(map(key, wanted))
        names = [list(filter(None, map(key, row))) for _, row in rows[: ROWS_JUDGED // 2]]
        ranks = [(len(keys.intersection(each)), len(each)) for each in names]
        self.n_wanted, most = max(ranks)
        at = ranks.index((self.n_wanted, most))
        for j in reversed(range(at)):  # the corner above row names may be empty, or left out
            corner = not tidy(rows[j][1][0]) or (self.n_wanted and len(rows[j][1]) == most - 1 > 1)
            at = j if corner and ranks[j] == (self.n_wanted, most - 1) else at
        (self.line, self.header), *self.start = rows[at:]
        self.above = [row for _, row in rows[:at] if all(map(tidy, row)) and any(map(number, row))]
        alike = max(Counter(len(row) for _, row in rows[at:]).values()) / len(rows[at:])
        #: A separator is judged by its header, and by how many rows are of one width.
        self.fitness = self.n_wanted, most > 1 and sep != " ", round(alike, 1), -self.line

    def cells(self, n_rows: int | None = None) -> pd.DataFrame:
        """Return the rows below the header as typed, indexed by line number."""
        if all(re.fullmatch(r"[-+\d.,eE]*\d|", tidy(name)) for name in self.header):
            raise ValueError("It is empty, or has numbers for column names. Give it a header.")
        if sum(len(row) == len(self.header) > 1 for row in self.above) > 2:
            raise ValueError(f"It has rows above its header, in line {self.line}. Move that up.")
        # R's write.table gives each row a name of its own, and the header no cell for that.
        firsts = {row[0] for _, row in self.start if len(row) == len(self.header) + 1}
        named = len(firsts) == len(self.start) and any(tidy(row[-1]) for _, row in self.start)
        names = [""] * named + list(map(str, self.header))
        width = max(j + 1 for j, name in enumerate(names) if tidy(name))
        body = dict(islice((r for r in self._rows(width - named) if r[0] > self.line), n_rows))
        for line, row in body.items():
            if len(row) < width or any(map(tidy, row[len(names) :])):
                raise ValueError(
                    f"Line {line} has {len(row)} cells, but the header in line {self.line} has "
                    f"{len(self.header)}. Mend or delete that line, or check --sep."
                )
            row[:] = (row + [""] * (len(names) - width))[: len(names)]
        return pd.DataFrame(list(body.values()), list(body), names, object)

    def quickly(self, head: pd.DataFrame, used: Any, text: Any, mark: str, gaps: set[str]) -> Any:
        """Return the columns `used`, plain numbers as floats; None unless each line is one row."""
        sep, first = self.sep.encode(), head.index[0]
        body = re.split(rb"\r\n?|\n", self.source, maxsplit=first - 1)[-1].rstrip(b"\r\n")
        # pandas pads a short row, so each line is checked by its separators and quotes alone.
        kept = sep + b"\r\n" + b'"' * (self.dialect["quoting"] != csv.QUOTE_NONE)
        shapes = body.translate(None, bytes(set(range(256)) - set(kept))).splitlines()
        if {re.sub(b'"[^"]*"', b"", shape) for shape in set(shapes)} != {sep * (len(used) - 1)}:
            return None
        plain = re.compile(rf" *[-+]?[\d{mark}]+([eE][-+]?\d+)? *")
        floats = used & ~text & head.map(lambda c: c in gaps or bool(plain.fullmatch(c))).all()
        # Where quotes hide separators, pandas is given every column, and so counts them too.
        hidden = any(b'"' in shape.replace(b'""', b"") for shape in set(shapes))
        try:
            cells = pd.read_csv(
                io.BytesIO(body),
                **self.dialect | {"skipinitialspace": True, "header": None, "decimal": mark},
                usecols=None if hidden or used.all() else used.nonzero()[0],
                dtype={j: float if is_float else object for j, is_float in enumerate(floats)},
                na_values={j: gaps for j, is_float in enumerate(floats) if is_float},
                keep_default_na=False,
            ).set_axis(range(first, first + len(shapes)))
        except ValueError:  # text among numbers, or other rows than lines
            return None
        suspects = cells.index[cells.iloc[:, 0].isin(["", float("nan")])]
        lines = body.replace(b'""', b" ").splitlines() if len(suspects) else []
        empty = [line for line in suspects if not lines[line - first].strip(sep + b" \t")]
        return cells.drop(empty).reindex(columns=range(len(used)))

    def _rows(self, width: int = 0) -> Iterator[tuple[int, list[Any]]]:
        rows = self._split(width) if self.sep else enumerate(self.source, 1)
        return ((line, row) for line, row in rows if any(map(str.strip, map(str, row))))

    def _split(self, width: int) -> Iterator[tuple[int, list[str]]]:
        """Yield each row with its first line. Given the table's `width`, refuse stray quotes."""
        sep, first = self.sep, 1
        text = io.TextIOWrapper(io.BytesIO(self.source), "utf-8", newline="")
        lines, copy = tee(map(str.strip, text) if sep == " " else text)
        csv.field_size_limit(2**31 - 1)
        reader = csv.reader(lines, **self.dialect)
        for row in reader:
            span = list(filter(str.strip, islice(copy, reader.line_num - first + 1)))
            if width and len(span) > 1:
                # The lines could be rows, unless their separators are prose: followed by a space.
                full = [line.count(sep) >= width - 1 for line in span]
                like_rows = (full[0] and full[-1]) or sum(full) > len(full) * 2 / 3
                n_bare = sum(line.count(sep) - line.count(f"{sep} ") for line in span)
                if like_rows and not 0 < n_bare == len(row) - 1:
                    raise ValueError(f"Line {first} has a stray quote. Delete or close it.")
            yield first, row
            first = reader.line_num + 1
