"""Replace PbN's plug-in fit by the corrected one. docs/method.md has the statistics."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._core import determined
from .._core.sample import Array
from .._learners.base import Candidate, Learner, Scorer, Task
from .._learners.linear import LinearScorer
from .._learners.linear_risks import observed_risks
from .._learners.settings import Settings
from .._methods.base import DISTRUST
from .._methods.pbn import CorrectedPbN
from .._rule.debiasing import Debiasing
from .._rule.selection import LOWEST_PHI, choose
from .._sigma.quadratic import better_ratio
from .._sigma.ratios import FixedRatio
from .._sigma.sources import SigmaFromRatio
from .estimate import Estimate

_PLUG_IN = "so this is the plug-in fit, whose coefficients the smoothing in σ̃ can bias"


class Variables(NamedTuple):
    """The input variables, (rows, variables); the positions of those that vary; their levels."""

    inputs: Array
    varying: Array
    levels: Array

    def of_varying(self) -> Array:
        """Return the inputs that vary, with no copy if that is all of them."""
        every = len(self.varying) == self.inputs.shape[1]
        return self.inputs if every else self.inputs[:, self.varying]


class _Unsafe(Exception):
    """Its text says why."""


def obstacle(learner: Learner, settings: Settings) -> str | None:
    """Return why a call that estimates σ̃ gets no correction, whatever its data."""
    if not settings.debias:
        return "debias=False"
    if not learner.debiases:
        return "it needs model='linear'"
    if not settings.calibrate:
        return "calibrate=False"
    if settings.l1_ratio:
        return "it does not suit the lasso"
    if settings.loss.no_newton:
        return f"it does not suit the {settings.loss.name} loss"
    return None


def correct(plug_in: Estimate, variables: Variables) -> tuple[Estimate, Debiasing]:
    """Return the corrected fit, or `plug_in` if that cannot be had; and what to say of it."""
    reason = obstacle(plug_in.learner, plug_in.task.settings)
    if reason is not None:
        note = f"No bias correction ({reason}), {_PLUG_IN}. The intervals do not cover that."
        return plug_in, Debiasing(f"none ({reason})", (note,))
    try:
        return _corrected(plug_in, variables)
    except _Unsafe as error:
        note = (
            f"The bias correction is unsafe here: {error}. It is left out, {_PLUG_IN}. {DISTRUST}."
        )
        return plug_in, Debiasing("none (unsafe; see the notes)", (note,))


def _corrected(plug_in: Estimate, variables: Variables) -> tuple[Estimate, Debiasing]:
    settings = plug_in.task.settings
    sample = plug_in.task.sample
    needed = determined.needed(sample.x.shape[1])
    if sum(sample.sizes) < needed:
        raise _Unsafe(f"it needs {needed} observations near the boundary, which is more than all")

    # With no φ, k* is 1 unless φ's floor binds. It may have bound for the plug-in fit alone.
    if settings.phi is None and not settings.gated and plug_in.k != 1 and 1.0 in settings.grid:
        at_one, debiasing = _at(1.0, plug_in, variables)
        if at_one.choice.path_fnr[0, 0] >= LOWEST_PHI:
            return at_one, debiasing

    estimate, debiasing = _at(plug_in.k, plug_in, variables)
    if len(settings.grid) > 1 and (settings.phi is not None or estimate.k != 1):
        note = (
            f"The intervals are for the coefficients at k* = {estimate.k:.3g}, which plug-in fits "
            "chose. Another k gives other coefficients."
        )
        debiasing = replace(debiasing, notes=(note,))
    return estimate, debiasing


def _at(k: float, plug_in: Estimate, variables: Variables) -> tuple[Estimate, Debiasing]:
    """Return the corrected and calibrated fit at `k`."""
    assert isinstance(plug_in.source, SigmaFromRatio)
    task = plug_in.task
    assert task.sigma is not None
    counts = task.sample.counts()
    method = CorrectedPbN(task.method.prior, given_rho=plug_in.source.method.given_rho)

    # 1. Take the better of two estimates of σ̃, unless it has no part in the risk.
    ratio = method.log_ratio(counts, task.sigma)[0]
    cancelled = k == 1 and method.cancels_at_one(counts)
    fact = "applied; σ̃ cancels at k = 1" if cancelled else "applied"
    if not cancelled:
        better = better_ratio(task.sample, variables.of_varying(), variables.levels, ratio)
        if better is not None:
            ratio = better
            fact = "applied, with σ̃ from a quadratic classifier"
    source = SigmaFromRatio(method, FixedRatio(ratio))

    # 2. Fit at k, and at 1 if φ depends on the fit there.
    settings = replace(task.settings, grid=(k,))
    if settings.alpha is None:
        settings = settings.without_ridge()
    task = replace(task, method=method, settings=settings, sigma=source(counts))
    task, fits = _solved(task, plug_in)

    # 3. Calibrate.
    estimate = Estimate(plug_in.learner, task, source, choose(fits, task.settings))
    return estimate, Debiasing(fact, corrected=True, cancelled=cancelled)


def _solved(task: Task, plug_in: Estimate) -> tuple[Task, list[Candidate[Scorer]]]:
    """Return the task, with the ridge back on any columns that need it, and its fit at each k."""
    sample = task.sample
    risks = observed_risks(task)
    fits: list[Candidate[Scorer]] = []
    for k in task.settings.path:
        solution = determined.near(risks.at(k), plug_in.coef_at(k))
        if not solution.converged[0] and task.settings.ridged == ():
            # A level that one group lacks is no reason to leave the other coefficients biased.
            ridged = determined.running_away(solution, sample.intercept)
            if ridged:
                return _solved(replace(task, settings=task.settings.without_ridge(ridged)), plug_in)
        if not solution.converged[0]:
            raise _Unsafe("the corrected risk has no minimum, as when the groups separate")
        if not determined.is_well_determined(solution, sample.weights):
            found = determined.informative(solution, sample.weights)
            raise _Unsafe(
                f"it would rest on about {found:.0f} observations near the boundary, and needs "
                f"{determined.needed(sample.x.shape[1])}"
            )
        gradient = float(np.abs(solution.local.gradient).max())
        scorer = LinearScorer(solution.coef[0], True, gradient)
        fits.append(Candidate(k, scorer, solution.converged, risks.held_out(solution, k)))
    return task, fits
