"""Recognise a file's format by its first bytes, and read it with the library for that format."""

import bz2
import gzip
import io
import lzma
import re
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple
from zipfile import ZipFile

import pandas as pd
import scipy
from charset_normalizer import from_bytes

#: The rows of each sheet of a workbook, by the sheet's name.
Workbook = dict[str, list[list[Any]]]

#: The value given to a spreadsheet's formula whose result was not stored in the file.
UNCALCULATED_FORMULA = "#NOT STORED"
#: The encodings that are recognised without --encoding. UTF-16 and UTF-32 need a byte order mark.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


class _Format(NamedTuple):
    """A file format other than delimited text."""

    name: str
    #: A regular expression for the start of a file.
    signature: bytes
    #: Returns a table, a workbook, or decompressed bytes. None if the format is not supported.
    read: Callable[[io.BytesIO], pd.DataFrame | Workbook | bytes] | None


def read_content(content: bytes, encoding: str | None) -> pd.DataFrame | Workbook | str:
    """Return a file's content as a table with rows numbered from 1, a workbook, or text."""
    matching = (each for each in _FORMATS if re.match(each.signature, content, re.DOTALL))
    file_format = next(matching, None)
    if file_format is None:
        return _decode(content, encoding)
    name = file_format.name
    if file_format.read is None:
        raise ValueError(f"Its format is {name}. Save the table as CSV or xlsx.")
    try:
        with warnings.catch_warnings(action="ignore"):
            result = file_format.read(io.BytesIO(content))
    except Exception as error:  # each library has its own exceptions for a damaged file
        problem = "needs a package" if isinstance(error, ImportError) else "is damaged or odd"
        raise ValueError(f"This {name} file {problem} ({error}). Try it as CSV.") from None

    if isinstance(result, bytes):
        return read_content(result, encoding)
    if not isinstance(result, pd.DataFrame):
        return result
    if not any(result.columns):
        raise ValueError(f"This {name} file gives no names of columns. Try it as CSV.")
    table = result.reset_index(drop=not any(result.index.names))  # a named index is a column
    return table.set_axis(range(1, len(table) + 1))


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


def _read_zip(file: io.BytesIO) -> Workbook | bytes:
    """Read an xlsx workbook, which is a zip archive, or else extract the archive's only file."""
    archive = ZipFile(file)
    folder_or_hidden = re.compile(r"/$|(^|/)\.")
    names = [name for name in archive.namelist() if not folder_or_hidden.search(name)]
    if "[Content_Types].xml" in names:
        return _read_xlsx(file)
    if len(names) != 1:
        raise ValueError(f"it holds {len(names)} files; unpack the one that is meant")
    return archive.read(names[0])


def _read_xlsx(file: io.BytesIO) -> Workbook:
    from openpyxl import load_workbook

    # openpyxl gives either formulas or their results. Both are needed to tell an empty cell from
    # a formula that was never calculated.
    with_results = load_workbook(file, read_only=True, data_only=True)
    with_formulas = load_workbook(file, read_only=True, data_only=False)
    workbook = {}
    for results, formulas in zip(with_results.worksheets, with_formulas.worksheets, strict=True):
        results.reset_dimensions()  # some programs record a wrong size for the sheet
        formulas.reset_dimensions()
        row_pairs = zip(results.rows, formulas.rows, strict=True)
        rows = [list(map(_xlsx_value, *pair)) for pair in row_pairs]
        width = max(map(len, rows), default=0)
        workbook[results.title] = [row + [""] * (width - len(row)) for row in rows]
    return workbook


def _xlsx_value(result: Any, formula: Any) -> Any:
    """Return the value of a cell, given the cell as loaded with results and with formulas."""
    if result.value is None:
        result_is_empty_text = result.data_type == "str"
        return UNCALCULATED_FORMULA if formula.data_type == "f" and not result_is_empty_text else ""
    # A number format such as 0000 pads an ID with zeros, which are kept.
    if type(result.value) is int and re.fullmatch("00+", result.number_format or ""):
        return str(result.value).zfill(len(result.number_format))
    return result.value


def _read_sas_transport(file: io.BytesIO) -> pd.DataFrame:
    # pandas' own reader drops the last rows if their text is padded, and reads 0 as 5.4e-79.
    from pyreadstat import read_xport

    table, _ = read_xport(file, encoding="cp1252", disable_datetime_conversion=True)
    return table


def _read_arff(file: io.BytesIO) -> pd.DataFrame:
    records, _ = scipy.io.arff.loadarff(io.TextIOWrapper(file, "utf-8", "replace"))
    return pd.DataFrame(records).map(lambda cell: cell.decode() if type(cell) is bytes else cell)


_FORMATS = [
    _Format("gzip", rb"\x1f\x8b", lambda file: gzip.decompress(file.read())),
    _Format("bzip2", rb"BZh\d1AY&SY", lambda file: bz2.decompress(file.read())),
    _Format("xz", rb"\xfd7zXZ", lambda file: lzma.decompress(file.read())),
    _Format("OpenDocument", rb"PK\x03\x04.{26}mimetype", None),
    _Format("xlsx or zip", rb"PK\x03\x04", _read_zip),
    _Format("Parquet", rb"PAR1\x15", partial(pd.read_parquet, dtype_backend="numpy_nullable")),
    _Format("Feather", rb"ARROW1\0", partial(pd.read_feather, dtype_backend="numpy_nullable")),
    _Format("Stata", rb"<stata_dta>|[f-s][\x01\x02]\x01\0", pd.read_stata),
    _Format("SAS", rb"\0{12}\xc2\xea", partial(pd.read_sas, format="sas7bdat", encoding="infer")),
    _Format("SAS transport", rb"HEADER RECORD\*{7}LIBRARY", _read_sas_transport),
    _Format("SAS transport, version 8", rb"HEADER RECORD\*{7}LIBV8", None),
    _Format("SPSS", rb"\$FL[23]@", pd.read_spss),
    _Format("ARFF", rb"(?i)(\s|%[^\n]*+)*+@relation\s", _read_arff),
    _Format("xls or locked Excel", rb"\xd0\xcf\x11\xe0", None),
    _Format("RDS or RData", rb"(RDX\d\n)?X\n\0", None),
    _Format("tar, 7z or Zstandard", rb".{257}ustar(\0|  \0)|7z\xbc\xaf|\x28\xb5\x2f\xfd", None),
    _Format("JSON, XML or HTML", rb'(?i)\s*(\[\s*\{|\{\s*"|<\?xml|<!doctype|<html|<table)', None),
]
