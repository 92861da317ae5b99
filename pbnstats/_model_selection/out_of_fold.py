"""Held-out scores, and the false-negative rate and cross-validated risk that they give."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._frame.sample import POSITIVE, Array, ReplicateWeights, shares
from .._io.record import Record
from .._methods.base import Method
from .._optimize.losses import Loss
from .._optimize.risk import floored, risk_parts
from .folds import CrossFitResult

#: Scores closer than this are tied: no threshold is put between them.
TIED = 1e-6
#: False-negative rates closer than this are equally near the target.
_SAME_RATE = 1e-10


class HeldOutScores(NamedTuple):
    """Out-of-sample scores of positives, and their weights; both are (samples, scores)."""

    scores: Array
    counts: Array
    #: (scores,): the index of each score's row, in the validation sample if there is one.
    rows: Array | None = None

    def fnr(self, shift: Array | float = 0.0) -> Array:
        """Return (samples,): the false-negative rate after adding `shift` to the scores."""
        missed = self.scores < -np.reshape(shift, (-1, 1))
        return np.einsum("ij,ij->i", self.counts, missed.astype(float)) / self.counts.sum(axis=1)

    def shifted(self, amount: float) -> HeldOutScores:
        return self._replace(scores=self.scores + amount)

    def record(self) -> Record:
        return Record("held out", scores=self.scores, counts=self.counts)

    @classmethod
    def from_record(cls, record: Record) -> HeldOutScores:
        scores = record.array("scores", (1, None), finite=False)
        counts = record.array("counts", scores.shape)
        record.require(bool(counts.sum() > 0), "counts", "is not positive")
        return cls(scores, counts)

    def shift_to(self, phi: Array) -> Array:
        """Return (samples,): the shift that brings the false-negative rate nearest `phi`.

        The boundary goes midway between two neighbouring scores, or just under the lowest. The
        shift is 0 if the boundary is already between those two. Of two equally near rates, the
        lower is taken.
        """
        # 1. Sort the scores, with rows of weight 0 last. A possible cut lies under each score.
        present = np.where(self.counts > 0, self.scores, np.finfo(float).max)
        order = np.argsort(present, axis=1)
        above = np.take_along_axis(present, order, axis=1)
        below = np.column_stack([above[:, 0] - 2 * TIED, above[:, :-1]])

        # 2. Find how far each cut's rate is from φ. The lowest cut is always possible.
        share = np.take_along_axis(shares(self.counts), order, axis=1)
        distance = np.abs(np.cumsum(share, axis=1) - share - phi[:, None])
        impossible = (above - below < TIED) | (share == 0)
        impossible[:, 0] = False
        distance[impossible] = np.inf

        # 3. Take the lowest of the nearest cuts.
        cut = np.argmax(distance <= distance.min(axis=1, keepdims=True) + _SAME_RATE, axis=1)
        each = np.arange(len(cut))
        low = below[each, cut]
        high = above[each, cut]
        return np.where((low < 0) & (high >= 0), 0.0, -(low + high) / 2)


def held_out_positives(scores: CrossFitResult, counts: ReplicateWeights) -> HeldOutScores:
    """Select the positives from all rows' out-of-fold `scores`, which are (samples, entries)."""
    is_positive = counts.role[scores.rows] == POSITIVE
    rows = scores.rows[is_positive]
    weights = counts.times[:, rows] * scores.shares[is_positive]
    return HeldOutScores(np.atleast_2d(scores.scores)[:, is_positive], weights, rows)


def held_out_risk(
    scores: CrossFitResult,
    counts: ReplicateWeights,
    method: Method,
    loss: Loss,
    sigma: Array | None,
) -> Array:
    """Return (samples,): the cross-validated risk, from every row's out-of-fold `scores`."""
    w_pos, w_neg = (
        w[:, scores.rows] * scores.shares for w in method.held_out_weights(counts, sigma)
    )
    parts = risk_parts(method.loss(counts, loss), scores.scores, w_pos, w_neg)
    return floored(*parts, method.held_out_floor)
