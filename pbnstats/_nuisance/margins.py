"""Set up `pbn` with known margins: rake the negatives, or explain why that is infeasible.

Where the margins cannot be met in part of a range of the prior or ρ, the data rule that part out,
and the range is cut short.
"""

from __future__ import annotations

import bisect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from .._frame.dataset import unweighted_table
from .._frame.margins import MarginTable, margin_columns, margin_table
from .._frame.model_frame import ModelFrame
from .._frame.reference import ReferenceRows, is_reference
from .._frame.sample import OTHER, POSITIVE, Array, shares
from .._inference.units import by_unit, covariance
from .._methods.margins import MarginsPbN
from .._methods.pbn import PbN
from .._methods.ranges import Point, Range, Ranges
from .._utils.options import quoted_list
from .raking import Margin, Raking, RakingSummary, ReferenceNoise

#: The multiples of ρ that are tried in its place, from the highest.
_RHO_FACTORS = np.geomspace(0.99, 1e-3, 256)
#: The digits in which a range is given, unless it takes more to show that a value lies outside.
_DIGITS = range(4, 16)
#: The arguments that concern σ̃, each with its default.
_SIGMA_DEFAULTS = {"k": None, "sigma": "auto", "bandwidth": "normal_reference"}
#: A share of unseen negatives under this is zero but for rounding.
_MIN_UNSEEN = 1e-9
#: With no ρ given, the intervals allow for up to this share of the negatives being observable. As
#: the share nears 1, too few unobserved negatives are left to meet the margins.
MOST_SEEN = 0.75
#: The limit of the values that meet the margins is found among this many. At the limit a single row
#: can carry the weights, so a range goes only this share of the way there.
_LIMIT_STEPS = 256
_SHORT_OF_LIMIT = 0.95
#: A ρ at which the weights are too uneven for standard errors is multiplied by this, up to so
#: many times.
_RETREAT = 0.8
_MAX_RETREATS = 12


class InfeasibleMargins(ValueError):
    """No weights on the negatives give the known margins, at this prior and ρ."""


def require_met(raking: Raking, margins: Sequence[Margin], noise: ReferenceNoise | None) -> None:
    """Raise `InfeasibleMargins`, with the cause and a remedy, if raking cannot meet the margins."""
    if raking.is_met:
        return
    infeasible, others = _conflict(raking, margins)
    margin = margins[infeasible]
    known, low, high = _format_distinct(
        raking.known[infeasible], *_feasible_range(raking, infeasible, others)
    )
    span = f"only {low}" if low == high else f"only from {low} to {high}"
    beside = ""
    if others:
        variables = dict.fromkeys(margins[j].variable for j in others)
        beside = f" together with the other margins of {quoted_list(variables)}"
    remedy = "Check the value and the prior. A share must be a proportion, not a percentage"
    negatives = raking.values[raking.observed.role == OTHER, infeasible]
    if margin.level is not None and not negatives.any():
        remedy = "No negative has that level, so merge it with another, or leave it out"
    elif others:
        remedy = "Check the values and the prior, or leave a margin out"
    if noise is not None:
        remedy = (
            f"The reference sample, of {noise.description}, may be off by chance or be of another "
            "population. Check its units and the prior, merge rare levels, or leave a column out"
        )
    stated = f"given as {known}" if noise is None else f"estimated as {known}"
    raise InfeasibleMargins(
        f"The margins cannot be met: {margin.in_words} is {stated}, but{beside}, "
        f"reweighting the negatives can give {span}, at a prior of {raking.prior:.4g}. {remedy}."
        f"{_rho_advice(raking)}".replace("but, ", "but ")
    )


def _is_met(raking: Raking, columns: Sequence[int]) -> bool:
    return _restricted(raking, columns).is_met


def _restricted(raking: Raking, columns: Sequence[int]) -> Raking:
    """Return the raking to some of the margins."""
    at = list(columns)
    return Raking(raking.values[:, at], raking.known[at], raking.observed, raking.prior, raking.rho)


def _conflict(raking: Raking, margins: Sequence[Margin]) -> tuple[int, list[int]]:
    """Return an infeasible margin, and any other margins that it conflicts with."""
    columns = range(len(margins))
    alone = [j for j in columns if not _is_met(raking, [j])]
    if alone:  # a level that no negative has is a cause, and the other levels only follow from it
        negatives = raking.values[raking.observed.role == OTHER]
        return min(alone, key=lambda j: negatives[:, j].any()), []
    infeasible = bisect.bisect(
        columns[:-1], False, key=lambda j: not _is_met(raking, columns[: j + 1])
    )
    others = list(columns[:infeasible])
    for variable in dict.fromkeys(margins[j].variable for j in others):
        fewer = [j for j in others if margins[j].variable != variable]
        if not _is_met(raking, [*fewer, infeasible]):
            others = fewer
    return infeasible, others


def _feasible_range(raking: Raking, column: int, others: list[int]) -> tuple[float, float]:
    """Return the least and greatest value that a margin can have while the `others` are met."""
    observed = raking.observed
    is_negative = observed.role == OTHER
    observed_shares = (
        raking.prior * observed.share(POSITIVE)[0] + raking.rho * observed.share(OTHER)[0]
    )
    own = raking.values[is_negative, column]
    ends = np.array([own.min(), own.max()])
    if others:
        unseen = _restricted(raking, others).kept(observed)[0, is_negative]
        ends = _extreme_means(own, raking.values[is_negative][:, others], unseen)
    low, high = observed_shares @ raking.values[:, column] + raking.unseen_share * ends
    return low, high


def _extreme_means(own: Array, others: Array, weights: Array) -> Array:
    """Return the extreme means of `own` under which `others` keep their means under `weights`."""
    from scipy.optimize import linprog

    table = np.column_stack([own, others])
    mean = weights @ table
    unit = np.where(np.ptp(table, axis=0) > 0, np.ptp(table, axis=0), 1)
    rows = np.unique((table - mean) / unit, axis=0)
    held = np.vstack([np.ones(len(rows)), rows[:, 1:].T])
    totals = np.arange(len(held)) == 0
    deviations = [side * linprog(side * rows[:, 0], A_eq=held, b_eq=totals).fun for side in (1, -1)]
    return mean[0] + unit[0] * np.array(deviations)


def _format_distinct(known: float, low: float, high: float) -> list[str]:
    """Format a known value and its range, with enough digits to tell the value from both ends."""
    for digits in _DIGITS:
        texts = [f"{float(f'{value:.{digits}g}'):.15g}" for value in (known, low, high)]
        if texts[0] not in texts[1:]:
            break
    return [f"{known:.15g}" if len(f"{known:.15g}") < 12 else texts[0], *texts[1:]]


def _rho_advice(raking: Raking) -> str:
    """Return advice on ρ. A lower ρ leaves more to reweight, so bisection finds its limit."""
    if not raking.rho:
        return ""
    tried = raking.rho * _RHO_FACTORS
    first = bisect.bisect(tried, False, key=lambda rho: raking.at(raking.prior, rho).is_met)
    if first == len(tried):
        return f" Lowering rho = {raking.rho:.3g} would not be enough."
    unit = 10.0 ** (math.floor(math.log10(tried[first])) - 1)
    return (
        f" Or rho = {raking.rho:.3g} is too high: the margins can be met up to "
        f"rho={math.floor(tried[first] / unit) * unit:.2g}, and a much lower rho gives more even "
        "weights."
    )


def feasible_ranges(
    method: MarginsPbN, prior: Range, rho: Range, is_usable: Callable[[Point], bool]
) -> Ranges:
    """Return the ranges, without the values that the rows rule out by not meeting the margins.

    The highest ρ is lowered further, if that makes the fit at it `is_usable`.
    """
    raking = method.raking
    assert raking is not None
    most_seen = MOST_SEEN if method.given_rho is None else 1.0

    def cap(prior: float) -> float:
        return min(rho.high, most_seen * (1 - prior))

    @cache
    def highest_rho(prior: float) -> float:
        highest = _farthest(partial(_is_met_at, raking, prior), rho.low, cap(prior))
        lower = (highest * _RETREAT**step for step in range(_MAX_RETREATS))
        return next((each for each in lower if is_usable(Point(prior, each))), highest)

    # The values that can be met form a convex set, which is widest at the lowest ρ.
    low, high = (
        _farthest(lambda each: _is_met_at(raking, each, rho.low), prior.value, end)
        for end in prior[:2]
    )
    prior = prior._replace(low=low, high=high)
    rho = rho._replace(high=max(rho.value, *map(highest_rho, prior)))
    ranges = Ranges.of(prior, rho)
    points = [Point(p, r and min(r, highest_rho(p))) for p, r in ranges.points]
    if prior.ends and any(highest_rho(each) < cap(each) for each in prior):
        points.append(Point(prior.value, highest_rho(prior.value)))  # the set is no rectangle
    return replace(ranges, points=tuple(dict.fromkeys(points)))


def _is_met_at(raking: Raking, prior: float, rho: float) -> bool:
    return 1 - prior - rho >= _MIN_UNSEEN and raking.at(prior, rho).is_met


def _farthest(is_met: Callable[[float], bool], start: float, end: float) -> float:
    """Return `end` if it meets the margins, or else a value that is just short of the limit."""
    if end == start or is_met(end):
        return end
    tried = np.linspace(start, end, _LIMIT_STEPS + 1)
    limit = tried[bisect.bisect(tried, False, lo=1, key=lambda each: not is_met(each)) - 1]
    return float(start + _SHORT_OF_LIMIT * (limit - start))


def check_arguments(arguments: dict[str, Any]) -> None:
    """Refuse the arguments of `pbn` that have no effect with margins, or that contradict them."""
    for name, default in _SIGMA_DEFAULTS.items():
        value = arguments[name]
        if not (isinstance(value, str | None) and value == default):
            raise ValueError(
                f"{name} has no effect with margins, which alone set the negatives' weights. Leave "
                "it out."
            )
    if arguments["unseen"] == "anywhere":
        raise ValueError(
            "margins assumes that every kind of negative was sampled, and unseen='anywhere' "
            "assumes that some were not. Leave one of the two out."
        )
    if arguments["phi"] is None and arguments["confidence"] is not None:
        raise ValueError("With margins there is no default phi to guarantee. Give phi.")
    if arguments["phi"] is not None and not arguments["calibrate"]:
        raise ValueError(
            "With margins, phi only moves the intercept, which calibrate=False forbids. Leave one "
            "of the two out."
        )


def reweighted(
    unraked: PbN, frame: ModelFrame, arguments: Mapping[str, Any], within: Range | None
) -> tuple[ModelFrame, MarginsPbN]:
    """Return the frame with any reference sample, and the method that rakes it to the margins.

    The margins are among the fit's `arguments`. The method has `unraked`'s prior and ρ (or 0).
    If that ρ is too high but is `within` a range, the fit is in the middle of the feasible part.
    """
    sample = frame.sample
    observed = sample.counts()
    prior = unraked.prior
    rho = unraked.given_rho or 0.0
    assert isinstance(prior, float)
    if 1 - prior - rho < _MIN_UNSEEN:
        raise InfeasibleMargins(
            "The margins cannot be met: at rho = 1 - prior no negatives are unobserved, so there "
            "is nothing to reweight. rho is the share of the population in the pool that the "
            "negatives were drawn from. If you do not know it, leave it out."
        )
    margins, noise = arguments["margins"], None
    if is_reference(margins):
        frame, table, noise = _from_reference(frame, arguments, prior)
    else:
        found = margin_columns(margins, frame.data, frame.encoder.layout)
        table = margin_table(margins, {k: v.iloc[frame.positions] for k, v in found.items()})
    raking = Raking(table.values, table.known, observed, prior, rho)
    if within is not None and within.ends and not raking.is_met:
        require_met(raking.at(prior, within.low), table.margins, noise)
        rho = (within.low + _farthest(partial(_is_met_at, raking, prior), within.low, rho)) / 2
        raking = raking.at(prior, rho)
    require_met(raking, table.margins, noise)
    outcome = RakingSummary.of(raking, table.margins, sample.freq_weights)
    if not raking.rank:
        raise ValueError(
            f"All the negatives have the same value of {quoted_list(outcome.variables)}, so those "
            "margins have no effect. Give others, or leave margins out."
        )
    return frame, MarginsPbN(
        prior=prior,
        assumed_rho=rho,
        given_rho=None if unraked.given_rho is None else rho,
        raking_summary=outcome,
        raking=raking,
        reference=noise,
    )


def _from_reference(
    frame: ModelFrame, arguments: Mapping[str, Any], prior: float
) -> tuple[ModelFrame, MarginTable, ReferenceNoise]:
    """Return the frame with its reference sample, the margins from that, and their noise."""
    sample = frame.sample
    rows = ReferenceRows.read(arguments, frame.data, frame.encoder.terms, frame.encoder.layout)
    observed = sample.counts()
    population = prior * observed.share(POSITIVE)[0] + (1 - prior) * observed.share(OTHER)[0]
    table, reference, description, notes = rows.margins(frame.positions, sample, population)
    if sample.sampling_weights is not None and reference.sampling_weights is None:
        notes += (unweighted_table("margins"),)

    assert reference.strata is not None
    each = shares(reference.total_weights) / reference.freq_weights
    deviations = (reference.x - table.known).T
    influences = np.column_stack([by_unit(reference, each * column) for column in deviations])
    inflated = reference.strata.variance_inflation * covariance(reference, influences)
    frame = replace(frame, sample=replace(sample, reference=reference), notes=frame.notes + notes)
    return frame, table, ReferenceNoise(description, inflated)
