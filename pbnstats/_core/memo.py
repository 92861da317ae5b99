"""Values that are costly, and so are computed once and only when asked for."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any, TypeVar

_T = TypeVar("_T")


class Memo:
    """Holds values by name. Threads that ask for the same one wait for the first to finish."""

    def __init__(self, known: dict[str, Any] | None = None) -> None:
        self._values = dict(known or {})
        self._locks: dict[str, threading.Lock] = {}

    def get(self, name: str, compute: Callable[[], _T]) -> _T:
        """Return the value of that name. If `compute` fails, the next request tries again."""
        with self._locks.setdefault(name, threading.Lock()):
            if name not in self._values:
                self._values[name] = compute()
            return self._values[name]

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave out the locks, which cannot be pickled."""
        return Memo, (dict(self._values),)
