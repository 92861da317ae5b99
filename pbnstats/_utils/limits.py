"""Size limits, and checks that refuse up front a fit that would be too large or too slow."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

#: The maximum number of columns in any model matrix.
COLUMNS = 20_000
#: The maximum number of columns if the full Hessian is formed.
MAX_DENSE_COLUMNS = 5_000
#: The maximum number of rows for kernel density estimation, whose time is quadratic in them.
MAX_KERNEL_ROWS = 100_000
#: The maximum estimated memory of a fit, in GiB.
MEMORY_GIB = 512
#: The maximum sum of frequency weights. Floats represent every integer up to 9 times this.
MAX_OBSERVATIONS = 1e15
#: Limits on the rows and entries of a matrix whose rows are repeated by their frequency weights.
_MAX_REPEATED_ROWS = 100_000
_MAX_REPEATED_ENTRIES = 2**24

#: A fit's memory is estimated as this many copies of the model matrix and of any full Hessian.
_MATRIX_COPIES = 2
_HESSIAN_COPIES = 6
_BYTES_PER_FLOAT = 8
_GIB = 2**30
WIDTH_ADVICE = "Drop interactions, merge rare levels, or leave out ID-like columns"
_MEMORY_ADVICE = (
    "Use fewer columns, sample the rows, or merge equal rows and give their counts as weights."
)


class TooLarge(ValueError):
    """A request exceeds a limit on size, memory or time."""


class MatrixSize(NamedTuple):
    """The size of a model matrix that is yet to be built."""

    rows: int
    columns: int
    #: The number of input variables; and their columns, with one for each level of a factor.
    variables: int
    input_columns: int


#: Raises `TooLarge` if a fit cannot take a model matrix of this size.
SizeCheck: TypeAlias = Callable[[MatrixSize], None]


def check_width(columns: int) -> None:
    """Refuse more columns than any model matrix may have."""
    if columns > COLUMNS:
        raise TooLarge(
            f"The model matrix would have about {columns:,} columns, and the limit is {COLUMNS:,} "
            f"({MAX_DENSE_COLUMNS:,} columns for the default model). {WIDTH_ADVICE}."
        )


def check_square(columns: int, held_by: str, remedy: str) -> None:
    """Refuse too many columns for the part of a fit, `held_by`, that forms a square matrix."""
    if columns > MAX_DENSE_COLUMNS:
        raise TooLarge(
            f"The limit for {held_by} is {MAX_DENSE_COLUMNS:,} columns, and it would have about "
            f"{columns:,}. {remedy}."
        )


def check_size(size: MatrixSize, with_hessian: bool = False) -> None:
    """Refuse a model matrix that is too wide for any fit, or needs too much memory."""
    rows, columns = size.rows, size.columns
    check_width(columns)
    n_floats = _MATRIX_COPIES * rows * columns + with_hessian * _HESSIAN_COPIES * columns**2
    needed_gib = _BYTES_PER_FLOAT * n_floats / _GIB
    if needed_gib > MEMORY_GIB:
        raise TooLarge(
            f"A model matrix of {rows:,} rows and {columns:,} columns needs about "
            f"{needed_gib:,.0f} GiB, and the limit is {MEMORY_GIB} GiB. {_MEMORY_ADVICE}"
        )


@contextlib.contextmanager
def explaining_memory() -> Iterator[None]:
    """Turn a `MemoryError` into a `TooLarge` that says how to make the fit smaller."""
    try:
        yield
    except MemoryError as error:
        cause = f" ({error})" if str(error) else ""
        raise TooLarge(f"The fit ran out of memory{cause}. {_MEMORY_ADVICE}") from None


def max_repeated_rows(rows: int, columns: int) -> int:
    """Return the maximum number of rows after repeating each by its frequency weight."""
    return max(2 * rows, min(_MAX_REPEATED_ROWS, _MAX_REPEATED_ENTRIES // max(columns, 1)))
