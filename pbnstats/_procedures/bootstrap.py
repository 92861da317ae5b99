"""The bootstrap: a resample is only its row counts, and a batch of them is fitted at once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .._arrays.sample import Array, Counts, Sample
from .fitting import Estimator

#: Counts held at once. Each such chunk repeats the kernel pass, so chunks are large.
_CHUNK = 2**22
#: Counts refitted at once: few enough to stay in the processor's cache.
_BATCH = 2**15


class Draws(NamedTuple):
    """The replicates that succeeded."""

    coef: Array
    #: NaN for a method without a prior.
    prior: Array


def bootstrap(estimator: Estimator, path: Array, n_boot: int) -> Draws:
    """Redo the whole estimate on `n_boot` resamples, starting from the original `path`."""
    sample, method = estimator.sample, estimator.method
    n, p = sample.x.shape
    coef, prior = [np.empty((0, p))], [np.empty(0)]
    for counts in resamples(sample, method.stratified, estimator.settings.seed, n_boot):
        sigma = estimator.sigma(counts)
        for batch in _slices(len(counts), _BATCH // max(n, p * p // 16)):
            found = estimator(counts[batch], None if sigma is None else sigma[batch], path)
            coef.append(found.coef[found.converged])
            rows = counts.rows[batch][found.converged]
            prior.append(method.pi(rows)[:, 0] if method.prior else np.full(len(rows), np.nan))
    return Draws(np.concatenate(coef), np.concatenate(prior))


def resamples(sample: Sample, stratified: bool, seed: int, n_boot: int) -> Iterator[Counts]:
    """Yield the usable replicates, in chunks."""
    for chunk in _slices(n_boot, _CHUNK // len(sample.x)):
        counts = resample(sample, stratified, seed, range(n_boot)[chunk])
        usable = _usable(sample, counts)
        if usable.any():
            yield counts[usable]


def resample(sample: Sample, stratified: bool, seed: int, replicates: Iterable[int]) -> Counts:
    """Draw the given replicates. Each has its own stream, whatever batch it is drawn in."""
    streams = [np.random.default_rng([seed, replicate]) for replicate in replicates]
    rows, own = _draw(sample, stratified, streams)
    if sample.validation is None:
        return Counts(rows, own, np.empty((len(rows), 0)))
    return Counts(rows, own, _draw(sample.validation, False, streams)[0])


def _draw(
    sample: Sample, stratified: bool, streams: list[np.random.Generator]
) -> tuple[Array, Array]:
    strata = sample.role * stratified
    if sample.clusters is None:
        rows = _multinomial(sample.weights, strata, streams)
        # A row of weight w is w observations: a copy shares its own with 1/w of the other copies.
        return rows, np.where(rows > 0, 1 + (rows - 1) / sample.weights, 0.0)
    of_cluster = np.zeros(sample.clusters.max() + 1, dtype=int)
    of_cluster[sample.clusters] = strata
    # Groups can be kept apart only if no cluster spans two.
    of_cluster *= (of_cluster[sample.clusters] == strata).all()
    times = _multinomial(np.ones(len(of_cluster)), of_cluster, streams)[:, sample.clusters]
    return times * sample.weights, times


def _multinomial(weights: Array, strata: Array, streams: list[np.random.Generator]) -> Array:
    counts = np.empty((len(streams), len(weights)))
    for stratum in np.unique(strata):
        units = np.flatnonzero(strata == stratum)
        size = weights[units].sum()
        chances = weights[units] / size
        counts[:, units] = [stream.multinomial(round(size), chances) for stream in streams]
    return counts


def _usable(sample: Sample, counts: Counts) -> Array:
    """Return which resamples still have every group when any one observation is left out."""
    return np.logical_and.reduce(
        [
            counts.rows[:, group].sum(axis=1) - counts.own[:, group].max(axis=1) > 1e-9
            for group in (sample.role == role for role in np.unique(sample.role))
        ]
    )


def _slices(total: int, size: int) -> Iterator[slice]:
    size = max(size, 1)
    return (slice(first, first + size) for first in range(0, total, size))
