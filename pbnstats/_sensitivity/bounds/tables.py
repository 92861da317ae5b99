"""The tables of `Bounds`: bounds on coefficients and rates, breakdown values, Γ benchmarks.

Γ, called `ratio`, bounds the density ratio of the unobserved to the observed negatives.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._api.fit import Fit
from ..._diagnostics.note import Note
from ..._frame.model_frame import ModelFrame
from ..._frame.sample import Array, shares
from ..._inference import identifiability, union
from ..._inference.effective_clusters import TOO_FEW, find_effective_clusters, resting_on
from ..._inference.estimates import withholding
from ..._inference.separation import sparse_levels
from ..._learners.base import Task
from ..._learners.linear import KernelModel, LinearModel
from ..._learners.linear_risks import needs_cross_fitting
from ..._methods.margins import MarginsPbN
from ..._methods.pbn import PbN
from ..._methods.pubn import PUbN
from ..._optimize.matrix import Matrix
from ..._utils import options
from . import rates
from .breakdown import GAMMA_GRID, Breakdown, CoefficientBounds, trace_bounds, trace_cost
from .population import PopulationModel, StandardErrors
from .rates import RATES, Share

_DEFAULT_MAX_RATIO = 5.0
_MAX_RATIO = 10_000
#: The limits on `cost`: for an explicit call, and for the bounds that a report adds by default.
MAX_COST = 1e12
MAX_REPORT_COST = 2e10
#: The columns of `Bounds.selection`: fractions of the way from the observed negatives to the
#: positives.
_BENCHMARK_FRACTIONS = {"halfway": 0.5, "all_the_way": 1.0}
BOUND_COLUMNS = ["lower", "upper", "conf.low", "conf.high"]


class Targets(NamedTuple):
    """The linear combinations of the coefficients that are bounded."""

    names: list[str]
    #: (targets, fitted columns).
    combinations: Array
    #: (targets,): which are averages over the population, whose weights would change with Γ too.
    is_averaged: Array | bool = False


class RegressionBounds(NamedTuple):
    """Bounds on the population's regression. Each array outside `bounds` is (coefficients,)."""

    #: As in `Targets`.
    names: list[str]
    combinations: Array
    bounds: CoefficientBounds
    breakdown: Breakdown
    #: The ridge penalty that the user gave, or 0.
    alpha: float
    #: Whether separation makes the coefficient infinite without a penalty.
    separated: Array
    #: The effective number of clusters for the coefficient.
    clusters: Array
    #: Whether near separation or a sparse level leaves the coefficient without a valid interval.
    uncertain: Array

    @property
    def baseline(self) -> Array:
        """The coefficients at Γ = 1; minus infinity if they are unbounded."""
        return self.bounds.values[0, 0]

    @property
    def max_breakdown(self) -> float:
        """The largest Γ up to which a coefficient is said to be significant."""
        return float(np.nanmax(self.breakdown.significance, initial=1))


class Population(NamedTuple):
    """A prior, and the share of the negatives that are observable."""

    prior: float
    seen: float


class RuleRates(NamedTuple):
    """The rule's out-of-sample error rates among the observed negatives and the positives."""

    fpr: Share
    fnr: Share
    in_folds: bool


@dataclass(frozen=True, repr=False, eq=False)
class BoundsData:
    """The data of the public `Bounds`, which adds the summary and the plot."""

    table: pd.DataFrame
    breakdown: pd.DataFrame
    selection: pd.DataFrame
    _fit: Fit
    _ratios: tuple[float, ...]
    _alpha: float
    #: One for each of `populations`. A kernel model has none: its coefficients are not the
    #: formula's.
    _regressions: list[RegressionBounds]
    #: None for a contrast. `table` then has odds ratios, and `_regressions` their logarithms.
    _rates: RuleRates | None
    #: Notes on what a contrast's odds ratios are.
    _contrast_notes: tuple[Note, ...] = ()

    @property
    def _is_contrast(self) -> bool:
        return self._rates is None

    @property
    def _regression(self) -> RegressionBounds | None:
        return next(iter(self._regressions), None)

    @property
    def _search_limit(self) -> float:
        """The largest Γ of the search for breakdown values."""
        return max(GAMMA_GRID[-1], self._ratios[-1])


def unsupported_reason(fit: Fit) -> str | None:
    """Return the error message for a fit that does not support bounds, or else None."""
    if isinstance(fit.method, PUbN):
        return (
            "A pubn() fit needs no bounds(), since its unlabeled rows include the missing "
            "negatives. To vary its assumptions, use sensitivity(). For bounds that ignore the "
            "unlabeled rows, refit with pbn()."
        )
    if not isinstance(fit.method, PbN | MarginsPbN):
        return (
            f"bounds() is for pbn() fits, and this is a {fit.method.name}() fit. If its negatives "
            "are a biased sample, refit with pbn(). To vary its other assumptions, use "
            "sensitivity()."
        )
    if not isinstance(fit.model, LinearModel):
        return (
            f"{fit.model.noun} has no bounds: it has no coefficients, and its false-positive rate "
            "on the rows that it was fitted to would be too optimistic. Use model='linear' or "
            "'rbf'."
        )
    return None


def ratio_grid(ratio: Any) -> tuple[float, ...]:
    """Return the values of Γ that ``ratio=`` asks for, sorted."""
    ratio = _DEFAULT_MAX_RATIO if ratio is None else ratio
    given = np.atleast_1d(np.asarray(ratio, dtype=object))
    values = {options.number("ratio", value, 1, _MAX_RATIO, "[]") for value in given}
    if not values:
        raise ValueError("ratio is an empty grid. Give at least one value, or leave it out.")
    if np.ndim(ratio) == 0:
        values |= {value for value in GAMMA_GRID if value < max(values)}
    return tuple(sorted(values))


def cost(fit: Fit, ratios: Sequence[float], n_targets: int | None = None) -> float:
    """Return the estimated cost of the bounds, by default of every coefficient; see `MAX_COST`."""
    if isinstance(fit.model, KernelModel):
        return 0.0
    per_target = trace_cost(fit.sample_sizes.n_rows, len(fit.coef), ratios)
    return len(populations(fit)) * (n_targets or len(fit.coef)) * per_target


def observed_share(fit: Fit, prior: float | None = None) -> float:
    """Return the share of all negatives that are observable, ρ / (1 - π), at any other `prior`.

    It is the worst case, which gives the widest bounds: the low end of a range, or 0 with no ρ.
    """
    fit = fit.as_trained
    if fit.method.given_rho is None:
        return 0.0
    assert fit.prior is not None
    assert fit.rho is not None
    rho = fit.rho if fit.ranges.rho is None else fit.ranges.rho.low
    return min(rho / (1 - (fit.prior if prior is None else prior)), 1.0)


def populations(fit: Fit) -> list[Population]:
    """Return the population that the fit assumes, and those at the ends of any range."""
    trained = fit.as_trained.prior_range
    assert fit.prior_range is not None
    assert trained is not None
    # Another prior from `with_prior` keeps the observable share of the negatives.
    return [
        Population(prior, observed_share(fit, trained.low if fit.original else prior))
        for prior in (fit.prior_range.value, *fit.prior_range.ends)
    ]


def raking_ratios(fit: Fit) -> tuple[float, float] | None:
    """Return the range of the density ratio that the raking weights imply; None without margins."""
    if not isinstance(fit.method, MarginsPbN):
        return None
    sample = fit.rows("bounds()").sample
    negative = ~sample.positive
    factors = shares(fit.weights()[1][0, negative]) / shares(sample.total_weights[negative])
    seen = observed_share(fit)
    ratios = np.maximum(factors - seen, 0) / (1 - seen)
    return float(ratios.min()), float(ratios.max())


def regression(
    fit: Fit, assumed: Population, targets: Targets, ratios: Sequence[float], alpha: float
) -> RegressionBounds:
    """Return the bounds on each target. They are infinite where separation makes it so."""
    sample = fit.rows("bounds()").sample
    has_given_ridge = fit.spec.arguments.get("alpha") is not None and not fit.settings.l1_ratio
    ridge = fit.alpha if has_given_ridge else 0.0
    population = PopulationModel(sample, *assumed, ridge)
    estimates = targets.combinations
    separated = population.separated(estimates)
    finite = ~separated | (ridge > 0)
    bounds, breakdown = trace_bounds(population, estimates[finite], ratios, alpha)

    def expanded(values: Array, filler: Any) -> Array:
        result = np.full((*values.shape[:-1], len(finite)), filler)
        result[..., finite] = values
        return result

    baseline = population.by_row(population.baseline)
    few_clusters = withholding(fit).few_clusters
    if fit.settings.l1_ratio and sample.clusters is not None:  # the fit's own omits columns
        every = np.arange(len(fit.coef))
        few_clusters = find_effective_clusters(
            sample.x, sample.clusters, baseline.local.curvature[0], 0, every, sample.strata
        )
    few_clusters = few_clusters and few_clusters.mapped(estimates)
    effective = np.full(len(finite), np.inf) if few_clusters is None else few_clusters.clusters()
    has_enough_rows = identifiability.has_enough_rows(baseline, sample)
    sparse = sparse_levels(fit.rows("bounds()")).rows
    uncertain = np.full(len(finite), not has_enough_rows)
    if has_enough_rows and sparse.any():
        matrix = Matrix(sample.x)
        sparse_support = resting_on(
            matrix, baseline.local.curvature[0], np.zeros(len(fit.coef)), sparse, ()
        )
        uncertain = sparse_support.clusters(estimates) < TOO_FEW
    uncertain &= finite & (ridge == 0)
    withheld = uncertain | (finite & (effective < TOO_FEW))
    std_error = np.where(withheld, np.nan, expanded(bounds.std_errors.value, np.inf))
    std_errors = StandardErrors(std_error, expanded(bounds.std_errors.df, 1.0))
    significance = np.where(withheld, np.nan, expanded(breakdown.significance, 1.0))
    values = expanded(bounds.values, [[-np.inf], [np.inf]])
    values = np.where(
        targets.is_averaged & (np.array(bounds.ratios) > 1)[:, None, None], np.nan, values
    )
    lost = np.array([expanded(breakdown.sign, 1.0), significance])
    return RegressionBounds(
        names=targets.names,
        combinations=estimates,
        bounds=CoefficientBounds(bounds.ratios, values, std_errors),
        breakdown=Breakdown(*np.where(targets.is_averaged & (lost > 1), np.nan, lost)),
        alpha=ridge,
        separated=separated,
        clusters=np.where(finite, effective, np.inf),
        uncertain=uncertain,
    )


def rule_rates(fit: Fit, frame: ModelFrame, alpha: float) -> RuleRates:
    """Score every row by a boundary that was fitted without it, and by any gate."""
    sample = frame.sample
    rule = fit.rule
    method = fit.method
    if isinstance(method, PbN) and rule.debiasing.corrected:
        method = method.corrected()
    sigma = fit.sigma if fit.uses_sigma else None
    task = Task(sample, method, fit.settings, frame.splitter(linear=True), sigma)
    assert isinstance(fit.model, LinearModel)
    unshifted = fit.model.shifted(-rule.shift).coef
    accepted = rates.accepted(task, fit.rule.k, unshifted, rule.shift - rule.cut)
    accepted *= rule.gate_scores(frame.inputs) >= rule.cut
    fpr = Share.of(sample, ~sample.positive, accepted, alpha)

    # The rule has its own rate for the positives. The scores here show how much that is worth.
    missed = Share.of(sample, sample.positive, 1 - accepted, alpha)
    own = rule.fnr()
    fnr = missed if own is None else missed._replace(value=own)
    if fit.sample_sizes.n_validation is not None:
        fnr = fnr._replace(
            size=fnr.size * fit.sample_sizes.n_validation / fit.sample_sizes.by_role[0]
        )
    return RuleRates(fpr, fnr, needs_cross_fitting(method, fit.settings))


def table(
    fit: Fit,
    regressions: Sequence[RegressionBounds],
    rule: RuleRates | None,
    ratios: Sequence[float],
    alpha: float,
) -> pd.DataFrame:
    """Return `Bounds.table`, with a row per Γ and term: the coefficients, and then the rates.

    With no `rule` the terms are contrasts, and are given as odds ratios.
    """
    terms = list(regressions[0].names) if regressions else []
    parts = []
    if regressions:
        limits = np.array(
            [np.hstack([r.bounds.values, r.bounds.intervals(alpha)]) for r in regressions]
        )
        asked = np.isin(regressions[0].bounds.ratios, ratios)
        parts.append(as_reported(limits[:, asked].swapaxes(2, 3), rule is None))
    if rule is not None:
        terms += [f"{rate} (rate)" if rate in terms else rate for rate in RATES]
        of_rule = partial(rates.rate_bounds, rule.fpr, rule.fnr)
        parts.append(
            np.array([[of_rule(*each, r, alpha) for r in ratios] for each in populations(fit)])
        )
    by_population = np.concatenate(parts, axis=2)
    values = np.dstack([union.limits(pair) for pair in np.split(by_population, 2, axis=-1)])
    index = pd.MultiIndex.from_product([ratios, terms], names=["ratio", "term"])
    return pd.DataFrame(values.reshape(-1, len(BOUND_COLUMNS)), index, BOUND_COLUMNS).reset_index()


def as_reported(values: Any, is_contrast: bool) -> Any:
    """Return a contrast's log odds ratios as odds ratios, and coefficients as they are."""
    with np.errstate(over="ignore"):
        return np.exp(values) if is_contrast else values


def breakdown(regressions: Sequence[RegressionBounds]) -> pd.DataFrame:
    """Return `Bounds.breakdown`, with a row per coefficient: the least Γ of any population."""
    columns = list(Breakdown._fields)
    if not regressions:
        return pd.DataFrame(columns=columns, dtype=float).rename_axis("term")
    values = np.min([each.breakdown for each in regressions], axis=0).T
    changes_sign = np.ptp([np.sign(each.baseline) for each in regressions], axis=0) > 0
    values[changes_sign] = np.minimum(values[changes_sign], 1.0)
    return pd.DataFrame(values, regressions[0].names, columns).rename_axis("term")


def gamma_benchmarks(frame: ModelFrame) -> pd.DataFrame:
    """Return `Bounds.selection`: for each input, the Γ that selection on it alone amounts to."""
    encoder = frame.encoder
    gammas = {}
    for j in frame.varying:
        variable = encoder.variables[j]
        known = frame.known(j)
        positive = frame.sample.positive[known]
        total_weights = frame.sample.total_weights[known]
        if positive.all() or not positive.any():  # the variable is missing for a whole role
            gammas[variable.name] = [np.inf] * len(_BENCHMARK_FRACTIONS)
            continue
        has_levels = variable.levels is not None or variable.name in encoder.terms.factors
        gamma_for = _gamma_for_levels if has_levels else _gamma_for_mean
        role_shares = shares(total_weights, ~positive), shares(total_weights, positive)
        gammas[variable.name] = [
            gamma_for(frame.inputs[known, j], *role_shares, fraction)
            for fraction in _BENCHMARK_FRACTIONS.values()
        ]
    result = pd.DataFrame(
        list(gammas.values()), list(gammas), list(_BENCHMARK_FRACTIONS), dtype=float
    )
    return result.rename_axis("variable")


# A benchmark places the unobserved negatives a `fraction` of the way from the observed negatives
# (0) to the positives (1). `negatives` and `positives` are row weights that sum to 1 within the
# role.


def _gamma_for_levels(values: Array, negatives: Array, positives: Array, fraction: float) -> float:
    """Return the Γ benchmark of a factor: the largest ratio by which a level's share changes."""
    levels = np.unique(values, return_inverse=True)[1]
    seen = np.bincount(levels, negatives)
    unseen = (1 - fraction) * seen + fraction * np.bincount(levels, positives)
    if not (seen.all() and unseen.all()):
        return np.inf
    return float(np.maximum(unseen / seen, seen / unseen).max())


def _gamma_for_mean(values: Array, negatives: Array, positives: Array, fraction: float) -> float:
    """Return the smallest Γ that can shift the mean so far; infinite beyond the observed range.

    The shift is largest if the share s = 1 / (1 + Γ) of the rows in that tail get u = Γ. It is then
    (Γ - 1/Γ) times the integral of the centred values over that share.
    """
    from scipy.optimize import brentq

    centred = values - negatives @ values
    distance = fraction * (positives @ centred)
    seen = negatives > 0
    ahead = np.sign(distance) * centred[seen]
    if distance == 0:
        return 1.0
    order = np.argsort(-ahead)
    cumulative = np.cumsum(np.append(0, negatives[seen][order]))
    integrals = np.cumsum(np.append(0, (negatives[seen] * ahead)[order]))

    def excess(share: float) -> float:
        mean = np.interp(share, cumulative, integrals) / share if share else ahead.max()
        return float(mean * (1 - 2 * share) / (1 - share) - abs(distance))

    if excess(0) <= np.finfo(np.float32).eps * abs(distance):
        return np.inf
    return float(1 / brentq(excess, 0, 0.5) - 1)
