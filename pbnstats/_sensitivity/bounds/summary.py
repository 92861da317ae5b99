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
from ..._diagnostics.note import Affects, DetailRow, Note, SummaryRow
from ..._diagnostics.ranges import assumption_row
from ..._frame.sample import effective_size
from ..._inference.effective_clusters import FEW, TOO_FEW
from ..._inference.estimates import intercept_names
from ..._summary.cells import number_formatter
from ..._summary.summary import Summary, shown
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


def summary(result: BoundsData, verbose: bool) -> Summary:
    """Return the summary of the bounds. If `verbose`, it has each Γ's rates and the benchmarks."""
    regression = result._regression
    tables = [] if regression is None else [_coefficient_table(result)]
    if not result._is_contrast:
        shows_every_ratio = verbose or regression is None
        tables.append(_rate_table(result, result._ratios[0 if shows_every_ratio else -1]))
    if verbose and len(result.selection):
        tables.append(_benchmark_table(result))
    whole = Summary(
        "Bounds for the population under selection bias",
        tuple(_summary_rows(result)),
        tuple(tables),
        tuple(_notes(result)),
    )
    return shown(whole, verbose)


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
    yield (
        "Selection bias",
        "any kind of negative may be up to gamma times as common, or as rare, among the unobserved "
        "negatives as among the observed ones (gamma = 1 is no bias; the argument ratio sets "
        "gamma)",
    )
    assert fit.prior is not None
    yield assumption_row("prior", fit.prior, prior_origin(fit), fit.ranges.prior)
    yield _rho_row(fit)
    if result._regression is not None:
        alpha = result._regression.alpha
        penalty = f"ridge alpha = {alpha:.3g}" if alpha else "no penalty"
        source = f"of the population's logistic regression, {penalty}"
        if result._is_contrast:
            yield "Odds ratios", source
        else:
            yield "Coefficients", f"log odds ratios {source}; for odds ratios, give contrast="
    if result._rates is not None:
        fpr, fnr, in_folds = result._rates
        scheme = "cross-fitted" if in_folds else "leave-one-out"
        among = f"among the observed negatives ({scheme})"
        yield DetailRow("False-positive rate", f"{fpr.value:.4f} {among}")
        yield DetailRow("False-negative rate", f"{fnr.value:.4f} (out of sample)")
    units = "" if fit.sample_sizes.units is None else f", on {fit.sample_sizes.units}"
    level = f"{100 * (1 - result._alpha):g}%"
    yield "Intervals", f"{level}, the bounds widened for sampling error{units}"


def _rho_row(fit: Fit) -> SummaryRow:
    """Return the summary's row for the ρ that the bounds use, which is the lowest possible."""
    if fit.method.given_rho is None:
        return assumption_row("rho", 0, "not given")
    assert fit.rho is not None
    if fit.ranges.rho is None:
        name, value = assumption_row("rho", fit.rho, "given")
    else:
        name, value = assumption_row("rho", fit.ranges.rho.low, "the low end of its range")
    return name, f"{value}, so {1 - observed_share(fit):.1%} of the negatives are unobserved"


def _coefficient_table(result: BoundsData) -> Table:
    assert result._regression is not None
    max_ratio = result._ratios[-1]
    ends = result.table[result.table["ratio"] == max_ratio][BOUND_COLUMNS].to_numpy()
    header = "no bias", *_headings(result), "sign lost", "signif. lost"
    rows = [(f"gamma = {max_ratio:g}", *header)]
    formatter = number_formatter(np.abs(ends).max(axis=1), ends, min_decimals=3)
    for j, (name, *lost) in enumerate(result.breakdown.itertuples()):
        baseline = result._regression.baseline[j]
        values = [
            np.nan if np.isinf(baseline) else as_reported(baseline, result._is_contrast),
            *ends[j],
        ]
        cells = ["NA" if np.isnan(value) else formatter(value) for value in values]
        rows.append((name, *cells, *(_format_ratio(value, result._search_limit) for value in lost)))
    return tuple(rows)


def _rate_table(result: BoundsData, min_ratio: float) -> Table:
    """Return the table of the bounds on the classifier's rates, at each Γ from `min_ratio` up."""
    _, rates = terms(result)
    table = result.table[result.table["ratio"] >= min_ratio]
    rows = [("fitted classifier", "gamma", *_headings(result))]
    for term, words in rates.items():
        term_rows = table[table["term"] == term]
        for j, (ratio, *values) in enumerate(term_rows[["ratio", *BOUND_COLUMNS]].to_numpy()):
            rows.append(("" if j else words, f"{ratio:g}", *(f"{v:.3f}" for v in values)))
    return tuple(rows)


def _benchmark_table(result: BoundsData) -> Table:
    rows = (
        (name, *(_format_ratio(value, result._search_limit) for value in values))
        for name, *values in result.selection.itertuples()
    )
    return ("benchmark gamma for", "halfway", "all the way"), *rows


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
        yield replace(note, text=f"The classifier's rates come from a failed fit. {note.text}")
    if regression is None:
        text = "A kernel model has bounds on its rates only. For coefficients, use model='linear'."
        yield Note("rates-only", text)
    else:
        yield _breakdown_note(result, regression)
    yield Note(
        "no-safe-ratio",
        "The data cannot estimate gamma, so judge it from how the negatives were sampled. No gamma "
        "covers a kind of negative that is absent from the sample.",
    )
    yield from _rho_notes(fit)
    if (ratios := raking_ratios(fit)) is not None:
        yield Note(
            "margins-unused",
            "The bounds do not use the margins. For comparison with gamma, the margins imply that "
            f"kinds of negatives are {ratios[0]:.2g} to {ratios[1]:.3g} times as common among the "
            "unobserved negatives as among the observed ones.",
        )
    if regression is not None:
        yield from _coefficient_notes(result, regression)
    if len(result.selection):
        yield Note.detail(
            "selection-defined",
            "A benchmark is the gamma needed to move one variable's mean (or its levels' shares) "
            "among the unobserved negatives halfway, or all the way, from the observed negatives' "
            "mean to the positives'. Selection on several variables can need a larger gamma.",
        )


def _breakdown_note(result: BoundsData, regression: RegressionBounds) -> Note:
    """Return the note that defines the breakdown values, and reads the largest as an example."""
    text = (
        f"'sign lost' is the smallest gamma at which the bounds include {result._is_contrast:d}, "
        "and 'signif. lost' the smallest at which the interval does. A finding holds if the true "
        "gamma is smaller."
    )
    slopes = result.breakdown["significance"].drop(intercept_names(result._fit), errors="ignore")
    if (slopes > 1).any():
        limit = min(slopes.max(), result._search_limit)
        text += f" Here {slopes.idxmax()!r} stays significant for any gamma below {limit:.3g}."
    if (result.breakdown["significance"] == 1).any():
        text += " A 'signif. lost' of 1 means not significant even with no bias."
    if len(result._ratios) > 1:
        text += " The result's table and plot have the bounds at each gamma."
    if np.isinf(regression.breakdown.sign).any():
        text += f" The search stops at gamma = {result._search_limit:g}."
    return Note("breakdown-defined", text)


def _rho_notes(fit: Fit) -> Iterator[Note]:
    if np.isclose(observed_share(fit), 1):
        text = "With rho = 1 - prior no negatives are unobserved, so gamma has no effect."
        yield Note("none-unseen", text)
    elif fit.method.given_rho is None:
        yield Note(
            "worst-case-rho",
            "rho was not given, so the bounds take the worst case: almost all negatives are "
            "unobserved. Give rho to the fit to narrow them.",
        )


def _coefficient_notes(result: BoundsData, regression: RegressionBounds) -> Iterator[Note]:
    fit = result._fit
    finite = np.isfinite(regression.baseline)
    gaps = np.abs(regression.combinations @ fit.coef - regression.baseline)[finite]
    if (gaps > _DIFFERENCE_TOLERANCE * regression.bounds.std_errors.value[0, 0, finite]).any():
        yield Note(
            "other-centre",
            "The column 'no bias' differs from the fit's own estimates. It is the logistic "
            "regression weighted by the prior, without any adjustment that the fit made.",
        )
    if regression.alpha:
        yield Note(
            "shrunk-bounds",
            "The bounds are on coefficients that the penalty alpha shrinks. For bounds on "
            "log-odds, refit without alpha.",
        )


def _separation_notes(regression: RegressionBounds) -> Iterator[Note]:
    names = quoted_list(itertools.compress(regression.names, regression.separated))
    if names and regression.alpha:
        yield Note.caution(
            "separation-penalised",
            f"There is separation, so only the penalty alpha keeps the bounds for {names} finite. "
            "Do not trust those bounds.",
            Affects.INTERVALS,
        )
    elif names:
        yield Note.caution(
            "no-finite-bounds",
            f"No finite bounds for {names}: the classes are perfectly separated, or a level holds "
            "only one class. Merge rare levels, drop terms, or collect more rows.",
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
            f"depends on fewer than about 5 of the {sample_sizes.n_clusters} clusters. Merge rare "
            "levels, or collect more clusters.",
        )
    if sample_sizes.fewest_clusters is not None and sample_sizes.fewest_clusters < _MIN_CLUSTERS:
        yield Note.caution(
            "few-clusters-in-group",
            f"One class lies in only {sample_sizes.fewest_clusters} clusters. {_DISTRUST}.",
            Affects.INTERVALS,
        )
    elif doubtful.any():
        names = quoted_list(itertools.compress(regression.names, doubtful))
        yield Note.caution(
            "few-effective-clusters",
            f"The effective number of clusters is under {FEW} for {names}. {_DISTRUST} of those "
            "terms.",
            Affects.INTERVALS,
        )
    if regression.uncertain.any():
        names = quoted_list(itertools.compress(regression.names, regression.uncertain))
        yield Note.caution(
            "undetermined",
            f"No interval for {names}: the classes are nearly separated, or a class or level has "
            "too few observations. Use fewer terms, merge rare levels, or collect more rows.",
        )
    sample = fit.rows("bounds()").sample
    negative = ~sample.positive
    size = effective_size(sample.total_weights[negative], sample.freq_weights[negative])
    limit = max(size / _MIN_UPWEIGHTED - 1, 1)
    if max_ratio > limit:
        yield Note.caution(
            "few-set-bound",
            f"Beyond gamma = {limit:.3g}, each bound depends on fewer than {_MIN_UPWEIGHTED} of "
            "the observed negatives. The bounds can then be too narrow, and a finding can look "
            "more robust than it is.",
            Affects.INTERVALS,
        )
