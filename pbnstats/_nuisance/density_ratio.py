"""Estimates of log p_P(x) - log p_bN(x) at each row, out of sample, for a batch of samples."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit, logit

from .._frame.sample import OTHER, POSITIVE, Array, ReplicateWeights, Sample, moments, shares
from .._methods.base import SIGMA_FLOOR
from .._methods.pbn import PbN
from .._methods.pn import PN
from .._model_selection.folds import fold_shares, leave_out
from .._optimize.losses import LOSSES
from .._optimize.matrix import Matrix, slices
from .._optimize.one_step import Anchor, leave_one_out
from .._optimize.risk import Risk
from .._optimize.solvers import refine
from .._optimize.workspace import BATCH, Subset, Workspace, penalties
from .._utils.limits import most_repeated

if TYPE_CHECKING:
    from .kde import Density


#: The logistic classifier's ridge is 1/n up to this many columns, and grows from there.
_FEW_COLUMNS = 10
#: A classifier's probabilities are kept this far inside [0, 1], so that their log-odds are finite.
_LEAST_PROBABILITY = 1e-6
#: Wider than any shift that such log-odds can need.
_WIDEST_SHIFT = 50


class Ratio:
    """An estimate that is made again for each resample."""

    #: Whether a call costs much however few its samples.
    has_fixed_cost = False

    def __call__(self, counts: ReplicateWeights) -> Array:
        """Return the log ratio as (samples, rows). No row has a part in its own value."""
        raise NotImplementedError

    def one_step(self) -> Ratio:
        """Return the estimate for one-step replicates."""
        return self


@dataclass(frozen=True)
class FixedRatio(Ratio):
    """An estimate, (rows,), that is the same in every resample."""

    values: Array

    def __call__(self, counts: ReplicateWeights) -> Array:
        return np.broadcast_to(self.values, counts.times.shape)


@dataclass(frozen=True)
class KernelRatio(Ratio):
    """From the kernel densities of the positives and of the negatives among `points`."""

    has_fixed_cost = True  # each call evaluates the kernel between all pairs of rows

    points: Array
    densities: tuple[Density, Density]

    def __call__(self, counts: ReplicateWeights) -> Array:
        ratio = np.zeros(counts.times.shape)
        for sign, group, density in zip((1, -1), (POSITIVE, OTHER), self.densities, strict=True):
            inside = counts.role == group
            times = counts.times[:, inside]
            ratio[:, inside] += sign * density.loo_logpdf(times, counts.own[:, inside])
            ratio[:, ~inside] += sign * density.logpdf(self.points[~inside], times)
        return ratio


class LogisticRatio(Ratio):
    """From a ridge logistic regression of the label, with each observation left out in turn.

    With many columns each row would sway the others' σ̃, which leaving it out of the main fit does
    not undo. So the ridge is then firm, and the scores are stretched back to their proper scale.
    """

    def __init__(self, sample: Sample) -> None:
        n_rows, n_columns = sample.x.shape
        wide = n_columns > n_rows + 1
        # n times the ridge: from 1 at 10 columns, by the cube, to 10 per column at 100 and over.
        firmness = float(np.clip((n_columns / _FEW_COLUMNS) ** 3, 1, 10 * n_columns))
        if sample.kernel and not wide:
            firmness = 1.0
        sample = replace(sample, offset=None, validation=None)
        if wide:
            sample = replace(sample, x=_rotated(sample.x), kernel=True)
        self._workspace = Workspace(sample)
        self._every_row = Subset(slice(None), self._workspace.matrix)
        self._alpha = float(firmness / sample.freq_weights.sum())
        #: If set, each resample takes one step from here in place of a refit.
        self._anchor: Anchor | None = None

        risk = self._risk(sample.counts())
        zeros = np.zeros_like(risk.penalty)
        subsample = self._workspace.solve_subsample(risk, zeros)
        self._observed = refine(risk, zeros if subsample is None else subsample.coef)
        self._slope, self._level = self._find_stretch() if firmness > 1 else (1.0, 0.0)

    def __call__(self, counts: ReplicateWeights) -> Array:
        return self._slope * self._shrunk(counts) + self._level

    def one_step(self) -> LogisticRatio:
        counts = self._workspace.sample.counts()
        anchor = Anchor(self._risk(counts), counts, self._observed.coef, self._every_row)
        if not anchor.trusted:
            return self
        stepping = copy.copy(self)
        stepping._anchor = anchor
        return stepping

    def _shrunk(self, counts: ReplicateWeights) -> Array:
        """Return the log ratio as the ridge leaves it."""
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
            scores[batch] = leave_one_out(self._every_row, solution, some.leaving)
        return scores

    def _find_stretch(self) -> tuple[float, float]:
        """Regress the label on the left-out scores. Like a bandwidth, the result stays fixed."""
        sample = self._workspace.sample
        counts = sample.counts()
        ratio = self._shrunk(counts).T
        log_odds = _sample_log_odds(counts).item()
        spread = moments(ratio, sample.total_weights)[1].item() or 1
        share = shares(counts.times)
        risk = Risk(
            Matrix(np.column_stack([np.ones(len(ratio)), ratio / spread])),
            LOSSES["logistic"],
            share * sample.positive,
            share * ~sample.positive,
            np.array([[0, 1 / counts.times.sum()]]),
        )
        level, slope = refine(risk, np.array([[log_odds, spread]])).coef[0]
        if slope <= spread:  # shrinkage can only call for a stretch
            return 1.0, 0.0
        return slope / spread, level - log_odds

    def _risk(self, counts: ReplicateWeights, rescale: bool = True) -> Risk:
        w_pos, w_neg = PN().weights(counts, None, 1.0)
        ridge, _ = penalties(self._workspace, counts.times, self._alpha, 0.0, rescale)
        return Risk(self._workspace.matrix, LOSSES["logistic"], w_pos, w_neg, ridge)


@dataclass(frozen=True)
class ClassifierRatio(Ratio):
    """From the user's classifier, cross-fitted in five folds on the columns `x`."""

    classifier: Any
    x: Array
    sample: Sample
    #: Fits a clone to rows `x` with weights `w_pos` and `w_neg`, as sampling weights require.
    fit_weighted: Callable[..., Any]

    def __call__(self, counts: ReplicateWeights) -> Array:
        folds = fold_shares(self.x, self.sample.role, self.sample.freq_weights)
        return np.array([self._ratio(times, folds) for times in counts.times])

    def _ratio(self, times: Array, folds: Array) -> Array:
        from scipy.optimize import brentq

        score = np.zeros(len(times))
        for fold in folds[folds.any(axis=1)]:
            rest = leave_out(times[None], times[None] * fold, self.sample.role)[0]
            held = fold > 0
            score[held] += fold[held] * self._log_odds(rest, held)

        # Shift the scores to even odds, whatever class weights the classifier used.
        positives = shares(times, self.sample.positive)
        negatives = shares(times, ~self.sample.positive)

        def imbalance(shift: float) -> float:
            return positives @ expit(-score - shift) - negatives @ expit(score + shift)

        return score + brentq(imbalance, -_WIDEST_SHIFT, _WIDEST_SHIFT)

    def _fitted(self, times: Array) -> Any:
        """Repeat each row so many `times`. If those are too many, weight the rows or thin them."""
        importance = self.sample.sampling_weights
        if importance is not None:
            sides = times * self.sample.positive, times * ~self.sample.positive
            return self.fit_weighted(self.x, *sides, times=np.round(times / importance))
        times = np.round(times)
        model = copy.deepcopy(self.classifier)
        label = self.sample.positive.astype(int)
        most = most_repeated(*self.x.shape)
        if times.sum() > most:
            if "sample_weight" in inspect.signature(model.fit).parameters:
                rows = times > 0
                model.fit(self.x[rows], label[rows], sample_weight=times[rows])
                return model
            times = np.ceil(times * (most / times.sum()))
        rows = np.repeat(np.arange(len(times)), times.astype(int))
        model.fit(self.x[rows], label[rows])
        return model

    def _log_odds(self, times: Array, held: Array) -> Array:
        chance = np.asarray(self._fitted(times).predict_proba(self.x[held]), dtype=float)
        if chance.shape != (held.sum(), 2) or not ((chance >= 0) & (chance <= 1)).all():
            raise ValueError(
                "The classifier given as sigma must return two probabilities per row from "
                "predict_proba. Use another, or sigma='classifier'."
            )
        return logit(np.clip(chance[:, 1], _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))


def _rotated(x: Array) -> Array:
    """Return the constant and a column per row: a ridge fit is the same in any rotation."""
    values, vectors = np.linalg.eigh(x[:, 1:] @ x[:, 1:].T)
    return np.column_stack([x[:, 0], vectors * np.sqrt(np.maximum(values, 0))])


def _sample_log_odds(counts: ReplicateWeights) -> Array:
    """Return (samples, 1): the log-odds of a positive among the rows."""
    return logit(PN().pi(counts))


class SigmaSource:
    """Gives σ for the observed sample, and again for each resample. This one gives none."""

    @property
    def has_fixed_cost(self) -> bool:
        """Whether a call costs much however few its samples, so that batches should be large."""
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
    """PbN's σ̃, from an estimate of the ratio of the two groups' densities."""

    method: PbN
    ratio: Ratio

    @property
    def has_fixed_cost(self) -> bool:
        return self.ratio.has_fixed_cost

    def __call__(self, counts: ReplicateWeights) -> Array:
        return self.method.sigma(counts, self.ratio(counts))

    def one_step(self) -> SigmaFromRatio:
        return replace(self, ratio=self.ratio.one_step())
