"""Build a network, and score rows with it."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..._core.sample import Array

#: A rarely non-zero column has huge standardised values; the built-in network caps them here.
_CAP = 5.0


def find_device(device: Any) -> torch.device:
    """Return the device asked for, having tried it; by default a CUDA one if there is any."""
    if device is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.zeros(1, device=device).device
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        cause = str(error).splitlines()[0]
        raise ValueError(f"Cannot use device={device!r} ({cause}). Try device='cpu'.") from None


def build(model: str | nn.Module, columns: int, hidden: Sequence[int]) -> nn.Module:
    """Return a copy of the user's module, or a new ReLU network with batch normalisation."""
    if isinstance(model, nn.Module):
        return copy.deepcopy(model)
    layers: list[nn.Module] = [nn.Hardtanh(-_CAP, _CAP)]
    for before, after in itertools.pairwise([columns, *hidden]):
        layers += [nn.Linear(before, after, bias=False), nn.BatchNorm1d(after), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(hidden[-1], 1))


def rebuild(columns: int, hidden: Sequence[int], state: Mapping[str, Array]) -> Network:
    """Return the built-in network with saved weights, on the CPU."""
    with torch.random.fork_rng([]):
        module = build("mlp", columns, hidden)
    module.load_state_dict(
        {name: torch.tensor(values) for name, values in state.items()}, assign=True
    )
    return Network(module, (columns,))


class Network:
    """A module, and the shape in which it takes a row."""

    def __init__(self, module: nn.Module, shape: tuple[int, ...]) -> None:
        self.module, self.shape = module, shape

    def tensor(self, values: Array) -> Tensor:
        """Copy an array to the module's device and type."""
        like = next(self.module.parameters())
        return torch.tensor(np.ascontiguousarray(values), dtype=like.dtype, device=like.device)

    def forward(self, x: Tensor) -> Tensor:
        """Return one score per row."""
        try:
            score = self.module(x.reshape(len(x), *self.shape))
        except RuntimeError as error:
            raise ValueError(
                f"The module failed on rows of shape {self.shape}: {error}. Match its first layer "
                "to the data (a formula's columns, less the intercept)."
            ) from error
        if score.numel() != len(x):
            raise ValueError(
                f"The module must return one score per row, but gave shape {tuple(score.shape)} "
                f"for {len(x)} rows. End it with a linear layer of one output."
            )
        return score.reshape(-1)

    def approach(self, other: Network, share: float) -> None:
        """Move the weights that `share` of the way to those of a like network."""
        states = self.module.state_dict().values(), other.module.state_dict().values()
        for own, theirs in zip(*states, strict=True):
            if isinstance(own, Tensor):
                own.lerp_(theirs, share) if own.is_floating_point() else own.copy_(theirs)

    @torch.no_grad()
    def __call__(self, x: Array) -> Array:
        """Score rows in evaluation mode."""
        self.module.eval()
        blocks = (self.tensor(x[first : first + 4096]) for first in range(0, len(x), 4096))
        return np.concatenate([[], *(self.forward(b).double().cpu().numpy() for b in blocks)])
