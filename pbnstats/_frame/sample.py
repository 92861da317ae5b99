"""`Sample`, the rows of a fit as arrays; `ReplicateWeights`; and helpers for weighted rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .strata import Strata

Array: TypeAlias = NDArray[Any]

#: The roles of rows: the positives; the rows with the label's other value, which a method takes as
#: negative or as unlabeled; and the rows of a separate table.
POSITIVE, OTHER, SEPARATE = 0, 1, 2
#: `moments` centres this many rows at once, so that it never copies a whole matrix.
_BLOCK = 4096
#: A total count under this is zero but for rounding.
_EMPTY = 1e-9


@dataclass(frozen=True)
class Sample:
    """The training rows as a learner sees them: fitted columns, roles, weights and clusters."""

    #: (rows, coefficients): the fitted columns. With an `intercept`, column 0 is constant.
    x: Array
    #: (rows,): `POSITIVE`, `OTHER` or `SEPARATE`.
    role: Array
    #: (rows,): how many observations each row stands for.
    freq_weights: Array
    #: (rows,): cluster numbers from 0.
    clusters: Array | None
    intercept: bool
    #: Validation positives, which only measure the false-negative rate.
    validation: Sample | None = None
    #: (rows,): added to the score as it is.
    offset: Array | None = None
    #: Whether the columns are kernel features, which are penalised without standardising.
    kernel: bool = False
    #: (columns,): if the columns are variables, each factor's number of levels; 0 for a number.
    levels: Array | None = None
    #: (rows,): the sampling weight of each of a row's observations. Their mean is 1.
    sampling_weights: Array | None = None
    #: The strata of a survey design. No cluster lies in two of them.
    strata: Strata | None = None
    #: A reference sample, whose columns' means are the margins.
    reference: Sample | None = None

    @cached_property
    def total_weights(self) -> Array:
        """(rows,): frequency weight times sampling weight, which is a row's weight in a mean."""
        return (
            self.freq_weights
            if self.sampling_weights is None
            else self.freq_weights * self.sampling_weights
        )

    @property
    def stratum_numbers(self) -> Array | None:
        """(rows,): stratum numbers from 0."""
        return None if self.strata is None else self.strata.of_row

    @cached_property
    def positive(self) -> Array:
        """(rows,): which rows are positives."""
        return self.role == POSITIVE

    @cached_property
    def sizes(self) -> list[int]:
        """The number of observations in each role."""
        return [round(size) for size in np.bincount(self.role, self.freq_weights)]

    @cached_property
    def totals(self) -> list[float]:
        """The sum of `total_weights` in each role."""
        return np.bincount(self.role, self.total_weights).tolist()

    @cached_property
    def effective_sizes(self) -> list[float]:
        """Kish's effective sample size of each role."""
        if self.sampling_weights is None:
            return list(self.sizes)
        squares = np.bincount(self.role, self.total_weights * self.sampling_weights)
        return (np.square(self.totals) / squares).round(9).tolist()  # whole, if they are equal

    def counts(self) -> ReplicateWeights:
        """Return the sample as observed: a batch of one."""
        counts = ReplicateWeights.observed(self.role, self.freq_weights, self.sampling_weights)
        if self.validation is None:
            return counts
        return replace(counts, validation=self.validation.total_weights[None])


@dataclass(frozen=True)
class ReplicateWeights:
    """A batch of samples over the same rows, each given by how often every row counts.

    The fit itself, frequency weights, folds and bootstrap replicates differ only in these numbers.
    So no rows are copied, and a whole batch of replicates is fitted by a few matrix products.
    An observation counts as much as its sampling weight, so the numbers need not be whole.
    """

    #: (rows,): as in `Sample`.
    role: Array
    #: (samples, rows): how many times each row counts.
    times: Array
    #: (samples, rows): how much of `times` is from copies of one observation, which are left out
    #: together with that observation.
    own: Array
    #: (samples, validation rows): how many times each validation row counts.
    validation: Array
    #: (samples, margins): the means of each resample of a reference sample.
    margins: Array | None = None

    @classmethod
    def observed(
        cls, role: Array, freq_weights: Array, sampling_weights: Array | None = None
    ) -> ReplicateWeights:
        """Return a batch of one, with no validation rows. The arguments are as in `Sample`."""
        if sampling_weights is None:
            return cls(role, freq_weights[None], np.ones_like(freq_weights[None]), np.empty((1, 0)))
        return cls(
            role, (freq_weights * sampling_weights)[None], sampling_weights[None], np.empty((1, 0))
        )

    def share(self, role: int) -> Array:
        """Return (samples, rows): the weights that make a sum over rows a mean within `role`."""
        return shares(self.times, self.role == role)

    def size(self, role: int) -> Array:
        """Return (samples,): the total count of the rows of `role`."""
        return self.times @ (self.role == role)

    def without(self, fold: Array) -> ReplicateWeights:
        """Return the batch without a `fold`, which has each row's share in it."""
        return replace(self, times=without_fold(self.times, fold, self.role))

    @cached_property
    def leaving(self) -> Array:
        """(samples, rows): the share of each row's count that is one observation."""
        return self.own / np.where(self.times > 0, self.times, 1)

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, which: Array | slice) -> ReplicateWeights:
        margins = None if self.margins is None else self.margins[which]
        return ReplicateWeights(
            self.role, self.times[which], self.own[which], self.validation[which], margins
        )


def without_fold(counts: Array, fold: Array, role: Array) -> Array:
    """Return `counts`, (samples, rows), less a fold's share of each row.

    A role that this would leave empty in some sample keeps all its rows there.
    """
    out = counts * fold
    rest = counts - out
    for number in np.unique(role):
        in_role = role == number
        emptied = rest @ in_role < _EMPTY
        rest += out * in_role * emptied[:, None]
    return rest


def subsample(sample: Sample, max_rows: int) -> tuple[Array, Array]:
    """Return at most `max_rows` rows of each role, in order, and how many each stands for."""
    if len(sample.role) <= max_rows:
        return np.arange(len(sample.role)), np.ones(len(sample.role))
    chosen = []
    stands_for = []
    for role in range(len(sample.sizes)):
        members = np.flatnonzero(sample.role == role)
        taken = members
        if len(members) > max_rows:
            # At random, since a fixed stride can fall in step with a pattern in the rows.
            taken = np.random.RandomState(0).randint(len(members), size=max_rows)
            taken = members[np.unique(taken)]
        chosen.append(taken)
        stands_for.append(len(members) / max(len(taken), 1))
    rows = np.sort(np.concatenate(chosen))
    return rows, np.array(stands_for)[sample.role[rows]]


def shares(counts: Array, among: Array | bool = True) -> Array:
    """Return each row's share of the rows `among`, and zero elsewhere. Rows are the last axis."""
    inside = counts * among
    return inside / inside.sum(axis=-1, keepdims=True)


def moments(x: Array, weights: Array) -> tuple[Array, Array]:
    """Return the weighted mean and standard deviation (divisor n) of each column."""
    share = shares(weights)
    mean = share @ x
    variance = np.zeros(x.shape[1])
    for first in range(0, len(x), _BLOCK):
        block = slice(first, first + _BLOCK)
        variance += share[block] @ (x[block] - mean) ** 2
    return mean, np.sqrt(variance)


#: Maps each role's number of observations and total sampling weight, both (roles,), to the totals
#: that the roles are to have, on any scale.
Balance: TypeAlias = Callable[[Array, Array], Array]


def as_given(sizes: Array, totals: Array) -> Array:
    """The `Balance` of one sample, whose sampling weights also estimate the roles' shares."""
    return totals


def by_size(sizes: Array, totals: Array) -> Array:
    """The `Balance` of separate samples, whose sampling weights count only within a role."""
    return sizes


def rescaled(given: Array, freq_weights: Array, role: Array, balance: Balance = by_size) -> Array:
    """Return `Sample.sampling_weights` from the `given` ones. All arrays are (rows,)."""
    relative = given / given.max()  # no sum overflows, and equal weights are exactly 1
    sizes = np.bincount(role, freq_weights)
    totals = np.bincount(role, freq_weights * relative)
    wanted = balance(sizes, totals)
    return relative * (wanted / totals * (sizes.sum() / wanted.sum()))[role]


def effective_size(total_weights: Array, freq_weights: Array) -> float:
    """Return Kish's effective sample size, from each row's total weight and frequency weight."""
    return float(total_weights.sum() ** 2 / (total_weights**2 / freq_weights).sum())
