"""Choose among the fits along a grid, and calibrate the one chosen."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._core.sample import Array
from .._learners.heldout import HeldOut
from .._learners.settings import Settings

#: The lowest false-negative rate that is assumed when the user gives none.
LOWEST_PHI = 0.05


class Choice(NamedTuple):
    """The first axis of each array is the sample. A rate that was not measured is NaN."""

    #: The position in `Settings.powers`, and the value there.
    best: Array
    k_star: Array
    phi: Array
    shift: Array
    fnr: Array
    #: Before calibration, at each of `Settings.powers`.
    path_fnr: Array


def target(settings: Settings, naive: Array) -> Array:
    """Return the boundary's false-negative rate to aim at, given its rate at k = 1."""
    phi = settings.phi
    if settings.gated:
        # The gate stops some of the observed kind too, so the boundary can give a little.
        part = 0.75 * naive
        return np.maximum(part, 0.01) if phi is None else np.clip(part, 0.2 * phi, 0.8 * phi)
    return np.maximum(naive, LOWEST_PHI) if phi is None else np.full(len(naive), phi)


def choose(settings: Settings, converged: Array, held: list[HeldOut], risks: list[Array]) -> Choice:
    """Choose by `risks` if there are any, and else by the scores `held`.

    Ties go to the value nearest 1, and a fit that did not converge is a last resort.
    """
    powers, each = np.array(settings.powers), np.arange(len(converged))
    fnr = np.column_stack([h.fnr() for h in held]) if held else np.full(converged.shape, np.nan)
    phi = target(settings, fnr[:, np.argmin(np.abs(powers - 1))])
    distance = np.column_stack(risks) if risks else np.nan_to_num(np.abs(fnr - phi[:, None]))
    distance = np.where(np.isin(powers, settings.grid), distance + 1e3 * ~converged, np.inf)
    tied = distance <= distance.min(axis=1, keepdims=True) + 1e-10
    best = np.argmin(np.where(tied, np.abs(np.log(powers)).round(10), np.inf), axis=1)
    shift, achieved = np.zeros(len(each)), fnr[each, best]
    if settings.calibrate:
        off = np.flatnonzero(achieved != phi)
        scores = np.array([held[best[b]].scores[b] for b in off]).reshape(
            -1, *held[0].scores.shape[1:]
        )
        chosen = HeldOut(scores, held[0].counts[off])
        shift[off] = chosen.shift_to(phi[off])
        achieved[off] = chosen.fnr(shift[off])
    return Choice(best, powers[best], phi, shift, achieved, fnr)
