"""`Results.report`: runs the analyses that the HTML report shows, and writes the file."""

from __future__ import annotations

import os

from .._api.fit import Fit
from .._effects.by_variable import VariableEffects, term_groups, variable_effects
from .._effects.plot import ranked_variables
from .._io.atomic import replacing
from .._learners.linear import KernelModel, LinearModel
from .._metrics.api import Evaluation, evaluate
from .._metrics.evaluation_set import Request
from .._sensitivity.bounds import api as bounding
from .._sensitivity.bounds.api import Bounds
from .._sensitivity.refits.api import Sensitivity, compute_sensitivity
from .._utils import options
from . import findings, report_page


def write(
    fit: Fit,
    path: str | os.PathLike[str],
    sensitivity: Sensitivity | bool,
    bounds: Bounds | bool,
    evaluation: Evaluation | bool,
) -> None:
    """Write the HTML report. Each analysis is given as its result, or as whether to run it."""
    fit.rows("report()")
    with replacing(path) as file:
        if sensitivity is True and fit.assumed and fit.original is None:
            sensitivity = compute_sensitivity(fit, {})
        contents = report_page.Contents(
            fit=fit,
            performance=_performance(fit, evaluation),
            variables=ranked_variables(fit),
            effects=_effects(fit),
            variation=sensitivity if isinstance(sensitivity, Sensitivity) else None,
            ranges=bounding.for_report(fit, bounds),
        )
        file.write(report_page.page(contents).encode())


def _effects(fit: Fit) -> list[VariableEffects]:
    if not isinstance(fit.model, LinearModel) or isinstance(fit.model, KernelModel):
        return []
    return variable_effects([fit], term_groups(fit), findings.ALPHA)


def _performance(fit: Fit, requested: Evaluation | bool) -> report_page.Performance | str | None:
    """Return the report's evaluation, the reason that it failed, or None if it is not wanted."""
    if not isinstance(requested, Evaluation):
        if not options.flag("evaluation", requested):
            return None
        try:
            requested = evaluate(fit, Request(), warn=False)
        except ValueError as error:
            return str(error)
    return report_page.Performance(
        requested._performance, requested.summary(digits=3), requested._caveats
    )
