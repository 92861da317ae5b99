"""The tables of a comparison's summary, and the words that explain them."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._diagnostics.note import (
    Note,
)
from .._summary.cells import p_value
from .._summary.text import Bold, Table
from .contest import Contest, Rules
from .ranking import Ranking

#: By default a table shows the largest mean score to this many significant digits.
_SIGNIFICANT_DIGITS = 4
_WITHIN_MARGIN = "†"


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
