"""The losses and the weighted risk, in PyTorch."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor

from ..._core.losses import DoubleHinge


def _double_hinge(z: Tensor) -> Tensor:
    right, left = (((z - corner) ** 2 + DoubleHinge.rounding**2).sqrt() for corner in (1, -1))
    return (right + left - 2 * z) / 4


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
    """Return the risk. Under the floor, its gradient is that of Kiryo's Algorithm 1."""
    positive, negative = w_pos @ LOSSES[loss](score), w_neg @ LOSSES[loss](-score)
    if floor is None:
        return positive + negative
    climb = positive.detach() + floor - gamma * (negative - negative.detach())
    return torch.where(negative >= floor, positive + negative, climb)
