"""Measures of a classifier on labelled rows, in a form that gives paired tests."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._core.sample import Array
from .differences import Difference, combine, t_test

#: Each metric, and whether lower is better.
METRICS = {"accuracy": False, "fnr": True, "fpr": True, "auc": False}


class Measure(NamedTuple):
    """A value, and each row's part in it: an array for each independent group of rows."""

    value: float
    parts: tuple[Array, ...]
    #: Whether a z-test is the custom, as it is for DeLong's test of the AUC.
    asymptotic: bool = False

    @property
    def n(self) -> int:
        return sum(map(len, self.parts))

    def error(self) -> tuple[float, float]:
        """Return the standard error and its degrees of freedom."""
        variances = np.array([part.var(ddof=1) for part in self.parts])
        error, df = combine(variances, [len(part) for part in self.parts])
        return error, np.inf if self.asymptotic else df

    def against(self, other: Measure, alpha: float) -> Difference:
        """Test the difference from another classifier's measure on the same rows."""
        parts = tuple(a - b for a, b in zip(self.parts, other.parts, strict=True))
        gap = self._replace(value=round(self.value - other.value, 14), parts=parts)
        error, df = gap.error()
        return t_test(gap.n, gap.value, error, df, error * np.sqrt(gap.n), alpha)


def measure(truth: Array, called: Array, score: Array, prior: float | None) -> dict[str, Measure]:
    """Measure a classifier that `called` some rows positive and ranks them by `score`."""
    wrong = (called != truth).astype(float)
    missed, accepted = wrong[truth], wrong[~truth]
    right: tuple[Array, ...] = (1 - wrong,)
    if prior is not None:
        right = prior * (1 - missed), (1 - prior) * (1 - accepted)
    placed = (
        _share_below(score[truth], score[~truth]),
        1 - _share_below(score[~truth], score[truth]),
    )
    return {
        "accuracy": Measure(sum(part.mean() for part in right), right),
        "fnr": Measure(missed.mean(), (missed,)),
        "fpr": Measure(accepted.mean(), (accepted,)),
        "auc": Measure(placed[0].mean(), placed, asymptotic=True),
    }


def pu_measures(positives: Array, population: Array, prior: float) -> dict[str, float]:
    """Estimate a rule's measures from its scores on positives and on the whole population."""
    recall = float((positives >= 0).mean())
    found = prior * recall
    false_alarms = float(np.clip((population >= 0).mean() - found, 0, 1 - prior))
    # A positive outscores a random member of the population half the time when that is positive.
    auc = (_share_below(positives, population).mean() - prior / 2) / (1 - prior)
    return {
        "error": prior - found + false_alarms,
        "recall": recall,
        "precision": found / (found + false_alarms) if found else 0.0,
        "auc": float(np.clip(auc, 0, 1)),
    }


def _share_below(values: Array, others: Array) -> Array:
    """Return the share of `others` under each value; a tie counts half."""
    others = np.sort(others)
    both = np.searchsorted(others, values, "left") + np.searchsorted(others, values, "right")
    return both / (2 * len(others))
