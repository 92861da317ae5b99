"""Train a network on a method's risk, then choose and calibrate as for a linear model."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.special import expit

from ..._core.losses import LOSSES
from ..._core.minibatch import batches
from ..._core.risk import floored, risk_parts
from ..._core.sample import Array, Sample
from ..._methods.base import SIGMA_FLOOR, Method
from ..._rule.selection import Choice, choose
from ..heldout import HeldOut
from ..settings import Settings
from . import objective
from .models import Network, build

#: The penalties that alpha="cv" tries.
_PENALTIES = (5e-4, 5e-3, 5e-2)


class Trained(NamedTuple):
    """A network as it was after `epoch`, with a dict of figures for every epoch that ran."""

    network: Network
    history: list[dict[str, float]]
    epoch: int
    stopped_early: bool

    @property
    def kept(self) -> dict[str, float]:
        return self.history[self.epoch - 1]


@dataclass(frozen=True)
class Trainer:
    """`options` is the user's `Training`; `held` marks the rows that are kept out of the fit."""

    sample: Sample
    model: Any
    shape: tuple[int, ...]
    options: Any
    device: torch.device
    held: Array
    #: Test rows, and which of them are positive.
    test: tuple[Array, Array] | None
    watch: Callable[[range], Iterable[int]]

    def sigma(self, method: Method, settings: Settings) -> Array | None:
        """Return the method's σ, training its first stage if it has one."""
        if method.first_stage is None:
            return method.sigma(self.sample.counts())
        logistic = replace(settings, loss=LOSSES["logistic"])
        network = replace(self, test=None).train(method.first_stage, logistic, None, 1.0).network
        return np.maximum(expit(network(self.sample.x)), SIGMA_FLOOR)[None]

    def best_alpha(self, method: Method, settings: Settings, sigma: Array | None) -> float:
        """Return the penalty with the least held-out risk."""
        k = settings.central
        fits = {a: self.train(method, replace(settings, alpha=a), sigma, k) for a in _PENALTIES}
        return min(fits, key=lambda alpha: fits[alpha].kept["held_out_risk"])

    def __call__(
        self, method: Method, settings: Settings, sigma: Array | None
    ) -> tuple[Trained, Choice, HeldOut | None]:
        """Train at each value of the grid; return the one chosen, and its held-out scores."""
        fits = [self.train(method, settings, sigma, k) for k in settings.powers]
        sample = self.sample.validation or self.sample
        rows = sample.positive & (self.held if sample is self.sample else True)
        measured = fits if rows.any() else []
        held = [
            HeldOut(
                f.network(sample.x[rows])[None], sample.weights[None, rows], np.flatnonzero(rows)
            )
            for f in measured
        ]
        risks = [np.array([f.kept["held_out_risk"]]) for f in fits if settings.uses_risk]
        choice = choose(settings, np.ones((1, len(fits)), dtype=bool), held, risks)
        best = choice.best[0]
        final = held[best]._replace(scores=held[best].scores + choice.shift) if held else None
        return fits[best], choice, final

    def train(self, method: Method, settings: Settings, sigma: Array | None, k: float) -> Trained:
        """Train one network, leaving PyTorch's global random state as it was."""
        with torch.random.fork_rng([self.device] * (self.device.type == "cuda")):
            torch.manual_seed(settings.seed)
            module = build(self.model, self.sample.x.shape[1], self.options.hidden)
            network = Network(module.to(self.device), self.shape)
            epochs, history = self._epochs(network, method, settings, sigma, k), []
            best, least, state, patience = 0, np.inf, module.state_dict(), self.options.patience
            for epoch, risk in enumerate(epochs, 1):
                history.append(
                    {"train_risk": risk, **self._check(network, method, settings, sigma)}
                )
                if not np.isfinite(list(history[-1].values())).all():
                    raise ValueError(
                        f"Training diverged in epoch {epoch}. Lower the learning rate, raise "
                        "alpha, or scale the inputs."
                    )
                if patience is None:
                    best = epoch
                elif history[-1]["held_out_risk"] < least:
                    best, least = epoch, history[-1]["held_out_risk"]
                    state = copy.deepcopy(module.state_dict())
                elif epoch - best >= patience:
                    break
        if patience is not None:
            module.load_state_dict(state)
        return Trained(network, history, best, len(history) - best == patience)

    def _epochs(
        self, network: Network, method: Method, settings: Settings, sigma: Array | None, k: float
    ) -> Iterable[float]:
        """Take an epoch's steps, and yield the mean risk of its batches.

        The steps move a copy, and `network` is its running average over about the last tenth of
        them. Without that, the test error of nnPU swings by points from epoch to epoch.
        """
        sample, used = self.sample, ~self.held
        weights = method.weights(sample.weights[None] * used, sigma, k)
        x, role = network.tensor(sample.x[used]), sample.role[used]
        sides = network.tensor(np.concatenate(weights)[:, used])
        moving, steps = copy.deepcopy(network), itertools.count(1)
        kind = torch.optim.Adam if settings.solver == "adam" else _momentum_sgd
        rate, decay = self.options.learning_rate, settings.alpha or 0.0
        optimiser = kind(moving.module.parameters(), lr=rate, weight_decay=decay)
        moving.module.train()
        # By default a batch has 64 rows or more, and 16 or more of each group.
        count = min(len(role) // 64, np.bincount(role).min() // 16)
        if self.options.batch_size is not None:
            count = len(role) // self.options.batch_size
        rng = np.random.default_rng(settings.seed)
        for _ in self.watch(range(self.options.epochs)):
            risks = []
            for rows, factor in batches(role, count, rng):
                w_pos, w_neg = sides[:, rows] * network.tensor(factor)
                score, loss = moving.forward(x[rows]), settings.loss.name
                risk = objective.risk(score, w_pos, w_neg, loss, method.floor, settings.gamma)
                optimiser.zero_grad()
                risk.backward()
                optimiser.step()
                network.approach(moving, 9 / (8 + next(steps)))
                risks.append(risk.detach())
            yield torch.stack(risks).mean().item()

    def _check(
        self, network: Network, method: Method, settings: Settings, sigma: Array | None
    ) -> dict[str, float]:
        found = {}
        if self.held.any():
            weights = method.held_out_weights(self.sample.weights[None] * self.held, sigma)
            w_pos, w_neg = np.concatenate(weights)[:, self.held]
            both = risk_parts(settings.loss, network(self.sample.x[self.held]), w_pos, w_neg)
            found["held_out_risk"] = float(floored(*both, method.held_out_floor))
        if self.test is not None:
            found["test_error"] = float(np.mean((network(self.test[0]) >= 0) != self.test[1]))
        return found


def hold_out(role: Array, share: float, seed: int) -> Array:
    """Mark about `share` of each group's rows: at least one, and never all."""
    rng, held = np.random.default_rng([seed, 1]), np.zeros(len(role), dtype=bool)
    for value in np.unique(role):
        rows = rng.permutation(np.flatnonzero(role == value))
        if len(rows) < 3:
            raise ValueError("A network needs at least 3 rows in each group. Collect more rows.")
        held[rows[: np.clip(round(share * len(rows)), 1, len(rows) - 2)]] = True
    return held


def _momentum_sgd(parameters: Any, **options: Any) -> torch.optim.Optimizer:
    return torch.optim.SGD(parameters, momentum=0.9, **options)
