"""The decision rule: the fitted model, and any gate, guarantee and threshold applied to it."""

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
from .._model_selection.out_of_fold import HeldOutScores
from .._optimize.matrix import Matrix
from .._utils.memo import Lazy, Memo
from .gate import Gate, GateInputs
from .guarantee import Guarantee, ValidationPositives
from .selection import Choice
from .threshold import Threshold

_ON_VALIDATION = "on the validation positives"


class Profile(NamedTuple):
    """A summary of the fits at each k of `Settings.path`, before any intercept shift."""

    #: (path,): the out-of-sample false-negative rate, NaN if not measured; and convergence.
    fnr: Array
    converged: Array
    #: (path, coefficients), if the score has coefficients.
    coef: Array | None

    @classmethod
    def of(cls, choice: Choice) -> Self:
        """Return the profile of the fits to the observed sample."""
        coef = None
        if isinstance(choice.path[0].model, LinearModel):
            coef = np.array([candidate.model.coef for candidate in choice.path])
        converged = np.concatenate([candidate.converged for candidate in choice.path])
        return cls(choice.path_fnr[0], converged, coef)


@dataclass(frozen=True)
class DecisionRule:
    """Classifies a row as positive if the model's score and any gate's score both reach `cut`."""

    settings: Settings
    #: The fitted model (the "boundary"), with every intercept shift included.
    model: FittedModel
    profile: Lazy[Profile]
    k: float
    #: Whether the chosen fit did not converge.
    failed: bool
    #: The intercept shift, the model's target false-negative rate, and the rate that it reached.
    calibration: float
    boundary_phi: float
    boundary_fnr: float
    #: How positives were scored out of sample, in words.
    measured: str
    debiasing: Debiasing
    gate: Gate | None = None
    guarantee: Guarantee | None = None
    threshold: Threshold | None = None
    #: The positives' final out-of-sample scores, if the fit needed them or a saved file had them.
    scored: HeldOutScores | None = None
    #: Computes the positives' out-of-sample scores on demand, if the fit did not need them.
    measure: Callable[[], HeldOutScores | None] | None = None
    #: What `with_prior` added to every score.
    prior_shift: float = 0.0
    _memo: Memo = field(default_factory=Memo)

    # Construction.

    @classmethod
    def chosen(cls, choice: Choice, learner: Learner, task: Task, debiasing: Debiasing) -> Self:
        """Return the rule for the candidate that was chosen on the observed sample."""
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
        """Return the rule with a novelty gate, which uses the part of φ that the model leaves."""
        assert self.scored is not None
        gate = Gate.fit(sample, inputs, self.scored, prior, self.settings)
        return replace(self, gate=gate, scored=gate.held_out)

    def with_guarantee(
        self, positives: ValidationPositives, confidence: float
    ) -> tuple[Self, Callable[[Array], Array]]:
        """Return the rule with a guarantee, and a function from bootstrap draws to its shifts."""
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
            scored=HeldOutScores(scores[None] + guarantee.shift, sample.total_weights[None]),
            measured=_ON_VALIDATION,
        )
        return rule, partial(guarantee.shifts, sample, gate_scores, self.settings.seed)

    def moved(self, shift: float) -> Self:
        """Return the rule with `shift` added to every score, for another prior."""
        scored = self.scored and self.scored.shifted(shift)
        return replace(self, model=self.model.shifted(shift), scored=scored, prior_shift=shift)

    # Scores and rates.

    def gate_scores(self, inputs: Array) -> Array:
        """Return (rows,): the gate's scores of the input variables; infinite without a gate."""
        if self.gate is None:
            return np.full(len(inputs), np.inf)
        return self.gate(inputs) + self._guaranteed_shift + self.prior_shift

    @property
    def cut(self) -> float:
        """The lowest final score that is classified as positive."""
        if self.threshold is not None:
            return self.threshold.cut
        return 0.0 if self._follows_prior else self.prior_shift

    def held_out(self) -> HeldOutScores | None:
        """Return the positives' final out-of-sample scores, computing them if necessary."""
        if self.measure is None or self.scored is not None:
            return self.scored
        measured = self._memo.get("held_out", self.measure)
        return measured and measured.shifted(self.calibration + self.prior_shift)

    @property
    def shift(self) -> float:
        """The total intercept shift: the model's own, and for φ, a guarantee or another prior."""
        own = self.model.correction or 0.0
        return own + self.calibration + self._guaranteed_shift + self.prior_shift

    @property
    def phi(self) -> float | None:
        """The target false-negative rate of the whole rule."""
        if self._follows_prior:
            return None
        if self.gate is not None:
            return self.gate.phi
        return self.boundary_phi if self.settings.uses_phi else self.settings.phi

    @property
    def lowest_phi(self) -> float:
        """The bound that φ must be above for a refit to succeed."""
        return 0.0 if self.guarantee is None else self.guarantee.lowest_phi

    def fnr(self) -> float | None:
        """Return the whole rule's out-of-sample false-negative rate, computing it if necessary."""
        if self.threshold is None and self._follows_prior:
            held_out = self.held_out()
            return None if held_out is None else float(held_out.fnr()[0])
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
        """Read a saved rule with `width` fitted columns and `n_variables` input variables."""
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
            scored=None if held_out is None else HeldOutScores.from_record(held_out),
        )

    @property
    def _follows_prior(self) -> bool:
        """Whether another prior has changed the classes. Not if a given φ or a gate set them."""
        return bool(self.prior_shift) and self.settings.phi is None and self.gate is None

    @property
    def _guaranteed_shift(self) -> float:
        return 0.0 if self.guarantee is None else self.guarantee.shift

    @property
    def was_searched(self) -> bool:
        """Whether k was chosen from a grid."""
        return len(self.settings.grid) > 1 and not (self.settings.keeps_k_at_one and self.k == 1)

    def _measured_fnr(self) -> float:
        """Return the model's false-negative rate, before any gate, guarantee or threshold."""
        held_out = None if self.measure is None else self._memo.get("held_out", self.measure)
        return self.boundary_fnr if held_out is None else float(held_out.fnr(self.calibration)[0])


def _with_fit_at_one(
    plug_in: Lazy[Profile], settings: Settings, fnr: float, converged: bool
) -> Profile:
    """Return the profile with the reported fit's false-negative rate at k = 1, which sets φ."""
    profile = plug_in()
    at_one = np.equal(settings.path, 1)
    return profile._replace(
        fnr=np.where(at_one, fnr, profile.fnr),
        converged=np.where(at_one, converged, profile.converged),
    )
