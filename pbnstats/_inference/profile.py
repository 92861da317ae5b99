"""Profile-likelihood limits and likelihood-ratio tests for a fit's reported coefficients."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from .._frame.sample import Array, Sample
from .._io.record import Record
from .._methods.base import Method
from .._methods.pu import PU
from .._optimize.firth import Firth
from .._optimize.losses import LOSSES
from .._optimize.matrix import Matrix
from .._optimize.profiling import Objective, ProfileLikelihood, RiskObjective, optimum
from .._optimize.risk import Risk
from .._utils.memo import Memo

#: A saved file has the limits at these values of alpha. Without the rows, others are interpolated.
_SAVED_LEVELS = (0.5, 0.2, 0.1, 0.05, 0.01, 1e-3, 1e-5)
#: With more rows than this, or more work, only the coefficients that need it are profiled. If the
#: work is still too much, the leverages are held fixed. Work is rows x columns² x profiled columns.
_MANY_ROWS = 20_000
_MAX_WORK = 1e8
#: A Wald limit is within about 0.03 standard errors of the profile's if the information on the
#: coefficient is spread over this many observations.
_WALD_IS_ENOUGH = 400
#: The most that is added to the variance of the fit's steepness, as a multiple of that variance.
_MAX_INFLATION = 100.0
#: The PU likelihood is given a normal prior of this SD on each standardised slope, so that it has a
#: maximum. A limit with a coefficient over `_UNBOUNDED` is set by that prior, and so is infinite.
_PRIOR_SD = 100.0
_UNBOUNDED = 50.0


class _PreparedLikelihood(NamedTuple):
    """A fit's likelihood, as set up for profiling."""

    profile: ProfileLikelihood
    #: The fitted columns' coefficients are this matrix times those here.
    basis: Array
    #: The covariance of the estimate, with any design effect.
    covariance: Array
    #: Which of the coefficients that were asked for have Wald limits.
    is_wald: Array
    #: (columns,): the combination of the coefficients that measures how steep the fit is.
    steepness: Array

    def design_effects(self, combinations: Array) -> Array:
        """Return each test's mean design effect, given (tests, constraints, columns)."""
        actual, nominal = (
            combinations @ matrix @ combinations.swapaxes(1, 2)
            for matrix in (self.covariance, self.profile.local.inverse[0])
        )
        ratio = np.linalg.pinv(nominal) @ actual
        return np.trace(ratio, axis1=1, axis2=2) / combinations.shape[1]

    def statistics(self, combinations: Array, constants: Array) -> Array:
        """Return (tests,): likelihood-ratio statistics, each divided by its design effect."""
        return self.profile.statistics(combinations, constants) / self.design_effects(combinations)


class Rows(NamedTuple):
    """The sample and method of a likelihood. `start`, (1, columns), is near its maximum."""

    sample: Sample
    method: Method
    start: Array
    #: (reported, fitted columns): each reported coefficient as a combination of the fitted ones.
    reported: Array


@dataclass(frozen=True)
class ProfileInference:
    """Profile-likelihood limits and tests, from Firth's likelihood or the PU likelihood.

    Each result is computed on first use. A file saved without rows has only the stored results.
    """

    #: (profiled,): the positions of the reported coefficients that are profiled.
    positions: Array
    #: The positions of each term's coefficients, if there are several and all are covered.
    terms: tuple[tuple[int, ...], ...]
    rows: Rows | None
    _memo: Memo = field(default_factory=Memo)

    @classmethod
    def of(cls, rows: Rows, covered: Array, terms: Sequence[Array]) -> Self:
        """Return the profile of the reported coefficients in the mask `covered`."""
        joint = (tuple(at.tolist()) for at in terms if len(at) > 1 and covered[at].all())
        return cls(np.flatnonzero(covered), tuple(joint), rows)

    def limits(self, alpha: float) -> Array:
        """Return (profiled, 2): the confidence limits."""
        if self.rows is None and alpha not in _SAVED_LEVELS:
            return self._interpolated(-ndtri(alpha / 2))
        return self._memo.get(f"limits {alpha!r}", partial(self._limits, -ndtri(alpha / 2)))

    def roots(self) -> Array:
        """Return (profiled,): the signed root of the statistic for each coefficient being 0."""
        every = np.arange(len(self.positions))
        return self._memo.get("roots", partial(self._roots, every, np.zeros(len(every))))

    def root(self, position: int, value: float) -> float:
        """Return the signed root of the statistic for one coefficient being `value`."""
        j = int(np.searchsorted(self.positions, position))
        if value == 0:
            return float(self.roots()[j])
        if self.rows is not None:
            return float(self._roots(np.array([j]), np.array([value]))[0])
        from scipy.interpolate import PchipInterpolator

        roots, values = self._curves()
        known = np.isfinite(values[j]) & (np.diff(values[j], prepend=-np.inf) > 0)
        if known.sum() < 2:
            return np.nan
        inside = np.clip(value, *values[j, known][[0, -1]])  # beyond, the p value is an upper bound
        return -float(PchipInterpolator(values[j, known], roots[known])(inside))

    def term_statistic(self, term: tuple[int, ...]) -> float:
        """Return the likelihood-ratio statistic for all coefficients of one of `terms` being 0."""

        def compute() -> float:
            assert self.rows is not None
            return self.statistic(self.rows.reported[list(term)], np.zeros(len(term)))

        return self._memo.get(f"term {term}", compute)

    def statistic(self, combinations: Array, constants: Array) -> float:
        """Return the likelihood-ratio statistic for constraints on the fitted coefficients."""
        likelihood = self._likelihood()
        return float(
            likelihood.statistics(combinations[None] @ likelihood.basis, constants[None])[0]
        )

    def covariances(self) -> tuple[Array, Array]:
        """Return the covariance of the fitted coefficients, without and with variance inflation.

        Near separation the likelihood falls slowly towards steeper fits, and Wald intervals miss on
        that side. So the variance of the steepness is raised until its Wald limit is the profile's.
        """
        profile, basis, covariance, _, steepness = self._likelihood()
        plain = basis @ covariance @ basis.T
        variance = steepness @ profile.local.inverse[0] @ steepness
        if not variance > 0:
            return plain, plain
        root = -ndtri(0.025)
        distance = profile.distance_to_limit(steepness[None], np.array([root]))[0].item()
        excess = np.clip(distance**2 / (root**2 * variance) - 1, 0, _MAX_INFLATION)
        along = basis @ covariance @ steepness
        return plain, plain + excess * np.outer(along, along) / (steepness @ covariance @ steepness)

    def _likelihood(self) -> _PreparedLikelihood:
        assert self.rows is not None
        return self._memo.get("likelihood", partial(_prepare, self.rows, self.positions))

    def _directions(self) -> Array:
        assert self.rows is not None
        return self.rows.reported[self.positions] @ self._likelihood().basis

    def _maximum(self) -> Array:
        return self._memo.get(
            "maximum", lambda: self._directions() @ self._likelihood().profile.estimate
        )

    def _standard_errors(self) -> Array:
        return np.sqrt(Matrix(self._directions()).quadratic(self._likelihood().covariance[None])[0])

    def _limits(self, root: float) -> Array:
        assert self.rows is not None
        likelihood = self._likelihood()
        distances = np.tile(root * self._standard_errors(), (2, 1))
        directions = self._directions()[~likelihood.is_wald]
        if len(directions):
            roots = root * np.sqrt(likelihood.design_effects(directions[:, None]))
            both = np.vstack([-directions, directions])
            distance, coef = likelihood.profile.distance_to_limit(both, np.tile(roots, 2))
            if isinstance(self.rows.method, PU):
                distance[np.abs(coef).max(axis=1) > _UNBOUNDED] = np.inf
            distances[:, ~likelihood.is_wald] = distance.reshape(2, -1)
        return self._maximum()[:, None] + distances.T * [-1, 1]

    def _roots(self, which: Array, values: Array) -> Array:
        likelihood = self._likelihood()
        roots = (self._maximum()[which] - values) / self._standard_errors()[which]
        exact = ~likelihood.is_wald[which]
        if exact.any():
            directions = self._directions()[which[exact], None]
            statistics = likelihood.statistics(directions, values[exact, None])
            roots[exact] = np.sign(roots[exact]) * np.sqrt(statistics)
        return roots

    def _curves(self) -> tuple[Array, Array]:
        """Return rising normal quantiles, and (profiled, quantiles): the limits at each."""
        low, high = np.stack([self.limits(alpha) for alpha in _SAVED_LEVELS]).T
        roots = -ndtri(np.array(_SAVED_LEVELS) / 2)
        values = np.column_stack([low[:, ::-1], self._maximum(), high])
        return np.concatenate([-roots[::-1], [0], roots]), values

    def _interpolated(self, root: float) -> Array:
        """Interpolate the stored limits. The result is infinite where they are, or beyond them."""
        from scipy.interpolate import CubicSpline

        roots, values = self._curves()
        limits = np.tile([-np.inf, np.inf], (len(values), 1))
        for j, curve in enumerate(values):
            known = np.isfinite(curve)
            if known.sum() > 1:
                ends = CubicSpline(roots[known], curve[known], extrapolate=False)([-root, root])
                limits[j] = np.where(np.isnan(ends), limits[j], ends)
        return limits

    def record(self) -> Record:
        return Record(
            "profile",
            positions=self.positions,
            maximum=self._maximum(),
            limits=np.stack([self.limits(alpha) for alpha in _SAVED_LEVELS]),
            roots=self.roots(),
            terms=list(self.terms),
            term_statistics=np.array([self.term_statistic(term) for term in self.terms]),
        )

    @classmethod
    def from_record(cls, record: Record, size: int, rows: Rows | None) -> Self:
        positions = record.positions("positions", size)
        n = len(positions)
        terms = record.items("terms", tuple)
        limits = record.array("limits", (len(_SAVED_LEVELS), n, 2), finite=False)
        statistics = record.array("term_statistics", (len(terms),), finite=False).tolist()
        known = {
            "maximum": record.array("maximum", (n,)),
            "roots": record.array("roots", (n,), finite=False),
            **{f"limits {a!r}": each for a, each in zip(_SAVED_LEVELS, limits, strict=True)},
            **{f"term {term}": each for term, each in zip(terms, statistics, strict=True)},
        }
        return cls(positions, terms, rows, Memo(known))


def firth_of(sample: Sample, method: Method) -> Firth:
    """Return Firth's likelihood for a method that has two labelled classes."""
    assert not callable(method.prior)
    return Firth.of(sample, method.prior)


def is_quick(sample: Sample) -> bool:
    """Return whether every coefficient can be profiled exactly within seconds."""
    n_rows, n_columns = sample.x.shape
    return n_rows * n_columns**3 <= _MAX_WORK


def _prepare(rows: Rows, positions: Array) -> _PreparedLikelihood:
    """Maximise the likelihood, and decide which of `positions` can take Wald limits."""
    if isinstance(rows.method, PU):
        profile = _pu_likelihood(rows)
        is_wald = np.zeros(len(positions), dtype=bool)
        basis = np.eye(len(profile.estimate))
        return _PreparedLikelihood(
            profile, basis, profile.local.inverse[0], is_wald, 0 * profile.estimate
        )
    sample = rows.sample
    firth = firth_of(sample, rows.method)
    solution = firth.solve(rows.start)
    work = len(sample.x) * sample.x.shape[1] ** 2
    is_wald = np.zeros(len(positions), dtype=bool)
    if len(sample.x) > _MANY_ROWS or not is_quick(sample):
        solved = rows.reported[positions] @ firth.basis @ solution.inverse_hessian[0]
        is_wald = (
            _effective_events(firth.matrix, solution.local.curvature[0], solved) > _WALD_IS_ENOUGH
        )
    objective: Objective = firth
    if work * max((~is_wald).sum(), 1) > _MAX_WORK:
        objective = firth.with_fixed_leverage(solution)
    profile = ProfileLikelihood(objective, solution.coef[0], objective.at(solution.coef))
    curvature = solution.local.curvature[0]
    score = firth.matrix.x @ solution.coef[0]
    score -= sample.intercept * (curvature @ score) / curvature.sum()
    steepness = (curvature * score) @ firth.matrix.x * (np.ptp(score) > 1e-8)
    return _PreparedLikelihood(profile, firth.basis, firth.covariance(solution), is_wald, steepness)


def _effective_events(matrix: Matrix, curvature: Array, directions: Array) -> Array:
    """Return about how many events carry the information along each direction.

    That is the inverse of the log-likelihood's standardised fourth derivative, or a bound on it.
    """
    second = fourth = np.zeros(len(directions))
    for block in matrix.blocks:
        squares = (matrix.x[block] @ directions.T) ** 2
        second = second + curvature[block] @ squares
        fourth = fourth + curvature[block] @ squares**2
    return second**2 / fourth


def _pu_likelihood(rows: Rows) -> ProfileLikelihood:
    """Return the PU likelihood at its maximum, under a weak normal prior."""
    sample, method = rows.sample, rows.method
    counts = sample.counts()
    w_pos, w_neg = sum(sample.sizes) * np.array(method.weights(counts, None, 1.0))
    ridge = np.full_like(rows.start, _PRIOR_SD**-2)
    loss = method.loss(counts, LOSSES["logistic"])
    objective = RiskObjective(Risk(Matrix(sample.x, sample.offset), loss, w_pos, w_neg, ridge))
    coef = optimum(objective, rows.start, np.empty((1, 0, rows.start.shape[1]))).coef
    return ProfileLikelihood(objective, coef[0], objective.at(coef))
