"""Hold a sparse matrix as one data frame column, so that its rows can be subset and stacked."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._utils.limits import check_densified
from .sample import Array

#: The name of the column that holds the matrix.
SPARSE = "(sparse)"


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
        raise ValueError("The sparse matrix has no rows. Supply some.")
    return rows[SPARSE].iloc[0].matrix.shape[1]


def densified(rows: pd.DataFrame, width: int, hessian: bool = False) -> pd.DataFrame:
    """Return the frame with its matrix as dense columns x1, x2, ..., within the size limits."""
    check_densified(len(rows), width, hessian)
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
