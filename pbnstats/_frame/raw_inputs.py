"""Read rows for a model that takes them unencoded: as a sparse matrix, texts or a table."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._diagnostics.note import Note
from .._formula.coding import FittedTerms
from .._formula.model_spec import ModelSpec
from .._utils.limits import COLUMNS
from .._utils.options import quoted_list
from . import arrays
from .arrays import documents, is_prose, refuse_prose
from .columns import as_floats
from .dataset import Dataset
from .raw_rows import InputTags, RawRows
from .sample import Array
from .tables import column
from .variables import Variable

#: A prose column is accepted as a factor only up to this many levels, however often each repeats.
_MAX_PROSE_LEVELS = 1000


@dataclass(frozen=True, kw_only=True)
class RawSpec(ModelSpec):
    """A `ModelSpec` that passes the columns `names` to the model unencoded, as a table.

    Its inputs are `RawRows`, which also serve as its model matrix.
    """

    #: The columns in which a missing value drops the row.
    required: frozenset[str]

    def read(self, data: pd.DataFrame, what: str, unseen: dict[str, Array] | None = None) -> Any:
        table = pd.concat([column(data, name, what) for name in self.names], axis=1)
        table = table.infer_objects()
        for _, values in table.select_dtypes("floating").items():
            as_floats(values)  # raises for an infinite value
        return RawRows(table.reset_index(drop=True))

    def missing_rows(self, inputs: Any) -> dict[str, Array]:
        """Return a mask of the missing rows for each required column."""
        return {n: inputs.values[n].isna().to_numpy() for n in self.names if n in self.required}

    def complete(self, inputs: Any) -> Array:
        return ~np.any([np.zeros(len(inputs), bool), *self.missing_rows(inputs).values()], axis=0)

    def build(self, inputs: Array, index: Any = None) -> Array:
        return inputs

    def unit_columns(self, x: Array) -> Array:
        return np.arange(0)


class TextSpec(RawSpec):
    """A `RawSpec` for a single column of documents."""

    def read(self, data: pd.DataFrame, what: str, unseen: dict[str, Array] | None = None) -> Any:
        return RawRows(documents(column(data, self.names[0], what)))

    def missing_rows(self, inputs: Any) -> dict[str, Array]:
        return {self.names[0]: pd.isna(inputs.values)}


class WideSpec(RawSpec):
    """A `RawSpec` for more numeric columns than a formula's model matrix may have."""

    def read(self, data: pd.DataFrame, what: str, unseen: dict[str, Array] | None = None) -> Any:
        positions = data.columns.map(str).get_indexer_for(self.names)
        if len(positions) != len(self.names) or (positions < 0).any():
            for name in self.names:
                column(data, name, what)  # raises for an absent or repeated column
        table = data.iloc[:, positions]
        if not all(map(pd.api.types.is_numeric_dtype, set(table.dtypes))):
            table = table.apply(as_floats)
        x = table.to_numpy(float, na_value=np.nan)
        for j in np.flatnonzero(np.isinf(x).any(axis=0)):
            as_floats(table.iloc[:, j])  # raises for an infinite value
        return RawRows(x)

    def missing_rows(self, inputs: Any) -> dict[str, Array]:
        return {"the inputs": np.isnan(inputs.values).any(axis=1)}


@dataclass(frozen=True, kw_only=True)
class SparseSpec(RawSpec):
    """A `RawSpec` for a sparse matrix of `width` columns."""

    width: int

    def read(self, data: pd.DataFrame, what: str, unseen: dict[str, Array] | None = None) -> Any:
        matrix = arrays.unpacked(column(data, arrays.SPARSE, what), self.width)
        arrays.refuse_infinite(matrix, data.index)
        return RawRows(matrix)

    def missing_rows(self, inputs: Any) -> dict[str, Array]:
        return {"the inputs": arrays.incomplete(inputs.values)}


class UsableRows(NamedTuple):
    """A mask of the rows to fit, notes on the dropped rows, and the terms fitted to the rest."""

    used: Array
    notes: list[Note]
    fitted_terms: FittedTerms


class _RawTerms(NamedTuple):
    """The counterpart of `FittedTerms` for unencoded rows."""

    raw: RawSpec
    inputs: Any

    def build_spec(self, index: Any) -> tuple[ModelSpec, Array]:
        return self.raw, self.inputs


def raw_usable_rows(dataset: Dataset, input_tags: InputTags) -> UsableRows | None:
    """Return the usable rows if the model takes this dataset unencoded, and otherwise None."""
    spec = _raw_spec(dataset, input_tags)
    if spec is None:
        return None
    inputs = spec.read(dataset.table, "data")
    used, _, notes = dataset.complete_cases(spec.missing_rows(inputs), as_variables=False)
    return UsableRows(used, notes, _RawTerms(spec, inputs[used]))  # type: ignore[arg-type]


def _raw_spec(dataset: Dataset, input_tags: InputTags) -> RawSpec | None:
    """Return the `RawSpec` that suits the model's tags and the data; None for a model matrix."""
    terms = dataset.terms
    names = list(terms.aliases)
    main_effects = [name for name in names if name in terms.main_effects]

    def make_spec(
        spec_class: type[RawSpec], selected: list[str], required: Any, **fields: Any
    ) -> RawSpec:
        if len(main_effects) != len([term for term in terms.terms if term]) or not selected:
            raise ValueError(
                "This model reads the columns itself, so the formula must just list them, as in "
                "'label ~ text'. Compute any other term in the pipeline, or as a column first."
            )
        variables = tuple(Variable(name, None) for name in selected)
        return spec_class(
            terms, variables, (), (), tuple(selected), required=frozenset(required), **fields
        )

    if arrays.SPARSE in names:
        if input_tags.text:
            raise ValueError(
                "This model reads text, and was given a sparse matrix. Give it the texts, or take "
                "the vectorizer out of the pipeline."
            )
        return make_spec(SparseSpec, names, names, width=arrays.width_of(dataset.table))
    if input_tags.table:
        if absent := sorted((input_tags.selected_columns or set()) - set(names)):
            raise ValueError(
                f"The pipeline selects {quoted_list(absent)}, but the inputs are "
                f"{quoted_list(names)}. Add the missing column to the inputs, or take it out of "
                "the pipeline."
            )
        selected = [name for name in names if name in (input_tags.selected_columns or names)]
        return make_spec(
            RawSpec,
            selected,
            selected if input_tags.not_imputed is None else input_tags.not_imputed,
        )

    if input_tags.sparse and not input_tags.text and len(main_effects) > COLUMNS:
        return make_spec(WideSpec, names, names)

    # Only a column of objects can be text, and a wide table has few of those.
    non_numeric = set(dataset.table.select_dtypes(exclude="number").columns.map(str))
    columns = [column(dataset.table, name) for name in main_effects if name in non_numeric]
    if input_tags.text or (input_tags.user_code and any(map(is_prose, columns))):
        if len(names) == 1:
            return make_spec(TextSpec, names, names)
        if input_tags.user_code:
            return make_spec(RawSpec, names, names)
        raise ValueError(
            f"This model reads one column of text, and was given {len(names)} inputs. Give just "
            "the texts, or pick the columns with a ColumnTransformer."
        )
    for values in columns:
        if is_prose(values) and values.nunique() > _MAX_PROSE_LEVELS:
            refuse_prose(values)
    return None
