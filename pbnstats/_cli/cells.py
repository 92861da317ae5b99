"""Convert a column's cells to numbers, booleans or categories, and refuse what is ambiguous.

A file's decimal mark is passed around as `decimal`. It is "." or "," if the mark is known, both
characters if it is in doubt, and "" if the file gives no evidence, so that a point is assumed.
"""

import contextlib
import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from typing import Any
from warnings import warn

import numpy as np
import pandas as pd

from .._frame.columns import MANY_LEVELS, raise_for_rows
from .._utils.options import quoted_list
from .formats import UNCALCULATED_FORMULA

#: The usual spellings of a missing value, which match in any case. The commonest capitalised
#: forms are listed too, because the fast conversion of plain numbers matches case.
_USUAL_MISSING = {
    *("NA", "NaN", "N/A", "NULL"),
    *("na", "n/a", "n.a.", "nan", "null", "<na>", "missing", "\\n"),
    *(".", "?", "-", "--", "–", "—"),
    *("#n/a", "#null!", "#div/0!", "#value!", "#ref!", "#num!"),
}
#: These mean a missing value among numbers, but are an ordinary level among text.
_MISSING_AMONG_NUMBERS = ["None", "none", "NONE"]
#: These are levels, not missing values, in a column that also has "+".
_MINUS_SIGNS = ["-", "--", "–"]
_BOOLEANS = {"true": True, "false": False}
#: A number with a decimal point. A comma, a space or an apostrophe may group thousands.
_NUMBER = re.compile(r"[-+]?(([1-9]\d{0,2}([, '’]\d{3})+|\d+)(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
#: For each decimal mark, the translation to a decimal point and an ASCII minus sign.
_TO_DECIMAL_POINT = {".": str.maketrans("−", "-"), ",": str.maketrans("−,.", "-.,")}
#: A number that may have a currency symbol, a percent sign or an accountant's brackets.
_FORMATTED_NUMBER = re.compile(r"[-+(]?[$€£¥]? ?-?\d[\d., ]* ?[%$€£)-]?")
#: The decimal mark is inferred from this many distinct cells of each column.
_SAMPLE_CELLS = 2000


def clean_text(cell: object) -> str:
    """Return a cell as NFC text, without invisible characters or extra white space.

    The forms ="007" and '007, which make a spreadsheet keep digits as text, become 007.
    """
    words = re.sub("[\ufeff\u200b]", "", unicodedata.normalize("NFC", str(cell))).split()
    return re.sub(r"^=\"(.*)\"$|^'(?=[-+\d])", r"\1", " ".join(words))


def parse_number(cell: Any, marks: str = ".,") -> float | None:
    """Return a cell's value under the first decimal mark that fits, or None if none fits."""
    if not isinstance(cell, str):
        return float(cell) if pd.api.types.is_number(cell) else None
    for mark in marks:
        text = cell.translate(_TO_DECIMAL_POINT[mark])
        if _NUMBER.fullmatch(text):
            return float(re.sub("[, '’]", "", text))
    return None


def infer_decimal(table: pd.DataFrame) -> str:
    """Return each decimal mark that some cell requires, in the columns that are mostly numbers.

    For example, 1,5 requires a comma and 1.5 a point, but 1,234 is a number under either mark.
    """
    required: set[str] = set()
    for _, values in table.select_dtypes(exclude="number").items():
        sample = values.unique()[:_SAMPLE_CELLS]
        texts = [clean_text(cell) for cell in sample if isinstance(cell, str)]
        fitting_marks = [
            "".join(mark for mark in ".," if parse_number(text, mark) is not None) for text in texts
        ]
        if fitting_marks.count("") < len(texts) / 2:
            required.update(fitting_marks)
    return "".join(required & {".", ","})


class ColumnConverter:
    """Converts the columns of one file from cells to the types that a model needs.

    `missing` holds the values of --missing, which replace the usual spellings and match case.
    `spellings` holds the strings that the formula or the model uses as values. They take priority
    over other spellings of the same level, and over the spellings of a missing value.
    """

    def __init__(self, missing: Collection[str], spellings: Collection[str], decimal: str) -> None:
        self._missing_texts = {"", *(missing or _USUAL_MISSING)}
        self._missing_numbers = {parse_number(text) for text in missing} - {None}
        self._missing_matches_case = bool(missing)
        self._spellings, self._decimal = spellings, decimal

    def convert(self, values: pd.Series, known: Collection[Any], is_factor: bool) -> pd.Series:
        """Return a column as numbers, booleans or categories.

        A column is numeric if at least half of its cells are numbers, unless it `is_factor` or
        its `known` values, from an earlier fit or file, include text.
        """
        if (plain := self.plain_numbers(values, known, is_factor)) is not None:
            return plain.mask(plain.isin(self._missing_numbers))

        known_as_text = any(isinstance(value, str) for value in known)
        cells, read_as_missing = self._cleaned(values)
        counts = cells.value_counts()
        types = set(map(type, counts.index))
        # Booleans, and a worksheet's dates, need no conversion.
        if not known_as_text and (types <= {bool} or not types <= {str, bool, int, float}):
            return cells.astype(object).infer_objects()
        n_not_numbers = sum(n for cell, n in counts.items() if parse_number(cell) is None)
        if not (known_as_text or is_factor) and n_not_numbers <= counts.sum() / 2:
            numbers = cells.astype(object).mask(cells.isin(_MISSING_AMONG_NUMBERS))
            return _as_numbers(numbers, self._decimal)

        if read_as_missing and (known_as_text or n_not_numbers):
            warn(
                f"In {values.name!r}, {quoted_list(read_as_missing)} was read as missing. To keep "
                "it as a level, list the file's missing-value codes with --missing.",
                stacklevel=1,
            )
        texts = list(dict.fromkeys(map(str, counts.index)))  # the most frequent first
        if is_factor:
            level_of = _factor_levels(texts, self._decimal, known)
        else:
            level_of = self._merged_levels(cells, texts)
        return _as_levels(cells, level_of)

    def float_options(self, positions: Collection[int]) -> dict[str, Any]:
        """Return the options with which `pandas.read_csv` parses columns of `plain_numbers`."""
        decimal = self._decimal if len(self._decimal) == 1 else "\2"  # then only whole numbers
        return {"decimal": decimal, "na_values": dict.fromkeys(positions, self._missing_texts)}

    def plain_numbers(self, values: pd.Series, known: Collection[Any], is_factor: bool) -> Any:
        """Convert a column of plain numbers in one step. Return None for any other column."""
        if is_factor or any(isinstance(value, str) for value in known):
            return None
        if values.dtype == float:
            return values
        other_marks = {".", ",", "_"} - {self._decimal or "."}  # Python would read 1_2 as 12
        with contextlib.suppress(ValueError, TypeError):
            cells = ["nan" if cell in self._missing_texts else cell for cell in values.to_numpy()]
            text = "\0".join(cells)
            if not any(mark in text for mark in other_marks):
                numbers = np.array(text.replace(",", ".").split("\0"), float)
                return pd.Series(numbers, values.index, name=values.name)
        return None

    def _cleaned(self, values: pd.Series) -> tuple[pd.Series, list[str]]:
        """Return the cleaned cells as a categorical, and the spellings that became missing."""
        positions, distinct = pd.factorize(values.to_numpy())
        cleaned = [clean_text(cell) if isinstance(cell, str) else cell for cell in distinct]
        if UNCALCULATED_FORMULA in cleaned:
            is_formula = values.eq(UNCALCULATED_FORMULA)
            remedy = "Open the workbook in a spreadsheet, and save it again."
            raise_for_rows(values, is_formula, "a formula that was never calculated", remedy)

        protected = {*self._spellings, *(_MINUS_SIGNS if "+" in cleaned else [])}
        fold_case = str if self._missing_matches_case else str.casefold
        missing = {cell for cell in cleaned if fold_case(str(cell)) in self._missing_texts}
        missing -= protected
        if codes := self._missing_numbers:
            missing |= {c for c in cleaned if parse_number(c, self._decimal or ".") in codes}

        present = pd.Index([None if cell in missing else cell for cell in cleaned], object)
        cells = pd.Categorical.from_codes(*pd.factorize(present))[positions]
        return pd.Series(cells, values.index, name=values.name), sorted(map(str, missing - {""}))

    def _merged_levels(self, cells: pd.Series, texts: list[str]) -> dict[str, Any]:
        """Map each text to a level, merging texts that differ only in case or a final full stop.

        A merged level takes a known spelling if there is one, or else the first in `texts`.
        """
        name = cells.name
        like_numbers = set(filter(_FORMATTED_NUMBER.fullmatch, texts)).difference(self._spellings)
        if len(like_numbers) > max(len(texts) / 2, 1) and None in map(parse_number, like_numbers):
            remedy = (
                f"Remove units and currency symbols, or write factor({name}) if these are "
                "categories."
            )
            raise_for_rows(cells, cells.isin(like_numbers), "which is not a plain number", remedy)
        if all(text.casefold() in _BOOLEANS and text not in self._spellings for text in texts):
            return {text: _BOOLEANS[text.casefold()] for text in texts}

        exact = {clean_text(text): text for text in self._spellings}
        preferred = {_level_key(text): text for text in [*reversed(texts), *self._spellings]}
        level_of = {text: exact.get(text) or preferred[_level_key(text)] for text in texts}
        if len(set(level_of.values())) < len(level_of):
            respelt = quoted_list(text for text in texts if level_of[text] != text)
            warn(
                f"In {name!r}, {respelt} was merged with a level that differs only in case or a "
                f"final full stop. Write factor({name}) to keep the levels distinct.",
                stacklevel=1,
            )
        return level_of


def _level_key(text: str) -> str:
    """Return a level without case, Unicode variants or a final full stop, for matching."""
    return unicodedata.normalize("NFKC", clean_text(text)).casefold().rstrip(".")


def _factor_levels(texts: list[str], decimal: str, known: Collection[Any]) -> dict[str, Any]:
    """Map each text of a factor to its level, without ever merging two texts.

    The levels are numbers or booleans if each text is a different one. If there are `known`
    levels, their type decides instead.
    """
    value_of = {
        text: _BOOLEANS.get(text.casefold(), parse_number(text, decimal or ".")) for text in texts
    }
    n_spellings = Counter(value_of.values())
    parsed = {
        text: value
        for text, value in value_of.items()
        if value is not None and n_spellings[value] == 1
    }
    if len(known):
        stays_text = any(isinstance(level, str) for level in known)
    else:
        stays_text = len(parsed) < len(texts)
    level_of = ({} if stays_text else parsed) | {clean_text(level): level for level in known}
    return {text: level_of.get(text, text) for text in texts}


def _as_levels(cells: pd.Series, level_of: dict[str, Any]) -> pd.Series:
    """Replace each cell by its level. Text levels are sorted without regard to case."""
    column = cells.map({cell: level_of[str(cell)] for cell in cells.cat.categories}, "ignore")
    levels = set(level_of.values())
    may_be_ids = len(levels) > MANY_LEVELS
    if may_be_ids or set(map(type, levels)) != {str}:
        return pd.Series(column.to_numpy(), column.index, name=cells.name).infer_objects()
    in_order = sorted(levels, key=lambda level: (level.casefold(), level))
    return column.astype("category").cat.set_categories(in_order)


def _as_numbers(cells: pd.Series, decimal: str) -> pd.Series:
    """Return cells as floats. A cell that is ambiguous or not a number is an error."""
    distinct = cells.dropna().unique()
    if len(decimal) != 1:
        decimal = infer_decimal(cells.to_frame()) or decimal
    if len(decimal) != 1:
        doubtful_marks = {*decimal, ","}
        ambiguous = [
            cell
            for cell in distinct
            if type(cell) is str and doubtful_marks.intersection(cell) and parse_number(cell)
        ]
        remedy = "Give --decimal . or --decimal ,"
        raise_for_rows(cells, cells.isin(ambiguous), "whose decimal mark is ambiguous", remedy)
    value_of = {cell: parse_number(cell, decimal or ".") for cell in distinct}
    numbers = cells.map(value_of).astype(float)
    remedy = (
        "Correct it, or give --missing if it marks a missing value, --decimal if the decimal mark "
        "was misread, or --skip to leave out its line. For categories, write "
        f"factor({cells.name})."
    )
    raise_for_rows(cells, cells.notna() & numbers.isna(), "which is not a number", remedy)
    return numbers
