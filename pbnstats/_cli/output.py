"""Output of the commands as text, CSV, JSON and other formats. Files are written atomically."""

from __future__ import annotations

import argparse
import itertools
import json
import math
import sys
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._io import atomic
from .._summary import spreadsheet
from .._summary.summary import Summary
from .messages import reworded_summary

#: The suffixes that are not simply the name of their format.
_FORMAT_BY_SUFFIX = {".txt": "text", ".tex": "latex", ".md": "markdown", ".htm": "html"}
#: The types of a nested cell, such as a Parquet list or struct.
_NESTED = (list, tuple, dict, np.ndarray)


def check_output_paths(outputs: Iterable[Path | None], inputs: Iterable[str | None]) -> None:
    """Refuse, before any work, an output that is unwritable or is also an input or other output."""
    taken = [Path(source).resolve() for source in inputs if source]
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise ValueError(f"{path} is named twice, and would be overwritten. Give another name.")
        taken.append(atomic.check_writable(path))


def chosen_format(args: argparse.Namespace) -> str:
    """Return the format from --format, else from the suffix of --out, else the default."""
    suffix = args.out.suffix.lower() if args.out else ""
    if suffix in (".xlsx", ".xls", ".parquet"):
        raise ValueError(
            f"Cannot write {suffix} files. Give --out a name that ends in .csv or .json."
        )
    implied = _FORMAT_BY_SUFFIX.get(suffix, suffix[1:])
    if args.format:
        return args.format
    return implied if implied in args.formats else args.formats[0]


def write_result(
    summary: Summary, table: pd.DataFrame, json_fields: dict[str, Any], args: argparse.Namespace
) -> None:
    """Write a result: `table` as CSV, `json_fields` as JSON, or `summary` in any other format."""
    output_format = chosen_format(args)
    summary = reworded_summary(summary, args)
    if output_format == "json":
        text = as_json(json_fields | {"notes": summary.notes})
    elif output_format == "csv":
        text = as_csv(table)
    elif output_format == "text" and args.out is None:
        text = f"{summary}\n"  # unlike as_text(), this keeps to the encoding of standard output
    else:
        render = getattr(summary, f"as_{output_format}")
        text = render() + "\n"
    write(text, args.out, encode=output_format != "text")


def write(text: str, path: Path | None, encode: bool = True) -> None:
    """Write UTF-8 to `path` or standard output; the latter in its own encoding if not `encode`."""
    if path is None and not encode:
        sys.stdout.write(text)
    else:
        content = text.encode(errors="backslashreplace")  # a file's name may not be Unicode
        if path is None:
            sys.stdout.flush()
            sys.stdout.buffer.write(content)
        else:
            atomic.write(path, content)
    sys.stdout.flush()


def as_csv(table: pd.DataFrame, separator: str = ",") -> str:
    """Return a table as CSV, quoting and warning of cells that a spreadsheet would run."""
    columns = (_csv_cells(column) for _, column in table.items())
    rows = itertools.chain([table.columns], zip(*columns, strict=True))
    text, n_escaped = spreadsheet.as_csv(rows, separator)
    if n_escaped:
        message = (
            f"{n_escaped} cells that a spreadsheet would run as formulas were given a leading quote"
        )
        warnings.warn(f"{message}; JSON keeps them as typed.", stacklevel=1)
    return text


def _csv_cells(column: pd.Series) -> list[Any]:
    """Return a column's cells for CSV: missing values as empty text, and nested values as JSON."""
    cells = column.astype(object).where(column.notna(), "").tolist()
    return [_dumps(_jsonable(c, in_frame=True)) if isinstance(c, _NESTED) else c for c in cells]


def as_json(value: Any) -> str:
    """Return a value, which may hold data frames and NumPy types, as indented JSON."""
    return _dumps(_jsonable(value), indent=1) + "\n"


def _dumps(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent, default=str)


def _jsonable(value: Any, in_frame: bool = False) -> Any:
    """Convert a value to JSON's types: a frame to a list of rows, and NaN or infinity to text.

    Inside a frame, at any depth, NaN is a missing value and becomes null.
    """
    if isinstance(value, pd.DataFrame):
        if value.columns.has_duplicates:
            raise ValueError("JSON needs columns with distinct names. Rename them, or write CSV.")
        return _jsonable(value.astype(object).to_dict("records"), in_frame=True)
    if isinstance(value, dict):
        return {str(name): _jsonable(item, in_frame) for name, item in value.items()}
    if isinstance(value, _NESTED):
        return [_jsonable(item, in_frame) for item in value]
    if in_frame and pd.isna(value):
        return None
    if isinstance(value, np.number | np.bool_) and not isinstance(value, np.timedelta64):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value
