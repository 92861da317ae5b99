"""The contents of a fit's summary, `glance` row and repr."""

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
from .._diagnostics.note import DetailRow, Note, SummaryRow, detail_if
from .._diagnostics.probabilities import low_recall, was_moved_to_phi
from .._diagnostics.ranges import assumption_row
from .._formula.response import count_names
from .._frame.model_frame import Encoder, SampleSizes
from .._inference import coefficients, estimates
from .._inference.regime import RegimeKind
from .._learners.linear import KernelModel, LinearModel
from .._methods.base import Role
from .._methods.pu import PU
from .._methods.ranges import Ranges
from .._nuisance import balance
from .._optimize.risk import floored
from .._utils.options import quoted_list
from .cells import coefficient_cells, number_formatter, rounded_away
from .summary import Summary
from .text import Table

#: Values under this do not increase a table's number of decimals.
_NEGLIGIBLE = 1e-7


def summary(
    fit: Fit,
    alpha: float = 0.05,
    intervals: str = "normal",
    exponentiate: bool = False,
    digits: int | None = None,
) -> Summary:
    """Return a fit's verbose summary, with `intervals` of that kind at the level 1 - `alpha`."""
    rounding_notes: list[Note] = []
    if isinstance(fit.model, LinearModel) or exponentiate:
        numbers = coefficients.table(fit, alpha, intervals, exponentiate)
        if fit.covariance.available() and fit.others():
            numbers["range"] = coefficients.share_from_range(fit, alpha, intervals)
        table = _coefficient_table(fit, numbers, alpha, digits, exponentiate)
        rounding_notes += rounded_away(numbers, digits, exponentiate)
    else:
        table = _figure_table(fit, digits)
    own_loss = fit.model.has_own_loss
    model = fit.model.describe(fit.encoder.features)
    summary_rows = [
        *data_rows(fit.encoder, fit.sample_sizes, fit.method.roles, fit.adaptation is None),
        *_assumption_rows(fit),
        *([] if model is None else [("Model", model)]),
        *([] if own_loss else _loss_rows(fit)),
        *_rule_rows(fit),
        # The model's own rows describe its classes before any threshold or other prior.
        *(fit.model.summary_rows() if fit.rule.threshold is None and not fit.original else ()),
        *_risk_rows(fit),
        *likelihood.summary_rows(fit.as_trained),
        *fit.covariance.summary_rows(
            estimates.interval_kind(fit, intervals), fit.sample_sizes.units
        ),
    ]
    tables = () if own_loss else (table,)
    all_notes = *notes(fit), *low_recall(fit), *rounding_notes
    return Summary(
        methods.title(fit), tuple(summary_rows), (*tables, *_balance_table(fit, digits)), all_notes
    )


def glance(fit: Fit) -> pd.DataFrame:
    """Return the one row of `Results.glance`."""
    row: dict[str, Any] = {"method": fit.method.name, "nobs": fit.sample_sizes.n_observations}
    for role, size in zip(fit.method.roles, fit.sample_sizes.by_role, strict=True):
        row[f"n_{role.name.lower().replace(' ', '_')}"] = size
    cut = fit.rule.cut
    row |= {
        "n_dropped": fit.sample_sizes.n_dropped,
        **{"prior": fit.prior, "rho": fit.rho, "phi": fit.rule.phi},
        **_range_ends(fit.ranges),
        **fit.chosen,
        "intercept_shift": fit.rule.shift,
        "threshold": fit.rule.threshold and float(fit.settings.loss.probability(np.array(cut))),
        "fnr": fit.rule.fnr(),
        **likelihood.fit_statistics(fit),
        "converged": fit.model.converged,
    }
    if not fit.model.has_own_loss:
        row |= {"loss": fit.settings.loss.name, "alpha": fit.alpha, "solver": fit.settings.solver}
    return pd.DataFrame([{name: value for name, value in row.items() if value is not None}])


def _range_ends(ranges: Ranges) -> dict[str, float]:
    named = {"prior": ranges.prior, "rho": ranges.rho}
    return {
        f"{name}_{side}": end
        for name, each in named.items()
        if each is not None
        for side, end in zip(("low", "high"), each.ends, strict=True)
    }


def repr_text(fit: Fit) -> str:
    """Return the repr of `Results`: the formula, and the coefficients or else the model."""
    source = "arrays" if fit.encoder.layout else repr(fit.encoder.terms.formula.text)
    if isinstance(fit.model, LinearModel):
        body = estimates.params(fit).to_string()
    else:
        body = fit.model.describe(fit.encoder.features) or ""
    return f"<{fit.method.name} fit of {source}>\n{body}"


def data_rows(
    encoder: Encoder, sample_sizes: SampleSizes, roles: Sequence[Role], by_label: bool = True
) -> Iterator[SummaryRow]:
    """Yield the summary's rows for the formula, the sample sizes and the weights.

    With `by_label`, each role's count is followed by its value of the label.
    """
    if encoder.layout is None:
        label = encoder.terms.label_name
        yield "Formula", encoder.terms.formula.text
    else:
        label = "label"
        yield "Inputs", encoder.layout.description
    # The label distinguishes the first two roles. A method with one role has no label.
    values = [encoder.labels.positive, encoder.labels.other] if len(roles) > 1 else []
    counts = count_names(encoder.terms)
    label_texts = [counts[1 - each] if counts else f"{label} = {_plain(each)}" for each in values]
    for j, (role, size) in enumerate(zip(roles, sample_sizes.by_role, strict=True)):
        yield (
            role.name,
            f"{size} ({label_texts[j]})" if by_label and j < len(label_texts) else str(size),
        )
    if sample_sizes.n_validation is not None:
        yield "Validation positives", str(sample_sizes.n_validation)
    if sample_sizes.n_observations != sample_sizes.n_rows and not counts:
        yield (
            "Frequency weights",
            f"{sample_sizes.n_observations} observations in {sample_sizes.n_rows} rows",
        )
    if sample_sizes.weighting is not None:
        *first, last = (f"{size:.0f}" for size in sample_sizes.effective_sizes)
        sizes = f"sizes {', '.join(first)} and {last}" if first else f"size {last}"
        yield "Sampling weights", f"effective {sizes}"
    yield detail_if(not sample_sizes.n_dropped, ("Rows dropped", str(sample_sizes.n_dropped)))


def _plain(value: Any) -> str:
    """Return a label as text, without the decimal point of a whole number."""
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _coefficient_table(
    fit: Fit, table: pd.DataFrame, alpha: float, digits: int | None, ratios: bool
) -> Table:
    heading = "odds ratio" if ratios else "coef"
    if not fit.regime.has_standard_errors:
        table = table.dropna(axis=1, how="all")
    if isinstance(fit.model, KernelModel):
        heading = "exp(mean slope)" if ratios else "mean slope"
        table = table.assign(size=estimates.slope_sizes(fit))
    elif fit.settings.l1_ratio and coefficients.has_draws(fit):
        table = table.assign(kept=(coefficients.draws(fit) != 0).mean())
    return coefficient_cells(
        table, alpha, heading, digits, ratios, estimates.interval_df(fit) < np.inf
    )


def _balance_table(fit: Fit, digits: int | None) -> Iterator[Table]:
    """Yield the table of balance on the known margins, if the fit has any."""
    table = balance.table(fit)
    if table is not None:
        formatter = number_formatter(table["known"], table, digits)
        rows = ((label, *map(formatter, values)) for label, *values in table.itertuples())
        yield ("population margin", *table.columns), *rows


def _figure_table(fit: Fit, digits: int | None) -> Table:
    """Return the table that a model without coefficients shows in their place."""
    heading, figures = fit.model.figures()
    values = list(figures.values())
    formatter = number_formatter(
        [value for value in values if abs(value) > _NEGLIGIBLE], values, digits
    )
    return ("", heading), *((name, formatter(value)) for name, value in figures.items())


def _assumption_rows(fit: Fit) -> Iterator[SummaryRow]:
    """Yield the summary's rows for the method's settings, the prior and ρ."""
    method = fit.method
    if fit.adaptation is not None:
        yield "Adapted from", fit.adaptation.source
    yield from method.summary_rows
    if fit.prior is not None:
        origin = prior_origin(fit)
        if method.prior_estimated and not (fit.ranges or fit.original):  # from an earlier release
            std_error = fit.covariance.prior_standard_error()
            origin += "" if std_error is None else f", std err {std_error:.3f}"
        yield assumption_row("prior", fit.prior, origin, fit.ranges.prior)
    if fit.rho is not None:
        row = assumption_row("rho", fit.rho, rho_origin(fit), fit.ranges.rho)
        yield detail_if(not methods.uses_rho(fit), row)
    if method.aims_at_phi and fit.settings.uses_phi and (phi := fit.rule.phi) is not None:
        is_used = fit.settings.phi is not None or fit.rule.gate or was_moved_to_phi(fit)
        yield detail_if(not is_used, assumption_row("phi", phi, phi_origin(fit)))


def _rule_rows(fit: Fit) -> Iterator[SummaryRow]:
    """Yield the summary's rows for the decision rule: σ̃, k and the false-negative rate."""
    method, rule, settings = fit.method, fit.rule, fit.settings
    if fit.uses_sigma and (origin := fit.fitted_sigma().origin) is not None:
        yield DetailRow("Estimate of sigma", origin)
    if method.tuning is not None:
        grid = settings.grid
        search = f"best of {len(grid)} values from {grid[0]:.3g} to {grid[-1]:.3g}"
        if not rule.was_searched:
            search = "no adjustment, since phi was not given"
        yield method.tuning.heading, f"{rule.k:.4g} ({search if len(grid) > 1 else 'fixed'})"
    if method.aims_at_phi:
        yield from _adjustment_rows(rule)
    yield from _rate_rows(rule)


def _adjustment_rows(rule: DecisionRule) -> Iterator[SummaryRow]:
    if rule.debiasing.summary_text is not None:
        yield DetailRow("Debiasing for sigma", rule.debiasing.summary_text)
    if rule.shift:
        yield DetailRow("Intercept shift", f"{rule.shift:+.4f}")
    if rule.gate is not None:
        gate_fnr = rule.gate.fnr - rule.gate.boundary_fnr
        beside = f"and the boundary {rule.gate.boundary_fnr:.1%}"
        yield "Novelty gate", f"rejects {gate_fnr:.1%} of the positives, {beside}"


def _rate_rows(rule: DecisionRule) -> Iterator[SummaryRow]:
    measured = rule.measured
    if rule.threshold is not None:
        yield "Threshold", rule.threshold.describe(rule.settings.loss)
        measured = rule.threshold.measured
    if (fnr := rule.fnr()) is not None:
        yield "False-negative rate", f"{fnr:.3f} ({measured})"
    if (guarantee := rule.guarantee) is not None and rule.cut <= rule.prior_shift:
        confidence = f"{100 * guarantee.confidence:g}% confidence"
        yield "Guarantee", f"the false-negative rate is at most phi, with {confidence}"
        rank = f"score {guarantee.rank} from the bottom"
        yield DetailRow(
            "Guaranteed threshold", f"{rank} of {guarantee.n_positives} validation positives"
        )


def _risk_rows(fit: Fit) -> Iterator[SummaryRow]:
    if fit.method.has_negative_weights:
        positive, negative = statistics.risk_parts(fit)
        total = floored(positive, negative, fit.method.floor)
        negative = round(negative, 4) + 0  # adding 0 turns -0.0 into 0.0
        parts = f"positives' part {positive:.4f}, negatives' part {negative:.4f}"
        yield DetailRow("Training risk", f"{total:.4f} ({parts})")


def _loss_rows(fit: Fit) -> Iterator[SummaryRow]:
    """Yield the summary's rows for the loss, the penalty and the solver."""
    penalty = f"{fit.model.penalty_name(fit.settings)} = {fit.alpha:.3g}"
    if fit.settings.ridge_columns:
        penalty += (
            f", only on {quoted_list([fit.encoder.names[j] for j in fit.settings.ridge_columns])}"
        )
    chosen = " (chosen by held-out risk)" if fit.settings.tuned else ""
    loss = "minus the log-likelihood" if isinstance(fit.method, PU) else fit.settings.loss.name
    if not fit.alpha:
        penalty = "Firth's penalty" if fit.regime.kind is RegimeKind.FIRTH else "no penalty"
    is_plain = fit.settings.loss.name == "logistic" and not fit.alpha
    yield detail_if(is_plain, ("Loss", f"{loss}, {penalty}{chosen}"))
    yield DetailRow("Solver", fit.model.describe_solver(fit.settings, fit.method))
