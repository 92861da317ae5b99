"""Deal rows to folds so that equal rows share one, and know them again afterwards."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ..._frame.raw_rows import RawRows
from ..._frame.sample import POSITIVE, Array, Sample, moments
from ..._io.record import Record
from ..._model_selection.duplicates import DuplicateGroups
from ..._model_selection.fingerprints import fingerprints
from ..._model_selection.folds import N_FOLDS, Splitter
from ..._model_selection.ordering import order_key
from ..scikit.cross_fitting import checked_folds

#: A column this many standard deviations from 0 would lose its detail in a fingerprint.
_FAR_FROM_ZERO = 1000
#: A fold's fit needs so many distinct positives.
_LEAST_POSITIVES = 2


@dataclass(frozen=True)
class Keys:
    """Gives rows their fingerprints."""

    #: (columns,): what is first taken off each column, which is mostly 0; None for `RawRows`.
    anchor: Array | None

    @classmethod
    def fit(cls, sample: Sample) -> Self:
        if isinstance(sample.x, RawRows):
            return cls(None)
        centre, spread = moments(sample.x, sample.freq_weights)
        return cls(np.where(np.abs(centre) > _FAR_FROM_ZERO * spread, sample.x.min(axis=0), 0.0))

    def __call__(self, x: Any) -> Array:
        moved = self.anchor is not None and self.anchor.any()
        return fingerprints(x - self.anchor if moved else x)


@dataclass(frozen=True)
class OutOfFoldCache:
    """The rows that were in a fit, by fingerprint, and the out-of-fold score of each."""

    keys: Keys
    #: Both are (distinct rows,), by rising fingerprint.
    prints: Array
    scores: Array

    def __call__(self, x: Any) -> Array:
        """Return (rows,): those scores, and NaN for any other row."""
        if not len(self.prints):
            return np.full(len(x), np.nan)
        prints = self.keys(x)
        at = np.minimum(np.searchsorted(self.prints, prints), len(self.prints) - 1)
        return np.where(self.prints[at] == prints, self.scores[at], np.nan)

    def record(self) -> Record:
        return Record("seen", anchor=self.keys.anchor, prints=self.prints, scores=self.scores)

    @classmethod
    def from_record(cls, record: Record, width: int) -> Self:
        prints = record.array("prints", (None,))
        in_order = prints.dtype == np.uint64 and bool((prints[1:] > prints[:-1]).all())
        record.require(in_order, "prints", "is out of order")
        keys = Keys(record.array("anchor", (width,)))
        return cls(keys, prints, record.array("scores", prints.shape))


class UniqueRows(NamedTuple):
    """The observations, merged where they agree in inputs, group and fold. Arrays are (places,).

    Their order depends on their values alone. So a fit to them is the same if the rows are
    shuffled, or a row of weight 2 is given twice.
    """

    #: A row of the sample that has the place's inputs, and its fingerprint.
    row: Array
    prints: Array
    group: Array
    fold: Array
    #: The number of observations, and their total weight.
    times: Array
    mass: Array
    #: Whether equal rows lie in other folds too.
    spread: Array
    #: For each part of a row that lies in one fold: the row, its place, and its share of the row.
    parts: tuple[Array, Array, Array]

    @classmethod
    def deal(cls, sample: Sample, splitter: Splitter, keys: Keys, halved_up_to: int) -> Self:
        """Put equal rows in one fold, unless they are a common value.

        A fit must learn a common value, as of a few factors, from the rows that have it. Fresh rows
        have it too, and no one observation has much effect on its score.

        With at most `halved_up_to` distinct rows and no clusters, there are twice the folds.
        """
        # 1. Number the distinct rows in an order that their values set.
        prints, first, which = np.unique(keys(sample.x), return_index=True, return_inverse=True)
        order = np.argsort(order_key(sample.x, sample.freq_weights)[first], kind="stable")
        prints, first, which = prints[order], first[order], np.argsort(order)[which]

        # 2. Make the folds, with the rows that are equal and not common as duplicates.
        common = np.bincount(which, sample.freq_weights) >= N_FOLDS
        if splitter.duplicates is not None:
            common[which[splitter.duplicates.once != sample.freq_weights]] = False
        by_role = np.argsort(sample.role, kind="stable")  # a positive stands for its equals
        leader = by_role[np.unique(which[by_role], return_index=True)[1]][which]
        own = np.arange(len(which))
        together = DuplicateGroups(
            np.where(common[which], own, leader),
            np.where(common[which], sample.freq_weights, leader == own),
        )
        is_small = len(first) <= halved_up_to and splitter.blocks is None
        shares = checked_folds(replace(splitter, duplicates=together), N_FOLDS * (1 + is_small))
        fold, row = np.nonzero(shares)
        share = shares[fold, row]

        # 3. Merge.
        shape = len(first), len(sample.sizes), len(shares)
        codes = np.ravel_multi_index((which[row], sample.role[row], fold), shape)
        codes, place = np.unique(codes, return_inverse=True)
        times = np.bincount(place, share * sample.freq_weights[row]).round()
        mass = times
        if sample.sampling_weights is not None:
            mass = np.bincount(place, share * sample.total_weights[row])
        parts = row, place, share
        distinct, group, fold = np.unravel_index(codes, shape)
        n_folds = np.bincount(np.unique([distinct, fold], axis=1)[0])
        spread = n_folds[distinct] > 1
        unique_rows = cls(
            first[distinct], prints[distinct], group, fold, times, mass, spread, parts
        )
        unique_rows._require_enough()
        return unique_rows

    @property
    def positive(self) -> Array:
        return self.group == POSITIVE

    def mass_in(self, group: int) -> Array:
        return self.mass * (self.group == group)

    def seen(self, keys: Keys, scores: Array) -> OutOfFoldCache:
        """Return a table of these out-of-fold `scores`, for the rows that lie in a single fold."""
        prints, first = np.unique(self.prints[~self.spread], return_index=True)
        return OutOfFoldCache(keys, prints, scores[~self.spread][first])

    def _require_enough(self) -> None:
        for fold in np.unique(self.fold):
            positive = self.positive[self.fold != fold]
            if positive.sum() < _LEAST_POSITIVES or positive.all():
                distinct = [len(np.unique(self.row[self.positive == side])) for side in (1, 0)]
                raise ValueError(
                    "There are too few rows to fit without each fold in turn: "
                    f"{distinct[0]} distinct positives and {distinct[1]} other rows. Collect more "
                    "rows, or use model='linear'."
                )
