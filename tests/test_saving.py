"""Saved models and pickles."""

import json
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

import pbnstats as pb

from .helpers import METHODS, ROOT, close, family, fit, simulate

KEPT = ROOT / "tests" / "saved"
RICH = "label ~ bs(x1, df=4) + C(g, Sum) * poly(x2, 2) + cr(x3, df=3, constraints='center')"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.pbn"


def assert_same(res, path, new, **options):
    res.save(path)
    for copy in pb.load(path, **options), pickle.loads(pickle.dumps(res)):
        assert str(copy.summary()) == str(res.summary())
        assert copy.glance().equals(res.glance())
        for which in "prob", "class", "rejected_by":
            pd.testing.assert_series_equal(
                copy.predict(new, which), res.predict(new, which), check_exact=True
            )
        pd.testing.assert_series_equal(copy.predict(), res.predict(), check_exact=True)
        assert copy.update().predict(new).equals(res.predict(new))
    pb.load(path, **options).save(again := path.with_name("again"))
    assert pb.load(again, **options).predict(new).equals(res.predict(new))


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    change(manifest := json.loads(files["model.json"]))
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (files | {"model.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)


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
        pd.testing.assert_frame_equal(pb.load(path).augment(), res.augment(), check_freq=False)


def test_a_network(data, path):
    pytest.importorskip("torch")
    res = fit(data, model="mlp", unseen="anywhere", training=pb.Training(epochs=3, hidden=[8]))
    assert_same(res, path, data)
    assert pb.load(path).history.equals(res.history)
    with pytest.raises(ValueError, match="your own module"):
        fit(data, model=res.module, training=pb.Training(epochs=1)).save(path)
    assert pb.load(path).predict(data).equals(res.predict(data))


def test_a_new_process(path):
    res = fit(simulate(columns=3), RICH, unseen="anywhere", n_boot=5)
    res.save(path)
    code = "import sys, pbnstats; r = pbnstats.load(sys.argv[1])\n"
    code += "print(ascii((r.summary(), list(r.predict()))))"
    shown = subprocess.check_output([sys.executable, "-X", "utf8", "-c", code, path], text=True)
    assert shown.strip() == ascii((res.summary(), list(res.predict())))


def test_unused_columns_stay_out_of_the_file(data, path):
    rows = data.assign(name="Secret")
    fit(rows, "label ~ . - name", validation=rows[:20], n_boot=0).save(path)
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


@pytest.mark.parametrize(
    "code",
    [
        "I(_column0_ + len(open('{}', 'w').name))",
        "I(_column0_.to_csv('{}'))",
        "I(np.savetxt('{}', _column0_))",
        "I([eval][0](\"open('{}', 'w')\") + _column0_)",
        "I(_column0_.__class__.to_csv(_column0_, '{}'))",
        "I((lambda: __import__('os').mkdir('{}'))() + _column0_)",
    ],
)
@pytest.mark.parametrize("side", ["left", "right"])
def test_an_untrusted_formula_is_not_run(data, path, code, side):
    fit(data, n_boot=0).save(path)
    mark = path.with_name("ran")
    code = code.replace("_column0_", "_column3_") if side == "left" else code
    rewrite(path, lambda m: m["design"]["values"][0].update({side: code.format(mark.as_posix())}))
    with pytest.raises(ValueError, match="not known to be safe"):
        pb.load(path)
    assert not mark.exists()


def test_bad_files(data, path):
    fit(data, n_boot=0).save(path)
    whole = path.read_bytes()
    rewrite(path, lambda manifest: manifest.update(version=2))
    newer = path.read_bytes()
    rewrite(path, lambda manifest: manifest.update(version=1, fit=None))
    incomplete = path.read_bytes()
    np.savez(path.with_suffix(".npz"), x=[1])
    for content, message in [
        (whole[:-200], "truncated"),
        (whole[:100] + b"?" * 9 + whole[109:], "damaged"),
        (incomplete, "damaged"),
        (newer, "version 2.*Upgrade"),
        (b"", "not a pbnstats model"),
        (pickle.dumps([1]), "not a pbnstats model"),
        (path.with_suffix(".npz").read_bytes(), "not a pbnstats model"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            pb.load(path)


def test_a_failed_save_leaves_the_old_file(data, path, monkeypatch):
    path.write_text("old")
    monkeypatch.setattr(zipfile.ZipFile, "writestr", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        fit(data, n_boot=0).save(path)
    assert [(file, file.read_text()) for file in path.parent.iterdir()] == [(path, "old")]


@pytest.mark.parametrize("name", ["terms", "kernel", "pubn", "nnpu", "pconf", "mlp"])
def test_version_1_files_still_open(name):
    """These files and their expected values are never regenerated."""
    if name == "mlp":
        pytest.importorskip("torch")
    res = pb.load(KEPT / f"v1-{name}.pbn")
    expected = json.loads((KEPT / "v1.json").read_text(encoding="utf-8"))
    close(res.predict(pd.DataFrame(expected["new"])), expected[name]["prob"], atol=1e-5)
    close([res.fnr, res.nobs], expected[name]["fit"], atol=1e-12)
    assert res.summary().as_csv() == expected[name]["table"]
    assert res.update().nobs == res.nobs
