"""Coverage of the population's log-odds with known sampling weights, and without them.

The population follows a logistic model in a normal, a correlated and skewed, and a binary variable.
Rows enter with chances that depend on those. The truth is the model's own coefficients, or with
clusters the fit of statsmodels to two million rows. `python benchmarks/weights.py [trials]`
"""

import sys
import warnings

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from scipy import special

import pbnstats as pb

FORMULA = "y ~ a + b + c"
SLOPES = np.array([1.0, -0.5, 0.7])
TRIALS = int(sys.argv[1]) if len(sys.argv) > 1 else 500


def population(rng, n, intercept, cluster_size=1):
    cluster = np.arange(n) // cluster_size
    shared = rng.normal(size=(2, n))[:, cluster] * (cluster_size > 1)
    a = rng.normal(size=n) + 0.6 * shared[0]
    b = np.exp(0.3 * a + 0.4 * rng.normal(size=n))
    c = (rng.random(n) < 0.3).astype(float)
    score = intercept + np.column_stack([a, b, c]) @ SLOPES + 0.6 * shared[1]
    y = (rng.random(n) < special.expit(score)).astype(int)
    return pd.DataFrame({"y": y, "a": a, "b": b, "c": c, "cluster": cluster})


def drawn(rng, rows, chance):
    return rows.assign(w=1 / chance)[rng.random(len(rows)) < chance]


def labelled(strength):
    """Every positive, and negatives by a logistic selection that favours the clear ones."""

    def draw(rng, rows):
        chance = special.expit(-0.8 - strength * (rows.a - 0.6 * rows.c))
        return drawn(rng, rows, np.where(rows.y == 1, 1, chance))

    return draw


def surveyed(rng, rows):
    """Oversample the positives, and among them those with a high `a`."""
    return drawn(rng, rows, np.where(rows.y == 1, 0.2 + 0.6 * (rows.a > 0.5), 0.3 - 0.15 * rows.c))


def unlabeled(rng, rows):
    """Positives labelled by their `a`, and another part of the population as unlabeled rows."""
    first, rest = rows[: len(rows) // 2], rows[len(rows) // 2 :]
    first = first[first.y == 1]
    positives = drawn(rng, first, 0.15 + 0.7 * special.expit(2 * first.a - 1))
    return pd.concat([positives, rest.assign(y=0, w=1.0)])


def coverage(name, function, draw, n, intercept, cluster_size=1, known_prior=True):
    large = population(np.random.default_rng(0), 2_000_000, intercept, cluster_size)
    truth = np.append(intercept, SLOPES)
    options = {"prior": large.y.mean()} if known_prior else {}
    if cluster_size > 1:
        truth = smf.logit(FORMULA, large).fit(disp=0).params.to_numpy()
        options["groups"] = "cluster"
    ways = {"unweighted": {}, "bootstrap": {"sampling_weights": "w"}}
    if function is not pb.upu:
        ways["unweighted"] = {"cov_type": "sandwich"}
        ways["sandwich"] = {"sampling_weights": "w", "cov_type": "sandwich"}
    held = {way: [] for way in ways}
    effective = []
    for trial in range(TRIALS):
        rng = np.random.default_rng([trial, n])
        rows = draw(rng, population(rng, n, intercept, cluster_size))
        effective.append(rows.groupby("y").w.agg(lambda w: w.sum() ** 2 / (w @ w)).min())
        for way, own in ways.items():
            ends = function(FORMULA, rows, **options, **own).conf_int()
            held[way].append((ends[0] <= truth) & (truth <= ends[1]))
    rates = {way: 100 * np.mean(found, axis=0) for way, found in held.items()}
    ranges = ", ".join(f"{way} {r.min():.0f}-{r.max():.0f}" for way, r in rates.items())
    print(
        f"{function.__name__}, {name} (effective {np.median(effective):.0f}): {ranges}", flush=True
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", pb.FitWarning)
    coverage("logistic selection", pb.pn, labelled(0.8), 2000, 0.0)
    coverage("logistic selection", pb.pbn, labelled(0.8), 2000, 0.0)
    coverage("the same on few rows", pb.pn, labelled(0.8), 500, 0.0)
    coverage("strong selection", pb.pn, labelled(1.6), 2000, 0.0)
    coverage("a prior of 0.05", pb.pn, labelled(0.8), 4000, -3.0)
    coverage("a survey, no prior", pb.pn, surveyed, 3000, 0.0, known_prior=False)
    coverage("the same in 100 clusters", pb.pn, surveyed, 3000, 0.0, 30, known_prior=False)
    coverage("the same in 30 clusters", pb.pn, surveyed, 3000, 0.0, 100, known_prior=False)
    coverage("positives labelled by x", pb.pu, unlabeled, 10_000, 0.0)
    coverage("positives labelled by x", pb.upu, unlabeled, 10_000, 0.0)
