"""The sentences that open the HTML report: effects, performance and assumptions."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._api.fit import Fit
from .._diagnostics import fit_notes, methods
from .._effects.by_variable import VariableEffects
from .._inference import coefficients
from .._learners.linear import KernelModel, LinearModel
from .._metrics.performance import PerformanceEstimates
from .._sensitivity.refits.tables import SensitivityData
from .paper_table import RowLabels, estimate_cells, paper_formatter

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


class _Finding(NamedTuple):
    """A variable's test, and one row of `tidy` for its largest estimate if it has any."""

    #: What is counted, such as "Variables".
    kind: str
    p_value: float
    name: str
    estimate: pd.DataFrame


def effect_sentences(
    fit: Fit, variables: list[str], effects: list[VariableEffects]
) -> Iterator[str]:
    """Yield sentences on the strongest `effects`. `variables` are the inputs, strongest first."""
    if len(variables) > 1:
        yield f"The variables with the largest effects are {_joined(variables[:_MAX_NAMED])}."
    if not isinstance(fit.model, LinearModel):
        yield f"The model, {fit.model.describe(fit.encoder.features)}, has no coefficients."
        return
    is_kernel = isinstance(fit.model, KernelModel)
    found = list(_of_mean_slopes(fit) if is_kernel else _of_variables(effects, variables))
    if not found:
        yield "The model has no slopes."
        return
    has_tests = any(np.isfinite(each.p_value) for each in found)
    if has_tests := has_tests and not fit_notes.on_standard_errors(fit):
        totals = Counter(each.kind for each in found)
        found = [each for each in found if each.p_value < ALPHA]
        for kind, total in sorted(totals.items(), reverse=True):
            count = sum(each.kind == kind for each in found)
            yield f"{kind} that are significant at {ALPHA:.0%}: {count} of {total}."
    else:
        yield "The slopes have no valid confidence intervals."
    ratios = has_odds_ratios(fit)
    nonzero = [each for each in found if (each.estimate["estimate"].abs() > 0).any()]
    for _, _, name, table in nonzero[:_MAX_NAMED]:
        row = coefficients.exponentiated(table) if ratios else table
        estimate, interval = estimate_cells(row.iloc[0], paper_formatter(row, None, ratios))
        limits = f" ({interval})" if has_tests else ""
        yield f"The {estimate_noun(fit)} of {name} is {estimate}{limits}."


def _of_variables(effects: list[VariableEffects], ranked: list[str]) -> Iterator[_Finding]:
    """Yield a finding for each variable, in the order `ranked`, and then for each interaction."""
    rank = defaultdict(lambda: len(ranked), {name: j for j, name in enumerate(ranked)})
    for each in sorted(effects, key=lambda e: (e.group.is_interaction, rank[e.group.variables[0]])):
        largest = np.argsort(-each.estimates["estimate"].abs().to_numpy())[:1]
        name = RowLabels({}).of_group(each.group)
        if levels := [level.name for level in each.levels]:
            reference = levels.pop(each.reference)
            name += f" {levels[largest[0]]} vs {reference}" if levels else ""
        kind = "Interactions" if each.group.is_interaction else "Variables"
        yield _Finding(kind, each.p_value, name, each.estimates.iloc[largest])


def _of_mean_slopes(fit: Fit) -> Iterator[_Finding]:
    table = coefficients.table(fit, ALPHA, "normal")
    sizes = coefficients.standardized_sizes(fit).sort_values(ascending=False, kind="stable")
    for name in sizes.index:
        yield _Finding(
            "Mean slopes", table.loc[name].get("p.value", np.nan), name, table.loc[[name]]
        )


def performance_sentences(measured: PerformanceEstimates) -> Iterator[str]:
    """Yield sentences on the recall, precision and AUC."""

    def share(metric: str) -> str:
        return "{} ({} to {})".format(*map(_percent, measured.table.loc[metric]))

    flagged = float(measured.cells.flagged)
    yield (
        f"In a population that is {_percent(measured.prior)} positive, the model calls "
        f"{_percent(flagged)} of the cases positive. It finds {share('recall')} of the positives "
        "(recall)."
    )
    if flagged:
        yield f"Of the cases that it calls positive, {share('precision')} are positive (precision)."
    yield "Its AUC is {:.3f} ({:.3f} to {:.3f}), where 0.5 is chance.".format(
        *measured.table.loc["auc"]
    )


def assumed(fit: Fit, variation: SensitivityData | None) -> Iterator[str]:
    """Yield sentences on the fit's assumptions, and on its sensitivity to them if known."""
    yield "The positives are a random sample of all positives."
    if fit.prior is not None:
        origin = methods.prior_origin(fit)
        yield f"The prevalence is {_percent(fit.prior)} (prior, {origin})."
    if fit.rho is not None and methods.uses_rho(fit):
        unseen = max(1 - (fit.prior or 0) - fit.rho, 0)
        yield (
            f"The pool that the negatives were drawn from is {_percent(fit.rho)} of the population "
            f"(rho, {methods.rho_origin(fit)}). The missing negatives are {_percent(unseen)}."
        )
    if fit.ranges:
        yield f"The intervals hold for any {fit.ranges}."
    if fit.rule.threshold is not None:
        yield f"A row is called positive from {fit.rule.threshold.describe(fit.settings.loss)}."
    elif fit.settings.phi is not None:
        yield f"The target false-negative rate is {_percent(fit.settings.phi)} (phi, given)."
    elif fit.rule.phi is not None:
        threshold = fit.settings.loss.probability(np.array(fit.rule.cut))
        missed = _percent(fit.rule.fnr())
        yield f"At a threshold of {threshold:.2g} the model misses {missed} of the positives."
    yield from methods.assumptions(fit)
    if variation is not None:
        yield _robustness(variation)


def _robustness(variation: SensitivityData) -> str:
    names = _joined(list(variation.table["assumption"].unique()))
    sentence = f"When the model is refitted at other values of {names}, up to "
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
