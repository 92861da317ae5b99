"""Compare fitted models on labelled test rows."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._api.results import Results
from .._diagnostics.fit_notes import unweighted_test
from .._diagnostics.note import (
    Note,
    warn_of,
)
from .._frame.sample import Array
from .._metrics.evaluation_set import label_evidence, pooled_evidence, takes_unlabeled
from .._metrics.metrics import FEW_DISAGREEMENTS, METRICS, ClassifierOutput, Measure, measure
from .classifiers import own_fitted
from .comparison import Comparison
from .labelled import LabelledRows
from .pairwise import ComparisonResults, Criteria, PairwiseTests, ResultKey, pairwise_tests
from .significance import Difference

_TESTS = (
    "paired t-test over rows, or an exact test where the fits disagree on under "
    f"{FEW_DISAGREEMENTS}; DeLong's test for the AUC"
)
_WITHOUT_NEGATIVES = "For positive and unlabeled rows, use each fit's pu_metrics(test)."
_ABOUT_FITS = "These tests are about these fits"


def shared_rows(
    truth: Array, output: Mapping[Hashable, ClassifierOutput]
) -> tuple[Array, dict[Hashable, ClassifierOutput]]:
    """Keep the rows that every method could score. Return which are positive, and the verdicts."""
    complete = ~np.isnan(truth)
    for each in output.values():
        complete &= ~np.isnan(each.score)
    positive = truth[complete] == 1
    n_positive = positive.sum()
    n_negative = (~positive).sum()
    if min(n_positive, n_negative) < 2:
        raise ValueError(
            "The test rows need at least 2 complete positives and 2 negatives; they have "
            f"{n_positive} and {n_negative}."
        )
    return positive, {
        name: ClassifierOutput(
            each.score[complete], each.probability[complete], each.called[complete]
        )
        for name, each in output.items()
    }


def compare_fits(
    fits: Mapping[Hashable, Any],
    test: LabelledRows,
    prior: float | None,
    negatives: bool,
    metric: str,
    criteria: Criteria,
) -> Comparison:
    """Return a contest on each metric; `metric` is the one that decides."""
    output = {}
    notes: list[Note] = []
    for name, fit in fits.items():
        if isinstance(fit, Results):
            output[name] = test.of_fit(fit)
            notes += unweighted_test(fit._fit, test.rows_for(fit))
        else:
            output[name], assumed = test.of_classifier(name, fit)
            notes += assumed
    positive, shared = shared_rows(test.truth, output)
    if not negatives:
        notes = _check_negatives(fits, test, output) + notes

    measures = {name: measure(positive, v.called, v.score, prior) for name, v in shared.items()}
    all_tests = {}
    for name, lower_is_better in METRICS.items():
        by_method = {method: by_metric[name] for method, by_metric in measures.items()}
        all_tests[ResultKey(name)] = _judge_measures(by_method, lower_is_better, criteria)

    # A classifier has no positive class of its own, so the summary says which was taken.
    all_ours = all(isinstance(fit, Results) for fit in fits.values())
    which = "" if all_ours else f" ({test.labels.positive!r})"
    summary_rows = (
        ("Test rows", f"{positive.sum()} positive{which}, {(~positive).sum()} negative"),
        ("Rows dropped", str(len(test.truth) - len(positive))),
        ("Accuracy", "of the test rows as they are" if prior is None else f"at π = {prior:g}"),
        ("Test", _TESTS),
    )
    scope = Note(
        "about-fits",
        f"{_ABOUT_FITS}. To compare the methods themselves, use study().",
        footnote=f"{_ABOUT_FITS}, and not the methods that made them.",
    )
    directions: dict[Hashable, bool] = {name: METRICS[name] for name in (metric, *METRICS)}
    found = ComparisonResults(all_tests, criteria, directions)
    return Comparison(found, summary_rows, (*dict.fromkeys(notes), scope))


def _check_negatives(
    fits: Mapping[Hashable, Any], test: LabelledRows, output: Mapping[Hashable, ClassifierOutput]
) -> list[Note]:
    """Refuse test rows that are unlabeled. If any fit is a PU fit, return a note on them."""
    evidence = {}
    for name, fit in fits.items():
        res = fit if isinstance(fit, Results) else getattr(own_fitted(fit), "results_", None)
        if res is not None and takes_unlabeled(res._fit.method):
            evidence[name] = label_evidence(res._fit, test.truth, output[name].score)
    if not evidence:
        return []
    together = pooled_evidence(list(evidence.values()))
    name = next(iter(evidence))
    rows = f"test rows labelled {test.labels.other!r}"
    taken = f"The {rows} are scored as negatives, though {name!r} takes such rows as unlabeled"
    if together.negatives:
        return [Note("taken-as-negatives", f"{taken}. {_WITHOUT_NEGATIVES}")]
    remedy = f"{_WITHOUT_NEGATIVES} If they are known to be negatives, give negatives=True."
    if together.unlabeled:
        raise ValueError(
            f"The {rows} look like the unlabeled rows that {name!r} was fitted to, so scoring them "
            f"as negatives would count the positives among them as errors. {remedy}"
        )
    text = f"{taken}, and their scores do not show which they are. {remedy}"
    note = Note.warning("test-rows-ambiguous", text)
    warn_of([note])
    return [note]


def _judge_measures(
    measures: Mapping[Hashable, Measure], lower_is_better: bool, criteria: Criteria
) -> PairwiseTests:
    """Judge the methods on one metric."""

    def test(first: Hashable, second: Hashable) -> Difference:
        return measures[first].against(measures[second], criteria.alpha)

    rows = []
    for measured in measures.values():
        std_error, _ = measured.error()
        rows.append((measured.value, std_error, measured.n))
    table = pd.DataFrame(rows, index=list(measures), columns=["estimate", "std.error", "n"])
    return pairwise_tests(table, test, lower_is_better, criteria, test)
