"""Encode numeric variables and factors for the ensemble's base estimators."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._frame.sample import Array
from ..._io.record import Record
from ..._model_selection.folds import Splitter, cross_fit
from ..novelty import Space

#: The most levels of a factor that get a dummy column; the commonest are taken.
_MAX_DUMMIES = 20
#: A level's share of positives is shrunk by this many pseudo-observations, half of them positive.
_PRIOR_ROWS = 10.0


@dataclass(frozen=True)
class TabularEncoder:
    """Scales numeric variables, and target-encodes factors.

    The input is (rows, variables), with the factors last. A numeric variable is standardised and
    made less skewed. A factor gives dummies for its commonest levels, and its level's log-odds of
    being positive, on which a tree can split many levels at once.
    """

    space: Space
    #: For each factor: the levels that have a dummy; and each level's log-odds.
    common: tuple[Array, ...]
    log_odds: tuple[Array, ...]

    @classmethod
    def fit(cls, space: Space, rows: Array, positive: Array, weights: Array) -> Self:
        """Fit the encoding. The positives and the other rows must have equal total weight."""
        common = []
        log_odds = []
        for j in np.flatnonzero(space.levels):
            level = rows[:, j].astype(int)
            sizes = np.bincount(level, weights, space.levels[j])
            common.append(np.argsort(-sizes, kind="stable")[:_MAX_DUMMIES])
            log_odds.append(_level_log_odds(level, positive, weights, space.levels[j]))
        return cls(space, tuple(common), tuple(log_odds))

    @property
    def width(self) -> int:
        return len(self.space.levels) + sum(map(len, self.common))

    def __call__(self, rows: Array) -> Array:
        """Return (rows, `width`): the numeric variables, the target encodings, and the dummies."""
        levels = rows[:, self.space.levels > 0].astype(int).T
        log_odds = [by_level[level] for by_level, level in zip(self.log_odds, levels, strict=True)]
        dummies = [
            level[:, None] == codes for codes, level in zip(self.common, levels, strict=True)
        ]
        return np.column_stack([self.space.map_numeric(rows), *log_odds, *dummies])

    def encode_training(self, rows: Array, positive: Array, weights: Array) -> Array:
        """Encode the training rows, with out-of-fold target encodings to avoid leaking labels."""
        result = self(rows)
        factors = np.flatnonzero(self.space.levels)
        if not factors.size:
            return result
        levels = rows[:, factors].astype(int).T

        def fit_and_score(fold: Array, held: Array) -> tuple[None, Array]:
            rest = weights * (1 - fold)
            each = zip(levels, self.space.levels[factors], strict=True)
            return None, np.array(
                [_level_log_odds(codes, positive, rest, n)[codes[held]] for codes, n in each]
            )

        log_odds = cross_fit(
            fit_and_score, Splitter(rows, 1 - positive, np.ones(len(rows))).folds()
        )
        result[log_odds.rows[:, None], factors] = log_odds.scores.T
        return result

    def record(self) -> Record:
        fields = self.space.fields()
        return Record("plain", **fields, common=list(self.common), rates=list(self.log_odds))

    @classmethod
    def from_record(cls, record: Record, n_variables: int) -> Self:
        space = Space.from_fields(record, n_variables)
        sizes = space.levels[space.levels > 0]
        common = record.items("common", np.ndarray, len(sizes))
        log_odds = record.items("rates", np.ndarray, len(sizes))
        record.require(
            [len(by_level) for by_level in log_odds] == list(sizes), "rates", "lacks a level"
        )
        return cls(space, common, log_odds)


def _level_log_odds(level: Array, positive: Array, weights: Array, n_levels: int) -> Array:
    """Return (levels,): each level's smoothed log-odds of being positive."""
    positives, others = (
        np.bincount(level, weights * side, n_levels) for side in (positive, ~positive)
    )
    return np.log((positives + _PRIOR_ROWS / 2) / (others + _PRIOR_ROWS / 2))
