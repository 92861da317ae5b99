"""Mini-batches stratified by role, and Kiryo's nnPU algorithm for a linear score."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .._frame.sample import Array
from .risk import Risk
from .solvers import Solution, check, solve

#: Kiryo's algorithm keeps fluctuating, so it has converged if its risk is this near the minimum.
RISK_TOLERANCE = 1e-3

# The schedule, which is a tuned choice throughout.

#: The most cycles, and the epochs of the first. Each further cycle has twice the epochs, and
#: starts with a quarter of the batches.
_CYCLES = 5
_FIRST_EPOCHS = 200
#: The first cycle starts with this many batches an epoch, or with fewer if that is needed for each
#: to hold about this many rows of the smallest role.
_MAX_BATCHES = 16
_MIN_ROLE_ROWS = 16
#: The learning rate at the start of a cycle, in whitened coordinates.
_LEARNING_RATE = 0.3
#: The coordinates are whitened afresh after this many epochs.
_WHITEN_EVERY = 10
#: Added to each row's curvature in whitening, so that steps stay finite where the loss is flat.
_EXTRA_CURVATURE = 0.01


def batches(role: Array, count: int, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
    """Yield one epoch: each batch's rows, and the weights that scale them up to their roles.

    `role` is (rows,). A risk is made of means within roles, so every batch needs rows of each role:
    there are fewer than `count` batches if a role has fewer rows than that.
    """
    shuffled = [rng.permutation(np.flatnonzero(role == number)) for number in np.unique(role)]
    role_sizes = [len(rows) for rows in shuffled]
    count = max(1, min(count, *role_sizes))
    split_roles = [np.array_split(rows, count) for rows in shuffled]
    for parts in zip(*split_roles, strict=True):
        part_sizes = [len(part) for part in parts]
        factors = [whole / part for whole, part in zip(role_sizes, part_sizes, strict=True)]
        yield np.concatenate(parts), np.repeat(factors, part_sizes)


def kiryo(risk: Risk, start: Array, role: Array, gamma: float, seed: int) -> Solution:
    """Run Algorithm 1 of Kiryo et al. (2017) on one risk with a floor, in whitened coordinates.

    A batch whose negative part is under the floor steps to raise that part, at `gamma` times the
    rate. Noise in that test biases the outcome, so batches grow as the rate falls.

    `start` is (1, coefficients), and `role` is (rows,).
    """
    rng = np.random.default_rng(seed)
    first_batches = min(np.bincount(role).min() / _MIN_ROLE_ROWS, _MAX_BATCHES)
    coef = start
    for cycle in range(_CYCLES):
        # 1. Run a cycle, longer and less noisy than the last.
        epochs = _FIRST_EPOCHS * 2**cycle
        max_batches = first_batches / 4**cycle
        coef = _cycle(risk, coef[0].copy(), role, gamma, epochs, max_batches, rng)[None]
        # 2. Find the exact minimum nearby. It only judges the outcome, and does not replace it.
        minimum = solve("newton", risk, coef)
        excess = risk.exact(coef) - risk.exact(minimum.coef)
        converged = minimum.converged & (excess < RISK_TOLERANCE)
        if converged[0]:
            break
    solution = check(replace(risk, multiplier=minimum.local.multiplier), coef)
    return solution._replace(converged=converged)


def _cycle(
    risk: Risk,
    coef: Array,
    role: Array,
    gamma: float,
    epochs: int,
    max_batches: float,
    rng: np.random.Generator,
) -> Array:
    """Step `coef`, (coefficients,), in place, while the rate falls to 0 and the batches to one."""
    for epoch in range(epochs):
        remaining = 1 - epoch / epochs
        rate = _LEARNING_RATE * remaining
        if epoch % _WHITEN_EVERY == 0:
            preconditioner = _preconditioner(risk, coef)
        # The cube makes the batches grow well before the rate has run out.
        for rows, factor in batches(role, round(max_batches * remaining**3), rng):
            coef -= (rate * preconditioner) @ _batch_gradient(risk, coef, rows, factor, gamma)
    return coef


def _preconditioner(risk: Risk, coef: Array) -> Array:
    """Return an approximate inverse Hessian, with an upper bound for each row's curvature."""
    # For the sigmoid and logistic loss, |l''(g)| <= |l'(|g|)|.
    weight = np.abs(risk.w_pos) + np.abs(risk.w_neg)
    _, slope, _ = risk.loss(np.abs(risk.matrix.score(coef)))
    bound = weight * (np.abs(slope) + _EXTRA_CURVATURE)
    return np.linalg.pinv(risk.matrix.gram(bound)[0] + np.diag(risk.penalty[0]))


def _batch_gradient(risk: Risk, coef: Array, rows: Array, factor: Array, gamma: float) -> Array:
    """Return one batch's gradient. Under the floor, it is -`gamma` times the negative part's."""
    score = risk.matrix.score(coef, rows)
    x = risk.matrix.x[rows]
    w_pos = risk.w_pos[0, rows] * factor
    w_neg = risk.w_neg[0, rows] * factor
    _, pos_slope, _ = risk.loss(score)
    neg_value, neg_slope, _ = risk.loss(-score)
    gradient = -(w_neg * neg_slope) @ x
    if risk.floor is None or w_neg @ neg_value >= risk.floor:
        gradient += (w_pos * pos_slope) @ x + risk.penalty[0] * coef
    else:
        gradient *= -gamma
    return gradient
