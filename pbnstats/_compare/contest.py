"""One contest between methods: who is best, and who cannot be told apart from it."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from .._frame.sample import Array
from .._utils import options
from . import differences, signs
from .differences import Difference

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


class Key(NamedTuple):
    """Which of a comparison's contests this is. A level that it lacks is None."""

    metric: Hashable = None
    data: Hashable = None
    setting: Hashable = None


@dataclass(frozen=True)
class Rules:
    """How a contest is judged."""

    alpha: float
    adjust: str | None
    reference: Hashable | None
    margin: float | None

    @classmethod
    def checked(
        cls, alpha: Any, adjust: Any, reference: Any, margin: Any, names: list[Any], most: float
    ) -> Rules:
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

    def anchor(self, best: Hashable) -> Hashable:
        """Return the method that the others are, or are not, equivalent to."""
        return best if self.reference is None else self.reference


@dataclass(frozen=True)
class Contest:
    """`table` has a row per method: its value, its spread, ``n`` and ``equivalent``."""

    table: pd.DataFrame
    pairwise: pd.DataFrame
    best: Hashable

    @property
    def equivalent(self) -> list[Hashable]:
        return self.table.index[self.table["equivalent"]].tolist()


def judge(
    table: pd.DataFrame, test: PairTest, lower_is_better: bool, rules: Rules, t_test: PairTest
) -> Contest:
    """Test the methods in `table`, whose first column ranks them, against one another.

    `t_test` is for any margin. It is `test`, unless that goes by ranks.
    """
    names = table.index.tolist()
    values = table.iloc[:, 0]
    best = names[values.argmin() if lower_is_better else values.argmax()]

    anchor = rules.anchor(best)
    if rules.reference is None:
        pairs = list(itertools.combinations(names, 2))
    elif anchor in names:
        pairs = [(name, anchor) for name in names if name != anchor]
    else:  # the reference failed in this setting of a study
        pairs = []

    rows = [(first, second, *test(first, second)[: len(_COLUMNS)]) for first, second in pairs]
    pairwise = pd.DataFrame(rows, columns=["first", "second", *_COLUMNS])
    p_values = _adjusted(pairwise["p.value"], rules)
    if rules.adjust:
        pairwise["p.adjusted"] = p_values

    tied = {anchor}
    for (first, second), gap, p_value in zip(pairs, pairwise["difference"], p_values, strict=True):
        winner = first if (gap < 0) == lower_is_better else second
        # With trials missing, a method can beat the best one on the trials that they share.
        upset = rules.reference is None and gap != 0 and winner != best
        if anchor in (first, second) and (p_value >= rules.alpha or upset):
            tied |= {first, second}
    table = table.assign(equivalent=[name in tied for name in names]).rename_axis("method")

    if rules.margin is not None:
        sides = [differences.one_sided(t_test(*pair), rules.margin) for pair in pairs]
        pairwise[["p.lower", "p.upper"]] = np.reshape(sides, (-1, 2))
        pairwise["p.tost"] = _adjusted(pairwise[["p.lower", "p.upper"]].max(axis=1), rules)
        shown = itertools.compress(pairs, pairwise["p.tost"] < rules.alpha)
        near = {anchor}.union(*(pair for pair in shown if anchor in pair))
        table["within_margin"] = [name in near for name in names]
    return Contest(table, pairwise, best)


def _adjusted(p_values: Sequence[float], rules: Rules) -> Array:
    plain = np.asarray(p_values, dtype=float)
    return differences.holm(plain) if rules.adjust else plain


def judge_scores(
    scores: pd.DataFrame, method: str, test_ratio: float, lower_is_better: bool, rules: Rules
) -> Contest:
    """Judge a table with a row per trial."""
    table = pd.DataFrame({"mean": scores.mean(), "sd": scores.std(), "n": scores.count()})
    test = score_test(scores, method, test_ratio, rules.alpha)
    t_test = score_test(scores, "paired", 0.0, rules.alpha) if method == "wilcoxon" else test
    return judge(table, test, lower_is_better, rules, t_test)


def score_test(scores: pd.DataFrame, method: str, test_ratio: float, alpha: float) -> PairTest:
    """Return the test of two columns. A paired one uses the rows that both methods have."""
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
        return differences.welch(a[~np.isnan(a)], b[~np.isnan(b)], alpha)
    both = ~np.isnan(a - b)
    if both.sum() < MIN_TRIALS:
        raise ValueError(
            f"{first!r} and {second!r} have {both.sum()} trials in common, and a paired test "
            f"needs at least {MIN_TRIALS}. If the trials are independent, use method='welch'."
        )
    if method == "wilcoxon":
        return signs.wilcoxon(a[both], b[both], alpha)
    return differences.paired(a[both], b[both], alpha, test_ratio)
