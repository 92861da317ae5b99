"""Hand a file's bytes to the library for their format."""

import bz2
import gzip
import io
import lzma
import re
import warnings
from typing import Any
from zipfile import ZipFile

import pandas as pd
import scipy
from charset_normalizer import from_bytes

#: Stands in for a spreadsheet's formula whose value was not stored.
UNCOMPUTED = "#NOT STORED"
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def load(content: bytes, encoding: str | None) -> Any:
    """Return a table, a workbook's rows by sheet, or text."""
    for name, start, read in _FORMATS:
        if re.match(start, content, re.DOTALL):
            if read is None:
                raise ValueError(f"Its format is {name}. Save the table as CSV or xlsx.")
            try:
                with warnings.catch_warnings(action="ignore"):
                    found = read(io.BytesIO(content))
            except Exception as error:  # a damaged file fails in many ways
                why = "needs a package" if isinstance(error, ImportError) else "is damaged or odd"
                raise ValueError(f"This {name} file {why} ({error}). Try it as CSV.") from None
            if not isinstance(found, pd.DataFrame):
                return load(found, encoding) if isinstance(found, bytes) else found
            if not any(found.columns):
                raise ValueError(f"This {name} file gives no names of columns. Try it as CSV.")
            found = found.reset_index(drop=not any(found.index.names))
            return found.set_axis(range(1, len(found) + 1))
    return _decode(content, encoding)


def _decode(content: bytes, encoding: str | None) -> str:
    """Decode text as `encoding`, or else by its byte order mark, as UTF-8, or as Windows-1252."""
    if encoding:
        text = content.decode(encoding)
    else:
        # The library scores samples of the text as prose, which misjudges tables. With empty
        # samples, it takes the first encoding in which the bytes are valid.
        match = from_bytes(
            content, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
        ).best()
        if match is None:
            raise ValueError(
                "It is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8, or give "
                "--encoding, such as mac_roman or cp1250."
            )
        if match.encoding == "cp1252":
            warnings.warn(
                "A file is not UTF-8, and was read as Windows-1252. If its accented letters look "
                "wrong, give --encoding.",
                stacklevel=1,
            )
        text = str(match)
    if "\0" in text:
        raise ValueError(
            "It has NUL bytes, so it is not text, or is UTF-16 without a byte order mark. For "
            "that, give --encoding utf-16-le or utf-16-be."
        )
    return text


def _zip(file: io.BytesIO) -> Any:
    names = [name for name in ZipFile(file).namelist() if not re.search(r"/$|(^|/)\.", name)]
    if "[Content_Types].xml" not in names:
        if len(names) != 1:
            raise ValueError(f"it holds {len(names)} files; unpack the one that is meant")
        return ZipFile(file).read(names[0])
    from openpyxl import load_workbook

    stored, typed = (load_workbook(file, True, data_only=only) for only in (True, False))
    sheets = {}
    for values, formulas in zip(stored.worksheets, typed.worksheets, strict=True):
        values.reset_dimensions()  # some programs state a wrong size
        formulas.reset_dimensions()
        rows = [list(map(_cell, *pair)) for pair in zip(values.rows, formulas.rows, strict=True)]
        width = max(map(len, rows), default=0)
        sheets[values.title] = [row + [""] * (width - len(row)) for row in rows]
    return sheets


def _cell(stored: Any, typed: Any) -> Any:
    """Return a cell's value; as text, if its format pads an ID with zeros."""
    if stored.value is None:
        return UNCOMPUTED if typed.data_type == "f" and stored.data_type != "str" else ""
    is_padded = type(stored.value) is int and re.fullmatch("00+", stored.number_format or "")
    return str(stored.value).zfill(len(stored.number_format)) if is_padded else stored.value


def _xport(file: io.BytesIO) -> pd.DataFrame:
    # pandas' own reader drops the last rows if their text is padded, and reads 0 as 5.4e-79.
    from pyreadstat import read_xport

    table, _ = read_xport(file, encoding="cp1252", disable_datetime_conversion=True)
    return table


def _arff(file: io.BytesIO) -> pd.DataFrame:
    records, _ = scipy.io.arff.loadarff(io.TextIOWrapper(file, "utf-8", "replace"))
    return pd.DataFrame(records).map(lambda cell: cell.decode() if type(cell) is bytes else cell)


#: Each format's name, how it begins, and what reads it.
_FORMATS: list[tuple[str, bytes, Any]] = [
    ("gzip", rb"\x1f\x8b", lambda file: gzip.decompress(file.read())),
    ("bzip2", rb"BZh\d1AY&SY", lambda file: bz2.decompress(file.read())),
    ("xz", rb"\xfd7zXZ", lambda file: lzma.decompress(file.read())),
    ("OpenDocument", rb"PK\x03\x04.{26}mimetype", None),
    ("xlsx or zip", rb"PK\x03\x04", _zip),
    ("Parquet", rb"PAR1\x15", lambda file: pd.read_parquet(file, dtype_backend="numpy_nullable")),
    ("Feather", rb"ARROW1\0", lambda file: pd.read_feather(file, dtype_backend="numpy_nullable")),
    ("Stata", rb"<stata_dta>|[f-s][\x01\x02]\x01\0", pd.read_stata),
    ("SAS", rb"\0{12}\xc2\xea", lambda f: pd.read_sas(f, format="sas7bdat", encoding="infer")),
    ("SAS transport", rb"HEADER RECORD\*{7}LIBRARY", _xport),
    ("SAS transport, version 8", rb"HEADER RECORD\*{7}LIBV8", None),
    ("SPSS", rb"\$FL[23]@", pd.read_spss),
    ("ARFF", rb"(?i)(\s|%[^\n]*+)*+@relation\s", _arff),
    ("xls or locked Excel", rb"\xd0\xcf\x11\xe0", None),
    ("RDS or RData", rb"(RDX\d\n)?X\n\0", None),
    ("tar, 7z or Zstandard", rb".{257}ustar(\0|  \0)|7z\xbc\xaf|\x28\xb5\x2f\xfd", None),
    ("JSON, XML or HTML", rb'(?i)\s*(\[\s*\{|\{\s*"|<\?xml|<!doctype|<html|<table)', None),
]
