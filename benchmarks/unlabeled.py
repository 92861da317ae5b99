"""adapt() and the ensemble on real tables, beside the peers (pip install pulearn lightgbm).

adapt  One class is positive, and the known negatives are up to 150 rows of one other class, or of a
       third of them. The batch is up to 800 rows of all classes, at the prior 0.4.
pu     Half of the classes are positive. There are up to 400 positives, no known negatives, and a
       batch of up to 2,000 rows, at the priors 0.03, 0.2 and 0.5 in turn.

Every method is scored on fresh rows, weighted to the prior, and for "adapt" on the batch too.

The tree peers learn the positives against the batch and any known negatives, and the batch gets
their out-of-fold scores. They take no prior, so each is shown at its own threshold
and at two that use it: "top share" accepts that share of the batch, and "least risk" minimises the
PU estimate of the error.
"""

import argparse
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from pulearn import BaggingPuClassifier, ElkanotoPuClassifier
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import ExtraTreeClassifier

import pbnstats as pb

TABLES = ["pendigits", "dry_bean", "steel_plates", "cardiotocography", "segment"]
ADAPT_PRIOR = 0.4
PU_PRIORS = [0.03, 0.2, 0.5]
#: The ensemble's paired differences are from these.
RIVALS = ["gate", "kernel nnPU"]
LIGHTGBM = LGBMClassifier(verbose=-1, n_jobs=1, random_state=0)
#: The defaults learn the noise in P against U.
RESTRAINED = {"num_leaves": 12, "learning_rate": 0.05, "colsample_bytree": 0.5}


class Rows(NamedTuple):
    x: np.ndarray
    y: np.ndarray


class Task(NamedTuple):
    prior: float
    positives: np.ndarray
    #: The known negatives, of a few kinds; there may be none.
    seen: np.ndarray
    #: Negatives of every kind, which only the SVC gets.
    negatives: np.ndarray
    batch: Rows
    fresh: Rows


class Scores(NamedTuple):
    """A row is called positive from 0."""

    batch: np.ndarray
    fresh: np.ndarray


def against(positives: np.ndarray, *others: np.ndarray) -> Rows:
    x = np.concatenate([positives, *others])
    return Rows(x, (np.arange(len(x)) < len(positives)).astype(int))


def mixture(p: np.ndarray, n: np.ndarray, prior: float, most: int, rng) -> Rows:
    """Return as many shuffled rows as can be had at this share of positives, up to `most`."""
    size = int(min(most, len(p) / prior, len(n) / (1 - prior)))
    n_positives = round(prior * size)
    x, y = against(p[:n_positives], n[: size - n_positives])
    order = rng.permutation(len(x))
    return Rows(x[order], y[order])


def adapt_task(x: np.ndarray, kind: np.ndarray, seed: int) -> Task:
    rng, sizes = np.random.default_rng(seed), pd.Series(kind).value_counts()
    target = rng.choice(sorted(sizes.index[sizes >= 190]))
    others = sorted(set(sizes.index[sizes >= 150]) - {target})
    kinds_seen = rng.permutation(others)[: 1 if seed % 2 else max(len(others) // 3, 1)]
    own, rest = (rng.permutation(np.flatnonzero(rows)) for rows in (kind == target, kind != target))
    (p, held_p), (pool, held_n) = np.array_split(own[:1000], 2), np.array_split(rest, 2)
    batch_p, fresh_p = np.array_split(x[held_p], 2)
    batch_n, fresh_n = np.array_split(x[held_n[:2000]], 2)
    seen = pool[np.isin(kind[pool], kinds_seen)][:150]
    batch = mixture(batch_p, batch_n, ADAPT_PRIOR, 800, rng)
    return Task(ADAPT_PRIOR, x[p], x[seen], x[pool[:1000]], batch, against(fresh_p, fresh_n))


def cut(make: Callable[..., Task], most: int | None, *arguments) -> Task:
    task = make(*arguments)
    return task._replace(batch=Rows(task.batch.x[:most], task.batch.y[:most]))


def pu_task(x: np.ndarray, kind: np.ndarray, seed: int) -> Task:
    rng, prior = np.random.default_rng(seed), PU_PRIORS[seed % len(PU_PRIORS)]
    names, positive = np.unique(kind), np.zeros(len(kind), bool)
    while not 0.2 < positive.mean() < 0.8:
        positive = np.isin(kind, rng.permutation(names)[: len(names) // 2])
    p, batch_p, fresh_p = np.array_split(rng.permutation(x[positive])[:3000], 3)
    batch_n, fresh_n = np.array_split(rng.permutation(x[~positive])[:4000], 2)
    batch = mixture(batch_p, batch_n, prior, 2000, rng)
    return Task(prior, p[:400], x[:0], batch.x[batch.y == 0], batch, against(fresh_p, fresh_n))


def our_fits(task: Task) -> Iterator[tuple[str, pb.Results]]:
    rows, options = against(task.positives, task.batch.x), {"prior": task.prior, "n_boot": 0}
    if len(task.seen):
        gate = pb.pbn(*against(task.positives, task.seen), unseen="anywhere", **options)
        yield "ensemble", gate.adapt(task.batch.x)
        yield "ensemble, prior estimated", gate.adapt(task.batch.x, prior="estimate")
        yield "gate", gate
    else:
        yield "ensemble", pb.pu(*rows, model="ensemble", **options)
    yield "kernel nnPU", pb.nnpu(*rows, model="rbf", **options)
    negatives = task.seen if len(task.seen) else None
    yield "pu with LightGBM", pb.pu(*rows, model=LIGHTGBM, negatives=negatives, **options)


def cross_fitted(model, rows: Rows, fresh: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows' out-of-fold probabilities, and the folds' mean for the fresh rows."""
    held, new = np.empty(len(rows.y)), []
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(*rows):
        fit = clone(model).fit(rows.x[train], rows.y[train])
        held[test] = fit.predict_proba(rows.x[test])[:, 1]
        new.append(fit.predict_proba(fresh)[:, 1])
    return held, np.mean(new, axis=0)


def peers(rows: Rows) -> dict:
    # A bag has all the positives, and as many other rows as it can up to that number.
    bag = int(min(rows.y.sum(), 0.75 * np.sum(rows.y == 0)))
    forest = ExtraTreesClassifier(min_samples_leaf=3, random_state=0)
    bagging = {"n_estimators": 100, "max_samples": bag, "oob_score": False, "random_state": 0}
    return {
        "Elkan-Noto": ElkanotoPuClassifier(forest, random_state=0),
        "bagging": BaggingPuClassifier(ExtraTreeClassifier(), **bagging),
        "LightGBM": LIGHTGBM,
        "LightGBM, small trees": clone(LIGHTGBM).set_params(**RESTRAINED),
    }


def thresholds(task: Task, positives: np.ndarray, batch: np.ndarray) -> dict[str, float]:
    """Return each rule's threshold, from held-out scores of the positives and of the batch."""
    values = np.unique(np.concatenate([positives, batch]))
    cuts = np.append((values[1:] + values[:-1]) / 2, values[-1] + 1)
    missed = np.mean(positives[:, None] < cuts, axis=0)
    accepted = np.mean(batch[:, None] >= cuts, axis=0)
    return {
        "": 0.5,
        ": top share": cuts[np.argmin(np.abs(accepted - task.prior))],
        ": least risk": cuts[np.argmin(2 * task.prior * missed + accepted)],
    }


def supervised(task: Task) -> Scores:
    rows = against(task.positives, task.negatives)
    weight = {1: task.prior / len(task.positives), 0: (1 - task.prior) / len(task.negatives)}
    svc = make_pipeline(StandardScaler(), SVC(C=10 * len(rows.y), class_weight=weight)).fit(*rows)
    return Scores(svc.decision_function(task.batch.x), svc.decision_function(task.fresh.x))


def all_scores(task: Task, with_peers: bool) -> Iterator[tuple[str, Scores]]:
    for name, fit in our_fits(task):
        yield name, Scores(*(fit.predict(rows.x, "linear") for rows in (task.batch, task.fresh)))
    if not with_peers:
        return
    rows = against(task.positives, task.batch.x, task.seen)
    for name, model in peers(rows).items():
        held, fresh = cross_fitted(model, rows, task.fresh.x)
        positives, batch, _ = np.split(held, np.cumsum([len(task.positives), len(task.batch.x)]))
        for rule, threshold in thresholds(task, positives, batch).items():
            yield name + rule, Scores(batch - threshold, fresh - threshold)
    yield "SVC, all negatives", supervised(task)


def measures(task: Task, scores: Scores) -> dict[str, float]:
    truth = task.fresh.y == 1
    called = np.asarray(scores.fresh) >= 0
    accuracy = task.prior * called[truth].mean() + (1 - task.prior) * (~called[~truth]).mean()
    return {
        "accuracy on the batch": 100 * np.mean((scores.batch >= 0) == task.batch.y),
        "accuracy on fresh rows": 100 * accuracy,
        "AUC on fresh rows": 100 * roc_auc_score(truth, scores.fresh),
    }


def study(
    make: Callable[..., Task], paths: list[Path], seeds: range, with_peers: bool
) -> pd.DataFrame:
    """Return a row for each table, seed and method."""
    found = []
    for path in paths:
        table = pd.read_csv(path)
        x, kind = table.drop(columns="class").to_numpy(float), table["class"].to_numpy()
        for seed in seeds:
            task = make(x, kind, seed)
            found += [
                {"table": path.stem, "seed": seed, "method": name, **measures(task, scores)}
                for name, scores in all_scores(task, with_peers)
            ]
        print(f"{path.stem} is done", file=sys.stderr)
    return pd.DataFrame(found)


def report(found: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Return each method's means by table, and the ensemble's paired differences."""
    wide = found.pivot_table(measure, ["table", "seed"], "method", sort=False)
    if measure.startswith("AUC"):
        wide = wide.loc[:, ~wide.columns.str.contains(":")]  # a threshold leaves it as it is
    means = wide.groupby("table", sort=False).mean().T
    means["mean"] = means.mean(axis=1)
    for rival in wide.columns.intersection(RIVALS):
        gain = (wide["ensemble"] - wide[rival]).groupby("table", sort=False)
        errors = gain.sem()
        errors["mean"] = np.sqrt(np.sum(errors.to_numpy() ** 2)) / len(errors)
        means.loc[f"ensemble - {rival}"] = means.loc["ensemble"] - means.loc[rival]
        means.loc[f"ensemble - {rival}: std err"] = errors
    return means.rename_axis(index=None, columns=None)


#: Each kind of task, and what is reported. In "pu" the SVC has learnt the batch's negatives.
KINDS = {
    "adapt": (adapt_task, ["accuracy on the batch", "accuracy on fresh rows", "AUC on fresh rows"]),
    "pu": (pu_task, ["accuracy on fresh rows", "AUC on fresh rows"]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="the folder of the tables")
    parser.add_argument("--tasks", type=int, default=6, help="for each table and kind")
    parser.add_argument("--seed", type=int, default=1000, help="that of the first task")
    parser.add_argument("--tables", nargs="+", default=TABLES)
    parser.add_argument("--kinds", nargs="+", choices=list(KINDS), default=list(KINDS))
    parser.add_argument("--batch", type=int, help="keep only so many rows of each batch")
    parser.add_argument("--no-peers", action="store_true", help="fit only this package's models")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    paths = [args.folder / f"{name}.csv" for name in args.tables]
    for kind in args.kinds:
        make, shown = KINDS[kind]
        seeds = range(args.seed, args.seed + args.tasks)
        found = study(partial(cut, make, args.batch), paths, seeds, not args.no_peers)
        for measure in shown:
            print(f"\n{kind}: {measure}, %")
            print(report(found, measure).round(1).to_string(), flush=True)


if __name__ == "__main__":
    main()
