"""`Results.table`: the table of odds ratios for a paper, with a row for each variable.

A factor or 0/1 variable has its levels beneath it, whatever its coding. A variable with one column,
such as ``log(dose)``, has the odds ratio for one unit of that column. A variable with several has
only a joint test, which includes any interactions. The counts ignore sampling weights.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._api.fit import Fit
from .._diagnostics import fit_notes, methods
from .._diagnostics.note import Note, SummaryRow
from .._diagnostics.ranges import assumption_row
from .._effects.by_variable import TermGroup, VariableEffects, term_groups, variable_effects
from .._effects.contrast import caveats
from .._effects.grids import label_of
from .._inference import coefficients, pooling
from .._methods.margins import MarginsPbN
from .._methods.ranges import Range
from .._utils.options import suggest
from . import cells
from .summary import Summary
from .text import Indented, Table


@dataclass(frozen=True)
class RowLabels:
    """The user's labels: of variables and terms by `_key`, and of levels by a pair of those."""

    texts: Mapping[str | tuple[str, str], str]

    @classmethod
    def read(cls, given: Any, fit: Fit, groups: Sequence[TermGroup]) -> RowLabels:
        """Check the argument `labels`. It may have columns of the data that the formula lacks."""
        if not isinstance(given, Mapping | pd.Series | None):
            raise TypeError("labels must be a dict, such as {'age': 'Age (years)'}.")
        known = [name for group in groups for name in _names(group)]
        known += map(str, fit.rows("table()").data)
        keys = set(map(_key, known))
        texts: dict[str | tuple[str, str], str] = {}
        for key, text in () if given is None else given.items():
            name, *level = key if isinstance(key, tuple) and len(key) == 2 else [key]
            if _key(name) not in keys:
                raise ValueError(
                    f"labels has {name!r}, which is not a variable or term. {suggest(name, known)}"
                )
            if not isinstance(text, str):
                raise TypeError(
                    f"The label of {name!r} must be text, not {text!r}. To label a level, use a "
                    "key such as ('sex', 'F')."
                )
            texts[(_key(name), label_of(level[0])) if level else _key(name)] = text
        return cls(texts)

    def of_group(self, group: TermGroup) -> str:
        """Return the name of a group's row."""
        for name in group.term_names:
            if _key(name) in self.texts and name not in group.variables:
                return self.texts[_key(name)]
        if len(group.variables) > 1 and (key := _key(":".join(group.variables))) in self.texts:
            return self.texts[key]
        names = [self.texts.get(_key(name), name) for name in group.variables]
        if group.subject is None:
            return (" × " if group.is_interaction else " and ").join(names)
        is_labelled = len(names) == 1 and names[0] != group.variables[0]
        return f"{names[0]}: {group.subject}" if is_labelled else group.subject

    def of_levels(self, effects: VariableEffects) -> list[str]:
        """Return the names of the rows of a variable's levels."""
        keys = set(map(_key, _names(effects.group)))
        given = {k[1]: v for k, v in self.texts.items() if isinstance(k, tuple) and k[0] in keys}
        names = [level.name for level in effects.levels]
        if unknown := given.keys() - names:
            raise ValueError(
                f"labels has the level {min(unknown)!r}, which {self.of_group(effects.group)!r} "
                f"does not have in the table. {suggest(min(unknown), names) if names else ''}"
            )
        return [given.get(name, name) for name in names]


def paper_table(
    fits: Sequence[Fit], labels: Any, terms: Any, alpha: float, digits: int | None
) -> Summary:
    """Return the table of one fit, or of fits to imputed data sets."""
    groups = term_groups(fits[0])
    coefficients.require_odds(fits[0])
    names = RowLabels.read(labels, fits[0], groups)
    shown = groups if terms is None else _chosen(groups, terms)
    if not shown:
        raise ValueError(
            "The table has no variables. Put at least one in the formula and in terms."
        )
    effects = variable_effects(fits, shown, alpha)
    estimates = pd.concat([each.estimates for each in effects])
    notes = (
        *table_notes(effects, names),
        *_adjustment_note([names.of_group(group) for group in groups if group not in shown]),
        *pooling.notes(fits, lambda fit: fit_notes.on_interpretation(fit)[:1]),
        *caveats(fits, estimates, "odds_ratio"),
        *pooling.notes(fits, fit_notes.on_coefficients),
    )
    return Summary(
        "Odds ratios",
        tuple(method_rows(fits)),
        (table_cells(fits[0], effects, names, alpha, digits),),
        tuple({note.code: note for note in notes}.values()),
        _always_floats=True,
    )


def method_rows(fits: Sequence[Fit]) -> Iterator[SummaryRow]:
    """Yield the rows on the method, its assumptions, and any imputations."""
    fit = fits[0]
    yield "Method", methods.title(fit)
    if fit.method.prior is not None or fit.original is not None:
        yield _assumption_row(fits, "prior", methods.prior_origin(fit))
    if fit.rho is not None and not fit.rule.debiasing.cancelled:
        yield _assumption_row(fits, "rho", methods.rho_origin(fit))
    if isinstance(fit.method, MarginsPbN):
        yield from fit.method.summary_rows[:-1]  # the last is the effective size of this one fit
    if fit.sample_sizes.units is not None:
        yield "Sampling design", fit.sample_sizes.units
    if len(fits) > 1:
        yield "Imputations", f"{len(fits)}, pooled by Rubin's rules"


def table_cells(
    fit: Fit,
    effects: Sequence[VariableEffects],
    labels: RowLabels,
    alpha: float,
    digits: int | None = None,
    ratios: bool = True,
) -> Table:
    """Return the table's cells. Unless `ratios`, it shows the logarithms, as coefficients."""
    tables = [coefficients.exponentiated(e.estimates) if ratios else e.estimates for e in effects]
    stacked = pd.concat(tables)
    formatter = paper_formatter(stacked, digits, ratios)
    roles = fit.method.roles
    is_case_control = len(roles) == 2 and all(role.labelled for role in roles)
    counted = ("Cases", "Controls") if is_case_control else [role.name for role in roles]
    estimate = "Odds ratio" if ratios else "Coefficient"
    rows = [("", *counted, estimate, f"{100 * (1 - alpha):g}% CI", "p value")]
    for each, table in zip(effects, tables, strict=True):
        values = [estimate_cells(row, formatter) for _, row in table.iterrows()]
        own = values[0] if values and not each.levels else ("", "")
        p_value = "NA" if np.isnan(each.p_value) else cells.p_value(each.p_value)
        counts = [""] * len(roles) if each.levels else map(str, fit.sample_sizes.by_role)
        rows.append((labels.of_group(each.group), *counts, *own, p_value))
        values.insert(each.reference, ("reference", ""))
        for name, level, own in zip(labels.of_levels(each), each.levels, values, strict=False):
            rows.append((Indented(name), *(f"{n:.0f}" for n in level.counts), *own, ""))
    return tuple(rows if "conf.low" in stacked else (row[:-2] for row in rows))


def paper_formatter(table: pd.DataFrame, digits: int | None, ratios: bool) -> cells.Formatter:
    """Return a formatter with two decimals, or enough for one digit of each standard error."""
    coarse = table.assign(**10 * table.filter(["std.error"]))  # a summary shows two digits
    return cells.estimate_formatter(coarse, digits, ratios, min_decimals=2)


def estimate_cells(row: pd.Series, formatter: cells.Formatter) -> tuple[str, str]:
    """Return an estimate and its interval as text."""
    estimate, low, high = row.reindex(["estimate", "conf.low", "conf.high"])
    interval = "NA" if np.isnan([low, high]).any() else f"{formatter(low)} to {formatter(high)}"
    return "NA" if np.isnan(estimate) else formatter(estimate), interval


def table_notes(effects: Sequence[VariableEffects], labels: RowLabels) -> Iterator[Note]:
    """Yield the notes that explain joint tests, and the rows of variables that interact."""
    tested = (each for each in effects if each.df > 1 and np.isfinite(each.p_value))
    if listed := "; ".join(f"{labels.of_group(each.group)} ({each.df} df)" for each in tested):
        text = f"The p value tests all of a variable's coefficients jointly for: {listed}."
        yield Note("joint-tests", text)
    if listed := "; ".join(labels.of_group(e.group) for e in effects if e.estimates.empty):
        text = f"No single estimate is shown for a variable with several coefficients: {listed}."
        yield Note("several-coefficients", text)
    averaged = (each.group for each in effects if each.group.interacts and len(each.estimates))
    if listed := "; ".join(map(labels.of_group, averaged)):
        yield Note(
            "averaged-over-interactions",
            f"Averaged over the population, since the effect depends on other variables: {listed}.",
        )
    if any(each.group.is_product for each in effects):
        yield Note("product-term", "For an interaction, an odds ratio is a ratio of odds ratios.")


def _assumption_row(fits: Sequence[Fit], name: str, origin: str) -> SummaryRow:
    """Return the row for the fits' mean prior or ρ, with a range that holds all of theirs."""
    value = float(np.mean([getattr(fit, name) for fit in fits]))
    ends = [end for fit in fits for end in getattr(fit.ranges, name) or ()]
    within = Range(min(ends), max(ends), value) if ends else None
    return assumption_row(name, value, origin, within)


def _adjustment_note(names: Sequence[str]) -> Iterator[Note]:
    if names:
        yield Note("also-adjusted", f"Also adjusted for: {'; '.join(names)}.")


def _key(name: Any) -> str:
    """Return a variable's or term's name without the differences in how it can be typed."""
    text = re.sub(r"[\s`]", "", str(name)).replace("^", "**").replace('"', "'")
    return ":".join(sorted(text.split(":")))


def _names(group: TermGroup) -> list[str]:
    """Return the names by which the user can refer to a group."""
    return [":".join(group.variables), *group.term_names]


def _chosen(groups: Sequence[TermGroup], terms: Any) -> list[TermGroup]:
    """Return the groups that the argument `terms` names, in its order."""
    by_key = {_key(name): j for j, group in enumerate(groups) for name in _names(group)}
    names = [terms] if isinstance(terms, str) else list(terms)
    for name in names:
        if _key(name) not in by_key:
            known = dict.fromkeys(each for group in groups for each in _names(group))
            raise ValueError(
                f"terms has {name!r}, which is not a variable or term of the formula. "
                f"{suggest(name, known)}"
            )
    return [groups[j] for j in dict.fromkeys(by_key[_key(name)] for name in names)]
