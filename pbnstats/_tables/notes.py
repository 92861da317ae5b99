"""What a reader must know before trusting a fit: its warnings and the summary's notes."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._arrays.losses import LOSSES
from .._arrays.risk import Matrix, Risk
from .._arrays.sample import shares
from .._arrays.solvers import newton
from .._methods.pbn import SIGMA_FLOOR
from .fit import Fit
from .options import listing

#: Below these counts a fit warns, and intervals are marked as unreliable.
_TINY_GROUP = 10
_FEW_UNITS = 20
#: So are they when fewer observations overlap than _FEW_UNITS, or than this per coefficient.
_OVERLAP_PER_COEFFICIENT = 3
_DISTRUST = "Do not trust the intervals and p values"


def problems(fit: Fit) -> Iterator[str]:
    """Yield what is serious enough for a warning."""
    n_positive, n_other = fit.sizes
    if min(fit.sizes) < _TINY_GROUP:
        yield (
            f"Only {n_positive} positives and {n_other} {fit.method.other.lower()}: the fit is "
            f"unreliable with fewer than {_TINY_GROUP} in a group. Collect more rows."
        )
    if not fit.estimate.converged[0]:
        causes = " ".join(_separation(fit))
        remedy = (
            "Leave alpha at its default" if fit.alpha == 0 else "Raise alpha, or try another solver"
        )
        yield " ".join(filter(None, ["The fit did not converge.", causes, f"{remedy}."]))


def notes(fit: Fit) -> list[str]:
    """Return the summary's notes, the gravest first."""
    found = list(problems(fit))
    if fit.estimate.converged[0]:
        found += _separation(fit)
    found += [*_intervals(fit), *_tuning(fit), *_sigma(fit), *fit.frame.notes]
    if fit.settings.loss.scale_note:
        found.append(
            f"With this loss coefficients are not log-odds: {fit.settings.loss.scale_note}."
        )
    if fit.sigma is not None:
        found.append(
            "Coefficients describe the adjusted rule. Intervals cover sampling noise, not the bias "
            "that unseen negatives leave."
        )
    return found


def _overlap(fit: Fit) -> float:
    """Return how many observations a nearly unpenalised logistic fit puts on the wrong side."""
    sample = fit.frame.sample
    rows, p = sample.weights[None], sample.x.shape[1]
    weights = shares(rows) * sample.positive, shares(rows) * ~sample.positive
    risk = Risk(Matrix(sample.x), LOSSES["logistic"], *weights, np.full((1, p), 1e-10))
    score = sample.x @ newton(risk, np.zeros((1, p)))[0]
    return sample.weights @ ((score > 0) != sample.positive)


def _separating(fit: Fit) -> list[str]:
    """Return the columns on which the groups do not overlap, and the levels of one group only."""
    frame, positive = fit.frame, fit.frame.sample.positive
    causes = []
    for name, x in zip(frame.names, frame.sample.x.T, strict=True):
        apart = x[positive].min() >= x[~positive].max() or x[positive].max() <= x[~positive].min()
        if apart and x.min() < x.max():
            causes.append(name)
    for variable, codes in zip(frame.design.variables, frame.coded.T, strict=True):
        if variable.levels and not any(name.startswith(f"{variable.name}[") for name in causes):
            lonely = np.setxor1d(codes[positive], codes[~positive]).astype(int)
            causes += [f"{variable.name} = {variable.levels[j]}" for j in lonely]
    return causes


def _separation(fit: Fit) -> Iterator[str]:
    causes, overlap, n_coef = listing(_separating(fit)), _overlap(fit), len(fit.frame.names)
    size = "the ridge penalty limits their size" if fit.alpha else "nothing limits their size"
    if overlap == 0:
        yield (
            "Complete separation: a linear boundary splits the two groups"
            + (f" (see {causes})" if causes else "")
            + f". The data hardly pins the coefficients down, and {size}. {_DISTRUST}."
        )
        return
    if causes:
        yield (
            f"Separation by {causes}: the groups do not overlap there. The data hardly pins those "
            f"coefficients down, and {size}; do not trust their intervals and p values."
        )
    if overlap < min(max(_FEW_UNITS, _OVERLAP_PER_COEFFICIENT * n_coef), min(fit.sizes) / 2):
        yield (
            f"Near separation: a linear boundary gets all but {overlap:.0f} observations right, so "
            f"these few set the size of {n_coef} coefficients. {_DISTRUST}."
        )


def _intervals(fit: Fit) -> Iterator[str]:
    if not fit.n_boot:
        yield "No standard errors, since n_boot=0."
        return
    failed = fit.n_boot - len(fit.draws.coef)
    if failed:
        yield (
            f"{failed} of {fit.n_boot} bootstrap replicates failed (no convergence, or too few "
            "distinct rows in a group) and are left out."
            + (f" {_DISTRUST}." if failed > 0.05 * fit.n_boot else "")
        )
    clusters = fit.frame.sample.clusters
    if clusters is not None and clusters.max() + 1 < _FEW_UNITS:
        yield f"Only {clusters.max() + 1} clusters are resampled. {_DISTRUST}."
    if _TINY_GROUP <= min(fit.sizes) < _FEW_UNITS:
        yield f"One group has only {min(fit.sizes)} observations. {_DISTRUST}."


def _tuning(fit: Fit) -> Iterator[str]:
    settings, estimate = fit.settings, fit.estimate
    grid, k_star, phi, fnr = settings.grid, estimate.k_star[0], estimate.phi[0], estimate.fnr[0]
    if len(grid) > 1 and k_star in (grid[0], grid[-1]):
        remedy = (
            "The intercept shift closes any gap to φ."
            if settings.calibrate
            else ("Widen k, or use calibrate=True.")
        )
        yield f"k* = {k_star:.3g} is at the edge of the grid. {remedy}"
    failed = [f"{k:.3g}" for k in np.array(settings.powers)[~estimate.path_converged[0]]]
    if failed and estimate.converged[0]:
        yield f"The fit did not converge at k = {', '.join(failed)}; k* is the best of the others."
    if settings.calibrate and abs(fnr - phi) > 0.02:
        yield (
            f"The nearest reachable false-negative rate to φ = {phi:.3g} is {fnr:.3g}: the "
            "positives are few, or their scores are tied."
        )


def _sigma(fit: Fit) -> Iterator[str]:
    if fit.sigma is None:
        return
    sigma, sample = fit.sigma, fit.frame.sample
    if sigma.min() > 1 - 1e-9:
        yield "Degenerate σ̃: it is 1 on every row, so no negative is unseen and k has no effect."
        return
    if np.ptp(sigma) < 1e-3:
        yield f"Degenerate σ̃: it is about {sigma.mean():.3g} on every row, so it tells none apart."
        return
    near = 0.01 * np.ptp(sigma)
    is_label = np.where(sample.positive, sigma > sigma.max() - near, sigma < sigma.min() + near)
    if shares(sample.weights) @ is_label > 0.95:
        yield (
            "Degenerate σ̃: on over 95% of rows it only repeats the label, so k merely reweights "
            "the two groups. They barely overlap, or the bandwidth is too small."
        )
    floored = shares(sample.weights) @ (sigma <= SIGMA_FLOOR)
    if floored > 0.05:
        yield (
            f"Degenerate σ̃: {floored:.0%} of rows are at its floor of {SIGMA_FLOOR}, where a row "
            "has the largest weight. Check rho, or the sigma values given."
        )
