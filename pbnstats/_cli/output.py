"""Write results as text, CSV or JSON: whole, or not at all."""

from __future__ import annotations

import argparse
import csv
import io
import json
import math
import re
import sys
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._display.summary import Summary
from .._storage.atomic import check_writable, replacing

#: The suffixes that are not simply the name of their format.
_FORMAT_BY_SUFFIX = {".txt": "text", ".tex": "latex", ".md": "markdown", ".htm": "html"}
#: Text that a spreadsheet would run. A sign alone, as in -A12 or +44 20, runs nothing.
_SPREADSHEET_FORMULA = re.compile(r"\s*(=|[-+@].*[(|!])", re.DOTALL)


def check_targets(targets: Iterable[Path | None], sources: Iterable[str | None]) -> None:
    """Refuse, before any work, an output that cannot be written or would replace another file."""
    taken = [Path(source).resolve() for source in sources if source]
    for target in filter(None, targets):
        if target.resolve() in taken:
            raise ValueError(
                f"{target} is named twice, and would be overwritten. Give another name."
            )
        taken.append(check_writable(target))


def chosen_format(args: argparse.Namespace) -> str:
    """Return the format asked for, or else the one that the output's name implies."""
    suffix = args.out.suffix.lower() if args.out else ""
    if suffix in (".xlsx", ".xls", ".parquet"):
        raise ValueError(
            f"Cannot write {suffix} files. Give --out a name that ends in .csv or .json."
        )
    implied = _FORMAT_BY_SUFFIX.get(suffix, suffix[1:])
    if args.format:
        return args.format
    return implied if implied in args.formats else args.formats[0]


def show(
    summary: Summary, table: pd.DataFrame, more: dict[str, Any], args: argparse.Namespace
) -> None:
    """Write a summary; as CSV its main `table`, and as JSON `more`."""
    kind = chosen_format(args)
    if kind == "json":
        text = as_json(more | {"notes": summary.notes})
    elif kind == "csv":
        text = as_csv(table)
    elif kind == "text" and args.out is None:
        text = f"{summary}\n"  # unlike as_text(), this keeps to the encoding of standard output
    else:
        render = getattr(summary, f"as_{kind}")
        text = render() + "\n"
    write(text, args.out, encode=kind != "text")


def write(text: str, path: Path | None, encode: bool = True) -> None:
    """Write UTF-8, or to standard output in its own encoding if not `encode`."""
    if path is not None:
        with replacing(path) as file:
            file.write(text.encode())
    elif encode:
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode())
    else:
        sys.stdout.write(text)
    sys.stdout.flush()


def as_csv(table: pd.DataFrame, separator: str = ",") -> str:
    """Return CSV in which text that a spreadsheet would run has a leading quote."""
    body = table.astype(object).where(table.notna(), "")
    rows = [list(table.columns), *body.to_numpy().tolist()]
    n_quoted = 0
    for row in rows:
        for j, cell in enumerate(row):
            if isinstance(cell, str) and _SPREADSHEET_FORMULA.match(cell):
                row[j] = f"'{cell}"
                n_quoted += 1
    if n_quoted:
        message = f"{n_quoted} cells that a spreadsheet would run were given a leading quote"
        warnings.warn(f"{message}; JSON keeps them as typed.", stacklevel=1)
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator, lineterminator="\n").writerows(rows)
    return buffer.getvalue()


def as_json(value: Any) -> str:
    return json.dumps(_jsonable(value), ensure_ascii=False, indent=1, default=str) + "\n"


def _jsonable(value: Any) -> Any:
    """Return a value in JSON's types: a frame as a list of rows, and NaN or infinity as text."""
    if isinstance(value, pd.DataFrame):
        if value.columns.has_duplicates:
            raise ValueError("JSON needs columns with distinct names. Rename them, or write CSV.")
        value = value.astype(object).where(value.notna(), None).to_dict("records")
    if isinstance(value, dict):
        return {str(name): _jsonable(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_jsonable, value))
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value
