"""Everything that one fit found, for the results, summary and plots to read."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from .._arrays.sample import Array
from .._methods.base import Method
from .._procedures.bootstrap import Draws, bootstrap
from .._procedures.fitting import Estimate, Estimator, Settings
from .frame import ModelFrame


@dataclass(frozen=True)
class Fit:
    """`estimate` is a batch of one: the sample as observed."""

    frame: ModelFrame
    method: Method
    settings: Settings
    n_boot: int
    sigma: Array | None
    estimate: Estimate
    rho_given: bool = False
    #: How σ̃ was obtained, in words, and the bandwidths if by kernel densities.
    sigma_source: str = ""
    bandwidth: pd.DataFrame | None = field(default=None, repr=False)

    @property
    def coef(self) -> Array:
        """The coefficients of the standardised columns."""
        return self.estimate.coef[0]

    @property
    def sizes(self) -> tuple[int, int]:
        """The number of observations that are positive, and that are not."""
        sample = self.frame.sample
        return int(sample.weights @ sample.positive), int(sample.weights @ ~sample.positive)

    @property
    def alpha(self) -> float:
        return 1 / sum(self.sizes) if self.settings.alpha is None else self.settings.alpha

    @cached_property
    def draws(self) -> Draws:
        """The bootstrap, run on first use."""
        estimator = Estimator(self.frame.sample, self.method, self.settings)
        return bootstrap(estimator, self.estimate.path[0], self.n_boot)

    @property
    def has_errors(self) -> bool:
        """Whether enough replicates succeeded to give standard errors."""
        return len(self.draws.coef) >= 2
