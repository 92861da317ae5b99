"""The novelty gate, which rejects rows that look like no positive, in whatever direction."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._core.order import evenly_spaced
from .._core.sample import Array, Sample, moments
from .._learners.heldout import HeldOut
from .novelty import Novelty

#: The most positives that a row is compared with, and the most rows that set the threshold.
REFERENCE, _SCORED = 2000, 20_000
_FOLDS = 10
#: With no φ given, the shares of the positives that the gate may be allowed to reject.
SHARES = np.linspace(0.05, 0.15, 21)


@dataclass(frozen=True)
class Gate:
    """`variables` are the input variables that it looks at."""

    variables: Array
    novelty: Novelty
    #: The margin is `shift` less the novelty over `scale`.
    scale: float
    shift: float
    phi: float
    #: Out of sample: the share of positives that the boundary rejects, and that either does.
    boundary_fnr: float
    fnr: float

    def margin(self, coded: Array) -> Array:
        """Return log-odds of being positive, which are 0 at the threshold."""
        return self.shift - self.novelty(coded[:, self.variables]) / self.scale


def learn_gate(
    sample: Sample,
    coded: tuple[Array, Array | None],
    variables: Array,
    levels: Array,
    held: HeldOut,
    prior: float,
    phi: float | None,
) -> Gate:
    """Set the gate so that it and the boundary together reject `phi` of the positives.

    `coded` holds the input variables of the sample and of any validation rows, and `held` the
    boundary's out-of-sample scores.
    """
    rows, validation = coded
    floor = 0.05 * moments(rows, sample.weights)[1][variables]

    def some(group: Array, size: int) -> Array:
        return evenly_spaced(sample.x, sample.weights * group, size)

    chosen = some(sample.positive, REFERENCE)
    reference = rows[chosen][:, variables]
    novelty = Novelty.learn(reference, levels, floor)

    assert held.rows is not None
    at, counts = np.arange(len(held.rows)), held.counts[0]
    if len(at) > _SCORED:
        at, counts = evenly_spaced(held.scores.T, counts, _SCORED), np.ones(_SCORED)
    if validation is not None:
        values = novelty(validation[held.rows[at]][:, variables])
    else:
        values = _out_of_sample(novelty, rows, variables, chosen, held.rows[at], floor)
    # If the positives thin out exponentially, the log-odds against a flat background fall so.
    order = np.argsort(-values)
    tail = order[: 1 + np.searchsorted(np.cumsum(counts[order]), 0.2 * counts.sum())]
    scale = max(np.average(values[tail], weights=counts[tail]) - values[tail[-1]], 0.02)

    margin, missed = -values / scale, held.scores[0, at] < 0
    joint = HeldOut(np.where(missed, margin.min() - 1, margin)[None], counts[None])
    boundary_fnr = float(np.average(missed, weights=counts))
    if phi is None:
        # The observed negatives stand in for unseen ones, as far off but in other directions.
        proxies = -novelty(rows[some(~sample.positive, REFERENCE)][:, variables]) / scale
        options = np.minimum(boundary_fnr + SHARES, 0.99)
        passed = [np.mean(proxies + joint.shift_to(np.array([rate])) >= 0) for rate in options]
        phi = float(options[np.argmin(prior * options + (1 - prior) * np.array(passed))])
    shift = float(joint.shift_to(np.array([phi]))[0])
    fnr = float(np.average(missed | (margin + shift < 0), weights=counts))
    return Gate(variables, novelty, float(scale), shift, phi, boundary_fnr, fnr)


def _out_of_sample(
    novelty: Novelty, rows: Array, variables: Array, chosen: Array, wanted: Array, floor: Array
) -> Array:
    """Return the novelty of the `wanted` rows, cross-fitted if they are among those `chosen`."""
    reference, crossed = rows[chosen][:, variables], np.empty(len(chosen))
    folds = np.random.RandomState(0).permutation(len(chosen)) % _FOLDS
    for fold in np.unique(folds):
        rest = Novelty.learn(reference[folds != fold], novelty.space.levels, floor)
        crossed[folds == fold] = rest(reference[folds == fold])
    by_row = np.full(len(rows), np.nan)
    by_row[chosen] = crossed
    fresh = wanted[np.isnan(by_row[wanted])]
    by_row[fresh] = novelty(rows[fresh][:, variables])
    return by_row[wanted]
