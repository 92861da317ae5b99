"""What the training rows show about a fit: whether the groups overlap, and whether σ is of use."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._core.losses import LOSSES
from .._core.matrix import Matrix
from .._core.risk import Risk
from .._core.sample import Array, Sample, shares
from .._core.solvers import newton
from .._formula.frame import ModelFrame
from .._methods.base import SIGMA_FLOOR, SigmaProfile

#: Just enough of a ridge to keep a fit finite if the groups separate.
_TINY_RIDGE = 1e-10
#: σ repeats the label if it is within this share of its range from that label's end.
_NEAR_END = 0.01


class Separation(NamedTuple):
    """How far the groups lie apart."""

    #: The observations on the wrong side of a linear boundary; infinite if they were not counted.
    overlap: float
    #: The columns on which the groups do not overlap, and the levels of one group only.
    causes: tuple[str, ...]


NO_SEPARATION = Separation(np.inf, ())


def separation(frame: ModelFrame, count_overlap: bool) -> Separation:
    return Separation(_overlap(frame.sample) if count_overlap else np.inf, _causes(frame))


def sigma_profile(sample: Sample, sigma: Array) -> SigmaProfile:
    """`sigma` is (rows,)."""
    share = shares(sample.weights)
    near = _NEAR_END * np.ptp(sigma)
    repeats = np.where(sample.positive, sigma > sigma.max() - near, sigma < sigma.min() + near)
    return SigmaProfile(
        lowest=float(sigma.min()),
        highest=float(sigma.max()),
        mean=float(sigma.mean()),
        repeating=float(share @ repeats),
        floored=float(share @ (sigma <= SIGMA_FLOOR)),
    )


def _overlap(sample: Sample) -> float:
    """Return how many observations a nearly unpenalised logistic fit puts on the wrong side."""
    share = shares(sample.weights[None])
    zeros = np.zeros((1, sample.x.shape[1]))
    weights = share * sample.positive, share * ~sample.positive
    risk = Risk(Matrix(sample.x), LOSSES["logistic"], *weights, zeros + _TINY_RIDGE)
    score = sample.x @ newton(risk, zeros)[0]
    return float(sample.weights @ ((score > 0) != sample.positive))


def _causes(frame: ModelFrame) -> tuple[str, ...]:
    positive = frame.sample.positive
    causes = []
    for name, x in zip(frame.encoder.names, frame.sample.x.T, strict=True):
        apart = x[positive].min() >= x[~positive].max() or x[positive].max() <= x[~positive].min()
        if apart and x.min() < x.max():
            causes.append(name)
    for variable, codes in zip(frame.encoder.variables, frame.inputs.T, strict=True):
        if variable.levels and not any(name.startswith(f"{variable.name}[") for name in causes):
            lonely = np.setxor1d(codes[positive], codes[~positive]).astype(int)
            causes += [f"{variable.name} = {variable.levels[j]}" for j in lonely]
    return tuple(causes)
