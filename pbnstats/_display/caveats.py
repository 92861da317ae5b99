"""The notes that go wherever a fit's numbers go: into other tables, and onto plots."""

from __future__ import annotations

import re

from .._methods.base import DISTRUST
from .._results.fit import Fit
from . import notes, probabilities, regimes

#: These find the notes in question by their words, so that a new note needs no listing here.
_DOUBT = re.compile(f"{DISTRUST}|do not trust", re.IGNORECASE)
_NO_LOG_ODDS = re.compile(r"\bnot\b[^.]*log-odds")

UNSUPPORTED = (
    "What rests on too few clusters has no standard error, interval or p value. Merge rare levels, "
    "drop the term, or collect more clusters."
)


def on_errors(fit: Fit) -> tuple[str, ...]:
    """Return the reasons to doubt the intervals and p values. This runs any bootstrap."""

    def compute() -> tuple[str, ...]:
        grave = {*notes.failure(fit), *probabilities.constant_fit(fit)}
        return tuple(note for note in notes.notes(fit) if note in grave or _DOUBT.search(note))

    return fit.memo.get("caveats", compute)


def on_log_odds(fit: Fit) -> tuple[str, ...]:
    """Return the reasons why the scores and coefficients are no log-odds."""
    return tuple(note for note in notes.log_odds(fit) if _NO_LOG_ODDS.search(note))


def on_probabilities(fit: Fit) -> tuple[str, ...]:
    """Return the reasons not to take the probabilities at their word."""
    return (*on_log_odds(fit), *probabilities.against_the_prior(fit))


def on_coefficients(fit: Fit) -> tuple[str, ...]:
    """Return all that a table or a plot of the coefficients must say."""
    withheld = *regimes.withheld(fit), *notes.unsupported(fit)
    return tuple(dict.fromkeys([*on_errors(fit), *withheld, *on_log_odds(fit)]))


def on_withheld(fit: Fit, of_clusters: str) -> tuple[str, ...]:
    """Return why a result lacks a standard error. `of_clusters` is the note on few clusters."""
    by_regime = tuple(regimes.withheld(fit))
    may_be_clusters = fit.tally.n_clusters is not None and fit.regime.has_errors
    return *by_regime, *([of_clusters] if may_be_clusters else [])


def on_predictions(fit: Fit, which: str, withheld: bool) -> tuple[str, ...]:
    """Return all that goes with predictions or effects. `withheld` is whether any lack errors."""
    scale = on_probabilities(fit) if which == "prob" else on_log_odds(fit)
    withheld = withheld or not fit.regime.has_errors
    return (*on_errors(fit), *(on_withheld(fit, UNSUPPORTED) if withheld else ()), *scale)
