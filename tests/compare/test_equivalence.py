"""The two one-sided tests that a margin adds, against statsmodels and exact sizes."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.weightstats import ttost_ind, ttost_paired

import pbnstats as pb

from ..helpers import FORMULA, close, note_text, simulate

SIDES = ["p.tost", "p.lower", "p.upper"]


@pytest.fixture
def scores():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(15, 1)) + rng.normal([90, 89.8, 89.7, 86], [0.1, 0.1, 3, 1], (15, 4))
    return pd.DataFrame(values, columns=["best", "near", "noisy", "far"])


class Column:
    """A fitted classifier whose classes are one column."""

    classes_ = np.array([0, 1])

    def __init__(self, position):
        self.position = position

    def predict(self, x):
        return x[:, self.position]


@pytest.mark.parametrize("method", ["paired", "welch", "wilcoxon"])
def test_they_are_those_of_statsmodels(scores, method):
    for _, pair in pb.compare(scores, margin=0.5, method=method).pairwise.iterrows():
        both = scores[pair["first"]], scores[pair["second"]], -0.5, 0.5
        p, lower, upper = ttost_ind(*both, "unequal") if method == "welch" else ttost_paired(*both)
        close(pair[SIDES], [p, lower[1], upper[1]], rtol=1e-9)


def test_the_corrected_ones_agree_with_the_90_percent_interval(scores):
    options = {"method": "corrected", "test_ratio": 0.25}
    pair = pb.compare(scores, alpha=0.1, **options).pairwise.iloc[0]
    edge = max(-pair["conf.low"], pair["conf.high"])
    close(pb.compare(scores, margin=edge, **options).pairwise["p.tost"][0], 0.05)


def test_not_different_is_not_equivalent(scores):
    plain, found = (pb.compare(scores, reference="best", margin=m) for m in (None, 0.5))
    assert found.equivalent == plain.equivalent == ["best", "noisy"]
    assert found.table["within_margin"].tolist() == [True, True, False, False]
    assert found.pairwise.drop(columns=SIDES).equals(plain.pairwise)
    marked = [line for line in found.summary().as_markdown().splitlines() if "| †" in line]
    assert [line.split()[1] for line in marked] == ["near"]
    assert "±0.5 of 'best'" in note_text(found, "margin-legend")
    assert "†" not in str(plain)
    assert r"$\dagger$" in found.summary().as_latex()


def test_fits_that_often_disagree_get_the_t_tests():
    train, test = simulate(), simulate(1, 300, 300)
    fits = {formula: pb.pn(formula, train) for formula in (FORMULA, "label ~ x1")}
    right = [1.0 * (res.predict(test, "class") == test["label"]) for res in fits.values()]
    p, lower, upper = ttost_paired(*right, -0.08, 0.08)
    found = pb.compare(fits, test=test, margin=0.08)["accuracy"]
    close(found.pairwise[SIDES].iloc[0], [p, lower[1], upper[1]], rtol=1e-9)


@pytest.mark.parametrize(("n", "margin"), [(40, 0.02), (100, 0.05), (300, 0.02)])
def test_fits_that_seldom_disagree_are_not_too_soon_equivalent(n, margin):
    """One fit is always right, and the other is wrong with the chance `margin`."""
    truth = np.arange(n) % 2
    size = 0
    for n_wrong in range(round(n * margin) + 1):
        x = np.column_stack([truth, truth ^ (np.arange(n) < n_wrong)])
        found = pb.compare({"a": Column(0), "b": Column(1)}, test=(x, truth), margin=margin)
        shown = found["accuracy"].table["within_margin"].all()
        size += shown * stats.binom.pmf(n_wrong, n, margin)
        if n == 40:
            assert (found.pairwise["p.tost"] > 0.05).all()
    assert size <= 0.05
    assert (size > 0) == (n > 40)


@pytest.mark.parametrize("margin", [0, -1, "0.1", np.nan])
def test_bad_margins(scores, margin):
    with pytest.raises(ValueError, match="margin must be"):
        pb.compare(scores, margin=margin)


def test_a_percentage_is_refused_where_the_scores_are_shares():
    with pytest.raises(ValueError, match="not a percentage"):
        pb.study({"a": pb.pn, "b": pb.pbn}, lambda rng: None, margin=2)
