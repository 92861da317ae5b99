"""`summary_col`: one table of the coefficients of several fits."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from .._api.fit import Fit
from .._api.hypotheses import warn_of_odds
from .._api.results import Results
from .._diagnostics import fit_notes
from .._diagnostics.note import Note
from .._formula import meanings
from .._formula.meanings import Component, Meaning
from .._inference import coefficients
from .._inference.estimates import params
from .._learners.linear import KernelModel, LinearModel
from .._methods.margins import MarginsPbN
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
    """Tabulate several fits side by side, with their estimates, intervals and sample sizes.

    Coefficients share a row if they have the same meaning, as ``x:z`` and ``z:x`` do. A level with
    a different reference, or a spline with different knots, gets its own row.

    Parameters
    ----------
    fits : dict or list of Results
        Fits that have coefficients. A dict's keys head the columns; a list is numbered.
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
    for label, names in _matched_rows(fits).items():
        estimates, intervals = zip(
            *(
                _term_cells(table, names.get(fit), formatter)
                for fit, table in zip(fits, tables, strict=True)
            ),
            strict=True,
        )
        rows.append((label, *estimates))
        if any(intervals):
            rows.append(("", *intervals))
    fit_rows = [dict(_fit_rows(fit)) for fit in fits.values()]
    role_names = dict.fromkeys(role.name for fit in fits.values() for role in fit.method.roles)
    for name in "Method", "Prevalence", *role_names, "Clusters", "Strata":
        if any(name in column for column in fit_rows):
            rows.append((name, *(column.get(name, "") for column in fit_rows)))

    kind = "odds ratios" if exponentiate else "coefficients"
    summary_rows = (("Estimates", f"{kind}, above their {100 * (1 - alpha):g}% intervals"),)
    notes = *_notes(fits), *cells.rounded_away(stacked, digits, exponentiate)
    return Summary("Fits side by side", summary_rows, (tuple(rows),), notes)


def _matched_rows(fits: Mapping[str, Fit]) -> dict[str, dict[str, str]]:
    """Return a label for each meaning of a coefficient, and its name in each fit that has it."""
    rows: dict[Meaning, dict[str, str]] = defaultdict(dict)
    for fit_name, fit in fits.items():
        for name, meaning in _meanings(fit).items():
            rows[meaning][fit_name] = name

    # A name that has several meanings is followed by its reference levels, or else by its fits.
    labels = {meaning: next(iter(names.values())) for meaning, names in rows.items()}
    with_references = {
        meaning: f"{label} vs {', '.join(references)}"
        for meaning, label in labels.items()
        if (references := sorted(filter(None, (each.reference for each in meaning))))
    }
    with_fits = {each: f"{labels[each]}, as in {' and '.join(rows[each])}" for each in rows}
    for longer in with_references, with_fits:
        in_any_order = {each: frozenset(label.split(":")) for each, label in labels.items()}
        uses = Counter(in_any_order.values())
        labels |= {each: longer[each] for each in longer if uses[in_any_order[each]] > 1}
    return {labels[meaning]: names for meaning, names in rows.items()}


def _meanings(fit: Fit) -> dict[str, Meaning]:
    """Return the meaning of each reported estimate, by name."""
    names = params(fit).index
    if not isinstance(fit.model, KernelModel):
        of_columns = meanings.of_columns(fit.encoder.model_spec)
        return {name: of_columns[name] for name in names}
    changes = {
        f"{each.name}[T.{level}]": Component(
            each.name, weights=meanings.level_weights((each.levels[0], level), (-1, 1))
        )
        for each in fit.encoder.variables
        if each.levels
        for level in each.levels[1:]
    }
    return {name: frozenset([changes.get(name, Component(name))]) for name in names}


def _term_cells(
    table: pd.DataFrame, term: str | None, formatter: cells.Formatter
) -> tuple[str, str]:
    """Return the formatted estimate and interval of a term; empty where the fit has none."""
    if term is None:
        return "", ""
    row = table.loc[term]
    estimate = formatter(row["estimate"])
    if pd.isna(row.get("conf.low")):
        return estimate, ""
    return estimate, f"[{formatter(row['conf.low'])}, {formatter(row['conf.high'])}]"


def _fit_rows(fit: Fit) -> Iterator[tuple[str, str]]:
    """Yield the rows under a fit's coefficients: its method, prior and sample sizes."""
    features = {
        "lasso": fit.settings.l1_ratio,
        "rbf": isinstance(fit.model, KernelModel),
        "margins": isinstance(fit.method, MarginsPbN),
    }
    kind = ", ".join(name for name, is_used in features.items() if is_used)
    yield "Method", fit.method.name + (f" ({kind})" if kind else "")
    if fit.prior is not None:
        yield "Prevalence", str(fit.ranges.prior or f"{fit.prior:.3g}")
    for role, size in zip(fit.method.roles, fit.sample_sizes.by_role, strict=True):
        yield role.name, str(size)
    if fit.sample_sizes.n_clusters is not None:
        yield "Clusters", str(fit.sample_sizes.n_clusters)
    if fit.sample_sizes.n_strata is not None:
        yield "Strata", str(fit.sample_sizes.n_strata)


def _notes(fits: Mapping[str, Fit]) -> Iterator[Note]:
    """Yield each note once, after the names of the fits that have it."""
    names: dict[Note, list[str]] = {}
    for name, fit in fits.items():
        notes = [*fit_notes.on_coefficients(fit), *fit_notes.on_interpretation(fit)[:1]]
        if isinstance(fit.model, KernelModel):
            notes.append(Note("mean-slopes", "The estimates are a kernel model's mean slopes."))
        for note in notes:
            names.setdefault(note, []).append(name)
    for note, fit_names in names.items():
        yield replace(note, text=f"{', '.join(fit_names)}: {note.text}")
