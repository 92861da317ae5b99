"""The result of `t_test`. It is imported on demand, since statsmodels is slow to load."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np
from statsmodels.stats.contrast import ContrastResults

from .._frame.sample import Array


class Contrasts(ContrastResults):
    """z tests of linear hypotheses, in which a single coefficient keeps its profile limits.

    `singles` maps each such row to the coefficient's position and its factor. `limits` maps
    alpha to the limits by position.
    """

    def __init__(
        self,
        effect: Array,
        standard_errors: Array,
        z: Array,
        singles: Mapping[int, tuple[int, float]],
        limits: Callable[[float], Mapping[int, Array]] | None,
    ) -> None:
        shape = (1, 1) if len(z) == 1 else z.shape  # as statsmodels has them
        super().__init__(
            effect=effect,
            statistic=z.reshape(shape),
            sd=standard_errors.reshape(shape),
            distribution="norm",
        )
        self._singles = singles
        self._limits = limits

    def conf_int(self, alpha: float = 0.05) -> Array:
        """Return the confidence limits of each effect."""
        ends = super().conf_int(alpha)
        for row, (position, factor) in self._singles.items():
            assert self._limits is not None
            ends[row] = np.sort(factor * self._limits(alpha)[position])
        return ends
