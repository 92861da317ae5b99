"""How a fit moves with its assumptions."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._core import options
from .._core.progress import watched
from .._display.describe import figure
from .._display.summary import Summary
from .._results.fit import LinearFit
from .._results.inference import quantile

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .results import Results

SYMBOLS = {"prior": "π", "rho": "ρ", "phi": "φ"}
_TIPPING = ["assumption", "term", "change", "value"]


@dataclass(frozen=True, repr=False, eq=False)
class Sensitivity:
    """What `Results.sensitivity` returns. It prints as its summary.

    Attributes
    ----------
    table : DataFrame
        A row per ``assumption`` and ``value``: whether it is the one ``fitted``, any ``k_star``,
        the ``fnr``, the share of rows called ``positive``, and the share whose class ``changed``.
    coefficients : DataFrame
        The `Results.tidy` of each of those fits.
    tipping : DataFrame
        On each side of the fitted value, the nearest ``value`` at which a slope's ``term`` has a
        ``change`` of sign or of significance; interpolated between the values tried.

    Examples
    --------
    >>> found = res.sensitivity(phi=[0.05, 0.3], n_boot=0)
    >>> list(found.table["fitted"]), found.plot().shape
    ([False, True, False], (2, 1))
    """

    table: pd.DataFrame
    coefficients: pd.DataFrame
    tipping: pd.DataFrame
    _facts: tuple[tuple[str, str], ...]
    _notes: tuple[str, ...]

    def summary(self) -> Summary:
        """Return the fits, the coefficients' ranges and the tipping points, ready to print."""
        shown = self.table.drop(columns=["assumption", "value", "fitted"])
        names = [
            f"{SYMBOLS[row.assumption]} = {row.value:.3g}" + " (fitted)" * row.fitted
            for row in self.table.itertuples()
        ]
        rows = ((n, *map("{:.3f}".format, v)) for n, v in zip(names, shown.to_numpy(), strict=True))
        tables = [(("", *shown.rename(columns={"k_star": "k*", "fnr": "FNR"})), *rows)]
        if len(self.coefficients):
            ends = self.coefficients.groupby(["term", "assumption"], sort=False)["estimate"]
            spans = ends.agg(lambda values: f"{figure(values.min())} to {figure(values.max())}")
            wide = spans.unstack().loc[
                self.coefficients["term"].unique(), self.table["assumption"].unique()
            ]
            header = ("range of", *(f"over {SYMBOLS[name]}" for name in wide))
            tables.append((header, *wide.itertuples(name=None)))
        if len(self.tipping):
            found = (
                (row.term, row.change, f"{SYMBOLS[row.assumption]} = {row.value:.3g}")
                for row in self.tipping.itertuples()
            )
            tables.append((("tipping point of", "change", "at"), *found))
        return Summary("Sensitivity to the assumptions", self._facts, tuple(tables), self._notes)

    def plot(self, axes: Sequence[Sequence[Axes]] | None = None) -> Any:
        """Plot the slopes above and the predictions below, with a column per assumption.

        Parameters
        ----------
        axes : Axes in two rows, optional

        Returns
        -------
        array of Axes
        """
        from .._display.sensitivity_plot import draw

        return draw(self, axes)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().as_html()


def assumptions(res: Results) -> dict[str, float]:
    """Return the values that the fit took from outside the data."""
    fit = res._fit
    found = {"prior": res.prior, "rho": res.rho, "phi": res.phi if fit.settings.uses_phi else None}
    return {name: value for name, value in found.items() if value is not None}


def vary(
    res: Results,
    ranges: Mapping[str, Any],
    new: Any,
    alpha: float,
    n_boot: int | None,
    progress: bool | None,
) -> Sensitivity:
    """Refit at each value of each range; the other arguments stay as they were given."""
    fitted, critical, linear = assumptions(res), quantile(alpha), isinstance(res._fit, LinearFit)
    tried = _values(res, {name: each for name, each in ranges.items() if each is not None})
    classes, rows, tables = _classes(res, new), [], []
    notes: dict[str, str] = {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        base = res.update(n_boot=n_boot) if n_boot is not None and linear else res
        for name, value in watched(tried, len(tried), "Refits", progress):
            caught.clear()
            changes: dict[str, Any] = {name: value, "progress": False}
            fit = base if value == fitted[name] else base.update(**changes)
            for warning in caught:
                notes.setdefault(str(warning.message), f"At {SYMBOLS[name]} = {value:.3g}")
            key, called = {"assumption": name, "value": value}, _classes(fit, new)
            moved = {"positive": called.mean(), "changed": (called != classes).mean()}
            rows.append(key | {"fitted": fit is base, "k_star": fit.k_star, "fnr": fit.fnr} | moved)
            if linear:
                tables.append(pd.DataFrame(key, [0]).merge(fit.tidy(alpha), how="cross"))
    columns = ["assumption", "value", "term", "estimate"]
    coefficients = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns)
    tipping = pd.DataFrame(list(_tipping(coefficients, fitted, critical)), columns=_TIPPING)
    judged = f", or in significance at {alpha:g}" * ("statistic" in coefficients)
    facts = (
        ("Fitted at", ", ".join(f"{SYMBOLS[name]} = {v:.3g}" for name, v in fitted.items())),
        ("Predictions", f"shares of {len(classes)} rows: called positive, and changed in class"),
        *[("Tipping points", f"{len(tipping) or 'none'} (changes in sign{judged})")] * linear,
    )
    said = [f"{where}: {message}" for message, where in notes.items()]
    said.append("One assumption moves at a time. Any other that was not given follows its default.")
    table = pd.DataFrame(rows).dropna(axis=1, how="all")
    return Sensitivity(table, coefficients, tipping, facts, tuple(said))


def _classes(res: Results, new: Any) -> Any:
    score = res.predict(new, "linear").dropna().to_numpy()
    if not len(score):
        raise ValueError("new has no complete rows. Supply some, or leave it out.")
    return score >= 0


def _values(res: Results, ranges: Mapping[str, Any]) -> list[tuple[str, float]]:
    """Return each assumption with each value to try, the fitted one among them."""
    fitted, tried = assumptions(res), []
    for name in set(ranges) - set(fitted) if fitted else ["prior, rho or phi"]:
        raise ValueError(f"This fit does not use {name}, so nothing depends on it. Leave it out.")
    for name, values in (ranges or {name: _default(res, name) for name in fitted}).items():
        values = {options.number(name, value, 0, 1) for value in np.ravel(values)}
        values = {value for value in values if not np.isclose(value, fitted[name])}
        tried += [(name, value) for value in sorted({*values, fitted[name]})]
    return tried


def _default(res: Results, name: str) -> Any:
    fit, value = res._fit, assumptions(res)[name]
    if name == "rho":
        return (1 - (res.prior or 0)) * np.array([0.1, 0.25, 0.5, 0.75, 0.9])
    if name == "phi":
        values = max(value, 0.01) * np.array([0.25, 0.5, 0.75, 1.5, 2, 3])
        sure = fit.guarantee  # a lower φ may need more validation positives than there are
        least = 0 if sure is None else 1 - (1 - sure.confidence) ** (1 / sure.held.sizes[0])
        return values[(values > least) & (values < 0.9)]
    odds = value / (1 - value) * np.exp(np.linspace(-1, 1, 7))
    values, least = odds / (1 + odds), fit.sizes[0] / sum(fit.sizes) if fit.method.single else 0
    return values[(values > least) & (values <= 1 - (fit.call.arguments.get("rho") or 0))]


def _tipping(
    coefficients: pd.DataFrame, fitted: Mapping[str, float], critical: float
) -> Iterator[tuple[str, str, str, float]]:
    slopes = coefficients[coefficients["term"] != "Intercept"]
    for (name, term), rows in slopes.groupby(["assumption", "term"], sort=False):
        at = int(np.flatnonzero(rows["value"] == fitted[name])[0])
        for side in rows.iloc[at::-1], rows.iloc[at:]:
            crossings = {"changes sign": side["estimate"]}
            if "statistic" in side:
                z = side["statistic"]
                significant = abs(z.iloc[0]) > critical
                # Significance is lost on the way to the other sign, however coarse the grid.
                level = z * np.sign(z.iloc[0]) if significant else z.abs()
                crossings[f"{'loses' if significant else 'gains'} significance"] = level - critical
            for change, heights in crossings.items():
                x, y = side["value"].to_numpy(), heights.to_numpy()
                for j in np.flatnonzero(y * y[0] < 0)[:1]:
                    part = y[j - 1] / (y[j - 1] - y[j])
                    yield name, term, change, float(x[j - 1] + part * (x[j] - x[j - 1]))
