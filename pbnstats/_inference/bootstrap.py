"""The bootstrap: draw resamples, and redo σ, the fits, the choice of k and the calibration.

Bandwidths, spline knots, kernel landmarks and the kind of penalty stay as in the observed fit.
Out-of-sample figures leave out all resampled copies of an observation together.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from .._decision.selection import choose
from .._diagnostics.note import DISTRUST, Affects, Note, SummaryRow
from .._frame.sample import Array, ReplicateWeights, Sample, shares
from .._frame.strata import Strata
from .._io.record import Record
from .._learners.base import Refitter, Task
from .._learners.linear import Linear
from .._nuisance.density_ratio import SigmaSource
from .._optimize.matrix import slices
from .._optimize.workspace import BATCH
from .._utils.memo import Memo
from .._utils.progress import run_all
from .covariance import FromDraws, register

SCHEMES = ("auto", "full", "one-step")
#: "auto" takes one step in place of each refit with more observations than this.
_MANY_OBSERVATIONS = 20_000
#: The number of resamples on which one step is checked against full refits.
_CHECK_RESAMPLES = 5
#: If more than this share of the replicates fail, the summary cautions against the intervals.
_MAX_FAILED = 0.05
#: The most counts held at once. Each chunk repeats any pass over the kernels, so chunks are large.
CHUNK = 2**21
#: A count under this is zero but for rounding.
_EMPTY = 1e-9
#: Observations are listed one by one to draw from strata, up to this mean frequency weight.
_MAX_LISTED = 10


class Replicates(NamedTuple):
    """The replicates that succeeded."""

    #: (replicates, coefficients).
    coef: Array
    #: (replicates,); NaN for a method without a prior.
    prior: Array
    one_step: bool = False


@dataclass(frozen=True)
class Procedure:
    """The fit to the observed sample, with everything needed to repeat it on a resample."""

    learner: Linear
    task: Task
    source: SigmaSource
    #: (values of k, coefficients): the observed fits, from which the replicates start.
    path: Array
    #: The k that was chosen, and those that a resample of a large sample could choose.
    k: float
    reachable: tuple[float, ...]
    #: Maps the draws to any further intercept shift of each, as a guarantee makes.
    final_shifts: Callable[[Array], Array] | None
    n_jobs: int | None
    #: Returns the variance inflation: the factor on the covariance of the draws.
    variance_inflation: Callable[[], float] | None = None


@register
class Bootstrap(FromDraws):
    """The bootstrap covariance, run on first use. After an interruption it resumes by block."""

    kind = "bootstrap"

    def __init__(
        self, n_boot: int, scheme: str, procedure: Procedure | None, done: Replicates | None = None
    ) -> None:
        self._n_boot = n_boot
        self._scheme = scheme
        self._procedure = procedure
        self._memo = Memo(None if done is None else {"replicates": done})
        #: Touched only by `_run`, and so under the memo's lock.
        self._blocks: dict[range, Replicates] = {}
        self._shift: Array | float = 0.0

    def replicates(self) -> Replicates:
        return self._memo.get("replicates", self._run)

    def draws(self) -> Array:
        return self.replicates().coef + self._shift

    def shifted(self, amounts: Array) -> Self:
        moved = copy.copy(self)  # it shares the memo, so the two run one bootstrap
        moved._shift = self._shift + amounts
        return moved

    def require(self) -> None:
        if not self._n_boot:
            raise ValueError(
                "This fit has no standard errors, since n_boot=0. Refit with n_boot=200."
            )
        if not self.available():
            raise ValueError(
                f"Only {len(self.draws())} of {self._n_boot} bootstrap replicates succeeded, so "
                "there are no standard errors. The notes of summary() give the cause."
            )

    def prior_standard_error(self) -> float | None:
        return float(self.replicates().prior.std(ddof=1)) if self.available() else None

    @property
    def wanted(self) -> bool:
        return self._n_boot > 0

    def summary_rows(self, intervals: str, units: str | None) -> Iterator[SummaryRow]:
        if self._n_boot:
            stepped = self.available() and self.replicates().one_step
            noun = f"{'one-step ' if stepped else ''}bootstrap replicates"
            design = "" if units is None else f" of {units}"
            n_draws = len(self.draws())
            count = n_draws if n_draws == self._n_boot else f"{n_draws} of {self._n_boot}"
            yield "Intervals", f"{intervals}, from {count} {noun}{design}"

    def failure_notes(self) -> Iterator[Note]:
        if not self._n_boot:
            yield Note("no-bootstrap", "No standard errors, since n_boot=0.")
        failed = self._n_boot - len(self.draws())
        if failed:
            text = (
                f"{failed} of {self._n_boot} bootstrap replicates failed (no convergence, or too "
                "few distinct rows in a class) and are left out."
            )
            if failed > _MAX_FAILED * self._n_boot:
                text += f" {DISTRUST}."
                yield Note.caution("many-replicates-failed", text, Affects.INTERVALS)
            else:
                yield Note("replicates-failed", text)

    def method_notes(self) -> Iterator[Note]:
        if self.replicates().one_step:
            yield Note.detail(
                "one-step",
                "To save time, each bootstrap replicate takes one Newton step from the estimate in "
                "place of a full refit. This approximation agreed with full refits on a few "
                "resamples. Use bootstrap='full' to refit every replicate.",
            )
        elif self._scheme == "one-step":
            yield Note(
                "one-step-refused",
                "bootstrap='one-step' is not accurate for this fit, so each replicate was refitted "
                "in full.",
            )

    def record(self) -> Record:
        done = self.replicates()
        return Record(
            self.kind,
            n_boot=self._n_boot,
            scheme=self._scheme,
            one_step=done.one_step,
            coef=done.coef,
            prior=done.prior,
        )

    @classmethod
    def from_record(cls, record: Record, size: int) -> Self:
        n_boot = record.whole("n_boot")
        coef = record.array("coef", (None, size))
        record.require(len(coef) <= n_boot, "coef", "has too many rows")
        prior = record.array("prior", (len(coef),), finite=False)
        done = Replicates(coef, prior, record.flag("one_step"))
        return cls(n_boot, record.text("scheme"), None, done)

    def _run(self) -> Replicates:
        procedure = self._procedure
        assert procedure is not None
        if not self._n_boot:
            return Replicates(procedure.path[:0], np.empty(0))
        refitter, one_step = self._refitter(procedure)
        source = procedure.source.one_step() if one_step else procedure.source
        work = partial(_replicate, procedure.task, refitter, source)
        blocks = _blocks(procedure, self._n_boot)
        left = [block for block in blocks if block not in self._blocks]
        progress = procedure.learner.progress
        thread_safe = not source.fits_users_classifier
        for block, done in run_all(
            work, left, procedure.n_jobs, "Bootstrap", progress, thread_safe
        ):
            self._blocks[block] = done
        coef = np.concatenate([self._blocks[block].coef for block in blocks])
        prior = np.concatenate([self._blocks[block].prior for block in blocks])
        if len(coef):
            coef += (np.sqrt(_variance_inflation(procedure)) - 1) * (coef - coef.mean(axis=0))
        if procedure.final_shifts is not None:
            coef[:, 0] += procedure.final_shifts(coef)
        self._blocks = {}
        return Replicates(coef, prior, one_step)

    def _refitter(self, procedure: Procedure) -> tuple[Refitter, bool]:
        """Return the refitter for the replicates, and whether it takes a single Newton step."""
        learner = procedure.learner
        task = procedure.task
        large = sum(task.sample.sizes) > _MANY_OBSERVATIONS
        if self._scheme == "one-step" or (self._scheme == "auto" and large):
            quick = learner.one_step_refitter(task, procedure.path, procedure.reachable)
            checks = (
                counts for j in range(_CHECK_RESAMPLES) for counts in _draw(task, range(j, j + 1))
            )
            if quick is not None and quick.is_accurate(checks, procedure.k):
                return quick, True
        return learner.refitter(task, procedure.path), False


def _variance_inflation(procedure: Procedure) -> float:
    """Return the fit's own variance inflation, or that of its strata if this is larger."""
    own = 1.0 if procedure.variance_inflation is None else procedure.variance_inflation()
    strata = procedure.task.sample.strata
    return own if strata is None else max(own, strata.variance_inflation)


def _blocks(procedure: Procedure, n_boot: int) -> list[range]:
    """Split the replicates into blocks, in a way that does not depend on the number of workers.

    A block is a unit of progress, and so is small where replicates are slow.
    """
    n_rows, n_coef = procedure.task.sample.x.shape
    if procedure.source.has_fixed_cost and n_coef <= 24:  # σ costs more than the fits do
        size = 100
    elif n_rows * n_coef**2 <= 2**22:  # the work of one Hessian
        size = 25
    else:
        size = 10
    return [range(n_boot)[block] for block in slices(n_boot, size)]


def _draw(task: Task, replicates: range) -> Iterator[ReplicateWeights]:
    method = task.method
    seed = task.settings.seed
    return resamples(task.sample, method.stratified, seed, replicates)


def _replicate(task: Task, refitter: Refitter, source: SigmaSource, block: range) -> Replicates:
    """Redo the whole estimate on the resamples of one block."""
    n_rows, n_coef = task.sample.x.shape
    # A replicate holds its counts, a Hessian, and scores at each k; the last two are passed over
    # less often, and so count for less.
    per_replicate = max(n_rows, n_coef**2 // 16, n_rows * len(task.settings.path) // 32)
    batch_size = max(BATCH // per_replicate, 1)
    # Once it has freed a block this large, glibc stops handing each temporary array back to the
    # system, which takes a fifth of the time.
    np.empty(CHUNK)
    coefs = [np.empty((0, n_coef))]
    priors = [np.empty(0)]
    for counts in _draw(task, block):
        sigma = source(counts)
        n_batches = math.ceil(len(counts) / batch_size)
        for batch in slices(len(counts), math.ceil(len(counts) / n_batches)):
            some = counts[batch]
            coef, converged = _refit(refitter, some, None if sigma is None else sigma[batch])
            coefs.append(coef[converged])
            pi = task.method.pi(some[converged])
            priors.append(np.full(converged.sum(), np.nan) if pi is None else pi[:, 0])
    return Replicates(np.concatenate(coefs), np.concatenate(priors))


def _refit(
    refitter: Refitter, counts: ReplicateWeights, sigma: Array | None
) -> tuple[Array, Array]:
    """Return each sample's calibrated coefficients, and whether its fit converged."""
    choice = choose(refitter.path(counts, sigma), refitter.settings, stop_early=True)
    chosen = choice.best, np.arange(len(counts))
    coef = np.stack([candidate.model for candidate in choice.path])[chosen]
    coef[:, 0] += choice.shift
    return coef, np.stack([candidate.converged for candidate in choice.path])[chosen]


def resamples(
    sample: Sample, stratified: bool, seed: int, replicates: range
) -> Iterator[ReplicateWeights]:
    """Yield the usable resamples among `replicates`, in chunks."""
    n_rows = max(len(sample.x), len((sample.reference or sample).x))
    for chunk in slices(len(replicates), CHUNK // n_rows):
        counts = resample(sample, stratified, seed, replicates[chunk])
        usable = _usable(sample, counts)
        if usable.any():
            yield counts if usable.all() else counts[usable]


def resample(
    sample: Sample, stratified: bool, seed: int, replicates: Collection[int]
) -> ReplicateWeights:
    """Draw the given replicates. Each has its own random stream, whatever batch it is drawn in.

    Drawing n of n clusters gives a mean (n - 1) / n of its variance. So a resample of clusters has
    n - 1, each counted n / (n - 1) times, which gives all of it (Rao and Wu 1988). With a survey's
    strata, the same is done within each stratum, for its clusters or else its observations.
    """
    streams = [np.random.default_rng([seed, replicate]) for replicate in replicates]
    times, own = _drawn_counts(sample, stratified, streams)
    if sample.sampling_weights is not None:
        sampling_weights = _rescaled_weights(sample, stratified, times)
        times, own = times * sampling_weights, own * sampling_weights
    validation = np.empty((len(times), 0))
    if sample.validation is not None:
        validation, _ = _drawn_counts(sample.validation, False, streams)
        if sample.validation.sampling_weights is not None:
            validation *= sample.validation.sampling_weights
    margins = None
    if sample.reference is not None:  # another seed gives it streams of its own
        margins = _resampled_means(sample.reference, seed + 1, replicates)
    return ReplicateWeights(sample.role, times, own, validation, margins)


def _resampled_means(sample: Sample, seed: int, replicates: Collection[int]) -> Array:
    """Return (samples, columns): each resample's means, spread by any variance inflation."""
    assert sample.strata is not None
    observed = shares(sample.total_weights)
    changes = shares(resample(sample, False, seed, replicates).times) - observed
    return (observed + np.sqrt(sample.strata.variance_inflation) * changes) @ sample.x


def _rescaled_weights(sample: Sample, stratified: bool, times: Array) -> Array:
    """Return (samples, rows): the sampling weights, rescaled so that each role keeps its mean.

    Observations are drawn with equal probabilities and keep their weights. Rescaling keeps a role's
    total weight fixed wherever its size is.
    """
    assert sample.sampling_weights is not None
    strata = sample.role if stratified else np.zeros_like(sample.role)
    members = strata[:, None] == np.arange(strata.max() + 1)
    observed = (sample.total_weights @ members) / (sample.freq_weights @ members)
    sizes = times @ members
    totals = (times * sample.sampling_weights) @ members
    return sample.sampling_weights * (observed * sizes / np.where(totals > 0, totals, 1))[:, strata]


def _drawn_counts(
    sample: Sample, stratified: bool, streams: list[np.random.Generator]
) -> tuple[Array, Array]:
    """Return `ReplicateWeights.times` and `ReplicateWeights.own`, before any sampling weights."""
    if sample.strata is not None:
        return _drawn_within_strata(sample, sample.strata, streams)
    strata = sample.role if stratified else np.zeros_like(sample.role)
    if sample.clusters is None:
        times = _multinomial(sample.freq_weights, strata, streams)
        return times, _own_copies(times, sample.freq_weights)
    cluster_strata = np.zeros(sample.clusters.max() + 1, dtype=int)
    cluster_strata[sample.clusters] = strata
    if (cluster_strata[sample.clusters] != strata).any():  # some cluster spans two roles
        cluster_strata[:] = 0
    ones = np.ones(len(cluster_strata))
    drawn = _multinomial(ones, cluster_strata, streams, rescaled=True)[:, sample.clusters]
    return drawn * sample.freq_weights, drawn


def _drawn_within_strata(
    sample: Sample, strata: Strata, streams: list[np.random.Generator]
) -> tuple[Array, Array]:
    """Draw n - 1 of each stratum's n units. A unit whose rows were dropped may be drawn too."""
    sizes = strata.sizes.astype(np.int64)
    counts = np.append(strata.counts, sizes - strata.present)
    of_unit = np.append(strata.of_unit, np.arange(len(sizes)))
    order = np.argsort(of_unit, kind="stable")
    if sizes.sum() <= _MAX_LISTED * len(counts):  # one call draws from every stratum
        listed = np.repeat(order, counts[order].astype(np.int64))
        starts, lengths = (np.repeat(each, sizes - 1) for each in (np.cumsum(sizes) - sizes, sizes))
        picks = (listed[starts + rng.integers(lengths)] for rng in streams)
        drawn = np.array([np.bincount(each, minlength=len(counts)) for each in picks])
        drawn = drawn[:, : len(strata.counts)]
    else:
        drawn = _multinomial(counts, of_unit, streams, rescaled=True)[:, : len(strata.counts)]
        drawn = (drawn / strata.bessel).round()
    if sample.clusters is None:
        return drawn * strata.bessel, _own_copies(drawn, sample.freq_weights) * strata.bessel
    own = (drawn * strata.bessel)[:, sample.clusters]
    return own * sample.freq_weights, own


def _own_copies(times: Array, freq_weights: Array) -> Array:
    """Return the copies of one observation: of w in a row, each has 1 / w of the other copies."""
    return (times > 0) * (1 + (times - 1) / freq_weights)


def _multinomial(
    weights: Array, strata: Array, streams: list[np.random.Generator], rescaled: bool = False
) -> Array:
    """Return (streams, units): counts that add up to each stratum's number of observations."""
    counts = np.empty((len(streams), len(weights)))
    for stratum in np.flatnonzero(np.bincount(strata)):
        units = np.flatnonzero(strata == stratum)
        size = round(weights[units].sum())
        n_draws = max(size - 1, 1) if rescaled else size
        if (weights[units] == 1).all():  # several times faster than the general case
            drawn = [
                np.bincount(rng.integers(size, size=n_draws), minlength=size) for rng in streams
            ]
        else:
            drawn = [rng.multinomial(n_draws, weights[units] / size) for rng in streams]
        counts[:, units] = drawn
        if rescaled:
            counts[:, units] *= size / n_draws
    return counts


def _usable(sample: Sample, counts: ReplicateWeights) -> Array:
    """Return which resamples still have every role when any one observation is left out."""
    usable = np.ones(len(counts), dtype=bool)
    for role in range(len(sample.sizes)):
        max_copies = (counts.own * (sample.role == role)).max(axis=1)
        usable &= counts.size(role) - max_copies > _EMPTY
    return usable
