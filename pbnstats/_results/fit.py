"""Everything that one fit found, for the results, summary and plots to read."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._arrays.risk import parts
from .._arrays.sample import Array
from .._methods.base import Method
from .._procedures.bootstrap import Draws, bootstrap
from .._procedures.fitting import Estimate, Estimator
from .._procedures.selection import Choice
from .._procedures.settings import Settings
from .._tables.frame import ModelFrame

if TYPE_CHECKING:
    from .._networks.training import Trained


@dataclass(frozen=True, kw_only=True)
class Fit:
    """What all models have. `choice` and `sigma` are a batch of one: the sample as observed."""

    frame: ModelFrame
    method: Method
    settings: Settings
    sigma: Array | None
    choice: Choice
    #: Where "prior", "rho", "sigma" and "alpha" came from, in words, if not simply given.
    origins: dict[str, str]
    bandwidth: pd.DataFrame | None = field(default=None, repr=False)

    def score(self, x: Array) -> Array:
        """Score rows that were prepared as those of the sample."""
        raise NotImplementedError

    @property
    def converged(self) -> bool:
        raise NotImplementedError

    @property
    def has_errors(self) -> bool:
        """Whether there are standard errors."""
        return False

    @property
    def fnr(self) -> tuple[float, str] | None:
        """The final rule's false-negative rate out of sample, and how it was measured."""
        raise NotImplementedError

    @property
    def sizes(self) -> list[int]:
        """The number of observations in each group."""
        return self.frame.sample.sizes

    @property
    def alpha(self) -> float:
        return 1 / sum(self.sizes) if self.settings.alpha is None else self.settings.alpha

    @property
    def prior(self) -> float | None:
        rows = self.frame.sample.weights[None]
        return None if self.method.prior is None else self.method.pi(rows).item()

    @property
    def rho(self) -> float | None:
        rho = self.method.rho(self.frame.sample.weights[None])
        return None if rho is None else rho.item()

    @cached_property
    def risk_parts(self) -> tuple[float, float]:
        """The positive and the negative part of the training risk, without floor or penalty."""
        sample = self.frame.sample
        weights = self.method.weights(sample.weights[None], self.sigma, self.choice.k_star[0])
        up, down = parts(self.settings.loss, self.score(sample.x) - self.choice.shift[0], *weights)
        return up.item(), down.item()


@dataclass(frozen=True, kw_only=True)
class LinearFit(Fit):
    estimate: Estimate
    n_boot: int

    @property
    def coef(self) -> Array:
        """The coefficients of the standardised columns."""
        return self.estimate.coef[0]

    def score(self, x: Array) -> Array:
        return (x * self.coef).sum(axis=1)  # unlike a matrix product, this keeps equal rows tied

    @property
    def converged(self) -> bool:
        return bool(self.estimate.converged[0])

    @cached_property
    def draws(self) -> Draws:
        """The bootstrap, run on first use."""
        estimator = Estimator(self.frame.sample, self.method, self.settings)
        return bootstrap(estimator, self.estimate.path[0], self.n_boot)

    @property
    def has_errors(self) -> bool:
        return len(self.draws.coef) >= 2

    @cached_property
    def fnr(self) -> tuple[float, str]:
        sample, choice = self.frame.sample, self.choice
        estimator = Estimator(sample, self.method, self.settings, measure=True)
        if np.isnan(choice.fnr[0]):
            choice = estimator(sample.counts(), self.sigma, self.estimate.path[0]).choice
        how = "cross-fitted" if estimator.cross_fits else "leave-one-out"
        return float(choice.fnr[0]), "on the validation positives" if sample.validation else how


@dataclass(frozen=True, kw_only=True)
class NetworkFit(Fit):
    trained: Trained
    #: The model, and the rows held out, in words.
    description: str
    n_held: int

    def score(self, x: Array) -> Array:
        return self.trained.network(x) + self.choice.shift[0]

    @property
    def converged(self) -> bool:
        return self.trained.stopped_early

    @property
    def fnr(self) -> tuple[float, str] | None:
        which = "validation" if self.frame.sample.validation else "held-out"
        fnr = float(self.choice.fnr[0])
        return None if np.isnan(fnr) else (fnr, f"on the {which} positives")
