"""The intervals, the likelihood-ratio test and the precision of pu(), in logistic populations.

The inputs are two correlated columns, a skewed column and a factor. The eight settings vary the
prior, the sample sizes, the slopes and the sampling design (case-control, or a single sample).

intervals   the coverage of the 95% intervals, and the RMSE of the slopes beside that of upu()
test        how often the likelihood-ratio test rejects a true hypothesis at 5%

Usage: python benchmarks/pu_likelihood.py [intervals | test] [trials]
"""

import sys
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special
from scipy.optimize import brentq
from scipy.stats import chi2

import pbnstats as pb

FORMULA = "y ~ a + b + s + g"
SLOPES = pd.Series({"g[T.v]": 0.5, "g[T.w]": -0.5, "a": 1.0, "b": -0.5, "s": 0.5})


class Setting(NamedTuple):
    prior: float
    sampling: str
    n_positive: int
    n_unlabeled: int
    #: The factor on `SLOPES`.
    strength: float = 1.0


SETTINGS = [
    Setting(0.03, "case-control", 300, 3000),
    Setting(0.3, "case-control", 150, 600),
    Setting(0.3, "case-control", 500, 2000),
    Setting(0.3, "case-control", 500, 2000, 3.0),
    Setting(0.7, "case-control", 1500, 3000),
    Setting(0.1, "single", 200, 3800),
    Setting(0.5, "single", 600, 2400),
    Setting(0.4, "single", 700, 1300, 2.0),
]


def inputs(rng: np.random.Generator, n: int) -> pd.DataFrame:
    """Correlated a and b, a skewed s and a factor g; and z and h, which have no effect."""
    a, b, s, z = rng.standard_normal((4, n))
    g, h = (rng.choice(list("uvw"), n, p=[0.5, 0.3, 0.2]) for _ in range(2))
    columns = {"a": a, "b": 0.7 * (a + b), "s": np.exp(0.7 * s), "g": g, "z": a + z, "h": h}
    return pd.DataFrame(columns)


def score(rows: pd.DataFrame, setting: Setting) -> np.ndarray:
    x = np.column_stack([rows["g"] == "v", rows["g"] == "w", rows[["a", "b", "s"]]])
    return setting.strength * x @ SLOPES.to_numpy()


def intercept_of(setting: Setting) -> float:
    scores = score(inputs(np.random.default_rng(0), 2_000_000), setting)
    return brentq(lambda b: special.expit(scores + b).mean() - setting.prior, -30, 30)


def draw(setting: Setting, intercept: float, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng([seed, 1])
    prior, sampling, n_positive, n_unlabeled, _ = setting
    n = n_positive + n_unlabeled
    rows = inputs(rng, n if sampling == "single" else round(1.5 * n_positive / prior))
    positive = rng.random(len(rows)) < special.expit(intercept + score(rows, setting))
    if sampling == "single":
        return rows.assign(y=positive & (rng.random(n) < n_positive / n / prior))
    return pd.concat(
        [rows[positive][:n_positive].assign(y=1), inputs(rng, n_unlabeled).assign(y=0)]
    )


def intervals(setting: Setting, intercept: float, seed: int) -> pd.DataFrame:
    rows = draw(setting, intercept, seed)
    truth = pd.concat([pd.Series({"Intercept": intercept}), setting.strength * SLOPES])
    options = {"prior": setting.prior, "sampling": setting.sampling}
    found = {}
    for cov_type in "bootstrap", "sandwich":
        res = pb.pu(FORMULA, rows, cov_type=cov_type, n_boot=100, rng=seed, **options)
        found[cov_type] = truth.between(*res.conf_int().loc[truth.index].to_numpy().T)
    with warnings.catch_warnings(action="ignore", category=pb.FitWarning):
        upu = pb.upu(FORMULA, rows, **options)
    found |= {"pu": res.params - truth, "upu": upu.params - truth}
    return pd.DataFrame(found).assign(upu_converged=upu.converged, ridged=res.alpha > 0)


def interval_figures(runs: list[pd.DataFrame]) -> dict:
    """Coverage is that of each coefficient. Errors are compared where uPU has an estimate."""
    table = pd.concat(runs)
    covered = 100 * table[["bootstrap", "sandwich"]].groupby(level=0).mean()
    errors = table[table["upu_converged"]].drop("Intercept")[["pu", "upu"]]
    return {
        **{name: f"{c.mean():.1f} ({c.min():.0f}-{c.max():.0f})" for name, c in covered.items()},
        **(errors**2).mean().pow(0.5).add_prefix("rmse "),
        "upu failed": 1 - table["upu_converged"].mean(),
        "ridge kept": table["ridged"].mean(),
    }


def test(setting: Setting, intercept: float, seed: int) -> dict:
    """Return whether true hypotheses are rejected at 5%, by the test and by a plain chi-squared."""
    rows = draw(setting, intercept, seed).assign(known=intercept)
    options = {"prior": setting.prior, "sampling": setting.sampling, "alpha": 0}
    found = {}
    with warnings.catch_warnings(action="ignore", category=pb.FitWarning):
        true = pb.pu(FORMULA, rows, **options)
        dummies = "I(1 * (g == 'v')) + I(1 * (g == 'w'))"
        pairs = {
            "z + h": (true.update(". ~ . + z + h"), true),
            "a^2": (true.update(". ~ . + I(a^2)"), true),
            "intercept": (true, true.update(f"y ~ 0 + a + b + s + {dummies} + offset(known)")),
        }
    for name, (full, restricted) in pairs.items():
        if full.converged and restricted.converged:
            statistic, pvalue, df = full.compare_lr_test(restricted)
            found |= {name: pvalue < 0.05, f"{name}, plain": chi2.sf(statistic, df) < 0.05}
    return found


def test_figures(runs: list[dict]) -> dict:
    table = pd.DataFrame(runs, dtype=float)
    return {**(100 * table.mean()), "no maximum": table.isna().mean().max()}


if __name__ == "__main__":
    studies = {"intervals": (intervals, interval_figures), "test": (test, test_figures)}
    count = int(sys.argv[2]) if len(sys.argv) > 2 else 300
    for name in sys.argv[1:2] or studies:
        trial, figures = studies[name]
        rows = {}
        for setting in SETTINGS:
            intercept = intercept_of(setting)
            tasks = (delayed(trial)(setting, intercept, seed) for seed in range(count))
            rows[tuple(setting)] = figures(Parallel(n_jobs=-1)(tasks))
        table = pd.DataFrame(rows.values(), pd.MultiIndex.from_tuples(rows, names=Setting._fields))
        print(f"{name}, {count} trials", table.round(3).to_string(), sep="\n")
