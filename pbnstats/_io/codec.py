"""Encode plain values, pandas objects and records as JSON, with arrays in separate files.

Every format version shares this encoding, so a type may be added but none may change.
"""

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

from .record import Damaged, Record, TooNew

#: Scalars that are saved as text: each one's class and parser. Subclasses come first.
_TEXT_SCALARS: dict[str, tuple[type, Callable[[str], Any]]] = {
    "float": (float, float),
    "na": (type(pd.NA), lambda text: pd.NA),
    "nat": (type(pd.NaT), lambda text: pd.NaT),
    "timestamp": (datetime.datetime, pd.Timestamp),
    "date": (datetime.date, datetime.date.fromisoformat),
    "timedelta": (datetime.timedelta, pd.Timedelta),
    "decimal": (decimal.Decimal, decimal.Decimal),
}
#: The dtype kinds that an ``.npy`` file holds without pickling: numbers, booleans and times.
_NPY_KINDS = "biufmM"
_COLUMN = np.ndarray | pd.api.extensions.ExtensionArray


class Unsavable(TypeError):
    """Raised for a value whose type the file format does not support."""


class ValueWriter:
    """Encodes values as JSON, and collects their arrays in `files`."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}

    def encode(self, value: Any) -> Any:
        """Return `value` as an object that `json` can serialize."""
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, bool | int | str):
            return value
        if isinstance(value, float) and math.isfinite(value):
            return value
        if isinstance(value, list | range):
            return list(map(self.encode, value))
        if isinstance(value, np.ndarray) and value.dtype.kind in _NPY_KINDS:
            buffer = io.BytesIO()
            np.save(buffer, value, allow_pickle=False)
            name = _file_name(buffer.getvalue())
            self.files[name] = buffer.getvalue()
            return {"type": "array", "file": name}
        record = value if isinstance(value, Record) else _as_record(value)
        return {"type": record.kind} | {k: self.encode(v) for k, v in record.fields.items()}


def is_savable(value: Any) -> bool:
    """Return whether the file format can hold `value`."""
    try:
        ValueWriter().encode(value)
    except Unsavable:
        return False
    return True


class ValueReader:
    """Decodes the output of `ValueWriter`. An object of any other type stays a `Record`."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._files = files
        self._records: list[Record] = []

    def contents(self, manifest: dict[str, Any]) -> Record:
        """Decode a whole manifest as a "model" record."""
        try:
            return self.decode({**manifest, "type": "model"})
        except RecursionError:
            raise Damaged("its values are nested too deeply") from None

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return list(map(self.decode, node))
        if not isinstance(node, dict):
            return node
        kind = node.get("type")
        if not isinstance(kind, str):
            raise Damaged("it has a value of no type")
        record = Record(kind, **{k: self.decode(v) for k, v in node.items() if k != "type"})
        self._records.append(record)
        if kind == "array":
            return self._array(record.text("file"))
        if kind in _TEXT_SCALARS:
            return _built(kind, _TEXT_SCALARS[kind][1], record.text("text"))
        if kind in _BUILDERS:
            build, fields = _BUILDERS[kind]
            return _built(kind, build, *(record.of_type(*field) for field in fields.items()))
        return record

    def require_all_read(self) -> None:
        """Raise `TooNew` if any field was never read, since it might change the predictions."""
        for record in reversed(self._records):  # the outermost first
            if record.unread_fields:
                raise TooNew(f"a field {min(record.unread_fields)!r} in a {record.kind!r} record")

    def _array(self, name: str) -> np.ndarray:
        if name not in self._files:
            raise Damaged(f"its array {name} is missing")
        if _file_name(self._files[name]) != name:
            raise Damaged(f"its array {name} does not match its checksum")
        return _built("array", np.lib.format.read_array, io.BytesIO(self._files[name]), False)


def _file_name(content: bytes) -> str:
    """Name an array by its checksum, so that equal arrays share a file and damage is detected."""
    return f"{hashlib.sha256(content).hexdigest()[:24]}.npy"


def _built(kind: str, build: Callable[..., Any], *fields: Any) -> Any:
    """Return ``build(*fields)``, or raise `Damaged` if NumPy or pandas rejects the values."""
    try:
        return build(*fields)
    except (ValueError, TypeError, ArithmeticError, EOFError) as error:
        raise Damaged(f"it has a {kind} that cannot be read ({error})") from None


def _as_record(value: Any) -> Record:
    for kind, (cls, _) in _TEXT_SCALARS.items():
        if isinstance(value, cls):
            return Record(kind, text=str(value))
    if isinstance(value, tuple):
        return Record("tuple", items=list(value))
    if isinstance(value, Mapping):
        return Record("dict", keys=list(value), values=list(value.values()))
    if isinstance(value, np.ndarray):
        return Record("objects", items=value.ravel().tolist(), shape=list(value.shape))
    return _pandas_record(value)


def _pandas_record(value: Any) -> Record:
    if isinstance(value, pd.DataFrame):
        columns = [_values(values) for _, values in value.items()]
        return Record("frame", columns=columns, names=value.columns, index=value.index)
    if isinstance(value, pd.Series):
        return Record("series", column=_values(value), name=value.name, index=value.index)
    if isinstance(value, pd.MultiIndex):
        return Record("multiindex", levels=list(map(value.get_level_values, range(value.nlevels))))
    if isinstance(value, pd.RangeIndex):
        return Record("range", ends=[value.start, value.stop, value.step], name=value.name)
    if isinstance(value, pd.Index):
        return Record("index", column=_values(value), name=value.name)
    if isinstance(value, pd.Categorical):
        ordered = value.ordered
        return Record(
            "categorical", codes=value.codes, categories=value.categories, ordered=ordered
        )
    if isinstance(value, pd.api.extensions.ExtensionArray):
        return Record("column", items=value.tolist(), dtype=str(value.dtype))
    if isinstance(value, pd.Interval):
        return Record("interval", left=value.left, right=value.right, closed=value.closed)
    if isinstance(value, pd.Period):
        return Record("period", value=str(value), freq=value.freqstr)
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
        pass  # a dtype that the installed pandas lacks
    return _objects(items, [len(items)])


def _frame(columns: list[Any], names: pd.Index, index: pd.Index) -> pd.DataFrame:
    if not all(isinstance(values, _COLUMN) and len(values) == len(index) for values in columns):
        raise ValueError("a column is not as long as the index")
    by_position = {j: pd.Series(values, dtype=values.dtype) for j, values in enumerate(columns)}
    return pd.DataFrame(by_position, range(len(index))).set_axis(index).set_axis(names, axis=1)


def _series(column: Any, name: Any, index: pd.Index) -> pd.Series:
    return _frame([column], pd.RangeIndex(1), index)[0].rename(name)


#: By type: the function that builds a value, and the names and types of its arguments.
_BUILDERS: dict[str, tuple[Callable[..., Any], dict[str, Any]]] = {
    "tuple": (tuple, {"items": list}),
    "dict": (
        lambda keys, values: dict(zip(keys, values, strict=True)),
        {"keys": list, "values": list},
    ),
    "objects": (_objects, {"items": list, "shape": list}),
    "frame": (_frame, {"columns": list, "names": pd.Index, "index": pd.Index}),
    "series": (_series, {"column": _COLUMN, "name": object, "index": pd.Index}),
    "multiindex": (pd.MultiIndex.from_arrays, {"levels": list}),
    "range": (lambda ends, name: pd.RangeIndex(*ends, name=name), {"ends": list, "name": object}),
    "index": (
        lambda column, name: pd.Index(column, column.dtype, name=name, tupleize_cols=False),
        {"column": _COLUMN, "name": object},
    ),
    "categorical": (
        pd.Categorical.from_codes,
        {"codes": np.ndarray, "categories": pd.Index, "ordered": bool | None},
    ),
    "column": (_column, {"items": list, "dtype": str}),
    "interval": (pd.Interval, {"left": object, "right": object, "closed": str}),
    "period": (pd.Period, {"value": str, "freq": str}),
}
