"""Fingerprints: a 64-bit hash of each row's values, by which equal rows are recognised.

The hash is a sum over the row's non-zero entries, so the sparse and dense forms of a row agree.
Numbers are hashed at single precision, which survives a round trip through a text file.
"""

from __future__ import annotations

import hashlib
import numbers
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._frame.raw_rows import RawRows
from .._frame.sample import Array, moments
from .._optimize.matrix import slices

#: Entries of a dense array that are hashed at once.
_BLOCK_ENTRIES = 2**18
#: The bits that a float holds exactly.
_EXACT_BITS = 53
#: A column this many standard deviations from 0 would lose its detail in a fingerprint.
_FAR_FROM_ZERO = 1000


def fingerprints(x: Any) -> Array:
    """Return (rows,) uint64 hashes of an array, sparse matrix, texts, data frame or `RawRows`."""
    values = x.values if isinstance(x, RawRows) else x
    if hasattr(values, "tocsr"):
        return _of_sparse(values)
    if hasattr(values, "columns"):
        total = np.zeros(len(values), np.uint64)
        for j, (_, column) in enumerate(values.items()):
            total += _terms(_codes(np.asarray(column), np.asarray(column.isna())), np.array([j]))
        return total
    values = np.asarray(values, object) if isinstance(values, list) else np.asarray(values)
    values = values.reshape(len(values), int(np.prod(values.shape[1:])))
    columns = np.arange(values.shape[1])
    total = np.zeros(len(values), np.uint64)
    for block in slices(len(values), _BLOCK_ENTRIES // max(len(columns), 1)):
        total[block] = _terms(_codes(values[block]), columns).sum(axis=1)
    return total


@dataclass(frozen=True)
class Fingerprinter:
    """Hashes rows, after subtracting an origin from any column that lies far from zero."""

    #: (columns,): the value subtracted from each column, usually 0; None for `RawRows`.
    origin: Array | None

    @classmethod
    def fit(cls, x: Any, weights: Array) -> Self:
        if isinstance(x, RawRows):
            return cls(None)
        centre, std = moments(x, weights)
        return cls(np.where(np.abs(centre) > _FAR_FROM_ZERO * std, x.min(axis=0), 0.0))

    def __call__(self, x: Any) -> Array:
        is_shifted = self.origin is not None and self.origin.any()
        return fingerprints(x - self.origin if is_shifted else x)


def as_numbers(x: Any) -> Array:
    """Return an array unchanged, and `RawRows` as one column of floats that hash the rows."""
    if not isinstance(x, RawRows):
        return x
    if hasattr(x.values, "columns"):  # so that the order of the terms does not matter
        x = RawRows(x.values.sort_index(axis=1, key=lambda names: names.map(str)))
    return (fingerprints(x) >> np.uint64(64 - _EXACT_BITS)).astype(float)[:, None]


def _of_sparse(matrix: Any) -> Array:
    matrix = matrix.tocsr()
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    running = np.zeros(matrix.nnz + 1, np.uint64)
    np.cumsum(_terms(_codes(matrix.data), matrix.indices), out=running[1:])
    return np.diff(running[matrix.indptr])  # the sums wrap around, and so do their differences


def _codes(values: Array, missing: Array | None = None) -> Array:
    """Return a uint64 for each value, which is 0 for zero."""
    if values.dtype.kind in "biuf":
        with np.errstate(over="ignore"):
            single = values.astype(np.float32) + np.float32(0)  # adding 0 turns -0.0 into 0.0
        single[np.isnan(single)] = np.nan
        return single.view(np.uint32).astype(np.uint64)
    if values.dtype.kind in "mM":
        values = values.astype(f"{values.dtype.kind}8[us]").astype(str)
    cells = values.astype(object).ravel()
    cells[[cell is None for cell in cells] if missing is None else missing] = np.nan
    is_number = np.array([isinstance(cell, numbers.Real | np.bool_) for cell in cells], bool)
    codes = np.empty(len(cells), np.uint64)
    codes[is_number] = _codes(cells[is_number].astype(float))
    codes[~is_number] = np.frombuffer(b"".join(map(_digest, cells[~is_number])), "<u8")
    return codes.reshape(values.shape)


def _digest(cell: Any) -> bytes:
    return hashlib.blake2b(str(cell).encode(errors="surrogatepass"), digest_size=8).digest()


def _terms(codes: Array, columns: Array) -> Array:
    """Return what each value adds to its row's sum, given the number of its column."""
    return _splitmix64(codes + _splitmix64(columns.astype(np.uint64) + np.uint64(1))) * (codes != 0)


def _splitmix64(z: Array) -> Array:
    """Apply the finaliser of SplitMix64, in which each input bit flips about half the output."""
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))
