"""A contest across data sets, each of which counts once."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from .._diagnostics.note import (
    Note,
)
from .._frame.sample import Array
from .._utils.options import listing
from . import ranks as by_rank
from .contest import Contest, Rules, judge, score_test

#: The fewest data sets that can be ranked over.
MIN_DATA_SETS = 2


@dataclass(frozen=True)
class Ranking:
    """`scores` and `ranks` have a row per data set, and a column per method."""

    scores: pd.DataFrame
    ranks: pd.DataFrame
    #: Friedman's chi-squared, and its p value.
    statistic: float
    pvalue: float
    critical_difference: float
    #: Its table has each method's mean ``rank``, and its pairwise tests are over the data sets.
    contest: Contest
    notes: tuple[Note, ...]


def rank_methods(
    data_sets: Mapping[Hashable, Sequence[Array]],
    names: pd.Index,
    lower_is_better: bool,
    rules: Rules,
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
    everywhere = pd.DataFrame(means, index, methods)
    scores = everywhere.dropna()
    lacks_reference = rules.reference is not None and rules.reference not in methods
    if len(scores) < MIN_DATA_SETS or len(methods) < 2 or lacks_reference:
        return None
    notes = _notes(names[~kept], index[everywhere.isna().any(axis=1)])

    # 2. Test all the methods at once.
    ranks = by_rank.rank_rows(scores.to_numpy() * (1 if lower_is_better else -1))
    statistic, pvalue = by_rank.friedman(ranks)
    critical = by_rank.critical_difference(ranks, rules.alpha)
    ranks = pd.DataFrame(ranks, scores.index, scores.columns)

    # 3. Test each pair on its own scores, which no third method can move.
    table = pd.DataFrame({"rank": ranks.mean(), "mean": scores.mean(), "n": scores.count()})
    signed, paired = (score_test(scores, name, 0.0, rules.alpha) for name in ("wilcoxon", "paired"))
    contest = judge(table, signed, True, replace(rules, adjust="holm"), paired)

    # 4. Mark the methods as the diagram joins them.
    gaps = table["rank"] - table["rank"].loc[rules.anchor(contest.best)]
    equivalent = (gaps.abs() < critical) | (pvalue >= rules.alpha)
    contest = Contest(
        contest.table.assign(equivalent=equivalent),
        contest.pairwise.assign(**_by_ranks(contest.pairwise, ranks)),
        contest.best,
    )
    return Ranking(scores, ranks, statistic, pvalue, critical, contest, tuple(notes))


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
        "p.nemenyi": by_rank.nemenyi(ranks.to_numpy(), (first - second).mean(axis=0)),
    }


def _notes(methods: pd.Index, data_sets: pd.Index) -> Iterator[Note]:
    if len(methods):
        yield Note(
            "not-ranked", f"Not ranked, for want of scores on most data sets: {listing(methods)}."
        )
    if len(data_sets):
        yield Note(
            "data-sets-left-out",
            f"Data sets left out of the ranks, since a method has no score: {listing(data_sets)}. "
            "That flatters a method which fails on hard ones.",
        )
