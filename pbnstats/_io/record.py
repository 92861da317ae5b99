"""The `Record`: the named fields in which each part of a fit is saved, with checked getters.

Each part writes and reads its fields explicitly, so the names in a file are independent of the
names in the code. Only a failed check here reports a damaged file; any other exception is a bug in
the reader.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, TypeVar

import numpy as np

from .._frame.sample import Array

_T = TypeVar("_T")
#: The length of each axis; None allows any.
Shape: TypeAlias = tuple[int | None, ...]


class Damaged(ValueError):
    """Raised when a saved file violates its format."""


class TooNew(ValueError):
    """Raised when a saved file has a record or field that only a later release knows."""


class Record:
    """Named fields with a type tag, `kind`. A field is a plain value, an array or a record."""

    def __init__(self, kind: str, /, **fields: Any) -> None:
        self.kind = kind
        self.fields = fields
        #: The fields that no reader has asked for yet.
        self.unread_fields = set(fields)

    def value(self, name: str) -> Any:
        """Return a field of any type."""
        self.require(name in self.fields, name, "is missing")
        self.unread_fields.discard(name)
        return self.fields[name]

    def optional(self, read: Callable[..., _T], name: str, *more: Any) -> _T | None:
        """Return None if the field is None, and otherwise ``read(name, *more)``."""
        return None if self.value(name) is None else read(name, *more)

    def added(self, read: Callable[..., _T], name: str, *more: Any) -> _T | None:
        """Read an `optional` field that earlier files of the same format version may lack."""
        return self.optional(read, name, *more) if name in self.fields else None

    def removed(self, name: str) -> Any:
        """Remove and return a field that only earlier releases wrote; None if it is absent."""
        self.unread_fields.discard(name)
        return self.fields.pop(name, None)

    def of_type(self, name: str, kind: Any) -> Any:
        """Return a field that must be an instance of `kind`."""
        value = self.value(name)
        if isinstance(value, Record) and not isinstance(value, kind):
            raise TooNew(f"a {value.kind!r} record as its {self.kind}'s {name!r}")
        self.require(isinstance(value, kind), name, "is of the wrong type")
        return value

    def flag(self, name: str) -> bool:
        return self.of_type(name, bool)

    def text(self, name: str) -> str:
        return self.of_type(name, str)

    def whole(self, name: str) -> int:
        """Return a field that must be a non-negative integer."""
        value = self.of_type(name, int)
        self.require(value >= 0, name, "is negative")
        return value

    def number(self, name: str, finite: bool = True) -> float:
        value = float(self.of_type(name, int | float))
        self.require(bool(np.isfinite(value)) or not finite, name, "is not finite")
        return value

    def items(self, name: str, kind: Any = object, length: int | None = None) -> tuple[Any, ...]:
        """Return a field that must be a list or tuple of instances of `kind`."""
        values = tuple(self.of_type(name, list | tuple))
        self.require(all(isinstance(value, kind) for value in values), name, "has a wrong item")
        self.require(length in (None, len(values)), name, "has the wrong length")
        return values

    def array(self, name: str, shape: Shape, finite: bool = True) -> Array:
        """Return an array of numbers or booleans."""
        values = self.of_type(name, np.ndarray)
        self.require(values.dtype.kind in "biuf", name, "does not hold numbers")
        shape_matches = values.ndim == len(shape) and all(
            wanted in (None, found) for wanted, found in zip(shape, values.shape, strict=True)
        )
        self.require(shape_matches, name, "has the wrong shape")
        self.require(not finite or bool(np.isfinite(values).all()), name, "is not finite")
        return values

    def positions(self, name: str, limit: int, length: int | None = None) -> Array:
        """Return a vector of integers from 0 to ``limit - 1``."""
        values = self.array(name, (length,))
        inside = values.dtype.kind in "iu" and bool(((values >= 0) & (values < limit)).all())
        self.require(inside, name, "is out of range")
        return values

    def child(self, name: str, kind: str | None = None) -> Record:
        """Return a nested record, which must have the type tag `kind` if that is given."""
        record = self.of_type(name, Record)
        if kind not in (None, record.kind):
            raise TooNew(f"a {record.kind!r} record in place of a {kind!r}")
        return record

    def chosen(self, known: Mapping[str, _T], what: str) -> _T:
        """Return the entry of `known` for this record's type tag. An error calls the tag `what`."""
        if self.kind not in known:
            raise TooNew(f"the {what} {self.kind!r}")
        return known[self.kind]

    def require(self, condition: bool, name: str, problem: str) -> None:
        """Raise `Damaged`, naming the field and its `problem`, unless `condition` holds."""
        if not condition:
            raise Damaged(f"its {self.kind}'s {name!r} {problem}")
