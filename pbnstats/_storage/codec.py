"""Plain values, arrays and pandas objects as JSON, with the arrays kept apart."""

from __future__ import annotations

import datetime
import decimal
import hashlib
import io
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

#: Scalars that are written as text: the class, and how to read the text. The narrowest is first.
_TEXTUAL: dict[str, tuple[type, Callable[[str], Any]]] = {
    "float": (float, float),
    "na": (type(pd.NA), lambda text: pd.NA),
    "nat": (type(pd.NaT), lambda text: pd.NaT),
    "timestamp": (datetime.datetime, pd.Timestamp),
    "date": (datetime.date, datetime.date.fromisoformat),
    "timedelta": (datetime.timedelta, pd.Timedelta),
    "decimal": (decimal.Decimal, decimal.Decimal),
}


class Unsavable(TypeError):
    """A value is of no type that the format has."""


class Codec:
    """`records` gives, by type name, a class and the fields that it is built from."""

    def __init__(self, records: Mapping[str, tuple[type, str]], files: dict[str, bytes]) -> None:
        self.records, self.files = records, files

    def encode(self, value: Any) -> Any:
        """Return `value` as JSON, adding its arrays to `files`."""
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, bool | int | str):
            return value
        if isinstance(value, float) and math.isfinite(value):
            return value
        if isinstance(value, list | range):
            return list(map(self.encode, value))
        if isinstance(value, np.ndarray) and value.dtype.kind in "biufmM":
            np.save(buffer := io.BytesIO(), value, allow_pickle=False)
            name = f"{hashlib.sha256(buffer.getvalue()).hexdigest()[:24]}.npy"
            self.files[name] = buffer.getvalue()
            return {"type": "array", "file": name}
        kind, fields = self._describe(value)
        return {"type": kind} | {name: self.encode(field) for name, field in fields.items()}

    def decode(self, node: Any) -> Any:
        """Undo `encode`."""
        if not isinstance(node, dict):
            return list(map(self.decode, node)) if isinstance(node, list) else node
        kind, fields = node["type"], {k: self.decode(v) for k, v in node.items() if k != "type"}
        if kind == "array":
            return np.load(io.BytesIO(self.files[fields["file"]]), allow_pickle=False)
        if kind in _TEXTUAL:
            return _TEXTUAL[kind][1](fields["text"])
        return self.records[kind][0](**fields) if kind in self.records else _BUILD[kind](**fields)

    def _describe(self, value: Any) -> tuple[str, dict[str, Any]]:
        for kind, (cls, names) in self.records.items():
            if type(value) is cls:
                return kind, {name: getattr(value, name) for name in names.split()}
        for kind, (cls, _) in _TEXTUAL.items():
            if isinstance(value, cls):
                return kind, {"text": str(value)}
        if isinstance(value, tuple):
            return "tuple", {"items": list(value)}
        if isinstance(value, Mapping):
            return "dict", {"keys": list(value), "values": list(value.values())}
        if isinstance(value, np.ndarray):
            return "objects", {"items": value.ravel().tolist(), "shape": list(value.shape)}
        return _describe_pandas(value)


def _describe_pandas(value: Any) -> tuple[str, dict[str, Any]]:
    if isinstance(value, pd.DataFrame):
        columns = [_values(values) for _, values in value.items()]
        return "frame", {"columns": columns, "names": value.columns, "index": value.index}
    if isinstance(value, pd.Series):
        return "series", {"column": _values(value), "name": value.name, "index": value.index}
    if isinstance(value, pd.MultiIndex):
        levels = [value.get_level_values(j) for j in range(value.nlevels)]
        return "multiindex", {"levels": levels}
    if isinstance(value, pd.RangeIndex):
        return "range", {"ends": [value.start, value.stop, value.step], "name": value.name}
    if isinstance(value, pd.Index):
        return "index", {"column": _values(value), "name": value.name}
    if isinstance(value, pd.Categorical):
        return "categorical", {k: getattr(value, k) for k in ("codes", "categories", "ordered")}
    if isinstance(value, pd.api.extensions.ExtensionArray):
        return "column", {"items": value.tolist(), "dtype": str(value.dtype)}
    if isinstance(value, pd.Interval):
        return "interval", {"left": value.left, "right": value.right, "closed": value.closed}
    if isinstance(value, pd.Period):
        return "period", {"value": str(value), "freq": value.freqstr}
    raise Unsavable(type(value).__name__)


def _values(values: pd.Series | pd.Index) -> Any:
    return values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array


def _objects(items: list[Any], shape: list[int]) -> Any:
    return np.fromiter(items, object, len(items)).reshape(shape)


def _column(items: list[Any], dtype: str) -> Any:
    try:
        if dtype != "str" or pd.api.types.pandas_dtype(dtype).kind == "O":
            return pd.array(items, dtype)
    except (TypeError, ValueError, ImportError, NotImplementedError):
        pass  # a dtype that the pandas here lacks
    return _objects(items, [len(items)])


def _frame(columns: list[Any], names: pd.Index, index: pd.Index) -> pd.DataFrame:
    by_place = {j: pd.Series(values, dtype=values.dtype) for j, values in enumerate(columns)}
    return pd.DataFrame(by_place, range(len(index))).set_axis(index).set_axis(names, axis=1)


_BUILD: dict[str, Callable[..., Any]] = {
    "tuple": lambda items: tuple(items),
    "dict": lambda keys, values: dict(zip(keys, values, strict=True)),
    "objects": _objects,
    "frame": _frame,
    "series": lambda column, name, index: pd.Series(column, index, column.dtype, name),
    "multiindex": lambda levels: pd.MultiIndex.from_arrays(levels),
    "range": lambda ends, name: pd.RangeIndex(*ends, name=name),
    "index": lambda column, name: pd.Index(column, column.dtype, name=name, tupleize_cols=False),
    "categorical": pd.Categorical.from_codes,
    "column": _column,
    "interval": pd.Interval,
    "period": pd.Period,
}
