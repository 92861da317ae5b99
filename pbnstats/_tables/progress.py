"""The progress bar."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import TypeVar

_T = TypeVar("_T")


def watched(items: Iterable[_T], total: int, name: str, progress: bool | None) -> Iterable[_T]:
    """Show progress through `items`; by default, only on a terminal or in a notebook."""
    from tqdm import tqdm

    if progress is None:
        progress = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(items, name, total, leave=False, disable=not progress)
