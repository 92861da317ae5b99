"""Marginal effects, with their standard errors."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from .._core.options import choice, listing
from .._core.sample import Array
from .._display import caveats
from .._display.describe import coefficient_cells
from .._display.summary import Summary
from .._results import effects
from .._results.clusters import supported
from .._results.fit import Fit
from .._results.hypotheses import normal_table
from .._results.noted import noted


@dataclass(frozen=True, repr=False, eq=False)
class MarginalEffects:
    """What `Results.get_margeff` returns. It prints as its summary.

    Attributes
    ----------
    margeff, margeff_se : Series
        The effects, by variable, and their standard errors.

    Examples
    --------
    >>> effects = res.get_margeff()
    >>> list(effects.margeff.index), bool((effects.pvalues < 0.05).all())
    (['x1', 'x2'], True)
    """

    margeff: pd.Series
    margeff_se: pd.Series
    _facts: tuple[tuple[str, str], ...]
    _notes: tuple[str, ...]
    #: Those of the notes that qualify the numbers, and so go with every table of them.
    _caveats: tuple[str, ...]

    @property
    def tvalues(self) -> pd.Series:
        """z values."""
        return noted(self._table()["statistic"], self._caveats)

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p values."""
        return noted(self._table()["p.value"], self._caveats)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return normal intervals: the lower ends in column 0, the upper in column 1."""
        ends = self._table(alpha)[["conf.low", "conf.high"]].set_axis([0, 1], axis=1)
        return noted(ends, self._caveats)

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return a row per effect, with the columns of `Results.tidy`."""
        return noted(self._table(alpha), self._caveats)

    def summary(self, alpha: float = 0.05) -> Summary:
        """Return the table, ready to print."""
        cells = coefficient_cells(self._table(alpha), alpha, "dy/dx")
        return Summary("Marginal effects", self._facts, (cells,), self._notes)

    def _table(self, alpha: float = 0.05) -> pd.DataFrame:
        return normal_table(self.margeff, self.margeff_se, alpha)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().as_html()


def marginal_effects(fit: Fit, at: Any, which: str) -> MarginalEffects:
    choice("which", which, ("prob", "linear"))
    fit.require_errors()
    rows, where = _rows_at(fit, at)
    found = effects.Effects.over(fit.rows("get_margeff()"), fit.changes(), rows)
    values, errors = _with_errors(
        fit, found, fit.settings.loss.probability if which == "prob" else None
    )

    facts = ("Effect on", "the probability" if which == "prob" else "the score"), ("Rows", where)
    grave = caveats.on_predictions(fit, which, bool(np.isnan(errors).any()))
    notes = [*grave, *(["The gate has no part in these effects."] if fit.has_gate else [])]
    if found.jumping:
        notes.append(
            f"A term jumps in {listing(found.jumping)}, or is infinitely steep, so that slope is "
            "taken over one standard deviation."
        )
    margeff, margeff_se = (noted(pd.Series(each, found.names), grave) for each in (values, errors))
    return MarginalEffects(margeff, margeff_se, facts, tuple(notes), grave)


def _with_errors(fit: Fit, found: effects.Effects, link: effects.Link) -> tuple[Array, Array]:
    """Return the effects, and their standard errors."""
    linearised = cache(partial(found.linearised, fit.coef, link))
    if link is None or fit.covariance.draws() is None:
        # One pass over the rows gives the delta method all that it needs.
        values, covariance = fit.covariance.derived(linearised(), fit.coef)
    else:
        values, covariance = fit.covariance.derived(partial(found.means, link=link), fit.coef)
    support = fit.enforced(fit.effects_support(found.changes, linearised))
    return values, supported(covariance.errors(), support)


def _rows_at(fit: Fit, at: Any) -> tuple[effects.Averaged, str]:
    """Return the rows that `at` asks for, and what they are in words."""
    frame = fit.rows("get_margeff()")
    if not isinstance(at, str):
        inputs = frame.encoder.read(at, "at").inputs
        if not len(inputs):
            raise ValueError("at has no complete rows. Supply some, or leave it out.")
        rows = effects.Averaged(inputs, np.ones(len(inputs)))
        return rows, f"averaged over the {len(inputs)} rows given"
    weights = fit.population()
    as_fitted = weights is frame.sample.weights
    if choice("at", at, ("overall", "mean", "median")) == "overall":
        rows = effects.fitted_rows(frame, weights)
        of_the_fit = f"{len(rows.inputs)} rows of the fit"
        whole = of_the_fit if as_fitted else f"the population, from {of_the_fit}"
        return rows, f"averaged over {whole}"
    rows = effects.Averaged(
        effects.typical_row(frame, fit.changes(), weights, at)[None], np.ones(1)
    )
    return rows, f"at the {at} of each variable{'' if as_fitted else ' in the population'}"
