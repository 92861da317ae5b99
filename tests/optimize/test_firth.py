"""Firth's penalised likelihood, against R's logistf: `reference/firth.R`."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import pbnstats as pb
from pbnstats._inference import profile

from ..helpers import ROOT, close

ROWS = pd.read_csv(ROOT / "tests" / "reference" / "firth_rows.csv")
LOGISTF = pd.read_csv(ROOT / "tests" / "reference" / "firth.csv")
CASES = list(ROWS["case"].unique())
FORMULA = "y ~ x1 + x2 + x3 + g"


def fitted(case, function=pb.pn, **options):
    weights = "w" if case == "weights" else None
    return function(FORMULA, ROWS[ROWS["case"] == case], weights=weights, **options)


def expected(case, res):
    found = LOGISTF[LOGISTF["case"] == case]
    names = found["term"].str.replace(r"^g(.)", r"g[T.\1]", regex=True).str.strip("()")
    return found.set_axis(names).loc[res.params.index]


@pytest.mark.parametrize("case", CASES)
def test_estimates_limits_and_p_values_are_those_of_logistf(case):
    res = fitted(case)
    theirs = expected(case, res)
    close(res.params, theirs["estimate"], atol=1e-6)
    close(res.bse, theirs["error"], rtol=1e-5)
    close(res.conf_int(), theirs[["low", "high"]], atol=1e-4)
    close(res.conf_int(0.02), theirs[["low_02", "high_02"]], atol=2e-4)
    close(res.pvalues, theirs["p"], atol=1e-6)
    close(res.anova().loc["g", "p.value"], theirs["p_of_g"].iloc[0], atol=1e-6)


@pytest.mark.parametrize("prior", [0.02, 0.5, 0.9])
@pytest.mark.parametrize("function", [pb.pn, pb.pbn])
def test_the_prior_moves_only_the_intercept(function, prior):
    case = "a rare reference level"  # 100 positives and 200 negatives
    with warnings.catch_warnings(action="ignore", category=pb.FitWarning):
        res = fitted(case, function, prior=prior)
    theirs = expected(case, res)
    close(res.conf_int()[1:], theirs[["low", "high"]][1:], atol=1e-4)
    shift = logit(prior) + np.log(2) + res.intercept_shift
    close(res.params, theirs["estimate"] + shift * (theirs.index == "Intercept"))


def test_every_test_of_a_coefficient_or_a_term_agrees_with_the_summary():
    res = fitted("a level in one class")
    p_value, (low, high) = res.pvalues["g[T.d]"], res.conf_int().loc["g[T.d]"]
    test = res.t_test("-2 * g[T.d] = 0")
    close([test.pvalue, res.wald_test("g[T.d]").pvalue], p_value, atol=1e-12)
    close(test.conf_int(), [[-2 * high, -2 * low]])
    close([res.t_test(f"g[T.d] = {end}").pvalue for end in (low, high)], 0.05, atol=1e-5)
    close(res.conf_int(method="percentile"), res.conf_int())
    joint = res.anova().loc["g", "p.value"]
    close(res.wald_test("g[T.b], g[T.c], g[T.d]").pvalue, joint, atol=1e-12)
    close(res.compare_lr_test(res.update(". ~ . - g")).pvalue, joint)
    assert (res.aic, res.bic) == (None, None)
    with pytest.raises(ValueError, match="profile of Firth's"):
        _ = res.draws


def test_a_saturated_model_adds_a_half_to_each_cell():
    counts = pd.DataFrame({"e": [0, 1], "cases": [30, 7], "controls": [45, 0]})
    res = pb.pn("cbind(cases, controls) ~ e", counts)
    close(res.params, [np.log(30.5 / 45.5), np.log(7.5 / 0.5 * 45.5 / 30.5)])


@pytest.mark.parametrize("data", [True, False])
def test_a_saved_fit_keeps_its_profile(data, tmp_path):
    res = fitted("a level in one class", pb.pbn, prior=0.4, phi=0.2, k=1)
    res.save(tmp_path / "fit.pbn", data=data)
    loaded = pb.load(tmp_path / "fit.pbn")
    assert str(loaded.summary(verbose=True)) == str(res.summary(verbose=True))
    close(loaded.anova(), res.anova(), atol=1e-12)
    close(loaded.conf_int(0.03), res.conf_int(0.03), atol=2e-3 if not data else 1e-5)
    for hypothesis in "x1 = x2", "g[T.d] = 1":
        close(loaded.t_test(hypothesis).pvalue, res.t_test(hypothesis).pvalue, atol=1e-3)
    close(*(each.get_prediction(ROWS[:5]).conf_int() for each in (loaded, res)))


@pytest.mark.parametrize("case", ["a level in one class", "a rare reference level"])
def test_the_short_cuts_for_large_data_are_close_to_the_profile(case, monkeypatch):
    exact = fitted(case)
    widths = np.ptp(exact.conf_int(), axis=1).to_numpy()
    monkeypatch.setattr(profile, "_MAX_WORK", 0)
    monkeypatch.setattr(profile, "_WALD_IS_ENOUGH", 15)
    gaps = (fitted(case).conf_int() - exact.conf_int()).abs().max(axis=1)
    assert 0 < (gaps / widths).max() < 0.05


def test_the_design_effect_undoes_copies_in_clusters():
    rows = ROWS[ROWS["case"] == "a rare reference level"].assign(e=lambda r: r.index % 100 == 0)
    rows = rows.reset_index(names="id")
    widths = [
        np.ptp(pb.pn("y ~ x1 + e", data, groups=groups).conf_int().loc["x1"])
        for data, groups in [(rows, None), (pd.concat([rows] * 2), "id")]
    ]
    close(widths[1], widths[0], rtol=0.03)


def test_a_calibrated_intercept_has_the_standard_error_of_the_prediction_at_zero():
    res = fitted("near separation", pb.pbn, prior=0.5, phi=0.1)
    origin = {"x1": 0, "x2": 0, "x3": 0, "g": "a"}
    close(
        res.conf_int().iloc[0], res.get_prediction(origin, "linear").conf_int().iloc[0], atol=1e-4
    )
