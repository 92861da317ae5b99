"""Compare methods from a table of their scores."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._core import options
from .._inputs.columns import as_frame, column, numbers, refuse
from .comparison import Comparison
from .contest import TESTS, Rules, judge_scores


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
        counts = np.diff(table[name]).tolist() == [1] * (len(table) - 1)
        if counts and str(name).casefold() in ("trial", "fold", "run", "seed", "unnamed: 0"):
            raise ValueError(f"Column {name!r} numbers the trials. Drop it, or make it the index.")
    tables: dict[Hashable, pd.DataFrame] = {None: table}
    if settings is not None and len(table):
        refuse(settings, settings.isna(), "so that row has no setting", "Fill it in, or drop it.")
        tables = dict(iter(table.groupby(settings.to_numpy(), sort=False)))
    for setting, rows in tables.items():
        for name, n in rows.count()[lambda n: n < 2].items():
            where = "" if setting is None else f" in the setting {setting!r}"
            raise ValueError(
                f"{name!r} has {n} trial{'s' * (n != 1)}{where}, and a test needs at least 2. Run "
                "more, or compare fitted models on test rows: compare({name: fit}, test=frame)."
            )
    return tables


def compare_scores(
    tables: Mapping[Hashable, pd.DataFrame],
    method: str,
    ratios: Mapping[Hashable, float],
    lower_is_better: bool,
    rules: Rules,
) -> Comparison:
    """Return a contest for each setting. `ratios` are for the corrected test alone."""
    contests = {
        name: judge_scores(
            table, method, ratios[name] if method == "corrected" else 0.0, lower_is_better, rules
        )
        for name, table in tables.items()
    }
    test, statistic = TESTS[method]
    if method == "corrected":
        test += f", test/train ratio {_span(list(ratios.values()))}"
    trials = _span([len(table) for table in tables.values()])
    facts = (
        ("Trials", trials),
        ("Test", test),
        ("Better is", "lower" if lower_is_better else "higher"),
    )
    missing = sum(table.isna().to_numpy().sum() for table in tables.values())
    notes = []
    if missing:
        pairs = "" if method == "welch" else ", and each test those that both methods have"
        notes.append(f"Missing scores: {missing}. Each mean uses the method's own trials{pairs}.")
    if method == "wilcoxon":
        notes.append("Differences are Hodges-Lehmann estimates; effects are rank-biserial.")
    return Comparison(contests, rules, facts, tuple(notes), statistic, _scores=tables)


def _span(values: list[Any]) -> str:
    ends = (f"{round(end, 2):g}" for end in (min(values), max(values)))
    return " to ".join(dict.fromkeys(ends))
