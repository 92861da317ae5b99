"""A comparison's summary and its plot: which tables, notes and groups each kind of one gets."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from .._diagnostics.note import (
    Note,
)
from .._summary.summary import Summary
from .._summary.text import Table
from . import tables
from .contest import Contest
from .findings import Findings
from .ranking import Ranking

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: By default a summary shows the metrics of fitted models to this many decimal places.
_METRIC_DECIMALS = 4


def summary(
    found: Findings,
    summary_rows: Sequence[tuple[str, str]],
    notes: Sequence[Note],
    statistic: str,
    digits: int | None,
) -> Summary:
    """Return the summary. The `summary_rows` and `notes` are on how the scores came about."""
    decimals = {metric: _decimals(found, metric, digits) for metric in found.lower_is_better}
    if found.rankings:
        summary_rows = (*summary_rows, *_direction(found), *tables.rank_facts(found.rankings))
        body = _across_data_sets(found, decimals)
        notes = (*notes, *_notes_on_ranks(found))
    else:
        summary_rows = (*summary_rows, *_direction(found))
        body = _over_trials(found, statistic, decimals)
        notes = (*notes, *_notes_on_contests(found))
    if found.rules.margin is not None:
        is_adjusted = bool(found.rankings or found.rules.adjust)
        notes = (*notes, Note("margin-legend", tables.margin_legend(found.rules, is_adjusted)))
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
        return tables.default_digits([found.rankings[metric].contest])
    return tables.default_digits(list(found.only("metric", metric).contests.values()))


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
        yield tables.by_contest(": ".join(found.levels), rows, rules)
    else:
        key = next(iter(found.contests))
        names = [key.metric] if found.are_fits else [key.data, key.setting]
        corner = ": ".join(str(name) for name in names if name is not None)
        _, contest, digits = rows[0]
        yield tables.by_method(corner, _cell_contents(found), contest, digits, rules)
    if found.levels in ([], ["metric"]):
        # A study may have many metrics, so only the first has its pairs shown.
        yield tables.by_pair(rows if found.are_fits else rows[:1], statistic, rules)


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
        yield tables.by_data_set(corner, ranking, within, decimals[metric], found.rules)
    title = str(found.metric) if len(found.rankings) > 1 else ""
    deciding = title, found.rankings[found.metric].contest, decimals[found.metric]
    yield tables.by_pair([deciding], "W", found.rules)


def _notes_on_ranks(found: Findings) -> Iterator[Note]:
    ranking = found.rankings[found.metric]  # a method that fails does so on every metric
    yield from ranking.notes
    yield from tables.too_few_data_sets(ranking, found.rules)
    if _within(found, found.metric):
        yield Note("legend", tables.legend("mean ± SD over a data set's trials", found.rules))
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
    yield from (Note("rank-legend", text) for text in tables.rank_legend(found.rules))


def _notes_on_contests(found: Findings) -> Iterator[Note]:
    yield from tables.cautions(pd.concat(c.pairwise for c in found.contests.values()))
    if found.rules.adjust:
        unit = " and ".join(found.levels or [found.outer_level]).replace("data", "data set")
        yield Note(
            "adjusted-within",
            f"The p values are adjusted within each {unit}; the intervals are not.",
        )
    yield Note("legend", tables.legend(_cell_contents(found), found.rules))


def plot(found: Findings, ax: Axes | None) -> Axes:
    """Draw the critical-difference diagram across data sets, and otherwise the differences."""
    from . import plot as comparison_plot

    if found.ranking is not None:
        return _diagram(found, found.ranking, ax)
    reference = found.rules.anchor(_best_overall(found))
    groups: dict[Hashable, tuple[str, pd.DataFrame]] = {}
    for key, contest in found.contests.items():
        gaps = _gaps(contest, reference)
        heading = found.title(key) + (" (nothing to compare)" if gaps.empty else "")
        groups[key] = heading.strip(), gaps
    rules = found.rules
    return comparison_plot.differences(groups, reference, rules.alpha, rules.margin, ax)


def _diagram(found: Findings, ranking: Ranking, ax: Axes | None) -> Axes:
    from . import plot as comparison_plot

    level = f"{100 * found.rules.alpha:g}%"
    by_metric = "" if found.metric is None else f" by {found.metric}"
    title = f"Mean rank{by_metric} on {len(ranking.scores)} data sets\nA bar joins methods not "
    differ = ranking.pvalue < found.rules.alpha
    title += f"told apart by {'Nemenyi' if differ else 'Friedman'}'s test at {level}"
    ranks = ranking.contest.table["rank"]
    critical = ranking.critical_difference
    notes = list(ranking.notes)
    return comparison_plot.critical_difference(ranks, critical, differ, title, notes, ax)


def _best_overall(found: Findings) -> Hashable:
    """Return the method with the best mean rank over the settings; one that failed comes last."""
    values = pd.DataFrame([contest.table.iloc[:, 0] for contest in found.deciding.values()])
    ascending = found.lower_is_better[found.metric]
    return values.rank(axis=1, ascending=ascending, na_option="bottom").mean().idxmin()


def _gaps(contest: Contest, reference: Hashable) -> pd.DataFrame:
    """Return each other method less the reference, and the ends of its interval."""
    columns = ["first", "second", "difference", "conf.low", "conf.high"]
    rows = {}
    for first, second, gap, low, high in contest.pairwise[columns].itertuples(index=False):
        if first == reference:
            rows[second] = -gap, -high, -low
        elif second == reference:
            rows[first] = gap, low, high
    return pd.DataFrame(rows.values(), list(rows), ["gap", "low", "high"], dtype=float)
