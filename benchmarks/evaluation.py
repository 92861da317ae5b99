"""The coverage of the intervals of evaluate() and importance(), and the accuracy of thresholds.

The truth is scikit-learn's value on a million rows whose labels are known; for cross-validation,
on 100,000. The inputs are correlated and skewed, and the outcome is common or rare. The last table
gives the recall, and the share called positive, that with_threshold() achieves on new rows.

    python benchmarks/evaluation.py [trials]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier

import pbnstats as pb

FORMULA = "y ~ a + b + c"
#: The intercepts that give a common and a rare outcome.
OUTCOMES = {"common": -1.5, "rare": -6.5}
#: The outcome, what the others are, the sizes of the two samples, and the rows of a cluster.
SETTINGS = [
    ("common", "negatives", 500, 500, 1),
    ("common", "negatives", 30, 60, 1),
    ("common", "negatives", 300, 600, 15),
    ("rare", "negatives", 200, 200, 1),
    ("rare", "negatives", 50, 3000, 1),
    ("rare", "negatives", 15, 700, 1),
    ("common", "case-control", 500, 2000, 1),
    ("common", "case-control", 60, 300, 1),
    ("common", "single", 300, 1700, 1),
    ("rare", "case-control", 200, 5000, 1),
]


def population(outcome, rng, n=1_000_000):
    a, noise, c = rng.standard_normal((3, n))
    b = np.exp(0.5 * a + 0.5 * noise)
    y = rng.logistic(size=n) < OUTCOMES[outcome] + 1.5 * a + 0.6 * b + 0.3 * c
    return pd.DataFrame({"a": a, "b": b, "c": c, "y": 1 * y})


def draw(rows, others, n_positive, n_other, size, rng):
    """With a `size`, each of a cluster's rows is a near copy of its first."""
    if others == "single":
        found = rows.sample(n_positive + n_other, random_state=rng)
        chance = n_positive / len(found) / rows["y"].mean()
        return found.assign(y=found["y"] * (rng.random(len(found)) < chance))
    y = rows["y"].to_numpy()
    pool = np.flatnonzero(y == 0) if others == "negatives" else len(y)
    at = np.append(
        rng.choice(np.flatnonzero(y), n_positive // size), rng.choice(pool, n_other // size)
    )
    label = np.arange(len(at)) < n_positive // size
    found = rows.iloc[at].assign(y=1 * label, cluster=np.arange(len(at)))
    return found.iloc[np.repeat(np.arange(len(at)), size)]


def truth(res, rows):
    y, p, called = rows["y"], res.predict(rows), res.predict(rows, "class")
    return pd.Series(
        {
            "accuracy": metrics.accuracy_score(y, called),
            "recall": metrics.recall_score(y, called),
            "specificity": metrics.recall_score(y, called, pos_label=0),
            "precision": metrics.precision_score(y, called),
            "f1": metrics.f1_score(y, called),
            "auc": metrics.roc_auc_score(y, p),
            "average_precision": metrics.average_precision_score(y, p),
            "brier": metrics.brier_score_loss(y, p),
            "log_loss": metrics.log_loss(y, p),
        }
    )


def true_importance(res, rows, rng):
    def auc(table):
        return metrics.roc_auc_score(table["y"], res.predict(table))

    shuffled = {name: rows.assign(**{name: rng.permutation(rows[name])}) for name in "abc"}
    return auc(rows) - pd.Series({name: auc(table) for name, table in shuffled.items()})


def holds(table, true):
    table = table.loc[true.index]
    return (table["conf.low"] <= true) & (true <= table["conf.high"])


def on_test_rows(setting, trials):
    warnings.simplefilter("ignore", pb.FitWarning)
    outcome, others, *sizes = setting
    rng = np.random.default_rng(0)
    rows = population(outcome, rng)
    prior = rows["y"].mean()
    res = pb.pn(FORMULA, draw(rows, "negatives", 300, 300, 1, rng), prior=prior, n_boot=0)
    res = res.with_threshold(recall=0.8)
    true, important = truth(res, rows), true_importance(res, rows, rng)
    options = {"sampling": None if others == "negatives" else others}
    options["groups"] = "cluster" if sizes[-1] > 1 else None
    covered, estimates, ranked = [], [], []
    for _ in range(trials):
        test = draw(rows, others, *sizes, rng)
        table = res.evaluate(test, **options).table
        covered.append(holds(table, true))
        estimates.append(table["estimate"])
        ranked.append(holds(res.importance(test, rng=rng, **options).table, important))
    bias = (pd.DataFrame(estimates).mean() - true).abs()
    return {
        **(100 * pd.DataFrame(covered).mean()).round(),
        "importance": "/".join(f"{100 * each:.0f}" for each in pd.DataFrame(ranked).mean()),
        "AP bias": round(bias["average_precision"], 3),
        "other bias": round(bias.drop("average_precision").max(), 3),
    }


def cross_validated(method, others, trials):
    """The truth is that of the fit to all the rows, and so is another in each trial."""
    warnings.simplefilter("ignore", pb.FitWarning)
    rng = np.random.default_rng(1)
    rows = population("common", rng, 100_000)
    covered = []
    for _ in range(trials):
        data = draw(rows, others, 150, 600, 1, rng)
        res = method(FORMULA, data, prior=rows["y"].mean(), n_boot=0)
        covered.append(holds(res.evaluate().table, truth(res, rows)))
    return (100 * pd.DataFrame(covered).mean()).round()


def thresholds(method, others, options, trials):
    warnings.simplefilter("ignore", pb.FitWarning)
    rng = np.random.default_rng(2)
    rows = population("rare", rng)
    positives, some = rows[rows["y"] == 1], rows[:20_000]
    found = []
    for _ in range(trials):
        data = draw(rows, others, 200, 1000, 1, rng)
        res = method(FORMULA, data, prior=rows["y"].mean(), **options)
        recall = res.with_threshold(recall=0.9).predict(positives, "class").mean()
        found.append((recall, res.with_threshold(share=0.1).predict(some, "class").mean()))
    return pd.Series(np.mean(found, axis=0), ["recall of 0.9", "share of 0.1"]).round(3)


def show(title, work):
    found = Parallel(-1)(work.values())
    print(f"\n{title}\n{pd.DataFrame(map(dict, found), list(work)).to_string()}", flush=True)


def main(trials):
    show(
        "Coverage (%) of 95% intervals on test rows",
        {" ".join(map(str, each)): delayed(on_test_rows)(each, trials) for each in SETTINGS},
    )
    designs = {"pn": (pb.pn, "negatives"), "pu": (pb.pu, "case-control")}
    show(
        "Coverage (%) by cross-validation",
        {name: delayed(cross_validated)(*each, trials // 2) for name, each in designs.items()},
    )
    models = {
        "linear": (pb.pn, "negatives", {}),
        "gate": (pb.pbn, "negatives", {"unseen": "anywhere"}),
        "rbf": (pb.pn, "negatives", {"model": "rbf"}),
        "forest": (pb.pn, "negatives", {"model": RandomForestClassifier(50, min_samples_leaf=3)}),
        "network": (pb.pn, "negatives", {"model": "mlp"}),
        "ensemble": (pb.pu, "case-control", {"model": "ensemble"}),
    }
    show(
        "What a threshold gives on new rows, on average",
        {name: delayed(thresholds)(*each, trials // 25) for name, each in models.items()},
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
