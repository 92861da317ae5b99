"""The sentences that open the HTML report: effects, performance and assumptions."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

from .._api.fit import Fit
from .._diagnostics import fit_notes, methods, probabilities
from .._inference import coefficients
from .._learners.linear import KernelModel, LinearModel
from .._metrics.performance import PerformanceEstimates
from .._sensitivity.refits.tables import SensitivityData
from . import cells

#: The maximum number of terms that are named, and the report's significance level.
_MAX_NAMED = 5
ALPHA = 0.05


def sample_sentence(fit: Fit) -> str:
    """Return the sentence that gives each role's sample size."""
    roles = zip(fit.sample_sizes.by_role, fit.method.roles, strict=True)
    counted = [f"{size:,} {role.name.lower()}" for size, role in roles]
    return f"Fitted to {_joined(counted)}."


def has_odds_ratios(fit: Fit) -> bool:
    """Return whether the coefficients are log odds ratios."""
    is_linear = isinstance(fit.model, LinearModel) and not isinstance(fit.model, KernelModel)
    return is_linear and not fit_notes.on_log_odds(fit)


def estimate_noun(fit: Fit) -> str:
    """Return the report's word for an estimate: mean slope, odds ratio or coefficient."""
    if isinstance(fit.model, KernelModel):
        return "mean slope"
    return "odds ratio" if has_odds_ratios(fit) else "coefficient"


def effect_sentences(fit: Fit, variables: list[str]) -> Iterator[str]:
    """Yield sentences on the strongest effects. `variables` are the inputs, strongest first."""
    if len(variables) > 1:
        yield f"The predictions move most with {_joined(variables[:_MAX_NAMED])}."
    if not isinstance(fit.model, LinearModel):
        yield f"The model, {fit.model.describe(fit.encoder.features)}, has no coefficients."
        return
    strengths = coefficients.standardized_sizes(fit).sort_values(ascending=False, kind="stable")
    ratios = has_odds_ratios(fit)
    table = coefficients.table(fit, ALPHA, "normal", ratios).loc[strengths.index]
    if table.empty:
        yield "The model has no slopes."
        return
    if (
        "p.value" in table
        and table["p.value"].notna().any()
        and not fit_notes.on_standard_errors(fit)
    ):
        reported = table[table["p.value"] < ALPHA]
        yield f"Slopes that are significant at {ALPHA:.0%}: {len(reported)} of {len(table)}."
    else:
        reported = table.loc[strengths > 0, ["estimate"]]
        yield "The slopes have no intervals that can be trusted."
    reported = reported.drop(list(_basis_columns(fit)), errors="ignore")
    for term in reported.index[:_MAX_NAMED]:
        row = reported.loc[term]
        formatter = cells.estimate_formatter(reported.loc[[term]], None, ratios, min_decimals=2)
        limits = (
            f" ({formatter(row['conf.low'])} to {formatter(row['conf.high'])})"
            if len(row) > 1
            else ""
        )
        yield f"The {estimate_noun(fit)} of {term} is {formatter(row['estimate'])}{limits}."


def performance_sentences(measured: PerformanceEstimates) -> Iterator[str]:
    """Yield sentences on the recall, precision and AUC."""

    def share(metric: str) -> str:
        return "{} ({} to {})".format(*map(_percent, measured.table.loc[metric]))

    flagged = float(measured.cells.flagged)
    yield (
        f"In a population that is {_percent(measured.prior)} positive, it calls "
        f"{_percent(flagged)} positive, and so finds {share('recall')} of the positives."
    )
    if flagged:
        yield f"Of the rows that it calls positive, {share('precision')} truly are."
    yield "Its AUC is {:.3f} ({:.3f} to {:.3f}), where 0.5 is chance.".format(
        *measured.table.loc["auc"]
    )


def assumed(fit: Fit, variation: SensitivityData | None) -> Iterator[str]:
    """Yield sentences on the fit's assumptions, and on its sensitivity to them if known."""
    yield "The positives are a fair sample of all positives."
    if fit.prior is not None:
        origin = methods.prior_origin(fit)
        yield f"{_percent(fit.prior)} of the cases to be classified are positive (π, {origin})."
    if fit.rho is not None:
        unseen = max(1 - (fit.prior or 0) - fit.rho, 0)
        yield (
            f"{_percent(fit.rho)} are negatives of the kind that was observed "
            f"(ρ, {methods.rho_origin(fit)}), which leaves {_percent(unseen)} that are negatives "
            "of kinds never seen."
        )
    if fit.ranges:
        yield f"The intervals hold for {fit.ranges}."
    if fit.rule.threshold is not None:
        yield f"A row is called positive from {fit.rule.threshold.describe(fit.settings.loss)}."
    elif any(probabilities.extreme_default_phi(fit)):
        yield (
            f"No φ was given, and the default misses {_percent(fit.rule.phi)} of the positives. "
            "That is unlikely to be what you want: see the notes."
        )
    elif fit.settings.uses_phi and fit.rule.phi is not None:
        origin = methods.phi_origin(fit)
        yield f"It is acceptable to miss {_percent(fit.rule.phi)} of the positives (φ, {origin})."
    yield from methods.assumptions(fit)
    if variation is not None:
        yield _robustness(variation)


def _basis_columns(fit: Fit) -> Iterator[str]:
    """Yield the columns of spline and polynomial bases, which cannot be interpreted singly."""
    model_spec = fit.encoder.model_spec
    names = iter(model_spec.names)
    for product in model_spec.products:
        columns = list(itertools.islice(names, product.width))
        if any(part.contrast is None and part.width > 1 for part in product.parts):
            yield from columns


def _robustness(variation: SensitivityData) -> str:
    names = _joined(list(variation.table["assumption"].unique()))
    sentence = f"Over the values of {names} that were tried, up to "
    sentence += f"{variation.table['changed'].max():.0%} of the rows change class"
    if variation.coefficients.empty:
        return f"{sentence}."
    terms = variation.tipping["term"].unique()
    change = "sign or significance" if "statistic" in variation.coefficients else "sign"
    return f"{sentence}, and the {change} changes for {len(terms) or 'none'} of the slopes."


def _joined(names: list[str]) -> str:
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last


def _percent(share: Any) -> str:
    """Format a share as a percentage: to one decimal, or to two significant digits under 1%."""
    return f"{share:.1%}" if share >= 0.01 else f"{100 * share:.2g}%"
