"""Firth's (1993) penalised likelihood for logistic regression, whose maximum is always finite."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import logit

from .._frame.sample import OTHER, POSITIVE, Array, Sample
from .._inference.units import by_unit, covariance
from .losses import LOSSES
from .matrix import Matrix
from .profiling import Local, RiskObjective, optimum
from .risk import Evaluation, Risk
from .solvers import Solution

#: The solver stops at a gain in log-likelihood of `_GAIN`. The fit has converged if its squared
#: Newton decrement is under `_CONVERGED`.
_GAIN = 1e-15
_CONVERGED = 1e-8
#: Added to the diagonal of the information, as a share of it, so that it can be inverted.
_JITTER = 1e-14


@dataclass(frozen=True)
class Firth:
    """Firth's objective: minus the log-likelihood, less half the information's log-determinant.

    The estimate does not depend on the basis of the columns. So `matrix` has orthogonal columns, in
    which nearly collinear inputs cost no precision, and all coefficients here are in that basis.
    """

    sample: Sample
    matrix: Matrix
    #: (columns, columns): the sample's coefficients are this matrix times those here.
    basis: Array

    @classmethod
    def of(cls, sample: Sample, prior: float | None) -> Self:
        """Return the objective of a sample, whose classes are not reweighted to the `prior`.

        The prior enters as an offset, so that the coefficients are the population's.
        """
        offset = np.zeros(len(sample.x)) if sample.offset is None else sample.offset
        if prior is not None:
            offset = offset + np.log(sample.totals[POSITIVE] / sample.totals[OTHER]) - logit(prior)
        basis = np.linalg.inv(np.linalg.qr(sample.x, mode="r")) * np.sqrt(len(sample.x))
        return cls(sample, Matrix(sample.x @ basis, offset), basis)

    @property
    def n_rows(self) -> int:
        return len(self.matrix.x)

    def at(self, coef: Array) -> Local:
        """Evaluate the objective. Its gradient adds half of each row's leverage to each class."""
        losses, slope, curvature = self._losses(coef)
        information = self._information(curvature)
        sign, log_determinant = np.linalg.slogdet(information)
        value = np.where(sign > 0, losses.sum(axis=1) - log_determinant / 2, np.inf)
        leverage = self._leverage(information, curvature)
        probability = slope / self.sample.total_weights + self.sample.positive
        gradient = (slope + leverage * (probability - 0.5)) @ self.matrix.x
        augmented = self._information(curvature * (1 + leverage / self.sample.total_weights))
        # The leverages sum to the rank. Where that falls, the jitter caps the penalty, and a search
        # that overshot would find no way back.
        is_full_rank = leverage.sum(axis=1) > coef.shape[1] - 0.5
        return Local(value, gradient, np.linalg.inv(augmented), is_full_rank)

    def solve(self, start: Array) -> Solution:
        """Return the penalised estimate, with each row's unpenalised derivatives.

        `start`, (1, columns), is in the sample's basis.
        """
        start = np.linalg.solve(self.basis, start.T).T
        coef = optimum(self, start, np.empty((1, 0, start.shape[1])), _GAIN).coef
        value, gradient, inverse, _ = self.at(coef)
        converged = np.isfinite(value) & (gradient[0] @ inverse[0] @ gradient[0] < _CONVERGED)
        _, slope, curvature = self._losses(coef)
        per_observation = gradient / self.sample.total_weights.sum()
        return Solution(
            coef, converged, Evaluation(value, per_observation, slope, curvature), inverse
        )

    def in_sample_basis(self, solution: Solution) -> Solution:
        """Return a solution with the coefficients of the sample's own columns."""
        inverse = self.basis @ solution.inverse_hessian @ self.basis.T
        return solution._replace(coef=solution.coef @ self.basis.T, inverse_hessian=inverse)

    def with_fixed_leverage(self, solution: Solution) -> RiskObjective:
        """Return a cheap objective with the same optimum, by holding the leverages fixed."""
        curvature = solution.local.curvature
        added = self._leverage(self._information(curvature), curvature) / 2
        w_pos, w_neg = self._weights
        no_ridge = np.zeros_like(solution.coef)
        risk = Risk(self.matrix, LOSSES["logistic"], w_pos + added, w_neg + added, no_ridge)
        return RiskObjective(risk, solution.inverse_hessian)

    def covariance(self, solution: Solution) -> Array:
        """Return the inverse information, enlarged by the design effect of clusters and weights.

        In each direction, that is the variance of the score by sampling unit over its variance
        were the rows independent and their weights frequencies, but at least 1. With strata
        it is inflated for the design's degrees of freedom.
        """
        sample = self.sample
        inverse = solution.inverse_hessian[0]
        if sample.clusters is None and sample.sampling_weights is None:
            return inverse
        root = _power(inverse, 0.5)
        x = self.matrix.x @ root
        slope = solution.local.slope[0]
        independent = _power(Matrix(x).gram((slope**2 / sample.total_weights)[None])[0], -0.5)
        scores = np.column_stack(
            [by_unit(sample, slope / sample.freq_weights * each) for each in x.T]
        )
        ratio = covariance(sample, scores @ independent)
        inflation = 1.0 if sample.strata is None else sample.strata.variance_inflation
        return inflation * root @ _power(ratio, 1, min_eigenvalue=1.0) @ root

    @cached_property
    def _weights(self) -> tuple[Array, Array]:
        weights = self.sample.total_weights[None]
        return weights * self.sample.positive, weights * ~self.sample.positive

    def _losses(self, coef: Array) -> tuple[Array, Array, Array]:
        return LOSSES["logistic"].weighted(self.matrix.score(coef), *self._weights)

    def _information(self, curvature: Array) -> Array:
        information = self.matrix.gram(curvature)
        diagonal = np.arange(information.shape[1])
        information[:, diagonal, diagonal] *= 1 + _JITTER
        information[:, diagonal, diagonal] += 1e-100
        return information

    def _leverage(self, information: Array, curvature: Array) -> Array:
        return np.clip(self.matrix.quadratic(np.linalg.inv(information)) * curvature, 0, 1)


def _power(matrix: Array, exponent: float, min_eigenvalue: float = 0.0) -> Array:
    """Return a power of a symmetric matrix, with its eigenvalues raised to `min_eigenvalue`."""
    values, vectors = np.linalg.eigh(matrix)
    return (
        vectors * np.maximum(values, max(min_eigenvalue, 1e-15 * values[-1])) ** exponent
    ) @ vectors.T
