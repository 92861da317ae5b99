"""From a formula's columns back to variables, for a learner that treats a factor as one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._core.basis import squared_distances
from .._core.matrix import slices
from .._core.record import Record
from .._core.sample import Array
from .._core.scaling import is_constant

_BLOCK_ROWS = 4096


@dataclass(frozen=True)
class Variables:
    """The numeric columns, and then each factor's level numbers, whatever its contrast."""

    #: The positions of the numeric columns that vary.
    numeric: Array
    #: Each factor's first column, and its contrast: (levels, columns).
    factors: tuple[tuple[int, Array], ...]

    @classmethod
    def learn(cls, x: Array, factors: Sequence[tuple[int, Array]]) -> Self:
        is_numeric = ~is_constant(x)
        varying = []
        for start, contrast in factors:
            columns = slice(start, start + contrast.shape[1])
            if is_numeric[columns].any():
                varying.append((start, contrast))
            is_numeric[columns] = False
        return cls(np.flatnonzero(is_numeric), tuple(varying))

    @property
    def levels(self) -> Array:
        """(variables,): the number of levels of each; 0 for a numeric one."""
        return np.array([0] * len(self.numeric) + [len(each) for _, each in self.factors], int)

    def __call__(self, x: Array) -> Array:
        """Return (rows, variables) for rows of the model matrix."""
        result = np.empty((len(x), len(self.levels)))
        for block in slices(len(x), _BLOCK_ROWS):
            levels = [
                squared_distances(x[block, start : start + contrast.shape[1]], contrast).argmin(1)
                for start, contrast in self.factors
            ]
            result[block] = np.column_stack([x[block, self.numeric], *levels])
        return result

    def record(self) -> Record:
        factors = [Record("factor", start=start, contrast=each) for start, each in self.factors]
        return Record("variables", numeric=self.numeric, factors=factors)

    @classmethod
    def from_record(cls, record: Record, n_columns: int) -> Self:
        factors = []
        for each in record.items("factors", Record):
            start, contrast = each.whole("start"), each.array("contrast", (None, None))
            each.require(start + contrast.shape[1] <= n_columns, "start", "is out of range")
            factors.append((start, contrast))
        return cls(record.positions("numeric", n_columns), tuple(factors))
