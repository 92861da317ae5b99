"""The kernel model, σ from a classifier, the lasso and offsets."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.special import expit
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

import pbnstats as pb
from pbnstats._inference.bootstrap import resample

from ..helpers import (
    FORMULA,
    METHODS,
    close,
    codes,
    family,
    fit,
    note_text,
    simulate,
    warning_codes,
)


def ring(seed, n):
    rows = simulate(seed, n, n, distance=0)
    inputs = rows[["x1", "x2"]]
    rows.loc[n:, ["x1", "x2"]] += 3 * inputs.div(np.hypot(*inputs.T.to_numpy()), axis=0)
    return rows


@pytest.mark.parametrize("method", METHODS)
def test_every_method_takes_a_kernel(method):
    fit, rows, test = family(method)
    res = fit(rows, "{} ~ x1 + x2 + g", model="rbf", n_boot=4)
    assert res.converged
    assert (res.predict(test, "class") == test["label"]).mean() > 0.75
    assert list(res.bse.index) == ["x1", "x2", "g[T.b]", "g[T.c]"]
    assert "mean slope" in str(res.summary())


def test_a_kernel_finds_a_ring_and_reports_it_by_variable():
    rows, test = ring(0, 200).assign(x3=lambda r: np.sin(r.index * 7.0)), ring(1, 500).assign(x3=0)
    res = pb.pn("label ~ x1 + x2 + x3", rows, model="rbf", n_boot=0)
    assert (res.predict(test, "class") == test["label"]).mean() > 0.97
    step = res.predict(rows.assign(x1=rows["x1"] + 1e-5), "linear") - res.predict(which="linear")
    assert res.params["x1"] == pytest.approx(step.mean() / 1e-5, abs=0.01)
    sizes = [float(line.split(",")[-1]) for line in res.summary().as_csv().splitlines()[1:]]
    assert min(sizes[:2]) > 3 * sizes[2]
    close(
        pb.pn(res.model.formula, rows[::-1], model="rbf").predict(test),
        res.predict(test),
        atol=1e-5,
    )
    assert res.predict({"x1": 1e300, "x2": -1e300, "x3": 0}).between(0, 1).all()
    for plot in fit(rows, model="rbf").plot_coef_path, res.plot_boundary:
        plot().figure.canvas.draw()


@pytest.mark.parametrize(
    "sigma",
    ["classifier", LinearDiscriminantAnalysis(), LogisticRegression(class_weight="balanced")],
)
def test_sigma_from_a_classifier_is_near_the_truth(sigma):
    rows = simulate(0, 3000, 1000, columns=12, distance=2)
    res = fit(rows, "label ~ . - g", sigma=sigma, rho=0.1)
    negative = expit(2 * rows.filter(like="x").sum(axis=1) / np.sqrt(12) - 2)
    assert np.abs(res.sigma - (1 - 0.8 * negative)).mean() < 0.02


def test_the_built_in_classifier_leaves_each_row_out(data):
    x, y = data[["x1", "x2"]] / data[["x1", "x2"]].std(ddof=0), data["label"]
    sigma = fit(data, sigma="classifier", rho=0.1).sigma
    for row in 0, 77, 160, 209:
        model = LogisticRegression(tol=1e-10).fit(x.drop(row), y.drop(row))
        ratio = model.decision_function(x.loc[[row]])[0] - np.log(150 / 60)
        close(sigma[row], 1 - 0.8 * expit(-ratio), atol=1e-3)


@pytest.mark.parametrize("sigma", ["classifier", RandomForestClassifier(10)])
def test_a_classifier_cannot_learn_noise_by_heart(sigma):
    rows = simulate(0, 60, 60, columns=200, distance=0)
    res = fit(rows, "label ~ .", sigma=sigma, n_boot=2, k=2, phi=0.5)
    assert res.sigma[:60].mean() - res.sigma[60:].mean() < 0.05
    assert res.draws.equals(fit(rows, "label ~ .", sigma=sigma, n_boot=2, k=2, phi=0.5).draws)


@pytest.mark.slow
def test_the_rate_on_fresh_positives_holds_in_100_columns():
    fresh = simulate(99, 2000, 0, 100)
    fits = (fit(simulate(seed, 200, 100, 100, 5), "label ~ . - g", phi=0.15) for seed in range(12))
    assert np.mean([res.predict(fresh, "class") == 0 for res in fits]) == pytest.approx(
        0.15, abs=0.03
    )


def test_auto_says_which_ran(data):
    def said(rows, **options):
        res = fit(rows, "label ~ . - g", k=2, debias=False, n_boot=0, **options)
        return " ".join(str(res.summary(verbose=True)).split())

    assert "kernel densities" in said(simulate(columns=10))
    assert "classifier, leave-one-out (auto: over 10 variables)" in said(simulate(columns=11))
    assert "kernel densities" in said(simulate(columns=11), bandwidth=0.5)
    assert "over 10,000 observations" in said(data, weights=np.full(len(data), 50))
    with pytest.raises(TypeError, match="predict_proba"):
        fit(data, sigma=SVC())


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
def test_the_lasso_is_statsmodels_elastic_net(l1_ratio):
    rows = simulate(0, 150, 150, columns=12, distance=1)
    x = rows.filter(like="x").pipe(lambda x: (x - x.mean()) / x.std(ddof=0))
    res = pb.pn("label ~ .", x.assign(label=rows["label"]), alpha=0.05, l1_ratio=l1_ratio)
    glm = sm.GLM(rows["label"], sm.add_constant(x), sm.families.Binomial())
    theirs = glm.fit_regularized(alpha=np.r_[0, [0.05] * 12], L1_wt=l1_ratio, cnvrg_tol=1e-12)
    close(res.params, theirs.params, atol=1e-4)
    assert 0 < (res.params == 0).sum() < 12


@pytest.mark.parametrize("method", METHODS)
def test_every_method_takes_a_lasso(method):
    fit, rows, _ = family(method)
    res = fit(rows, "{} ~ x1 + x2 + g", l1_ratio=1, alpha=0.03, n_boot=10)
    assert res.converged
    assert (res.params == 0).tolist() == [False, True, True, False, False]
    assert len(res.draws) == 10
    table = res.tidy().set_index("term")
    assert table.drop(columns="estimate").isna().all(axis=None)
    assert res.anova()["p.value"].isna().all()
    assert "lasso-no-inference" in codes(res)


def test_the_lasso_finds_a_few_columns_among_more_than_there_are_rows():
    rows, fresh = simulate(0, 150, 100, 400, distance=0), simulate(1, 2000, 0, 400)
    rows.loc[150:, ["x1", "x2", "x3"]] += 1.5
    res = fit(rows, "label ~ .", l1_ratio=1, phi=0.1)
    assert set(res.params[1:].abs().nlargest(3).index) == {"x1", "x2", "x3"}
    assert (res.params != 0).sum() < 80
    assert (res.predict(fresh, "class") == 0).mean() == pytest.approx(0.1, abs=0.06)


def test_a_lasso_that_keeps_nothing_warns(data):
    with pytest.warns(pb.FitWarning) as caught:
        res = fit(data, l1_ratio=1, alpha=5)
    assert warning_codes(caught, res) == {"constant-fit"}
    assert "lasso" in note_text(res, "constant-fit")


def test_a_lasso_replicate_is_a_plain_refit(data):
    res = pb.pn("label ~ .", data, alpha=0.04, l1_ratio=0.8, n_boot=3)
    counts = resample(res._fit.frame.sample, False, res._fit.settings.seed, [2]).times[0]
    close(res.draws.iloc[2], res.update(weights=counts).params)


def test_offsets_are_those_of_statsmodels(data):
    data["t"] = np.exp(data["x2"])
    glm = smf.glm("label ~ x1", data, family=sm.families.Binomial(), offset=data["x2"]).fit()
    rows = data[["label", "x1", "x2"]]
    for solver in "lbfgs", "newton", "sgd":
        res = pb.pn("label ~ x1 + offset(log(t))", data, alpha=0, solver=solver)
        close(res.params, glm.params)
    close(res.predict(data), glm.fittedvalues)
    for formula, offset in ("label ~ .", "x2"), ("label ~ . + offset(x2)", None):
        close(pb.pn(formula, rows, alpha=0, offset=offset).predict(rows), glm.fittedvalues)
    by_value = pb.pn("label ~ x1", data, alpha=0, offset=data["x2"].to_numpy())
    close(by_value.update(". ~ . + g").update(". ~ . - g").params, glm.params)
    with pytest.raises(ValueError, match="offset was given as values"):
        by_value.predict(data)
    for formula, message in ("offset(g)", "one number per row"), ("offset(t):x1", "interaction"):
        with pytest.raises(ValueError, match=message):
            pb.pn(f"label ~ x1 + {formula}", data)


def test_standard_errors_with_an_offset_match_the_sandwich():
    # The offset fixes the slope of x2 at 1, and the true one is negative. In a wrong model the
    # bootstrap estimates the sandwich errors, not those of the likelihood.
    rows = simulate(0, 600, 400)
    glm = smf.glm("label ~ x1", rows, family=sm.families.Binomial(), offset=rows["x2"])
    res = pb.pn("label ~ x1 + offset(x2)", rows, alpha=0, n_boot=4000)
    close(res.bse, glm.fit(cov_type="HC0").bse, rtol=0.05)


@pytest.mark.parametrize("method", METHODS)
def test_a_constant_offset_moves_only_the_intercept(method):
    fit, rows, test = family(method)
    more = {"unlabeled": test.assign(o=0.5)} if method == "pubn" else {}
    res, plain = (fit(rows.assign(o=0.5), offset=o, n_boot=3, **more) for o in ("o", None))
    close(res.draws, plain.draws - pd.Series([0.5, 0, 0], plain.params.index), atol=1e-4)
    assert "aliased" not in codes(res)
    assert res.model.formula.endswith(FORMULA[5:] + " + offset(o)")
