"""Compare methods from a table of their scores."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd

from .._diagnostics.note import Note
from .._frame.columns import as_floats, raise_for_rows
from .._frame.tables import as_frame, column
from .._utils import options
from .comparison import Comparison
from .counters import TRIAL_NAMES, find_counters
from .pairwise import (
    MIN_DATA_SETS,
    MIN_TRIALS,
    TESTS,
    ComparisonResults,
    Criteria,
    ResultKey,
    pairwise_score_tests,
    rank_methods,
)
from .summary import format_range

#: The headings of the summary's lines on the number of trials and on the test.
TRIALS_HEADING = "Trials"
TEST_HEADING = "Test"


def read_scores(
    scores: Any, by: str | None, methods: Any
) -> tuple[dict[Hashable, pd.DataFrame], tuple[Note, ...]]:
    """Return each setting's table of floats, and a note on any columns that number the rows.

    The one setting is None without `by`.
    """
    if isinstance(scores, Mapping):
        # Series are matched by their index, and a shorter list lacks the last trials.
        scores = pd.DataFrame({name: pd.Series(values) for name, values in scores.items()})
    frame = as_frame(scores, "scores")
    settings = None if by is None else column(frame, options.choice("by", by, frame.columns))
    names = [name for name in frame.columns if name != by]
    if methods is not None:
        names = _listed_methods(methods, names)
    frame = pd.DataFrame({name: column(frame, str(name)) for name in names})

    notes = []
    if methods is None and (counters := find_counters(frame, settings)):
        frame = frame.set_index(counters)
        text = (
            "Columns left out because they hold trial numbers, not scores: "
            f"{options.quoted_list(counters)}."
        )
        notes.append(Note("counters-left-out", text, footnote=""))
    remedy = (
        "Each column must hold a method's scores. If this column names the settings or data sets, "
        "give it as by=."
    )
    table = pd.DataFrame({name: as_floats(values, remedy) for name, values in frame.items()})

    tables: dict[Hashable, pd.DataFrame] = {None: table}
    if settings is not None and len(table):
        raise_for_rows(
            settings, settings.isna(), "so that row has no setting", "Fill it in, or drop it."
        )
        tables = dict(iter(table.groupby(settings.to_numpy(), sort=False)))
    return tables, tuple(notes)


def _listed_methods(methods: Any, columns: list[Hashable]) -> list[Hashable]:
    if not pd.api.types.is_list_like(methods):
        raise TypeError(
            f"methods must list the columns that hold scores; got {methods!r}. To choose a test, "
            "write method=."
        )
    names = list(methods)
    for name in names:
        if name not in columns:
            raise ValueError(
                f"methods lists {name!r}, which is not a column. {options.suggest(name, columns)}"
            )
    return names


def check_enough_trials(table: pd.DataFrame, setting: Hashable) -> None:
    """Refuse a method with too few scores for a test."""
    for name, n_trials in table.count().items():
        if n_trials < MIN_TRIALS:
            noun = "trial" if n_trials == 1 else "trials"
            where = "" if setting is None else f" in the setting {setting!r}"
            raise ValueError(
                f"{name!r} has {n_trials} {noun}{where}, and a test needs at least {MIN_TRIALS}. "
                "Run more trials, or compare fitted models on test rows: "
                "compare({name: fit}, test=frame)."
            )


def compare_scores(
    tables: Mapping[ResultKey, pd.DataFrame],
    method: str,
    test_ratios: Mapping[ResultKey, float],
    lower_is_better: Mapping[Hashable, bool],
    criteria: Criteria,
) -> Comparison:
    """Test the methods in each table. `test_ratios` are for the corrected t-test alone."""
    all_tests = {}
    for key, table in tables.items():
        test_ratio = test_ratios[key] if method == "corrected" else 0.0
        all_tests[key] = pairwise_score_tests(
            table, method, test_ratio, lower_is_better[key.metric], criteria
        )

    test, statistic = TESTS[method]
    if method == "corrected":
        test += f", test/train ratio {format_range(list(test_ratios.values()))}"
    summary_rows = (
        (TRIALS_HEADING, format_range([len(table) for table in tables.values()])),
        (TEST_HEADING, test),
    )

    notes = []
    n_metrics = len(lower_is_better)
    missing = sum(table.isna().to_numpy().sum() for table in tables.values()) // n_metrics
    if missing:
        pairs = (
            "" if method == "welch" else ", and each test uses the trials that both methods have"
        )
        text = f"Missing scores: {missing}. Each mean uses the method's available trials{pairs}."
        notes.append(Note("missing-scores", text))
    if method == "wilcoxon":
        text = (
            "The differences are Hodges-Lehmann estimates. Like the test, they leave out the "
            "trials in which the two methods have the same score."
        )
        notes.append(Note("hodges-lehmann", text))
    found = ComparisonResults(all_tests, criteria, lower_is_better, tables)
    return Comparison(found, summary_rows, tuple(notes), statistic)


def compare_data_sets(
    tables: Mapping[Hashable, pd.DataFrame],
    lower_is_better: bool,
    criteria: Criteria,
) -> Comparison:
    """Rank the methods. Each table is a data set; or, if the only one has no name, each row."""
    summary_rows: tuple[tuple[str, str], ...] = ()
    if None not in tables:
        data_sets = {name: [table.to_numpy()] for name, table in tables.items()}
        if any(len(table) > 1 for table in tables.values()):
            counts = format_range([len(table) for table in tables.values()])
            summary_rows = ((TRIALS_HEADING, f"{counts} for each data set, which are averaged"),)
    else:
        row_names = tables[None].index
        are_trials = any(str(name).casefold() in TRIAL_NAMES for name in row_names.names)
        if are_trials or not row_names.is_unique:
            raise ValueError(
                "Friedman's test needs a row for each data set, but these rows look like trials: "
                "the index has duplicates, or the index or a column numbers trials. Put the data "
                "sets' names in a column, and give that column as by=."
            )
        data_sets = {
            name: [row[None]] for name, row in zip(row_names, tables[None].to_numpy(), strict=True)
        }
    methods = next(iter(tables.values())).columns
    ranking = rank_methods(data_sets, methods, lower_is_better, criteria) if data_sets else None
    if ranking is None:
        raise ValueError(
            f"Friedman's test needs at least {MIN_DATA_SETS} data sets on which every method has a "
            "score. Add data sets, or drop the methods that lack scores."
        )
    return Comparison(
        ComparisonResults({}, criteria, {None: lower_is_better}, rankings={None: ranking}),
        summary_rows,
    )
