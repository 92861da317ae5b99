"""Sampling weights: the scale that they are put on, and what they cost in precision."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from .sample import Array

#: From each group's number of observations and its total sampling weight, both (groups,), to the
#: totals that the groups are to have, on any scale.
Balance: TypeAlias = Callable[[Array, Array], Array]


def as_given(sizes: Array, totals: Array) -> Array:
    """The `Balance` of one sample, whose weights also estimate the groups' shares."""
    return totals


def by_size(sizes: Array, totals: Array) -> Array:
    """The `Balance` of separate samples, in which weights count only within a group."""
    return sizes


def rescaled(given: Array, weights: Array, group: Array, balance: Balance = by_size) -> Array:
    """Return `Sample.importance` from the `given` sampling weights. All arrays are (rows,)."""
    relative = given / given.max()  # no sum overflows, and equal weights are exactly 1
    sizes = np.bincount(group, weights)
    totals = np.bincount(group, weights * relative)
    wanted = balance(sizes, totals)
    return relative * (wanted / totals * (sizes.sum() / wanted.sum()))[group]


def effective_size(mass: Array, weights: Array) -> float:
    """Return Kish's number of equal observations that are worth as much as these rows.

    `mass` is each row's whole weight, and `weights` the number of observations that share it.
    """
    return float(mass.sum() ** 2 / (mass**2 / weights).sum())
