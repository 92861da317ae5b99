"""A comparison's summary and its plot: which tables, notes and groups each kind of one gets."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._diagnostics.note import (
    Note,
)
from .._summary.cells import p_value
from .._summary.summary import Summary
from .._summary.text import Bold, Table
from .pairwise import Contest, Findings, Ranking, Rules
from .study_data import Place
from .study_methods import describe_labels
from .study_metrics import Metric

#: By default a summary shows the metrics of fitted models to this many decimal places.
_METRIC_DECIMALS = 4
#: By default a table shows the largest mean score to this many significant digits.
_SIGNIFICANT_DIGITS = 4
_WITHIN_MARGIN = "†"


def summarize(
    found: Findings,
    summary_rows: Sequence[tuple[str, str]],
    notes: Sequence[Note],
    statistic: str,
    digits: int | None,
) -> Summary:
    """Return the summary. The `summary_rows` and `notes` are on how the scores came about."""
    decimals = {metric: _decimals(found, metric, digits) for metric in found.lower_is_better}
    if found.rankings:
        summary_rows = (*summary_rows, *_direction(found), *rank_facts(found.rankings))
        body = _across_data_sets(found, decimals)
        notes = (*notes, *_notes_on_ranks(found))
    else:
        summary_rows = (*summary_rows, *_direction(found))
        body = _over_trials(found, statistic, decimals)
        notes = (*notes, *_notes_on_contests(found))
    if found.rules.margin is not None:
        is_adjusted = bool(found.rankings or found.rules.adjust)
        notes = (*notes, Note("margin-legend", margin_legend(found.rules, is_adjusted)))
    return Summary(
        "Comparison of methods",
        tuple(summary_rows),
        tuple(filter(None, body)),
        tuple(notes),
        _always_floats=True,
    )


def _decimals(found: Findings, metric: Hashable, digits: int | None) -> int:
    if digits is not None:
        return digits
    if found.are_fits:
        return _METRIC_DECIMALS
    if metric in found.rankings:
        return default_digits([found.rankings[metric].contest])
    return default_digits(list(found.only("metric", metric).contests.values()))


def _direction(found: Findings) -> Iterator[tuple[str, str]]:
    """Yield the fact that says which way is better; and, with it, any one metric of a study."""
    if found.are_fits:
        return
    by_word: dict[str, list[str]] = {}
    for metric, is_lower in found.lower_is_better.items():
        by_word.setdefault("lower" if is_lower else "higher", []).append(str(metric))
    each = [f"{word} for {', '.join(metrics)}" for word, metrics in by_word.items()]
    yield "Better is", "; ".join(each if len(by_word) > 1 else by_word)


def _cell_contents(found: Findings) -> str:
    return "estimate ± SE" if found.are_fits else "mean ± SD"


def _over_trials(
    found: Findings, statistic: str, decimals: Mapping[Hashable, int]
) -> Iterator[Table]:
    rules = found.rules
    rows = [(found.title(key), each, decimals[key.metric]) for key, each in found.contests.items()]
    if found.levels:
        yield by_contest(": ".join(found.levels), rows, rules)
    else:
        key = next(iter(found.contests))
        names = [key.metric] if found.are_fits else [key.data, key.setting]
        corner = ": ".join(str(name) for name in names if name is not None)
        _, contest, digits = rows[0]
        yield by_method(corner, _cell_contents(found), contest, digits, rules)
    if found.levels in ([], ["metric"]):
        # A study may have many metrics, so only the first has its pairs shown.
        yield by_pair(rows if found.are_fits else rows[:1], statistic, rules)


def _within(found: Findings, metric: Hashable) -> dict[Hashable, Contest]:
    """Return each data set's contest; or none, if their ranked scores are not those of one."""
    scores = [table for key, table in found.scores.items() if key.metric == metric]
    contests = {key.data: each for key, each in found.contests.items() if key.metric == metric}
    ranked = found.rankings[metric].scores.columns
    are_whole = all(table[ranked].notna().all(axis=None) for table in scores)
    return contests if are_whole and len(contests) == len(scores) else {}


def _across_data_sets(found: Findings, decimals: Mapping[Hashable, int]) -> Iterator[Table]:
    for metric, ranking in found.rankings.items():
        corner = "data set" if metric is None else str(metric)
        within = _within(found, metric)
        yield by_data_set(corner, ranking, within, decimals[metric], found.rules)
    title = str(found.metric) if len(found.rankings) > 1 else ""
    deciding = title, found.rankings[found.metric].contest, decimals[found.metric]
    yield by_pair([deciding], "W", found.rules)


def _notes_on_ranks(found: Findings) -> Iterator[Note]:
    ranking = found.rankings[found.metric]  # a method that fails does so on every metric
    yield from ranking.notes
    yield from too_few_data_sets(ranking, found.rules)
    if _within(found, found.metric):
        yield Note("legend", legend("mean ± SD over a data set's trials", found.rules))
    elif found.contests:
        cells = (
            "Cells are means over the settings, and the trials that all methods have, with ranks."
        )
        yield Note(
            "legend",
            f"{cells} Index the comparison by a data set's name for its own tests.",
            footnote=cells,
        )
    else:
        yield Note("legend", "Cells are scores, with their ranks.")
    yield from (Note("rank-legend", text) for text in rank_legend(found.rules))


def _notes_on_contests(found: Findings) -> Iterator[Note]:
    yield from cautions(pd.concat(c.pairwise for c in found.contests.values()))
    if found.rules.adjust:
        unit = " and ".join(found.levels or [found.outer_level]).replace("data", "data set")
        yield Note(
            "adjusted-within",
            f"The p values are adjusted within each {unit}; the intervals are not.",
        )
    yield Note("legend", legend(_cell_contents(found), found.rules))


def default_digits(contests: Sequence[Contest]) -> int:
    """Return the decimal places that suit these mean scores."""
    largest = max(contest.table["mean"].abs().max() for contest in contests)
    whole_digits = 1 + int(np.floor(np.log10(largest or 1.0)))
    return max(0, _SIGNIFICANT_DIGITS - whole_digits)


def by_contest(corner: str, contests: Sequence[tuple[str, Contest, int]], rules: Rules) -> Table:
    """Return a column for each method, and a row for each name, contest and number of decimals."""
    cells = [(name, _cells(contest, digits, rules)) for name, contest, digits in contests]
    methods = list(dict.fromkeys(method for _, row in cells for method in row))
    rows = [(name, *(row.get(method, "failed") for method in methods)) for name, row in cells]
    return ((corner, *map(str, methods)), *rows)


def by_method(corner: str, contents: str, contest: Contest, digits: int, rules: Rules) -> Table:
    """Return a row for each method of one contest."""
    rows = [(corner, contents, "n")]
    for method, cell in _cells(contest, digits, rules).items():
        rows.append((str(method), cell, str(contest.table["n"][method])))
    return tuple(rows)


def by_data_set(
    corner: str, ranking: Ranking, within: Mapping[Hashable, Contest], digits: int, rules: Rules
) -> Table:
    """Return a row for each data set, and the mean ranks. `within` has any contest of each."""
    methods = ranking.scores.columns
    rows = [(corner, *map(str, methods))]
    for name, scores, ranks in zip(
        ranking.scores.index, ranking.scores.to_numpy(), ranking.ranks.to_numpy(), strict=True
    ):
        if within:
            cells = _cells(within[name], digits, rules)
            rows.append((str(name), *(cells[method] for method in methods)))
        else:
            pairs = zip(scores, ranks, strict=True)
            rows.append((str(name), *(f"{score:.{digits}f} ({rank:g})" for score, rank in pairs)))
    contest = ranking.contest
    mean_ranks = {method: f"{rank:.2f}" for method, rank in contest.table["rank"].items()}
    rows.append(("mean rank", *_marked(mean_ranks, contest, rules).values()))
    return tuple(rows)


def by_pair(contests: Sequence[tuple[str, Contest, int]], statistic: str, rules: Rules) -> Table:
    """Return a row for each pair of each contest, under the contest's name if it has one."""
    rows = []
    for name, contest, digits in contests:
        for pair in contest.pairwise.to_dict("records"):
            title = f"{name}: " * bool(name) + f"{pair['first']} - {pair['second']}"
            rows.append({"": title, **_pair_cells(pair, statistic, digits, rules)})
    return (tuple(rows[0]), *(tuple(row.values()) for row in rows)) if rows else ()


def _pair_cells(pair: dict[str, Any], statistic: str, digits: int, rules: Rules) -> dict[str, str]:
    tail = rules.alpha / 2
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
    if "wins" not in pair:
        cells["effect size"] = f"{pair['effect.size']:.2f}"
    if "p.tost" in pair:
        cells["p (TOST)"] = p_value(pair["p.tost"])
    return cells


def _cells(contest: Contest, digits: int, rules: Rules) -> dict[Hashable, str]:
    """Return each method's value and spread as text."""
    rows = contest.table.iloc[:, :2].itertuples()
    texts = {method: f"{value:.{digits}f} ± {spread:.{digits}f}" for method, value, spread in rows}
    return _marked(texts, contest, rules)


def _marked(texts: Mapping[Hashable, str], contest: Contest, rules: Rules) -> dict[Hashable, str]:
    """Put the equivalent methods in bold, and mark those that are shown to be within the margin."""
    cells = {}
    for (method, text), row in zip(texts.items(), contest.table.to_dict("records"), strict=True):
        is_near = row.get("within_margin") and method != rules.anchor(contest.best)
        cell = f"{_WITHIN_MARGIN} {text}" if is_near else text
        cells[method] = Bold(cell) if row["equivalent"] else cell
    return cells


def legend(contents: str, rules: Rules) -> str:
    """Explain the cells of contests over trials or test rows."""
    adjusted = ", after Holm's adjustment" if rules.adjust else ""
    return (
        f"Cells are {contents}. Bold (or *) marks {_anchor(rules)} and the methods not "
        f"significantly different from it at {100 * rules.alpha:g}%{adjusted}; that is "
        "no proof that they are equal."
    )


def rank_legend(rules: Rules) -> Iterator[str]:
    """Explain the mean ranks, and the pairs' tests over the data sets."""
    yield (
        f"Each data set counts once. Among the mean ranks, bold (or *) marks {_anchor(rules)} and "
        "the methods within Nemenyi's critical difference of it, or all if Friedman's test finds "
        f"nothing at {100 * rules.alpha:g}%; that is no proof that they are equal."
    )
    yield (
        "Each pair has the Hodges-Lehmann difference and Wilcoxon's signed-rank test over the data "
        "sets on which the two differ. The p values are adjusted by Holm's method; the intervals "
        "are not."
    )


def margin_legend(rules: Rules, is_adjusted: bool) -> str:
    """Explain the mark and the p value of the two one-sided tests."""
    adjusted = ", adjusted by Holm's method wherever the other p values are" if is_adjusted else ""
    return (
        f"{_WITHIN_MARGIN} marks the methods that are shown to be within ±{rules.margin:g} of "
        f"{_anchor(rules)}, by two one-sided t-tests (TOST) at {100 * rules.alpha:g}%{adjusted}."
    )


def rank_facts(rankings: Mapping[Hashable, Ranking]) -> Iterator[tuple[str, str]]:
    """Yield Friedman's test and the critical difference, for each metric."""
    for metric, ranking in rankings.items():
        n_sets, n_methods = ranking.scores.shape
        p = p_value(ranking.pvalue)
        yield (
            "Friedman" if len(rankings) == 1 else f"Friedman, {metric}",
            f"chi-squared {ranking.statistic:.2f} on {n_methods - 1} df, p "
            f"{p.replace('<', '< ') if '<' in p else f'= {p}'}; {n_sets} data sets; critical "
            f"difference {ranking.critical_difference:.2f}",
        )


def too_few_data_sets(ranking: Ranking, rules: Rules) -> Iterator[Note]:
    """Yield a note if even a clean sweep, whose p value is 2 / 2ⁿ, would not be significant."""

    def needed_for(n_pairs: int) -> int:
        return math.floor(math.log2(2 * n_pairs / rules.alpha)) + 1

    n_sets, n_methods = ranking.scores.shape
    needed = needed_for(len(ranking.contest.pairwise))
    if n_sets < needed:
        fewer = ", or name a reference" if n_sets >= needed_for(n_methods - 1) else ""
        yield Note(
            "too-few-data-sets",
            f"With {n_sets} data sets no pair can be significant by the signed-rank "
            f"test, which needs {needed} here. Add data sets{fewer}.",
        )


def cautions(pairwise: pd.DataFrame) -> Iterator[Note]:
    """Yield a note on each kind of test over trials or rows that could not work as usual."""
    pairs = pairwise[["statistic", "conf.low"]].astype(float)
    if np.isinf(pairs["statistic"]).any():
        yield Note(
            "constant-difference",
            "Two methods differ by the very same amount each time, so t is infinite.",
        )
    if np.isinf(pairs["conf.low"]).any():
        yield Note(
            "too-few-trials",
            "Two methods differ in too few trials for this test to find anything. Run more.",
        )


def span(values: list[Any]) -> str:
    """Return the range of the values as "low to high", or as one number if both print alike."""
    low = f"{round(min(values), 2):.10g}"
    high = f"{round(max(values), 2):.10g}"
    return low if low == high else f"{low} to {high}"


def _anchor(rules: Rules) -> str:
    return "the best" if rules.reference is None else repr(rules.reference)


@dataclass(frozen=True)
class Protocol:
    """Plain values only, so that a comparison can be pickled without the user's functions."""

    #: Each metric, without any function.
    metrics: Mapping[Hashable, Metric]
    labels: Mapping[Hashable, str] | None
    priors: Mapping[Place, float | None]
    #: The size of each sample in the first trial, wherever more is done than to split the rows.
    sizes: Mapping[Place, Mapping[str, int]]
    by_clusters: bool

    def summary_rows(self, found: Findings) -> Iterator[tuple[str, str]]:
        """Yield those on the part of the study that `found` has."""
        unique_rows = dict.fromkeys((key.data, key.setting) for key in found.contests)
        first, *others = {self.priors[place] for place in unique_rows}
        prior = "each setting's π" if others else None if first is None else f"π = {first:g}"
        titles = (self.metrics[name].title(name, prior) for name in found.lower_is_better)
        yield "Score", f"{'; '.join(titles)}, on the test rows"

        sizes = [self.sizes[place] for place in unique_rows if place in self.sizes]
        if sizes and self.labels is not None:
            counts = (f"{span([each[name] for each in sizes])} {name}" for name in sizes[0])
            yield "Labels", describe_labels(self.labels)
            yield "Sizes", f"{', '.join(counts)}, in the first trial"
        if self.by_clusters:
            yield "Split", "by clusters"
