"""Selections of a fit's notes, to print with each kind of table or plot derived from the fit."""

from __future__ import annotations

from .._api.fit import Fit
from . import fit_notes, probabilities, regimes
from .methods import method_notes
from .note import Affects, Note, affecting

TOO_FEW_CLUSTERS = Note.caution(
    "too-few-clusters",
    "What rests on too few clusters has no standard error, interval or p value. Merge rare levels, "
    "drop the term, or collect more clusters.",
)


def on_standard_errors(fit: Fit) -> tuple[Note, ...]:
    """Return the notes that cast doubt on standard errors and p values. Runs any bootstrap."""

    notes = fit.memo.get("notes", lambda: fit_notes.notes(fit))
    return affecting(notes, Affects.ESTIMATES | Affects.INTERVALS)


def on_log_odds(fit: Fit) -> tuple[Note, ...]:
    """Return the notes on why the scores and coefficients are not log-odds."""
    return affecting(fit_notes.log_odds(fit), Affects.LOG_ODDS)


def on_interpretation(fit: Fit) -> tuple[Note, ...]:
    """Return the notes on what the coefficients estimate, and under which assumption."""
    return affecting(method_notes(fit), Affects.INTERPRETATION)


def on_probabilities(fit: Fit) -> tuple[Note, ...]:
    """Return the notes on why the predicted probabilities may be miscalibrated."""
    return (*on_log_odds(fit), *probabilities.prior_mismatch(fit))


def on_coefficients(fit: Fit) -> tuple[Note, ...]:
    """Return the notes to print with a table or plot of the coefficients."""
    withheld = *regimes.withheld(fit), *fit_notes.unsupported(fit)
    return tuple(dict.fromkeys([*on_standard_errors(fit), *withheld, *on_log_odds(fit)]))


def on_withheld(fit: Fit, cluster_note: Note) -> tuple[Note, ...]:
    """Return the notes on why a standard error is withheld; `cluster_note` is for few clusters."""
    by_regime = tuple(regimes.withheld(fit))
    may_be_clusters = fit.sample_sizes.n_clusters is not None and fit.regime.has_standard_errors
    return *by_regime, *([cluster_note] if may_be_clusters else [])


def on_predictions(fit: Fit, which: str, withheld: bool) -> tuple[Note, ...]:
    """Return the notes to print with predictions or effects on the scale `which`.

    `withheld` is whether any of them lacks a standard error.
    """
    scale = on_probabilities(fit) if which == "prob" else on_log_odds(fit)
    withheld = withheld or not fit.regime.has_standard_errors
    return (
        *on_standard_errors(fit),
        *(on_withheld(fit, TOO_FEW_CLUSTERS) if withheld else ()),
        *scale,
    )
