"""The PU likelihood of one row, as a loss of its score."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .losses import MAX_EXPONENT, Derivatives, Loss
from .sample import Array

#: A score that leaves no doubt, and a difference in log-likelihood that is significant at 5%.
_CERTAIN = 40.0
_BEYOND_CHANCE = 1.92


@dataclass(frozen=True, eq=False)
class Likelihood(Loss):
    """Minus the log of the chance that a row, of P and U pooled, is or is not a labelled one.

    Let f = expit(g) be the row's probability of being positive. In a single sample it is labelled
    with the chance c f, where c = n_P / (n π). In a case-control sample it is labelled with the
    odds r f, where r = n_P / (π n_U) (Lancaster and Imbens 1996; Ward et al. 2009). Both are

        c p, where p = expit(g + shift),

    the second with c = r / (1 + r) and a shift of log(1 + r). So `w_pos` is a row's weight as a
    labelled positive, `w_neg` its weight as an unlabeled row, and neither is ever negative.

    Below, q = (1 - c) p / (1 - c p) is the chance that an unlabeled row is positive.
    """

    name = "likelihood"
    convex = False

    #: c and the shift, which the groups' sizes set: (samples, 1), or whatever fits the scores.
    ceiling: Array
    shift: Array

    @classmethod
    def of(cls, positives: Array, unlabeled: Array, prior: Array | float, single: bool) -> Self:
        """Return it for these weights of P and of U, on one scale. Rows are the last axis."""
        n_p = positives.sum(axis=-1, keepdims=True)
        n_u = unlabeled.sum(axis=-1, keepdims=True)
        if single:
            # By chance, more rows can be labelled than the prior allows. All positives then are.
            ceiling = np.minimum(n_p / ((n_p + n_u) * prior), 1.0)
            return cls(ceiling, np.zeros_like(ceiling))
        ratio = n_p / (prior * n_u)
        return cls(ratio / (1 + ratio), np.log1p(ratio))

    def __getitem__(self, which: Array | slice | int) -> Self:
        return replace(self, ceiling=self.ceiling[which], shift=self.shift[which])

    def values(self, score: Array) -> tuple[Array, Array]:
        odds = self._odds(score)
        labelled = np.logaddexp(0, -score - self.shift) - np.log(self.ceiling)
        return labelled, np.log1p(self.ceiling * odds / (1 + (1 - self.ceiling) * odds))

    def weighted(self, score: Array, w_pos: Array, w_neg: Array) -> Derivatives:
        labelled, unlabeled = self.values(score)
        return w_pos * labelled + w_neg * unlabeled, *self.derivatives(score, w_pos, w_neg)

    def derivatives(self, score: Array, w_pos: Array, w_neg: Array) -> tuple[Array, Array]:
        p, not_p, not_q = self.chances(score)
        pull_up = w_pos * not_p
        push_down = w_neg * self.ceiling * p * not_q  # p - q, without the cancellation
        return push_down - pull_up, pull_up * p + push_down * (not_q - p)

    def information(self, score: Array, w_pos: Array, w_neg: Array) -> Array:
        p, not_p, not_q = self.chances(score)
        return (w_pos + w_neg) * self.ceiling * p * not_p * not_q

    def chances(self, score: Array) -> tuple[Array, Array, Array]:
        """Return p, 1 - p and 1 - q, each accurate in its tail."""
        odds = self._odds(score)
        not_p = 1 / (1 + odds)
        return odds * not_p, not_p, 1 / (1 + (1 - self.ceiling) * odds)

    def rules_out_separation(self, score: Array, w_pos: Array, w_neg: Array, n: float) -> bool:
        """Return whether one sample's fit beats, beyond chance, the limit of ever steeper ones.

        In that limit the rows from the lowest positive up are certainly positive, and the others
        certainly negative. Separated classes need not drive a fit there, as they would a logistic
        regression: it can rest at a finite slope, by following the noise among the positives.
        The weights are shares of `n` observations.
        """
        certain = np.where(score >= score[w_pos > 0].min(), _CERTAIN, -_CERTAIN)
        limit, fitted = (self.weighted(each, w_pos, w_neg)[0].sum() for each in (certain, score))
        return bool(n * (limit - fitted) > _BEYOND_CHANCE)

    def _odds(self, score: Array) -> Array:
        return np.exp(np.minimum(score + self.shift, MAX_EXPONENT))
