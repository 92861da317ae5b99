"""What every method promises, tested on all of them alike."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import pbnstats as pb
from pbnstats._inference.bootstrap import resample

from ..helpers import FORMULA, LOSSES, METHODS, close, codes, family

pytestmark = pytest.mark.parametrize("method", METHODS)


def test_an_ordinary_fit(method):
    fit, rows, test = family(method)
    res = fit(rows, n_boot=30)
    assert res.converged
    assert (res.predict(test, "class") == test["label"]).mean() > 0.78
    assert abs(res.fnr - (res.predict(test.query("label == 1"), "class") == 0).mean()) < 0.08
    assert len(res.draws) == 30
    assert np.isfinite(res.tidy().drop(columns="term")).all(axis=None)
    assert (res.conf_int(method="percentile").loc[["x1", "x2"]] < 0).all(axis=None)
    assert res.t_test("x1 + x2").pvalue < 0.01 or "outlying-draws" in codes(res)
    assert res.wald_test("x1, x2").pvalue < 0.05 or "outlying-draws" in codes(res)
    assert res.glance().notna().all(axis=None)
    assert len(res.augment()) == res.nobs
    assert "nan" not in res.summary(verbose=True).as_text()
    assert res.summary(verbose=True).as_latex().isascii()
    ElementTree.fromstring(res.summary(verbose=True).as_html())
    res.plot_boundary().figure.canvas.draw()
    assert res.draws.equals(fit(rows, n_boot=30).draws)
    supervised = pb.pn(FORMULA, test)
    assert pb.compare({method: res, "best": supervised}, test=test).table["auc"].min() > 0.85


@pytest.mark.parametrize("loss", LOSSES)
def test_every_loss_converges(method, loss):
    fit, rows, test = family(method)
    if method == "pu" and loss != "logistic":
        with pytest.raises(ValueError, match="maximises a likelihood"):
            fit(rows, loss=loss)
        return
    res = fit(rows, loss=loss, n_boot=0)
    assert res.converged
    assert (res.predict(test, "class") == test["label"]).mean() > 0.75
    assert ("loss-not-log-odds" in codes(res)) == (loss != "logistic")


def test_solvers_agree(method):
    fit, rows, _ = family(method)
    fits = [fit(rows, loss="logistic", solver=solver) for solver in ("lbfgs", "newton", "sgd")]
    assert all(res.converged for res in fits)
    close(fits[1].params, fits[0].params)
    assert np.abs(fits[2].params - fits[0].params).max() < 0.05


def test_weights_order_units_and_missing_rows(method):
    fit, rows, test = family(method)
    rows["w"] = 1 + np.arange(len(rows)) % 2
    plain = fit(rows.loc[rows.index.repeat(rows["w"])])
    gap = rows[:1].assign(x2=np.nan)
    res = fit(pd.concat([gap, rows[::-1]]), weights="w")
    close(res.params, plain.params, atol=1e-5)
    assert (res.nobs, res.glance()["n_dropped"].item()) == (plain.nobs, 1)
    close(
        fit(rows, "{} ~ I(1e6 * x1 + 1e9) + x2", weights="w").predict(test),
        plain.predict(test),
        atol=1e-4,
    )


def test_arrays_are_the_same_as_a_formula(method):
    fit, rows, test = family(method)
    res, plain = fit(rows, arrays=True), fit(rows)
    pd.testing.assert_series_equal(res.params, plain.params, rtol=0, atol=1e-6)
    close(res.predict(test[["x1", "x2"]].to_numpy()), plain.predict(test))
    with pytest.raises(ValueError, match=r"rows of shape \(2,\)"):
        res.predict(np.zeros((4, 3)))


def test_a_replicate_is_a_plain_refit(method):
    fit, rows, _ = family(method)
    options = {"pbn": {"sigma": "confidence", "k": 2, "calibrate": False}, "pubn": {"tau": 0.7}}
    options = options.get(method, {})
    options["alpha"] = 0.001
    res = fit(rows, n_boot=2, **options)
    inner = res._fit
    drawn = resample(inner.frame.sample, inner.method.stratified, inner.settings.seed, [0])
    counts = drawn.times[0]
    again = inner.frame.data.iloc[np.repeat(np.arange(len(counts)), counts.astype(int))]
    if method == "pubn":
        options["unlabeled"], again = again[len(rows) :], again[: len(rows)]
    close(res.draws.iloc[0], fit(again, **options).params, atol=1e-5)


@pytest.mark.slow
def test_clusters_widen_the_intervals_of_copied_rows(method):
    fit, rows, _ = family(method)
    copies = rows.loc[rows.index.repeat(4)].reset_index(names="id")
    wide, narrow = (fit(copies, n_boot=40, groups=groups).bse["x2"] for groups in ("id", None))
    assert wide > (1.0 if method == "pubn" else 1.3) * narrow  # PUbN's U has no copies


def test_alpha_by_cross_validation(method):
    fit, rows, _ = family(method)
    res = fit(rows, alpha="cv", n_boot=2)
    close(res.params, fit(rows, alpha=res.alpha).params)
    assert "chosen by held-out risk" in " ".join(str(res.summary()).split())
