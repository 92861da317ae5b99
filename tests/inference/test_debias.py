"""The debiased fit, against statsmodels, its formula, and known populations."""

import runpy

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.optimize import minimize
from scipy.special import expit

import pbnstats as pb
from pbnstats._inference import bootstrap, debiasing, identifiability

from ..helpers import FORMULA, ROOT, close, codes, fit, simulate

POPULATIONS = runpy.run_path(str(ROOT / "benchmarks" / "populations.py"))


def weighted_by_prior(data, formula=FORMULA, times=1, prior=0.5, **options):
    """Return statsmodels' logistic regression with the groups reweighted to the prior."""
    times, positive = times * np.ones(len(data)), data["label"].to_numpy() == 1
    share = np.where(positive, prior / (times @ positive), (1 - prior) / (times @ ~positive))
    family = sm.families.Binomial()
    model = smf.glm(formula, data, family=family, var_weights=times * share, **options)
    return model.fit(tol=1e-12).params


@pytest.mark.parametrize(
    "formula", [FORMULA, "label ~ x1 * g + x2", "label ~ bs(x1, df=4) + np.exp(x2)"]
)
@pytest.mark.parametrize("sigma", ["kde", "classifier"])
def test_with_no_phi_it_is_the_regression_weighted_by_the_prior(formula, sigma):
    data = simulate(1, 400, 150, distance=1.2)
    res = fit(data, formula, prior=0.3, sigma=sigma)
    expected = weighted_by_prior(data, formula, prior=0.3)
    close(res.params[expected.index], expected, atol=1e-5)
    assert (res.k_star, res.alpha, res.intercept_shift) == (1, 0, 0)
    assert "best of" not in str(res.summary(verbose=True))


def test_weights_clusters_offsets_and_validation_rows():
    data = simulate(2, 400, 120, columns=3).assign(w=np.arange(520) % 3 + 1, c=np.arange(520) // 4)
    held = simulate(3, 200, 0, columns=3)
    res = fit(data, weights="w", groups="c", offset="x3", validation=held)
    close(res.params, weighted_by_prior(data, times=data["w"].to_numpy(), offset=data["x3"]))
    assert res.fnr == res.phi == (res.predict(held, "class") == 0).mean()


def test_correlated_inputs_get_their_true_slopes():
    call = POPULATIONS["along_first"](0.9, 0.7, sizes=(3000, 600)).call(0)
    truth = np.array([-0.7, 0.63]) / 0.19  # minus the inverse covariance times the shift
    corrected, plug_in = (pb.pbn(**call, debias=debias, n_boot=50) for debias in (True, False))
    assert (abs(corrected.params[1:] - truth) < 3 * corrected.bse[1:]).all()
    assert (abs(plug_in.params[1:] - truth) > 6 * plug_in.bse[1:]).all()
    close(
        corrected.predict(which="linear"),
        sm.add_constant(call["data"].iloc[:, :2]) @ corrected.params.values,
    )


@pytest.mark.parametrize(("k", "rho"), [(0.5, None), (2, None), (1, 0.05), (1.5, 0.3)])
def test_it_minimises_the_corrected_risk(k, rho, monkeypatch):
    monkeypatch.setattr(debiasing, "better_ratio", lambda *_: None)
    data = simulate(4, 500, 150, distance=1)
    res = fit(data, k=k, rho=rho, phi=0.2, prior=0.4)
    y, s, rho = 1 - data["label"].to_numpy(), res.sigma.to_numpy(), res.rho

    def weight(e):  # w as a function of the chance of bN among the observable cases
        odds = e / (1 - e) * 0.6 / rho
        return (1 - (1 - rho / 0.6) * odds / (1 + odds)) ** -k - 1

    q = (1 - s) / (1 - rho / 0.6)
    e = 1 / (1 + (1 - q) / q * 0.6 / rho)
    tangent = weight(e + 1e-20j).imag / 1e-20
    w_neg = rho * y / 150 + np.where(y, rho / 150, 0.4 / 500) * (weight(e) + tangent * (y - e))
    w_pos, x = 0.4 * (1 - y) / 500, sm.add_constant(data[["x1", "x2"]]).to_numpy()

    def risk(coef):
        score = x @ coef
        value = w_pos @ np.logaddexp(0, -score) + w_neg @ np.logaddexp(0, score)
        return value, ((w_pos + w_neg) * expit(score) - w_pos) @ x

    expected = minimize(risk, np.zeros(3), jac=True, tol=1e-10).x
    close(res.params - [res.intercept_shift, 0, 0], expected, atol=1e-5)
    assert res.fnr == pytest.approx(0.2)


def test_a_linear_classifier_for_sigma_leaves_no_bias_with_unequal_spreads():
    population = POPULATIONS["unequal"](phi=0.3, sizes=(30_000, 6000))
    res = pb.pbn(**population.call(0), cov_type="sandwich")
    assert res.k_star > 1
    assert (abs(res.params - POPULATIONS["truth"](population, res.k_star)) < 3 * res.bse).all()


@pytest.mark.parametrize("cov_type", ["bootstrap", "sandwich"])
@pytest.mark.slow
def test_intervals_hold_the_truth(cov_type):
    population = POPULATIONS["along_first"](0.8, 1.0, phi=0.1, sizes=(300, 100))
    options = {"k": 0.5, "n_boot": 60, "cov_type": cov_type, "solver": "newton"}
    fits = [pb.pbn(**population.call(seed), **options) for seed in range(60)]
    truth = POPULATIONS["truth"](population, 0.5)
    z = np.array([(res.params - truth) / res.bse for res in fits])
    assert (abs(z) < 1.96).mean() > 0.89
    close(z.std(axis=0), 1, atol=0.28)


def test_a_replicate_repeats_the_correction(plain_draws):
    data = simulate(5, 400, 150, distance=1)
    res = fit(data, n_boot=4)
    counts = bootstrap.resample(res._fit.frame.sample, True, res._fit.settings.seed, range(4))
    for draw, times in zip(res.draws.to_numpy(), counts.times, strict=True):
        close(draw, weighted_by_prior(data[times > 0], times=times[times > 0]), atol=1e-4)


def test_rescaled_clusters_give_a_mean_its_unbiased_variance(plain_draws):
    data = simulate(5, 400, 150, distance=1)
    cluster = np.arange(550) // 50  # 8 of positives, and 3 of negatives
    res = fit(data, groups=cluster, n_boot=4)
    seed = res._fit.settings.seed
    times = bootstrap.resample(res._fit.frame.sample, True, seed, range(4000)).times
    for rows in slice(400), slice(400, None):
        values = data["x1"][rows]
        expected = values.groupby(cluster[rows]).mean().sem()
        close((times[:, rows] @ values / len(values)).std(), expected, rtol=0.03)
    for draw, own in zip(res.draws.to_numpy(), times, strict=False):
        close(draw, weighted_by_prior(data[own > 0], times=own[own > 0]), atol=1e-3)


def test_replicates_stay_bounded_where_the_risk_is_not_convex():
    data = simulate(6, 500, 100, distance=1.4)
    res = fit(data, k=4)
    assert "applied" in str(res.summary(verbose=True))
    close(res.bse / res.update(cov_type="sandwich").bse, 1, rtol=0.3)


@pytest.mark.parametrize("phi", [None, 0.1, 0.45])
def test_neither_row_order_nor_units_nor_merged_rows_matter(phi):
    data = simulate(7, 300, 100).assign(w=np.arange(400) % 2 + 1)
    res = fit(data, "label ~ x1 + x2 + g", phi=phi, weights="w")
    rows = data.loc[data.index.repeat(data["w"])].sample(frac=1, random_state=0)
    other = fit(rows, "label ~ I(1e6 * x1) + I(x2 + 1e6) + g", phi=phi)
    assert res.alpha == 0
    close(other.predict(data), res.predict(), atol=1e-5)


def test_a_hessian_that_rounds_to_singular_leaves_no_standard_errors(data, monkeypatch):
    monkeypatch.setattr(identifiability, "newton", lambda *_: np.linalg.inv(np.zeros((2, 2))))
    res = fit(data, loss="squared")
    assert res.alpha == 1 / len(data)
    assert res.bse.isna().all()


def test_a_level_that_one_role_lacks_does_not_stop_the_correction():
    data = POPULATIONS["along_first"](0.9, 0.7).call(1)["data"]
    data["g"] = np.where(data.index < 12, "rare", "common")
    res = fit(data, "label ~ x0 + x1 + g", k=1.5)
    close(res.params[["x0", "x1"]], fit(data[12:], "label ~ x0 + x1", k=1.5).params[1:], rtol=0.05)
    assert "only on 'g[T.rare]'" in str(res.summary())
    assert res.bse.isna().tolist() == [False, True, False, False]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"calibrate": False}, "calibrate=False"),
        ({"model": "rbf"}, "model='linear'"),
        ({"l1_ratio": 1, "alpha": 0.01}, "lasso"),
        ({"loss": "sigmoid"}, "sigmoid loss"),
    ],
)
def test_where_it_does_not_apply_the_summary_says_why(options, reason):
    res = fit(simulate(0, 600, 200, distance=1), n_boot=0, k=1, **options)
    assert res.params.equals(res.update(debias=False).params)
    assert reason in dict(res.summary(verbose=True)._summary_rows)["Debiasing for sigma"]
    assert "bias correction" not in str(res.summary(verbose=True)).lower()


def test_only_the_verbose_summary_has_the_details_of_debiasing():
    data = simulate(0, 600, 200, distance=1)
    res = fit(data, phi=0.4, cov_type="sandwich")
    assert "intervals-at-chosen-k" in codes(res)
    assert "intervals-at-chosen-k" not in codes(res.summary())
    known = res.update(sigma=0.4 + 0.6 * expit(-data["x1"].to_numpy()))
    assert "sandwich-holds-k" in codes(known)
    assert "sandwich-holds-k" not in codes(known.summary())
    assert "Debiasing" not in str(res.summary())
    assert "plug-in" in codes(res.update(debias=False, cov_type="bootstrap", n_boot=0).summary())


def test_a_given_sigma_needs_no_correction_and_a_given_alpha_is_kept():
    data = simulate(0, 600, 200, distance=1)
    known = fit(data, sigma=0.4 + 0.6 * expit(-data["x1"].to_numpy()))
    assert known.params.equals(known.update(debias=False).params)
    assert "debiasing" not in str(known.summary(verbose=True)).lower()
    assert "plug-in" not in codes(known)
    ridged = fit(data, alpha=0.05)
    assert ridged.alpha == 0.05
    close(ridged.params, pb.pn(FORMULA, data, prior=0.5, alpha=0.05).params)


def test_the_floor_of_phi_is_named_when_it_binds():
    res = fit(simulate(0, 3000, 600, distance=3.5), prior=0.7, n_boot=0)
    assert res.phi == pytest.approx(0.05 * 0.3 / 0.7)
    assert res.fnr == pytest.approx(res.phi, abs=1e-3)
    assert "phi-floor-binds" in codes(res)
    assert res.k_star == 1


@pytest.mark.parametrize("data_too", [True, False])
def test_a_corrected_fit_is_saved_whole(tmp_path, data_too):
    data = simulate(8, 400, 100).assign(h=lambda rows: np.where(rows.index < 9, "b", "a"))
    res = fit(data, "label ~ x1 + x2 + h", n_boot=20)
    res.save(tmp_path / "fit.pbn", data=data_too)
    loaded = pb.load(tmp_path / "fit.pbn")
    assert str(loaded.summary(verbose=True)) == str(res.summary(verbose=True))
    pd.testing.assert_frame_equal(loaded.k_profile, res.k_profile)
    close(loaded.update(data=data).params, res.params)


def test_sensitivity_says_when_a_refit_loses_the_correction():
    res = fit(simulate(0, 500, 100, distance=2.8), n_boot=0)
    assert "estimator-switched" in codes(res.sensitivity(phi=[0.5]))
