"""What the ensemble and a user's classifier have in common as learners of the PU likelihood."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar

from ..._frame.sample import Sample
from ..._model_selection.folds import Splitter
from ..._nuisance.best_bin import EstimatedPrior
from ..._utils.memo import Memo
from ..base import Candidate, FittedModel, Learner, Task
from .folded import Folded, Train
from .scorer import CalibratedModel


@dataclass(frozen=True)
class Linking(Learner):
    """A subclass sets `linked`, and defines `trainer`."""

    takes = frozenset({"groups"})
    refuses = frozenset({"loss", "alpha", "solver", "bootstrap"})
    cross_fits = True
    fits_likelihood = True
    uses_negatives = True

    linked: ClassVar[type[CalibratedModel]]
    #: The weights that the link pulls its members towards.
    usual: ClassVar[tuple[float, ...]] = (1.0,)
    #: Up to so many distinct rows there are twice the folds, each of whose fits has more rows.
    halved_up_to: ClassVar[int] = 0

    #: A learner serves one call, in which an estimate of the prior and the fit share their folds.
    _memo: Memo = field(default_factory=Memo)

    def trainer(self, sample: Sample, seed: int) -> Train:
        raise NotImplementedError

    def path(self, task: Task) -> Iterator[Candidate[FittedModel]]:
        folded = self._folded(task.sample, task.splitter, task.settings.seed)
        yield self.linked.fitted(folded, task, self.progress)

    def estimated_prior(
        self, sample: Sample, splitter: Splitter, seed: int, single: bool
    ) -> EstimatedPrior:
        return self._folded(sample, splitter, seed).estimated_prior(single)

    def _folded(self, sample: Sample, splitter: Splitter, seed: int) -> Folded:
        def learn() -> Folded:
            train = self.trainer(sample, seed)
            return Folded.fit(
                sample, splitter, train, self.usual, self.halved_up_to, self.n_jobs, self.progress
            )

        return self._memo.get("folded", learn)
