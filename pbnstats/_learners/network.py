"""The learners for neural networks. PyTorch is imported only to train or load a network."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._frame.sample import Array
from .._io.record import Record
from .._methods.base import Method
from .._methods.pu import PU
from .._model_selection.calibration import shifts_to_prior
from .._model_selection.out_of_fold import HeldOutScores
from .._optimize.matrix import Matrix
from .base import FittedModel, History, Learner, PathFit, Task, register
from .features import Features, FittedFeatures, ModelMatrix, without_intercept
from .settings import Settings, Training

if TYPE_CHECKING:
    from .neural.models import Network
    from .neural.training import Trained

#: The penalties that alpha="cv" tries.
_ALPHAS = (5e-4, 5e-3, 5e-2)
#: Each role needs this many training rows, besides one to hold out.
_MIN_TRAINING_ROWS = 2


@dataclass(frozen=True)
class NetworkModel(FittedModel):
    """A trained network, with its training history."""

    noun = "A network"

    network: Network
    #: The widths of the built-in network's hidden layers; None for the user's own module.
    hidden: tuple[int, ...] | None
    description: str
    trained: History
    stopped_early: bool
    n_held_out: int
    shift: float = 0.0

    def __call__(self, matrix: Matrix) -> Array:
        return self.network(matrix.x) + self.shift

    def shifted(self, amount: float) -> Self:
        return replace(self, shift=self.shift + amount)

    def rounding(self, matrix: Matrix) -> float:
        return self.network.rounding(matrix.x)

    @property
    def converged(self) -> bool:
        return self.stopped_early

    @property
    def history(self) -> History:
        return self.trained

    @property
    def module(self) -> Any:
        return self.network.module

    def penalty_name(self, settings: Settings) -> str:
        return "weight decay"

    def describe(self, features: Features) -> str:
        return self.description

    def describe_solver(self, settings: Settings, method: Method) -> str:
        ending = ", stopped early" if self.stopped_early else ""
        ran = f"{len(self.trained.epochs)} epochs{ending}"
        return f"{settings.solver}, {ran}; {self.n_held_out} rows held out"

    def figures(self) -> tuple[str, dict[str, float]]:
        trained = self.trained
        return f"at epoch {trained.kept} of {len(trained.epochs)}", trained.kept_metrics

    def record(self) -> Record:
        if self.hidden is None:
            raise ValueError(
                "save() cannot store your own torch module. Pickle the result, or save "
                "res.module.state_dict() and res.intercept_shift."
            )
        return Record(
            BuiltInNetwork.name,
            hidden=list(self.hidden),
            state=self.network.state(),
            shift=self.shift,
            description=self.description,
            history=self.trained.epochs,
            epoch=self.trained.kept,
            stopped_early=self.stopped_early,
            n_held_out=self.n_held_out,
        )

    @classmethod
    def from_record(cls, record: Record, width: int) -> Self:
        from .neural.models import rebuild

        hidden = record.items("hidden", int)
        record.require(bool(hidden) and min(hidden) > 0, "hidden", "has no positive widths")
        history = History(list(record.items("history", dict)), record.whole("epoch"))
        record.require(1 <= history.kept <= len(history.epochs), "epoch", "is out of range")
        network = rebuild(width, hidden, record.of_type("state", dict))
        record.require(network is not None, "state", "does not fit its layers")
        assert network is not None
        return cls(
            network=network,
            hidden=hidden,
            description=record.text("description"),
            trained=history,
            stopped_early=record.flag("stopped_early"),
            n_held_out=record.whole("n_held_out"),
            shift=record.number("shift"),
        )


@register
class BuiltInNetwork(Learner):
    """Trains a multilayer perceptron at each k.

    One held-out set serves for early stopping, tuning and the false-negative rate.
    """

    name = "mlp"
    model_class = NetworkModel
    solvers = ("adam", "sgd")
    solver_noun = "solver for a network"
    takes = frozenset({"training", "device"})
    fits_likelihood = True
    default_alpha = 0.005  # the weight decay of Kiryo et al.

    def path(self, task: Task) -> Iterator[PathFit[FittedModel]]:
        held = self._held_rows(task)
        for k in task.settings.path:
            trained = self._train(task, held, k)
            size = f"{trained.network.n_parameters:,} parameters"
            model = NetworkModel(
                network=trained.network,
                hidden=self._hidden(),
                description=f"{self._architecture(task)}, {size}, on {trained.device}",
                trained=trained.history,
                stopped_early=trained.stopped_early,
                n_held_out=int(held.sum()),
            )
            risk = None
            if task.settings.uses_risk:
                risk = np.array([trained.history.kept_metrics["held_out_risk"]])
            held_out = _held_out(task, held, trained.network)
            shift = None
            if isinstance(task.method, PU):
                score = trained.network(task.sample.x)[None]
                shift = shifts_to_prior(task.method, task.sample.counts(), score)
            yield PathFit(k, model, np.array([True]), held_out, risk, shift)

    def held_out_by(self, task: Task) -> str:
        return "on the held-out positives"

    def calibration_rows(self, task: Task) -> Array:
        held = self._held_rows(task)
        return held if held.any() else ~held

    def best_alpha(self, task: Task) -> float:
        held = self._held_rows(task)

        def held_out_risk(alpha: float) -> float:
            with_alpha = replace(task, settings=replace(task.settings, alpha=alpha))
            return self._train(with_alpha, held, task.settings.central_k).history.kept_metrics[
                "held_out_risk"
            ]

        return min(_ALPHAS, key=held_out_risk)

    @property
    def _options(self) -> Training:
        return self.training or Training()

    def _hidden(self) -> tuple[int, ...] | None:
        return tuple(self._options.hidden)

    def _architecture(self, task: Task) -> str:
        widths = [task.sample.x.shape[1], *self._options.hidden, 1]
        return f"MLP {'-'.join(map(str, widths))}"

    def _untrained(self, task: Task) -> Network:
        from .neural.models import multilayer

        return multilayer(task.sample.x.shape[1], self._options.hidden)

    def _train(self, task: Task, held: Array, k: float) -> Trained:
        from .neural.training import Trainer

        trainer = Trainer(task, self._options, held, self.progress)
        return trainer.train(lambda: self._untrained(task), self.device, k)

    def _held_rows(self, task: Task) -> Array:
        """Return (rows,): a mask of the held-out rows. None are held out unless needed."""
        sample = task.sample
        settings = task.settings
        held = np.zeros(len(sample.x), dtype=bool)
        for_phi = settings.uses_phi and sample.validation is None
        if not (self._options.patience or settings.tuned or settings.uses_risk or for_phi):
            return held
        splitter = task.splitter  # a row is held out whole, whatever its frequency weight
        duplicates = splitter.duplicates
        whole_rows = replace(
            splitter,
            freq_weights=np.ones(len(held)),
            duplicates=duplicates
            and duplicates._replace(unique_weights=1.0 * (duplicates.unique_weights > 0)),
        )
        held = whole_rows.split([self._options.holdout, 1 - self._options.holdout])[0] > 0
        if np.bincount(sample.role, ~held).min() < _MIN_TRAINING_ROWS:
            raise ValueError(
                "A network needs at least 3 rows with each label: 2 to train on and 1 to hold out. "
                "Collect more rows, or lower Training(holdout=)."
            )
        return held


@register
class UserModule(BuiltInNetwork):
    """Trains a copy of the user's PyTorch module, on unstandardised inputs."""

    name = "module"
    object_wanted = "a torch module"

    @classmethod
    def accepts(cls, model: Any) -> bool:
        # Check the names of the base classes, to avoid importing PyTorch.
        if not any(kind.__name__ == "Module" for kind in type(model).__mro__):
            return False
        if not any(parameter.requires_grad for parameter in model.parameters()):
            raise ValueError(
                "The module has no parameters to train. Give it a linear layer that is not frozen."
            )
        return True

    def prepare(self, matrix: ModelMatrix, settings: Settings) -> FittedFeatures:
        return without_intercept(matrix, raw=True)

    def _hidden(self) -> None:
        return None

    def _architecture(self, task: Task) -> str:
        return type(self.model).__name__

    def _untrained(self, task: Task) -> Network:
        from .neural.models import copied

        width = task.sample.x.shape[1]
        if task.row_shape is not None and np.prod(task.row_shape) == width:
            return copied(self.model, task.row_shape)
        return copied(self.model, (width,))


def _held_out(task: Task, held: Array, network: Network) -> HeldOutScores | None:
    """Score the validation positives, or else the held-out positives; None if there are none."""
    sample = task.sample.validation or task.sample
    scored = sample.positive & held if sample is task.sample else sample.positive
    if not scored.any():
        return None
    # Rounding must not untie equal rows, nor reject the lowest row if the cut is just under it.
    distinct, which = np.unique(sample.x[scored], axis=0, return_inverse=True)
    scores = network(distinct)
    if task.settings.calibrate:
        scores[scores.argmin()] -= network.rounding(distinct)
    scores = scores[which.ravel()]
    return HeldOutScores(scores[None], sample.total_weights[None, scored], np.flatnonzero(scored))
