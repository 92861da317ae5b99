"""The data of `Sensitivity`: the values to refit at, the tipping points, and the summary."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..._api.fit import Fit
from ..._diagnostics.note import Note
from ..._diagnostics.ranges import assumption_row
from ..._frame.sample import Array
from ..._summary.cells import number_formatter
from ..._summary.summary import Summary
from ..._summary.text import Table
from ..._utils import options

#: The default grids: ρ as shares of the negatives; φ as multiples of the fitted φ (taken as at
#: least 1%), kept under 90%; and the prior's odds times factors from 1/e to e.
_RHO_SHARES = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
_PHI_FACTORS = np.array([0.25, 0.5, 0.75, 1.5, 2, 3])
_MIN_PHI = 0.01
_MAX_PHI = 0.9
_ODDS_FACTORS = np.exp(np.linspace(-1, 1, 7))


@dataclass(frozen=True, repr=False, eq=False)
class SensitivityData:
    """The data of the public `Sensitivity`, which adds the summary and the plot."""

    table: pd.DataFrame
    coefficients: pd.DataFrame
    tipping: pd.DataFrame
    #: The fitted value of each assumption, the number of any new rows, and the significance level.
    _fitted: dict[str, float]
    _n_rows: int | None
    _alpha: float
    #: For each warning of a refit, the first assumption and value at which it arose.
    _warnings: dict[Note, tuple[str, float]]
    #: The notes on the original fit's coefficients.
    _caveats: tuple[Note, ...]
    #: The standard deviation of each slope's column, which puts them on one scale.
    _column_sds: pd.Series


def values_to_try(fit: Fit, ranges: Mapping[str, Any]) -> list[tuple[str, float]]:
    """Return the (assumption, value) pairs to fit, including each assumption's fitted value."""
    fitted = fit.assumed
    unused = [name for name in ranges if name not in fitted] if fitted else ["prior, rho or phi"]
    if unused:
        raise ValueError(
            f"This fit does not use {unused[0]}, so sensitivity() cannot vary it. Leave it out."
        )
    tried = []
    for name, values in (ranges or {name: _default_values(fit, name) for name in fitted}).items():
        ends = "[)" if name == "rho" else "()"
        checked = {options.number(name, value, 0, 1, ends) for value in np.ravel(values)}
        others = {value for value in checked if not np.isclose(value, fitted[name])}
        tried += [(name, value) for value in sorted({*others, fitted[name]})]
    return tried


def tipping_points(
    slopes: pd.DataFrame, fitted: Mapping[str, float], critical: float
) -> pd.DataFrame:
    """Return where each slope first changes sign or significance, on each side of the fit."""
    points = []
    for (name, term), rows in slopes.groupby(["assumption", "term"], sort=False):
        at = int(np.flatnonzero(rows["value"] == fitted[name])[0])
        for outwards in rows.iloc[at::-1], rows.iloc[at:]:
            points += [(name, term, *change) for change in _crossings(outwards, critical)]
    return pd.DataFrame(points, columns=["assumption", "term", "change", "value"])


def _crossings(rows: pd.DataFrame, critical: float) -> Iterator[tuple[str, float]]:
    """Yield each change relative to the first of `rows`, at a linearly interpolated value."""
    criteria = {"changes sign": rows["estimate"].to_numpy()}
    if "statistic" in rows:
        z = rows["statistic"].to_numpy()
        if abs(z[0]) > critical:
            # Significance is lost on the way to the other sign, however coarse the grid.
            criteria["loses significance"] = z * np.sign(z[0]) - critical
        else:
            criteria["gains significance"] = np.abs(z) - critical
    values = rows["value"].to_numpy()
    for change, criterion in criteria.items():
        crossed = np.flatnonzero(criterion * criterion[0] < 0)
        if crossed.size:
            after = crossed[0]
            before = after - 1
            fraction = criterion[before] / (criterion[before] - criterion[after])
            yield change, float(values[before] + fraction * (values[after] - values[before]))


def _default_values(fit: Fit, name: str) -> Array:
    """Return an assumption's default grid, without values at which a refit would be refused."""
    value = fit.assumed[name]
    if name == "rho":
        assert fit.prior_range is not None
        return (1 - fit.prior_range.high) * _RHO_SHARES
    if name == "phi":
        phis = max(value, _MIN_PHI) * _PHI_FACTORS
        return phis[(phis > fit.rule.lowest_phi) & (phis < _MAX_PHI)]
    odds = value / (1 - value) * _ODDS_FACTORS
    priors = odds / (1 + odds)
    lowest = fit.sample_sizes.labelled_share if fit.method.single_sample else 0
    highest = 1 - np.max(fit.spec.arguments.get("rho") or 0)
    return priors[(priors > lowest) & (priors <= highest)]


#: The heading of each column of `Sensitivity.table` in a summary or a plot.
HEADINGS = {
    "k_star": "k*",
    "fnr": "false-negative rate",
    "positive": "predicted positive",
    "changed": "class changed",
}


def summary(result: SensitivityData, verbose: bool) -> Summary:
    """Return the summary of the refits: a row for each if `verbose`, or else their ranges."""
    denominator = "the population" if result._n_rows is None else f"the {result._n_rows} rows given"
    summary_rows = [
        *(assumption_row(name, value, "original fit") for name, value in result._fitted.items()),
        ("Predictions", f"shares of {denominator}; 'class changed' is against the original fit"),
    ]
    table_of = _refit_table if options.flag("verbose", verbose) else _prediction_range_table
    tables = [table_of(result.table)]
    if len(result.coefficients):
        tested = "statistic" in result.coefficients
        judged = f" or of significance at the {result._alpha:g} level" if tested else ""
        count = len(result.tipping) or "none"
        summary_rows.append(("Tipping points", f"{count} (a slope's change of sign{judged})"))
        tables.append(_range_table(result))
    if len(result.tipping):
        points = result.tipping.itertuples()
        rows = (
            (point.term, point.change, _format_assumption(point.assumption, point.value))
            for point in points
        )
        tables.append((("tipping point", "change", "at"), *rows))
    notes = (
        *result._caveats,
        *(
            replace(n, text=f"At {_format_assumption(*where)}: {n.text}")
            for n, where in result._warnings.items()
        ),
        Note(
            "one-at-a-time",
            "Each refit changes one assumption. The others keep the values given, or else take "
            "their defaults for that refit.",
        ),
    )
    return Summary("Sensitivity to the assumptions", tuple(summary_rows), tuple(tables), notes)


def _format_assumption(name: str, value: float) -> str:
    return f"{name} = {value:.3g}"


def _refit_table(table: pd.DataFrame) -> Table:
    figures = table.drop(columns=["assumption", "value", "fitted"])
    rows = [("", *figures.rename(columns=HEADINGS))]
    for row, values in zip(table.itertuples(), figures.to_numpy(), strict=True):
        name = _format_assumption(row.assumption, row.value) + (" (fitted)" if row.fitted else "")
        rows.append((name, *(f"{value:.3f}" for value in values)))
    return tuple(rows)


def _prediction_range_table(table: pd.DataFrame) -> Table:
    """Return a row per assumption, with the range of its values and of the predictions."""
    columns = [name for name in ("fnr", "positive") if name in table]
    rows = [("", "values tried", *map(HEADINGS.__getitem__, columns), HEADINGS["changed"])]
    for name, refits in table.groupby("assumption", sort=False):
        tried = f"{refits['value'].min():.3g} to {refits['value'].max():.3g}"
        spans = (f"{refits[each].min():.3f} to {refits[each].max():.3f}" for each in columns)
        rows.append((str(name), tried, *spans, f"up to {refits['changed'].max():.3f}"))
    return tuple(rows)


def _range_table(result: SensitivityData) -> Table:
    estimates = result.coefficients.groupby(["term", "assumption"], sort=False)["estimate"]
    formatter = number_formatter(
        estimates.agg(lambda values: values.abs().max()), result.coefficients["estimate"]
    )
    spans = estimates.agg(lambda values: f"{formatter(values.min())} to {formatter(values.max())}")
    terms = result.coefficients["term"].unique()
    wide = spans.unstack().loc[terms, result.table["assumption"].unique()]
    header = ("coefficient", *(f"as {name} varies" for name in wide))
    return header, *wide.itertuples(name=None)
