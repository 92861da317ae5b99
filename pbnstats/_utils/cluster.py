"""Run tasks on a Dask cluster, sending their data to each worker once.

The scheduler holds the data as a published dataset, which a worker fetches for its first task.
Scattered data would be lost with the workers that hold it, and would not reach a new worker.
If the calling process is killed, its dataset ``pbnstats-*`` stays on the scheduler until it is
removed with ``client.unpublish_dataset``.
"""

from __future__ import annotations

import pickle
import sys
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from .memo import Lazy

#: On a worker: the function and the tasks of each run in progress, by the name of its dataset.
_fetched: dict[str, Lazy[tuple[Callable[[Any], Any], Sequence[Any]]]] = {}


def dask_client(backend: Any) -> Any:
    """Return the client of joblib's Dask backend, or None for any other backend."""
    distributed = sys.modules.get("distributed")
    client = getattr(backend, "client", None)
    return client if distributed and isinstance(client, distributed.Client) else None


def dask_worker() -> Any:
    """Return the Dask worker that runs the calling code, or None."""
    distributed = sys.modules.get("distributed")
    try:
        return distributed and distributed.get_worker()
    except ValueError:
        return None


@contextmanager
def keeping_a_thread_free() -> Iterator[None]:
    """Wait for a lock outside a Dask worker's thread pool, if its holder may be awaiting subtasks.

    Otherwise the tasks that wait for the lock could take every thread that the subtasks need.
    """
    worker = dask_worker()
    if worker is None or not worker.state.long_running:
        yield
        return
    from distributed import rejoin, secede

    secede()
    yield
    rejoin()


@contextmanager
def published(
    client: Any, work: Callable[[Any], Any], tasks: Sequence[Any]
) -> Iterator[Callable[[int], Any]]:
    """Store `work` and `tasks` on the scheduler. Yield a small function to run a task by number."""
    import cloudpickle  # type: ignore[import-untyped]

    name = f"pbnstats-{uuid.uuid4().hex}"
    client.publish_dataset(cloudpickle.dumps((work, tasks)), name=name)
    try:
        yield partial(_run_published, name)
    finally:
        if client.status == "running":
            client.unpublish_dataset(name)
            client.run(_forget, name, on_error="ignore")


def _run_published(name: str, number: int) -> Any:
    from distributed import get_client

    fetch = Lazy(lambda: pickle.loads(get_client().get_dataset(name)))
    work, tasks = _fetched.setdefault(name, fetch)()
    return work(tasks[number])


def _forget(name: str) -> None:
    _fetched.pop(name, None)
