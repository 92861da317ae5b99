"""A file as the frame that a fit or a prediction needs."""

from __future__ import annotations

import argparse
from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

from .._core.options import listing
from .cells import Reader, decimal_mark
from .grids import Grid, key, read_grid, tidy


@dataclass(frozen=True)
class Table:
    """`cells` are those of `grid`, under the names by which they were asked for."""

    path: str
    grid: Grid
    cells: pd.DataFrame
    args: argparse.Namespace

    @classmethod
    def open(cls, path: str, wanted: Collection[str], args: argparse.Namespace) -> Table:
        """Read a file, whose headers may differ from those `wanted` in case and spacing."""
        separator = {"tab": "\t", "\\t": "\t"}.get(args.sep, args.sep)
        if separator is not None and len(separator) != 1:
            raise ValueError(f"--sep must be one character, or tab; got {separator!r}.")
        try:
            grid = read_grid(path, wanted, separator, args.encoding, args.sheet)
        except ValueError as error:
            raise ValueError(f"Cannot read {path}. {error}") from None
        names = [name if name in wanted else tidy(name) for name in grid.cells]
        for name in [name for name in wanted if name not in names]:
            near = [j for j, n in enumerate(names) if key(n) == key(name) and n not in wanted]
            if len(near) > 1:
                raise ValueError(
                    f"In {path}, {listing(names[j] for j in near)} could each be {name!r}. "
                    "Rename one."
                )
            for j in near:
                names[j] = name
        # A column without a name holds row names or numbers, and is no variable.
        named = [bool(name) for name in names]
        return cls(path, grid, grid.cells.set_axis(names, axis=1).loc[:, named], args)

    def frame(
        self,
        used: Collection[str],
        spellings: Collection[str] = (),
        text: Collection[str] = (),
        ids: Collection[str] = (),
    ) -> pd.DataFrame:
        """Return the table with the columns `used` read; as `text` or `ids` if they are such."""
        rows = self.cells.copy()
        columns = {j: rows.iloc[:, j] for j, name in enumerate(rows) if name in used}
        numeric = (v for v in columns.values() if v.name not in text and v.name not in ids)
        mark = self.args.decimal or decimal_mark(numeric, self.grid.separator)
        reader = Reader(mark, self.args.missing, spellings)
        try:
            for j, v in columns.items():
                rows.isetitem(j, reader.ids(v) if v.name in ids else reader.read(v, v.name in text))
        except ValueError as error:
            raise ValueError(f"In {self.path}, {error}") from None
        return rows
