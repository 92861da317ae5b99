"""Size limits, and checks that refuse up front a fit that would be too large or too slow."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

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
_MEMORY_ADVICE = (
    "Use fewer columns, sample the rows, or merge equal rows and give their counts as weights."
)


class TooLarge(ValueError):
    """A request exceeds a limit on size, memory or time."""


def check_width(columns: int, dense: bool = False) -> None:
    """Refuse a model matrix with too many columns. `dense` means that the Hessian is formed."""
    remedy = "Drop interactions, merge rare levels, or leave out ID-like columns"
    if columns > COLUMNS:
        raise TooLarge(
            f"The formula expands to about {columns:,} columns, and the limit is {COLUMNS:,} "
            f"({MAX_DENSE_COLUMNS:,} for a ridge fit). {remedy}."
        )
    if dense and columns > MAX_DENSE_COLUMNS:
        raise TooLarge(
            f"The formula expands to about {columns:,} columns, and the limit for a ridge fit is "
            f"{MAX_DENSE_COLUMNS:,}. {remedy}; or use the lasso (l1_ratio=1) or model='rbf'."
        )


def check_gate_width(columns: int) -> None:
    """Refuse more columns than the novelty gate can whiten."""
    if columns > MAX_DENSE_COLUMNS:
        raise TooLarge(
            f"The inputs expand to {columns:,} columns, and the limit for the novelty gate of "
            f"unseen= is {MAX_DENSE_COLUMNS:,}. Merge rare levels, leave out ID-like columns, or "
            "leave out unseen."
        )


def check_ensemble_width(columns: int) -> None:
    """Refuse more columns than the ensemble can whiten."""
    if columns > MAX_DENSE_COLUMNS:
        raise TooLarge(
            f"The formula expands to {columns:,} columns, and the limit for the ensemble is "
            f"{MAX_DENSE_COLUMNS:,}. Merge rare levels, leave out ID-like columns, or give pu() a "
            "classifier such as model=LogisticRegression()."
        )


def check_size(rows: int, columns: int, dense: bool) -> None:
    """Refuse a model matrix that is too wide, or needs too much memory."""
    check_width(columns, dense)
    n_floats = _MATRIX_COPIES * rows * columns
    if dense:
        n_floats += _HESSIAN_COPIES * columns**2
    needed_gib = _BYTES_PER_FLOAT * n_floats / _GIB
    if needed_gib > MEMORY_GIB:
        raise TooLarge(
            f"A model matrix of {rows:,} rows and {columns:,} columns needs about "
            f"{needed_gib:,.0f} GiB, and the limit is {MEMORY_GIB} GiB. {_MEMORY_ADVICE}"
        )


def check_densified(rows: int, columns: int, dense: bool) -> None:
    """Refuse a sparse matrix whose dense form `check_size` would refuse."""
    try:
        check_size(rows, columns, dense)
    except TooLarge:
        max_columns = MAX_DENSE_COLUMNS if dense else COLUMNS
        limit = f"{max_columns:,} columns" if columns > max_columns else f"{MEMORY_GIB} GiB"
        raise TooLarge(
            f"This model would make the sparse matrix of {rows:,} rows and {columns:,} columns "
            f"dense, and its limit is {limit}. Use a classifier that keeps it sparse and has no "
            "limit, such as model=LogisticRegression(); or give fewer rows or columns."
        ) from None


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
