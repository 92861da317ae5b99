"""Threads, and Dask workers with several threads, give the results of a serial run."""

import os
import random
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

import pbnstats as pb
from pbnstats._learners.scikit.fitting import with_convergence
from pbnstats._utils import cluster
from pbnstats._utils.progress import run_all
from pbnstats.datasets import make_situation
from pbnstats.estimators import PNClassifier

from ..helpers import FORMULA, fit, note_text, simulate

METHODS = {"PbN": pb.pbn, "PN": pb.pn}
SETTINGS = {bias: partial(make_situation, 1, bias, n_positive=60, n_test=50) for bias in (0, 3)}
TRAINING = pb.Training(epochs=2, hidden=(4,))
on_dask = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")


class Centroid:
    """A classifier that draws from NumPy's global generator."""

    def fit(self, x, y):
        time.sleep(0.002)  # let any other thread run
        noise = np.random.normal()  # noqa: NPY002
        self.centre = np.asarray(x)[y == 1].mean(axis=0) + noise / 10

    def predict_proba(self, x):
        near = np.exp(-((np.asarray(x) - self.centre) ** 2).sum(axis=1) / 4)
        return np.column_stack([1 - near, near])

    def predict(self, x):
        return self.predict_proba(x)[:, 1] > 0.5


class Crashing(Centroid):
    """A classifier that ends the first worker process to fit it."""

    def __init__(self, mark):
        self.mark, self.home = mark, os.getpid()

    def fit(self, x, y):
        if os.getpid() != self.home and not self.mark.exists():
            self.mark.touch()
            os._exit(1)
        super().fit(x, y)


class Counted(Centroid):
    """A classifier that adds a line to a file whenever a worker process unpickles it."""

    def __init__(self, log):
        self.log = log

    def __deepcopy__(self, memo):
        return Counted(self.log)

    def __setstate__(self, state):
        self.log = state["log"]
        if "centre" in state:  # fitted, and on its way back
            self.centre = state["centre"]
        else:
            with self.log.open("a") as log:
                print(os.getpid(), file=log)


def unreliable(train):
    draw = np.random.random()  # noqa: NPY002
    if draw < 0.25:
        raise RuntimeError(f"drew {draw}")
    if draw < 0.6:
        warnings.warn(f"drew {draw}", stacklevel=1)
    return pb.pn(FORMULA, train, model=Centroid())


def with_dropout(train):
    from torch import nn

    module = nn.Sequential(nn.Linear(2, 4), nn.Dropout(0.5), nn.Linear(4, 1))
    return pb.pn(FORMULA, train, model=module, training=pb.Training(epochs=2))


def search():
    return GridSearchCV(PNClassifier(model=LogisticRegression()), {"prior": [0.5]}, cv=2, n_jobs=2)


def fits_in_own_threads(train):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(pb.pu, FORMULA, train, prior=0.5, model=Centroid()).result()


def fits_on_the_cluster(train):
    with joblib.parallel_config(backend="dask"):
        return joblib.Parallel()([joblib.delayed(pb.pn)(FORMULA, train, prior=0.5)])[0]


def study(methods, n_trials=8):
    found = pb.study(methods, SETTINGS[0], n_trials=n_trials, metric="brier")
    return found.scores, found.failures, found


def assert_same_study(actual, expected):
    pd.testing.assert_frame_equal(actual[0], expected[0], rtol=0, atol=1e-11)
    assert actual[1].equals(expected[1])
    assert str(actual[2]) == str(expected[2])


def in_threads(*jobs):
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(len(jobs)) as pool:
            return [future.result() for future in [pool.submit(job) for job in jobs]]
    finally:
        sys.setswitchinterval(interval)


def test_the_threading_backend_gives_the_serial_results(data):
    run = partial(study, {"a": unreliable, "b": LogisticRegression(max_iter=1), "c": search()}, 5)
    draws = lambda: fit(data, sigma=Centroid(), n_boot=26, debias=False).draws  # noqa: E731
    filters = list(warnings.filters)
    with joblib.parallel_config(backend="threading", n_jobs=4):
        threaded = run(), draws()
    assert warnings.filters == filters
    with joblib.parallel_config(backend="sequential"):
        assert_same_study(threaded[0], run())
        assert threaded[1].equals(draws())
    assert "'b' warned in 5 of 5" in note_text(threaded[0][2], "method-warned")


def test_a_study_seeds_the_global_generators_by_trial_and_restores_them(seeded_torch, tmp_path):
    def draw():
        return np.random.random(), random.random(), seeded_torch.rand(1).item()  # noqa: NPY002

    def generator(rng):
        drawn.append(draw())
        return simulate(int(1e6 * sum(drawn[-1]))), simulate()

    def states():
        numpy_state = np.random.get_state()  # noqa: NPY002
        return str(numpy_state), random.getstate(), seeded_torch.get_rng_state().tolist()

    drawn = []
    for _ in range(2):
        draw()
        before = states()
        pb.study(METHODS, generator, n_trials=2, checkpoint=tmp_path / "file")
        assert states() == before
    # The first trial's rows are drawn for the checkpoint too, and the second study only reads it.
    assert drawn[0] == drawn[1] == drawn[3]
    assert len(set(drawn[1] + drawn[2])) == 6


def test_studies_in_several_threads_count_their_own_warnings():
    runs = [partial(study, {"a": method, "b": pb.pn}) for method in (unreliable, Centroid())]
    filters = list(warnings.filters)
    for threaded, run in zip(in_threads(*runs), runs, strict=True):
        assert_same_study(threaded, run())
    assert warnings.filters == filters


def test_networks_that_are_trained_in_several_threads(data, seeded_torch):
    def scores(seed):
        return pb.pn(FORMULA, data, model="mlp", training=TRAINING, rng=seed).predict()

    state = seeded_torch.get_rng_state()
    for seed, threaded in enumerate(in_threads(*(partial(scores, seed) for seed in range(4)))):
        assert threaded.equals(scores(seed))
    assert seeded_torch.equal(seeded_torch.get_rng_state(), state)


def test_each_thread_learns_whether_its_own_classifier_converged():
    def fit_classifier(converges):
        time.sleep(0.01)
        if not converges:
            warnings.warn("not converged", ConvergenceWarning, stacklevel=1)

    expected = [True, False] * 2
    jobs = (partial(with_convergence, partial(fit_classifier, each)) for each in expected)
    with warnings.catch_warnings(action="ignore"):
        assert [converged for _, converged in in_threads(*jobs)] == expected


def test_nested_threads_do_not_wait_for_their_parent(data):
    with joblib.parallel_config(backend="threading", n_jobs=2):
        assert study({"a": fits_in_own_threads, "b": pb.pn}, 2)[1].empty
        assert pb.pn(FORMULA, data, model=search()).converged


def test_workers_get_the_callers_settings_and_return_their_warnings():
    def work(task):
        warnings.warn(task, stacklevel=1)
        return sklearn.get_config()["assume_finite"], np.geterr()["under"]

    settings = sklearn.config_context(assume_finite=True)
    with settings, np.errstate(under="raise"), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        warnings.filterwarnings("ignore", "hidden")
        done = dict(run_all(work, ["shown", "hidden"], 2, "", False))
    assert done == dict.fromkeys(["shown", "hidden"], (True, "raise"))
    assert [(each.category, str(each.message)) for each in caught] == [(UserWarning, "shown")]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    from distributed import Client

    size = {"n_workers": 2, "threads_per_worker": 3}
    local = {"host": "127.0.0.1", "processes": True, "dashboard_address": None}
    with Client(**size, **local, local_directory=tmp_path_factory.mktemp("dask")) as client:
        yield client


def on_cluster(client, job):
    client.wait_for_workers(2, timeout=120)
    with joblib.parallel_config(backend="dask"):
        return job()


@on_dask
@pytest.mark.slow
def test_a_dask_cluster_that_loses_a_worker(client, data, tmp_path):
    marks = tmp_path / "bootstrap", tmp_path / "study"
    tables = {seed: simulate(seed, 200, 200) for seed in range(2)}
    across = {"metric": ["auc", lambda y, p: y @ p / len(y)], "n_trials": 2}
    jobs = [
        lambda: fit(data).draws,
        lambda: fit(data, sigma=Crashing(marks[0]), n_boot=75, debias=False).draws,
        lambda: pb.study(METHODS | {"own": Crashing(marks[1])}, SETTINGS, n_trials=4).scores,
        lambda: pb.study({"pu": pb.pu, "upu": pb.upu}, tables, **across).scores,
    ]
    for job in jobs:
        pd.testing.assert_frame_equal(on_cluster(client, job), job(), rtol=0, atol=1e-11)
    assert all(mark.exists() for mark in marks)


@on_dask
@pytest.mark.slow
def test_dask_workers_with_several_threads_give_the_serial_study(client, seeded_torch):
    methods = {
        "unreliable": unreliable,
        "unconverged": LogisticRegression(max_iter=1),
        "network": partial(pb.pn, model="mlp", training=TRAINING),
        "module": with_dropout,
        "search": search(),
    }
    with joblib.parallel_config(backend="sequential"):
        serial = study(methods)
    assert_same_study(on_cluster(client, partial(study, methods)), serial)


@on_dask
@pytest.mark.slow
def test_a_method_may_use_the_cluster_that_it_runs_on(client):
    nested = on_cluster(client, partial(study, {"a": fits_on_the_cluster, "b": pb.pn}, 14))
    assert list(nested[1]["error"]) == []
    assert nested[0]["a"].equals(nested[0]["b"])


@on_dask
@pytest.mark.slow
@pytest.mark.parametrize("use", ["bootstrap", "folds", "study", "sensitivity"])
def test_each_dask_worker_gets_the_data_once(client, data, tmp_path, use):
    model = Counted(tmp_path / "log")
    fitted = fit(data, sigma=model, n_boot=0) if use == "sensitivity" else None
    jobs = {
        "bootstrap": lambda: fit(data, sigma=model, n_boot=100, debias=False).draws,
        "folds": lambda: pb.pu(FORMULA, data, prior=0.3, model=model),
        "study": lambda: study({"a": model, "b": pb.pn}),
        "sensitivity": lambda: fitted.sensitivity(prior=[0.2, 0.3, 0.4, 0.6]),
    }
    on_cluster(client, jobs[use])
    workers = model.log.read_text().split()
    assert len(workers) == len(set(workers)) > 0
    assert not client.list_datasets()
    assert not any(client.run(lambda: len(cluster._fetched)).values())
