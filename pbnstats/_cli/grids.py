"""A file as a table of cells, just as they were typed."""

from __future__ import annotations

import codecs
import contextlib
import csv
import io
import itertools
import re
import sys
import unicodedata
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

#: The rows that are not empty, each with its line number.
NumberedRows: TypeAlias = list[tuple[int, list[Any]]]
_SEPARATORS = (",", ";", "\t", "|", " ")
#: The first bytes of each kind of file that is not text. An xlsx workbook is a zip archive.
_PARQUET_MAGIC = b"PAR1"
_ZIP_MAGIC = b"PK\x03\x04"
_OLD_EXCEL_MAGIC = b"\xd0\xcf\x11\xe0"
_GZIP_MAGIC = b"\x1f\x8b"
#: The encoding that each byte order mark stands for. That of UTF-32 begins like that of UTF-16.
_ENCODING_BY_BOM = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
#: The header is looked for in this many rows.
_HEADER_ROWS = 100
#: UTF-16 without a byte order mark is recognised by the zeros among this many first bytes.
_BYTES_JUDGED = 400
#: A separator is judged by this many first rows, within this many first characters.
_ROWS_JUDGED = 2 * _HEADER_ROWS
_CHARACTERS_JUDGED = 2**22


@dataclass(frozen=True)
class Grid:
    """`cells` is indexed by line number. `separator` is None if the file is not text."""

    cells: pd.DataFrame
    separator: str | None


def tidy(text: object) -> str:
    """Return text without its padding, in one Unicode form."""
    return " ".join(re.sub("[\ufeff\u200b]", "", unicodedata.normalize("NFC", str(text))).split())


def key(name: object) -> str:
    """Return what two spellings of one column's name have in common."""
    return re.sub(r"[ _-]", "", tidy(name).casefold())


def read_grid(
    path: str,
    wanted: Collection[str],
    separator: str | None,
    encoding: str | None,
    sheet: str | None,
) -> Grid:
    """Read a file, or standard input for "-". The names `wanted` help to find its header."""
    content = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    keys = set(map(key, wanted))
    if content.startswith(_PARQUET_MAGIC):
        return Grid(_parquet(content), None)
    if content.startswith(_ZIP_MAGIC):
        return Grid(_table(_sheet(content, keys, sheet), keys), None)
    if content.startswith((_OLD_EXCEL_MAGIC, _GZIP_MAGIC)):
        raise ValueError("It is an old Excel file, locked or compressed. Save it as xlsx or CSV.")
    # Drop a byte order mark, and DOS's end-of-file character.
    text = _decode(content, encoding).lstrip("\ufeff").rstrip("\x1a")
    hint = re.match(r"\"?sep=(.)\"?(?=[\r\n])", text)  # Excel's first line, such as sep=;
    if hint:
        separator = separator or hint[1]
        text = text[hint.end() :]
    if separator is None:
        separator = max(_SEPARATORS, key=lambda each: _fitness(text, each, keys))
    return Grid(_table(list(_split(text, separator, strict=True)), keys), separator)


def _decode(content: bytes, encoding: str | None) -> str:
    marked = (name for mark, name in _ENCODING_BY_BOM.items() if content.startswith(mark))
    encoding = encoding or next(marked, None)
    start = content[:_BYTES_JUDGED]
    if encoding is None and start.count(0) > len(start) / 4:
        zeros_come_second = start[1::2].count(0) > start[::2].count(0)
        encoding = "utf-16-le" if zeros_come_second else "utf-16-be"
    for name in [encoding] if encoding else ["utf-8", "cp1252"]:
        with contextlib.suppress(UnicodeDecodeError, LookupError):
            text = content.decode(name)
            if name == "cp1252" and not encoding:
                warnings.warn(
                    "A file is not UTF-8, and was read as Windows-1252; see --encoding.",
                    stacklevel=1,
                )
            if "\0" not in text:
                return text
    raise ValueError(
        "It has NUL or other bytes that are not text, and is no xlsx or Parquet. Check --encoding."
    )


def _split(text: str, separator: str, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    lines: Any = io.StringIO(text, newline="")
    if separator == " ":
        lines = map(str.strip, lines)
    # Padding is kept as typed, unless it would hide the quote that opens a cell.
    padded = separator == " " or f'{separator} "' in text
    reader = csv.reader(
        lines, delimiter=separator, skipinitialspace=padded, strict=strict and not padded
    )
    try:
        for row in reader:
            if any(map(str.strip, row)):
                yield reader.line_num, row
    except csv.Error as error:
        if strict:
            raise ValueError(
                f"Line {reader.line_num} has a stray quote ({error}). Mend it."
            ) from None


def _fitness(text: str, separator: str, keys: set[str]) -> tuple[Any, ...]:
    """Judge a separator by its header, and by how many rows are as wide as that."""
    rows = list(itertools.islice(_split(text[:_CHARACTERS_JUDGED], separator), _ROWS_JUDGED))
    if not rows:
        return ()
    header_at = _header(rows, keys)
    _, header = rows[header_at]
    n_wanted, _ = _rank(header, keys)
    splits_header = len(header) > 1 and separator != " "
    share_as_wide = sum(len(row) == len(header) for _, row in rows[header_at:]) / len(rows)
    return n_wanted, splits_header, round(share_as_wide, 1), -header_at


def _rank(row: list[Any], keys: set[str]) -> tuple[int, int]:
    """Return how many wanted names a row has, and how many cells that are not empty."""
    return len(keys & set(map(key, row))), sum(bool(tidy(cell)) for cell in row)


def _header(rows: NumberedRows, keys: set[str]) -> int:
    """Return the place of the header: the rows above it are titles."""
    ranks = [_rank(row, keys) for _, row in rows[:_HEADER_ROWS]]
    most_wanted, _ = max(ranks)
    if most_wanted:
        return ranks.index(max(ranks))
    # Else it is the first full row. The corner above row names may be empty.
    width = max(n_filled for _, n_filled in ranks)
    is_full = [
        n_filled == width or (n_filled == width - 1 and not tidy(row[0]))
        for (_, n_filled), (_, row) in zip(ranks, rows, strict=False)
    ]
    return is_full.index(True)


def _table(rows: NumberedRows, keys: set[str]) -> pd.DataFrame:
    if not rows:
        raise ValueError("It is empty. Give a file with a header and rows.")
    header_at = _header(rows, keys)
    header_line, names = rows[header_at]
    body = rows[header_at + 1 :]
    if all(re.fullmatch(r"[-+\d.,eE]*\d|", tidy(name)) for name in names):
        raise ValueError(f"Line {header_line} holds numbers, not column names. Add a header.")
    width = max(j + 1 for j, name in enumerate(names) if tidy(name))
    for line, row in body:
        if len(row) < width or any(map(tidy, row[len(names) :])):
            raise ValueError(
                f"Line {line} has {len(row)} cells, but the header in line {header_line} has "
                f"{len(names)}. Mend or delete that line, or check --sep."
            )
    line_numbers = [line for line, _ in body]
    cells = pd.DataFrame([row[: len(names)] for _, row in body], index=line_numbers, dtype=object)
    cells = cells.reindex(columns=range(len(names))).astype(object)
    cells = cells.where(cells.notna(), "")
    kept = [j for j, name in enumerate(names) if tidy(name) or cells[j].map(tidy).any()]
    return cells[kept].set_axis([str(names[j]) for j in kept], axis=1)


@contextlib.contextmanager
def _library(kind: str, package: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except ImportError:
        raise ValueError(f"Reading {kind} needs {package}. Run: pip install {package}") from None
    except Exception as error:  # a damaged file fails in many ways
        raise ValueError(f"It is damaged, or is not {kind} ({error}). Save it again.") from None


def _parquet(content: bytes) -> pd.DataFrame:
    with _library("Parquet", "pyarrow"):
        import pyarrow.parquet

        table = pyarrow.parquet.read_table(io.BytesIO(content))
        cells = table.to_pandas(integer_object_nulls=True)
    cells = cells.reset_index(drop=not any(cells.index.names))
    return cells.set_axis(range(1, len(cells) + 1))


def _sheet(content: bytes, keys: set[str], name: str | None) -> NumberedRows:
    with _library("an xlsx workbook", "openpyxl"):
        import openpyxl

        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        sheets = {}
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs state a wrong size
            rows = [list(map(_shown, row)) for row in sheet.iter_rows()]
            width = max(map(len, rows), default=0)
            sheets[sheet.title] = [
                (line, row + [""] * (width - len(row)))
                for line, row in enumerate(rows, 1)
                if any(map(tidy, row))
            ]
    if name is not None and name not in sheets:
        raise ValueError(f"It has no sheet {name!r}, only {', '.join(map(repr, sheets))}.")
    n_wanted = {}
    for title, numbered in sheets.items():
        if numbered and name in (None, title):
            _, header = numbered[_header(numbered, keys)]
            n_wanted[title], _ = _rank(header, keys)
    best = [title for title in n_wanted if n_wanted[title] == max(n_wanted.values())]
    if len(best) > 1:
        raise ValueError(
            f"Its sheets {', '.join(map(repr, best))} could each be meant. Give --sheet."
        )
    return sheets[best[0]] if best else []


def _shown(cell: Any) -> Any:
    """Return a cell's value; as text, if its format pads an ID with zeros."""
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format or ""):
        return str(cell.value).zfill(len(cell.number_format))
    return "" if cell.value is None else cell.value
