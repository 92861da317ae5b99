"""Tests and intervals from estimates and their covariance, through statsmodels."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtri, fdtrc, ndtr, ndtri

from .._core.options import number
from .._core.sample import Array
from .._formula.constraints import constraints
from .clusters import TOO_FEW, Support, supported

#: A joint test is by chi-squared as long as that, at the first level, rejects at most the second.
_LEVEL = 0.05
_TOLERATED = 0.06


class Uncertainty(NamedTuple):
    """A covariance matrix, and what it was estimated from."""

    cov: Array
    n_draws: int | None
    n_clusters: int | None
    support: Support | None

    def among(self, at: Array) -> Uncertainty:
        """Return that of the estimates at these positions."""
        block = np.ix_(at, at)
        support = self.support and Support(self.support.whole[block], self.support.hidden[block])
        return self._replace(cov=self.cov[block], support=support)

    @property
    def df(self) -> float:
        """The degrees of freedom of `cov`: the noise from few draws and few clusters adds up."""
        noise = sum(1 / max(n - 1, 1) for n in (self.n_draws, self.n_clusters) if n is not None)
        return 1 / noise if noise else np.inf


def quantile(alpha: float) -> float:
    """Return the half-width of a normal interval, in standard errors."""
    return float(ndtri(1 - number("alpha", alpha, 0, 1) / 2))


def normal_table(estimate: pd.Series, error: pd.Series, alpha: float = 0.05) -> pd.DataFrame:
    """Return z tests and normal intervals, with the column names of R's broom.

    An estimate of exactly 0 was left out of the fit, as by the lasso, and has no test.
    """
    z = (estimate / error).mask(estimate == 0)
    margin = quantile(alpha) * error
    columns = {
        "estimate": estimate,
        "std.error": error,
        "statistic": z,
        "p.value": 2 * ndtr(-z.abs()),
        "conf.low": estimate - margin,
        "conf.high": estimate + margin,
    }
    return pd.DataFrame(columns)


def t_test(params: pd.Series, known: Uncertainty, hypotheses: Any) -> Any:
    """Test each of the hypotheses on its own."""
    matrix, constants = constraints(hypotheses, list(params.index))
    test = _results(params, known.cov).t_test((matrix, constants), use_t=False)
    blank = supported(np.zeros(len(matrix)), known.support, matrix)
    if np.isnan(blank).any():
        for name in "sd", "statistic", "tvalue", "pvalue":
            values = getattr(test, name)
            setattr(test, name, values + blank.reshape(np.shape(values)))
    return test


def wald_test(params: pd.Series, known: Uncertainty, hypotheses: Any) -> Any:
    """Test the hypotheses jointly."""
    matrix, constants = constraints(hypotheses, list(params.index))
    too_many = known.n_clusters is not None and len(matrix) >= known.n_clusters
    if too_many and np.linalg.matrix_rank(matrix) >= (known.n_clusters or 0):
        return _no_test(len(matrix))
    if known.n_draws is not None and len(matrix) >= known.n_draws:
        raise ValueError(
            f"{known.n_draws} bootstrap replicates cannot test {len(matrix)} constraints jointly. "
            "Refit with n_boot many times larger than that."
        )
    if known.support is not None and known.support.fewest(matrix) < TOO_FEW:
        return _no_test(len(matrix))
    # statsmodels judges rank without regard to units, so give each constraint unit variance.
    spread = np.sqrt(((matrix @ known.cov) * matrix).sum(axis=1))
    spread[spread == 0] = 1.0
    scaled = matrix / spread[:, None], constants / spread
    test = _results(params, known.cov).wald_test(scaled, use_f=False, scalar=True)

    # A single constraint keeps the p value of the summary's z test.
    rank = int(test.df_denom)
    if rank < 2 or np.isinf(known.df):
        return test
    if rank > known.df + 1e-9:
        return _no_test(rank)
    if _hotelling(chdtri(rank, _LEVEL), rank, known.df) > _TOLERATED:
        test.distribution = "hotelling"
        test.pvalue = _hotelling(float(test.statistic), rank, known.df)
    return test


def _hotelling(statistic: float, rank: int, df: float) -> float:
    """Return the p value of a Wald statistic whose covariance has `df` degrees of freedom."""
    left = df - rank + 1
    return fdtrc(rank, left, statistic * left / (rank * df))


def _no_test(rank: int) -> Any:
    from statsmodels.stats.contrast import ContrastResults

    return ContrastResults(statistic=np.nan, df_denom=rank, distribution="chi2", dist_args=(rank,))


def _results(params: pd.Series, cov: Array) -> Any:
    from statsmodels.base.model import LikelihoodModelResults

    model = SimpleNamespace(data=SimpleNamespace(cov_names=list(params.index)))
    results = LikelihoodModelResults(model, params.to_numpy(), cov)
    results.df_resid = np.inf
    return results
