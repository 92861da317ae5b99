"""A threshold whose false-negative rate is at most φ with a stated confidence.

Of n independent positives, the r-th lowest score has more than φ of the population below it with
probability at most P(Binomial(n, φ) < r), whatever the distribution of the scores.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._core.matrix import Matrix
from .._core.sample import Array, Sample


@dataclass(frozen=True)
class Guarantee:
    """`held` are positives that had no part in the rule; `margin` is the gate's for each."""

    confidence: float
    rank: int
    held: Sample
    margin: Array
    #: What is added to the final score, and the share of `held` that is then rejected.
    shift: float
    fnr: float

    @classmethod
    def of(
        cls, held: Sample, boundary: Array, margin: Array, phi: float, confidence: float
    ) -> Guarantee:
        rank, scores = _rank(held.sizes[0], phi, confidence), np.minimum(boundary, margin)
        shift = _shift_to_rank(scores, held.weights, rank)
        fnr = float(np.average(scores + shift < 0, weights=held.weights))
        return cls(confidence, rank, held, margin, shift, fnr)

    def shifts(self, draws: Array, seed: int) -> Array:
        """Return the shift for each row of coefficients, on a resample of the held positives."""
        rng, n = np.random.default_rng([seed, 0, 1]), self.held.sizes[0]
        matrix, found = Matrix(self.held.x, self.held.offset), []
        for coef in draws:
            scores = np.minimum(matrix.score(coef), self.margin)
            found.append(
                _shift_to_rank(scores, rng.multinomial(n, self.held.weights / n), self.rank)
            )
        return np.array(found)


def _rank(n: int, phi: float, confidence: float) -> int:
    """Return the highest rank that gives the guarantee."""
    from scipy.special import bdtr

    found = int((bdtr(np.arange(n), n, phi) <= 1 - confidence).sum())
    if not found:
        needed = int(np.ceil(np.log1p(-confidence) / np.log1p(-phi)))
        raise ValueError(
            f"A false-negative rate of at most {phi:.3g} with confidence {confidence:g} needs "
            f"{needed} validation positives, and there are {n}. Collect {needed - n} more, raise "
            "phi, or lower the confidence."
        )
    return found


def _shift_to_rank(scores: Array, counts: Array, rank: int) -> float:
    """Return the shift that puts the threshold just under the score of that rank."""
    order = np.argsort(scores)
    return float(1e-9 - scores[order[np.searchsorted(np.cumsum(counts[order]), rank)]])
