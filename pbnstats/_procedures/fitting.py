"""The estimator, written once over a batch of row counts."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._arrays.losses import LOSSES, Loss
from .._arrays.risk import Matrix, Risk
from .._arrays.sample import Array, Counts, Sample, shares
from .._arrays.solvers import Solution, check, newton, solve
from .._methods.base import Method
from .heldout import HeldOut, cross_fit, leave_one_out

#: The lowest false-negative rate that is assumed when the user gives none.
LOWEST_PHI = 0.05
DEFAULT_GRID = tuple(2 ** (j / 2) for j in range(-4, 5))


@dataclass(frozen=True)
class Settings:
    """How to fit. `grid` is sorted; None for `alpha` or `phi` means the default rule."""

    loss: Loss
    solver: str
    alpha: float | None
    seed: int
    grid: tuple[float, ...] = (1.0,)
    phi: float | None = None
    calibrate: bool = False

    @property
    def uses_phi(self) -> bool:
        return self.calibrate or len(self.grid) > 1

    @property
    def powers(self) -> list[float]:
        """The values of k to fit: the grid, and 1 if the default φ needs it."""
        extra = [1.0] if self.uses_phi and self.phi is None else []
        return sorted({*self.grid, *extra})


class Estimate(NamedTuple):
    """What `Estimator` finds. The first axis of each array is the sample."""

    coef: Array
    converged: Array
    gradient: Array
    k_star: Array
    phi: Array
    shift: Array
    fnr: Array
    #: Before calibration, with `Settings.powers` as the second axis.
    path: Array
    path_fnr: Array
    path_converged: Array


class Estimator:
    """Fits at each k, then chooses φ, k* and the intercept shift."""

    def __init__(self, sample: Sample, method: Method, settings: Settings) -> None:
        self.sample, self.method, self.settings = sample, method, settings
        self._matrix = Matrix(sample.x)
        self._positives = Matrix(sample.x[sample.positive])

    def __call__(self, counts: Counts, sigma: Array | None, warm: Array | None = None) -> Estimate:
        """Estimate for each sample. Given the path of a like fit, `warm`, refit by Newton."""
        settings, powers = self.settings, np.array(self.settings.powers)
        penalty = self._penalty(counts.rows)
        path: list[Array] = []
        ok, gradients, held = [], [], []
        for j, k in enumerate(powers):
            weights = self.method.weights(counts.rows, sigma, k)
            risk = Risk(self._matrix, settings.loss, *weights, penalty)
            if warm is None:
                fit = self._solve(risk, path[-1] if path else np.zeros_like(penalty))
            else:
                # A resample strays from the original fit in much the same way at each k.
                drift = path[-1] - warm[j - 1] if path and settings.loss.convex else 0 * penalty
                fit = check(risk, newton(risk, warm[j] + drift))
            path.append(fit.coef)
            ok.append(fit.converged)
            gradients.append(np.abs(fit.local.gradient).max(axis=1))
            held.append(self._held_out(risk, fit, counts, sigma, k))

        fnr = np.column_stack([scores.fnr() for scores in held])
        if settings.phi is not None:
            phi = np.full(len(counts), settings.phi)
        else:
            phi = np.maximum(LOWEST_PHI, fnr[:, np.argmin(np.abs(powers - 1))])
        converged = np.column_stack(ok)
        best = _choose(powers, np.isin(powers, settings.grid), fnr, phi, converged)
        each = np.arange(len(counts))
        chosen = HeldOut(np.stack([h.scores for h in held])[best, each], held[0].counts)
        shift = chosen.shift_to(phi) if settings.calibrate else np.zeros(len(counts))
        coef = np.stack(path)[best, each]
        coef[:, 0] += shift
        return Estimate(
            coef=coef,
            converged=converged[each, best],
            gradient=np.stack(gradients)[best, each],
            k_star=powers[best],
            phi=phi,
            shift=shift,
            fnr=chosen.fnr(shift),
            path=np.stack(path, axis=1),
            path_fnr=fnr,
            path_converged=converged,
        )

    def _penalty(self, rows: Array) -> Array:
        """Return the ridge per coefficient, as if each sample were standardised on its own."""
        x, share = self.sample.x, shares(rows)
        spread = share @ x**2 - self.sample.intercept * (share @ x) ** 2
        spread[spread < 1e-10] = 1.0  # constant in this sample: its coefficient goes to zero
        if self.sample.intercept:
            spread[:, 0] = 0.0
        alpha = self.settings.alpha
        return spread * (1 / rows.sum(axis=1, keepdims=True) if alpha is None else alpha)

    def _solve(self, risk: Risk, start: Array) -> Solution:
        solver, seed = self.settings.solver, self.settings.seed
        if not risk.loss.convex:
            # Every solver starts in the same basin: that of the logistic fit.
            start = solve(solver, replace(risk, loss=LOSSES["logistic"]), 0 * start, seed)
        return check(risk, solve(solver, risk, start, seed))

    def _held_out(
        self, risk: Risk, fit: Solution, counts: Counts, sigma: Array | None, k: float
    ) -> HeldOut:
        if self.sample.validation is not None:
            return HeldOut(fit.coef @ self.sample.validation.x.T, counts.validation)
        if risk.loss.no_newton is None:
            return leave_one_out(self.sample, self._positives, fit, counts)

        def refit(rows: Array) -> Array:
            w_pos, w_neg = self.method.weights(rows, sigma, k)
            return newton(replace(risk, w_pos=w_pos, w_neg=w_neg), fit.coef)

        return cross_fit(self.sample, counts, refit)


def _choose(powers: Array, allowed: Array, fnr: Array, phi: Array, converged: Array) -> Array:
    """Return the position of k*: nearest φ, then nearest 1; a failed fit only as a last resort."""
    distance = np.where(allowed, np.abs(fnr - phi[:, None]) + 2 * ~converged, np.inf)
    tied = distance <= distance.min(axis=1, keepdims=True) + 1e-10
    return np.argmin(np.where(tied, np.abs(np.log(powers)).round(10), np.inf), axis=1)
