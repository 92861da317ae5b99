"""A user's classifier as the only member of a panel."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from ..._diagnostics.note import (
    Note,
)
from ..._frame.sample import Array
from ..._io.record import Record
from ..features import Features
from ..scikit import introspection
from ..scikit.fitting import fit_clone, log_odds, with_convergence
from .scorer import CalibratedModel
from .unique_rows import UniqueRows

#: Beyond about this, log-odds are drawn in, lest probabilities of 0 and 1 alone set the link.
_WIDE = 3.0

NOT_CONVERGED = Note(
    "classifier-not-converged",
    "The classifier warned that it had not converged. Raise its max_iter.",
)


@dataclass(frozen=True)
class Alone:
    """A clone, fitted without class weights: the link sets the level, so any classifier will do."""

    model: Any
    converged: bool

    @classmethod
    def fit(cls, model: Any, seed: int, x: Any, unique_rows: UniqueRows, chosen: Array) -> Self:
        # The rows come sorted by value, and a classifier's own inner folds may not shuffle them.
        chosen = np.random.default_rng(seed).permutation(chosen)
        mass, positive = unique_rows.mass[chosen], unique_rows.positive[chosen]
        rows, times = x[unique_rows.row[chosen]], unique_rows.times[chosen]
        fit = partial(fit_clone, model, rows, mass * positive, mass * ~positive, seed, times)
        return cls(*with_convergence(fit))

    def __call__(self, x: Any) -> Array:
        return _WIDE * np.arcsinh(log_odds(self.model, x)[:, None] / _WIDE)


class CalibratedClassifierModel(CalibratedModel):
    noun = "A scikit-learn model"

    @property
    def module(self) -> list[Any]:
        return [panel.model for panel in self.panels if isinstance(panel, Alone)]

    @property
    def converged(self) -> bool:
        return all(panel.converged for panel in self.panels if isinstance(panel, Alone))

    def notes(self) -> Iterator[Note]:
        if not self.converged:
            yield NOT_CONVERGED
        yield from super().notes()

    def describe(self, features: Features) -> str:
        return f"{introspection.name_of(self.module[0])}, in {len(self.panels)} folds"

    def record(self) -> Record:
        raise ValueError(
            "A file cannot hold your own classifier, which is code. Pickle the result, or use "
            "model='ensemble'."
        )
