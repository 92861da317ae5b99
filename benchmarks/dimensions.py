"""Two estimates of σ̃ as columns are added, and the guarantee on the false-negative rate.

σ̃ is the probability that a row with given inputs could be observed. It is estimated by kernel
densities or by a classifier, and judged in the plug-in fit (debias=False), since the default fit
does not use it. There are 500 positives and 100 negatives. The negatives of the population lie 2 or
4 standard deviations from the positives, in equal parts, and only the far ones are observed.

The second table gives the share of 1,000 fits whose true false-negative rate is at most phi = 0.1,
with and without confidence=0.95, for 30, 100 and 500 validation positives.
"""

import time

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import norm

import pbnstats as pb

TRIALS, RHO = 20, 0.1


def normal(rng: np.random.Generator, n: int, d: int, distance: float) -> np.ndarray:
    return rng.standard_normal((n, d)) + distance / np.sqrt(d)


def trial(d: int, seed: int) -> dict:
    rng, found = np.random.default_rng(seed), {}
    x, y = np.vstack([normal(rng, 500, d, 0), normal(rng, 100, d, 4)]), np.arange(600) < 500
    test = np.vstack([normal(rng, 1000, d, distance) for distance in (0, 0, 2, 4)])
    exact = 1 - (1 - RHO / 0.5) * expit(4 * x.sum(axis=1) / np.sqrt(d) - 8)
    for sigma in "kde", "classifier":
        start = time.perf_counter()
        res = pb.pbn(x, y, prior=0.5, rho=RHO, sigma=sigma, debias=False)
        found["seconds", sigma] = time.perf_counter() - start
        found["error of sigma", sigma] = np.abs(res.sigma - exact).mean()
        right = res.predict(test, "class") == (np.arange(4000) < 2000)
        found["accuracy", sigma] = 100 * right.mean()
        found["FNR less phi", sigma] = 1 - right[:2000].mean() - res.phi
    default = pb.pbn(x, y, prior=0.5).predict(test, "class")
    found["accuracy", "default"] = 100 * (default == (np.arange(4000) < 2000)).mean()
    return found


def guarantee(n: int, seed: int) -> dict:
    """Return whether the true false-negative rate is at most 0.1, with `n` held-out positives."""
    rng, found = np.random.default_rng([seed, n]), {}
    x, y = np.vstack([normal(rng, 100, 2, 0), normal(rng, 50, 2, 2)]), np.arange(150) < 100
    options = {"prior": 0.5, "phi": 0.1, "validation": normal(rng, n, 2, 0)}
    for confidence in None, 0.95:
        b = pb.pbn(x, y, confidence=confidence, **options).params.to_numpy()
        rate = norm.cdf(-b[0] / np.linalg.norm(b[1:]))
        found |= {(str(confidence), "holds"): float(rate <= 0.1), (str(confidence), "FNR"): rate}
    return found


if __name__ == "__main__":
    means = {d: pd.DataFrame(trial(d, j) for j in range(TRIALS)).mean() for d in (2, 20, 200, 784)}
    print(pd.DataFrame(means).sort_index().round(3).to_string())
    means = {n: pd.DataFrame(guarantee(n, j) for j in range(1000)).mean() for n in (30, 100, 500)}
    print(pd.DataFrame(means).round(3).to_string())
