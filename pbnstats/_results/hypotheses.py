"""Tests and intervals from estimates and their covariance, through statsmodels."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from .._core.options import number
from .._core.sample import Array
from .._formula.constraints import constraints


def quantile(alpha: float) -> float:
    """Return the half-width of a normal interval, in standard errors."""
    return float(ndtri(1 - number("alpha", alpha, 0, 1) / 2))


def normal_table(estimate: pd.Series, error: pd.Series, alpha: float = 0.05) -> pd.DataFrame:
    """Return z tests and normal intervals, with the column names of R's broom."""
    z = (estimate / error).mask(estimate == 0, 0.0)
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


def t_test(params: pd.Series, cov: Array, hypotheses: Any) -> Any:
    """Test each of the hypotheses on its own."""
    return _results(params, cov).t_test(constraints(hypotheses, list(params.index)), use_t=False)


def wald_test(params: pd.Series, cov: Array, hypotheses: Any, n_draws: int | None) -> Any:
    """Test the hypotheses jointly. `n_draws` is the number of draws behind `cov`, if any."""
    matrix, constants = constraints(hypotheses, list(params.index))
    if n_draws is not None and len(matrix) >= n_draws:
        raise ValueError(
            f"{n_draws} bootstrap replicates cannot test {len(matrix)} constraints jointly. "
            "Refit with n_boot many times larger than that."
        )
    # statsmodels judges rank without regard to units, so give each constraint unit variance.
    spread = np.sqrt(np.einsum("ij,jk,ik->i", matrix, cov, matrix))
    spread[spread == 0] = 1.0
    scaled = matrix / spread[:, None], constants / spread
    return _results(params, cov).wald_test(scaled, use_f=False, scalar=True)


def _results(params: pd.Series, cov: Array) -> Any:
    from statsmodels.base.model import LikelihoodModelResults

    model = SimpleNamespace(data=SimpleNamespace(cov_names=list(params.index)))
    results = LikelihoodModelResults(model, params.to_numpy(), cov)
    results.df_resid = np.inf
    return results
