"""The lasso's solver: Newton steps on the coefficients that are not zero, or should not be.

While no coefficient changes sign the lasso is linear, and Newton's method applies. So a
coefficient that would cross zero stops there, and a later step may let it in again. Only the
Hessian of the columns in use is ever formed, which keeps wide data cheap.
"""

from __future__ import annotations

import numpy as np

from .._frame.sample import Array
from .risk import Evaluation, Risk

#: The solver stops when the minimum-norm subgradient is under this, or after this many steps.
_TOLERANCE = 1e-9
_MAX_STEPS = 500
#: Changes in the risk below this fraction of it are rounding error.
_ROUNDING = 1e-14
#: The line search shortens a step by this factor, for at most this many trials; tuned choices.
_BACKTRACK = 0.3
_MAX_BACKTRACKS = 25
#: A step to where a coefficient is zero goes this fraction further, lest rounding stop it short.
_OVERSHOOT = 1e-12
#: A step activates at most this many zero coefficients, plus half the number already active.
_MAX_ENTERING = 5


def min_subgradient(risk: Risk, coef: Array, local: Evaluation) -> Array:
    """Return (samples, coefficients): the minimum-norm subgradient of the risk plus the lasso.

    It is zero at the minimum. At a coefficient of zero, the lasso cancels a gradient up to `l1`.
    """
    assert risk.l1 is not None
    at_zero = np.sign(local.gradient) * np.maximum(np.abs(local.gradient) - risk.l1, 0)
    return np.where(coef == 0, at_zero, local.gradient + risk.l1 * np.sign(coef))


def lasso(risk: Risk, start: Array) -> Array:
    """Minimise each of a batch of risks. `start` and the result are (samples, coefficients)."""
    return np.stack([_lasso_single(risk[i : i + 1], coef) for i, coef in enumerate(start)])


def _lasso_single(risk: Risk, coef: Array) -> Array:
    """Minimise a single risk. Here and below, `coef` is (coefficients,)."""
    local = risk.at(coef[None])
    for _ in range(_MAX_STEPS):
        gradient = min_subgradient(risk, coef[None], local)[0]
        if np.abs(gradient).max() < _TOLERANCE:
            break
        step = _newton_step(risk, coef, local, gradient)
        accepted = _line_search(risk, coef, local, step)
        if accepted is None:
            break
        coef, local = accepted
    return coef


def _newton_step(risk: Risk, coef: Array, local: Evaluation, gradient: Array) -> Array:
    """Return Newton's step on the active set, enlarged by the steepest zero coefficients."""
    assert risk.l1 is not None
    # 1. Take the free coefficients, and the zeros with the steepest subgradients.
    free = (coef != 0) | (risk.l1[0] == 0)
    candidates = np.flatnonzero(~free & (gradient != 0))
    steepest_first = candidates[np.argsort(-np.abs(gradient[candidates]))]
    entering = steepest_first[: _MAX_ENTERING + free.sum() // 2]
    columns = np.append(np.flatnonzero(free), entering)

    damping = min(float(gradient @ gradient), 1.0)  # as in `solvers.newton`
    hessian = risk.hessian(local, damping, columns)[0]
    while True:
        # 2. Solve for the step in those columns.
        step = -np.linalg.solve(hessian, gradient[columns])
        # 3. A zero's subgradient holds on its downhill side only. Drop any that go the other way.
        keep = free[columns] | (step * gradient[columns] < 0)
        if keep.all():
            return np.bincount(columns, weights=step, minlength=len(coef))  # 0 in the others
        columns = columns[keep]
        hessian = hessian[np.ix_(keep, keep)]


def _line_search(
    risk: Risk, coef: Array, local: Evaluation, step: Array
) -> tuple[Array, Evaluation] | None:
    """Return a point along `step` that is no worse and the risk there, or None if there is none."""
    assert risk.l1 is not None
    l1 = risk.l1[0]
    before = local.value[0] + l1 @ np.abs(coef)

    # Try long steps first, which can zero many coefficients at once. If they fail, go to where
    # the first coefficient reaches zero, and backtrack from there.
    crosses = (l1 > 0) & (coef * (coef + step) < 0)
    first_zero = np.min(-coef[crosses] / step[crosses], initial=1.0) * (1 + _OVERSHOOT)
    long_lengths = [length for length in (1, _BACKTRACK) if length > first_zero]
    short_lengths = first_zero * _BACKTRACK ** np.arange(_MAX_BACKTRACKS)

    for length in [*long_lengths, *short_lengths]:
        trial = coef + length * step
        trial[(l1 > 0) & (coef * trial < 0)] = 0.0
        at_trial = risk.at(trial[None])
        if at_trial.value[0] + l1 @ np.abs(trial) <= before + _ROUNDING * abs(before):
            return trial, at_trial
    return None
