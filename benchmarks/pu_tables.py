"""PU methods on real tables, beside pulearn (pip install pulearn).

In a task, one class or half of the classes are positive. A quarter of the rows are held out for
testing; up to 200 positives are labelled, and up to 1,000 other rows are unlabeled.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from pulearn import NNPUClassifier

import pbnstats as pb

TABLES = ["pendigits", "dry_bean", "steel_plates", "cardiotocography", "segment"]
RATES = [0.01, 0.1, 0.3, 1, 3, 10, 30]


def read(folder: Path) -> dict[str, pd.DataFrame]:
    tables = {name: pd.read_csv(folder / f"{name}.csv") for name in TABLES}
    tables["wireless"] = pb.datasets.load_wireless(folder).rename(columns={"room": "class"})
    penguins = pd.read_csv(folder / "penguins.csv").dropna()
    tables["penguins"] = pd.get_dummies(penguins, columns=["island", "sex"], dtype=float)
    return tables


def task(table: pd.DataFrame, prior: float, seed: int) -> dict:
    rng, kind = np.random.default_rng(seed), table["class"].to_numpy()
    x = table.drop(columns="class").to_numpy(float)
    names, counts = np.unique(kind, return_counts=True)
    if seed % 2:
        positive = kind == rng.choice(names[counts >= min(300, counts.max())])
    else:
        positive = np.isin(kind, rng.choice(names, len(names) // 2, replace=False))
    p, n = (rng.permutation(np.flatnonzero(rows)) for rows in (positive, ~positive))
    (test_p, p), (test_n, n) = (np.split(rows, [len(rows) // 4]) for rows in (p, n))
    labelled, p = np.split(p, [min(200, len(p) // 3)])
    # PUbN also gets up to 100 negatives of the commonest kind.
    seen = kind[n] == pd.Series(kind[n]).mode()[0]
    biased = n[seen][: min(100, seen.sum() // 3)]
    n = rng.permutation(np.setdiff1d(n, biased))
    size = int(min(1000, len(p) / prior, len(n) / (1 - prior)))
    hidden = n[: size - round(prior * size)]
    unlabeled = np.concatenate([p[: round(prior * size)], hidden])
    rho = (1 - prior) * np.mean(kind[hidden] == kind[biased[0]])

    train = x[np.concatenate([labelled, unlabeled])]
    y, spread = (np.arange(len(train)) < len(labelled)).astype(int), train.std(axis=0)

    def scaled(rows: np.ndarray) -> np.ndarray:
        return (rows - train.mean(axis=0)) / np.where(spread > 0, spread, 1)

    def accuracy(predict) -> float:
        hits = np.mean(predict(x[test_p]) == 1), np.mean(predict(x[test_n]) != 1)
        return 100 * (prior * hits[0] + (1 - prior) * hits[1])

    found, start = {}, time.perf_counter()
    res = pb.nnpu(train, y, prior=prior)
    found["seconds", "nnpu"] = time.perf_counter() - start
    found["accuracy", "nnpu"] = accuracy(lambda rows: res.predict(rows, "class"))
    for rate in RATES:
        start = time.perf_counter()
        peer = NNPUClassifier(prior, learning_rate=rate, random_state=0).fit(scaled(train), y)
        found["seconds", "pulearn"] = time.perf_counter() - start
        found["pulearn", rate] = accuracy(lambda rows, peer=peer: peer.predict(scaled(rows)))

    both = x[np.concatenate([labelled, biased])]
    options = {"unlabeled": x[unlabeled], "prior": prior, "rho": rho}
    with_bn = pb.pubn(both, (np.arange(len(both)) < len(labelled)).astype(int), **options)
    found["accuracy", "pubn"] = accuracy(lambda rows: with_bn.predict(rows, "class"))
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of the tables")
    parser.add_argument("--tasks", type=int, default=6, help="for each table and prior")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    results = {
        (name, prior, j): task(table, prior, 10_000 + round(1000 * prior) + j)
        for name, table in read(args.folder).items()
        for prior in (0.2, 0.4, 0.6)
        for j in range(args.tasks)
    }
    means = pd.DataFrame(results).T.groupby(level=0, sort=False).mean()
    rates = means.pop("pulearn")
    means["accuracy", f"pulearn at {rates.mean().idxmax()}"] = rates[rates.mean().idxmax()]
    means["accuracy", "pulearn, best by table"] = rates.max(axis=1)
    means.loc["mean"] = means.mean()
    seconds = means.pop("seconds")
    means["time", "pulearn / nnpu"] = seconds["pulearn"] / seconds["nnpu"]
    print(means.sort_index(axis=1).round(3).to_string())
