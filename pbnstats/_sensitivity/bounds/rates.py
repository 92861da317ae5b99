"""Bounds on a classifier's false-positive rate, precision and accuracy in the population."""

from __future__ import annotations

from typing import NamedTuple, Self

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

from ..._frame.sample import Array, Sample, effective_size, shares
from ..._inference.units import by_unit, unit_weights, variance
from ..._learners.base import Task
from ..._learners.linear_risks import needs_cross_fitting, observed_risks
from ..._optimize.one_step import leave_one_out
from ..._optimize.solvers import check

RATES = ("fpr", "precision", "accuracy")


class Share(NamedTuple):
    """A proportion and its effective sample size."""

    value: float
    size: float

    @classmethod
    def of(cls, sample: Sample, among: Array, events: Array, alpha: float) -> Self:
        """Return the mean of `events` in a mask, with Korn and Graubard's effective size."""
        share = shares(sample.total_weights, among)
        value = float(np.clip(share @ events, 0, 1))
        size = effective_size(share[among], sample.freq_weights[among])
        weights = unit_weights(sample)
        each = share / sample.freq_weights
        unit_shares = by_unit(sample, each)
        if np.ptp(events[among]) == 0:  # nothing shows how alike a cluster's rows are
            return cls(value, float(1 / (weights @ unit_shares**2)))
        by_design = variance(sample, by_unit(sample, each * (events - value)))
        size /= max(by_design * size / (value * (1 - value)), 1)
        if sample.clusters is not None:
            n_strata = 1 if sample.strata is None else len(np.unique(sample.strata.of_row[among]))
            df = max(np.count_nonzero(unit_shares) - n_strata, 1)
            size *= (ndtri(1 - alpha / 2) / stdtrit(df, 1 - alpha / 2)) ** 2
        return cls(value, float(size))

    def with_limits(self, alpha: float) -> Array:
        """Return the lower Clopper-Pearson limit, the proportion, and the upper limit."""
        events = self.value * self.size
        others = self.size - events
        low = betaincinv(events, others + 1, alpha / 2) if events > 0 else 0.0
        high = betaincinv(events + 1, others, 1 - alpha / 2) if others > 0 else 1.0
        return np.array([low, self.value, high])


def accepted(task: Task, k: float, coef: Array, shift: float) -> Array:
    """Return (rows,): the share of each row that is classified as positive, out of sample.

    `coef`, (coefficients,), is the fit to the task at `k`, and `shift` is added to its scores.
    """
    workspace = task.workspace()
    risks = observed_risks(task, workspace)
    if needs_cross_fitting(task.method, task.settings):
        found = risks.out_of_fold(coef[None], k)
        return found._replace(scores=found.scores[0] + shift >= 0).by_row()
    solution = check(risks.at(k), coef[None])
    scores = leave_one_out(workspace, workspace.every_row, solution, task.sample.counts())
    return 1.0 * (scores[0] + shift >= 0)


def rate_bounds(
    fpr: Share, fnr: Share, prior: float, seen: float, ratio: float, alpha: float
) -> Array:
    """Return, for each of `RATES`, its lower and upper bound and then its confidence limits.

    `fpr` is the rate among the observed negatives, which are the share `seen` of all negatives. The
    two rates' limits are combined by the method of variance estimates recovery (Zou and Donner).
    """
    # 1. The rate among all negatives at its least and at its most, each between its limits.
    f = fpr.with_limits(alpha)
    least = seen * f + (1 - seen) * np.maximum(f / ratio, 1 - ratio * (1 - f))
    most = seen * f + (1 - seen) * np.minimum(ratio * f, 1 - (1 - f) / ratio)

    # 2. The shares of the population that are true and false positives: each with the limit that
    # makes the rule look worse, and with that which makes it look better.
    true_high, true, true_low = prior * (1 - fnr.with_limits(alpha))
    few_low, few, _ = (1 - prior) * least
    _, many, many_high = (1 - prior) * most
    worst = 1 - prior + true - many
    best = 1 - prior + true - few
    return np.array(
        [
            [least[1], most[1], least[0], most[2]],
            [
                _fraction(true, many),
                _fraction(true, few) if true + few else 1.0,
                _fraction_lower_limit(true, true_low, many, many_high),
                1 - _fraction_lower_limit(few, few_low, true, true_high),
            ],
            [
                worst,
                best,
                worst - np.hypot(true - true_low, many_high - many),
                best + np.hypot(true_high - true, few - few_low),
            ],
        ]
    ).clip(0, 1)


def _fraction(own: float, other: float) -> float:
    return own / (own + other) if own else 0.0


def _fraction_lower_limit(own: float, own_low: float, other: float, other_high: float) -> float:
    """Return the lower confidence limit of own / (own + other), from the upper of other / own."""
    if own_low <= 0:
        return 0.0
    scale = own_low * (2 * own - own_low)
    root = np.sqrt(max((own * other) ** 2 - other_high * (2 * other - other_high) * scale, 0))
    return _fraction(scale, own * other + root)
