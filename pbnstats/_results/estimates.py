"""Quantities derived from a fit, with their standard errors."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._core.sample import Array
from .._display.describe import coefficient_cells
from .._display.summary import Summary
from .inference import normal_table, quantile


@dataclass(frozen=True, repr=False, eq=False)
class MarginalEffects:
    """What `Results.get_margeff` returns. It prints as its summary.

    Attributes
    ----------
    margeff, margeff_se : Series
        The effects, by variable, and their bootstrap standard errors.

    Examples
    --------
    >>> effects = res.get_margeff()
    >>> list(effects.margeff.index), bool((effects.pvalues < 0.05).all())
    (['x1', 'x2'], True)
    """

    margeff: pd.Series
    margeff_se: pd.Series
    _facts: tuple[tuple[str, str], ...]
    _notes: tuple[str, ...]

    @property
    def tvalues(self) -> pd.Series:
        """z values."""
        return self.summary_frame()["statistic"]

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p values."""
        return self.summary_frame()["p.value"]

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return normal intervals: the lower ends in column 0, the upper in column 1."""
        return self.summary_frame(alpha)[["conf.low", "conf.high"]].set_axis([0, 1], axis=1)

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return a row per effect, with the columns of `Results.tidy`."""
        return normal_table(self.margeff, self.margeff_se, alpha)

    def summary(self, alpha: float = 0.05) -> Summary:
        """Return the table, ready to print."""
        cells = coefficient_cells(self.summary_frame(alpha), alpha, "dy/dx")
        return Summary("Marginal effects", self._facts, (cells,), self._notes)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().as_html()


@dataclass(frozen=True, repr=False, eq=False)
class Prediction:
    """What `Results.get_prediction` returns. Everything is on the index of the rows.

    Examples
    --------
    >>> list(res.get_prediction({"x1": 1.0, "x2": 0.5}).summary_frame())
    ['mean', 'mean_se', 'mean_ci_lower', 'mean_ci_upper']
    """

    _score: pd.Series
    _error: Array
    #: From the boundary's score to what is predicted.
    _link: Callable[[Array], Array]

    @property
    def predicted_mean(self) -> pd.Series:
        """The predictions."""
        return self._moved(0.0).rename("mean")

    @property
    def se_mean(self) -> pd.Series:
        """Their standard errors, by the delta method."""
        return ((self._moved(1e-4) - self._moved(-1e-4)) / 2e-4).rename("mean_se")

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return intervals, made for the score and mapped as it is, in columns 0 and 1."""
        return pd.concat([self._moved(side * quantile(alpha)) for side in (-1, 1)], axis=1)

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return all of these as one table."""
        values = np.column_stack([self.predicted_mean, self.se_mean, self.conf_int(alpha)])
        names = ["mean", "mean_se", "mean_ci_lower", "mean_ci_upper"]
        return pd.DataFrame(values, self._score.index, names)

    def _moved(self, errors: float) -> pd.Series:
        return pd.Series(
            self._link(self._score.to_numpy() + errors * self._error), self._score.index
        )

    def __repr__(self) -> str:
        return repr(self.summary_frame())
