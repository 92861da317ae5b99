"""When two values are the same level of a factor."""

from __future__ import annotations

import datetime
import decimal
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._core.options import listing
from .._core.sample import Array


class UnseenLevel(ValueError):
    """Some `rows`, a mask, have a level that the fit has not seen."""

    def __init__(self, message: str, rows: Array | None = None) -> None:
        super().__init__(message)
        self.rows = rows


def level_numbers(values: Any, levels: Sequence[Any]) -> tuple[Array, Array]:
    """Return each value's place among `levels`, or else -1; and which are present but no level."""
    places = {_key(level): j for j, level in enumerate(levels)}
    codes, distinct = pd.factorize(values)
    # A missing value has the code -1, which picks the last entry.
    numbers = np.array([places.get(_key(value), -1) for value in [*distinct, None]])[codes]
    return numbers, (numbers < 0) & (codes >= 0)


def known_numbers(values: pd.Series, levels: Sequence[Any]) -> Array:
    """Return `level_numbers`, having checked that each value is missing or one of the levels."""
    numbers, unseen = level_numbers(values, levels)
    if unseen.any():
        message = f"it gives {listing(values[unseen][:1])}, but its levels are {listing(levels)}"
        raise UnseenLevel(message, unseen)
    return numbers


def spelling(value: Any) -> str | None:
    """Return a value as R writes it, by which "2" in a formula finds the level 2."""
    value = _key(value)
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float | np.floating):
        return f"{value + 0.0:.15g}"
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    return None if value is None else str(value)


def _key(value: Any) -> Hashable:
    """Return one key for a number, a date or a missing value, whichever type holds it."""
    if isinstance(value, str):
        return value
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    if isinstance(value, decimal.Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, datetime.date | np.datetime64):
        return pd.Timestamp(value)
    return value
