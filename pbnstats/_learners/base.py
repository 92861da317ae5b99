"""What a learner is, what it returns, and the registry of learners."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np
from scipy.special import expit

from .._diagnostics.note import (
    Note,
    SummaryRow,
)
from .._frame.raw_rows import InputTags
from .._frame.sample import Array, ReplicateWeights, Sample
from .._io.record import Record
from .._methods.base import SIGMA_FLOOR, Method
from .._model_selection.folds import Splitter
from .._model_selection.out_of_fold import HeldOut
from .._nuisance.best_bin import EstimatedPrior
from .._nuisance.density_ratio import SigmaSource
from .._optimize.losses import LOSSES
from .._optimize.matrix import Matrix
from .._optimize.solvers import Solution
from .._optimize.workspace import Workspace
from .features import Features, ModelMatrix, Prepared, without_intercept
from .settings import Settings, Training

_Model = TypeVar("_Model")


class TestRows(NamedTuple):
    """Labelled rows whose error is only watched: their fitted columns, and which are positive."""

    x: Array
    positive: Array


@dataclass(frozen=True)
class Task:
    """Everything that a learner is asked to fit."""

    sample: Sample
    method: Method
    settings: Settings
    splitter: Splitter
    #: (1, rows): σ of the sample as observed, if the method uses one.
    sigma: Array | None = None
    #: The shape of one row, if the inputs were given as an array.
    row_shape: tuple[int, ...] | None = None
    test: TestRows | None = None
    #: For a linear score: the solution at any values of k at which it is known already.
    solved: Mapping[float, Solution] = field(default_factory=dict)

    def workspace(self) -> Workspace:
        """Return new tables for linear fits to the sample."""
        return Workspace(self.sample, self.splitter)


class Candidate(NamedTuple, Generic[_Model]):
    """The fits at one value of k. The first axis of each array is the sample."""

    k: float
    #: A `FittedModel`; or, for a batch of resamples, their coefficients.
    model: _Model
    converged: Array
    #: Needed if `Settings.uses_phi`.
    held_out: HeldOut | None = None
    #: The held-out risk; needed if `Settings.uses_risk`.
    risk: Array | None = None
    #: The shift that brings the mean probability to the prior, if the fit is to have that.
    intercept_shift: Array | None = None


class FittedModel:
    """A fitted score g(x), which can describe and store itself.

    A subclass defines `__call__`, `shifted`, `record` and `from_record`; the rest is optional.
    """

    #: How a sentence about it begins.
    noun: ClassVar[str] = "This model"
    #: Whether it was fitted by its own rules, not by the loss, penalty and solver of `Settings`.
    has_own_loss: ClassVar[bool] = False
    #: Whether a row that was in the fit gets a score from a model that has not seen it.
    scores_out_of_fold: ClassVar[bool] = False

    def __call__(self, matrix: Matrix) -> Array:
        """Return (rows,): the score of each row of fitted columns."""
        raise NotImplementedError

    def shifted(self, amount: float) -> Self:
        """Return a scorer whose scores are all higher by `amount`."""
        raise NotImplementedError

    def rounding(self, matrix: Matrix) -> float:
        """Return how far these rows' scores may move in another batch, if it is over about 1e-9."""
        return 0.0

    def record(self) -> Record:
        """Return a record whose kind is the name of its learner."""
        raise NotImplementedError

    @classmethod
    def from_record(cls, record: Record, width: int) -> Self:
        """Undo `record`. `width` is the number of fitted columns."""
        raise NotImplementedError

    @property
    def converged(self) -> bool:
        return True

    @property
    def history(self) -> History | None:
        """How training went, if it went by epochs."""
        return None

    @property
    def module(self) -> Any:
        """The object of another library that does the scoring, if there is one."""
        return None

    @property
    def rows_kept(self) -> str | None:
        """The training rows that it cannot do without, in words."""
        return None

    def penalty_name(self, settings: Settings) -> str:
        """Return what the summary calls `alpha`."""
        return "alpha"

    def describe(self, features: Features) -> str | None:
        """Return the summary's line on the model."""
        return None

    def describe_solver(self, settings: Settings, method: Method) -> str:
        """Return the summary's line on the solver."""
        return settings.solver

    def summary_rows(self) -> Iterator[SummaryRow]:
        """Yield any further lines of the summary."""
        return iter(())

    def figures(self) -> tuple[str, dict[str, float]]:
        """Return a heading and named figures, which a summary shows in place of coefficients."""
        return "", {}

    def notes(self) -> Iterator[Note]:
        """Yield the warnings and notes that are particular to this kind of model."""
        return iter(())


class History(NamedTuple):
    """The figures of each epoch that ran, and the number, from 1, of the epoch that was kept."""

    epochs: list[dict[str, float]]
    kept: int

    @property
    def kept_metrics(self) -> dict[str, float]:
        return self.epochs[self.kept - 1]


class Refitter:
    """A way to fit the path again on a batch of resamples, for a score with coefficients."""

    settings: Settings

    def path(self, counts: ReplicateWeights, sigma: Array | None) -> Iterator[Candidate[Array]]:
        """Yield a candidate for each of `settings.path`, in any order."""
        raise NotImplementedError

    def is_accurate(self, replicates: Iterable[ReplicateWeights], k: float) -> bool:
        """Return whether it is as good as full refits, judging by these resamples at `k`."""
        return True


@dataclass(frozen=True)
class Learner:
    """A kind of model: it fits any method's risk at each k, and scores rows that it held out.

    It neither chooses k nor calibrates, which `_rule` does for all learners alike. A subclass sets
    `name` and `scorer`, defines `path`, and is decorated with `register`; the rest is optional.
    """

    #: The value of ``model=`` that asks for it, which is also its scorer's type in a saved file.
    name: ClassVar[str]
    model_class: ClassVar[type[FittedModel]]
    #: If it is asked for by an object in place of its name: how an error message offers that.
    object_wanted: ClassVar[str | None] = None
    #: The values of ``solver=``, the default first, and what an error message calls that argument.
    solvers: ClassVar[tuple[str, ...]] = ("default",)
    solver_noun: ClassVar[str] = "solver"
    #: Which of "l1_ratio", "groups", "training" and "device" it takes.
    takes: ClassVar[frozenset[str]] = frozenset()
    #: The other shared arguments that have no effect on it, and so must keep their defaults.
    refuses: ClassVar[frozenset[str]] = frozenset()
    #: Whether it holds out folds of a model that may learn rows by heart, and so needs their kin.
    cross_fits: ClassVar[bool] = False
    default_alpha: ClassVar[float | None] = None
    needs_penalty: ClassVar[bool] = False
    #: Whether it can fit `Method.loss` where that is a likelihood, which weights alone do not give.
    fits_likelihood: ClassVar[bool] = False
    #: Whether it learns from the known negatives of `pu`, which are then the group `SEPARATE`.
    uses_negatives: ClassVar[bool] = False

    #: The user's arguments of these names.
    model: Any = None
    training: Training | None = None
    device: Any = None
    progress: bool | None = None
    n_jobs: int | None = None

    @classmethod
    def accepts(cls, model: object) -> bool:
        """Return whether an object given as ``model=`` asks for this learner."""
        return False

    def check_method(self, method: type[Method]) -> None:
        """Refuse a method that it cannot fit."""

    @property
    def input_tags(self) -> InputTags:
        """What it takes in place of a model matrix."""
        return InputTags()

    def needs_hessian(self, settings: Settings) -> bool:
        """Return whether it holds a square matrix of the formula's columns, which limits them."""
        return False

    def prepare(self, matrix: ModelMatrix, settings: Settings) -> Prepared:
        """Return the columns that it fits."""
        return without_intercept(matrix)

    def path(self, task: Task) -> Iterator[Candidate[FittedModel]]:
        """Yield the fit to the observed sample at each of `task.settings.path`, in order."""
        raise NotImplementedError

    def held_out_by(self, task: Task) -> str:
        """Return how positives are scored out of sample when there are no validation rows."""
        return "cross-fitted"

    def held_out(self, task: Task, model: FittedModel, k: float) -> HeldOut | None:
        """Score positives out of sample after the fit, if the path did not and that is possible."""
        return None

    def estimated_prior(
        self, sample: Sample, splitter: Splitter, seed: int, single: bool
    ) -> EstimatedPrior:
        """Return the estimate from its own scores of P against `OTHER`, if it `cross_fits`."""
        raise NotImplementedError

    def best_alpha(self, task: Task) -> float:
        """Return the penalty with the least held-out risk."""
        raise ValueError(f"model={self.name!r} cannot choose its penalty. Give alpha as a number.")

    def first_stage(self, task: Task, counts: ReplicateWeights) -> Array:
        """Return (samples, rows): the logistic scores of `task`, a method's first stage.

        Only the linear learner is given other counts than those observed.
        """
        logistic = replace(task.settings, loss=LOSSES["logistic"])
        first = next(self.path(replace(task, settings=logistic)))
        return first.model(Matrix(task.sample.x, task.sample.offset))[None]


@dataclass(frozen=True)
class FirstStage(SigmaSource):
    """σ as the probability that the learner fits to `task`, a method's first stage."""

    learner: Learner
    task: Task

    def __call__(self, counts: ReplicateWeights) -> Array:
        return np.maximum(expit(self.learner.first_stage(self.task, counts)), SIGMA_FLOOR)


#: Every learner by name. Fitting and loading both find learners here.
LEARNERS: dict[str, type[Learner]] = {}
_Learner = TypeVar("_Learner", bound=type[Learner])


def register(learner: _Learner) -> _Learner:
    """Make a learner known to ``model=`` and to `load`."""
    LEARNERS[learner.name] = learner
    return learner
