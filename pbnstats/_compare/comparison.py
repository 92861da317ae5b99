"""The result of comparing methods, and its tables."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._core import options
from .._display.describe import p_value
from .._display.summary import Summary
from .._display.text import Bold, Table
from .contest import Contest, Rules

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FAILURE_COLUMNS = ["setting", "trial", "method", "error"]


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

    def __getitem__(self, name: Hashable) -> Comparison:
        if name not in self._contests:
            raise KeyError(
                f"There is no {self._by} {name!r}. {options.suggest(name, self._contests)}"
            )
        one = replace(self, _contests={name: self._contests[name]})
        if self._metric is not None:
            return replace(one, _metric=str(name))
        here = np.array([setting == name for setting in self._failures["setting"]], dtype=bool)
        return replace(one, _failures=self._failures[here])

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._contests)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().as_html()

    @property
    def best(self) -> Any:
        """The method with the best mean; with several settings, a dict by setting."""
        return self._by_setting({name: c.best for name, c in self._contests.items()})

    @property
    def equivalent(self) -> Any:
        """The best method, or the reference, and those not significantly different from it.

        A list; with several settings, a dict of lists.
        """
        tables = {name: c.table for name, c in self._contests.items()}
        return self._by_setting({k: t.index[t["equivalent"]].tolist() for k, t in tables.items()})

    @property
    def table(self) -> pd.DataFrame:
        """A row per method (and setting): ``mean``, ``sd``, ``n`` and ``equivalent``.

        For fitted models, a column per metric; one metric's table has its ``std.error``.
        """
        tables = {name: c.table for name, c in self._contests.items()}
        if self._metric is not None and len(tables) > 1:
            return pd.DataFrame({name: table["estimate"] for name, table in tables.items()})
        return self._stack(tables)

    @property
    def pairwise(self) -> pd.DataFrame:
        """A row per pair: ``first`` less ``second``, with its interval, test and effect size."""
        stacked = self._stack({name: c.pairwise for name, c in self._contests.items()})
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
            size = max(c.table.iloc[:, 0].abs().max() for c in self._contests.values()) or 1.0
            digits = 4 if self._metric else max(0, 3 - int(np.floor(np.log10(size))))
        options.whole("digits", digits)
        cells = {name: _cells(c, digits) for name, c in self._contests.items()}
        spread = "estimate ± SE" if self._metric else "mean ± SD"
        methods = list(dict.fromkeys(method for row in cells.values() for method in row))
        if len(cells) > 1:
            rows = [(str(k), *(row.get(m, "failed") for m in methods)) for k, row in cells.items()]
            tables = [((self._by, *map(str, methods)), *rows)]
        else:
            ((name, row),) = cells.items()
            sizes = self._contests[name].table["n"]
            rows = [(str(method), cell, str(sizes[method])) for method, cell in row.items()]
            tables = [(("" if name is None else str(name), spread, "n"), *rows)]
        if len(cells) == 1 or self._metric:
            tables.append(self._pairwise_table(digits))
        anchor = "the best" if self._rules.reference is None else repr(self._rules.reference)
        adjusted = ", after Holm's adjustment" if self._rules.adjust else ""
        key = (
            f"Cells are {spread}. Bold (or *) marks {anchor} and the methods not significantly "
            f"different from it at {100 * self._rules.alpha:g}%{adjusted}; that is no proof that "
            "they are equal."
        )
        notes = (*self._notes, *self._cautions(), key)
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

        labels, rows, several = [], [], len(self._contests) > 1
        for name, contest in self._contests.items():
            anchor = contest.best if self._rules.reference is None else self._rules.reference
            columns = ["first", "second", "difference", "conf.low", "conf.high"]
            for first, second, gap, low, high in contest.pairwise[columns].itertuples(index=False):
                if first == anchor:
                    first, second, gap, low, high = second, first, -gap, -high, -low
                if second == anchor or not several:
                    labels.append(f"{name}: " * several + f"{first} − {second}")
                    rows.append((gap, low, high))
        level = 100 * (1 - self._rules.alpha)
        table = pd.DataFrame(rows, labels, ["gap", "low", "high"])
        return plots.intervals(table, f"Difference, with {level:g}% interval", ax)

    @property
    def _by(self) -> str:
        return "metric" if self._metric else "setting"

    def _by_setting(self, values: dict[Hashable, Any]) -> Any:
        if self._metric is not None:
            return values[self._metric]
        return values if len(values) > 1 else next(iter(values.values()))

    def _stack(self, tables: Mapping[Hashable, pd.DataFrame]) -> pd.DataFrame:
        """Return this comparison's one table, or all of them under an outer index level."""
        parts = [tables[name] for name in self._contests]
        if len(parts) == 1:
            return parts[0].copy()
        keys = pd.Index(list(self._contests), name=self._by, tupleize_cols=False)
        stacked = pd.concat(parts)
        outer = keys.repeat([len(part) for part in parts])
        return stacked.set_index([outer, stacked.index])

    def _pairwise_table(self, digits: int) -> Table:
        tail, p_column = self._rules.alpha / 2, "p.adjusted" if self._rules.adjust else "p.value"
        p_name = "p (Holm)" if self._rules.adjust else "p"
        ends = f"[{tail:g}", f"{1 - tail:g}]"
        rows: list[tuple[str, ...]] = [
            ("", "difference", *ends, self._statistic, p_name, "effect size")
        ]
        for row in self.pairwise.to_dict("records"):
            name = f"{row['metric']}: " if "metric" in row else ""
            interval = (f"{row[k]:.{digits}f}" for k in ("difference", "conf.low", "conf.high"))
            test = f"{row['statistic']:.2f}", p_value(row[p_column]), f"{row['effect.size']:.2f}"
            rows.append((f"{name}{row['first']} - {row['second']}", *interval, *test))
        return tuple(rows)

    def _cautions(self) -> Iterator[str]:
        pairs = self.pairwise[["statistic", "conf.low"]].astype(float)
        if np.isinf(pairs["statistic"]).any():
            yield "Two methods differ by the very same amount each time, so t is infinite."
        if np.isinf(pairs["conf.low"]).any():
            yield "The trials are too few for this test to find any difference. Run more."
        if self._rules.adjust:
            yield f"The p values are adjusted within each {self._by}; the intervals are not."


def _cells(contest: Contest, digits: int) -> dict[Hashable, str]:
    return {
        method: (Bold if equivalent else str)(f"{value:.{digits}f} ± {spread:.{digits}f}")
        for method, value, spread, _, equivalent in contest.table.itertuples()
    }
