"""Tables 1 to 7: measured accuracy beside the published figures."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import ttest_ind_from_stats

from .._compare.api import study
from .._compare.comparison import Comparison
from .._compare.trial import trial_rng
from .._core.options import seed
from .._display.summary import Summary
from .._display.text import Bold
from ..datasets import load_published
from . import protocol
from .protocol import Experiment

_TITLES = {
    1: "large overlap, one component observed",
    2: "small overlap, one component observed",
    3: "large overlap, components observed at different rates",
    4: "small overlap, components observed at different rates",
    5: "the settings of Table 1, with φ misjudged by a factor c",
    6: "the settings of Table 2, with φ misjudged by a factor c",
    7: "wireless data, by the room that the negatives come from",
}
#: The published column that each of our methods is held against.
_COUNTERPART = {
    "A.PbN as printed": "A.PbN",
    "N.PbN": "N.PbN",
    "PN": "PN",
    "PN, no validation rows": "PN",
}


def accuracy_table(experiment: Experiment, n_jobs: int) -> Summary:
    """Return Table 1, 2, 3, 4 or 7."""
    found, rows = _run(experiment, protocol.methods(experiment), n_jobs), _Rows(experiment)
    for name in found.table.index.unique("method"):
        column = _COUNTERPART.get(name)
        rows.add(name, found.table.xs(name, level="method"), experiment.table, column)

    # Every row of a table has the same reference sets, and so the same estimates of φ.
    source, first = next(iter(experiment.sources.values())), seed(experiment.table)
    splits = (source(rng=trial_rng(first, trial)) for trial in range(experiment.n_trials))
    phi = 100 * np.array([protocol.estimate_phi(split) for split in splits])
    paper = _published(experiment.table, "phi").iloc[0]
    ours = _cell(phi.mean(), phi.std(ddof=1), False, paper, len(phi))
    fact = "Estimated φ", f"{ours}; published {paper['mean']:.2f} ± {paper['sd']:.2f}"
    return rows.summary(experiment.table, found, fact)


def sensitivity_table(experiment: Experiment, n_jobs: int) -> Summary:
    """Return Table 5 or 6, on the trials of Table 1 or 2."""
    table, rows = experiment.table + 4, _Rows(experiment)
    printed, default = (
        _run(
            experiment,
            {c: protocol.adjusted(experiment, as_printed, c) for c in protocol.FACTORS},
            n_jobs,
            reference=1.0,
        )
        for as_printed in (True, False)
    )
    for c in protocol.FACTORS:
        where = (experiment.table, "A.PbN") if c == 1 else (table, f"c={c}")
        rows.add(f"c={c} as printed", printed.table.xs(c, level="method"), *where, f"c={c}")
        rows.add(f"c={c} default", default.table.xs(c, level="method"), table, None)
    return rows.summary(table, printed, ("Bold", "not significantly different from c=1.0"))


class _Rows:
    """A table with a column per setting, in which a published row precedes its counterparts."""

    def __init__(self, experiment: Experiment) -> None:
        self.n_trials = experiment.n_trials
        self.rows: dict[str, tuple[str, ...]] = {"observed negatives": tuple(experiment.sources)}

    def add(
        self, name: str, ours: pd.DataFrame, table: int, column: str | None, label: str = ""
    ) -> None:
        papers = [None] * len(ours)
        if column is not None:
            papers = _published(table, column).to_dict("records")
            cells = (_cell(p["mean"], p["sd"], p["bold"]) for p in papers if p)
            self.rows.setdefault(f"{label or column} published", tuple(cells))
        self.rows[name] = tuple(
            _cell(100 * row.mean, 100 * row.sd, row.equivalent, paper, self.n_trials)
            for row, paper in zip(ours.itertuples(), papers, strict=True)
        )

    def summary(self, table: int, found: Comparison, fact: tuple[str, str]) -> Summary:
        facts = [each for each in found._facts if each[0] in ("Trials", "Test")]
        body = tuple((name, *cells) for name, cells in self.rows.items())
        return Summary(f"Table {table}: {_TITLES[table]}", (*facts, fact), (body,), found._notes)


def _run(
    experiment: Experiment, methods: Mapping[Any, Callable[..., Any]], n_jobs: int, **options: Any
) -> Comparison:
    found = study(
        methods,
        experiment.sources,
        n_trials=experiment.n_trials,
        rng=experiment.table,
        n_jobs=n_jobs,
        **options,
    )
    if found._notes and "interrupted" in found._notes[0]:
        raise KeyboardInterrupt  # a part of a table must not be set beside the paper's
    return found


def _published(table: int, column: str) -> pd.DataFrame:
    return load_published().query(f"table == {table} and column == '{column}'")


def _cell(mean: float, sd: float, bold: bool, paper: Any = None, n: int = 0) -> str:
    """Format a mean and SD, marked if Welch's test tells it from the published one."""
    text = f"{mean:.2f} ± {sd:.2f}"
    if paper is not None:
        test = ttest_ind_from_stats(mean, sd, n, paper["mean"], paper["sd"], n, equal_var=False)
        if test.pvalue < 0.05:
            text += " (+)" if mean > paper["mean"] else " (-)"
    return Bold(text) if bold else text
