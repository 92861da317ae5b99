"""A file as the frame that a fit or a prediction needs."""

from __future__ import annotations

import argparse
from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

from .._core.options import listing
from .cells import Reader, decimal_mark
from .grids import Grid, key, read_grid, tidy

#: What may be typed after --sep for a tab.
_TAB_SPELLINGS = ("tab", "\\t")


@dataclass(frozen=True)
class InputFile:
    """`cells` are those of `grid`, under the names by which they were asked for."""

    path: str
    grid: Grid
    cells: pd.DataFrame
    args: argparse.Namespace

    @classmethod
    def open(cls, path: str, wanted: Collection[str], args: argparse.Namespace) -> InputFile:
        """Read a file, whose headers may differ from those `wanted` in case and spacing."""
        separator = "\t" if args.sep in _TAB_SPELLINGS else args.sep
        if separator is not None and len(separator) != 1:
            raise ValueError(f"--sep must be one character, or tab; got {separator!r}.")
        try:
            grid = read_grid(path, wanted, separator, args.encoding, args.sheet)
        except ValueError as error:
            raise ValueError(f"Cannot read {path}. {error}") from None
        names = _match_names(list(grid.cells.columns), wanted, path)
        # A column without a name holds row names or numbers, and is no variable.
        has_name = [bool(name) for name in names]
        cells = grid.cells.set_axis(names, axis=1).loc[:, has_name]
        return cls(path, grid, cells, args)

    def frame(
        self,
        used: Collection[str],
        spellings: Collection[str] = (),
        text: Collection[str] = (),
        ids: Collection[str] = (),
    ) -> pd.DataFrame:
        """Return the table with the columns `used` read; as `text` or `ids` if they are such."""
        rows = self.cells.copy()
        # Columns are taken by position, since a file may repeat a name.
        columns = {j: rows.iloc[:, j] for j, name in enumerate(rows.columns) if name in used}
        maybe_numeric = [
            cells for cells in columns.values() if cells.name not in text and cells.name not in ids
        ]
        mark = self.args.decimal or decimal_mark(maybe_numeric, self.grid.separator)
        reader = Reader(mark, self.args.missing, spellings)
        try:
            for j, cells in columns.items():
                if cells.name in ids:
                    rows.isetitem(j, reader.ids(cells))
                else:
                    rows.isetitem(j, reader.read(cells, text=cells.name in text))
        except ValueError as error:
            raise ValueError(f"In {self.path}, {error}") from None
        return rows


def _match_names(headers: list[str], wanted: Collection[str], path: str) -> list[str]:
    """Return the headers tidied, and spelt as `wanted` where only case or spacing differs."""
    names = [header if header in wanted else tidy(header) for header in headers]
    absent = [name for name in wanted if name not in names]
    for name in absent:
        matches = [other for other in names if key(other) == key(name) and other not in wanted]
        if len(matches) > 1:
            raise ValueError(f"In {path}, {listing(matches)} could each be {name!r}. Rename one.")
        if matches:
            names[names.index(matches[0])] = name
    return names
