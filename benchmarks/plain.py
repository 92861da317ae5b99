"""Adjusted PbN and its bootstrap as a user would script them: the peers of speed.py."""

import inspect

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import gaussian_kde
from statsmodels.nonparametric.kernel_density import KDEMultivariate

#: statsmodels 0.15 warns without a seed, and 0.14 takes none.
SEED = {"rng": 0} if "rng" in inspect.signature(KDEMultivariate).parameters else {}


def statsmodels_density(rows: np.ndarray, at: np.ndarray) -> np.ndarray:
    return KDEMultivariate(rows, "c" * rows.shape[1], "normal_reference", **SEED).pdf(at)


def scipy_density(rows: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Evaluated once at each distinct row, since a resample repeats rows."""
    rows, counts = np.unique(rows, axis=0, return_counts=True)
    at, where = np.unique(at, axis=0, return_inverse=True)
    return gaussian_kde(rows.T, weights=counts)(at.T)[where.ravel()]


def fit(x, positive, prior, phi, grid, density, warm: bool) -> np.ndarray:
    """Return the coefficients at k*. Its false-negative rate is in sample, which is cheaper."""
    rho = (1 - prior) / 5
    p, b = density(x[positive], x), density(x[~positive], x)
    sigma = np.maximum((prior * p + rho * b) / (prior * p + (1 - prior) * b), 0.01)
    x, w_pos, fits = np.column_stack([np.ones(len(x)), x]), prior * positive / positive.sum(), []

    def risk(coef: np.ndarray, w_neg: np.ndarray) -> tuple:
        score = x @ coef
        value = w_pos @ np.logaddexp(0, -score) + w_neg @ np.logaddexp(0, score)
        return value, ((w_pos + w_neg) * expit(score) - w_pos) @ x

    for k in grid:
        w_neg = (w_pos + rho * ~positive / (~positive).sum()) * sigma**-k - w_pos
        start = fits[-1] if warm and fits else np.zeros(x.shape[1])
        fits.append(minimize(risk, start, (w_neg,), "L-BFGS-B", jac=True).x)
    return min(fits, key=lambda coef: abs(np.mean(x[positive] @ coef < 0) - phi))


def replicates(x, positive, count: int, *arguments) -> list[np.ndarray]:
    rng, groups = np.random.default_rng(0), [np.flatnonzero(g) for g in (positive, ~positive)]
    drawn = (np.concatenate([rng.choice(g, len(g)) for g in groups]) for _ in range(count))
    return [fit(x[rows], positive[rows], *arguments) for rows in drawn]
