"""What out-of-fold scores of P and U say of a rule's accuracy, and of the prior."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..._core.record import Record
from ..._core.sample import OTHER, POSITIVE, Array, shares
from .folded import Folded

#: With fewer unlabeled rows, or fewer positives, the link is too noisy; see docs/learners.md.
FEWEST_UNLABELED = 100
FEWEST_POSITIVES = 20
#: The prior is contradicted only by this many standard errors.
_ERRORS = 3.0
#: Bins of the highest scores, by the share of the positives that they hold.
_TOP_HALF = 0.5
_MOST = 0.9
_BINS = (_TOP_HALF, 0.7, _MOST)
#: A prior is called too high if the rows allow at most this share of it; and too low if they show
#: this much more, or twice as much.
_TOO_HIGH = 0.95
_TOO_LOW = 0.1
#: Where classes overlap, the top half's ratio is over the prior, but by less than this many times
#: its rise in the next bin.
_OVERLAP = 1.5


class _Bin(NamedTuple):
    """The shares of P and of U that a range of scores holds, and the sizes of those groups."""

    positives: float
    unlabeled: float
    n_positives: float
    n_unlabeled: float

    @property
    def ratio(self) -> float:
        """The share of positives in U, if the bin holds only positives; otherwise more."""
        return self.unlabeled / self.positives

    def errors_over(self, share: float) -> float:
        """Return by how many standard errors U has more rows here than that share would give."""
        expected = min(share * self.positives, 1.0)
        variance = expected * (1 - expected) / self.n_unlabeled
        variance += share**2 * self.positives * (1 - self.positives) / self.n_positives
        return (self.unlabeled - expected) / np.sqrt(variance + self.n_unlabeled**-2)


@dataclass(frozen=True)
class Evidence:
    accuracy: float
    error: float
    #: The prior that the rows point to, if they contradict the one that was used.
    other_prior: float | None
    prior: float
    n_positives: int
    n_unlabeled: int

    @classmethod
    def of(cls, folded: Folded, score: Array, prior: float, single: bool) -> Self:
        """`score` is (places,)."""
        positives, unlabeled = map(folded.places.times_in, (POSITIVE, OTHER))
        sizes = np.array([positives.sum(), unlabeled.sum()])
        n_p, n_u = sizes / folded.inflation
        # In a single sample, U is what is left when this share of the population is labelled.
        labelled = sizes[0] / sizes.sum() if single else 0.0
        hidden = max(prior - labelled, 0) / (1 - labelled)

        def top(lowest: float) -> _Bin:
            inside = score >= lowest
            of_p, of_u = shares(np.array([positives, unlabeled])) @ inside
            return _Bin(of_p, of_u, n_p, n_u)

        # The errors are the misses, and the accepted rows that the positives do not explain.
        accepted = top(0.0)
        recall = min(accepted.positives, 1.0)
        false_alarms = (1 - labelled) * max(accepted.unlabeled - hidden * recall, 0)
        variance = (1 - labelled) ** 2 * accepted.unlabeled * (1 - accepted.unlabeled) / n_u
        variance += (2 * prior - labelled) ** 2 * recall * (1 - recall) / n_p

        order = np.argsort(-score)
        ends = np.searchsorted(np.cumsum(shares(positives)[order]), _BINS)
        found = _other_share([top(score[order[end]]) for end in ends], hidden)
        return cls(
            accuracy=float(1 - prior * (1 - recall) - false_alarms),
            error=float(np.sqrt(max(variance, 0))),
            other_prior=None if found is None else float(labelled + (1 - labelled) * min(found, 1)),
            prior=prior,
            n_positives=round(n_p),
            n_unlabeled=round(n_u),
        )

    def problems(self) -> Iterator[str]:
        if self.n_unlabeled < FEWEST_UNLABELED or self.n_positives < FEWEST_POSITIVES:
            yield (
                f"Too few rows to learn from: {self.n_positives} distinct positives and "
                f"{self.n_unlabeled} unlabeled, where this model wants {FEWEST_POSITIVES} and "
                f"{FEWEST_UNLABELED}. The batch is too small to show the population, and its "
                "scores are unreliable. Collect more rows, or use a linear fit."
            )
        if self.other_prior is None:
            return
        if self.other_prior < self.prior:
            finding = f"they allow a share of positives of at most about {self.other_prior:.2g}"
        else:
            finding = f"about {self.other_prior:.2g} of them look just like positives"
        yield (
            f"The unlabeled rows contradict the prior of {self.prior:.3g}: {finding}. Do not trust "
            "the classes, the probabilities or the estimated accuracy. Check that the rows are a "
            "fair sample of the population; or give another prior, or prior='estimate'."
        )

    def record(self) -> Record:
        return Record(
            "evidence",
            accuracy=self.accuracy,
            error=self.error,
            other_prior=self.other_prior,
            prior=self.prior,
            n_positives=self.n_positives,
            n_unlabeled=self.n_unlabeled,
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(
            accuracy=record.number("accuracy"),
            error=record.number("error"),
            other_prior=record.optional(record.number, "other_prior"),
            prior=record.number("prior"),
            n_positives=record.whole("n_positives"),
            n_unlabeled=record.whole("n_unlabeled"),
        )


def _other_share(bins: list[_Bin], share: float) -> float | None:
    """Return the share of positives in U that these `_BINS` point to, if it is not `share`."""
    short = [each.ratio for each in bins if each.errors_over(_TOO_HIGH * share) < -_ERRORS]
    if short:
        return min(short)
    # Too many rows that look like positives may be negatives. But those would thin out towards the
    # top, where positives keep a steady ratio.
    half, most = bins[0], bins[-1]
    if half.errors_over(share + min(_TOO_LOW, share)) < _ERRORS or most.positives == half.positives:
        return None
    rise = (most.unlabeled - half.unlabeled) / (most.positives - half.positives) - half.ratio
    return half.ratio if half.ratio - share > _OVERLAP * rise else None
