"""The `Setup`: a method's checked arguments, and what it builds from the training rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .._diagnostics.note import Note
from .._frame.dataset import Dataset
from .._frame.encoding import model_frame, with_validation
from .._frame.model_frame import ModelFrame
from .._frame.sample import Balance, by_size
from .._inference.bootstrap import SCHEMES
from .._learners.base import LEARNERS, Learner
from .._learners.settings import Settings, Training
from .._methods.base import Method
from .._methods.ranges import Point, Range, Ranges
from .._nuisance.sigma import Sigma
from .._optimize.losses import LOSSES
from .._utils import options
from .._utils.limits import MatrixSize
from .._utils.memo import Lazy
from .fit import Fit
from .spec import FitSpec

#: The arguments that only some learners take, and how an error message names those learners.
_ONLY_FOR = {
    "l1_ratio": "model='linear'",
    "groups": "a model that has standard errors",
    "strata": "a model that has standard errors",
    "training": "a network",
    "device": "a network",
}


@dataclass(frozen=True)
class SharedArguments:
    """The arguments that mean the same in every fitting function. `pbn` documents them."""

    positive: Any = None
    model: Any = "linear"
    loss: str | None = "logistic"
    alpha: float | str | None = None
    l1_ratio: float = 0.0
    solver: str | None = None
    debias: bool = True
    weights: Any = None
    sampling_weights: Any = None
    groups: Any = None
    strata: Any = None
    offset: Any = None
    cov_type: str = "bootstrap"
    n_boot: int = 200
    bootstrap: str = "auto"
    rng: Any = 0
    n_jobs: int | None = None
    training: Training | None = None
    device: Any = None
    progress: bool | None = None


class Problem(NamedTuple):
    """The rows, method and settings that a `Setup` hands to the pipeline."""

    frame: ModelFrame
    method: Method
    settings: Settings
    #: The source of σ, unless the method has none or fits its own.
    sigma: Lazy[Sigma] | None = None
    #: If set, the false-negative rate is to be guaranteed with this confidence.
    confidence: float | None = None


class Setup:
    """Checks a method's arguments, before any data are read.

    A subclass sets `method`, checks its own arguments in `__init__`, and defines `problem`.
    """

    method: ClassVar[type[Method]]
    #: The loss that ``loss=None`` stands for, if the method allows that.
    default_loss: ClassVar[str | None] = None

    def __init__(self, spec: FitSpec) -> None:
        self.arguments = spec.arguments
        #: Scales each role's sampling weights.
        self.balance: Balance = by_size
        #: The prior and ρ, if the method has them. An estimated prior is set by `problem`.
        self.prior: Range | None = None
        self.rho: Range | None = None
        names = {field.name for field in fields(SharedArguments)} & set(spec.arguments)
        self.shared = SharedArguments(**{name: spec.arguments[name] for name in names})
        self.learner = _learner(self.shared)
        self.learner.check_method(self.method)
        _refuse_unused(self.shared, self.learner)
        self.settings = _settings(self.shared, self.learner, spec.seed, self.default_loss)

    def row_arguments(self, data: Any) -> dict[str, Any]:
        """Return the arguments that `Dataset.read` is to see, given the user's `data`."""
        return self.arguments

    def check_size(self, size: MatrixSize) -> None:
        """Refuse a model matrix that would be too large for some part of the fit."""
        self.learner.check_size(size, self.settings)

    def frame(self, dataset: Dataset) -> ModelFrame:
        """Encode the dataset for the learner."""
        frame = model_frame(
            dataset,
            partial(self.learner.prepare, settings=self.settings),
            self.learner.input_tags,
            self.check_size,
            self.shared.positive,
            self.balance,
            is_confidence=len(self.method.roles) == 1,
        )
        if self.arguments.get("validation") is None:
            return frame
        return with_validation(frame, self.arguments)

    def problem(self, frame: ModelFrame) -> Problem:
        """Build the method for these rows."""
        raise NotImplementedError

    def ranges(self, fit: Fit, fit_at: Callable[[Point], Fit]) -> Ranges:
        """Return the ranges of assumptions over which the fit's inference is to hold."""
        return Ranges.of(self.prior, self.rho)

    def notes(self, fit: Fit) -> Iterator[Note]:
        """Yield any notes that need both the arguments and the finished fit."""
        return iter(())


def _settings(
    shared: SharedArguments, learner: Learner, seed: int, default_loss: str | None
) -> Settings:
    options.choice("cov_type", shared.cov_type, ("bootstrap", "sandwich"))
    options.choice("bootstrap", shared.bootstrap, SCHEMES)
    options.flag("debias", shared.debias)
    options.jobs(shared.n_jobs)
    options.replicates(shared.n_boot)
    asked = default_loss if shared.loss is None else shared.loss
    loss = LOSSES[options.choice("loss", asked, LOSSES)]
    lasso = float(shared.l1_ratio)
    if lasso:
        options.only_for("a ridge, since the lasso has its own", solver=shared.solver)
    solver = shared.solver or learner.solvers[0]
    options.choice(learner.solver_noun, solver, learner.solvers)
    options.check_solver(solver, loss)
    alpha = learner.default_alpha
    if shared.alpha not in (None, "cv"):
        ends = "()" if lasso or learner.needs_penalty else "[)"
        alpha = options.number("alpha (if not 'cv')", shared.alpha, 0, np.inf, ends)
    return Settings(
        loss=loss,
        solver="newton" if lasso else solver,
        alpha=alpha,
        seed=seed,
        l1_ratio=lasso,
        tuned=shared.alpha == "cv" or (shared.alpha is None and lasso > 0),
    )


def _learner(shared: SharedArguments) -> Learner:
    """Return the learner that ``model=`` asks for, having checked that it takes what was given."""
    kind = kind_of_learner(shared.model)
    lasso = options.number("l1_ratio", shared.l1_ratio, 0, 1, "[]") > 0
    for name, use in _ONLY_FOR.items():
        if name not in kind.takes:
            options.only_for(use, **{name: lasso if name == "l1_ratio" else getattr(shared, name)})
    if shared.training and not isinstance(shared.training, Training):
        raise TypeError("training must be a pb.Training, such as pb.Training(epochs=50).")
    return kind(shared.model, shared.training, shared.device, shared.progress, shared.n_jobs)


def _refuse_unused(shared: SharedArguments, learner: Learner) -> None:
    for field in fields(SharedArguments):
        if field.name in learner.refuses and getattr(shared, field.name) != field.default:
            raise ValueError(
                f"{field.name} has no effect on {learner.object_wanted or repr(learner.name)}, "
                "which is fitted by its own rules and has no bootstrap. Leave it out."
            )


def kind_of_learner(model: Any) -> type[Learner]:
    """Return the subclass of `Learner` that ``model=`` asks for."""
    names = [name for name, kind in LEARNERS.items() if kind.object_wanted is None]
    if isinstance(model, str):
        return LEARNERS[options.choice("model", model, names)]
    for kind in LEARNERS.values():
        if kind.accepts(model):
            return kind
    objects = [kind.object_wanted for kind in LEARNERS.values() if kind.object_wanted]
    *others, last = *map(repr, names), *objects
    raise TypeError(f"model must be {', '.join(others)} or {last}, not {model!r}.")
