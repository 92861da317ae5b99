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

#: Rows that are not empty, each with its line number.
Rows: TypeAlias = list[tuple[int, list[Any]]]
_SEPARATORS = ",", ";", "\t", "|", " "
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
#: The header is looked for in this many rows.
_TOP = 100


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
    if content.startswith(b"PAR1"):
        return Grid(_parquet(content), None)
    if content.startswith(b"PK\x03\x04"):
        return Grid(_table(_sheet(content, keys, sheet), keys), None)
    if content.startswith((b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise ValueError("It is an old Excel file, locked or compressed. Save it as xlsx or CSV.")
    text = _decode(content, encoding).lstrip("\ufeff").rstrip("\x1a")
    if hint := re.match(r"\"?sep=(.)\"?(?=[\r\n])", text):
        separator, text = separator or hint[1], text[hint.end() :]
    if separator is None:
        separator = max(_SEPARATORS, key=lambda each: _fitness(text, each, keys))
    return Grid(_table(list(_split(text, separator, strict=True)), keys), separator)


def _decode(content: bytes, encoding: str | None) -> str:
    marked = (name for mark, name in _MARKS.items() if content.startswith(mark))
    encoding = encoding or next(marked, None)
    if encoding is None and content[:400].count(0) > len(content[:400]) / 4:
        encoding = (
            "utf-16-le" if content[1:400:2].count(0) > content[:400:2].count(0) else "utf-16-be"
        )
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
    rows = list(itertools.islice(_split(text[: 2**22], separator), 2 * _TOP))
    if not rows:
        return ()
    at = _header(rows, keys)
    hits, width = _rank(rows[at][1], keys)[0], len(rows[at][1])
    alike = sum(len(row) == width for _, row in rows[at:]) / len(rows)
    return hits, width > 1 and separator != " ", round(alike, 1), -at


def _rank(row: list[Any], keys: set[str]) -> tuple[int, int]:
    """Return how many wanted names a row has, and how many cells that are not empty."""
    return len(keys & set(map(key, row))), sum(bool(tidy(cell)) for cell in row)


def _header(rows: Rows, keys: set[str]) -> int:
    """Return the place of the header: the rows above it are titles."""
    ranks = [_rank(row, keys) for _, row in rows[:_TOP]]
    if max(ranks)[0]:
        return ranks.index(max(ranks))
    # The corner above row names may be empty.
    width = max(filled for _, filled in ranks)
    full = (
        n == width or (n == width - 1 and not tidy(row[0]))
        for (_, n), (_, row) in zip(ranks, rows, strict=False)
    )
    return list(full).index(True)


def _table(rows: Rows, keys: set[str]) -> pd.DataFrame:
    if not rows:
        raise ValueError("It is empty. Give a file with a header and rows.")
    at = _header(rows, keys)
    (first, names), body = rows[at], rows[at + 1 :]
    if all(re.fullmatch(r"[-+\d.,eE]*\d|", tidy(name)) for name in names):
        raise ValueError(f"Line {first} holds numbers, not column names. Add a header.")
    width = max(j + 1 for j, name in enumerate(names) if tidy(name))
    for line, row in body:
        if len(row) < width or any(map(tidy, row[len(names) :])):
            raise ValueError(
                f"Line {line} has {len(row)} cells, but the header in line {first} has "
                f"{len(names)}. Mend or delete that line, or check --sep."
            )
    cells = pd.DataFrame([row[: len(names)] for _, row in body], [n for n, _ in body], dtype=object)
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


def _sheet(content: bytes, keys: set[str], name: str | None) -> Rows:
    with _library("an xlsx workbook", "openpyxl"):
        import openpyxl

        book, sheets = (
            openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True),
            {},
        )
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs state a wrong size
            rows = [list(map(_shown, row)) for row in sheet.iter_rows()]
            width = max(map(len, rows), default=0)
            filled = [
                (n, r + [""] * (width - len(r))) for n, r in enumerate(rows, 1) if any(map(tidy, r))
            ]
            sheets[sheet.title] = filled
    if name is not None and name not in sheets:
        raise ValueError(f"It has no sheet {name!r}, only {', '.join(map(repr, sheets))}.")
    hits = {
        title: _rank(rows[_header(rows, keys)][1], keys)[0]
        for title, rows in sheets.items()
        if rows and name in (None, title)
    }
    best = [title for title in hits if hits[title] == max(hits.values())]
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
