"""The summary of a comparison: its heading, tables and legends."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._diagnostics.note import Note
from .._summary.cells import p_value
from .._summary.summary import Summary, shown
from .._summary.text import Bold, Table
from .pairwise import ComparisonResults, Criteria, PairwiseTests, Ranking
from .study_data import SettingKey
from .study_methods import SAMPLE_NAMES, describe_labels
from .study_trial import StudyMetric

#: By default a summary shows the metrics of fitted models to this many decimal places.
_METRIC_DECIMALS = 4
#: By default a table shows the largest mean score to this many significant digits.
_SIGNIFICANT_DIGITS = 4
_WITHIN_MARGIN = "†"


def summarize(
    results: ComparisonResults,
    summary_rows: Sequence[tuple[str, str]],
    notes: Sequence[Note],
    statistic: str,
    digits: int | None,
    verbose: bool,
) -> Summary:
    """Return a comparison's summary. `summary_rows` and `notes` say how the scores arose."""
    decimals = {metric: _decimals(results, metric, digits) for metric in results.lower_is_better}
    if results.rankings:
        summary_rows = (*summary_rows, *_direction(results), *_friedman_rows(results.rankings))
        body = _across_data_sets(results, decimals)
        notes = (*notes, *_notes_on_ranks(results))
    else:
        summary_rows = (*summary_rows, *_direction(results))
        body = _over_trials(results, statistic, decimals, verbose)
        notes = (*notes, *_notes_on_tests(results, statistic))
    if results.criteria.margin is not None:
        is_adjusted = bool(results.rankings or results.criteria.adjust)
        notes = (*notes, Note("margin-legend", _margin_legend(results.criteria, is_adjusted)))
    summary = Summary(
        "Comparison of methods",
        tuple(summary_rows),
        tuple(filter(None, body)),
        tuple(notes),
        _always_floats=True,
    )
    return shown(summary, verbose)


def _decimals(results: ComparisonResults, metric: Hashable, digits: int | None) -> int:
    if digits is not None:
        return digits
    if results.are_fits:
        return _METRIC_DECIMALS
    if metric in results.rankings:
        return _default_digits([results.rankings[metric].tests])
    return _default_digits(list(results.only("metric", metric).all_tests.values()))


def _direction(results: ComparisonResults) -> Iterator[tuple[str, str]]:
    """Yield the summary row that says whether lower or higher scores are better."""
    if results.are_fits:
        return
    by_word: dict[str, list[str]] = {}
    for metric, is_lower in results.lower_is_better.items():
        by_word.setdefault("lower" if is_lower else "higher", []).append(str(metric))
    each = [f"{word} is better for {', '.join(metrics)}" for word, metrics in by_word.items()]
    yield "Direction", "; ".join(each) if len(each) > 1 else f"{next(iter(by_word))} is better"


def _cell_contents(results: ComparisonResults) -> str:
    return "estimate ± SE" if results.are_fits else "mean ± SD"


def _over_trials(
    results: ComparisonResults, statistic: str, decimals: Mapping[Hashable, int], verbose: bool
) -> Iterator[Table]:
    criteria = results.criteria
    rows = [
        (results.title(key), each, decimals[key.metric]) for key, each in results.all_tests.items()
    ]
    if results.levels:
        yield _overview_table(": ".join(results.levels), rows, criteria)
    else:
        key = next(iter(results.all_tests))
        names = [key.metric] if results.are_fits else [key.data, key.setting]
        corner = ": ".join(str(name) for name in names if name is not None)
        _, tests, digits = rows[0]
        yield _method_table(corner, _cell_contents(results), tests, digits, criteria)
    if results.levels in ([], ["metric"]):
        # A study may have many metrics, so only the first has its pairs shown.
        yield _pairwise_table(rows if results.are_fits else rows[:1], statistic, criteria, verbose)


def _within(results: ComparisonResults, metric: Hashable) -> dict[Hashable, PairwiseTests]:
    """Return each data set's tests; none if a ranked score averages settings or lacks trials."""
    scores = [table for key, table in results.scores.items() if key.metric == metric]
    all_tests = {key.data: each for key, each in results.all_tests.items() if key.metric == metric}
    ranked = results.rankings[metric].scores.columns
    are_whole = all(table[ranked].notna().all(axis=None) for table in scores)
    return all_tests if are_whole and len(all_tests) == len(scores) else {}


def _across_data_sets(
    results: ComparisonResults, decimals: Mapping[Hashable, int]
) -> Iterator[Table]:
    for metric, ranking in results.rankings.items():
        corner = "data set" if metric is None else str(metric)
        within = _within(results, metric)
        yield _data_set_table(corner, ranking, within, decimals[metric], results.criteria)
    title = str(results.metric) if len(results.rankings) > 1 else ""
    deciding = title, results.rankings[results.metric].tests, decimals[results.metric]
    yield _pairwise_table([deciding], "W", results.criteria, with_effect_size=False)


def _notes_on_ranks(results: ComparisonResults) -> Iterator[Note]:
    ranking = results.rankings[results.metric]  # a method that fails does so on every metric
    yield from ranking.notes
    yield from _too_few_data_sets(ranking, results.criteria)
    if _within(results, results.metric):
        yield Note("legend", _legend("mean ± SD over a data set's trials", results.criteria))
    elif results.all_tests:
        cells = (
            "Cells are mean scores, with ranks in brackets. Each mean is over the settings and "
            "the trials that all methods completed."
        )
        yield Note(
            "legend",
            f"{cells} For the tests within one data set, use comparison[name].",
            footnote=cells,
        )
    else:
        yield Note("legend", "Cells are scores, with ranks in brackets.")
    yield from _rank_legend(results.criteria)


def _notes_on_tests(results: ComparisonResults, statistic: str) -> Iterator[Note]:
    yield from _degenerate_test_notes(pd.concat(c.pairwise for c in results.all_tests.values()))
    if results.criteria.adjust:
        unit = " and ".join(results.levels or [results.outer_level]).replace("data", "data set")
        yield Note.detail(
            "adjusted-within",
            f"The p values are adjusted within each {unit}; the intervals are not.",
        )
    yield Note("legend", _legend(_cell_contents(results), results.criteria))
    if results.are_fits and {"fnr", "fpr"} & results.lower_is_better.keys():
        yield Note("rates-legend", "fnr and fpr are the false-negative and false-positive rates.")
    if results.levels in ([], ["metric"]):
        effect = "Cohen's d" if statistic == "t" else "the rank-biserial correlation"
        yield Note.detail("effect-size", f"The effect size is {effect}.")


def _default_digits(all_tests: Sequence[PairwiseTests]) -> int:
    """Return the decimal places that suit these mean scores."""
    largest = max(tests.table["mean"].abs().max() for tests in all_tests)
    whole_digits = 1 + int(np.floor(np.log10(largest or 1.0)))
    return max(0, _SIGNIFICANT_DIGITS - whole_digits)


def _overview_table(
    corner: str, all_tests: Sequence[tuple[str, PairwiseTests, int]], criteria: Criteria
) -> Table:
    """Return a column for each method, and a row for each (name, tests, decimal places)."""
    cells = [(name, _cells(tests, digits, criteria)) for name, tests, digits in all_tests]
    methods = list(dict.fromkeys(method for _, row in cells for method in row))
    rows = [(name, *(row.get(method, "failed") for method in methods)) for name, row in cells]
    return ((corner, *map(str, methods)), *rows)


def _method_table(
    corner: str, contents: str, tests: PairwiseTests, digits: int, criteria: Criteria
) -> Table:
    """Return a row for each method, with its value, spread and sample size."""
    rows = [(corner, contents, "n")]
    for method, cell in _cells(tests, digits, criteria).items():
        rows.append((str(method), cell, str(tests.table["n"][method])))
    return tuple(rows)


def _data_set_table(
    corner: str,
    ranking: Ranking,
    within: Mapping[Hashable, PairwiseTests],
    digits: int,
    criteria: Criteria,
) -> Table:
    """Return a row for each data set, and the mean ranks. `within` has any tests in each."""
    methods = ranking.scores.columns
    rows = [(corner, *map(str, methods))]
    for name, scores, ranks in zip(
        ranking.scores.index, ranking.scores.to_numpy(), ranking.ranks.to_numpy(), strict=True
    ):
        if within:
            cells = _cells(within[name], digits, criteria)
            rows.append((str(name), *(cells[method] for method in methods)))
        else:
            pairs = zip(scores, ranks, strict=True)
            rows.append((str(name), *(f"{score:.{digits}f} ({rank:g})" for score, rank in pairs)))
    tests = ranking.tests
    mean_ranks = {method: f"{rank:.2f}" for method, rank in tests.table["rank"].items()}
    rows.append(("mean rank", *_marked(mean_ranks, tests, criteria).values()))
    return tuple(rows)


def _pairwise_table(
    all_tests: Sequence[tuple[str, PairwiseTests, int]],
    statistic: str,
    criteria: Criteria,
    with_effect_size: bool,
) -> Table:
    """Return a row for each pair of methods in each (name, tests, decimal places)."""
    rows = []
    for name, tests, digits in all_tests:
        for pair in tests.pairwise.to_dict("records"):
            title = f"{name}: " * bool(name) + f"{pair['first']} - {pair['second']}"
            cells = _pair_cells(pair, statistic, digits, criteria, with_effect_size)
            rows.append({"": title, **cells})
    return (tuple(rows[0]), *(tuple(row.values()) for row in rows)) if rows else ()


def _pair_cells(
    pair: dict[str, Any], statistic: str, digits: int, criteria: Criteria, with_effect_size: bool
) -> dict[str, str]:
    tail = criteria.alpha / 2
    cells = {
        "difference": f"{pair['difference']:.{digits}f}",
        f"[{tail:g}": f"{pair['conf.low']:.{digits}f}",
        f"{1 - tail:g}]": f"{pair['conf.high']:.{digits}f}",
    }
    if "wins" in pair:
        cells["win/tie/loss"] = f"{pair['wins']}/{pair['ties']}/{pair['losses']}"
    else:
        cells[statistic] = f"{pair['statistic']:.2f}"
    if "p.adjusted" in pair:
        cells["p (Holm)"] = p_value(pair["p.adjusted"])
    else:
        cells["p"] = p_value(pair["p.value"])
    if with_effect_size:
        cells["effect size"] = f"{pair['effect.size']:.2f}"
    if "p.tost" in pair:
        cells["p (TOST)"] = p_value(pair["p.tost"])
    return cells


def _cells(tests: PairwiseTests, digits: int, criteria: Criteria) -> dict[Hashable, str]:
    """Return each method's value and spread as text."""
    rows = tests.table.iloc[:, :2].itertuples()
    texts = {method: f"{value:.{digits}f} ± {spread:.{digits}f}" for method, value, spread in rows}
    return _marked(texts, tests, criteria)


def _marked(
    texts: Mapping[Hashable, str], tests: PairwiseTests, criteria: Criteria
) -> dict[Hashable, str]:
    """Put the equivalent methods in bold, and mark those that are shown to be within the margin."""
    cells = {}
    for (method, text), row in zip(texts.items(), tests.table.to_dict("records"), strict=True):
        is_near = row.get("within_margin") and method != criteria.baseline(tests.best)
        cell = f"{_WITHIN_MARGIN} {text}" if is_near else text
        cells[method] = Bold(cell) if row["equivalent"] else cell
    return cells


def _legend(contents: str, criteria: Criteria) -> str:
    """Explain the cells of a table of means over trials, or of estimates on test rows."""
    adjusted = ", after Holm's adjustment" if criteria.adjust else ""
    return (
        f"Cells are {contents}. Bold (or *) marks {_baseline_name(criteria)} and any method not "
        f"significantly different from it at the {100 * criteria.alpha:g}% level{adjusted}. This "
        "does not show that they are equal."
    )


def _rank_legend(criteria: Criteria) -> Iterator[Note]:
    """Explain the mean ranks, and the pairs' tests over the data sets."""
    yield Note(
        "rank-legend",
        f"Among the mean ranks, bold (or *) marks {_baseline_name(criteria)} and the methods "
        "within the critical difference of it. If Friedman's test is not significant at the "
        f"{100 * criteria.alpha:g}% level, all are marked.",
    )
    yield Note.detail(
        "rank-legend",
        "Each data set counts as one observation. The critical difference is Nemenyi's. Each "
        "pair's difference is the Hodges-Lehmann estimate over the data sets on which the two "
        "methods differ. The p values are adjusted by Holm's method; the intervals are not.",
    )


def _margin_legend(criteria: Criteria, is_adjusted: bool) -> str:
    """Explain the mark and the p value of the two one-sided tests."""
    adjusted = ", after Holm's adjustment" if is_adjusted else ""
    return (
        f"{_WITHIN_MARGIN} marks the methods shown to be within ±{criteria.margin:g} of "
        f"{_baseline_name(criteria)}, by two one-sided t-tests (TOST) at the "
        f"{100 * criteria.alpha:g}% level{adjusted}."
    )


def _friedman_rows(rankings: Mapping[Hashable, Ranking]) -> Iterator[tuple[str, str]]:
    """Yield Friedman's test and the critical difference, for each metric."""
    for metric, ranking in rankings.items():
        n_sets, n_methods = ranking.scores.shape
        p = p_value(ranking.pvalue)
        yield (
            "Friedman test" if len(rankings) == 1 else f"Friedman test, {metric}",
            f"chi-squared {ranking.statistic:.2f} on {n_methods - 1} df, p "
            f"{p.replace('<', '< ') if '<' in p else f'= {p}'}; {n_sets} data sets; critical "
            f"difference in mean rank {ranking.critical_difference:.2f}",
        )
    yield "Pairwise tests", "Wilcoxon signed-rank, across the data sets"


def _too_few_data_sets(ranking: Ranking, criteria: Criteria) -> Iterator[Note]:
    """Yield a note if even a win on all n data sets, with p = 2 / 2ⁿ, is not significant."""

    def needed_for(n_pairs: int) -> int:
        return math.floor(math.log2(2 * n_pairs / criteria.alpha)) + 1

    n_sets, n_methods = ranking.scores.shape
    needed = needed_for(len(ranking.tests.pairwise))
    if n_sets < needed:
        fewer = (
            ", or give reference= to test fewer pairs"
            if n_sets >= needed_for(n_methods - 1)
            else ""
        )
        yield Note(
            "too-few-data-sets",
            f"With only {n_sets} data sets, no pairwise test can be significant: that needs at "
            f"least {needed}. Add data sets{fewer}.",
        )


def _degenerate_test_notes(pairwise: pd.DataFrame) -> Iterator[Note]:
    """Yield a note on infinite test statistics, and one on unbounded intervals."""
    pairs = pairwise[["statistic", "conf.low"]].astype(float)
    if np.isinf(pairs["statistic"]).any():
        yield Note(
            "constant-difference",
            "Two methods differ by the same amount in every trial, so their t statistic is "
            "infinite.",
        )
    if np.isinf(pairs["conf.low"]).any():
        yield Note(
            "too-few-trials",
            "Two methods differ in too few trials for this test to be significant, so their "
            "interval is unbounded. Run more trials.",
        )


def format_range(values: list[Any]) -> str:
    """Return the range of the values as "low to high", or as one number if both print alike."""
    low = f"{round(min(values), 2):.10g}"
    high = f"{round(max(values), 2):.10g}"
    return low if low == high else f"{low} to {high}"


def _baseline_name(criteria: Criteria) -> str:
    return "the best method" if criteria.reference is None else repr(criteria.reference)


@dataclass(frozen=True)
class StudyDescription:
    """What a study did, for the head of its summary.

    It holds plain values only, so that a comparison can be pickled without the user's functions.
    """

    #: Each metric, without any function.
    metrics: Mapping[Hashable, StudyMetric]
    labels: Mapping[Hashable, str] | None
    priors: Mapping[SettingKey, float | None]
    #: The size of each sample in the first trial, wherever more is done than to split the rows.
    sizes: Mapping[SettingKey, Mapping[str, int]]
    by_clusters: bool
    #: Whether the test rows had frequency or sampling weights.
    is_weighted: bool = False

    def summary_rows(self, results: ComparisonResults) -> Iterator[tuple[str, str]]:
        """Yield the summary rows on the part of the study that `results` has."""
        setting_keys = dict.fromkeys((key.data, key.setting) for key in results.all_tests)
        first, *others = {self.priors[key] for key in setting_keys}
        prior = (
            "each setting's prior" if others else None if first is None else f"prior = {first:g}"
        )
        titles = (
            self.metrics[name].title(name, prior, self.is_weighted)
            for name in results.lower_is_better
        )
        rows = "weighted test rows" if self.is_weighted else "test rows"
        yield "Metric", f"{'; '.join(titles)}, on the {rows}"

        sizes = [self.sizes[key] for key in setting_keys if key in self.sizes]
        if sizes and self.labels is not None:
            counts = (
                f"{format_range([each[name] for each in sizes])} {SAMPLE_NAMES[name]}"
                for name in sizes[0]
            )
            yield "Training data", describe_labels(self.labels)
            yield "Training sizes", f"{', '.join(counts)} (first trial)"
        if self.by_clusters:
            yield "Train/test split", "by clusters"
