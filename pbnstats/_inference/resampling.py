"""Bootstrap resamples. A resample is only its row counts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from .._core.matrix import slices
from .._core.sample import Array, Counts, Sample

#: Counts held at once. Each such chunk repeats any pass over the kernels, so chunks are large.
CHUNK = 2**21
#: Less than any real count, and more than rounding leaves of none.
_NOTHING = 1e-9


def resamples(sample: Sample, stratified: bool, seed: int, replicates: range) -> Iterator[Counts]:
    """Yield the usable replicates, in chunks."""
    for chunk in slices(len(replicates), CHUNK // len(sample.x)):
        counts = resample(sample, stratified, seed, replicates[chunk])
        usable = _usable(sample, counts)
        if usable.any():
            yield counts if usable.all() else counts[usable]


def resample(sample: Sample, stratified: bool, seed: int, replicates: Iterable[int]) -> Counts:
    """Draw the given replicates. Each has its own stream, whatever batch it is drawn in.

    Drawing n of n clusters gives a mean (n - 1) / n of its variance. So a resample of clusters has
    n - 1, each counted n / (n - 1) times, which gives all of it (Rao and Wu 1988).
    """
    streams = [np.random.default_rng([seed, replicate]) for replicate in replicates]
    times, own = _draw(sample, stratified, streams)
    if sample.importance is not None:
        importance = _importance(sample, stratified, times)
        times, own = times * importance, own * importance
    validation = np.empty((len(times), 0))
    if sample.validation is not None:
        validation, _ = _draw(sample.validation, False, streams)
        if sample.validation.importance is not None:
            validation *= sample.validation.importance
    return Counts(sample.group, times, own, validation)


def _importance(sample: Sample, stratified: bool, times: Array) -> Array:
    """Return (samples, rows): the sampling weights, rescaled so that each stratum keeps its mean.

    Observations are drawn with equal chances and keep their weights. The groups' totals so stay
    as fixed as their sizes do.
    """
    assert sample.importance is not None
    strata = sample.group if stratified else np.zeros_like(sample.group)
    members = strata[:, None] == np.arange(strata.max() + 1)
    observed = (sample.mass @ members) / (sample.weights @ members)
    sizes = times @ members
    totals = (times * sample.importance) @ members
    return sample.importance * (observed * sizes / np.where(totals > 0, totals, 1))[:, strata]


def _draw(
    sample: Sample, stratified: bool, streams: list[np.random.Generator]
) -> tuple[Array, Array]:
    """Return `Counts.times` and `Counts.own`, before any sampling weights."""
    strata = sample.group if stratified else np.zeros_like(sample.group)
    if sample.clusters is None:
        times = _multinomial(sample.weights, strata, streams)
        # A row of weight w is w observations: a copy shares its own with 1/w of the other copies.
        return times, (times > 0) * (1 + (times - 1) / sample.weights)
    cluster_strata = np.zeros(sample.clusters.max() + 1, dtype=int)
    cluster_strata[sample.clusters] = strata
    if (cluster_strata[sample.clusters] != strata).any():  # some cluster spans two groups
        cluster_strata[:] = 0
    ones = np.ones(len(cluster_strata))
    drawn = _multinomial(ones, cluster_strata, streams, rescaled=True)[:, sample.clusters]
    return drawn * sample.weights, drawn


def _multinomial(
    weights: Array, strata: Array, streams: list[np.random.Generator], rescaled: bool = False
) -> Array:
    """Return (streams, units): counts that add up to each stratum's number of observations."""
    counts = np.empty((len(streams), len(weights)))
    for stratum in np.flatnonzero(np.bincount(strata)):
        units = np.flatnonzero(strata == stratum)
        size = round(weights[units].sum())
        n_draws = max(size - 1, 1) if rescaled else size
        if size == len(units):  # several times faster than the general case
            drawn = [
                np.bincount(rng.integers(size, size=n_draws), minlength=size) for rng in streams
            ]
        else:
            drawn = [rng.multinomial(n_draws, weights[units] / size) for rng in streams]
        counts[:, units] = drawn
        if rescaled:
            counts[:, units] *= size / n_draws
    return counts


def _usable(sample: Sample, counts: Counts) -> Array:
    """Return which resamples still have every group when any one observation is left out."""
    usable = np.ones(len(counts), dtype=bool)
    for group in range(len(sample.sizes)):
        most_copies = (counts.own * (sample.group == group)).max(axis=1)
        usable &= counts.size(group) - most_copies > _NOTHING
    return usable
