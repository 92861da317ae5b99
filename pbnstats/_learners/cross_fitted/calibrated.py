"""The learner and the fitted model that `pu` uses for the ensemble and for a user's classifier."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from ..._diagnostics.note import Note, SummaryRow
from ..._frame.sample import Array, Sample
from ..._model_selection.calibration import Calibrator
from ..._model_selection.folds import Splitter
from ..._model_selection.out_of_fold import HeldOutScores
from ..._nuisance.best_bin import EstimatedPrior
from ..._optimize.matrix import Matrix
from ..._utils.memo import Memo
from ..base import FittedModel, Learner, PathFit, Task
from .evidence import Evidence
from .fold_models import CrossFitted, FoldFitter, FoldModel, OutOfFoldCache, mean_scores


@dataclass(frozen=True)
class CalibratedModel(FittedModel):
    """Cross-fitted classifiers, with a calibrator that turns their scores into log-odds.

    A new row is scored by the mean over the fold models. A training row gets its out-of-fold score,
    because the other fold models have learnt its label, which for an unlabeled row is "not
    positive".
    """

    has_own_loss = True
    scores_out_of_fold = True

    fold_models: tuple[FoldModel, ...]
    calibrator: Calibrator
    cache: OutOfFoldCache
    evidence: Evidence
    shift: float = 0.0
    progress: bool | None = field(default=None, compare=False)

    @classmethod
    def candidate(
        cls, fits: CrossFitted, task: Task, progress: bool | None
    ) -> PathFit[FittedModel]:
        """Calibrate the cross-fitted classifiers at the method's prior, and return the fit."""
        prior = task.prior
        assert prior is not None
        single = task.method.single_sample
        calibrator, _ = fits.calibrate(prior.value, single)
        score = calibrator(fits.scores)
        unique_rows = fits.unique_rows
        evidence = Evidence.of(task.sample, fits, score, prior, single, task.method.prior_estimated)
        cache = unique_rows.out_of_fold_cache(fits.fingerprinter, score)
        model = cls(fits.fold_models, calibrator, cache, evidence, 0.0, progress)
        positive = unique_rows.positive
        held_out = HeldOutScores(score[None, positive], unique_rows.total_weights[None, positive])
        return PathFit(1.0, model, np.array([True]), held_out)

    def __call__(self, matrix: Matrix) -> Array:
        scores = self.cache(matrix.x)
        new = np.flatnonzero(np.isnan(scores))
        if new.size:
            uncalibrated = mean_scores(self.fold_models, matrix.x[new], self.progress)
            scores[new] = self.calibrator(uncalibrated)
        return scores + self.shift

    def shifted(self, amount: float) -> Self:
        return replace(self, shift=self.shift + amount)

    def summary_rows(self) -> Iterator[SummaryRow]:
        return self.evidence.summary_rows()

    def notes(self) -> Iterator[Note]:
        yield from self.evidence.problems()
        yield Note.detail(
            "out-of-fold-scores",
            "The probabilities are calibrated to the prior, and are wrong if the prior is wrong. "
            "predict() gives a row that was in the fit its out-of-fold score.",
        )


@dataclass(frozen=True)
class CalibratedLearner(Learner):
    """Cross-fits classifiers, and calibrates their scores by the PU likelihood.

    A subclass sets `calibrated_class`, and defines `fold_fitter`.
    """

    takes = frozenset({"groups", "strata"})
    refuses = frozenset({"loss", "alpha", "solver", "bootstrap"})
    cross_fits = True
    fits_likelihood = True
    uses_negatives = True

    calibrated_class: ClassVar[type[CalibratedModel]]
    #: The base estimators' weights, towards which the calibrator shrinks its slopes.
    default_weights: ClassVar[tuple[float, ...]] = (1.0,)
    #: With at most this many distinct rows the folds are doubled, so that each fit has more rows.
    small_sample_size: ClassVar[int] = 0

    #: A learner serves a single call, in which the prior's estimate and the fit share fold models.
    _memo: Memo = field(default_factory=Memo)

    def fold_fitter(self, sample: Sample, seed: int) -> FoldFitter:
        """Return the function that fits one fold model to part of the sample."""
        raise NotImplementedError

    def path(self, task: Task) -> Iterator[PathFit[FittedModel]]:
        fits = self._cross_fitted(task.sample, task.splitter, task.settings.seed)
        yield self.calibrated_class.candidate(fits, task, self.progress)

    def estimated_prior(
        self, sample: Sample, splitter: Splitter, seed: int, single: bool
    ) -> EstimatedPrior:
        return self._cross_fitted(sample, splitter, seed).estimated_prior(single)

    def _cross_fitted(self, sample: Sample, splitter: Splitter, seed: int) -> CrossFitted:
        def fit() -> CrossFitted:
            fit_fold = self.fold_fitter(sample, seed)
            return CrossFitted.fit(
                sample,
                splitter,
                fit_fold,
                self.default_weights,
                self.small_sample_size,
                self.n_jobs,
                self.progress,
            )

        return self._memo.get("cross_fitted", fit)
