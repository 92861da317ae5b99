"""Cross-fit classifiers of the labelled positives against all other rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, Self, TypeAlias

import numpy as np

from ..._frame.sample import OTHER, POSITIVE, Array, Sample, shares
from ..._model_selection.calibration import Calibrator
from ..._model_selection.folds import Splitter, cross_fit
from ..._nuisance.best_bin import EstimatedPrior, design_effects
from ..._optimize.losses import Likelihood
from ..._optimize.matrix import slices
from ..._utils.progress import progress_bar
from .unique_rows import Fingerprinter, UniqueRows

#: Rows that are scored at once.
_BLOCK_ROWS = 20_000
#: The ridge on the calibrator, in units of log-likelihood. It only keeps the slopes finite.
_RIDGE = 0.03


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
        fingerprinter = Fingerprinter.fit(sample)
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
            self.scores, likelihood, ess_ratio * positives, ess_ratio * unlabeled, _RIDGE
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
