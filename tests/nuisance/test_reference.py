"""Margins from a reference sample, against R's survey package and a known population."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import norm, t
from sklearn.base import clone

import pbnstats as pb
from pbnstats import estimators
from pbnstats._cli.main import main

from ..helpers import ROOT, close, codes, note_text, words
from .test_margins import CENSUS, FORMULA, PRIOR, ROWS, SURVEY, TRUTH, people, sample

STRATIFIED = pd.read_csv(ROOT / "tests/reference/strata_rows.csv").eval("a = gaps - 0.7")
EXPECTED = pd.read_csv(ROOT / "tests/reference/reference_sample.csv").set_index("design")
REFERENCES = {
    "plain": STRATIFIED[["a", "g"]],
    "clusters": pb.reference_sample(
        STRATIFIED[["a", "g"]],
        sampling_weights=STRATIFIED.w.to_numpy(),
        groups=10 * STRATIFIED.stratum + STRATIFIED.psu,
    ),
    "strata": pb.reference_sample(
        STRATIFIED[["a", "g", "y", "w", "psu", "stratum"]],
        sampling_weights="w",
        groups="psu",
        strata="stratum",
    ),
}
RHO = np.mean((CENSUS.y == 0) * expit(-0.8 - 0.8 * CENSUS.a))
REFERENCE = CENSUS[["a", "region"]][:300]


def fit(rows=ROWS, formula=FORMULA, **options):
    usual = {"prior": PRIOR, "rho": RHO, "margins": REFERENCE, "cov_type": "sandwich"}
    return pb.pbn(formula, rows, **usual | options)


def as_exact(res):
    """Refit with the reference sample's means and shares as a dict."""
    margins = {}
    for label, value in res.balance["known"].items():
        name, _, level = label.rstrip("]").partition("[")
        margins[name] = margins.get(name, {}) | {level: value} if level else value
    return res.update(margins=margins)


@pytest.mark.parametrize("design", REFERENCES)
def test_the_estimates_and_the_added_variance_are_those_of_r(design):
    res = fit(SURVEY, "y ~ a + s", prior=0.3, rho=0.25, margins=REFERENCES[design])
    exact = as_exact(res)
    expected = EXPECTED.loc[design]
    inflation = (t.ppf(0.975, expected["df"].iloc[0]) / norm.ppf(0.975)) ** 2
    close([*res.balance["known"], *res.params], expected["estimate"])
    close(res.params, exact.params, atol=1e-9)
    variances = *np.diag(res._fit.method.reference.covariance), *(res.bse**2 - exact.bse**2)
    close(variances, inflation * expected["variance"], rtol=1e-5)
    assert (res.update(cov_type="bootstrap", n_boot=400).bse / res.bse).between(0.88, 1.15).all()
    assert "a (61)" in note_text(res, "reference-dropped")


def test_the_summary_describes_the_reference_sample():
    res = fit(SURVEY, "y ~ a", margins=REFERENCES["strata"])
    assert "562 rows in 34 clusters in 12 strata" in words(res.summary())
    assert list(res.balance) == ["known", "before", "after"]


def test_a_plain_frame_has_the_design_that_the_fit_names():
    rows = SURVEY.rename(columns={"cluster": "psu"}).assign(stratum=SURVEY.cluster % 2)
    design = {"sampling_weights": "w", "groups": "psu", "strata": "stratum"}
    res = fit(rows, "y ~ a", margins=STRATIFIED[["a", "g", *design.values()]], **design)
    close(res.bse, res.update(margins=REFERENCES["strata"]).bse)
    assert "table-unweighted" in codes(res.update(margins=REFERENCES["plain"]))


def test_frequency_weights_equal_repeated_rows():
    counts = 1 + np.arange(len(REFERENCE)) % 3
    repeated = fit(margins=REFERENCE.loc[REFERENCE.index.repeat(counts)])
    close(fit(margins=pb.reference_sample(REFERENCE, weights=counts)).bse, repeated.bse)


def test_the_kind_of_each_margin_follows_the_data_and_the_formula():
    def more(rows):
        return rows.assign(k=(rows.b > 1) + 1 * (rows.b > 1.5), high=rows.a > 0)

    res = fit(more(ROWS), "y ~ a + factor(k)", margins=more(CENSUS[:500])[["k", "high", "b"]])
    assert list(res.balance.index) == ["k[0]", "k[1]", "k[2]", "high[False]", "high[True]", "b"]


def test_the_frame_is_copied_and_other_tables_and_arrays_serve():
    frame = CENSUS[["a", "b"]][:300].copy()
    reference, res = pb.reference_sample(frame), fit(margins=frame)
    x = frame.to_numpy().copy()
    frame.loc[:, "a"] = 0.0
    for same in res.update(), fit(margins=reference):
        close(same.bse, res.bse)
    for margins in x, pb.reference_sample(x), pd.DataFrame(x):
        close(fit(ROWS.y.to_numpy(), ROWS[["a", "b"]].to_numpy(), margins=margins).bse, res.bse)
    model = estimators.PbNClassifier(PRIOR, rho=RHO, margins=reference, cov_type="sandwich")
    close(clone(model).fit(ROWS[["a", "b"]], ROWS.y).results_.bse, res.bse)
    polars = pytest.importorskip("polars")
    close(fit(margins=polars.DataFrame(x, ["a", "b"])).bse, res.bse)


def test_rare_levels_that_one_table_lacks_are_pooled():
    def with_level(rows, level):
        return rows.assign(region=rows.region.mask(np.arange(len(rows)) % 100 == 1, level))

    for rows, reference in [
        (with_level(ROWS, "isle"), REFERENCE),
        (ROWS, with_level(REFERENCE, "isle")),
        (with_level(ROWS, "isle"), with_level(REFERENCE, "cape")),
    ]:
        res = fit(rows, margins=reference)
        assert "'isle'" in note_text(res, "reference-levels-pooled")
        close(res.balance["after"], res.balance["known"])
        close(res.params, fit().params, atol=0.05)


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        (REFERENCE.assign(wt=1.0), r"'wt', which data lacks.*sampling_weights='wt'"),
        (REFERENCE.assign(region=REFERENCE.region.str.upper()), "Spell the levels alike"),
        (REFERENCE[REFERENCE.region != "west"], "no row of the reference sample has"),
        (REFERENCE.assign(a=REFERENCE.a + 9), "The reference sample, of 300 rows, may be off"),
        (REFERENCE.assign(a="old"), "correct it in the reference sample"),
        (REFERENCE[:20], "effective sample size of 20"),
        (REFERENCE.assign(a=np.nan), r"size of 0.*missing in: a \(300\)"),
        (CENSUS[["y"]], "no column other than"),
        (pb.reference_sample(REFERENCE, groups=np.arange(300) % 3), "too few clusters"),
        (pb.reference_sample(REFERENCE, strata=np.arange(300) > 0), "In the reference sample"),
    ],
)
def test_bad_reference_samples(reference, message):
    with pytest.raises(ValueError, match=message):
        fit(margins=reference)


def test_a_wrong_design_column_is_refused_at_once():
    with pytest.raises(ValueError, match="'w' is not in the reference sample"):
        pb.reference_sample(REFERENCE, sampling_weights="w")


@pytest.mark.parametrize("options", [{}, {"phi": 0.1}, {"bootstrap": "one-step"}])
def test_the_bootstrap_agrees_with_the_sandwich(options):
    res = fit(sample(n=24_000), margins=CENSUS[["a"]][:4000], **options)
    assert res.bse["a"] > 1.3 * as_exact(res).bse["a"]
    resampled = res.update(cov_type="bootstrap", n_boot=100)
    close(resampled.bse, res.bse, rtol=0.2)
    assert ("one-step" in codes(resampled)) == ("bootstrap" in options)


def test_the_draws_do_not_depend_on_the_workers():
    res = fit(cov_type="bootstrap", n_boot=50)
    close(res.update(n_jobs=2).draws, res.draws, atol=1e-9)


def test_intervals_cover_where_exact_margins_do_not():
    held = []
    for seed in range(100):
        reference = people(np.random.default_rng([1, seed]), 200)[["a"]]
        res = fit(sample(seed, 4000), margins=reference)
        limits = (each.conf_int().loc["a"] for each in (res, as_exact(res)))
        held.append([low < TRUTH[1] < high for low, high in limits])
    with_noise, exact = np.mean(held, axis=0)
    assert with_noise >= 0.9
    assert exact < 0.8


def test_what_follows_a_fit(tmp_path):
    res = fit(prior=(PRIOR - 0.02, PRIOR + 0.02), rho=None, cov_type="bootstrap", n_boot=10)
    assert np.isfinite(res.with_prior(0.1).conf_int()).all(axis=None)
    res.sensitivity(prior=[0.35]).summary()
    res.bounds(2).summary()
    res.report(tmp_path / "report.html")
    assert "reference sample is an independent" in words(
        (tmp_path / "report.html").read_text("utf-8")
    )


def test_cross_validated_intervals_allow_for_the_reference_sample():
    res = fit(sample(n=6000), margins=CENSUS[["a"]][:100])
    wide, narrow = (each.evaluate().table for each in (res, as_exact(res)))
    close(wide["estimate"], narrow["estimate"])
    ratios = (wide["conf.high"] - wide["conf.low"]) / (narrow["conf.high"] - narrow["conf.low"])
    close(ratios["recall"], 1, atol=0.01)
    assert (ratios[["specificity", "auc"]] > 2).all()


@pytest.mark.parametrize("data", [False, True])
@pytest.mark.parametrize("design", ["plain", "clusters"])
def test_saving(tmp_path, design, data):
    res = fit(SURVEY, "y ~ a", margins=REFERENCES[design])
    res.save(tmp_path / "fit.pbn", data=data)
    loaded = pb.load(tmp_path / "fit.pbn")
    assert str(loaded.summary()) == str(res.summary())
    if data:
        close(loaded.update().bse, res.bse)
        close(loaded.evaluate().table, res.evaluate().table)
        return
    with zipfile.ZipFile(tmp_path / "fit.pbn") as archive:
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        assert max(np.load(io.BytesIO(archive.read(name))).size for name in names) < 100
    with pytest.raises(ValueError, match=r"update\(margins=\.\.\.\)"):
        loaded.update(data=SURVEY)
    close(loaded.update(data=SURVEY, margins=REFERENCES[design]).bse, res.bse)


def test_the_command(tmp_path, capsys):
    ROWS.to_csv(tmp_path / "rows.csv", index=False)
    REFERENCE.to_csv(tmp_path / "reference.csv", index=False)
    flags = f"--prior {PRIOR} --rho {RHO} --cov-type sandwich --reference".split()
    main(["fit", FORMULA, str(tmp_path / "rows.csv"), *flags, str(tmp_path / "reference.csv")])
    printed = words(capsys.readouterr().out)
    assert "Reference sample: 300 rows" in printed
    assert f"{fit().bse['a']:.4f}" in printed
