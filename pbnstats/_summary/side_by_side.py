"""`summary_col`: one table of the coefficients of several fits."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from .._api.fit import Fit
from .._api.hypotheses import warn_of_odds
from .._api.results import Results
from .._diagnostics import fit_notes
from .._diagnostics.note import Note
from .._inference import coefficients
from .._learners.linear import KernelModel, LinearModel
from .._utils import options
from . import cells
from .summary import Summary


@options.spell_checked
def summary_col(
    fits: Mapping[Any, Results] | Sequence[Results],
    *,
    alpha: float = 0.05,
    exponentiate: bool = False,
    digits: int | None = None,
) -> Summary:
    """Put fits side by side: estimates and intervals, above each one's method and group sizes.

    Parameters
    ----------
    fits : dict or list of Results
        Fits that have coefficients. Those of a list are numbered.
    alpha, exponentiate, digits
        As in `Results.summary`.

    Returns
    -------
    Summary

    Examples
    --------
    >>> import pbnstats as pb
    >>> table = pb.summary_col({"full": res, "short": res.update(". ~ x1")}, digits=2)
    >>> table.as_csv().splitlines()[-1]
    'Biased negatives,100,100'
    """
    named = dict(fits) if isinstance(fits, Mapping) else {}
    if isinstance(fits, list | tuple):
        named = {f"({number})": result for number, result in enumerate(fits, 1)}
    if not named or not all(isinstance(result, Results) for result in named.values()):
        raise TypeError("fits must be a list of fits, or a dict of them by name.")
    for name, result in named.items():
        if not isinstance(result._fit.model, LinearModel):
            raise ValueError(
                f"The fit {name!r} has no coefficients. Leave it out, or use compare(fits, test=)."
            )
    by_name = {str(name): result._fit for name, result in named.items()}
    table = _side_by_side(by_name, alpha, options.flag("exponentiate", exponentiate), digits)
    for fit in by_name.values() if exponentiate else ():
        warn_of_odds(fit)
    return table


def _side_by_side(
    fits: Mapping[str, Fit], alpha: float, exponentiate: bool, digits: int | None
) -> Summary:
    tables = [coefficients.table(fit, alpha, "normal", exponentiate) for fit in fits.values()]
    stacked = pd.concat(tables)
    formatter = cells.estimate_formatter(stacked, digits, exponentiate)
    rows = [("", *fits)]
    for term in stacked.index.unique():
        estimates, intervals = zip(
            *(_term_cells(table, term, formatter) for table in tables), strict=True
        )
        rows.append((term, *estimates))
        if any(intervals):
            rows.append(("", *intervals))
    fit_rows = [dict(_fit_rows(fit)) for fit in fits.values()]
    role_names = dict.fromkeys(role.name for fit in fits.values() for role in fit.method.roles)
    for name in "Method", "Prior", *role_names, "Clusters":
        if any(name in column for column in fit_rows):
            rows.append((name, *(column.get(name, "") for column in fit_rows)))

    kind = "odds ratios" if exponentiate else "coefficients"
    summary_rows = (("Cells", f"{kind}, above their {100 * (1 - alpha):g}% intervals"),)
    notes = *_notes(fits), *cells.rounded_away(stacked, digits, exponentiate)
    return Summary("Fits side by side", summary_rows, (tuple(rows),), notes)


def _term_cells(table: pd.DataFrame, term: str, formatter: cells.Formatter) -> tuple[str, str]:
    """Return the formatted estimate and interval of a term; empty where the fit has none."""
    if term not in table.index:
        return "", ""
    row = table.loc[term]
    estimate = formatter(row["estimate"])
    if pd.isna(row.get("conf.low")):
        return estimate, ""
    return estimate, f"[{formatter(row['conf.low'])}, {formatter(row['conf.high'])}]"


def _fit_rows(fit: Fit) -> Iterator[tuple[str, str]]:
    """Yield the rows under a fit's coefficients: its method, prior and sample sizes."""
    kind = (
        " (lasso)"
        if fit.settings.l1_ratio
        else " (rbf)"
        if isinstance(fit.model, KernelModel)
        else ""
    )
    yield "Method", fit.method.name + kind
    if fit.prior is not None:
        yield "Prior", str(fit.ranges.prior or f"{fit.prior:.3g}")
    for role, size in zip(fit.method.roles, fit.sample_sizes.by_role, strict=True):
        yield role.name, str(size)
    if fit.sample_sizes.n_clusters is not None:
        yield "Clusters", str(fit.sample_sizes.n_clusters)


def _notes(fits: Mapping[str, Fit]) -> Iterator[Note]:
    """Yield each note once, after the names of the fits that have it."""
    names: dict[Note, list[str]] = {}
    for name, fit in fits.items():
        notes = [*fit_notes.on_coefficients(fit), *fit_notes.on_interpretation(fit)[:1]]
        if isinstance(fit.model, KernelModel):
            notes.append(Note("mean-slopes", "These are a kernel model's mean slopes."))
        for note in notes:
            names.setdefault(note, []).append(name)
    for note, fit_names in names.items():
        yield replace(note, text=f"{', '.join(fit_names)}: {note.text}")
