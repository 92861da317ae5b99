"""`contrast`, `bounds(contrast=)` and the plot of odds ratios."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier

import pbnstats as pb
from tests.helpers import METHODS, ROOT, close, codes, family, fit, simulate, words

REFERENCE = ROOT / "tests" / "reference"
SCALES = ["odds_ratio", "risk_ratio", "risk_difference"]
NUMBERS = ["estimate", "conf.low", "conf.high"]
CASES = {
    "spline": ({"a": (-1, 2)}, {}),
    "factor": ({"g": ("v", "w")}, {}),
    "by": ({"s": (0.5, 2)}, {"by": "g"}),
    "at": ({"a": (-1, 2)}, {"at": {"s": 1.5}}),
    "both": ({"a": (-1, 2), "g": ("u", "w")}, {}),
    "emmeans": ({"a": (-1, 2)}, {"at": {"s": 1.5, "g": "u"}}),
}


@pytest.fixture(scope="module")
def survey():
    rows = pd.read_csv(REFERENCE / "survey_rows.csv")
    return pb.pn("y ~ ns(a, 3) + g * log(s) + a:s", rows, alpha=0, cov_type="sandwich")


@pytest.fixture(scope="module")
def rows():
    return simulate(0, 300, 300)


@pytest.fixture(scope="module")
def res(rows):
    return fit(rows, "label ~ x1 + x2 + g")


def test_contrasts_equal_those_of_marginaleffects_and_emmeans(survey):
    reference = pd.read_csv(REFERENCE / "odds_ratios.csv").groupby(["case", "scale"])
    assert reference.ngroups == 16
    for (case, scale), expected in reference:
        values, options = CASES[case]
        found = survey.contrast(values, scale=scale, **options)
        close(found[NUMBERS], expected[NUMBERS], atol=1e-4)
        close(np.log(found["p.value"]), np.log(expected["p.value"]), rtol=1e-3)


def test_a_unit_of_a_linear_term_has_the_odds_ratio_of_its_coefficient(res):
    found = res.contrast({"x1": (0, 1)}, alpha=0.1)
    close(found.iloc[0, 1:], res.odds_ratios(0.1).loc["x1"], rtol=1e-9)
    assert found["contrast"].item() == "x1 1 vs 0"


def test_a_sparse_level_has_the_profile_interval_of_its_coefficient(rows):
    sparse = rows.assign(g=np.where(np.arange(600) < 6, "rare", "common"))
    res = pb.pn("label ~ x1 + g", sparse, prior=0.3)
    assert "firth" in codes(res)
    close(res.contrast({"g": ("common", "rare")}).iloc[0, 1:], res.odds_ratios().iloc[1], rtol=1e-9)
    reversed_ends = res.contrast({"g": ("rare", "common")})[["conf.high", "conf.low"]]
    close(1 / reversed_ends.iloc[0], res.odds_ratios().iloc[1, 1:3], rtol=1e-9)


def test_a_risk_difference_between_levels_is_that_of_pairwise(res):
    found = res.contrast({"g": ("b", "a")}, scale="risk_difference")
    close(found[NUMBERS].iloc[0], res.pairwise("g").loc[0, ["difference", *NUMBERS[1:]]])


def test_risks_are_those_of_the_population_and_not_of_the_case_control_sample():
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"z": rng.normal(size=400_000), "x": rng.integers(2, size=400_000)})
    people["y"] = rng.random(len(people)) < expit(-4 + people["x"] + 1.5 * people["z"])
    risks = [expit(-4 + x + 1.5 * people["z"]).mean() for x in (0, 1)]
    sample = people.groupby("y").sample(5000, random_state=0)
    res = pb.pn("y ~ x + z", sample, prior=people["y"].mean(), cov_type="sandwich")
    truths = np.e, risks[1] / risks[0], risks[1] - risks[0]
    for scale, truth in zip(SCALES, truths, strict=True):
        found = res.contrast({"x": (0, 1)}, scale=scale).iloc[0]
        assert found["conf.low"] < truth < found["conf.high"] < 1.4 * found["conf.low"]


@pytest.mark.parametrize("scale", SCALES)
def test_an_interval_is_the_union_over_ranges_of_the_prior_and_rho(rows, scale):
    options = {"margins": {"x1": 0.6}, "cov_type": "sandwich"}
    asked = {"values": {"x1": (0, 1)}, "scale": scale}
    formula = "label ~ x1 * x2"
    ranged = fit(rows, formula, prior=(0.4, 0.5), rho=(0.05, 0.3), **options).contrast(**asked)
    corners = pd.concat(
        fit(rows, formula, prior=prior, rho=rho, **options).contrast(**asked)
        for prior in (0.4, 0.5)
        for rho in (0.05, 0.3)
    )
    close(ranged["conf.low"], corners["conf.low"].min())
    close(ranged["conf.high"], corners["conf.high"].max())
    close(ranged["p.value"], corners["p.value"].max(), rtol=1e-4)


@pytest.mark.parametrize("prior", [0.5, (0.4, 0.6)])
def test_the_floor_on_phi_does_not_move_the_risks(prior):
    # The classes are 4 SD apart, so the true log-odds are 4 * (2 - x1).
    rows = simulate(0, 5000, 5000, columns=1, distance=4)
    res = pb.pbn("label ~ x1", rows, prior=prior, cov_type="sandwich")
    assert res.intercept_shift < -1
    plain = pb.pn("label ~ x1", rows, prior=prior, cov_type="sandwich")
    truths = expit(2) / expit(-2), expit(2) - expit(-2)
    for scale, truth in zip(SCALES[1:], truths, strict=True):
        found = res.contrast({"x1": (2.5, 1.5)}, scale=scale)
        assert found["conf.low"].item() < truth < found["conf.high"].item()
        close(found[NUMBERS], plain.contrast({"x1": (2.5, 1.5)}, scale=scale)[NUMBERS])


def test_another_prior_changes_the_risks_and_not_the_odds_ratio(res):
    rare = res.with_prior((0.001, 0.002))
    odds = res.contrast({"x1": (0, 1)})
    close(rare.contrast({"x1": (0, 1)})[NUMBERS], odds[NUMBERS])
    close(
        rare.contrast({"x1": (0, 1)}, scale="risk_ratio")["estimate"], odds["estimate"], rtol=0.02
    )


def test_an_offset_adds_its_own_change(rows):
    res = pb.pn("label ~ x1 + offset(x1 / 2)", rows, cov_type="sandwich")
    plain = pb.pn("label ~ x1", rows, cov_type="sandwich")
    close(*(each.contrast({"x1": (0, 2)}).iloc[0, 1:] for each in (res, plain)), rtol=1e-5)


@pytest.mark.parametrize("model", ["rbf", GradientBoostingClassifier(n_estimators=10)])
def test_other_models_compare_their_mean_predictions(rows, model):
    res = pb.pn("label ~ x1 + x2", rows, model=model, n_boot=20 if model == "rbf" else 200)
    ends = [rows.assign(x1=value) for value in (0, 1)]
    scores, risks = ([res.predict(x, which).mean() for x in ends] for which in ("linear", "prob"))
    expected = np.exp(scores[1] - scores[0]), risks[1] / risks[0], risks[1] - risks[0]
    found = pd.concat(res.contrast({"x1": (0, 1)}, scale=scale) for scale in SCALES)
    close(found["estimate"], expected)
    assert ("conf.low" in found) == (model == "rbf")


@pytest.mark.parametrize("method", METHODS)
def test_every_method_has_contrasts_and_a_table(method):
    fit, rows, _ = family(method)
    res = fit(rows, loss="logistic", n_boot=20) if method != "pu" else fit(rows, n_boot=20)
    close(res.contrast({"x1": (0, 1)})["estimate"], np.exp(res.params["x1"]))
    assert res.contrast({"x1": (0, 1)}, scale="risk_difference")["estimate"].item() < 0
    assert f"{np.exp(res.params['x1']):.2f}" in res.table(digits=2).as_csv()


def test_a_contrast_that_needs_an_empty_cell_is_not_estimable(rows):
    rows = rows.assign(h=np.where((rows["x2"] > 0.5) & (rows["g"] != "c"), "v", "u"))
    res = pb.pn("label ~ x1 + g * h", rows, cov_type="sandwich")
    for scale in SCALES:
        found = res.contrast({"h": ("u", "v")}, scale=scale, by="g")
        assert found["conf.low"].notna().tolist() == [True, True, False]
        assert "not estimable" in found.attrs["notes"][0]
        assert res.contrast({"h": ("u", "v")}, scale=scale)["estimate"].isna().all()
    with pytest.raises(ValueError, match="not estimable"):
        fit(rows, "label ~ x1 + g * h").bounds(contrast={"h": ("u", "v")})


@pytest.mark.parametrize("scale", SCALES)
def test_a_level_in_one_cluster_has_no_interval(rows, scale):
    site = np.arange(600) % 40
    rows = rows.assign(site=site, g=np.where(site == 0, "one", "many"))
    res = pb.pn("label ~ x1 + g", rows, groups="site", cov_type="sandwich")
    assert res.contrast({"g": ("many", "one")}, scale=scale)["conf.low"].isna().all()
    assert res.contrast({"x1": (0, 1)}, scale=scale)["conf.low"].notna().all()


def test_rows_given_as_at_need_not_have_the_variable(res, rows):
    some = rows[:50]
    found = res.contrast({"x1": (0, 1)}, scale="risk_difference", at=some[["x2", "g"]])
    low, high = (res.predict(some.assign(x1=value)).mean() for value in (0, 1))
    close(found["estimate"], high - low)


def test_extrapolation_is_noted(res):
    extrapolation, *others = res.contrast({"x1": (0, 60)}).attrs["notes"]
    assert "x1 = 60" in extrapolation
    assert res.contrast({"x1": (0, 1)}).attrs["notes"] == others


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ("x1", {}, "is a dict"),
        ({"xx1": (0, 1)}, {}, "Did you mean 'x1'"),
        ({"x1": 1}, {}, "two values of 'x1'"),
        ({"g": "ab"}, {}, "two values of 'g'"),
        ({"x1": (0, 1, 2)}, {}, "two values of 'x1'"),
        ({"x1": (0, np.nan)}, {}, "two values of 'x1'"),
        ({"x1": (0, np.inf)}, {}, "'x1'"),
        ({"x1": (0, "high")}, {}, "'high'"),
        ({"x1": (1, 1)}, {}, "are equal"),
        ({"g": ("a", "z")}, {}, "has not seen"),
        ({"x1": (0, 1)}, {"scale": "odds"}, "odds_ratio"),
        ({"x1": (0, 1)}, {"at": {"x1": 2}}, "both the contrast and at"),
        ({"x1": (0, 1)}, {"alpha": 95}, "alpha"),
    ],
)
def test_bad_arguments_are_named(res, values, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        res.contrast(values, **options)


@pytest.mark.parametrize("term", ["log(x1 + 9)", "cut(x1, [-8, 0, 8])"])
def test_a_value_at_which_a_term_is_undefined_is_refused(rows, term):
    res = pb.pn(f"label ~ {term}", rows, n_boot=0)
    with pytest.raises(ValueError, match="undefined at a value of the contrast 'x1 0 vs -9'"):
        res.contrast({"x1": (-9, 0)})
    with pytest.raises(ValueError, match="undefined at reference=-9"):
        res.plot_effect("x1", reference=-9)


def test_probabilities_of_0_and_1_give_risks_and_no_odds_ratio(rows):
    res = pb.pn("label ~ x1 + x2", rows, model=RandomForestClassifier(10))
    with pytest.raises(ValueError, match="has no odds"):
        res.contrast({"x1": (0, 1)})
    assert 0.3 < res.contrast({"x1": (0, 1)}, scale="risk_ratio")["estimate"].item() < 1


def test_a_loss_without_odds_has_risks_only(rows):
    res = pb.pn("label ~ x1", rows, loss="squared", n_boot=0)
    with pytest.raises(ValueError, match="gives no odds"):
        res.contrast({"x1": (0, 1)})
    with pytest.warns(pb.FitWarning, match="not log-odds"):
        assert res.contrast({"x1": (0, 1)}, scale="risk_ratio")["estimate"].item() < 1


# Bounds.


def test_bounds_on_a_unit_contrast_are_those_of_the_coefficient(res):
    found, whole = res.bounds(3, contrast={"x1": (0, 1)}), res.bounds(3)
    assert found.table["term"].unique().tolist() == ["x1 1 vs 0"]
    close(np.log(found.table.iloc[:, 2:]), whole.table.query("term == 'x1'").iloc[:, 2:], atol=1e-3)
    close(found.breakdown.iloc[0], whole.breakdown.loc["x1"], rtol=0.01)
    close(found.conf_int().iloc[0], found.table.iloc[-1, -2:])
    assert "include 1" in words(found)
    (ax,) = found.plot()
    assert (ax.get_yscale(), ax.get_ylabel()) == ("log", "Odds ratio")


def test_bounds_on_a_spline_hold_the_odds_ratio_of_any_allowed_population(rows):
    formula, values = "label ~ ns(x1, 3) + x2", {"x1": (-0.5, 1.5)}
    res = fit(rows, formula)
    table = res.bounds([1, 2], contrast=values).table
    close(table.loc[0, ["lower", "upper"]], res.contrast(values)["estimate"].item(), rtol=1e-6)
    # A third of the negatives get the ratio 2, and the rest 1/2.
    negatives = rows.query("label == 0")
    spline = pb.pn(formula, rows, n_boot=0)  # sampling weights do not move the knots
    found = []
    for order in negatives["x1"], -negatives["x1"], negatives["x2"]:
        ratios = np.where(order.rank() <= 100, 2, 0.5)
        weights = np.append(np.ones(300), ratios)
        found.append(spline.update(prior=0.5, sampling_weights=weights).contrast(values).iloc[0, 1])
    lower, upper = table.loc[1, ["lower", "upper"]]
    assert lower < min(found) < 3 * lower  # these simple populations are not the worst cases
    assert upper / 3 < max(found) < upper


def test_bounds_on_a_contrast_cover_a_range_and_follow_at(rows):
    asked = {"ratio": [2], "contrast": {"x1": (0, 1)}, "at": {"x2": [0, 1]}}
    found = fit(rows, "label ~ x1 * x2", prior=(0.3, 0.5), rho=(0.1, 0.3)).bounds(**asked)
    assert found.table["term"].tolist() == ["x1 1 vs 0, x2 = 0", "x1 1 vs 0, x2 = 1"]
    assert "contrast-averaged" not in codes(found)
    singles = [fit(rows, "label ~ x1 * x2", prior=each, rho=0.1) for each in (0.3, 0.4, 0.5)]
    tables = [each.bounds(**asked).table for each in singles]
    close(found.table["conf.low"], np.min([each["conf.low"] for each in tables], axis=0))
    close(found.table["upper"], np.max([each["upper"] for each in tables], axis=0))
    assert "contrast-averaged" in codes(singles[0].bounds(2, contrast={"x1": (0, 1)}))


def test_an_average_over_the_unknown_population_has_no_bounds(rows):
    res = fit(rows, "label ~ x1 * x2")
    found = res.bounds([1, 2], contrast={"x1": (0, 1)})
    close(found.table.loc[0, "lower"], res.contrast({"x1": (0, 1)})["estimate"], rtol=1e-6)
    assert found.table.iloc[1, 2:].isna().all()
    assert found.breakdown.isna().all(axis=None)
    assert "at=" in found.conf_int().attrs["notes"][0]
    assert len(found.plot()) == 1
    assert res.bounds([2], contrast={"x1": (0, 1)}, at=rows).table.notna().all(axis=None)


def test_bounds_refuse_what_they_cannot_bound(rows, res):
    with pytest.raises(ValueError, match="only to the bounds on a contrast"):
        res.bounds(at={"x2": 0})
    with pytest.raises(ValueError, match="odds ratio of 1"):
        fit(rows, "label ~ I(x1 > 0)").bounds(contrast={"x1": (1, 2)})
    with pytest.raises(ValueError, match="moves an offset"):
        fit(rows, "label ~ x1 + offset(x2)").bounds(contrast={"x2": (1, 2)})


# The plot.


def test_the_curve_and_its_band_are_the_contrasts_against_the_reference(rows):
    res = fit(rows, "label ~ ns(x1, 3) + x2", prior=(0.2, 0.6))
    ax = res.plot_effect("x1", reference=0.5)
    x, y = ax.lines[0].get_data()
    expected = res.contrast({"x1": (0.5, x[30])})
    close(y[30], expected["estimate"], rtol=1e-9)
    band = ax.collections[0].get_paths()[0].vertices
    close(np.unique(band[band[:, 0] == x[30], 1]), expected[NUMBERS[1:]].iloc[0], rtol=1e-9)
    assert ax.get_yscale() == "log"
    assert ax.get_ylabel() == "Odds ratio against x1 = 0.5, with 95% interval"


def test_each_curve_has_its_own_reference_level(rows):
    res = fit(rows, "label ~ x1 * g")
    marks = res.plot_effect("g", reference="b").lines[0].get_ydata()
    assert marks[1] == 1
    curves = res.plot_effect("x1", reference=0, by="g").lines[:3]
    last = curves[0].get_xdata()[-1]
    close([c.get_ydata()[-1] for c in curves], res.contrast({"x1": (0, last)}, by="g")["estimate"])
    with pytest.raises(ValueError, match="has not seen"):
        res.plot_effect("g", reference="z")
    with pytest.raises(ValueError, match="one value of 'x1'"):
        res.plot_effect("x1", reference=[0, 1])
