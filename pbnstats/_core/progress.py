"""The progress bar, and work that is spread over cores or machines."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

_T = TypeVar("_T")

#: A bar that was not asked for appears only after this many seconds.
_DELAY_SECONDS = 1


def watched(items: Iterable[_T], total: int, name: str, progress: bool | None) -> Iterable[_T]:
    """Show progress through `items`; by default, after a second on a terminal or in a notebook."""
    in_notebook = "ipykernel" in sys.modules
    interactive = in_notebook or (sys.stderr is not None and sys.stderr.isatty())
    show = interactive if progress is None else progress
    if not show:
        return items
    from tqdm import tqdm

    delay = 0 if progress else _DELAY_SECONDS
    return tqdm(items, desc=name, total=total, leave=False, delay=delay)


def run_all(
    work: Callable[[Any], _T],
    tasks: Sequence[Any],
    n_jobs: int | None,
    name: str,
    progress: bool | None,
) -> Iterator[tuple[Any, _T]]:
    """Yield each task with its result, in order.

    The data belongs in `work`: joblib hands large arguments to one Dask worker, and they would be
    lost with it.
    """
    # Without n_jobs the caller may still have set a backend, but only by importing joblib.
    may_be_parallel = n_jobs is not None or "joblib" in sys.modules
    results: Iterable[_T]
    if tasks and may_be_parallel:
        from joblib import Parallel, delayed

        results = Parallel(n_jobs, return_as="generator")(map(delayed(work), tasks))
    else:
        results = map(work, tasks)
    return zip(tasks, watched(results, len(tasks), name, progress), strict=True)
