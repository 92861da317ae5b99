"""The progress bar, and work that is spread over cores or machines."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

_T = TypeVar("_T")


def watched(items: Iterable[_T], total: int, name: str, progress: bool | None) -> Iterable[_T]:
    """Show progress through `items`; by default, after a second on a terminal or in a notebook."""
    seen = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (seen if progress is None else progress):
        return items
    from tqdm import tqdm

    return tqdm(items, name, total, leave=False, delay=0 if progress else 1)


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
    results: Iterable[_T] = map(work, tasks)
    if tasks and (n_jobs is not None or "joblib" in sys.modules):  # else no backend can be set
        from joblib import Parallel, delayed

        results = Parallel(n_jobs, return_as="generator")(map(delayed(work), tasks))
    return zip(tasks, watched(results, len(tasks), name, progress), strict=True)
