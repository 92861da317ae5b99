"""Read an input file as the data frame that a fit or a prediction needs.

`formats` turns the file's bytes into a data frame, worksheets or text. `grids` finds the table in
worksheets and text. `cells` converts each column to numbers or categories.
"""

import re
import sys
from argparse import Namespace
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from itertools import compress, count
from pathlib import Path
from typing import Any

import pandas as pd

from .._utils.options import quoted_list
from .cells import ColumnConverter, clean_text, infer_decimal
from .formats import Workbook, read_content
from .grids import SAMPLE_ROWS, DelimitedText, Grid, Worksheet, name_key

_SEPARATORS = ",;\t| "
#: The separator is inferred from this many first characters.
_SAMPLE_CHARACTERS = 2**20


class InputFile:
    """A table in a file, or in standard input if `path` is "-".

    In `names`, a column that matches one of the `wanted` names apart from case, spaces,
    underscores and hyphens takes the wanted spelling. `args` holds the options for reading.
    """

    def __init__(self, path: str, wanted: Collection[str], args: Namespace) -> None:
        self.path, self.args = path, args
        content = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
        self._grid: Grid | None = None
        with self._errors_name_the_file():
            loaded = read_content(content, args.encoding)
            if isinstance(loaded, pd.DataFrame):
                self._sample = loaded
            else:
                if isinstance(loaded, str):
                    self._grid = _choose_separator(loaded, wanted, args.sep)
                else:
                    self._grid = _choose_sheet(loaded, wanted, args.sheet)
                self._grid.check_header()
                self._sample = self._grid.cells([True] * len(self._grid.names), SAMPLE_ROWS)
        self.names = self._matched_names(wanted)

    def cells(self) -> pd.DataFrame:
        """Return every row and column as typed, indexed by the row numbers that messages use."""
        return self._grid.cells([True] * len(self.names)) if self._grid else self._sample

    def frame(
        self,
        used: Mapping[str, Collection[Any]],
        factors: Collection[str],
        spellings: Collection[str],
    ) -> pd.DataFrame:
        """Return the named columns, with those in `used` converted to numbers or categories.

        `used` gives each column's values in an earlier fit or file, if there are any. The cells
        of `factors` are levels even if they are numbers. `spellings` are further strings that
        may occur as values, such as those in the formula. Unused columns may be left empty.
        """
        known_text = {name: [v for v in used[name] if isinstance(v, str)] for name in used}
        converter = ColumnConverter(self.args.missing, set(spellings).union(*known_text.values()))
        is_used = [name in used for name in self.names]
        with self._errors_name_the_file():
            rows = self._grid.cells(is_used) if self._grid else self._sample.loc[:, is_used]
            rows.columns = list(compress(self.names, is_used))
            maybe_numeric = rows.loc[:, [not known_text[name] for name in rows]]
            decimal = self.args.decimal or infer_decimal(maybe_numeric.head(SAMPLE_ROWS))
            decimal = decimal or infer_decimal(maybe_numeric)
            if not decimal and isinstance(self._grid, DelimitedText) and self._grid.sep == ";":
                decimal = ".,"  # semicolons suggest decimal commas, so a point is not assumed
            converted = [
                converter.convert(cells, decimal, used[name], name in factors)
                for name, cells in rows.items()
            ]
        by_position = dict(zip(compress(count(), is_used), converted, strict=True))
        table = pd.DataFrame(by_position, rows.index, range(len(self.names)))
        table.columns = self.names
        return table.loc[:, table.columns != ""]  # a column without a name holds row names

    def _matched_names(self, wanted: Collection[str]) -> list[str]:
        names = [name if name in wanted else clean_text(name) for name in self._sample.columns]
        for name in sorted(set(wanted).difference(names)):
            similar = [
                each for each in names if name_key(each) == name_key(name) and each not in wanted
            ]
            if len(similar) > 1:
                raise ValueError(
                    f"In {self.path}, {quoted_list(similar)} could each be {name!r}. Rename one."
                )
            names = [name if each in similar else each for each in names]
        return names

    @contextmanager
    def _errors_name_the_file(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise ValueError(f"Cannot read {self.path}. {error}") from None


def _choose_separator(text: str, wanted: Collection[str], sep: str | None) -> DelimitedText:
    """Split text at `sep`, at the character in Excel's "sep=" line, or at the best separator."""
    text = text.lstrip("\ufeff").rstrip("\x1a")  # a byte order mark, and DOS's end of file
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    candidates = sep or re.findall(r'^"?sep=(.)', text[:6]) or _SEPARATORS
    start = text[:_SAMPLE_CHARACTERS]
    best = max(candidates, key=lambda each: DelimitedText(start, wanted, each).separator_score())
    return DelimitedText(text, wanted, best)


def _choose_sheet(workbook: Workbook, wanted: Collection[str], sheet: str | None) -> Worksheet:
    """Return the sheet named `sheet`, or else the one with the most `wanted` columns."""
    if sheet not in (None, *workbook):
        raise ValueError(f"It has no sheet {sheet!r}, only {quoted_list(workbook, len(workbook))}.")
    sheets = {
        name: Worksheet(rows, wanted) for name, rows in workbook.items() if sheet in (None, name)
    }
    # An empty sheet has no header, which is recorded as line 0.
    scores = {name: (each.n_wanted, each.header_line > 0) for name, each in sheets.items()}
    best = [name for name in scores if scores[name] == max(scores.values())]
    if len(best) > 1:
        raise ValueError(f"Its sheets {quoted_list(best)} could each be meant. Give --sheet.")
    return sheets[best[0]]
