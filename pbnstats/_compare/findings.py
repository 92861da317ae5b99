"""All the contests of a comparison, by metric, data set and setting."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from .._frame.sample import Array
from .._utils import options
from .contest import Contest, Key, Rules
from .ranking import Ranking, rank_methods

#: What a message calls each level of a `Key`.
_NOUNS = {"metric": "metric", "data": "data set", "setting": "setting"}


@dataclass(frozen=True)
class Findings:
    """The contests over trials or test rows, and any rankings across data sets."""

    contests: Mapping[Key, Contest]
    rules: Rules
    #: Whether lower is better, for each metric. The first decides who is best.
    lower_is_better: Mapping[Hashable, bool]
    #: The trials, also of settings and methods that failed too often for a contest. Fitted models
    #: have none.
    scores: Mapping[Key, pd.DataFrame] = field(default_factory=dict)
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
    def deciding(self) -> dict[Key, Contest]:
        """The contests on the metric that decides."""
        return {key: each for key, each in self.contests.items() if key.metric == self.metric}

    @property
    def levels(self) -> list[str]:
        """The levels in which the contests differ."""
        return [level for level in Key._fields if len(self.names(level)) > 1]

    @property
    def outer_level(self) -> str:
        return next(iter(self.levels), "metric" if self.are_fits else "setting")

    def names(self, level: str) -> list[Hashable]:
        return list(dict.fromkeys(getattr(key, level) for key in self.contests))

    def title(self, key: Key) -> str:
        """Return the words that tell a contest from the others."""
        names = (getattr(key, level) for level in self.levels)
        return ": ".join(str(name) for name in names if name is not None)

    def ranked(self) -> Findings:
        """Return these findings with a ranking on each metric, if there are data sets enough."""
        rankings = {}
        methods = next(iter(self.scores.values())).columns
        for metric, lower_is_better in self.lower_is_better.items():
            data_sets: dict[Hashable, list[Array]] = {}
            for key, table in self.scores.items():
                if key.metric == metric:
                    data_sets.setdefault(key.data, []).append(table.to_numpy())
            ranking = rank_methods(data_sets, methods, lower_is_better, self.rules)
            if ranking is not None:
                rankings[metric] = ranking
        return replace(self, rankings=rankings)

    def level_of(self, name: Hashable) -> str | None:
        """Return the outermost level that has this name, by choice one that has others too."""
        levels = [*self.levels, self.outer_level, *Key._fields]
        return next((level for level in levels if name in self.names(level)), None)

    def missing(self, name: Hashable) -> str:
        """Return the message for a name that no level has."""
        if not self.contests:
            return "This comparison has one score for each data set, and so no parts. See .scores."
        levels = self.levels or [self.outer_level]
        known = [each for level in levels for each in self.names(level)]
        nouns = " or ".join(_NOUNS[level] for level in levels)
        return f"There is no {nouns} {name!r}. {options.suggest(name, known)}"

    def only(self, level: str, name: Hashable) -> Findings:
        """Return the findings on one metric, in one data set or in one setting."""

        def within(parts: Mapping[Key, Any]) -> dict[Key, Any]:
            return {key: part for key, part in parts.items() if getattr(key, level) == name}

        metrics = [name] if level == "metric" else list(self.lower_is_better)
        part = Findings(
            within(self.contests),
            self.rules,
            {metric: self.lower_is_better[metric] for metric in metrics},
            within(self.scores),
        )
        return part.ranked() if self.rankings else part


def stacked(parts: Mapping[Key, pd.DataFrame], levels: Sequence[str]) -> pd.DataFrame:
    """Return the tables one under another, with an outer index for each of the levels."""
    table = pd.concat(parts.values())
    sizes = [len(part) for part in parts.values()]
    outer = []
    for level in levels:
        names = [getattr(key, level) for key in parts]
        outer.append(pd.Index(names, name=level, tupleize_cols=False).repeat(sizes))
    return table.set_index([*outer, table.index]) if outer else table.copy()
