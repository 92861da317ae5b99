"""Compare methods from a table of their scores."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._core import options
from .._inputs.columns import numbers, refuse
from .._inputs.tables import as_frame, column
from .comparison import Comparison
from .contest import MIN_TRIALS, TESTS, Rules, judge_scores

#: The headings of the summary's lines on the number of trials and on the test.
TRIALS_HEADING = "Trials"
TEST_HEADING = "Test"
#: A column with one of these names that counts up by one holds trial numbers, not scores.
_COUNTER_NAMES = ("trial", "fold", "run", "seed", "unnamed: 0")


def read_scores(scores: Any, by: str | None) -> dict[Hashable, pd.DataFrame]:
    """Return each setting's table of floats; the one setting is None without `by`."""
    if isinstance(scores, Mapping):
        # Series are matched by their index, and a shorter list lacks the last trials.
        scores = pd.DataFrame({name: pd.Series(values) for name, values in scores.items()})
    frame = as_frame(scores, "scores")
    settings = None if by is None else column(frame, options.choice("by", by, frame.columns))

    remedy = "Each column must hold one method's scores; name a column of settings with by=."
    names = [name for name in frame.columns if name != by]
    table = pd.DataFrame({name: numbers(column(frame, str(name)), remedy) for name in names})
    for name in names:
        counts_up = (np.diff(table[name]) == 1).all()
        if counts_up and str(name).casefold() in _COUNTER_NAMES:
            raise ValueError(f"Column {name!r} numbers the trials. Drop it, or make it the index.")

    tables: dict[Hashable, pd.DataFrame] = {None: table}
    if settings is not None and len(table):
        refuse(settings, settings.isna(), "so that row has no setting", "Fill it in, or drop it.")
        tables = dict(iter(table.groupby(settings.to_numpy(), sort=False)))
    for setting, rows in tables.items():
        _check_enough_trials(rows, setting)
    return tables


def _check_enough_trials(table: pd.DataFrame, setting: Hashable) -> None:
    for name, n_trials in table.count().items():
        if n_trials < MIN_TRIALS:
            noun = "trial" if n_trials == 1 else "trials"
            where = "" if setting is None else f" in the setting {setting!r}"
            raise ValueError(
                f"{name!r} has {n_trials} {noun}{where}, and a test needs at least {MIN_TRIALS}. "
                "Run more, or compare fitted models on test rows: compare({name: fit}, test=frame)."
            )


def compare_scores(
    tables: Mapping[Hashable, pd.DataFrame],
    method: str,
    test_ratios: Mapping[Hashable, float],
    lower_is_better: bool,
    rules: Rules,
) -> Comparison:
    """Return a contest for each setting. `test_ratios` are for the corrected test alone."""
    contests = {}
    for setting, table in tables.items():
        test_ratio = test_ratios[setting] if method == "corrected" else 0.0
        contests[setting] = judge_scores(table, method, test_ratio, lower_is_better, rules)

    test, statistic = TESTS[method]
    if method == "corrected":
        test += f", test/train ratio {_span(list(test_ratios.values()))}"
    facts = (
        (TRIALS_HEADING, _span([len(table) for table in tables.values()])),
        (TEST_HEADING, test),
        ("Better is", "lower" if lower_is_better else "higher"),
    )

    notes = []
    missing = sum(table.isna().to_numpy().sum() for table in tables.values())
    if missing:
        pairs = "" if method == "welch" else ", and each test those that both methods have"
        notes.append(f"Missing scores: {missing}. Each mean uses the method's own trials{pairs}.")
    if method == "wilcoxon":
        notes.append(
            "Differences are Hodges-Lehmann estimates; effects are rank-biserial. Both leave out "
            "the trials in which two methods score the same, as the test does."
        )
    return Comparison(contests, rules, facts, tuple(notes), statistic, _scores=tables)


def _span(values: list[Any]) -> str:
    """Return the range of the values as "low to high", or as one number if both print alike."""
    low = f"{round(min(values), 2):g}"
    high = f"{round(max(values), 2):g}"
    return low if low == high else f"{low} to {high}"
