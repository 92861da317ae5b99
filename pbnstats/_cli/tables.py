"""Read an input file as the data frame that a fit or a prediction needs.

`formats` turns the file's bytes into a table, worksheets or text. `grids` finds the table in
worksheets and text, and `cells` converts its columns. `declared` converts typed columns.
"""

import re
import sys
from argparse import Namespace
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from warnings import warn

import pandas as pd

from .._utils.options import quoted_list
from .cells import ColumnConverter, clean_text, infer_decimal
from .declared import DeclaredConverter, as_factor, is_labelled
from .formats import DeclaredTable, Workbook, read_content
from .grids import SAMPLE_ROWS, DelimitedText, Grid, name_key

_SEPARATORS = ",;\t| "
#: The separator is inferred from this many first characters.
_SAMPLE_CHARACTERS = 2**20


class InputFile:
    """A table in a file, or in standard input if `path` is "-".

    In `names`, a column that matches one of the `wanted` names apart from case, spaces,
    underscores and hyphens takes the wanted spelling. `args` holds the options for reading.
    The lines in the ranges `skip` are left out.
    """

    def __init__(
        self, path: str, wanted: Collection[str], args: Namespace, skip: Sequence[range] = ()
    ) -> None:
        self.path, self.args = path, args
        self._wanted, self._skip = wanted, skip
        content = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
        with self._errors_name_the_file():
            self._table = self._find_table(read_content(content, args.encoding))
        self.names = self._matched_names(wanted)
        self._renamed = dict(zip(self._table.names, self.names, strict=True))
        labels = self._table.labels if isinstance(self._table, DeclaredTable) else {}
        #: The value labels of the columns that have any.
        self.labels = {self._renamed[name]: labels[name] for name in labels}

    def cells(self, coded: Collection[str]) -> pd.DataFrame:
        """Return every row and column as typed, indexed by the row numbers that messages use.

        A column whose values all have labels is given as those, unless it is in `coded`.
        """
        table = self._read(self.names)
        for name in self.labels.keys() - coded:
            if is_labelled(table[name], self.labels[name]):
                table[name] = as_factor(table[name], self.labels[name])
        return table.set_axis(self._table.names, axis=1)

    def frame(
        self,
        used: Mapping[str, Collection[Any]],
        factors: Collection[str],
        spellings: Collection[str],
        coded: Collection[str] = (),
    ) -> pd.DataFrame:
        """Return the named columns, with those in `used` converted, and the others left empty.

        `used` gives each column's values in an earlier fit or file, if there are any. The cells
        of `factors` are levels even if they are numbers. `spellings` are further strings that
        may occur as values, such as those in the formula. Columns in `coded` keep their codes.
        """
        if isinstance(self._table, DeclaredTable):
            rows = self._read(used)
            convert = DeclaredConverter(self.args.missing or (), self.labels, coded).convert
        else:
            rows, convert = self._cells_and_converter(used, factors, spellings)
        with self._errors_name_the_file():
            columns = [convert(cells, used[name], name in factors) for name, cells in rows.items()]
        unused = [name for name in self.names if name and name not in used]  # "" is for row names
        empty = pd.DataFrame(None, rows.index, unused, float)
        return pd.concat([*map(pd.DataFrame, columns), empty], axis=1)

    def _read(self, names: Collection[str], **options: Any) -> pd.DataFrame:
        as_in_file = [old for old, new in self._renamed.items() if new in names]
        with self._errors_name_the_file():
            rows = self._table.read(as_in_file, **options)
        if isinstance(self._table, DeclaredTable):
            rows.index += 1
        return rows.rename(columns=self._renamed)

    def _find_table(self, data: DeclaredTable | Workbook | str) -> DeclaredTable | Grid:
        if isinstance(data, DeclaredTable):
            if self._skip:
                raise ValueError("--skip is for text files and workbooks. Leave it out.")
            return data
        grid = self._choose_separator(data) if isinstance(data, str) else self._choose_sheet(data)
        grid.check_header()
        if range(1) not in self.args.skip:  # as --skip 0 gives
            grid.check_first_row()
        if n := grid.n_extra_headers:
            warn(f"Qualtrics' extra header rows in {self.path} were skipped: {n}.", stacklevel=1)
        return grid

    def _choose_separator(self, text: str) -> Grid:
        """Split text at --sep, at the character in Excel's "sep=" line, or the best separator."""
        candidates = self.args.sep or re.findall(r'^"?sep=(.)', text[:6]) or _SEPARATORS
        start = text[:_SAMPLE_CHARACTERS]
        samples = (DelimitedText(start, self._wanted, self._skip, sep) for sep in candidates)
        best = max(samples, key=DelimitedText.separator_score)
        return DelimitedText(text, self._wanted, self._skip, best.sep)

    def _choose_sheet(self, book: Workbook) -> Grid:
        """Return the sheet that --sheet names, or else the one with the most wanted columns."""
        if (sheet := self.args.sheet) not in (None, *book):
            raise ValueError(f"It has no sheet {sheet!r}, only {quoted_list(book, len(book))}.")
        names = [sheet] if sheet else book
        sheets = {name: Grid(book[name], self._wanted, self._skip) for name in names}
        # An empty sheet has no header, which is recorded as line 0.
        scores = {name: (each.n_wanted, each.header_line > 0) for name, each in sheets.items()}
        best = [name for name in scores if scores[name] == max(scores.values())]
        if len(best) > 1:
            raise ValueError(
                f"The data could be in any of its sheets {quoted_list(best)}. Give --sheet."
            )
        return sheets[best[0]]

    def _cells_and_converter(
        self, used: Mapping[str, Collection[Any]], factors: Collection[str], texts: Collection[str]
    ) -> tuple[pd.DataFrame, Callable[..., pd.Series]]:
        """Read a grid's columns, as floats if their first rows are plain numbers."""
        known_text = {name: [v for v in used[name] if isinstance(v, str)] for name in used}
        sample = self._read(used, n_rows=SAMPLE_ROWS)
        may_be_numeric = [not known_text[name] for name in sample]
        mark = self.args.decimal or infer_decimal(sample.loc[:, may_be_numeric])
        spellings = set(texts).union(*known_text.values())
        converter = ColumnConverter(self.args.missing or (), spellings, mark)
        numeric = [
            self.names.index(name)
            for name, cells in sample.items()
            if converter.plain_numbers(cells, used[name], name in factors) is not None
        ]
        rows = self._read(used, **converter.float_options(numeric))
        mark = mark or infer_decimal(rows.loc[:, may_be_numeric])
        if not mark and isinstance(self._table, DelimitedText) and self._table.sep == ";":
            mark = ".,"  # semicolons suggest decimal commas, so a point is not assumed
        return rows, ColumnConverter(self.args.missing or (), spellings, mark).convert

    def _matched_names(self, wanted: Collection[str]) -> list[str]:
        names = [name if name in wanted else clean_text(name) for name in self._table.names]
        for name in sorted(set(wanted).difference(names)):
            similar = [
                each for each in names if name_key(each) == name_key(name) and each not in wanted
            ]
            if len(similar) > 1:
                raise ValueError(
                    f"In {self.path}, the columns {quoted_list(similar)} could each be {name!r}. "
                    "Rename one."
                )
            names = [name if each in similar else each for each in names]
        return names

    @contextmanager
    def _errors_name_the_file(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise ValueError(f"Cannot read {self.path}. {error}") from None
