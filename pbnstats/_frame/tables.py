"""Users' tables as pandas data frames: conversion, look-up of columns, and defensive copies."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
import pandas as pd

from .._utils.options import suggest
from .sample import Array


def is_table(data: Any) -> bool:
    """Return whether `data` is a pandas, Polars or Arrow table."""
    if isinstance(data, pd.DataFrame):
        return True
    kind = type(data)
    return hasattr(kind, "schema") and (hasattr(kind, "to_pandas") or hasattr(kind, "collect"))


def is_foreign_column(values: Any) -> bool:
    """Return whether `values` is a Polars or Arrow column, or has Arrow's dictionary dtype."""
    if isinstance(values, pd.Series | pd.api.extensions.ExtensionArray):
        return _is_dictionary(values.dtype)
    library = type(values).__module__.partition(".")[0]
    return library in ("polars", "pyarrow") and hasattr(values, "to_numpy") and not is_table(values)


def as_frame(data: Any, what: str = "data") -> pd.DataFrame:
    """Return `data` as a pandas frame, which may share its memory."""
    if isinstance(data, dict):
        columns = {name: as_column(values) for name, values in data.items()}
        one_row = all(np.ndim(values) == 0 for values in columns.values())
        return pd.DataFrame([data] if one_row else columns)
    if not is_table(data):
        raise TypeError(
            f"{what} must be a pandas DataFrame, a Polars or Arrow table or a dict of columns, "
            f"not {type(data).__name__}."
        )
    if not isinstance(data, pd.DataFrame):
        from .foreign import table_as_frame

        return table_as_frame(data)
    frame = data.copy(deep=False)
    for j, dtype in enumerate(data.dtypes):
        if _is_dictionary(dtype):
            frame.isetitem(j, as_column(data.iloc[:, j].array))
    return frame


def as_column(values: Any) -> Any:
    """Return a column in a form that pandas accepts without changing any value."""
    if isinstance(values, list) and pd.api.types.infer_dtype(values) == "integer":
        # With a None among them, integers would become floats, in which large values merge.
        exact = np.array(values, object)
        return exact if pd.isna(exact).any() else values
    if _is_tensor(values):
        return as_array(values)
    if not is_foreign_column(values):
        return values
    from .foreign import column_as_array

    if isinstance(values, pd.Series):
        return pd.Series(as_column(values.array), values.index, name=values.name)
    return column_as_array(values)


def as_array(values: Any) -> Array:
    """Return a NumPy array. A PyTorch tensor is first detached and moved to the CPU."""
    if _is_tensor(values):
        values = values.detach().cpu()
        if values.is_floating_point():
            values = values.double()
    return np.asarray(values)


def _is_tensor(values: Any) -> bool:
    return hasattr(type(values), "__torch_function__")


def _is_dictionary(dtype: Any) -> bool:
    return isinstance(dtype, pd.ArrowDtype) and dtype.type is pd.CategoricalDtype.type


def column(data: pd.DataFrame, name: str, what: str = "data") -> pd.Series:
    """Return the column `name`, or raise an error if the table `what` has none or several."""
    if data.columns.inferred_type == "string" and data.columns.is_unique and name in data.columns:
        return data[name]
    # Names may repeat, or may not be strings: the column 0 matches "0".
    positions = np.flatnonzero(data.columns.map(str) == name)
    if len(positions) == 0:
        raise ValueError(f"Column {name!r} is not in {what}. {suggest(name, data.columns)}")
    if len(positions) > 1:
        raise ValueError(f"{what} has {len(positions)} columns named {name!r}. Rename or drop one.")
    return data.iloc[:, positions[0]].rename(name)


def per_row(data: pd.DataFrame, name: str, value: Any, what: str = "data") -> pd.Series:
    """Return the argument `name` as a Series. Its `value` is a column name or one value per row."""
    if isinstance(value, str):
        return column(data, value, what)
    value = as_column(value)
    if isinstance(value, pd.Series) and not value.index.equals(data.index):
        if not (value.index.is_unique and data.index.isin(value.index).all()):
            raise ValueError(
                f"{name} is a Series whose index does not match that of {what}. "
                "Pass a column name, or an array to match rows by position."
            )
        value = value.reindex(data.index)
    if np.shape(value) != (len(data),):
        raise ValueError(
            f"{name} must be a column name or one value for each of the {len(data)} rows of "
            f"{what}; got shape {np.shape(value)}."
        )
    return pd.Series(value, index=data.index, name=name)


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
