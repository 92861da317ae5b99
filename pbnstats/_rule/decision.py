"""The decision rule: all that stands between a row and its class."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from .._core.matrix import Matrix
from .._core.memo import Lazy, Memo
from .._core.record import Record
from .._core.sample import Array, Sample
from .._learners.base import LEARNERS, Learner, Scorer, Task
from .._learners.heldout import HeldOut
from .._learners.settings import Settings
from .._methods.base import Fact, Method
from .debiasing import Debiasing
from .gate import Gate, GateInputs
from .guarantee import Guarantee, SetAside
from .selection import Choice
from .threshold import Threshold

_ON_VALIDATION = "on the validation positives"
#: A note says so when the false-negative rate reached is further than this from φ.
_NOTABLE_GAP = 0.02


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
        if choice.path[0].model.coefficients is not None:
            coef = np.array([candidate.model.coefficients for candidate in choice.path])
        converged = np.concatenate([candidate.converged for candidate in choice.path])
        return cls(choice.path_fnr[0], converged, coef)


@dataclass(frozen=True)
class DecisionRule:
    """A row is positive if the boundary's score and any gate's are both at least the `cut`."""

    settings: Settings
    #: The boundary, with every shift in it.
    scorer: Scorer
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
            scorer=best.model.shifted(calibration),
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
        gate = Gate.learn(sample, inputs, self.scored, prior, self.settings)
        return replace(self, gate=gate, scored=gate.held_out)

    def with_guarantee(
        self, positives: SetAside, confidence: float
    ) -> tuple[Self, Callable[[Array], Array]]:
        """Return the rule with a guaranteed threshold, and what gives that shift for each draw."""
        sample = positives.sample
        gate_scores = self.gate_scores(positives.inputs)
        matrix = Matrix(sample.x, sample.offset)
        scores = np.minimum(self.scorer(matrix), gate_scores)
        rounding = self.scorer.rounding(matrix)
        guarantee = Guarantee.learn(positives, scores, rounding, self.phi or 0.0, confidence)
        rule = replace(
            self,
            scorer=self.scorer.shifted(guarantee.shift),
            guarantee=guarantee,
            scored=HeldOut(scores[None] + guarantee.shift, sample.mass[None]),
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
    def has_gate(self) -> bool:
        return self.gate is not None

    @property
    def shift(self) -> float:
        """All that was added to the boundary's score."""
        return self.calibration + self._guaranteed_shift

    @property
    def ends_at_calibration(self) -> bool:
        """Whether the boundary is where calibration put it, with `boundary_fnr` as its rate."""
        return self.settings.calibrate and self.guarantee is None

    @property
    def phi(self) -> float | None:
        """The false-negative rate that the whole rule aims at."""
        if self.gate is not None:
            return self.gate.phi
        return self.boundary_phi if self.settings.uses_phi else self.settings.phi

    @property
    def phi_origin(self) -> str:
        return "assumed" if self.settings.phi is None else "given"

    @property
    def lowest_phi(self) -> float:
        """The bound that φ must be above for a refit to succeed."""
        return 0.0 if self.guarantee is None else self.guarantee.lowest_phi

    def fnr(self) -> float | None:
        """Return the whole rule's false-negative rate out of sample, measuring it if need be."""
        last_step = self.threshold or self.guarantee or self.gate
        rate = self._measured_fnr() if last_step is None else last_step.fnr
        return None if np.isnan(rate) else rate

    @property
    def rows_kept(self) -> str | None:
        """The training rows that it cannot do without, in words."""
        if self.gate is None:
            return None
        return f"the novelty gate's {len(self.gate.novelty.reference):,} reference positives"

    # What it says of itself.

    def target_fact(self) -> Fact:
        target = f"{self.phi:.4g} ({self.phi_origin})" if self.settings.uses_phi else "not used"
        return "Target FNR φ", target

    def k_fact(self, heading: str) -> Fact:
        grid = self.settings.grid
        among = f"best of {len(grid)}, from {grid[0]:.3g} to {grid[-1]:.3g}"
        if not self._was_searched:
            among = "not searched for, since no phi was given"
        return heading, f"{self.k:.4g} ({among if len(grid) > 1 else 'fixed'})"

    def adjustment_facts(self) -> Iterator[Fact]:
        if self.debiasing.fact is not None:
            yield "Bias correction", self.debiasing.fact
        calibrated = self.settings.calibrate
        yield "Intercept shift", f"{self.shift:+.4f}" if calibrated else "none (not calibrated)"
        if self.gate is not None:
            own = self.gate.fnr - self.gate.boundary_fnr
            beside = f"beside the boundary's {self.gate.boundary_fnr:.3f}"
            yield "Novelty gate", f"rejects {own:.3f} of the positives {beside}"

    def rate_facts(self) -> Iterator[Fact]:
        measured = self.measured
        if self.threshold is not None:
            yield "Threshold", self.threshold.describe(self.settings.loss)
            measured = self.threshold.measured
        fnr = self.fnr()
        if fnr is not None:
            yield "False-negative rate", f"{fnr:.4f} (achieved, {measured})"
        if self.guarantee is not None and self.cut <= 0:
            promise = f"FNR at most φ with confidence {self.guarantee.confidence:g}"
            among = f"{self.guarantee.n_positives} validation positives"
            place = f"score {self.guarantee.rank} from the bottom of {among}"
            yield "Guarantee", f"{promise}; threshold at {place}"

    def tuning_notes(self, method: Method) -> Iterator[str]:
        """Yield notes on debiasing, on the choice of k, and on a φ that was not reached."""
        settings = self.settings
        grid = settings.grid
        yield from self.debiasing.notes
        if self.guarantee is not None:
            yield from self.guarantee.notes()
        if self._follows_fit_at_one and self.k == 1:
            yield self._default_phi_note()
        if method.aims_at_phi and self._was_searched and self.k in (grid[0], grid[-1]):
            closed = "The intercept shift closes any gap to φ."
            remedy = closed if settings.calibrate else "Widen k, or use calibrate=True."
            yield f"k* = {self.k:.3g} is at the edge of the grid. {remedy}"
        if self._was_searched and not self.failed and not self.profile().converged.all():
            values = ", ".join(
                f"{k:.3g}" for k in np.array(settings.path)[~self.profile().converged]
            )
            where = f"{method.k_argument} = {values}"
            yield f"The fit did not converge at {where}; the best other is used."
        phi = self.gate.phi if self.gate else self.boundary_phi
        fnr = self.gate.fnr if self.gate else self.boundary_fnr
        aimed = (settings.calibrate or self.gate) and not (self.guarantee or settings.waives_floor)
        if self.gate and not settings.calibrate and self.gate.boundary_fnr > phi:
            yield f"The boundary alone rejects more than φ = {phi:.3g}. Use calibrate=True."
        elif aimed and abs(fnr - phi) > _NOTABLE_GAP:
            yield (
                f"The nearest reachable false-negative rate to φ = {phi:.3g} is {fnr:.3g}: the "
                "positives are few, or their scores are tied."
            )

    def meaning_notes(self, estimates: str) -> Iterator[str]:
        """Yield what the `estimates`, coefficients or scores, leave out."""
        if self.threshold is not None:
            yield from self.threshold.notes
        if self.guarantee is not None and self.cut > 0:
            yield "The threshold is above the guaranteed one, so φ is no longer guaranteed."
        elif self.threshold is not None and self.phi is not None:
            yield "The threshold now sets the classes. φ only shaped the scores."
        if self.gate is not None:
            yield (
                "A row is positive only if the boundary and the novelty gate both accept it. The "
                f"{estimates} are the boundary's; predict(which='rejected_by') tells the two apart."
            )

    # Storage.

    def record(self, with_rows: bool) -> Record:
        held_out = self.held_out() if with_rows else None
        profile = self.profile()
        return Record(
            "rule",
            scorer=self.scorer.record(),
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
        scorer = record.child("scorer")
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
        fitted = scorer.chosen(LEARNERS, "model").scorer.from_record(scorer, width)
        correction = Debiasing() if debiasing is None else Debiasing.from_record(debiasing)
        on_path = profile.converged[settings.path.index(record.number("k"))]
        return cls(
            settings=settings,
            scorer=fitted,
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
    def _follows_fit_at_one(self) -> bool:
        """Whether φ is the rate at k = 1, or its floor."""
        return self.settings.phi is None and self.settings.uses_phi and self.gate is None

    @property
    def _was_searched(self) -> bool:
        """Whether k was chosen from a grid."""
        return len(self.settings.grid) > 1 and not (self.settings.keeps_k_at_one and self.k == 1)

    def _default_phi_note(self) -> str:
        lowest = self.settings.lowest_phi
        note = f"With no phi, k is 1 and φ is its false-negative rate, but at least {lowest:.3g}."
        if self.boundary_phi <= lowest and self.settings.waives_floor:
            return (
                f"{note} The intercept is not moved to that floor, which is meant for distant "
                "negatives: the fit accepts most of the observed ones. Give phi to move it."
            )
        if self.boundary_phi <= lowest and self.settings.calibrate:
            return f"{note} That floor binds here: it moves the intercept, and not the slopes."
        return f"{note} Give phi to move the boundary."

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
