"""Bounds, against statsmodels, a general optimiser, closed forms, and known worst cases."""

import itertools
import re

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.optimize import linprog, minimize
from scipy.special import expit
from scipy.stats import norm

import pbnstats as pb
from pbnstats._cli.main import main

from ..helpers import FORMULA, METHODS, close, codes, family, fit, note_text, simulate, words

ENDS = ["lower", "upper", "conf.low", "conf.high"]
RATES = ["fpr", "precision", "accuracy"]
PRIOR = 0.4
RHO = 0.15
#: The share of the negatives that are of the observed kind.
SEEN = RHO / (1 - PRIOR)
ROWS = simulate(0, 200, 150)


def fitted(rows=ROWS, formula=FORMULA, **options):
    return fit(rows, formula, **{"prior": PRIOR, "rho": RHO} | options)


def at(found, ratio):
    return found.table[found.table["ratio"] == ratio].set_index("term")[ENDS]


def row_weights(rows, u=1.0):
    is_positive = rows["label"].to_numpy() == 1
    weights = np.full(len(rows), PRIOR / is_positive.sum())
    weights[~is_positive] = (1 - PRIOR) * (SEEN + (1 - SEEN) * u) / (~is_positive).sum()
    return weights


def logit(x, y, weights):
    coef = np.zeros(x.shape[1])
    for _ in range(12):
        p = expit(x @ coef)
        coef += np.linalg.solve((x.T * weights * p * (1 - p)) @ x, x.T @ (weights * (y - p)))
    return coef


@pytest.fixture(scope="module")
def res():
    return fitted(phi=0.1)


@pytest.fixture(scope="module")
def found(res):
    return res.bounds()


# The coefficients.


@pytest.mark.parametrize("options", [{}, {"phi": 0.05, "k": 2}, {"loss": "squared"}])
def test_at_one_they_are_the_prior_weighted_fit_whatever_the_rule(options):
    rows = ROWS.assign(s=np.exp(ROWS.x2), o=ROWS.x2 / 3)
    x = sm.add_constant(rows[["x1", "s"]])
    glm = sm.GLM(rows.label, x, sm.families.Binomial(), rows.o, var_weights=row_weights(rows))
    table = at(fitted(rows, "label ~ x1 + s", offset="o", **options).bounds(1), 1)
    close(table[["lower", "upper"]][:3].T, [glm.fit().params] * 2)


def test_at_one_the_intervals_are_near_the_sandwichs(found):
    plain = pb.pn(FORMULA, ROWS, prior=PRIOR, alpha=0, cov_type="sandwich").conf_int()
    own = at(found, 1)[:3]
    close(own["conf.high"] - own["conf.low"], plain[1] - plain[0], rtol=0.08)


@pytest.mark.parametrize(("seed", "ratio"), [(0, 1.5), (1, 3), (2, 8)])
@pytest.mark.filterwarnings("ignore:Values in x were outside bounds")  # SLSQP, in older SciPy
def test_they_agree_with_a_general_optimiser(seed, ratio):
    rows = simulate(seed, 40, 14, distance=1)
    rows["x2"] = np.exp((rows.x1 + rows.x2) / 2)
    x, y = sm.add_constant(rows[["x1", "x2"]]).to_numpy(), rows.label.to_numpy()

    def least(j, sign):
        return minimize(
            lambda u: sign * logit(x, y, row_weights(rows, u))[j],
            np.ones(14),
            method="SLSQP",
            bounds=[(1 / ratio, ratio)] * 14,
            constraints={"type": "eq", "fun": lambda u: u.mean() - 1},
            tol=1e-9,
        ).fun

    expected = [[least(j, 1), -least(j, -1)] for j in range(3)]
    close(at(fitted(rows).bounds(ratio), ratio)[["lower", "upper"]][:3], expected, atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_no_allowed_density_leaves_them(found, seed):
    rng = np.random.default_rng(seed)
    x = sm.add_constant(ROWS[["x1", "x2"]]).to_numpy()
    table = at(found, 2)[:3]
    for _ in range(20):
        ranks = np.argsort(
            np.argsort(x[200:] @ rng.normal(size=3) + rng.normal() * x[200:, 1] ** 2)
        )
        coef = logit(x, ROWS.label, row_weights(ROWS, np.where(ranks < 50, 2, 0.5)))
        assert ((table["lower"] <= coef + 1e-6) & (coef - 1e-6 <= table["upper"])).all()


def slope_range(positives, negatives, ratio):
    """Return the ends of a binary input's coefficient, from its share in each group."""
    least = max(negatives / ratio, 1 - ratio * (1 - negatives))
    most = min(negatives * ratio, 1 - (1 - negatives) / ratio)
    shares = SEEN * negatives + (1 - SEEN) * np.array([most, least])
    return np.log(positives / (1 - positives)) - np.log(shares / (1 - shares))


def two_by_two(positives, negatives, size):
    counts = [positives, size - positives, negatives, size - negatives]
    return pd.DataFrame({"label": [1, 1, 0, 0], "x": [1, 0, 1, 0], "n": counts})


def test_a_binary_input_has_a_closed_form():
    found = fitted(two_by_two(300, 100, 500), "label ~ x", weights="n").bounds(10)
    for ratio in 1, 1.5, 3, 10:
        close(
            at(found, ratio).loc["x", ["lower", "upper"]], slope_range(0.6, 0.2, ratio), atol=1e-4
        )
    close(found.breakdown.loc["x", "sign"], (0.6 - SEEN * 0.2) / ((1 - SEEN) * 0.2), rtol=0.003)
    close(found.selection.loc["x"], [2, 3])


@pytest.mark.slow
def test_intervals_cover_when_the_truth_is_at_the_ratio():
    rng = np.random.default_rng(0)
    truth = slope_range(0.6, 0.2, 2)
    held = []
    for _ in range(100):
        rows = two_by_two(*rng.binomial(300, [0.6, 0.2]), 300)
        low, high = fitted(rows, "label ~ x", weights="n").bounds([2]).conf_int().loc["x"]
        held.append((low <= truth) & (truth <= high))
    assert np.mean(held, axis=0).min() >= 0.94


def test_they_are_nested_and_end_where_the_breakdown_says(res, found):
    ends = found.table[ENDS].to_numpy().reshape(6, -1, 4)
    assert (np.diff(ends, axis=0) * [-1, 1, -1, 1] >= 0).all()
    assert (ends[..., 2] < ends[..., 0]).all()
    assert (ends[..., 1] < ends[..., 3]).all()
    sign, significance = found.breakdown.loc["x1"]
    again = res.bounds([significance, sign])
    close(at(again, sign).loc["x1", "upper"], 0, atol=0.005)
    close(at(again, significance).loc["x1", "conf.high"], 0, atol=0.005)


# The rates.


def test_the_rates_follow_from_those_of_the_rule(res, found):
    seen = at(found, 1).loc["fpr", "lower"]
    accepted = np.arange(150) < round(150 * seen)
    for ratio in 1.5, 5:
        limits = {"A_eq": np.ones((1, 150)), "b_eq": 150, "bounds": (1 / ratio, ratio)}
        unseen = np.array([side * linprog(side * accepted / 150, **limits).fun for side in (1, -1)])
        fpr = SEEN * seen + (1 - SEEN) * unseen
        true, false = PRIOR * (1 - res.fnr), (1 - PRIOR) * fpr[::-1]
        expected = [fpr, true / (true + false), true + 1 - PRIOR - false]
        close(at(found, ratio).loc[RATES, ["lower", "upper"]], expected)


def test_the_false_positive_rate_is_out_of_sample():
    rows = simulate(1, 120, 80, columns=25, distance=1)
    res = fitted(rows, "label ~ . - g")
    fresh = simulate(2, 1, 20_000, columns=25, distance=1)[1:]
    flattered, true = ((res.predict(each, "linear") >= 0).mean() for each in (rows[120:], fresh))
    low, high = at(res.bounds(1), 1).loc["fpr", ["conf.low", "conf.high"]]
    assert flattered < low <= true <= high


def test_the_election_gives_the_known_rates():
    seen, everyone = pb.datasets.load_anes(), pb.datasets.load_anes(biased=False)
    res = pb.pbn("vote ~ selfLR + ClinLR + DoleLR", seen, prior=393 / 944, positive="Dole")
    true = (res.predict(everyone[everyone.vote == "Clinton"], "linear") >= 0).mean()
    found = res.bounds()
    assert at(found, 1).loc["fpr", "upper"] < true < at(found, 5).loc["fpr", "upper"]


# The yardstick.


def test_selection_on_a_normal_variable_has_a_closed_form():
    normal = norm.ppf((np.arange(2000) + 0.5) / 2000)
    rows = pd.DataFrame({"label": np.repeat([1, 0], 2000), "x": np.append(normal + 1, normal)})
    ratios = fitted(rows, "label ~ x").bounds(1).selection.loc["x"]
    close((ratios - 1 / ratios) * norm.pdf(norm.isf(1 / (1 + ratios))), [0.5, 1], atol=0.005)


# What must make no difference, and what must.


def test_units_order_and_the_scale_of_sampling_weights_change_nothing():
    rows = ROWS.assign(w=np.random.default_rng(0).lognormal(0, 0.4, len(ROWS)))
    other = rows.assign(x1=1e4 * rows.x1, w=500 * rows.w)[::-1]
    one, two = (fitted(each, sampling_weights="w").bounds([3]) for each in (rows, other))
    units = np.array([[1], [1e4], [1], [1], [1], [1]])
    close(at(two, 3) * units, at(one, 3), atol=1e-3)
    close(two.breakdown, one.breakdown, rtol=0.005)
    weighted = pb.pn(FORMULA, rows, prior=PRIOR, sampling_weights="w", alpha=0)
    close(at(fitted(rows, sampling_weights="w").bounds(1), 1)["lower"][:3], weighted.params)


def test_copies_narrow_the_intervals_unless_they_are_one_cluster(found):
    rows = ROWS.assign(id=ROWS.index, n=4)
    copies = rows.loc[rows.index.repeat(4)]
    fits = fitted(rows, weights="n"), fitted(copies), fitted(copies, groups="id")
    counted, repeated, clustered = (at(res.bounds([2]), 2)[:3] for res in fits)
    single = at(found, 2)[:3]
    close(counted, repeated, atol=1e-4)
    close(clustered, single, atol=0.02)
    reach = (counted["conf.high"] - counted["upper"]) / (single["conf.high"] - single["upper"])
    assert reach.between(0.4, 0.5).all()  # half the error, on more degrees of freedom


def test_a_fit_with_margins_has_the_same_coefficient_bounds(found):
    own = fitted(margins={"x1": 0.5}).bounds()
    close(at(own, 5)[:3], at(found, 5)[:3], atol=1e-4)
    assert "margins-unused" in codes(own)


def test_with_no_unseen_negatives_the_ratio_has_no_effect():
    found = fitted(rho=1 - PRIOR).bounds()
    close(at(found, 5), at(found, 1))
    assert "none-unseen" in codes(found)


# What is said, and refused.


def test_no_ratio_is_called_safe(found):
    assert "no-safe-ratio" in codes(found)
    assert "No gamma covers" in note_text(found, "no-safe-ratio")
    assert "worst-case-rho" not in codes(found)
    assert "worst-case-rho" in codes(fitted(rho=None).bounds(1))


def test_a_ratio_that_few_negatives_carry_is_noted(res):
    assert re.search(r"gamma = 14\b.* 10 ", note_text(res.bounds(20), "few-set-bound"))


def test_a_level_in_one_role_has_no_finite_bounds_and_the_others_keep_theirs():
    rows = ROWS.assign(g=ROWS.g.mask(ROWS.index < 12, "z"))
    found = fitted(rows, "label ~ x1 + g").bounds(2)
    table = at(found, 2)
    assert np.isinf(table.loc["g[T.z]"]).all()
    assert np.isfinite(table.drop("g[T.z]")).all(axis=None)
    assert "for 'g[T.z]'" in note_text(found, "no-finite-bounds")
    assert found.conf_int().attrs["notes"][0] == note_text(found, "no-finite-bounds")


def test_a_kernel_model_has_rates_only():
    found = fitted(model="rbf").bounds(2)
    assert list(at(found, 2).index) == RATES
    with pytest.raises(ValueError, match="model='linear'"):
        found.conf_int()


@pytest.mark.parametrize("method", [method for method in METHODS if method != "pbn"])
def test_other_methods_say_why_they_have_none(method):
    run, rows, _ = family(method)
    with pytest.raises(ValueError, match="pbn"):
        run(rows, n_boot=0).bounds()


@pytest.mark.parametrize("ratio", [0.5, [], [2, np.inf], np.nan, "2", True])
def test_a_bad_ratio_is_refused(res, ratio):
    with pytest.raises((ValueError, TypeError), match="ratio"):
        res.bounds(ratio)


def test_too_much_work_is_refused_at_once():
    wide = fitted(simulate(0, 2000, 2000, columns=100, distance=1), "label ~ .", sigma="classifier")
    with pytest.raises(ValueError, match="limit on work"):
        wide.bounds(np.linspace(1, 5, 400))


# Everywhere else.


def test_the_plot_draws_the_table(found):
    axes = found.plot()
    assert len(axes) == 5
    for ax, term in zip(axes, ["x1", "x2", *RATES], strict=True):
        own = found.table[found.table["term"] == term]
        bands = np.vstack([band.get_paths()[0].vertices for band in ax.collections])
        for (_, row), end in itertools.product(own.iterrows(), ENDS):
            assert np.isclose(bands, [row["ratio"], row[end]]).all(axis=1).any()
    plt.close(axes[0].figure)


@pytest.mark.slow
def test_saved_files_the_command_and_the_report(res, found, tmp_path, capsys):
    res.save(tmp_path / "fit.pbn", data=True)
    close(pb.load(tmp_path / "fit.pbn").bounds().table[ENDS], found.table[ENDS])
    main(["bounds", str(tmp_path / "fit.pbn"), "--ratio", "3"])
    assert capsys.readouterr().out == f"{res.bounds(3)}\n"

    res.save(tmp_path / "bare.pbn", data=False)
    with pytest.raises(SystemExit, match="rows"):
        main(["bounds", str(tmp_path / "bare.pbn")])

    res.report(tmp_path / "report.html", sensitivity=False)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert f"{found.breakdown.loc['x1', 'sign']:.2f}" in page
    assert "The data cannot estimate gamma" in page


def test_users_text_stays_text():
    rows = ROWS.assign(g=ROWS.g.replace("c", "c<b>&_"))
    summary = fitted(rows, "label ~ x1 + g").bounds(1).summary()
    assert "c&lt;b&gt;&amp;_" in summary.as_html()
    assert r"\&\_" in summary.as_latex()


def test_the_default_summary_defines_gamma_and_draws_a_conclusion(found):
    brief, full = words(found), words(found.summary(verbose=True))
    slopes = found.breakdown["significance"].drop("Intercept")
    assert "up to gamma times as common" in brief
    assert f"{slopes.idxmax()!r} stays significant for any gamma below {slopes.max():.3g}" in brief
    assert "false-positive rate 5 " in brief
    for detail in (
        "false-positive rate 1 ",
        "benchmark gamma for",
        "A benchmark is",
        "leave-one-out",
    ):
        assert detail not in brief
        assert detail in full
