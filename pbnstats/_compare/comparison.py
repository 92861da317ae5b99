"""`Comparison`, the result of `compare` and `study`."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._diagnostics.note import Note
from .._summary.summary import Summary
from .._utils import options
from .pairwise import ComparisonResults, PairwiseTests, ResultKey, stack_tables
from .summary import StudyDescription, summarize

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FAILURE_COLUMNS = ["setting", "trial", "method", "error"]
DROPPED_COLUMNS = ["setting", "trial", "missing", "unseen", "unseen_validation"]


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """The result of `compare` or `study`: each method's score, and tests of the differences.

    Printing it shows its summary. ``comparison[name]`` selects one metric, data set or setting,
    as in ``comparison["auc"]["wine"]``.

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
        """The name of the method with the best mean score, or the best mean rank.

        With several settings, a dict by setting. With several metrics, the first metric decides.
        """
        return self._deciding_attribute("best")

    @property
    def equivalent(self) -> Any:
        """The names of the best method and of the methods not significantly different from it.

        If `reference` was given, that method takes the place of the best. The value is a list or,
        with several settings, a dict of lists. Across data sets, Nemenyi's test decides. The list
        does not show that the methods are equal; to test for equivalence, give `margin`.
        """
        return self._deciding_attribute("equivalent")

    @property
    def table(self) -> pd.DataFrame:
        """The table of scores, with a row per method and setting.

        The columns are ``mean``, ``sd``, ``n`` and ``equivalent``; `margin` adds ``within_margin``.
        Across data sets, the table has the mean ``rank`` and no ``sd``. For fitted models it has a
        column per metric, and ``comparison[metric].table`` has the ``std.error``.
        """
        all_tests, levels = self._shown_tests()
        if self._results.are_fits and levels:
            return pd.DataFrame({key.metric: c.table["estimate"] for key, c in all_tests.items()})
        return stack_tables({key: tests.table for key, tests in all_tests.items()}, levels)

    @property
    def pairwise(self) -> pd.DataFrame:
        """The table of pairwise tests: ``first`` minus ``second``, with its interval and p value.

        ``effect.size`` is Cohen's d for a t-test, and the rank-biserial correlation for a
        signed-rank test. Across data sets, the table also has the first method's ``wins``,
        ``ties`` and ``losses``, and ``p.nemenyi``. With `margin`, ``p.lower`` tests that the
        difference is above -margin, ``p.upper`` tests that it is below +margin, and ``p.tost`` is
        the greater of the two, after any adjustment.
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
        """Each method's mean rank across data sets, where 1 is the best; None for one data set."""
        ranking = self._results.ranking
        return None if ranking is None else ranking.tests.table["rank"].copy()

    @property
    def pvalue(self) -> float | None:
        """The p value of Friedman's test that all methods rank alike; None for one data set."""
        ranking = self._results.ranking
        return None if ranking is None else ranking.pvalue

    @property
    def critical_difference(self) -> float | None:
        """The least significant difference in mean rank (Nemenyi); None for one data set."""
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
        """Return the summary of the comparison, to print or export.

        The methods in `equivalent` are in bold. With several settings, the table has a row for
        each setting. Otherwise the pairwise tests follow; for a study, those of its first metric.
        ``as_latex()`` gives a complete floating table, which is split if it exceeds a page.

        Parameters
        ----------
        digits : int, optional
            Decimal places; by default, enough for four significant digits.
        verbose : bool
            Whether to add the effect sizes, and the technical lines and notes.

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
        return summarize(self._results, summary_rows, self._notes, self._statistic, digits, verbose)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot each method's difference from a reference method, and return the Axes.

        The reference is `reference` if that was given, and otherwise the best method over all
        settings. Across data sets, the plot is a critical-difference diagram of the first metric.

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
