"""Scores of rows that a fit has not seen: for its false-negative rate, and for its risk."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from .._frame.sample import POSITIVE, Array, ReplicateWeights, shares
from .._io.record import Record
from .._methods.base import Method
from .._optimize.losses import Loss
from .._optimize.risk import floored, risk_parts
from .folds import leave_out

#: Scores closer than this are tied: no threshold is put between them.
TIED = 1e-6
#: Rates closer than this are equally near the one aimed at.
_SAME_RATE = 1e-10

#: Fits to the given counts, and returns the score of every row as (samples, rows).
Refit: TypeAlias = Callable[[ReplicateWeights], Array]


class HeldOut(NamedTuple):
    """Out-of-sample scores of positives, and how often each counts; both are (samples, scores)."""

    scores: Array
    counts: Array
    #: (scores,): the row that each is of; in the validation sample if there is one.
    rows: Array | None = None

    def fnr(self, shift: Array | float = 0.0) -> Array:
        """Return (samples,): the share of positives below the boundary, after adding `shift`."""
        missed = self.scores < -np.reshape(shift, (-1, 1))
        return np.einsum("ij,ij->i", self.counts, missed.astype(float)) / self.counts.sum(axis=1)

    def shifted(self, amount: float) -> HeldOut:
        return self._replace(scores=self.scores + amount)

    def record(self) -> Record:
        return Record("held out", scores=self.scores, counts=self.counts)

    @classmethod
    def from_record(cls, record: Record) -> HeldOut:
        scores = record.array("scores", (1, None), finite=False)
        counts = record.array("counts", scores.shape)
        record.require(bool(counts.sum() > 0), "counts", "is not positive")
        return cls(scores, counts)

    def shift_to(self, phi: Array) -> Array:
        """Return (samples,): the shift that brings the false-negative rate nearest `phi`.

        The boundary goes midway between two neighbouring scores, or just under the lowest;
        it stays put if it is between those two already. Of two equally near rates, the lower wins.
        """
        # 1. Sort the scores, those of rows that the sample lacks last. A cut lies under each.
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


def cross_fitted(refit: Refit, counts: ReplicateWeights, folds: Array) -> HeldOut:
    """Score each fold's positives by a fit without them. `folds` is from `fold_shares`."""
    scores = []
    times = []
    rows = []
    for fold in folds * (counts.role == POSITIVE):
        members = np.flatnonzero(fold)
        scores.append(refit(_outside(counts, fold))[:, members])
        times.append((counts.times * fold)[:, members])
        rows.append(members)
    return HeldOut(np.hstack(scores), np.hstack(times), np.hstack(rows))


def cross_validated_risk(
    refit: Refit,
    counts: ReplicateWeights,
    folds: Array,
    method: Method,
    loss: Loss,
    sigma: Array | None,
) -> Array:
    """Return (samples,): the method's held-out risk, each fold scored by a fit without it."""
    w_pos, w_neg = method.held_out_weights(counts, sigma)
    loss = method.loss(counts, loss)
    parts = np.zeros((2, len(counts)))
    for fold in folds:
        parts += risk_parts(loss, refit(_outside(counts, fold)), w_pos * fold, w_neg * fold)
    return floored(parts[0], parts[1], method.held_out_floor)


def _outside(counts: ReplicateWeights, fold: Array) -> ReplicateWeights:
    return counts.with_times(leave_out(counts.times, counts.times * fold, counts.role))
