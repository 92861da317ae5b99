"""The linear model under a corrected risk, which has no default ridge and need not be convex.

Such a risk can fall without limit far from the data's own minimum. So it is solved only locally:
from the plug-in fit, and in a resample from the corrected one.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._core.risk import Risk
from .._core.sample import Array, Counts
from .._core.solvers import Solution
from .._core.workspace import Workspace
from .base import Candidate, Refitter, Task
from .linear import Linear
from .linear_risks import LinearRisks

#: The Newton steps that a resample takes from the observed fit.
_STEPS = 3
#: In any direction, a resample's curvature counts as at least this share of the observed one.
_LEAST_CURVATURE = 0.1


class CorrectedLinear(Linear):
    """Stands in for `Linear` in the bootstrap of a corrected fit."""

    def refitter(self, task: Task, path: Array) -> Refitter:
        return SteppedRefits(task, path)


class SteppedRefits(Refitter):
    """Takes a few Newton steps from `observed`, (values of k, coefficients).

    A resample lacks a third of the rows, and so comes apart, or loses a rare level, where the
    sample does not. Its minimum is then far out or missing, and says nothing of the sample's
    noise. A few bounded steps reach an ordinary minimum, and stop short of such a one.
    """

    def __init__(self, task: Task, observed: Array) -> None:
        self.settings = task.settings
        self._method = task.method
        self._workspace = Workspace(task.sample)
        self._observed = observed
        risks = self._risks(task.sample.counts(), task.sigma)
        self._whiteners = [
            _whitener(risks.at(k), coef[None])
            for k, coef in zip(self.settings.path, observed, strict=True)
        ]

    def path(self, counts: Counts, sigma: Array | None) -> Iterator[Candidate[Array]]:
        risks = self._risks(counts, sigma)
        fits = zip(self.settings.path, self._observed, self._whiteners, strict=True)
        for k, observed, whitener in fits:
            solution = _stepped(risks.at(k), np.tile(observed, (len(counts), 1)), whitener)
            yield Candidate(k, solution.coef, solution.converged, risks.held_out(solution, k))

    def _risks(self, counts: Counts, sigma: Array | None) -> LinearRisks:
        return LinearRisks(self._workspace, self._method, self.settings, counts, sigma)


def _whitener(risk: Risk, coef: Array) -> Array:
    """Return W such that W'HW is the identity, for the Hessian H of one risk at `coef`."""
    values, vectors = np.linalg.eigh(risk.hessian(risk.at(coef, value=False))[0])
    return vectors / np.sqrt(values)


def _stepped(risk: Risk, coef: Array, whitener: Array) -> Solution:
    """The derivatives that come back, for leaving rows out, are from before the last step."""
    for _ in range(_STEPS):
        local = risk.at(coef, value=False)
        values, vectors = np.linalg.eigh(whitener.T @ risk.hessian(local) @ whitener)
        root = whitener @ (vectors / np.sqrt(np.maximum(values, _LEAST_CURVATURE))[:, None])
        inverse = root @ root.swapaxes(1, 2)
        coef = coef - (inverse @ local.gradient[..., None])[..., 0]
    return Solution(coef, np.isfinite(coef.sum(axis=1)), local, inverse)
