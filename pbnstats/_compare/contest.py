"""One contest between methods: who is best, and who cannot be told apart from it."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .._core import options
from .._inference import differences, signs
from .._inference.differences import Difference

#: Each test's name in prose, and that of its statistic.
TESTS = {
    "paired": ("paired t-test", "t"),
    "welch": ("Welch's t-test", "t"),
    "corrected": ("Nadeau-Bengio corrected t-test", "t"),
    "wilcoxon": ("Wilcoxon signed-rank test", "W"),
}
#: The fewest trials that give a spread, and so a test.
MIN_TRIALS = 2
#: The pairwise table's names for the fields of a `Difference`.
_COLUMNS = ["n", "difference", "conf.low", "conf.high", "statistic", "df", "p.value", "effect.size"]

#: Given the names of two methods, test the first less the second.
PairTest: TypeAlias = Callable[[Hashable, Hashable], Difference]


@dataclass(frozen=True)
class Rules:
    """How a contest is judged."""

    alpha: float
    adjust: str | None
    reference: Hashable | None

    @classmethod
    def checked(cls, alpha: Any, adjust: Any, reference: Any, names: list[Any]) -> Rules:
        if len(names) < 2:
            raise ValueError(f"A comparison needs at least two methods; got {len(names)}.")
        if any(isinstance(name, tuple) for name in names):
            raise ValueError("Name each method by text or a number, not by a tuple.")
        if reference is not None and reference not in names:
            raise ValueError(
                f"Unknown reference {reference!r}. {options.suggest(reference, names)}"
            )
        adjust = None if adjust is None else options.choice("adjust", adjust, ["holm"])
        return cls(options.number("alpha", alpha, 0, 1), adjust, reference)


@dataclass(frozen=True)
class Contest:
    """`table` has a row per method: its value, its spread, ``n`` and ``equivalent``."""

    table: pd.DataFrame
    pairwise: pd.DataFrame
    best: Hashable

    @property
    def equivalent(self) -> list[Hashable]:
        return self.table.index[self.table["equivalent"]].tolist()


def judge(table: pd.DataFrame, test: PairTest, lower_is_better: bool, rules: Rules) -> Contest:
    """Test the methods in `table`, whose first column ranks them, against one another."""
    names = table.index.tolist()
    values = table.iloc[:, 0]
    best = names[values.argmin() if lower_is_better else values.argmax()]

    # The anchor is the method that the others are, or are not, equivalent to.
    anchor = best if rules.reference is None else rules.reference
    if rules.reference is None:
        pairs = list(itertools.combinations(names, 2))
    elif anchor in names:
        pairs = [(name, anchor) for name in names if name != anchor]
    else:  # the reference failed in this setting of a study
        pairs = []

    rows = [(first, second, *test(first, second)) for first, second in pairs]
    pairwise = pd.DataFrame(rows, columns=["first", "second", *_COLUMNS])
    p_values = pairwise["p.value"].to_numpy(dtype=float)
    if rules.adjust:
        from statsmodels.stats.multitest import multipletests

        if pairs:
            p_values = multipletests(p_values, method=rules.adjust)[1]
        pairwise["p.adjusted"] = p_values

    tied = {anchor}
    for (first, second), gap, p_value in zip(pairs, pairwise["difference"], p_values, strict=True):
        winner = first if (gap < 0) == lower_is_better else second
        # With trials missing, a method can beat the best one on the trials that they share.
        upset = rules.reference is None and gap != 0 and winner != best
        if anchor in (first, second) and (p_value >= rules.alpha or upset):
            tied |= {first, second}
    table = table.assign(equivalent=[name in tied for name in names]).rename_axis("method")
    return Contest(table, pairwise, best)


def judge_scores(
    scores: pd.DataFrame, method: str, test_ratio: float, lower_is_better: bool, rules: Rules
) -> Contest:
    """Judge a table with a row per trial. A paired test uses the trials that both methods have."""

    def test(first: Hashable, second: Hashable) -> Difference:
        a = scores[first].to_numpy()
        b = scores[second].to_numpy()
        if method == "welch":
            return differences.welch(a[~np.isnan(a)], b[~np.isnan(b)], rules.alpha)
        both = ~np.isnan(a - b)
        if both.sum() < MIN_TRIALS:
            raise ValueError(
                f"{first!r} and {second!r} have {both.sum()} trials in common, and a paired test "
                f"needs at least {MIN_TRIALS}. If the trials are independent, use method='welch'."
            )
        if method == "wilcoxon":
            return signs.wilcoxon(a[both], b[both], rules.alpha)
        return differences.paired(a[both], b[both], rules.alpha, test_ratio)

    table = pd.DataFrame({"mean": scores.mean(), "sd": scores.std(), "n": scores.count()})
    return judge(table, test, lower_is_better, rules)
