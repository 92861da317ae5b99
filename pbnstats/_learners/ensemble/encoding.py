"""The coordinates in which the ensemble's trees, and one of its kernels, look at a row."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._frame.sample import Array
from ..._io.record import Record
from ..._model_selection.folds import Splitter, cross_fit
from ..novelty import Space

#: Only so many of a factor's commonest levels get a column of their own.
_MOST_DUMMIES = 20
#: A level's share of positives is shrunk as if it had so many more rows, half of them positive.
_PRIOR_ROWS = 10.0


@dataclass(frozen=True)
class TabularEncoder:
    """Keeps the variables apart. They come as (rows, variables), with the factors last.

    A number is standardised, and made less skewed. A factor gives dummies for its commonest levels,
    and the rate of positives in the row's level, by which trees can group many levels at once.
    """

    space: Space
    #: For each factor: the levels that have a dummy; and each level's log-odds.
    common: tuple[Array, ...]
    rates: tuple[Array, ...]

    @classmethod
    def fit(cls, space: Space, rows: Array, positive: Array, weights: Array) -> Self:
        """The positives and the other rows must weigh the same."""
        common = []
        rates = []
        for j in np.flatnonzero(space.levels):
            level = rows[:, j].astype(int)
            sizes = np.bincount(level, weights, space.levels[j])
            common.append(np.argsort(-sizes, kind="stable")[:_MOST_DUMMIES])
            rates.append(_rates(level, positive, weights, space.levels[j]))
        return cls(space, tuple(common), tuple(rates))

    @property
    def width(self) -> int:
        return len(self.space.levels) + sum(map(len, self.common))

    def __call__(self, rows: Array) -> Array:
        """Return (rows, `width`): the numbers, the factors' rates, and their dummies."""
        levels = rows[:, self.space.levels > 0].astype(int).T
        rates = [rate[level] for rate, level in zip(self.rates, levels, strict=True)]
        dummies = [level[:, None] == own for own, level in zip(self.common, levels, strict=True)]
        return np.column_stack([self.space.map_numeric(rows), *rates, *dummies])

    def of_training(self, rows: Array, positive: Array, weights: Array) -> Array:
        """Encode the training rows. Their rates are out of fold, lest a row's label be in them."""
        result = self(rows)
        factors = np.flatnonzero(self.space.levels)
        if not factors.size:
            return result
        levels = rows[:, factors].astype(int).T

        def fit_and_score(fold: Array, held: Array) -> tuple[None, Array]:
            rest = weights * (1 - fold)
            each = zip(levels, self.space.levels[factors], strict=True)
            return None, np.array([_rates(own, positive, rest, n)[own[held]] for own, n in each])

        rates = cross_fit(fit_and_score, Splitter(rows, 1 - positive, np.ones(len(rows))).folds())
        result[rates.rows[:, None], factors] = rates.scores.T
        return result

    def record(self) -> Record:
        fields = self.space.fields()
        return Record("plain", **fields, common=list(self.common), rates=list(self.rates))

    @classmethod
    def from_record(cls, record: Record, n_variables: int) -> Self:
        space = Space.from_fields(record, n_variables)
        sizes = space.levels[space.levels > 0]
        common = record.items("common", np.ndarray, len(sizes))
        rates = record.items("rates", np.ndarray, len(sizes))
        record.require([len(rate) for rate in rates] == list(sizes), "rates", "lacks a level")
        return cls(space, common, rates)


def _rates(level: Array, positive: Array, weights: Array, n_levels: int) -> Array:
    """Return (levels,): the log-odds of being positive."""
    ours, theirs = (np.bincount(level, weights * side, n_levels) for side in (positive, ~positive))
    return np.log((ours + _PRIOR_ROWS / 2) / (theirs + _PRIOR_ROWS / 2))
