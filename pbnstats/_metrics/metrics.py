"""Measures of a classifier on labelled rows, in a form that gives paired tests."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._compare.differences import Difference, combine, t_test
from .._compare.signs import sign_test
from .._frame.sample import Array

#: Each metric, and whether lower is better.
METRICS = {"accuracy": False, "fnr": True, "fpr": True, "auc": False}
#: A difference of two measures is rounded to this many decimals, so that equal ones give 0.
_DECIMALS = 14
#: Two classifiers that disagree on fewer rows than this are compared by an exact test.
FEW_DISAGREEMENTS = 25
#: An estimate contradicts the prior if it is out of range by this many standard errors: a
#: one-sided test at 1%.
BEYOND_NOISE = 2.33


class Measure(NamedTuple):
    """A value, and each row's part in it.

    The value varies as the sum of the parts' means does. So two classifiers on the same rows are
    compared by subtracting their parts row by row, and one test serves every metric.
    """

    value: float
    #: An array, (rows,), for each independent group of rows.
    parts: tuple[Array, ...]
    #: The most that one row can move the value.
    step: float
    #: Whether a z-test is the custom, as it is for DeLong's test of the AUC.
    asymptotic: bool = False

    @property
    def n(self) -> int:
        """The number of rows."""
        return sum(len(part) for part in self.parts)

    def error(self) -> tuple[float, float]:
        """Return the standard error and its degrees of freedom."""
        variances = np.array([part.var(ddof=1) for part in self.parts])
        error, df = combine(variances, [len(part) for part in self.parts])
        if self.asymptotic:
            df = np.inf
        return error, df

    def against(self, other: Measure, alpha: float) -> Difference:
        """Test the difference from another classifier's measure on the same rows."""
        parts = tuple(ours - theirs for ours, theirs in zip(self.parts, other.parts, strict=True))
        gap = self._replace(value=round(self.value - other.value, _DECIMALS), parts=parts)
        error, df = gap.error()
        sd = error * np.sqrt(gap.n)
        found = t_test(gap.n, gap.value, error, df, sd, alpha)

        # Only the rows that the two call differently count, each by a step of its part's size.
        counts = [int(np.count_nonzero(part)) for part in parts]
        steps = [np.abs(part).max() / len(part) for part in parts]
        if _effective_count(np.repeat(steps, counts)) >= FEW_DISAGREEMENTS:
            return found
        found = found._replace(step=self.step)
        if self.asymptotic:
            return found
        p, margin = sign_test(gap.value, counts, steps, alpha)
        low, high = np.round([gap.value - margin, gap.value + margin], _DECIMALS - 1).clip(-1, 1)
        return found._replace(p=p, low=low + 0, high=high + 0)  # adding 0 turns -0.0 into 0.0


def measure(truth: Array, called: Array, score: Array, prior: float | None) -> dict[str, Measure]:
    """Measure a classifier that `called` some rows positive and ranks them by `score`.

    The arrays are (rows,), and the first two are boolean. With a `prior`, the accuracy is that in
    a population with this share of positives, whatever their share of the rows.
    """
    wrong = (called != truth).astype(float)
    false_negative = wrong[truth]
    false_positive = wrong[~truth]
    one_positive = 1 / len(false_negative)
    one_negative = 1 / len(false_positive)
    correct: tuple[Array, ...]
    if prior is None:
        correct = (1 - wrong,)
        one_row = 1 / len(wrong)
    else:
        one_row = max(prior * one_positive, (1 - prior) * one_negative)
        correct = (prior * (1 - false_negative), (1 - prior) * (1 - false_positive))
    # DeLong's parts: the share of the other class that each row is ranked rightly against.
    # Either class's mean is the AUC.
    negatives_below = share_below(score[truth], score[~truth])
    positives_above = 1 - share_below(score[~truth], score[truth])
    ranked = negatives_below, positives_above
    one_rarer = max(one_positive, one_negative)
    return {
        "accuracy": Measure(sum(part.mean() for part in correct), correct, one_row),
        "fnr": Measure(false_negative.mean(), (false_negative,), one_positive),
        "fpr": Measure(false_positive.mean(), (false_positive,), one_negative),
        "auc": Measure(negatives_below.mean(), ranked, one_rarer, asymptotic=True),
    }


class PUEstimates(NamedTuple):
    """A rule's measures, each cut back into its range."""

    measures: dict[str, float]
    #: The estimates that were out of range, as they were.
    cut: dict[str, float]
    #: The prior that was assumed; and, if noise cannot explain the cuts, the most that it can be.
    prior: float
    highest_prior: float | None


def pu_estimates(positives: Array, population: Array, prior: float) -> PUEstimates:
    """Estimate a rule's measures from its scores on positives and on the whole population.

    No negatives are needed: the population is `prior` parts positive, so what the positives do
    not account for is theirs. A score of 0 or more is called positive.
    """
    recall = float((positives >= 0).mean())
    # These three are shares of the whole population.
    called = float((population >= 0).mean())
    true_positives = prior * recall
    false_positives = float(np.clip(called - true_positives, 0, 1 - prior))
    precision = true_positives / (true_positives + false_positives) if true_positives else 0.0
    # A positive outscores another positive half the time, and a negative with the chance AUC.
    outscores = share_below(positives, population)
    auc = float(outscores.mean() - prior / 2) / (1 - prior)
    measures = {
        "error": prior - true_positives + false_positives,
        "recall": recall,
        "precision": precision,
        "auc": float(np.clip(auc, 0, 1)),
    }

    # Each side of the boundary must have room for its positives, and the AUC must be in range.
    cut = {}
    limits = []
    if true_positives > called:
        cut["precision"] = true_positives / called if called else np.inf
    elif called - true_positives > 1 - prior:
        cut["false-positive rate"] = (called - true_positives) / (1 - prior)
    for of_positives, of_all in (recall, called), (1 - recall, 1 - called):
        needed = prior * of_positives
        variance = needed * (1 - needed) / len(population)
        variance += prior**2 * of_positives * (1 - of_positives) / len(positives)
        if needed - of_all > BEYOND_NOISE * np.sqrt(variance):
            limits.append(of_all / of_positives)
    if not 0 <= auc <= 1:
        cut["auc"] = auc
        outscored = share_below(population, positives)
        variance = outscores.var() / len(positives) + outscored.var() / len(population)
        limit = 2 * min(outscores.mean(), outscored.mean())
        if (prior - limit) / 2 > BEYOND_NOISE * np.sqrt(variance):
            limits.append(float(limit))
    return PUEstimates(measures, cut, prior, min(limits, default=None))


def _effective_count(steps: Array) -> float:
    """Return how many steps of one size would make a sum as nearly normal as these do."""
    if not len(steps):
        return 0
    squares = (steps / steps.max()) ** 2
    return squares.sum() ** 2 / (squares**2).sum()


def share_below(values: Array, others: Array) -> Array:
    """Return the share of `others` under each value; a tie counts half."""
    others = np.sort(others)
    below = np.searchsorted(others, values, "left")
    below_or_tied = np.searchsorted(others, values, "right")
    return (below + below_or_tied) / (2 * len(others))
