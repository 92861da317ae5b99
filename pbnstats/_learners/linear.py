"""The linear estimator, written once over a batch of row counts."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from .._core.losses import LOSSES
from .._core.penalty import candidates
from .._core.sample import Array, Counts, Sample
from .._core.solvers import refine, solve
from .._methods.base import SIGMA_FLOOR, Method
from .._rule.selection import Choice, choose, target
from .heldout import HeldOut
from .problem import Problem, Views
from .settings import Settings


class Estimate(NamedTuple):
    """The fit to the sample as observed."""

    coef: Array
    converged: bool
    gradient: float
    #: Before calibration, with a row for each of `Settings.powers`.
    path: Array
    path_converged: Array


class Estimator:
    """Fits at each value of the grid, then chooses among them and calibrates."""

    def __init__(self, sample: Sample, method: Method, settings: Settings) -> None:
        self.sample, self.method, self.settings = sample, method, settings
        self.views = Views(sample)

    def problem(self, counts: Counts, sigma: Array | None) -> Problem:
        return Problem(self.views, self.method, self.settings, counts, sigma)

    def sigma(self, counts: Counts) -> Array | None:
        """Return the method's σ, fitting its first stage if it has one."""
        stage = self.method.first_stage
        if stage is None:
            return self.method.sigma(counts)
        plain = Settings(LOSSES["logistic"], "newton", None, 0)
        risk = Problem(self.views, stage, plain, counts, None).risk(1.0)
        score = self.views.matrix.score(solve("newton", risk, 0 * risk.penalty).coef)
        return np.maximum(expit(score), SIGMA_FLOOR)

    def fit(
        self, sigma: Array | None, watch: Callable[[Sequence[float]], Iterable[float]] = iter
    ) -> tuple[Estimate, Choice, HeldOut | None]:
        """Fit the sample as observed. Also return the final out-of-sample scores, if any."""
        settings, problem = self.settings, self.problem(self.sample.counts(), sigma)
        start = guess = np.zeros((1, self.sample.x.shape[1]))
        path, ok, gradients, held, risks = [], [], [], [], []
        for k in watch(settings.powers):
            risk, metric = problem.risk(k), None
            if (rough := self.views.rough(risk, guess)) is not None:
                # The thinned sample errs in much the same way at each k.
                start, guess, metric = start + rough.coef - guess, rough.coef, rough.inverse_hessian
            fit = problem.solve(risk, start, settings.solver, metric)
            start = fit.coef
            path.append(fit.coef[0])
            ok.append(fit.converged[0])
            gradients.append(float(np.abs(fit.local.gradient).max()))
            if self.method.knob == "k":
                held.append(problem.held_out(fit, k))
            if settings.uses_risk:
                risks.append(problem.held_out_risk(fit.coef, k))
        choice = choose(settings, np.array([ok]), held, risks)
        best, shift = choice.best[0], choice.shift[0]
        coef = path[best].copy()
        coef[0] += shift
        estimate = Estimate(coef, bool(ok[best]), gradients[best], np.array(path), np.array(ok))
        final = held[best]._replace(scores=held[best].scores + shift) if held else None
        return estimate, choice, final

    def refit(self, counts: Counts, sigma: Array | None, warm: Array) -> tuple[Array, Array]:
        """Return the coefficients of each sample, and which converged. `warm` is a like path."""
        settings, problem = self.settings, self.problem(counts, sigma)
        powers = np.array(settings.powers)
        centre = int(np.argmin(np.abs(np.log(powers))))
        path = np.empty((len(powers), len(counts), warm.shape[1]))
        ok, held, risks = np.zeros((len(counts), len(powers)), dtype=bool), {}, {}
        for j in [*range(centre, len(powers)), *range(centre - 1, -1, -1)]:
            start = warm[j] + _drift(path, warm, j, centre) * settings.loss.convex
            fit = refine(problem.risk(powers[j]), start)
            path[j], ok[:, j] = fit.coef, fit.converged
            if settings.uses_phi:
                held[j] = problem.held_out(fit, powers[j])
            if settings.uses_risk:
                risks[j] = problem.held_out_risk(fit.coef, powers[j])
            if j == centre and held and powers[j] in settings.grid and fit.converged.all():
                fnr = held[j].fnr()
                if (fnr == target(settings, fnr)).all():  # no other k can be chosen
                    return fit.coef, fit.converged
        choice = choose(
            settings, ok, [held[j] for j in sorted(held)], [risks[j] for j in sorted(risks)]
        )
        at = choice.best, np.arange(len(counts))
        coef = path[at]
        coef[:, 0] += choice.shift
        return coef, ok.T[at]

    def best_alpha(self, sigma: Array | None) -> float:
        """Return the penalty with the least held-out risk, of those with no negative risk."""
        k, risks, counts = self.settings.central, {}, self.sample.counts()
        coef = np.zeros((1, self.sample.x.shape[1]))
        for alpha in candidates(counts.rows.sum(), self.settings.l1_ratio):
            settings = replace(self.settings, alpha=alpha)
            problem = Problem(self.views, self.method, settings, counts, sigma)
            risk = problem.risk(k)
            coef = problem.solve(risk, coef, "newton").coef
            negative = replace(risk, penalty=0 * coef).exact(coef)[0] < (risk.floor or 0) - 1e-9
            risks[alpha] = negative, problem.held_out_risk(coef, k)[0]
            # A weak lasso on wide data is slow, and the risk does not turn down again.
            if self.settings.l1_ratio and len(risks) > 3 and _rising(list(risks.values())[-4:]):
                break
        return float(min(risks, key=risks.__getitem__))


def _rising(values: list[tuple[bool, float]]) -> bool:
    return all(before < after for before, after in itertools.pairwise(values))


def _drift(path: Array, warm: Array, j: int, centre: int) -> Array:
    """Guess how far the resamples stray from the original fit, from the values of k done."""
    back = int(np.sign(centre - j))
    if not back:
        return np.zeros(path.shape[1:])
    last = path[j + back] - warm[j + back]
    if j + back == centre and (back < 0 or centre + 1 == len(path)):
        return last
    return 2 * last - (path[j + 2 * back] - warm[j + 2 * back])
