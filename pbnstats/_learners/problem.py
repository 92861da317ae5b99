"""One method's risk on a batch of samples, and the ways to solve it and hold rows out."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._core.folds import fold_shares, leave_out
from .._core.losses import LOSSES
from .._core.matrix import Matrix
from .._core.minibatch import kiryo
from .._core.penalty import variances
from .._core.risk import Risk, floored, risk_parts
from .._core.sample import Array, Counts, Sample
from .._core.solvers import Solution, refine, solve
from .._methods.base import Along, Method
from .heldout import HeldOut, leave_one_out
from .settings import Settings

#: With more rows than this, a fit starts from that of a thinned sample.
_MANY = 50_000
#: Counts refitted at once: few enough to stay in the processor's cache.
BATCH = 2**16


class Views:
    """What every batch needs of a sample, worked out once."""

    def __init__(self, sample: Sample) -> None:
        self.sample, self.matrix = sample, Matrix(sample.x, sample.offset)

    @cached_property
    def positives(self) -> tuple[Array, Array | slice, Matrix]:
        """Their row numbers; the same as a slice, if they lie together; and their rows."""
        rows = np.flatnonzero(self.sample.positive)
        at = slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] < len(rows) else rows
        return rows, at, self.matrix[at]

    @cached_property
    def folds(self) -> Array:
        return fold_shares(self.sample.x, self.sample.role, self.sample.weights)

    @cached_property
    def _thinned(self) -> tuple[Array, Array, Matrix]:
        groups = [np.flatnonzero(self.sample.role == r) for r in range(len(self.sample.sizes))]
        kept = [group[:: max(len(group) // 8000, 1)] for group in groups]
        factors = [len(group) / len(part) for group, part in zip(groups, kept, strict=True)]
        rows = np.concatenate(kept)
        return rows, np.repeat(factors, list(map(len, kept))), self.matrix[rows]

    def rough(self, risk: Risk, start: Array) -> Solution | None:
        """Solve a large, smooth risk on some of its rows, if that is worth it and succeeds."""
        smooth = risk.floor is None and risk.l1 is None and not risk.loss.no_newton
        if len(self.sample.x) <= _MANY or not smooth:
            return None
        rows, factor, matrix = self._thinned
        w_pos, w_neg = risk.w_pos[:, rows] * factor, risk.w_neg[:, rows] * factor
        found = refine(replace(risk, matrix=matrix, w_pos=w_pos, w_neg=w_neg), start)
        return found if found.converged.all() and np.abs(found.coef).max() < 30 else None


@dataclass(frozen=True)
class Problem:
    """`counts` and `sigma` have a row per sample."""

    views: Views
    method: Method
    settings: Settings
    counts: Counts
    sigma: Array | None
    #: Whether the penalty follows each sample's own variances, which a large sample can spare.
    rescale: bool = True

    @cached_property
    def penalties(self) -> tuple[Array, Array | None]:
        """The ridge and any lasso, per sample and coefficient."""
        rows, alpha, lasso = self.counts.rows, self.settings.alpha, self.settings.l1_ratio
        size = 1 / rows.sum(axis=1, keepdims=True) if alpha is None else alpha
        spread = variances(self.views.sample, self.views.matrix, rows, self.rescale)
        return size * (1 - lasso) * spread, size * lasso * np.sqrt(spread) if lasso else None

    @cached_property
    def _weights(self) -> Along:
        return self.method.along(self.counts.rows, self.sigma)

    def risk(self, k: float, rows: Array | None = None) -> Risk:
        """Return the risk at `k`, on other row counts if given."""
        weights = self._weights(k) if rows is None else self.method.weights(rows, self.sigma, k)
        ridge, lasso = self.penalties
        return Risk(
            self.views.matrix, self.settings.loss, *weights, ridge, self.method.floor, lasso
        )

    def solve(self, risk: Risk, start: Array, solver: str, metric: Array | None = None) -> Solution:
        """Solve the risk of a single sample."""
        settings = self.settings
        if not risk.loss.convex:
            # Every solver starts in the same basin: that of the logistic fit. A floor keeps that
            # fit bounded where the weights are negative.
            logistic = replace(risk, loss=LOSSES["logistic"], floor=self.method.held_out_floor)
            start = solve("newton", logistic, 0 * start).coef
        if solver == "sgd" and risk.floor is not None:
            return kiryo(risk, start, self.views.sample.role, settings.gamma, settings.seed)
        return solve(solver, risk, start, settings.seed, metric)

    def held_out(self, fit: Solution, k: float) -> HeldOut:
        """Score positives out of sample."""
        sample, counts = self.views.sample, self.counts
        if (more := sample.validation) is not None:
            scores = Matrix(more.x, more.offset).score(fit.coef)
            return HeldOut(scores, counts.validation, np.arange(len(more.x)))
        if not cross_fits(self.method, self.settings):
            rows, at, matrix = self.views.positives
            return HeldOut(leave_one_out(matrix, at, fit, counts), counts.rows[:, at], rows)
        found = []
        for share in self.views.folds * sample.positive:
            rows = np.flatnonzero(share)
            scores = self._refit(fit.coef, share, k)
            found.append((scores[:, rows], (counts.rows * share)[:, rows], rows))
        return HeldOut(*map(np.hstack, zip(*found, strict=True)))

    def held_out_risk(self, coef: Array, k: float) -> Array:
        """Return the cross-validated risk."""
        w_pos, w_neg = self.method.held_out_weights(self.counts.rows, self.sigma)
        total = np.zeros((2, len(coef)))
        for share in self.views.folds:
            score = self._refit(coef, share, k)
            total += risk_parts(self.settings.loss, score, w_pos * share, w_neg * share)
        return floored(total[0], total[1], self.method.held_out_floor)

    def _refit(self, coef: Array, out: Array, k: float) -> Array:
        """Return the scores of all rows after refitting without the share `out` of each."""
        rows = self.counts.rows
        risk = self.risk(k, leave_out(rows, rows * out, self.views.sample.role))
        return self.views.matrix.score(refine(risk, coef).coef)


def cross_fits(method: Method, settings: Settings) -> bool:
    """Return whether the risk is too rough for leaving out by one Newton step."""
    return settings.loss.no_newton is not None or method.held_out_floor is not None
