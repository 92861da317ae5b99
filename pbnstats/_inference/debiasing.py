"""Debias PbN's risk for the estimation error of σ̃. docs/methods/pbn.md has the formula.

The plug-in fit, which takes σ̃ as exact, inherits the smoothing of the density estimates. That
biases the slopes of correlated inputs, and no kind of bootstrap interval repairs it. This step
does nothing about the selection of the negatives.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

from .._diagnostics.note import Note, note_fields, read_notes
from .._frame.sample import Array
from .._io.record import Record
from .._learners.base import Learner
from .._learners.linear import Linear
from .._learners.settings import Settings
from .._methods.pbn import CorrectedPbN, PbN
from .._nuisance.density_ratio import FixedRatio, SigmaFromRatio, SigmaSource
from .._nuisance.quadratic import better_ratio
from .point_fit import PointFit


def obstacle(learner: Learner, settings: Settings, debias: bool) -> str | None:
    """Return why the arguments rule out debiasing for σ̃, or None if they allow it."""
    if not debias:
        return "debias=False"
    if type(learner) is not Linear:
        return "available only for model='linear'"
    if not settings.calibrate:
        return "calibrate=False"
    if settings.l1_ratio:
        return "not available with the lasso"
    if settings.loss.no_newton:
        return f"not available with the {settings.loss.name} loss"
    return None


def corrected(plug_in: PointFit, inputs: Array, varying: list[int], levels: Array) -> PointFit:
    """Return the plug-in fit with the debiased task at its chosen k, not yet solved.

    `varying` has the positions of the `inputs` that vary, and `levels` their numbers of levels.
    The bootstrap holds k and the density ratio fixed: the intervals are for the coefficients at
    that k, and debiasing removes the ratio's noise to first order.
    """
    task = plug_in.task
    assert isinstance(task.method, PbN)
    method = task.method.corrected()
    assert task.sigma is not None
    counts = task.sample.counts()
    source = SigmaSource()
    if plug_in.k != 1:  # at 1, σ̃ cancels
        ratio = method.log_ratio(counts, task.sigma)[0]
        inputs = inputs if len(varying) == inputs.shape[1] else inputs[:, varying]
        better = better_ratio(task.sample, inputs, levels, ratio)
        source = SigmaFromRatio(method, FixedRatio(ratio if better is None else better))
    settings = replace(task.settings, grid=(plug_in.k,))
    task = replace(task, method=method, settings=settings, sigma=source(counts))
    return replace(plug_in, task=task, source=source)


def outcome(
    estimate: PointFit, reason: str | None, has_standard_errors: bool, searched: bool
) -> Debiasing:
    """Return the summary's account of the debiasing step. `reason` is any `obstacle` to it."""
    task = estimate.task
    if isinstance(task.method, CorrectedPbN) and task.sigma is None:
        return Debiasing(corrected=True, cancelled=True)
    if isinstance(task.method, CorrectedPbN):
        note = Note.detail(
            "intervals-at-chosen-k",
            f"The intervals treat the adjustment power k* = {estimate.k:.3g} as fixed, although it "
            "was chosen from the data. Another k gives other coefficients.",
        )
        return Debiasing("applied", (note,) if searched else (), corrected=True)
    reason = reason or "the data do not determine the debiased fit"
    note = Note(
        "plug-in",
        f"This is the plug-in fit, with no debiasing ({reason}): it treats the estimated "
        "probability of being observed (sigma) as exact. Errors in sigma can bias the "
        "coefficients, and the intervals do not allow for that bias.",
    )
    return Debiasing(f"none ({reason})", (note,) if has_standard_errors else ())


@dataclass(frozen=True)
class Debiasing:
    """The outcome of debiasing for σ̃. The defaults are for a fit with none to report."""

    #: The summary's line on debiasing for σ̃, and its notes on that.
    summary_text: str | None = None
    notes: tuple[Note, ...] = ()
    #: A warning that the default ridge penalty shrinks away a column's effect.
    problem: str | None = None
    #: Whether the fit is debiased; and whether σ̃ then cancels from the risk.
    corrected: bool = False
    cancelled: bool = False

    def record(self) -> Record:
        return Record(
            "debiasing",
            fact=self.summary_text,
            **note_fields(self.notes),
            problem=self.problem,
            corrected=self.corrected,
            cancelled=self.cancelled,
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(
            summary_text=record.optional(record.text, "fact"),
            notes=read_notes(record),
            problem=record.optional(record.text, "problem"),
            corrected=record.flag("corrected"),
            cancelled=record.flag("cancelled"),
        )
