"""Put a fit into words and rounded figures: the contents of its summary."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._api.fit import Fit
from .._decision.rule import DecisionRule
from .._diagnostics import likelihood, methods, statistics
from .._diagnostics.fit_notes import notes
from .._diagnostics.methods import phi_origin, prior_origin, rho_origin
from .._diagnostics.note import Fact, Note
from .._diagnostics.probabilities import finds_few
from .._formula.response import count_names
from .._frame.model_frame import Encoder, Tally
from .._inference import coefficients, estimates
from .._inference.regime import Kind
from .._learners.linear import KernelScorer, LinearScorer
from .._methods.base import Group
from .._methods.pu import PU
from .._nuisance import balance
from .._optimize.risk import floored
from .._utils.options import listing
from .cells import coefficient_cells, notation, rounded_away
from .summary import Summary
from .text import Table

#: A risk or a weight under this is no reason for a table to take more decimals.
_NEGLIGIBLE = 1e-7


def summary(
    fit: Fit,
    alpha: float = 0.05,
    intervals: str = "normal",
    exponentiate: bool = False,
    digits: int | None = None,
) -> Summary:
    """Return the summary, with `intervals` of that kind at the level 1 - `alpha`."""
    on_rounding: list[Note] = []
    if isinstance(fit.scorer, LinearScorer) or exponentiate:
        estimates = coefficients.table(fit, alpha, intervals, exponentiate)
        table = _coefficients(fit, estimates, alpha, digits, exponentiate)
        on_rounding += rounded_away(estimates, digits, exponentiate)
    else:
        table = _figures(fit, digits)
    own_loss = fit.scorer.has_own_loss
    facts = [
        *data_facts(fit.encoder, fit.tally, fit.method.groups, fit.adaptation is None),
        *_assumed_facts(fit),
        *_rule_facts(fit),
        *([] if own_loss else [_loss_fact(fit)]),
        *(fit.scorer.facts() if fit.rule.threshold is None else ()),  # they are of its own classes
        *_risk_facts(fit),
        *likelihood.facts(fit),
        *([] if own_loss else [("Solver", fit.scorer.solver_fact(fit.settings, fit.method))]),
        *fit.covariance.facts(intervals, fit.tally.n_clusters),
    ]
    model = fit.scorer.model_fact(fit.encoder.features)
    if model is not None and own_loss:
        facts.append(("Model", model))
    elif model is not None:  # above the solver, and above any line for standard errors
        facts.insert(-2 if isinstance(fit.scorer, LinearScorer) else -1, ("Model", model))
    tables = (table,) if len(table) > 1 or not own_loss else ()
    said = *notes(fit), *finds_few(fit), *on_rounding
    return Summary(methods.title(fit), tuple(facts), (*tables, *_balance(fit, digits)), said)


def glance(fit: Fit) -> pd.DataFrame:
    """Return the one row of `Results.glance`."""
    row: dict[str, Any] = {"method": fit.method.name, "nobs": fit.tally.n_observations}
    for group, size in zip(fit.method.groups, fit.tally.sizes, strict=True):
        row[f"n_{group.name.lower().replace(' ', '_')}"] = size
    cut = fit.rule.cut
    row |= {
        "n_dropped": fit.tally.n_dropped,
        **{"prior": fit.prior, "rho": fit.rho, "phi": fit.rule.phi},
        **fit.chosen,
        "intercept_shift": fit.rule.shift,
        "threshold": fit.rule.threshold and float(fit.settings.loss.probability(np.array(cut))),
        "fnr": fit.rule.fnr(),
        **likelihood.figures(fit),
        "converged": fit.scorer.converged,
    }
    if not fit.scorer.has_own_loss:
        row |= {"loss": fit.settings.loss.name, "alpha": fit.alpha, "solver": fit.settings.solver}
    return pd.DataFrame([{name: value for name, value in row.items() if value is not None}])


def in_brief(fit: Fit) -> str:
    """Return what a result shows of itself: its formula, and its coefficients or its model."""
    source = "arrays" if fit.encoder.layout else repr(fit.encoder.terms.formula.text)
    if isinstance(fit.scorer, LinearScorer):
        body = estimates.params(fit).to_string()
    else:
        body = fit.scorer.model_fact(fit.encoder.features) or ""
    return f"<{fit.method.name} fit of {source}>\n{body}"


def data_facts(
    encoder: Encoder, tally: Tally, groups: Sequence[Group], by_label: bool = True
) -> Iterator[Fact]:
    """Yield the formula and the counts of rows, which the user may have grouped `by_label`."""
    if encoder.layout is None:
        label = encoder.terms.label_name
        yield "Formula", encoder.terms.formula.text
    else:
        label = "label"
        yield "Inputs", encoder.layout.description
    # The label tells the first two groups apart. With one group there is no label.
    values = [encoder.labels.positive, encoder.labels.other] if len(groups) > 1 else []
    counts = count_names(encoder.terms)
    marks = [counts[1 - value] if counts else f"{label} = {value}" for value in values]
    for j, (group, size) in enumerate(zip(groups, tally.sizes, strict=True)):
        yield group.name, f"{size} ({marks[j]})" if by_label and j < len(marks) else str(size)
    if tally.n_validation is not None:
        yield "Validation positives", str(tally.n_validation)
    if tally.n_observations != tally.n_rows and not counts:
        yield "Frequency weights", f"{tally.n_observations} observations in {tally.n_rows} rows"
    if tally.weighting is not None:
        *first, last = (f"{size:.0f}" for size in tally.effective_sizes)
        sizes = f"sizes {', '.join(first)} and {last}" if first else f"size {last}"
        yield "Sampling weights", f"effective {sizes}"
    yield "Rows dropped", str(tally.n_dropped)


def _coefficients(
    fit: Fit, table: pd.DataFrame, alpha: float, digits: int | None, ratios: bool
) -> Table:
    heading = "odds ratio" if ratios else "coef"
    if not fit.regime.has_errors:
        table = table.dropna(axis=1, how="all")
    if isinstance(fit.scorer, KernelScorer):
        heading = "exp(mean slope)" if ratios else "mean slope"
        table = table.assign(size=estimates.slope_sizes(fit))
    elif fit.settings.l1_ratio and coefficients.has_draws(fit):
        table = table.assign(kept=(coefficients.draws(fit) != 0).mean())
    return coefficient_cells(table, alpha, heading, digits, ratios)


def _balance(fit: Fit, digits: int | None) -> Iterator[Table]:
    table = balance.table(fit)
    if table is not None:
        write = notation(table["known"], table, digits)
        rows = ((label, *map(write, values)) for label, *values in table.itertuples())
        yield ("population margin", *table.columns), *rows


def _figures(fit: Fit, digits: int | None) -> Table:
    heading, figures = fit.scorer.figures()
    values = list(figures.values())
    write = notation([value for value in values if abs(value) > _NEGLIGIBLE], values, digits)
    return ("", heading), *((name, write(value)) for name, value in figures.items())


def _assumed_facts(fit: Fit) -> Iterator[Fact]:
    method = fit.method
    if fit.adaptation is not None:
        yield "Adapted from", fit.adaptation.source
    yield from method.facts
    if fit.prior is not None:
        error = fit.covariance.prior_error() if method.prior_estimated else None
        with_error = "" if error is None else f", std err {error:.3f}"
        yield "Prior π", f"{fit.prior:.4g} ({prior_origin(fit)}{with_error})"
    if fit.rho is not None:
        yield "Observed negatives ρ", f"{fit.rho:.4g} ({rho_origin(fit)})"


def _rule_facts(fit: Fit) -> Iterator[Fact]:
    method, rule, settings = fit.method, fit.rule, fit.settings
    if method.aims_at_phi:
        target = f"{rule.phi:.4g} ({phi_origin(fit)})" if settings.uses_phi else "not used"
        yield "Target FNR φ", target
    if fit.uses_sigma and (origin := fit.fitted_sigma().origin) is not None:
        yield "Observation prob. σ̃", origin
    if method.tuning is not None:
        grid = settings.grid
        among = f"best of {len(grid)}, from {grid[0]:.3g} to {grid[-1]:.3g}"
        if not rule.was_searched:
            among = "not searched for, since no phi was given"
        yield method.tuning.heading, f"{rule.k:.4g} ({among if len(grid) > 1 else 'fixed'})"
    if method.aims_at_phi:
        yield from _adjustment_facts(rule)
    yield from _rate_facts(rule)


def _adjustment_facts(rule: DecisionRule) -> Iterator[Fact]:
    if rule.debiasing.fact is not None:
        yield "Bias correction", rule.debiasing.fact
    calibrated = rule.settings.calibrate
    yield "Intercept shift", f"{rule.shift:+.4f}" if calibrated else "none (not calibrated)"
    if rule.gate is not None:
        own = rule.gate.fnr - rule.gate.boundary_fnr
        beside = f"beside the boundary's {rule.gate.boundary_fnr:.3f}"
        yield "Novelty gate", f"rejects {own:.3f} of the positives {beside}"


def _rate_facts(rule: DecisionRule) -> Iterator[Fact]:
    measured = rule.measured
    if rule.threshold is not None:
        yield "Threshold", rule.threshold.describe(rule.settings.loss)
        measured = rule.threshold.measured
    if (fnr := rule.fnr()) is not None:
        yield "False-negative rate", f"{fnr:.4f} (achieved, {measured})"
    if (guarantee := rule.guarantee) is not None and rule.cut <= 0:
        promise = f"FNR at most φ with confidence {guarantee.confidence:g}"
        place = f"score {guarantee.rank} from the bottom of {guarantee.n_positives}"
        yield "Guarantee", f"{promise}; threshold at {place} validation positives"


def _risk_facts(fit: Fit) -> Iterator[Fact]:
    if fit.method.has_negative_weights:
        positive, negative = statistics.risk_parts(fit)
        total = floored(positive, negative, fit.method.floor)
        negative = round(negative, 4) + 0  # adding 0 turns -0.0 into 0.0
        parts = f"positives' part {positive:.4f}, negatives' part {negative:.4f}"
        yield "Training risk", f"{total:.4f} ({parts})"


def _loss_fact(fit: Fit) -> Fact:
    penalty = f"{fit.scorer.penalty_name(fit.settings)} = {fit.alpha:.3g}"
    if fit.settings.ridged:
        penalty += f", only on {listing([fit.encoder.names[j] for j in fit.settings.ridged])}"
    chosen = " (chosen by held-out risk)" if fit.settings.tuned else ""
    loss = "minus the log-likelihood" if isinstance(fit.method, PU) else fit.settings.loss.name
    if not fit.alpha:
        penalty = "Firth's penalty" if fit.regime.kind is Kind.FIRTH else "no penalty"
    return "Loss", f"{loss}, {penalty}{chosen}"
