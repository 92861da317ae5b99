"""Tables of counts: cbind(cases, controls) on the left side."""

import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.api as sm

import pbnstats as pb

from ..helpers import close

FORMULA = "cbind(cases, controls) ~ dose + sex"


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"dose": np.tile(np.linspace(0, 3, 15), 2), "sex": ["f"] * 15 + ["m"] * 15}
    )
    table["n"] = rng.integers(5, 40, 30)
    table["cases"] = rng.binomial(table["n"], 1 / (1 + np.exp(3 - 2 * table["dose"])))
    table["controls"] = table["n"] - table["cases"]
    return table.assign(site=np.arange(30) % 10, times=rng.integers(1, 4, 30)).set_axis(
        range(5, 35)
    )


def in_long_form(table):
    both = [table.assign(y=1, count=table["cases"]), table.assign(y=0, count=table["controls"])]
    return pd.concat(both).sort_index(kind="stable").query("count > 0")


@pytest.mark.parametrize(
    "left", ["cbind(cases, controls)", "cbind(cases, n - cases)", "cbind(cases / n * n, controls)"]
)
def test_it_is_the_binomial_glm(table, left):
    x = patsy.dmatrix("dose + sex", table, return_type="dataframe")
    expected = sm.GLM(table[["cases", "controls"]], x, sm.families.Binomial()).fit()
    res = pb.pn(f"{left} ~ dose + sex", table, alpha=0, cov_type="sandwich")
    close(res.params, expected.params)
    close(res.bse, expected.bse, rtol=0.15)
    assert res.nobs == table["n"].sum()
    assert res.predict().index.equals(table.index)
    close(res.predict(), expected.predict())


@pytest.mark.parametrize("options", [{}, {"groups": "site"}, {"unseen": "anywhere"}])
def test_it_is_the_long_form_with_weights(table, options):
    options = {"prior": 0.4, "n_boot": 20, **options}
    res = pb.pbn(FORMULA, table, weights="times", **options)
    long = in_long_form(table).eval("count = count * times")
    expected = pb.pbn("y ~ dose + sex", long, weights="count", **options)
    close(res.params, expected.params)
    close(res.bse, expected.bse)
    close(res.get_margeff().margeff, expected.get_margeff().margeff)
    shares = (each.sensitivity(prior=[0.3], n_boot=0).table["positive"] for each in (res, expected))
    close(*shares)


def test_rows_are_counted_and_returned_as_the_table_has_them(table):
    table = table.astype({"cases": float})
    table.loc[5, "cases"] = np.nan
    table.loc[6, ["cases", "controls"]] = 0
    res = pb.pbn("cbind(cases, controls) ~ . - n - site - times", table, prior=0.4, n_boot=5)
    text = " ".join(str(res.summary()).split())
    assert f"Positives: {table['cases'].sum():.0f} (cases)" in text
    assert "Rows dropped: 2" in text
    for found in res.augment(), res.sigma, res.get_prediction().summary_frame():
        assert found.index.equals(table.index[2:])
    close(res.augment()[".prob"], res.predict(table)[2:])


def test_knots_are_placed_by_the_tables_rows_as_in_r(table):
    table.loc[table["dose"] < 1, "controls"] *= 10
    res = pb.pn("cbind(cases, controls) ~ ns(dose, 2)", table)
    middle = table["dose"].median()
    close(res.params, pb.pn("cbind(cases, controls) ~ ns(dose, knots=middle)", table).params)
    assert middle != np.median(table["dose"].repeat(table["cases"] + table["controls"]))


def test_it_is_saved_and_updated(table, tmp_path):
    res = pb.pubn(FORMULA, table, unlabeled=table[["dose", "sex"]], prior=0.4, rho=0.3, n_boot=5)
    assert res.nobs == table["n"].sum() + len(table)
    res.save(tmp_path / "fit.pbn", data=True)
    loaded = pb.load(tmp_path / "fit.pbn")
    assert str(loaded.summary(verbose=True)) == str(res.summary(verbose=True))
    assert loaded.predict().equals(res.predict())
    close(loaded.update(". ~ . - sex").params, res.update("cbind(cases, controls) ~ dose").params)


@pytest.mark.parametrize(
    ("left", "message"),
    [
        ("cbind(cases, controls - 9)", "not a whole number ≥ 0"),
        ("cbind(cases / n, controls)", "not a whole number ≥ 0"),
        ("cbind(cases, sex)", "not a number"),
        ("cbind(cases)", "two counts"),
        ("cases / n", r"cbind\(cases, controls\)"),
    ],
)
def test_bad_counts(table, left, message):
    with pytest.raises(ValueError, match=message):
        pb.pn(f"{left} ~ dose", table)


def test_counts_are_never_taken_for_labels(table):
    res = pb.pn(FORMULA, table, n_boot=0)
    with pytest.raises(ValueError, match="Expand it to one row per observation"):
        res.pu_metrics(table)
    with pytest.raises(ValueError, match="gives counts"):
        pb.pconf(FORMULA, table)
