"""A model matrix, with the products that a batch of fits needs, in blocks of bounded size."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from .sample import Array

#: Rows taken at once: few enough to stay in the processor's cache.
_BLOCK = 4096


def slices(total: int, size: int) -> Iterator[slice]:
    """Cut `range(total)` into pieces of at most `size`, but of at least one."""
    size = max(size, 1)
    return (slice(first, min(first + size, total)) for first in range(0, total, size))


class Matrix:
    """Rows `x`, and any `offset` that is added to their scores."""

    def __init__(self, x: Array, offset: Array | None = None) -> None:
        self.x, self.offset = x, offset
        self.blocks = list(slices(len(x), _BLOCK if len(x) > 2 * _BLOCK else len(x)))

    def __getitem__(self, rows: Array | slice) -> Matrix:
        return Matrix(self.x[rows], None if self.offset is None else self.offset[rows])

    def score(self, coef: Array, rows: Array | slice = slice(None)) -> Array:
        """Return the scores of `rows`; they replace the last axis of `coef`."""
        score = coef @ self.x[rows].T
        return score if self.offset is None else score + self.offset[rows]

    def gram(self, weights: Array) -> Array:
        """Return X' diag(w) X for each row w of `weights`."""
        p = self.x.shape[1]
        if self._use_pairs(len(weights)):
            return (weights @ self._pairs)[:, self._pair_of]
        total = np.zeros((len(weights), p, p))
        for block in self.blocks:
            x = self.x[block]
            for gram, w in zip(total, weights[:, block], strict=True):
                if w.min() < 0:
                    gram += (x.T * w) @ x
                else:  # BLAS needs half the work for a matrix times its own transpose
                    root = x * np.sqrt(w)[:, None]
                    gram += root.T @ root
        return total

    def quadratic(self, matrices: Array) -> Array:
        """Return x' A x for each symmetric matrix A and each row x."""
        if self._use_pairs(len(matrices)):
            first, second = self._triangle
            return (matrices[:, first, second] * (1 + (first != second))) @ self._pairs.T
        result = np.empty((len(matrices), len(self.x)))
        for block in self.blocks:
            x = self.x[block]
            result[:, block] = [np.einsum("ij,ij->i", x @ a, x) for a in matrices]
        return result

    def squares(self, weights: Array) -> Array:
        """Return each column's weighted sum of squares, for each row of `weights`."""
        return np.sum([weights[:, block] @ self.x[block] ** 2 for block in self.blocks], axis=0)

    @cached_property
    def _triangle(self) -> tuple[Array, ...]:
        return np.tril_indices(self.x.shape[1])

    @cached_property
    def _pairs(self) -> Array:
        return self.x[:, self._triangle[0]] * self.x[:, self._triangle[1]]

    @cached_property
    def _pair_of(self) -> Array:
        """The column of `_pairs` for each two columns of `x`."""
        low, high = np.sort(np.indices(self.x.shape[1:] * 2), axis=0)
        return high * (high + 1) // 2 + low

    def _use_pairs(self, batch: int) -> bool:
        # A table of each row's outer product turns a batch into one matrix product.
        n, p = self.x.shape
        return batch > 1 and p <= 24 and n * p * p <= 2**24
