"""The novelty gate, which rejects rows that look like no positive, in whatever direction.

Its score is a guide to how firmly a row is accepted, and is not a calibrated log-odds. The gate is
not bootstrapped.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from .._frame.sample import OTHER, POSITIVE, Array, Sample
from .._io.record import Record
from .._learners.novelty import Novelty, spread_floor
from .._learners.settings import Settings
from .._model_selection.duplicates import DuplicateGroups
from .._model_selection.folds import CrossFitResult, Splitter, cross_fit
from .._model_selection.ordering import systematic_sample, weighted_subsample
from .._model_selection.out_of_fold import HeldOutScores

#: The most reference positives, and the most held-out scores that are used to set the threshold.
MAX_REFERENCE = 2000
_MAX_SCORED = 20_000
_FOLDS = 10
#: If no φ is given: the candidate shares of the positives for the gate to reject.
_REJECTION_RATES = np.linspace(0.05, 0.15, 21)
_MAX_PHI = 0.99
#: The gate's scale is estimated from this most novel share of the positives, and has this floor.
_TAIL = 0.2
_MIN_SCALE = 0.02


class GateInputs(NamedTuple):
    """The input variables, as (rows, variables) with factors as level numbers."""

    training: Array
    validation: Array | None
    #: The positions of the gate's variables, and the number of levels of each; 0 if numeric.
    variables: Array
    levels: Array


@dataclass(frozen=True)
class Gate:
    """A novelty gate, whose score is `shift` - novelty / `scale`."""

    #: The positions of the input variables that the gate uses.
    variables: Array
    novelty: Novelty
    scale: float
    shift: float
    phi: float
    #: Out-of-sample false-negative rates: of the model alone, and of the model with the gate.
    boundary_fnr: float
    fnr: float
    #: The positives' final out-of-sample scores, which `DecisionRule` takes over; not saved.
    held_out: HeldOutScores | None = None

    def __call__(self, inputs: Array) -> Array:
        """Return (rows,): log-odds of being positive, which are 0 at the threshold."""
        return self.shift - self.novelty(inputs[:, self.variables]) / self.scale

    @classmethod
    def fit(
        cls,
        sample: Sample,
        inputs: GateInputs,
        boundary: HeldOutScores,
        prior: float,
        settings: Settings,
    ) -> Self:
        """Fit the gate so that, with the model, it rejects a share φ of the positives.

        `boundary` holds the model's out-of-sample scores of the positives.
        """
        phi = settings.phi
        rows = inputs.training[:, inputs.variables]
        min_std = spread_floor(inputs.training, sample.total_weights)[inputs.variables]

        # 1. Choose the reference positives, counting duplicate rows once.
        duplicates = None
        if inputs.validation is None:
            duplicates = DuplicateGroups.find(sample, rows, inputs.levels, roles=[POSITIVE])
        weights = sample.freq_weights if duplicates is None else duplicates.unique_weights
        chosen = weighted_subsample(
            rows, weights * sample.positive, sample.sampling_weights, MAX_REFERENCE
        )
        reference = inputs.training[chosen][:, inputs.variables]
        novelty = Novelty.fit(reference, inputs.levels, min_std)

        # 2. Find the out-of-sample novelty of the positives that the model has scored.
        assert boundary.rows is not None
        scored = np.arange(len(boundary.rows))
        row_weights = boundary.counts[0]
        if len(scored) > _MAX_SCORED:
            scored = systematic_sample(
                boundary.scores.T, _scale_up(row_weights, _MAX_SCORED), _MAX_SCORED
            )
            row_weights = np.ones(_MAX_SCORED)
        wanted = boundary.rows[scored]
        if inputs.validation is not None:
            values = novelty(inputs.validation[wanted][:, inputs.variables])
        else:
            fit = partial(Novelty.fit, levels=inputs.levels, floor=min_std)
            splitter = Splitter.of(sample, rows, duplicates)
            found = _out_of_fold_novelty(fit, splitter, chosen, wanted)
            values, scored, row_weights = (
                found.scores,
                scored[found.rows],
                row_weights[found.rows] * found.shares,
            )

        # 3. Turn novelty into log-odds. Positives that the model rejects go below all others.
        if duplicates is None:
            scale = _tail_scale(values, row_weights)
        else:  # so that the tail is the same whether duplicates are rows or frequency weights
            distinct, which = np.unique(values, return_inverse=True)
            scale = _tail_scale(distinct, np.bincount(which, row_weights))
        log_odds = -values / scale
        missed = boundary.scores[0, scored] < 0
        boundary_fnr = float(np.average(missed, weights=row_weights))
        joint = HeldOutScores(
            np.where(missed, log_odds.min() - 1, log_odds)[None], row_weights[None]
        )

        # 4. Set the threshold.
        if phi is None:
            # The observed negatives stand in for unseen ones, assumed to be equally novel.
            other_weights = _scale_up(sample.total_weights * ~sample.positive, sample.sizes[OTHER])
            negatives = systematic_sample(
                rows, other_weights, min(sample.sizes[OTHER], MAX_REFERENCE)
            )
            phis = np.minimum(boundary_fnr + _REJECTION_RATES * settings.floor_scale, _MAX_PHI)
            phi = _least_error_phi(joint, -novelty(rows[negatives]) / scale, phis, prior)
        shift = float(joint.shift_to(np.array([phi]))[0])
        fnr = float(np.average(missed | (log_odds + shift < 0), weights=row_weights))
        final = HeldOutScores(
            np.minimum(boundary.scores[:, scored], log_odds + shift), row_weights[None]
        )
        rates = phi, boundary_fnr, fnr
        return cls(inputs.variables, novelty, scale, shift, *rates, final)

    @property
    def rows_kept(self) -> str:
        """A description of the training rows that the gate stores."""
        return f"the novelty gate's {len(self.novelty.reference):,} reference positives"

    def record(self) -> Record:
        return Record(
            "gate",
            variables=self.variables,
            **self.novelty.fields(),
            scale=self.scale,
            shift=self.shift,
            phi=self.phi,
            boundary_fnr=self.boundary_fnr,
            fnr=self.fnr,
        )

    @classmethod
    def from_record(cls, record: Record, n_variables: int) -> Self:
        variables = record.positions("variables", n_variables)
        return cls(
            variables=variables,
            novelty=Novelty.from_fields(record, len(variables)),
            scale=record.number("scale"),
            shift=record.number("shift"),
            phi=record.number("phi"),
            boundary_fnr=record.number("boundary_fnr"),
            fnr=record.number("fnr"),
        )


def _out_of_fold_novelty(
    fit: Callable[[Array], Novelty], splitter: Splitter, reference: Array, wanted: Array
) -> CrossFitResult:
    """Score the `wanted` rows against those `reference` rows that lie in other folds."""
    rows = splitter.inputs
    _, first, counts = np.unique(reference, return_index=True, return_counts=True)
    distinct, counts = reference[np.sort(first)], counts[np.argsort(first)]

    def fit_and_score(fold: Array, held: Array) -> tuple[None, Array]:
        if not held.size:
            return None, np.empty(0)
        rest = np.repeat(distinct, np.round(counts * (1 - fold[distinct])).astype(int))
        return None, fit(rows[rest if rest.size else reference])(rows[held])

    return cross_fit(fit_and_score, splitter.folds(_FOLDS), wanted)


def _scale_up(weights: Array, total: int) -> Array:
    """Scale up weights whose sum is under `total`, so that `total` observations can be drawn."""
    return weights * max(total / weights.sum(), 1)


def _tail_scale(values: Array, weights: Array) -> float:
    """Return the mean excess novelty of the most novel positives.

    If the tail is exponential, the log-odds against a uniform background fall by 1 for each such
    increase in novelty.
    """
    order = np.argsort(-values)
    tail = order[: 1 + np.searchsorted(np.cumsum(weights[order]), _TAIL * weights.sum())]
    excess = np.average(values[tail], weights=weights[tail]) - values[tail[-1]]
    return float(max(excess, _MIN_SCALE))


def _least_error_phi(joint: HeldOutScores, negatives: Array, phis: Array, prior: float) -> float:
    """Return the φ with the lowest misclassification rate, given the negatives' log-odds."""
    passed = [np.mean(negatives + joint.shift_to(np.array([phi])) >= 0) for phi in phis]
    return float(phis[np.argmin(prior * phis + (1 - prior) * np.array(passed))])
