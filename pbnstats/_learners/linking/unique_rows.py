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
_MIN_POSITIVES = 2


@dataclass(frozen=True)
class Fingerprinter:
    """Gives rows their fingerprints."""

    #: (columns,): what is first taken off each column, which is mostly 0; None for `RawRows`.
    origin: Array | None

    @classmethod
    def fit(cls, sample: Sample) -> Self:
        if isinstance(sample.x, RawRows):
            return cls(None)
        centre, std = moments(sample.x, sample.freq_weights)
        return cls(np.where(np.abs(centre) > _FAR_FROM_ZERO * std, sample.x.min(axis=0), 0.0))

    def __call__(self, x: Any) -> Array:
        is_shifted = self.origin is not None and self.origin.any()
        return fingerprints(x - self.origin if is_shifted else x)


@dataclass(frozen=True)
class OutOfFoldCache:
    """The rows that were in a fit, by fingerprint, and the out-of-fold score of each."""

    fingerprinter: Fingerprinter
    #: Both are (distinct rows,), by rising fingerprint.
    hashes: Array
    scores: Array

    def __call__(self, x: Any) -> Array:
        """Return (rows,): those scores, and NaN for any other row."""
        if not len(self.hashes):
            return np.full(len(x), np.nan)
        hashes = self.fingerprinter(x)
        at = np.minimum(np.searchsorted(self.hashes, hashes), len(self.hashes) - 1)
        return np.where(self.hashes[at] == hashes, self.scores[at], np.nan)

    def record(self) -> Record:
        return Record(
            "seen", anchor=self.fingerprinter.origin, prints=self.hashes, scores=self.scores
        )

    @classmethod
    def from_record(cls, record: Record, width: int) -> Self:
        hashes = record.array("prints", (None,))
        in_order = hashes.dtype == np.uint64 and bool((hashes[1:] > hashes[:-1]).all())
        record.require(in_order, "prints", "is out of order")
        fingerprinter = Fingerprinter(record.array("anchor", (width,)))
        return cls(fingerprinter, hashes, record.array("scores", hashes.shape))


class UniqueRows(NamedTuple):
    """The observations, merged where they agree in inputs, group and fold. Arrays are (places,).

    Their order depends on their values alone. So a fit to them is the same if the rows are
    shuffled, or a row of weight 2 is given twice.
    """

    #: A row of the sample that has the place's inputs, and its fingerprint.
    row: Array
    hashes: Array
    role: Array
    fold: Array
    #: The number of observations, and their total weight.
    freq_weights: Array
    total_weights: Array
    #: Whether equal rows lie in other folds too.
    spans_folds: Array
    #: For each part of a row that lies in one fold: the row, its place, and its share of the row.
    parts: tuple[Array, Array, Array]

    @classmethod
    def assign(
        cls,
        sample: Sample,
        splitter: Splitter,
        fingerprinter: Fingerprinter,
        small_sample_size: int,
    ) -> Self:
        """Put equal rows in one fold, unless they are a common value.

        A fit must learn a common value, as of a few factors, from the rows that have it. Fresh rows
        have it too, and no one observation has much effect on its score.

        With at most `halved_up_to` distinct rows and no clusters, there are twice the folds.
        """
        # 1. Number the distinct rows in an order that their values set.
        hashes, first, which = np.unique(
            fingerprinter(sample.x), return_index=True, return_inverse=True
        )
        order = np.argsort(order_key(sample.x, sample.freq_weights)[first], kind="stable")
        hashes, first, which = hashes[order], first[order], np.argsort(order)[which]

        # 2. Make the folds, with the rows that are equal and not common as duplicates.
        common = np.bincount(which, sample.freq_weights) >= N_FOLDS
        if splitter.duplicates is not None:
            common[which[splitter.duplicates.unique_weights != sample.freq_weights]] = False
        by_role = np.argsort(sample.role, kind="stable")  # a positive stands for its equals
        original = by_role[np.unique(which[by_role], return_index=True)[1]][which]
        position = np.arange(len(which))
        duplicates = DuplicateGroups(
            np.where(common[which], position, original),
            np.where(common[which], sample.freq_weights, original == position),
        )
        is_small = len(first) <= small_sample_size and splitter.blocks is None
        shares = checked_folds(replace(splitter, duplicates=duplicates), N_FOLDS * (1 + is_small))
        fold, row = np.nonzero(shares)
        share = shares[fold, row]

        # 3. Merge.
        shape = len(first), len(sample.sizes), len(shares)
        codes = np.ravel_multi_index((which[row], sample.role[row], fold), shape)
        codes, unique_row = np.unique(codes, return_inverse=True)
        freq_weights = np.bincount(unique_row, share * sample.freq_weights[row]).round()
        total_weights = freq_weights
        if sample.sampling_weights is not None:
            total_weights = np.bincount(unique_row, share * sample.total_weights[row])
        parts = row, unique_row, share
        distinct, role, fold = np.unravel_index(codes, shape)
        n_folds = np.bincount(np.unique([distinct, fold], axis=1)[0])
        spans_folds = n_folds[distinct] > 1
        unique_rows = cls(
            first[distinct],
            hashes[distinct],
            role,
            fold,
            freq_weights,
            total_weights,
            spans_folds,
            parts,
        )
        unique_rows._check_fold_sizes()
        return unique_rows

    @property
    def positive(self) -> Array:
        return self.role == POSITIVE

    def weights_in(self, role: int) -> Array:
        return self.total_weights * (self.role == role)

    def out_of_fold_cache(self, fingerprinter: Fingerprinter, scores: Array) -> OutOfFoldCache:
        """Return a table of these out-of-fold `scores`, for the rows that lie in a single fold."""
        hashes, first = np.unique(self.hashes[~self.spans_folds], return_index=True)
        return OutOfFoldCache(fingerprinter, hashes, scores[~self.spans_folds][first])

    def _check_fold_sizes(self) -> None:
        for fold in np.unique(self.fold):
            positive = self.positive[self.fold != fold]
            if positive.sum() < _MIN_POSITIVES or positive.all():
                distinct = [len(np.unique(self.row[self.positive == side])) for side in (1, 0)]
                raise ValueError(
                    "There are too few rows to fit without each fold in turn: "
                    f"{distinct[0]} distinct positives and {distinct[1]} other rows. Collect more "
                    "rows, or use model='linear'."
                )
