"""An order of the rows that depends on their values alone, and systematic samples along it.

Folds and subsamples follow this order, so that rearranging the data does not change them.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from .._frame.sample import Array, moments, shares
from .fingerprints import as_numbers

#: A column whose standard deviation is under this share of its size is constant.
_ROUNDING = 1e-12
#: Columns whose third moments agree to this many decimals keep their order.
_DECIMALS = 9


def order_key(x: Any, weights: Array) -> Array:
    """Return (rows,): a number to sort the rows by, which is equal only for equal rows.

    It is a fixed random combination of the standardised columns, taken in `column_order`.
    """
    z = _standardised(as_numbers(x), weights)
    direction = np.empty(z.shape[1])
    # The stream of `RandomState`, unlike that of `default_rng`, is the same in every NumPy.
    direction[_order_by_skewness(z, weights)] = np.random.RandomState(0).standard_normal(z.shape[1])
    z *= direction
    return z.sum(axis=1)  # unlike a matrix product, this keeps equal rows tied


def column_order(x: Array, weights: Array) -> Array:
    """Return an order of the columns that depends on neither their positions nor their units."""
    return _order_by_skewness(_standardised(x, weights), weights)


def systematic_sample(x: Array, weights: Array, size: int) -> Array:
    """Return the indices of a systematic sample of up to `size` observations along `order_key`.

    `weights` is each row's count: a row of count 0 is never taken, and a heavy row may repeat.
    """
    rows = np.flatnonzero(weights)
    order = rows[np.argsort(order_key(x if len(rows) == len(x) else x[rows], weights[rows]))]
    cumulative = np.cumsum(weights[order])
    total = cumulative[-1]
    size = min(size, round(total))
    midpoints = (np.arange(size) + 0.5) * total / size
    return order[np.searchsorted(cumulative, midpoints)]


def weighted_subsample(
    x: Array, freq_weights: Array, sampling_weights: Array | None, size: int
) -> Array:
    """Return the indices of a systematic sample, drawn in proportion to the sampling weights.

    No observation is taken twice, so there may be fewer than `size`. In a small sample, only the
    observations with the smallest weights are left out.
    """
    if sampling_weights is None:
        return systematic_sample(x, freq_weights, size)
    total_weights = freq_weights * sampling_weights
    drawn = systematic_sample(x, total_weights * (size / total_weights.sum()), size)
    rows, first, counts = np.unique(drawn, return_index=True, return_counts=True)
    order = np.argsort(first)
    return np.repeat(rows[order], np.minimum(counts, freq_weights[rows]).astype(int)[order])


def _standardised(x: Array, weights: Array) -> Array:
    centre, std = moments(x, weights)
    z = np.subtract(x, centre, order="C")
    z /= np.where(std > _ROUNDING * np.abs(centre), std, np.inf)
    return z


def _order_by_skewness(z: Array, weights: Array) -> Array:
    """Sort standardised columns by third moments, which tie only if two are exchangeable."""
    share = shares(weights)
    skewness = np.einsum("i,ij,ij,ij->j", share, z, z, z)
    with_others = np.einsum("i,ij,ij->j", share * z.mean(axis=1), z, z) if z.size else skewness
    return np.argsort((skewness + with_others).round(_DECIMALS), kind="stable")
