"""Marginal effects, prediction intervals, term tests, updates, sensitivity and the report."""

from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.iolib.summary2 import summary_col

import pbnstats as pb

from ..helpers import FORMULA, METHODS, close, family, fit, note_text, simulate, words


@pytest.fixture(scope="module")
def pair():
    """A PN fit, and statsmodels' fit given our covariance matrix."""
    rows, formula = simulate(0, 600, 400, distance=1), "label ~ g + x1 + x2"
    res, theirs = pb.pn(formula, rows, alpha=0, n_boot=1000), smf.logit(formula, rows).fit(disp=0)
    close(res.bse / theirs.bse, np.ones(5), rtol=0.08)
    theirs = smf.logit(formula, rows).fit(disp=0)  # afresh, since it caches its errors
    theirs._results.normalized_cov_params = res.cov_params().to_numpy()
    return res, theirs, rows


def test_margins_are_those_of_statsmodels(pair):
    res, theirs, rows = pair
    ours, margins = res.get_margeff(), theirs.get_margeff()
    close(ours.margeff[2:], margins.margeff[2:])
    close(ours.margeff_se / margins.margeff_se, np.ones(4), rtol=0.03)
    change = theirs.predict(rows.assign(g="c")) - theirs.predict(rows.assign(g="a"))
    close(ours.margeff["g[T.c]"], change.mean())
    close(res.get_margeff(which="linear").margeff, res.params[1:])
    beyond = res.get_margeff({"x1": 50, "x2": -50, "g": "a"}, "linear")
    close(beyond.margeff, res.params[1:])
    assert ours.conf_int().shape == (4, 2)
    plain = res.update(FORMULA, n_boot=2).get_margeff("mean").margeff
    close(plain, smf.logit(FORMULA, rows).fit(disp=0).get_margeff("mean").margeff)


def test_margins_go_through_interactions_splines_and_jumps(data):
    res = fit(data, "label ~ x1 * g + I(x1^2) + x1:x2", n_boot=5)
    b, p = res.params, res.predict()
    slope = b["x1"] + 2 * b["I(x1 ** 2)"] * data["x1"] + b["x1:x2"] * data["x2"]
    slope += data["g"].map({"a": 0, "b": b["x1:g[T.b]"], "c": b["x1:g[T.c]"]})
    slopes = p * (1 - p) * slope
    close(res.get_margeff(data).margeff["x1"], slopes.mean())
    close(res.get_margeff().margeff["x1"], slopes.groupby(data["label"]).mean().mean())
    res = fit(data.assign(x2=data["x2"].round()), "label ~ bs(x1, df=5) + I(x2 > 0)", n_boot=5)
    step = res.predict(data.assign(x1=data["x1"] + 1e-6)) - res.predict(data)
    close(res.get_margeff(data).margeff["x1"], step.mean() / 1e-6, atol=1e-4)
    assert -1 < res.get_margeff().margeff["x2"] < 0
    assert "'x2'" in note_text(res.get_margeff(), "wide-step")


def test_prediction_intervals_are_those_of_statsmodels(pair):
    res, theirs, rows = pair
    close(
        res.get_prediction(rows).summary_frame(0.1), theirs.get_prediction(rows).summary_frame(0.1)
    )
    gap = res.get_prediction(rows[:3].assign(x1=[0, np.nan, 1e3]).set_axis([7, 7, 2]))
    assert gap.summary_frame().isna().all(axis=1).tolist() == [False, True, False]
    assert list(gap.conf_int().index) == [7, 7, 2]


def test_term_tests_and_odds_ratios_are_those_of_statsmodels(pair):
    res, theirs, _ = pair
    close(res.anova(), theirs.wald_test_terms(scalar=True).table.iloc[1:, [0, 2, 1]], rtol=1e-5)
    close(res.odds_ratios()[["conf.low", "conf.high"]], np.exp(theirs.conf_int()), rtol=1e-6)
    with pytest.raises(ValueError, match="no odds"):
        res.update(loss="squared").odds_ratios()


def test_summary_col_takes_fits(pair):
    res, theirs, rows = pair
    table = summary_col([res, fit(rows, n_boot=20), theirs], stars=True).tables[0]
    assert table.iloc[:, 0].equals(table.iloc[:, 2])


def test_update(data):
    def twice(x):
        return 2 * x

    data["my col"] = data["x2"] ** 2
    res = pb.pbn("label ~ twice(x1) + `my col`", data, prior=0.5, phi=0.2)
    del twice
    data["x1"] = 0.0
    bigger = res.update("~ .:g + x2 - `my col`:g", phi=0.1)
    assert bigger.model.formula == "label ~ twice(x1):g + x2"
    assert bigger.phi == 0.1
    assert res.update().params.equals(res.params)
    assert res.update(data=simulate(1).assign(**{"my col": 1}), calibrate=False).nobs == 210
    assert "Intercept" not in pb.pn("label ~ 0 + x2", data).update(". ~ . + `my col`").params
    with pytest.raises(TypeError, match="Did you mean 'prior'"):
        res.update(priors=0.3)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_every_method_has_all_of_it(method, tmp_path):
    fit, rows, test = family(method)
    res = fit(rows, "{} ~ x1 + x2 + g", n_boot=8, **{"phi": 0.1} if method == "pconf" else {})
    close(res.get_prediction(test).predicted_mean, res.predict(test))
    assert (res.get_margeff().margeff[["x1", "x2"]] < 0).all()
    assert list(res.anova().index) == ["g", "x1", "x2"]
    assert fit(rows, arrays=True).update().params.equals(fit(rows, arrays=True).params)
    for ax in res.plot_effect("g"), res.plot_effect("x1"), res.plot_diagnostics()[0]:
        ax.figure.canvas.draw()
    found = res.sensitivity(n_boot=0)
    assert found.table.query("fitted")["changed"].eq(0).all()
    assert found.table.notna().all(axis=None)
    res.report(tmp_path / "fit.html", sensitivity=found)
    assert (tmp_path / "fit.html").read_text(encoding="utf-8").count("<img") >= 5


def test_sensitivity_is_a_refit_and_finds_the_tipping_point():
    voters = pb.datasets.load_anes()
    res = fit(voters, "vote ~ selfLR + ClinLR + DoleLR", positive="Dole", calibrate=False, k=2)
    found = res.sensitivity(rho=np.linspace(0.02, 0.48, 12), new=voters[:100])
    row = found.table.iloc[3]
    again = res.update(rho=row["value"])
    there = found.coefficients[found.coefficients["value"] == row["value"]]
    close(there[["estimate", "std.error"]], np.column_stack([again.params, again.bse]), rtol=1e-6)
    assert row["positive"] == (again.predict(voters[:100], "class") == "Dole").mean()
    assert "changes sign" in set(found.tipping["change"])
    for point in found.tipping.itertuples():
        z = res.update(rho=point.value).tvalues[point.term]
        assert abs(z) == pytest.approx(0 if point.change == "changes sign" else 1.96, abs=0.15)
    assert "\ntipping point " in str(found)
    with pytest.raises(ValueError, match="does not use phi"):
        res.sensitivity(phi=[0.1])


def test_the_sensitivity_summary_has_ranges_by_default_and_each_refit_if_verbose(data):
    found = fit(data, n_boot=0).sensitivity(prior=[0.2, 0.7])
    brief, full = words(found), words(found.summary(verbose=True))
    low, high = found.table["positive"].agg(["min", "max"])
    assert "prior 0.2 to 0.7" in brief
    assert f"{low:.3f} to {high:.3f} up to {found.table['changed'].max():.3f}" in brief
    assert "prior = 0.7" not in brief
    assert "prior = 0.7" in full
    assert "as prior varies" in brief
    with pytest.raises((TypeError, ValueError), match="verbose"):
        found.summary(verbose="yes")


def test_the_summary_of_effects_says_if_selection_bias_is_not_corrected(data):
    plain = fit(data, n_boot=10)
    assert "Selection bias: not corrected" in words(plain.get_margeff())
    assert "Intervals: normal" in words(plain.get_margeff())
    raked = plain.update(margins={"x1": data["x1"].mean()})
    assert "Selection bias" not in words(raked.get_margeff())
    assert "\nMethod,pbn,pbn (margins)" in pb.summary_col([plain, raked]).as_csv()


def test_the_effective_sample_size_of_equal_weights_is_their_number(data):
    assert (
        "sample size 60 of 210" in pb.pn(FORMULA, data, n_boot=0).plot_diagnostics()[1].get_title()
    )


def test_the_report_is_self_contained_and_keeps_text_as_text(data, tmp_path):
    name, tags = "<script>$x$</script>", []
    res = fit(data.rename(columns={"x1": name}), f"label ~ `{name}` + x2", n_boot=5)
    res.report(tmp_path / "fit.html")
    page, parser = (tmp_path / "fit.html").read_text(encoding="utf-8"), HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(page)
    assert "script" not in dict(tags)
    assert all(a.get("src", a.get("href", "data:")).startswith("data:") for _, a in tags)
    for text in "&lt;script&gt;", "<h2>Assumptions", "k profile", "Diagnostics", "Sensitivity":
        assert text in page
    assert "Bounds" in page
    assert pd.Series([tag for tag, _ in tags]).eq("img").sum() == 15
