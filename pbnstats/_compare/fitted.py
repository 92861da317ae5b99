"""Compare fitted models on labelled test rows."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._api.results import Results
from .._core.options import warn
from .._core.sample import Array
from .._display.notes import unweighted_test
from .._inference.differences import Difference
from .._inference.metrics import FEW_DISAGREEMENTS, METRICS, Measure, measure
from .._results.unlabeled import pooled, takes_unlabeled, weigh
from .comparison import Comparison
from .contest import Contest, Rules, judge

_TESTS = (
    "paired t-test over rows, or an exact test where the fits disagree on under "
    f"{FEW_DISAGREEMENTS}; DeLong's test for the AUC"
)
_WITHOUT_NEGATIVES = "For positive and unlabeled rows, use each fit's pu_metrics(test)."


class Verdicts(NamedTuple):
    """Which rows were called positive, and their scores: NaN where there is no prediction."""

    called: Array
    score: Array


def predict(res: Results, test: pd.DataFrame, truth: Array) -> Verdicts:
    """Apply a fit, having checked that it means by "positive" what `truth` does."""
    if _has_labels(res):
        own_truth = res._fit.encoder.truth(test)
        if not np.array_equal(own_truth, truth, equal_nan=True):
            raise ValueError(
                "The fits disagree on which test rows are positive. Give them all the same label "
                "and the same positive=."
            )
    score = res.predict(test, "linear").to_numpy()
    return Verdicts(score >= res._fit.rule.cut, score)


def measure_all(
    truth: Array, verdicts: Mapping[Hashable, Verdicts], prior: float | None
) -> tuple[dict[Hashable, dict[str, Measure]], Array]:
    """Measure each method on the rows that all could predict; also return which those are."""
    complete = ~np.isnan(truth)
    for _, score in verdicts.values():
        complete &= ~np.isnan(score)
    positive = truth[complete] == 1
    n_positive = positive.sum()
    n_negative = (~positive).sum()
    if min(n_positive, n_negative) < 2:
        raise ValueError(
            "The test rows need at least 2 complete positives and 2 negatives; they have "
            f"{n_positive} and {n_negative}."
        )
    measures = {
        name: measure(positive, called[complete], score[complete], prior)
        for name, (called, score) in verdicts.items()
    }
    return measures, complete


def compare_fits(
    fits: Mapping[Hashable, Results],
    test: Any,
    prior: float | None,
    negatives: bool,
    metric: str,
    rules: Rules,
) -> Comparison:
    """Return a contest on each metric; `metric` is the one that decides."""
    # The test rows are read as the first fit with labels reads them.
    candidates = [res for res in fits.values() if _has_labels(res)] or list(fits.values())
    encoder = candidates[0]._fit.encoder
    rows = encoder.as_rows(test, "test")
    truth = encoder.truth(rows)
    verdicts = {}
    for name, res in fits.items():
        own = res._fit.encoder
        verdicts[name] = predict(res, own.as_rows(test, "test") if own.layout else rows, truth)
    measures, complete = measure_all(truth, verdicts, prior)
    notes = [] if negatives else _check_negatives(fits, truth, verdicts)
    notes += dict.fromkeys(
        note for res in fits.values() for note in unweighted_test(res._fit, rows)
    )
    notes.append(
        "These tests are about these fits. To compare the methods themselves, use study()."
    )

    contests: dict[Hashable, Contest] = {}
    for name, lower_is_better in METRICS.items():
        by_method = {method: by_metric[name] for method, by_metric in measures.items()}
        contests[name] = _judge_measures(by_method, lower_is_better, rules)

    scored = truth[complete]
    facts = (
        ("Test rows", f"{(scored == 1).sum()} positive, {(scored == 0).sum()} negative"),
        ("Rows dropped", str((~complete).sum())),
        ("Accuracy", "of the test rows as they are" if prior is None else f"at π = {prior:g}"),
        ("Test", _TESTS),
    )
    return Comparison(contests, rules, facts, tuple(notes), _metric=metric)


def _check_negatives(
    fits: Mapping[Hashable, Results], truth: Array, verdicts: Mapping[Hashable, Verdicts]
) -> list[str]:
    """Refuse test rows that are unlabeled. If any fit is a PU fit, return a note on them."""
    pu_fits = {name: res._fit for name, res in fits.items() if takes_unlabeled(res._fit.method)}
    if not pu_fits:
        return []
    evidence = pooled([weigh(fit, truth, verdicts[name].score) for name, fit in pu_fits.items()])
    name, fit = next(iter(pu_fits.items()))
    rows = f"test rows labelled {fit.encoder.labels.other!r}"
    taken = f"The {rows} are scored as negatives, though {name!r} takes such rows as unlabeled"
    if evidence.negatives:
        return [f"{taken}. {_WITHOUT_NEGATIVES}"]
    remedy = f"{_WITHOUT_NEGATIVES} If they are known to be negatives, give negatives=True."
    if evidence.unlabeled:
        raise ValueError(
            f"The {rows} look like the unlabeled rows that {name!r} was fitted to, so scoring them "
            f"as negatives would count the positives among them as errors. {remedy}"
        )
    note = f"{taken}, and their scores do not show which they are. {remedy}"
    warn(note)
    return [note]


def _judge_measures(
    measures: Mapping[Hashable, Measure], lower_is_better: bool, rules: Rules
) -> Contest:
    """Judge the methods on one metric."""

    def test(first: Hashable, second: Hashable) -> Difference:
        return measures[first].against(measures[second], rules.alpha)

    rows = []
    for measured in measures.values():
        std_error, _ = measured.error()
        rows.append((measured.value, std_error, measured.n))
    table = pd.DataFrame(rows, index=list(measures), columns=["estimate", "std.error", "n"])
    return judge(table, test, lower_is_better, rules)


def _has_labels(res: Results) -> bool:
    """Return False for Pconf, which has one group of rows and a confidence in place of a label."""
    return len(res._fit.method.groups) > 1
