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
from .._storage.atomic import replacing

_SUFFIXES = {".txt": "text", ".tex": "latex", ".md": "markdown", ".htm": "html"}
#: Text that a spreadsheet would run. A sign alone, as in -A12 or +44 20, runs nothing.
_RUNS = re.compile(r"\s*(=|[-+@].*[(|!])", re.DOTALL)


def check_targets(targets: Iterable[Path | None], sources: Iterable[str | None]) -> None:
    """Refuse, before any work, an output that cannot be written or would replace another file."""
    taken = [Path(source).resolve() for source in sources if source]
    for target in filter(None, targets):
        if target.resolve() in taken:
            raise ValueError(
                f"{target} is named twice, and would be overwritten. Give another name."
            )
        if not target.resolve().parent.is_dir():
            raise ValueError(f"Cannot write {target}: its folder does not exist. Create it first.")
        taken.append(target.resolve())


def chosen_format(args: argparse.Namespace) -> str:
    """Return the format asked for, or else the one that the output's name implies."""
    suffix = args.out.suffix.lower() if args.out else ""
    if suffix in (".xlsx", ".xls", ".parquet"):
        raise ValueError(
            f"Cannot write {suffix} files. Give --out a name that ends in .csv or .json."
        )
    implied = _SUFFIXES.get(suffix, suffix[1:])
    return args.format or (implied if implied in args.formats else args.formats[0])


def show(
    summary: Summary, table: pd.DataFrame, more: dict[str, Any], args: argparse.Namespace
) -> None:
    """Write a summary; as CSV its main `table`, and as JSON `more`."""
    kind = chosen_format(args)
    if kind == "json":
        text = as_json(more | {"notes": summary.notes})
    elif kind == "csv":
        text = as_csv(table)
    else:
        printed = kind == "text" and args.out is None
        text = (str(summary) if printed else getattr(summary, f"as_{kind}")()) + "\n"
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
    rows = [list(table), *table.astype(object).where(table.notna(), "").to_numpy().tolist()]
    runs = [
        (row, j) for row in rows for j, c in enumerate(row) if isinstance(c, str) and _RUNS.match(c)
    ]
    for row, j in runs:
        row[j] = f"'{row[j]}"
    if runs:
        words = f"{len(runs)} cells that a spreadsheet would run were given a leading quote"
        warnings.warn(f"{words}; JSON keeps them as typed.", stacklevel=1)
    csv.writer(buffer := io.StringIO(), delimiter=separator, lineterminator="\n").writerows(rows)
    return buffer.getvalue()


def as_json(value: Any) -> str:
    return json.dumps(_plain(value), ensure_ascii=False, indent=1, default=str) + "\n"


def _plain(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        if value.columns.has_duplicates:
            raise ValueError("JSON needs columns with distinct names. Rename them, or write CSV.")
        value = value.astype(object).where(value.notna(), None).to_dict("records")
    if isinstance(value, dict):
        return {str(name): _plain(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    value = value.item() if isinstance(value, np.generic) else value
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
