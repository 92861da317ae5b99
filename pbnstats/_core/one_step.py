"""One-step replicates: in a large sample, one Newton step from the fit is as good as a refit."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from .._learners.heldout import HeldOut, leave_one_out
from .._learners.linear import Estimator
from .._learners.problem import Problem
from .._rule.selection import Choice, choose
from .matrix import Matrix
from .sample import Array, Counts
from .solvers import check, refine

#: One step is too few if any observation has more say than this in its own fitted value.
_LEVERAGE = 0.1
#: It is also too few if, in a trial, it misses full refits by this share of their moves.
_MISS = 0.1


class Anchor:
    """The fit at one k, with what a step from it needs.

    `scored` selects rows and gives their matrix, if a step is to score them out of sample.
    """

    def __init__(
        self, problem: Problem, k: float, coef: Array, scored: tuple[Array | slice, Matrix] | None
    ) -> None:
        matrix, counts = problem.views.matrix, problem.counts
        fit = check(replace(problem.risk(k), floor=None), coef)
        self._k, self._coef, self._inverse, self._scored = k, coef, fit.inverse_hessian[0], scored
        score, loss = matrix.score(coef), problem.settings.loss
        self._slopes = [loss.derivatives(score, *sides)[0] for sides in np.eye(2)]
        leverage = matrix.quadratic(fit.inverse_hessian) * fit.local.curvature / counts.rows
        #: False too if the fit rests on the risk's floor, since it is then no minimum without it.
        self.trusted = bool(fit.converged[0] and np.abs(leverage).max() < _LEVERAGE)
        if scored is not None:
            at, part = scored
            self._lift = leave_one_out(part, at, fit, counts) - score[:, at]

    def agrees(self, problems: Iterable[Problem]) -> bool:
        """Return whether a step comes close to a full refit on these resamples."""
        missed = moved = 0.0
        for problem in problems:
            quick = self.step(problem)[0]
            full = refine(problem.risk(self._k), quick).coef
            missed += ((quick - full) ** 2).sum()
            moved += ((full - self._coef) ** 2).sum()
        return bool(missed <= _MISS**2 * moved)

    def step(self, problem: Problem) -> tuple[Array, Array | None]:
        """Return the coefficients for another problem's samples, and any left-out scores."""
        risk = problem.risk(self._k)
        slope = risk.w_pos * self._slopes[0] + risk.w_neg * self._slopes[1]
        coef = self._coef - (slope @ risk.matrix.x + risk.penalty * self._coef) @ self._inverse
        if self._scored is None:
            return coef, None
        at, part = self._scored
        return coef, part.score(coef) + self._lift * problem.counts.own[:, at]


class OneStep:
    """Stands in for `Estimator` in the bootstrap. σ, φ, k* and the shift are still redone."""

    def __init__(
        self, estimator: Estimator, sigma: Array | None, path: Array, choice: Choice
    ) -> None:
        self.sample, self.method = estimator.sample, estimator.method.one_step()
        self._views, settings = estimator.views, estimator.settings
        powers = np.array(settings.powers)
        if settings.uses_phi:
            # Only a k whose rate is within sampling error of the best can be chosen.
            distance = np.abs(choice.path_fnr[0] - choice.phi[0])
            rates = np.maximum(choice.path_fnr[0], choice.phi[0])
            noise = np.sqrt(rates / (self.sample.validation or self.sample).sizes[0])
            reach = 8 * noise if self.sample.clusters is None else np.inf
            near = powers[distance <= distance[choice.best[0]] + reach]
            settings = replace(settings, grid=tuple(k for k in settings.grid if k in near))
        self.settings = settings
        left_out = settings.uses_phi and self.sample.validation is None
        problem = estimator.problem(self.sample.counts(), sigma)
        scored = self._views.positives[1:] if left_out else None
        self._anchors = [Anchor(problem, k, path[powers == k], scored) for k in settings.powers]

    def trusted(self, trials: Iterable[Counts], sigma: Array | None, k: float) -> bool:
        """Return whether no observation is influential, and steps at `k` agree with refits."""
        problems = (Problem(self._views, self.method, self.settings, c, sigma) for c in trials)
        chosen = self._anchors[self.settings.powers.index(k)]
        return all(anchor.trusted for anchor in self._anchors) and chosen.agrees(problems)

    def sigma(self, counts: Counts) -> Array | None:
        return self.method.sigma(counts)

    def refit(self, counts: Counts, sigma: Array | None, warm: Array) -> tuple[Array, Array]:
        """As `Estimator.refit`; the anchors take the place of `warm`."""
        problem = Problem(self._views, self.method, self.settings, counts, sigma, rescale=False)
        path, held, more = [], [], self.sample.validation
        for anchor in self._anchors:
            coef, scores = anchor.step(problem)
            path.append(coef)
            if scores is not None:
                held.append(HeldOut(scores, counts.rows[:, self._views.positives[1]]))
            elif more is not None and self.settings.uses_phi:
                held.append(HeldOut(Matrix(more.x, more.offset).score(coef), counts.validation))
        choice = choose(self.settings, np.ones((len(counts), len(path)), dtype=bool), held, [])
        coef = np.stack(path)[choice.best, np.arange(len(counts))]
        coef[:, 0] += choice.shift
        return coef, np.ones(len(coef), dtype=bool)
