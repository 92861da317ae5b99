"""Adapt a fit to a batch of rows: fit again, with those as the unlabeled rows."""

from __future__ import annotations

import warnings
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import pandas as pd

from .._core.sample import OTHER
from .._formula.stacking import Stacker
from .._methods.adaptation import Adaptation
from .._methods.base import METHODS
from .._methods.pu import PU
from .._results.call import Unsaved
from .._results.fit import Fit
from .threshold import carried

_MODEL = "ensemble"
#: A warning points past `adapted` and `Results.adapt`, at the caller.
_CALLER = 3


def adapted(fit: Fit, rows: Any, prior: Any, progress: bool | None, what: str) -> Fit:
    """Return the new fit. An error calls the batch `what`."""
    frame = fit.rows("adapting it", "Save it again with data=True, or fit it again")
    if prior is None and fit.prior is None:
        raise ValueError(
            "This fit has no prior to keep. Give prior, as the share of positives in the "
            "population or as 'estimate'."
        )
    arguments = fit.call.arguments
    stacker = Stacker(frame, arguments)
    stacked = stacker.stacked(fit.encoder.as_rows(rows, what), what, _negatives(fit, stacker))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        results = METHODS[PU.name].function(
            *stacked.leading,
            prior=fit.prior if prior is None else prior,
            # The ensemble needs numbers and factors, and only that model can read other rows.
            model=arguments["model"] if frame.is_raw else _MODEL,
            rng=arguments["rng"],
            progress=progress,
            **stacked.keywords,
        )
    for warning in {str(each.message): each for each in caught}.values():
        warnings.warn(warning.message, stacklevel=_CALLER)

    adaptation = Adaptation(
        source=f"{fit.method.name} ({fit.method.heading(fit)})",
        prior_origin=_prior_origin(fit) if prior is None else None,
        remarks=(*_left_out(fit), *stacked.notes),
    )
    return carried(fit, _marked(results._fit, adaptation))


def refitted(before: Fit, after: Fit, changed: Collection[str]) -> Fit:
    """Return a refit on the same rows, which is still adapted if the fit `before` it was."""
    adaptation = before.method.adaptation
    if adaptation is None:
        return after
    if "prior" in changed:
        adaptation = replace(adaptation, prior_origin=None)
    return _marked(after, adaptation)


def _marked(fit: Fit, adaptation: Adaptation) -> Fit:
    return replace(fit, method=replace(fit.method, adaptation=adaptation))


def _negatives(fit: Fit, stacker: Stacker) -> pd.DataFrame | None:
    """Return the fit's known negatives, whether they were in its data or apart from it."""
    if any(group.labelled for group in fit.method.groups[OTHER : OTHER + 1]):
        return stacker.labelled(OTHER)
    given = fit.call.arguments.get("negatives")
    if given is None or isinstance(given, Unsaved):
        return None
    return stacker.further(fit.encoder.as_rows(given, "negatives"), "negatives", "negative")


def _prior_origin(fit: Fit) -> str:
    """Return how the prior was first come by, however often it has been kept since."""
    earlier = fit.method.adaptation
    return (earlier and earlier.prior_origin) or fit.method.prior_origin


def _left_out(fit: Fit) -> list[str]:
    notes = [
        f"The first fit's {size} unlabeled rows were left out, since they may be from another "
        "population than the batch."
        for group, size in zip(fit.method.groups, fit.tally.sizes, strict=True)
        if not group.labelled
    ]
    if isinstance(fit.call.arguments.get("negatives"), Unsaved):
        notes.append("The first fit's known negatives were left out, since its file lacks them.")
    return notes
