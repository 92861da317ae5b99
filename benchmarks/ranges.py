"""Intervals over a range of the prior or of rho: their coverage, their limits and their cost.

The classes are those of `weights.py`. The fit is given prior=(0.15, 0.4), and the true prior lies
at an end of that range or inside it. The limits are also compared with those of separate fits on a
grid of values, and the time with that of one fit. `python benchmarks/ranges.py [trials]`
"""

import time
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from weights import FORMULA, SLOPES, TRIALS, population

import pbnstats as pb

RANGE = (0.15, 0.4)
EVERYONE = population(np.random.default_rng(0), 400_000, 0.0)
POSITIVES, NEGATIVES = (EVERYONE[EVERYONE.y == side] for side in (1, 0))
ROW = pd.DataFrame({"a": [0.5], "b": [1.0], "c": [1.0]})


def mixed(rng, n, prior):
    k = rng.binomial(n, prior)
    return pd.concat(
        [POSITIVES.sample(k, random_state=rng), NEGATIVES.sample(n - k, random_state=rng)]
    )


def sample(rng, method, prior, n=600):
    """Return positives beside negatives; or, for a PU method, beside unlabeled rows."""
    others = mixed(rng, 4 * n, prior).assign(y=0) if "pu" in method else mixed(rng, n, 0)
    return pd.concat([mixed(rng, n, 1), others], ignore_index=True)


def coverage(method, prior):
    """Return how often each kind of interval holds its true value; a missing one is a miss."""
    truth = np.append(logit(prior) - logit(EVERYONE.y.mean()), SLOPES)
    people = mixed(np.random.default_rng(1), 50_000, prior)
    risk = expit(truth[0] + people[[*"abc"]] @ SLOPES)
    held = []
    for trial in range(TRIALS):
        rng = np.random.default_rng([trial, round(100 * prior)])
        res = getattr(pb, method)(FORMULA, sample(rng, method, prior), prior=RANGE)
        called = res.predict(people, "class") == 1
        measured = res.evaluate(sample(rng, method, prior), negatives="pu" not in method).table
        limits = np.vstack(
            [
                res.conf_int(),
                res.get_margeff().conf_int().loc["a"],
                res.get_prediction(ROW).conf_int(),
                measured.loc[["accuracy", "precision"], ["conf.low", "conf.high"]],
            ]
        )
        values = [
            *truth,
            SLOPES[0] * np.mean(risk * (1 - risk)),
            expit(truth[0] + ROW.to_numpy()[0] @ SLOPES),
            np.mean(called == people.y),
            people.y[called].mean(),
        ]
        held.append((limits[:, 0] <= values) & (values <= limits[:, 1]))
    names = ["intercept", *"abc", "effect", "prediction", "accuracy", "precision"]
    return pd.Series(100 * np.mean(held, axis=0), names)


def calls():
    """Yield a name, a fitting function of the assumptions alone, and their ranges."""
    rng = np.random.default_rng(2)
    labelled, pu_rows = sample(rng, "pn", 0.25), sample(rng, "pu", 0.25)
    unlabeled = mixed(rng, 1500, 0.25)
    apart = labelled.assign(a=labelled.a + 3.5 * labelled.y)
    biased = labelled[(labelled.y == 1) | (rng.random(len(labelled)) < expit(-0.6 * labelled.a))]
    margins = mixed(rng, 100_000, 0.25)[[*"abc"]].mean()

    def of(function, rows, **fixed):
        return lambda **assumed: function(FORMULA, rows, **fixed, **assumed)

    prior, rho = {"prior": RANGE}, {"rho": (0.05, 0.4)}
    yield "pbn", of(pb.pbn, labelled), prior
    yield "pbn, 0.02 to 0.9", of(pb.pbn, labelled), {"prior": (0.02, 0.9)}
    yield "pn near separation", of(pb.pn, apart), prior
    yield "pn, rbf", of(pb.pn, labelled, model="rbf"), prior
    yield "pbn with phi", of(pb.pbn, labelled, phi=0.3), prior
    yield "pbn with phi, ρ", of(pb.pbn, labelled, phi=0.3, prior=0.25), rho
    yield "pbn with phi, both", of(pb.pbn, labelled, phi=0.3), prior | rho
    yield "margins, ρ", of(pb.pbn, biased, margins=margins, prior=0.25), rho
    yield "margins, both", of(pb.pbn, biased, margins=margins), prior | rho
    yield "pu", of(pb.pu, pu_rows), prior
    yield "upu", of(pb.upu, pu_rows), {"prior": (0.15, 0.3)}
    yield "pubn, both", of(pb.pubn, labelled, unlabeled=unlabeled), prior | rho


def against_separate_fits(fit, ranges):
    """Return the largest gap to the limits of fits on a grid, in % of the width; and the cost."""
    grids = [np.linspace(*ends, 11 if len(ranges) == 1 else 5) for ends in ranges.values()]
    points = pd.MultiIndex.from_product(grids)
    separate = np.array([fit(**dict(zip(ranges, each, strict=True))).conf_int() for each in points])
    whole = np.column_stack([separate[:, :, 0].min(axis=0), separate[:, :, 1].max(axis=0)])
    gap = np.abs(fit(**ranges).conf_int().to_numpy() - whole) / np.diff(whole)

    def seconds(assumed):
        start = time.process_time()
        fit(**assumed).summary()
        return time.process_time() - start

    middle = {name: np.mean(ends) for name, ends in ranges.items()}
    times = np.min([[seconds(ranges), seconds(middle)] for _ in range(3)], axis=0)
    return 100 * gap.max(), times[0] / times[1]


if __name__ == "__main__":
    warnings.simplefilter("ignore", pb.FitWarning)
    for name, fit, ranges in calls():
        gap, cost = against_separate_fits(fit, ranges)
        print(f"{name}: limits within {gap:.1f}% of the width, at {cost:.1f} times", flush=True)
    found = {(m, p): coverage(m, p) for m in ("pbn", "pu") for p in (RANGE[0], 0.22, RANGE[1])}
    print(pd.DataFrame(found).T.round(1).to_string())
