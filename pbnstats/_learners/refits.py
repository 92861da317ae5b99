"""Refit a linear model on a batch of resamples: in full, by a few Newton steps, or by one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from .._frame.sample import Array, ReplicateWeights
from .._model_selection.out_of_fold import HeldOutScores
from .._optimize.one_step import OneStepFit
from .._optimize.risk import Risk
from .._optimize.solvers import Solution, refine
from .base import PathFit, Refitter, Task
from .linear_risks import LinearRisks, observed_risks

#: The longest that each Newton step of a bounded refit may be, as a multiple of the first-order
#: (infinitesimal jackknife) step. Lengths are in the norm of the observed Hessian.
_MAX_STEP_LENGTHS = (1.0, 0.5, 0.25)
#: In a bounded refit, a resample's curvature in any direction is at least this share of the
#: observed curvature.
_MIN_CURVATURE = 0.1
_TINY = 1e-100


class WarmRefits(Refitter):
    """Full refits, warm-started near `observed`: the coefficients, (values of k, columns)."""

    def __init__(self, task: Task, observed: Array) -> None:
        self.settings = task.settings
        self._method = task.method
        self._workspace = task.workspace()
        self._observed = observed

    def path(self, counts: ReplicateWeights, sigma: Array | None) -> Iterator[PathFit[Array]]:
        """Yield the refits outwards from the k nearest 1, which is often the only one needed."""
        settings = self.settings
        risks = LinearRisks(self._workspace, self._method, settings, counts, sigma)
        values = settings.path
        centre = int(np.argmin(np.abs(np.log(values))))
        #: By position on the path: each resample's coefficients minus the observed coefficients.
        deviations: dict[int, Array] = {}
        for j in [*range(centre, len(values)), *range(centre - 1, -1, -1)]:
            k = values[j]
            start = np.tile(self._observed[j], (len(counts), 1))
            if j != centre and settings.loss.convex:  # else a guess may change the local minimum
                start += _extrapolated(deviations, j, towards_centre=-1 if j > centre else 1)
            solution = self._solve(risks.at(k), start, j)
            deviations[j] = solution.coef - self._observed[j]
            yield PathFit(
                k,
                solution.coef,
                solution.converged,
                risks.held_out(solution, k) if settings.uses_phi else None,
                risks.held_out_risk(solution.coef, k) if settings.uses_risk else None,
                risks.intercept_shift(solution.coef),
            )

    def _solve(self, risk: Risk, start: Array, position: int) -> Solution:
        return refine(risk, start)


class BoundedRefits(WarmRefits):
    """Refits by a few Newton steps of bounded length, for a smooth risk that may lack a minimum.

    A bootstrap resample lacks about a third of the rows, so it can show separation, or lose a rare
    level, where the sample does not. Its minimum is then extreme or does not exist, and says
    nothing about the sampling variance. The bounded steps reach an ordinary minimum, but stop short
    of an extreme one.
    """

    def __init__(self, task: Task, observed: Array) -> None:
        super().__init__(task, observed)
        risks = observed_risks(task, self._workspace)
        #: By position on the path: W such that W'HW is the identity, for the observed Hessian H.
        self._whiteners = []
        for k, coef in zip(task.settings.path, observed, strict=True):
            risk = risks.at(k)
            values, vectors = np.linalg.eigh(risk.hessian(risk.at(coef[None], value=False))[0])
            self._whiteners.append(vectors / np.sqrt(np.abs(values)))

    def _solve(self, risk: Risk, start: Array, position: int) -> Solution:
        """Step from the observed fit. The derivatives returned are from before the last step."""
        whitener = self._whiteners[position]
        coef = np.tile(self._observed[position], (len(start), 1))
        first_order = None
        for max_length in _MAX_STEP_LENGTHS:
            local = risk.at(coef, value=False)
            gradient = local.gradient @ whitener
            if first_order is None:
                first_order = np.linalg.norm(gradient, axis=1) + _TINY
            values, vectors = np.linalg.eigh(whitener.T @ risk.hessian(local) @ whitener)
            scaled = vectors / np.maximum(values, _MIN_CURVATURE)[:, None]
            inverse = scaled @ vectors.swapaxes(1, 2)
            step = (inverse @ gradient[..., None])[..., 0]
            excess = np.linalg.norm(step, axis=1) / (max_length * first_order)
            coef = coef - (step / np.maximum(excess, 1)[:, None]) @ whitener.T
        return Solution(coef, np.isfinite(coef.sum(axis=1)), local, whitener @ inverse @ whitener.T)


def _extrapolated(deviations: dict[int, Array], j: int, towards_centre: int) -> Array:
    """Predict the deviation at position `j` from one neighbour, or linearly from two."""
    nearest = deviations[j + towards_centre]
    beyond = deviations.get(j + 2 * towards_centre)
    return nearest if beyond is None else 2 * nearest - beyond


class OneStepRefits(Refitter):
    """Approximate refits for large samples: one Newton step from the `observed` coefficients."""

    def __init__(self, task: Task, observed: Array, grid: tuple[float, ...]) -> None:
        self.settings = replace(task.settings, grid=grid)
        self._task = task
        self._workspace = task.workspace()
        self._leaves_out = self.settings.uses_phi and task.sample.validation is None
        scored = self._workspace.positives if self._leaves_out else None
        counts = task.sample.counts()
        risks = self._risks(counts, task.sigma)
        whole_path = np.array(task.settings.path)
        self._anchors = {
            k: OneStepFit(risks.at(k), counts, observed[whole_path == k], self._workspace, scored)
            for k in self.settings.path
        }

    def is_accurate(self, replicates: Iterable[ReplicateWeights], k: float) -> bool:
        """Return whether no observation is influential, and steps at `k` match full refits."""
        if not all(anchor.trusted for anchor in self._anchors.values()):
            return False
        risks = (self._risks(counts, self._task.sigma).at(k) for counts in replicates)
        return self._anchors[k].agrees(risks)

    def path(self, counts: ReplicateWeights, sigma: Array | None) -> Iterator[PathFit[Array]]:
        risks = self._risks(counts, sigma, rescale=False)
        for k, anchor in self._anchors.items():
            coef = anchor.step(risks.at(k))
            held_out = None
            if self._leaves_out:
                weights = counts.times[:, self._workspace.positives.at]
                held_out = HeldOutScores(anchor.left_out(coef, counts), weights)
            elif self.settings.uses_phi:
                held_out = risks.on_validation(coef)
            yield PathFit(
                k,
                coef,
                np.ones(len(counts), dtype=bool),
                held_out,
                intercept_shift=risks.intercept_shift(coef),
            )

    def _risks(
        self, counts: ReplicateWeights, sigma: Array | None, rescale: bool = True
    ) -> LinearRisks:
        method = self._task.method
        return LinearRisks(self._workspace, method, self.settings, counts, sigma, rescale)
