"""The public `Sensitivity` class, and the refits over the prior, ρ and φ that compute it."""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from ..._api import predictions
from ..._api.fit import Fit
from ..._api.refit import refitted
from ..._diagnostics import fit_notes
from ..._diagnostics.fit_notes import problems
from ..._diagnostics.note import Note
from ..._frame.sample import Array
from ..._inference import coefficients
from ..._inference.estimates import intercept_names, interval_df
from ..._inference.hypotheses import quantile
from ..._inference.regime import RegimeKind
from ..._learners.linear import LinearModel
from ..._nuisance.margins import InfeasibleMargins
from ..._summary.summary import Summary
from ..._utils.process_state import call_seeded, one_fit_at_a_time
from ..._utils.progress import run_all
from . import tables as display
from .tables import SensitivityData, tipping_points, values_to_try

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ESTIMATOR_SWITCHED = Note(
    "estimator-switched",
    "This refit uses a different penalty or debiasing from the original fit, which accounts for "
    "part of the change in the coefficients.",
)
_MARGINS_UNMET = "The margins cannot be met at this value of {name}, so it is left out."


class Sensitivity(SensitivityData):
    """Refits over a range of each assumption, from `Results.sensitivity`.

    The object prints as its summary.

    Attributes
    ----------
    table : DataFrame
        A row per ``assumption`` and ``value``. ``fitted`` marks the original fit, ``k_star`` is any
        adjustment power, and ``fnr`` is the false-negative rate. ``positive`` is the share that is
        predicted positive, and ``changed`` the share whose class differs from the original fit's.
        Both are shares of the population that the refit assumes, or of the rows given as ``new``.
    coefficients : DataFrame
        The `Results.tidy` table of each refit.
    tipping : DataFrame
        On each side of the fitted value, the nearest ``value`` at which a slope (``term``) has a
        ``change`` of sign or of significance. It is interpolated between the values tried.

    Examples
    --------
    >>> found = res.sensitivity(phi=[0.05, 0.3], n_boot=0)
    >>> list(found.table["fitted"]), found.plot().shape
    ([False, True, False], (2, 1))
    """

    def summary(self, *, verbose: bool = False) -> Summary:
        """Return the ranges of the predictions and coefficients, and the tipping points.

        Parameters
        ----------
        verbose : bool
            Show the predictions of each refit, in place of their ranges.
        """
        return display.summary(self, verbose)

    def plot(self, axes: Sequence[Sequence[Axes]] | None = None) -> Any:
        """Plot every slope above and the predictions below, with a column per assumption.

        Parameters
        ----------
        axes : array of Axes, optional
            Two rows, with a column for each assumption.

        Returns
        -------
        array of Axes
        """
        from .plot import draw

        return draw(self, axes)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().as_html()


def compute_sensitivity(
    fit: Fit,
    ranges: Mapping[str, Any],
    new: Any = None,
    alpha: float = 0.05,
    n_boot: int | None = None,
    progress: bool | None = None,
) -> Sensitivity:
    """Refit at each value in `ranges`, varying one assumption at a time."""
    fit.rows("sensitivity()")
    if fit.original is not None:
        raise ValueError("sensitivity() refits the model. Call it before with_prior().")
    critical = quantile(alpha, interval_df(fit))
    fitted = fit.assumed
    tried = values_to_try(
        fit, {name: values for name, values in ranges.items() if values is not None}
    )
    classes = _classes(fit, new)
    rows = []
    tables = []
    refit_warnings: dict[Note, tuple[str, float]] = {}
    unmet: dict[str, list[float]] = defaultdict(list)
    base = (
        _refit(fit, n_boot=n_boot)
        if n_boot is not None and isinstance(fit.model, LinearModel)
        else fit
    )
    # A range gives way to a value, and so needs a refit even at the value that was fitted.
    changes = [(n, v) for n, v in tried if v != fitted[n] or getattr(fit.ranges, n, None)]
    as_fitted = _outcome(base, new, classes, alpha)
    work = partial(_refit_outcome, base, new, classes, alpha)
    outcomes = dict(run_all(work, changes, fit.spec.arguments.get("n_jobs"), "Refits", progress))
    for name, value in tried:
        outcome = outcomes.get((name, value), as_fitted)
        if outcome is None:
            unmet[name].append(value)
            continue
        for note in outcome.problems:
            refit_warnings.setdefault(note, (name, value))
        key = {"assumption": name, "value": value}
        rows.append(key | {"fitted": value == fitted[name]} | outcome.figures)
        if outcome.coefficients is not None:
            tables.append(pd.DataFrame(key, [0]).merge(outcome.coefficients, how="cross"))

    for name, (first, *others) in unmet.items():
        also = f" The same holds at {', '.join(f'{v:.3g}' for v in others)}." if others else ""
        refit_warnings[Note("margins-unmet", _MARGINS_UNMET.format(name=name) + also)] = name, first
    estimates = pd.DataFrame(columns=["assumption", "value", "term", "estimate"])
    if tables:
        estimates = pd.concat(tables, ignore_index=True)
    table = pd.DataFrame(rows).dropna(axis=1, how="all")
    n_rows = None if new is None else len(classes)
    notes = fit_notes.on_coefficients(base) if tables else ()
    column_sds = pd.Series(dtype=float)
    if tables:
        column_sds = coefficients.standard_deviations(base).drop(intercept_names(base))
    tipping = tipping_points(estimates[estimates["term"].isin(column_sds.index)], fitted, critical)
    return Sensitivity(
        table, estimates, tipping, fitted, n_rows, alpha, refit_warnings, notes, column_sds
    )


class _Outcome(NamedTuple):
    """What `sensitivity` reports of one fit."""

    figures: dict[str, Any]
    coefficients: pd.DataFrame | None
    problems: tuple[Note, ...] = ()


def _outcome(fit: Fit, new: Any, original_classes: Array, alpha: float) -> _Outcome:
    classes = _classes(fit, new)
    weights = fit.population() if new is None else None
    figures = {
        "k_star": fit.chosen.get("k_star"),
        "fnr": fit.rule.fnr(),
        "positive": np.average(classes, weights=weights),
        "changed": np.average(classes != original_classes, weights=weights),
    }
    is_linear = isinstance(fit.model, LinearModel)
    return _Outcome(figures, coefficients.tidy(fit, alpha) if is_linear else None)


def _refit_outcome(
    base: Fit, new: Any, original_classes: Array, alpha: float, change: tuple[str, float]
) -> _Outcome | None:
    """Refit with one assumption at another value. Return None if the margins cannot be met."""
    try:
        refit = _refit(base, progress=False, **dict([change]))
    except InfeasibleMargins:
        return None
    notes = list(problems(refit))
    if _estimator(refit) != _estimator(base):
        notes.append(_ESTIMATOR_SWITCHED)
    return _outcome(refit, new, original_classes, alpha)._replace(problems=tuple(notes))


def _estimator(fit: Fit) -> tuple[RegimeKind, bool]:
    return fit.regime.kind, fit.rule.debiasing.corrected


def _refit(fit: Fit, **changes: Any) -> Fit:
    # A user's classifier has given its own warnings already, when it was first fitted.
    with one_fit_at_a_time(), warnings.catch_warnings(action="ignore"):
        return call_seeded(fit.settings.seed, partial(refitted, fit, changes | fit.held_fixed))


def _classes(fit: Fit, new: Any) -> Array:
    """Return which rows are called positive: the complete rows of `new`, or the training rows."""
    if new is None:
        return fit.fitted_scores().min(axis=0) >= fit.rule.cut
    score = predictions.predict(fit, new, "linear").dropna().to_numpy()
    if not len(score):
        raise ValueError("new has no complete rows. Supply some, or leave it out.")
    return score >= fit.rule.cut
