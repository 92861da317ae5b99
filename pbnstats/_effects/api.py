"""Marginal effects and pairwise contrasts with standard errors, and the `MarginalEffects` class."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._api.fit import Fit
from .._compare.significance import holm
from .._diagnostics import fit_notes
from .._diagnostics.note import Note, SummaryRow
from .._diagnostics.ranges import range_rows
from .._frame.estimability import is_estimable, not_estimable
from .._frame.sample import Array
from .._inference import union
from .._inference.covariance import Covariance
from .._inference.effective_clusters import Withholding
from .._inference.estimates import covariance_for, effects_withholding, interval_df, interval_kind
from .._inference.hypotheses import wald_table
from .._learners.linear import LinearModel
from .._methods.pbn import PbN
from .._optimize.matrix import Matrix
from .._summary import cells
from .._summary.noted import noted
from .._summary.summary import Summary, shown
from .._utils import options
from .._utils.limits import TooLarge
from .finite_differences import Effects
from .grids import MOST_LEVELS, label_of, variable_grids
from .rows import WeightedRows, scenarios

_ADJUSTMENTS = ("holm", "tukey")
#: The most levels whose pairs are compared.
_MOST_PAIRED = 200
_NO_STANDARD_ERRORS = "This fit has no standard errors, so its effects have none."


@dataclass(frozen=True, repr=False, eq=False)
class MarginalEffects:
    """Average marginal effects, from `Results.get_margeff`.

    The object prints as its summary. If the fit has no standard errors, the tables have only the
    estimates, and asking for standard errors, tests or intervals raises a ValueError.

    Attributes
    ----------
    margeff : Series
        The effects, by variable. With `by`, or several values in `at`, those come first in a
        MultiIndex.

    Notes
    -----
    The effect of a numeric variable depends on how it enters the formula:

    - Continuously, as in ``log(x)`` or ``bs(x)``: the derivative.
    - With only two values, such as 0 and 1: the change from one to the other, per unit.
    - As levels, as in ``factor(k)`` or ``I(k == 2)``: each level's change from the first.
    - Through a jump, as in ``I(x > 0)``, or with an infinite slope, as ``sqrt(x)`` has at 0: the
      slope over one standard deviation. A note says so.

    Terms are classified by their values, so your own function is treated like a built-in one.

    With ``model="rbf"``, the fit's ``params`` are mean slopes over the training rows, while
    ``get_margeff(which="linear")`` gives the mean slopes over the population.

    Examples
    --------
    >>> effects = res.get_margeff()
    >>> list(effects.margeff.index), bool((effects.pvalues < 0.05).all())
    (['x1', 'x2'], True)
    """

    margeff: pd.Series
    #: The effects and their standard errors at each fit of a range; empty if there are no errors.
    _over_range: tuple[tuple[pd.Series, pd.Series], ...]
    _df: float
    _summary_rows: tuple[tuple[str, str], ...]
    _notes: tuple[Note, ...]
    #: The notes that qualify the numbers, and so are attached to every table.
    _caveats: tuple[Note, ...]

    @property
    def margeff_se(self) -> pd.Series:
        """Standard errors."""
        return noted(self._tests()["std.error"].rename(None), self._caveats)

    @property
    def tvalues(self) -> pd.Series:
        """Test statistics: each effect divided by its standard error."""
        return noted(self._tests()["statistic"], self._caveats)

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p values."""
        return noted(self._tests()["p.value"], self._caveats)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return confidence intervals: the lower ends in column 0, the upper in column 1."""
        ends = self._tests(alpha)[["conf.low", "conf.high"]].set_axis([0, 1], axis=1)
        return noted(ends, self._caveats)

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return a row per effect, with the columns of `Results.tidy`."""
        return noted(self._table(alpha), self._caveats)

    def summary(
        self, alpha: float = 0.05, *, digits: int | None = None, verbose: bool = False
    ) -> Summary:
        """Return the table, ready to print. The arguments are as in `Results.summary`."""
        table = self._table(alpha)
        if isinstance(table.index, pd.MultiIndex):
            table.index = [_row_name(table.index.names, *each) for each in table.index]
        rounded = cells.coefficient_cells(table, alpha, "dy/dx", digits, has_t=self._df < np.inf)
        notes = *self._notes, *cells.rounded_away(table, digits)
        return shown(Summary("Marginal effects", self._summary_rows, (rounded,), notes), verbose)

    def _table(self, alpha: float) -> pd.DataFrame:
        if not self._over_range:
            return pd.DataFrame({"estimate": self.margeff})
        return self._tests(alpha)

    def _tests(self, alpha: float = 0.05) -> pd.DataFrame:
        if not self._over_range:
            raise ValueError(
                f"{_NO_STANDARD_ERRORS} To get them, fit a linear or rbf model with n_boot > 0."
            )
        return union.table([wald_table(*each, alpha, self._df) for each in self._over_range])

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().as_html()


def marginal_effects(fit: Fit, at: Any, which: str, by: Any) -> MarginalEffects:
    """Return the average marginal effects, for `Results.get_margeff`."""
    options.choice("which", which, ("prob", "linear"))
    sets, description = scenarios(fit, at, by, "get_margeff()")
    by_fit = [[_estimate(fit, rows, which) for _, rows in sets]]
    by_fit += (
        [_estimate(other, rows, which) for _, rows in scenarios(other, at, by, "get_margeff()")[0]]
        for other in _others(fit)
    )
    found = by_fit[0]
    index: Any = found[0].names
    if first_key := sets[0][0]:
        keys = [(*key.values(), name) for key, _ in sets for name in index]
        index = pd.MultiIndex.from_tuples(keys, names=[*first_key, None])

    def joined(parts: Iterable[Array]) -> pd.Series:
        return pd.Series(np.concatenate(list(parts)), index)

    estimable = joined(each.estimable() for each in found)
    values = joined(each.values for each in found).where(estimable)
    over_range = tuple(
        (
            joined(each.values for each in own).where(estimable),
            joined(each.standard_errors() for each in own).where(estimable),
        )
        for own in by_fit
        if fit.covariance.available()
    )
    withheld = any(errors[estimable].isna().any() for _, errors in over_range)
    cautions = (
        *_on_estimability(values, "Some effects"),
        *fit_notes.on_predictions(fit, which, withheld),
    )
    wide_steps = list(dict.fromkeys(name for each in found for name in each.wide_steps))
    notes = *cautions, *_method_notes(fit, wide_steps)
    summary_rows = tuple(_summary_rows(fit, which, description))
    return MarginalEffects(
        noted(values, cautions), over_range, interval_df(fit), summary_rows, notes, cautions
    )


def _summary_rows(fit: Fit, which: str, description: str) -> Iterator[SummaryRow]:
    yield "Effect on", "the probability" if which == "prob" else "the score (linear predictor)"
    yield "Rows", description
    if isinstance(fit.method, PbN):
        yield "Selection bias", "not corrected: the observed negatives stand for all negatives"
    if fit.covariance.available():
        if fit.regime.has_standard_errors:
            yield "Intervals", f"{interval_kind(fit)}, with the rows' inputs taken as fixed"
        yield from range_rows(fit.ranges)


def pairwise(
    fit: Fit, variable: str, at: Any, which: str, by: Any, adjust: str | None, alpha: float
) -> pd.DataFrame:
    """Return the contrasts between all pairs of a factor's levels, for `Results.pairwise`.

    They are those of emmeans with ``counterfactuals=``. On the linear scale they equal plain
    emmeans' if the factor is in no interaction, or if `at` fixes what it interacts with.
    """
    options.choice("which", which, ("prob", "linear"))
    options.number("alpha", alpha, 0, 1)
    if adjust is not None:
        options.choice("adjust", adjust, _ADJUSTMENTS)
    known = variable_grids(fit, "pairwise()")
    labels = known[options.choice("variable", variable, known)].labels
    if labels is None:
        raise ValueError(
            f"{variable!r} is a number, and has no levels to compare. Use get_margeff(), or refit "
            f"with factor({variable})."
        )
    if len(labels) > _MOST_PAIRED:
        raise TooLarge(
            f"{variable!r} has {len(labels)} levels, and the limit is {_MOST_PAIRED}. Merge some."
        )
    tables = []
    fits = fit, *_others(fit)
    for sets in zip(*(scenarios(each, at, by, "pairwise()")[0] for each in fits), strict=True):
        key = sets[0][0]
        found = [_estimate(each, s[1], which, variable) for each, s in zip(fits, sets, strict=True)]
        table = _contrast_table(found, labels, adjust, alpha, interval_df(fit))
        tables.append(pd.concat([pd.DataFrame(key, table.index), table], axis=1))
    stacked = pd.concat(tables, ignore_index=True)
    estimated = stacked.dropna(subset="difference")
    withheld = "conf.low" in stacked and bool(estimated["conf.low"].isna().any())
    cautions = _on_estimability(stacked["difference"], "Some contrasts")
    return noted(stacked, (*cautions, *fit_notes.on_predictions(fit, which, withheld)))


class _Estimates(NamedTuple):
    """The effects in one set of rows, with their covariance."""

    names: list[str]
    values: Array
    covariance: Covariance
    withholding: Withholding
    #: The variables whose slope is taken over a wide step.
    wide_steps: list[str]
    #: Calls `Effects.departures`, which is the same at every fit of a range.
    departures: Callable[[], list[Array]]

    def estimable(self) -> Array:
        """Return a mask of the effects that the training rows can estimate."""
        masks = (is_estimable(each[1:] - each[0]) for each in self.departures())
        return np.concatenate([np.ones(0, bool), *masks])

    def standard_errors(self) -> Array:
        return self.withholding.masked(self.covariance.errors())

    def contrasts(self, matrix: Array, alpha: float, df: float) -> pd.DataFrame:
        """Return the table of these linear combinations of the effects."""
        estimates = pd.Series(matrix @ self.values, name="estimate")
        if not self.covariance.available():
            return estimates.to_frame()
        variances = Matrix(matrix).quadratic(self.covariance.cov()[None])[0]
        errors = self.withholding.masked(np.sqrt(np.abs(variances)), matrix)
        return wald_table(estimates, pd.Series(errors), alpha, df)


def _others(fit: Fit) -> tuple[Fit, ...]:
    """Return the other fits of a range, which only intervals need."""
    return fit.over_range()[1:] if fit.covariance.available() else ()


def _estimate(fit: Fit, rows: WeightedRows, which: str, only: str | None = None) -> _Estimates:
    """Return the effects of all the variables, or of `only` one, on "prob" or "linear"."""
    link = fit.settings.loss.probability if which == "prob" else None
    grids = variable_grids(fit, "Effects")
    effects = Effects(fit, grids.values() if only is None else [grids[only]], rows)
    covariance, withholding = Covariance(), Withholding()
    if not isinstance(fit.model, LinearModel):
        values = effects.means(None, link)[0]
    elif not fit.covariance.available():
        values = effects.means(fit.coef[None], link)[0]
    else:
        linearised = cache(partial(effects.linearised, fit.coef, link))
        of_coef = covariance_for(fit, which)
        if link is None or of_coef.draws() is None:
            # One pass over the rows gives the delta method all that it needs.
            values, covariance = of_coef.derived(linearised(), fit.coef)
        else:
            values, covariance = of_coef.derived(partial(effects.means, link=link), fit.coef)
        withholding = effects_withholding(fit, effects.grids, linearised)
    departures = partial(effects.departures, link)
    return _Estimates(
        effects.names, values, covariance, withholding, effects.wide_steps, departures
    )


def _contrast_table(
    found: list[_Estimates], labels: tuple[str, ...], adjust: str | None, alpha: float, df: float
) -> pd.DataFrame:
    """Return each level minus each later one, from one factor's effects at each fit of a range."""
    first, second = np.triu_indices(len(labels), 1)
    levels = np.eye(len(labels))[:, 1:]
    contrasts = levels[first] - levels[second]
    table = union.table([each.contrasts(contrasts, alpha, df) for each in found])
    (departures,) = found[0].departures()
    table[~is_estimable(departures[first] - departures[second])] = np.nan
    if adjust is not None and "p.value" in table:
        table.insert(4, "p.adjusted", _adjusted(table.dropna(subset="estimate"), adjust, df))
    named = pd.DataFrame({"first": np.take(labels, first), "second": np.take(labels, second)})
    return named.join(table.rename(columns={"estimate": "difference"}))


def _adjusted(table: pd.DataFrame, adjust: str, df: float) -> pd.Series:
    """Return Holm's or Tukey's adjusted p values. A pair with none still counts as a test."""
    from scipy.stats import studentized_range

    p_values = table["p.value"]
    if adjust == "tukey":
        n_levels = (1 + np.sqrt(1 + 8 * len(table))) / 2  # the levels that make so many pairs
        ranges = np.sqrt(2) * table["statistic"].abs().fillna(0)
        adjusted = np.maximum(studentized_range.sf(ranges, n_levels, df), p_values)
    else:
        adjusted = holm(p_values.fillna(1).to_numpy())
    return pd.Series(adjusted, table.index).where(p_values.notna())


def _on_estimability(estimates: pd.Series, what: str) -> Iterator[Note]:
    if estimates.isna().any():
        yield Note.caution("not-estimable", not_estimable(what))


def _method_notes(fit: Fit, wide_steps: list[str]) -> Iterator[Note]:
    if fit.rule.gate is not None:
        yield Note("gate-left-out", "These effects ignore the novelty gate.")
    if wide_steps and isinstance(fit.model, LinearModel):
        yield Note(
            "wide-step",
            f"The formula has a jump or an infinite slope in {options.quoted_list(wide_steps)}, so "
            "the effect is the slope over one standard deviation, and not a derivative.",
        )
    elif wide_steps:
        yield Note(
            "wide-step",
            "This model need not be smooth, so each effect is the slope over one standard "
            "deviation, and not a derivative.",
        )
    if fit.rows("effects").is_raw:
        varied = variable_grids(fit, "Effects")
        if unvaried := [each.name for each in fit.encoder.variables if each.name not in varied]:
            yield Note(
                "no-effect-given",
                f"No effect is given for {options.quoted_list(unvaried)}: each is constant, or has "
                f"over {MOST_LEVELS} distinct non-numeric values.",
            )
    if not fit.covariance.available():
        yield Note("no-standard-errors", _NO_STANDARD_ERRORS)


def _row_name(names: list[Any], *values: Any) -> str:
    *key, effect = values
    description = ", ".join(f"{name} = {label_of(v)}" for name, v in zip(names, key, strict=False))
    return f"{description}: {effect}"
