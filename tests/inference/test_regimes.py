"""The default fit for any sampling ratio, for separated classes and for sparse levels."""

import pickle
import runpy

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit

import pbnstats as pb
from pbnstats._cli.main import main
from pbnstats._nuisance import sigma

from ..archives import KEPT
from ..helpers import (
    FORMULA,
    METHODS,
    ROOT,
    close,
    codes,
    family,
    fit,
    note_text,
    real_data,
    simulate,
)
from .test_debias import weighted_by_prior

BENCHMARK = runpy.run_path(str(ROOT / "benchmarks" / "regimes.py"))
SEPARATED = simulate(0, 200, 100, distance=9)


def with_level(rows, at):
    return rows.assign(g=np.where(rows.index.isin(at), "rare", "usual"))


# The adjusted risk.


@pytest.mark.parametrize("sizes", [(1000, 200), (600, 600), (200, 1000)])
@pytest.mark.parametrize(("prior", "rho"), [(0.5, None), (0.8, None), (0.2, 0.7), (0.3, 0.01)])
def test_with_no_phi_the_slopes_are_the_prior_weighted_ones_at_any_ratio(sizes, prior, rho):
    data = simulate(0, *sizes)
    res = fit(data, prior=prior, rho=rho)
    close(res.params[1:], weighted_by_prior(data, prior=prior)[1:])
    assert (res.k_star, res.alpha) == (1, 0)
    close(res.rho, rho or (1 - prior) / 5)


def test_with_a_true_sigma_the_risk_does_not_follow_the_sampling_ratio():
    def slopes(sizes):
        data = simulate(0, *sizes)
        negative = expit(1.5 / np.sqrt(2) * (data["x1"] + data["x2"]) - 1.5**2 / 2)
        return fit(data, sigma=1 - 0.8 * negative, k=2, calibrate=False).params

    close(slopes((30_000, 6000)), slopes((6000, 30_000)), atol=0.08)


def test_the_floor_on_phi_does_not_lose_to_calling_every_row_positive():
    population = simulate(1, 18_800, 1200, distance=0.8)
    for seed, sizes in enumerate([(500, 100), (300, 300), (5000, 1000)]):
        res = fit(simulate(seed, *sizes, distance=0.8), prior=0.94)
        assert (res.predict(population, "class") == population["label"]).mean() > 0.935
        close(res.predict(population).mean(), 0.94, atol=0.01)
    distant = fit(simulate(0, 5000, 1000, distance=6), prior=0.94)
    close([distant.phi, distant.fnr], 0.05 * 0.06 / 0.94, atol=2e-4)
    gated = res.update(unseen="anywhere")
    assert (gated.predict(population, "class") == population["label"]).mean() > 0.925


def test_sigma_and_the_k_profile_wait_until_they_are_asked_for(data, monkeypatch):
    calls = []
    set_up = sigma._kernel_ratio
    monkeypatch.setattr(sigma, "_kernel_ratio", lambda *a: calls.append(1) or set_up(*a))
    res = fit(data, n_boot=5)
    res.summary(), res.get_margeff(), res.predict(), res.glance()
    assert not calls
    searched = fit(data, phi=0.1)
    for each in res, pickle.loads(pickle.dumps(res)):
        close(each.sigma, searched.sigma)
        close(each.k_profile["fnr"].drop(4), searched.k_profile["fnr"].drop(4))
    assert "other values of k" in res.plot_k_profile().get_title()
    assert not searched.plot_k_profile().get_title()


def test_an_old_file_refits_with_the_correction():
    old = pb.load(KEPT / "v1-arrays.pbn")
    data = simulate(0, 600, 600)
    new = old.update(data=(data[["x1", "x2"]].to_numpy(), data["label"].to_numpy()))
    close(new.params[1:], weighted_by_prior(data, prior=old.prior)[1:])


# Coverage of a truth that is known.


@pytest.mark.parametrize(
    "name", ["1:5", "4.5 SD apart", "5.5 SD apart", "a level with 6 rows", "weights, 4.5 SD"]
)
@pytest.mark.slow
def test_intervals_hold_the_truth(name):
    found = BENCHMARK["study"](BENCHMARK["SETTINGS"][name], samples=40, jobs=1)
    assert max(found["any slope"], found["contrast"]) <= 15
    assert found["finite"] >= 85 or name == "5.5 SD apart"


# Sparse levels.


@pytest.mark.parametrize(
    ("term", "named"),
    [
        ("g", "g = rare"),
        ("C(g, Sum)", "g = rare"),
        ("I(1.0 * (g == 'usual'))", "= 0"),
        ("dose", "dose = anything but 0"),
        ("a * b", "a = 0 and b = 1"),
    ],
)
def test_a_sparse_level_is_found_however_it_is_coded(term, named):
    rows = with_level(simulate(0, 300, 300), [0, 1, 2, 3, 4, 5, 300, 301])
    is_rare = rows["g"] == "rare"
    rows["dose"] = is_rare * np.linspace(1, 2, 600)
    rows["b"] = 1.0 * (is_rare | (rows.index % 2 == 0))
    rows["a"] = 1.0 * (~is_rare & (rows.index % 4 != 1))
    assert "firth" not in codes(pb.pn("label ~ x1 + a + b", rows, n_boot=0))
    assert named in note_text(pb.pn(f"label ~ x1 + {term}", rows), "firth")


def test_a_rare_reference_level_leaves_the_intervals_about_those_of_glm():
    rows = with_level(simulate(0, 400, 400), [0, 400, 401, 402])
    ours, glm = pb.pn("label ~ x1 + g", rows), smf.logit("label ~ x1 + g", rows).fit(disp=0)
    close(np.ptp(ours.conf_int(), axis=1), np.ptp(glm.conf_int(), axis=1), rtol=0.1)


@pytest.mark.parametrize("at", [[0, 1, 2], [0, 1, 500, 501, 502]], ids=["one class", "both"])
@pytest.mark.parametrize(
    "options",
    [{"k": 1.5}, {"margins": {"x2": 0.4}}, {"model": "rbf"}, {"loss": "squared"}],
    ids=lambda options: next(iter(options)),
)
def test_without_a_likelihood_only_the_sparse_level_is_withheld(options, at, tmp_path):
    rows = with_level(simulate(0, 400, 300), at).replace({"g": {"rare": "zoo"}})
    res = fit(rows, "label ~ x1 + g", n_boot=30, **options)
    level = res.params.index.str.startswith("g")
    assert res.tidy().drop(columns=["term", "estimate"]).isna().eq(level, axis=0).all(axis=None)
    assert (
        res.get_margeff().pvalues.isna().tolist()
        == res.get_margeff().margeff.index.str.startswith("g").tolist()
    )
    limits = res.get_prediction({"x1": 0, "g": ["usual", "zoo"]}).conf_int()
    assert limits.iloc[0].notna().all()
    assert limits.iloc[1].isna().all() or "model" in options
    assert "g = zoo" in note_text(res, "sparse-levels")
    assert note_text(res, "sparse-levels") in res.tidy().attrs["notes"]
    res.save(tmp_path / "fit.pbn", data="model" in options)
    pd.testing.assert_frame_equal(pb.load(tmp_path / "fit.pbn").tidy(), res.tidy())


@pytest.mark.parametrize("method", ["pu", "upu", "nnpu", "pubn"])
def test_a_sparse_level_has_no_standard_error_in_the_pu_methods(method):
    fit, rows, _ = family(method)
    at = [0, *range(400, 412)]
    more = (
        {"unlabeled": with_level(simulate(2, 500, 500, distance=2), [])} if method == "pubn" else {}
    )
    res = fit(with_level(rows, at), "{} ~ x1 + I(g == 'rare')", n_boot=10, **more)
    assert res.bse.isna().tolist() == [False, True, False]
    assert res.conf_int().iloc[1].notna().all() == (method == "pu")


def test_pu_profiles_its_own_likelihood_for_a_level_with_no_positives():
    rows = pb.datasets.make_pu(distance=1.5)
    res = pb.pu("label ~ x1 + e", rows.assign(e=1.0 * (rows.index >= len(rows) - 60)), prior=0.4)
    low, high = res.conf_int().loc["e"]
    assert low == -np.inf

    def llf(value):
        data = rows.assign(o=value * (rows.index >= len(rows) - 60))
        return pb.pu("label ~ x1", data, prior=0.4, offset="o", alpha=0).llf

    close(2 * (llf(-30) - llf(high)), 3.8415, atol=0.03)


# No standard errors.


@pytest.mark.parametrize("phi", [None, 0.1])
def test_complete_separation_has_a_ridge_fit_and_one_sided_limits(phi):
    res = fit(SEPARATED, phi=phi)
    close(res.params, fit(SEPARATED, phi=phi, alpha=1 / 300).params)
    assert res.tidy()[["std.error", "statistic", "p.value"]].isna().all(axis=None)
    limits = res.conf_int().dropna()
    assert len(limits) > 0
    assert (limits[0] == -np.inf).all()
    assert limits[1].between(-9 / np.sqrt(2), 0).all()


@pytest.mark.parametrize(
    "make",
    [
        lambda: fit(SEPARATED, "label ~ x1 + x2 + g"),
        lambda: fit(
            SEPARATED, "label ~ x1 + x2 + g", cov_type="sandwich", groups=SEPARATED.index // 3
        ),
        lambda: fit(SEPARATED, "label ~ x1 + x2 + g", model="rbf", n_boot=5),
        lambda: fit(SEPARATED, "label ~ x1 + x2 + g", calibrate=False, n_boot=5),
        lambda: pb.pn("label ~ x1 + x2 + g", simulate(), l1_ratio=1, alpha=0.02, n_boot=5),
    ],
    ids=["separated", "clusters", "kernel", "plug-in", "lasso"],
)
def test_no_result_shows_an_inference_that_is_withheld(make, tmp_path):
    res = make()
    res.save(tmp_path / "fit.pbn", data=True)
    for each in res, pb.load(tmp_path / "fit.pbn"):
        tables = [each.pvalues, each.cov_params(), each.get_prediction().conf_int()]
        tables += [each.get_margeff().conf_int(), each.pairwise("g")["p.adjusted"], each.bse]
        assert all(np.isnan(table.to_numpy()).all() for table in tables)
        assert not np.isfinite(each.conf_int(method="percentile")).all(axis=1).any()
        with pytest.warns(pb.FitWarning, match="no (standard errors|intervals)"):
            assert np.isnan([each.t_test("x1 = x2").pvalue, each.wald_test("x1, x2").pvalue]).all()
    assert "std err" not in str(res.summary(verbose=True))
    assert not res.plot_effect("x1").collections


@pytest.mark.slow
def test_the_command_and_the_report_follow_the_regime(tmp_path, capsys):
    SEPARATED.to_csv(tmp_path / "rows.csv", index=False)
    report = tmp_path / "fit.html"
    rows, model = str(tmp_path / "rows.csv"), str(tmp_path / "fit.pbn")
    main(
        [
            "fit",
            FORMULA,
            rows,
            "--prior",
            "0.5",
            "--report",
            str(report),
            "--save",
            model,
            "--with-data",
        ]
    )
    assert "-inf" in capsys.readouterr().out
    main(["predict", model, rows, "--intervals", "--out", str(tmp_path / "out.csv")])
    assert pd.read_csv(tmp_path / "out.csv")[".lower"].isna().all()
    assert "Complete separation" in capsys.readouterr().err
    assert "significant at" not in report.read_text(encoding="utf-8")


@pytest.mark.parametrize("alpha", [None, 0])
def test_exact_confidences_give_no_test_of_rounding_error(alpha):
    rows = simulate(0, 200, 0)
    res = pb.pconf("c ~ x1 + x2", rows.assign(c=expit(1 + rows["x1"])), alpha=alpha)
    close(res.params, [1, 1, 0])
    assert res.pvalues.isna().all()


@pytest.mark.parametrize("method", METHODS)
def test_a_given_alpha_keeps_its_bootstrap_standard_errors(method):
    fit, rows, _ = family(method)
    res = fit(with_level(rows, [0, 1]), "{} ~ x1 + I(g == 'rare')", alpha=0.05, n_boot=10)
    close(res.bse, res.draws.std())


# The likelihood of pn.


def test_a_plain_pn_has_the_likelihood_of_statsmodels(tmp_path):
    data = simulate(0, 300, 200)
    formulas = "label ~ x1 + x2 + g", "label ~ x1"
    full, small = (pb.pn(formula, data, n_boot=0) for formula in formulas)
    theirs, their_small = (smf.logit(formula, data).fit(disp=0) for formula in formulas)
    full.save(tmp_path / "fit.pbn", data=False)
    for res in full, pb.load(tmp_path / "fit.pbn"):
        close([res.llf, res.aic, res.bic], [theirs.llf, theirs.aic, theirs.bic])
    close(full.compare_lr_test(small)[::2], [2 * (theirs.llf - their_small.llf), 3])
    constant = full.update(". ~ 1")
    close(full.compare_lr_test(constant).pvalue, theirs.llr_pvalue, rtol=1e-5)
    doubled = pb.pn(formulas[0], data, weights=np.full(500, 2))
    close(doubled.llf, 2 * theirs.llf)


# Bounds.


def test_bounds_without_rho_hold_the_truth_when_few_negatives_are_observable():
    rng = np.random.default_rng(0)
    seen = pd.DataFrame({"x": rng.normal(size=8000) + np.repeat([1, 0], 4000)})
    seen["label"] = np.repeat([1, 0], 4000)
    # The unseen negatives have twice the density in the top third of x, and elsewhere half.
    factor = np.where(seen["label"] == 1, 1, 0.02 + 0.98 * np.where(seen["x"] > 0.43, 2, 0.5))
    truth = weighted_by_prior(seen, "label ~ x", times=factor, prior=0.3)["x"]
    low, high = pb.pbn("label ~ x", seen, prior=0.3).bounds(ratio=[2]).conf_int().loc["x"]
    assert low < truth < high
    assert truth < pb.pbn("label ~ x", seen, prior=0.3, rho=0.35).bounds([2]).conf_int().loc["x", 0]


def test_bounds_do_not_call_the_wrong_sign_robust_on_lalondes_data():
    rows = pd.read_csv(real_data("lalonde.csv"))
    biased = rows[(rows["source"] != "nsw") | (rows["treat"] == 1)]
    res = pb.pbn("treat ~ re78", biased, prior=0.416)
    assert res.params["re78"] < 0
    assert res.bounds().breakdown.loc["re78", "sign"] < 4


def test_bounds_have_no_interval_near_separation_or_for_a_sparse_level():
    assert fit(simulate(1, 500, 100, distance=4.5)).bounds(2).conf_int().isna().all(axis=None)
    rows = with_level(simulate(0, 400, 300), [0, 1, 500, 501]).replace({"g": {"rare": "zoo"}})
    limits = fit(rows, "label ~ x1 + g").bounds(2).conf_int()
    assert limits[0].isna().tolist() == [False, True, False]
