"""The losses and the weighted risk, in PyTorch.

These mirror `_optimize.losses` and `_optimize.risk`, with the derivatives left to autograd.
"""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor

from ..._optimize.losses import DoubleHinge, Likelihood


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
