"""Compare fitted models on labelled test rows."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._api.results import Results
from .._core.sample import Array
from .._formula.rows import read_truth
from .._inference.metrics import METRICS, Measure, measure
from .comparison import Comparison
from .contest import Contest, Rules, judge


class Prediction(NamedTuple):
    """Which rows were called positive, and their scores: NaN where there is no prediction."""

    called: Array
    score: Array


def predict(res: Results, test: pd.DataFrame, truth: Array) -> Prediction:
    """Apply a fit, having checked that it means by "positive" what `truth` does."""
    frame = res._fit.frame
    labelled = len(res._fit.sizes) > 1  # Pconf has a confidence in place of a label
    if labelled and not np.array_equal(
        read_truth(frame.design.terms, frame.labels, test), truth, True
    ):
        raise ValueError(
            "The fits disagree on which test rows are positive. Give them all the same label "
            "and the same positive=."
        )
    score = res.predict(test, "linear").to_numpy()
    return Prediction(score >= 0, score)


def measure_all(
    truth: Array, predictions: Mapping[Hashable, Prediction], prior: float | None
) -> tuple[dict[Hashable, dict[str, Measure]], Array]:
    """Measure each method on the rows that all could predict; also return which those are."""
    rows = np.isnan([truth, *(found.score for found in predictions.values())]).sum(axis=0) == 0
    positive = truth[rows] == 1
    if min(positive.sum(), (~positive).sum()) < 2:
        raise ValueError(
            f"The test rows need at least 2 complete positives and 2 negatives; they have "
            f"{positive.sum()} and {(~positive).sum()}."
        )
    return {
        name: measure(positive, found.called[rows], found.score[rows], prior)
        for name, found in predictions.items()
    }, rows


def compare_fits(
    fits: Mapping[Hashable, Results], test: Any, prior: float | None, metric: str, rules: Rules
) -> Comparison:
    """Return a contest on each metric; `metric` is the one that decides."""
    frame = min(fits.values(), key=lambda res: len(res._fit.sizes) == 1)._fit.frame
    test = frame.as_rows(test, "test")
    truth = read_truth(frame.design.terms, frame.labels, test)
    predictions = {name: predict(res, test, truth) for name, res in fits.items()}
    measures, rows = measure_all(truth, predictions, prior)

    def contest(name: str) -> Contest:
        found = {method: each[name] for method, each in measures.items()}
        table = pd.DataFrame(
            [(m.value, m.error()[0], m.n) for m in found.values()],
            list(found),
            ["estimate", "std.error", "n"],
        )
        return judge(
            table, lambda a, b: found[a].against(found[b], rules.alpha), METRICS[name], rules
        )

    facts = (
        ("Test rows", f"{(truth[rows] == 1).sum()} positive, {(truth[rows] == 0).sum()} negative"),
        ("Rows dropped", str((~rows).sum())),
        ("Accuracy", "of the test rows as they are" if prior is None else f"at π = {prior:g}"),
        ("Test", "paired t-test over rows; DeLong's test for the AUC"),
    )
    note = "These tests are about these fits. To compare the methods themselves, use study()."
    return Comparison(
        {name: contest(name) for name in METRICS}, rules, facts, (note,), _metric=metric
    )
