"""The estimated prior and its interval, beside pulearn and pu-toolbox (pip install both).

A task has up to 500 positives and 2,000 unlabeled rows. The classes are simulated in three columns;
or half of a table's classes are positive. `python benchmarks/prior.py FOLDER {range,peers,carried}`

range     the coverage and width of `estimate_prior`'s interval
peers     the estimates' errors, and the coverage of pulearn's bootstrap interval
carried   with `prior="estimate"`, the coverage of the coefficients, precision and accuracy
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import logit

import pbnstats as pb

TABLES = ["pendigits", "dry_bean", "steel_plates", "cardiotocography", "segment"]
PRIORS = [0.02, 0.1, 0.3, 0.5, 0.7]


def simulated(distance, rng, noise="standard_normal"):
    """Return many positives and negatives, which differ in the first column."""
    shaped = {"t": partial(rng.standard_t, 5), "gamma": partial(rng.gamma, 2)}
    draw = shaped.get(noise) or getattr(rng, noise)
    positives, negatives = draw(size=(2, 20_000, 3))
    return positives + np.array([distance, 0, 0]), negatives


def of_table(table, rng):
    kind, x = table["class"].to_numpy(), table.drop(columns="class").to_numpy(float)
    while True:
        positive = np.isin(kind, rng.choice(np.unique(kind), len(set(kind)) // 2, replace=False))
        if 0.2 < positive.mean() < 0.8:
            return rng.permutation(x[positive]), rng.permutation(x[~positive])


def task(source, prior, trial):
    """Return the rows, which are labelled, which are truly positive, and the classes left over."""
    rng = np.random.default_rng([trial, round(100 * prior), 2026])
    positives, negatives = source(rng)
    n_labelled = min(500, len(positives) // 3)
    size = int(
        min(2000, 0.9 * (len(positives) - n_labelled) / prior, 0.9 * len(negatives) / (1 - prior))
    )
    n_hidden = rng.binomial(size, prior)
    x = np.vstack([positives[: n_labelled + n_hidden], negatives[: size - n_hidden]])
    order = np.arange(len(x))
    return x, 1 * (order < n_labelled), order < n_labelled + n_hidden, (positives, negatives)


def ours(source, prior, trial):
    x, y, _, _ = task(source, prior, trial)
    found = pb.estimate_prior(x, y)
    low, high = found.conf_int()
    return {"covers": 100 * (low <= prior <= high), "width": high - low}


def peers(source, prior, trial):
    from pu_toolbox import prior as toolbox
    from pulearn import priors

    x, y, _, _ = task(source, prior, trial)
    z = (x - x.mean(axis=0)) / np.where(x.std(axis=0) > 0, x.std(axis=0), 1)

    def in_unlabeled(pooled):
        return (np.asarray(pooled) - y.mean()) / (1 - y.mean())

    em = priors.ScarEMPriorEstimator().bootstrap(z, y, n_resamples=30, random_state=0)
    low, high = in_unlabeled([em.confidence_interval.lower, em.confidence_interval.upper])
    # With its default kernel width, KM2 errs by much more.
    km2 = toolbox.KernelMeanPriorEstimator(variant="km2", width_selection="mmd_grid")
    estimates = {
        "ours": pb.estimate_prior(x, y).estimate,
        "pulearn EM": in_unlabeled(em.pi),
        "histogram": in_unlabeled(priors.HistogramMatchPriorEstimator().estimate(z, y).pi),
        "KM2": km2.fit(z, y).estimate(),
        "pen-L1": toolbox.ClassPriorEstimator().fit(z, y).estimate(),
        "ReCPE": toolbox.ReCPEEstimator(base_estimator=km2).fit(z, y).estimate(),
    }
    errors = {name: abs(estimate - prior) for name, estimate in estimates.items()}
    return errors | {"EM covers": 100 * (low <= prior <= high)}


def carried(source, prior, trial):
    x, y, truth, (positives, negatives) = task(source, prior, trial)
    try:
        ensemble = pb.pu(x, y, prior="estimate", model="ensemble")
        linear = pb.pu(x, y, prior="estimate")
    except ValueError:
        return {"refused": 100}
    least, most = ensemble._fit.model.evidence.limits  # those of the summary's estimated accuracy
    accuracy = np.mean(ensemble.predict(x[y == 0], "class") == truth[y == 0])
    recall, false_alarms = (linear.predict(rows, "class").mean() for rows in (positives, negatives))
    precision = prior * recall / max(prior * recall + (1 - prior) * false_alarms, 1e-12)
    _, low, high = linear.evaluate().table.loc["precision"]
    found = {
        "refused": 0,
        "accuracy": 100 * (least <= accuracy <= most),
        "precision": 100 * (low <= precision <= high),
    }
    if source.func is simulated and not source.keywords:
        (distance,) = source.args
        true = [logit(prior) - distance**2 / 2, distance, 0, 0]
        ends = linear.conf_int()
        found["has intervals"] = 100 * ends.notna().all(axis=None)
        if found["has intervals"]:
            found["coefficients"] = 100 * np.mean((ends[0] <= true) & (true <= ends[1]))
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of the tables")
    parser.add_argument("part", choices=["range", "peers", "carried"])
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    sources = {f"{distance} SD": partial(simulated, distance) for distance in (0.5, 1, 2, 3, 5)}
    sources["heavy tails"] = partial(simulated, 2, noise="t")
    sources["skewed"] = partial(simulated, 2, noise="gumbel")
    if args.part == "range":
        sources["gamma"] = partial(simulated, 2, noise="gamma")
    sources |= {
        name: partial(of_table, pd.read_csv(args.folder / f"{name}.csv")) for name in TABLES
    }
    measure, trials = {"range": (ours, 40), "peers": (peers, 2), "carried": (carried, 2)}[args.part]
    keys = [(name, prior, trial) for name in sources for prior in PRIORS for trial in range(trials)]
    results = pd.DataFrame(
        [measure(sources[name], *rest) for name, *rest in keys], pd.MultiIndex.from_tuples(keys)
    )
    for level in 0, 1:
        print(results.groupby(level=level, sort=False).mean().round(3).to_string())
    if args.part == "range":
        print(results.groupby(level=[0, 1], sort=False).mean().unstack().round(2).to_string())
    print(results.mean().round(3).to_string())
