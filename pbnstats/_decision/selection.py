"""Choose k among the fits on a path, and shift the intercept to the target false-negative rate.

Every learner's fit goes through `choose`, and so does every bootstrap replicate.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .._frame.sample import Array, Sample
from .._learners.base import PathFit
from .._learners.settings import Settings
from .._model_selection.out_of_fold import HeldOutScores

#: A gate also rejects some observed negatives, so the model's target false-negative rate is reduced
#: to this share of its rate at k = 1. The target is at least 1%; or, if φ is given, between these
#: shares of φ.
_GATED_SHARE = 0.75
_MIN_GATED_RATE = 0.01
_GATED_SHARES_OF_PHI = (0.2, 0.8)
#: Added to the criterion of a fit that did not converge, which makes it a last resort.
_NOT_CONVERGED = 1e3
#: Criteria, and values of log k, that agree to this many decimals are tied.
_DECIMALS = 10
#: A k whose rate is further from φ than the best, by this many standard errors, is never chosen.
_OUT_OF_REACH = 8


class Choice(NamedTuple):
    """The chosen fit for each sample in a batch. A false-negative rate is NaN if not measured."""

    #: The candidates that were fitted, by rising k.
    path: list[PathFit[Any]]
    #: (samples,): the chosen position on `path`; the target false-negative rate; the intercept
    #: shift; and the false-negative rate after that shift.
    best: Array
    phi: Array
    shift: Array
    fnr: Array
    #: (samples, path): the false-negative rates before any shift.
    path_fnr: Array


def choose(
    candidates: Iterable[PathFit[Any]], settings: Settings, stop_early: bool = False
) -> Choice:
    """Choose k by held-out risk if `settings.uses_risk`, else by the rate nearest a given φ.

    With `stop_early`, no more candidates are fitted once none of them could be chosen.
    """
    # 1. Fit the path.
    path = []
    for candidate in candidates:
        path.append(candidate)
        if stop_early and _cannot_be_beaten(candidate, settings):
            break
    path.sort(key=lambda candidate: candidate.k)
    values = np.array([candidate.k for candidate in path])
    converged = np.column_stack([candidate.converged for candidate in path])
    held_out = [candidate.held_out for candidate in path if candidate.held_out is not None]

    # 2. Measure each candidate's false-negative rate, and find the target.
    if held_out:
        path_fnr = np.column_stack([scores.fnr() for scores in held_out])
    else:
        path_fnr = np.full(converged.shape, np.nan)
    phi = target_fnr(settings, path_fnr[:, np.argmin(np.abs(values - 1))])

    # 3. Take the best on the grid. Ties go to the k nearest 1.
    if settings.uses_risk:
        criterion = np.column_stack([np.asarray(candidate.risk) for candidate in path])
    elif settings.keeps_k_at_one:
        criterion = np.where(values == 1, 0.0, np.inf)
    else:
        criterion = np.nan_to_num(np.abs(path_fnr - phi[:, None]))
    criterion = np.where(converged, criterion, criterion + _NOT_CONVERGED)
    criterion = np.where(np.isin(values, settings.grid), criterion, np.inf)
    tied = criterion <= criterion.min(axis=1, keepdims=True) + 10.0**-_DECIMALS
    best = np.argmin(np.where(tied, np.abs(np.log(values)).round(_DECIMALS), np.inf), axis=1)

    # 4. Shift the intercept in the samples that miss their target.
    fnr = path_fnr[np.arange(len(best)), best]
    shift = np.zeros(len(best))
    off = np.flatnonzero(fnr != phi)
    if settings.calibrate and off.size and not settings.waives_floor:
        scores = np.array([held_out[best[sample]].scores[sample] for sample in off])
        chosen = HeldOutScores(scores, held_out[0].counts[off])
        shift[off] = chosen.shift_to(phi[off])
        fnr[off] = chosen.fnr(shift[off])
    if path[0].intercept_shift is not None:  # such a method has no grid and no target rate
        shift = path[0].intercept_shift
        fnr = held_out[0].fnr(shift) if held_out else fnr
    return Choice(path, best, phi, shift, fnr, path_fnr)


def reachable_grid(choice: Choice, settings: Settings, sample: Sample) -> tuple[float, ...]:
    """Return the part of the grid that a resample could choose, given the observed `choice`."""
    if not settings.uses_phi or sample.clusters is not None:  # clustering may add any variance
        return settings.grid
    rates = choice.path_fnr[0]
    distance = np.abs(rates - choice.phi[0])
    n_positives = (sample.validation or sample).effective_sizes[0]
    std_error = np.sqrt(np.maximum(rates, choice.phi[0]) / n_positives)
    near = np.array(settings.path)[distance <= distance[choice.best[0]] + _OUT_OF_REACH * std_error]
    return tuple(k for k in settings.grid if k in near)


def target_fnr(settings: Settings, rate_at_one: Array) -> Array:
    """Return (samples,): the model's target false-negative rate, given its rate at k = 1."""
    if settings.gated:
        reduced = _GATED_SHARE * rate_at_one
        if settings.phi is None:
            return np.maximum(reduced, _MIN_GATED_RATE * settings.floor_scale)
        least, most = _GATED_SHARES_OF_PHI
        return np.clip(reduced, least * settings.phi, most * settings.phi)
    if settings.phi is None:
        return np.maximum(rate_at_one, settings.lowest_phi)
    return np.full(len(rate_at_one), settings.phi)


def _cannot_be_beaten(candidate: PathFit[Any], settings: Settings) -> bool:
    """Return whether the candidate would win any tie, and is on target in every sample."""
    if candidate.held_out is None or settings.uses_risk or not candidate.converged.all():
        return False
    nearest_one = settings.path[np.argmin(np.abs(np.log(settings.path)))]
    if candidate.k != nearest_one or nearest_one not in settings.grid:
        return False
    rate = candidate.held_out.fnr()
    return settings.keeps_k_at_one or bool((rate == target_fnr(settings, rate)).all())
