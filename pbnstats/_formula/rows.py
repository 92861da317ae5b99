"""Gather everything that has a value per row, and find the rows that are complete."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._core.sample import Array
from .._inputs.columns import column, interpret, numbers, per_row, refuse
from .._inputs.labels import Labels
from .rewriting import BoundText, Formula
from .terms import Terms


def read_terms(
    formula: str, data: pd.DataFrame, caller: Mapping[str, Any], reserved: Collection[str] = ()
) -> Terms:
    """Read a formula against the columns of `data`; a dot leaves out those `reserved`."""
    names = formula.names if isinstance(formula, BoundText) else caller
    terms = Terms(Formula.parse(formula, data.columns.map(str), reserved), names, len(data))
    # As an offset, a column is not one of those that a dot stands for.
    offsets = terms.formula.used(" ".join(term.name() for term in terms.offsets))
    if set(offsets) - set(reserved):
        return read_terms(formula, data, caller, [*reserved, *offsets])
    return terms


def read_truth(terms: Terms, labels: Labels, test: pd.DataFrame) -> Array:
    """Return 1 for each positive row, 0 for each other, and NaN where the label is missing."""
    values = terms.label(test)
    known = values.isna() | values.astype(object).isin([labels.positive, labels.other])
    remedy = f"Label the test rows {labels.positive!r} and {labels.other!r}."
    refuse(values, ~known, "which is not a label of the fit", remedy)
    return np.where(values.isna(), np.nan, labels.is_positive(values))


def read_counts(weights: pd.Series | None, n: int) -> Array:
    """Return frequency weights; NaN where missing."""
    if weights is None:
        return np.ones(n)
    weights = numbers(weights)
    remedy = "weights are frequencies: how many observations each row stands for."
    refuse(weights, (weights < 0) | (weights % 1 > 0), "which is not a whole number ≥ 0", remedy)
    return weights.to_numpy()


def read_chances(values: pd.Series, remedy: str) -> pd.Series:
    """Return probabilities; NaN where missing."""
    values = numbers(values)
    refuse(values, (values < 0) | (values > 1), "outside the range [0, 1]", remedy)
    return values


def named_in(data: pd.DataFrame, argument: Any) -> pd.Series | None:
    """Return a second frame's column for an argument that names one, if it has it."""
    named = isinstance(argument, str) and argument in data.columns.map(str)
    return column(data, argument) if named else None


@dataclass(frozen=True)
class Rows:
    """The rows as given. `extras` has those of "weights", "groups" and "sigma" that were."""

    data: pd.DataFrame
    terms: Terms
    label: pd.Series
    extras: dict[str, pd.Series]
    #: Which rows came from a separate frame of unlabeled rows.
    appended: Array

    @classmethod
    def read(
        cls,
        formula: str,
        data: pd.DataFrame,
        caller: Mapping[str, Any],
        arguments: dict[str, Any],
        reserved: list[str],
    ) -> Rows:
        extras = {k: per_row(data, k, value) for k, value in arguments.items() if value is not None}
        if "sigma" in extras:
            extras["sigma"] = read_chances(
                extras["sigma"], "sigma is the chance of being observed."
            )
        reserved = reserved + [value for value in arguments.values() if isinstance(value, str)]
        terms = read_terms(formula, data, caller, reserved)
        return cls(data, terms, terms.label(data), extras, np.zeros(len(data), dtype=bool))

    def with_unlabeled(self, more: pd.DataFrame, arguments: dict[str, Any]) -> Rows:
        """Append rows. Lacking their own, they have weight 1 and are each a cluster."""
        names = list(self.terms.aliases)
        inputs = [_joined(column(self.data, n), column(more, n, "unlabeled")) for n in names]
        # The other columns, the label among them, stay for augment() and are empty in new rows.
        others = self.data.loc[:, ~self.data.columns.map(str).isin(names)].reset_index(drop=True)
        data = pd.concat([others, *(values.reset_index(drop=True) for values in inputs)], axis=1)
        data = data.reindex(range(len(self.data) + len(more)))
        data.index = self.data.index.append(more.index)
        filler = {"weights": np.ones(len(more)), "groups": [object() for _ in range(len(more))]}
        extras = {}
        for name, values in self.extras.items():
            own = named_in(more, arguments[name])
            theirs = pd.Series(filler[name], more.index) if own is None else own
            extras[name] = _joined(values, theirs)
        label = _joined(self.label.astype(object), pd.Series("", more.index, dtype=object))
        appended = np.arange(len(data)) >= len(self.data)
        return replace(self, data=data, label=label, extras=extras, appended=appended)

    def complete(self) -> tuple[Array, dict[str, pd.Series], Array, list[str]]:
        """Return which rows can be used, the input variables, the weights, and notes."""
        data, factors = self.data, self.terms.factors
        columns = {n: interpret(column(data, n), n in factors) for n in self.terms.aliases}
        counts = read_counts(self.extras.get("weights"), len(data))
        needed = [self.label, *columns.values(), *self.extras.values()]
        missing = np.array([values.isna() for values in needed])
        used = ~missing.any(axis=0) & (counts > 0)
        gaps = ", ".join(
            f"{v.name} ({n})" for v, n in zip(needed, missing.sum(1), strict=True) if n
        )
        if not used.any():
            raise ValueError(
                f"None of the {len(data)} rows of data is complete and of positive weight."
                + (f" Values are missing in: {gaps}. Leave out or fill those columns." * bool(gaps))
            )
        notes = [f"Rows with missing values were dropped: {gaps}."] if gaps else []
        if (counts == 0).any():
            notes.append(f"Rows of weight 0 were dropped: {(counts == 0).sum()}.")
        return used, columns, counts, notes


def _joined(first: pd.Series, second: pd.Series) -> pd.Series:
    """Stack two columns, keeping the first one's name and its order of levels."""
    if isinstance(first.dtype, pd.CategoricalDtype):
        new = pd.Index(second.dropna().astype(object).unique()).difference(first.cat.categories)
        first = first.cat.add_categories(new)
        second = second.astype(object).astype(first.dtype)
    elif first.dtype != second.dtype:
        first, second = first.astype(object), second.astype(object)
    return pd.concat([first, second]).rename(first.name)
