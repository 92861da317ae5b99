"""Classifiers of P against the rest, fitted without each fold in turn."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, Self, TypeAlias

import numpy as np

from ..._frame.sample import OTHER, POSITIVE, Array, Sample
from ..._model_selection.duplicates import DuplicateGroups
from ..._nuisance.best_bin import EstimatedPrior, inflations
from ..._optimize.matrix import slices
from ..._utils.progress import progress_bar, run_all
from .link import Link
from .unique_rows import Keys, UniqueRows

#: Rows that are scored at once.
_BLOCK = 20_000


class FoldModel(Protocol):
    """The members that were fitted without one fold."""

    def __call__(self, x: Any) -> Array:
        """Return (rows, members): scores that rise with the chance of being a labelled positive."""


#: Fits a panel to the sample's fitted columns, at the places with these numbers.
Train: TypeAlias = Callable[[Any, UniqueRows, Array], FoldModel]


@dataclass(frozen=True)
class Folded:
    """The panels, and what they say of the rows that they did not see. No prior has entered yet."""

    #: As in `EstimatedPrior`.
    inflation: tuple[float, float]
    keys: Keys
    unique_rows: UniqueRows
    panels: tuple[FoldModel, ...]
    #: (places, members)
    scores: Array
    #: The members at their usual weights.
    usual: Link

    @classmethod
    def fit(
        cls,
        sample: Sample,
        duplicates: DuplicateGroups | None,
        train: Train,
        usual: Sequence[float],
        halved_up_to: int,
        n_jobs: int | None,
        progress: bool | None,
    ) -> Self:
        """Any known negatives are among the rest, and so train the members."""
        keys = Keys.fit(sample)
        unique_rows = UniqueRows.deal(sample, duplicates, keys, halved_up_to)
        panels = []
        scores = np.empty((len(unique_rows.row), len(usual)))
        work = partial(_without, train, sample.x, unique_rows)
        folds = np.unique(unique_rows.fold).tolist()
        for fold, (panel, held) in run_all(work, folds, n_jobs, "Folds", progress):
            panels.append(panel)
            scores[unique_rows.fold == fold] = held
        times = unique_rows.mass_in(POSITIVE) + unique_rows.mass_in(OTHER)
        mean = Link.usual(scores, times, np.array(usual))
        return cls(inflations(sample, duplicates), keys, unique_rows, tuple(panels), scores, mean)

    def link(self, prior: float, single: bool) -> tuple[Link, float]:
        """Return `Link.fitted`. Copies count for less, since they tell no more than one row."""
        positives, unlabeled = map(self.unique_rows.mass_in, (POSITIVE, OTHER))
        worth = 1 / max(self.inflation)
        return self.usual.fitted(self.scores, worth * positives, worth * unlabeled, prior, single)

    def estimated_prior(self, single: bool) -> EstimatedPrior:
        """Return the best-bin estimate on the members' mean score."""
        row, place, share = self.unique_rows.parts
        used = self.unique_rows.group[place] <= OTHER
        scores = self.usual(self.scores)[place[used]]
        positive = self.unique_rows.positive[place[used]]
        return EstimatedPrior.of(scores, row[used], share[used], positive, single, self.inflation)


def _without(train: Train, x: Any, unique_rows: UniqueRows, fold: int) -> tuple[FoldModel, Array]:
    """Return the panel fitted without a fold, and its scores of that fold's places."""
    panel = train(x, unique_rows, np.flatnonzero(unique_rows.fold != fold))
    held = unique_rows.row[unique_rows.fold == fold]
    return panel, np.vstack([panel(x[held[block]]) for block in slices(len(held), _BLOCK)])


def mean_scores(panels: Sequence[FoldModel], x: Any, progress: bool | None) -> Array:
    """Return (rows, members): the mean over the folds, for rows that none of them has seen."""
    blocks = list(slices(len(x), _BLOCK))
    shown = progress_bar(blocks, len(blocks), "Scoring", progress if len(blocks) > 1 else False)
    return np.vstack([sum(panel(x[block]) for panel in panels) / len(panels) for block in shown])
