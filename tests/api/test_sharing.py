"""A fit shares nothing with its caller, and can be used from several threads."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import pbnstats as pb
from pbnstats._inference import bootstrap

from ..helpers import FORMULA, fit, simulate


def state(res, new):
    """Return what a fit gives, lazily computed or not."""
    return (
        str(res.summary(verbose=True)),
        res.predict(new).tolist(),
        res.update().predict(new).tolist(),
    )


def test_a_formulas_constants(data, tmp_path):
    def make():
        keep, knots, lookup = ["a"], np.array([0.0, 1.0]), {"a": [1.0]}
        formula = "label ~ g.isin(keep) + bs(x1, knots=knots) + I(x2 * lookup['a'][0])"
        return pb.pn(formula, data, n_boot=5), keep, knots, lookup

    res, keep, knots, lookup = make()
    keep.append("b")
    knots += 0.5
    lookup["a"][0] = -1.0
    assert state(res, data) == state(make()[0], data)
    res.save(tmp_path / "fit.pbn", data=True)
    assert pb.load(tmp_path / "fit.pbn", trusted=True).predict(data).equals(res.predict(data))


def test_a_classifier_given_as_sigma(data):
    classifier = LogisticRegression()
    res = fit(data, sigma=classifier, n_boot=2)
    classifier.set_params(C=1e-4)
    assert state(res, data) == state(fit(data, sigma=LogisticRegression(), n_boot=2), data)


@pytest.mark.parametrize("second", ["validation", "unlabeled"])
def test_frames_that_are_views_of_arrays(data, second, tmp_path):
    def make():
        values = [rows[["label", "x1", "x2"]].to_numpy(copy=True) for rows in (data, data[:99])]
        values += [1.0 + np.arange(len(data)) % 2, np.arange(len(data))]
        index = pd.Index(values[3], copy=False)
        main = pd.DataFrame(values[0], index, ["label", "x1", "x2"], copy=False)
        options = {
            second: pd.DataFrame(values[1], columns=main.columns, copy=False),
            "weights": pd.Series(values[2], index, copy=False),
        }
        function = pb.pbn if second == "validation" else pb.pubn
        return function(FORMULA, main, prior=0.5, rho=0.2, n_boot=3, **options), values

    res, values = make()
    for array in values:
        array[...] = array[::-1] + 1
    untouched = make()[0]
    assert state(res, data) == state(untouched, data)
    res.save(tmp_path / "fit.pbn", data=True)
    assert pb.load(tmp_path / "fit.pbn").augment().equals(untouched.augment())


def test_arrays_lists_and_dicts(data):
    def make():
        x, y = data[["x1", "x2"]].to_numpy(copy=True), data["label"].to_numpy(copy=True)
        options = {"k": [0.5, 1], "bandwidth": {"x1": 0.4}, "validation": (x[:50], y[:50])}
        options["weights"] = np.ones(len(x))
        return pb.pbn(x, y, prior=0.5, n_boot=3, **options), x, y, options

    res, x, y, options = make()
    x *= -1
    y[:] = 1 - y
    options["k"].append(4)
    options["bandwidth"]["x1"] = 2.0
    options["weights"][::2] = 3
    assert state(res, data) == state(make()[0], data)


def test_a_module_and_its_training(data, seeded_torch):
    torch = seeded_torch
    module, hidden = torch.nn.Linear(2, 1), [4]
    training = pb.Training(epochs=10, hidden=hidden, learning_rate=0.1)
    fits = [fit(data, model=model, training=training) for model in (module, "mlp")]
    before = [state(res, data) for res in fits]
    torch.nn.init.constant_(module.weight, 5.0)
    hidden.append(7)
    assert [state(res, data) for res in fits] == before


def test_an_estimate_of_the_prior():
    rows, weights = pb.datasets.make_pu(), np.ones(1800)
    found = pb.estimate_prior(FORMULA, rows, weights=pd.Series(weights, copy=False), n_boot=9)
    weights[::2] = 9
    assert str(found) == str(pb.estimate_prior(FORMULA, rows, n_boot=9))


def test_what_a_result_hands_out_is_a_copy(data):
    res = fit(data, n_boot=5)
    before = state(res, data)
    for table in res.bse, res.cov_params(), res.conf_int(), res.k_profile, res.predict():
        table.iloc[:] = -7.0
    tidy = res.tidy()
    tidy.iloc[:, 1:] = -7.0
    assert state(res, data) == before


@pytest.mark.parametrize("model", ["linear", "rbf"])
def test_threads_get_the_same_numbers_from_one_bootstrap(model, monkeypatch):
    rows, drawn, original = simulate(), [], bootstrap.resample
    expected = pb.pn("label ~ log(x1 + 9) + x2", rows, model=model, n_boot=60)
    res, start = expected.update(), threading.Barrier(8)
    expected = expected.bse, expected.fnr, str(expected.summary(verbose=True))
    monkeypatch.setattr(bootstrap, "resample", lambda *a: drawn.extend(a[3]) or original(*a))

    def ask(_):
        start.wait()
        return res.bse, res.fnr, str(res.summary(verbose=True))

    with ThreadPoolExecutor(8) as pool:
        for errors, *rest in pool.map(ask, range(8)):
            assert errors.equals(expected[0])
            assert tuple(rest) == expected[1:]
    assert drawn == list(range(60))
