"""Cross-fit clones of a user's classifier, and estimate σ or a density ratio from their scores."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..._frame.sample import Array, ReplicateWeights, Sample, without_fold
from ..._model_selection.calibration import Calibrator, on_final_scale
from ..._model_selection.fingerprints import as_numbers
from ..._model_selection.folds import N_FOLDS, CrossFitResult, Splitter, cross_fit
from ..._nuisance.density_ratio import Ratio
from ..._optimize.losses import LOSSES, Likelihood, Loss
from ..._utils.limits import max_repeated_rows
from .configuration import Config, configured, current_config
from .fitting import fit_clone, log_odds
from .introspection import first_without_sample_weight

#: Log-odds are clipped here, so that probabilities of 0 and 1 do not dominate the calibration.
_CLIP = 7.0
#: The ridge penalty on the calibration slope, in units of log-likelihood.
_RIDGE = 1.0
#: Pool the observed sample and the population. If σ = expit(g), a row comes from the observed
#: sample with probability σ / (1 + σ) = expit(g + log 2) / 2.
_SIGMA_LIKELIHOOD = Likelihood(np.array(0.5), np.log(np.array(2.0)))


@dataclass(frozen=True)
class ClassifierFits:
    """Fits clones of a classifier to all rows or without each fold. Weights may have any scale."""

    model: Any
    sample: Sample
    splitter: Splitter
    seed: int
    progress: bool | None = False
    n_jobs: int | None = 1

    @cached_property
    def folds(self) -> Array:
        """(folds, rows): the share of each row in each fold."""
        return checked_folds(self.splitter)

    def fit_all_rows(self, w_pos: Array, w_neg: Array) -> Any:
        """Return a clone that is fitted to all the rows."""
        return self._fit(w_pos, w_neg, self.sample.freq_weights)

    def cross_fit(
        self,
        w_pos: Array,
        w_neg: Array,
        name: str = "Folds",
        counts: Array | None = None,
        ranked: Array | bool = False,
    ) -> CrossFitResult:
        """Return the out-of-fold log-odds. `counts` are a resample's frequency weights.

        The clones are not kept. In place of each, the result has (rows,): its log-odds of the rows
        under the mask `ranked`, which `on_final_scale` needs.
        """
        counts = self.sample.freq_weights if counts is None else counts
        work = partial(self._fit_and_score, w_pos, w_neg, counts, ranked)
        return cross_fit(work, self.folds, None, self.n_jobs, self.progress, name)

    def on_final_scale(self, result: CrossFitResult, rows: Array, final: Array) -> Array:
        """Return the out-of-fold log-odds of `rows`, fold after fold, mapped by rank to `final`.

        `final` has the log-odds that the fit to all rows gives to `rows`.
        """
        sample = self.sample
        mapped = []
        for scores, fold in zip(result.models, self.folds, strict=True):
            held = (sample.total_weights * fold)[rows]
            fitted = without_fold(sample.counts().times, fold, sample.role)[0, rows]
            mapped.append(on_final_scale(scores[rows], final, fitted, held)[held > 0])
        return np.hstack(mapped)

    def calibrated(self, scores: Array, loss: Loss, w_pos: Array, w_neg: Array) -> Array:
        """Return the out-of-fold `scores` after Platt scaling. The weights must sum to about 1."""
        # Widen the clip for a classifier whose log-odds are mostly extreme, such as naive Bayes.
        clip = max(_CLIP, float(np.quantile(np.abs(scores), 0.5)))
        column = np.clip(scores, -clip, clip)[:, None]
        weights = self.sample.total_weights
        n = weights.sum()
        start = Calibrator.average(column, weights)
        return start.fit(column, loss, n * w_pos, n * w_neg, _RIDGE)[0](column)

    def observed_log_odds(self, observed: Array, population: Array) -> Array:
        """Return (rows,): the log-odds of σ, the probability that a case is of an observed kind.

        With the weights `observed` the rows represent the observable cases, and with the weights
        `population` they represent all cases.
        """
        scores = self.cross_fit(observed, population, "Folds for sigma").by_row()
        return self.calibrated(scores, _SIGMA_LIKELIHOOD, observed, population)

    def _fit_and_score(
        self,
        w_pos: Array,
        w_neg: Array,
        counts: Array,
        ranked: Array | bool,
        fold: Array,
        rows: Array,
    ) -> tuple[Array, Array]:
        rest = np.round(without_fold(counts[None], fold, self.sample.role)[0])
        kept = rest / np.maximum(counts, 1)
        model = self._fit(w_pos * kept, w_neg * kept, rest)
        scored = np.flatnonzero(ranked | (fold > 0))
        scores = np.full(len(fold), np.nan)
        scores[scored] = log_odds(model, self.sample.x[scored])
        return scores, scores[rows]

    def _fit(self, w_pos: Array, w_neg: Array, counts: Array) -> Any:
        """Fit a clone with weights of mean 1, so that penalties and leaf sizes keep their scale."""
        total = w_pos + w_neg
        scale = counts[total > 0].sum() / total.sum()
        return fit_clone(self.model, self.sample.x, scale * w_pos, scale * w_neg, self.seed, counts)


@dataclass(frozen=True)
class ClassifierRatio(Ratio):
    """The log density ratio from a classifier's calibrated, out-of-fold scores."""

    fits: ClassifierFits
    config: Config = field(default_factory=current_config)

    fits_users_classifier = True

    def __call__(self, counts: ReplicateWeights) -> Array:
        with configured(self.config):
            return np.array([self._log_ratio(total_weights) for total_weights in counts.times])

    def _log_ratio(self, total_weights: Array) -> Array:
        sample = self.fits.sample
        sampling_weights = sample.total_weights / sample.freq_weights
        counts = np.round(total_weights / sampling_weights)
        max_rows = max_repeated_rows(len(counts), as_numbers(sample.x).shape[1])
        if counts.sum() > max_rows and first_without_sample_weight(self.fits.model) is not None:
            counts = np.ceil(counts * (max_rows / counts.sum()))  # few enough to repeat as rows
        w_pos, w_neg = (
            counts
            * sampling_weights
            / (counts @ sampling_weights)
            * [sample.positive, ~sample.positive]
        )
        scores = self.fits.cross_fit(w_pos, w_neg, "Folds for sigma", counts).by_row()
        calibrated = self.fits.calibrated(scores, LOSSES["logistic"], w_pos, w_neg)
        return calibrated - np.log(w_pos.sum() / w_neg.sum())


def checked_folds(splitter: Splitter, n_folds: int = N_FOLDS) -> Array:
    """Return the folds, or raise an error if clusters put all rows of a role in one fold."""
    folds = splitter.folds(n_folds)
    n_folds_of_role = [
        folds[:, splitter.role == j].any(axis=1).sum() for j in np.unique(splitter.role)
    ]
    if splitter.blocks is not None and min(n_folds_of_role) < 2:
        raise ValueError(
            "The rows with one of the labels lie in too few clusters for cross-fitting: they all "
            "fall in one fold. Collect more clusters, or leave out groups=."
        )
    return folds
