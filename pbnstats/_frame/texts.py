"""Recognize and read documents: text that the model vectorizes itself, as opposed to a factor."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .columns import MANY_LEVELS, TEXT_ADVICE, raise_for_rows
from .sample import Array
from .tables import as_column, is_foreign_column

#: Text is prose if its distinct values have a median of at least `_MIN_WORDS` words. Only the first
#: `_MAX_INSPECTED` distinct values are counted.
_MIN_WORDS = 4
_MAX_INSPECTED = 1000


def as_texts(given: Any) -> pd.Series | None:
    """Return a list, vector or column that holds text as a Series of objects, and else None."""
    if is_foreign_column(given):
        given = as_column(given)
    if not isinstance(given, list | tuple) and getattr(given, "ndim", None) != 1:
        return None
    if getattr(getattr(given, "dtype", None), "kind", "O") not in "OUST":
        return None
    if not any(isinstance(value, str | bytes) for value in given):
        return None
    return as_objects(given)


def as_objects(given: Any) -> pd.Series:
    """Return a vector as a Series of objects. NumPy would pad each text to the longest's length."""
    given = as_column(given)
    if isinstance(given, pd.Series):
        return given.astype(object)
    return pd.Series(np.fromiter(given, object, len(given)), dtype=object)


def documents(values: pd.Series) -> Array:
    """Return a column as a vector of objects, having checked that each is text or missing."""
    texts = values.to_numpy(dtype=object, copy=True)
    is_text = np.array([isinstance(text, str | bytes) for text in texts], dtype=bool)
    remedy = "The model reads documents: make it text, or set it to None."
    raise_for_rows(values, ~is_text & values.notna().to_numpy(), "which is not text", remedy)
    return texts


def is_prose(values: pd.Series) -> bool:
    """Return whether a column holds sentences that are too varied to be a factor's levels."""
    if isinstance(values.dtype, pd.CategoricalDtype) or values.dtype.kind != "O":
        return False
    if pd.api.types.infer_dtype(values, skipna=True) != "string":
        return False
    distinct = values.dropna().unique()
    if len(distinct) <= min(MANY_LEVELS, values.count() / 2):
        return False
    words = [len(text.split(maxsplit=_MIN_WORDS)) for text in distinct[:_MAX_INSPECTED]]
    return bool(np.median(words) >= _MIN_WORDS)


def refuse_prose(values: pd.Series) -> None:
    """Raise the error for a column of documents that the model cannot take."""
    raise ValueError(
        f"{values.name!r} is raw text, which this model cannot take. {TEXT_ADVICE} If the values "
        "are categories, write factor() around the column in a formula."
    )
