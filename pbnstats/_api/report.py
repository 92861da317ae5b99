"""Work out all that a report shows, and write it."""

from __future__ import annotations

import os

from .._core import options
from .._display import report
from .._results.fit import Fit
from .._results.spans import by_strength
from .._results.trial import Request
from .._storage.atomic import replacing
from . import bounds as bounding
from .bounds import Bounds
from .evaluation import Evaluation, evaluate
from .sensitivity import Sensitivity, vary


def write(
    fit: Fit,
    path: str | os.PathLike[str],
    sensitivity: Sensitivity | bool,
    bounds: Bounds | bool,
    evaluation: Evaluation | bool,
) -> None:
    fit.rows("report()")
    with replacing(path) as file:
        if sensitivity is True and fit.assumed:
            sensitivity = vary(fit, {})
        contents = report.Contents(
            fit=fit,
            performance=_performance(fit, evaluation),
            variables=by_strength(fit),
            variation=sensitivity if isinstance(sensitivity, Sensitivity) else None,
            ranges=bounding.for_report(fit, bounds),
        )
        file.write(report.page(contents).encode())


def _performance(fit: Fit, asked: Evaluation | bool) -> report.Performance | str | None:
    """Return the evaluation that a report shows; or why it has none, if it should say."""
    if not isinstance(asked, Evaluation):
        if not options.flag("evaluation", asked):
            return None
        try:
            asked = evaluate(fit, Request(), warn=False)
        except ValueError as error:
            return str(error)
    return report.Performance(asked._measured, asked.summary(digits=3), asked._caveats)
