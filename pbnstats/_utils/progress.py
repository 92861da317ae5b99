"""Progress bars, and parallel execution of tasks with joblib."""

from __future__ import annotations

import operator
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np

from .._optimize.matrix import slices
from .cluster import dask_client, published
from .process_state import jobs_share_process, one_task_at_a_time

_T = TypeVar("_T")

#: With progress=None, the bar appears only after this many seconds.
_DELAY_SECONDS = 1
#: Tasks per worker in each round, for a backend that cannot stream its results.
_TASKS_PER_ROUND = 4


def progress_bar(items: Iterable[_T], total: int, name: str, progress: bool | None) -> Iterable[_T]:
    """Wrap `items` in a progress bar: by default after a second, in a terminal or notebook."""
    if progress is None and sys.stderr is not None:
        return _tqdm()(items, name, total, leave=False, disable=None, delay=_DELAY_SECONDS)
    return _tqdm()(items, name, total, leave=False) if progress else items


@cache
def _tqdm() -> Any:
    from tqdm import TqdmWarning

    # The import warns in a notebook without ipywidgets.
    with warnings.catch_warnings(action="ignore", category=TqdmWarning):
        from tqdm.auto import tqdm
    return tqdm


def run_all(
    work: Callable[[Any], _T],
    tasks: Sequence[Any],
    n_jobs: int | None,
    name: str,
    progress: bool | None,
    thread_safe: bool = False,
) -> Iterator[tuple[Any, _T]]:
    """Run `work` on each task, in parallel if asked, and yield (task, result) in order.

    Work is `thread_safe` if it is plain arithmetic, which gives no warning and runs no code of the
    user's. Of any other work a process runs one task at a time, for the reasons in
    `process_state`, so a backend of threads runs it in the calling thread.
    """
    from joblib import effective_n_jobs

    is_serial = len(tasks) < 2 or (jobs_share_process() and not thread_safe)
    if is_serial or effective_n_jobs(n_jobs) == 1:
        results: Iterator[_T] = map(work, tasks)
    else:
        results = _in_parallel(work, tasks, n_jobs, thread_safe)
    return zip(tasks, progress_bar(results, len(tasks), name, progress), strict=True)


def _in_parallel(
    work: Callable[[Any], _T], tasks: Sequence[Any], n_jobs: int | None, thread_safe: bool
) -> Iterator[_T]:
    from joblib.parallel import get_active_backend

    with ExitStack() as stack:
        if client := dask_client(get_active_backend()[0]):
            work = stack.enter_context(published(client, work, tasks))
            tasks = range(len(tasks))
        if thread_safe:
            yield from _with_joblib(work, tasks, n_jobs)
            return
        from sklearn import get_config

        in_worker = partial(_in_worker, work, get_config(), np.geterr(), list(warnings.filters))
        for result, caught in _with_joblib(in_worker, tasks, n_jobs):
            for warning in caught:
                warnings.showwarning(*warning)
            yield result


def _in_worker(
    work: Callable[[Any], _T],
    config: dict[str, Any],
    float_errors: Any,
    filters: list[Any],
    task: Any,
) -> tuple[_T, list[tuple[str, type[Warning], str, int]]]:
    """Run a task with the caller's settings. Return its result, and the warnings to show for it.

    scikit-learn's `Parallel` passes on the same settings, but changes the filters without a lock.
    """
    from sklearn import config_context

    with (
        one_task_at_a_time(),
        config_context(**config),
        np.errstate(**float_errors),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.filters = list(filters)
        result = work(task)
    return result, [(str(w.message), w.category, w.filename, w.lineno) for w in caught]


def _with_joblib(
    work: Callable[[Any], _T], tasks: Sequence[Any], n_jobs: int | None
) -> Iterator[_T]:
    from joblib import Parallel, delayed, effective_n_jobs, wrap_non_picklable_objects

    try:
        parallel = Parallel(n_jobs, return_as="generator")
    except ValueError:
        # "multiprocessing" returns nothing until all is done, so it is given the tasks in rounds.
        # It also pickles functions by name, which a lambda lacks.
        wrapped = wrap_non_picklable_objects(work, keep_wrapper=False)
        with Parallel(n_jobs) as parallel:
            for batch in slices(len(tasks), _TASKS_PER_ROUND * effective_n_jobs(n_jobs)):
                yield from parallel(delayed(operator.call)(wrapped, task) for task in tasks[batch])
    else:
        yield from parallel(map(delayed(work), tasks))
