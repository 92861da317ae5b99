"""Thread-safe memoization of costly values, which are computed on first use."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, Generic, Protocol, Self, TypeVar

from .limits import explaining_memory

_T = TypeVar("_T")


class Memo:
    """A cache of values by name. Threads that ask for the same value wait for one computation."""

    def __init__(self, known: dict[str, Any] | None = None) -> None:
        self._values = dict(known or {})
        self._locks: dict[str, threading.Lock] = {}

    def get(self, name: str, compute: Callable[[], _T]) -> _T:
        """Return the cached value, or else compute it. An exception is not cached."""
        with self._locks.setdefault(name, threading.Lock()):
            if name not in self._values:
                with explaining_memory():
                    self._values[name] = compute()
            return self._values[name]

    def put(self, function: Callable[[Any], _T], value: _T) -> None:
        """Set the value of a `memoized` function, as when loading a model saved without rows."""
        self._values[function.__name__] = value

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave out the locks, which cannot be pickled."""
        return Memo, (dict(self._values),)


class _HasMemo(Protocol):
    @property
    def memo(self) -> Memo: ...

    @property
    def as_trained(self) -> Self: ...


_Owner = TypeVar("_Owner", bound=_HasMemo)


def memoized(function: Callable[[_Owner], _T]) -> Callable[[_Owner], _T]:
    """Compute a function of a fit only once, and keep its value in the fit's `memo`.

    The function is given the fit as it was trained, before any `with_prior`.
    """

    @wraps(function)
    def get(owner: _Owner) -> _T:
        return owner.memo.get(function.__name__, lambda: function(owner.as_trained))

    return get


class Lazy(Generic[_T]):
    """A single value that is computed on the first call, and then cached."""

    def __init__(self, compute: Callable[[], _T], is_known: bool = False) -> None:
        self.is_known = is_known
        self._compute = compute
        self._memo = Memo()

    @classmethod
    def known(cls, value: _T) -> Lazy[_T]:
        """Wrap a value that is already computed."""
        return cls(partial(_identity, value), is_known=True)

    def __call__(self) -> _T:
        return self._memo.get("value", self._compute)


def _identity(value: _T) -> _T:
    return value
