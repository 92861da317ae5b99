"""The scikit-learn estimators and scorers, and Polars and Arrow input."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import pbnstats as pb
from pbnstats import estimators as sk
from pbnstats.datasets import make_pu, make_situation

from ..helpers import FORMULA, close, family, fit, simulate

MODELS = {
    "pbn": sk.PbNClassifier(0.5),
    "pn": sk.PNClassifier(0.5),
    "pu": sk.PUClassifier(0.5),
    "upu": sk.UPUClassifier(0.5),
    "nnpu": sk.NNPUClassifier(0.5),
    "pubn": sk.PUbNClassifier(0.5, rho=0.25),
}


@pytest.mark.filterwarnings("ignore::pbnstats.FitWarning")
@pytest.mark.parametrize("method", MODELS)
@pytest.mark.slow
def test_scikit_learns_own_checks(method):
    results = check_estimator(MODELS[method], on_skip=None, on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert failed == {}
    assert len(results) > 50


@pytest.mark.parametrize("method", MODELS)
def test_a_classifier_is_its_function(method):
    function, rows, test = family(method)
    expected, columns = function(rows), ["x1", "x2"]
    if method == "pubn":
        rows = pd.concat([rows, simulate(2, 500, 500, distance=2).assign(label=-1)])
    model = MODELS[method].fit(rows[columns], rows["label"])
    assert model.results_.params.equals(expected.params)
    close(model.predict_proba(test[columns])[:, 1], expected.predict(test))


def test_the_positive_class_may_sort_first(data):
    x, y = data[["x1", "x2"]], data["label"].map({1: "case", 0: "control"})
    model = sk.PbNClassifier(0.5, positive="case").fit(x, y)
    close(model.predict_proba(x)[:, 0], fit(data).predict())
    assert ((model.decision_function(x) > 0) == (model.predict(x) == "control")).all()


def test_a_search_by_the_pu_scorer_finds_the_true_accuracy():
    rows = make_pu(n_positive=4000, n_unlabeled=8000)
    x, y = rows[["x1", "x2"]], rows["label"]
    pipeline = make_pipeline(StandardScaler(), sk.NNPUClassifier(0.4, loss="logistic"))
    grid = {"nnpuclassifier__alpha": [1e-3, 100]}
    search = GridSearchCV(pipeline, grid, scoring=sk.pu_scorer(0.4), cv=3).fit(x, y)
    assert search.best_params_ == {"nnpuclassifier__alpha": 1e-3}
    truth = make_pu(prior=0.999999, n_positive=2, n_unlabeled=8000, rng=1)[x.columns]
    recall = search.predict(truth).mean()
    false_alarms = search.predict(
        make_pu(prior=1e-6, n_positive=2, n_unlabeled=8000)[x.columns]
    ).mean()
    assert search.best_score_ == pytest.approx(0.4 * recall + 0.6 * (1 - false_alarms), abs=0.015)


def test_the_pbn_scorer_is_accuracy_at_the_prior():
    split = make_situation(1)
    model = sk.PbNClassifier(0.3).fit(split.train[["x1", "x2"]], split.train["label"])
    fits = {name: pb.pbn(FORMULA, split.train, prior=0.3) for name in "ab"}
    expected = pb.compare(fits, test=split.test, prior=0.3).table["accuracy"]["a"]
    close(sk.pbn_scorer(0.3)(model, split.test[["x1", "x2"]], split.test["label"]), expected)


@pytest.mark.parametrize(
    "kind", [pl.from_pandas, lambda rows: pl.from_pandas(rows).lazy(), pa.table]
)
def test_polars_and_arrow_go_wherever_a_frame_does(kind, data):
    data = data.assign(x1=data["x1"].mask(data.index == 3), w=2, label=data["label"] == 1)
    held, formula = data[:40], "label ~ x1 + x2 + g"
    res, plain = (
        fit(f(data), formula, validation=f(held), weights="w") for f in (kind, pd.DataFrame)
    )
    close(res.params, plain.params, atol=1e-12)
    close(res.predict(kind(data)), plain.predict(data), equal_nan=True)
    assert plain.predict(data).isna().sum() == 1
    assert res.augment(kind(data)).shape == (210, 8)
    assert pb.compare({"a": res, "b": plain}, test=kind(data)).equivalent == ["a", "b"]
    assert pb.compare(kind(data[["x2", "w"]])).best == "w"
    assert pb.pubn(formula, kind(data), unlabeled=kind(data), prior=0.5, rho=0.2).nobs == 418
    close(
        pb.pn(kind(data[["x2"]]), pl.Series(data["label"])).params, pb.pn("label ~ x2", data).params
    )
    options = {"formula": FORMULA, "kind": "g", "seen": ["a"], "n_trials": 2}
    found = (pb.study({"a": pb.pn, "b": pb.pbn}, f(data), **options) for f in (kind, pd.DataFrame))
    assert np.array_equal(*(each.scores for each in found))
