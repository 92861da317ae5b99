"""Known negatives that a model does not learn from, as a check on its fit."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

from .._diagnostics.note import (
    Note,
)
from .._frame.model_frame import Encoder
from .._frame.sample import Array
from .._frame.sampling_design import own_values, read_counts, read_sampling_weights
from .fit import Fit


@dataclass(frozen=True)
class KnownNegatives:
    """They stay out of the model frame, so that they move no knot, level, scale or resample."""

    #: Of the rows that can be scored: (rows, variables), and as in `Sample`.
    inputs: Array
    weights: Array
    mass: Array
    n_dropped: int

    @classmethod
    def read(cls, encoder: Encoder, negatives: Any, weights: Any, sampling_weights: Any) -> Self:
        """Read them as new rows. They have either kind of weights if they have its column."""
        table = encoder.as_rows(negatives, "negatives")
        _, complete, inputs = encoder.read(negatives, "negatives", unseen={})
        counts = read_counts(own_values(table, "weights", weights), len(table))[complete]
        given = own_values(table, "sampling_weights", sampling_weights)
        mass = (
            counts if given is None else counts * read_sampling_weights(given).to_numpy()[complete]
        )
        used = mass > 0
        if not used.any():
            raise ValueError(
                "negatives has no row that is complete and has only levels that data has. Supply "
                "some, or leave it out."
            )
        return cls(inputs[used], counts[used], mass[used], len(table) - int(used.sum()))

    def noted_in(self, fit: Fit) -> Fit:
        """Return the fit with a note on the share of them that it calls positive."""
        called = fit.scores(self.inputs).min(axis=0) >= 0
        share = self.mass @ called / self.mass.sum()
        total = self.weights.sum()
        dropped = ""
        if self.n_dropped:
            dropped = f" (without {self.n_dropped} that have a missing value or a new level)"
        note = Note(
            "known-negatives",
            f"The {total:.0f} known negatives{dropped} may be biased, so they stay out of the "
            "likelihood and do not change this fit. As a check, before any threshold it calls "
            f"{share:.1%} of them positive. model='ensemble' learns from them.",
        )
        return replace(fit, tally=replace(fit.tally, notes=(*fit.tally.notes, note)))
