"""Notes on the decision rule: the choice of k, the false-negative rate, and the threshold."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._decision.rule import DecisionRule
from .._methods.base import Method
from .note import Note

#: A false-negative rate further than this from φ gets a note.
_FNR_TOLERANCE = 0.02


def tuning_notes(rule: DecisionRule, method: Method) -> Iterator[Note]:
    """Yield notes on the bias correction, on the choice of k, and on a φ that was not reached."""
    settings = rule.settings
    yield from rule.debiasing.notes
    if rule.guarantee is not None and rule.guarantee.n_copies:
        yield Note(
            "validation-duplicates",
            f"{rule.guarantee.n_copies} of the {rule.guarantee.n_positives} validation positives "
            "repeat another exactly. The guarantee takes each as a separate case: if they are "
            "copies it does not hold, so give each once.",
        )
    if settings.phi is None and settings.uses_phi and rule.gate is None and rule.k == 1:
        yield _default_phi_note(rule)
    if rule.was_searched:
        yield from _search_notes(rule, method)
    phi = rule.gate.phi if rule.gate else rule.boundary_phi
    fnr = rule.gate.fnr if rule.gate else rule.boundary_fnr
    is_exempt = rule.guarantee or settings.waives_floor
    aims_at_phi = (settings.calibrate or rule.gate) and not is_exempt
    if rule.gate and not settings.calibrate and rule.gate.boundary_fnr > phi:
        text = f"The boundary alone rejects more than φ = {phi:.3g}. Use calibrate=True."
        yield Note("boundary-exceeds-phi", text)
    elif aims_at_phi and abs(fnr - phi) > _FNR_TOLERANCE:
        yield Note(
            "phi-not-reached",
            f"The nearest reachable false-negative rate to φ = {phi:.3g} is {fnr:.3g}: the "
            "positives are few, or their scores are tied.",
        )


def threshold_notes(rule: DecisionRule, estimates: str) -> Iterator[Note]:
    """Yield notes on a threshold or novelty gate. `estimates` is "coefficients" or "scores"."""
    if rule.guarantee is not None and rule.cut > 0:
        text = "The threshold is above the guaranteed one, so φ is no longer guaranteed."
        yield Note("guarantee-void", text)
    elif rule.threshold is not None and rule.phi is not None:
        text = "The threshold now sets the classes. φ only shaped the scores."
        yield Note("threshold-replaces-phi", text)
    if rule.gate is not None:
        yield Note(
            "gate",
            "A row is positive only if the boundary and the novelty gate both accept it. The "
            f"{estimates} are the boundary's; predict(which='rejected_by') tells the two apart.",
        )


def _search_notes(rule: DecisionRule, method: Method) -> Iterator[Note]:
    """Yield notes on a k at the edge of its grid, and on values of k that did not converge."""
    settings = rule.settings
    if method.aims_at_phi and rule.k in (settings.grid[0], settings.grid[-1]):
        closed = "The intercept shift closes any gap to φ."
        remedy = closed if settings.calibrate else "Widen k, or use calibrate=True."
        yield Note("k-at-edge", f"k* = {rule.k:.3g} is at the edge of the grid. {remedy}")
    converged = rule.profile().converged
    if method.tuning is not None and not rule.failed and not converged.all():
        values = ", ".join(f"{k:.3g}" for k in np.array(settings.path)[~converged])
        where = f"{method.tuning.argument} = {values}"
        text = f"The fit did not converge at {where}; the best other is used."
        yield Note("path-not-converged", text)


def _default_phi_note(rule: DecisionRule) -> Note:
    """Return the note on how φ was set when the user gave none."""
    lowest = rule.settings.lowest_phi
    text = f"With no phi, k is 1 and φ is its false-negative rate, but at least {lowest:.3g}."
    if rule.boundary_phi <= lowest and rule.settings.waives_floor:
        return Note(
            "phi-floor-waived",
            f"{text} The intercept is not moved to that floor, which is meant for distant "
            "negatives: the fit accepts most of the observed ones. Give phi to move it.",
        )
    if rule.boundary_phi <= lowest and rule.settings.calibrate:
        binds = "That floor binds here: it moves the intercept, and not the slopes."
        return Note("phi-floor-binds", f"{text} {binds}")
    return Note("default-phi", f"{text} Give phi to move the boundary.")
