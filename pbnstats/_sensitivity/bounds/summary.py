"""The summary of the bounds, and what must be said with their numbers."""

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
from ..._frame.sample import effective_size
from ..._inference import estimates
from ..._inference.effective_clusters import FEW, TOO_FEW
from ..._summary.cells import notation
from ..._summary.summary import Summary
from ..._summary.text import Table
from ..._utils.options import listing
from .rates import RATES
from .tables import ENDS, Ranges, Regression, margins_ratios, seen_share

RATE_NAMES = dict(zip(RATES, ["false-positive rate", "precision", "accuracy"], strict=True))
#: Intervals are doubtful with fewer observations or clusters than this in a group,
_FEW_UNITS = 20
#: and beyond the Γ that only this many of the seen negatives get.
_FEW_AT_RATIO = 10
#: The fit's own coefficients differ from those at Γ = 1 if by this many standard errors.
_DIFFERENT = 0.01
_DOUBT = "Do not trust the intervals"


def summary(found: Ranges) -> Summary:
    regression = found._regression
    tables = [_rates(found)]
    if regression is not None:
        tables.insert(0, _coefficients(found))
    if len(found.selection):
        tables.append(_selection(found))
    return Summary(
        "Bounds for the population",
        tuple(_summary_rows(found)),
        tuple(tables),
        tuple(_notes(found)),
    )


def caveats(fit: Fit, regression: Regression, largest: float) -> tuple[Note, ...]:
    """Return all that a table or a plot of the coefficients' bounds, up to that Γ, must say."""
    doubts = [] if np.isinf(regression.centre).all() else _doubts(fit, regression, largest)
    return *_separation(regression), *doubts


def terms(found: Ranges) -> tuple[list[str], dict[str, str]]:
    """Return the table's coefficients; and its rates, each with its name in words."""
    every = list(found.table["term"].unique())
    rates = every[-len(RATES) :]
    return every[: -len(RATES)], dict(zip(rates, RATE_NAMES.values(), strict=True))


def _summary_rows(found: Ranges) -> Iterator[SummaryRow]:
    fit = found._fit
    fpr, fnr, in_folds = found._rates
    if fit.encoder.layout is None:
        yield "Formula", fit.encoder.terms.formula.text
    yield "Ratio Γ", "the unseen negatives' density is 1/Γ to Γ times the seen ones'"
    yield "Prior π", f"{fit.prior:.4g} ({prior_origin(fit)})"
    unseen = f"{1 - seen_share(fit):.1%} of the negatives are of unseen kinds"
    if fit.method.given_rho is not None:
        yield "Observed negatives ρ", f"{fit.rho:.4g} (given): {unseen}"
    else:
        yield "Observed negatives ρ", "0 (the worst case, since no rho was given)"
    if found._regression is not None:
        alpha = found._regression.alpha
        penalty = f"ridge alpha = {alpha:.3g}" if alpha else "no penalty"
        yield "Coefficients", f"the population's logistic regression, {penalty}"
    way = "cross-fitted" if in_folds else "leave-one-out"
    yield "False-positive rate", f"{fpr.value:.4f} among the seen negatives ({way})"
    yield "False-negative rate", f"{fnr.value:.4f} (out of sample)"
    n_clusters = fit.sample_sizes.n_clusters
    units = "" if n_clusters is None else f", on {n_clusters} clusters"
    yield "Intervals", f"{100 * (1 - found._alpha):g}%, for sampling noise around the bounds{units}"


def _coefficients(found: Ranges) -> Table:
    assert found._regression is not None
    largest = found._ratios[-1]
    ends = found.table[found.table["ratio"] == largest][ENDS].to_numpy()
    header = "at Γ = 1", *_headings(found), "sign lost", "signif. lost"
    rows = [(f"Γ = {largest:g}", *header)]
    write = notation(np.abs(ends).max(axis=1), ends)
    for j, (name, *lost) in enumerate(found.breakdown.itertuples()):
        centre = found._regression.centre[j]
        values = [np.nan if np.isinf(centre) else centre, *ends[j]]
        cells = ["NA" if np.isnan(value) else write(value) for value in values]
        rows.append((name, *cells, *(_ratio(value, found._limit) for value in lost)))
    return tuple(rows)


def _rates(found: Ranges) -> Table:
    _, rates = terms(found)
    rows = [("the rule's", "Γ", *_headings(found))]
    for term, words in rates.items():
        own = found.table[found.table["term"] == term]
        for at, (ratio, *values) in enumerate(own[["ratio", *ENDS]].to_numpy()):
            rows.append(("" if at else words, f"{ratio:g}", *(f"{v:.3f}" for v in values)))
    return tuple(rows)


def _selection(found: Ranges) -> Table:
    rows = (
        (name, *(_ratio(value, found._limit) for value in values))
        for name, *values in found.selection.itertuples()
    )
    return ("Γ of selection on", "halfway", "all the way"), *rows


def _headings(found: Ranges) -> tuple[str, ...]:
    return "lower", "upper", f"[{found._alpha / 2:g}", f"{1 - found._alpha / 2:g}]"


def _ratio(value: float, limit: float) -> str:
    if pd.isna(value):
        return "NA"
    return f">{limit:g}" if value > limit else f"{value:.2f}"


def _notes(found: Ranges) -> Iterator[Note]:
    fit = found._fit
    regression = found._regression
    if regression is not None:
        yield from caveats(fit, regression, max(found._ratios[-1], regression.last_breakdown))
    for why in fit_notes.failure(fit):
        yield replace(why, text=f"The rates are those of a rule that is at fault. {why.text}")
    yield Note(
        "no-safe-ratio",
        "No Γ is safe, and the data cannot tell which is right. Negatives of a kind that was "
        "never seen, where the sample has none, are outside any Γ.",
    )
    yield from _on_rho(fit)
    if (ratios := margins_ratios(fit)) is not None:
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
        yield from _on_coefficients(found, regression)
    if len(found.selection):
        yield Note(
            "selection-defined",
            "Selection on a variable is the least Γ that lets the unseen negatives' mean of it, or "
            "their shares of its levels, lie halfway or all the way from the seen negatives' to "
            "the positives'. Selection on several, or on others, can need more.",
        )


def _on_rho(fit: Fit) -> Iterator[Note]:
    if np.isclose(seen_share(fit), 1):
        yield Note("none-unseen", "With ρ = 1 - π no negative is unseen, so Γ has no effect.")
    elif fit.method.given_rho is None:
        yield Note(
            "worst-case-rho",
            "With no rho, the bounds allow that almost none of the population's negatives are of "
            "the observed kind. If you know that share, give rho= to the fit to narrow them.",
        )


def _on_coefficients(found: Ranges, regression: Regression) -> Iterator[Note]:
    fit = found._fit
    finite = np.isfinite(regression.centre)
    gaps = np.abs(estimates.params(fit).to_numpy() - regression.centre)[finite]
    if (gaps > _DIFFERENT * regression.ends.errors.size[0, 0, finite]).any():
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
        kept = f" >{found._limit:g} is not lost up to there, where the search ends."
    yield Note(
        "breakdown-defined",
        "A sign is lost at the least Γ whose bounds reach 0, and significance at the least whose "
        f"interval does; 1 is never significant.{kept}",
    )


def _separation(regression: Regression) -> Iterator[Note]:
    names = listing(itertools.compress(regression.names, regression.separated))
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


def _doubts(fit: Fit, regression: Regression, largest: float) -> Iterator[Note]:
    sample_sizes = fit.sample_sizes
    withheld = regression.clusters < TOO_FEW
    doubtful = ~withheld & (regression.clusters < FEW)
    if withheld.any():
        yield Note.caution(
            "too-few-clusters",
            f"No interval for {listing(itertools.compress(regression.names, withheld))}: each "
            f"rests on fewer than about 5 of the {sample_sizes.n_clusters} clusters. Merge rare "
            "levels, or collect more clusters.",
        )
    if sample_sizes.fewest_clusters is not None and sample_sizes.fewest_clusters < _FEW_UNITS:
        yield Note.caution(
            "few-clusters-in-group",
            f"One group lies in only {sample_sizes.fewest_clusters} clusters. {_DOUBT}.",
            Affects.INTERVALS,
        )
    elif doubtful.any():
        names = listing(itertools.compress(regression.names, doubtful))
        yield Note.caution(
            "few-effective-clusters",
            f"Fewer than about {FEW} clusters carry {names}. {_DOUBT} of those.",
            Affects.INTERVALS,
        )
    if regression.uncertain.any():
        names = listing(itertools.compress(regression.names, regression.uncertain))
        yield Note.caution(
            "undetermined",
            f"No interval for {names}: too few observations lie near the boundary, in a class, or "
            "in a level. Use fewer terms, merge rare levels, or collect more rows.",
        )
    sample = fit.rows("bounds()").sample
    negative = ~sample.positive
    size = effective_size(sample.total_weights[negative], sample.freq_weights[negative])
    highest = max(size / _FEW_AT_RATIO - 1, 1)
    if largest > highest:
        yield Note.caution(
            "few-set-bound",
            f"Beyond Γ = {highest:.3g}, fewer than {_FEW_AT_RATIO} of the seen negatives set a "
            "coefficient's bound. There the bounds can be too narrow, and a breakdown too late.",
            Affects.INTERVALS,
        )
