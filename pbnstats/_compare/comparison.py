"""The result of comparing methods, and its tables."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._core import options
from .._display.cells import p_value
from .._display.summary import Summary
from .._display.text import Bold, Table
from .contest import Contest, Rules

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FAILURE_COLUMNS = ["setting", "trial", "method", "error"]
#: By default a summary shows the largest mean score to this many significant digits.
_SIGNIFICANT_DIGITS = 4
#: By default a summary shows the metrics of fitted models to this many decimal places.
_METRIC_DECIMALS = 4


@options.with_checked_methods
@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """What `compare` and `study` return. It prints as its summary.

    ``comparison[name]`` is the comparison in one setting or, for fitted models, on one metric.

    Examples
    --------
    >>> import pbnstats as pb
    >>> found = pb.compare({"a": [90, 92, 91], "b": [91, 90, 91], "c": [80, 83, 81]})
    >>> found.best, found.equivalent
    ('a', ['a', 'b'])
    >>> found.table["mean"].round(1).tolist(), len(found.pairwise)
    ([91.0, 90.7, 81.3], 3)
    """

    _contests: dict[Hashable, Contest]
    _rules: Rules
    _facts: tuple[tuple[str, str], ...]
    _notes: tuple[str, ...] = ()
    _statistic: str = "t"
    #: For fitted models the contests are metrics, and this one decides `best`.
    _metric: str | None = None
    _scores: Mapping[Hashable, pd.DataFrame] | None = None
    _failures: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=FAILURE_COLUMNS))
    #: Whether Ctrl-C stopped the study before all of its trials were done.
    _interrupted: bool = False

    def __getitem__(self, name: Hashable) -> Comparison:
        if name not in self._contests:
            hint = options.suggest(name, self._contests)
            raise KeyError(f"There is no {self._contest_kind} {name!r}. {hint}")
        single = replace(self, _contests={name: self._contests[name]})
        if self._metric is not None:
            return replace(single, _metric=str(name))
        failed_here = [setting == name for setting in self._failures["setting"]]
        return replace(single, _failures=self._failures[np.array(failed_here, dtype=bool)])

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._contests)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().as_html()

    @property
    def best(self) -> Any:
        """The method with the best mean; with several settings, a dict by setting."""
        best = {name: contest.best for name, contest in self._contests.items()}
        return self._one_or_by_setting(best)

    @property
    def equivalent(self) -> Any:
        """The best method, or the reference, and those not significantly different from it.

        A list; with several settings, a dict of lists.
        """
        equivalent = {name: contest.equivalent for name, contest in self._contests.items()}
        return self._one_or_by_setting(equivalent)

    @property
    def table(self) -> pd.DataFrame:
        """A row per method (and setting): ``mean``, ``sd``, ``n`` and ``equivalent``.

        For fitted models, a column per metric; one metric's table has its ``std.error``.
        """
        tables = {name: contest.table for name, contest in self._contests.items()}
        if self._metric is not None and len(tables) > 1:
            return pd.DataFrame({name: table["estimate"] for name, table in tables.items()})
        return self._stack(tables)

    @property
    def pairwise(self) -> pd.DataFrame:
        """A row per pair: ``first`` less ``second``, with its interval, test and effect size."""
        stacked = self._stack({name: contest.pairwise for name, contest in self._contests.items()})
        if len(self._contests) > 1:
            stacked = stacked.reset_index(level=0)
        return stacked.reset_index(drop=True)

    @property
    def scores(self) -> pd.DataFrame | None:
        """The score of each trial and method; None for fitted models."""
        return None if self._scores is None else self._stack(self._scores)

    @property
    def failures(self) -> pd.DataFrame:
        """The ``setting``, ``trial``, ``method`` and ``error`` of each failure in a study."""
        return self._failures.copy()

    def summary(self, digits: int | None = None) -> Summary:
        """Return the table, ready to print or export, with the equivalent methods in bold.

        With several settings it has a row for each; otherwise it has the pairwise tests too.

        Parameters
        ----------
        digits : int, optional
            Decimal places; by default, enough for four significant digits.

        Examples
        --------
        >>> import pbnstats as pb
        >>> found = pb.compare({"a": [90, 92, 91], "b": [80, 83, 81]})
        >>> "| a | **91.00 ± 1.00** | 3 |" in found.summary().as_markdown()
        True
        """
        if digits is None:
            digits = self._default_digits()
        options.whole("digits", digits)
        several = len(self._contests) > 1
        tables = [self._table_by_contest(digits) if several else self._table_by_method(digits)]
        if not several or self._metric:
            tables.append(self._pairwise_table(digits))
        notes = (*self._notes, *self._cautions(), self._legend())
        return Summary("Comparison of methods", self._facts, tuple(tables), notes)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot the differences, with their intervals, and return the Axes.

        With several settings or metrics, only those from the best method or the reference.

        Examples
        --------
        >>> import pbnstats as pb
        >>> pb.compare({"a": [90, 92, 91], "b": [80, 83, 81]}).plot().get_xlabel()
        'Difference, with 95% interval'
        """
        from .._display import plots

        several = len(self._contests) > 1
        columns = ["first", "second", "difference", "conf.low", "conf.high"]
        labels = []
        rows = []
        for name, contest in self._contests.items():
            anchor = contest.best if self._rules.reference is None else self._rules.reference
            prefix = f"{name}: " if several else ""
            for first, second, gap, low, high in contest.pairwise[columns].itertuples(index=False):
                if first == anchor:  # turn the pair round, so that the anchor is subtracted
                    labels.append(f"{prefix}{second} − {first}")
                    rows.append((-gap, -high, -low))
                elif second == anchor or not several:
                    labels.append(f"{prefix}{first} − {second}")
                    rows.append((gap, low, high))
        level = 100 * (1 - self._rules.alpha)
        table = pd.DataFrame(rows, index=labels, columns=["gap", "low", "high"])
        return plots.intervals(table, f"Difference, with {level:g}% interval", ax)

    @property
    def _contest_kind(self) -> str:
        return "metric" if self._metric else "setting"

    @property
    def _cell_contents(self) -> str:
        return "estimate ± SE" if self._metric else "mean ± SD"

    def _one_or_by_setting(self, values: dict[Hashable, Any]) -> Any:
        """Return the value of the deciding metric or the only setting, or else all of them."""
        if self._metric is not None:
            return values[self._metric]
        return values if len(values) > 1 else next(iter(values.values()))

    def _stack(self, tables: Mapping[Hashable, pd.DataFrame]) -> pd.DataFrame:
        """Return this comparison's one table, or all of them under an outer index level."""
        parts = [tables[name] for name in self._contests]
        if len(parts) == 1:
            return parts[0].copy()
        keys = pd.Index(list(self._contests), name=self._contest_kind, tupleize_cols=False)
        stacked = pd.concat(parts)
        outer = keys.repeat([len(part) for part in parts])
        return stacked.set_index([outer, stacked.index])

    def _default_digits(self) -> int:
        if self._metric:
            return _METRIC_DECIMALS
        largest = max(contest.table["mean"].abs().max() for contest in self._contests.values())
        whole_digits = 1 + int(np.floor(np.log10(largest or 1.0)))
        return max(0, _SIGNIFICANT_DIGITS - whole_digits)

    def _table_by_contest(self, digits: int) -> Table:
        """Return a row for each setting or metric, and a column for each method."""
        cells = {name: _cells(contest, digits) for name, contest in self._contests.items()}
        methods = list(dict.fromkeys(method for row in cells.values() for method in row))
        rows = [(self._contest_kind, *map(str, methods))]
        for name, row in cells.items():
            rows.append((str(name), *(row.get(method, "failed") for method in methods)))
        return tuple(rows)

    def _table_by_method(self, digits: int) -> Table:
        """Return a row for each method of the only contest."""
        name, contest = next(iter(self._contests.items()))
        rows = [("" if name is None else str(name), self._cell_contents, "n")]
        for method, cell in _cells(contest, digits).items():
            rows.append((str(method), cell, str(contest.table["n"][method])))
        return tuple(rows)

    def _pairwise_table(self, digits: int) -> Table:
        tail = self._rules.alpha / 2
        p_column = "p.adjusted" if self._rules.adjust else "p.value"
        p_heading = "p (Holm)" if self._rules.adjust else "p"
        ends = (f"[{tail:g}", f"{1 - tail:g}]")
        rows: list[tuple[str, ...]] = [
            ("", "difference", *ends, self._statistic, p_heading, "effect size")
        ]
        for pair in self.pairwise.to_dict("records"):
            prefix = f"{pair['metric']}: " if "metric" in pair else ""
            row = (
                f"{prefix}{pair['first']} - {pair['second']}",
                f"{pair['difference']:.{digits}f}",
                f"{pair['conf.low']:.{digits}f}",
                f"{pair['conf.high']:.{digits}f}",
                f"{pair['statistic']:.2f}",
                p_value(pair[p_column]),
                f"{pair['effect.size']:.2f}",
            )
            rows.append(row)
        return tuple(rows)

    def _legend(self) -> str:
        anchor = "the best" if self._rules.reference is None else repr(self._rules.reference)
        adjusted = ", after Holm's adjustment" if self._rules.adjust else ""
        return (
            f"Cells are {self._cell_contents}. Bold (or *) marks {anchor} and the methods not "
            f"significantly different from it at {100 * self._rules.alpha:g}%{adjusted}; that is "
            "no proof that they are equal."
        )

    def _cautions(self) -> Iterator[str]:
        pairs = self.pairwise[["statistic", "conf.low"]].astype(float)
        if np.isinf(pairs["statistic"]).any():
            yield "Two methods differ by the very same amount each time, so t is infinite."
        if np.isinf(pairs["conf.low"]).any():
            yield "Two methods differ in too few trials for this test to find anything. Run more."
        if self._rules.adjust:
            kind = self._contest_kind
            yield f"The p values are adjusted within each {kind}; the intervals are not."


def _cells(contest: Contest, digits: int) -> dict[Hashable, str]:
    """Return each method's value and spread as text, in bold if it is among the equivalent."""
    cells: dict[Hashable, str] = {}
    for method, value, spread, _, equivalent in contest.table.itertuples():
        text = f"{value:.{digits}f} ± {spread:.{digits}f}"
        cells[method] = Bold(text) if equivalent else text
    return cells
