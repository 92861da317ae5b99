"""Two ways to fit a linear path again on a batch of resamples: warm refits, and one step."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from .._core.one_step import Anchor
from .._core.sample import Array, Counts
from .._core.solvers import refine
from .._core.workspace import Workspace
from .base import Candidate, Refitter, Task
from .heldout import HeldOut
from .linear_risks import LinearRisks


class WarmRefits(Refitter):
    """Solves each risk in full, starting near `observed`, (values of k, coefficients)."""

    def __init__(self, task: Task, observed: Array) -> None:
        self.settings = task.settings
        self._method = task.method
        self._workspace = Workspace(task.sample)
        self._observed = observed

    def path(self, counts: Counts, sigma: Array | None) -> Iterator[Candidate[Array]]:
        """Go outwards from the k nearest 1, which is often the only one that is needed."""
        settings = self.settings
        risks = LinearRisks(self._workspace, self._method, settings, counts, sigma)
        values = settings.path
        centre = int(np.argmin(np.abs(np.log(values))))
        #: By position on the path: how far each resample's fit lies from the observed one.
        gaps: dict[int, Array] = {}
        for j in [*range(centre, len(values)), *range(centre - 1, -1, -1)]:
            k = values[j]
            start = np.tile(self._observed[j], (len(counts), 1))
            if j != centre and settings.loss.convex:  # otherwise a guess could change the basin
                start += _extrapolated(gaps, j, towards_centre=-1 if j > centre else 1)
            solution = refine(risks.at(k), start)
            gaps[j] = solution.coef - self._observed[j]
            yield Candidate(
                k,
                solution.coef,
                solution.converged,
                risks.held_out(solution, k) if settings.uses_phi else None,
                risks.held_out_risk(solution.coef, k) if settings.uses_risk else None,
            )


def _extrapolated(gaps: dict[int, Array], j: int, towards_centre: int) -> Array:
    """Guess the gap at `j` from its neighbour's: along a line, if there is one more beyond."""
    nearest = gaps[j + towards_centre]
    beyond = gaps.get(j + 2 * towards_centre)
    return nearest if beyond is None else 2 * nearest - beyond


class OneStepRefits(Refitter):
    """In a large sample, one Newton step from the `observed` path is as good as a refit."""

    def __init__(self, task: Task, observed: Array, grid: tuple[float, ...]) -> None:
        self.settings = replace(task.settings, grid=grid)
        self._task = task
        self._workspace = Workspace(task.sample)
        self._leaves_out = self.settings.uses_phi and task.sample.validation is None
        scored = self._workspace.positives if self._leaves_out else None
        counts = task.sample.counts()
        risks = self._risks(counts, task.sigma)
        whole_path = np.array(task.settings.path)
        self._anchors = {
            k: Anchor(risks.at(k), counts, observed[whole_path == k], scored)
            for k in self.settings.path
        }

    def is_accurate(self, trials: Iterable[Counts], k: float) -> bool:
        """It is if no observation is influential, and steps at `k` agree with refits."""
        if not all(anchor.trusted for anchor in self._anchors.values()):
            return False
        risks = (self._risks(counts, self._task.sigma).at(k) for counts in trials)
        return self._anchors[k].agrees(risks)

    def path(self, counts: Counts, sigma: Array | None) -> Iterator[Candidate[Array]]:
        risks = self._risks(counts, sigma, rescale=False)
        for k, anchor in self._anchors.items():
            coef = anchor.step(risks.at(k))
            held_out = None
            if self._leaves_out:
                times = counts.times[:, self._workspace.positives.at]
                held_out = HeldOut(anchor.left_out(coef, counts), times)
            elif self.settings.uses_phi:
                held_out = risks.on_validation(coef)
            yield Candidate(k, coef, np.ones(len(counts), dtype=bool), held_out)

    def _risks(self, counts: Counts, sigma: Array | None, rescale: bool = True) -> LinearRisks:
        method = self._task.method
        return LinearRisks(self._workspace, method, self.settings, counts, sigma, rescale)
