"""The rows of a fit, and how often each one counts."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


@dataclass(frozen=True)
class Sample:
    """Standardised rows. With an intercept, it is column 0 of `x`.

    `role` is 0 for a positive, 1 for the label's other value, and 2 for a further group.
    """

    x: Array
    role: Array
    weights: Array
    clusters: Array | None
    intercept: bool
    validation: Sample | None = None
    offset: Array | None = None
    #: Whether the columns are kernel features, whose sizes the penalty must not undo.
    kernel: bool = False

    @cached_property
    def positive(self) -> Array:
        return self.role == 0

    @cached_property
    def sizes(self) -> list[int]:
        """The number of observations in each group."""
        return [round(size) for size in np.bincount(self.role, self.weights)]

    def counts(self) -> Counts:
        """Return the sample as observed: a batch of one."""
        rows = self.weights[None]
        held = np.empty((1, 0)) if self.validation is None else self.validation.weights[None]
        return Counts(rows, np.ones_like(rows), held)


@dataclass(frozen=True)
class Counts:
    """A batch of samples over the same rows; each array is (samples, rows).

    The point fit, frequency weights and the bootstrap differ only in these. `own` is how
    many of a row's copies are one observation, and so go when that observation is left out.
    """

    rows: Array
    own: Array
    validation: Array

    @cached_property
    def leaving(self) -> Array:
        """The share of each row's count that is one observation."""
        return self.own / np.maximum(self.rows, 1)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: Array | slice) -> Counts:
        return Counts(self.rows[which], self.own[which], self.validation[which])


def shares(counts: Array, group: Array | bool = True) -> Array:
    """Return each row's share of its group, and zero outside the group."""
    inside = counts * group
    return inside / inside.sum(axis=-1, keepdims=True)


def moments(x: Array, weights: Array) -> tuple[Array, Array]:
    """Return the weighted mean and standard deviation (divisor n) of each column."""
    share = shares(weights)
    mean, total = share @ x, np.zeros(x.shape[1])
    for first in range(0, len(x), 4096):
        block = slice(first, first + 4096)
        total += share[block] @ (x[block] - mean) ** 2
    return mean, np.sqrt(total)
