"""Read a column's cells as numbers or as categories, and refuse what is ambiguous."""

import contextlib
import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from typing import Any
from warnings import warn

import pandas as pd

from .._core.options import listing
from .._inputs.columns import MANY_LEVELS, refuse
from .formats import UNCOMPUTED

#: The usual spellings of a missing value, in lower case.
_MISSING = {"na", "n/a", "n.a.", "nan", "null", "<na>", "missing", ".", "?", "-", "--", "–", "—"}
_MISSING |= {"\\n", "#n/a", "#null!", "#div/0!", "#value!", "#ref!", "#num!"}
_BOOLEANS = {"true": True, "false": False}
#: A number with a decimal point. A comma, a space or an apostrophe may group thousands.
_NUMBER = re.compile(r"[-+]?(([1-9]\d{0,2}([, '’]\d{3})+|\d+)(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_WITH_POINT = {".": str.maketrans("−", "-"), ",": str.maketrans("−,.", "-.,")}
#: A number that may carry a sign of currency, a percent sign or an accountant's brackets.
_DECORATED = re.compile(r"[-+(]?[$€£¥]? ?-?\d[\d., ]* ?[%$€£)-]?")
#: The decimal mark is judged by this many distinct cells of each column.
_CELLS_JUDGED = 2000


def tidy(text: object) -> str:
    """Return text in one Unicode form, without padding or a spreadsheet's marks for text."""
    words = re.sub("[\ufeff\u200b]", "", unicodedata.normalize("NFC", str(text))).split()
    return re.sub(r"^=\"(.*)\"$|^'(?=[-+\d])", r"\1", " ".join(words))


def number(cell: Any, marks: str = ".,") -> float | None:
    """Return a cell as the first of these decimal marks reads it."""
    if not isinstance(cell, str):
        return float(cell) if pd.api.types.is_number(cell) else None
    texts = filter(_NUMBER.fullmatch, (cell.translate(_WITH_POINT[mark]) for mark in marks))
    return next((float(re.sub("[, '’]", "", text)) for text in texts), None)


def decimal_marks(table: pd.DataFrame) -> str:
    """Return each mark that some column of numbers shows to be the decimal one."""
    shown: set[str] = set()
    for _, values in table.select_dtypes(exclude="number").items():
        texts = [tidy(cell) for cell in values.unique()[:_CELLS_JUDGED] if isinstance(cell, str)]
        marks = ["".join(m for m in ".," if number(text, m) is not None) for text in texts]
        shown.update(marks if marks.count("") < len(marks) / 2 else ())
    return "".join(shown & {".", ","})


class Reader:
    """`missing` replaces the usual spellings; `spellings` are the formula's or the model's."""

    def __init__(self, missing: Collection[str] | None, spellings: Collection[str]) -> None:
        self.spellings, self.fold = spellings, str if missing else str.casefold
        self.gaps = {"", *(missing or ["NA", "NaN", "N/A", "NULL", *_MISSING])}
        self.codes = {number(text) for text in missing or ()} - {None}

    def read(self, values: pd.Series, mark: str, known: Collection[Any], factor: bool) -> pd.Series:
        """Return numbers, booleans or categories: text, if the values `known` from a fit are."""
        text = any(isinstance(level, str) for level in known)
        if mark in ("", ".") and values.dtype == object and not (text or factor):
            with contextlib.suppress(ValueError, TypeError):  # the quick way, for plain numbers
                if "_" not in "".join(values.to_numpy()):
                    values = values.mask(values.isin(self.gaps)).astype(float)
        if pd.api.types.is_numeric_dtype(values) and not text:
            return values.mask(values.isin(self.codes)) if self.codes else values
        cells, gaps = self._present(values.astype(object), mark)
        counts = cells.value_counts()
        kinds = set(map(type, counts.index))
        if not text and (kinds <= {bool} or not kinds <= {str, bool, int, float}):
            return cells.astype(object).infer_objects()
        n_words = sum(n for cell, n in counts.items() if number(cell) is None)
        if not (text or factor) and n_words <= counts.sum() / 2:
            return _numbers(cells.astype(object).mask(cells.isin(["None", "none", "NONE"])), mark)
        if gaps and (text or n_words):
            words = f"In {values.name!r}, {listing(gaps)} was read as missing"
            warn(f"{words}; --missing changes that.", stacklevel=1)
        texts = list(dict.fromkeys(map(str, counts.index)))
        names = _as_typed(texts, mark, known) if factor else self._merged(cells, texts)
        found = cells.map({cell: names[str(cell)] for cell in counts.index}, na_action="ignore")
        if len(set(names.values())) > MANY_LEVELS or set(map(type, names.values())) != {str}:
            return pd.Series(found.to_numpy(), found.index).infer_objects()  # text may be IDs
        levels = sorted(names.values(), key=lambda level: (level.casefold(), level))
        if isinstance(values.dtype, pd.CategoricalDtype):
            levels = [names[t] for t in map(tidy, values.cat.categories) if t in names]
        return found.astype("category").cat.set_categories(list(dict.fromkeys(levels)))

    def _present(self, typed: pd.Series, mark: str) -> tuple[pd.Series, list[str]]:
        """Return the plain cells as a categorical; and the spellings of those missing."""
        places, distinct = pd.factorize(typed.to_numpy())  # a missing value's place is -1
        plain = [tidy(cell) if isinstance(cell, str) else cell for cell in distinct]
        if UNCOMPUTED in plain:
            remedy = "Open the workbook in a spreadsheet, and save it again."
            refuse(typed, typed.eq(UNCOMPUTED), "a formula that was never calculated", remedy)
        kept = {*self.spellings, *(["-", "--", "–"] if "+" in plain else [])}
        gaps = {cell for cell in plain if self.fold(str(cell)) in self.gaps and cell not in kept}
        gaps |= {cell for cell in plain if self.codes and number(cell, mark or ".") in self.codes}
        codes, left = pd.factorize(pd.Index([None if c in gaps else c for c in plain], object))
        cells = pd.Categorical.from_codes(codes, left).take(places, allow_fill=True)
        return pd.Series(cells, typed.index, name=typed.name), sorted(map(str, gaps - {""}))

    def _merged(self, cells: pd.Series, texts: list[str]) -> dict[str, Any]:
        """Of several spellings of one value, take a known one, or else the first in `texts`."""
        name = cells.name
        numeric = [t for t in texts if _DECORATED.fullmatch(t) and t not in self.spellings]
        if len(numeric) > max(len(texts) / 2, 1) and None in map(number, numeric):
            remedy = f"Leave out units and currency, or write factor({name}) for levels."
            refuse(cells, cells.isin(numeric), "which is not a plain number", remedy)
        if all(text.casefold() in _BOOLEANS and text not in self.spellings for text in texts):
            return {text: _BOOLEANS[text.casefold()] for text in texts}
        known = {tidy(text): text for text in self.spellings}
        chosen = {_folded(text): text for text in [*texts[::-1], *self.spellings]}
        names = {text: known.get(text) or chosen[_folded(text)] for text in texts}
        if len(set(names.values())) < len(names):
            words = f"In {name!r}, {listing(t for t in texts if names[t] != t)} was read as its"
            warn(f"{words} other spelling; factor({name}) keeps them apart.", stacklevel=1)
        return names


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", tidy(text)).casefold().rstrip(".")


def _as_typed(texts: list[str], mark: str, known: Collection[Any]) -> dict[str, Any]:
    """Return a factor's levels: numbers or booleans, but only where that merges no two."""
    meant = {text: _BOOLEANS.get(text.casefold(), number(text, mark or ".")) for text in texts}
    times = Counter(meant.values())
    levels = {text: v for text, v in meant.items() if v is not None and times[v] == 1}
    is_text = any(isinstance(v, str) for v in known) if len(known) else len(levels) < len(texts)
    levels = ({} if is_text else levels) | {tidy(level): level for level in known}
    return {text: levels.get(text, text) for text in texts}


def _numbers(cells: pd.Series, mark: str) -> pd.Series:
    """The file's `mark` is ".," if it is in doubt, and "" if nothing speaks against a point."""
    distinct = cells.dropna().unique()
    mark = mark if len(mark) == 1 else decimal_marks(cells.to_frame()) or mark
    if len(mark) != 1:
        doubts = [c for c in distinct if type(c) is str and set(c) & {*mark, ","} and number(c)]
        remedy = "Give --decimal . or --decimal ,"
        refuse(cells, cells.isin(doubts), "whose decimal mark is in doubt", remedy)
    found = cells.map({cell: number(cell, mark or ".") for cell in distinct}).astype(float)
    remedy = f"Correct it, check --missing and --decimal, or write factor({cells.name}) for levels."
    refuse(cells, cells.notna() & found.isna(), "which is not a number", remedy)
    return found
