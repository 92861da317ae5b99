"""The summary of `Bounds`, and the notes that qualify its tables and plot."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from ..._api.fit import Fit
from ..._diagnostics import fit_notes
from ..._diagnostics.methods import prior_origin
from ..._diagnostics.note import Affects, Note, SummaryRow
from ..._diagnostics.ranges import assumption_row
from ..._frame.sample import effective_size
from ..._inference.effective_clusters import FEW, TOO_FEW
from ..._summary.cells import number_formatter
from ..._summary.summary import Summary
from ..._summary.text import Table
from ..._utils.options import quoted_list
from .rates import RATES
from .tables import (
    BOUND_COLUMNS,
    BoundsData,
    RegressionBounds,
    as_reported,
    observed_share,
    raking_ratios,
)

RATE_NAMES = dict(zip(RATES, ["false-positive rate", "precision", "accuracy"], strict=True))
#: Intervals are unreliable if a role has fewer clusters than this.
_MIN_CLUSTERS = 20
#: Bounds are unreliable beyond the Γ at which only this many observed negatives get u = Γ.
_MIN_UPWEIGHTED = 10
#: The fit's coefficients count as different from those at Γ = 1 beyond this many standard errors.
_DIFFERENCE_TOLERANCE = 0.01
_DISTRUST = "Do not trust the intervals"


def summary(result: BoundsData) -> Summary:
    """Return the summary of the bounds: on the coefficients and rates, with the Γ benchmarks."""
    regression = result._regression
    tables = [] if result._is_contrast else [_rate_table(result)]
    if regression is not None:
        tables.insert(0, _coefficient_table(result))
    if len(result.selection):
        tables.append(_benchmark_table(result))
    return Summary(
        "Bounds for the population",
        tuple(_summary_rows(result)),
        tuple(tables),
        tuple(_notes(result)),
    )


def caveats(fit: Fit, regression: RegressionBounds, max_ratio: float) -> tuple[Note, ...]:
    """Return the notes to print with the coefficients' bounds up to Γ = `max_ratio`."""
    interval_notes = (
        [] if np.isinf(regression.baseline).all() else _interval_notes(fit, regression, max_ratio)
    )
    return *_separation_notes(regression), *interval_notes


def terms(result: BoundsData) -> tuple[list[str], dict[str, str]]:
    """Return the table's coefficient names, and a map from its rate terms to their full names."""
    names = list(result.table["term"].unique())
    if result._is_contrast:
        return names, {}
    rates = names[-len(RATES) :]
    return names[: -len(RATES)], dict(zip(rates, RATE_NAMES.values(), strict=True))


def _summary_rows(result: BoundsData) -> Iterator[SummaryRow]:
    fit = result._fit
    if fit.encoder.layout is None:
        yield "Formula", fit.encoder.terms.formula.text
    yield "Ratio Γ", "the unseen negatives' density is 1/Γ to Γ times the seen ones'"
    assert fit.prior is not None
    yield assumption_row("prior", fit.prior, prior_origin(fit), fit.ranges.prior)
    unseen = f"{1 - observed_share(fit):.1%} of the negatives are of unseen kinds"
    if fit.method.given_rho is not None and fit.ranges.rho is not None:
        yield "Observed negatives ρ", f"{fit.ranges.rho.low:.4g} (the worst case given): {unseen}"
    elif fit.method.given_rho is not None:
        yield "Observed negatives ρ", f"{fit.rho:.4g} (given): {unseen}"
    else:
        yield "Observed negatives ρ", "0 (the worst case, since no rho was given)"
    if result._regression is not None:
        alpha = result._regression.alpha
        penalty = f"ridge alpha = {alpha:.3g}" if alpha else "no penalty"
        heading = "Odds ratios" if result._is_contrast else "Coefficients"
        yield heading, f"the population's logistic regression, {penalty}"
    if result._rates is not None:
        fpr, fnr, in_folds = result._rates
        scheme = "cross-fitted" if in_folds else "leave-one-out"
        yield "False-positive rate", f"{fpr.value:.4f} among the seen negatives ({scheme})"
        yield "False-negative rate", f"{fnr.value:.4f} (out of sample)"
    units = "" if fit.sample_sizes.units is None else f", on {fit.sample_sizes.units}"
    yield (
        "Intervals",
        f"{100 * (1 - result._alpha):g}%, for sampling noise around the bounds{units}",
    )


def _coefficient_table(result: BoundsData) -> Table:
    assert result._regression is not None
    max_ratio = result._ratios[-1]
    ends = result.table[result.table["ratio"] == max_ratio][BOUND_COLUMNS].to_numpy()
    header = "at Γ = 1", *_headings(result), "sign lost", "signif. lost"
    rows = [(f"Γ = {max_ratio:g}", *header)]
    formatter = number_formatter(np.abs(ends).max(axis=1), ends)
    for j, (name, *lost) in enumerate(result.breakdown.itertuples()):
        baseline = result._regression.baseline[j]
        values = [
            np.nan if np.isinf(baseline) else as_reported(baseline, result._is_contrast),
            *ends[j],
        ]
        cells = ["NA" if np.isnan(value) else formatter(value) for value in values]
        rows.append((name, *cells, *(_format_ratio(value, result._search_limit) for value in lost)))
    return tuple(rows)


def _rate_table(result: BoundsData) -> Table:
    _, rates = terms(result)
    rows = [("the rule's", "Γ", *_headings(result))]
    for term, words in rates.items():
        term_rows = result.table[result.table["term"] == term]
        for j, (ratio, *values) in enumerate(term_rows[["ratio", *BOUND_COLUMNS]].to_numpy()):
            rows.append(("" if j else words, f"{ratio:g}", *(f"{v:.3f}" for v in values)))
    return tuple(rows)


def _benchmark_table(result: BoundsData) -> Table:
    rows = (
        (name, *(_format_ratio(value, result._search_limit) for value in values))
        for name, *values in result.selection.itertuples()
    )
    return ("Γ of selection on", "halfway", "all the way"), *rows


def _headings(result: BoundsData) -> tuple[str, ...]:
    return "lower", "upper", f"[{result._alpha / 2:g}", f"{1 - result._alpha / 2:g}]"


def _format_ratio(value: float, limit: float) -> str:
    if pd.isna(value):
        return "NA"
    return f">{limit:g}" if value > limit else f"{value:.2f}"


def _notes(result: BoundsData) -> Iterator[Note]:
    fit = result._fit
    regression = result._regression
    if regression is not None:
        yield from caveats(fit, regression, max(result._ratios[-1], regression.max_breakdown))
    yield from result._contrast_notes
    for note in () if result._is_contrast else fit_notes.failure(fit):
        yield replace(note, text=f"The rates are those of a rule that is at fault. {note.text}")
    yield Note(
        "no-safe-ratio",
        "No Γ is safe, and the data cannot tell which is right. Negatives of a kind that was "
        "never seen, where the sample has none, are outside any Γ.",
    )
    yield from _rho_notes(fit)
    if (ratios := raking_ratios(fit)) is not None:
        yield Note(
            "margins-unused",
            "The bounds do not use the known margins, and so do not rest on their assumption. For "
            f"comparison, the weights that meet them give ratios from {ratios[0]:.2g} to "
            f"{ratios[1]:.3g}.",
        )
    if regression is None:
        text = "A kernel model has bounds on its rates only. For more, use model='linear'."
        yield Note("rates-only", text)
    else:
        yield from _coefficient_notes(result, regression)
    if len(result.selection):
        yield Note(
            "selection-defined",
            "Selection on a variable is the least Γ that lets the unseen negatives' mean of it, or "
            "their shares of its levels, lie halfway or all the way from the seen negatives' to "
            "the positives'. Selection on several, or on others, can need more.",
        )


def _rho_notes(fit: Fit) -> Iterator[Note]:
    if np.isclose(observed_share(fit), 1):
        yield Note("none-unseen", "With ρ = 1 - π no negative is unseen, so Γ has no effect.")
    elif fit.method.given_rho is None:
        yield Note(
            "worst-case-rho",
            "With no rho, the bounds allow that almost none of the population's negatives are of "
            "the observed kind. If you know that share, give rho= to the fit to narrow them.",
        )


def _coefficient_notes(result: BoundsData, regression: RegressionBounds) -> Iterator[Note]:
    fit = result._fit
    finite = np.isfinite(regression.baseline)
    gaps = np.abs(regression.combinations @ fit.coef - regression.baseline)[finite]
    if (gaps > _DIFFERENCE_TOLERANCE * regression.bounds.std_errors.value[0, 0, finite]).any():
        penalty = "" if regression.alpha else " or penalty"
        yield Note(
            "other-centre",
            "The fit's own coefficients differ from those at Γ = 1, which are the regression "
            f"weighted by the prior. Their bounds do not depend on its k, φ, loss{penalty}.",
        )
    if regression.alpha:
        yield Note(
            "shrunk-bounds",
            "The bounds are on coefficients that alpha shrinks. For log-odds, leave alpha out.",
        )
    kept = ""
    if np.isinf(regression.breakdown.sign).any():
        kept = f" >{result._search_limit:g} is not lost up to there, where the search ends."
    yield Note(
        "breakdown-defined",
        f"A sign is lost at the least Γ whose bounds reach {result._is_contrast:d}, and "
        f"significance at the least whose interval does; 1 is never significant.{kept}",
    )


def _separation_notes(regression: RegressionBounds) -> Iterator[Note]:
    names = quoted_list(itertools.compress(regression.names, regression.separated))
    if names and regression.alpha:
        yield Note.caution(
            "separation-penalised",
            f"The groups separate, so that only alpha limits {names}. Do not trust those bounds.",
            Affects.INTERVALS,
        )
    elif names:
        yield Note.caution(
            "no-finite-bounds",
            f"No finite bounds for {names}: the groups separate, or a level lacks one of them, so "
            "the rows allow any size. Merge rare levels, drop terms, or collect more rows.",
        )


def _interval_notes(fit: Fit, regression: RegressionBounds, max_ratio: float) -> Iterator[Note]:
    """Yield notes on intervals that are withheld or unreliable, and on bounds set by few rows."""
    sample_sizes = fit.sample_sizes
    withheld = regression.clusters < TOO_FEW
    doubtful = ~withheld & (regression.clusters < FEW)
    if withheld.any():
        yield Note.caution(
            "too-few-clusters",
            f"No interval for {quoted_list(itertools.compress(regression.names, withheld))}: each "
            f"rests on fewer than about 5 of the {sample_sizes.n_clusters} clusters. Merge rare "
            "levels, or collect more clusters.",
        )
    if sample_sizes.fewest_clusters is not None and sample_sizes.fewest_clusters < _MIN_CLUSTERS:
        yield Note.caution(
            "few-clusters-in-group",
            f"One group lies in only {sample_sizes.fewest_clusters} clusters. {_DISTRUST}.",
            Affects.INTERVALS,
        )
    elif doubtful.any():
        names = quoted_list(itertools.compress(regression.names, doubtful))
        yield Note.caution(
            "few-effective-clusters",
            f"Fewer than about {FEW} clusters carry {names}. {_DISTRUST} of those.",
            Affects.INTERVALS,
        )
    if regression.uncertain.any():
        names = quoted_list(itertools.compress(regression.names, regression.uncertain))
        yield Note.caution(
            "undetermined",
            f"No interval for {names}: too few observations lie near the boundary, in a class, or "
            "in a level. Use fewer terms, merge rare levels, or collect more rows.",
        )
    sample = fit.rows("bounds()").sample
    negative = ~sample.positive
    size = effective_size(sample.total_weights[negative], sample.freq_weights[negative])
    limit = max(size / _MIN_UPWEIGHTED - 1, 1)
    if max_ratio > limit:
        yield Note.caution(
            "few-set-bound",
            f"Beyond Γ = {limit:.3g}, fewer than {_MIN_UPWEIGHTED} of the seen negatives set a "
            "coefficient's bound. There the bounds can be too narrow, and a breakdown too late.",
            Affects.INTERVALS,
        )
