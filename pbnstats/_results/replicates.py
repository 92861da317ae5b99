"""Run a fit's bootstrap when it is first needed, and keep what has been done."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from .._core.one_step import OneStep
from .._core.progress import run_all
from .._inference.bootstrap import Draws, bootstrap, resamples, tasks
from .._learners.linear import Estimator

if TYPE_CHECKING:
    from .fit import LinearFit

SCHEMES = ("auto", "full", "one-step")
#: "auto" takes one step in place of each refit with more observations than this.
_MANY = 20_000


@dataclass
class Replicates:
    """The tasks that are `_done` outlast an interruption, so that the next use goes on from it."""

    n_boot: int
    scheme: str
    n_jobs: int | None
    progress: bool | None
    draws: Draws | None = None
    one_step: bool = False
    _done: dict[range, Draws] = field(default_factory=dict)

    def run(self, fit: LinearFit) -> Draws:
        """Return the draws."""
        if self.draws is None:
            sample, path = fit.frame.sample, fit.estimate.path
            every = tasks(sample, self.n_boot, kernels=fit.bandwidth is not None)
            if every:
                work = partial(bootstrap, self._estimator(fit), path)
                left = [task for task in every if task not in self._done]
                for task, draws in run_all(work, left, self.n_jobs, "Bootstrap", self.progress):
                    self._done[task] = draws
            parts = [Draws(path[:0], np.empty(0)), *(self._done[task] for task in every)]
            draws = Draws(*map(np.concatenate, zip(*parts, strict=True)))
            if fit.guarantee is not None:
                draws.coef[:, 0] += fit.guarantee.shifts(draws.coef, fit.settings.seed)
            self.draws, self._done = draws, {}
        return self.draws

    def _estimator(self, fit: LinearFit) -> Estimator | OneStep:
        full = Estimator(fit.frame.sample, fit.method, fit.settings)
        wanted = self.scheme == "one-step" or (self.scheme == "auto" and sum(fit.sizes) > _MANY)
        if not wanted or fit.method.first_stage is not None or fit.settings.l1_ratio:
            return full
        quick = OneStep(full, fit.sigma, fit.estimate.path, fit.choice)
        design = full.sample, fit.method.stratified, fit.settings.seed
        trials = (counts for j in range(5) for counts in resamples(*design, range(j, j + 1)))
        self.one_step = quick.trusted(trials, fit.sigma, fit.choice.k_star[0])
        return quick if self.one_step else full
