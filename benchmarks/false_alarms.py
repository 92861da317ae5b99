"""How often does each test find a difference at 5% when there is none?

Two classifiers each see one of two columns that are equally informative, so they are equally good.
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import pbnstats as pb

ROWS, TRIALS = 400, 10


class Midpoint:
    """Split one column midway between the class means."""

    def __init__(self, column: str) -> None:
        self.column = column

    def fit(self, x: pd.DataFrame, y: np.ndarray) -> None:
        self.cut = x[self.column].groupby(y).mean().mean()

    def predict(self, x: pd.DataFrame) -> np.ndarray:
        return (x[self.column] < self.cut).to_numpy(int)


def sample(rng: np.random.Generator, n: int = ROWS) -> pd.DataFrame:
    label = np.arange(n) % 2
    x1, x2 = rng.standard_normal((2, n)) + 1 - label
    return pd.DataFrame({"label": label, "x1": x1, "x2": x2})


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
    return {name: comparison.pairwise["p.value"].item() for name, comparison in found.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    runs = Parallel(n_jobs=-1)(delayed(p_values)(seed) for seed in range(parser.parse_args().runs))
    rates = 100 * (pd.DataFrame(runs) < 0.05).mean()
    print(rates.sort_index().round(1).to_string())
