"""Replace PbN's plug-in fit by the corrected one. docs/method.md has the statistics."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._core import determined
from .._core.sample import Array
from .._learners.base import Candidate, Learner, Scorer, Task
from .._learners.linear import LinearScorer
from .._learners.settings import Settings
from .._methods.base import DISTRUST
from .._methods.pbn import CorrectedPbN
from .._rule.debiasing import Debiasing
from .._rule.selection import choose, target
from .._sigma.quadratic import better_ratio
from .._sigma.ratios import FixedRatio
from .._sigma.sources import SigmaFromRatio
from .estimate import Estimate, observed_risks

_PLUG_IN = "so this is the plug-in fit, whose coefficients the smoothing in σ̃ can bias"


class Variables(NamedTuple):
    """The input variables, (rows, variables); the positions of those that vary; their levels."""

    inputs: Array
    varying: Array
    levels: Array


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
    assert isinstance(plug_in.source, SigmaFromRatio)
    task = plug_in.task
    assert task.sigma is not None
    counts = task.sample.counts()
    method = CorrectedPbN(task.method.prior, given_rho=plug_in.source.method.given_rho)
    needed = determined.needed(task.sample.x.shape[1])
    if sum(task.sample.sizes) < needed:
        raise _Unsafe(
            f"it needs {needed} observations near the boundary, and there are fewer in all"
        )

    # 1. Take the better of two estimates of σ̃, unless it has no part in the risk.
    ratio = method.log_ratio(counts, task.sigma)[0]
    cancels_at_one = method.cancels_at_one(counts)
    better = None
    if plug_in.k != 1 or not cancels_at_one:
        inputs = variables.inputs
        if len(variables.varying) < inputs.shape[1]:
            inputs = inputs[:, variables.varying]
        better = better_ratio(task.sample, inputs, variables.levels, ratio)
    source = SigmaFromRatio(method, FixedRatio(ratio if better is None else better))

    # 2. Fit at k*, and at 1 if φ depends on the fit there.
    settings = replace(task.settings, grid=(plug_in.k,))
    if settings.alpha is None:
        settings = settings.without_ridge()
    task = replace(task, method=method, settings=settings, sigma=source(counts))
    task, fits = _solved(task, plug_in)

    # 3. With no φ, k* is 1 wherever the fit there is on target; the plug-in fit may not have been.
    at_one = fits.get(1.0)
    if settings.phi is None and at_one is not None and 1.0 in plug_in.task.settings.grid:
        assert at_one.held_out is not None
        rate = at_one.held_out.fnr()
        if target(settings, rate) == rate:
            task = replace(task, settings=replace(task.settings, grid=(1.0,)))

    # 4. Calibrate.
    choice = choose([fits[k] for k in task.settings.path], task.settings)
    estimate = Estimate(plug_in.learner, task, source, choice)
    cancelled = cancels_at_one and estimate.k == 1
    fact = "applied"
    if cancelled:
        fact = "applied; σ̃ cancels at k = 1"
    elif better is not None:
        fact = "applied, with σ̃ from a quadratic classifier"
    notes = []
    if len(plug_in.task.settings.grid) > 1 and (settings.phi is not None or estimate.k != 1):
        notes.append(
            f"The intervals are for the coefficients at k* = {estimate.k:.3g}, which plug-in fits "
            "chose. Another k gives other coefficients."
        )
    return estimate, Debiasing(fact, tuple(notes), corrected=True, cancelled=cancelled)


def _solved(task: Task, plug_in: Estimate) -> tuple[Task, dict[float, Candidate[Scorer]]]:
    """Return the task, with the ridge back on any columns that need it, and its fit at each k."""
    sample = task.sample
    risks = observed_risks(task)
    fits: dict[float, Candidate[Scorer]] = {}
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
        fits[k] = Candidate(k, scorer, solution.converged, risks.held_out(solution, k))
    return task, fits
