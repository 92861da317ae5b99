"""Parsing of --margins into the `margins=` argument of `pbn`."""

from __future__ import annotations

import argparse
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import pandas as pd

from .._frame.tables import column
from .cells import parse_number
from .formats import ValueLabels
from .labels import matching_value


class MarginArgument(NamedTuple):
    """One known margin: a column's mean, or the share of one of its levels."""

    column: str
    level: str | None
    value: float


def parse_margin(text: str) -> MarginArgument:
    """Parse COLUMN=MEAN or COLUMN:LEVEL=SHARE. The level may itself contain ":" or "="."""
    left, _, right = text.rpartition("=")
    name, colon, level = left.partition(":")
    value = parse_number(right.strip(), ".") if "," not in right else None
    if not name or value is None:
        raise argparse.ArgumentTypeError(
            f"give a mean like age=47.1 or a share like sex:f=0.52, not {text!r}"
        )
    return MarginArgument(name, level if colon else None, value)


def as_argument(
    arguments: Iterable[MarginArgument], data: pd.DataFrame, labels: Mapping[str, ValueLabels]
) -> dict[str, Any]:
    """Return the `margins=` dictionary, with each level spelt as in `data`."""
    margins: dict[str, Any] = {}
    for name, level, value in arguments:
        earlier = margins.get(name, {})
        key = level
        if level is not None and name in data:
            key = matching_value(level, column(data, name), labels.get(name, {}))
        if not isinstance(earlier, dict) or key in earlier or (earlier and level is None):
            raise ValueError(
                f"--margins has {name!r} twice. Give its mean, or one share for each level."
            )
        margins[name] = value if level is None else earlier | {key: value}
    return margins
