"""Mini-batches that hold each group in proportion, and Kiryo's algorithm for a linear score."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .risk import Risk
from .sample import Array
from .solvers import Solution, check, solve

#: The epochs of the first cycle; each further one is twice as long.
_EPOCHS, _CYCLES = 200, 5
#: Kiryo's algorithm never comes to rest; it has converged if its risk is this near the minimum.
RISK_TOLERANCE = 1e-3


def batches(role: Array, count: int, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
    """Yield one epoch: each batch's rows, and the factors that scale them up to their groups."""
    groups = [rng.permutation(np.flatnonzero(role == value)) for value in np.unique(role)]
    count = max(1, min(count, *map(len, groups)))
    for parts in zip(*(np.array_split(group, count) for group in groups), strict=True):
        factors = [len(group) / len(part) for group, part in zip(groups, parts, strict=True)]
        yield np.concatenate(parts), np.repeat(factors, list(map(len, parts)))


def kiryo(risk: Risk, start: Array, role: Array, gamma: float, seed: int) -> Solution:
    """Run Algorithm 1 of Kiryo et al. (2017) on one risk with a floor, in whitened coordinates.

    A batch whose negative part is under the floor steps to raise that part, at `gamma` times the
    rate. Noise in that test biases the outcome, so batches grow as the rate falls.
    """
    rng, coef = np.random.default_rng(seed), start
    for cycle in range(_CYCLES):
        most = min(np.bincount(role).min() / 16, 16) / 4**cycle
        coef = _cycle(risk, coef[0].copy(), role, gamma, _EPOCHS * 2**cycle, most, rng)[None]
        nearest = solve("newton", risk, coef)
        rested = nearest.converged & (risk.exact(coef) - risk.exact(nearest.coef) < RISK_TOLERANCE)
        if rested[0]:
            break
    found = check(replace(risk, multiplier=nearest.local.multiplier), coef)
    return found._replace(converged=rested)


def _cycle(
    risk: Risk,
    coef: Array,
    role: Array,
    gamma: float,
    epochs: int,
    most: float,
    rng: np.random.Generator,
) -> Array:
    """Take steps while the rate, and the number of batches from its `most`, fall to nothing."""
    x = risk.matrix.x
    for epoch in range(epochs):
        left = 1 - epoch / epochs
        if epoch % 10 == 0:
            # The slope bounds the sigmoid and logistic loss's curvature, and keeps its sign.
            size = np.abs(risk.w_pos) + np.abs(risk.w_neg)
            bound = size * (np.abs(risk.loss(np.abs(risk.matrix.score(coef)))[1]) + 0.01)
            metric = np.linalg.pinv(risk.matrix.gram(bound)[0] + np.diag(risk.penalty[0]))
        for rows, factor in batches(role, round(most * left**3), rng):
            score = risk.matrix.score(coef, rows)
            up, down = risk.loss(score), risk.loss(-score)
            w_pos, w_neg = risk.w_pos[0, rows] * factor, risk.w_neg[0, rows] * factor
            gradient = -(w_neg * down[1]) @ x[rows]
            if risk.floor is None or w_neg @ down[0] >= risk.floor:
                gradient += (w_pos * up[1]) @ x[rows] + risk.penalty[0] * coef
            else:
                gradient *= -gamma
            coef -= 0.3 * left * metric @ gradient
    return coef
