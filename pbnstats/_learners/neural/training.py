"""Train one network on a method's risk, epoch by epoch.

The losses and the risk mirror `_optimize.losses` and `_optimize.risk`, with the derivatives left to
autograd.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..._frame.sample import Array, ReplicateWeights
from ..._optimize.losses import DoubleHinge, Likelihood
from ..._optimize.minibatch import batches
from ..._optimize.risk import floored, risk_parts
from ..._utils.progress import progress_bar
from ..base import History, Task
from ..settings import Training
from .models import Network, find_device, seeded

#: By default a mini-batch has at least this many rows in all, and this many of each role.
_BATCH_ROWS = 64
_BATCH_ROLE_ROWS = 16
#: Step t has weight 9 / (8 + t) in the running average of the parameters, which therefore covers
#: about the last tenth of the steps.
_AVERAGING = 9
_MOMENTUM = 0.9


def _double_hinge(z: Tensor) -> Tensor:
    right = ((z - 1) ** 2 + DoubleHinge.rounding**2).sqrt()
    left = ((z + 1) ** 2 + DoubleHinge.rounding**2).sqrt()
    return (right + left - 2 * z) / 4


#: Each loss as a function of the margin z.
LOSSES: dict[str, Callable[[Tensor], Tensor]] = {
    "logistic": lambda z: -torch.nn.functional.logsigmoid(z),
    "sigmoid": lambda z: torch.sigmoid(-z),
    "squared": lambda z: (1 - z) ** 2 / 4,
    "squared_hinge": lambda z: torch.relu(1 - z) ** 2 / 4,
    "double_hinge": _double_hinge,
}


def risk(
    score: Tensor, w_pos: Tensor, w_neg: Tensor, loss: str, floor: float | None, gamma: float = 1.0
) -> Tensor:
    """Return w_pos @ l(g) + max(floor, w_neg @ l(-g)), for scores g and weights of (rows,).

    Under the floor, the gradient follows Algorithm 1 of Kiryo et al. (2017): it is -`gamma` times
    the gradient of the negative part, so that any optimiser steps to raise that part.
    """
    positive = w_pos @ LOSSES[loss](score)
    negative = w_neg @ LOSSES[loss](-score)
    if floor is None:
        return positive + negative
    # `negative - negative.detach()` is zero, but has the negative part's gradient.
    under_floor = positive.detach() + floor - gamma * (negative - negative.detach())
    return torch.where(negative >= floor, positive + negative, under_floor)


def likelihood(score: Tensor, w_pos: Tensor, w_neg: Tensor, loss: Likelihood) -> Tensor:
    """Return the weighted negative log-likelihood, with its gradient divided by `loss.ceiling`.

    `loss` is for one sample, not a batch of resamples. The gradient shrinks with the labelled
    share, as the ceiling does, so the division gives the learning rate and the weight decay the
    same meaning as in the other risks.
    """
    ceiling = score.new_tensor(loss.ceiling.item())
    shifted = score + loss.shift.item()
    softplus = torch.nn.functional.softplus
    labelled = softplus(-shifted) - ceiling.log()
    unlabeled = softplus(shifted) - softplus(shifted + torch.log1p(-ceiling))
    value = w_pos @ labelled + w_neg @ unlabeled
    return value.detach() + (value - value.detach()) / ceiling


class Trained(NamedTuple):
    """A trained network, with its parameters from the epoch that was kept."""

    network: Network
    history: History
    stopped_early: bool
    device: torch.device


@dataclass(frozen=True)
class Trainer:
    """Trains a network by mini-batches. `held`, (rows,), marks the rows that are held out."""

    task: Task
    options: Training
    held: Array
    progress: bool | None

    def train(self, build: Callable[[], Network], device: Any, k: float) -> Trained:
        """Build a network and train it, leaving PyTorch's global random state as it was."""
        device = find_device(device)
        seed = self.task.settings.seed
        # The caller may have turned gradients off, in either of two ways.
        with seeded(device, seed), torch.inference_mode(False), torch.enable_grad():
            network = build()
            network.to_device(device, self.task.sample.x)
            history = self._run(network, k)
        stopped_early = len(history.epochs) - history.kept == self.options.patience
        return Trained(network, history, stopped_early, device)

    def _run(self, network: Network, k: float) -> History:
        """Train with any early stopping, and restore the parameters of the best epoch."""
        patience = self.options.patience
        epochs: list[dict[str, float]] = []
        best_epoch = 0
        best_risk = np.inf
        best_state = network.module.state_dict()
        for epoch, train_risk in enumerate(self._epochs(network, k), 1):
            metrics = {"train_risk": train_risk, **self._metrics(network)}
            epochs.append(metrics)
            if not np.isfinite(list(metrics.values())).all():
                raise ValueError(
                    f"Training diverged in epoch {epoch}. Lower the learning rate, raise "
                    "alpha, or scale the inputs."
                )
            if patience is None:
                best_epoch = epoch
            elif metrics["held_out_risk"] < best_risk:
                best_epoch = epoch
                best_risk = metrics["held_out_risk"]
                best_state = copy.deepcopy(network.module.state_dict())
            elif epoch - best_epoch >= patience:
                break
        if patience is not None:
            network.module.load_state_dict(best_state)
        return History(epochs, best_epoch)

    def _epochs(self, network: Network, k: float) -> Iterator[float]:
        """Run the epochs, and yield the mean mini-batch risk of each.

        The optimiser updates a copy, and `network` holds the running average of its parameters.
        Without averaging, nnPU's test error swings by percentage points between epochs.
        """
        task = self.task
        settings = task.settings
        used = ~self.held
        x = network.tensor(task.sample.x[used])
        role = task.sample.role[used]
        weights = task.method.weights(self._counts(used), task.sigma, k)
        both_weights = network.tensor(np.concatenate(weights)[:, used])
        risk_of = self._objective(self._counts(used))
        current = copy.deepcopy(network)
        optimiser = self._optimiser(current)
        current.module.train()
        n_batches = self._n_batches(role)
        rng = np.random.default_rng(settings.seed)
        steps = 0
        for _ in progress_bar(
            range(self.options.epochs), self.options.epochs, "Epochs", self.progress
        ):
            risks = []
            for rows, factor in batches(role, n_batches, rng):
                w_pos, w_neg = both_weights[:, rows] * network.tensor(factor)
                score = current.forward(x[rows])
                risk = risk_of(score, w_pos, w_neg)
                optimiser.zero_grad()
                risk.backward()
                optimiser.step()
                network.move_towards(current, _AVERAGING / (_AVERAGING + steps))
                steps += 1
                risks.append(risk.detach())
            yield torch.stack(risks).mean().item()

    def _objective(self, counts: ReplicateWeights) -> Callable[..., torch.Tensor]:
        """Return the risk as a function of a batch's scores and two weights."""
        settings = self.task.settings
        loss = self.task.method.loss(counts, settings.loss)
        if isinstance(loss, Likelihood):
            return partial(likelihood, loss=loss)
        floor = self.task.method.floor
        return partial(risk, loss=loss.name, floor=floor, gamma=settings.gamma)

    def _metrics(self, network: Network) -> dict[str, float]:
        """Return the held-out risk and the test error, each only if there are rows for it."""
        task = self.task
        metrics = {}
        if self.held.any():
            counts = self._counts(self.held)
            weights = task.method.held_out_weights(counts, task.sigma)
            loss = task.method.loss(counts, task.settings.loss)[0]
            w_pos, w_neg = np.concatenate(weights)[:, self.held]
            parts = risk_parts(loss, network(task.sample.x[self.held]), w_pos, w_neg)
            metrics["held_out_risk"] = float(floored(*parts, task.method.held_out_floor))
        if task.test is not None:
            called_positive = network(task.test.x) >= 0
            metrics["test_error"] = float(np.mean(called_positive != task.test.positive))
        return metrics

    def _counts(self, rows: Array) -> ReplicateWeights:
        sample = self.task.sample
        return ReplicateWeights.observed(
            sample.role, sample.freq_weights * rows, sample.sampling_weights
        )

    def _n_batches(self, role: Array) -> int:
        if self.options.batch_size is not None:
            return len(role) // self.options.batch_size
        return min(len(role) // _BATCH_ROWS, np.bincount(role).min() // _BATCH_ROLE_ROWS)

    def _optimiser(self, network: Network) -> torch.optim.Optimizer:
        parameters = network.module.parameters()
        rate = self.options.learning_rate
        decay = self.task.settings.alpha or 0.0
        if self.task.settings.solver == "adam":
            return torch.optim.Adam(parameters, lr=rate, weight_decay=decay)
        return torch.optim.SGD(parameters, lr=rate, weight_decay=decay, momentum=_MOMENTUM)
