"""R's common stateless functions. Their arguments have R's names, with _ in place of a dot."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from .._frame.columns import spelling
from .operators import (
    Vector,
    apply_logical,
    arithmetic_sequence,
    as_numpy_bool,
    is_factor,
    is_logical,
    logical,
    number,
)


def c(*values: Any) -> Vector:
    return Vector(
        each for value in values for each in (value if isinstance(value, Vector) else [value])
    )


def seq(from_: float, to: float, by: float | None = None, length_out: int | None = None) -> Vector:
    if length_out is None:
        return arithmetic_sequence(from_, to, by or (1 if to >= from_ else -1))
    if by is not None:
        raise ValueError("give by or length.out, not both")
    return Vector(np.linspace(from_, to, len(arithmetic_sequence(1, length_out, 1))).tolist())


def ifelse(test: Any, yes: Any, no: Any) -> Any:
    """R's ifelse(): the result is missing where `test` is missing."""
    test = logical(test)
    if np.ndim(test) == 0 or not any(np.any(pd.isna(each)) for each in (test, yes, no)):
        return np.where(test, as_numpy_bool(yes), as_numpy_bool(no))
    test = pd.Series(test)
    chosen = test.to_numpy(dtype=bool, na_value=False)
    if all(types.is_numeric_dtype(np.asarray(number(each))) for each in (yes, no)):
        values = pd.Series(np.where(chosen, number(yes), number(no)), test.index, float)
        values = values.mask(test.isna())
        return logical(values) if is_logical(yes) and is_logical(no) else values
    values = np.where(chosen, np.asarray(yes, object), np.asarray(no, object))
    return pd.Series(values, test.index, object).mask(test.isna())


def is_na(x: Any) -> Any:
    return pd.isna(x)


def is_finite(x: Any) -> Any:
    return np.isfinite(number(x))


def as_numeric(x: Any) -> Any:
    """R's as.numeric(): a factor gives its level numbers, from 1."""
    if is_factor(x):
        return pd.Series(x).cat.codes.astype(float).replace(-1, np.nan) + 1
    return pd.to_numeric(number(x), errors="coerce") * 1.0


def as_integer(x: Any) -> Any:
    return np.trunc(as_numeric(x)) + 0.0


def as_character(x: Any) -> pd.Series:
    """R's as.character(): each value as R prints it."""
    x = pd.Series(x)
    codes, distinct = pd.factorize(x)
    return pd.Series(np.array([*map(spelling, distinct), None], object)[codes], x.index, object)


def xor(x: Any, y: Any) -> Any:
    return apply_logical(operator.xor, logical(x), logical(y))


def pmax(*columns: Any, na_rm: bool = False) -> Any:
    return functools.reduce(np.fmax if na_rm else np.maximum, map(number, columns))


def pmin(*columns: Any, na_rm: bool = False) -> Any:
    return functools.reduce(np.fmin if na_rm else np.minimum, map(number, columns))


def rounded(x: Any, digits: int | None = None, *, ndigits: int | None = None) -> Any:
    """round(), which accepts R's `digits` and Python's `ndigits`."""
    digits = ndigits if digits is None else digits
    return np.round(number(x), digits or 0) if np.ndim(x) else round(x, digits)


def cbind(*counts: Any) -> list[Any]:
    """R's cbind(), for a response of two counts only."""
    if len(counts) != 2:
        raise ValueError(
            "cbind() takes two counts: the number of positives, and then the number of other "
            "observations"
        )
    return list(counts)


def _scipy_special(name: str) -> Callable[[Any], Any]:
    def function(x: Any) -> Any:
        from scipy import special

        return getattr(special, name)(number(x))

    return function


#: The functions, keyed by their names in R.
FUNCTIONS: dict[str, Any] = {
    **{each.__name__: each for each in (c, seq, ifelse, xor, pmax, pmin, cbind)},
    "is.na": is_na,
    "is.finite": is_finite,
    "as.numeric": as_numeric,
    "as.double": as_numeric,
    "as.integer": as_integer,
    "as.logical": logical,
    "as.character": as_character,
    "round": rounded,
    "ceiling": np.ceil,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "asinh": np.arcsinh,
    "atanh": np.arctanh,
    "plogis": _scipy_special("expit"),
    "qlogis": _scipy_special("logit"),
    "pnorm": _scipy_special("ndtr"),
    "qnorm": _scipy_special("ndtri"),
}
