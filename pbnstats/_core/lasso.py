"""The lasso's solver: Newton steps on the coefficients that are not zero, or should not be."""

from __future__ import annotations

import numpy as np

from .risk import Evaluation, Risk
from .sample import Array


def steepest(risk: Risk, coef: Array, local: Evaluation) -> Array:
    """Return the least subgradient of the risk with its lasso; zero at the minimum."""
    assert risk.l1 is not None
    at_zero = np.sign(local.gradient) * np.maximum(np.abs(local.gradient) - risk.l1, 0)
    return np.where(coef == 0, at_zero, local.gradient + risk.l1 * np.sign(coef))


def lasso(risk: Risk, start: Array) -> Array:
    """Minimise each of a batch of risks."""
    return np.stack([_lasso(risk[b : b + 1], coef) for b, coef in enumerate(start)])


def _lasso(risk: Risk, coef: Array) -> Array:
    assert risk.l1 is not None
    l1, local = risk.l1[0], risk.at(coef[None])
    for _ in range(500):
        gradient = steepest(risk, coef[None], local)[0]
        if np.abs(gradient).max() < 1e-9:
            break
        step, before = _step(risk, coef, local, gradient), local.value[0] + l1 @ np.abs(coef)
        # A coefficient that would cross zero stops there. If that fails, go to the first crossing.
        crosses = (l1 > 0) & (coef * (coef + step) < 0)
        first = np.min(-coef[crosses] / step[crosses], initial=1.0) * (1 + 1e-12)
        for length in [*(t for t in (1, 0.3) if t > first), *first * 0.3 ** np.arange(25)]:
            trial = coef + length * step
            trial[(l1 > 0) & (coef * trial < 0)] = 0.0
            after = risk.at(trial[None])
            if after.value[0] + l1 @ np.abs(trial) <= before + 1e-14 * abs(before):
                break
        else:
            break
        coef, local = trial, after
    return coef


def _step(risk: Risk, coef: Array, local: Evaluation, gradient: Array) -> Array:
    """Return Newton's step, with the zeros that most want to move let in."""
    assert risk.l1 is not None
    free = (coef != 0) | (risk.l1[0] == 0)
    wanting = np.flatnonzero(~free & (gradient != 0))
    entering = wanting[np.argsort(-np.abs(gradient[wanting]))[: 5 + free.sum() // 2]]
    columns = np.append(np.flatnonzero(free), entering)
    hessian = risk.hessian(local, min(float(gradient @ gradient), 1.0), columns)[0]
    while True:
        step = -np.linalg.solve(hessian, gradient[columns])
        keep = free[columns] | (step * gradient[columns] < 0)
        if keep.all():
            return np.bincount(columns, step, len(coef))
        columns, hessian = columns[keep], hessian[np.ix_(keep, keep)]
