"""Convert arrays, sparse matrices and texts, given in place of a formula, to a data frame."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .raw_rows import InputTags
from .sparse import SPARSE, densified, has_sparse, is_sparse, sparse_to_frame, width_of
from .tables import as_array, as_frame, is_foreign_column, is_table, per_row
from .texts import as_objects, as_texts, is_prose, refuse_prose

#: The column name for an array of labels, and the formula that uses every other column as an input.
LABEL = "(label)"
FORMULA = f"`{LABEL}` ~ ."
#: The column name for texts that have no name of their own.
TEXT = "text"


@dataclass(frozen=True)
class ArrayLayout:
    """The shape of one row of the training array, and the column names given to its entries."""

    shape: tuple[int, ...]
    names: tuple[Any, ...]

    @classmethod
    def of(cls, x: Any, y: Any) -> ArrayLayout:
        """Return the layout of `x`, after checking that `x` and `y` can be inputs and labels."""
        x_is_scalar = not is_table(x) and np.ndim(x) == 0
        if x_is_scalar or isinstance(y, dict) or (is_table(y) and as_frame(y).shape[1] > 1):
            raise ValueError(
                "Give a formula like 'label ~ x1 + x2' and a DataFrame, or an array of inputs and "
                f"an array of labels; got {type(x).__name__} and {type(y).__name__}."
            )
        if is_table(x):
            names = tuple(as_frame(x).columns)
            return cls((len(names),), names)
        shape = _row_shape(x)
        return cls(shape, tuple(f"x{j + 1}" for j in range(np.prod(shape))))

    @property
    def description(self) -> str:
        return f"an array with rows of shape {self.shape}"

    def inputs(self, rows: pd.DataFrame) -> tuple[Any, pd.Series]:
        """Split a data frame that `frame` made back into inputs and labels."""
        x = rows[list(self.names)]
        if len(self.shape) != 1:
            x = x.to_numpy().reshape(-1, *self.shape)
        return x, rows[LABEL]

    def frame(self, given: Any, what: str) -> pd.DataFrame:
        """Return inputs, or a tuple of inputs and labels, as a frame. Errors call them `what`."""
        if isinstance(given, tuple) and len(given) == 2 and not isinstance(given[0], str):
            x, y = given
            rows = _with_label_index(y, self.frame(x, what), x)
            return pd.concat([rows, _label_column(rows, y)], axis=1)
        if is_sparse(given):
            self._check_shape(given, what)
            given = sparse_to_frame(given, what)
        if is_table(given) or isinstance(given, dict):
            return self._from_table(as_frame(given, what), what)
        return self._from_array(given, what)

    def _from_table(self, rows: pd.DataFrame, what: str) -> pd.DataFrame:
        if not has_sparse(rows):
            return rows
        width = self.shape[0]
        dense = densified(rows, width)
        return dense.set_axis([*self.names[:width], *dense.columns[width:]], axis=1)

    def _from_array(self, given: Any, what: str) -> pd.DataFrame:
        x = as_array(given)
        self._check_shape(x, what)
        return pd.DataFrame(x.reshape(len(x), len(self.names)), columns=self.names, copy=True)

    def _check_shape(self, x: Any, what: str) -> None:
        if x.ndim == 0 or _row_shape(x) != self.shape:
            raise ValueError(f"{what} must have rows of shape {self.shape}; got shape {x.shape}.")


class SparseLayout(ArrayLayout):
    """The layout of rows that stay sparse, in the column `SPARSE`. New rows may be dense."""

    @property
    def description(self) -> str:
        return f"a sparse matrix of {self.shape[0]:,} columns"

    def _from_table(self, rows: pd.DataFrame, what: str) -> pd.DataFrame:
        if has_sparse(rows):
            return rows
        return self._from_array(rows.to_numpy(float, na_value=np.nan), what).set_axis(rows.index)

    def _from_array(self, given: Any, what: str) -> pd.DataFrame:
        x = as_array(given)
        self._check_shape(x, what)
        return sparse_to_frame(x.reshape(len(x), self.shape[0]), what)


class TextLayout(ArrayLayout):
    """The layout of rows that are each a document, held in the first column."""

    @property
    def description(self) -> str:
        return "texts"

    def _from_array(self, given: Any, what: str) -> pd.DataFrame:
        given = [given] if isinstance(given, str) else given
        if getattr(given, "ndim", 1) != 1 or not hasattr(given, "__len__"):
            raise ValueError(f"{what} must be a list or a Series of texts, with one for each row.")
        return as_objects(given).to_frame(self.names[0])


def read_arrays(
    x: Any, y: Any, input_tags: InputTags, hessian: bool
) -> tuple[ArrayLayout, pd.DataFrame]:
    """Return the layout of the training inputs `x`, and a data frame of `x` and the labels `y`.

    `input_tags` says what the model accepts, and `hessian` whether it will hold a square matrix as
    wide as its columns.
    """
    inputs = sparse_to_frame(x, "the inputs") if is_sparse(x) else x
    texts = as_texts(x)
    if texts is not None and (input_tags.text or is_prose(texts)):
        inputs = texts.to_frame(texts.name if isinstance(texts.name, str) else TEXT)
        if not (input_tags.text or input_tags.user_code):
            refuse_prose(inputs.iloc[:, 0])
    elif has_sparse(inputs) and not input_tags.sparse:
        inputs = densified(inputs, width_of(inputs), hessian)

    layout = ArrayLayout.of(inputs, y)
    if has_sparse(inputs):
        layout = SparseLayout((width_of(inputs),), (SPARSE, *inputs.columns.drop(SPARSE)))
    elif is_table(inputs) and not input_tags.table:
        first = as_frame(inputs).iloc[:, :1].squeeze(axis=1)
        is_single_column = layout.shape == (1,)
        if input_tags.text or (input_tags.user_code and is_single_column and is_prose(first)):
            layout = TextLayout(layout.shape, layout.names)
    rows = _with_label_index(y, layout.frame(inputs, "the inputs"), x)
    return layout, layout.frame((rows, y), "the inputs")


def _row_shape(x: Any) -> tuple[int, ...]:
    """Return the shape of one row. A vector is a single column."""
    return tuple(np.shape(x)[1:]) or (1,)


def _with_label_index(y: Any, rows: pd.DataFrame, x: Any) -> pd.DataFrame:
    """Give `rows` the index of the labels `y`, unless the inputs `x` have an index of their own."""
    if not isinstance(y, pd.Series) or len(y) != len(rows):
        return rows
    has_own_index = isinstance(x, pd.DataFrame | pd.Series) and not x.index.equals(y.index)
    return rows if has_own_index else rows.set_axis(y.index)


def _label_column(rows: pd.DataFrame, y: Any) -> pd.Series:
    """Return a vector or a single column of labels, matched to `rows`."""
    if is_table(y):
        y = as_frame(y).squeeze(axis=1).to_numpy()
    elif not (isinstance(y, pd.Series) or is_foreign_column(y)):
        y = as_array(y)
        if y.shape[1:] == (1,):
            y = y[:, 0]
    return per_row(rows, "the labels", y).rename(LABEL)
