"""cov_type="sandwich", against statsmodels and the bootstrap."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import pbnstats as pb
from pbnstats._diagnostics.note import Affects

from ..helpers import (
    FORMULA,
    affected,
    close,
    codes,
    family,
    fit,
    note_text,
    simulate,
    warning_codes,
)

TERMS = "label ~ x1 + np.exp(x2) + g"


def sandwich(data, formula=TERMS, **options):
    return pb.pn(formula, data, **{"alpha": 0, "cov_type": "sandwich", **options})


def test_rows_get_hc3():
    data = simulate(0, 250, 150)
    glm = smf.glm(TERMS, data, family=sm.families.Binomial()).fit(tol=1e-12)
    # statsmodels' GLM gives HC0 whatever is asked for; its least squares on the last step has HC3.
    variance = glm.mu * (1 - glm.mu)
    working = glm.model.exog @ glm.params + (data["label"] - glm.mu) / variance
    expected = sm.WLS(working, glm.model.exog, variance).fit(cov_type="HC3")
    close(sandwich(data).cov_params(), expected.cov_params(), rtol=1e-5)


def test_clusters_get_the_bias_reduced_sandwich():
    data = simulate(1, 250, 150).assign(c=np.random.default_rng(0).integers(50, size=400))
    gee = smf.gee(TERMS, "c", data, family=sm.families.Binomial())
    expected = gee.fit(cov_type="bias_reduced", ctol=1e-10)
    close(sandwich(data, groups="c").bse, expected.bse, rtol=1e-5)


def test_with_many_rows_the_conventions_agree():
    data = simulate(2, 6000, 4000).assign(c=np.arange(10_000) % 1000)
    logit = smf.logit(FORMULA, data)
    close(sandwich(data, FORMULA).bse, logit.fit(disp=0, cov_type="HC0").bse, rtol=0.002)
    clustered = logit.fit(disp=0, cov_type="cluster", cov_kwds={"groups": data["c"]})
    close(sandwich(data, FORMULA, groups="c").bse, clustered.bse, rtol=0.005)


@pytest.mark.parametrize("groups", [None, "c"])
@pytest.mark.parametrize("phi", [None, 0.1])
def test_a_weight_is_the_row_repeated(groups, phi):
    data = simulate(3, 300, 100).assign(w=np.arange(400) % 3 + 1, c=np.arange(400) // 4)
    options = {"groups": groups, "phi": phi, "cov_type": "sandwich"}
    repeated = fit(data.loc[data.index.repeat(data["w"])], **options)
    close(fit(data, weights="w", **options).bse, repeated.bse, rtol=1e-5)


HELD = simulate(5, 1000, 0)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"phi": 0.1},
        {"k": 2},
        {"k": 0.5, "validation": HELD},
        {"phi": 0.2, "validation": HELD, "groups": np.arange(2500) // 3},
        {"unseen": "anywhere"},
        {"loss": "squared", "phi": 0.3},
    ],
)
@pytest.mark.slow
def test_it_agrees_with_the_bootstrap(options):
    res = fit(simulate(4, 2000, 500), sigma="classifier", n_boot=300, **options)
    close(res.update(cov_type="sandwich").bse, res.bse, rtol=0.2)


@pytest.mark.parametrize(("method", "options"), [("pn", {}), ("pn", {"model": "rbf"})])
def test_other_fits_agree_with_the_bootstrap(method, options):
    fit, rows, _ = family(method)
    close(fit(rows, cov_type="sandwich", **options).bse, fit(rows, **options).bse, rtol=0.2)


def test_marginal_effects_are_statsmodels_delta_method():
    data = simulate(6, 3000, 2000)
    expected = smf.logit(FORMULA, data).fit(disp=0, cov_type="HC0").get_margeff()
    close(sandwich(data, FORMULA).get_margeff().margeff_se, expected.margeff_se, rtol=0.005)


def test_every_method_of_a_result_works(tmp_path):
    data = simulate(7, 300, 100)
    res = fit(data, "label ~ x1 + x2 + g", cov_type="sandwich", phi=0.1, n_boot=0)
    assert "sandwich" in str(res.summary())
    assert "ootstrap" not in str(res.summary(verbose=True))
    close(res.anova().loc["x1", "p.value"], res.pvalues["x1"], rtol=1e-6)
    close(res.t_test("x1 = 0").sd, res.bse["x1"], rtol=1e-9)
    close(res.odds_ratios()["conf.low"], np.exp(res.conf_int()[0]), rtol=1e-9)
    origin = res.get_prediction({"x1": 0, "x2": 0, "g": "a"}, "linear")
    close(origin.se_mean, res.bse["Intercept"], rtol=1e-6)
    assert res.sensitivity(prior=[0.4]).coefficients["std.error"].notna().all()
    assert res.plot_effect("x1").collections
    assert len(res.plot_diagnostics()) == 4
    res.report(tmp_path / "fit.html", sensitivity=False)
    assert "sandwich" in (tmp_path / "fit.html").read_text(encoding="utf-8")
    with pytest.raises(ValueError, match="cov_type='bootstrap'"):
        res.conf_int(method="percentile")


@pytest.mark.parametrize(
    ("model", "data_too"), [("linear", True), ("linear", False), ("rbf", True)]
)
def test_it_is_saved(tmp_path, data_too, model):
    res = sandwich(simulate(8), FORMULA, model=model, alpha=None)
    res.save(tmp_path / "fit.pbn", data=data_too)
    loaded = pb.load(tmp_path / "fit.pbn")
    assert str(loaded.summary(verbose=True)) == str(res.summary(verbose=True))
    assert loaded.cov_params().equals(res.cov_params())


@pytest.mark.parametrize(
    ("method", "options", "reason"),
    [
        ("upu", {}, "PU risk"),
        ("nnpu", {}, "PU risk"),
        ("pubn", {}, "error in sigma"),
        ("pn", {"l1_ratio": 1}, "lasso"),
        ("pn", {"loss": "double_hinge"}, "Hessian"),
        ("pbn", {"debias": False}, "error in sigma.*debias=False"),
        ("pbn", {"calibrate": False}, "error in sigma.*calibrate=False"),
        ("pbn", {"model": "rbf"}, "error in sigma"),
        ("pbn", {"phi": 0}, "lowest scores"),
        ("pbn", {"phi": 0.2, "confidence": 0.9, "validation": HELD}, "lowest scores"),
    ],
)
def test_it_is_refused_where_it_is_not_valid(method, options, reason):
    fit, rows, _ = family(method)
    with pytest.raises(ValueError, match=f"not valid.*{reason}.*Leave cov_type out"):
        fit(rows, cov_type="sandwich", **options)


def test_a_misspelt_type_is_refused(data):
    with pytest.raises(ValueError, match="sandwich"):
        fit(data, cov_type="sandwhich")


def test_an_unsafe_correction_falls_back_to_the_bootstrap():
    data = simulate(0, distance=9)
    with pytest.warns(pb.FitWarning) as caught:
        res = fit(data, cov_type="sandwich", k=2, alpha=1e-4, n_boot=20)
    assert warning_codes(caught, res) == {"sandwich-replaced"}
    assert caught[0].filename.endswith("helpers.py")
    assert res.bse.equals(fit(data, k=2, alpha=1e-4, n_boot=20).bse)


def test_tied_scores_at_the_boundary_get_a_note():
    data = simulate(0, 400, 200).assign(x1=lambda rows: rows["x1"].round())
    assert "sandwich-rough-intercept" in codes(
        fit(data, "label ~ x1", phi=0.3, cov_type="sandwich")
    )


def test_a_role_in_few_clusters_gets_a_note():
    res = fit(simulate(0, 500, 100), groups=np.arange(600) // 20, cov_type="sandwich")
    assert " 5 of the 30 clusters" in note_text(res, "few-clusters-in-group")
    assert Affects.INTERVALS in affected(res)
