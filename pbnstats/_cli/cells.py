"""Read a column's cells as numbers or as categories, and refuse what is ambiguous."""

from __future__ import annotations

import contextlib
import re
import unicodedata
import warnings
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._core.options import listing
from .._inputs.columns import refuse
from .grids import tidy

#: The usual spellings of a missing value, in lower case.
MISSING = {"", "na", "n/a", "n.a.", "nan", "null", "<na>", "missing", ".", "?", "-", "--", "–", "—"}
MISSING |= {"\\n", "#n/a", "#null!", "#div/0!", "#value!", "#ref!", "#num!"}
#: A number, by its decimal mark. The other mark, a space or an apostrophe may group thousands.
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(([1-9]\d{{0,2}}([{other} '’]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)"
        r"([eE][-+]?\d+)?"
    )
    for mark, other in [(".", ","), (",", ".")]
}
#: A number that may carry a sign of currency, a percent sign or an accountant's brackets.
_DECORATED = re.compile(r"[-+(]?[$€£¥]? ?-?\d[\d., ]* ?[%$€£)-]?")
#: The decimal mark is judged by this many distinct cells of each column.
_CELLS_JUDGED = 2000
#: A column with more distinct values than this stays text, and is not made categorical.
_MOST_CATEGORIES = 50


def _plain(cell: str) -> str:
    """Return a cell without padding, or the marks that keep it text in a spreadsheet."""
    return re.sub(r"^=\"(.*)\"$|^'(?=[-+\d])", lambda found: found[1] or "", tidy(cell))


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", tidy(text)).casefold().rstrip(".")


def _number(text: str, mark: str) -> float | None:
    text = text.replace("−", "-")
    if not _NUMBER[mark].fullmatch(text):
        return None
    return float(re.sub(rf"[^-+\deE{mark}]", "", text).replace(mark, "."))


def _as_floats(cells: pd.Series, mark: str) -> pd.Series:
    """Return the cells read with this decimal mark; NaN where it does not read them."""
    read = cells.map(lambda cell: _number(cell, mark) if isinstance(cell, str) else cell)
    return read.astype(float)


def decimal_mark(columns: Iterable[pd.Series], separator: str | None) -> str | None:
    """Return the mark that the numbers show to be the decimal one, if they do."""
    marks = set()
    for values in columns:
        texts = [_plain(cell) for cell in values.unique()[:_CELLS_JUDGED] if isinstance(cell, str)]
        by_point = np.array([_number(text, ".") is not None for text in texts], dtype=bool)
        by_comma = np.array([_number(text, ",") is not None for text in texts], dtype=bool)
        if (by_point | by_comma).sum() > len(texts) / 2:  # a column of numbers
            if (by_point & ~by_comma).any():
                marks.add(".")
            if (by_comma & ~by_point).any():
                marks.add(",")
    if not marks and separator != ";":  # 1.234 is then a decimal, and 1,234 is still in doubt
        return "plain"
    return marks.pop() if len(marks) == 1 else None


@dataclass(frozen=True)
class Reader:
    """`mark` is the file's decimal mark: "plain" for a point by default, None if in doubt."""

    mark: str | None
    #: The user's own spellings of missing, in place of the usual ones.
    missing: Collection[str] | None
    #: How the formula, the options or the model spell values.
    spellings: Collection[str]

    def read(self, values: pd.Series, text: bool = False) -> pd.Series:
        """Return numbers if most cells are and `text` is false; else booleans or categories."""
        if pd.api.types.is_numeric_dtype(values) and not text:
            return values
        if self.mark in (".", "plain") and self.missing is None and not text and _is_text(values):
            with contextlib.suppress(ValueError):
                return values.astype(float)
        codes, distinct = pd.factorize(values)
        cells = [_plain(cell) if isinstance(cell, str) else cell for cell in distinct]
        cells = [None if self._is_missing(cell) else cell for cell in cells]
        found = pd.Series([*cells, None], dtype=object).iloc[codes].set_axis(values.index)
        found = found.rename(values.name)
        words = [cell for cell in cells if isinstance(cell, str) and not self._is_number(cell)]
        if text or found.isin(words).sum() > found.count() / 2:
            return self._categories(found, values)
        has_other_types = any(not isinstance(cell, str | int | float | None) for cell in cells)
        if has_other_types or not found.count():
            return found.infer_objects()
        return self._numbers(found)

    def ids(self, values: pd.Series) -> pd.Series:
        """Return cells that name something, where 01 is not 1."""
        cells = values.map(tidy, na_action="ignore")
        return cells.mask(cells.map(self._is_missing))

    def _is_missing(self, cell: Any) -> bool:
        if not isinstance(cell, str) or cell in self.spellings:
            return False
        if self.missing is None:
            return cell.casefold() in MISSING
        return cell in {"", *self.missing}

    def _is_number(self, text: str) -> bool:
        return any(_number(text, mark) is not None for mark in ".,")

    def _numbers(self, cells: pd.Series) -> pd.Series:
        cells = cells.mask(cells.isin(["None", "none", "NONE"]))
        if cells.dropna().map(type).eq(bool).all():
            return cells
        point = _as_floats(cells, ".")
        comma = _as_floats(cells, ",")
        typo = cells.notna() & point.isna() & comma.isna()
        refuse(cells, typo, "which is not a number", "Correct it, or name it with --missing.")
        if self.mark in (".", ","):
            found = point if self.mark == "." else comma
            problem = f"but the decimal mark is {self.mark!r}"
            refuse(
                cells, cells.notna() & found.isna(), problem, "Use one mark, or check --decimal."
            )
            return found
        # Where the file does not tell, the column must: one mark, and only one, reads all of it.
        complete = [found for found in (point, comma) if found.count() == cells.count()]
        doubt = cells.notna() & (point != comma)
        if self.mark == "plain":
            doubt &= cells.map(lambda cell: isinstance(cell, str) and "," in cell)
        if len(complete) != 1:
            refuse(
                cells, doubt, "whose decimal mark is in doubt", "Give --decimal . or --decimal ,"
            )
        return complete[0]

    def _categories(self, cells: pd.Series, original: pd.Series) -> pd.Series:
        cells = cells.map(str, na_action="ignore")
        counts = cells.value_counts()
        numeric = [c for c in counts.index if _DECORATED.fullmatch(c) and c not in self.spellings]
        if len(numeric) > max(len(counts) / 2, 1) and not all(map(self._is_number, numeric)):
            remedy = "Write plain numbers, without units or signs of currency."
            refuse(cells, cells.isin(numeric), "which is not a plain number", remedy)
        is_boolean = set(counts.index.map(str.casefold)) <= {"true", "false"}
        if is_boolean and not counts.index.isin(self.spellings).any():
            return cells.map(lambda cell: cell.casefold() == "true", na_action="ignore")
        # Of several spellings of one value, take a known one, or else the commonest.
        known = {tidy(name): name for name in self.spellings}
        chosen = {_folded(name): name for name in [*counts.index[::-1], *self.spellings]}
        names = {cell: known.get(cell) or chosen[_folded(cell)] for cell in counts.index}
        if len(set(names.values())) < len(names):
            merged = listing(cell for cell, name in names.items() if cell != name)
            warnings.warn(
                f"In {cells.name!r}, {merged} was read as its other spelling.", stacklevel=1
            )
        read_as_missing = set(original[cells.isna()].dropna().map(tidy)) - {""}
        if read_as_missing:
            words = f"In {cells.name!r}, {listing(sorted(read_as_missing))} was read as missing"
            warnings.warn(f"{words}; --missing changes that.", stacklevel=1)
        order = sorted(set(names.values()), key=str.casefold)
        if isinstance(original.dtype, pd.CategoricalDtype):
            kept = (names.get(tidy(level)) for level in original.cat.categories)
            order = list(dict.fromkeys(filter(None, kept)))
        found = cells.map(names)
        # Left as text, a column of IDs is recognised as such by the fit.
        return found if len(order) > _MOST_CATEGORIES else found.astype(pd.CategoricalDtype(order))


def _is_text(values: pd.Series) -> bool:
    """Return whether all cells are text that Python's float() can be trusted with."""
    cells = values.to_numpy(object)
    return pd.api.types.infer_dtype(cells, skipna=False) == "string" and "_" not in "".join(cells)
