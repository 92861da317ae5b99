"""A method's risk for a linear model on a batch of samples, and its held-out scores."""

from __future__ import annotations

import numpy as np

from .._frame.sample import Array, ReplicateWeights
from .._methods.base import Method, Weights
from .._methods.pu import PU
from .._model_selection.calibration import shifts_to_prior
from .._model_selection.folds import CrossFitResult, cross_fit
from .._model_selection.out_of_fold import HeldOutScores, held_out_positives, held_out_risk
from .._optimize.losses import Loss
from .._optimize.matrix import Matrix
from .._optimize.one_step import leave_one_out
from .._optimize.risk import Risk
from .._optimize.solvers import Solution, refine
from .._optimize.workspace import Workspace, penalties
from .base import Task
from .settings import Settings


class LinearRisks:
    """A linear model's penalised risk at each k, for a batch of samples.

    `sigma` is (samples, rows), and `rescale` is as in `penalties`.
    """

    def __init__(
        self,
        workspace: Workspace,
        method: Method,
        settings: Settings,
        counts: ReplicateWeights,
        sigma: Array | None,
        rescale: bool = True,
    ) -> None:
        self._workspace = workspace
        self._method = method
        self._settings = settings
        self._counts = counts
        self._sigma = sigma
        self._weights = method.weights_by_k(counts, sigma)
        self._loss = method.loss(counts, settings.loss)
        self._ridge, self._lasso = penalties(
            workspace, counts.times, settings.alpha, settings.l1_ratio, rescale
        )
        if settings.ridge_columns:
            self._ridge *= np.isin(np.arange(self._ridge.shape[1]), settings.ridge_columns)

    def at(self, k: float) -> Risk:
        """Return the penalised risk at `k`."""
        return self._risk(self._weights(k), self._loss)

    def held_out(self, solution: Solution, k: float) -> HeldOutScores:
        """Score positives out of sample, given the `solution` of the risk at `k`."""
        workspace = self._workspace
        if workspace.sample.validation is not None:
            return self.on_validation(solution.coef)
        if needs_cross_fitting(self._method, self._settings):
            return held_out_positives(self.out_of_fold(solution.coef, k), self._counts)
        scores = leave_one_out(workspace, workspace.positives, solution, self._counts)
        weights = self._counts.times[:, workspace.positives.at]
        return HeldOutScores(scores, weights, workspace.positive_rows)

    def on_validation(self, coef: Array) -> HeldOutScores:
        """Score the validation positives."""
        validation = self._workspace.sample.validation
        assert validation is not None
        scores = Matrix(validation.x, validation.offset).score(coef)
        return HeldOutScores(scores, self._counts.validation, np.arange(len(validation.x)))

    def held_out_risk(self, coef: Array, k: float) -> Array:
        """Return (samples,): the cross-validated risk at `k`, whose minimum is near `coef`."""
        scores = self.out_of_fold(coef, k)
        return held_out_risk(scores, self._counts, self._method, self._settings.loss, self._sigma)

    def out_of_fold(self, start: Array, k: float) -> CrossFitResult:
        """Return every row's out-of-fold score at `k`. Each refit is warm-started at `start`."""

        def fit_and_score(fold: Array, rows: Array) -> tuple[None, Array]:
            counts = self._counts.without(fold)
            loss = self._method.loss(counts, self._settings.loss)
            risk = self._risk(self._method.weights(counts, self._sigma, k), loss)
            return None, self._workspace.matrix[rows].score(refine(risk, start).coef)

        return cross_fit(fit_and_score, self._workspace.folds)

    def intercept_shift(self, coef: Array) -> Array | None:
        """Return the shifts to the prior for a PU fit with a kernel or the default ridge."""
        settings = self._settings
        sample = self._workspace.sample
        shrunk = sample.kernel or (settings.alpha is None and not settings.ridge_columns)
        if not (isinstance(self._method, PU) and shrunk and sample.intercept):
            return None
        return shifts_to_prior(self._method, self._counts, self._workspace.matrix.score(coef))

    def _risk(self, weights: Weights, loss: Loss) -> Risk:
        matrix = self._workspace.matrix
        return Risk(matrix, loss, *weights, self._ridge, self._method.floor, self._lasso)


def observed_risks(task: Task, workspace: Workspace | None = None) -> LinearRisks:
    """Return the task's risks on the observed sample. Pass a `workspace` to reuse its caches."""
    workspace = workspace or task.workspace()
    return LinearRisks(workspace, task.method, task.settings, task.sample.counts(), task.sigma)


def needs_cross_fitting(method: Method, settings: Settings) -> bool:
    """Return whether the risk needs cross-fitting, being too rough for one-step leave-one-out."""
    return settings.loss.no_newton is not None or method.held_out_floor is not None
