"""Choose among the fits along a grid, and calibrate the one chosen."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._arrays.sample import Array
from .heldout import HeldOut
from .settings import Settings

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


def choose(settings: Settings, converged: Array, held: list[HeldOut], risks: list[Array]) -> Choice:
    """Choose by `risks` if there are any, and else by the scores `held`.

    Ties go to the value nearest 1, and a fit that did not converge is a last resort.
    """
    powers, each = np.array(settings.powers), np.arange(len(converged))
    fnr = np.column_stack([h.fnr() for h in held]) if held else np.full(converged.shape, np.nan)
    if settings.phi is not None:
        phi = np.full(len(each), settings.phi)
    else:
        phi = np.maximum(LOWEST_PHI, fnr[:, np.argmin(np.abs(powers - 1))])
    distance = np.column_stack(risks) if risks else np.nan_to_num(np.abs(fnr - phi[:, None]))
    distance = np.where(np.isin(powers, settings.grid), distance + 1e3 * ~converged, np.inf)
    tied = distance <= distance.min(axis=1, keepdims=True) + 1e-10
    best = np.argmin(np.where(tied, np.abs(np.log(powers)).round(10), np.inf), axis=1)
    shift, achieved = np.zeros(len(each)), fnr[each, best]
    if settings.calibrate:
        chosen = HeldOut(np.stack([h.scores for h in held])[best, each], held[0].counts)
        shift = chosen.shift_to(phi)
        achieved = chosen.fnr(shift)
    return Choice(best, powers[best], phi, shift, achieved, fnr)
