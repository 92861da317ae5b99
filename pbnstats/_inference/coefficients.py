"""Tables of the reported estimates: standard errors, confidence intervals, tests and paths."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._api.fit import Fit
from .._effects.grids import variable_grids
from .._frame.sample import Array, moments
from .._learners.linear import KernelModel
from .._utils.options import choice, number
from . import estimates, hypotheses, union
from .covariance import Withheld
from .effective_clusters import Withholding
from .estimates import params_withholding
from .regime import RegimeKind


def draws(fit: Fit) -> pd.DataFrame:
    """Return the bootstrap draws of the estimates, or raise an error that says why none exist."""
    if (unused := fit.covariance.unused_draws()) is not None:
        return estimates.reported(fit, unused)
    values = estimates.params_covariance(fit).draws()
    if values is None:
        if fit.regime.kind is RegimeKind.FIRTH:
            raise ValueError(
                "This fit has no bootstrap draws: its intervals are from the profile of Firth's "
                "likelihood. Use conf_int(), or give alpha to resample a ridge fit."
            )
        if not fit.regime.has_standard_errors:
            raise ValueError("This fit has no bootstrap draws. Refit with n_boot above 1.")
        raise ValueError(
            "This fit has no draws, because its standard errors are not from the bootstrap. Refit "
            "with cov_type='bootstrap'."
        )
    return pd.DataFrame(values, columns=estimates.params(fit).index, copy=True)


def has_draws(fit: Fit) -> bool:
    """Return whether the fit has bootstrap draws. This runs the bootstrap."""
    covariance = fit.covariance
    sources = covariance.draws, covariance.unused_draws
    return covariance.available() and any(drawn() is not None for drawn in sources)


def standard_errors(fit: Fit) -> pd.Series:
    """Return the standard errors; NaN for those that are withheld."""
    values = params_withholding(fit).masked(estimates.params_covariance(fit).errors())
    return pd.Series(values, estimates.params(fit).index)


def effective_clusters(fit: Fit) -> pd.Series:
    """Return each estimate's effective number of clusters. A large one may be given as infinite."""
    few_clusters = params_withholding(fit).few_clusters
    numbers = np.inf if few_clusters is None else few_clusters.clusters()
    return pd.Series(numbers, estimates.params(fit).index)


def sparse_level_mask(fit: Fit) -> Array:
    """Return (estimates,): NaN for an estimate that depends on sparse levels, and otherwise 0."""
    sparse = Withholding(sparse_levels=params_withholding(fit).sparse_levels)
    return sparse.masked(np.zeros(len(estimates.params(fit))))


def covariance(fit: Fit) -> pd.DataFrame:
    """Return the covariance matrix, with NaN for estimates that depend on sparse levels."""
    names = estimates.params(fit).index
    blanks = sparse_level_mask(fit)
    return pd.DataFrame(
        estimates.params_covariance(fit).cov() + blanks + blanks[:, None], names, names
    )


def intervals(fit: Fit, alpha: float, method: str) -> pd.DataFrame:
    """Return confidence intervals: the lower limits in column 0, and the upper in column 1."""
    own = _own_intervals(fit, alpha, method)
    others = (_own_intervals(other, alpha, method) for other in fit.over_range()[1:])
    return pd.DataFrame(union.limits([own, *others]), own.index)


def share_from_range(fit: Fit, alpha: float, method: str) -> pd.Series:
    """Return the share of each interval's width that the range of assumptions adds."""
    own, whole = _own_intervals(fit, alpha, method), intervals(fit, alpha, method)
    return 1 - (own[1] - own[0]) / (whole[1] - whole[0]).replace(np.inf, np.nan)


def _own_intervals(fit: Fit, alpha: float, method: str) -> pd.DataFrame:
    """Return the confidence intervals at the fit's own values of the assumptions."""
    tail = number("alpha", alpha, 0, 1) / 2
    is_percentile = choice("method", method, ("normal", "percentile")) == "percentile"
    if is_percentile and not _is_bootstrap_invalid(fit):
        ends = draws(fit).quantile([tail, 1 - tail]).reset_index(drop=True).T
        ends = ends.mask(standard_errors(fit).isna(), axis=0)
    else:
        margin = hypotheses.quantile(alpha, estimates.interval_df(fit)) * standard_errors(fit)
        ends = pd.DataFrame({0: estimates.params(fit) - margin, 1: estimates.params(fit) + margin})
    if profiled := _profiled(fit):
        ends.iloc[profiled.profile.positions] = profiled.limits(alpha)
    return ends


def tests(fit: Fit) -> pd.DataFrame:
    """Return the estimates, their standard errors, and the test of each being 0."""
    estimates.require_standard_errors(fit)
    return union.table([_own_tests(each) for each in fit.over_range()])


def _own_tests(fit: Fit) -> pd.DataFrame:
    df = estimates.interval_df(fit)
    found = hypotheses.wald_table(estimates.params(fit), standard_errors(fit), 0.05, df).iloc[:, :4]
    z = found["statistic"].to_numpy(copy=True)
    if profiled := _profiled(fit):
        z[profiled.profile.positions] = profiled.roots()
    return found.assign(**{"statistic": z, "p.value": union.two_sided(z, df)})


def table(fit: Fit, alpha: float, method: str, exponentiate: bool = False) -> pd.DataFrame:
    """Return the coefficient table of R's broom, or only the estimates if no more is known."""
    found = estimates.params(fit).to_frame("estimate").copy()
    if fit.covariance.available():
        found = tests(fit)
        found[["conf.low", "conf.high"]] = intervals(fit, alpha, method).to_numpy()
    if not exponentiate:
        return found
    require_odds(fit)
    return exponentiated(found)


def exponentiated(found: pd.DataFrame) -> pd.DataFrame:
    """Return a `table` with the exponentials of its estimates and their limits, as broom does."""
    with np.errstate(over="ignore"):
        return found.assign(**np.exp(found.filter(["estimate", "conf.low", "conf.high"])))


def require_odds(fit: Fit) -> None:
    """Raise an error unless the fit's loss makes its scores log-odds."""
    loss = fit.settings.loss
    if loss.scale_note:
        raise ValueError(
            f"The {loss.name} loss gives no odds ratios, because its coefficients are not "
            "log-odds. Refit with loss='logistic'."
        )


def standard_deviations(fit: Fit) -> pd.Series:
    """Return the standard deviation, in the training rows, of each estimate's column."""
    names = estimates.params(fit).index
    if not isinstance(fit.model, KernelModel):
        scaling = fit.encoder.features.scaling
        if estimates.intercept_names(fit):
            return pd.Series(scaling.scale, names)
        frame = fit.rows("the columns' standard deviations")
        x = fit.encoder.model_spec.build(frame.inputs)[:, scaling.kept]
        return pd.Series(moments(x, frame.sample.total_weights)[1], names)
    frame = fit.rows("the variables' standard deviations")
    found = []
    for grid in variable_grids(fit).values():
        x = frame.inputs[:, [grid.input.position]]
        if grid.labels is not None:
            x = grid.level_of(x) == np.arange(1, len(grid.labels))
        found += list(moments(x, frame.sample.total_weights)[1])
    return pd.Series(found, names)


def standardized_sizes(fit: Fit) -> pd.Series:
    """Return the absolute slopes per standard deviation, by which plots select terms."""
    params = estimates.params(fit)
    if fit.frame is None and isinstance(fit.model, KernelModel):
        return pd.Series(estimates.slope_sizes(fit), params.index)
    # Without the rows or an intercept, the columns' root mean squares are all that is known.
    scale = fit.encoder.features.scaling.scale if fit.frame is None else standard_deviations(fit)
    return (params * scale).abs().drop(estimates.intercept_names(fit))


def tidy(
    fit: Fit, alpha: float, method: str = "normal", exponentiate: bool = False
) -> pd.DataFrame:
    """Return the coefficient table with the terms in a column."""
    return table(fit, alpha, method, exponentiate).rename_axis("term").reset_index()


def odds_ratios(fit: Fit, alpha: float, method: str) -> pd.DataFrame:
    """Return the odds ratios, their confidence limits and p values."""
    found = table(fit, alpha, method, exponentiate=True).rename(columns={"estimate": "odds.ratio"})
    return found.filter(["odds.ratio", "conf.low", "conf.high", "p.value"])


def t_test(fit: Fit, r_matrix: Any) -> Any:
    """Return a separate test of each linear hypothesis in `r_matrix`."""
    return hypotheses.t_test(uncertainties(fit), r_matrix)


def wald_test(fit: Fit, r_matrix: Any) -> Any:
    """Return the joint test of the linear hypotheses in `r_matrix`."""
    return hypotheses.wald_test(uncertainties(fit), r_matrix)


def anova(fit: Fit) -> pd.DataFrame:
    """Return a Wald test of each term, or a likelihood-ratio test if it is profiled."""
    terms = term_matrices(fit)
    fits = uncertainties(fit)
    tests = [hypotheses.term_test(fits, matrix) for matrix in terms.values()]
    return pd.DataFrame(tests, list(terms), ["statistic", "df", "p.value"]).rename_axis("term")


def term_matrices(fit: Fit) -> dict[str, Array]:
    """Return for each term the rows of the identity matrix that select its coefficients."""
    if isinstance(fit.model, KernelModel):
        raise ValueError("A kernel model has no terms to test. Use get_margeff().")
    identity = np.eye(len(fit.coef))
    columns = fit.encoder.model_spec.term_columns(fit.encoder.features.scaling.kept)
    return {term: identity[at] for term, at in columns.items()}


def combinations(fit: Fit, vectors: Array, alpha: float) -> pd.DataFrame:
    """Return the table of linear combinations of a formula's coefficients, at this fit alone.

    `vectors` is (combinations, columns of the model matrix), aliased and offset columns included.
    A combination that is not estimable is NaN.
    """
    encoder = fit.encoder
    offsets = vectors[:, encoder.model_spec.offset_columns].sum(axis=1)
    found = linear(fit, vectors[:, encoder.features.scaling.kept], alpha, offsets)
    found[~encoder.estimable_changes(vectors)] = np.nan
    return found


def linear(fit: Fit, matrix: Array, alpha: float, offsets: Array | float = 0.0) -> pd.DataFrame:
    """Return the table of ``matrix @ params + offsets`` at this fit alone."""
    if fit.covariance.available():
        return hypotheses.linear_table(uncertainty(fit), matrix, offsets, alpha)
    return pd.DataFrame({"estimate": matrix @ estimates.params(fit).to_numpy() + offsets})


def k_profile(fit: Fit) -> pd.DataFrame | None:
    """Return the false-negative rate at each k of the grid, if that rate selects k."""
    rule = fit.rule
    if not (fit.method.aims_at_phi and fit.chosen) or rule.fnr() is None:
        return None
    grid = fit.settings.grid
    fnr = rule.profile().fnr[np.isin(fit.settings.path, grid)]
    return pd.DataFrame({"k": grid, "fnr": fnr, "criterion": (fnr - rule.boundary_phi) ** 2})


def path(fit: Fit) -> pd.DataFrame:
    """Return the slopes by k: per standard deviation of each column, or else as reported."""
    _ = fit.coef
    by_k = fit.rule.profile().coef
    assert by_k is not None
    grid = list(fit.settings.grid)
    coef = by_k[np.isin(fit.settings.path, grid)]
    if isinstance(fit.model, KernelModel):
        return estimates.reported(fit, coef).set_axis(grid)
    first_slope = int(fit.encoder.features.intercept)
    return pd.DataFrame(coef, grid, fit.encoder.names).iloc[:, first_slope:]


def uncertainties(fit: Fit) -> list[hypotheses.Uncertainty]:
    """Return the `uncertainty` of each fit of a range, or raise an error if there is none."""
    estimates.require_standard_errors(fit)
    return [uncertainty(each) for each in fit.over_range()]


def uncertainty(fit: Fit) -> hypotheses.Uncertainty:
    """Return the reported estimates, with a covariance under which Wald intervals are valid."""
    covariance = estimates.params_covariance(fit)
    if fit.regime.kind is RegimeKind.FIRTH:
        covariance = fit.covariance.mapped(fit.encoder.features.scaling.restore)
    drawn = covariance.draws()
    n_draws = None if drawn is None else len(drawn)
    return hypotheses.Uncertainty(
        estimates.params(fit),
        covariance.cov(),
        n_draws,
        fit.sample_sizes.design_df,
        params_withholding(fit),
        _profiled(fit),
        estimates.interval_df(fit),
    )


def _profiled(fit: Fit) -> hypotheses.Profiled | None:
    profile = fit.regime.profile
    if profile is None:
        return None
    is_separated = fit.regime.kind is RegimeKind.SEPARATED
    reported = estimates.params(fit).to_numpy(), standard_errors(fit).to_numpy()
    return hypotheses.Profiled(
        profile,
        *reported,
        is_separated,
        params_withholding(fit).few_clusters,
        estimates.prior_shifts(fit),
    )


def _is_bootstrap_invalid(fit: Fit) -> bool:
    return fit.regime.kind is RegimeKind.FIRTH or isinstance(fit.covariance, Withheld)
