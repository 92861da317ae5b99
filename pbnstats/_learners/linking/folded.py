"""Classifiers of P against the rest, fitted without each fold in turn."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, Self, TypeAlias

import numpy as np

from ..._frame.sample import OTHER, POSITIVE, Array, Sample
from ..._model_selection.duplicates import Kin
from ..._nuisance.best_bin import EstimatedPrior, inflations
from ..._optimize.matrix import slices
from ..._utils.progress import run_all, watched
from .link import Link
from .places import Keys, Places

#: Rows that are scored at once.
_BLOCK = 20_000


class Panel(Protocol):
    """The members that were fitted without one fold."""

    def __call__(self, x: Any) -> Array:
        """Return (rows, members): scores that rise with the chance of being a labelled positive."""


#: Fits a panel to the sample's fitted columns, at the places with these numbers.
Train: TypeAlias = Callable[[Any, Places, Array], Panel]


@dataclass(frozen=True)
class Folded:
    """The panels, and what they say of the rows that they did not see. No prior has entered yet."""

    #: As in `EstimatedPrior`.
    inflation: tuple[float, float]
    keys: Keys
    places: Places
    panels: tuple[Panel, ...]
    #: (places, members)
    scores: Array
    #: The members at their usual weights.
    usual: Link

    @classmethod
    def learn(
        cls,
        sample: Sample,
        kin: Kin | None,
        train: Train,
        usual: Sequence[float],
        halved_up_to: int,
        n_jobs: int | None,
        progress: bool | None,
    ) -> Self:
        """Any known negatives are among the rest, and so train the members."""
        keys = Keys.learn(sample)
        places = Places.deal(sample, kin, keys, halved_up_to)
        panels = []
        scores = np.empty((len(places.row), len(usual)))
        work = partial(_without, train, sample.x, places)
        folds = np.unique(places.fold).tolist()
        for fold, (panel, held) in run_all(work, folds, n_jobs, "Folds", progress):
            panels.append(panel)
            scores[places.fold == fold] = held
        times = places.mass_in(POSITIVE) + places.mass_in(OTHER)
        mean = Link.usual(scores, times, np.array(usual))
        return cls(inflations(sample, kin), keys, places, tuple(panels), scores, mean)

    def link(self, prior: float, single: bool) -> tuple[Link, float]:
        """Return `Link.fitted`. Copies count for less, since they tell no more than one row."""
        positives, unlabeled = map(self.places.mass_in, (POSITIVE, OTHER))
        worth = 1 / max(self.inflation)
        return self.usual.fitted(self.scores, worth * positives, worth * unlabeled, prior, single)

    def estimated_prior(self, single: bool) -> EstimatedPrior:
        """Return the best-bin estimate on the members' mean score."""
        row, place, share = self.places.parts
        used = self.places.group[place] <= OTHER
        scores = self.usual(self.scores)[place[used]]
        positive = self.places.positive[place[used]]
        return EstimatedPrior.of(scores, row[used], share[used], positive, single, self.inflation)


def _without(train: Train, x: Any, places: Places, fold: int) -> tuple[Panel, Array]:
    """Return the panel fitted without a fold, and its scores of that fold's places."""
    panel = train(x, places, np.flatnonzero(places.fold != fold))
    held = places.row[places.fold == fold]
    return panel, np.vstack([panel(x[held[block]]) for block in slices(len(held), _BLOCK)])


def mean_scores(panels: Sequence[Panel], x: Any, progress: bool | None) -> Array:
    """Return (rows, members): the mean over the folds, for rows that none of them has seen."""
    blocks = list(slices(len(x), _BLOCK))
    shown = watched(blocks, len(blocks), "Scoring", progress if len(blocks) > 1 else False)
    return np.vstack([sum(panel(x[block]) for panel in panels) / len(panels) for block in shown])
