"""Estimators of the log density ratio, and the sources of σ that a fit and its resamples use.

The ratio is log p_P(x) - log p_bN(x), of the positives to the observed negatives. It is estimated
out of sample at each row, for a batch of samples.
"""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import logit

from .._frame.sample import OTHER, POSITIVE, Array, ReplicateWeights, Sample
from .._methods.base import SIGMA_FLOOR
from .._methods.pbn import PbN
from .._methods.pn import PN
from .._model_selection.calibration import Calibrator
from .._optimize.losses import LOSSES
from .._optimize.matrix import slices
from .._optimize.one_step import OneStepFit, leave_one_out
from .._optimize.risk import Risk
from .._optimize.solvers import refine
from .._optimize.workspace import BATCH, Workspace, penalties

if TYPE_CHECKING:
    from .kde import Density


#: The logistic classifier's ridge is 1/n up to this many columns, and grows from there.
_FEW_COLUMNS = 10


class Ratio:
    """An estimator of the log density ratio, which is applied again to each resample."""

    #: Whether a call is costly even for a single sample.
    has_fixed_cost = False
    fits_users_classifier = False

    def __call__(self, counts: ReplicateWeights) -> Array:
        """Return the log ratio as (samples, rows). Each row's value is out of sample."""
        raise NotImplementedError

    def one_step(self) -> Ratio:
        """Return the estimator to use in the one-step bootstrap."""
        return self


@dataclass(frozen=True)
class FixedRatio(Ratio):
    """A log density ratio, (rows,), that is the same in every resample."""

    values: Array

    def __call__(self, counts: ReplicateWeights) -> Array:
        return np.broadcast_to(self.values, counts.times.shape)


@dataclass(frozen=True)
class KernelRatio(Ratio):
    """The log ratio of the kernel densities of the positives and the negatives, at `points`."""

    has_fixed_cost = True  # each call evaluates the kernel between all pairs of rows

    points: Array
    densities: tuple[Density, Density]
    #: (rows,): if set, both densities at a row leave out that row's whole cluster.
    clusters: Array | None = None

    def __call__(self, counts: ReplicateWeights) -> Array:
        ratio = np.zeros(counts.times.shape)
        for sign, role, density in zip((1, -1), (POSITIVE, OTHER), self.densities, strict=True):
            inside = counts.role == role
            times = counts.times[:, inside]
            ratio[:, inside] += sign * density.loo_logpdf(times, counts.own[:, inside])
            own_clusters = None if self.clusters is None else self.clusters[~inside]
            ratio[:, ~inside] += sign * density.logpdf(self.points[~inside], times, own_clusters)
        return np.nan_to_num(ratio, nan=0.0)  # a resample may have one class in a single cluster


class LogisticRatio(Ratio):
    """The log density ratio from a leave-one-out ridge logistic regression of the label.

    With many columns each row would influence the others' σ̃, which leaving it out of the main fit
    does not undo. So the penalty is then strong, and the scores are recalibrated to undo the
    shrinkage.
    """

    def __init__(self, sample: Sample) -> None:
        n_rows, n_columns = sample.x.shape
        wide = n_columns > n_rows + 1
        # n times the ridge: from 1 at 10 columns, by the cube, to 10 per column at 100 and over.
        strength = float(np.clip((n_columns / _FEW_COLUMNS) ** 3, 1, 10 * n_columns))
        if sample.kernel and not wide:
            strength = 1.0
        sample = replace(sample, offset=None, validation=None)
        if wide:
            sample = replace(sample, x=_rotated(sample.x), kernel=True)
        self._workspace = Workspace(sample)
        self._alpha = float(strength / sample.freq_weights.sum())
        #: If set, each resample takes one step from here in place of a refit.
        self._anchor: OneStepFit | None = None

        risk = self._risk(sample.counts())
        zeros = np.zeros_like(risk.penalty)
        subsample = self._workspace.solve_subsample(risk, zeros)
        self._observed = refine(risk, zeros if subsample is None else subsample.coef)
        self._slope, self._intercept = self._recalibration() if strength > 1 else (1.0, 0.0)

    def __call__(self, counts: ReplicateWeights) -> Array:
        return self._slope * self._shrunk(counts) + self._intercept

    def one_step(self) -> LogisticRatio:
        counts = self._workspace.sample.counts()
        anchor = OneStepFit(
            self._risk(counts),
            counts,
            self._observed.coef,
            self._workspace,
            self._workspace.every_row,
        )
        if not anchor.trusted:
            return self
        stepping = copy.copy(self)
        stepping._anchor = anchor
        return stepping

    def _shrunk(self, counts: ReplicateWeights) -> Array:
        """Return the log ratio before recalibration."""
        if self._anchor is None:
            scores = self._refitted_scores(counts)
        else:
            coef = self._anchor.step(self._risk(counts, rescale=False))
            scores = self._anchor.left_out(coef, counts)
        return scores - _sample_log_odds(counts)

    def _refitted_scores(self, counts: ReplicateWeights) -> Array:
        sample = self._workspace.sample
        n_rows, n_columns = sample.x.shape
        per_sample = max(n_rows, n_columns**2 // 16)  # its counts, or with many columns its Hessian
        scores = np.empty(counts.times.shape)
        for batch in slices(len(counts), BATCH // per_sample):
            some = counts[batch]
            solution = self._observed
            if len(some) > 1 or (some.times != sample.total_weights).any():
                solution = refine(self._risk(some), solution.coef.repeat(len(some), axis=0))
            scores[batch] = leave_one_out(
                self._workspace, self._workspace.every_row, solution, some
            )
        return scores

    def _recalibration(self) -> tuple[float, float]:
        """Return the recalibration's slope and intercept, which stay fixed across resamples."""
        sample = self._workspace.sample
        counts = sample.counts()
        ratio = self._shrunk(counts).T
        weights = sample.total_weights
        classes = weights * sample.positive, weights * ~sample.positive
        start = Calibrator.average(ratio, weights)
        calibrator, _ = start.fit(ratio, LOSSES["logistic"], *classes, ridge=1.0)
        slope = (calibrator.slopes / calibrator.scale).item()
        if slope <= 1:  # shrinkage can only call for a stretch
            return 1.0, 0.0
        return slope, (calibrator(np.zeros((1, 1))) - _sample_log_odds(counts)).item()

    def _risk(self, counts: ReplicateWeights, rescale: bool = True) -> Risk:
        w_pos, w_neg = PN().weights(counts, None, 1.0)
        ridge, _ = penalties(self._workspace, counts.times, self._alpha, 0.0, rescale)
        return Risk(self._workspace.matrix, LOSSES["logistic"], w_pos, w_neg, ridge)


def _rotated(x: Array) -> Array:
    """Return the constant and the principal components, on which a ridge fit is the same."""
    values, vectors = np.linalg.eigh(x[:, 1:] @ x[:, 1:].T)
    return np.column_stack([x[:, 0], vectors * np.sqrt(np.maximum(values, 0))])


def _sample_log_odds(counts: ReplicateWeights) -> Array:
    """Return (samples, 1): the log-odds of a positive among the rows."""
    return logit(PN().pi(counts))


class SigmaSource:
    """Gives σ for the observed sample and for each resample. This base class gives None."""

    @property
    def has_fixed_cost(self) -> bool:
        """Whether a call is costly even for a single sample, so that batches should be large."""
        return False

    @property
    def fits_users_classifier(self) -> bool:
        return False

    def __call__(self, counts: ReplicateWeights) -> Array | None:
        """Return σ as (samples, rows), from `SIGMA_FLOOR` to 1."""
        return None

    def one_step(self) -> SigmaSource:
        """Return the source for one-step replicates, which may itself take a single step."""
        return self


@dataclass(frozen=True)
class GivenSigma(SigmaSource):
    """The user's own σ or confidence, (rows,), which is the same in every resample."""

    values: Array

    def __call__(self, counts: ReplicateWeights) -> Array:
        return np.broadcast_to(np.maximum(self.values, SIGMA_FLOOR), counts.times.shape)


@dataclass(frozen=True)
class SigmaFromRatio(SigmaSource):
    """PbN's σ̃, from an estimate of the density ratio of positives to observed negatives."""

    method: PbN
    ratio: Ratio

    @property
    def has_fixed_cost(self) -> bool:
        return self.ratio.has_fixed_cost

    @property
    def fits_users_classifier(self) -> bool:
        return self.ratio.fits_users_classifier

    def __call__(self, counts: ReplicateWeights) -> Array:
        return self.method.sigma(counts, self.ratio(counts))

    def one_step(self) -> SigmaFromRatio:
        return replace(self, ratio=self.ratio.one_step())
