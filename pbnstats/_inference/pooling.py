"""Inference from one fit, or from fits to imputed data sets, over any range of assumptions.

Each function takes a sequence of fits. Several are combined by Rubin's (1987) rules at each value
of the assumptions, and `union` then combines those values, as it does for a single fit.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtrc, stdtrit

from .._api.fit import Fit
from .._diagnostics.note import Note
from .._frame.sample import Array
from .._utils.options import number
from . import coefficients, hypotheses, union
from .hypotheses import Uncertainty


class JointTest(NamedTuple):
    """A test of `df` constraints: chi-squared for one fit, and F for pooled fits."""

    statistic: float
    df: int
    p_value: float
    df_denominator: float = np.nan


def table(
    fits: Sequence[Fit], table_of: Callable[[Fit], pd.DataFrame], alpha: float
) -> pd.DataFrame:
    """Combine the tables that `table_of` gives for each fit, which have the columns of `tidy`.

    Pooled tables also have ``df``, and ``fmi``, the fraction of missing information.
    """
    number("alpha", alpha, 0, 1)
    if not fits[0].covariance.available():
        return table_of(fits[0])
    tables = [[table_of(fit) for fit in imputations] for imputations in _by_assumption(fits)]
    if len(fits) == 1:
        return union.table([only for (only,) in tables])
    return union.table([_rubin(each, _complete_df(fits), alpha) for each in tables])


def joint_tester(fits: Sequence[Fit]) -> Callable[[Array], JointTest]:
    """Return a function of a matrix R that tests R b = 0 for the reported coefficients b."""
    if len(fits) == 1:
        over_range = coefficients.uncertainties(fits[0])
        return lambda matrix: JointTest(*hypotheses.term_test(over_range, matrix))
    by_assumption = [list(map(coefficients.uncertainty, each)) for each in _by_assumption(fits)]
    return partial(_pooled_test, by_assumption, _complete_df(fits))


def notes(fits: Sequence[Fit], notes_of: Callable[[Fit], Iterable[Note]]) -> list[Note]:
    """Return the fits' notes. A kind of note that differs between imputations is given once."""
    by_fit = [list(notes_of(fit)) for fit in fits]
    found: list[Note] = []
    for position, own in enumerate(by_fit, 1):
        seen = {note.code for note in found}
        for note in own:
            if note.code not in seen:
                is_shared = all(note in each for each in by_fit)
                prefix = "" if is_shared else f"In imputation {position}: "
                found.append(replace(note, text=prefix + note.text))
    return found


def _by_assumption(fits: Sequence[Fit]) -> Iterator[list[Fit]]:
    """Yield, for each value of the assumptions, every imputation's fit at that value.

    The data set the range of an estimated prior, and can cut the range of ρ short. So if one
    imputation has fewer values than another, its nearest one stands in for each.
    """
    own, *ranges = [list(fits), *(fit.over_range()[1:] for fit in fits)]
    yield own
    longest = max(ranges, key=len)
    for j, target in enumerate(longest):
        yield [
            others[j]
            if len(others) == len(longest)
            else min((fit, *others), key=partial(_distance, target))
            for fit, others in zip(fits, ranges, strict=True)
        ]


def _distance(a: Fit, b: Fit) -> float:
    return abs((a.prior or 0) - (b.prior or 0)) + abs((a.rho or 0) - (b.rho or 0))


def _complete_df(fits: Sequence[Fit]) -> float:
    """Return the degrees of freedom that complete data would have: residual, or the design's."""
    sizes = min((fit.sample_sizes for fit in fits), key=lambda each: each.n_observations)
    residual_df = sizes.n_observations - len(fits[0].coef)
    return max(min(residual_df, sizes.design_df or residual_df), 1)


def _rubin(tables: Sequence[pd.DataFrame], complete_df: float, alpha: float) -> pd.DataFrame:
    """Return Rubin's estimates, with t tests and intervals."""
    m = len(tables)
    estimates = np.array([each["estimate"] for each in tables])
    within = np.mean([each["std.error"] ** 2 for each in tables], axis=0)
    between = (1 + 1 / m) * estimates.var(axis=0, ddof=1)
    estimate, standard_error = estimates.mean(axis=0), np.sqrt(within + between)
    with np.errstate(invalid="ignore"):  # a contrast of a value with itself has no variance
        increase, t = between / within, estimate / standard_error
    df = _barnard_rubin(increase, 1, m, complete_df)
    margin = np.where(standard_error == 0, 0, stdtrit(df, 1 - alpha / 2) * standard_error)
    columns = {
        "estimate": estimate,
        "std.error": standard_error,
        "statistic": t,
        "p.value": union.two_sided(t, df),
        "conf.low": estimate - margin,
        "conf.high": estimate + margin,
        "df": df,
        "fmi": (increase + 2 / (df + 3)) / (increase + 1),
    }
    return pd.DataFrame(columns, tables[0].index)


def _barnard_rubin(increase: Array, k: int, m: int, complete_df: float) -> Array:
    """Return Barnard and Rubin's (1999) degrees of freedom for `k` estimates from `m` imputations.

    `increase` is the relative increase in variance that the missing values cause.
    """
    missing_share = increase / (1 + increase)
    observed_df = complete_df * (complete_df + 1) / (complete_df + 3) * (1 - missing_share)
    return np.asarray(1 / (missing_share**2 / ((m - 1) * (k + 1) / 2) + 1 / observed_df))


def _pooled_test(
    by_assumption: Sequence[Sequence[Uncertainty]], complete_df: float, matrix: Array
) -> JointTest:
    """Return the F test D1 of Li, Raghunathan and Rubin (1991), at its weakest over any range."""
    k, m = len(matrix), len(by_assumption[0])
    every = [fit for imputations in by_assumption for fit in imputations]
    covariance_df = min(fit.df for fit in every) if k > 1 else np.inf
    if k > covariance_df or not all(
        np.isfinite(fit.cov).all() and fit.withholding.allows_joint_test(matrix) for fit in every
    ):
        return JointTest(np.nan, k, np.nan)

    means, covariances, statistics, increases = [], [], [], []
    for imputations in by_assumption:
        estimates = np.array([matrix @ fit.params.to_numpy() for fit in imputations])
        within = matrix @ np.mean([fit.cov for fit in imputations], axis=0) @ matrix.T
        whitened = union.whitened(estimates, within)
        increases.append((1 + 1 / m) * whitened.var(axis=0, ddof=1).mean())
        statistics.append(np.sum(whitened.mean(axis=0) ** 2) / (1 + increases[-1]))
        means.append(estimates.mean(axis=0))
        covariances.append(within)
    f = union.least_statistic(union.whitened(np.array(means), covariances[0]), statistics) / k
    if np.isfinite(covariance_df):  # Hotelling's allowance for few replicates or clusters
        f *= (covariance_df - k + 1) / covariance_df
        complete_df = min(complete_df, covariance_df - k + 1)
    df = _denominator_df(max(increases), k, m, complete_df)
    return JointTest(f, k, float(fdtrc(k, df, f)), df)


def _denominator_df(increase: float, k: int, m: int, complete_df: float) -> float:
    """Return Reiter's (2007) degrees of freedom where they exist, or else Barnard and Rubin's."""
    t = k * (m - 1)
    a = increase * t / max(t - 2, 1)
    adjusted_df = complete_df * (complete_df + 1) / (complete_df + 3)
    c1, c2 = adjusted_df - 2 * (1 + a), adjusted_df - 4 * (1 + a)
    if k == 1 or t <= 4 or c2 <= 0:
        return float(_barnard_rubin(np.array(increase), k, m, complete_df))
    terms = (
        c1 / ((1 + a) ** 2 * c2)
        + 8 * c1 / ((1 + a) * c2**2)
        + 4 / ((1 + a) * c2)
        + 4 / (c2 * c1)
        + 16 * c1 / c2**3
        + 8 / c2**2
    )
    return 4 + 1 / (1 / c2 + a**2 * terms / (t - 4))
