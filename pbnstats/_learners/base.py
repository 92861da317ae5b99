"""The base classes of learners and fitted models, and the registry of learners."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np
from scipy.special import expit

from .._diagnostics.note import Note, SummaryRow
from .._frame.raw_rows import InputTags
from .._frame.sample import Array, ReplicateWeights, Sample
from .._io.record import Record
from .._methods.base import SIGMA_FLOOR, Method
from .._methods.ranges import Range
from .._model_selection.folds import Splitter
from .._model_selection.out_of_fold import HeldOutScores
from .._nuisance.best_bin import EstimatedPrior
from .._nuisance.density_ratio import SigmaSource
from .._optimize.losses import LOSSES
from .._optimize.matrix import Matrix
from .._optimize.solvers import Solution
from .._optimize.workspace import Workspace
from .._utils.limits import MatrixSize, check_size
from .features import Features, FittedFeatures, ModelMatrix, without_intercept
from .settings import Settings, Training

_Model = TypeVar("_Model")


class TestRows(NamedTuple):
    """Labelled rows for monitoring the test error: their fitted columns and true classes."""

    x: Array
    positive: Array


@dataclass(frozen=True)
class Task:
    """The inputs of a learner's fit: the sample, the method, the settings and the folds."""

    sample: Sample
    method: Method
    settings: Settings
    splitter: Splitter
    #: (1, rows): σ in the observed sample, if the method uses σ.
    sigma: Array | None = None
    #: The shape of one row, if the inputs were given as an array.
    row_shape: tuple[int, ...] | None = None
    test: TestRows | None = None
    #: Solutions of a linear model that are already known, by k.
    solved: Mapping[float, Solution] = field(default_factory=dict)
    #: The prior and its range, if it was given or estimated.
    prior: Range | None = None

    def workspace(self) -> Workspace:
        """Return a new workspace for linear fits to the sample."""
        return Workspace(self.sample, self.splitter)


class PathFit(NamedTuple, Generic[_Model]):
    """The fits at one value of k. Each array has an entry for each sample in the batch."""

    k: float
    #: A `FittedModel`; or, for a batch of resamples, their coefficients.
    model: _Model
    converged: Array
    #: Out-of-sample scores of the positives; needed if `Settings.uses_phi`.
    held_out: HeldOutScores | None = None
    #: The held-out risk; needed if `Settings.uses_risk`.
    risk: Array | None = None
    #: The shift that makes the mean probability equal the prior, if the fit calls for one.
    intercept_shift: Array | None = None


class FittedModel:
    """A fitted score function g(x), with its summary text and its saved form.

    A subclass defines `__call__`, `shifted`, `record` and `from_record`; the rest is optional.
    """

    #: What a message calls the model at the start of a sentence.
    noun: ClassVar[str] = "This model"
    #: Whether the model ignores the loss, penalty and solver of `Settings`.
    has_own_loss: ClassVar[bool] = False
    #: Whether predictions for the training rows are out-of-fold.
    scores_out_of_fold: ClassVar[bool] = False

    def __call__(self, matrix: Matrix) -> Array:
        """Return (rows,): the score of each row of fitted columns."""
        raise NotImplementedError

    def shifted(self, amount: float) -> Self:
        """Return a copy of the model with `amount` added to every score."""
        raise NotImplementedError

    def rounding(self, matrix: Matrix) -> float:
        """Return a bound on the rounding error of these rows' scores, or 0 if under about 1e-9."""
        return 0.0

    def record(self) -> Record:
        """Return the model's saved form: a record whose kind is the learner's name."""
        raise NotImplementedError

    @classmethod
    def from_record(cls, record: Record, width: int) -> Self:
        """Read a model from its record. `width` is the number of fitted columns."""
        raise NotImplementedError

    @property
    def converged(self) -> bool:
        return True

    @property
    def correction(self) -> float | None:
        """The intercept shift that out-of-fold probabilities called for; None if not checked."""
        return None

    @property
    def history(self) -> History | None:
        """The training history, for a model that was trained by epochs."""
        return None

    @property
    def module(self) -> Any:
        """The underlying scikit-learn or PyTorch object, if there is one."""
        return None

    @property
    def rows_kept(self) -> str | None:
        """A description of any training rows that the model stores."""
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
        """Return a heading and named values, which are reported in place of coefficients."""
        return "", {}

    def notes(self) -> Iterator[Note]:
        """Yield the warnings and notes that are particular to this kind of model."""
        return iter(())


class History(NamedTuple):
    """The metrics of each training epoch, and the number (from 1) of the epoch that was kept."""

    epochs: list[dict[str, float]]
    kept: int

    @property
    def kept_metrics(self) -> dict[str, float]:
        return self.epochs[self.kept - 1]


class Refitter:
    """Refits the path over k on a batch of resamples, for a model with coefficients."""

    settings: Settings

    def path(self, counts: ReplicateWeights, sigma: Array | None) -> Iterator[PathFit[Array]]:
        """Yield a candidate for each of `settings.path`, in any order."""
        raise NotImplementedError

    def is_accurate(self, replicates: Iterable[ReplicateWeights], k: float) -> bool:
        """Return whether the refits at `k` agree with full refits on these replicates."""
        return True


@dataclass(frozen=True)
class Learner:
    """A kind of model, which fits a method's risk at each k and scores held-out rows.

    Choosing k and the intercept shift is left to `_decision`, for all learners alike. A subclass
    sets `name` and `model_class`, defines `path`, and is decorated with `register`; the rest is
    optional.
    """

    #: The value of ``model=`` that selects the learner, and the kind of its model's saved record.
    name: ClassVar[str]
    model_class: ClassVar[type[FittedModel]]
    #: For a learner that is selected by passing an object: what error messages call that object.
    object_wanted: ClassVar[str | None] = None
    #: The values of ``solver=``, the default first, and what an error message calls that argument.
    solvers: ClassVar[tuple[str, ...]] = ("default",)
    solver_noun: ClassVar[str] = "solver"
    #: Which of "l1_ratio", "groups", "strata", "training" and "device" the learner accepts.
    takes: ClassVar[frozenset[str]] = frozenset()
    #: Other arguments that do not apply to the learner, and so must keep their defaults.
    refuses: ClassVar[frozenset[str]] = frozenset()
    #: Whether the learner cross-fits a flexible model, so that duplicate rows must share a fold.
    cross_fits: ClassVar[bool] = False
    default_alpha: ClassVar[float | None] = None
    needs_penalty: ClassVar[bool] = False
    #: Whether the learner can fit a `Method.loss` that is a likelihood, not just a weighted loss.
    fits_likelihood: ClassVar[bool] = False
    #: Whether the learner uses the known negatives of `pu`, which then have the role `SEPARATE`.
    uses_negatives: ClassVar[bool] = False

    #: The user's arguments of these names.
    model: Any = None
    training: Training | None = None
    device: Any = None
    progress: bool | None = None
    n_jobs: int | None = None

    @classmethod
    def accepts(cls, model: object) -> bool:
        """Return whether an object given as ``model=`` selects this learner."""
        return False

    def check_method(self, method: type[Method]) -> None:
        """Raise an error if the learner cannot fit the method."""

    @property
    def input_tags(self) -> InputTags:
        """The kinds of raw input that the learner accepts in place of a model matrix."""
        return InputTags()

    def check_size(self, size: MatrixSize, settings: Settings) -> None:
        """Refuse a model matrix that would be too large for this learner."""
        check_size(size)

    def prepare(self, matrix: ModelMatrix, settings: Settings) -> FittedFeatures:
        """Return the transform from the model matrix to the fitted columns, and those columns."""
        return without_intercept(matrix)

    def path(self, task: Task) -> Iterator[PathFit[FittedModel]]:
        """Yield the fit to the observed sample at each of `task.settings.path`, in order."""
        raise NotImplementedError

    def held_out_by(self, task: Task) -> str:
        """Return a phrase for how positives are held out when there are no validation rows."""
        return "cross-fitted"

    def held_out(self, task: Task, model: FittedModel, k: float) -> HeldOutScores | None:
        """Return out-of-sample scores of the positives after the fit; None if not possible."""
        return None

    def calibration_rows(self, task: Task) -> Array:
        """Return (rows,): a mask of the rows on which to fit the scores' scale."""
        return np.ones(len(task.sample.x), dtype=bool)

    def estimated_prior(
        self, sample: Sample, splitter: Splitter, seed: int, single: bool
    ) -> EstimatedPrior:
        """Estimate the prior from out-of-fold scores of P against U. Needed if `cross_fits`."""
        raise NotImplementedError

    def best_alpha(self, task: Task) -> float:
        """Return the penalty with the lowest held-out risk."""
        raise ValueError(f"model={self.name!r} cannot choose its penalty. Give alpha as a number.")

    def first_stage(self, task: Task, counts: ReplicateWeights) -> Array:
        """Return (samples, rows): the log-odds fitted to `task`, a method's first stage.

        Only the linear learner is given resampled `counts`; the others get the observed sample.
        """
        logistic = replace(task.settings, loss=LOSSES["logistic"])
        first = next(self.path(replace(task, settings=logistic)))
        return first.model(Matrix(task.sample.x, task.sample.offset))[None]


@dataclass(frozen=True)
class FirstStage(SigmaSource):
    """Estimates σ as the probability that the learner fits to `task`, a method's first stage."""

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
