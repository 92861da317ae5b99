"""Guard the state that all threads of a process share.

That is the warning filters, which scikit-learn and pandas change briefly and often; the global
random generators; and the limits on thread pools. Threads take turns at code that relies on them.

There are two locks, so that a study's method may fit models in threads of its own while its trial
holds the outer one. Code that holds the inner lock must not wait for the outer one. So
such a thread must not start a study, and a classifier's `fit` must not wait for a thread that fits
this package's classifiers or networks.

The locks do not cover other code. A study's counts of warnings, and a classifier's `converged`, can
be wrong if another thread of the user's warns or changes the filters at that moment. On a Dask
worker the generator of `random` is not reproducible, because Dask draws from it too.
"""

from __future__ import annotations

import importlib
import random
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, TypeVar

import numpy as np

from .cluster import dask_client, dask_worker, keeping_a_thread_free

_T = TypeVar("_T")

_TASK_LOCK = threading.RLock()
_FIT_LOCK = threading.RLock()


def one_task_at_a_time() -> AbstractContextManager[None]:
    """Hold the outer lock, for a trial of a study or a task in a worker."""
    return _holding(_TASK_LOCK)


def one_fit_at_a_time() -> AbstractContextManager[None]:
    """Hold the inner lock, to fit a classifier or a network."""
    return _holding(_FIT_LOCK)


def jobs_share_process() -> bool:
    """Return whether joblib's active backend may run jobs in other threads of this process."""
    from joblib.parallel import get_active_backend

    backend, _ = get_active_backend()
    on_own_cluster = dask_client(backend) is not None and dask_worker() is not None
    return on_own_cluster or getattr(backend, "uses_threads", False)


@contextmanager
def _holding(lock: threading.RLock) -> Iterator[None]:
    """Hold a lock, and keep joblib from passing work to threads that would wait for it."""
    from joblib import parallel_config

    with ExitStack() as stack:
        if not lock.acquire(blocking=False):
            with keeping_a_thread_free():
                lock.acquire()
        stack.callback(lock.release)
        if jobs_share_process():
            stack.enter_context(parallel_config("sequential"))
        yield


def call_seeded(seed: int, function: Callable[[], _T]) -> _T:
    """Call `function` with the global generators of Python, NumPy and PyTorch seeded.

    A user's code that draws from them then gives the same result in any process. The generators
    are restored afterwards. The caller must hold one of the locks.
    """
    torch = _loaded_torch()
    with ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        random.seed(seed)
        restore.callback(np.random.set_state, np.random.get_state(legacy=False))  # noqa: NPY002
        np.random.seed(seed % 2**32)  # noqa: NPY002
        if torch is not None:
            restore.callback(torch.set_rng_state, torch.get_rng_state())
            torch.default_generator.manual_seed(seed)
        result = function()
    # PyTorch is slow to import, so it is not seeded unless it is loaded, which `function` may do.
    drew_unseeded = torch is None and _torch_has_drawn()
    return call_seeded(seed, function) if drew_unseeded else result


def _loaded_torch() -> Any:
    """Return PyTorch if it is loaded. The import waits for any thread that is still loading it."""
    return sys.modules.get("torch") and importlib.import_module("torch")


def _torch_has_drawn() -> bool:
    torch = _loaded_torch()
    if torch is None:
        return False
    unused = torch.Generator().manual_seed(torch.initial_seed())
    return not torch.equal(torch.get_rng_state(), unused.get_state())
