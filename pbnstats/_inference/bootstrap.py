"""The bootstrap: a resample is only its row counts, and a batch of them is fitted at once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .._core.matrix import slices
from .._core.one_step import OneStep
from .._core.sample import Array, Counts, Sample
from .._learners.linear import Estimator
from .._learners.problem import BATCH

#: Counts held at once. Each such chunk repeats the kernel pass, so chunks are large.
_CHUNK = 2**21


class Draws(NamedTuple):
    """The replicates that succeeded."""

    coef: Array
    #: NaN for a method without a prior.
    prior: Array


def tasks(sample: Sample, n_boot: int, kernels: bool) -> list[range]:
    """Split the replicates into tasks, whatever the number of workers: so no result depends on it.

    Each task repeats any pass over `kernels`, and is then large.
    """
    n, p = sample.x.shape
    size = 100 if kernels and p <= 24 else 25 if n * p * p <= 2**22 else 10
    return [range(n_boot)[part] for part in slices(n_boot, size)]


def bootstrap(estimator: Estimator | OneStep, path: Array, replicates: range) -> Draws:
    """Redo the whole estimate on the given resamples, starting from the original `path`."""
    sample, method = estimator.sample, estimator.method
    n, p = sample.x.shape
    # Each replicate of a batch holds its counts, a Hessian, and scores for every k.
    width = max(n, p * p // 16, n * len(path) // 32)
    # Once it has freed a block this large, glibc stops handing each temporary array back to the
    # system, which takes a fifth of the time.
    np.empty(_CHUNK)
    coef, prior = [np.empty((0, p))], [np.empty(0)]
    for counts in resamples(sample, method.stratified, estimator.settings.seed, replicates):
        sigma = estimator.sigma(counts)
        batches = -(-len(counts) // max(BATCH // width, 1))
        for batch in slices(len(counts), -(-len(counts) // batches)):
            found, ok = estimator.refit(
                counts[batch], None if sigma is None else sigma[batch], path
            )
            coef.append(found[ok])
            rows = counts.rows[batch][ok]
            prior.append(method.pi(rows)[:, 0] if method.prior else np.full(len(rows), np.nan))
    return Draws(np.concatenate(coef), np.concatenate(prior))


def resamples(sample: Sample, stratified: bool, seed: int, replicates: range) -> Iterator[Counts]:
    """Yield the usable replicates, in chunks."""
    for chunk in slices(len(replicates), _CHUNK // len(sample.x)):
        counts = resample(sample, stratified, seed, replicates[chunk])
        usable = _usable(sample, counts)
        if usable.any():
            yield counts if usable.all() else counts[usable]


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
        return rows, (rows > 0) * (1 + (rows - 1) / sample.weights)
    of_cluster = np.zeros(sample.clusters.max() + 1, dtype=int)
    of_cluster[sample.clusters] = strata
    # Groups can be kept apart only if no cluster spans two.
    of_cluster *= (of_cluster[sample.clusters] == strata).all()
    times = _multinomial(np.ones(len(of_cluster)), of_cluster, streams)[:, sample.clusters]
    return times * sample.weights, times


def _multinomial(weights: Array, strata: Array, streams: list[np.random.Generator]) -> Array:
    counts = np.empty((len(streams), len(weights)))
    for stratum in np.flatnonzero(np.bincount(strata)):
        units = np.flatnonzero(strata == stratum)
        size = round(weights[units].sum())
        if size == len(units):  # several times faster than the general case
            drawn = [np.bincount(s.integers(size, size=size), minlength=size) for s in streams]
        else:
            drawn = [s.multinomial(size, weights[units] / size) for s in streams]
        counts[:, units] = drawn
    return counts


def _usable(sample: Sample, counts: Counts) -> Array:
    """Return which resamples still have every group when any one observation is left out."""
    groups = (sample.role == role for role in range(len(sample.sizes)))
    return np.logical_and.reduce(
        [counts.rows @ group - (counts.own * group).max(axis=1) > 1e-9 for group in groups]
    )
