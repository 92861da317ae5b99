"""Tables 1 to 7: measured accuracy beside the published figures."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import ttest_ind_from_stats

from .._compare.api import study
from .._compare.comparison import Comparison
from .._compare.scores import TEST_HEADING, TRIALS_HEADING
from .._compare.study_trial import trial_rng
from .._summary.summary import Summary, shown
from .._summary.text import Bold
from .._utils.options import seed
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
#: The significance level at which a result is marked as different from the published one.
_LEVEL = 0.05


def accuracy_table(experiment: Experiment, n_jobs: int) -> Summary:
    """Return Table 1, 2, 3, 4 or 7."""
    comparison = _run(experiment, protocol.methods(experiment), n_jobs)
    rows = _SideBySide(experiment)
    for name in comparison.table.index.unique("method"):
        published = None
        if name in _COUNTERPART:
            published = _published(experiment.table, _COUNTERPART[name])
            rows.add_published(_COUNTERPART[name], published)
        rows.add_ours(name, comparison.table.xs(name, level="method"), published)
    return rows.summary(
        experiment.table,
        comparison,
        ("False-negative target φ", _phi_estimates(experiment)),
    )


def sensitivity_table(experiment: Experiment, n_jobs: int) -> Summary:
    """Return Table 5 or 6, on the trials of Table 1 or 2."""
    table = protocol.SENSITIVITY_TABLES[experiment.table]
    printed = _run_misjudged(experiment, n_jobs, printed=True)
    default = _run_misjudged(experiment, n_jobs, printed=False)
    rows = _SideBySide(experiment)
    for factor in protocol.FACTORS:
        name = f"c={factor}"
        if factor == 1:  # φ is not misjudged, so the published figures are in the accuracy table
            published = _published(experiment.table, "A.PbN")
        else:
            published = _published(table, name)
        rows.add_published(name, published)
        rows.add_ours(f"{name} as printed", printed.table.xs(factor, level="method"), published)
        rows.add_ours(f"{name} default", default.table.xs(factor, level="method"), None)
    return rows.summary(table, printed, ("Bold", "not significantly different from c=1.0"))


class _SideBySide:
    """A table with a column per setting, in which a published row precedes its counterparts."""

    def __init__(self, experiment: Experiment) -> None:
        self.n_trials = experiment.n_trials
        self.rows: dict[str, tuple[str, ...]] = {"observed negatives": tuple(experiment.sources)}

    def add_published(self, name: str, published: pd.DataFrame) -> None:
        """Add a published row, unless it is there already."""
        cells = tuple(_cell(row.mean, row.sd, row.bold) for row in published.itertuples())
        self.rows.setdefault(f"{name} published", cells)

    def add_ours(self, name: str, ours: pd.DataFrame, published: pd.DataFrame | None) -> None:
        """Add a measured row, in percent, marked where it differs from `published`."""
        counterparts = [None] * len(ours) if published is None else published.to_dict("records")
        self.rows[name] = tuple(
            _cell(100 * row.mean, 100 * row.sd, row.equivalent, paper, self.n_trials)
            for row, paper in zip(ours.itertuples(), counterparts, strict=True)
        )

    def summary(self, table: int, comparison: Comparison, last_row: tuple[str, str]) -> Summary:
        study_rows = dict(comparison._summary_rows)
        summary_rows = (
            (TRIALS_HEADING, study_rows[TRIALS_HEADING]),
            (TEST_HEADING, study_rows[TEST_HEADING]),
            last_row,
        )
        body = tuple((name, *cells) for name, cells in self.rows.items())
        title = f"Table {table}: {_TITLES[table]}"
        return shown(Summary(title, summary_rows, (body,), comparison._notes), verbose=False)


def _phi_estimates(experiment: Experiment) -> str:
    """Return the mean and SD of the trials' estimates of φ, beside the published ones."""
    # Every row of a table has the same reference sets, and so the same estimates of φ.
    source = next(iter(experiment.sources.values()))
    study_seed = seed(experiment.table)  # as `study` derives it in `_run`
    splits = (source(rng=trial_rng(study_seed, trial)) for trial in range(experiment.n_trials))
    phi = 100 * np.array([protocol.estimate_phi(split) for split in splits])
    paper = _published(experiment.table, "phi").iloc[0]
    ours = _cell(phi.mean(), phi.std(ddof=1), bold=False, paper=paper, n=len(phi))
    return f"{ours}; published {paper['mean']:.2f} ± {paper['sd']:.2f}"


def _run_misjudged(experiment: Experiment, n_jobs: int, printed: bool) -> Comparison:
    """Compare adjusted PbN at each factor of φ with that at φ itself."""
    methods = {
        factor: protocol.adjusted(experiment, printed, factor) for factor in protocol.FACTORS
    }
    return _run(experiment, methods, n_jobs, reference=1.0)


def _run(
    experiment: Experiment, methods: Mapping[Any, Callable[..., Any]], n_jobs: int, **options: Any
) -> Comparison:
    comparison = study(
        methods,
        experiment.sources,
        n_trials=experiment.n_trials,
        rng=experiment.table,
        n_jobs=n_jobs,
        **options,
    )
    if comparison._interrupted:
        raise KeyboardInterrupt  # a part of a table must not be set beside the paper's
    return comparison


def _published(table: int, column: str) -> pd.DataFrame:
    return load_published().query(f"table == {table} and column == '{column}'")


def _cell(mean: float, sd: float, bold: bool, paper: Any = None, n: int = 0) -> str:
    """Format a mean and SD, marked if Welch's test tells it from the published one."""
    text = f"{mean:.2f} ± {sd:.2f}"
    if paper is not None:
        test = ttest_ind_from_stats(mean, sd, n, paper["mean"], paper["sd"], n, equal_var=False)
        if test.pvalue < _LEVEL:
            text += " (+)" if mean > paper["mean"] else " (-)"
    return Bold(text) if bold else text
