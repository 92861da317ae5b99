"""The fit to the observed sample, as debiasing and the covariances pass it on."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._core.sample import Array
from .._core.solvers import Solution
from .._learners.base import Learner, Task
from .._rule.selection import Choice, choose
from .._sigma.sources import SigmaSource


@dataclass(frozen=True)
class Estimate:
    """What was fitted, how, and what was chosen."""

    learner: Learner
    task: Task
    #: Gives σ for a resample.
    source: SigmaSource
    choice: Choice

    @classmethod
    def fitted(cls, learner: Learner, task: Task, source: SigmaSource) -> Self:
        """Fit at each k, choose one, and calibrate it."""
        return cls(learner, task, source, choose(learner.path(task), task.settings))

    def refitted(self, task: Task, solution: Solution) -> Self:
        """Return the fit to another task, given its `solution` at this fit's k."""
        return self.fitted(self.learner, replace(task, solved={self.k: solution}), self.source)

    @property
    def k(self) -> float:
        return float(self.choice.path[self.choice.best[0]].k)

    @property
    def converged(self) -> bool:
        return bool(self.choice.path[self.choice.best[0]].converged[0])

    @property
    def path(self) -> Array:
        """(values of k, coefficients), before calibration."""
        return np.array([candidate.model.coefficients for candidate in self.choice.path])

    def coef_at(self, k: float) -> Array:
        """Return (1, coefficients): the fit at `k`, before calibration."""
        return self.path[[[candidate.k for candidate in self.choice.path].index(k)]]
