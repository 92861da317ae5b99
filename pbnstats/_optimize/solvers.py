"""Solvers: plain functions from a batch of risks and starting points to coefficients.

`start` and `coef` are (samples, coefficients), except in the private functions that take a
single risk, where they are (coefficients,). `local` is always the risk evaluated at `coef`.

A solver does not report on itself: `check` judges the outcome, so that "converged" means the
same whichever one ran. Use `solve` for a first fit, and `refine` when the answer is near.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._frame.sample import Array
from .lasso import lasso, min_subgradient
from .risk import Evaluation, Risk

SOLVERS = ("lbfgs", "sgd", "newton")

#: A fit has converged when no entry of its gradient, on standardised columns, is above this.
TOLERANCE = 1e-6
#: Unless every slope has a ridge penalty, a further Newton step must also be under this share of
#: the largest coefficient,
_MAX_RELATIVE_STEP = 1e-4
#: and the Hessian's least eigenvalue must be over this, relative to its largest.
_MIN_RELATIVE_EIGENVALUE = 1e-13

#: Solvers go on until the Newton decrement, a scale-free size of the gradient, is below this.
_TARGET = 1e-9
#: The looser target of L-BFGS with a given metric; it starts afresh if `check` then fails.
_QUICK_TARGET = 2e-7
#: Convergence is quadratic, so a Newton step this short is taken without evaluating the result.
_LAST_STEP = 1e-5
#: Changes in the risk below this fraction of it are rounding error.
_ROUNDING = 1e-14
#: Whitening raises the Hessian's eigenvalues to at least this fraction of the largest.
_EIGENVALUE_FLOOR = 1e-15

# The limits and factors from here on are tuned choices.

#: `refine` gives up after this many steps, or if an entry of the first is this long.
_REFINE_STEPS = 8
_REFINE_FIRST_STEP = 10.0
#: The most steps that `newton` tries, and the divisor of a step that raised the risk.
_NEWTON_STEPS = 300
_NEWTON_BACKTRACK = 3
#: The most runs of L-BFGS, iterations in a run, and trials in an iteration's line search.
_LBFGS_RUNS = 50
_LBFGS_ITERATIONS = 30
_LBFGS_LINE_SEARCH = 20
#: The most epochs of SGD; and the rows in a mini-batch, as far as the limits on their number allow.
_SGD_EPOCHS = 1000
_SGD_BATCH_ROWS = 32
_SGD_MIN_BATCHES = 2
_SGD_MAX_BATCHES = 64
#: The learning rate grows by this factor after a good epoch, up to twice its first value.
_SGD_RATE_GROWTH = 1.5
#: The most rounds of the method of multipliers, and how the stiffness grows in each, to a limit.
_MULTIPLIER_ROUNDS = 30
_STIFFNESS_GROWTH = 5.0
_MAX_STIFFNESS = 1e4


class Solution(NamedTuple):
    """Fitted coefficients, with the derivatives from `check`, which leave-one-out reuses."""

    #: (samples, coefficients)
    coef: Array
    #: (samples,)
    converged: Array
    local: Evaluation
    #: (samples, columns, columns)
    inverse_hessian: Array
    #: The columns that `inverse_hessian` is over: with a lasso, those that some fit uses.
    columns: Array | slice = slice(None)


def solve(
    solver: str, risk: Risk, start: Array, seed: int = 0, metric: Array | None = None
) -> Solution:
    """Run one of `SOLVERS` by name, and check the outcome. A lasso has a solver of its own.

    `metric`, a good guess at the inverse Hessian of a single risk, spares L-BFGS finding it.
    It is (1, coefficients, coefficients).
    """
    if solver == "lbfgs" and metric is not None:
        whitener = np.linalg.cholesky(metric[0])
        coef, local = _lbfgs_run(risk, start[0], whitener, risk.at(start), _QUICK_TARGET)
        solution = check(risk, coef[None], local)
        if solution.converged[0]:
            return solution
    if solver == "sgd":  # with a floor, the caller uses `minibatch.kiryo` instead
        return check(risk, sgd(risk, start, np.random.default_rng(seed)))
    minimise = {"lbfgs": lbfgs, "newton": newton}[solver] if risk.l1 is None else lasso
    if risk.floor is None:
        return check(risk, minimise(risk, start))
    return _method_of_multipliers(minimise, risk, start)


def refine(risk: Risk, start: Array) -> Solution:
    """Solve from a start that is near, by plain Newton steps, which need no values of the risk.

    If the steps do not keep shrinking, the safeguarded `newton` takes over. It also takes a risk
    that is not smooth, and one with no ridge, whose minimum may be at infinity.
    """
    smooth = risk.floor is None and risk.l1 is None and not risk.loss.no_newton
    if not smooth or not risk.penalty.any():
        return solve("newton", risk, start)
    coef = start
    fallback = start  # the last point from which the step was acceptable
    longest = np.full(len(start), _REFINE_FIRST_STEP)
    for _ in range(_REFINE_STEPS):
        local = risk.at(coef, value=False)
        inverse = np.linalg.inv(risk.hessian(local))
        step = (inverse @ local.gradient[..., None])[..., 0]
        length = np.abs(step).max(axis=1)
        if length.max() < _LAST_STEP:
            return Solution(coef - step, length < _LAST_STEP, local, inverse)
        shrinking = length < np.maximum(longest, _LAST_STEP)
        if not shrinking.all():
            break
        fallback = coef
        coef = coef - step
        longest = length
    return solve("newton", risk, fallback)


def check(risk: Risk, coef: Array, local: Evaluation | None = None) -> Solution:
    """Return the `Solution` at `coef`, with convergence judged from the risk's derivatives."""
    if local is None:
        local = risk.at(coef, value=False)
    if risk.l1 is not None:
        return _check_lasso(risk, coef, local)
    hessian = risk.hessian(local)
    inverse = np.linalg.inv(hessian)
    converged = np.abs(local.gradient).max(axis=1) < TOLERANCE
    if not risk.penalty.any() or not risk.penalty[:, 1:].all():
        # The gradient also vanishes on the way to infinity, where Newton's steps stay long,
        step = np.einsum("bij,bj->bi", inverse, local.gradient)
        converged &= np.abs(step).max(axis=1) < _MAX_RELATIVE_STEP * (1 + np.abs(coef).max(axis=1))
        # and along an aliased direction, where the Hessian is singular.
        eigenvalues = np.linalg.eigvalsh(hessian)
        largest = np.maximum(eigenvalues[:, -1], 1)
        converged &= eigenvalues[:, 0] > _MIN_RELATIVE_EIGENVALUE * largest
    return Solution(coef, converged, local, inverse)


def _check_lasso(risk: Risk, coef: Array, local: Evaluation) -> Solution:
    """Check a lasso fit by its subgradient, and invert each Hessian over its active columns."""
    local = local._replace(gradient=min_subgradient(risk, coef, local))
    converged = np.abs(local.gradient).max(axis=1) < TOLERANCE
    used = (coef != 0) | (risk.l1 == 0)
    used_by_any = used.any(axis=0)
    used_by_any[0] = True  # so that there is at least one column
    columns = np.flatnonzero(used_by_any)
    # To invert the batch at once, pad each fit's Hessian with the identity where it does not
    # use a column. The 0/1 mask then clears the padding from the inverse.
    both_used = used[:, columns, None] & used[:, None, columns]
    hessian = np.where(both_used, risk.hessian(local, 0.0, columns), np.eye(len(columns)))
    return Solution(coef, converged, local, np.linalg.inv(hessian) * both_used, columns)


def _method_of_multipliers(
    minimise: Callable[[Risk, Array], Array], risk: Risk, start: Array
) -> Solution:
    """Minimise a risk with a floor exactly, through a series of risks with the corner rounded."""
    coef = start.copy()
    active = np.arange(len(start))
    guess = np.ones(len(start)) if risk.multiplier is None else risk.multiplier.copy()
    growth = _STIFFNESS_GROWTH ** np.arange(_MULTIPLIER_ROUNDS)
    for stiffness in np.minimum(risk.stiffness * growth, _MAX_STIFFNESS):
        # 1. Minimise, with the corner rounded around the guess.
        rounded = replace(risk[active], multiplier=guess[active], stiffness=stiffness)
        coef[active] = minimise(rounded, coef[active])
        # 2. The multiplier at that minimum is the next guess.
        updated = np.asarray(rounded.at(coef[active]).multiplier)
        moving = np.abs(updated - guess[active]) > _TARGET * stiffness
        guess[active] = updated
        # 3. A fit whose guess was right is done.
        active = active[moving]
        if not active.size:
            break
    solution = check(replace(risk, multiplier=guess), coef)
    solution.converged[active] = False
    return solution


def newton(
    risk: Risk, start: Array, max_steps: int = _NEWTON_STEPS, last_step: float = _LAST_STEP
) -> Array:
    """Run damped Newton steps on the whole batch at once, retiring each fit as it finishes.

    There is no inner loop for a line search: each round tries one step per fit, so a fit that
    must backtrack holds up no other. The masks `accepted` and `tiny` act as 0/1 step lengths.
    """
    result = start.copy()
    active = np.arange(len(start))
    coef = start
    step = np.zeros_like(start)
    lowest = np.full(len(start), np.inf)
    for _ in range(max_steps):
        # 1. Take each fit's step unless it raises the risk.
        trial = risk.at(coef + step)
        accepted = trial.value <= lowest + _ROUNDING * np.abs(lowest)
        coef = coef + step * accepted[:, None]
        lowest = np.where(accepted, trial.value, lowest)

        # 2. Next try Newton's step from the new point, or less of the step that failed.
        step = step / _NEWTON_BACKTRACK
        if accepted.all():
            step = _newton_step(risk, trial)
        elif accepted.any():  # at a floor's corner most steps fail, and those need no Hessian
            step[accepted] = _newton_step(risk[accepted], trial.of(accepted))

        # 3. A fit is done if that step is tiny, and so is taken unchecked, or predicts no gain.
        tiny = accepted & (np.abs(step).max(axis=1) < last_step)
        result[active] = coef + step * tiny[:, None]
        squared_decrement = -(step * trial.gradient).sum(axis=1)
        done = tiny | (accepted & (squared_decrement < _TARGET**2))
        if done.all():
            break

        # 4. Go on with the others.
        if done.any():
            risk = risk[~done]
            active = active[~done]
            coef = coef[~done]
            step = step[~done]
            lowest = lowest[~done]
    return result


def _newton_step(risk: Risk, local: Evaluation) -> Array:
    hessian = risk.hessian(local, _damping(local))
    return -np.linalg.solve(hessian, local.gradient[..., None])[..., 0]


def _damping(local: Evaluation) -> Array:
    """Return an addition to the Hessian's diagonal that keeps steps finite where the risk is flat.

    It vanishes at the optimum, and so does not slow the last steps.
    """
    return np.minimum((local.gradient**2).sum(axis=1), 1.0)


def _whitener(risk: Risk, local: Evaluation) -> Array:
    """Return W such that a single risk at coef + W @ u has unit curvature in u.

    In these whitened coordinates a gradient step is a Newton step, so correlated columns do not
    slow L-BFGS or SGD.
    """
    values, vectors = np.linalg.eigh(risk.hessian(local, _damping(local))[0])
    return vectors / np.sqrt(np.maximum(values, _EIGENVALUE_FLOOR * values[-1]))


def lbfgs(risk: Risk, start: Array) -> Array:
    """Run L-BFGS on each fit, restarting in freshly whitened coordinates while the risk falls."""
    return np.stack([_lbfgs_single(risk[i : i + 1], coef) for i, coef in enumerate(start)])


def _lbfgs_single(risk: Risk, coef: Array) -> Array:
    local = risk.at(coef[None])
    for _ in range(_LBFGS_RUNS):
        before = local.value[0]
        coef, local = _lbfgs_run(risk, coef, _whitener(risk, local), local, _TARGET)
        improved = local.value[0] < before - _ROUNDING * abs(before)
        if not improved:
            break
    return coef


def _lbfgs_run(
    risk: Risk, origin: Array, whitener: Array, at_origin: Evaluation, target: float
) -> tuple[Array, Evaluation]:
    """Run L-BFGS once on a single risk. Return where it ends, and the risk there.

    It moves u, where coef = origin + decrement * whitener @ u. SciPy's first step has length 1,
    which these units make Newton's step. The objective is scaled to keep its unit curvature.
    """
    from scipy.optimize import minimize

    decrement = np.linalg.norm(at_origin.gradient[0] @ whitener)
    if decrement <= target:
        return origin, at_origin
    # Remember the last evaluation: that at either end of the run is usually known already.
    last_u = 0 * origin
    last_local = at_origin

    def coef_at(u: Array) -> Array:
        return origin + (decrement * whitener) @ u

    def risk_at(u: Array) -> Evaluation:
        nonlocal last_u, last_local
        if not np.array_equal(u, last_u):
            last_u = u.copy()
            last_local = risk.at(coef_at(u)[None])
        return last_local

    def objective(u: Array) -> tuple[float, Array]:
        local = risk_at(u)
        change = local.value[0] - at_origin.value[0]
        return change / decrement**2, local.gradient[0] @ whitener / decrement

    options = {
        "maxiter": _LBFGS_ITERATIONS,
        "maxls": _LBFGS_LINE_SEARCH,
        "ftol": 0.0,
        "gtol": target / decrement,
    }
    u = minimize(objective, 0 * origin, method="L-BFGS-B", jac=True, options=options).x
    return coef_at(u), risk_at(u)


def sgd(risk: Risk, start: Array, rng: np.random.Generator) -> Array:
    """Run mini-batch SGD with variance reduction (SVRG) on each fit.

    A mini-batch estimates only how the gradient has changed since the epoch began. So the noise
    dies away near the minimum, and SGD meets the same tolerance as the other solvers.
    """
    return np.stack([_sgd_single(risk[i : i + 1], coef, rng) for i, coef in enumerate(start)])


def _sgd_single(risk: Risk, coef: Array, rng: np.random.Generator) -> Array:
    x = risk.matrix.x
    loss = risk.loss[0]
    w_pos = risk.w_pos[0]
    w_neg = risk.w_neg[0]
    n_batches = int(np.clip(len(x) // _SGD_BATCH_ROWS, _SGD_MIN_BATCHES, _SGD_MAX_BATCHES))
    rate = 1 / n_batches  # an epoch then goes about as far as one Newton step
    local = risk.at(coef[None])
    for _ in range(_SGD_EPOCHS):
        # 1. Whiten, and stop if the full gradient has vanished.
        whitener = _whitener(risk, local)
        if np.abs(local.gradient[0] @ whitener).max() <= _TARGET:
            break
        inverse_hessian = whitener @ whitener.T

        # 2. One pass over the shuffled rows.
        trial = coef.copy()
        for rows in np.array_split(rng.permutation(len(x)), n_batches):
            score = risk.matrix.score(trial, rows)
            _, slope, _ = loss.weighted(score, w_pos[rows], w_neg[rows])
            change = (n_batches * (slope - local.slope[0, rows])) @ x[rows]
            gradient = local.gradient[0] + change + risk.penalty[0] * (trial - coef)
            trial -= (rate * inverse_hessian) @ gradient

        # 3. Keep the epoch and speed up; or, if it raised the risk, undo it and slow down.
        at_trial = risk.at(trial[None])
        if at_trial.value[0] <= local.value[0] + _ROUNDING * abs(local.value[0]):
            coef = trial
            local = at_trial
            rate = min(_SGD_RATE_GROWTH * rate, 2 / n_batches)
        else:
            rate /= 2
    return coef
