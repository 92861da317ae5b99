"""Take a table of any library as a pandas frame, and find its columns."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._core.options import suggest


def is_table(data: Any) -> bool:
    """Return whether `data` is a pandas, Polars or Arrow table."""
    if isinstance(data, pd.DataFrame):
        return True
    kind = type(data)
    return hasattr(kind, "schema") and (hasattr(kind, "to_pandas") or hasattr(kind, "collect"))


def as_frame(data: Any, what: str = "data") -> pd.DataFrame:
    """Return `data` as a pandas frame, which may share its memory."""
    if isinstance(data, dict):
        one_row = all(np.ndim(value) == 0 for value in data.values())
        return pd.DataFrame([data] if one_row else data)
    if not is_table(data):
        raise TypeError(
            f"{what} must be a pandas DataFrame, a Polars or Arrow table or a dict of columns, "
            f"not {type(data).__name__}."
        )
    if not isinstance(data, pd.DataFrame):
        if hasattr(data, "collect"):  # a lazy frame
            data = data.collect()
        try:
            return data.to_pandas()
        except ImportError:  # Polars without pyarrow
            return pd.DataFrame({values.name: _from_polars(values) for values in data})
    return data.copy(deep=False)


def _from_polars(values: Any) -> Any:
    if type(values.dtype).__name__ == "Enum":
        return pd.Categorical(values.to_list(), values.dtype.categories.to_list())
    return values.to_numpy()


def column(data: pd.DataFrame, name: str, what: str = "data") -> pd.Series:
    """Return the one column of that name."""
    if data.columns.inferred_type == "string" and data.columns.is_unique and name in data.columns:
        return data[name]
    # Names may repeat, or may not be text: the column 0 answers to "0".
    positions = np.flatnonzero(data.columns.map(str) == name)
    if len(positions) == 0:
        raise ValueError(f"Column {name!r} is not in {what}. {suggest(name, data.columns)}")
    if len(positions) > 1:
        raise ValueError(f"{what} has {len(positions)} columns named {name!r}. Rename or drop one.")
    return data.iloc[:, positions[0]].rename(name)


def per_row(data: pd.DataFrame, name: str, value: Any) -> pd.Series:
    """Return an argument that is a column's name, or one value for each row."""
    if isinstance(value, str):
        return column(data, value)
    from_arrow = hasattr(value, "to_pylist")
    from_polars = type(value).__module__.startswith("polars")
    if from_arrow or from_polars:
        value = np.asarray(value)
    if isinstance(value, pd.Series) and not value.index.equals(data.index):
        if not (value.index.is_unique and data.index.isin(value.index).all()):
            raise ValueError(
                f"{name} is a Series whose index does not match that of data. "
                "Pass a column name, or an array to match rows by position."
            )
        value = value.reindex(data.index)
    if np.shape(value) != (len(data),):
        raise ValueError(
            f"{name} must be a column name or one value for each of the {len(data)} rows of "
            f"data; got shape {np.shape(value)}."
        )
    return pd.Series(value, index=data.index, name=name)
