"""A threshold that the user sets after the fit. It changes the classes, but not the scores."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from .._diagnostics.note import Note, note_fields, read_notes
from .._frame.sample import Array, shares
from .._io.record import Record
from .._model_selection.out_of_fold import TIED
from .._optimize.losses import Loss

#: The arguments of `with_threshold`, and the summary's phrase for each.
WAYS = {
    "probability": "given",
    "cost_ratio": "a missed positive costs {:g} false alarms",
    "recall": "for a recall of {:g} out of sample",
    "share": "to flag {:g} of the population",
}
#: Every loss gives the probabilities 0 and 1 within this score of zero.
_MAX_SCORE = 800.0
_BISECTION_STEPS = 100
#: Shares that are closer than this differ only by rounding.
_SAME_SHARE = 1e-10


@dataclass(frozen=True)
class Threshold:
    """A threshold that was requested by ``with_threshold(**{way: value})``."""

    way: str
    value: float
    #: The lowest final score that is classified as positive.
    cut: float
    #: The out-of-sample false-negative rate, NaN if unknown; and how it was measured, in words.
    fnr: float
    measured: str
    notes: tuple[Note, ...]

    def describe(self, loss: Loss) -> str:
        probability = float(loss.probability(np.array(self.cut)))
        is_informative = 0 < float(f"{probability:.4g}") < 1
        position = f"probability {probability:.4g}" if is_informative else f"score {self.cut:.4g}"
        return f"{position} ({WAYS[self.way].format(self.value)})"

    def record(self) -> Record:
        return Record(
            "threshold",
            way=self.way,
            value=self.value,
            cut=self.cut,
            fnr=self.fnr,
            measured=self.measured,
            **note_fields(self.notes),
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        record.require(record.text("way") in WAYS, "way", "is unknown")
        return cls(
            way=record.text("way"),
            value=record.number("value"),
            cut=record.number("cut"),
            fnr=record.number("fnr", finite=False),
            measured=record.text("measured"),
            notes=read_notes(record),
        )


class Cut(NamedTuple):
    """A cut-off on the score, and the weighted share of rows at or above it."""

    score: float
    share: float


def asked_probability(way: str, value: float) -> float | None:
    """Return the probability that a request puts the threshold at; None if the rows decide it."""
    return {"probability": value, "cost_ratio": 1 / (1 + value)}.get(way)


def at_probability(loss: Loss, probability: float) -> float:
    """Return the lowest score whose probability is at least `probability`.

    Bisection ensures that a row with exactly that probability is classified as positive, which
    inverting the link function would not, because of rounding.
    """
    low, high = -_MAX_SCORE, _MAX_SCORE
    for _ in range(_BISECTION_STEPS):
        middle = (low + high) / 2
        if loss.probability(np.array(middle)) >= probability:
            high = middle
        else:
            low = middle
    return high


def cut_at_least(scores: Array, weights: Array, share: float) -> Cut:
    """Return the highest cut with at least `share` of the weight at or above it."""
    cuts, reached = _candidate_cuts(scores, weights)
    at = np.argmax(reached >= share - _SAME_SHARE)
    return Cut(float(cuts[at]), float(reached[at]))


def cut_nearest(scores: Array, weights: Array, share: float) -> Cut:
    """Return the cut whose share of the weight is nearest `share`, among shares above 0."""
    cuts, reached = _candidate_cuts(scores, weights)
    at = np.argmin(np.abs(reached - share))
    return Cut(float(cuts[at]), float(reached[at]))


def _candidate_cuts(scores: Array, weights: Array) -> tuple[Array, Array]:
    """Return the possible cuts in decreasing order, and the share of the weight above each.

    The cuts lie midway between untied scores, and just under the lowest score.
    """
    scores, weights = scores[weights > 0], weights[weights > 0]
    order = np.argsort(-scores)
    above = scores[order].clip(-1 / TIED, 1 / TIED)
    below = np.append(above[1:], above[-1] - 2 * TIED)
    apart = above - below >= TIED
    return ((above + below) / 2)[apart], np.cumsum(shares(weights[order]))[apart]
