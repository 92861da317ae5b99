"""Adapt a fit to a batch of rows: fit again, with those as the unlabeled rows."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from .._decision.set_threshold import carried
from .._diagnostics import methods
from .._diagnostics.note import (
    Note,
)
from .._frame.sample import OTHER
from .._frame.stacking import Stacker
from .._methods.base import METHODS
from .._methods.pu import PU
from .adaptation import Adaptation
from .fit import Fit
from .spec import Unsaved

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

    origin, was_given = _prior_origin(fit)
    adaptation = Adaptation(
        source=f"{fit.method.name} ({methods.title(fit)})",
        prior_origin=origin if prior is None else None,
        prior_was_given=was_given,
        notes=(*_left_out(fit), *stacked.notes),
    )
    return carried(fit, _marked(results._fit, adaptation))


def refitted(before: Fit, after: Fit, changed: Collection[str]) -> Fit:
    """Return a refit on the same rows, which is still adapted if the fit `before` it was."""
    adaptation = before.adaptation
    if adaptation is None:
        return after
    if "prior" in changed:
        adaptation = replace(adaptation, prior_origin=None)
    return _marked(after, adaptation)


def _marked(fit: Fit, adaptation: Adaptation) -> Fit:
    return replace(fit, adaptation=adaptation)


def _negatives(fit: Fit, stacker: Stacker) -> pd.DataFrame | None:
    """Return the fit's known negatives, whether they were in its data or apart from it."""
    if any(group.labelled for group in fit.method.groups[OTHER : OTHER + 1]):
        return stacker.labelled(OTHER)
    given = fit.call.arguments.get("negatives")
    if given is None or isinstance(given, Unsaved):
        return None
    return stacker.further(fit.encoder.as_rows(given, "negatives"), "negatives", "negative")


def _prior_origin(fit: Fit) -> tuple[str, bool]:
    """Return where the prior first came from, in words, and whether the user gave it."""
    earlier = fit.adaptation
    if earlier is not None and earlier.prior_origin is not None:
        return earlier.prior_origin, earlier.prior_was_given
    was_given = fit.method.prior is not None and not fit.method.prior_estimated
    return methods.prior_origin(fit), was_given


def _left_out(fit: Fit) -> Iterator[Note]:
    for group, size in zip(fit.method.groups, fit.tally.sizes, strict=True):
        if not group.labelled:
            yield Note(
                "unlabeled-left-out",
                f"The first fit's {size} unlabeled rows were left out, since they may be from "
                "another population than the batch.",
            )
    if isinstance(fit.call.arguments.get("negatives"), Unsaved):
        text = "The first fit's known negatives were left out, since its file lacks them."
        yield Note("negatives-left-out", text)
