"""A second estimate of the density ratio, from a logistic regression with quadratic terms.

Debiasing removes the estimation error of σ̃ only to first order. A linear classifier's
approximation error does not shrink with the sample, so with many rows its square outweighs the
sampling noise.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from .._frame.sample import Array, ReplicateWeights, Sample, moments, shares
from .._model_selection.ordering import systematic_sample
from .._optimize.losses import LOSSES
from .._optimize.matrix import Matrix
from .._optimize.one_step import leave_one_out
from .._optimize.risk import Risk
from .._optimize.solvers import refine
from .._optimize.workspace import Workspace

#: The most columns for which each kind of term is added: products of normal scores, which suit
#: skewed variables; products of the values; and squares of the values.
_MAX_FOR_SCORES = 8
_MAX_FOR_PRODUCTS = 24
_MAX_FOR_SQUARES = 200
#: Standardised values are clipped here, so that no outlier's square dominates the fit.
_CLIP = 8.0
#: The ridge penalties on the added terms, as multiples of the default, the strongest first.
_RIDGES = (1e4, 300, 30, 3, 0.3)
#: The search ends when the leave-one-out log-likelihood is this far under the best.
_CLEARLY_WORSE = 2.0
#: The fit takes at most this many rows of a class, and fewer if rows x terms² would be over this.
_MAX_ROWS = 30_000
_MAX_WORK = 2**29
#: A term with less spread than this is constant.
_CONSTANT = 1e-9


@dataclass(frozen=True)
class _Terms:
    """Some columns, (rows, columns), and the products of the pairs `first` and `second` of them."""

    columns: Array
    first: Array
    second: Array

    @property
    def width(self) -> int:
        return self.columns.shape[1] + len(self.first)

    def at(self, rows: Array) -> Array:
        columns = self.columns[rows]
        return np.hstack([columns, columns[:, self.first] * columns[:, self.second]])

    def score(self, coef: Array) -> Array:
        """Return every row's terms times `coef`, without making the products."""
        linear, products = np.split(coef, [self.columns.shape[1]])
        form = np.zeros((1, len(linear), len(linear)))
        form[0, self.first, self.second] = products
        return self.columns @ linear + Matrix(self.columns).quadratic(form)[0]


def better_ratio(sample: Sample, inputs: Array, levels: Array, baseline: Array) -> Array | None:
    """Return the quadratic log density ratio, (rows,), or None if it is no better than `baseline`.

    Both are out of sample, and are compared by log loss. `inputs` is (rows, variables), and
    `levels` each variable's number of levels, or 0.
    """
    added = _added_terms(inputs, levels, sample.total_weights)
    if not added:
        return None

    # 1. Standardise the added terms, after the model's own columns.
    n_own = sample.x.shape[1]
    rows, times = _rows_to_fit(sample, n_own + sum(terms.width for terms in added))
    sampling_weights = None if sample.sampling_weights is None else sample.sampling_weights[rows]
    counts = ReplicateWeights.observed(sample.role[rows], times, sampling_weights)
    weights = counts.times[0]
    extra = np.hstack([terms.at(rows) for terms in added])
    centre, scale = moments(extra, weights)
    scale[scale < _CONSTANT] = np.inf
    x = np.hstack([sample.x[rows], (extra - centre) / scale])
    clusters = sample.clusters
    clusters = None if clusters is None else np.unique(clusters[rows], return_inverse=True)[1]
    workspace = Workspace(Sample(x, counts.role, times, clusters, intercept=True))
    matrix = workspace.matrix

    # 2. Weaken their penalty while the leave-one-out likelihood allows.
    positive = sample.positive[rows]
    share = shares(counts.times)
    log_odds = np.log((weights @ positive) / (weights @ ~positive))

    def log_loss(score: Array) -> float:
        return float(weights @ np.logaddexp(0, np.where(positive, -score, score)))

    fits = []
    coef = np.zeros((1, matrix.x.shape[1]))
    for ridge in _RIDGES:
        penalty = np.repeat([0, 1, ridge], [1, n_own - 1, len(scale)])[None] / weights.sum()
        risk = Risk(matrix, LOSSES["logistic"], share * positive, share * ~positive, penalty)
        solution = refine(risk, coef)
        coef = solution.coef
        left_out = leave_one_out(workspace, workspace.every_row, solution, counts)[0]
        fits.append((log_loss(left_out), coef[0], left_out))
        best_loss, best, best_left_out = min(fits, key=lambda fit: fit[0])
        if fits[-1][0] > best_loss + _CLEARLY_WORSE:
            break
    if best_loss >= log_loss(baseline[rows] + log_odds):
        return None

    # 3. Score all rows. Those that were fitted keep their leave-one-out scores.
    slopes = best[n_own:] / scale
    score = sample.x @ best[:n_own] - centre @ slopes
    ends = np.cumsum([terms.width for terms in added])
    for terms, part in zip(added, np.split(slopes, ends[:-1]), strict=True):
        score += terms.score(part)
    score[rows] = best_left_out
    return score - log_odds


def _added_terms(inputs: Array, levels: Array, weights: Array) -> list[_Terms]:
    """Return the quadratic terms to add: the more columns there are, the fewer kinds."""
    is_numeric = levels == 0
    n_numeric = int(is_numeric.sum())
    width = n_numeric + int((levels[~is_numeric] - 1).sum())
    if n_numeric > _MAX_FOR_SQUARES or (width > _MAX_FOR_PRODUCTS and not n_numeric):
        return []
    numeric = inputs[:, is_numeric]
    added = []
    if 0 < n_numeric <= _MAX_FOR_SCORES:
        scores = np.column_stack([_normal_scores(x, weights) for x in numeric.T])
        added.append(_Terms(scores, *np.triu_indices(n_numeric)))
    centre, scale = moments(numeric, weights)
    numeric -= centre
    numeric /= scale
    np.clip(numeric, -_CLIP, _CLIP, out=numeric)
    if width > _MAX_FOR_PRODUCTS:
        return [*added, _Terms(numeric, *np.diag_indices(n_numeric))]
    dummies = [inputs[:, [j]] == np.arange(1, levels[j]) for j in np.flatnonzero(levels)]
    columns = np.hstack([numeric, *dummies]) if dummies else numeric
    return [*added, _Terms(columns, *np.triu_indices(width))]


def _normal_scores(x: Array, weights: Array) -> Array:
    """Return an increasing function of `x` that is about standard normal."""
    _, which = np.unique(x, return_inverse=True)
    share = shares(np.bincount(which, weights))
    return ndtri(np.cumsum(share) - share / 2)[which]


def _rows_to_fit(sample: Sample, width: int) -> tuple[Array, Array]:
    """Return the positions and frequency weights of all rows, or of a subsample of each class."""
    max_rows = int(np.clip(_MAX_WORK // width**2, 10 * width, _MAX_ROWS))
    weights = sample.freq_weights.copy()
    for inside in sample.positive, ~sample.positive:
        if inside.sum() > max_rows:
            chosen = systematic_sample(sample.x, sample.freq_weights * inside, max_rows)
            weights[inside] = np.bincount(chosen, minlength=len(weights))[inside]
    rows = np.flatnonzero(weights)
    return rows, weights[rows]
