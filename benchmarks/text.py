"""Real text with biased negatives: Debian's fortunes, whose files are labelled topics.

One topic is positive. The observed negatives are three other topics, and the test rows have all of
them. The documents are words and pairs of words, in sparse columns. `adapt` learns from the test
rows, without their labels; or from the other batch, which is the one that `pubn` gets.

    apt-get download fortunes fortunes-min
    for package in fortunes*.deb; do dpkg-deb -x "$package" unpacked; done
    python benchmarks/text.py unpacked/usr/share/games/fortunes
"""

import argparse
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import pbnstats as pb

TOPICS = ["computers", "definitions", "politics", "science", "songs-poems", "men-women"]
#: These files are mixtures, or repeat others.
MIXED = {"cookie", "fortunes", "linuxcookie", "miscellaneous"}
LEAST_DOCUMENTS = 150
N_SEEN = 3
#: The population is resampled to this share of positives.
PRIOR = 0.3
PHI = 0.3
MODEL = LogisticRegression(C=10, solver="liblinear")


class Task(NamedTuple):
    """Each matrix is sparse. `unlabeled` and `test` are samples of the population."""

    x: object
    y: np.ndarray
    #: The same positives, with negatives of every topic.
    full_x: object
    full_y: np.ndarray
    unlabeled: object
    rho: float
    test: object
    truth: np.ndarray


def adapted(task, batch, prior=None):
    return pb.pn(task.x, task.y, prior=PRIOR, model=MODEL).adapt(batch, prior=prior)


#: Each gives a fit, or a scikit-learn classifier.
METHODS = {
    "plain classifier": lambda t: clone(MODEL).fit(t.x, t.y),
    "pn": lambda t: pb.pn(t.x, t.y, prior=PRIOR, model=MODEL),
    "pbn": lambda t: pb.pbn(t.x, t.y, prior=PRIOR, model=MODEL),
    f"pbn, phi={PHI}": lambda t: pb.pbn(t.x, t.y, prior=PRIOR, phi=PHI, model=MODEL),
    "pubn": lambda t: pb.pubn(t.x, t.y, unlabeled=t.unlabeled, prior=PRIOR, rho=t.rho, model=MODEL),
    "adapt": lambda t: adapted(t, t.test),
    "adapt, prior estimated": lambda t: adapted(t, t.test, "estimate"),
    "adapt to another batch": lambda t: adapted(t, t.unlabeled),
    "all negatives: pn": lambda t: pb.pn(t.full_x, t.full_y, prior=PRIOR, model=MODEL),
    f"all negatives: phi={PHI}": lambda t: pb.pbn(
        t.full_x, t.full_y, prior=PRIOR, rho=1 - PRIOR, phi=PHI, model=MODEL
    ),
}


def read(folder):
    """Return a row for each distinct fortune of the larger topics."""
    files = (path for path in sorted(folder.iterdir()) if not path.suffix)
    rows = [
        (path.name, " ".join(text.split()))
        for path in files
        for text in path.read_text(errors="replace").split("\n%\n")
        if path.name not in MIXED and text.strip()
    ]
    table = pd.DataFrame(rows, columns=["topic", "text"]).drop_duplicates("text", keep=False)
    return table.groupby("topic").filter(lambda topic: len(topic) >= LEAST_DOCUMENTS)


def task(table, x, topic, rng):
    """Label half of the documents, and make two samples of the population from the rest."""
    seen = rng.choice(sorted(set(table["topic"]) - {topic}), N_SEEN, replace=False)
    part = rng.choice(3, len(table), p=[0.5, 0.25, 0.25])
    positive = (table["topic"] == topic).to_numpy()
    observed = table["topic"].isin(seen).to_numpy()

    def population(number):
        ours, others = (np.flatnonzero((part == number) & side) for side in (positive, ~positive))
        size = min(round(len(ours) * (1 - PRIOR) / PRIOR), len(others))
        return np.append(ours, rng.choice(others, size, replace=False))

    unlabeled, test = population(1), population(2)
    full, biased = part == 0, (part == 0) & (positive | observed)
    rho = (1 - PRIOR) * observed[~positive].mean()
    y = positive.astype(int)
    return Task(x[biased], y[biased], x[full], y[full], x[unlabeled], rho, x[test], y[test])


def measure(method, rows):
    start = time.perf_counter()
    fit = method(rows)
    seconds = time.perf_counter() - start
    is_ours = isinstance(fit, pb.Results)
    score = fit.predict(rows.test, "linear") if is_ours else fit.decision_function(rows.test)
    called = np.asarray(score >= 0)
    return {
        "accuracy": 100 * np.mean(called == rows.truth),
        "AUC": 100 * roc_auc_score(rows.truth, score),
        "FNR": 100 * np.mean(~called[rows.truth == 1]),
        "FNR reported": 100 * fit.fnr if is_ours else np.nan,
        "prior": 100 * fit.prior if is_ours else np.nan,
        "seconds": seconds,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", pb.FitWarning)
    table = read(arguments.folder)
    # The columns are learnt from all the documents alike, without their labels.
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    x = vectorizer.fit_transform(table["text"])
    found = []
    for number, topic in enumerate(TOPICS):
        for repeat in range(arguments.repeats):
            rows = task(table, x, topic, np.random.default_rng([number, repeat]))
            for name, method in METHODS.items():
                found.append({"topic": topic, "method": name, **measure(method, rows)})
    found = pd.DataFrame(found)
    print(f"{len(table):,} documents, {table['topic'].nunique()} topics, {x.shape[1]:,} columns")
    print(found.groupby("method", sort=False).mean(numeric_only=True).round(1).to_string())
    by_topic = found.pivot_table("accuracy", "method", "topic", sort=False)
    print(by_topic.round(1).to_string())


if __name__ == "__main__":
    main()
