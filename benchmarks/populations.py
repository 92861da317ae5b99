"""Populations whose densities are known, and the true coefficients of pbn() in each.

The truth minimises the population's risk with exact densities and no penalty, at a given k, with
its intercept moved to the true false-negative rate φ. No code of the package has a part in it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pandas as pd
import patsy
from scipy.special import expit, logsumexp
from scipy.stats import multivariate_normal, qmc

#: Quadrature points for each normal component.
POINTS = 2**16
LOWEST_PHI = 0.05


def correlated(columns: int, r: float) -> np.ndarray:
    return r + (1 - r) * np.eye(columns)


def apart(columns: int, distance: float) -> np.ndarray:
    return np.full(columns, distance / np.sqrt(columns))


@dataclass(frozen=True, eq=False)
class Population:
    """Positives are normal around 0, and negatives an even mixture of normal `clumps`."""

    cov: np.ndarray
    #: The mean and covariance of each.
    clumps: list[tuple]
    phi: float | None = None
    prior: float = 0.5
    sizes: tuple[int, int] = (500, 100)
    #: What is observed of the normal values. It is one to one, and so keeps the density ratio.
    observe: Callable[[np.ndarray], np.ndarray] = np.asarray
    #: The shares of a factor's levels among the positives, and among the negatives.
    levels: tuple[list[float], list[float]] | None = None
    #: The rows of a cluster, which share half of their variance.
    cluster_size: int = 1
    n_validation: int = 0
    #: The formula's right side, if not every column; and a column to use as an offset.
    terms: str | None = None
    offset: str | None = None
    #: Further arguments of pbn().
    options: dict = field(default_factory=dict)

    @property
    def right(self) -> str:
        columns = [f"x{j}" for j in range(len(self.cov))] + ["g"] * bool(self.levels)
        return self.terms or " + ".join(columns)

    def call(self, seed: int) -> dict:
        """Return the arguments of pbn() for one sample."""
        rng = np.random.default_rng(seed)
        groups = [self.draw(rng, group, size) for group, size in enumerate(self.sizes)]
        arguments = {"data": pd.concat(groups, ignore_index=True), "offset": self.offset}
        if self.cluster_size > 1:
            arguments["groups"] = arguments["data"].index.to_numpy() // self.cluster_size
        if self.n_validation:
            arguments["validation"] = self.draw(rng, 0, self.n_validation)
        known = {"formula": f"label ~ {self.right}", "prior": self.prior, "phi": self.phi}
        return known | arguments | self.options

    def draw(self, rng: np.random.Generator, group: int, size: int) -> pd.DataFrame:
        """Return positives if `group` is 0, and negatives if it is 1."""
        noise = rng.standard_normal((size, len(self.cov)))
        if self.cluster_size > 1:
            shared = rng.standard_normal((size // self.cluster_size, len(self.cov)))
            noise = (noise + shared.repeat(self.cluster_size, axis=0)) / np.sqrt(2)
        parts = self.clumps if group else [(0, self.cov)]
        each = np.array([mean + noise @ np.linalg.cholesky(cov).T for mean, cov in parts])
        x = each[rng.integers(len(parts), size=size), np.arange(size)]
        levels = self.levels and rng.choice(len(self.levels[0]), size, p=self.levels[group])
        return self.frame(x, levels).assign(label=1 - group)

    def frame(self, x: np.ndarray, levels: np.ndarray | None) -> pd.DataFrame:
        frame = pd.DataFrame(self.observe(x)).add_prefix("x")
        return frame if levels is None else frame.assign(g=np.array([*"abcdefghij"])[levels])


@cache
def quadrature(population: Population) -> tuple[np.ndarray, ...]:
    """Return the model matrix and offset of many points, and their masses in the two groups."""
    parts = [(np.zeros(len(population.cov)), population.cov), *population.clumps]
    x = np.vstack([qmc.MultivariateNormalQMC(*part, seed=1).random(POINTS) for part in parts])
    log = np.array([multivariate_normal(*part).logpdf(x) for part in parts])
    mass = np.exp(log - logsumexp(log, axis=0)) / POINTS
    positive, negative, levels = mass[0], mass[1:].mean(axis=0), None
    if population.levels:
        levels = np.arange(len(population.levels[0])).repeat(len(x))
        x = np.tile(x, (len(population.levels[0]), 1))
        positive = np.outer(population.levels[0], positive).ravel()
        negative = np.outer(population.levels[1], negative).ravel()
    frame = population.frame(x, levels)
    offset = frame[population.offset].to_numpy() if population.offset else np.zeros(len(x))
    return np.asarray(patsy.dmatrix(population.right, frame)), offset, positive, negative


@cache
def minimiser(population: Population, k: float) -> np.ndarray:
    x, offset, positive, negative = quadrature(population)
    pi = population.prior
    rho = population.options.get("rho", (1 - pi) / 5)
    sigma = (pi * positive + rho * negative) / (pi * positive + (1 - pi) * negative)
    up = pi * positive
    total = up + rho * negative + (up + rho * negative) * (sigma**-k - 1)

    def risk(coef: np.ndarray) -> float:
        score = x @ coef + offset
        return total @ np.logaddexp(0, score) - up @ score

    coef = np.zeros(x.shape[1])
    for _ in range(100):
        chance = expit(x @ coef + offset)
        step = np.linalg.solve((x.T * total * chance * (1 - chance)) @ x, (total * chance - up) @ x)
        if np.abs(step).max() < 1e-6:
            return coef
        while risk(coef - step) > risk(coef) + 1e-12:
            step /= 2
        coef = coef - step
    raise RuntimeError("The population's risk has no minimum.")


@cache
def truth(population: Population, k: float) -> np.ndarray:
    x, offset, positive, _ = quadrature(population)
    missed = np.average(x @ minimiser(population, 1.0) + offset < 0, weights=positive)
    phi = population.phi or max(LOWEST_PHI * min(1, 1 / population.prior - 1), missed)
    coef = minimiser(population, k).copy()
    scores = x @ coef + offset
    order = np.argsort(scores)
    coef[0] -= scores[order[np.searchsorted(np.cumsum(positive[order]), phi * positive.sum())]]
    return coef


def shifted(columns: int, distance: float, **more) -> Population:
    return Population(np.eye(columns), [(apart(columns, distance), np.eye(columns))], **more)


def along_first(r: float, shift: float, **more) -> Population:
    return Population(correlated(2, r), [([shift, 0.0], correlated(2, r))], **more)


def unequal(**more) -> Population:
    return Population(np.eye(2), [(apart(2, 1.8), np.diag([4, 0.25]))], **more)


def clumped(**more) -> Population:
    return Population(np.eye(2), [([1.0, 1.0], np.eye(2)), ([5.0, 2.0], np.eye(2))], **more)


LARGE = (10_000, 2000)
FACTOR = ([0.5, 0.3, 0.2], [0.25, 0.35, 0.4])
#: Held to a standard.
MAIN = {
    "overlap": shifted(2, 1.4),
    "overlap, φ 0.1": shifted(2, 1.4, phi=0.1),
    "less overlap": shifted(2, 2.8),
    "7 columns": shifted(7, 1.4),
    "7 columns, less overlap": shifted(7, 2.8),
    "correlation 0.8": along_first(0.8, 1.0),
    "unequal spread, φ 0.3": unequal(phi=0.3),
    "two clumps, φ 0.1": clumped(phi=0.1),
    "a factor, φ 0.15": shifted(2, 1.4, phi=0.15, levels=FACTOR),
    "120 clusters of 5": shifted(2, 1.4, cluster_size=5),
    "log-normal inputs": shifted(2, 1.4, observe=np.exp),
    "12,000 rows, unequal spread, φ 0.3": unequal(phi=0.3, sizes=LARGE),
}
#: Other arguments, and harder data.
MORE = {
    "correlation 0.9, φ 0.1": along_first(0.9, 0.7, phi=0.1),
    "correlation 0.9, φ 0.35": along_first(0.9, 0.7, phi=0.35),
    "7 columns, φ 0.1": shifted(7, 1.4, phi=0.1),
    "7 columns, φ 0.4": shifted(7, 1.4, phi=0.4),
    "15 columns, φ 0.1": shifted(15, 1.4, phi=0.1, sizes=(1000, 300)),
    "log-normal inputs, φ 0.3": shifted(2, 1.4, phi=0.3, observe=np.exp),
    "clusters, φ 0.1": shifted(2, 1.4, phi=0.1, cluster_size=5),
    "a spline, φ 0.1": unequal(
        phi=0.1, terms="bs(x0, knots=[0.5], degree=1, lower_bound=-12, upper_bound=14) + x1"
    ),
    "an offset, φ 0.1": shifted(3, 1.4, phi=0.1, terms="x0 + x1", offset="x2"),
    "validation rows, φ 0.1": shifted(2, 1.4, phi=0.1, n_validation=200),
    "k fixed at 2": shifted(2, 1.4, options={"k": 2}),
    "equal groups, φ 0.15": along_first(0.8, 1.0, sizes=(300, 300), phi=0.15),
    "prior 0.1, φ 0.3": shifted(2, 1.4, phi=0.3, prior=0.1, sizes=(300, 300)),
    "12,000 rows, two clumps, φ 0.05": clumped(phi=0.05, sizes=LARGE),
    "12,000 rows, log-normal, φ 0.1": shifted(2, 1.4, phi=0.1, observe=np.exp, sizes=LARGE),
    "overlap, φ 0.6": shifted(2, 1.4, phi=0.6),
    "25 columns": shifted(25, 1.4),
    "130 rows": shifted(2, 1.4, sizes=(100, 30)),
    "30 clusters of 20": shifted(2, 1.4, cluster_size=20),
    "less overlap, φ 0.3": shifted(2, 2.8, phi=0.3),
    "little overlap": shifted(2, 3.5),
    "7 columns, little overlap": shifted(7, 3.5),
    "near separation": shifted(2, 4.5),
    "near separation, φ 0.1": shifted(2, 4.5, phi=0.1),
}
