"""res.bounds(): coverage at the worst case, agreement with SLSQP, and time against the bootstrap.

Name the parts to run: coverage (or one of its designs), optimiser, speed. By default, all.

For coverage, a large table stands for the population. Its unseen negatives have the density that
takes one coefficient, or the rule's false-positive rate, to one end of its range at Γ. Samples are
drawn from its positives and seen negatives, and an interval covers if it holds that end. Each
coefficient and each end is such a population; at Γ = 1 there is only one.
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit

import pbnstats as pb

FORMULA = "y ~ a + b + c"
RATIOS = [1, 2, 5]
SAMPLES = 200
#: The prior, the two groups' sizes, and what else is special.
DESIGNS = {
    "normal": (0.4, 400, 300, {}),
    "small": (0.4, 150, 100, {}),
    "skewed": (0.4, 400, 300, {"skewed": True}),
    "factor": (0.4, 400, 300, {"factor": True}),
    "rare": (0.02, 200, 600, {}),
    "clusters": (0.4, 400, 320, {"cluster": 8}),
    "survey": (0.4, 500, 400, {"survey": True}),
}


def rows(rng, n_positive, n_negative, skewed=False, factor=False, cluster=1, survey=False):
    """Draw three correlated columns. With `survey`, rows are drawn more often where `a` is low."""
    y = np.repeat([1, 0], [n_positive, n_negative])
    ids = np.arange(len(y)) // cluster
    z = np.sqrt(0.5) * (rng.normal(size=(len(y), 3)) + rng.normal(size=(len(y), 3))[ids])
    z = z @ np.linalg.cholesky(0.5 + 0.5 * np.eye(3)).T + np.outer(y, [1.0, 0.3, 0.5])
    weight = np.ones(len(y))
    if survey:  # every other row is mirrored into the lower half
        middle = 1.0 * y
        flipped = (z[:, 0] > middle) & (rng.random(len(y)) < 0.5)
        z[flipped] = 2 * np.outer(y, [1.0, 0.3, 0.5])[flipped] - z[flipped]
        weight = np.where(z[:, 0] > middle, 3.0, 1.0)
    data = pd.DataFrame(z, columns=[*"abc"]).assign(y=y, id=ids, weight=weight)
    if skewed:
        data["b"] = np.exp(0.8 * data["b"])
    if factor:
        data["c"] = pd.cut(data["c"], [-np.inf, -0.3, 1, np.inf], labels=[*"pqr"])
    return data


def matrix(data):
    columns = pd.get_dummies(data[[*"abc"]], drop_first=True, dtype=float)
    if "c" not in columns:  # patsy puts a factor first
        columns = columns[["c_q", "c_r", "a", "b"]]
    return np.column_stack([np.ones(len(data)), columns])


def weighted_logit(x, y, prior, seen, u, coef):
    """Return the coefficients, and the slope of each in each negative's u."""
    weights = np.full(len(y), prior / y.sum())
    weights[~y] = (1 - prior) * (seen + (1 - seen) * u) / len(u)
    for _ in range(200):
        p = expit(x @ coef)
        inverse = np.linalg.inv((x.T * (weights * p * (1 - p))) @ x)
        step = inverse @ (x.T @ (weights * (p - y)))
        coef = coef - step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-9:
            break
    return coef, -(1 - prior) * (1 - seen) / len(u) * inverse @ (x[~y].T * p[~y])


def two_valued(values, ratio):
    """Return the u that gives Γ to the highest values."""
    ranks = np.argsort(np.argsort(-values))
    return 1 / ratio + (ratio - 1 / ratio) * np.clip(len(values) / (1 + ratio) - ranks, 0, 1)


def worst_cases(x, y, prior, seen, ratio):
    """Return (2, coefficients): the true coefficient in the population at each end of each."""
    even = np.ones((~y).sum())
    centre = weighted_logit(x, y, prior, seen, even, np.zeros(x.shape[1]))
    ends = np.tile(centre[0], (2, 1))
    for end, j in np.ndindex(*ends.shape) if ratio > 1 else ():
        sign, u, (coef, slopes) = 2 * end - 1, even, centre
        for step in 1, 1, 1, 0.5, 0.5, 0.3, 0.3, 0.2:
            u = u + step * (two_valued(sign * slopes[j], ratio) - u)
            coef, slopes = weighted_logit(x, y, prior, seen, u, coef)
            ends[end, j] = sign * max(sign * ends[end, j], sign * coef[j])
    return ends


def true_rates(called, y, prior, seen, ratio):
    """Return (2, rates): each rate at its lower and its upper end."""
    recall, accepted = called[y].mean(), 1.0 * called[~y]
    us = (two_valued(sign * accepted, ratio) for sign in (-1, 1))
    fpr = np.array([np.mean((seen + (1 - seen) * u) * accepted) for u in us])
    true, false = prior * recall, (1 - prior) * fpr[::-1]
    precision = true / (true + false) if true else np.full(2, np.nan)
    return np.column_stack([fpr, precision, true + 1 - prior - false])


def coverage(name):
    prior, n_positive, n_negative, special = DESIGNS[name]
    rng = np.random.default_rng(0)
    seen = 0.3
    plain = {key: value for key, value in special.items() if key in ("skewed", "factor")}
    whole = rows(rng, 60_000, 60_000, **plain)
    y = whole["y"].to_numpy() == 1
    truths = [worst_cases(matrix(whole), y, prior, seen, ratio) for ratio in RATIOS]
    options = {"prior": prior, "rho": seen * (1 - prior), "sigma": "classifier"}
    options |= {"groups": "id"} if "cluster" in special else {}
    options |= {"sampling_weights": "weight"} if "survey" in special else {}
    covered = []
    for _ in range(SAMPLES):
        res = pb.pbn(FORMULA, rows(rng, n_positive, n_negative, **special), phi=0.2, **options)
        called = res.predict(whole[::3], which="linear").to_numpy() >= 0
        rates = [true_rates(called, y[::3], prior, seen, ratio) for ratio in RATIOS]
        truth = np.concatenate([truths, rates], axis=2)
        table = res.bounds(RATIOS).table
        low, high = table[["conf.low", "conf.high"]].to_numpy().T.reshape(2, len(RATIOS), 1, -1)
        covered.append((low <= truth) & (truth <= high))
    for ratio, share in zip(RATIOS, 100 * np.mean(covered, axis=0), strict=True):
        parts = {"coefficients": share[:, :-3], "rates": share[:, -3:]}
        words = (f"{key} {v.mean():.1f} (least {v.min():.1f})" for key, v in parts.items())
        print(f"{name:9} Γ = {ratio}: {', '.join(words)}", flush=True)


def by_slsqp(x, y, prior, seen, ratio, direction, rng, starts):
    """Return the largest direction @ coefficients that SLSQP finds from so many starts."""
    size = (~y).sum()
    last = np.zeros(x.shape[1])

    def objective(u):
        last[:], slopes = weighted_logit(x, y, prior, seen, u, last)
        return -direction @ last, -direction @ slopes

    mean = {"type": "eq", "fun": lambda u: u.mean() - 1, "jac": lambda u: np.full(size, 1 / size)}
    options = {"method": "SLSQP", "jac": True, "constraints": mean, "tol": 1e-10}
    options |= {"bounds": [(1 / ratio, ratio)] * size, "options": {"maxiter": 200}}
    points = [np.ones(size), *(two_valued(rng.normal(size=size), ratio) for _ in range(starts - 1))]
    found = [minimize(objective, point, **options) for point in points]
    return max(-each.fun for each in found if abs(each.x.mean() - 1) < 1e-7)


def optimiser():
    """Compare on 25-60 positives and 15-35 negatives, whose columns are of four kinds."""
    rng = np.random.default_rng(1)
    gaps = []
    for case in range(100):
        data = rows(rng, rng.integers(25, 60), rng.integers(15, 35), skewed=case % 4 == 1)
        if case % 4 == 2:
            data[[*"abc"]] = 1.0 * (data[[*"abc"]] > 0.3)
        if case % 4 == 3:
            data = data.assign(a=data["a"].round(), c=1.0 * (data["c"] > 0))
        prior, seen, ratio = map(rng.choice, ([0.05, 0.3, 0.5], [0.1, 0.5], [1.5, 2, 3, 5, 10]))
        table = pb.pbn(FORMULA, data, prior=prior, rho=seen * (1 - prior)).bounds(ratio).table
        lower, upper = table[table["ratio"] == ratio][["lower", "upper"]][:-3].to_numpy().T
        if np.isfinite(lower).all():
            problem = matrix(data), data["y"].to_numpy() == 1, prior, seen, ratio
            theirs = [by_slsqp(*problem, d, rng, 5) for d in np.vstack([-np.eye(4), np.eye(4)])]
            gaps += list((theirs - np.append(-lower, upper)) / np.tile(upper - lower, 2))
    gaps = np.array(gaps)
    print(f"{len(gaps)} ends against SLSQP from 5 starts, as a share of the bounds' width:")
    for least in 1e-3, 1e-2:
        print(f"  over {least:.1%}: {sum(gaps > least)} narrower, {sum(gaps < -least)} wider")
    print(f"  at most {gaps.max():.2%} narrower")


def speed():
    rng = np.random.default_rng(2)
    for n_positive, distance in (2500, 0.8), (4000, 0.8), (1000, 0.8), (2500, 0.2):
        y = np.arange(5000) < n_positive
        x = rng.normal(size=(5000, 10)) + rng.normal(size=(5000, 1)) / 2
        data = pd.DataFrame(x + np.outer(y, np.linspace(0, distance, 10))).add_prefix("x")
        res = pb.pbn("y ~ .", data.assign(y=y), prior=0.4)
        times = [time.process_time()]
        for work in res.cov_params, res.bounds:
            work()
            times.append(time.process_time())
        boot, bounds = np.diff(times)
        print(
            f"{n_positive} positives of 5,000, means up to {distance} apart: bootstrap "
            f"{boot:.2f} s, bounds {bounds:.2f} s, ratio {bounds / boot:.1f}"
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", pb.FitWarning)
    parts = sys.argv[1:] or ["coverage", "optimiser", "speed"]
    for design in DESIGNS:
        if "coverage" in parts or design in parts:
            coverage(design)
    for part in optimiser, speed:
        if part.__name__ in parts:
            part()
