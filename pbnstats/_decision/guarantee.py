"""A threshold whose false-negative rate is at most φ with a stated confidence.

Of n independent positives, the r-th lowest score has more than φ of the population below it with
probability at most P(Binomial(n, φ) < r), whatever the distribution of the scores. This is the
order-statistic bound of Neyman-Pearson classification (Tong, Feng and Li, 2018).
"""

from __future__ import annotations

import bisect
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from .._frame.sample import POSITIVE, Array, Sample
from .._io.record import Record
from .._model_selection.duplicates import DuplicateGroups
from .._optimize.matrix import Matrix

#: The threshold goes this far under a score, so that rounding cannot reject that row.
_CLEARANCE = 1e-9


class ValidationPositives(NamedTuple):
    """Validation positives that were not used in fitting: their sample and input variables."""

    sample: Sample
    inputs: Array


@dataclass(frozen=True)
class Guarantee:
    """A threshold at the `rank`-th lowest score of `n_positives` validation positives."""

    confidence: float
    rank: int
    n_positives: int
    #: The shift of the final score, and the validation false-negative rate after that shift.
    shift: float
    fnr: float
    #: How many validation positives appear to be duplicates of others.
    n_copies: int = 0

    @classmethod
    def fit(
        cls,
        positives: ValidationPositives,
        scores: Array,
        rounding: float,
        phi: float,
        confidence: float,
    ) -> Self:
        """Set the threshold from the positives' `scores`, (rows,), known to within `rounding`."""
        weights = positives.sample.freq_weights
        n_positives = round(weights.sum())
        rank = _highest_rank(n_positives, phi, confidence)
        shift = _shift_to_rank(scores, weights, rank) + rounding
        fnr = float(np.average(scores + shift < 0, weights=weights))
        levels = np.zeros(positives.inputs.shape[1])
        duplicates = DuplicateGroups.find(
            positives.sample, positives.inputs, levels, roles=[POSITIVE]
        )
        n_copies = 0 if duplicates is None else n_positives - round(duplicates.unique_weights.sum())
        return cls(confidence, rank, n_positives, shift, fnr, n_copies)

    @property
    def lowest_phi(self) -> float:
        """The lowest φ that this number of positives can guarantee."""
        return 1 - (1 - self.confidence) ** (1 / self.n_positives)

    def shifts(self, positives: Sample, gate_scores: Array, seed: int, draws: Array) -> Array:
        """Return the shift for each of the `draws` of coefficients, on resampled `positives`."""
        rng = np.random.default_rng([seed, 0, 1])  # a stream apart from the replicates' own
        matrix = Matrix(positives.x, positives.offset)
        shifts = []
        for coef in draws:
            scores = np.minimum(matrix.score(coef), gate_scores)
            counts = rng.multinomial(self.n_positives, positives.freq_weights / self.n_positives)
            shifts.append(_shift_to_rank(scores, counts, self.rank))
        return np.array(shifts)

    def record(self) -> Record:
        return Record(
            "guarantee",
            confidence=self.confidence,
            rank=self.rank,
            n_positives=self.n_positives,
            shift=self.shift,
            fnr=self.fnr,
            n_copies=self.n_copies,
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(
            confidence=record.number("confidence"),
            rank=record.whole("rank"),
            n_positives=record.whole("n_positives"),
            shift=record.number("shift"),
            fnr=record.number("fnr"),
            n_copies=record.added(record.whole, "n_copies") or 0,
        )


def _highest_rank(n: int, phi: float, confidence: float) -> int:
    """Return the highest rank that gives the guarantee."""
    from scipy.special import betainc

    def at_most(count: int) -> float:
        """Return P(Binomial(n, φ) ≤ count)."""
        return betainc(n - count, count + 1, 1 - phi)

    rank = bisect.bisect_right(range(n), 1 - confidence, key=at_most)
    if not rank:
        needed = int(np.ceil(np.log1p(-confidence) / np.log1p(-phi)))
        raise ValueError(
            f"A false-negative rate of at most {phi:.3g} with confidence {confidence:g} needs "
            f"{needed} validation positives, and there are {n}. Collect {needed - n} more, raise "
            "phi, or lower the confidence."
        )
    return rank


def _shift_to_rank(scores: Array, counts: Array, rank: int) -> float:
    """Return the shift that puts the threshold just under the score of that rank."""
    order = np.argsort(scores)
    row = order[np.searchsorted(np.cumsum(counts[order]), rank)]
    return float(_CLEARANCE - scores[row])
