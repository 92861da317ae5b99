"""Marginal effects, with their standard errors."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .._core.options import choice, listing
from .._display.describe import coefficient_cells
from .._display.summary import Summary
from .._formula.frame import ModelFrame
from .._results import effects
from .._results.fit import Fit
from .._results.hypotheses import normal_table
from .._results.predictions import on_scale


@dataclass(frozen=True, repr=False, eq=False)
class MarginalEffects:
    """What `Results.get_margeff` returns. It prints as its summary.

    Attributes
    ----------
    margeff, margeff_se : Series
        The effects, by variable, and their bootstrap standard errors.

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

    @property
    def tvalues(self) -> pd.Series:
        """z values."""
        return self.summary_frame()["statistic"]

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p values."""
        return self.summary_frame()["p.value"]

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return normal intervals: the lower ends in column 0, the upper in column 1."""
        return self.summary_frame(alpha)[["conf.low", "conf.high"]].set_axis([0, 1], axis=1)

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return a row per effect, with the columns of `Results.tidy`."""
        return normal_table(self.margeff, self.margeff_se, alpha)

    def summary(self, alpha: float = 0.05) -> Summary:
        """Return the table, ready to print."""
        cells = coefficient_cells(self.summary_frame(alpha), alpha, "dy/dx")
        return Summary("Marginal effects", self._facts, (cells,), self._notes)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().as_html()


def marginal_effects(fit: Fit, at: Any, which: str) -> MarginalEffects:
    choice("which", which, ("prob", "linear"))
    fit.require_errors()
    frame = fit.rows("get_margeff()")
    rows, where = _rows_at(frame, at)
    link = partial(on_scale, fit.settings.loss, which, np.inf)
    values, covariance = fit.covariance.derived(
        lambda coef: effects.average_effects(frame, rows, coef, link).to_numpy(), fit.coef
    )
    names = effects.effect_names(frame)

    facts = ("Effect on", "the probability" if which == "prob" else "the score"), ("Rows", where)
    notes = ["The gate has no part in these effects."] if fit.has_gate else []
    jumping = effects.jumping_variables(frame)
    if jumping:
        notes.append(
            f"A term jumps in {listing(jumping)}, so that slope is taken over one standard "
            "deviation."
        )
    errors = pd.Series(covariance.errors(), names)
    return MarginalEffects(pd.Series(values, names), errors, facts, tuple(notes))


def _rows_at(frame: ModelFrame, at: Any) -> tuple[effects.Averaged, str]:
    """Return the rows that `at` asks for, and what they are in words."""
    if not isinstance(at, str):
        inputs = frame.encoder.read(at, "at").inputs
        if not len(inputs):
            raise ValueError("at has no complete rows. Supply some, or leave it out.")
        rows = effects.Averaged(inputs, np.ones(len(inputs)))
        return rows, f"averaged over the {len(inputs)} rows given"
    if choice("at", at, ("overall", "mean", "median")) == "overall":
        rows = effects.fitted_rows(frame)
        return rows, f"averaged over {len(rows.inputs)} rows of the fit"
    rows = effects.Averaged(effects.typical_row(frame, at)[None], np.ones(1))
    return rows, f"at the {at} of each variable"
