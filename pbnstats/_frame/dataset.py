"""The `Dataset`: the rows that a fit is given, before any of them is encoded as numbers."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._diagnostics.note import Note
from .._formula import response
from .._formula.model_spec import OFFSET
from .._formula.terms import Terms, read_terms
from .._utils.limits import SizeCheck
from .arrays import FORMULA, ArrayLayout, read_arrays
from .columns import interpret
from .margins import margin_columns
from .raw_rows import InputTags
from .reference import ReferenceRows, is_reference
from .sample import Array
from .sampling_design import DESIGN_ARGUMENTS, SamplingDesign, read_probabilities, reserved_column
from .tables import as_frame, column, defensive_copy, per_row

#: The arguments that can give a separate table, whose rows have the role `SEPARATE`.
SEPARATE_TABLES = ("unlabeled", "negatives")


class CompleteCases(NamedTuple):
    """A mask of the usable rows, the input variables of all rows, and notes on dropped rows."""

    used: Array
    variables: dict[str, pd.Series]
    notes: list[Note]


@dataclass(frozen=True)
class Dataset:
    """A table with its formula, and each row's label and sampling design.

    Training rows, the rows outside a fold and a fit's rows joined to a batch are all datasets.
    """

    #: `given` is the main table. `table` is the main table followed by any separate table's rows.
    given: pd.DataFrame
    table: pd.DataFrame
    terms: Terms
    #: The layout of the inputs, if they were given as arrays.
    layout: ArrayLayout | None
    label: pd.Series
    design: SamplingDesign
    #: (rows,): a mask of the separate table's rows; and the name of the argument that gave them.
    separate: Array
    separate_name: str | None = None
    #: (rows, 2): the numbers of positives and of others, if the left side gives counts.
    counts: Array | None = None
    #: σ, each row's probability of being observed, if the user gave it.
    sigma: pd.Series | None = None
    #: The columns that `margins` refers to. A row in which one is missing is dropped.
    margin_columns: tuple[pd.Series, ...] = ()
    #: The columns of `table` that are read besides the formula's, which a saved file keeps too.
    other_columns: frozenset[str] = frozenset()
    #: Notes on the assumptions made in combining the tables.
    notes: tuple[Note, ...] = ()

    @classmethod
    def read(
        cls,
        formula: Any,
        data: Any,
        caller: Mapping[str, Any],
        arguments: Mapping[str, Any],
        input_tags: InputTags,
        check_size: SizeCheck,
    ) -> Dataset:
        """Read a copy of the user's formula and table, or of their inputs and labels.

        `arguments` has the fitting function's arguments that refer to rows. `caller` has the names
        that the formula may use. `input_tags` and `check_size` are as in `read_arrays`.
        """
        layout = None
        if not isinstance(formula, str):
            layout, data = read_arrays(formula, data, input_tags, check_size)
            formula = FORMULA
        table = defensive_copy(as_frame(data))
        offset = arguments.get("offset")
        if offset is not None and not isinstance(offset, str):
            table = table.assign(**{OFFSET: per_row(table, "offset", offset)})
            offset = OFFSET

        design = SamplingDesign.given(table, arguments)
        sigma = arguments.get("sigma")
        if sigma is not None:
            remedy = "sigma is each row's probability of being observed."
            sigma = read_probabilities(per_row(table, "sigma", sigma), remedy)
        named = _named_columns(arguments)
        terms = read_terms(formula, table, caller, named, offset)
        label, counts, label_columns = _read_response(terms, table)
        margin_values: Collection[pd.Series] = ()
        if is_reference(margins := arguments.get("margins")):
            margin_values = ReferenceRows.read(arguments, table, terms, layout).in_data.values()
        elif margins is not None:
            margin_values = margin_columns(margins, table, layout).values()

        dataset = cls(
            given=table,
            table=table,
            terms=terms,
            layout=layout,
            label=label,
            design=design,
            separate=np.zeros(len(table), dtype=bool),
            counts=counts,
            sigma=sigma,
            margin_columns=tuple(margin_values),
            other_columns=frozenset([*named, *label_columns, *(v.name for v in margin_values)]),
        )
        for name in SEPARATE_TABLES:
            if arguments.get(name) is not None:
                dataset = dataset.with_separate(arguments[name], name, arguments)
        dataset.observed_design.require_two_units("data")
        return dataset

    @property
    def observed_design(self) -> SamplingDesign:
        """The sampling design, with any counts on the left side among the frequency weights."""
        if self.counts is None:
            return self.design
        return self.design.with_freq_weights(self.design.freq_weights * self.counts.sum(axis=1))

    @property
    def columns(self) -> frozenset[str]:
        """The names of all the columns that are read."""
        return self.other_columns | {*self.terms.aliases, *self.terms.label_aliases}

    def subset(self, freq_weights: Array) -> Dataset:
        """Return the rows whose entry of `freq_weights` is positive, with those weights."""
        assert self.counts is None
        assert not self.margin_columns
        rows = np.flatnonzero(freq_weights)
        table = self.table.iloc[rows]
        separate = self.separate[rows]
        return replace(
            self,
            given=table[~separate],
            table=table,
            label=self.label.iloc[rows],
            design=self.design[rows].with_freq_weights(freq_weights[rows]),
            separate=separate,
            sigma=None if self.sigma is None else self.sigma.iloc[rows],
        )

    def concat(self, more: pd.DataFrame, design: SamplingDesign, label: Any, what: str) -> Dataset:
        """Append the rows `more`, with their sampling `design` and one `label` for all of them.

        Errors call the appended table `what`. Its columns that this table lacks are left out.
        """
        assert self.sigma is None
        assert not self.margin_columns
        for name in self.terms.aliases:
            column(more, name, what)  # raises if the column is absent
        names = more.columns.map(str)
        shared = set(names[~names.duplicated(keep=False)]) - set(self.terms.label_aliases)
        columns = [
            _stacked(values, column(more, str(name)) if str(name) in shared else None, len(more))
            for name, values in self.table.items()
        ]
        index = self.table.index.append(more.index)
        counts = self.counts
        if counts is not None:
            counts = np.vstack([counts, np.tile([0.0, 1.0], (len(more), 1))])
        labels = [*self.label.astype(object), *[label] * len(more)]
        return replace(
            self,
            table=pd.concat(columns, axis=1).set_axis(index),
            label=pd.Series(labels, index, object, self.label.name),
            design=self.design.concat(design, what),
            separate=np.append(self.separate, np.zeros(len(more), dtype=bool)),
            counts=counts,
        )

    def with_separate(self, given: Any, name: str, arguments: Mapping[str, Any]) -> Dataset:
        """Append the separate table that was `given` as the argument `name`."""
        more = as_rows(self.layout, given, name)
        design = SamplingDesign.for_new_table(more, arguments)
        joined = self.concat(more, design, "", name)
        notes = self.notes
        if "sampling_weights" in self.design and "sampling_weights" not in design:
            notes += (unweighted_table(name),)
        separate = np.arange(len(joined.table)) >= len(self.table)
        return replace(joined, separate=separate, separate_name=name, notes=notes)

    def with_design_columns(self, names: Mapping[str, Any]) -> tuple[Dataset, dict[str, Any]]:
        """Write the labels and sampling design into the table, so that `read` gives these rows.

        `names` has the first fit's arguments, some of which name the design's columns. Returns the
        dataset, and the arguments that refer to its rows. A saved file holds rows in this form.
        """
        table = self.table.copy()
        written = {}
        for argument, values in self.design.columns.items():
            name = names.get(argument)
            # Counts are multiplied into the frequency weights, which must not overwrite an input.
            is_input = argument == "weights" and str(name) in self.terms.aliases
            written[argument] = name if isinstance(name, str) and not is_input else None
            if written[argument] not in self.terms.aliases:
                table[_column_key(table, written[argument] or reserved_column(argument))] = (
                    values.array
                )

        given = table[~self.separate].copy()
        label_column = response.label_column(self.terms)
        given[_column_key(given, label_column)] = self.label[~self.separate].infer_objects().array
        arguments = {
            argument: name or given.pop(reserved_column(argument)).to_numpy()
            for argument, name in written.items()
        }
        if self.separate_name is not None:
            arguments[self.separate_name] = table[self.separate]
        both = pd.concat([given, table[self.separate].reindex(columns=given.columns)])
        other_columns = frozenset([*_named_columns(arguments), label_column])
        table = both if self.separate.any() else given
        return replace(self, given=given, table=table, other_columns=other_columns), arguments

    def complete_cases(
        self, undefined: Mapping[str, Array] = {}, as_variables: bool = True
    ) -> CompleteCases:
        """Find the rows that have no missing value, and a positive weight.

        `undefined` maps a term's name to a mask of the rows in which it is missing. If
        `as_variables` is false, the input columns are not checked, and `undefined` must cover them
        too.
        """
        terms = self.terms
        variables = {
            name: interpret(terms.column(self.table, name), name in terms.factors)
            for name in (terms.aliases if as_variables else ())
        }
        needed = [
            self.label,
            *(values for name, values in variables.items() if name not in terms.may_be_missing),
            *self.design.columns.values(),
            *([] if self.sigma is None else [self.sigma]),
            *self.margin_columns,
        ]
        missing = np.array([*(values.isna() for values in needed), *undefined.values()])
        is_empty = self.design.is_empty
        if self.counts is not None:
            is_empty = is_empty | (self.counts.sum(axis=1) == 0)
        used = ~missing.any(axis=0) & ~is_empty

        names = [*(values.name for values in needed), *undefined]
        n_missing = dict.fromkeys(zip(names, missing.sum(axis=1), strict=True))
        missing_counts = ", ".join(f"{name} ({n})" for name, n in n_missing if n)
        if not used.any():
            where = f" Values are missing in: {missing_counts}. Leave out or fill those columns."
            raise ValueError(
                f"None of the {len(used)} rows of data is usable: each has a missing value or a "
                f"weight of 0.{where if missing_counts else ''}"
            )
        notes = []
        if missing_counts:
            notes.append(
                Note("missing-values", f"Rows with missing values were dropped: {missing_counts}.")
            )
        if is_empty.any():
            notes.append(Note("zero-weights", f"Rows of weight 0 were dropped: {is_empty.sum()}."))
        return CompleteCases(used, variables, notes)


def as_rows(layout: ArrayLayout | None, given: Any, what: str) -> pd.DataFrame:
    """Return further rows as a table. They may be arrays if the training rows were."""
    return as_frame(given, what) if layout is None else layout.frame(given, what)


def unweighted_table(name: str) -> Note:
    """Return the note that a further table lacks the fit's sampling weights."""
    text = f"The table {name} has no sampling weights, so it is treated as a simple random sample."
    return Note("table-unweighted", text)


def _read_response(terms: Terms, table: pd.DataFrame) -> tuple[pd.Series, Array | None, list[str]]:
    """Return the labels, any counts, and the name of any column that holds precomputed labels."""
    name = response.label_column(terms)
    if name not in terms.label_aliases and name in table.columns:
        return column(table, name).rename(terms.label_name), None, [name]
    if not response.has_counts(terms):
        return response.read_label(terms, table), None, []
    counts = response.read_counts(terms, table)
    return pd.Series(counts[:, 0], table.index, name=terms.label_name), counts, []


def _named_columns(arguments: Mapping[str, Any]) -> list[str]:
    values = (arguments.get(name) for name in (*DESIGN_ARGUMENTS, "sigma"))
    return [value for value in values if isinstance(value, str)]


def _column_key(table: pd.DataFrame, text: str) -> Any:
    """Return the key of the column named `text`, which may be a number rather than a string."""
    return next((name for name in table.columns if str(name) == text), text)


def _stacked(first: pd.Series, second: pd.Series | None, n_more: int) -> pd.Series:
    """Stack two columns, keeping the first one's name and its order of levels."""
    if second is None or not second.count():  # an empty column must not affect the dtype
        return first.reset_index(drop=True).reindex(range(len(first) + n_more))
    if isinstance(first.dtype, pd.CategoricalDtype):
        new = pd.Index(second.dropna().astype(object).unique())
        first = first.cat.add_categories(new.difference(first.cat.categories))
        second = second.astype(object).astype(first.dtype)
    elif first.dtype != second.dtype and not all(
        map(pd.api.types.is_any_real_numeric_dtype, (first, second))
    ):
        first, second = first.astype(object), second.astype(object)
    return pd.concat([first, second], ignore_index=True).rename(first.name)
