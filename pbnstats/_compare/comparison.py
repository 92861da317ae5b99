"""`Comparison`, the result of `compare` and `study`."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._diagnostics.note import Note
from .._summary.summary import Summary, shown
from .._utils import options
from .pairwise import ComparisonResults, PairwiseTests, ResultKey, stack_tables
from .summary import StudyDescription, summarize

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FAILURE_COLUMNS = ["setting", "trial", "method", "error"]
DROPPED_COLUMNS = ["setting", "trial", "missing", "unseen", "unseen_validation"]


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """What `compare` and `study` return. It prints as its summary.

    ``comparison[name]`` is the comparison on one metric, in one data set or in one setting.

    Examples
    --------
    >>> import pbnstats as pb
    >>> found = pb.compare({"a": [90, 92, 91], "b": [91, 90, 91], "c": [80, 83, 81]})
    >>> found.best, found.equivalent
    ('a', ['a', 'b'])
    >>> found.table["mean"].round(1).tolist(), len(found.pairwise)
    ([91.0, 90.7, 81.3], 3)
    """

    _results: ComparisonResults
    _summary_rows: tuple[tuple[str, str], ...] = ()
    _notes: tuple[Note, ...] = ()
    _statistic: str = "t"
    #: For a study: what was done in it.
    _description: StudyDescription | None = None
    _failures: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=FAILURE_COLUMNS))
    _dropped: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=DROPPED_COLUMNS))
    #: Whether Ctrl-C stopped the study before all of its trials were done.
    _interrupted: bool = False

    def __getitem__(self, name: Hashable) -> Comparison:
        level = self._results.level_of(name)
        if level is None and isinstance(name, tuple) and name:
            inner = name[1:] if len(name) > 2 else name[-1]
            return self[name[0]][inner]
        if level is None:
            raise KeyError(self._results.missing(name))
        failures, dropped = (
            table[np.array([each == name for each in table[level]], dtype=bool)]
            if level in table
            else table
            for table in (self._failures, self._dropped)
        )
        results = self._results.only(level, name)
        return replace(self, _results=results, _failures=failures, _dropped=dropped)

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._results.names(self._results.outer_level))

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().as_html()

    @property
    def best(self) -> Any:
        """The method with the best mean, or mean rank; with several settings, a dict by setting.

        Of a study's metrics, the first decides.
        """
        return self._deciding_attribute("best")

    @property
    def equivalent(self) -> Any:
        """The best method, or the reference, and those not significantly different from it.

        A list; with several settings, a dict of lists. Across data sets, Nemenyi's test decides.
        """
        return self._deciding_attribute("equivalent")

    @property
    def table(self) -> pd.DataFrame:
        """A row per method (and setting): ``mean``, ``sd``, ``n`` and ``equivalent``.

        Across data sets it has the mean ``rank``, and no ``sd``. A margin adds ``within_margin``.
        For fitted models, a column per metric; one metric's table has its ``std.error``.
        """
        all_tests, levels = self._shown_tests()
        if self._results.are_fits and levels:
            return pd.DataFrame({key.metric: c.table["estimate"] for key, c in all_tests.items()})
        return stack_tables({key: tests.table for key, tests in all_tests.items()}, levels)

    @property
    def pairwise(self) -> pd.DataFrame:
        """A row per pair: ``first`` less ``second``, with its interval, test and effect size.

        Across data sets it also has the first's ``wins``, ``ties`` and ``losses``, and
        ``p.nemenyi``. A margin adds the one-sided ``p.lower`` and ``p.upper``; and ``p.tost``, the
        greater of them, after any adjustment.
        """
        all_tests, levels = self._shown_tests()
        table = stack_tables({key: tests.pairwise for key, tests in all_tests.items()}, levels)
        return (table.reset_index(levels) if levels else table).reset_index(drop=True)

    @property
    def scores(self) -> pd.DataFrame | None:
        """The score of each trial and method; None for fitted models."""
        results = self._results
        if results.scores:
            return stack_tables(
                {key: results.scores[key] for key in results.all_tests}, results.levels
            )
        return None if results.ranking is None else results.ranking.scores.copy()

    @property
    def ranks(self) -> pd.Series | None:
        """Across data sets, each method's mean rank, where 1 is the best; otherwise None."""
        ranking = self._results.ranking
        return None if ranking is None else ranking.tests.table["rank"].copy()

    @property
    def pvalue(self) -> float | None:
        """Across data sets, that of Friedman's test that all are equally good; otherwise None."""
        ranking = self._results.ranking
        return None if ranking is None else ranking.pvalue

    @property
    def critical_difference(self) -> float | None:
        """Across data sets, the least gap in mean rank that Nemenyi's test finds; else None."""
        ranking = self._results.ranking
        return None if ranking is None else ranking.critical_difference

    @property
    def failures(self) -> pd.DataFrame:
        """A study's failures: the ``data``, ``setting``, ``trial``, ``method`` and ``error``."""
        return self._failures.copy()

    @property
    def dropped(self) -> pd.DataFrame:
        """The rows that a study left out, counted by ``data``, ``setting`` and ``trial``.

        ``missing`` counts the test rows with a missing value, a weight of 0 or no estimable
        prediction; ``unseen`` those with a level that some method's training rows lack; and
        ``unseen_validation`` the most validation rows with such a level for any method. Trials
        that left out none are not listed.
        """
        return self._dropped.copy()

    def summary(self, digits: int | None = None, *, verbose: bool = False) -> Summary:
        """Return the table, ready to print or export, with the equivalent methods in bold.

        With several settings it has a row for each; otherwise it has the pairwise tests too, which
        for a study are those on its first metric.

        Parameters
        ----------
        digits : int, optional
            Decimal places; by default, enough for four significant digits.
        verbose : bool
            Whether to add the technical lines and notes.

        Examples
        --------
        >>> import pbnstats as pb
        >>> found = pb.compare({"a": [90, 92, 91], "b": [80, 83, 81]})
        >>> "| a | **91.00 ± 1.00** | 3 |" in found.summary().as_markdown()
        True
        """
        digits = None if digits is None else options.integer("digits", digits)
        of_study = (
            () if self._description is None else self._description.summary_rows(self._results)
        )
        summary_rows = (*of_study, *self._summary_rows)
        summary = summarize(self._results, summary_rows, self._notes, self._statistic, digits)
        return shown(summary, verbose)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot each method's difference from one other, setting by setting, and return the Axes.

        That one is the reference, or else the best over all settings. Across data sets, the plot
        is the critical-difference diagram of the metric that decides.

        Examples
        --------
        >>> import pbnstats as pb
        >>> pb.compare({"a": [90, 92, 91], "b": [80, 83, 81]}).plot().get_xlabel()
        'Difference, with 95% interval'
        """
        from .plot import plot

        return plot(self._results, ax)

    def _shown_tests(self) -> tuple[Mapping[ResultKey, PairwiseTests], list[str]]:
        """Return the tests that `table` and `pairwise` show, and the levels that index them."""
        rankings = self._results.rankings
        if not rankings:
            return self._results.all_tests, self._results.levels
        all_tests = {ResultKey(metric): ranking.tests for metric, ranking in rankings.items()}
        return all_tests, ["metric"] if len(all_tests) > 1 else []

    def _deciding_attribute(self, name: str) -> Any:
        """Return an attribute of the tests on the deciding metric; by setting, if several."""
        if self._results.ranking is not None:
            return getattr(self._results.ranking.tests, name)
        levels = [level for level in self._results.levels if level != "metric"]
        values = {}
        for key, tests in self._results.deciding.items():
            names = tuple(getattr(key, level) for level in levels)
            values[names[0] if len(names) == 1 else names] = getattr(tests, name)
        return values if levels else values[()]
