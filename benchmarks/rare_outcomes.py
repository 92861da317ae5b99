"""nnPU at priors from 0.01 to 0.99: the sigmoid loss, the logistic loss, and the default.

A simulated task has two normal classes, 1 to 4 standard deviations apart in 2 or 10 columns, with
200 positives and 2,000 unlabeled rows. In a real task, one class or half of the classes of a table
are positive; a quarter of the rows are kept for testing, up to 200 positives are labelled, and up
to 1,000 other rows are unlabeled. Accuracy is weighted to the prior. A fit is constant if its
probabilities on the test rows differ by under 0.001.

The default's limits were chosen on --seed 0. Any other seed draws other tasks.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

import pbnstats as pb

TABLES = ["pendigits", "dry_bean", "steel_plates", "cardiotocography", "segment"]
PRIORS = [0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 0.99]
DISTANCES = [1, 1.5, 2, 3, 4]
#: A small network, so that a study takes minutes on one core.
TRAINING = pb.Training(hidden=(32, 32), epochs=40, learning_rate=0.003, patience=10)


class Task(NamedTuple):
    labelled: np.ndarray
    unlabeled: np.ndarray
    test_positive: np.ndarray
    test_negative: np.ndarray


def read(folder: Path) -> dict[str, pd.DataFrame]:
    tables = {name: pd.read_csv(folder / f"{name}.csv") for name in TABLES}
    tables["wireless"] = pb.datasets.load_wireless(folder).rename(columns={"room": "class"})
    return tables


def simulated(distance: float, prior: float, rng: np.random.Generator) -> Task:
    columns = rng.choice([2, 10])

    def draw(positive: np.ndarray) -> np.ndarray:
        x = rng.standard_normal((len(positive), columns))
        x[:, 0] += distance * positive
        return x

    kinds = np.ones(200), rng.random(2000) < prior, np.ones(2000), np.zeros(2000)
    return Task(*map(draw, kinds))


def real(table: pd.DataFrame, prior: float, rng: np.random.Generator) -> Task:
    kind, x = table["class"].to_numpy(), table.drop(columns="class").to_numpy(float)
    names, counts = np.unique(kind, return_counts=True)
    if rng.random() < 0.5:
        positive = kind == rng.choice(names[counts >= 300])
    else:
        positive = np.isin(kind, rng.choice(names, len(names) // 2, replace=False))
    p, n = (rng.permutation(x[rows]) for rows in (positive, ~positive))
    (test_p, p), (test_n, n) = (np.split(rows, [len(rows) // 4]) for rows in (p, n))
    labelled, p = np.split(p, [min(200, len(p) // 3)])
    size = int(min(1000, len(p) / prior, len(n) / (1 - prior)))
    hidden = round(prior * size)
    return Task(labelled, np.vstack([p[:hidden], n[: size - hidden]]), test_p, test_n)


def fitted(task: Task, **options) -> pb.Results:
    x = np.vstack([task.labelled, task.unlabeled])
    if options["model"] == "mlp":
        options["training"] = TRAINING
    return pb.nnpu(x, np.arange(len(x)) < len(task.labelled), n_boot=0, **options)


def scored(res: pb.Results, task: Task, prior: float) -> dict[str, float]:
    p, n = (res.predict(rows, "linear") for rows in (task.test_positive, task.test_negative))
    chances = res.predict(np.vstack([task.test_positive, task.test_negative]))
    return {
        "AUC": 100 * mannwhitneyu(p, n).statistic / len(p) / len(n),
        "accuracy": 100 * (prior * np.mean(p >= 0) + (1 - prior) * np.mean(n < 0)),
        "constant": 100.0 * (np.ptp(chances) < 1e-3),
    }


def trials(args: argparse.Namespace) -> Iterator[dict]:
    sources = [("simulated", simulated, distance) for distance in DISTANCES]
    sources += [("real", real, table) for table in read(args.folder).values()]
    for prior in args.priors:
        for j, (data, make, source) in enumerate(sources * args.repeats):
            task = make(source, prior, np.random.default_rng([args.seed, round(1000 * prior), j]))
            for model in args.models:
                for loss in args.losses:
                    res = fitted(
                        task,
                        prior="estimate" if args.estimate else prior,
                        model=model,
                        loss=None if loss == "default" else loss,
                    )
                    key = {"model": model, "data": data, "prior": prior, "task": j, "loss": loss}
                    yield key | scored(res, task, prior)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of the tables")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=2, help="tasks for each source and prior")
    parser.add_argument("--priors", type=float, nargs="+", default=PRIORS)
    parser.add_argument("--models", nargs="+", default=["linear", "rbf"], help="or mlp")
    parser.add_argument("--losses", nargs="+", default=["sigmoid", "logistic", "default"])
    parser.add_argument("--estimate", action="store_true", help="fit with prior='estimate'")
    parser.add_argument("--out", type=Path, help="a CSV file for every fit's figures")
    args = parser.parse_args()
    warnings.simplefilter("ignore", pb.FitWarning)
    found = pd.DataFrame(trials(args))
    if args.out:
        found.to_csv(args.out, index=False)
    figures = ["AUC", "accuracy", "constant"]
    for rows in ["model", "data", "prior"], ["model", "prior"]:
        means = found.pivot_table(figures, rows, "loss", sort=False)
        print(means.sort_index().round(1).to_string())
