"""Solvers: plain functions from a batch of risks and starting points to coefficients."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .lasso import lasso, steepest
from .risk import Evaluation, Risk
from .sample import Array

SOLVERS = ("lbfgs", "sgd", "newton")
#: A fit has converged when no entry of its gradient, on standardised columns, is above this.
TOLERANCE = 1e-6
#: Solvers go on until the Newton decrement, a scale-free size of the gradient, is below this.
_TARGET = 1e-9
#: Convergence is quadratic, so a Newton step this short needs no look at its outcome.
_LAST_STEP = 1e-5
#: Changes in the risk below this fraction of it are rounding error.
_NOISE = 1e-14


class Solution(NamedTuple):
    """Coefficients, and what was found on checking them."""

    coef: Array
    converged: Array
    local: Evaluation
    inverse_hessian: Array
    #: The columns that `inverse_hessian` is over: with a lasso, those that some fit uses.
    columns: Array | slice = slice(None)


def check(risk: Risk, coef: Array, local: Evaluation | None = None) -> Solution:
    """Judge convergence from the risk at `coef`, whatever the solver claimed."""
    local = local or risk.at(coef, value=False)
    if risk.l1 is not None:
        return _check_lasso(risk, coef, local._replace(gradient=steepest(risk, coef, local)))
    hessian = risk.hessian(local)
    inverse = np.linalg.inv(hessian)
    converged = np.abs(local.gradient).max(axis=1) < TOLERANCE
    if not risk.penalty.any():
        # The gradient also vanishes on the way to infinity, and along an aliased direction.
        step = np.einsum("bij,bj->bi", inverse, local.gradient)
        converged &= np.abs(step).max(axis=1) < 1e-4 * (1 + np.abs(coef).max(axis=1))
        spectrum = np.linalg.eigvalsh(hessian)
        converged &= spectrum[:, 0] > 1e-13 * np.maximum(spectrum[:, -1], 1)
    return Solution(coef, converged, local, inverse)


def _check_lasso(risk: Risk, coef: Array, local: Evaluation) -> Solution:
    used = (coef != 0) | (risk.l1 == 0)
    columns = np.flatnonzero(used.any(axis=0) | (np.arange(coef.shape[1]) == 0))
    both = used[:, columns, None] & used[:, None, columns]
    hessian = np.where(both, risk.hessian(local, 0.0, columns), np.eye(len(columns)))
    converged = np.abs(local.gradient).max(axis=1) < TOLERANCE
    return Solution(coef, converged, local, np.linalg.inv(hessian) * both, columns)


def refine(risk: Risk, start: Array) -> Solution:
    """Solve from a start that is near. Plain Newton steps need no values of the risk."""
    if risk.floor is not None or risk.l1 is not None or risk.loss.no_newton:
        return solve("newton", risk, start)
    coef, longest = start, np.full(len(start), 10.0)
    for _ in range(8 * risk.penalty.any()):
        local = risk.at(coef, value=False)
        inverse = np.linalg.inv(risk.hessian(local))
        step = (inverse @ local.gradient[..., None])[..., 0]
        size = np.abs(step).max(axis=1)
        if size.max() < _LAST_STEP:
            return Solution(coef - step, size < _LAST_STEP, local, inverse)
        if not (size < np.maximum(longest, _LAST_STEP)).all():
            break
        start, coef, longest = coef, coef - step, size
    return solve("newton", risk, start)


def newton(risk: Risk, start: Array) -> Array:
    """Run damped Newton steps on the whole batch at once, retiring each fit as it finishes."""
    result, active = start.copy(), np.arange(len(start))
    coef, step = start, np.zeros_like(start)
    best = np.full(len(start), np.inf)
    for _ in range(300):
        local = risk.at(coef + step)
        better = local.value <= best + _NOISE * np.abs(best)
        coef = coef + step * better[:, None]
        best = np.where(better, local.value, best)
        hessian = risk.hessian(local, _damping(local))
        proposal = -np.linalg.solve(hessian, local.gradient[..., None])[..., 0]
        step = np.where(better[:, None], proposal, step / 3)
        done = better & (np.abs(step).max(axis=1) < _LAST_STEP)
        result[active] = coef + step * done[:, None]
        done |= better & (-(step * local.gradient).sum(axis=1) < _TARGET**2)
        if done.all():
            break
        if done.any():
            risk, active = risk[~done], active[~done]
            coef, step, best = coef[~done], step[~done], best[~done]
    return result


def lbfgs(risk: Risk, start: Array) -> Array:
    """Run L-BFGS on each fit, restarting it in freshly whitened coordinates until it rests."""
    return np.stack([_lbfgs(risk[b : b + 1], coef) for b, coef in enumerate(start)])


def sgd(risk: Risk, start: Array, rng: np.random.Generator) -> Array:
    """Run mini-batch SGD with variance reduction (SVRG) on each fit.

    Steps are taken in whitened coordinates. The learning rate halves after an epoch that
    raised the risk, which is undone, and grows after one that lowered it.
    """
    return np.stack([_sgd(risk[b : b + 1], coef, rng) for b, coef in enumerate(start)])


def solve(
    solver: str, risk: Risk, start: Array, seed: int = 0, metric: Array | None = None
) -> Solution:
    """Run one of `SOLVERS` by name, and check the outcome.

    `metric`, a good guess at the inverse Hessian of a single risk, spares L-BFGS finding it.
    """
    if solver == "lbfgs" and metric is not None:
        near, local = _descend(risk, start[0], np.linalg.cholesky(metric[0]), risk.at(start), 2e-7)
        found = check(risk, near[None], local)
        if found.converged[0]:
            return found
    if solver == "sgd":  # a risk with a floor has its own mini-batch algorithm
        return check(risk, sgd(risk, start, np.random.default_rng(seed)))
    minimise = {"lbfgs": lbfgs, "newton": newton}[solver] if risk.l1 is None else lasso
    if risk.floor is None:
        return check(risk, minimise(risk, start))

    # The method of multipliers: minimise, update each guess, and stiffen the corner.
    coef, active = start.copy(), np.arange(len(start))
    guess = np.ones(len(start)) if risk.multiplier is None else risk.multiplier.copy()
    for stiffness in np.minimum(risk.stiffness * 5.0 ** np.arange(30), 1e4):
        part = replace(risk[active], multiplier=guess[active], stiffness=stiffness)
        coef[active] = minimise(part, coef[active])
        updated = np.asarray(part.at(coef[active]).multiplier)
        moving = np.abs(updated - guess[active]) > _TARGET * stiffness
        guess[active] = updated
        active = active[moving]
        if not active.size:
            break
    found = check(replace(risk, multiplier=guess), coef)
    found.converged[active] = False
    return found


def _damping(local: Evaluation) -> Array:
    """Keep steps finite where the risk is flat; vanishes at the optimum."""
    return np.minimum((local.gradient**2).sum(axis=1), 1.0)


def _whitener(risk: Risk, local: Evaluation) -> Array:
    """Return W such that the risk of coef + W @ u has unit curvature in u."""
    values, vectors = np.linalg.eigh(risk.hessian(local, _damping(local))[0])
    return vectors / np.sqrt(np.maximum(values, 1e-15 * values[-1]))


def _lbfgs(risk: Risk, coef: Array) -> Array:
    local = risk.at(coef[None])
    for _ in range(50):
        before = local.value[0]
        coef, local = _descend(risk, coef, _whitener(risk, local), local, _TARGET)
        if not local.value[0] < before - _NOISE * abs(before):
            break
    return coef


def _descend(
    risk: Risk, origin: Array, basis: Array, first: Evaluation, target: float
) -> tuple[Array, Evaluation]:
    """Run L-BFGS once from `origin`, where the risk is `first`. Also return the risk at its end."""
    from scipy.optimize import minimize

    size, last = np.linalg.norm(first.gradient[0] @ basis), (0 * origin, first)
    if size <= target:
        return origin, first

    def at(u: Array) -> Evaluation:
        nonlocal last
        if not np.array_equal(u, last[0]):
            last = u.copy(), risk.at((origin + size * basis @ u)[None])
        return last[1]

    def objective(u: Array) -> tuple[float, Array]:
        # Its first step has length 1, which these units make Newton's step.
        return (at(u).value[0] - first.value[0]) / size**2, at(u).gradient[0] @ basis / size

    options = {"maxiter": 30, "maxls": 20, "ftol": 0.0, "gtol": target / size}
    u = minimize(objective, 0 * origin, method="L-BFGS-B", jac=True, options=options).x
    return origin + size * basis @ u, at(u)


def _sgd(risk: Risk, coef: Array, rng: np.random.Generator) -> Array:
    x, w_pos, w_neg = risk.matrix.x, risk.w_pos[0], risk.w_neg[0]
    n_batches = int(np.clip(len(x) // 32, 2, 64))
    rate = 1 / n_batches
    local = risk.at(coef[None])
    for _ in range(1000):
        basis = _whitener(risk, local)
        if np.abs(local.gradient[0] @ basis).max() <= _TARGET:
            break
        metric, trial = basis @ basis.T, coef.copy()
        for rows in np.array_split(rng.permutation(len(x)), n_batches):
            batch = x[rows]
            slope = risk.loss.weighted(risk.matrix.score(trial, rows), w_pos[rows], w_neg[rows])[1]
            change = n_batches * (slope - local.slope[0, rows]) @ batch
            gradient = local.gradient[0] + change + risk.penalty[0] * (trial - coef)
            trial -= rate * metric @ gradient
        after = risk.at(trial[None])
        if after.value[0] <= local.value[0] + _NOISE * abs(local.value[0]):
            coef, local, rate = trial, after, min(1.5 * rate, 2 / n_batches)
        else:
            rate /= 2
    return coef
