"""Recognise a file's format by its first bytes, and read it with the library for that format."""

import bz2
import gzip
import io
import lzma
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple
from zipfile import ZipFile

import pandas as pd
from charset_normalizer import from_bytes

#: The rows of each sheet of a workbook, by the sheet's name.
Workbook = dict[str, list[list[Any]]]
#: The label of each code of a Stata or SPSS column.
ValueLabels = Mapping[Any, str]

#: The value given to a spreadsheet's formula whose result was not stored in the file.
UNCALCULATED_FORMULA = "#NOT STORED"
#: The encodings that are recognised without --encoding. UTF-16 and UTF-32 need a byte order mark.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


class DeclaredTable(NamedTuple):
    """A table in a format that declares the types of its columns."""

    names: list[str]
    #: Returns the columns with the given names.
    read: Callable[[list[str]], pd.DataFrame]
    labels: Mapping[str, ValueLabels] = {}


def read_content(content: bytes, encoding: str | None) -> DeclaredTable | Workbook | str:
    """Return a file's content as a table, a workbook, or text with line feeds."""
    for name, signature, read in _FORMATS:
        if re.match(signature, content, re.DOTALL):
            if read is None:
                raise ValueError(
                    f"Its format is {name}, which is not supported. Save the table as CSV or xlsx."
                )
            with _library_errors(name):
                result = read(content, encoding)
            if isinstance(result, DeclaredTable):
                return result._replace(read=_library_errors(name)(result.read))
            return read_content(result, encoding) if isinstance(result, bytes) else result
    return _decode(content, encoding)


@contextmanager
def _library_errors(format_name: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="(?!pbnstats)")
            yield
    except Exception as error:  # each library has its own exceptions for a damaged file
        problem = (
            "needs a package" if isinstance(error, ImportError) else "is damaged or unsupported"
        )
        remedy = "Try saving the table as CSV."
        if re.search("codec|encoding|character set", str(error)):
            problem, remedy = "has unreadable text", "Give --encoding, such as latin1 or macintosh."
        raise ValueError(f"This {format_name} file {problem} ({error}). {remedy}") from None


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
    text = text.lstrip("\ufeff").rstrip("\x1a")  # a byte order mark, and DOS's end of file
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _read_zip(content: bytes, encoding: str | None) -> Workbook | bytes:
    """Read an xlsx workbook, which is a zip archive, or else extract the archive's only file."""
    archive = ZipFile(io.BytesIO(content))
    folder_or_hidden = re.compile(r"/$|(^|/)\.")
    names = [name for name in archive.namelist() if not folder_or_hidden.search(name)]
    if "[Content_Types].xml" in names:
        return _read_xlsx(io.BytesIO(content))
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


def _read_arrow(read: Callable[..., Any], content: bytes, encoding: str | None) -> DeclaredTable:
    table = read(io.BytesIO(content), dtype_backend="numpy_nullable")
    table = table.reset_index(drop=not any(table.index.names))  # a named index is a column
    return DeclaredTable(list(map(str, table)), table.rename(columns=str).get)


def _read_stat(suffix: str, content: bytes, encoding: str | None) -> DeclaredTable:
    """Read Stata, SPSS or SAS. Columns are read on demand, so an unused one cannot fail."""
    import pyreadstat

    encoding = encoding or ("cp1252" if suffix == "xport" else None)  # transport declares none
    read_file = partial(getattr(pyreadstat, f"read_{suffix}"), encoding=encoding)
    _, about = read_file(io.BytesIO(content), metadataonly=True)

    def read(names: list[str], **options: Any) -> pd.DataFrame:
        try:  # with no column at all, the rows would not be counted
            table, _ = read_file(io.BytesIO(content), usecols=names or None, **options)
        except OverflowError:  # a date beyond the year 9999, whose column is left as numbers
            if len(names) <= 1:
                return read(names, disable_datetime_conversion=True)
            return read(names[: len(names) // 2]).join(read(names[len(names) // 2 :]))
        return table.replace("", None).convert_dtypes()[names]  # missing text is stored as empty

    return DeclaredTable(about.column_names, read, about.variable_value_labels)


def _read_arff(content: bytes, encoding: str | None) -> DeclaredTable:
    # This is liac-arff. SciPy's reader takes only ASCII, and guesses the quotes from the first row.
    from sklearn.externals._arff import loads

    # liac-arff refuses dates and truncates integers, which Weka takes for any numbers.
    text = _decode(content, encoding).replace("\t", " ")
    text = re.sub(r"(?im)^( *@attribute +('.*?'|\S+) +)date\b.*", r"\1string", text)
    arff = loads(re.sub(r"(?im)^( *@attribute .* )integer *$", r"\1real", text))
    types = dict(arff["attributes"])
    nominal = {name: pd.CategoricalDtype(t) for name, t in types.items() if isinstance(t, list)}
    return DeclaredTable(list(types), pd.DataFrame(arff["data"], columns=types).astype(nominal).get)


#: Each format's name, a regular expression for its first bytes, and its reader if it has one. A
#: reader takes the content and any --encoding, and returns a table, a workbook or unpacked bytes.
_FORMATS: list[tuple[str, bytes, Callable[[bytes, str | None], Any] | None]] = [
    ("gzip", rb"\x1f\x8b", lambda content, _: gzip.decompress(content)),
    ("bzip2", rb"BZh\d1AY&SY", lambda content, _: bz2.decompress(content)),
    ("xz", rb"\xfd7zXZ", lambda content, _: lzma.decompress(content)),
    ("OpenDocument", rb"PK\x03\x04.{26}mimetype", None),
    ("xlsx or zip", rb"PK\x03\x04", _read_zip),
    ("Parquet", rb"PAR1\x15", partial(_read_arrow, pd.read_parquet)),
    ("Feather", rb"ARROW1\0", partial(_read_arrow, pd.read_feather)),
    ("Stata", rb"<stata_dta>|[f-s][\x01\x02]\x01", partial(_read_stat, "dta")),
    ("SAS", rb"\0{12}\xc2\xea", partial(_read_stat, "sas7bdat")),
    ("SAS transport", rb"HEADER RECORD\*{7}LIB(RARY|V8)", partial(_read_stat, "xport")),
    ("SPSS", rb"\$FL[23].{60}[\0\2\3]", partial(_read_stat, "sav")),
    ("ARFF", rb"(?i)(\xef\xbb\xbf)?(\s|%[^\n]*+)*+@relation\s", _read_arff),
    ("xls or locked Excel", rb"\xd0\xcf\x11\xe0", None),
    ("RDS or RData", rb"(RDX\d\n)?X\n\0", None),
    ("tar, 7z or Zstandard", rb".{257}ustar(\0|  \0)|7z\xbc\xaf|\x28\xb5\x2f\xfd", None),
    ("JSON, XML or HTML", rb'(?i)\s*(\[\s*\{|\{\s*"|<\?xml|<!doctype|<html|<table)', None),
]
