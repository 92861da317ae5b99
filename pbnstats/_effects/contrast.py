"""Odds ratios, risk ratios and risk differences between two values of some input variables.

Every row of the population is set to the first values, and then to the second. The log odds ratio
is the mean change in the score. The risks are the mean probabilities.

In R's ``marginaleffects::avg_comparisons``, the risk difference is the default, the risk ratio is
``comparison = "lnratioavg", transform = exp``, and the odds ratio is ``type = "link", transform =
exp``. An odds ratio that is one coefficient's has any profile-likelihood interval of that.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._api.fit import Fit
from .._api.refit import refitted
from .._api.spec import METHODS
from .._diagnostics import fit_notes
from .._diagnostics.note import Note
from .._frame.estimability import not_estimable
from .._frame.model_frame import MAX_ENTRIES, NewRows
from .._frame.sample import Array, shares
from .._inference import coefficients, pooling
from .._inference.estimates import covariance_for, interval_df, withholding
from .._inference.hypotheses import wald_table
from .._learners.linear import KernelModel, LinearModel
from .._methods.pbn import PbN
from .._methods.pn import PN
from .._optimize.matrix import slices
from .._summary.noted import noted
from .._utils import options
from .grids import label_of
from .inputs import named_inputs
from .rows import scenarios

_SCALES = ("odds_ratio", "risk_ratio", "risk_difference")
_SHOWN = ["estimate", "conf.low", "conf.high", "p.value"]
_EXAMPLE = "{'age': (60, 80)}"
#: The step in a fitted column's coefficient, for a numerical gradient.
_STEP = 1e-5
#: A score of this size is a probability of 0 or 1 that was clipped, as a tree's can be.
_CERTAIN = 30
_UNSHIFTED = Note(
    "risks-unshifted",
    "The risks come from pn() at the same prior. This fit's own probabilities are not the "
    "population's risks, because its intercept was shifted to set the false-negative rate.",
)


class Change(NamedTuple):
    """The same rows at the first values and at the second, and the weights to average them by."""

    first: Any
    second: Any
    #: (contrasts, rows): each contrast's weights, which add up to 1.
    shares: Array

    def blocks(self, fit: Fit, n_sets: int = 1) -> Iterator[Change]:
        """Yield the change in blocks of rows, whose model matrix and scores fit in memory."""
        width = max(len(fit.encoder.model_spec.names), fit.encoder.features.width, n_sets)
        for rows in slices(self.shares.shape[1], MAX_ENTRIES // width):
            yield Change(self.first[rows], self.second[rows], self.shares[:, rows])

    def in_columns(self, fit: Fit) -> Array:
        """Return (contrasts, columns): the mean change in each column of the model matrix."""
        fit.encoder.model_spec.require_rowwise()
        build = fit.encoder.model_spec.build
        parts = [each @ (build(second) - build(first)) for first, second, each in self.blocks(fit)]
        return np.asarray(np.sum(parts, axis=0))

    def varies_by_row(self, fit: Fit) -> bool:
        """Return whether the rows' log odds ratios differ, so that their mean needs the weights."""
        other = shares(np.random.default_rng(0).random(self.shares.shape))
        reweighted = self._replace(shares=other).in_columns(fit)
        return not np.allclose(reweighted, self.in_columns(fit), rtol=1e-9, atol=0)


class Contrast(NamedTuple):
    """Two values for each of some variables, and the `at` and `by` of `Results.contrast`."""

    pairs: dict[str, tuple[Any, Any]]
    at: Any
    by: Any

    @classmethod
    def read(cls, fit: Fit, given: Any, at: Any = "overall", by: Any = None) -> Contrast:
        """Check the user's arguments against the fit's variables."""
        if not isinstance(given, Mapping) or not given:
            raise TypeError(
                f"A contrast is a dict of two values for a variable, such as {_EXAMPLE}."
            )
        inputs = named_inputs(fit.encoder, "A contrast")
        pairs = {options.choice("variable", str(k), inputs): _pair(k, v) for k, v in given.items()}
        if all(first == second for first, second in pairs.values()):
            raise ValueError(f"The two values are equal. Give different ones, as in {_EXAMPLE}.")
        if isinstance(at, pd.DataFrame):  # it need not have the contrast's variables
            at = at.assign(**{k: v[0] for k, v in pairs.items() if k not in map(str, at)})
        elif isinstance(at, Mapping) and (both := pairs.keys() & map(str, at)):
            raise ValueError(f"{min(both)!r} is in both the contrast and at. Leave it out of at.")
        return cls(pairs, at, by)

    def __str__(self) -> str:
        return ", ".join(
            f"{name} {label_of(first)}"
            if first == second
            else f"{name} {label_of(second)} vs {label_of(first)}"
            for name, (first, second) in self.pairs.items()
        )

    def changes(self, fit: Fit) -> Iterator[tuple[dict[str, Any], Change]]:
        """Yield each combination of the values in `at` and `by`, and the change in its rows."""
        inputs = named_inputs(fit.encoder, "A contrast")
        for key, (rows, weights) in scenarios(fit, self.at, self.by, "a contrast")[0]:
            ends = [rows, rows]
            for name, pair in self.pairs.items():
                ends = list(map(inputs[name].with_value, ends, pair))
            for end in ends:
                require_defined(fit, end[:1], f"a value of the contrast '{self}'")
            yield key, Change(ends[0], ends[1], shares(weights)[None])

    def extrapolation(self, fit: Fit) -> Iterator[Note]:
        """Yield a note for each numeric variable with a value outside the training rows' range."""
        inputs = named_inputs(fit.encoder, "A contrast")
        for name, pair in self.pairs.items():
            seen = inputs[name].values(fit.rows("a contrast").inputs)
            if pd.api.types.is_any_real_numeric_dtype(seen):
                low, high = seen.min(), seen.max()
                if outside := [each for each in map(float, pair) if not low <= each <= high]:
                    yield Note.caution(
                        "extrapolated",
                        f"The contrast extrapolates the model to {name} = {outside[0]:g}: the "
                        f"training rows range from {low:g} to {high:g}.",
                    )


def contrast(
    fits: Sequence[Fit], values: Any, scale: str, by: Any, at: Any, alpha: float
) -> pd.DataFrame:
    """Return the table of `Results.contrast`, for one fit or for fits to imputed data sets."""
    options.choice("scale", scale, _SCALES)
    if scale == "odds_ratio":
        coefficients.require_odds(fits[0])
    asked = Contrast.read(fits[0], values, at, by)
    is_unshifted = scale != "odds_ratio" and any(map(_is_shifted_by_default, fits))
    if is_unshifted:
        fits = list(map(_without_shift, fits))
    keys: list[dict[str, Any]] = []

    def table_of(fit: Fit) -> pd.DataFrame:
        found = [(key, estimated(fit, change, scale, alpha)) for key, change in asked.changes(fit)]
        if keys and keys != [key for key, _ in found]:
            raise ValueError(
                "The values of by differ between the imputed data sets. Use a column with a few "
                "levels that every set has, or give the values in at."
            )
        keys[:] = [key for key, _ in found]
        return pd.concat([table for _, table in found], ignore_index=True)

    table = pooling.table(fits, table_of, alpha).filter(_SHOWN)
    table = table.clip(-1, 1) if scale == "risk_difference" else coefficients.exponentiated(table)
    named = pd.DataFrame(keys, table.index).assign(contrast=str(asked))
    notes = (
        *asked.extrapolation(fits[0]),
        *caveats(fits, table, scale),
        *fit_notes.on_selection(fits[0]),
    )
    return noted(pd.concat([named, table], axis=1), (*notes, _UNSHIFTED) if is_unshifted else notes)


def estimated(fit: Fit, change: Change, scale: str, alpha: float) -> pd.DataFrame:
    """Return the table of a change's contrasts at this fit alone; of their logarithms if ratios."""
    if not isinstance(fit.model, LinearModel):
        scores = [fit.scores(rows)[:1] for rows in change[:2]]
        if scale == "odds_ratio" and np.abs(scores).max() > _CERTAIN:
            raise ValueError(
                "The model gives some rows a probability of 0 or 1, which has no odds. Compare "
                "risks instead, with contrast(..., scale='risk_ratio')."
            )
        first, second = (_outcome(fit, scale, each) @ change.shares.T for each in scores)
        return pd.DataFrame({"estimate": _compared(first, second, scale)[0]})
    if scale == "odds_ratio" and not isinstance(fit.model, KernelModel):
        return coefficients.combinations(fit, change.in_columns(fit), alpha)

    at_coef = partial(_at_coefficients, fit, change, scale)
    if fit.covariance.available():
        of_coef = covariance_for(fit, "linear" if scale == "odds_ratio" else "prob")
        values, covariance = of_coef.derived(at_coef, fit.coef)
        steps = _STEP * np.eye(len(fit.coef))
        jacobian = cache(lambda: (at_coef(fit.coef + steps) - values).T / _STEP)
        standard_errors = withholding(fit).mapped(jacobian).masked(covariance.errors())
        table = wald_table(pd.Series(values), pd.Series(standard_errors), alpha, interval_df(fit))
    else:
        table = pd.DataFrame({"estimate": at_coef(fit.coef[None])[0]})
    table[~_is_estimable(fit, change, scale)] = np.nan
    return table


def require_defined(fit: Fit, row: Any, where: str) -> None:
    """Raise an error if a term of the formula has no value in a row that the user set."""
    try:
        fit.scores(row)
    except ValueError as error:
        if fit.encoder.model_spec.not_rowwise:
            raise
        raise ValueError(
            f"A term of the formula is undefined at {where}. Choose values like the training rows'."
        ) from error


def caveats(fits: Sequence[Fit], table: pd.DataFrame, scale: str) -> list[Note]:
    """Return the notes that qualify a table of contrasts."""
    is_estimated = table["estimate"].notna()
    withheld = bool(table[is_estimated].filter(["conf.low"]).isna().any(axis=None))
    which = "linear" if scale == "odds_ratio" else "prob"
    found = pooling.notes(fits, lambda fit: fit_notes.on_predictions(fit, which, withheld))
    if not is_estimated.all():
        found.insert(0, Note.caution("not-estimable", not_estimable("Some contrasts")))
    if fits[0].rule.gate is not None:
        found.append(Note("gate-left-out", "These contrasts ignore the novelty gate."))
    return found


def _is_shifted_by_default(fit: Fit) -> bool:
    """Return whether the floor on φ moved the intercept, so that probabilities are not risks."""
    if not isinstance(fit.method, PbN) or fit.settings.phi is not None or fit.rule.k != 1:
        return False
    trained = fit.as_trained
    over_range = trained.over_range() if fit.covariance.available() else [trained]
    return fit.settings.calibrate and any(each.rule.shift for each in over_range)


def _without_shift(fit: Fit) -> Fit:
    """Refit by `pn`, which is `pbn` at k = 1 without the shift, and has its own covariance."""
    fit.rows("a contrast")
    arguments = {name: fit.spec.arguments[name] for name in METHODS[PN.name].defaults}
    spec = replace(fit.spec, method=PN.name, arguments=arguments)
    return refitted(replace(fit, spec=spec), fit.held_fixed)


def _pair(name: Any, given: Any) -> tuple[Any, Any]:
    is_ordered = isinstance(given, list | tuple | np.ndarray | pd.Series | pd.Index)
    values = list(given) if is_ordered else []
    if len(values) != 2 or any(np.ndim(each) or pd.isna(each) for each in values):
        raise ValueError(
            f"The contrast needs two values of {name!r}, the reference first, as in {_EXAMPLE}; "
            f"got {given!r}. To hold a variable at one value, use at."
        )
    return values[0], values[1]


def _at_coefficients(fit: Fit, change: Change, scale: str, coef: Array) -> Array:
    """Return (sets, contrasts): the contrasts under each row of `coef`."""
    means = np.zeros((2, len(coef), len(change.shares)))
    for *ends, weights in change.blocks(fit, len(coef)):
        means += [_outcome(fit, scale, fit.encoder.matrix(x).score(coef)) @ weights.T for x in ends]
    return _compared(means[0], means[1], scale)


def _outcome(fit: Fit, scale: str, scores: Array) -> Array:
    return scores if scale == "odds_ratio" else fit.settings.loss.probability(scores)


def _compared(first: Array, second: Array, scale: str) -> Array:
    if scale != "risk_ratio":
        return np.asarray(second - first)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.log(second / first))


def _is_estimable(fit: Fit, change: Change, scale: str) -> Array:
    """Return which contrasts are estimable. A risk needs the score of every row."""
    encoder = fit.encoder
    if scale == "odds_ratio":
        return encoder.estimable_changes(change.in_columns(fit))
    n_rows = change.shares.shape[1]
    ends = (NewRows(pd.RangeIndex(n_rows), np.ones(n_rows, bool), rows) for rows in change[:2])
    return np.asarray(change.shares @ ~np.logical_and(*map(encoder.estimable, ends)) == 0)
