"""Time and peak memory of pu(model="ensemble"), beside a five-fold histogram boosting.

Each runs in a process of its own, and ends with a class for every unlabeled row. There are 20
columns, and a positive for every ten unlabeled rows, but at least 200. Times leave out imports and
the making of the data; memory is that of the whole process (Unix). The boosting has its default
settings, and accepts the prior's share of the unlabeled rows.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_predict

import pbnstats as pb

SIZES = [10**3, 10**4, 10**5, 10**6]
N_COLUMNS = 20
N_FRESH = 10_000
#: Exact, since the log-odds change sign with the first, third and fourth columns.
PRIOR = 0.5


def log_odds(x: np.ndarray) -> np.ndarray:
    return 4 * (x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]) + x[:, 3] * np.abs(x[:, 4]))


def population(n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    x = rng.standard_normal((n, N_COLUMNS))
    return x, rng.random(n) < expit(log_odds(x))


def simulate(n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the positives above `n` unlabeled rows, their labels, and the latter's classes."""
    n_positives = max(n // 10, 200)
    pool, positive = population(3 * n_positives, rng)
    unlabeled, truth = population(n, rng)
    x = np.concatenate([pool[positive][:n_positives], unlabeled])
    return x, (np.arange(len(x)) < len(x) - n).astype(int), truth


def ensemble(n: int) -> dict[str, float]:
    rng = np.random.default_rng(0)
    x, labelled, truth = simulate(n, rng)
    fresh, fresh_truth = population(N_FRESH, rng)
    start = time.perf_counter()
    res = pb.pu(x, labelled, prior=PRIOR, model="ensemble", progress=False)
    called = res.predict(x[-n:], "class")
    middle = time.perf_counter()
    fresh_called = res.predict(fresh, "class")
    return {
        "seconds": middle - start,
        f"seconds for {N_FRESH:,} fresh rows": time.perf_counter() - middle,
        "accuracy, %": 100 * np.mean(called == truth),
        "accuracy on fresh rows, %": 100 * np.mean(fresh_called == fresh_truth),
        "accuracy of the true rule, %": 100 * np.mean((log_odds(x[-n:]) > 0) == truth),
    }


def boosting(n: int) -> dict[str, float]:
    x, labelled, truth = simulate(n, np.random.default_rng(0))
    start = time.perf_counter()
    model = HistGradientBoostingClassifier(random_state=0)
    score = cross_val_predict(model, x, labelled, cv=5, method="predict_proba")[-n:, 1]
    called = score >= np.quantile(score, 1 - PRIOR)
    return {"seconds": time.perf_counter() - start, "accuracy, %": 100 * np.mean(called == truth)}


WORK = {"ensemble": ensemble, "boosting": boosting}


def measure(name: str, n: int) -> None:
    found = WORK[name](n)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(json.dumps(found | {"peak MiB": peak / 2 ** (20 if sys.platform == "darwin" else 10)}))


def child(name: str, n: int) -> dict[str, float]:
    command = [sys.executable, __file__, "--one", name, str(n)]
    found = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return {f"{name}: {what}": value for what, value in found.items()}


def compare(n: int) -> dict[str, float]:
    found = child("ensemble", n) | child("boosting", n)
    ratio = found["ensemble: seconds"] / found["boosting: seconds"]
    print(f"{n:,} rows are done", file=sys.stderr)
    return found | {"time, ensemble / boosting": ratio}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--largest", type=int, choices=SIZES, default=SIZES[-1], help="in rows")
    parser.add_argument("--threads", default="1", help="for BLAS and OpenMP (default: 1)")
    parser.add_argument("--one", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.one:
        measure(args.one[0], int(args.one[1]))
    else:
        os.environ |= dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"], args.threads)
        table = pd.DataFrame({f"{n:,}": compare(n) for n in SIZES if n <= args.largest})
        print(table.rename_axis(columns="unlabeled rows").round(1).to_string())
