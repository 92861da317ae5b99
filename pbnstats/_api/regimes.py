"""Hand the formula's levels and terms to the choice of a regime, and name what it finds."""

from __future__ import annotations

from dataclasses import replace

from .._core import options
from .._core.scaling import swamped_columns
from .._formula.frame import ModelFrame
from .._inference import correction, regimes
from .._inference.estimate import Estimate
from .._inference.regime import Kind, Regime
from .._methods.pn import PN
from .._results.separation import causes, sparse_levels


def settled(first: Estimate, frame: ModelFrame, corrects: bool) -> tuple[Estimate, Regime]:
    """Return the fit to report and its regime. `corrects` asks for the correction for σ̃."""
    task = first.task
    settings = task.settings
    if not first.learner.refits:
        return first, Regime()

    def final() -> Estimate:
        if not corrects or task.sigma is None:
            return first
        return correction.corrected(first, frame.inputs, frame.varying, frame.levels)

    if settings.alpha is not None or settings.l1_ratio:
        return regimes.with_given_penalty(first, final())
    sparse = sparse_levels(frame)
    if not first.learner.is_linear:
        return first, replace(regimes.of_kernel(first, sparse.rows), causes=sparse.names)
    scaling = frame.encoder.features.scaling
    terms = frame.encoder.design.term_columns(scaling.kept)
    columns = regimes.FormulaLayout(scaling.combinations, list(terms.values()), sparse.rows)
    is_logistic = (corrects or isinstance(task.method, PN)) and settings.loss.name == "logistic"
    estimate, regime = regimes.settle(first, final, columns, is_logistic)
    is_separated = regime.kind is Kind.SEPARATED
    return estimate, replace(regime, causes=causes(frame) if is_separated else sparse.names)


def flattening_problem(estimate: Estimate, frame: ModelFrame) -> str | None:
    """Return a warning if the default ridge is left on a column that it is sure to flatten."""
    settings = estimate.task.settings
    if settings.alpha is not None or not estimate.learner.is_linear:
        return None
    names = frame.encoder.names
    held = range(len(names)) if settings.ridged is None else settings.ridged
    swamped = [names[j] for j in swamped_columns(frame.sample.x) if j in held]
    if not swamped:
        return None
    return (
        f"A few extreme values in {options.listing(swamped)} dwarf the rest, so that the default "
        "ridge flattens that effect. Look for a code for missing values, or take logarithms."
    )
