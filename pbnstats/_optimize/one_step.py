"""One Newton step from a fit, in place of a refit: to leave a row out, or to follow a resample."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from .._frame.sample import Array, ReplicateWeights
from .matrix import Matrix
from .risk import Risk
from .solvers import Solution, check, refine
from .workspace import Subset

#: One step is too few if any observation has more say than this in its own fitted value.
_MOST_LEVERAGE = 0.1
#: It is also too few if, in a trial, it misses full refits by this share of their moves.
_MOST_MISS = 0.1
#: Keeps the left-out score of a row with leverage 1 finite.
_LEAST_REMAINDER = 1e-8


def leave_one_out(rows: Subset, solution: Solution, leaving: Array) -> Array:
    """Return (samples, rows): each row's score after one Newton step away from its observation.

    Taking out a row with slope s and curvature c changes the Hessian H by rank one. So its score
    moves by r s / (1 - r c), where r = x' H⁻¹ x, and nothing is refitted. `leaving` is as
    in `ReplicateWeights`.
    """
    slope = solution.local.slope[:, rows.at]
    curvature = solution.local.curvature[:, rows.at]
    used = rows.matrix
    if not isinstance(solution.columns, slice):  # a lasso's Hessian is over the columns it keeps
        used = Matrix(rows.matrix.x[:, solution.columns])
    reach = used.quadratic(solution.inverse_hessian) * leaving[:, rows.at]
    remainder = np.maximum(1 - reach * curvature, _LEAST_REMAINDER)
    return rows.matrix.score(solution.coef) + reach * slope / remainder


class Anchor:
    """A fit to the observed sample, from which each resample takes one Newton step.

    `coef`, (1, coefficients), minimises `risk`, that of the observed `counts`. A step also gives
    left-out scores of the rows `scored`, if there are any.
    """

    def __init__(
        self, risk: Risk, counts: ReplicateWeights, coef: Array, scored: Subset | None
    ) -> None:
        solution = check(replace(risk, floor=None), coef)
        score = risk.matrix.score(coef)
        self._coef = coef
        self._inverse_hessian = solution.inverse_hessian[0]
        self._score = score
        self._loss = risk.loss
        # The slope of each row's loss as a positive and as a negative, per unit of weight.
        self._slopes = [risk.loss.derivatives(score, *weights)[0] for weights in np.eye(2)]
        self._scored = scored
        if scored is not None:
            left_out = leave_one_out(scored, solution, counts.leaving)
            self._left_out_gap = (left_out - score[:, scored.at]) / counts.own[:, scored.at]
        reach = risk.matrix.quadratic(solution.inverse_hessian)
        leverage = reach * solution.local.curvature * counts.leaving
        #: False too if the fit rests on the risk's floor, since it is then no minimum without it.
        self.trusted = bool(solution.converged[0] and np.abs(leverage).max() < _MOST_LEVERAGE)

    def step(self, risk: Risk) -> Array:
        """Return (samples, coefficients): the step towards the minimum of each resample's risk."""
        if risk.loss is self._loss:
            slope = risk.w_pos * self._slopes[0] + risk.w_neg * self._slopes[1]
        else:  # it follows each resample's counts
            slope, _ = risk.loss.derivatives(self._score, risk.w_pos, risk.w_neg)
        gradient = slope @ risk.matrix.x + risk.penalty * self._coef
        return self._coef - gradient @ self._inverse_hessian

    def left_out(self, coef: Array, counts: ReplicateWeights) -> Array:
        """Return (samples, scored rows): scores at a step's `coef`, each without its own copies."""
        assert self._scored is not None
        copies = counts.own[:, self._scored.at]
        return self._scored.matrix.score(coef) + self._left_out_gap * copies

    def agrees(self, risks: Iterable[Risk]) -> bool:
        """Return whether a step comes close to a full refit on these resamples' risks."""
        missed = moved = 0.0
        for risk in risks:
            stepped = self.step(risk)
            refitted = refine(risk, stepped).coef
            missed += ((stepped - refitted) ** 2).sum()
            moved += ((refitted - self._coef) ** 2).sum()
        return bool(missed <= _MOST_MISS**2 * moved)
