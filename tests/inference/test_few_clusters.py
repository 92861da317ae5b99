"""Tests and intervals claim no more than the replicates and the clusters can support."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import pbnstats as pb
from pbnstats._inference import hypotheses
from pbnstats._inference.effective_clusters import Withholding

from ..helpers import close, codes, note_text


@pytest.fixture(scope="module")
def rows():
    """40 clinics, whose own effects are noise."""
    rng = np.random.default_rng(0)
    clinic = np.repeat(np.arange(40), 15)
    x = rng.standard_normal(600)
    y = rng.random(600) < expit(x + 0.7 * rng.standard_normal(40)[clinic])
    g = np.where(clinic == 0, "a", np.where(clinic % 2, "b", "c"))
    return pd.DataFrame({"clinic": clinic, "x": x, "y": y, "g": g, "t": (clinic == 3) * 1.0})


def clustered(formula, rows, **options):
    return pb.pn(formula, rows, **{"groups": "clinic", "n_boot": 30, **options})


@pytest.mark.parametrize(("size", "n_draws"), [(50, 100), (5, 12)])
@pytest.mark.slow
def test_a_joint_test_has_its_size_whatever_the_number_of_draws(size, n_draws):
    rng = np.random.default_rng(0)
    names = [f"b{j}" for j in range(size)]
    p_values = []
    for _ in range(200):
        cov = np.cov(rng.standard_normal((size, n_draws)))
        params = pd.Series(rng.standard_normal(size), names)
        known = hypotheses.Uncertainty(params, cov, n_draws, None, Withholding())
        p_values.append(hypotheses.wald_test([known], np.eye(size)).pvalue)
    assert stats.kstest(p_values, "uniform").pvalue > 0.001


def test_anova_allows_for_the_draws_and_agrees_with_the_summary(rows):
    res = pb.pn("y ~ x + C(level)", rows.assign(level=np.arange(600) % 11), n_boot=25)
    table = res.anova()
    t2 = table.loc["C(level)", "statistic"]
    close(table.loc["C(level)", "p.value"], stats.f.sf(t2 * 15 / (10 * 24), 10, 15), rtol=1e-9)
    close(res.wald_test(np.eye(12)[1:11]).pvalue, table.loc["C(level)", "p.value"], rtol=1e-9)
    close([table.loc["x", "p.value"], res.wald_test("x").pvalue], res.pvalues["x"], rtol=1e-9)


@pytest.mark.parametrize("options", [{}, {"loss": "squared"}, {"model": "rbf"}, {"prior": 0.1}])
@pytest.mark.parametrize("n_treated", [1, 2, 20])
def test_a_column_needs_several_clusters(rows, n_treated, options):
    rows = rows.assign(t=(rows["clinic"] < n_treated) * 1.0)
    res = clustered("y ~ x + t", rows, **options | {"n_boot": 5})
    assert res.params.equals(res.update(groups=None).params)
    assert list(res.bse.index[res.bse.isna()]) == ["t"] * (n_treated < 20)
    assert ("too-few-clusters" in codes(res)) == (n_treated < 20)
    assert n_treated == 20 or "for 't'" in note_text(res, "too-few-clusters")


def test_nothing_is_claimed_of_one_cluster(rows, tmp_path):
    res = clustered("y ~ g + x + t", rows)
    fits = [res]
    for data in True, False:
        res.save(tmp_path / "fit.pbn", data=data)
        fits.append(pb.load(tmp_path / "fit.pbn"))
    for each in fits:
        assert str(each.summary(verbose=True)) == str(res.summary(verbose=True))
        for table in [
            each.tidy().set_index("term").iloc[:, 1:],
            each.pvalues,
            each.conf_int(),
            each.conf_int(method="percentile"),
            each.odds_ratios().iloc[:, 1:],
        ]:
            assert list(table.dropna(how="all").index) == ["x"]
        assert list(each.anova().dropna().index) == ["x"]
        # The two common levels can still be compared with each other.
        assert np.isfinite(each.wald_test("g[T.b] = g[T.c], x").pvalue)
        with pytest.warns(pb.FitWarning, match="too few clusters"):
            test = each.t_test("g[T.b] = g[T.c], t + x = 0")
        assert list(np.isnan(test.pvalue)) == list(np.isnan(test.conf_int()[:, 0])) == [0, 1]
        with pytest.warns(pb.FitWarning, match="too few clusters"):
            assert np.isnan(each.wald_test("x, t").pvalue)
        found = each.get_prediction(rows.iloc[[0, 20, 50]]).summary_frame()
        assert found["mean"].notna().all()
        assert list(found["mean_se"].isna()) == [True, False, True]
    assert list(res.get_margeff().pvalues.dropna().index) == ["x"]
    assert res.get_margeff().margeff.notna().all()
    for ax, n_intervals in (res.plot_coef(), 1), (res.plot_effect("g"), 2):
        assert sum(len(ends) == 2 for ends in ax.collections[0].get_segments()) == n_intervals
        assert "clusters" in ax.texts[0].get_text()
    lines = res.sensitivity(prior=[0.6]).plot()[0, 0].lines
    hollow = [len(line.get_xdata()) for line in lines if line.get_markerfacecolor() == "w"]
    assert hollow == (2 * (res.bse[1:].isna() | (res.pvalues[1:] > 0.05))).tolist()


def test_a_saved_kernel_claims_no_more(rows, tmp_path):
    res = clustered("y ~ x + t", rows, model="rbf", n_boot=5)
    res.save(tmp_path / "fit.pbn", data=True)
    assert list(pb.load(tmp_path / "fit.pbn").pvalues.isna()) == [False, True]


def test_a_direction_that_is_no_column(rows):
    res = clustered("y ~ x + nearly", rows.assign(nearly=rows["x"] + rows["t"]))
    assert res.bse[["x", "nearly"]].isna().all()
    assert np.isfinite(res.t_test("x + nearly").pvalue)


def test_a_slope_within_clusters_keeps_its_p_value(rows):
    res = clustered("y ~ x + C(clinic)", rows, n_boot=5)
    assert list(res.pvalues.dropna().index) == ["x"]


def test_a_far_row_that_is_rightly_classified_takes_nothing_away(rows):
    far = rows.copy()
    far.loc[0, ["x", "y"]] = 9999, True
    assert clustered("y ~ x", far, alpha=0).bse.notna().all()


def test_single_rows_count_only_if_nothing_else_does(rows):
    assert clustered("y ~ bs(x, df=6)", rows).bse.notna().all()
    two_rows = rows.index.isin([rows["y"].idxmax(), rows["y"][100:].idxmin()])
    assert list(clustered("y ~ x + t", rows.assign(t=two_rows)).bse.dropna().index) == [
        "Intercept",
        "x",
    ]


def test_more_constraints_than_clusters(rows):
    res = clustered("y ~ x + C(level)", rows.assign(level=np.arange(600) % 43), n_boot=50)
    assert res.bse.notna().all()
    assert list(res.anova()["p.value"].isna()) == [True, False]
    assert "as many constraints" in " ".join(str(res.anova()).split())
