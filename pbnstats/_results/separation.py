"""Find out whether the groups overlap enough for a linear fit's intervals to hold."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._core.losses import LOSSES
from .._core.matrix import Matrix
from .._core.options import listing
from .._core.risk import Risk
from .._core.sample import shares
from .._core.solvers import newton
from .fit import Fit

#: Intervals are marked when fewer observations overlap than this, or than this per coefficient.
_FEW_OVERLAPPING = 20
_OVERLAP_PER_COEFFICIENT = 3
DISTRUST = "Do not trust the intervals and p values"


def _overlap(fit: Fit) -> float:
    """Return how many observations a nearly unpenalised logistic fit puts on the wrong side."""
    sample = fit.frame.sample
    rows, p = sample.weights[None], sample.x.shape[1]
    weights = shares(rows) * sample.positive, shares(rows) * ~sample.positive
    risk = Risk(Matrix(sample.x), LOSSES["logistic"], *weights, np.full((1, p), 1e-10))
    score = sample.x @ newton(risk, np.zeros((1, p)))[0]
    return sample.weights @ ((score > 0) != sample.positive)


def _separating(fit: Fit) -> list[str]:
    """Return the columns on which the groups do not overlap, and the levels of one group only."""
    frame, positive = fit.frame, fit.frame.sample.positive
    causes = []
    for name, x in zip(frame.names, frame.sample.x.T, strict=True):
        apart = x[positive].min() >= x[~positive].max() or x[positive].max() <= x[~positive].min()
        if apart and x.min() < x.max():
            causes.append(name)
    for variable, codes in zip(frame.design.variables, frame.coded.T, strict=True):
        if variable.levels and not any(name.startswith(f"{variable.name}[") for name in causes):
            lonely = np.setxor1d(codes[positive], codes[~positive]).astype(int)
            causes += [f"{variable.name} = {variable.levels[j]}" for j in lonely]
    return causes


def separation(fit: Fit) -> Iterator[str]:
    """Yield notes on columns, or a whole boundary, that split the groups."""
    if len(fit.sizes) == 1 or fit.frame.basis is not None:
        return
    causes, n_coef = listing(_separating(fit)), len(fit.frame.names)
    # Unlabeled rows hold positives, so no boundary is meant to split them from the labelled ones.
    split = "Unlabeled" not in fit.method.groups and not fit.settings.l1_ratio
    overlap = _overlap(fit) if split else np.inf
    size = "the penalty limits their size" if fit.alpha else "nothing limits their size"
    if overlap == 0:
        yield (
            "Complete separation: a linear boundary splits the two groups"
            + (f" (see {causes})" if causes else "")
            + f". The data hardly pins the coefficients down, and {size}. {DISTRUST}."
        )
        return
    if causes:
        yield (
            f"Separation by {causes}: the groups do not overlap there. The data hardly pins those "
            f"coefficients down, and {size}; do not trust their intervals and p values."
        )
    if overlap < min(max(_FEW_OVERLAPPING, _OVERLAP_PER_COEFFICIENT * n_coef), min(fit.sizes) / 2):
        yield (
            f"Near separation: a linear boundary gets all but {overlap:.0f} observations right, so "
            f"these few set the size of {n_coef} coefficients. {DISTRUST}."
        )
