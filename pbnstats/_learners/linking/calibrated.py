"""The score that links a panel of classifiers, and a learner's fit of it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from ..._diagnostics.note import (
    Note,
    SummaryRow,
)
from ..._frame.sample import Array, Sample
from ..._methods.base import prior_of
from ..._model_selection.calibration import Calibrator
from ..._model_selection.folds import Splitter
from ..._model_selection.out_of_fold import HeldOut
from ..._nuisance.best_bin import EstimatedPrior
from ..._optimize.matrix import Matrix
from ..._utils.memo import Memo
from ..base import Candidate, FittedModel, Learner, Task
from .evidence import Evidence
from .fold_models import Folded, FoldModel, Train, mean_scores
from .unique_rows import OutOfFoldCache


@dataclass(frozen=True)
class CalibratedModel(FittedModel):
    """A new row gets the mean over the folds. One that was in the fit gets its out-of-fold score,
    since the other folds have learnt its label, which for an unlabeled row is "not positive".
    """

    has_own_loss = True
    scores_out_of_fold = True

    panels: tuple[FoldModel, ...]
    link: Calibrator
    seen: OutOfFoldCache
    evidence: Evidence
    shift: float = 0.0
    progress: bool | None = field(default=None, compare=False)

    @classmethod
    def fitted(cls, folded: Folded, task: Task, progress: bool | None) -> Candidate[FittedModel]:
        """Return the fit at the method's prior."""
        prior = prior_of(task.method.prior, task.sample.counts()).item()
        single = task.method.single_sample
        link, _ = folded.link(prior, single)
        score = link(folded.scores)
        unique_rows = folded.unique_rows
        evidence = Evidence.of(folded, score, prior, single, task.method.prior_estimated)
        scorer = cls(
            folded.panels, link, unique_rows.seen(folded.keys, score), evidence, 0.0, progress
        )
        held_out = HeldOut(
            score[None, unique_rows.positive], unique_rows.mass[None, unique_rows.positive]
        )
        return Candidate(1.0, scorer, np.array([True]), held_out)

    def __call__(self, matrix: Matrix) -> Array:
        scores = self.seen(matrix.x)
        new = np.flatnonzero(np.isnan(scores))
        if new.size:
            scores[new] = self.link(mean_scores(self.panels, matrix.x[new], self.progress))
        return scores + self.shift

    def shifted(self, amount: float) -> Self:
        return replace(self, shift=self.shift + amount)

    def summary_rows(self) -> Iterator[SummaryRow]:
        found = self.evidence
        yield "Estimated accuracy", f"{found.accuracy:.3f} (std err {found.error:.3f}, out of fold)"

    def notes(self) -> Iterator[Note]:
        yield from self.evidence.problems()
        yield Note(
            "out-of-fold-scores",
            "The probabilities and the estimated accuracy hold only if the prior is right, and the "
            "positives are a fair sample of all positives. A row that was in the fit always gets "
            "its out-of-fold score.",
        )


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
