"""Gather everything that has a value per row, and find the rows that are complete."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._diagnostics.note import Note
from .._formula import response
from .._formula.coding import Learnt
from .._formula.terms import Terms, read_terms
from .columns import interpret
from .sample import Array
from .sampling_design import own_values, read_chances, read_counts, read_sampling_weights
from .tables import column, per_row


class Complete(NamedTuple):
    """Which rows can be used; the input variables and the weights of all rows; and notes."""

    used: Array
    variables: dict[str, pd.Series]
    weights: Array
    notes: list[Note]


class Usable(NamedTuple):
    """A mask of the rows to use; their weights; notes; and the terms, as run on those rows."""

    used: Array
    weights: Array
    notes: list[Note]
    learnt: Learnt


@dataclass(frozen=True)
class GivenRows:
    """The rows as they were given."""

    data: pd.DataFrame
    terms: Terms
    label: pd.Series
    #: The arguments with a value per row that were given, such as "weights"; and those values.
    arguments: dict[str, Any]
    extras: dict[str, pd.Series]
    #: Which rows came from a separate table.
    separate: Array
    #: (rows, 2): the positives and the others, if the left side gives counts.
    counts: Array | None = None

    @classmethod
    def read(
        cls,
        formula: str,
        data: pd.DataFrame,
        caller: Mapping[str, Any],
        arguments: Mapping[str, Any],
        offset: str | None,
    ) -> GivenRows:
        arguments = {name: value for name, value in arguments.items() if value is not None}
        extras = {name: per_row(data, name, value) for name, value in arguments.items()}
        if "sigma" in extras:
            remedy = "sigma is the chance of being observed."
            extras["sigma"] = read_chances(extras["sigma"], remedy)
        if "sampling_weights" in extras:
            extras["sampling_weights"] = read_sampling_weights(extras["sampling_weights"])
        terms = read_terms(formula, data, caller, _named_by(arguments), offset)
        separate = np.zeros(len(data), dtype=bool)
        if ready := _ready_label(terms, data):
            label = column(data, ready[0]).rename(terms.label_name)
            return cls(data, terms, label, arguments, extras, separate)
        if not response.has_counts(terms):
            return cls(data, terms, response.read_label(terms, data), arguments, extras, separate)
        counts = response.read_table(terms, data)
        label = pd.Series(counts[:, 0], data.index, name=terms.label_name)
        return cls(data, terms, label, arguments, extras, separate, counts)

    @property
    def columns(self) -> frozenset[str]:
        """The names of all the columns that are read."""
        terms = self.terms
        ready = _ready_label(terms, self.data)
        return frozenset([*terms.aliases, *terms.label_aliases, *ready, *_named_by(self.arguments)])

    def with_required(self, columns: Iterable[pd.Series]) -> GivenRows:
        """Add columns that are read beside the formula's, and that a dot may still stand for."""
        extras = {f"column {values.name}": values for values in columns}
        arguments = {key: values.name for key, values in extras.items()}
        return replace(self, arguments=self.arguments | arguments, extras=self.extras | extras)

    def with_separate(self, more: pd.DataFrame, what: str) -> GivenRows:
        """Append the table `what`. Lacking its own, each row has weight 1 and is a cluster."""
        names = list(self.terms.aliases)
        inputs = [_joined(column(self.data, n), column(more, n, what)) for n in names]
        # The other columns, the label among them, stay for augment() and are empty in new rows.
        others = self.data.loc[:, ~self.data.columns.map(str).isin(names)].reset_index(drop=True)
        data = pd.concat([others, *(values.reset_index(drop=True) for values in inputs)], axis=1)
        data = data.reindex(range(len(self.data) + len(more)))
        data.index = self.data.index.append(more.index)
        ones = np.ones(len(more))
        filler = {"weights": ones, "sampling_weights": ones, "groups": [object() for _ in ones]}
        extras = {}
        for name, values in self.extras.items():
            own = own_values(more, name, self.arguments[name])
            theirs = pd.Series(filler[name], more.index) if own is None else own
            if name == "sampling_weights":
                theirs = read_sampling_weights(theirs).astype(values.dtype)
            extras[name] = _joined(values, theirs)
        label = _joined(self.label.astype(object), pd.Series("", more.index, dtype=object))
        separate = np.arange(len(data)) >= len(self.data)
        counts = self.counts
        if counts is not None:
            counts = np.vstack([counts, np.tile([0.0, 1.0], (len(more), 1))])
        return replace(
            self, data=data, label=label, extras=extras, separate=separate, counts=counts
        )

    def complete(self, undefined: Mapping[str, Array] = {}, as_variables: bool = True) -> Complete:
        """Find the rows to use. `undefined` has, by term, the rows in which that is missing.

        Unless `as_variables`, the inputs are not looked at, and it must cover them too.
        """
        data = self.data
        terms = self.terms
        variables = {
            name: interpret(terms.column(data, name), name in terms.factors)
            for name in (terms.aliases if as_variables else ())
        }
        weights = read_counts(self.extras.get("weights"), len(data))
        required = [values for name, values in variables.items() if name not in terms.optional]
        needed = [self.label, *required, *self.extras.values()]
        missing = np.array([*(values.isna() for values in needed), *undefined.values()])
        is_empty = weights == 0
        if "sampling_weights" in self.extras:
            is_empty |= self.extras["sampling_weights"].to_numpy() == 0
        if self.counts is not None:
            is_empty |= self.counts.sum(axis=1) == 0
        used = ~missing.any(axis=0) & ~is_empty
        names = [*(values.name for values in needed), *undefined]
        counts = dict.fromkeys(zip(names, missing.sum(axis=1), strict=True))
        gaps = ", ".join(f"{name} ({n})" for name, n in counts if n)
        if not used.any():
            where = f" Values are missing in: {gaps}. Leave out or fill those columns."
            raise ValueError(
                f"None of the {len(data)} rows of data is complete and of positive weight."
                f"{where if gaps else ''}"
            )
        notes = (
            [Note("missing-values", f"Rows with missing values were dropped: {gaps}.")]
            if gaps
            else []
        )
        if is_empty.any():
            notes.append(Note("zero-weights", f"Rows of weight 0 were dropped: {is_empty.sum()}."))
        return Complete(used, variables, weights, notes)


def _ready_label(terms: Terms, data: pd.DataFrame) -> list[str]:
    """Return the column that stands in for a computed left side, if `data` has it."""
    name = response.label_column(terms)
    return [name] if name not in terms.label_aliases and name in data.columns else []


def _named_by(arguments: Mapping[str, Any]) -> list[str]:
    return [value for value in arguments.values() if isinstance(value, str)]


def _joined(first: pd.Series, second: pd.Series) -> pd.Series:
    """Stack two columns, keeping the first one's name and its order of levels."""
    if isinstance(first.dtype, pd.CategoricalDtype):
        new = pd.Index(second.dropna().astype(object).unique()).difference(first.cat.categories)
        first = first.cat.add_categories(new)
        second = second.astype(object).astype(first.dtype)
    elif first.dtype != second.dtype:
        first = first.astype(object)
        second = second.astype(object)
    return pd.concat([first, second]).rename(first.name)
