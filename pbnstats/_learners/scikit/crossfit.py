"""Score rows by clones of a classifier that have not seen them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ..._frame.sample import Array, Sample, moments
from ..._model_selection.duplicates import DuplicateGroups
from ..._model_selection.fingerprints import as_numbers
from ..._model_selection.folds import FOLDS, fold_shares, leave_out, place
from ..._utils.progress import run_all
from ..scaling import is_constant
from .fitting import fit_clone, log_odds


class Fold(NamedTuple):
    """A clone that was fitted without one fold. Both arrays are (rows,)."""

    model: Any
    #: The share of each row that was held out, and how much it counted in the fit.
    held: Array
    fitted: Array


@dataclass(frozen=True)
class CrossFit:
    """Fits a classifier to a sample, whole or fold by fold, with weights on any scale."""

    model: Any
    sample: Sample
    duplicates: DuplicateGroups | None
    seed: int
    progress: bool | None
    n_jobs: int | None

    def whole(self, w_pos: Array, w_neg: Array) -> Any:
        return self._fitted(w_pos, w_neg, self.sample.freq_weights)

    def folds(self, w_pos: Array, w_neg: Array, name: str = "Folds") -> Iterator[Fold]:
        work = partial(self._without, w_pos, w_neg)
        shares = list(self._shares)
        return (fold for _, fold in run_all(work, shares, self.n_jobs, name, self.progress))

    def scores(self, w_pos: Array, w_neg: Array, name: str) -> Array:
        """Return (rows,): each row's score out of sample."""
        scores = np.zeros(len(self.sample.x))
        for model, held, _ in self.folds(w_pos, w_neg, name):
            rows = np.flatnonzero(held)
            scores[rows] += held[rows] * log_odds(model, self.sample.x[rows])
        return scores

    def _without(self, w_pos: Array, w_neg: Array, held: Array) -> Fold:
        times = self.sample.freq_weights
        rest = np.round(leave_out(times[None], times[None] * held, self.sample.role)[0])
        model = self._fitted(w_pos * rest / times, w_neg * rest / times, rest)
        return Fold(model, held, rest / times * self.sample.total_weights)

    def _fitted(self, w_pos: Array, w_neg: Array, times: Array) -> Any:
        """Make the mean weight of an observation 1, so that a penalty or a leaf keeps its size."""
        total = w_pos + w_neg
        scale = times[total > 0].sum() / total.sum()
        return fit_clone(self.model, self.sample.x, scale * w_pos, scale * w_neg, self.seed, times)

    @cached_property
    def _shares(self) -> Array:
        return deal(self.sample, self.duplicates)


def deal(sample: Sample, duplicates: DuplicateGroups | None) -> Array:
    """Return what `fold_shares` does, with each cluster, and each row's copies, in one fold."""
    along = position(sample)[:, None]
    if sample.clusters is not None:
        shares = _by_cluster(sample, _linked(sample.clusters, duplicates), along[:, 0])
    elif duplicates is not None:
        shares = duplicates.folds(along, sample.role)
    else:
        shares = fold_shares(along, sample.role, sample.freq_weights)
    return shares[shares.any(axis=1)]


def position(sample: Sample) -> Array:
    """Return (rows,): each row's place in an order that depends on its values, in any units."""
    x = as_numbers(sample.x)
    centre, spread = moments(x, sample.freq_weights)
    return place((x - centre) / np.where(is_constant(x), np.inf, spread))


def _linked(clusters: Array, duplicates: DuplicateGroups | None) -> Array:
    """Join the clusters that share copies of a row, unless too few would be left."""
    if duplicates is None:
        return clusters
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size = clusters.max() + 1
    links = coo_array(
        (np.ones(len(clusters)), (clusters, clusters[duplicates.original])), (size, size)
    )
    joined = connected_components(links, directed=False)[1][clusters]
    return joined if np.bincount(joined).max() <= len(joined) / FOLDS else clusters


def _by_cluster(sample: Sample, clusters: Array, along: Array) -> Array:
    """Deal whole clusters in turn: first those with positives, and the larger first."""
    first_group = np.full(clusters.max() + 1, len(sample.sizes))
    np.minimum.at(first_group, clusters, sample.role)
    sizes = np.bincount(clusters, sample.freq_weights)
    order = np.lexsort([np.bincount(clusters, along * sample.freq_weights), -sizes, first_group])
    fold = (np.argsort(order) % FOLDS)[clusters]
    if any(np.ptp(fold[sample.role == group]) == 0 for group in range(len(sample.sizes))):
        raise ValueError(
            "One group of rows lies in too few clusters for a classifier to be fitted without "
            "each in turn. Collect more clusters, or leave out groups."
        )
    return (np.arange(FOLDS)[:, None] == fold).astype(float)
