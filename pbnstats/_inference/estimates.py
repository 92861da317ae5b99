"""A fit's reported estimates, their covariance, and which standard errors are withheld.

A linear model reports its coefficients on the scale of the data. The coefficients of a kernel model
mean nothing one by one, so it reports the mean slope of its score in each variable.
"""

from __future__ import annotations

from collections.abc import Callable, Collection

import numpy as np
import pandas as pd

from .._api.fit import Fit
from .._effects.finite_differences import Effects, Linearised
from .._effects.grids import VariableGrid, variable_grids
from .._effects.rows import fitted_rows
from .._frame.sample import Array
from .._learners.linear import KernelModel, LinearModel
from .._optimize.losses import LOSSES
from .._utils.memo import memoized
from .covariance import Covariance, Known, Withheld
from .effective_clusters import (
    EffectiveClusters,
    Withholding,
    clusters_off_median,
    find_effective_clusters,
    limited,
)
from .sandwich import Sandwich
from .separation import sparse_levels

#: This share of a row's weight is added to its curvature, so that none is 0.
_LEAST_CURVATURE = 1e-10


def reported(fit: Fit, coef: Array) -> pd.DataFrame:
    """Return the estimates to report for each row of `coef`, the fitted columns' coefficients."""
    if isinstance(fit.model, KernelModel):
        names, slopes = _mean_slopes(fit)
        return pd.DataFrame(slopes(coef), None, names)
    return pd.DataFrame(fit.encoder.features.scaling.restore(coef), None, fit.encoder.names)


def params(fit: Fit) -> pd.Series:
    """Return the reported estimates."""
    return trained_params(fit) + prior_shifts(fit)


@memoized
def trained_params(fit: Fit) -> pd.Series:
    """Return the reported estimates, before any `with_prior`."""
    return reported(fit, fit.coef[None]).iloc[0].rename(None)


def prior_shifts(fit: Fit) -> Array:
    """Return (estimates,): what `with_prior` added to each reported estimate."""
    shifts = np.zeros(len(trained_params(fit)))
    if isinstance(fit.model, KernelModel) or not fit.rule.prior_shift:
        return shifts
    shifts[0] = fit.rule.prior_shift
    return fit.encoder.features.scaling.restore(shifts)


def intercept_names(fit: Fit) -> list[str]:
    """Return the name of the intercept among the reported estimates, if they have one."""
    if isinstance(fit.model, KernelModel):
        return []
    model_spec = fit.encoder.model_spec
    return [model_spec.names[j] for j in model_spec.intercept_column]


def require_standard_errors(fit: Fit) -> None:
    """Raise an error that gives the cause, unless the fit has standard errors."""
    _ = fit.coef
    fit.covariance.require()


def interval_df(fit: Fit) -> float:
    """Return the degrees of freedom of Wald intervals and tests, which are infinite if normal.

    The sandwich of a stratified survey has the design's. Other covariances are inflated instead.
    """
    sizes = fit.sample_sizes
    is_linearised = sizes.n_strata is not None and isinstance(fit.covariance, Sandwich)
    return max(sizes.design_df or 0, 1) if is_linearised else np.inf


def interval_kind(fit: Fit, method: str = "normal") -> str:
    """Return a summary's name for the intervals: `method`, or Student's t with its df."""
    df = interval_df(fit)
    return method if np.isinf(df) else f"t({df})"


def covariance_for(fit: Fit, which: str) -> Covariance:
    """Return the covariance for scores ("linear"); or for "prob", with any fitted scale's noise."""
    scale = fit.settings.loss.scale
    if which != "prob" or scale is None or isinstance(fit.covariance, Withheld):
        return fit.covariance
    along = scale.error * fit.as_trained.coef
    return Known(fit.coef, fit.covariance.cov() + np.outer(along, along))


def params_covariance(fit: Fit) -> Covariance:
    """Return the covariance of the reported estimates."""
    if isinstance(fit.covariance, Withheld):
        return Withheld(params(fit).to_numpy(), Covariance())
    return trained_covariance(fit).shifted(prior_shifts(fit))


@memoized
def trained_covariance(fit: Fit) -> Covariance:
    """Return the covariance of `trained_params`."""
    require_standard_errors(fit)
    return fit.covariance.uninflated().mapped(lambda coef: reported(fit, coef).to_numpy())


@memoized
def slope_sizes(fit: Fit) -> Array:
    """Return each variable's mean absolute effect on the probability, for a kernel model."""
    effects = _mean_effects(fit, fit.population())
    return effects.sizes(fit.coef, fit.settings.loss.probability)


@memoized
def withholding(fit: Fit) -> Withholding:
    """Return the reasons to withhold standard errors, for the fitted columns' coefficients."""
    return Withholding(_few_clusters(fit), fit.regime.effective_clusters)


@memoized
def params_withholding(fit: Fit) -> Withholding:
    """Return the reasons to withhold standard errors, for the reported estimates."""
    if isinstance(fit.model, KernelModel):
        grids = variable_grids(fit).values()
        return effects_withholding(fit, grids, lambda: _mean_slopes(fit)[1])
    return withholding(fit).mapped(lambda: fit.encoder.features.scaling.combinations)


def effects_withholding(
    fit: Fit, grids: Collection[VariableGrid], linearised: Callable[[], Linearised]
) -> Withholding:
    """Return the reasons to withhold standard errors, for the effects of the `grids`."""
    few_clusters, sparse = withholding(fit).mapped(lambda: linearised().jacobian)
    if not isinstance(fit.model, KernelModel):
        return Withholding(few_clusters, sparse)

    # The kernel between a variable's usual value and a rare one is near 0. The penalty then sets
    # the slope, which hides how few clusters or rows have the rare value.
    frame = fit.rows("effects")
    sample = frame.sample
    if sample.clusters is not None:
        limits = []
        for grid in grids:
            values = frame.inputs[:, grid.input.position]
            n_clusters = clusters_off_median(values, sample.clusters, sample.total_weights)
            limits += [n_clusters] * len(grid.effect_names)
        few_clusters = limited(few_clusters, np.array(limits))
    if sparse is not None:
        outside_sparse_levels = frame.inputs[~sparse_levels(frame).rows]
        unidentified = [
            each for grid in grids for each in _unidentified(grid, outside_sparse_levels)
        ]
        sparse = limited(sparse, np.where(unidentified, 1, np.inf))
    return Withholding(few_clusters, sparse)


def _unidentified(grid: VariableGrid, inputs: Array) -> list[bool]:
    """Return, for each of a variable's effects, whether these rows fail to identify it."""
    values = np.unique(inputs[:, grid.input.position])
    if grid.labels is None:
        return [len(values) < 2]
    present = grid.level_of(values)
    return [0 not in present or j not in present for j in range(1, len(grid.labels))]


def _few_clusters(fit: Fit) -> EffectiveClusters | None:
    """Return the effective numbers of clusters behind the coefficients, if there are clusters."""
    if fit.sample_sizes.n_clusters is None or not isinstance(fit.model, LinearModel):
        return None
    frame = fit.rows("the clusters")
    sample = frame.sample
    assert sample.clusters is not None
    loss = LOSSES["logistic"] if fit.settings.loss.no_newton else fit.loss()[0]
    w_pos, w_neg = np.abs(fit.weights())[:, 0]
    curvature = loss.information(frame.matrix.score(fit.coef), w_pos, w_neg)
    curvature += _LEAST_CURVATURE * (w_pos + w_neg)
    columns = np.flatnonzero((fit.coef != 0) | (not fit.settings.l1_ratio))
    if not columns.size:
        return None
    # If the rows identify the coefficients, the penalty would only hide how few the clusters are.
    ridge = fit.alpha if sample.kernel or len(columns) >= len(sample.x) else 0.0
    return find_effective_clusters(
        sample.x, sample.clusters, curvature, ridge, columns, sample.strata
    )


@memoized
def _mean_slopes(fit: Fit) -> tuple[list[str], Linearised]:
    """Return the names of a kernel model's mean slopes, and their map from the coefficients."""
    slopes = _mean_effects(fit, fit.rows("these slopes").sample.total_weights)
    return slopes.names, slopes.linearised(fit.coef)


def _mean_effects(fit: Fit, weights: Array) -> Effects:
    frame = fit.rows("effects")
    return Effects(fit, variable_grids(fit).values(), fitted_rows(frame, weights))
