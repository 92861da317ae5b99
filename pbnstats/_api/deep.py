"""The step from a model frame to a trained one."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.progress import watched
from .._core.sample import Array
from .._formula.frame import ModelFrame
from .._formula.rows import read_truth
from .._learners.heldout import HeldOut
from .._learners.settings import Settings
from .._learners.training import Training
from .._methods.base import Method
from .._results.fit import Fit, NetworkFit

if TYPE_CHECKING:
    from .shared import Shared

#: The weight decay of Kiryo et al.
_DEFAULT_ALPHA = 0.005


def fit_network(
    shared: Shared, frame: ModelFrame, method: Method, settings: Settings, **details: Any
) -> tuple[Fit, HeldOut | None]:
    """Train the network that `shared` asks for. Also return any held-out scores."""
    from .._learners.neural.epochs import Trainer, hold_out
    from .._learners.neural.models import find_device

    sample, training, tuned = frame.sample, shared.training or Training(), shared.tuned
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
    trained, choice, scores = trainer(method, settings, sigma)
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
    ), scores


def _test_rows(frame: ModelFrame, test: Any) -> tuple[Array, Array]:
    test = frame.as_rows(test, "test")
    truth, coded = (
        read_truth(frame.design.terms, frame.labels, test),
        frame.design.read(test, "test"),
    )
    rows = ~np.isnan(truth) & ~np.isnan(coded).any(axis=1)
    if not rows.any():
        raise ValueError("test has no complete rows. Supply some, or leave it out.")
    return frame.matrix(coded[rows], test.index[rows]).x, truth[rows] == 1
