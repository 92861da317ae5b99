"""The result of `t_test`. It is imported on demand, since statsmodels is slow to load."""

from __future__ import annotations

import math
from collections.abc import Callable

from statsmodels.stats.contrast import ContrastResults

from .._frame.sample import Array


class Contrasts(ContrastResults):
    """z or t tests of linear hypotheses, whose `limits` are given as a function of alpha."""

    def __init__(
        self,
        effect: Array,
        standard_errors: Array,
        z: Array,
        df: float,
        limits: Callable[[float], Array],
    ) -> None:
        shape = (1, 1) if len(z) == 1 else z.shape  # as statsmodels has them
        z, sd = z.reshape(shape), standard_errors.reshape(shape)
        if math.isinf(df):
            super().__init__(effect=effect, statistic=z, sd=sd, distribution="norm")
        else:
            super().__init__(effect=effect, t=z, sd=sd, df_denom=df)
        self._limits = limits

    def conf_int(self, alpha: float = 0.05) -> Array:
        """Return the confidence limits of each effect."""
        return self._limits(alpha)
