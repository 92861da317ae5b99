"""Everything that one fit found, for the results, summary and plots to read."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._core.matrix import Matrix, slices
from .._core.risk import risk_parts
from .._core.sample import Array
from .._core.solvers import refine
from .._formula.frame import ModelFrame
from .._inference.bootstrap import Draws
from .._learners.linear import Estimate, Estimator
from .._learners.problem import cross_fits
from .._learners.settings import Settings
from .._methods.base import Method
from .._rule.gate import Gate
from .._rule.guarantee import Guarantee
from .._rule.selection import Choice
from .call import Call
from .margins import average_effects, averaged_rows
from .replicates import Replicates

if TYPE_CHECKING:
    from .._learners.neural.epochs import Trained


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
    call: Call = field(repr=False)
    bandwidth: pd.DataFrame | None = field(default=None, repr=False)
    gate: Gate | None = None
    guarantee: Guarantee | None = None

    def boundary(self, matrix: Matrix) -> Array:
        """Return the model's own scores, with the shift of the intercept."""
        raise NotImplementedError

    def scores(self, coded: Array, index: Any = None) -> tuple[Array, Array]:
        """Return the boundary's score and the gate's. The lower of the two is the final score."""
        if coded is self.frame.coded:
            return self.boundary(self.frame.matrix(coded)), self.margin(coded)
        index = range(len(coded)) if index is None else index
        blocks = slices(len(coded), 2**23 // self.frame.sample.x.shape[1])
        found = [self.boundary(self.frame.matrix(coded[rows], index[rows])) for rows in blocks]
        return np.concatenate([[], *found]), self.margin(coded)

    def margin(self, coded: Array) -> Array:
        """Return the gate's score; infinite without a gate."""
        if self.gate is None:
            return np.full(len(coded), np.inf)
        return self.gate.margin(coded) + self._guaranteed

    @property
    def shift(self) -> float:
        """What was added to the intercept."""
        return float(self.choice.shift[0]) + self._guaranteed

    @property
    def _guaranteed(self) -> float:
        return 0.0 if self.guarantee is None else self.guarantee.shift

    @property
    def phi(self) -> float | None:
        """The false-negative rate that the whole rule aims at."""
        if self.gate is not None:
            return self.gate.phi
        return float(self.choice.phi[0]) if self.settings.uses_phi else self.settings.phi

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
        if self.guarantee is not None:
            return self.guarantee.fnr, "on the validation positives"
        fnr = self._boundary_fnr if self.gate is None else self.gate.fnr
        how = "on the validation positives" if self.frame.sample.validation else self._measured
        return None if np.isnan(fnr) else (fnr, how)

    @property
    def _boundary_fnr(self) -> float:
        return float(self.choice.fnr[0])

    @property
    def _measured(self) -> str:
        return "on the held-out positives"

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
        score = self.boundary(Matrix(sample.x, sample.offset))
        up, down = risk_parts(self.settings.loss, score - self.shift, *weights)
        return up.item(), down.item()


@dataclass(frozen=True, kw_only=True)
class LinearFit(Fit):
    estimate: Estimate
    replicates: Replicates

    @property
    def coef(self) -> Array:
        """The coefficients of the sample's columns."""
        coef = self.estimate.coef.copy()
        coef[0] += self._guaranteed
        return coef

    def boundary(self, matrix: Matrix) -> Array:
        # Unlike a matrix product, this keeps equal rows tied.
        coef = self.coef
        found = np.concatenate([[], *((matrix.x[b] * coef).sum(axis=1) for b in matrix.blocks)])
        return found if matrix.offset is None else found + matrix.offset

    def restore(self, coef: Array) -> pd.DataFrame:
        """Return rows of coefficients on the scale of the data; for a kernel, mean slopes."""
        frame = self.frame
        if frame.basis is None:
            return pd.DataFrame(frame.scaling.restore(coef), columns=frame.names)
        return average_effects(frame, coef, lambda score: score, *averaged_rows(frame))

    @cached_property
    def params(self) -> pd.Series:
        return self.restore(self.coef[None]).iloc[0].rename(None)

    @cached_property
    def restored_draws(self) -> pd.DataFrame:
        return self.restore(self.draws.coef)

    @property
    def converged(self) -> bool:
        return self.estimate.converged

    @property
    def n_boot(self) -> int:
        return self.replicates.n_boot

    @property
    def draws(self) -> Draws:
        """The bootstrap, run on first use."""
        return self.replicates.run(self)

    @property
    def has_errors(self) -> bool:
        return len(self.draws.coef) >= 2

    @cached_property
    def _boundary_fnr(self) -> float:
        if not np.isnan(self.choice.fnr[0]):
            return float(self.choice.fnr[0])
        sample, k = self.frame.sample, self.choice.k_star[0]
        problem = Estimator(sample, self.method, self.settings).problem(sample.counts(), self.sigma)
        return float(problem.held_out(refine(problem.risk(k), self.coef[None]), k).fnr()[0])

    @property
    def _measured(self) -> str:
        crossed = self.gate is not None or cross_fits(self.method, self.settings)
        return "cross-fitted" if crossed else "leave-one-out"


@dataclass(frozen=True, kw_only=True)
class NetworkFit(Fit):
    trained: Trained
    #: The model, and the rows held out, in words.
    description: str
    n_held: int

    def boundary(self, matrix: Matrix) -> Array:
        return self.trained.network(matrix.x) + self.shift

    @property
    def converged(self) -> bool:
        return self.trained.stopped_early
