"""R's operators. Logical values count as 0 and 1 in arithmetic, and missing values propagate.

A logical column has NumPy's bool dtype, or pandas' "boolean" if it has missing values.
"""

from __future__ import annotations

import functools
import numbers
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from .._frame.columns import spelling

_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
#: The maximum length of a range or a seq().
_MAX_SEQUENCE_LENGTH = 10**6


class Vector(list):
    """The result of c(): a list on which arithmetic is element-wise."""


def is_logical(values: Any) -> bool:
    """Return whether `values` is a boolean, or a column of booleans that is not a factor."""
    if isinstance(values, pd.Series) and values.dtype == object:
        return bool(types.infer_dtype(values) == "boolean")
    return isinstance(values, bool) or (not is_factor(values) and types.is_bool_dtype(values))


def is_factor(values: Any) -> bool:
    """Return whether `values` has pandas' categorical dtype."""
    return isinstance(getattr(values, "dtype", None), pd.CategoricalDtype)


def number(values: Any) -> Any:
    """Convert an operand for arithmetic: logical columns become 0 and 1, a `Vector` an array."""
    if isinstance(values, Vector):
        return np.array(values)
    if isinstance(values, bool) or not hasattr(values, "dtype") or not is_logical(values):
        return values
    return values.astype("Float64").astype(float) if np.any(pd.isna(values)) else values.astype(int)


def logical(values: Any) -> Any:
    """Convert an operand to logical values, as in R's as.logical(). Non-zero numbers are true."""
    if np.ndim(values) == 0:
        return pd.NA if pd.isna(values) else np.bool_(values)
    if not is_logical(values) and not types.is_numeric_dtype(values):
        raise TypeError('text and factors are neither true nor false; compare them, as in g == "a"')
    return unknown_where(pd.isna(values), number(values) != 0)


def as_numpy_bool(values: Any) -> Any:
    """Convert a complete logical column to NumPy's bool. Other values are left as they are."""
    return logical(values) if isinstance(values, pd.Series) and is_logical(values) else values


def unknown_where(missing: Any, truths: Any) -> Any:
    """Return the logical values `truths`, with NA in the rows that are `missing`."""
    if np.ndim(truths) != 1:
        return truths
    if not np.any(missing):
        return truths.astype(bool) if truths.dtype != bool else truths
    return pd.Series(truths).astype("boolean").mask(np.broadcast_to(missing, len(truths)))


def compare(left: Any, symbol: str, right: Any) -> Any:
    """Apply the comparison operator `symbol`. The result is missing where either side is."""
    left, right = (number(side) if isinstance(side, Vector) else side for side in (left, right))
    if symbol in ("==", "!=") and np.ndim(left) < np.ndim(right):
        left, right = right, left
    if symbol in ("==", "!=") and isinstance(left, pd.Series) and _differ_in_kind(left, right):
        equal = is_in(left, [right])
        truths = equal if symbol == "==" else ~equal
    elif symbol in ("==", "!=") and is_factor(left) and is_factor(right):
        truths = _COMPARISONS[symbol](left.astype(object), right.astype(object))
    else:
        truths = _COMPARISONS[symbol](left, right)
    if np.ndim(truths) != 1:
        return truths
    return unknown_where(np.asarray(pd.isna(left)) | np.asarray(pd.isna(right)), truths)


def is_in(values: Any, table: Any) -> Any:
    """R's %in%: 2 is in c("2"), and a missing value matches only a missing value in `table`."""
    table = list(table) if types.is_list_like(table) else [table]
    if np.ndim(values) == 0:
        return is_in(pd.Series([values]), table).iloc[0]
    values = pd.Series(values)
    if types.is_numeric_dtype(values) and all(isinstance(each, numbers.Real) for each in table):
        return number(values).isin([float(each) for each in table])
    wanted = set(map(spelling, table))
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    matches = np.array([spelling(each) in wanted for each in distinct], dtype=bool)
    return pd.Series(matches[codes], values.index)


def negated(values: Any) -> Any:
    return ~logical(values)


def apply_logical(connective: Callable[[Any, Any], Any], *operands: Any) -> Any:
    """Apply &, | or xor by R's logic; or bitwise, between an integer column and a Python int."""

    def pair(left: Any, right: Any) -> Any:
        is_mask = type(left) is int or type(right) is int
        if is_mask and all(types.is_integer_dtype(np.asarray(side)) for side in (left, right)):
            return connective(left, right)
        if isinstance(left, set | frozenset | dict):
            return connective(left, right)
        left, right = logical(left), logical(right)
        if left is pd.NA or right is pd.NA:
            left, right = (
                s if s is pd.NA else pd.Series(s, dtype="boolean") for s in (left, right)
            )
        truths = connective(left, right)
        return unknown_where(pd.isna(truths), truths)

    return functools.reduce(pair, operands)


def arithmetic_sequence(start: float, stop: float, by: float) -> Vector:
    """Return the values from `start` in steps of `by`, up to and including `stop`."""
    count = np.floor((stop - start) / by + 1e-10) + 1
    if not 1 <= count <= _MAX_SEQUENCE_LENGTH:
        raise ValueError(f"a sequence must have from 1 to {_MAX_SEQUENCE_LENGTH:,} values")
    values = start + by * np.arange(int(count))
    return Vector((np.minimum if by > 0 else np.maximum)(values, stop).tolist())


def _range(start: Any, stop: Any) -> Vector:
    if np.ndim(start) or np.ndim(stop):
        raise ValueError("inside a function, : gives a range such as 1:3; multiply columns with *")
    return arithmetic_sequence(start, stop, 1 if stop >= start else -1)


def _differ_in_kind(values: pd.Series, other: Any) -> bool:
    """Return whether a column and a scalar must be compared as text, as R would coerce them."""
    if is_factor(values):
        return isinstance(other, str | numbers.Real)
    return isinstance(other, str) and types.is_numeric_dtype(values)


#: The operators, keyed by the names that `translation` puts in the code.
OPERATORS: dict[str, Any] = {
    "_or_": functools.partial(apply_logical, operator.or_),
    "_and_": functools.partial(apply_logical, operator.and_),
    "_not_": negated,
    "_compare_": compare,
    "_in_": is_in,
    "_range_": _range,
    "_number_": number,
}
