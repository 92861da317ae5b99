"""Assign equal rows to the same fold, and recognise training rows at prediction time."""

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
#: The fewest distinct positives that a fold model can be fitted to.
_MIN_POSITIVES = 2


@dataclass(frozen=True)
class Fingerprinter:
    """Hashes rows, after subtracting an origin from any column that lies far from zero."""

    #: (columns,): the value subtracted from each column, usually 0; None for `RawRows`.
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
    """The out-of-fold score of each training row, looked up by the row's fingerprint."""

    fingerprinter: Fingerprinter
    #: Both are (distinct rows,), sorted by fingerprint.
    hashes: Array
    scores: Array

    def __call__(self, x: Any) -> Array:
        """Return (rows,): the out-of-fold score of a training row, and NaN for any other row."""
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
    """The observations, merged where inputs, role and fold agree. Arrays are (unique rows,).

    The order depends only on the rows' values. A fit is therefore unchanged if the rows are
    shuffled, or if a row of frequency weight 2 is given twice instead.
    """

    #: The index of a row of the sample with these inputs, and its fingerprint.
    row: Array
    hashes: Array
    role: Array
    fold: Array
    #: The number of observations, and their total weight.
    freq_weights: Array
    total_weights: Array
    #: Whether equal rows lie in other folds too.
    spans_folds: Array
    #: For each pair of a sample row and a fold that holds some of it: the sample row, the unique
    #: row, and the share of the sample row that is in the fold.
    parts: tuple[Array, Array, Array]

    @classmethod
    def assign(
        cls,
        sample: Sample,
        splitter: Splitter,
        fingerprinter: Fingerprinter,
        small_sample_size: int,
    ) -> Self:
        """Assign rows to folds and merge them. Equal rows share a fold unless they are common.

        A common value, such as a combination of a few factors, is spread over the folds: new rows
        will have it too, and no single observation has much effect on its score.

        With at most `small_sample_size` distinct rows and no clusters, the folds are doubled.
        """
        # 1. Number the distinct rows in an order that depends only on their values.
        hashes, first, which = np.unique(
            fingerprinter(sample.x), return_index=True, return_inverse=True
        )
        order = np.argsort(order_key(sample.x, sample.freq_weights)[first], kind="stable")
        hashes, first, which = hashes[order], first[order], np.argsort(order)[which]

        # 2. Make the folds, treating equal rows as duplicates unless their value is common.
        common = np.bincount(which, sample.freq_weights) >= N_FOLDS
        if splitter.duplicates is not None:
            common[which[splitter.duplicates.unique_weights != sample.freq_weights]] = False
        by_role = np.argsort(sample.role, kind="stable")  # a positive represents its equals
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

        # 3. Merge the rows that agree in inputs, role and fold.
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
        """Return the total weights of the rows with this role, and 0 for the other rows."""
        return self.total_weights * (self.role == role)

    def out_of_fold_cache(self, fingerprinter: Fingerprinter, scores: Array) -> OutOfFoldCache:
        """Return a cache of the out-of-fold `scores`, for the rows that lie in a single fold."""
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
