"""Estimates of log p_P(x) - log p_bN(x) at each row, out of sample, for a batch of samples."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit, logit

from .._core.folds import fold_shares, leave_out
from .._core.losses import LOSSES
from .._core.matrix import Matrix, slices
from .._core.one_step import Anchor
from .._core.risk import Risk
from .._core.sample import Array, Counts, Sample, moments, shares
from .._core.solvers import Solution, refine
from .._learners.heldout import leave_one_out
from .._learners.problem import BATCH, Problem, Views
from .._learners.settings import Settings
from .._methods.pn import PN

if TYPE_CHECKING:
    from .density import Density


@dataclass(frozen=True)
class KernelRatio:
    """From the two groups' kernel densities."""

    points: Array
    positive: Array
    densities: tuple[Density, Density]

    def __call__(self, counts: Counts) -> Array:
        ratio = np.zeros(counts.rows.shape)
        groups = self.positive, ~self.positive
        for sign, group, density in zip((1, -1), groups, self.densities, strict=True):
            rows = counts.rows[:, group]
            ratio[:, group] += sign * density.loo_logpdf(rows, counts.own[:, group])
            ratio[:, ~group] += sign * density.logpdf(self.points[~group], rows)
        return ratio


class LogisticRatio:
    """From a ridge logistic regression of the label, with each observation left out in turn.

    With many columns each row would sway the others' σ̃, which leaving it out of the main fit does
    not undo. So the ridge is then firm, and the scores are stretched back to their proper scale.
    """

    def __init__(self, sample: Sample) -> None:
        x, (n, p) = sample.x, sample.x.shape
        sample = replace(sample, offset=None, validation=None)
        if p > n + 1:  # a ridge is the same in any rotation, so n columns do
            values, vectors = np.linalg.eigh(x[:, 1:] @ x[:, 1:].T)
            x = np.column_stack([x[:, 0], vectors * np.sqrt(np.maximum(values, 0))])
            sample = replace(sample, x=x, kernel=True)
        self._views = Views(sample)
        firmness = 1 if sample.kernel and p <= n + 1 else np.clip((p / 10) ** 3, 1, 10 * p)
        alpha = float(firmness / sample.weights.sum())
        self._settings = Settings(LOSSES["logistic"], "newton", alpha, 0)
        self._stretch = self._find_stretch() if firmness > 1 else (1.0, 0.0)

    def __call__(self, counts: Counts) -> Array:
        return self._stretch[0] * self._shrunk(counts) + self._stretch[1]

    def _shrunk(self, counts: Counts) -> Array:
        ratio, (n, p) = np.empty(counts.rows.shape), self._views.sample.x.shape
        for batch in slices(len(counts), BATCH // max(n, p * p // 16)):
            some, fit = counts[batch], self._fit
            if len(some) > 1 or (some.rows != self._views.sample.weights).any():
                fit = refine(self._problem(some).risk(1.0), fit.coef.repeat(len(some), axis=0))
            ratio[batch] = leave_one_out(self._views.matrix, slice(None), fit, some)
        return ratio - self._log_odds(counts)

    def one_step(self) -> Callable[[Counts], Array]:
        """Return a function like this one that takes one Newton step in place of each refit."""
        whole = self._problem(self._views.sample.counts())
        anchor = Anchor(whole, 1.0, self._fit.coef, (slice(None), self._views.matrix))
        return partial(self._step, anchor) if anchor.trusted else self

    def _step(self, anchor: Anchor, counts: Counts) -> Array:
        scores = anchor.step(replace(self._problem(counts), rescale=False))[1]
        return self._stretch[0] * (np.asarray(scores) - self._log_odds(counts)) + self._stretch[1]

    def _find_stretch(self) -> tuple[float, float]:
        """Regress the label on the left-out scores. Like a bandwidth, the result stays fixed."""
        sample, counts = self._views.sample, self._views.sample.counts()
        ratio, share = self._shrunk(counts).T, shares(counts.rows)
        odds, spread = self._log_odds(counts).item(), moments(ratio, sample.weights)[1].item() or 1
        matrix = Matrix(np.column_stack([np.ones(len(ratio)), ratio / spread]))
        sides = share * sample.positive, share * ~sample.positive
        risk = Risk(matrix, LOSSES["logistic"], *sides, np.array([[0, 1 / counts.rows.sum()]]))
        level, slope = refine(risk, np.array([[odds, spread]])).coef[0]
        return (slope / spread, level - odds) if slope > spread else (1.0, 0.0)

    @cached_property
    def _fit(self) -> Solution:
        risk = self._problem(self._views.sample.counts()).risk(1.0)
        rough = self._views.rough(risk, 0 * risk.penalty)
        return refine(risk, 0 * risk.penalty if rough is None else rough.coef)

    def _problem(self, counts: Counts) -> Problem:
        method = PN(self._views.sample.role, None)
        return Problem(self._views, method, self._settings, counts, None)

    def _log_odds(self, counts: Counts) -> Array:
        return logit(shares(counts.rows) @ self._views.sample.positive)[:, None]


@dataclass(frozen=True)
class ClassifierRatio:
    """From the user's classifier, cross-fitted in five folds on the columns `x`."""

    classifier: Any
    x: Array
    sample: Sample

    def __call__(self, counts: Counts) -> Array:
        folds = fold_shares(self.x, self.sample.role, self.sample.weights)
        return np.array([self._ratio(rows, folds) for rows in counts.rows])

    def _ratio(self, rows: Array, folds: Array) -> Array:
        from scipy.optimize import brentq

        positive, score = self.sample.positive, np.zeros(len(rows))
        for share in folds[folds.any(axis=1)]:
            times = np.round(leave_out(rows[None], rows[None] * share, self.sample.role)[0])
            train, held = np.repeat(np.arange(len(rows)), times.astype(int)), share > 0
            model = copy.deepcopy(self.classifier)
            model.fit(self.x[train], positive[train].astype(int))
            chance = np.asarray(model.predict_proba(self.x[held]), dtype=float)
            if chance.shape != (held.sum(), 2) or not ((chance >= 0) & (chance <= 1)).all():
                raise ValueError(
                    "The classifier given as sigma must return two probabilities per row from "
                    "predict_proba. Use another, or sigma='classifier'."
                )
            score[held] += share[held] * logit(np.clip(chance[:, 1], 1e-6, 1 - 1e-6))
        # Shift the scores to even odds, whatever class weights the classifier used.
        ups, downs = shares(rows, positive), shares(rows, ~positive)
        return score + brentq(lambda c: ups @ expit(-score - c) - downs @ expit(score + c), -50, 50)
