"""Convert arrays, sparse matrices and texts, given in place of a formula, to a data frame.

A sparse matrix becomes one column, so that its rows can be subset and stacked like any others.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._utils.limits import MatrixSize, SizeCheck, TooLarge, check_size
from .columns import MANY_LEVELS, TEXT_ADVICE, raise_for_rows
from .raw_rows import InputTags
from .sample import Array
from .tables import as_array, as_column, as_frame, is_foreign_column, is_table, per_row

#: Text is prose if its distinct values have a median of at least `_MIN_WORDS` words. Only the first
#: `_MAX_INSPECTED` distinct values are counted.
_MIN_WORDS = 4
_MAX_INSPECTED = 1000
#: The name of the column that holds the matrix.
SPARSE = "(sparse)"
#: The column name for an array of labels, and the formula that uses every other column as an input.
LABEL = "(label)"
FORMULA = f"`{LABEL}` ~ ."
#: The column name for texts that have no name of their own.
TEXT = "text"


def as_texts(given: Any) -> pd.Series | None:
    """Return a list, vector or column that holds text as a Series of objects, and else None."""
    if is_foreign_column(given):
        given = as_column(given)
    if not isinstance(given, list | tuple) and getattr(given, "ndim", None) != 1:
        return None
    if getattr(getattr(given, "dtype", None), "kind", "O") not in "OUST":
        return None
    if not any(isinstance(value, str | bytes) for value in given):
        return None
    return as_objects(given)


def as_objects(given: Any) -> pd.Series:
    """Return a vector as a Series of objects. NumPy would pad each text to the longest's length."""
    given = as_column(given)
    if isinstance(given, pd.Series):
        return given.astype(object)
    return pd.Series(np.fromiter(given, object, len(given)), dtype=object)


def documents(values: pd.Series) -> Array:
    """Return a column as a vector of objects, having checked that each is text or missing."""
    texts = values.to_numpy(dtype=object, copy=True)
    is_text = np.array([isinstance(text, str | bytes) for text in texts], dtype=bool)
    remedy = "The model takes text, so convert the value to a string, or set it to None."
    raise_for_rows(values, ~is_text & values.notna().to_numpy(), "which is not text", remedy)
    return texts


def is_prose(values: pd.Series) -> bool:
    """Return whether a column holds sentences that are too varied to be a factor's levels."""
    if isinstance(values.dtype, pd.CategoricalDtype) or values.dtype.kind != "O":
        return False
    if pd.api.types.infer_dtype(values, skipna=True) != "string":
        return False
    distinct = values.dropna().unique()
    if len(distinct) <= min(MANY_LEVELS, values.count() / 2):
        return False
    words = [len(text.split(maxsplit=_MIN_WORDS)) for text in distinct[:_MAX_INSPECTED]]
    return bool(np.median(words) >= _MIN_WORDS)


def refuse_prose(values: pd.Series) -> None:
    """Raise the error for a column of documents that the model cannot take."""
    raise ValueError(
        f"{values.name!r} is raw text, which this model cannot take. {TEXT_ADVICE} If the values "
        "are categories, write factor() around the column in a formula."
    )


class SparseRow:
    """A cell of the `SPARSE` column: a reference to one row of a private copy of the matrix."""

    __slots__ = ("matrix", "number")

    def __init__(self, matrix: Any, number: int) -> None:
        self.matrix = matrix
        self.number = number

    def __repr__(self) -> str:
        start, stop = self.matrix.indptr[self.number : self.number + 2]
        return f"<{stop - start} of {self.matrix.shape[1]} values>"


def is_sparse(x: Any) -> bool:
    """Return whether `x` is a matrix in any of SciPy's sparse formats."""
    return hasattr(type(x), "tocsr")


def has_sparse(x: Any) -> bool:
    """Return whether `x` is a frame that holds the rows of a sparse matrix."""
    return isinstance(x, pd.DataFrame) and SPARSE in x.columns


def sparse_to_frame(x: Any, what: str) -> pd.DataFrame:
    """Return a copy of the matrix `x` as a data frame with the single column `SPARSE`."""
    from scipy.sparse import csr_matrix

    if x.ndim != 2 or x.dtype.kind not in "biuf":
        raise ValueError(
            f"{what} must be a matrix of real numbers, with a row per observation; got shape "
            f"{x.shape} and type {x.dtype}."
        )
    matrix = csr_matrix(x, dtype=x.dtype if x.dtype == np.float32 else float, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    cells = (SparseRow(matrix, number) for number in range(x.shape[0]))
    return pd.DataFrame({SPARSE: np.fromiter(cells, object, x.shape[0])})


def unpacked(cells: pd.Series, width: int) -> Any:
    """Return a `SPARSE` column as a CSR matrix, whose rows must have `width` columns."""
    from scipy.sparse import csr_matrix, vstack

    if not len(cells):
        return csr_matrix((0, width))
    rows = cells.to_numpy()
    sources = {id(row.matrix): row.matrix for row in rows}
    widths = {matrix.shape[1] for matrix in sources.values()} - {width}
    if widths:
        raise ValueError(f"The rows must all have {width} columns, and some have {min(widths)}.")
    sizes = [matrix.shape[0] for matrix in sources.values()]
    starts = dict(zip(sources, np.cumsum([0, *sizes]).tolist(), strict=False))
    numbers = [starts[id(row.matrix)] + row.number for row in rows]
    return vstack(list(sources.values()), format="csr")[numbers]


def width_of(rows: pd.DataFrame) -> int:
    """Return the number of columns of the matrix that a frame holds."""
    if not len(rows):
        raise ValueError("The sparse matrix has no rows. Give at least one.")
    return rows[SPARSE].iloc[0].matrix.shape[1]


def densified(rows: pd.DataFrame, width: int, check: SizeCheck = check_size) -> pd.DataFrame:
    """Return the frame with its matrix as dense columns x1, x2, ..., within the size limits."""
    try:
        check(MatrixSize(len(rows), width + 1, width, width))
    except TooLarge as error:
        raise TooLarge(
            f"This model would make the sparse matrix of {len(rows):,} rows and {width:,} columns "
            f"dense. {error} A classifier that keeps it sparse has no limit, such as "
            "model=LogisticRegression()."
        ) from None
    names = [f"x{j + 1}" for j in range(width)]
    dense = pd.DataFrame(unpacked(rows[SPARSE], width).astype(float).toarray(), rows.index, names)
    return pd.concat([dense, rows.drop(columns=SPARSE)], axis=1)


def refuse_infinite(matrix: Any, index: pd.Index) -> None:
    """Raise an error that names the column, and the row by its `index`, of any infinity."""
    entries = np.flatnonzero(np.isinf(matrix.data))
    if entries.size:
        first = entries[0]
        raise ValueError(
            f"'x{matrix.indices[first] + 1}' has {matrix.data[first]} in row "
            f"{index[_rows_of(matrix, entries)[0]]}, which is not finite. Correct it, or set it to "
            "NaN."
        )


def incomplete(matrix: Any) -> Array:
    """Return a mask of the rows of a CSR matrix that hold a NaN."""
    rows = _rows_of(matrix, np.flatnonzero(np.isnan(matrix.data)))
    return np.bincount(rows, minlength=matrix.shape[0]) > 0


def _rows_of(matrix: Any, entries: Array) -> Array:
    return np.searchsorted(matrix.indptr, entries, side="right") - 1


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
    x: Any, y: Any, input_tags: InputTags, check: SizeCheck
) -> tuple[ArrayLayout, pd.DataFrame]:
    """Return the layout of the training inputs `x`, and a data frame of `x` and the labels `y`.

    `input_tags` says what the model accepts, and `check` refuses a sparse matrix that would be too
    large once it is dense.
    """
    inputs = sparse_to_frame(x, "the inputs") if is_sparse(x) else x
    texts = as_texts(x)
    if texts is not None and (input_tags.text or is_prose(texts)):
        inputs = texts.to_frame(texts.name if isinstance(texts.name, str) else TEXT)
        if not (input_tags.text or input_tags.user_code):
            refuse_prose(inputs.iloc[:, 0])
    elif has_sparse(inputs) and not input_tags.sparse:
        inputs = densified(inputs, width_of(inputs), check)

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
    if isinstance(y, str) and "~" in y:
        raise ValueError("Give the formula first, and then the data.")
    if is_table(y):
        y = as_frame(y).squeeze(axis=1).to_numpy()
    elif not (isinstance(y, pd.Series) or is_foreign_column(y)):
        y = as_array(y)
        if y.shape[1:] == (1,):
            y = y[:, 0]
    return per_row(rows, "the labels", y).rename(LABEL)
