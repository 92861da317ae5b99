"""The linear estimator, written once over a batch of row counts."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from .._arrays.batches import kiryo
from .._arrays.folds import fold_shares, without
from .._arrays.losses import LOSSES
from .._arrays.risk import Matrix, Risk, floored, parts
from .._arrays.sample import Array, Counts, Sample, shares
from .._arrays.solvers import Solution, solve
from .._methods.base import SIGMA_FLOOR, Method
from .heldout import HeldOut, leave_one_out
from .selection import Choice, choose
from .settings import Settings

#: The penalties that alpha="cv" tries, times the number of observations.
_PENALTIES = tuple(10 ** (j / 2) for j in range(6, -5, -1))


class Estimate(NamedTuple):
    """What `Estimator` finds. The first axis of each array is the sample."""

    choice: Choice
    coef: Array
    converged: Array
    gradient: Array
    #: Before calibration, with `Settings.powers` as the second axis.
    path: Array
    path_converged: Array


class Estimator:
    """Fits at each value of the grid, then chooses among them and calibrates.

    With `measure` it finds the false-negative rate even if the choice does not need it.
    """

    def __init__(
        self, sample: Sample, method: Method, settings: Settings, measure: bool = False
    ) -> None:
        self.sample, self.method, self.settings = sample, method, settings
        self._measure = measure or settings.uses_phi
        self._matrix = Matrix(sample.x)

    def sigma(self, counts: Counts) -> Array | None:
        """Return the method's σ, fitting its first stage if it has one."""
        stage = self.method.first_stage
        if stage is None:
            return self.method.sigma(counts)
        penalty, weights = self._penalty(counts.rows, None), stage.weights(counts.rows, None, 1.0)
        risk = Risk(self._matrix, LOSSES["logistic"], *weights, penalty, stage.floor)
        score = solve("newton", risk, np.zeros_like(penalty)).coef @ self.sample.x.T
        return np.maximum(expit(score), SIGMA_FLOOR)

    def __call__(self, counts: Counts, sigma: Array | None, warm: Array | None = None) -> Estimate:
        """Estimate for each sample. Given the path of a like fit, `warm`, refit by Newton."""
        settings, penalty = self.settings, self._penalty(counts.rows, self.settings.alpha)
        path: list[Array] = []
        ok, gradients, held, risks = [], [], [], []
        for j, k in enumerate(settings.powers):
            risk = self._risk(counts.rows, sigma, k, penalty)
            if warm is None:
                fit = self._solve(risk, path[-1] if path else 0 * penalty, settings.solver)
            else:
                # A resample strays from the original fit in much the same way at each k.
                drift = path[-1] - warm[j - 1] if path and settings.loss.convex else 0 * penalty
                fit = solve("newton", risk, warm[j] + drift)
            path.append(fit.coef)
            ok.append(fit.converged)
            gradients.append(np.abs(fit.local.gradient).max(axis=1))
            if self._measure:
                held.append(self._held_out(fit, counts, sigma, k, penalty))
            if settings.uses_risk:
                risks.append(self._held_out_risk(fit.coef, counts.rows, sigma, k, penalty))

        converged = np.column_stack(ok)
        choice = choose(settings, converged, held, risks)
        at = choice.best, np.arange(len(counts))
        coef = np.stack(path)[at]
        coef[:, 0] += choice.shift
        gradient = np.stack(gradients)[at]
        return Estimate(choice, coef, converged.T[at], gradient, np.stack(path, axis=1), converged)

    def best_alpha(self, counts: Counts, sigma: Array | None) -> float:
        """Return the penalty with the least held-out risk, of those whose own risk is not negative."""
        k, risks = self.settings.central, {}
        for alpha in np.array(_PENALTIES) / counts.rows.sum():
            penalty = self._penalty(counts.rows, alpha)
            risk = self._risk(counts.rows, sigma, k, penalty)
            coef = self._solve(risk, 0 * penalty, "newton").coef
            negative = replace(risk, penalty=0 * penalty).exact(coef)[0] < (risk.floor or 0) - 1e-9
            risks[alpha] = negative, self._held_out_risk(coef, counts.rows, sigma, k, penalty)[0]
        return float(min(risks, key=risks.__getitem__))

    @property
    def cross_fits(self) -> bool:
        """Whether the risk is too rough for leaving out by one Newton step."""
        return self.settings.loss.no_newton is not None or self.method.held_out_floor is not None

    @cached_property
    def _positives(self) -> Matrix:
        return Matrix(self.sample.x[self.sample.positive])

    @cached_property
    def _folds(self) -> Array:
        return fold_shares(self.sample.x, self.sample.role, self.sample.weights)

    def _risk(self, rows: Array, sigma: Array | None, k: float, penalty: Array) -> Risk:
        weights = self.method.weights(rows, sigma, k)
        return Risk(self._matrix, self.settings.loss, *weights, penalty, self.method.floor)

    def _penalty(self, rows: Array, alpha: float | None) -> Array:
        """Return the ridge per coefficient, as if each sample were standardised on its own."""
        x, share = self.sample.x, shares(rows)
        spread = share @ x**2 - self.sample.intercept * (share @ x) ** 2
        spread[spread < 1e-10] = 1.0  # constant in this sample: its coefficient goes to zero
        if self.sample.intercept:
            spread[:, 0] = 0.0
        return spread * (1 / rows.sum(axis=1, keepdims=True) if alpha is None else alpha)

    def _solve(self, risk: Risk, start: Array, solver: str) -> Solution:
        if not risk.loss.convex:
            # Every solver starts in the same basin: that of the logistic fit. A floor keeps that
            # fit bounded where the weights are negative.
            logistic = replace(risk, loss=LOSSES["logistic"], floor=self.method.held_out_floor)
            start = solve("newton", logistic, 0 * start).coef
        if solver == "sgd" and risk.floor is not None:
            return kiryo(risk, start, self.sample.role, self.settings.gamma, self.settings.seed)
        return solve(solver, risk, start, self.settings.seed)

    def _refit(
        self, coef: Array, rows: Array, out: Array, sigma: Array | None, k: float, penalty: Array
    ) -> Array:
        """Return the scores of all rows after refitting without the share `out` of each."""
        risk = self._risk(without(rows, rows * out, self.sample.role), sigma, k, penalty)
        return solve("newton", risk, coef).coef @ self.sample.x.T

    def _held_out(
        self, fit: Solution, counts: Counts, sigma: Array | None, k: float, penalty: Array
    ) -> HeldOut:
        sample, rows = self.sample, counts.rows
        if sample.validation is not None:
            return HeldOut(fit.coef @ sample.validation.x.T, counts.validation)
        if not self.cross_fits:
            return leave_one_out(sample, self._positives, fit, counts)
        scores, held = [], []
        for share in self._folds * sample.positive:
            scores.append(self._refit(fit.coef, rows, share, sigma, k, penalty)[:, share > 0])
            held.append((rows * share)[:, share > 0])
        return HeldOut(np.hstack(scores), np.hstack(held))

    def _held_out_risk(
        self, coef: Array, rows: Array, sigma: Array | None, k: float, penalty: Array
    ) -> Array:
        w_pos, w_neg = self.method.held_out_weights(rows, sigma)
        total = np.zeros((2, len(rows)))
        for share in self._folds:
            score = self._refit(coef, rows, share, sigma, k, penalty)
            total += parts(self.settings.loss, score, w_pos * share, w_neg * share)
        return floored(total[0], total[1], self.method.held_out_floor)
