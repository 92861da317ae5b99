"""The signed-rank test and the exact test of two fits, against R and enumeration."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pbnstats as pb

from ..helpers import ROOT, close

RESULT = ["difference", "conf.low", "conf.high", "p.value"]
FROM_R = pd.read_csv(ROOT / "tests" / "reference" / "signs.csv")


def wilcoxon(a, b):
    return pb.compare({"a": a, "b": b}, method="wilcoxon").pairwise.loc[0]


def enumerated(steps):
    """Return the share of all changes of sign that give a sum as far from 0."""
    sums = np.array(list(itertools.product([-1, 1], repeat=len(steps)))) @ steps
    return (np.abs(sums) > abs(sum(steps)) - 1e-12).mean()


@pytest.mark.parametrize("expected", list(FROM_R.itertuples()), ids=lambda row: str(row.Index))
@pytest.mark.parametrize(("unit", "dtype"), [(1, float), (100, float), (3e7, float), (100, "f4")])
def test_wilcoxon_is_that_of_r_in_any_unit(expected, unit, dtype):
    gaps = np.array(expected.gaps.split(), dtype=float)
    base = np.random.default_rng(0).integers(60, 95, len(gaps))
    found = wilcoxon(((base + gaps) / unit).astype(dtype), (base / unit).astype(dtype))
    close(unit * found[RESULT[:3]], [expected.estimate, expected.low, expected.high], atol=1e-4)
    close(found["p.value"], expected.p, rtol=1e-9)
    n = np.count_nonzero(gaps)
    assert found["statistic"] == min(expected.V, n * (n + 1) / 2 - expected.V)


@pytest.mark.parametrize(
    "gaps", [[1] * 4 + [0] * 22, [1] * 7 + [-1] + [0] * 9, [1, 1, -2, 2, 3, 3, 3, 0, 5, 6]]
)
def test_few_tied_gaps_get_the_exact_p(gaps):
    left = np.array([gap for gap in gaps if gap])
    found = wilcoxon(gaps, [0] * len(gaps))
    close(found["p.value"], enumerated(np.sign(left) * stats.rankdata(np.abs(left))))
    assert (found["conf.low"] > 0) == (found["p.value"] < 0.05)


def test_one_huge_score_does_not_hide_the_other_gaps():
    gaps = np.arange(1, 10) / 100
    close(wilcoxon([*(0.5 + gaps), 1e15], [0.5] * 10)["p.value"], 2 / 2**10)


@pytest.fixture(scope="module")
def fits():
    """Return fits that call a row positive if a is, and if b is."""
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    x = 2 * y - 1 + rng.standard_normal(200)
    return {name: pb.pn(f"y ~ {name}", pd.DataFrame({"y": y, name: x})) for name in "ab"}


def rows(y, n, a_wins=0, b_wins=0):
    """Return `n` rows of a class, on some of which only one of the fits is right."""
    table = pd.DataFrame({"y": [y] * n, "a": 6.0 * y - 3, "b": 6.0 * y - 3})
    table.loc[table.index < a_wins, "b"] *= -1
    table.loc[table.index >= n - b_wins, "a"] *= -1
    return table


# binom.test(a_wins, a_wins + b_wins)
@pytest.mark.parametrize(
    ("a_wins", "b_wins", "p"),
    [
        (4, 0, 0.125),
        (5, 0, 0.0625),
        (0, 6, 0.03125),
        (7, 1, 0.0703125),
        (3, 3, 1),
        (17, 7, 0.0639146566391),
        (18, 6, 0.0226558446884),
    ],
)
@pytest.mark.parametrize("prior", [None, 0.1])
@pytest.mark.parametrize(("y", "rate"), [(1, "fnr"), (0, "fpr")])
def test_few_disagreements_get_the_exact_test(fits, a_wins, b_wins, p, prior, y, rate):
    test = pd.concat([rows(y, 150, a_wins, b_wins), rows(1 - y, 70)])
    found = pb.compare(fits, test=test, prior=prior)
    close(found[rate].pairwise["difference"], (b_wins - a_wins) / 150)
    for metric in "accuracy", rate:
        _, low, high, found_p = found[metric].pairwise.loc[0, RESULT]
        close(found_p, p, rtol=1e-9)
        assert (low <= 0 <= high) == (p >= 0.05) == (len(found[metric].equivalent) == 2)


def test_disagreements_count_by_their_weight_at_a_prior(fits):
    found = pb.compare(fits, test=pd.concat([rows(1, 50, 3, 1), rows(0, 200, 6, 1)]), prior=0.3)
    steps = np.repeat([0.3 / 50, -0.3 / 50, 0.7 / 200, -0.7 / 200], [3, 1, 6, 1])
    close(found.pairwise.loc[0, ["difference", "p.value"]], [steps.sum(), enumerated(steps)])

    # Thirty slight disagreements do not make up for there being only four that matter.
    test = pd.concat([rows(1, 40, 4), rows(0, 4000, 15, 15)])
    assert 1 / 16 < pb.compare(fits, test=test, prior=0.5).pairwise.loc[0, "p.value"] < 1 / 8


@pytest.mark.parametrize(("n_each", "tolerance"), [(5, 1e-9), (10, 0.01)])  # exact, and pooled
def test_disagreements_count_by_their_sampling_weights(n_each, tolerance):
    train = pd.concat([rows(1, 30, 5, 5), rows(0, 30, 5, 5)]).assign(w=1.0)
    fits = {name: pb.pn(f"y ~ {name}", train, sampling_weights="w", n_boot=0) for name in "ab"}
    test = pd.concat([rows(1, 60, n_each + 4, n_each - 4), rows(0, 60)], ignore_index=True)
    test["w"] = np.random.default_rng(0).lognormal(size=len(test))
    terms = (test["w"] * (test["a"] - test["b"]) / 6 / test["w"].sum()).to_numpy()
    sums = np.zeros(1)
    for term in terms[terms != 0]:
        sums = np.append(sums + term, sums - term)
    expected = terms.sum(), (np.abs(sums) >= abs(terms.sum()) - 1e-12).mean()
    found = pb.compare(fits, test=test).pairwise.loc[0, ["difference", "p.value"]]
    close(found, expected, atol=tolerance)
