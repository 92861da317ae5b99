"""The accuracy of the default fit, less that of the plug-in fit with a ridge penalty of 1/n.

The default fit is chosen to give valid intervals, and this measures what that choice costs.
The paper's tasks are those of accuracy.py. In a real table one class is positive, and the negatives
are 150 rows of one other class, of a third of them, or of all. Half of those tasks keep only four
columns, on which the classes overlap more.
"""

import argparse
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import pbnstats as pb
from pbnstats.datasets import Split, load_wireless, make_situation, split_wireless

PRIOR = 0.4
TABLES = ["pendigits", "dry_bean", "steel_plates", "cardiotocography", "segment"]


def gain(fit: partial, test: pd.DataFrame, prior: float) -> dict:
    warnings.simplefilter("ignore", pb.FitWarning)
    default, positive = fit(), test["label"] == 1
    plug_in = {"debias": False} if fit.func is pb.pbn else {}
    fits = fit(alpha=1 / default.nobs, **plug_in), default
    called = [res.predict(test, "class") == 1 for res in fits]
    before, after = (
        100 * (prior * each[positive].mean() + (1 - prior) * (1 - each[~positive].mean()))
        for each in called
    )
    return {"ridge": before, "gain": after - before}


def paper(source: str, split: Split) -> list[dict]:
    supervised = pb.pn("label ~ .", split.reference)
    phi = (supervised.predict(split.reference.query("label == 1"), "class") == 0).mean()
    fit = partial(pb.pbn, "label ~ .", split.train, prior=split.prior)
    fits = {"pbn, φ given": partial(fit, phi=phi, validation=split.validation), "pbn": fit}
    share = (split.test["label"] == 1).mean()
    return [{"data": source, "call": k} | gain(f, split.test, share) for k, f in fits.items()]


def real(name: str, table: pd.DataFrame, seed: int) -> list[dict]:
    rng, kind = np.random.default_rng(seed), table["class"].to_numpy()
    x, sizes = table.drop(columns="class"), table["class"].value_counts()
    x.columns = [f"x{j}" for j in range(x.shape[1])]
    if seed % 2:
        x, name = x[rng.choice(x.columns, 4, replace=False)], f"{name}, 4 columns"
    target = rng.choice(sorted(sizes.index[sizes >= 190]))
    others = rng.permutation(sorted(set(sizes.index[sizes >= 150]) - {target}))
    seen = others[: [1, max(len(others) // 3, 1), None][seed % 3]]
    rows = x.assign(label=(kind == target).astype(int))
    own, rest = (rng.permutation(np.flatnonzero(each)) for each in (kind == target, kind != target))
    (p, test_p), (pool, test_n) = np.array_split(own[:1000], 2), np.array_split(rest, 2)
    train = rows.iloc[[*p, *pool[np.isin(kind[pool], seen)][:150]]]
    labelled, hidden = np.array_split(p, 2)
    unlabeled = rows.iloc[[*hidden, *pool[: round(len(hidden) * (1 - PRIOR) / PRIOR)]]]
    with_u = pd.concat([rows.iloc[labelled], unlabeled.assign(label=0)])
    fits = {
        "pbn": partial(pb.pbn, "label ~ .", train, prior=PRIOR),
        "pbn, φ 0.1": partial(pb.pbn, "label ~ .", train, prior=PRIOR, phi=0.1),
        "pn": partial(pb.pn, "label ~ .", rows.iloc[[*p, *pool[:500]]], prior=PRIOR),
        "upu": partial(pb.upu, "label ~ .", with_u, prior=PRIOR),
    }
    test = rows.iloc[[*test_p, *test_n[:2000]]]
    return [{"data": name, "call": k} | gain(fit, test, PRIOR) for k, fit in fits.items()]


def tasks(folder: Path, trials: int) -> Iterator:
    wireless = load_wireless(folder)
    for j in range(trials):
        for cell in range(16):
            split = make_situation(1 + cell // 4, cell % 4, rng=16 * j + cell)
            yield delayed(paper)("simulations", split)
        for cell, room in enumerate([1, 3, 4, None]):
            yield delayed(paper)("wireless", split_wireless(wireless, room, rng=4 * j + cell))
    for name in TABLES:
        table = pd.read_csv(folder / f"{name}.csv")
        for j in range(2 * trials):
            yield delayed(real)(name, table, 2000 + j)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of the tables")
    parser.add_argument("--trials", type=int, default=48, help="for each cell, and each table")
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()
    done = Parallel(args.jobs)(tasks(args.folder, args.trials))
    found = pd.DataFrame(row for rows in done for row in rows).groupby(["call", "data"])
    print(found.mean().assign(error=found["gain"].sem()).round(2).to_string())
