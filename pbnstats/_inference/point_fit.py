"""`PointFit`: the fit to the observed sample, before any standard errors."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._decision.selection import Choice, choose
from .._frame.sample import Array, subsample
from .._learners.base import Learner, Task
from .._nuisance.density_ratio import SigmaSource
from .._optimize.matrix import Matrix
from .._optimize.solvers import Solution

#: The most negatives that are scored to see whether the floor on φ applies.
_ROWS_FOR_FLOOR = 2000


@dataclass(frozen=True)
class PointFit:
    """A learner, its task, its fits at each k, and the choice among them."""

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

    def with_floor_reconsidered(self) -> Self:
        """Waive the floor on the default φ if the fit accepts most of the observed negatives.

        The floor is for negatives that lie far from the positives. Where the inputs hardly tell
        the classes apart, it would only spoil the probabilities.
        """
        task = self.task
        settings = task.settings
        if settings.phi is not None or settings.gated or not settings.calibrate or self.k != 1:
            return self
        sample = task.sample
        rows, _ = subsample(sample, _ROWS_FOR_FLOOR)
        rows = rows[~sample.positive[rows]]
        model = self.choice.path[self.choice.best[0]].model
        accepted = model(Matrix(sample.x, sample.offset)[rows]) >= 0
        if np.average(accepted, weights=sample.total_weights[rows]) <= 0.5:
            return self
        task = replace(task, settings=replace(settings, waives_floor=True))
        return replace(self, task=task, choice=choose(self.choice.path, task.settings))

    @property
    def k(self) -> float:
        """The chosen value of k."""
        return float(self.choice.path[self.choice.best[0]].k)

    @property
    def converged(self) -> bool:
        return bool(self.choice.path[self.choice.best[0]].converged[0])

    @property
    def path(self) -> Array:
        """The coefficients at each k before calibration: (values of k, coefficients)."""
        return np.array([candidate.model.coef for candidate in self.choice.path])

    def coef_at(self, k: float) -> Array:
        """Return (1, coefficients): the fit at `k`, before calibration."""
        return self.path[[[candidate.k for candidate in self.choice.path].index(k)]]
