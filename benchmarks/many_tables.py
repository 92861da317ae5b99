"""This package's methods against pulearn's and plain boosting (pip install pulearn).

In each table every other class is positive, and the known negatives are of the first class that is
not. The peers that take no prior get it through their threshold, which is tuned by `pu_scorer`,
as is the learning rate of pulearn's nnPU. Gated PbN gets the known negatives, and the other methods
get unlabeled rows. There are ten trials on up to 2,000 rows of each table, at a prior of 0.3.
"""

import argparse
from functools import partial
from pathlib import Path

import pandas as pd
from pulearn import BaggingPuClassifier, ElkanotoPuClassifier, NNPUClassifier
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import ExtraTreeClassifier

import pbnstats as pb
from pbnstats.estimators import pu_scorer

PRIOR = 0.3
SCORER = pu_scorer(PRIOR)
NAMES = ["pendigits", "dry_bean", "steel_plates", "cardiotocography", "segment", "penguins"]


class Bagging(BaggingPuClassifier):
    def __sklearn_tags__(self):  # pulearn's own tags do not say that it is a classifier
        return ExtraTreeClassifier().__sklearn_tags__()


def tuned(model):
    return make_pipeline(StandardScaler(), TunedThresholdClassifierCV(model, scoring=SCORER))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, help="the folder of the tables")
parser.add_argument("--figure", type=Path, default="ranks.png")
parser.add_argument("--checkpoint", type=Path)
args = parser.parse_args()

tables = {name: pd.read_csv(args.folder / f"{name}.csv").dropna() for name in NAMES}
tables["wireless"] = pb.datasets.load_wireless(args.folder).rename(columns={"room": "class"})
seen = {}
for name, rows in tables.items():
    classes = sorted(rows["class"].unique())
    rows = rows.sample(min(len(rows), 2000), random_state=0)
    tables[name] = rows.assign(label=rows["class"].isin(classes[1::2]))
    seen[name] = classes[0]

rates = {"learning_rate": [0.1, 1, 10]}
nnpu = GridSearchCV(NNPUClassifier(PRIOR, random_state=0), rates, scoring=SCORER)
methods = {
    "ensemble": partial(pb.pu, model="ensemble"),
    "kernel nnPU": partial(pb.nnpu, model="rbf"),
    "linear pu": pb.pu,
    "gated PbN": partial(pb.pbn, unseen="anywhere"),
    "Elkan-Noto": tuned(ElkanotoPuClassifier(ExtraTreesClassifier(min_samples_leaf=3), 0.2)),
    "bagging": tuned(Bagging(ExtraTreeClassifier(), 100, 0.5, oob_score=False)),
    "pulearn nnPU": make_pipeline(StandardScaler(), nnpu),
    "boosting": tuned(HistGradientBoostingClassifier()),
}
found = pb.study(
    methods,
    tables,
    kind="class",
    seen=seen,
    labels="pu",
    prior=PRIOR,
    metric=["accuracy", "auc"],
    n_trials=10,
    reference="ensemble",
    n_jobs=-1,
    checkpoint=args.checkpoint,
)
print(found.summary(digits=3, verbose=True).as_markdown())
found.plot().figure.savefig(args.figure, dpi=90)
