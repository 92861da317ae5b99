"""What unseen="anywhere" gains when most kinds of negatives were never seen, and costs otherwise.

In a task one class of a table is positive. The biased negatives are up to 150 rows of one other
class, or of a third of them; the unbiased ones are 150 rows of all. Accuracy is on held-out rows of
every class, at the prior 0.4, and no method is told phi.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.neighbors import LocalOutlierFactor
from sklearn.svm import SVC

import pbnstats as pb

PRIOR = 0.4
TABLES = ["pendigits", "dry_bean", "steel_plates", "cardiotocography", "segment"]
OPTIONS = {
    "naive PbN": {"k": 1, "calibrate": False},
    "default": {},
    "rbf": {"model": "rbf"},
    "anywhere": {"unseen": "anywhere"},
    "anywhere, rbf": {"unseen": "anywhere", "model": "rbf"},
}


def task(table: pd.DataFrame, seed: int) -> dict:
    rng, kind = np.random.default_rng(seed), table["class"].to_numpy()
    x, sizes = table.drop(columns="class").to_numpy(float), table["class"].value_counts()
    target = rng.choice(sorted(sizes.index[sizes >= 190]))
    others = sorted(set(sizes.index[sizes >= 150]) - {target})
    seen = rng.permutation(others)[: 1 if seed % 2 else max(len(others) // 3, 1)]
    own, rest = (rng.permutation(np.flatnonzero(rows)) for rows in (kind == target, kind != target))
    (p, test_p), (pool, test_n) = np.array_split(own[:1000], 2), np.array_split(rest, 2)
    test = np.concatenate([test_p, test_n[:2000]])

    def accuracy(called: np.ndarray) -> float:
        recall, wrong = called[: len(test_p)].mean(), called[len(test_p) :].mean()
        return 100 * (PRIOR * recall + (1 - PRIOR) * (1 - wrong))

    def scaled(rows: np.ndarray, like: np.ndarray) -> np.ndarray:
        return (x[rows] - x[like].mean(axis=0)) / (x[like].std(axis=0) + (np.ptp(x[like], 0) == 0))

    outliers = LocalOutlierFactor(novelty=True, contamination=0.05).fit(scaled(p, p))
    found = {("biased", "local outlier factor"): accuracy(outliers.predict(scaled(test, p)) == 1)}
    for setting, n in ("biased", pool[np.isin(kind[pool], seen)][:150]), ("unbiased", pool[:150]):
        rows = np.concatenate([p, n])
        y, weight = kind[rows] == target, {True: PRIOR / len(p), False: (1 - PRIOR) / len(n)}
        svc = SVC(C=10 * len(rows), class_weight=weight).fit(scaled(rows, rows), y)
        found[setting, "SVC"] = accuracy(svc.predict(scaled(test, rows)))
        for name, options in OPTIONS.items():
            res = pb.pbn(x[rows], y, prior=PRIOR, **options)
            called = res.predict(x[test], "class").to_numpy()
            found[setting, name] = accuracy(called)
            if name == "anywhere":
                found[setting, "its phi, %"] = 100 * res.phi
                found[setting, "its test FNR, %"] = 100 * (1 - called[: len(test_p)].mean())
    return found


def gaussian(seed: int) -> dict:
    """The paper's situations with unbiased negatives, where a line is the best boundary."""
    found = {}
    for situation, name in (3, "large overlap"), (4, "small overlap"):
        split = pb.datasets.make_situation(situation, 0, rng=seed)
        for unseen in "near", "anywhere":
            res = pb.pbn("label ~ .", split.train, prior=0.5, unseen=unseen)
            found[name, unseen] = np.mean(res.predict(split.test, "class") == split.test["label"])
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of the tables")
    parser.add_argument("--tasks", type=int, default=30, help="for each table")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    means = {}
    for name in TABLES:
        table = pd.read_csv(args.folder / f"{name}.csv")
        means[name] = pd.DataFrame(task(table, 1000 + j) for j in range(args.tasks)).mean()
    print(pd.DataFrame(means).assign(mean=lambda t: t.mean(axis=1)).round(1).to_string())
    print((100 * pd.DataFrame(map(gaussian, range(args.tasks))).mean()).round(1).to_string())
