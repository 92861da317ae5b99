"""uPU, Pconf and PUbN on simulated data, where the truth is known.

upu     the bias of the coefficients, and the coverage of their 95% intervals, with normal classes,
        2,000 positives and 4,000 unlabeled rows
pconf   the accuracy from 500 positives with exact confidences, beside that of logistic regression
        on 500 rows of each class
pubn    the accuracy in the paper's situation 2, when only the farthest negatives are labelled
"""

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special
from scipy.stats import multivariate_normal

import pbnstats as pb

PRIOR, DISTANCE = 0.4, 1.5
LOG_ODDS = np.array([special.logit(PRIOR) + DISTANCE**2 / 2, -DISTANCE, 0])


def upu(seed: int) -> dict:
    rows = pb.datasets.make_pu(distance=DISTANCE, n_positive=2000, n_unlabeled=4000, rng=seed)
    res = pb.upu("label ~ .", rows, prior=PRIOR, rng=seed)
    covered = (res.conf_int()[0] <= LOG_ODDS) & (res.conf_int()[1] >= LOG_ODDS)
    return pd.concat({"bias": res.params - LOG_ODDS, "covered": covered.astype(float)}).to_dict()


def pconf(seed: int) -> dict:
    classes = multivariate_normal([0, 0], [[7, -6], [-6, 7]]), multivariate_normal([-2, 5], 2)
    rng = np.random.default_rng(seed)
    train, test = (np.vstack([c.rvs(n, rng) for c in classes]) for n in (500, 5000))
    confidence = special.expit(classes[0].logpdf(train[:500]) - classes[1].logpdf(train[:500]))
    fits = {"Pconf": pb.pconf(train[:500], confidence), "PN": pb.pn(train, np.repeat([1, 0], 500))}
    truth = np.repeat([1, 0], 5000)
    return {name: 100 * np.mean(res.predict(test, "class") == truth) for name, res in fits.items()}


def pubn(seed: int) -> dict:
    split = pb.datasets.make_situation(2, bias=3, rng=seed)
    res = pb.pubn("label ~ .", split.train, unlabeled=split.reference, prior=0.5, rho=0.125)
    return {"accuracy": 100 * np.mean(res.predict(split.test, "class") == split.test["label"])}


if __name__ == "__main__":
    for trial, count in (upu, 500), (pconf, 50), (pubn, 50):
        runs = Parallel(n_jobs=-1)(delayed(trial)(seed) for seed in range(count))
        print(f"{trial.__name__}, {count} trials", pd.DataFrame(runs).mean().round(3), sep="\n")
