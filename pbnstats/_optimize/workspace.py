"""The matrix, folds and subsample that all linear fits to a sample share, and their penalties."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._frame.sample import Array, Sample, shares
from .._model_selection.folds import Splitter
from .matrix import Matrix
from .risk import Risk
from .solvers import Solution, refine

#: The most entries, samples times rows, fitted at once: few enough for the processor's cache.
BATCH = 2**16
#: With more rows than this, a fit starts from the fit to a subsample.
_MANY_ROWS = 50_000
#: A subsampled role has at least this many rows, and under twice as many.
_SUBSAMPLE_ROWS = 8000
#: A standardised coefficient this large means that the subsample has separation.
_DIVERGED = 30
#: A standardised column with less variance than this in a resample is constant there.
_NO_VARIANCE = 1e-10


class Subset(NamedTuple):
    """Some rows of a sample: their index or slice, and their matrix."""

    at: Array | slice
    matrix: Matrix


class Workspace:
    """Cached arrays that speed up fits to a sample. They can be large, so a `Fit` keeps none."""

    def __init__(self, sample: Sample, splitter: Splitter | None = None) -> None:
        self.sample = sample
        self.splitter = splitter or Splitter.of(sample)
        self.matrix = Matrix(sample.x, sample.offset)

    @cached_property
    def positive_rows(self) -> Array:
        """The row numbers of the positives."""
        return np.flatnonzero(self.sample.positive)

    @cached_property
    def positives(self) -> Subset:
        """The positives, selected by a slice if they are contiguous, which saves a copy."""
        rows = self.positive_rows
        contiguous = rows[-1] - rows[0] < len(rows)
        at = slice(rows[0], rows[-1] + 1) if contiguous else rows
        return Subset(at, self.matrix[at])

    @property
    def every_row(self) -> Subset:
        """All the rows."""
        return Subset(slice(None), self.matrix)

    @cached_property
    def folds(self) -> Array:
        """(folds, rows): the share of each row that is in each fold."""
        return self.splitter.folds()

    def solve_subsample(self, risk: Risk, start: Array) -> Solution | None:
        """Solve a large, smooth risk on a subsample. Return None for other risks, or on failure."""
        smooth = risk.floor is None and risk.l1 is None and not risk.loss.no_newton
        if len(self.sample.x) <= _MANY_ROWS or not smooth:
            return None
        solution = refine(self.subsample(risk), start)
        usable = solution.converged.all() and np.abs(solution.coef).max() < _DIVERGED
        return solution if usable else None

    def subsample(self, risk: Risk) -> Risk:
        """Return the risk on a subsample, or unchanged if the rows are few."""
        if len(self.sample.x) <= _MANY_ROWS:
            return risk
        (rows, matrix), factor = self._subsample
        return replace(
            risk,
            matrix=matrix,
            w_pos=risk.w_pos[:, rows] * factor,
            w_neg=risk.w_neg[:, rows] * factor,
        )

    @cached_property
    def _subsample(self) -> tuple[Subset, Array]:
        """Evenly spaced rows of each role, and the number of rows that each stands for."""
        kept = []
        factors = []
        for role in range(len(self.sample.sizes)):
            members = np.flatnonzero(self.sample.role == role)
            chosen = members[:: max(len(members) // _SUBSAMPLE_ROWS, 1)]
            kept.append(chosen)
            factors.append(np.full(len(chosen), len(members) / len(chosen)))
        rows = np.concatenate(kept)
        return Subset(rows, self.matrix[rows]), np.concatenate(factors)


def penalties(
    workspace: Workspace, times: Array, alpha: float | None, l1_ratio: float, rescale: bool = True
) -> tuple[Array, Array | None]:
    """Return the ridge and any lasso penalty, each (samples, coefficients), for counts `times`.

    An `alpha` of None is 1/n. With `rescale` the penalty follows each sample's own variances, so
    that a replicate is exactly a fit to the resampled rows; a large sample can spare that.
    """
    strength = 1 / times.sum(axis=1, keepdims=True) if alpha is None else alpha
    variances = _variances(workspace, times, rescale)
    ridge = strength * (1 - l1_ratio) * variances
    lasso = strength * l1_ratio * np.sqrt(variances) if l1_ratio else None
    return ridge, lasso


def _variances(workspace: Workspace, times: Array, rescale: bool) -> Array:
    """Return each column's variance in each sample, and 0 for the unpenalised intercept."""
    sample = workspace.sample
    if sample.kernel or not rescale or (times == sample.total_weights).all():
        variances = np.ones((len(times), sample.x.shape[1]))
    else:
        share = shares(times)
        variances = workspace.matrix.squares(share)
        if sample.intercept:  # without one, the columns are scaled but not centred
            variances = variances - (share @ sample.x) ** 2
        variances[variances < _NO_VARIANCE] = 1.0  # so that its coefficient goes to zero
    if sample.intercept:
        variances[:, 0] = 0.0
    return variances
