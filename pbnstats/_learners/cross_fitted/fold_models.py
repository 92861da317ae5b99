"""Cross-fit classifiers of the labelled positives against all other rows.

Equal rows share a fold, and a training row is recognised at prediction time by its fingerprint.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Protocol, Self, TypeAlias

import numpy as np

from ..._frame.sample import OTHER, POSITIVE, Array, Sample, shares
from ..._io.record import Record
from ..._model_selection.calibration import RIDGE, Calibrator
from ..._model_selection.duplicates import DuplicateGroups
from ..._model_selection.fingerprints import Fingerprinter
from ..._model_selection.folds import N_FOLDS, Splitter, cross_fit
from ..._model_selection.ordering import order_key
from ..._nuisance.best_bin import EstimatedPrior, design_effects
from ..._optimize.losses import Likelihood
from ..._optimize.matrix import slices
from ..._utils.progress import progress_bar
from ..scikit.cross_fitting import checked_folds

#: The fewest distinct positives that a fold model can be fitted to.
_MIN_POSITIVES = 2
#: Rows that are scored at once.
_BLOCK_ROWS = 20_000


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
                    "There are too few rows for cross-fitting: "
                    f"{distinct[0]} distinct positives and {distinct[1]} other rows. Collect more "
                    "rows, or use model='linear'."
                )


class FoldModel(Protocol):
    """The base estimators that were fitted without one fold."""

    def __call__(self, x: Any) -> Array:
        """Return (rows, base estimators): scores that are higher for likely labelled positives."""


#: Fits a fold model, given the fitted columns, the unique rows, and the indices of the unique rows
#: to train on.
FoldFitter: TypeAlias = Callable[[Any, UniqueRows, Array], FoldModel]


@dataclass(frozen=True)
class CrossFitted:
    """The fold models and their out-of-fold scores, neither of which depends on the prior."""

    #: As in `EstimatedPrior`.
    inflation: tuple[float, float]
    fingerprinter: Fingerprinter
    unique_rows: UniqueRows
    fold_models: tuple[FoldModel, ...]
    #: (unique rows, base estimators): the out-of-fold scores.
    scores: Array
    #: The mean of the base estimators' standardised scores, with the default weights.
    mean_score: Calibrator

    @classmethod
    def fit(
        cls,
        sample: Sample,
        splitter: Splitter,
        fit_fold: FoldFitter,
        default_weights: Sequence[float],
        small_sample_size: int,
        n_jobs: int | None,
        progress: bool | None,
    ) -> Self:
        """Fit a model without each fold. Any known negatives are pooled with the unlabeled rows."""
        fingerprinter = Fingerprinter.fit(sample.x, sample.freq_weights)
        unique_rows = UniqueRows.assign(sample, splitter, fingerprinter, small_sample_size)
        folds = 1.0 * (np.unique(unique_rows.fold)[:, None] == unique_rows.fold)
        work = partial(_fit_and_score, fit_fold, sample.x, unique_rows)
        result = cross_fit(work, folds, None, n_jobs, progress)
        scores = result.scores.T[np.argsort(result.rows)]
        weights = unique_rows.weights_in(POSITIVE) + unique_rows.weights_in(OTHER)
        mean_score = Calibrator.average(scores, weights, np.array(default_weights))
        return cls(
            design_effects(sample, splitter.duplicates),
            fingerprinter,
            unique_rows,
            tuple(result.models),
            scores,
            mean_score,
        )

    def calibrate(self, prior: float, single: bool) -> tuple[Calibrator, float]:
        """Return the calibrator at this prior, and its penalised log-likelihood.

        The likelihood is scaled to the effective sample size, so duplicate rows count once.
        """
        positives, unlabeled = map(self.unique_rows.weights_in, (POSITIVE, OTHER))
        ess_ratio = 1 / max(self.inflation)
        likelihood = Likelihood.of(positives, unlabeled, prior, single)
        calibrator, log_likelihood = self.mean_score.fit(
            self.scores, likelihood, ess_ratio * positives, ess_ratio * unlabeled, RIDGE
        )
        # The likelihood is nearly flat in the scores of near-certain rows, so the intercept is set
        # to make the mean probability equal the prior.
        population = shares(unlabeled + positives if single else unlabeled)
        return calibrator.at_prior(self.scores, population, prior), log_likelihood

    def estimated_prior(self, single: bool) -> EstimatedPrior:
        """Return the best-bin estimate of the prior, from the base estimators' mean score."""
        row, unique_row, share = self.unique_rows.parts
        used = self.unique_rows.role[unique_row] <= OTHER
        scores = self.mean_score(self.scores)[unique_row[used]]
        positive = self.unique_rows.positive[unique_row[used]]
        return EstimatedPrior.of(scores, row[used], share[used], positive, single, self.inflation)


def _fit_and_score(
    fit_fold: FoldFitter, x: Any, unique_rows: UniqueRows, fold: Array, held: Array
) -> tuple[FoldModel, Array]:
    """Return the model fitted without a fold, and its scores there: (base estimators, held)."""
    model = fit_fold(x, unique_rows, np.flatnonzero(fold == 0))
    rows = unique_rows.row[held]
    return model, np.vstack([model(x[rows[block]]) for block in slices(len(rows), _BLOCK_ROWS)]).T


def mean_scores(fold_models: Sequence[FoldModel], x: Any, progress: bool | None) -> Array:
    """Return (rows, base estimators): the scores of new rows, averaged over the fold models."""
    blocks = list(slices(len(x), _BLOCK_ROWS))
    shown = progress_bar(blocks, len(blocks), "Scoring", progress if len(blocks) > 1 else False)
    return np.vstack(
        [
            sum(fold_model(x[block]) for fold_model in fold_models) / len(fold_models)
            for block in shown
        ]
    )
