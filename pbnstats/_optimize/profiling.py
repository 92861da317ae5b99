"""Profile a log-likelihood: maximise it under linear constraints, and find confidence limits.

Everything works on a batch of problems at once, such as both limits of every coefficient.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from .._frame.sample import Array
from .matrix import slices
from .risk import Risk

#: A maximisation ends when the predicted gain in log-likelihood is under this.
_GAIN = 1e-9
_MAX_STEPS = 500
#: A limit is found when the root of the likelihood-ratio statistic is this near its target.
_ROOT_TOLERANCE = 1e-4
_MAX_ROUNDS = 40
#: Until a limit is bracketed, the distance from the estimate grows by at most this factor a round.
_GROWTH = 3.0
#: The most entries, rows times problems, that are held at once.
_MAX_ENTRIES = 2**18


class Local(NamedTuple):
    """A negative log-likelihood and its derivatives, at a batch of coefficients."""

    #: (problems,) and (problems, coefficients).
    value: Array
    gradient: Array
    #: The inverse of an approximate Hessian: (problems or 1, coefficients, coefficients).
    inverse: Array
    #: (problems,): whether the information has full rank. No step may lose that.
    is_full_rank: Array | bool = True


class Objective(Protocol):
    """A negative log-likelihood, with any penalty."""

    @property
    def n_rows(self) -> int: ...
    def at(self, coef: Array) -> Local: ...


@dataclass(frozen=True)
class RiskObjective:
    """An `Objective` from one risk, weighted by counts. A fixed `inverse` saves its Hessians."""

    risk: Risk
    inverse: Array | None = None

    @property
    def n_rows(self) -> int:
        return len(self.risk.matrix.x)

    def at(self, coef: Array) -> Local:
        local = self.risk.at(coef)
        inverse = np.linalg.inv(self.risk.hessian(local)) if self.inverse is None else self.inverse
        return Local(local.value, local.gradient, inverse)


class Optimum(NamedTuple):
    """The constrained minimum of each problem: its coefficients and the objective's value."""

    coef: Array
    value: Array
    #: (problems, constraints): Lagrange multipliers, the value's derivatives in the constants.
    multipliers: Array
    #: (problems, constraints, coefficients): the coefficients' derivatives in the constants.
    tangents: Array


def optimum(objective: Objective, start: Array, fixed: Array, gain: float = _GAIN) -> Optimum:
    """Minimise from each `start`, (problems, coefficients), by Newton steps with backtracking.

    `fixed` is (problems, constraints, coefficients): combinations that keep their starting values.
    """
    size = _MAX_ENTRIES // max(objective.n_rows, start.shape[1] ** 2 // 16)
    parts = [_descend(objective, start[at], fixed[at], gain) for at in slices(len(start), size)]
    return Optimum(*(np.concatenate(each) for each in zip(*parts, strict=True)))


def _tangents(fixed: Array, inverse: Array) -> Array:
    """Return `Optimum.tangents` for a quadratic objective with this inverse Hessian."""
    solved = fixed @ inverse
    return np.linalg.pinv(solved @ fixed.swapaxes(1, 2)) @ solved


def _descend(objective: Objective, start: Array, fixed: Array, gain: float) -> Optimum:
    """Run `optimum` on one batch of problems."""
    best = Optimum(
        start.copy(), np.full(len(start), np.inf), np.zeros(fixed.shape[:2]), np.zeros(fixed.shape)
    )
    step = np.zeros_like(start)
    predicted_gain = np.full(len(start), np.inf)
    is_full_rank = np.zeros(len(start), dtype=bool)
    active = np.arange(len(start))
    for _ in range(_MAX_STEPS):
        trial = best.coef[active] + step[active]
        local = objective.at(trial)
        accepted = local.value <= best.value[active] + 1e-13 * np.abs(best.value[active])
        accepted &= np.isfinite(local.value) & (local.is_full_rank | ~is_full_rank[active])
        is_full_rank[active] |= accepted & local.is_full_rank

        # Newton's step, less its part along the constraints.
        tangents = _tangents(fixed[active], local.inverse)
        multipliers = (tangents @ local.gradient[..., None])[..., 0]
        free = local.gradient - (multipliers[:, None] @ fixed[active])[:, 0]
        newton = -(free[:, None] @ local.inverse)[:, 0]
        newton -= ((fixed[active] @ newton[..., None]).swapaxes(1, 2) @ tangents)[:, 0]

        moved = active[accepted]
        for kept, found in zip(best, (trial, local.value, multipliers, tangents), strict=True):
            kept[moved] = found[accepted]
        step[moved] = newton[accepted]
        predicted_gain[moved] = -(newton * free).sum(axis=1)[accepted] / 2
        step[active[~accepted]] /= 3
        predicted_gain[active[~accepted]] /= 3
        active = active[(predicted_gain[active] > gain) & np.isfinite(best.value[active])]
        if not active.size:
            break
    return best


@dataclass(frozen=True)
class ProfileLikelihood:
    """An objective with its minimum: the `estimate`, (coefficients,), and the `Local` there."""

    objective: Objective
    estimate: Array
    local: Local

    def statistics(self, combinations: Array, constants: Array) -> Array:
        """Return (tests,): the likelihood-ratio statistic of each set of constraints.

        `combinations` is (tests, constraints, coefficients), and `constants` (tests, constraints).
        """
        tangents = _tangents(combinations, self.local.inverse)
        gaps = constants - combinations @ self.estimate
        found = optimum(
            self.objective, self.estimate + (gaps[:, None] @ tangents)[:, 0], combinations
        )
        return 2 * np.maximum(found.value - self.local.value, 0)

    def distance_to_limit(self, combinations: Array, roots: Array) -> tuple[Array, Array]:
        """Return the distance to each combination's upper profile limit, and the coefficients.

        `combinations` is (problems, coefficients). At a limit, the root of the likelihood-ratio
        statistic equals its entry of `roots`. That root is nearly linear in the distance, so
        Newton's method is used, within a bracket.
        """
        solved = combinations @ self.local.inverse[0]
        variances = (solved * combinations).sum(axis=1)
        distance = roots * np.sqrt(variances)
        coef = self.estimate + solved * (distance / variances)[:, None]
        inside = np.zeros(len(roots))
        outside = np.full(len(roots), np.inf)
        active = np.arange(len(roots))
        for _ in range(_MAX_ROUNDS):
            found = optimum(self.objective, coef[active], combinations[active, None])
            root = np.sqrt(2 * np.maximum(found.value - self.local.value, 0))
            now = distance[active]
            gap = roots[active] - root
            inside[active] = np.where(gap > 0, now, inside[active])
            outside[active] = np.where(gap > 0, outside[active], now)
            low, high = inside[active], outside[active]
            with np.errstate(all="ignore"):  # a flat profile has no Newton step
                proposed = now + gap * root / found.multipliers[:, 0]
            usable = (proposed >= low) & (proposed <= np.minimum(high, _GROWTH * now))
            distance[active] = np.where(
                usable, proposed, np.minimum((low + high) / 2, _GROWTH * now)
            )
            coef[active] = found.coef + found.tangents[:, 0] * (distance[active] - now)[:, None]
            failed = active[~np.isfinite(found.value)]
            coef[failed] = self.estimate + (solved * (distance / variances)[:, None])[failed]
            done = (usable & (np.abs(gap) < _ROOT_TOLERANCE)) | (high - low < 1e-9 * now)
            active = active[~done]
            if not active.size:
                break
        distance[active] = outside[active]
        return distance, coef
