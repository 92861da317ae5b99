"""Work out all that a report shows, and write it."""

from __future__ import annotations

import os

from .._api.fit import Fit
from .._effects.spans import by_strength
from .._io.atomic import replacing
from .._metrics.api import Evaluation, evaluate
from .._metrics.evaluation_set import Request
from .._sensitivity.bounds import api as bounding
from .._sensitivity.bounds.api import Bounds
from .._sensitivity.refits.api import Sensitivity, vary
from .._utils import options
from . import report_page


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
        contents = report_page.Contents(
            fit=fit,
            performance=_performance(fit, evaluation),
            variables=by_strength(fit),
            variation=sensitivity if isinstance(sensitivity, Sensitivity) else None,
            ranges=bounding.for_report(fit, bounds),
        )
        file.write(report_page.page(contents).encode())


def _performance(fit: Fit, asked: Evaluation | bool) -> report_page.Performance | str | None:
    """Return the evaluation that a report shows; or why it has none, if it should say."""
    if not isinstance(asked, Evaluation):
        if not options.flag("evaluation", asked):
            return None
        try:
            asked = evaluate(fit, Request(), warn=False)
        except ValueError as error:
            return str(error)
    return report_page.Performance(asked._performance, asked.summary(digits=3), asked._caveats)
