"""A range for the prior or ρ: every interval and p value against separate fits, and the truth."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import pbnstats as pb
from pbnstats._cli.main import main
from pbnstats._inference import union
from pbnstats.estimators import PbNClassifier
from tests.helpers import FORMULA, close, codes, family, fit, note_text, simulate, words

RANGE = (0.3, 0.55)
GRID = np.linspace(*RANGE, 7)
WITH_FACTOR = "label ~ x1 + x2 + g"
ROWS = pd.DataFrame({"x1": [-1.0, 0.5], "x2": [0.0, 1.0], "g": ["a", "c"]})


@pytest.fixture(scope="module")
def data():
    return simulate(0, 250, 200)


@pytest.fixture(scope="module")
def ranged(data):
    return fit(data, WITH_FACTOR, prior=RANGE, n_boot=60)


@pytest.fixture(scope="module")
def separate(data):
    return [fit(data, WITH_FACTOR, prior=prior, n_boot=60) for prior in GRID]


def assert_union(found, parts, share=0.02):
    """Assert that the limits are the outermost of the parts', within a share of the width."""
    parts = np.array(parts, dtype=float)
    whole = np.column_stack([parts[:, :, 0].min(axis=0), parts[:, :, 1].max(axis=0)])
    close((np.asarray(found) - whole) / np.diff(whole), 0, atol=share)


LIMITS = {
    "coefficients": lambda res: res.conf_int(0.1),
    "percentiles": lambda res: res.conf_int(method="percentile"),
    "odds ratios": lambda res: res.odds_ratios()[["conf.low", "conf.high"]],
    "t_test": lambda res: res.t_test("Intercept + x1 = 0, x1 = x2").conf_int(),
    "predictions": lambda res: res.get_prediction(ROWS).conf_int(),
    "effects": lambda res: res.get_margeff(by="g").conf_int(),
    "contrasts": lambda res: res.pairwise("g")[["conf.low", "conf.high"]],
}
P_VALUES = {
    "coefficients": lambda res: res.pvalues.drop("Intercept"),
    "anova": lambda res: res.anova()["p.value"],
    "joint": lambda res: res.wald_test("x1 = -0.8, x2 = -0.8").pvalue,
    "effects": lambda res: res.get_margeff().pvalues,
    "adjusted": lambda res: res.pairwise("g")["p.adjusted"],
}


@pytest.mark.parametrize("limits", LIMITS.values(), ids=LIMITS)
def test_an_interval_is_the_union_of_those_of_separate_fits(ranged, separate, limits):
    assert_union(limits(ranged), list(map(limits, separate)))


@pytest.mark.parametrize("p_values", P_VALUES.values(), ids=P_VALUES)
def test_a_p_value_is_the_largest_of_separate_fits(ranged, separate, p_values):
    close(p_values(ranged), np.max(list(map(p_values, separate)), axis=0), atol=0.02)


def test_the_fit_is_that_at_the_midpoint(ranged, separate):
    middle = separate[len(GRID) // 2]
    close(ranged.params, middle.params)
    close(ranged.bse, middle.bse)
    assert (ranged.prior, ranged.prior_range) == (pytest.approx(0.425), RANGE)
    assert middle.prior_range is None


def test_a_value_between_the_fits_is_not_rejected():
    rows = simulate(1, 20_000, 20_000)
    res = pb.pn(FORMULA, rows, prior=(0.1, 0.9), cov_type="sandwich")
    between = res.update(prior=0.25).params
    assert res.t_test(f"Intercept = {between.iloc[0]}").pvalue == 1
    assert res.wald_test(f"Intercept = {between.iloc[0]}").pvalue == pytest.approx(1)
    assert res.wald_test((np.eye(3), between.to_numpy())).pvalue > 0.5
    assert res.wald_test((np.eye(3), between.to_numpy() + 0.2)).pvalue < 1e-6


@pytest.mark.parametrize("seed", range(20))
def test_the_least_statistic_is_the_distance_to_the_hull(seed):
    rng = np.random.default_rng(seed)
    corners = rng.normal(size=(3, 2)) + rng.normal(size=2)
    inside = rng.dirichlet(np.full(3, 0.3), 200_000) @ corners
    found = union.least_statistic(corners, (corners**2).sum(axis=1))
    close(found, (inside**2).sum(axis=1).min(), atol=0.002)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["pn", "pbn", "pu", "upu", "nnpu", "pubn"])
def test_every_method_takes_a_range(method):
    make, rows, _ = family(method)
    options = {"n_boot": 40} | ({"tau": 0.7} if method == "pubn" else {})
    priors = np.linspace(0.3, 0.42, 5)
    parts = [make(rows, prior=prior, **options).conf_int() for prior in priors]
    assert_union(make(rows, prior=(0.3, 0.42), **options).conf_int(), parts, share=0.05)


@pytest.mark.slow
def test_ranges_for_both_hold_at_every_corner(data):
    options = {"phi": 0.2, "k": 2, "n_boot": 40}
    res = fit(data, prior=RANGE, rho=(0, 0.6), **options)
    parts = [
        fit(data, prior=prior, rho=min(rho, 1 - prior), **options).conf_int()
        for prior in GRID[::3]
        for rho in (0, 0.3, 0.6)
    ]
    assert_union(res.conf_int(), parts)
    assert res.rho_range == (0, 0.6)


def test_profile_limits_hold_over_the_range():
    rows = simulate(2, 60, 60, distance=3.5)
    res = pb.pn(FORMULA, rows, prior=RANGE)
    assert "Firth's penalty" in str(res.summary(verbose=True))
    assert_union(res.conf_int(), [res.update(prior=prior).conf_int() for prior in GRID[::2]])


def test_a_likelihood_ratio_test_has_the_largest_p_value():
    rows = pb.datasets.make_pu(distance=1.5)

    def p_value(prior):
        full = pb.pu(FORMULA, rows, prior=prior, n_boot=0)
        return full.compare_lr_test(full.update(". ~ . - x2")).pvalue

    close(p_value((0.25, 0.45)), max(map(p_value, np.linspace(0.25, 0.45, 5))), atol=0.02)


def test_no_interval_is_given_if_part_of_the_range_has_none():
    rows = pb.datasets.make_pu(distance=1.5, prior=0.3)
    assert pb.upu(FORMULA, rows, prior=0.35, n_boot=20).conf_int().notna().all(axis=None)
    res = pb.upu(FORMULA, rows, prior=(0.05, 0.65), n_boot=20)
    assert res.conf_int().isna().all(axis=None)
    assert res.pvalues.isna().all()
    with pytest.warns(pb.FitWarning, match="prior = 0.65"):
        assert np.isnan(res.wald_test("x1 = 0, x2 = 0").pvalue)
    assert res.get_margeff().conf_int().isna().all(axis=None)
    assert "prior = 0.65" in note_text(res, "withheld-in-range")


@pytest.mark.slow
@pytest.mark.parametrize("prior", [0.1, 0.17, 0.3])
def test_intervals_cover_the_truth_at_either_end_or_inside(prior):
    truth = [logit(prior) + 1.125, -1.5 / np.sqrt(2), -1.5 / np.sqrt(2)]
    held = []
    for seed in range(150):
        res = pb.pn(FORMULA, simulate(seed, 400, 400), prior=(0.1, 0.3), cov_type="sandwich")
        ends = res.conf_int()
        held.append((ends[0] < truth) & (truth < ends[1]))
    assert np.mean(held, axis=0).min() >= 0.93


def _at_ratio_one(bounds):
    """Return the false-positive rate, and the two bounds on the precision."""
    rows = bounds.table.query("ratio == 1").set_index("term")
    return rows.loc["fpr", "lower"], *rows.loc["precision", ["lower", "upper"]]


@pytest.mark.slow
def test_bounds_hold_over_the_range(data):
    found = fit(data, prior=RANGE, rho=(0.1, 0.4), n_boot=0).bounds([1, 2])
    parts = [
        fit(data, prior=p, rho=r, n_boot=0).bounds([1, 2]) for p in GRID[::3] for r in (0.1, 0.4)
    ]
    # The rates differ from the parts', each of which has a rule of its own.
    terms = found.table["term"].isin(["Intercept", "x1", "x2"])
    for columns in ["lower", "upper"], ["conf.low", "conf.high"]:
        assert_union(
            found.table.loc[terms, columns][3:], [p.table.loc[terms, columns][3:] for p in parts]
        )
    recall, (fpr, lowest, highest) = 1 - found._rates.fnr.value, _at_ratio_one(found)
    close([lowest, highest], [p * recall / (p * recall + (1 - p) * fpr) for p in RANGE])
    assert_union(found.conf_int(), [part.conf_int() for part in parts])
    close(found.breakdown[1:], np.min([part.breakdown[1:] for part in parts], axis=0), rtol=0.01)


def test_a_rho_of_zero_gives_the_worst_bounds_and_a_fit(data):
    close(fit(data, rho=0).bounds(2).conf_int(), fit(data).bounds(2).conf_int())
    close(fit(data, rho=0, phi=0.1).params, fit(data, rho=1e-9, phi=0.1).params, atol=1e-4)


@pytest.mark.parametrize("cross_validated", [False, True])
def test_a_model_without_standard_errors_has_ranges_in_evaluate(data, cross_validated):
    from sklearn.linear_model import LogisticRegression

    res = pb.pn(FORMULA, data, prior=RANGE, model=LogisticRegression())
    test = None if cross_validated else simulate(1, 300, 300)
    columns = ["conf.low", "conf.high"]
    parts = [res.evaluate(test, prior=prior).table[columns] for prior in GRID]
    assert_union(res.evaluate(test).table[columns], parts)
    parts = [
        res.importance(test, metric="brier", prior=p).table.loc[["x1"], columns] for p in RANGE
    ]
    assert_union(res.importance(test, metric="brier").table.loc[["x1"], columns], parts, share=0.2)


def test_the_summary_shows_the_range_and_its_share_of_the_width(ranged, separate):
    text = words(ranged.summary())
    assert "0.425 (given; range 0.3 to 0.55)" in text
    own, whole = (np.diff(res.conf_int())[0, 0] for res in (separate[3], ranged))
    assert f"{ranged.conf_int().iloc[0, 1]:.4f} {1 - own / whole:.0%} " in text
    assert "over-range" in codes(ranged)


@pytest.mark.parametrize("with_rows", [True, False])
def test_a_saved_file_keeps_the_range(ranged, data, tmp_path, with_rows):
    ranged.save(tmp_path / "fit.pbn", data=with_rows)
    loaded = pb.load(tmp_path / "fit.pbn")
    assert str(loaded.summary(verbose=True)) == str(ranged.summary(verbose=True))
    close(LIMITS["predictions"](loaded), LIMITS["predictions"](ranged))
    close(loaded.update(data=data).conf_int(), ranged.conf_int())
    test = simulate(1)
    close(loaded.evaluate(test).table, ranged.evaluate(test).table)


def test_the_command_and_the_estimators_take_a_range(ranged, data, tmp_path, capsys):
    path = str(tmp_path / "rows.csv")
    data.to_csv(path, index=False)
    main(
        ["fit", "--prior", "0.3", "0.55", WITH_FACTOR, path, "--rho", "0", "0.2", "--n-boot", "60"]
    )
    text = words(capsys.readouterr().out)
    assert "rho = 0.1 of the population (given; range 0 to 0.2)" in text
    assert f"{ranged.conf_int().iloc[0, 0]:.4f}" in text
    model = PbNClassifier(prior=RANGE).fit(data[["x1", "x2"]], data["label"])
    assert model.results_.prior_range == RANGE


def test_the_report_and_the_sensitivity_take_a_range(data, tmp_path):
    res = fit(data, prior=RANGE, cov_type="sandwich")
    found = res.sensitivity(prior=[0.2]).coefficients.query("value > 0.3")
    close(found[["conf.low", "conf.high"]], res.update(prior=0.425).conf_int())
    res.report(tmp_path / "fit.html", sensitivity=False, bounds=False)
    assert "hold for any prior from 0.3 to 0.55" in (tmp_path / "fit.html").read_text(
        encoding="utf-8"
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": (0.5, 0.3)}, "lower value first"),
        ({"prior": (0.1, 0.2, 0.3)}, "a number, or a range"),
        ({"prior": (0, 0.3)}, "between 0 and 1"),
        ({"prior": (20, 30)}, "not a percentage"),
        ({"prior": (0.2, np.nan)}, "between 0 and 1"),
        ({"prior": (0.2, 0.7), "rho": 0.4}, "at most 1 - prior"),
        ({"rho": (0.1, 0.6)}, "at most 1 - prior"),
    ],
)
def test_a_bad_range_is_refused(data, options, message):
    with pytest.raises(ValueError, match=message):
        fit(data, **options)


# Margins.


def selected(seed, level, n=400):
    """Return positives, and negatives that are seen more often at a low x1. The slope is 1."""
    rng = np.random.default_rng(seed)
    negatives = rng.normal(size=(80 * n, 2))
    seen = negatives[rng.random(len(negatives)) < expit(level - negatives[:, 0])][:n]
    x = np.vstack([rng.normal([1, 0], size=(n, 2)), seen])
    return pd.DataFrame(x, columns=["x1", "x2"]).assign(label=np.repeat([1, 0], n))


MARGINS = {"prior": 0.3, "margins": {"x1": 0.3, "x2": 0.0}, "cov_type": "sandwich"}


def test_margins_without_rho_are_raked_at_zero_and_hold_over_a_range():
    rows = selected(0, 0.5)
    res = fit(rows, **MARGINS)
    assert res.rho == 0
    close(res.rho_range, [0, 0.75 * 0.7])
    close(res.params, fit(rows, rho=0, **MARGINS).params)
    parts = [fit(rows, rho=rho, **MARGINS).conf_int() for rho in np.linspace(0, 0.525, 8)]
    assert_union(res.conf_int(), parts)
    assert "rho-unknown" in codes(res)
    assert "rho-unknown" not in codes(res.update(rho=(0.1, 0.2)))


def test_a_range_ends_where_the_margins_cannot_be_met():
    rows = selected(0, -4)
    res = fit(rows, **MARGINS)
    highest = res.rho_range[1]
    assert 0.2 < highest < 0.525
    assert res.conf_int().notna().all(axis=None)
    with pytest.raises(ValueError, match="cannot be met"):
        fit(rows, rho=0.52, **MARGINS)


def test_margins_that_are_hard_to_meet_still_have_intervals():
    rows = selected(0, -4, 150)
    assert fit(rows, **MARGINS | {"margins": {"x1": 0.6}}).conf_int().notna().all(axis=None)
    with pytest.warns(pb.FitWarning, match="A few negatives carry the weights"):
        given = fit(rows, rho=(0, 0.7), **MARGINS | {"margins": {"x1": 1.0}})
    assert given.rho_range[1] < 0.35
    close(given.rho, given.rho_range[1] / 2, atol=0.01)


@pytest.mark.slow
def test_a_limit_may_peak_inside_a_wide_range():
    rows = pb.datasets.make_pu(distance=1.5, prior=0.5, n_positive=600)
    res = pb.pu(FORMULA, rows, prior=(0.02, 0.55), cov_type="sandwich")
    assert_union(
        res.conf_int(), [res.update(prior=p).conf_int() for p in np.linspace(0.02, 0.55, 15)]
    )


@pytest.mark.slow
@pytest.mark.parametrize("level", [-4.4, -1, 0.5], ids=["2%", "30%", "60%"])
def test_margins_without_rho_cover_the_slope_whatever_share_is_seen(level):
    held = []
    for seed in range(100):
        low, high = fit(selected(seed, level, 1000), **MARGINS).conf_int().loc["x1"]
        held.append(low < 1 < high)
    assert np.mean(held) >= 0.93
