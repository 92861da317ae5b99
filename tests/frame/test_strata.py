"""The strata of a survey design, against R's survey package and closed forms."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm, t

import pbnstats as pb
from pbnstats._cli.main import main
from pbnstats._inference.bootstrap import resample
from pbnstats._inference.effective_clusters import find_effective_clusters
from pbnstats._metrics.evaluation_set import Request, evaluation_set
from pbnstats._metrics.metrics import METRICS as ALL_METRICS
from pbnstats._metrics.metrics import ClassifierOutput

from ..helpers import METHODS, ROOT, close, codes, family, words

ROWS = pd.read_csv(ROOT / "tests/reference/strata_rows.csv")
SURVEY = pd.read_csv(ROOT / "tests/reference/strata.csv").set_index(["design", "name"])
BY_ROW = {"sampling_weights": "w", "strata": "stratum"}
BY_CLUSTER = BY_ROW | {"groups": "psu"}
DESIGNS = {
    "clusters": BY_CLUSTER,
    "clusters_unweighted": BY_CLUSTER | {"sampling_weights": None},
    "clusters_prior": BY_CLUSTER | {"prior": 0.2},
    "rows": BY_ROW,
    "rows_unweighted": {"strata": "stratum"},
    "rows_prior": BY_ROW | {"prior": 0.2},
    "rows_repeated": BY_ROW | {"weights": "f"},
    "label": BY_ROW | {"strata": "y"},
    "label_prior": {"strata": "y", "prior": 0.2},
    "clusters_gaps": BY_CLUSTER,
    "rows_gaps": BY_ROW,
}


def fit(rows=ROWS, formula="y ~ g + a", **options):
    return pb.pn(formula, rows, **BY_CLUSTER | {"cov_type": "sandwich"} | options)


@pytest.mark.parametrize("design", DESIGNS)
def test_the_standard_errors_are_those_of_svyglm(design):
    formula = "y ~ g + gaps" if design.endswith("gaps") else "y ~ g + a"
    res = pb.pn(formula, ROWS, cov_type="sandwich", **DESIGNS[design])
    expected = SURVEY.loc[design]
    close(res.params, expected["estimate"])
    close(res.bse, expected["error"], rtol=1e-6)
    ratios = res.update(cov_type="bootstrap", n_boot=500).bse / res.bse
    assert ratios.between(0.92, 1.35 if "groups" in DESIGNS[design] else 1.15).all()


@pytest.mark.parametrize("scale", [1, 50])
@pytest.mark.parametrize("groups", [None, "psu"])
def test_the_bootstrap_variance_of_a_total_is_unbiased(groups, scale):
    rows = ROWS.assign(f=scale * ROWS.f)
    res = pb.pn("y ~ gaps", rows, weights="f", groups=groups, strata="stratum")
    sample = res._fit.frame.sample
    totals = resample(sample, False, 0, range(2000)).times @ rows.gaps.dropna()
    units = rows.loc[rows.index.repeat(rows.f)].reset_index(drop=True).reset_index()
    by_stratum = units.groupby(["stratum", groups or "index"]).gaps.sum().groupby("stratum")
    close(totals.var(), (by_stratum.size() * by_stratum.var()).sum(), rtol=0.1)
    close(totals.mean(), units.gaps.sum(), rtol=0.03)


def test_counts_zero_weights_and_missing_strata():
    repeated = fit(ROWS.loc[ROWS.index.repeat(ROWS.f)], groups=None)
    counted = ROWS.assign(cases=ROWS.f * ROWS.y, others=ROWS.f * (1 - ROWS.y))
    close(fit(counted, "cbind(cases, others) ~ g + a", groups=None).bse, repeated.bse)
    domain = fit(ROWS.assign(w=ROWS.w * ROWS.gaps.notna()))
    close(domain.bse, SURVEY.loc["clusters_gaps", "error"], rtol=1e-6)
    res = fit(pd.concat([ROWS, ROWS[:3].assign(stratum=np.nan)]))
    close(res.bse, fit().bse)
    assert res.glance()["n_dropped"].item() == 3
    assert "on 36 clusters in 12 strata" in words(res.summary())
    assert (res._fit.sample_sizes.n_strata, res._fit.sample_sizes.design_df) == (12, 24)
    dotted = fit(ROWS[["y", "g", "a", "w", "psu", "stratum"]], "y ~ .")
    close(dotted.bse, res.bse)


def test_a_stratum_with_one_unit_is_refused():
    lone = ROWS[(ROWS.stratum != 3) | (ROWS.psu == 1)]
    with pytest.raises(ValueError, match=r"only one cluster in the stratum 3, .* Merge"):
        fit(lone)
    with pytest.raises(ValueError, match="only one observation in the stratum 'x'"):
        fit(groups=None, strata=["x"] + ["y"] * (len(ROWS) - 1))
    with pytest.raises(ValueError, match="only one cluster"):
        pb.estimate_prior("y ~ a", lone, **BY_CLUSTER)
    with pytest.raises(ValueError, match="only one cluster"):
        fit().update(data=lone)


def test_strata_in_a_formula_points_to_the_conditional_logit():
    with pytest.raises(ValueError, match=r"conditional_models\.ConditionalLogit.*strata="):
        pb.pn("y ~ a + strata(stratum)", ROWS)


def test_the_sandwich_has_t_intervals_and_tests_on_the_designs_degrees_of_freedom():
    res = fit(ROWS[ROWS.stratum <= 6], "y ~ a + g")
    margin, p_values = t.ppf(0.975, 6), 2 * t.sf(abs(res.tvalues), 6)
    close(res.conf_int()[1] - res.params, margin * res.bse)
    close(res.pvalues, p_values)
    close(res.t_test(np.eye(4)).pvalue, p_values)
    close(res.t_test("a").conf_int(), res.conf_int().loc[["a"]])
    close(res.anova().loc["a", "p.value"], res.pvalues["a"])
    close(res.get_margeff(which="linear").conf_int().loc["a"], res.conf_int().loc["a"])
    close(res.pairwise("g", which="linear")["p.value"][0], res.pvalues["g[T.v]"])
    close(res.contrast({"a": (0, 1)}).iloc[0, 1:], res.odds_ratios().loc["a"])
    at_zero = res.get_prediction({"a": 0, "g": "u"}, "linear")
    close(at_zero.conf_int().iloc[0], res.conf_int().iloc[0])
    assert "Intervals: t(6), from" in words(res.summary())
    assert "P>|t|" in res.summary().as_text()
    close(pb.pool([res, res]).tidy()["df"], 6 * 7 / 9)


def test_few_degrees_of_freedom_give_wider_intervals_or_none():
    res = fit(ROWS[ROWS.stratum <= 6], "y ~ a", cov_type="bootstrap")
    close(res._fit.frame.sample.strata.variance_inflation, (t.ppf(0.975, 6) / norm.ppf(0.975)) ** 2)
    res = fit(ROWS[ROWS.stratum <= 3], "y ~ a")
    assert res.conf_int().isna().all(axis=None)
    assert "too-few-df" in codes(res)


def test_strata_lower_the_effective_number_of_clusters():
    sample = fit()._fit.frame.sample
    x = np.column_stack([sample.stratum_numbers < 3, sample.stratum_numbers >= 3]).astype(float)
    arguments = x, sample.clusters, np.ones(len(x)), 0.0, np.arange(2)
    plain = find_effective_clusters(*arguments).clusters()[0]
    close(find_effective_clusters(*arguments, sample.strata).clusters()[0], plain * 25 / 36)


@pytest.mark.parametrize("design", ["clusters", "rows"])
def test_the_standard_errors_of_metrics_are_those_of_svymean_and_svyratio(design):
    res = pb.pn("y ~ a", ROWS, **DESIGNS[design])
    weights = evaluation_set(res._fit, Request(ROWS)).weights
    score = ROWS.a.to_numpy() - 0.5
    output = ClassifierOutput(score, score, score >= 0)
    for name, expected in SURVEY.loc[f"{design}_scored"].iterrows():
        value, influence = ALL_METRICS[name].with_influence(weights, output)
        close([value, weights.std_error(influence)[0]], expected, rtol=1e-5)


def test_evaluation_takes_the_strata_of_the_fit_or_its_own():
    res = fit()
    plain = fit(groups=None, strata=None)
    for test in ROWS, None:
        found = res.evaluate(test)
        assert "36 clusters in 12 strata" in words(found.summary())
        close(plain.evaluate(test, groups="psu", strata="stratum").table, found.table)
    assert np.isfinite(res.importance(ROWS, n_repeats=2).table).all(axis=None)
    assert "12, by stratum" in words(pb.compare({"a": res, "b": plain}, test=ROWS).summary())

    blocks = np.arange(len(ROWS)) % 25
    for test in ROWS, None:
        assert "25" in words(res.evaluate(test, groups=blocks).summary()).split()
        close(res.evaluate(test, groups="psu").table, res.evaluate(test).table)

    half = ROWS[ROWS.psu != 2]
    found = res.evaluate(half)
    assert "strata-ignored" in codes(found)
    close(found.table, plain.evaluate(half, groups=10 * half.stratum + half.psu).table)


@pytest.mark.parametrize("groups", [None, "psu"])
def test_folds_spread_each_stratum(groups):
    folds = fit(groups=groups)._fit.frame.splitter().folds()
    units = ROWS.assign(fold=folds.argmax(axis=0))
    if groups:
        units = units.drop_duplicates(["stratum", "psu", "fold"])
        assert len(units) == 36
    dealt = pd.crosstab([units.stratum, units.y * (groups is None)], units.fold)
    assert np.ptp(dealt.to_numpy(), axis=1).max() <= (1 if groups else 3)
    reversed_folds = fit(ROWS[::-1], groups=groups)._fit.frame.splitter().folds()
    assert (reversed_folds[:, ::-1] == folds).mean() > 0.99


def test_bounds_and_firth_allow_for_strata():
    rows = pd.concat([ROWS, ROWS[::80].assign(g="z")])
    res = fit(rows, cov_type="bootstrap")
    assert "design effect of 36 clusters in 12 strata" in words(res.summary())
    assert (res.bse > fit(rows, groups=None, strata=None).bse).all()

    table = pb.pbn("y ~ g + a", ROWS, prior=0.2, **BY_CLUSTER).bounds(1).table
    margin = (table["conf.high"] - table["conf.low"]).to_numpy()[:4] / 2
    quantiles = margin / SURVEY.loc["clusters_prior", "error"]
    assert quantiles.between(t.ppf(0.975, 24) - 1e-4, t.ppf(0.975, 4)).all()


@pytest.mark.parametrize("method", METHODS)
def test_every_method_takes_strata(method):
    fit_method, rows, _ = family(method)
    rows = rows.assign(s=np.arange(len(rows)) % 40)
    res, plain = fit_method(rows, strata="s", n_boot=80), fit_method(rows, n_boot=80)
    assert (res.bse / plain.bse).between(0.6, 1.6).all()
    assert f"in {40 + (method == 'pubn')} strata" in words(res.summary())


def test_further_tables_with_and_without_strata():
    rows = ROWS.assign(id=10 * ROWS.stratum + ROWS.psu)
    pubn = partial(pb.pubn, "y ~ a", rows, prior=0.3, rho=0.2, strata="stratum", n_boot=10)
    for groups, unlabeled, expected in [
        ("psu", rows, "36 clusters in 12 strata"),
        ("id", rows[["a", "id"]], "36 clusters in 12 strata"),
        ("psu", rows[["a"]], f"{36 + len(rows)} clusters in 13 strata"),
    ]:
        assert pubn(groups=groups, unlabeled=unlabeled)._fit.sample_sizes.units == expected
    positives = ROWS[ROWS.y == 1]
    for validation in positives, positives[positives.psu == 1], positives[["g", "a"]]:
        options = {"prior": 0.3, "phi": 0.1, "k": 1, "validation": validation, **BY_CLUSTER}
        res = pb.pbn("y ~ g + a", ROWS, **options)
        assert (res.bse / res.update(cov_type="sandwich").bse).between(0.6, 1.6).all()


def test_a_study_splits_by_nested_clusters():
    rows = ROWS[["y", "a", "psu", "stratum"]]
    methods = {"design": partial(pb.pn, groups="psu", strata="stratum"), "plain": pb.pn}
    found = pb.study(methods, rows, formula="y ~ .", labels="pn", n_trials=3)
    close(found.table.iloc[0, 0], found.table.iloc[1, 0])


@pytest.mark.parametrize("data", [False, True])
def test_saving(tmp_path, data):
    res = fit(formula="y ~ g + gaps", prior=0.2)
    res.save(tmp_path / "fit.pbn", data=data)
    loaded = pb.load(tmp_path / "fit.pbn")
    assert str(loaded.summary(verbose=True)) == str(res.summary(verbose=True))
    close(loaded.update(data=None if data else ROWS).bse, res.bse)
    if data:
        close(loaded.evaluate().table, res.evaluate().table)


def test_the_command(tmp_path, capsys):
    path, saved = str(ROOT / "tests/reference/strata_rows.csv"), str(tmp_path / "fit.pbn")
    flags = "--method pn --sampling-weights w --groups psu --strata stratum --cov-type sandwich"
    main(["fit", "y ~ g + a", path, *flags.split(), "--save", saved])
    assert f"{SURVEY.loc['clusters', 'error'].iloc[0]:.4f}" in capsys.readouterr().out
    main(["evaluate", saved, path, "--strata", "stratum"])
    assert "36 clusters in 12 strata" in words(capsys.readouterr().out)
