"""The values that a row can have beside its inputs: a weight, a cluster, a probability."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._utils.limits import OBSERVATIONS, TooLarge
from .columns import numbers, refuse
from .sample import Array
from .tables import column

#: The least sampling weight, as a share of the largest, whose square does not underflow in a sum.
_LEAST_SHARE = 1e-100


def read_counts(weights: pd.Series | None, n: int) -> Array:
    """Return frequency weights; NaN where missing."""
    if weights is None:
        return np.ones(n)
    weights = numbers(weights)
    remedy = (
        "weights are frequencies: how many observations each row stands for. Give survey weights "
        "or inverse propensities as sampling_weights, without rounding them."
    )
    refuse(weights, (weights < 0) | (weights % 1 > 0), "which is not a whole number ≥ 0", remedy)
    if weights.clip(upper=2 * OBSERVATIONS).sum() > OBSERVATIONS:
        raise TooLarge(
            f"The weights add up to more than the limit of {OBSERVATIONS:.0e} observations; the "
            f"largest is {weights.max():.3g}. They are frequencies: how many observations each row "
            "stands for. Give true counts, or give survey weights as sampling_weights."
        )
    return weights.to_numpy()


def read_sampling_weights(values: pd.Series) -> pd.Series:
    """Return sampling weights; NaN where missing."""
    values = numbers(values)
    remedy = "A sampling weight is the inverse of a row's chance of being in the data."
    refuse(values, values < 0, "which is negative", remedy)
    faint = (values > 0) & (values < _LEAST_SHARE * values.max())
    remedy = "Look for a chance of nearly 0, or a code for missing values; to drop a row, give 0."
    refuse(values, faint, f"which is nothing beside the largest, {values.max():.3g}", remedy)
    return values


def read_chances(values: pd.Series, remedy: str) -> pd.Series:
    """Return probabilities; NaN where missing."""
    values = numbers(values)
    refuse(values, (values < 0) | (values > 1), "outside the range [0, 1]", remedy)
    return values


def named_in(data: pd.DataFrame, argument: Any) -> pd.Series | None:
    """Return a second frame's column for an argument that names one, if it has it."""
    named = isinstance(argument, str) and argument in data.columns.map(str)
    return column(data, argument) if named else None


def reserved(name: str) -> str:
    """Return the column that holds the values of `name` where the user has named none."""
    return f"({name})"


def own_values(data: pd.DataFrame, name: str, argument: Any) -> pd.Series | None:
    """Return `named_in`; or, if the argument `name` gave values, the frame's `reserved` column."""
    gave_values = argument is not None and not isinstance(argument, str)
    return named_in(data, reserved(name) if gave_values else argument)
