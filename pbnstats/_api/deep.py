"""The options for training a network, and the step from a model frame to a trained one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .._arrays.sample import Array
from .._methods.base import Method
from .._procedures.settings import Settings
from .._results.fit import NetworkFit
from .._tables import options
from .._tables.frame import ModelFrame
from .._tables.progress import watched
from .._tables.rows import read_truth

if TYPE_CHECKING:
    from .shared import Shared

#: The weight decay of Kiryo et al.
_DEFAULT_ALPHA = 0.005


@dataclass(frozen=True, kw_only=True, eq=False)
class Training:
    """How to train a network: the ``training`` argument of the fitting functions.

    Parameters
    ----------
    epochs : int
        The most passes over the data.
    batch_size : int, optional
        Rows in a mini-batch, which holds every group in proportion and so is never too small
        for one row of each. By default at least 64 rows, and at least 16 of each group.
    learning_rate : float
    patience : int or None
        Stop after this many epochs without a lower held-out risk, and keep the best epoch.
        None runs every epoch and keeps the last.
    holdout : float
        The share of each group that is held out, if early stopping or a choice needs that.
    hidden : sequence of int
        The widths of the hidden layers of ``model="mlp"``.
    test : DataFrame or (inputs, labels), optional
        Rows with true labels, whose error is recorded in the history. They affect nothing else.

    Examples
    --------
    >>> import pbnstats as pb
    >>> pb.Training(epochs=50, patience=None).learning_rate
    0.001
    """

    epochs: int = 100
    batch_size: int | None = None
    learning_rate: float = 1e-3
    patience: int | None = 20
    holdout: float = 0.2
    hidden: Sequence[int] = (300, 300, 300, 300)
    test: Any = field(default=None, repr=False)

    def __post_init__(self) -> None:
        options.whole("epochs", self.epochs, 1)
        options.number("learning_rate", self.learning_rate, 0, np.inf)
        options.number("holdout", self.holdout, 0, 1)
        for name, lowest in ("batch_size", 2), ("patience", 1):
            if getattr(self, name) is not None:
                options.whole(name, getattr(self, name), lowest)
        if np.ndim(self.hidden) != 1 or not len(self.hidden):
            raise ValueError(
                f"hidden must list layer widths, like (100, 100); got {self.hidden!r}."
            )
        for width in self.hidden:
            options.whole("A width in hidden", width, 1)


def fit_network(
    shared: Shared, frame: ModelFrame, method: Method, settings: Settings, **details: Any
) -> NetworkFit:
    """Train the network that `shared` asks for."""
    from .._networks.models import find_device
    from .._networks.training import Trainer, hold_out

    sample, training, tuned = frame.sample, shared.training or Training(), shared.alpha == "cv"
    if not isinstance(training, Training):
        raise TypeError("training must be a pb.Training, such as pb.Training(epochs=50).")
    held = np.zeros(len(sample.x), dtype=bool)
    for_phi = settings.uses_phi and sample.validation is None
    if training.patience or tuned or for_phi or settings.uses_risk:
        held = hold_out(sample.role, training.holdout, settings.seed)
    built_in, shape = isinstance(shared.model, str), sample.x.shape[1:]
    if not built_in and frame.layout is not None and np.prod(frame.layout.shape) == shape[0]:
        shape = frame.layout.shape
    trainer = Trainer(
        sample=sample,
        model=shared.model,
        shape=shape,
        options=training,
        device=find_device(shared.device),
        held=held,
        test=None if training.test is None else _test_rows(frame, training.test),
        watch=lambda epochs: watched(epochs, len(epochs), "Epochs", shared.progress),
    )
    if settings.alpha is None:
        settings = replace(settings, alpha=_DEFAULT_ALPHA)
    sigma = trainer.sigma(method, settings)
    if tuned:
        settings = replace(settings, alpha=trainer.best_alpha(method, settings, sigma))
    trained, choice = trainer(method, settings, sigma)
    layers = "-".join(map(str, [shape[0], *training.hidden, 1]))
    kind = f"MLP {layers}" if built_in else type(shared.model).__name__
    size = sum(p.numel() for p in trained.network.module.parameters())
    return NetworkFit(
        frame=frame,
        method=method,
        settings=settings,
        sigma=sigma,
        choice=choice,
        trained=trained,
        description=f"{kind}, {size:,} parameters, on {trainer.device}",
        n_held=int(held.sum()),
        **details,
    )


def _test_rows(frame: ModelFrame, test: Any) -> tuple[Array, Array]:
    test = frame.as_rows(test, "test")
    truth, coded = (
        read_truth(frame.design.terms, frame.labels, test),
        frame.design.read(test, "test"),
    )
    rows = ~np.isnan(truth) & ~np.isnan(coded).any(axis=1)
    if not rows.any():
        raise ValueError("test has no complete rows. Supply some, or leave it out.")
    return frame.standardised(coded[rows], test.index[rows]), truth[rows] == 1
