"""The default ridge is dropped where it would decide a result, and nowhere else."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit

import pbnstats as pb

from .helpers import FORMULA, METHODS, close, family, notes, simulate

HUMP = "label ~ year + I(year^2)"
YEARS = {"year": [2000, 2012, 2024]}


def chance(year):
    return expit(1.4 - 3.8 * ((np.asarray(year) - 2012) / 12) ** 2)


def hump(seed=0, n=5000):
    rng = np.random.default_rng(seed)
    year = rng.integers(2000, 2025, n)
    return pd.DataFrame({"year": year, "label": 1 * (rng.random(n) < chance(year))})


def fit_to_hump(method, **options):
    rows, unlabeled = hump(), hump(1)
    positives, prior = rows[rows["label"] == 1], chance(np.arange(2000, 2025)).mean()
    if method == "pconf":
        return pb.pconf(HUMP, positives.assign(label=chance(positives["year"])), **options)
    if method in ("pu", "upu", "nnpu"):
        rows = pd.concat([positives, unlabeled.assign(label=0)])
    if method == "pubn":
        options |= {"unlabeled": unlabeled, "rho": 1 - prior, "tau": 0.5}
    if method == "pbn":
        options |= {"calibrate": False, "k": 1, "rho": 1 - prior, "sigma": "classifier"}
    return getattr(pb, method)(HUMP, rows, prior=prior, **options)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_a_hump_in_raw_years(method):
    res = fit_to_hump(method, loss="logistic", n_boot=0)
    close(res.predict(YEARS), chance(YEARS["year"]), atol=0.05)
    assert res.alpha == 0
    assert ("default ridge is dropped" in notes(res)) == (method != "pu")  # there it is the rule


@pytest.mark.parametrize(
    ("method", "loss"), [("nnpu", None), ("nnpu", "squared"), ("pn", "double_hinge")]
)
def test_so_does_every_loss(method, loss):
    res = fit_to_hump(method, loss=loss, n_boot=0)
    assert res.predict(YEARS, "class").tolist() == [0, 1, 0]
    assert "default ridge is" in notes(res)


@pytest.mark.parametrize("skew", ["outlier", "log-normal"])
def test_extreme_values_do_not_flatten_a_slope(skew):
    rng = np.random.default_rng(0)
    x = rng.standard_normal(400)
    x = np.append(x[1:], 9999) if skew == "outlier" else np.exp(3 * x)
    data = pd.DataFrame({"x": x, "y": 1 * (rng.random(400) < expit(x - 0.5))})
    expected = smf.logit("y ~ x", data[data["x"] < 100]).fit(disp=0)  # the rest add nothing
    res = pb.pn("y ~ x", data)
    close(res.params, expected.params, atol=1e-5)
    close(res.bse / expected.bse, 1, rtol=0.25)
    assert pb.pn("y ~ x", data, debias=False).params["x"] < 0.1


def test_values_too_extreme_to_fit_get_a_warning():
    data = simulate(0, 200, 200)
    data.loc[0, "x1"] = -1e12
    with pytest.warns(pb.FitWarning, match="extreme values in 'x1'"):
        pb.pn(FORMULA, data)


def test_a_given_alpha_is_kept():
    given = pb.pn(HUMP, hump(), alpha=1 / 5000, n_boot=0)
    assert given.params.equals(pb.pn(HUMP, hump(), debias=False).params)
    assert "ridge is dropped" not in notes(given)


@pytest.mark.parametrize("method", ["nnpu", "pubn"])
def test_an_ordinary_fit_keeps_its_numbers(method):
    fit, rows, _ = family(method)
    res = fit(rows, "{} ~ x1", n_boot=5)
    assert res.draws.equals(res.update(debias=False).draws)
    assert res.alpha == 1 / res.nobs


def test_it_is_dropped_from_about_a_quarter_of_a_standard_error():
    outcomes = set()
    for seed, distance in enumerate(np.linspace(0.5, 2.5, 12)):
        data = simulate(seed, 300, 300, distance=distance)
        expected = smf.logit(FORMULA, data).fit(disp=0, cov_type="HC0")
        ridged = pb.pn(FORMULA, data, debias=False).params
        moved = (abs(ridged - expected.params) / expected.bse).max()
        if not 0.2 < moved < 0.27:
            close(pb.pn(FORMULA, data).params, expected.params if moved > 0.25 else ridged)
            outcomes.add(moved > 0.25)
    assert outcomes == {True, False}


@pytest.mark.parametrize("distance", [4.5, 12])
def test_groups_that_separate_keep_the_ridge(distance):
    data = simulate(0, 200, 100, distance=distance)
    assert pb.pn(FORMULA, data).params.equals(pb.pn(FORMULA, data, debias=False).params)


def test_a_level_that_one_group_lacks_keeps_the_ridge_where_it_does_no_harm():
    data = simulate(0, 200, 200).assign(g=lambda rows: np.where(rows.index < 15, "b", "a"))
    res = pb.pn("label ~ x1 + x2 + g", data)
    assert res.params.equals(res.update(debias=False).params)
    data = hump().assign(
        g=lambda rows: np.where((rows.index < 40) & (rows["label"] == 1), "b", "a")
    )
    res = pb.pn(f"{HUMP} + g", data, n_boot=0)
    close(res.predict(YEARS | {"g": ["a"] * 3}), chance(YEARS["year"]), atol=0.05)
    assert "except on the columns that separate" in notes(res)


def test_no_replicate_is_lost_to_a_rare_level():
    data = hump(n=1500).assign(g="a")
    data.loc[data.groupby("label").head(2).index, "g"] = "b"
    res = pb.pn(f"{HUMP} + g", data)
    assert (res.alpha, len(res.draws)) == (0, 200)
    expected = smf.logit("label ~ year + I(year ** 2) + g", data.assign(year=data["year"] - 2012))
    close(res.bse.iloc[-1], expected.fit(disp=0).bse.iloc[-1], rtol=0.2)
