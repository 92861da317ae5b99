"""A model matrix, with the products that a batch of fits needs, in blocks of bounded size."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from .._frame.sample import Array

#: Rows taken at once: few enough to stay in the processor's cache.
_BLOCK_ROWS = 4096
#: The table of products of column pairs is built for at most this many columns; a tuned choice.
_PAIRS_MAX_COLUMNS = 24
#: A limit on rows times columns squared, which keeps that table to roughly 100 MB.
_PAIRS_MAX_SIZE = 2**24


def slices(total: int, size: int) -> Iterator[slice]:
    """Cut `range(total)` into pieces of at most `size`, but of at least one."""
    size = max(size, 1)
    return (slice(first, min(first + size, total)) for first in range(0, total, size))


class Matrix:
    """A matrix `x`, (rows, coefficients), and any `offset`, (rows,), that is added to the scores.

    The samples of a batch, such as bootstrap replicates, share the rows and differ in their
    weights. So one matrix serves them all, and each product is taken for the whole batch.
    """

    def __init__(self, x: Array, offset: Array | None = None) -> None:
        self.x = x
        self.offset = offset
        # Up to two blocks' worth of rows are left whole.
        block_rows = _BLOCK_ROWS if len(x) > 2 * _BLOCK_ROWS else len(x)
        self.blocks = list(slices(len(x), block_rows))

    def __getitem__(self, rows: Array | slice) -> Matrix:
        return Matrix(self.x[rows], None if self.offset is None else self.offset[rows])

    def score(self, coef: Array, rows: Array | slice = slice(None)) -> Array:
        """Return the scores of `rows`: (..., rows) from a `coef` of (..., coefficients)."""
        score = coef @ self.x[rows].T
        return score if self.offset is None else score + self.offset[rows]

    def gram(self, weights: Array) -> Array:
        """Return X' diag(w) X for each sample's weights w.

        `weights` is (samples, rows), and the result (samples, coefficients, coefficients).
        """
        n_columns = self.x.shape[1]
        if self._use_pairs(len(weights)):
            return (weights @ self._pairs)[:, self._pair_index]
        grams = np.zeros((len(weights), n_columns, n_columns))
        for block in self.blocks:
            x = self.x[block]
            for gram, w in zip(grams, weights[:, block], strict=True):
                if w.min() < 0:
                    gram += (x.T * w) @ x
                else:  # BLAS needs half the work for a matrix times its own transpose
                    root = x * np.sqrt(w)[:, None]
                    gram += root.T @ root
        return grams

    def quadratic(self, matrices: Array) -> Array:
        """Return x' A x for each sample's symmetric matrix A and each row x.

        `matrices` is (samples, coefficients, coefficients), and the result (samples, rows).
        """
        if self._use_pairs(len(matrices)):
            first, second = self._triangle
            # An entry below the diagonal also stands for its mirror image.
            copies = np.where(first == second, 1, 2)
            return (matrices[:, first, second] * copies) @ self._pairs.T
        result = np.empty((len(matrices), len(self.x)))
        for block in self.blocks:
            x = self.x[block]
            result[:, block] = [np.einsum("ij,ij->i", x @ a, x) for a in matrices]
        return result

    def squares(self, weights: Array) -> Array:
        """Return each column's weighted sum of squares.

        `weights` is (samples, rows), and the result (samples, coefficients).
        """
        by_block = [weights[:, block] @ self.x[block] ** 2 for block in self.blocks]
        return np.sum(by_block, axis=0)

    def _use_pairs(self, n_samples: int) -> bool:
        """Return whether to use `_pairs`, which turns a whole batch into one matrix product."""
        n_rows, n_columns = self.x.shape
        return (
            n_samples > 1
            and n_columns <= _PAIRS_MAX_COLUMNS
            and n_rows * n_columns**2 <= _PAIRS_MAX_SIZE
        )

    @cached_property
    def _triangle(self) -> tuple[Array, ...]:
        """The two column numbers of each pair, the larger first."""
        return np.tril_indices(self.x.shape[1])

    @cached_property
    def _pairs(self) -> Array:
        """The product of each pair of columns: (rows, pairs)."""
        first, second = self._triangle
        return self.x[:, first] * self.x[:, second]

    @cached_property
    def _pair_index(self) -> Array:
        """The column of `_pairs` for each two columns of `x`: (coefficients, coefficients)."""
        n_columns = self.x.shape[1]
        low, high = np.sort(np.indices((n_columns, n_columns)), axis=0)
        return high * (high + 1) // 2 + low
