"""How often does each test find a difference at 5% when there is none?

Two classifiers each see one of two columns that are equally informative, so they are equally good.
For the equivalence tests, an alarm is to find them within a margin that they truly differ by.
Across data sets, each method is as likely as any other to suit each one.
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import friedmanchisquare

import pbnstats as pb

ROWS, TRIALS = 400, 10
CORRECTED = {"method": "corrected", "test_ratio": 3 / 7}


class Midpoint:
    """Split one column midway between the class means."""

    def __init__(self, column: str) -> None:
        self.column = column

    def fit(self, x: pd.DataFrame, y: np.ndarray) -> None:
        self.cut = x[self.column].groupby(y).mean().mean()

    def predict(self, x: pd.DataFrame) -> np.ndarray:
        return (x[self.column] < self.cut).to_numpy(int)


class Column:
    """A fitted classifier whose classes are one column."""

    classes_ = np.array([0, 1])

    def __init__(self, position: int) -> None:
        self.position = position

    def predict(self, x: np.ndarray) -> np.ndarray:
        return x[:, self.position]


def sample(rng: np.random.Generator, n: int = ROWS) -> pd.DataFrame:
    label = np.arange(n) % 2
    x1, x2 = rng.standard_normal((2, n)) + 1 - label
    return pd.DataFrame({"label": label, "x1": x1, "x2": x2})


def clustered(rng: np.random.Generator) -> pd.DataFrame:
    """Return 40 sites, of which each has one class and shifts all its rows."""
    rows = sample(rng).assign(site=np.arange(ROWS) % 40)
    rows[["x1", "x2"]] += rng.normal(0, 0.7, (40, 2))[rows["site"]]
    return rows


def equivalence(rng: np.random.Generator, scores: dict[str, pd.DataFrame]) -> dict:
    found = {}
    for design, options in {"fresh data": {}, "overlapping splits": CORRECTED}.items():
        margin = 0.1
        apart = scores[design].assign(x1=scores[design]["x1"] + margin)
        found[design, "TOST"] = pb.compare(apart, margin=margin, **options)
    # One rule is wrong where the other is, and on a further share `margin` of the rows.
    truth = np.arange(ROWS) % 2
    for margin, either in (0.01, 0.0), (0.02, 0.01), (0.05, 0.1):
        chance = rng.random(ROWS)
        wrong = np.column_stack([chance < either + margin, chance > 1 - either])
        test = truth[:, None] ^ wrong, truth
        fits = pb.compare({j: Column(j) for j in range(2)}, test=test, margin=margin)
        found["two fits", f"TOST, margin {margin}"] = fits["accuracy"]
    return {name: comparison.pairwise["p.tost"].item() for name, comparison in found.items()}


def across_data_sets(rng: np.random.Generator) -> dict:
    found = {}
    for n_sets, n_methods in (5, 3), (10, 5), (30, 8):
        suits = rng.normal(80, 8, (n_sets, 1)) + rng.standard_t(3, (n_sets, n_methods))
        trials = pd.DataFrame(suits.repeat(TRIALS, axis=0))
        trials += rng.standard_normal(trials.shape)
        ranked = pb.compare(
            trials.assign(data=trials.index // TRIALS), by="data", method="friedman"
        )
        design = f"{n_sets} data sets, {n_methods} methods"
        found[design, "Friedman"] = ranked.pvalue
        found[design, "any pair by Nemenyi"] = ranked.pairwise["p.nemenyi"].min()
        found[design, "any pair by Holm"] = ranked.pairwise["p.adjusted"].min()
        found[design, "Friedman on the trials"] = friedmanchisquare(*trials.T.to_numpy()).pvalue
    return found


def p_values(seed: int) -> dict:
    rng = np.random.default_rng(seed)
    run = partial(pb.study, {c: Midpoint(c) for c in ("x1", "x2")}, n_trials=TRIALS, rng=rng)
    fresh = run(lambda rng: (sample(rng), sample(rng)))
    shared = run(sample(rng).assign(kind="any"), kind="kind", seen=["any"])
    found = {("overlapping splits", "corrected"): shared}
    for method in "paired", "welch", "wilcoxon":
        found["overlapping splits", method] = pb.compare(shared.scores, method=method)
        found["fresh data", method] = pb.compare(fresh.scores, method=method)

    # Swapping the columns of one training set makes two fits that are exactly as good.
    train, test = sample(rng), sample(rng)
    swapped = train.rename(columns={"x1": "x2", "x2": "x1"})
    fits = {"x1": pb.pn("label ~ x1", train), "x2": pb.pn("label ~ x2", swapped)}
    plain = pb.compare(fits, test=test)
    found |= {("two fits", metric): plain[metric] for metric in plain}
    found["two fits", "accuracy at a prior"] = pb.compare(fits, test=test, prior=0.2)["accuracy"]

    sizes = {"positive": 30, "unlabeled": 100}
    found["drawn P and U", "corrected"] = run(sample(rng), labels="pu", prior=0.3)
    found["drawn P and U, few", "corrected"] = run(sample(rng), labels="pu", sizes=sizes)
    sites = clustered(rng)
    found["clusters, split by rows", "corrected"] = run(sites, labels="pn")
    found["clusters, with groups", "corrected"] = run(sites, labels="pn", groups="site")
    differ = {name: comparison.pairwise["p.value"].item() for name, comparison in found.items()}
    scores = {"fresh data": fresh.scores, "overlapping splits": shared.scores}
    return differ | equivalence(rng, scores) | across_data_sets(rng)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    runs = Parallel(n_jobs=-1)(delayed(p_values)(seed) for seed in range(parser.parse_args().runs))
    rates = 100 * (pd.DataFrame(runs) < 0.05).mean()
    print(rates.sort_index().round(1).to_string())
