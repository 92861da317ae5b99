"""Defensive copies of the caller's arguments, so that a fit shares no memory with the caller."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
import pandas as pd

from .tables import as_column, as_frame, is_table


def defensive_copy(value: Any) -> Any:
    """Return a copy of `value` that later changes to the original cannot affect.

    Functions, modules and other objects that cannot be copied are returned as they are.
    """
    value = as_frame(value) if is_table(value) else as_column(value)
    if isinstance(value, pd.DataFrame | pd.Series):
        # Even under copy-on-write, a frame may be a view of the caller's array.
        copied = value.copy(deep=True)
        copied.index = value.index.copy(deep=True)
        return copied
    if type(value) is tuple:
        return tuple(map(defensive_copy, value))
    known_arrays = np.ndarray | np.generic | pd.Index | pd.api.extensions.ExtensionArray
    if hasattr(value, "__array__") and not isinstance(value, known_arrays):
        return np.array(value)
    return deep_copy(value)


def deep_copy(value: Any) -> Any:
    """Return a deep copy of the same type, or `value` itself if it cannot be copied."""
    try:
        return copy.deepcopy(value)
    except Exception:  # each type raises its own exception
        return value
