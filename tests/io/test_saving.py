"""Saved models and pickles."""

import json
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import patsy
import pytest

import pbnstats as pb

from ..archives import unpack
from ..helpers import METHODS, close, family, fit, simulate

RICH = "label ~ bs(x1, df=4) + C(g, Sum) * poly(x2, 2) + cr(x3, df=3, constraints='center')"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.pbn"


def assert_same(res, path, new, **options):
    res.save(path, data=True)
    for copy in pb.load(path, **options), pickle.loads(pickle.dumps(res)):
        assert str(copy.summary(verbose=True)) == str(res.summary(verbose=True))
        assert copy.glance().equals(res.glance())
        for which in "prob", "class", "rejected_by":
            pd.testing.assert_series_equal(
                copy.predict(new, which), res.predict(new, which), check_exact=True
            )
        pd.testing.assert_series_equal(copy.predict(), res.predict(), check_exact=True)
        assert copy.update().predict(new).equals(res.predict(new))
    pb.load(path, **options).save(again := path.with_name("again"), data=True)
    assert pb.load(again, **options).predict(new).equals(res.predict(new))


@pytest.mark.parametrize("arrays", [False, True])
@pytest.mark.parametrize("method", METHODS)
def test_every_method(method, arrays, path):
    fit, rows, test = family(method)
    assert_same(fit(rows, arrays=arrays, n_boot=3), path, test)


@pytest.mark.parametrize(
    "options",
    [
        {"formula": RICH},
        {"formula": "label ~ . - x3", "model": "rbf", "unseen": "anywhere", "groups": "g"},
        {"formula": "label == 1 ~ np.tanh(x1) + I(x2 > 0) + g.isin(['a'])", "offset": "x3"},
        {"phi": 0.2, "confidence": 0.9, "validation": simulate(2, 50, 0), "unseen": "anywhere"},
        {"weights": np.arange(210) % 3, "l1_ratio": 0.5, "bandwidth": {"x1": 0.4}, "rng": None},
    ],
)
def test_every_kind_of_model(options, path):
    assert_same(fit(simulate(columns=3), n_boot=3, **options), path, simulate(1, columns=3))


def test_an_estimated_prior(path):
    assert_same(
        pb.nnpu("label ~ .", rows := pb.datasets.make_pu(), prior="estimate", n_boot=3), path, rows
    )


def test_awkward_columns_and_indexes(data, path):
    data = data.assign(
        x1=data["x1"].astype("Float64").mask(data.index == 4),
        x2=data["x2"].astype(object),
        g=data["g"].astype("string"),
        band=pd.cut(data["x2"], [-9, 0, 1, 9]),
        flag=(data.index % 3 == 0),
        day=pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(data.index % 2, "D"),
        label=data["label"].map({1: "yes", 0: "no"}).astype("category"),
    )
    formula, days = (
        "label ~ x1 + x2 + g + band + flag + factor(day)",
        pd.date_range("2020", periods=210),
    )
    for index in days, days.to_period(), pd.MultiIndex.from_arrays([data["g"], days]):
        rows = data.set_axis(index)
        assert_same(res := fit(rows, formula, n_boot=0), path, rows)
        pd.testing.assert_frame_equal(
            pb.load(path).augment(), res.augment(), check_freq=False, check_exact=True
        )


def test_a_network(data, path):
    pytest.importorskip("torch")
    res = fit(data, model="mlp", unseen="anywhere", training=pb.Training(epochs=3, hidden=[8]))
    assert_same(res, path, data)
    assert pb.load(path).history.equals(res.history)
    with pytest.raises(ValueError, match="your own torch module"):
        fit(data, model=res.module, training=pb.Training(epochs=1)).save(path, data=True)
    assert pb.load(path).predict(data).equals(res.predict(data))


def test_a_new_process(path):
    res = fit(simulate(columns=3), RICH, unseen="anywhere", n_boot=5)
    res.save(path, data=True)
    code = "import sys, pbnstats; r = pbnstats.load(sys.argv[1])\n"
    code += "print(ascii((r.summary(verbose=True), list(r.predict()))))"
    shown = subprocess.check_output([sys.executable, "-X", "utf8", "-c", code, path], text=True)
    assert shown.strip() == ascii((res.summary(verbose=True), list(res.predict())))


def test_unused_columns_stay_out_of_the_file(data, path):
    rows = data.assign(name="Secret")
    fit(rows, "label ~ . - name", validation=rows[:20], n_boot=0).save(path, data=True)
    with zipfile.ZipFile(path) as archive:
        assert not any(b"Secret" in archive.read(name) for name in archive.namelist())


def cube(x):
    return x**3


def test_the_authors_own_names(data, path):
    knots, numpy = [0.0, 1.0], np
    assert_same(pb.pn("label ~ bs(x1, knots=knots) + numpy.abs(x2)", data, n_boot=0), path, data)
    del knots, numpy
    assert_same(pb.pn("label ~ cube(x1)", data, n_boot=0), path, data, trusted=True)
    with pytest.raises(ValueError, match="your own function 'cube'"):
        pb.load(path)
    with pytest.raises(ValueError, match="no longer gives the columns"):
        (lambda cube: pb.load(path, trusted=True))(np.square)


def test_the_authors_own_function_is_checked_without_the_rows_too(data, path):
    res = pb.pn("label ~ cube(x1) + g", data, n_boot=0)
    res.save(path, data=False)
    pb.load(path, trusted=True).save(path, data=True)
    assert pb.load(path, trusted=True).predict(data).equals(res.predict(data))
    with pytest.raises(ValueError, match="no longer gives the columns"):
        (lambda cube: pb.load(path, trusted=True))(np.square)


def test_the_authors_own_transform_is_learnt_again(data, path):
    class AboveMedian:
        def memorize_chunk(self, x):
            self.median = np.median(x)

        def memorize_finish(self):
            pass

        def transform(self, x):
            return np.maximum(x - self.median, 0)

    above = patsy.stateful_transform(AboveMedian)  # noqa: F841
    res = pb.pn("label ~ above(x1)", data, n_boot=0)
    by_hand = pb.pn("label ~ z", data.assign(z=(data["x1"] - data["x1"].median()).clip(0)))
    res.save(path, data=True)
    close(pb.load(path, trusted=True).predict(data[:3]), by_hand.predict()[:3])
    with pytest.raises(ValueError, match=r"learnt again from the rows.*data=True"):
        res.save(path, data=False)


@pytest.mark.parametrize("sigma", ["auto", "kde", "classifier"])
def test_a_column_named_like_an_option_stays_out_of_the_file(data, path, sigma):
    rows = data.assign(**{sigma: "Secret", "private matter": 1})
    fit(rows, sigma=sigma, validation=rows[:20], n_boot=0).save(path, data=True)
    text = json.dumps(unpack(path)[0])
    assert "Secret" not in text
    assert "private matter" not in text


@pytest.mark.slow
def test_a_long_sum_works_up_to_a_stated_limit(data, path):
    def formula(parts):
        return f"label ~ I({' + '.join(['x1'] * parts)})"

    for parts in 1000, 2500:
        res = pb.pn(formula(parts), data, n_boot=0)
        close(res.params.iloc[1] * parts, pb.pn("label ~ x1", data).params["x1"])
        res.save(path, data=True)
        assert pb.load(path).predict(data).equals(res.predict(data))
    for parts in 2600, 5000:
        with pytest.raises(ValueError, match="the limit is 2,500"):
            pb.pn(formula(parts), data)


def test_a_file_does_not_depend_on_what_patsy_learns(path, monkeypatch):
    formula = f"{RICH} + te(cc(x1, df=3), center(x2)) + C(x3 > 0, Helmert):standardize(x1)"
    res, new = fit(simulate(columns=3), formula, n_boot=3), simulate(1, columns=3)
    expected = res.predict(new)
    res.save(path, data=True)
    for name in "design_matrix_builders", "build_design_matrices", "ModelDesc", "cr", "cc", "te":
        monkeypatch.delattr(patsy, name)
    monkeypatch.delattr(patsy.Sum, "code_without_intercept")
    assert pb.load(path).predict(new).equals(expected)


def test_the_same_fit_gives_the_same_bytes(data, path):
    fit(data, "label ~ bs(x1, df=4) + g", n_boot=3).save(path, data=True)
    fit(data, "label ~ bs(x1, df=4) + g", n_boot=3).save(
        again := path.with_name("again"), data=True
    )
    assert path.read_bytes() == again.read_bytes()
