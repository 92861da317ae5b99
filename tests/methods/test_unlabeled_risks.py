"""uPU, nnPU, PUbN, Pconf and the prior, against scipy, statsmodels and known truth."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.metrics import precision_score, recall_score, roc_auc_score

import pbnstats as pb
from pbnstats._learners.linear_risks import LinearRisks
from pbnstats._optimize.workspace import Workspace
from pbnstats.datasets import make_pu, make_situation

from ..helpers import (
    FORMULA,
    close,
    codes,
    family,
    note_text,
    real_data,
    simulate,
    warning_codes,
    words,
)

LOSS = {"logistic": lambda z: np.logaddexp(0, -z), "sigmoid": lambda z: expit(-z)}


def pu_parts(rows, prior, loss):
    """Return the penalised positive part and the negative part, as functions of coefficients."""
    x, p, f = sm.add_constant(rows[["x1", "x2"]]).to_numpy(), rows["label"] == 1, LOSS[loss]
    return (
        lambda b: prior * f(x[p] @ b).mean() + x.var(axis=0) @ b**2 / (2 * len(x)),
        lambda b: f(-x[~p] @ b).mean() - prior * f(-x[p] @ b).mean(),
    )


def stacked_glm(x, w_pos, w_neg):
    weights, y = np.concatenate([w_pos, w_neg]), np.repeat([1, 0], len(x))
    x, keep = np.tile(sm.add_constant(np.asarray(x)), (2, 1)), weights > 0
    return sm.GLM(y[keep], x[keep], sm.families.Binomial(), var_weights=weights[keep]).fit(
        tol=1e-13
    )


def test_upu_minimises_its_risk():
    rows = make_pu(distance=1.5)
    up, down = pu_parts(rows, 0.4, "logistic")
    expected = minimize(lambda b: up(b) + down(b), np.zeros(3), tol=1e-9)
    close(pb.upu(FORMULA, rows, prior=0.4, alpha=1 / len(rows)).params, expected.x, atol=1e-4)


@pytest.mark.parametrize("loss", LOSS)
@pytest.mark.parametrize(("prior", "beta"), [(0.3, 0), (0.5, 0), (0.5, 0.03)])
def test_nnpu_is_the_constrained_minimum(loss, prior, beta):
    rows = make_pu()
    res = pb.nnpu(FORMULA, rows, prior=prior, beta=beta, loss=loss, alpha=1 / len(rows), n_boot=0)
    up, down = pu_parts(rows, prior, loss)
    # The floor as a slack variable t, with t >= the negative part and t >= -beta.
    limits = {"type": "ineq", "fun": lambda v: [v[3] - down(v[:3]), v[3] + beta]}
    expected = minimize(lambda v: up(v[:3]) + v[3], [1, -1, 0, 1], constraints=limits, tol=1e-14)
    assert res.converged
    close(res.params, expected.x[:3], atol=1e-3)
    assert (down(res.params.to_numpy()) < -beta + 1e-8) == (prior == 0.5)
    if loss == "logistic":
        assert ("risk-on-floor" in codes(res)) == (prior == 0.5)


@pytest.mark.parametrize("loss", LOSS)
@pytest.mark.parametrize("options", [{}, {"gamma": 0.5}, {"beta": 0.03}])
@pytest.mark.slow
def test_kiryos_algorithm_reaches_the_minimum_on_the_floor(loss, options):
    rows, beta = make_pu(), options.get("beta", 0)
    res = pb.nnpu(FORMULA, rows, prior=0.5, loss=loss, solver="sgd", **options)
    exact = pb.nnpu(FORMULA, rows, prior=0.5, loss=loss, beta=beta)
    up, down = pu_parts(rows, 0.5, loss)
    risks = [up(b.to_numpy()) + max(-beta, down(b.to_numpy())) for b in (res.params, exact.params)]
    assert res.converged
    assert 0 < risks[0] - risks[1] < 1e-3


@pytest.mark.parametrize("sampling", ["case-control", "single"])
def test_both_designs_recover_the_log_odds(sampling):
    rows = make_pu(distance=1, n_positive=30_000, n_unlabeled=60_000)
    if sampling == "single":
        rows = simulate(0, 32_000, 48_000, columns=1, distance=1).assign(x2=rows["x2"])
        rows.loc[16_000:, "label"] = 0
    for method in pb.upu, pb.nnpu:
        res = method(FORMULA, rows, prior=0.4, sampling=sampling, loss="logistic")
        close(res.params, [logit(0.4) + 0.5, -1, 0], atol=0.04)


def test_a_single_sample_cannot_have_more_labelled_than_positive():
    with pytest.raises(ValueError, match="share that is labelled"):
        pb.nnpu(FORMULA, make_pu(), prior=0.1, sampling="single")


@pytest.mark.parametrize("solver", ["lbfgs", "sgd", "newton"])
@pytest.mark.parametrize(("alpha", "word"), [(None, "is negative"), (0, "is unbounded")])
@pytest.mark.slow
def test_upu_says_when_its_risk_is_no_risk(alpha, word, solver):
    with pytest.warns(pb.FitWarning) as caught:
        res = pb.upu(FORMULA, make_pu(distance=6), prior=0.5, alpha=alpha, solver=solver, n_boot=3)
    assert warning_codes(caught, res) == {"negative-risk"}
    assert word in note_text(res, "negative-risk")
    assert "nnpu" in note_text(res, "negative-risk")
    assert np.isfinite(res.params).all()


def test_cross_validation_reins_upu_in():
    rows, test = simulate(0, 250, 200, columns=30, distance=2), simulate(1, 1000, 1000, 30, 2)
    rows.loc[50:, "label"] = 0
    with pytest.warns(pb.FitWarning) as caught:
        plain = pb.upu("label ~ . - g", rows, prior=0.5)
    assert warning_codes(caught, plain) == {"negative-risk"}
    tuned = pb.upu("label ~ . - g", rows, prior=0.5, alpha="cv")
    accuracy = pb.compare({"plain": plain, "tuned": tuned}, test=test).table["accuracy"]
    assert tuned.alpha > 10 * plain.alpha
    assert accuracy["tuned"] > accuracy["plain"]


@pytest.mark.parametrize("k", [1, 2])
def test_pconf_is_a_stacked_glm(k):
    fit, rows, _ = family("pconf")
    r = rows["confidence"].to_numpy() ** k
    close(fit(rows, k=k, alpha=0).params, stacked_glm(rows[["x1", "x2"]], r**0, 1 / r - 1).params)


def test_pconf_undoes_a_skew():
    fit, rows, test = family("pconf")
    rows = rows.assign(confidence=1 / (1 + np.exp(np.sqrt(2) * (rows["x1"] + rows["x2"]) - 2)))
    close(fit(rows, alpha=0).params, [2, -np.sqrt(2), -np.sqrt(2)])
    skewed = rows.assign(confidence=rows["confidence"] ** (1 / 3))
    plain, adjusted = fit(skewed), fit(skewed, phi=0.16)
    assert adjusted.k_star == pytest.approx(3, rel=0.35)
    assert adjusted.fnr == pytest.approx(0.16)
    hits = [(res.predict(test, "class") == test["label"]).mean() for res in (plain, adjusted)]
    assert hits[1] > hits[0] + 0.03
    with pytest.raises(ValueError, match=r"row 0.*\[0, 1\]"):
        fit(rows.assign(confidence=80))
    with pytest.raises(ValueError, match="needs phi"):
        fit(rows, k=[1, 2])


def test_pubn_is_a_stacked_glm_on_the_sigma_of_nnpu():
    split = make_situation(1, bias=3, n_positive=400)
    options = {"unlabeled": split.reference, "prior": 0.5, "rho": 0.125}
    res = pb.pubn(FORMULA, split.train, tau=0.7, alpha=0, **options)
    # With P and bN in the ratio of prior to rho, σ is plain nnPU with both as positives.
    rows = pd.concat([split.train.assign(label=1), split.reference.assign(label=0)])
    first = pb.nnpu(FORMULA, rows, prior=0.625, loss="logistic", alpha=1 / len(rows))
    sigma = first.predict().clip(0.01).to_numpy()
    close(res.sigma, sigma)
    p, b, u = (
        np.repeat(np.eye(3)[j], [400, 100, 1000]) / n for j, n in enumerate([400, 100, 1000])
    )
    low = sigma <= np.quantile(sigma[500:], 0.7 * 0.375, method="inverted_cdf")
    unseen = u * low * (1 - sigma) + (0.5 * p + 0.125 * b) * ~low * (1 - sigma) / sigma
    close(
        res.params, stacked_glm(rows[["x1", "x2"]], 0.5 * p, 0.125 * b + unseen).params, atol=1e-5
    )
    tuned = pb.pubn(FORMULA, split.train, **options)
    close(tuned.params, pb.pubn(FORMULA, split.train, tau=tuned.tau, **options).params)
    inner = tuned._fit
    sample = inner.frame.sample
    problem = LinearRisks(
        Workspace(sample), inner.method, inner.settings, sample.counts(), inner.sigma
    )
    risks = {tau: problem.held_out_risk(inner.coef[None], tau)[0] for tau in (0.5, 0.7, 0.9)}
    assert tuned.tau == min(risks, key=risks.get)


def test_pubn_reads_its_second_frame():
    fit, rows, _ = family("pubn")
    more = simulate(2, 500, 500, distance=2).drop(columns="label")
    more.loc[:50, "g"] = "only here"
    rows["g"] = pd.Categorical(rows["g"], ["c", "b", "a"])
    res = fit(rows, "{} ~ x1 + g", unlabeled=more.assign(x1=more["x1"].mask(more.index < 3)))
    assert list(res.params.index) == ["Intercept", "g[T.b]", "g[T.a]", "g[T.only here]", "x1"]
    close(res.params, fit(rows, "{} ~ x1 + g", unlabeled=more[3:]).params)
    assert res.glance()[["n_unlabeled", "n_dropped"]].to_numpy().tolist() == [[997, 3]]
    twice = fit(rows.assign(w=1), unlabeled=more.assign(w=2), weights="w")
    close(twice.params, fit(rows, unlabeled=pd.concat([more, more])).params)
    for options, message in [
        ({"unlabeled": more[["x1"]]}, "'x2' is not in unlabeled"),
        ({"unlabeled": more[:0]}, "0 unlabeled"),
        ({"rho": 0.6}, "rho"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit(rows, **options)


@pytest.mark.parametrize("prior", [0.2, 0.4, 0.7])
@pytest.mark.slow
def test_prior_estimates(prior):
    samples = (make_pu(prior=prior, distance=5, rng=seed) for seed in range(48))
    found = [pb.estimate_prior(FORMULA, rows, n_boot=50) for rows in samples]
    # Taking the best of many bins biases the estimate down, the more so the higher the prior.
    assert -0.05 * prior < np.mean([each.estimate for each in found]) - prior < 0.02
    spread = np.std([each.estimate for each in found], ddof=1)
    assert 0.6 < np.mean([each.bse for each in found]) / spread < 1.7
    assert note_text(found[0], "estimated-prior") in words(found[0])


def test_the_prior_of_a_ring_and_of_a_single_sample():
    rows = simulate(0, 1200, 1800, distance=0)
    inputs = rows[["x1", "x2"]]
    rows.loc[1200:, ["x1", "x2"]] += 4 * inputs.div(np.hypot(*inputs.T.to_numpy()), axis=0)
    rows.loc[400:, "label"] = 0
    assert pb.estimate_prior(FORMULA, rows, sampling="single").estimate == pytest.approx(
        0.4, abs=0.02
    )
    close(
        pb.estimate_prior(FORMULA, rows[::-1]).estimate, pb.estimate_prior(FORMULA, rows).estimate
    )


def test_an_estimated_prior_carries_its_uncertainty():
    rows = make_pu(distance=2.5, n_positive=1500)
    res = pb.nnpu(FORMULA, rows, prior="estimate", loss="squared")
    fixed = pb.nnpu(FORMULA, rows, prior=res.prior, loss="squared")
    assert res.prior == pb.estimate_prior(FORMULA, rows).estimate
    close(res.params, fixed.params)
    # Both fits draw the same resamples, so their draws differ only by each replicate's prior.
    moved = (res.draws - fixed.draws)["Intercept"]
    assert np.corrcoef(moved, res._fit.covariance.replicates().prior)[0, 1] > 0.99
    assert res.bse["Intercept"] > fixed.bse["Intercept"]
    assert res.prior_range == pb.estimate_prior(FORMULA, rows).conf_int()
    split = make_situation(2)
    with_bn = pb.pubn(FORMULA, split.train, unlabeled=split.reference, prior="estimate", rho=0.1)
    assert with_bn.prior == pytest.approx(0.5, abs=0.05)


def test_the_prior_cannot_be_estimated_without_unlabeled_rows(data):
    for method in pb.pbn, pb.pn:
        with pytest.raises(ValueError, match="do not identify"):
            method(FORMULA, data, prior="estimate")


@pytest.mark.parametrize("sampling", ["case-control", "single"])
def test_pu_metrics_match_the_true_ones(sampling):
    res = pb.nnpu(FORMULA, make_pu(distance=2), prior=0.4, sampling=sampling)
    rows = simulate(1, 40_000, 60_000, distance=2)
    called = res.predict(rows, "class")
    true = [
        (called != rows["label"]).mean(),
        recall_score(rows["label"], called),
        precision_score(rows["label"], called),
        roc_auc_score(rows["label"], res.predict(rows, "linear")),
    ]
    test = pd.concat([simulate(2, 30_000, 0), rows.assign(label=0)])
    if sampling == "single":
        test = rows.assign(label=(rows.index < 25_000).astype(int))
    close(res.pu_metrics(test), true, atol=0.006)


def test_presence_only_data():
    rows = pd.read_csv(real_data("bradypus.csv"))
    res = pb.nnpu("class ~ .", rows, prior=0.2, positive="presence", n_boot=20)
    assert res.converged
    assert len(res.draws) == 20
    assert res.pu_metrics(rows)["auc"] > 0.85
