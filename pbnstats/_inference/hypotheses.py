"""Tests and intervals from estimates and their covariance, through statsmodels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtri, fdtrc, ndtri, stdtrit

from .._formula.constraints import constraints
from .._frame.sample import Array
from .._utils.options import number
from . import union
from .effective_clusters import TOO_FEW, EffectiveClusters, Withholding
from .profile import ProfileInference

#: A joint test uses chi-squared if its true size at `_LEVEL` is at most `_MAX_SIZE`, and otherwise
#: Hotelling's T².
_LEVEL = 0.05
_MAX_SIZE = 0.06


class TooFewReplicates(ValueError):
    """A joint test has at least as many constraints as the bootstrap has replicates."""


@dataclass(frozen=True)
class Profiled:
    """Profile-likelihood limits and tests for some of the `estimates`."""

    profile: ProfileInference
    estimates: Array
    errors: Array
    #: Under complete separation there is no test, and only a limit towards 0 can be trusted.
    is_separated: bool
    #: Estimates with too few effective clusters get no profile inference either.
    of_clusters: EffectiveClusters | None
    #: (estimates,): what was added to each after the likelihood was maximised.
    shifts: Array

    def limits(self, alpha: float) -> Array:
        """Return (profiled, 2): the confidence limits, extended to hold a penalised estimate."""
        shifts = self.shifts[self.profile.positions]
        low, high = self.profile.limits(number("alpha", alpha, 0, 1)).T + shifts
        estimates = self.estimates[self.profile.positions]
        if self.is_separated:
            is_up = (low > 0) & (estimates > 0)
            is_down = (high < 0) & (estimates < 0)
            low = np.select([is_up, is_down], [low, -np.inf], np.nan)
            high = np.select([is_up, is_down], [np.inf, high], np.nan)
        limits = np.column_stack([np.minimum(low, estimates), np.maximum(high, estimates)])
        return limits + self._nan_if_withheld[self.profile.positions, None]

    def by_position(self, alpha: float) -> dict[int, Array]:
        """Return the `limits` of each profiled coefficient, by its position."""
        return dict(zip(self.profile.positions.tolist(), self.limits(alpha), strict=True))

    def roots(self) -> Array:
        """Return (profiled,): the signed roots of the likelihood-ratio statistics."""
        return np.array([self.root(position, 0.0) for position in self.profile.positions])

    def single(self, combination: Array) -> int | None:
        """Return the profiled coefficient that a combination is a multiple of, if there is one."""
        used = np.flatnonzero(combination)
        return int(used[0]) if len(used) == 1 and used[0] in self.profile.positions else None

    def root(self, position: int, value: float) -> float:
        """Return the signed root of the statistic for one coefficient being `value`."""
        if self.is_separated:
            return np.nan
        root = self.profile.root(position, value - self.shifts[position])
        return root + self._nan_if_withheld[position]

    def statistic(self, matrix: Array, constants: Array) -> tuple[float, int] | None:
        """Return the likelihood-ratio statistic and df for one coefficient or a term, or None."""
        if len(matrix) == 1 and (at := self.single(matrix[0])) is not None:
            return self.root(at, constants[0] / matrix[0, at]) ** 2, 1
        used = tuple(np.flatnonzero(matrix.any(axis=0)).tolist())
        is_term = used in self.profile.terms and np.linalg.matrix_rank(matrix) == len(used)
        if not is_term or constants.any() or self.shifts[list(used)].any():
            return None
        if self.of_clusters and self.of_clusters.fewest(matrix) < TOO_FEW:
            return np.nan, len(used)
        return self.profile.term_statistic(used), len(used)

    @cached_property
    def _nan_if_withheld(self) -> Array:
        """Return (estimates,): NaN for estimates with too few effective clusters, and else 0."""
        return Withholding(self.of_clusters).masked(np.zeros(len(self.estimates)))


class Uncertainty(NamedTuple):
    """What tests need: estimates, their covariance, its draws and clusters, and any overrides."""

    params: pd.Series
    cov: Array
    n_draws: int | None
    #: The clusters less the strata.
    design_df: int | None
    withholding: Withholding
    profiled: Profiled | None = None
    #: The degrees of freedom of a single constraint's t test.
    interval_df: float = np.inf

    def among(self, at: Array) -> Uncertainty:
        """Return the uncertainty of the estimates at these positions, for Wald tests only."""
        return self._replace(
            params=self.params.iloc[at],
            cov=self.cov[np.ix_(at, at)],
            withholding=self.withholding.among(at),
            profiled=None,
        )

    @property
    def df(self) -> float:
        """The degrees of freedom of `cov`: the noise from few draws and few clusters adds up."""
        of_draws = None if self.n_draws is None else self.n_draws - 1
        noise = sum(1 / max(df, 1) for df in (of_draws, self.design_df) if df is not None)
        return 1 / noise if noise else np.inf


def quantile(alpha: float, df: float = np.inf) -> float:
    """Return the half-width in standard errors of a normal interval, or of a t one on `df`."""
    level = 1 - number("alpha", alpha, 0, 1) / 2
    return float(ndtri(level) if np.isinf(df) else stdtrit(df, level))


def wald_table(
    estimate: pd.Series, standard_error: pd.Series, alpha: float, df: float
) -> pd.DataFrame:
    """Return z or t tests and their intervals, with the column names of R's broom.

    An estimate of exactly 0 was left out of the fit, and has no test.
    """
    z = (estimate / standard_error).mask(estimate == 0)
    margin = quantile(alpha, df) * standard_error
    columns = {
        "estimate": estimate,
        "std.error": standard_error,
        "statistic": z,
        "p.value": union.two_sided(z, df),
        "conf.low": estimate - margin,
        "conf.high": estimate + margin,
    }
    return pd.DataFrame(columns)


def t_test(fits: Sequence[Uncertainty], hypotheses: Any) -> Any:
    """Test each linear hypothesis separately, over the `fits` of a range."""
    from .contrasts import Contrasts

    matrix, constants = constraints(hypotheses, list(fits[0].params.index))
    tests = [_z_tests(fit, matrix, constants) for fit in fits]
    z = union.weakest([each.z for each in tests])
    own = tests[0]
    standard_errors = own.standard_errors.copy()
    for row, (position, factor) in own.singles.items():
        assert own.profiled is not None
        standard_errors[row] = abs(factor) * own.profiled.errors[position]
    return Contrasts(own.effect, standard_errors, z, own.df, partial(_limits, tests))


def linear_table(
    uncertainty: Uncertainty, matrix: Array, offsets: Array | float, alpha: float
) -> pd.DataFrame:
    """Return the table of ``matrix @ params + offsets``, with the columns of `wald_table`.

    A multiple of one profiled coefficient has that coefficient's limits and test.
    """
    offsets = np.zeros(len(matrix)) + offsets
    tests = _z_tests(uncertainty, matrix, -offsets)
    low, high = tests.limits(alpha).T + offsets
    columns = {
        "estimate": tests.effect + offsets,
        "std.error": tests.standard_errors,
        "statistic": tests.z,
        "p.value": union.two_sided(tests.z, tests.df),
        "conf.low": low,
        "conf.high": high,
    }
    return pd.DataFrame(columns)


def _limits(tests: Sequence[_ZTests], alpha: float) -> Array:
    return union.limits([each.limits(alpha) for each in tests])


class _ZTests(NamedTuple):
    """One fit's tests of linear hypotheses. Each array is (hypotheses,)."""

    effect: Array
    #: Those for Wald intervals, even where the limits are from the profile likelihood.
    standard_errors: Array
    z: Array
    df: float
    #: Maps each row that is a multiple of a profiled coefficient to its position and that factor.
    singles: dict[int, tuple[int, float]]
    profiled: Profiled | None

    def limits(self, alpha: float) -> Array:
        """Return (hypotheses, 2): Wald limits, or a single coefficient's profile limits."""
        margins = quantile(alpha, self.df) * self.standard_errors
        ends = self.effect[:, None] + np.outer(margins, [-1, 1])
        for row, (position, factor) in self.singles.items():
            assert self.profiled is not None
            ends[row] = np.sort(factor * self.profiled.by_position(alpha)[position])
        return ends


def _z_tests(uncertainty: Uncertainty, matrix: Array, constants: Array) -> _ZTests:
    """Test each hypothesis by a z test, or by the profile likelihood."""
    variances = ((matrix @ uncertainty.cov) * matrix).sum(axis=1)
    variances = uncertainty.withholding.masked(variances, matrix)
    effect = matrix @ uncertainty.params.to_numpy()
    standard_errors = np.sqrt(np.maximum(variances, 0))
    with np.errstate(divide="ignore", invalid="ignore"):
        z = (effect - constants) / standard_errors
    singles = {}
    for row, combination in enumerate(matrix):
        if uncertainty.profiled and (at := uncertainty.profiled.single(combination)) is not None:
            factor = combination[at]
            z[row] = np.sign(factor) * uncertainty.profiled.root(at, constants[row] / factor)
            singles[row] = at, factor
    return _ZTests(
        effect, standard_errors, z, uncertainty.interval_df, singles, uncertainty.profiled
    )


def wald_test(fits: Sequence[Uncertainty], hypotheses: Any) -> Any:
    """Test linear hypotheses jointly, with the least statistic over the `fits` of a range."""
    matrix, constants = constraints(hypotheses, list(fits[0].params.index))
    tests = [_joint_test(fit, matrix, constants) for fit in fits]
    weakest = int(np.argmax([test.pvalue for test in tests]))  # or the first that is NaN
    test = tests[weakest]
    if len(fits) == 1 or np.isnan(test.pvalue):
        return test
    deviations = np.array([matrix @ fit.params.to_numpy() - constants for fit in fits])
    whitened = union.whitened(deviations, matrix @ fits[0].cov @ matrix.T)
    statistic = union.least_statistic(whitened, [float(each.statistic) for each in tests])
    least = _chi_squared(statistic, int(test.df_denom))
    return _as_hotelling(least, fits[weakest].df) if test.distribution == "hotelling" else least


def term_test(fits: Sequence[Uncertainty], matrix: Array) -> tuple[float, int, float]:
    """Return the statistic, degrees of freedom and p value for ``matrix @ params`` being 0.

    Coefficients that are all exactly 0 were left out of the fit, and have no test.
    """
    at = np.flatnonzero(matrix.any(axis=0))
    if any(each.profiled and np.isin(at, each.profiled.profile.positions).all() for each in fits):
        test = wald_test(fits, matrix)
    elif fits[0].params.iloc[at].any():
        test = wald_test([each.among(at) for each in fits], matrix[:, at])
    else:
        test = _no_test(len(matrix))
    return float(test.statistic), len(matrix), float(test.pvalue)


def _joint_test(uncertainty: Uncertainty, matrix: Array, constants: Array) -> Any:
    """Return one fit's Wald test, or its test by the profile likelihood."""
    most = np.inf if uncertainty.design_df is None else uncertainty.design_df
    if len(matrix) > most and np.linalg.matrix_rank(matrix) > most:
        return _no_test(len(matrix))
    if by_ratio := uncertainty.profiled and uncertainty.profiled.statistic(matrix, constants):
        return _chi_squared(*by_ratio)
    if np.isnan(uncertainty.cov).any():
        return _no_test(len(matrix))
    if uncertainty.n_draws is not None and len(matrix) >= uncertainty.n_draws:
        raise TooFewReplicates(
            f"{uncertainty.n_draws} bootstrap replicates cannot test {len(matrix)} constraints "
            "jointly. Refit with n_boot many times larger than that."
        )
    if not uncertainty.withholding.allows_joint_test(matrix):
        return _no_test(len(matrix))
    # statsmodels judges rank without regard to units, so give each constraint unit variance.
    spread = np.sqrt(((matrix @ uncertainty.cov) * matrix).sum(axis=1))
    spread[spread == 0] = 1.0
    scaled = matrix / spread[:, None], constants / spread
    test = _results(uncertainty.params, uncertainty.cov).wald_test(scaled, use_f=False, scalar=True)

    # A single constraint keeps the p value of the summary's z or t test.
    rank = int(test.df_denom)
    if np.isfinite(uncertainty.interval_df):
        return _as_hotelling(test, uncertainty.interval_df)
    if rank < 2 or np.isinf(uncertainty.df):
        return test
    if rank > uncertainty.df + 1e-9:
        return _no_test(rank)
    is_oversized = _hotelling(chdtri(rank, _LEVEL), rank, uncertainty.df) > _MAX_SIZE
    return _as_hotelling(test, uncertainty.df) if is_oversized else test


def _as_hotelling(test: Any, df: float) -> Any:
    test.distribution = "hotelling"
    test.pvalue = _hotelling(float(test.statistic), int(test.df_denom), df)
    return test


def _hotelling(statistic: float, rank: int, df: float) -> float:
    """Return Hotelling's p value for a Wald statistic; `df` is that of the covariance."""
    left = df - rank + 1
    return fdtrc(rank, left, statistic * left / (rank * df))


def _no_test(rank: int) -> Any:
    return _chi_squared(np.nan, rank)


def _chi_squared(statistic: float, rank: int) -> Any:
    from statsmodels.stats.contrast import ContrastResults

    return ContrastResults(
        statistic=statistic, df_denom=rank, distribution="chi2", dist_args=(rank,)
    )


def _results(params: pd.Series, cov: Array) -> Any:
    from statsmodels.base.model import LikelihoodModelResults

    model = SimpleNamespace(data=SimpleNamespace(cov_names=list(params.index)))
    results = LikelihoodModelResults(model, params.to_numpy(), cov)
    results.df_resid = np.inf
    return results
