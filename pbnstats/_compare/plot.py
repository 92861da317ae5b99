"""The plots of a comparison: differences from one method, and the critical-difference diagram."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .._diagnostics.note import Note
from .._summary.plots import BLUE, GREY, ORANGE, axes, caption, escape_math
from .pairwise import ComparisonResults, PairwiseTests, Ranking

#: In inches: a row of either plot, and the most that a figure grows to.
_ROW = 0.24
_TALLEST = 100
#: The rows that a group's heading takes.
_HEADING = 1.3
#: In the diagram, the rows between two bars; and how far a line runs past the axis's end.
_BAR_GAP = 0.45
_OVERHANG = 0.04


def plot(results: ComparisonResults, ax: Axes | None) -> Axes:
    """Draw the critical-difference diagram across data sets, and otherwise the differences."""
    if results.ranking is not None:
        return _diagram(results, results.ranking, ax)
    reference = results.criteria.baseline(_best_overall(results))
    groups: dict[Hashable, tuple[str, pd.DataFrame]] = {}
    for key, tests in results.all_tests.items():
        gaps = _gaps(tests, reference)
        heading = results.title(key) + (" (nothing to compare)" if gaps.empty else "")
        groups[key] = heading.strip(), gaps
    criteria = results.criteria
    return _draw_differences(groups, reference, criteria.alpha, criteria.margin, ax)


def _diagram(results: ComparisonResults, ranking: Ranking, ax: Axes | None) -> Axes:
    level = f"{100 * results.criteria.alpha:g}%"
    by_metric = "" if results.metric is None else f" by {results.metric}"
    title = f"Mean rank{by_metric} on {len(ranking.scores)} data sets\n"
    differ = ranking.pvalue < results.criteria.alpha
    test = "Nemenyi" if differ else "Friedman"
    title += f"Joined methods do not differ significantly ({test}, {level})"
    ranks = ranking.tests.table["rank"]
    critical = ranking.critical_difference
    notes = list(ranking.notes)
    return _draw_ranks(ranks, critical, differ, title, notes, ax)


def _best_overall(results: ComparisonResults) -> Hashable:
    """Return the method with the best mean rank over the settings; one that failed comes last."""
    values = pd.DataFrame([tests.table.iloc[:, 0] for tests in results.deciding.values()])
    ascending = results.lower_is_better[results.metric]
    return values.rank(axis=1, ascending=ascending, na_option="bottom").mean().idxmin()


def _gaps(tests: PairwiseTests, reference: Hashable) -> pd.DataFrame:
    """Return each other method minus the reference, with confidence limits."""
    columns = ["first", "second", "difference", "conf.low", "conf.high"]
    rows = {}
    for first, second, gap, low, high in tests.pairwise[columns].itertuples(index=False):
        if first == reference:
            rows[second] = -gap, -high, -low
        elif second == reference:
            rows[first] = gap, low, high
    return pd.DataFrame(rows.values(), list(rows), ["gap", "low", "high"], dtype=float)


def _draw_differences(
    groups: Mapping[Hashable, tuple[str, pd.DataFrame]],
    reference: Hashable,
    alpha: float,
    margin: float | None,
    ax: Axes | None,
) -> Axes:
    """Draw a forest plot of each group, whose table has a difference and its limits by method."""
    positions: list[float] = []
    headings = []
    bottom = -1.0
    for heading, table in groups.values():
        if heading:
            bottom += _HEADING
            headings.append((bottom, heading))
        positions += [bottom + 1 + row for row in range(len(table))]
        bottom += len(table)
    ax = axes(ax, height=float(np.clip(1.3 + _ROW * bottom, 2.5, _TALLEST)))

    table = pd.concat([table for _, table in groups.values()])
    gap, low, high = table.to_numpy(dtype=float).T
    ax.hlines(positions, low, high, color=BLUE)
    for position in np.compress(np.isinf(low), positions):
        ax.axhline(position, color=BLUE)
    ax.plot(gap, positions, "o", color=BLUE)
    ax.axvline(0, color=GREY, ls=":")
    title = f"Each method minus {reference}"
    if margin is not None:
        ax.axvspan(-margin, margin, color=ORANGE, alpha=0.12, lw=0)
        title += f" (shaded: equivalence margin ±{margin:g})"

    across = ax.get_yaxis_transform()
    for number, (position, heading) in enumerate(headings):
        ax.text(0.01, position, escape_math(heading), transform=across, va="center", weight="bold")
        if number:
            ax.axhline(position - 0.7, color="0.8", lw=0.8)
    ax.set_yticks(positions, [escape_math(name) for name in table.index])
    ax.set_title(escape_math(title), fontsize="medium")
    ax.set(ylim=(bottom + 0.6, -0.5), xlabel=f"Difference, with {100 * (1 - alpha):g}% interval")
    return ax


def _draw_ranks(
    ranks: pd.Series, critical: float, differ: bool, title: str, notes: list[Note], ax: Axes | None
) -> Axes:
    """Draw Demšar's diagram of mean `ranks`. Unless the methods `differ`, one bar joins all."""
    ranks = ranks.sort_values(kind="stable")
    n_methods = len(ranks)
    n_left = (n_methods + 1) // 2
    bars = list(_runs(ranks.tolist(), critical if differ else np.inf))
    first_name = _BAR_GAP * (len(bars) + 1) + 0.5
    bottom = first_name + n_left + 0.6
    own_figure = ax is None
    ax = axes(ax, height=1 + _ROW * bottom)

    # 1. The axis of ranks runs along the top, with the best on the left.
    right = max(n_methods, 1 + critical)
    overhang = _OVERHANG * (right - 1)
    ax.set(xlim=(1 - overhang, right + overhang), ylim=(bottom, 0), yticks=[])
    ticks = MaxNLocator(12, integer=True).tick_values(1, n_methods)
    ax.set_xticks([1, *(tick for tick in ticks if 1 < tick <= n_methods)])
    ax.xaxis.tick_top()
    ax.spines[["left", "right", "bottom"]].set_visible(False)
    ax.spines["top"].set_bounds(1, n_methods)
    ax.set_title(escape_math(title), fontsize="medium")

    # 2. A line leads from each rank to its name: the better half to the left.
    for number, (name, rank) in enumerate(ranks.items()):
        on_left = number < n_left
        depth = first_name + (number if on_left else n_methods - 1 - number)
        end = 1 - overhang if on_left else right + overhang
        ax.plot([rank, rank, end], [0, depth, depth], color=GREY, lw=0.9)
        words = f"{name} ({rank:.2f}) " if on_left else f" ({rank:.2f}) {name}"
        ax.text(end, depth, escape_math(words), ha="right" if on_left else "left", va="center")

    # 3. Bars join the methods that cannot be told apart, and a ruler shows the distance.
    for number, ends in enumerate(bars, 1):
        ax.plot(ends, [_BAR_GAP * number] * 2, color=BLUE, lw=4, solid_capstyle="round")
    ruler = bottom - 0.3
    ax.plot([1, 1 + critical], [ruler, ruler], "|-", color=ORANGE, label="critical difference")
    ax.text(1, ruler - 0.25, f"critical difference {critical:.2f}", color=ORANGE, fontsize="small")
    return caption(ax, notes, enlarge=own_figure)


def _runs(ranks: Sequence[float], critical: float) -> Iterator[tuple[float, float]]:
    """Yield the ends of each longest run of sorted `ranks` that spans under `critical`."""
    reached = 0
    for first, rank in enumerate(ranks):
        last = int(np.searchsorted(ranks, rank + critical)) - 1
        if last > max(first, reached):
            yield rank, ranks[last]
            reached = last
