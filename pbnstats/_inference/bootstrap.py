"""The bootstrap: σ, the path, the choice of k and the calibration, redone on each resample."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from .._core.matrix import slices
from .._core.memo import Memo
from .._core.progress import run_all
from .._core.record import Record
from .._core.sample import Array, Counts
from .._core.workspace import BATCH
from .._diagnostics.note import (
    DISTRUST,
    Affects,
    Fact,
    Note,
)
from .._learners.base import Learner, Refitter, Task
from .._rule.selection import choose
from .._sigma.sources import SigmaSource
from .covariance import FromDraws, register
from .resampling import CHUNK, resamples

SCHEMES = ("auto", "full", "one-step")
#: "auto" takes one step in place of each refit with more observations than this.
_MANY_OBSERVATIONS = 20_000
#: The resamples on which one step is tried against full refits.
_TRIALS = 5
#: With more than this share of the replicates failed, the rest are not to be trusted.
_MOST_FAILED = 0.05


class Replicates(NamedTuple):
    """The replicates that succeeded."""

    #: (replicates, coefficients).
    coef: Array
    #: (replicates,); NaN for a method without a prior.
    prior: Array
    one_step: bool = False


@dataclass(frozen=True)
class Procedure:
    """The fit to the observed sample, with all that it takes to do it again."""

    learner: Learner
    task: Task
    source: SigmaSource
    #: (values of k, coefficients): the observed fits, from which the replicates start.
    path: Array
    #: The k that was chosen, and those that a resample of a large sample could choose.
    k: float
    reachable: tuple[float, ...]
    #: From the draws to any further shift of each one's intercept.
    final_shifts: Callable[[Array], Array] | None
    n_jobs: int | None
    #: Gives the factor on the draws' covariance, if they are to be spread out.
    widening: Callable[[], float] | None = None


@register
class Bootstrap(FromDraws):
    """Runs on first use. Finished blocks outlast an interruption, so the next use goes on."""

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

    def replicates(self) -> Replicates:
        return self._memo.get("replicates", self._run)

    def draws(self) -> Array:
        return self.replicates().coef

    def require(self) -> None:
        if not self._n_boot:
            raise ValueError("This fit has no standard errors, since n_boot=0. Refit without it.")
        if not self.available():
            raise ValueError(
                f"Only {len(self.draws())} of {self._n_boot} bootstrap replicates succeeded, so "
                "there are no standard errors. The notes of summary() give the cause."
            )

    def prior_error(self) -> float | None:
        return float(self.replicates().prior.std(ddof=1)) if self.available() else None

    @property
    def wanted(self) -> bool:
        return self._n_boot > 0

    def facts(self, intervals: str, n_clusters: int | None) -> Iterator[Fact]:
        if self._n_boot:
            stepped = self.available() and self.replicates().one_step
            noun = "one-step replicates" if stepped else "replicates"
            units = "" if n_clusters is None else f", on {n_clusters} clusters"
            succeeded = f"{len(self.draws())} of {self._n_boot} {noun} succeeded"
            yield "Bootstrap", f"{succeeded}{units}; {intervals} intervals"

    def failure_notes(self) -> Iterator[Note]:
        if not self._n_boot:
            yield Note("no-bootstrap", "No standard errors, since n_boot=0.")
        failed = self._n_boot - len(self.draws())
        if failed:
            text = (
                f"{failed} of {self._n_boot} bootstrap replicates failed (no convergence, or too "
                "few distinct rows in a group) and are left out."
            )
            if failed > _MOST_FAILED * self._n_boot:
                text += f" {DISTRUST}."
                yield Note.caution("many-replicates-failed", text, Affects.INTERVALS)
            else:
                yield Note("replicates-failed", text)

    def method_notes(self) -> Iterator[Note]:
        if self.replicates().one_step:
            yield Note(
                "one-step",
                "Each replicate takes one Newton step from the fit in place of a refit. That "
                "agreed with refits in a trial, and no row is influential; bootstrap='full' "
                "refits.",
            )
        elif self._scheme == "one-step":
            yield Note(
                "one-step-refused",
                "One step is not accurate for this fit, so each replicate was refitted in full.",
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
        for block, done in run_all(work, left, procedure.n_jobs, "Bootstrap", progress):
            self._blocks[block] = done
        coef = np.concatenate([self._blocks[block].coef for block in blocks])
        prior = np.concatenate([self._blocks[block].prior for block in blocks])
        if procedure.widening is not None and len(coef):
            coef += (np.sqrt(procedure.widening()) - 1) * (coef - coef.mean(axis=0))
        if procedure.final_shifts is not None:
            coef[:, 0] += procedure.final_shifts(coef)
        self._blocks = {}
        return Replicates(coef, prior, one_step)

    def _refitter(self, procedure: Procedure) -> tuple[Refitter, bool]:
        """Return the way to refit, and whether it is by one step."""
        learner = procedure.learner
        task = procedure.task
        large = sum(task.sample.sizes) > _MANY_OBSERVATIONS
        if self._scheme == "one-step" or (self._scheme == "auto" and large):
            quick = learner.one_step_refitter(task, procedure.path, procedure.reachable)
            trials = (counts for j in range(_TRIALS) for counts in _draw(task, range(j, j + 1)))
            if quick is not None and quick.is_accurate(trials, procedure.k):
                return quick, True
        return learner.refitter(task, procedure.path), False


def _blocks(procedure: Procedure, n_boot: int) -> list[range]:
    """Split the replicates into blocks, whatever the number of workers: so no result depends on it.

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


def _draw(task: Task, replicates: range) -> Iterator[Counts]:
    method = task.method
    seed = task.settings.seed
    return resamples(task.sample, method.stratified, seed, replicates)


def _replicate(task: Task, refitter: Refitter, source: SigmaSource, block: range) -> Replicates:
    """Redo the whole estimate on the resamples of one block."""
    n_rows, n_coef = task.sample.x.shape
    # A replicate holds its counts, a Hessian, and scores at each k; the last two are passed over
    # less often, and so count for less.
    per_replicate = max(n_rows, n_coef**2 // 16, n_rows * len(task.settings.path) // 32)
    most_at_once = max(BATCH // per_replicate, 1)
    # Once it has freed a block this large, glibc stops handing each temporary array back to the
    # system, which takes a fifth of the time.
    np.empty(CHUNK)
    coefs = [np.empty((0, n_coef))]
    priors = [np.empty(0)]
    for counts in _draw(task, block):
        sigma = source(counts)
        n_batches = math.ceil(len(counts) / most_at_once)
        for batch in slices(len(counts), math.ceil(len(counts) / n_batches)):
            some = counts[batch]
            coef, converged = _refit(refitter, some, None if sigma is None else sigma[batch])
            coefs.append(coef[converged])
            pi = task.method.pi(some[converged])
            priors.append(np.full(converged.sum(), np.nan) if pi is None else pi[:, 0])
    return Replicates(np.concatenate(coefs), np.concatenate(priors))


def _refit(refitter: Refitter, counts: Counts, sigma: Array | None) -> tuple[Array, Array]:
    """Return each sample's calibrated coefficients, and whether its fit converged."""
    choice = choose(refitter.path(counts, sigma), refitter.settings, stop_early=True)
    chosen = choice.best, np.arange(len(counts))
    coef = np.stack([candidate.model for candidate in choice.path])[chosen]
    coef[:, 0] += choice.shift
    return coef, np.stack([candidate.converged for candidate in choice.path])[chosen]
