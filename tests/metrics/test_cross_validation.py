"""Cross-validation of noise, whose true AUC and accuracy are one half."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtr
from sklearn.tree import DecisionTreeClassifier

import pbnstats as pb
from tests.helpers import FORMULA, close, simulate


def blocks(seed, slope=0.0):
    """Return ten blocks that differ in prevalence: by chance, or through the `slope` of x."""
    rng = np.random.default_rng(seed)
    block = np.repeat(np.arange(10), 150)
    effect = rng.normal(size=10)[block]
    x = rng.normal(size=1500) + (slope > 0) * 2 * effect
    risk = expit(slope * x if slope else effect - 1)
    return pd.DataFrame({"block": block, "x": x, "y": 1 * (rng.random(1500) < risk)})


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    ["linear", "rbf", DecisionTreeClassifier(), DecisionTreeClassifier(max_depth=1)],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:The fit is constant")
def test_noise_has_an_auc_of_one_half_when_blocks_differ_in_prevalence(model):
    fits = (pb.pn("y ~ x", blocks(seed), model=model, n_boot=0) for seed in range(12))
    found = [res.evaluate(groups="block").table.loc["auc", "estimate"] for res in fits]
    close(np.mean(found), 0.5, atol=0.025)


def test_intercepts_alone_rank_nothing_and_a_signal_between_blocks_counts():
    table = pb.pn("y ~ 1", blocks(0), n_boot=0).evaluate(groups="block").table
    close(table.loc["auc", "estimate"], 0.5)
    from sklearn.metrics import roc_auc_score

    rows = blocks(0, slope=1)
    table = pb.pn("y ~ x", rows, n_boot=0).evaluate(groups="block").table
    close(table.loc["auc", "estimate"], roc_auc_score(rows["y"], rows["x"]), atol=0.005)


@pytest.mark.slow
def test_intervals_allow_for_refitting():
    held = []
    for seed in range(150):
        rows = simulate(seed, 100, 100, columns=5, distance=0).drop(columns="g")
        table = pb.pn("label ~ .", rows, prior=0.5, n_boot=0).evaluate().table
        held.append((table["conf.low"] < 0.5) & (table["conf.high"] > 0.5))
    assert pd.DataFrame(held)[["auc", "accuracy"]].mean().min() >= 0.93


def test_a_stable_fit_has_about_the_binomial_interval():
    table = pb.pn(FORMULA, simulate(0, 2000, 2000), prior=0.5, n_boot=0).evaluate().table
    _, low, high = table.loc["accuracy"]
    close(high - low, 2 * 1.96 * np.sqrt(ndtr(0.75) * ndtr(-0.75) / 4000), rtol=0.05)
