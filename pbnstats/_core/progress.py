"""The progress bar, and work that is spread over cores or machines."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from .matrix import slices

_T = TypeVar("_T")

#: A bar that was not asked for appears only after this many seconds.
_DELAY_SECONDS = 1
#: Where tasks go out in rounds, each worker has this many in one.
_TASKS_PER_ROUND = 4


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
    results = _in_parallel(work, tasks, n_jobs) if tasks and may_be_parallel else map(work, tasks)
    return zip(tasks, watched(results, len(tasks), name, progress), strict=True)


def _in_parallel(
    work: Callable[[Any], _T], tasks: Sequence[Any], n_jobs: int | None
) -> Iterator[_T]:
    from joblib import Parallel, delayed, effective_n_jobs, wrap_non_picklable_objects
    from joblib.parallel import get_active_backend

    backend, _ = get_active_backend()
    if backend.supports_return_generator:
        yield from Parallel(n_jobs, return_as="generator")(map(delayed(work), tasks))
        return
    # "multiprocessing" returns nothing until all is done, so it is given the tasks in rounds. It
    # also pickles functions by name, which a lambda lacks.
    call = delayed(wrap_non_picklable_objects(work, keep_wrapper=False))
    with Parallel(n_jobs) as parallel:
        for some in slices(len(tasks), _TASKS_PER_ROUND * effective_n_jobs(parallel.n_jobs)):
            yield from parallel(map(call, tasks[some]))
