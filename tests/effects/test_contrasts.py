"""Effects at chosen values and within levels, and pairwise contrasts."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from sklearn import compose, pipeline, preprocessing, tree

import pbnstats as pb

from ..helpers import ROOT, close

ROWS = pd.read_csv(ROOT / "tests/reference/survey_rows.csv")
EMMEANS = pd.read_csv(ROOT / "tests/reference/contrasts.csv")


@pytest.fixture(scope="module")
def res():
    return pb.pn("y ~ g * a + s", ROWS, alpha=0, cov_type="sandwich")


def test_effects_at_a_value_are_those_of_statsmodels():
    ours = pb.pn("y ~ a + s", ROWS, alpha=0, cov_type="sandwich")
    theirs = smf.logit("y ~ a + s", ROWS).fit(disp=0)
    theirs._results.cov_params_default = ours.cov_params().to_numpy()
    both = ours.get_margeff(at={"a": [-1, 2]})
    for value in -1, 2:
        expected = theirs.get_margeff(atexog={1: value})
        found = ours.get_margeff(at={"a": value})
        close(found.margeff, expected.margeff)
        close(found.margeff_se, expected.margeff_se, rtol=1e-4)
        close(both.summary_frame().loc[value], found.summary_frame(), atol=0)


def test_effects_within_levels_are_those_of_the_closed_form(res):
    theirs = smf.logit("y ~ g * a + s", ROWS).fit(disp=0)
    slopes = theirs.params["a"] + ROWS["g"].map(lambda g: theirs.params.get(f"g[T.{g}]:a", 0))
    for at, rows in ("overall", ROWS), ({"s": 2}, ROWS.assign(s=2)):
        p = theirs.predict(rows)
        expected = (slopes * p * (1 - p)).groupby(ROWS["g"]).mean()
        close(res.get_margeff(at, by="g").margeff.xs("a", level=1), expected)
    found = res.get_margeff(by="g")
    close(found.margeff_se["v"], res.get_margeff(ROWS[ROWS["g"] == "v"]).margeff_se)
    close(res.get_margeff(ROWS, by="g").margeff, found.margeff)
    assert "g = w: a" in found.summary().as_text()
    mean = ROWS[ROWS["g"] == "w"][["a", "s"]].mean().to_dict() | {"g": "w"}
    close(res.get_margeff("mean", by="g").margeff["w"], res.get_margeff(mean).margeff)


def test_by_takes_columns_that_are_not_in_the_model():
    rows = ROWS.assign(half=ROWS["cluster"] > 20)
    res = pb.pn("y ~ a", rows, n_boot=0)
    found = res.get_margeff(by=["half", "g"]).margeff
    some = rows[rows["half"] & (rows["g"] == "u")]
    close(found[True, "u", "a"], res.get_margeff(some).margeff["a"])


@pytest.mark.parametrize(("which", "at"), [("linear", {"a": 1}), ("prob", "overall")])
def test_contrasts_are_those_of_emmeans(res, which, at):
    expected = EMMEANS[EMMEANS["which"] == which]
    for adjust in "holm", "tukey":
        found = res.pairwise("g", at=at, which=which, adjust=adjust)
        assert (found["first"] + " - " + found["second"]).tolist() == expected["contrast"].tolist()
        close(found["difference"], expected["estimate"])
        close(found["std.error"], expected["SE"], rtol=5e-3)
        close(found["p.adjusted"], expected[adjust], rtol=0.05)
    assert "p.adjusted" not in res.pairwise("g", adjust=None)


def test_contrasts_at_several_values_are_adjusted_within_each(res):
    found = res.pairwise("g", at={"a": [0, 1]})
    alone = res.pairwise("g", at={"a": 1})
    pd.testing.assert_frame_equal(found[found["a"] == 1].iloc[:, 1:].reset_index(drop=True), alone)


@pytest.mark.parametrize("raw", [False, True])
def test_trees_have_the_true_effects_and_show_the_interaction(raw):
    rng = np.random.default_rng(0)
    n = 20_000
    rows = pd.DataFrame({"x": rng.random(n), "b": rng.integers(0, 2, n)})
    rows["g"] = rng.choice(["u", "v"], n)
    rows["y"] = 1 * (rng.random(n) < rows.eval("0.1 + 0.2 * b + 0.5 * x * (g == 'v')"))
    model = tree.DecisionTreeClassifier(min_samples_leaf=300)
    if raw:
        coded = (preprocessing.OneHotEncoder(), ["g"]), ("passthrough", ["x", "b"])
        model = pipeline.make_pipeline(compose.make_column_transformer(*coded), model)
    res = pb.pn("y ~ x + b + g", rows, model=model)
    found = res.get_margeff(by="g")
    close(found.margeff["u"][["x", "b", "g[T.v]"]], [0, 0.2, 0.25], atol=0.07)
    close(found.margeff["v"][["x", "b"]], [0.5, 0.2], atol=0.07)
    close(res.pairwise("g", at={"x": 0.8})["difference"], -0.4, atol=0.06)
    assert list(found.summary_frame()) == ["estimate"]
    with pytest.raises(ValueError, match="no standard errors"):
        found.conf_int()
    flat, steep = (line.get_ydata() for line in res.plot_effect("x", by="g").lines[:2])
    assert np.ptp(flat) < 0.15 < 0.35 < np.ptp(steep)


def test_the_curves_of_an_interaction_are_the_predictions(res):
    ax = res.plot_effect("a", by="g")
    assert [text.get_text() for text in ax.get_legend().texts] == ["g = u", "g = v", "g = w"]
    median = ROWS["s"].quantile(0.5, interpolation="lower")
    for line, level in zip(ax.lines, "uvw", strict=False):
        x, y = line.get_data()
        close(y, res.predict(pd.DataFrame({"a": x, "g": level, "s": median})))
    assert len(res.plot_effect("g", by="a").collections) == 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda res: res.get_margeff(at={"age": 30}), "Unknown variable 'age'"),
        (lambda res: res.get_margeff(at={"g": "z"}), "a level that the fit has not seen"),
        (lambda res: res.get_margeff(at={"a": np.nan}), "no value for 'a'"),
        (lambda res: res.get_margeff(at={"g": "u"}, by="g"), "both at and by"),
        (lambda res: res.get_margeff(by="a"), "give a few values"),
        (lambda res: res.get_margeff(by="sex"), "'sex' is not in"),
        (lambda res: res.pairwise("a"), "no levels to compare"),
        (lambda res: res.pairwise("g", adjust="tukee"), "Did you mean 'tukey'"),
        (lambda res: res.plot_effect("a", by="a"), "a different variable"),
    ],
)
def test_a_wrong_request_is_refused(res, call, message):
    with pytest.raises(ValueError, match=message):
        call(res)
