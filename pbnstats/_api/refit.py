"""Fit again with other arguments, another formula or other rows: `Results.update`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .._decision.set_threshold import carry_threshold
from .._formula.rewriting import BoundText, Formula
from .._formula.terms import Terms
from .._frame.sampling_design import DESIGN_ARGUMENTS, subsampling
from .._frame.tables import as_frame
from . import pipeline
from .fit import Fit
from .prevalence import with_prior
from .spec import expanded_formula


def updated(
    fit: Fit, formula: Any, data: Any, caller: Mapping[str, Any], changes: Mapping[str, Any]
) -> Fit:
    """Return a refit of the same call, with any new formula, data or arguments in `changes`."""
    layout = fit.encoder.layout
    if layout is not None and (formula is not None or not isinstance(data, tuple | None)):
        raise ValueError(
            "This model was fitted to arrays, and has no formula. Give data=(inputs, labels)."
        )
    if not isinstance(formula, str | None):
        raise TypeError("formula must be text like '. ~ . + x3'. Give a frame as data=.")
    if isinstance(fit.spec.formula, Formula):  # each expression runs as it reads from now on
        fit = replace(fit, spec=replace(fit.spec, formula=replace(fit.spec.formula, sources=())))
    if formula is not None:
        formula = _updated_formula(fit, formula, _own_rows(fit) if data is None else data, caller)
    return refitted(fit, changes, formula, data)


def refitted(
    fit: Fit, changes: Mapping[str, Any], formula: BoundText | None = None, data: Any = None
) -> Fit:
    """Return a refit with the same kind of threshold. An adapted fit stays so on the same rows."""
    adaptation = fit.adaptation if data is None else None
    if adaptation is not None and "prior" in changes:
        adaptation = replace(adaptation, prior_origin=None)
    is_same_design = data is None and not DESIGN_ARGUMENTS.keys() & changes
    data = _own_rows(fit) if data is None else data
    spec = fit.spec.updated(**changes)
    inputs: Any = formula or spec.bound_formula(fit.encoder.terms)
    if fit.encoder.layout is not None:
        inputs, data = data
    with subsampling(is_same_design):  # an adapted fit has only some rows of a survey
        dataset = pipeline.read(spec, inputs, data, {})
    refit = replace(pipeline.fit(spec.with_formula(inputs), dataset), adaptation=adaptation)
    if fit.original is not None and "prior" not in changes:
        assert fit.prior_range is not None
        refit = with_prior(refit, fit.prior_range)
    return carry_threshold(fit, refit)


def _own_rows(fit: Fit) -> Any:
    given = fit.rows("a refit", "give rows, as in res.update(data=...)").given
    return given if fit.encoder.layout is None else fit.encoder.layout.inputs(given)


def _updated_formula(fit: Fit, text: str, data: Any, caller: Mapping[str, Any]) -> BoundText:
    """Return the formula `text`, in which a dot stands for that side of the fit's formula."""
    table = as_frame(data)
    terms = fit.encoder.terms
    names = {**caller, **terms.namespace}  # the old terms keep their meaning
    old = expanded_formula(terms, fit.spec.arguments)
    new = Terms.expand(
        old.updated(text, table.columns.map(str)), names, len(table)
    ).expanded_formula()
    return BoundText.of(new.text, names, new)
