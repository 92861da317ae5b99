"""The summary of a sensitivity analysis."""

from __future__ import annotations

from dataclasses import replace

import pandas as pd

from .._diagnostics.note import (
    Note,
)
from .._results.sensitivity import Variation
from .cells import notation
from .summary import Summary
from .text import Table

SYMBOLS = {"prior": "π", "rho": "ρ", "phi": "φ"}


def summary(found: Variation) -> Summary:
    fitted = ", ".join(_at(name, value) for name, value in found._fitted.items())
    whole = "the population" if found._n_rows is None else f"{found._n_rows} rows"
    facts = [
        ("Fitted at", fitted),
        ("Predictions", f"shares of {whole}: called positive, and changed in class"),
    ]
    tables = [_fits(found.table)]
    if len(found.coefficients):
        tested = "statistic" in found.coefficients
        judged = f", or in significance at {found._alpha:g}" if tested else ""
        facts.append(
            ("Tipping points", f"{len(found.tipping) or 'none'} (changes in sign{judged})")
        )
        tables.append(_ranges(found))
    if len(found.tipping):
        points = found.tipping.itertuples()
        rows = ((point.term, point.change, _at(point.assumption, point.value)) for point in points)
        tables.append((("tipping point of", "change", "at"), *rows))
    notes = (
        *found._caveats,
        *(replace(n, text=f"At {_at(*where)}: {n.text}") for n, where in found._warnings.items()),
        Note(
            "one-at-a-time",
            "One assumption moves at a time. Any other that was not given follows its default.",
        ),
    )
    return Summary("Sensitivity to the assumptions", tuple(facts), tuple(tables), notes)


def _at(name: str, value: float) -> str:
    return f"{SYMBOLS[name]} = {value:.3g}"


def _fits(table: pd.DataFrame) -> Table:
    figures = table.drop(columns=["assumption", "value", "fitted"])
    rows = [("", *figures.rename(columns={"k_star": "k*", "fnr": "FNR"}))]
    for row, values in zip(table.itertuples(), figures.to_numpy(), strict=True):
        name = _at(row.assumption, row.value) + (" (fitted)" if row.fitted else "")
        rows.append((name, *(f"{value:.3f}" for value in values)))
    return tuple(rows)


def _ranges(found: Variation) -> Table:
    estimates = found.coefficients.groupby(["term", "assumption"], sort=False)["estimate"]
    write = notation(
        estimates.agg(lambda values: values.abs().max()), found.coefficients["estimate"]
    )
    spans = estimates.agg(lambda values: f"{write(values.min())} to {write(values.max())}")
    terms = found.coefficients["term"].unique()
    wide = spans.unstack().loc[terms, found.table["assumption"].unique()]
    header = ("range of", *(f"over {SYMBOLS[name]}" for name in wide))
    return header, *wide.itertuples(name=None)
