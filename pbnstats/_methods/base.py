"""What a method must tell the shared procedures."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from .._core.sample import Array, Counts, shares

#: σ, or a confidence, is raised to this before any power, as in the papers.
SIGMA_FLOOR = 0.01

#: A known prior, or a function that estimates it from each sample's row counts.
Prior: TypeAlias = float | Callable[[Array], Array]
#: A function from the knob's value to w_pos and w_neg.
Along: TypeAlias = Callable[[float], tuple[Array, Array]]


class Method:
    """A risk, given as the weight of each row's positive and negative loss.

    Wherever it is passed, `rows` holds row counts: (samples, rows).
    """

    #: The function's name, the summary's title, and the name of each group, by `role`.
    name: str
    title: str
    groups: tuple[str, ...]
    #: Whether group sizes were fixed by design, so that the bootstrap must keep them.
    stratified = True
    #: Whether the groups together, not the unlabeled rows alone, are a sample of the population.
    single = False
    #: The least that the negative part of the risk counts for: in the fit, and held out.
    floor: float | None = None
    held_out_floor: float | None = None
    #: The name of the value that `weights` depends on and a grid is searched for.
    knob: str | None = None
    #: A method whose fitted probability is this one's σ.
    first_stage: Method | None = None

    def __init__(self, role: Array, prior: Prior | None = None) -> None:
        self.role, self.prior = role, prior

    def share(self, rows: Array, role: int) -> Array:
        """Return each row's share of the given group."""
        return shares(rows, self.role == role)

    def pi(self, rows: Array) -> Array:
        """Return π as a column, a row per sample."""
        assert self.prior is not None
        values = self.prior(rows) if callable(self.prior) else np.full(len(rows), self.prior)
        return values[:, None]

    def rho(self, rows: Array) -> Array | None:
        """Return ρ as a column, if the risk uses one."""
        return None

    def sigma(self, counts: Counts) -> Array | None:
        """Return σ for each sample and row, if the risk uses one that needs no first stage."""
        return None

    def weights(self, rows: Array, sigma: Array | None, k: float) -> tuple[Array, Array]:
        """Return w_pos and w_neg, at the value `k` of the knob."""
        raise NotImplementedError

    def along(self, rows: Array, sigma: Array | None) -> Along:
        """Return `weights` as a function of the knob, which may share work among its values."""
        return partial(self.weights, rows, sigma)

    def one_step(self) -> Method:
        """Return the method for one-step replicates, whose σ may be found in one step too."""
        return self

    def held_out_weights(self, rows: Array, sigma: Array | None) -> tuple[Array, Array]:
        """Return the weights of the risk that fits are judged by on held-out rows."""
        return self.weights(rows, sigma, 1.0)


def odds_against(sigma: Array | None, k: float) -> Array:
    """Return (1 - σ^k) / σ^k."""
    assert sigma is not None
    return np.expm1(-k * np.log(sigma))
