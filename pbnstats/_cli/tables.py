"""A file as the frame that a fit or a prediction needs."""

import re
import sys
from argparse import Namespace
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from .._core.options import listing
from .cells import Reader, decimal_marks, tidy
from .formats import load
from .grids import ROWS_JUDGED, Grid, key


class InputFile:
    """A file, or standard input for "-". Its `names` are spelt as those `wanted` are."""

    def __init__(self, path: str, wanted: Collection[str], args: Namespace) -> None:
        self.path, self.args = path, args
        content = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
        try:
            found = load(content, args.encoding)
            self.grid = None if isinstance(found, pd.DataFrame) else _grid(found, wanted, args)
            self.head = self.grid.cells(ROWS_JUDGED) if self.grid else found
        except ValueError as error:
            raise ValueError(f"Cannot read {path}. {error}") from None
        self.names = [name if name in wanted else tidy(name) for name in self.head.columns]
        for name in sorted(set(wanted).difference(self.names)):
            alike = [each for each in self.names if key(each) == key(name) and each not in wanted]
            if len(alike) > 1:
                raise ValueError(f"In {path}, {listing(alike)} could each be {name!r}. Rename one.")
            self.names = [name if each in alike else each for each in self.names]

    def cells(self) -> pd.DataFrame:
        return self.grid.cells() if self.grid else self.head

    def frame(
        self, used: Mapping[str, Collection[Any]], factors: Collection[str], spelt: Collection[str]
    ) -> pd.DataFrame:
        """Read the columns `used`, each like any values that it lists. `spelt` are more values."""
        words = {name: [v for v in used[name] if isinstance(v, str)] for name in used}
        reader = Reader(self.args.missing, set(spelt).union(*words.values()))
        head = self.head.set_axis(self.names, axis=1)
        judged = head.columns.isin([name for name in used if not words[name]])
        mark = self.args.decimal or decimal_marks(head.loc[:, judged])
        kinds = head.columns.isin(used), head.columns.isin([*factors, *filter(words.get, words)])
        text = self.grid if self.grid and self.grid.sep and len(head) else None
        try:
            sure = mark if len(mark) == 1 else "\1"  # until then, only whole numbers are plain
            rows = text.quickly(head, *kinds, sure, reader.gaps) if text else None
            rows = (self.cells() if rows is None else rows).set_axis(self.names, axis=1)
            mark = mark or decimal_marks(rows.loc[:, judged])
            mark = mark or (".," if text and text.sep == ";" else "")
            for j, (name, cells) in enumerate(list(rows.items())):  # a name may be repeated
                if name in used:
                    rows.isetitem(j, reader.read(cells, mark, used[name], name in factors))
        except ValueError as error:
            raise ValueError(f"Cannot read {self.path}. {error}") from None
        return rows.loc[:, rows.columns != ""]  # a column without a name holds row names


def _grid(found: str | dict[str, Any], wanted: Collection[str], args: Namespace) -> Grid:
    """Choose the separator or the sheet that has the columns `wanted`."""
    if isinstance(found, str):
        text = found.lstrip("\ufeff").rstrip("\x1a")  # \x1a ends a file in DOS
        seps = args.sep or re.findall(r'^"?sep=(.)', text[:6]) or ",;\t| "  # Excel's hint
        best = max(seps, key=lambda sep: Grid(text[: 2**20].encode(), wanted, sep).fitness)
        return Grid(text.encode(), wanted, best)
    if args.sheet not in (None, *found):
        raise ValueError(f"It has no sheet {args.sheet!r}, only {listing(found, len(found))}.")
    grids = {name: Grid(rows, wanted) for name, rows in found.items() if args.sheet in (None, name)}
    ranks = {name: (grid.n_wanted, grid.line > 0) for name, grid in grids.items()}
    tied = [name for name in ranks if ranks[name] == max(ranks.values())]
    if len(tied) > 1:
        raise ValueError(f"Its sheets {listing(tied)} could each be meant. Give --sheet.")
    return grids[tied[0]]
