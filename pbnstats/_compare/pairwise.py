"""Which method is best, and which do not differ from it: within a data set, and across several."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from .._diagnostics.note import Note
from .._frame.sample import Array
from .._utils import options
from .._utils.options import quoted_list
from .significance import (
    Difference,
    critical_difference,
    friedman,
    holm,
    nemenyi,
    one_sided,
    paired,
    rank_rows,
    welch,
    wilcoxon,
)

#: Each test's name in prose, and that of its statistic.
TESTS = {
    "paired": ("paired t-test", "t"),
    "welch": ("Welch's t-test", "t"),
    "corrected": ("Nadeau-Bengio corrected t-test", "t"),
    "wilcoxon": ("Wilcoxon signed-rank test", "W"),
}
#: The value of `method` that compares across data sets, and not across trials.
FRIEDMAN = "friedman"
#: The fewest trials that give a spread, and so a test.
MIN_TRIALS = 2
#: The pairwise table's names for the first fields of a `Difference`.
_COLUMNS = ["n", "difference", "conf.low", "conf.high", "statistic", "df", "p.value", "effect.size"]

#: Given the names of two methods, test the first less the second.
PairTest: TypeAlias = Callable[[Hashable, Hashable], Difference]
#: The fewest data sets that can be ranked over.
MIN_DATA_SETS = 2
#: What a message calls each level of a `ResultKey`.
_NOUNS = {"metric": "metric", "data": "data set", "setting": "setting"}


class ResultKey(NamedTuple):
    """The metric, data set and setting of one table of tests. A level that is unused is None."""

    metric: Hashable = None
    data: Hashable = None
    setting: Hashable = None


@dataclass(frozen=True)
class Criteria:
    """The significance level, p value adjustment, reference method and equivalence margin."""

    alpha: float
    adjust: str | None
    reference: Hashable | None
    margin: float | None

    @classmethod
    def checked(
        cls, alpha: Any, adjust: Any, reference: Any, margin: Any, names: list[Any], most: float
    ) -> Criteria:
        """Check the arguments; `most` is the largest difference that the scores can have."""
        if len(names) < 2:
            raise ValueError(f"A comparison needs at least two methods; got {len(names)}.")
        if any(isinstance(name, tuple) for name in names):
            raise ValueError("Name each method by text or a number, not by a tuple.")
        if reference is not None and reference not in names:
            raise ValueError(
                f"Unknown reference {reference!r}. {options.suggest(reference, names)}"
            )
        adjust = None if adjust is None else options.choice("adjust", adjust, ["holm"])
        margin = None if margin is None else options.number("margin", margin, 0, most)
        return cls(options.number("alpha", alpha, 0, 1), adjust, reference, margin)

    def baseline(self, best: Hashable) -> Hashable:
        """Return the method that equivalence is judged against: the reference, or the best."""
        return best if self.reference is None else self.reference


@dataclass(frozen=True)
class PairwiseTests:
    """The tests between methods on one metric.

    `table` has a row per method: its value, its spread, ``n`` and ``equivalent``. `pairwise` has a
    row per pair.
    """

    table: pd.DataFrame
    pairwise: pd.DataFrame
    best: Hashable

    @property
    def equivalent(self) -> list[Hashable]:
        return self.table.index[self.table["equivalent"]].tolist()


def pairwise_tests(
    table: pd.DataFrame, test: PairTest, lower_is_better: bool, criteria: Criteria, t_test: PairTest
) -> PairwiseTests:
    """Test the methods in `table`, whose first column ranks them, against one another.

    `t_test` is used for any equivalence margin. It is `test`, unless that is a rank test.
    """
    names = table.index.tolist()
    values = table.iloc[:, 0]
    best = names[values.argmin() if lower_is_better else values.argmax()]

    baseline = criteria.baseline(best)
    if criteria.reference is None:
        pairs = list(itertools.combinations(names, 2))
    elif baseline in names:
        pairs = [(name, baseline) for name in names if name != baseline]
    else:  # the reference failed in this setting of a study
        pairs = []

    rows = [(first, second, *test(first, second)[: len(_COLUMNS)]) for first, second in pairs]
    pairwise = pd.DataFrame(rows, columns=["first", "second", *_COLUMNS])
    p_values = _adjusted(pairwise["p.value"], criteria)
    if criteria.adjust:
        pairwise["p.adjusted"] = p_values

    tied = {baseline}
    for (first, second), difference, p_value in zip(
        pairs, pairwise["difference"], p_values, strict=True
    ):
        winner = first if (difference < 0) == lower_is_better else second
        # With trials missing, a method can beat the best one on the trials that they share.
        beats_best = criteria.reference is None and difference != 0 and winner != best
        if baseline in (first, second) and (p_value >= criteria.alpha or beats_best):
            tied |= {first, second}
    table = table.assign(equivalent=[name in tied for name in names]).rename_axis("method")

    if criteria.margin is not None:
        sides = [one_sided(t_test(*pair), criteria.margin) for pair in pairs]
        pairwise[["p.lower", "p.upper"]] = np.reshape(sides, (-1, 2))
        pairwise["p.tost"] = _adjusted(pairwise[["p.lower", "p.upper"]].max(axis=1), criteria)
        shown = itertools.compress(pairs, pairwise["p.tost"] < criteria.alpha)
        near = {baseline}.union(*(pair for pair in shown if baseline in pair))
        table["within_margin"] = [name in near for name in names]
    return PairwiseTests(table, pairwise, best)


def _adjusted(p_values: Sequence[float], criteria: Criteria) -> Array:
    plain = np.asarray(p_values, dtype=float)
    return holm(plain) if criteria.adjust else plain


def pairwise_score_tests(
    scores: pd.DataFrame, method: str, test_ratio: float, lower_is_better: bool, criteria: Criteria
) -> PairwiseTests:
    """Test the methods in a table of scores that has a row per trial."""
    table = pd.DataFrame({"mean": scores.mean(), "sd": scores.std(), "n": scores.count()})
    test = score_test(scores, method, test_ratio, criteria.alpha)
    t_test = score_test(scores, "paired", 0.0, criteria.alpha) if method == "wilcoxon" else test
    return pairwise_tests(table, test, lower_is_better, criteria, t_test)


def score_test(scores: pd.DataFrame, method: str, test_ratio: float, alpha: float) -> PairTest:
    """Return the test of two columns. A paired test uses the rows that both methods have."""
    return partial(_test_columns, scores, method, test_ratio, alpha)


def _test_columns(
    scores: pd.DataFrame,
    method: str,
    test_ratio: float,
    alpha: float,
    first: Hashable,
    second: Hashable,
) -> Difference:
    a = scores[first].to_numpy()
    b = scores[second].to_numpy()
    if method == "welch":
        return welch(a[~np.isnan(a)], b[~np.isnan(b)], alpha)
    both = ~np.isnan(a - b)
    if both.sum() < MIN_TRIALS:
        raise ValueError(
            f"{first!r} and {second!r} have {both.sum()} trials in common, and a paired test "
            f"needs at least {MIN_TRIALS}. If the trials are independent, use method='welch'."
        )
    if method == "wilcoxon":
        return wilcoxon(a[both], b[both], alpha)
    return paired(a[both], b[both], alpha, test_ratio)


@dataclass(frozen=True)
class Ranking:
    """The methods' ranks across data sets, each of which counts once (Demšar 2006).

    `scores` and `ranks` have a row per data set, and a column per method.
    """

    scores: pd.DataFrame
    ranks: pd.DataFrame
    #: Friedman's chi-squared, and its p value.
    statistic: float
    pvalue: float
    critical_difference: float
    #: The table has each method's mean ``rank``, and the pairwise tests are over the data sets.
    tests: PairwiseTests
    notes: tuple[Note, ...]


def rank_methods(
    data_sets: Mapping[Hashable, Sequence[Array]],
    names: pd.Index,
    lower_is_better: bool,
    criteria: Criteria,
) -> Ranking | None:
    """Rank the methods of these `names`. A data set has (trials, methods) for each setting.

    Return None if missing scores leave too few methods or data sets.
    """
    # 1. Keep the methods that ran on most data sets, and the data sets on which they all did.
    ran = np.array([~np.isnan(np.vstack(tables)).all(axis=0) for tables in data_sets.values()])
    kept = 2 * ran.sum(axis=0) > ran.any(axis=1).sum()
    methods = names[kept]
    means = [_mean([table[:, kept] for table in tables]) for tables in data_sets.values()]
    index = pd.Index(list(data_sets), name="data", tupleize_cols=False)
    all_scores = pd.DataFrame(means, index, methods)
    scores = all_scores.dropna()
    lacks_reference = criteria.reference is not None and criteria.reference not in methods
    if len(scores) < MIN_DATA_SETS or len(methods) < 2 or lacks_reference:
        return None
    notes = _notes(names[~kept], index[all_scores.isna().any(axis=1)])

    # 2. Test all the methods at once.
    ranks = rank_rows(scores.to_numpy() * (1 if lower_is_better else -1))
    statistic, pvalue = friedman(ranks)
    critical = critical_difference(ranks, criteria.alpha)
    ranks = pd.DataFrame(ranks, scores.index, scores.columns)

    # 3. Test each pair on its own scores, which no third method can move.
    table = pd.DataFrame({"rank": ranks.mean(), "mean": scores.mean(), "n": scores.count()})
    signed, t_test = (
        score_test(scores, name, 0.0, criteria.alpha) for name in ("wilcoxon", "paired")
    )
    tests = pairwise_tests(table, signed, True, replace(criteria, adjust="holm"), t_test)

    # 4. Mark the methods as the diagram joins them.
    gaps = table["rank"] - table["rank"].loc[criteria.baseline(tests.best)]
    equivalent = (gaps.abs() < critical) | (pvalue >= criteria.alpha)
    tests = PairwiseTests(
        tests.table.assign(equivalent=equivalent),
        tests.pairwise.assign(**_by_ranks(tests.pairwise, ranks)),
        tests.best,
    )
    return Ranking(scores, ranks, statistic, pvalue, critical, tests, tuple(notes))


def _mean(tables: Sequence[Array]) -> Array:
    """Return the mean of the settings' means, each over the trials that all the methods have."""
    shared = [table[~np.isnan(table).any(axis=1)] for table in tables if not np.isnan(table).all()]
    if not shared or not all(map(len, shared)):
        return np.full(tables[0].shape[1], np.nan)
    return np.mean([table.mean(axis=0) for table in shared], axis=0)


def _by_ranks(pairwise: pd.DataFrame, ranks: pd.DataFrame) -> dict[str, Array]:
    """Return the pairwise table's columns that come from the ranks."""
    first, second = (ranks[pairwise[side].tolist()].to_numpy() for side in ("first", "second"))
    return {
        "wins": (first < second).sum(axis=0),
        "ties": (first == second).sum(axis=0),
        "losses": (first > second).sum(axis=0),
        "p.nemenyi": nemenyi(ranks.to_numpy(), (first - second).mean(axis=0)),
    }


def _notes(methods: pd.Index, data_sets: pd.Index) -> Iterator[Note]:
    if len(methods):
        yield Note(
            "not-ranked",
            "Methods not ranked, because they have no score on half of the data sets or more: "
            f"{quoted_list(methods)}.",
        )
    if len(data_sets):
        yield Note(
            "data-sets-left-out",
            "Data sets left out of the ranking, because a method has no score on them: "
            f"{quoted_list(data_sets)}. This favours a method that fails on hard data sets.",
        )


@dataclass(frozen=True)
class ComparisonResults:
    """The pairwise tests by metric, data set and setting, and any rankings across data sets."""

    all_tests: Mapping[ResultKey, PairwiseTests]
    criteria: Criteria
    #: Whether lower is better, for each metric. The first decides who is best.
    lower_is_better: Mapping[Hashable, bool]
    #: The trials' scores, also of settings and methods that failed too often for a test. Fitted
    #: models have none.
    scores: Mapping[ResultKey, pd.DataFrame] = field(default_factory=dict)
    #: By metric.
    rankings: Mapping[Hashable, Ranking] = field(default_factory=dict)

    @property
    def are_fits(self) -> bool:
        return not (self.scores or self.rankings)

    @property
    def metric(self) -> Hashable:
        return next(iter(self.lower_is_better))

    @property
    def ranking(self) -> Ranking | None:
        return self.rankings.get(self.metric)

    @property
    def deciding(self) -> dict[ResultKey, PairwiseTests]:
        """The tests on the metric that decides which method is best."""
        return {key: each for key, each in self.all_tests.items() if key.metric == self.metric}

    @property
    def levels(self) -> list[str]:
        """The levels of `ResultKey` that have more than one value."""
        return [level for level in ResultKey._fields if len(self.names(level)) > 1]

    @property
    def outer_level(self) -> str:
        return next(iter(self.levels), "metric" if self.are_fits else "setting")

    def names(self, level: str) -> list[Hashable]:
        return list(dict.fromkeys(getattr(key, level) for key in self.all_tests))

    def title(self, key: ResultKey) -> str:
        """Return the names that tell one table of tests from the others."""
        names = (getattr(key, level) for level in self.levels)
        return ": ".join(str(name) for name in names if name is not None)

    def ranked(self) -> ComparisonResults:
        """Return the results with a ranking on each metric, if there are data sets enough."""
        rankings = {}
        methods = next(iter(self.scores.values())).columns
        for metric, lower_is_better in self.lower_is_better.items():
            data_sets: dict[Hashable, list[Array]] = {}
            for key, table in self.scores.items():
                if key.metric == metric:
                    data_sets.setdefault(key.data, []).append(table.to_numpy())
            ranking = rank_methods(data_sets, methods, lower_is_better, self.criteria)
            if ranking is not None:
                rankings[metric] = ranking
        return replace(self, rankings=rankings)

    def level_of(self, name: Hashable) -> str | None:
        """Return the outermost level that has this name, preferring one with several names."""
        levels = [*self.levels, self.outer_level, *ResultKey._fields]
        return next((level for level in levels if name in self.names(level)), None)

    def missing(self, name: Hashable) -> str:
        """Return the message for a name that no level has."""
        if not self.all_tests:
            return (
                "This comparison cannot be indexed, because it has only one score per method and "
                "data set. See .scores."
            )
        levels = self.levels or [self.outer_level]
        known = [each for level in levels for each in self.names(level)]
        nouns = " or ".join(_NOUNS[level] for level in levels)
        return f"There is no {nouns} {name!r}. {options.suggest(name, known)}"

    def only(self, level: str, name: Hashable) -> ComparisonResults:
        """Return the results on one metric, in one data set or in one setting."""

        def within(parts: Mapping[ResultKey, Any]) -> dict[ResultKey, Any]:
            return {key: part for key, part in parts.items() if getattr(key, level) == name}

        metrics = [name] if level == "metric" else list(self.lower_is_better)
        part = ComparisonResults(
            within(self.all_tests),
            self.criteria,
            {metric: self.lower_is_better[metric] for metric in metrics},
            within(self.scores),
        )
        return part.ranked() if self.rankings else part


def stack_tables(parts: Mapping[ResultKey, pd.DataFrame], levels: Sequence[str]) -> pd.DataFrame:
    """Return the tables one under another, with an outer index for each of the levels."""
    table = pd.concat(parts.values())
    sizes = [len(part) for part in parts.values()]
    outer = []
    for level in levels:
        names = [getattr(key, level) for key in parts]
        outer.append(pd.Index(names, name=level, tupleize_cols=False).repeat(sizes))
    return table.set_index([*outer, table.index]) if outer else table.copy()
