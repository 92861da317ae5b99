"""Put a fit's labelled rows and a batch of further rows into the data of a new fit."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._diagnostics.note import Note
from .._formula.response import label_column
from .._formula.rewriting import BoundText
from .._formula.terms import Terms
from .._utils.options import listing
from .columns import level_numbers, numbers
from .model_frame import ModelFrame
from .sample import POSITIVE, Array
from .sampling_design import own_values, read_counts, read_sampling_weights, reserved
from .tables import column
from .variables import Variable

_GIVE_A_SAMPLE = "Give a sample of the population, or predict without adapting."
#: What a row that has no value of its own is taken to be.
_BY_DEFAULT = {
    "weights": "counts once",
    "sampling_weights": "had the same chance of being drawn",
    "groups": "is a cluster of its own",
}


class Stacked(NamedTuple):
    """The arguments of a fit in which the batch has the label's other value."""

    #: A formula and a frame, or inputs and labels.
    leading: tuple[Any, Any]
    keywords: dict[str, Any]
    notes: list[Note]


@dataclass(frozen=True)
class Stacker:
    """`arguments` are those of the call that read `frame`. The tables' columns go by text."""

    frame: ModelFrame
    arguments: Mapping[str, Any]

    def labelled(self, group: int) -> pd.DataFrame:
        """Return the rows that were fitted in one of the first two groups."""
        frame = self.frame
        sample = frame.sample
        at = sample.group == group
        rows = _by_text(frame.given).iloc[frame.positions[at]].copy()
        if "weights" in self._extras:
            rows[self._extras["weights"]] = sample.weights[at]
        if self._extras.get("sampling_weights") == reserved("sampling_weights"):
            rows[reserved("sampling_weights")] = (sample.mass / sample.weights)[at]
        if sample.clusters is not None:
            name = self._extras["groups"]
            is_named = isinstance(self.arguments["groups"], str)
            rows[name] = (rows[name].to_numpy() if is_named else sample.clusters[at]).astype(object)
        return rows

    def further(self, table: pd.DataFrame, what: str, noun: str) -> pd.DataFrame:
        """Return the table `what` in the columns that the labelled rows have, without a label.

        A row that is a cluster of its own is named by `noun` and its number.
        """
        for variable in self._variables:
            values = column(table, variable.name, what)
            if variable.ordered and variable.name in self._terms.computed:
                variable.with_unused_levels.read(values)  # a new level has no place in the order
        rows = _by_text(table)
        shared = rows.columns.isin(self.frame.given.columns.map(str))
        rows = rows.loc[:, shared & ~rows.columns.isin(self._terms.label_aliases)].copy()
        for argument, name in self._extras.items():
            own = own_values(table, argument, self.arguments[argument])
            if argument == "weights":
                rows[name] = read_counts(own, len(rows))
            elif argument == "sampling_weights":
                rows[name] = self._usual_weight if own is None else read_sampling_weights(own).array
            elif own is None:
                rows[name] = np.array([f"({noun} {j})" for j in range(len(rows))], object)
            else:
                rows[name] = own.to_numpy(object)
        return rows

    def stacked(self, table: pd.DataFrame, what: str, negatives: pd.DataFrame | None) -> Stacked:
        """Join the positives and the batch `what`. Any `negatives` are from the methods above."""
        if not len(table):
            raise ValueError(f"Adapting needs a batch, but {what} is empty. {_GIVE_A_SAMPLE}")
        parts = [self.labelled(POSITIVE), self.further(table, what, "unlabeled")]
        self._check_complete(parts[1], what)
        n_positives, n_fitted = len(parts[0]), len(parts[0]) + len(table)
        rows = _joined(parts if negatives is None else [*parts, negatives])
        notes = [*self._offset_note(), *self._default_notes(table)]
        for variable in self._as_read:
            rows[variable.name] = values = _as_in_fit(variable, rows[variable.name]).array
            notes += _new_levels_note(variable, values[n_positives:n_fitted])

        data = rows.iloc[:n_fitted].copy()
        labels = self.frame.encoder.labels
        data[label_column(self._terms)] = labels.decode(n_positives - 1 - np.arange(n_fitted))
        keywords = {"positive": labels.positive}
        if negatives is not None:
            keywords["negatives"] = rows.iloc[n_fitted:]
        for argument, name in self._extras.items():
            keywords[argument] = data.pop(name).to_numpy() if name == reserved(argument) else name
        return Stacked(self._leading(data), keywords, notes)

    @cached_property
    def _terms(self) -> Terms:
        """The fit's terms, without any offset."""
        terms = self.frame.encoder.terms
        kept = [term for term in terms.terms if term not in terms.offsets]
        return Terms(terms.formula, kept, terms.own)

    @cached_property
    def _variables(self) -> list[Variable]:
        """Those that further rows must have."""
        return [v for v in self.frame.encoder.variables if v.name in self._terms.aliases]

    @cached_property
    def _as_read(self) -> list[Variable]:
        """Those whose values the fit read as numbers or as levels."""
        read = [v for v in self._variables if v.name not in self._terms.only_tested]
        return [] if self.frame.is_raw else read

    @cached_property
    def _extras(self) -> dict[str, str]:
        """The columns for the two kinds of weights and the clusters, of those that the fit has."""
        weights = self.arguments["weights"]
        has_counts = self.frame.counted is not None
        extras = {}
        if weights is not None or has_counts:
            # Counts are multiplied into the weights, which an input must not be changed by.
            named = isinstance(weights, str) and not (has_counts and weights in self._terms.aliases)
            extras["weights"] = weights if named else reserved("weights")
        for argument in "sampling_weights", "groups":
            if (given := self.arguments.get(argument)) is not None:
                extras[argument] = given if isinstance(given, str) else reserved(argument)
        return extras

    @cached_property
    def _usual_weight(self) -> float:
        """The positives' mean sampling weight, which rows that have none of their own are given."""
        given = numbers(self.labelled(POSITIVE)[self._extras["sampling_weights"]])
        sample = self.frame.sample
        return float(np.average(given, weights=sample.weights[sample.positive]))

    def _check_complete(self, batch: pd.DataFrame, what: str) -> None:
        design = self.frame.encoder.design
        if self.frame.is_raw:
            complete = design.complete(design.read(batch, what))
        else:
            needed = [v.name for v in self._variables if v.name not in self._terms.optional]
            complete = batch[needed].notna().all(axis=1).to_numpy()
        complete = complete & batch[list(self._extras.values())].notna().all(axis=1).to_numpy()
        for argument in {"weights", "sampling_weights"} & set(self._extras):
            complete &= batch[self._extras[argument]].to_numpy(float) > 0
        if complete.sum() < 2:
            empty = batch.columns[batch.isna().all()]
            where = f" These columns have no value at all: {listing(empty)}." if len(empty) else ""
            raise ValueError(
                f"Adapting needs a batch, but {what} has {complete.sum()} of {len(batch)} complete "
                f"and of positive weight.{where} {_GIVE_A_SAMPLE}"
            )

    def _leading(self, data: pd.DataFrame) -> tuple[Any, Any]:
        encoder = self.frame.encoder
        layout = encoder.layout
        if layout is None:
            formula = self._terms.written_out()
            if not encoder.terms.offsets:
                formula = replace(formula, text=encoder.terms.formula.text)
            return BoundText.of(formula.text, self._terms.own, formula), data
        # Every column of an array is an input, so one that held an offset or σ must go.
        wanted = {*self._terms.aliases, *self._extras.values()}
        names = tuple(name for name in layout.names if str(name) in wanted)
        data = data.rename(columns={str(name): name for name in names})
        return replace(layout, names=names).inputs(data)

    def _offset_note(self) -> list[Note]:
        terms = self.frame.encoder.terms
        offsets = [terms.formula.show(code) for (code,) in terms.offsets]
        if not offsets:
            return []
        return [
            Note(
                "offset-left-out",
                f"Left out, since this model takes no offset: {listing(offsets)}.",
            )
        ]

    def _default_notes(self, table: pd.DataFrame) -> list[Note]:
        return [
            Note(
                "batch-design-assumed",
                f"The batch has no {argument} of its own, so each of its rows {default}.",
            )
            for argument, default in _BY_DEFAULT.items()
            if self.arguments.get(argument) is not None
            and own_values(table, argument, self.arguments[argument]) is None
        ]


def _by_text(table: pd.DataFrame) -> pd.DataFrame:
    """Name the columns by text, and leave out those that share a name, which no fit has read."""
    names = table.columns.map(str)
    return table.set_axis(names, axis=1).loc[:, ~names.duplicated(keep=False)]


def _joined(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """Stack tables in the columns of the first. An empty column has no say in its type."""
    rows = pd.concat([part.dropna(axis=1, how="all") for part in parts])
    return rows.reindex(columns=parts[0].columns)


def _as_in_fit(variable: Variable, values: pd.Series) -> pd.Series:
    """Return numbers or categories, as the fit decided. New levels follow those that it knows."""
    if variable.levels is None:
        return numbers(values)
    known = variable.declared or variable.levels
    levels = [*known, *values[level_numbers(values, known)[1]].astype(object).unique()]
    codes, _ = level_numbers(values, levels)
    return pd.Series(pd.Categorical.from_codes(codes, levels, variable.ordered))


def _new_levels_note(variable: Variable, values: Any) -> list[Note]:
    if variable.levels is None:
        return []
    is_new: Array = level_numbers(values, variable.levels)[1]
    if not is_new.any():
        return []
    text = (
        f"In {is_new.sum()} rows of the batch, {variable.name!r} has a level that the first fit "
        f"had not seen: {listing(values[is_new].unique())}. No positive has those, so they count "
        "against a row. If they are other spellings of known levels, recode them."
    )
    return [Note("batch-new-levels", text)]
