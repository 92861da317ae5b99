"""Coverage of the population's odds ratios, risk ratios and risk differences; and of pooled fits.

The population has two million rows, with correlated and skewed columns, a curve in `age`, and an
exposure `x` whose effect may depend on `z`. The truths are averages of its true log-odds and risks.
Each sample has fixed numbers of cases and controls, and is fitted at the true prevalence.
`python benchmarks/contrasts.py [trials]`
"""

import sys
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

import pbnstats as pb

TRIALS = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
FORMULA = "y ~ age + I(age^2) + x * z"
CONTRASTS = {"age": (-1, 1.5), "x": (0, 1)}
SCALES = "odds_ratio", "risk_ratio", "risk_difference"
IMPUTATIONS = 10


class Design(NamedTuple):
    cases: int = 500
    controls: int = 500
    intercept: float = -3.0
    #: The coefficient of x:z, and the share who are exposed.
    modification: float = 0.3
    exposed: float = 0.3


DESIGNS = {
    "500 cases, 500 controls": Design(),
    "100 cases, 1,000 controls": Design(100, 1000),
    "1,000 cases, 150 controls": Design(1000, 150),
    "60 of each": Design(60, 60),
    "a common outcome": Design(intercept=-0.5),
    "a strong interaction": Design(modification=1.5),
    "the same, common outcome": Design(intercept=-0.5, modification=1.5),
    "2% exposed": Design(300, 300, exposed=0.02),
}


def log_odds(rows, design):
    curve = 0.7 * rows.age + 0.15 * rows.age**2
    return design.intercept + curve + 0.4 * rows.z + rows.x * (0.6 + design.modification * rows.z)


def population(design, n=2_000_000):
    rng = np.random.default_rng(0)
    age = rng.normal(size=n)
    z = 0.4 * age + rng.gamma(4, 0.5, n) - 2
    rows = pd.DataFrame({"age": age, "z": z, "x": 1 * (rng.random(n) < design.exposed)})
    return rows.assign(y=1 * (rng.random(n) < expit(log_odds(rows, design))))


def truths(people, design):
    for name, pair in CONTRASTS.items():
        first, second = (log_odds(people.assign(**{name: value}), design) for value in pair)
        risks = expit(first).mean(), expit(second).mean()
        yield from (np.exp((second - first).mean()), risks[1] / risks[0], risks[1] - risks[0])


def samples(people, design):
    classes = [people[people.y == label] for label in (1, 0)]
    for trial in range(TRIALS):
        rng = np.random.default_rng(trial)
        drawn = (
            rows.iloc[rng.integers(len(rows), size=n)]
            for rows, n in zip(classes, design[:2], strict=True)
        )
        yield rng, pd.concat(drawn, ignore_index=True)


def covers(res, truth):
    found = [res.contrast({k: v}, scale=s) for k, v in CONTRASTS.items() for s in SCALES]
    low, high = pd.concat(found)[["conf.low", "conf.high"]].to_numpy().T
    return np.where(np.isnan(low), np.nan, (low <= truth) & (truth <= high))


def show(name, held):
    print(f"| {name} | " + " | ".join(f"{100 * x:.0f}" for x in np.nanmean(held, axis=0)) + " |")


def imputed(rng, rows):
    """Draw `z` by Bayesian linear regression on age, within each class and exposure."""
    rows = rows.copy()
    for _, own in rows.groupby(["y", "x"]):
        x = np.column_stack([np.ones(len(own)), own.age])
        seen = own.z.notna().to_numpy()
        coef, (squares,), *_ = np.linalg.lstsq(x[seen], own.z[seen])
        variance = squares / rng.chisquare(seen.sum() - 2)
        coef = rng.multivariate_normal(coef, variance * np.linalg.inv(x[seen].T @ x[seen]))
        rows.loc[own.index[~seen], "z"] = rng.normal(x[~seen] @ coef, np.sqrt(variance))
    return rows


def missing_values():
    """`z` is missing in about 30% of the rows, most often in old controls."""
    design = Design()
    people = population(design)
    truth, options = (
        list(truths(people, design)),
        {"prior": people.y.mean(), "cov_type": "sandwich"},
    )
    complete, pooled = [], []
    for rng, rows in samples(people, design):
        rows["z"] = rows.z.mask(rng.random(len(rows)) < expit(-1 + (1 - rows.y) * rows.age))
        complete.append(covers(pb.pn(FORMULA, rows, **options), truth))
        fits = (pb.pn(FORMULA, imputed(rng, rows), **options) for _ in range(IMPUTATIONS))
        pooled.append(covers(pb.pool(fits), truth))
    show("30% incomplete: complete rows only", complete)
    show(f"30% incomplete: {IMPUTATIONS} imputations, pooled", pooled)


if __name__ == "__main__":
    warnings.simplefilter("ignore", pb.FitWarning)
    print("| design | " + " | ".join(f"{k}: {s}" for k in CONTRASTS for s in SCALES) + " |")
    for name, design in DESIGNS.items():
        people = population(design)
        truth = list(truths(people, design))
        fits = (pb.pn(FORMULA, rows, prior=people.y.mean()) for _, rows in samples(people, design))
        show(name, [covers(res, truth) for res in fits])
    missing_values()
