"""The default ridge does not flatten a fit that the data determine."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit

import pbnstats as pb

from ..helpers import FORMULA, METHODS, close, note_text, simulate, warning_codes

HUMP = "label ~ year + I(year^2)"
YEARS = {"year": [2000, 2012, 2024]}


def chance(year):
    return expit(1.4 - 3.8 * ((np.asarray(year) - 2012) / 12) ** 2)


def hump(seed=0, n=5000):
    rng = np.random.default_rng(seed)
    year = rng.integers(2000, 2025, n)
    return pd.DataFrame({"year": year, "label": 1 * (rng.random(n) < chance(year))})


def hump_with_a_level_of_positives(seed=0):
    data = hump(seed)
    return data.assign(g=np.where((data.index < 40) & (data["label"] == 1), "b", "a"))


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


@pytest.mark.parametrize(
    ("method", "loss"), [("nnpu", None), ("nnpu", "squared"), ("pn", "double_hinge")]
)
def test_so_does_every_loss(method, loss):
    res = fit_to_hump(method, loss=loss, n_boot=0)
    assert res.predict(YEARS, "class").tolist() == [0, 1, 0]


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
    assert pb.pn("y ~ x", data, alpha=1 / 400).params["x"] < 0.1


def test_extreme_values_get_a_warning_where_the_ridge_must_stay():
    data = simulate(0, 200, 200, distance=12)
    data.loc[0, "x1"] = -1e12
    with pytest.warns(pb.FitWarning) as caught:
        res = pb.pn(FORMULA, data)
    assert warning_codes(caught, res) == {"ridge-flattens"}
    assert "'x1'" in note_text(res, "ridge-flattens")


def test_a_given_alpha_is_kept():
    given = pb.pn(HUMP, hump(), alpha=1 / 5000, n_boot=0)
    assert given.alpha == 1 / 5000
    assert np.ptp(given.predict(YEARS)) < 0.1


@pytest.mark.parametrize("loss", ["logistic", "squared"])
def test_a_level_that_one_role_lacks_does_not_bring_the_ridge_back(loss):
    data = hump_with_a_level_of_positives()
    res = pb.pn(f"{HUMP} + g", data, loss=loss, n_boot=0)
    assert res.predict(YEARS | {"g": ["a"] * 3}, "class").tolist() == [0, 1, 0]


@pytest.mark.parametrize("seed", range(6))
def test_firths_fit_is_the_same_in_raw_and_centred_years(seed):
    data = hump_with_a_level_of_positives(seed)
    raw, centred = (
        pb.pn(f"{HUMP} + g", rows) for rows in (data, data.assign(year=data["year"] - 2012))
    )
    assert 2 < raw.params["g[T.b]"] < 6  # about log(2n + 1), for n rows of one class
    close(raw.params["g[T.b]"], centred.params["g[T.b]"], atol=1e-4)
    close(raw.conf_int().loc["g[T.b]"], centred.conf_int().loc["g[T.b]"], atol=1e-3)
