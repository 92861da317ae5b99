"""Progress bars, and parallel execution of tasks with joblib."""

from __future__ import annotations

import operator
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any, TypeVar

from .._optimize.matrix import slices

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
) -> Iterator[tuple[Any, _T]]:
    """Run `work` on each task, in parallel if asked, and yield (task, result) in order.

    Bind the data into `work`, and keep the tasks small: joblib sends a large argument to a single
    Dask worker, and it is lost if that worker dies.
    """
    from joblib import effective_n_jobs

    # The serial path avoids the cost of importing scikit-learn.
    n_workers = effective_n_jobs(n_jobs)
    results = map(work, tasks) if n_workers == 1 else _in_parallel(work, tasks, n_jobs, n_workers)
    return zip(tasks, progress_bar(results, len(tasks), name, progress), strict=True)


def _in_parallel(
    work: Callable[[Any], _T], tasks: Sequence[Any], n_jobs: int | None, n_workers: int
) -> Iterator[_T]:
    from joblib import wrap_non_picklable_objects
    from sklearn.utils.parallel import Parallel, delayed

    try:
        parallel = Parallel(n_jobs, return_as="generator")
    except ValueError:
        # "multiprocessing" returns nothing until all is done, so it is given the tasks in rounds.
        # It also pickles functions by name, which a lambda lacks.
        wrapped = wrap_non_picklable_objects(work, keep_wrapper=False)
        with Parallel(n_jobs) as parallel:
            for batch in slices(len(tasks), _TASKS_PER_ROUND * n_workers):
                yield from parallel(delayed(operator.call)(wrapped, task) for task in tasks[batch])
    else:
        yield from parallel(map(delayed(work), tasks))
