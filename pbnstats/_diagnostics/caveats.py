"""The notes that go wherever a fit's numbers go: into other tables, and onto plots."""

from __future__ import annotations

from .._api.fit import Fit
from . import fit_notes, probabilities, regimes
from .methods import method_notes
from .note import Affects, Note, affecting

UNSUPPORTED = Note.caution(
    "too-few-clusters",
    "What rests on too few clusters has no standard error, interval or p value. Merge rare levels, "
    "drop the term, or collect more clusters.",
)


def on_errors(fit: Fit) -> tuple[Note, ...]:
    """Return the reasons to doubt the intervals and p values. This runs any bootstrap."""

    notes = fit.memo.get("notes", lambda: fit_notes.notes(fit))
    return affecting(notes, Affects.ESTIMATES | Affects.INTERVALS)


def on_log_odds(fit: Fit) -> tuple[Note, ...]:
    """Return the reasons why the scores and coefficients are no log-odds."""
    return affecting(fit_notes.log_odds(fit), Affects.LOG_ODDS)


def on_interpretation(fit: Fit) -> tuple[Note, ...]:
    """Return what the coefficients estimate, and under which assumption."""
    return affecting(method_notes(fit), Affects.INTERPRETATION)


def on_probabilities(fit: Fit) -> tuple[Note, ...]:
    """Return the reasons not to take the probabilities at their word."""
    return (*on_log_odds(fit), *probabilities.against_the_prior(fit))


def on_coefficients(fit: Fit) -> tuple[Note, ...]:
    """Return all that a table or a plot of the coefficients must say."""
    withheld = *regimes.withheld(fit), *fit_notes.unsupported(fit)
    return tuple(dict.fromkeys([*on_errors(fit), *withheld, *on_log_odds(fit)]))


def on_withheld(fit: Fit, cluster_note: Note) -> tuple[Note, ...]:
    """Return why a result lacks a standard error. `of_clusters` is the note on few clusters."""
    by_regime = tuple(regimes.withheld(fit))
    may_be_clusters = fit.sample_sizes.n_clusters is not None and fit.regime.has_errors
    return *by_regime, *([cluster_note] if may_be_clusters else [])


def on_predictions(fit: Fit, which: str, withheld: bool) -> tuple[Note, ...]:
    """Return all that goes with predictions or effects. `withheld` is whether any lack errors."""
    scale = on_probabilities(fit) if which == "prob" else on_log_odds(fit)
    withheld = withheld or not fit.regime.has_errors
    return (*on_errors(fit), *(on_withheld(fit, UNSUPPORTED) if withheld else ()), *scale)
