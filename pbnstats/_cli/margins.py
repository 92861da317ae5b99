"""Parsing of --margins into the `margins=` argument of `pbn`."""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from typing import Any, NamedTuple

import pandas as pd

from .cells import clean_text, parse_number


class MarginArgument(NamedTuple):
    """One known margin: a column's mean, or the share of one of its levels."""

    column: str
    level: str | None
    value: float


def parse_margin(text: str) -> MarginArgument:
    """Parse COLUMN=MEAN or COLUMN:LEVEL=SHARE. The level may itself contain ":" or "="."""
    left, _, right = text.rpartition("=")
    column, colon, level = left.partition(":")
    value = parse_number(right.strip(), ".") if "," not in right else None
    if not column or value is None:
        raise argparse.ArgumentTypeError(
            f"give a mean like age=47.1 or a share like sex:f=0.52, not {text!r}"
        )
    return MarginArgument(column, level if colon else None, value)


def as_argument(arguments: Iterable[MarginArgument], data: pd.DataFrame) -> dict[str, Any]:
    """Return the `margins=` dictionary, with each level spelt as in `data`."""
    margins: dict[str, Any] = {}
    for column, level, value in arguments:
        earlier = margins.get(column, {})
        key = level if level is None or column not in data else _matching_level(level, data[column])
        if not isinstance(earlier, dict) or key in earlier or (earlier and level is None):
            raise ValueError(
                f"--margins has {column!r} twice. Give its mean, or one share for each level."
            )
        margins[column] = value if level is None else earlier | {key: value}
    return margins


def _matching_level(typed: str, values: Any) -> Any:
    """Return the level as typed, or else the only one equal to it as a number or ignoring case."""
    text = clean_text(typed)
    levels = pd.unique(values.to_numpy().ravel()).tolist()
    matches = [
        level
        for level in levels
        if str(level).casefold() == text.casefold() or level == parse_number(text, ".")
    ]
    return matches[0] if len(matches) == 1 and text not in levels else text
