"""The decision rule: all that stands between a row and its class."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from .._frame.sample import Array, Sample
from .._inference.debiasing import Debiasing
from .._io.record import Record
from .._learners.base import LEARNERS, FittedModel, Learner, Task
from .._learners.linear import LinearModel
from .._learners.settings import Settings
from .._model_selection.out_of_fold import HeldOut
from .._optimize.matrix import Matrix
from .._utils.memo import Lazy, Memo
from .gate import Gate, GateInputs
from .guarantee import Guarantee, SetAside
from .selection import Choice
from .threshold import Threshold

_ON_VALIDATION = "on the validation positives"


class Profile(NamedTuple):
    """The fit at each of `Settings.path`, before calibration; see also `with_path`."""

    #: (path,): the out-of-sample false-negative rate, NaN if not measured; and convergence.
    fnr: Array
    converged: Array
    #: (path, coefficients), if the score has coefficients.
    coef: Array | None

    @classmethod
    def of(cls, choice: Choice) -> Self:
        coef = None
        if isinstance(choice.path[0].model, LinearModel):
            coef = np.array([candidate.model.coef for candidate in choice.path])
        converged = np.concatenate([candidate.converged for candidate in choice.path])
        return cls(choice.path_fnr[0], converged, coef)


@dataclass(frozen=True)
class DecisionRule:
    """A row is positive if the boundary's score and any gate's are both at least the `cut`."""

    settings: Settings
    #: The boundary, with every shift in it.
    model: FittedModel
    profile: Lazy[Profile]
    k: float
    #: Whether the chosen fit did not converge.
    failed: bool
    #: What calibration added to the score, the rate that it aimed at, and the rate that it reached.
    calibration: float
    boundary_phi: float
    boundary_fnr: float
    #: How positives were scored out of sample, in words.
    measured: str
    debiasing: Debiasing
    gate: Gate | None = None
    guarantee: Guarantee | None = None
    threshold: Threshold | None = None
    #: The final scores of positives out of sample, if the fit needed them or a file had them.
    scored: HeldOut | None = None
    #: If the fit itself needed no rate, this scores positives out of sample when one is asked for.
    measure: Callable[[], HeldOut | None] | None = None
    _memo: Memo = field(default_factory=Memo)

    # Making it.

    @classmethod
    def chosen(cls, choice: Choice, learner: Learner, task: Task, debiasing: Debiasing) -> Self:
        """Return the boundary that was chosen for the observed sample."""
        best = choice.path[choice.best[0]]
        calibration = float(choice.shift[0])
        unmeasured = best.held_out is None
        return cls(
            settings=task.settings,
            model=best.model.shifted(calibration),
            profile=Lazy.known(Profile.of(choice)),
            k=float(best.k),
            failed=not best.converged[0],
            calibration=calibration,
            boundary_phi=float(choice.phi[0]),
            boundary_fnr=float(choice.fnr[0]),
            measured=_ON_VALIDATION if task.sample.validation else learner.held_out_by(task),
            debiasing=debiasing,
            scored=best.held_out and best.held_out.shifted(calibration),
            measure=partial(learner.held_out, task, best.model, best.k) if unmeasured else None,
        )

    def with_path(self, plug_in: Lazy[Profile], grid: tuple[float, ...]) -> Self:
        """Return the rule with the profile of the `plug_in` fits over the whole `grid`."""
        settings = replace(self.settings, grid=grid)
        if settings.phi is not None and not settings.gated:
            return replace(self, settings=settings, profile=plug_in)
        own = self.profile()
        at = self.settings.path.index(1.0)
        merged = partial(_with_fit_at_one, plug_in, settings, own.fnr[at], own.converged[at])
        return replace(self, settings=settings, profile=Lazy(merged))

    def with_gate(self, sample: Sample, inputs: GateInputs, prior: float) -> Self:
        """Return the rule with a novelty gate, which takes the rest of φ."""
        assert self.scored is not None
        gate = Gate.fit(sample, inputs, self.scored, prior, self.settings)
        return replace(self, gate=gate, scored=gate.held_out)

    def with_guarantee(
        self, positives: SetAside, confidence: float
    ) -> tuple[Self, Callable[[Array], Array]]:
        """Return the rule with a guaranteed threshold, and what gives that shift for each draw."""
        sample = positives.sample
        gate_scores = self.gate_scores(positives.inputs)
        matrix = Matrix(sample.x, sample.offset)
        scores = np.minimum(self.model(matrix), gate_scores)
        rounding = self.model.rounding(matrix)
        guarantee = Guarantee.fit(positives, scores, rounding, self.phi or 0.0, confidence)
        rule = replace(
            self,
            model=self.model.shifted(guarantee.shift),
            guarantee=guarantee,
            scored=HeldOut(scores[None] + guarantee.shift, sample.total_weights[None]),
            measured=_ON_VALIDATION,
        )
        return rule, partial(guarantee.shifts, sample, gate_scores, self.settings.seed)

    # Using it.

    def gate_scores(self, inputs: Array) -> Array:
        """Return (rows,): the gate's score of each row of input variables; infinite without one."""
        if self.gate is None:
            return np.full(len(inputs), np.inf)
        return self.gate(inputs) + self._guaranteed_shift

    @property
    def cut(self) -> float:
        """The least final score that is called positive."""
        return 0.0 if self.threshold is None else self.threshold.cut

    def held_out(self) -> HeldOut | None:
        """Return the final scores of positives out of sample, measuring them if need be."""
        if self.measure is None or self.scored is not None:
            return self.scored
        measured = self._memo.get("held_out", self.measure)
        return measured and measured.shifted(self.calibration)

    @property
    def shift(self) -> float:
        """All that was added to the boundary's score."""
        return self.calibration + self._guaranteed_shift

    @property
    def phi(self) -> float | None:
        """The false-negative rate that the whole rule aims at."""
        if self.gate is not None:
            return self.gate.phi
        return self.boundary_phi if self.settings.uses_phi else self.settings.phi

    @property
    def lowest_phi(self) -> float:
        """The bound that φ must be above for a refit to succeed."""
        return 0.0 if self.guarantee is None else self.guarantee.lowest_phi

    def fnr(self) -> float | None:
        """Return the whole rule's false-negative rate out of sample, measuring it if need be."""
        last_step = self.threshold or self.guarantee or self.gate
        rate = self._measured_fnr() if last_step is None else last_step.fnr
        return None if np.isnan(rate) else rate

    # Storage.

    def record(self, with_rows: bool) -> Record:
        held_out = self.held_out() if with_rows else None
        profile = self.profile()
        return Record(
            "rule",
            scorer=self.model.record(),
            path_fnr=profile.fnr,
            path_converged=profile.converged,
            path_coef=profile.coef,
            k=self.k,
            calibration=self.calibration,
            boundary_phi=self.boundary_phi,
            boundary_fnr=self._measured_fnr(),
            measured=self.measured,
            debiasing=self.debiasing.record(),
            gate=self.gate and self.gate.record(),
            guarantee=self.guarantee and self.guarantee.record(),
            threshold=self.threshold and self.threshold.record(),
            held_out=held_out and held_out.record(),
        )

    @classmethod
    def from_record(cls, record: Record, settings: Settings, width: int, n_variables: int) -> Self:
        """`width` is the number of fitted columns, and `n_variables` that of input variables."""
        model_record = record.child("scorer")
        gate = record.optional(record.child, "gate", "gate")
        guarantee = record.optional(record.child, "guarantee", "guarantee")
        record.require(settings.gated == (gate is not None), "gate", "does not match the settings")
        debiasing = record.added(record.child, "debiasing", "debiasing")
        threshold = record.added(record.child, "threshold", "threshold")
        held_out = record.added(record.child, "held_out", "held out")
        n_fits = len(settings.path)
        profile = Profile(
            record.array("path_fnr", (n_fits,), finite=False),
            record.array("path_converged", (n_fits,)).astype(bool),
            record.optional(record.array, "path_coef", (n_fits, width), False),
        )
        record.require(record.number("k") in settings.grid, "k", "is not on the grid")
        fitted = model_record.chosen(LEARNERS, "model").model_class.from_record(model_record, width)
        correction = Debiasing() if debiasing is None else Debiasing.from_record(debiasing)
        on_path = profile.converged[settings.path.index(record.number("k"))]
        return cls(
            settings=settings,
            model=fitted,
            profile=Lazy.known(profile),
            k=record.number("k"),
            failed=not (fitted.converged if correction.corrected else on_path),
            calibration=record.number("calibration"),
            boundary_phi=record.number("boundary_phi", finite=False),
            boundary_fnr=record.number("boundary_fnr", finite=False),
            measured=record.text("measured"),
            debiasing=correction,
            gate=None if gate is None else Gate.from_record(gate, n_variables),
            guarantee=None if guarantee is None else Guarantee.from_record(guarantee),
            threshold=None if threshold is None else Threshold.from_record(threshold),
            scored=None if held_out is None else HeldOut.from_record(held_out),
        )

    @property
    def _guaranteed_shift(self) -> float:
        return 0.0 if self.guarantee is None else self.guarantee.shift

    @property
    def was_searched(self) -> bool:
        """Whether k was chosen from a grid."""
        return len(self.settings.grid) > 1 and not (self.settings.keeps_k_at_one and self.k == 1)

    def _measured_fnr(self) -> float:
        """Return the boundary's own rate, before any gate, guarantee or threshold."""
        held_out = None if self.measure is None else self._memo.get("held_out", self.measure)
        return self.boundary_fnr if held_out is None else float(held_out.fnr(self.calibration)[0])


def _with_fit_at_one(
    plug_in: Lazy[Profile], settings: Settings, fnr: float, converged: bool
) -> Profile:
    """Return the profile with the reported fit's own rate at k = 1, from which φ follows."""
    profile = plug_in()
    at_one = np.equal(settings.path, 1)
    return profile._replace(
        fnr=np.where(at_one, fnr, profile.fnr),
        converged=np.where(at_one, converged, profile.converged),
    )
