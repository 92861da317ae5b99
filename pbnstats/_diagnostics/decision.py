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
    """Yield notes on debiasing, on the choice of k, and on a φ that was not reached."""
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
        text = (
            f"Even without the novelty gate, the false-negative rate is above phi = {phi:.3g}. "
            "Use calibrate=True."
        )
        yield Note("boundary-exceeds-phi", text)
    elif aims_at_phi and abs(fnr - phi) > _FNR_TOLERANCE:
        yield Note(
            "phi-not-reached",
            f"The nearest reachable false-negative rate to phi = {phi:.3g} is {fnr:.3g}: the "
            "positives are few, or their scores are tied.",
        )


def threshold_notes(rule: DecisionRule, estimates: str) -> Iterator[Note]:
    """Yield notes on a threshold or novelty gate. `estimates` is "coefficients" or "scores"."""
    if rule.guarantee is not None and rule.cut > 0:
        text = (
            "The new threshold is stricter than the guaranteed one, so the false-negative rate "
            "can exceed phi."
        )
        yield Note("guarantee-void", text)
    elif rule.threshold is not None and rule.phi is not None:
        text = "The threshold sets the classes, so the false-negative rate need not be phi."
        yield Note.detail("threshold-replaces-phi", text)
    if rule.gate is not None:
        yield Note(
            "gate",
            "A row is called positive only if the novelty gate also finds it close to the "
            f"training positives. The {estimates} do not include the gate. "
            "predict(which='rejected_by') shows which of the two rejected a row.",
        )


def _search_notes(rule: DecisionRule, method: Method) -> Iterator[Note]:
    """Yield notes on a k at the edge of its grid, and on values of k that did not converge."""
    settings = rule.settings
    if method.aims_at_phi and rule.k in (settings.grid[0], settings.grid[-1]):
        text = f"k* = {rule.k:.3g} is at the edge of its grid."
        if settings.calibrate:
            yield Note.detail("k-at-edge", f"{text} The intercept was shifted to meet phi.")
        else:
            yield Note("k-at-edge", f"{text} To meet phi, give a wider k= or use calibrate=True.")
    converged = rule.profile().converged
    if method.tuning is not None and not rule.failed and not converged.all():
        values = ", ".join(f"{k:.3g}" for k in np.array(settings.path)[~converged])
        where = f"{method.tuning.argument} = {values}"
        text = f"The fit did not converge at {where}; the best of the other values is used."
        yield Note("path-not-converged", text)


def _default_phi_note(rule: DecisionRule) -> Note:
    """Return the note on how φ was set when the user gave none."""
    lowest = rule.settings.lowest_phi
    if rule.boundary_phi <= lowest and rule.settings.waives_floor:
        return Note.detail(
            "phi-floor-waived",
            f"The false-negative rate is below the default minimum for phi, {lowest:.3g}. The "
            "intercept was not lowered to reach that minimum, which is meant for distant "
            "negatives, because the model calls most of the observed negatives positive.",
        )
    if rule.boundary_phi <= lowest and rule.settings.calibrate:
        return Note(
            "phi-floor-binds",
            f"The intercept was lowered until {100 * lowest:.2g}% of the positives are missed, to "
            "reject more of the missing negatives. Give phi to choose another rate, or use "
            "pn(prior=) for no shift.",
        )
    return Note.detail(
        "default-phi",
        "With no phi, the boundary is where the risk is least. To move it, give a target "
        "false-negative rate as phi.",
    )
