"""R's rules for missing values in the expressions of a formula.

Usually a row is dropped if any column of an expression is missing. An expression that handles
missing values, as with ``is.na`` or ``fillna``, is given such a row, which is dropped only if the
result is missing. `CallGuard` then enforces R's rule that missing values propagate; plain Python
would take ``nan > 0`` as false.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._frame.sample import Array
from . import tokens
from .factors import has_c_wrapper, rewrapped, unwrapped
from .functions import ifelse
from .operators import is_factor, is_logical, number
from .rewriting import ALIAS

_MISSING_TESTS = ("is.na", "isna", "isnull", "notna", "notnull", "isnan")
#: The functions and arguments whose purpose is missing values.
_MISSING_HANDLERS = {
    *(*_MISSING_TESTS, "is.finite", "isfinite", "addNA", "na.rm", "fillna", "combine_first"),
    *("nan_to_num", "fmax", "fmin", "nansum", "nanmean", "nanmax", "nanmin"),
}
#: With any of these tokens, an expression can have a value where one of its columns is missing.
_ACCEPTS_MISSING = {*_MISSING_HANDLERS, "ifelse", "where", "%in%", "&", "|"}
#: With any of these tokens, a numeric expression may be NaN on purpose. Other NaNs are errors.
_PRODUCES_MISSING = {"NA", "nan", "cut", "factor", "ordered", "where", "mask", "map"}
#: The ``__name__`` of each function that propagates missing values itself, and so gets all rows.
_CALLED_ON_ALL_ROWS = {
    *_MISSING_HANDLERS,
    *("is_na", "is_finite", "ifelse", "where", "mask", "groupby", "xor", "pmax", "pmin"),
    *("I", "C", "c", "cbind", "factor", "ordered", "relevel", "interaction", "quantile"),
    *("array", "column_stack", "stack", "vstack", "concat"),
}
_TEST_PATTERN = "|".join(map(re.escape, _MISSING_TESTS))
#: Matches a test of whether a column is missing, such as ``is.na(x)`` or ``x.isna()``.
MISSING_TEST = re.compile(
    rf"\b(?:{_TEST_PATTERN})\({ALIAS.pattern}\)|{ALIAS.pattern}\.(?:{_TEST_PATTERN})\(\)"
)
#: Matches a column whose missing values an accessor can hide, as ``g.str.startswith("a")`` does.
_ACCESSOR_COLUMN = re.compile(rf"{ALIAS.pattern}(?=\.(?:str|cat|dt)\.)")


def required_columns(code: str, namespace: Mapping[str, Any]) -> str:
    """Return code that holds the aliases of the columns that must not be missing for `code`."""
    words = tokens.words(code)
    if words & _ACCEPTS_MISSING or any(_handles_missing(namespace.get(word)) for word in words):
        return " ".join(found[0] for found in _ACCESSOR_COLUMN.finditer(code))
    return code


def can_be_missing(code: str) -> bool:
    """Return whether a numeric expression may be NaN on purpose where its columns are complete."""
    return bool(tokens.words(code) & _PRODUCES_MISSING)


def missing_rows(value: Any, n_rows: int) -> Array:
    """Return a mask of the rows in which an expression's `value` is missing."""
    values = unwrapped(value)
    if np.shape(values)[:1] != (n_rows,):
        return np.zeros(n_rows, dtype=bool)
    missing = np.asarray(pd.isna(values))
    return np.asarray(missing.any(axis=tuple(range(1, missing.ndim))))


class CallGuard:
    """Wraps each function call in an expression, so that missing values propagate as in R.

    A function that does not handle missing values is called on the complete rows only, and its
    result is missing elsewhere. `incomplete` masks the rows in which an input column is missing.
    """

    def __init__(self, incomplete: Array) -> None:
        self._incomplete = incomplete
        self._any_incomplete = bool(incomplete.any())
        self._index = pd.RangeIndex(len(incomplete))

    def __call__(self, function: Any) -> Callable[..., Any]:
        return functools.partial(self._call, function)

    def _call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        name = getattr(function, "__name__", "")
        owner = getattr(function, "__self__", None)
        columns = list(self._columns([owner, *args, *kwargs.values()]))
        missing = np.zeros(len(self._incomplete) if columns else 0, dtype=bool)
        for column in columns:
            if self._any_incomplete or is_logical(column):
                relevant = self._incomplete | is_logical(column)
                missing |= missing_rows(column, len(missing)) & relevant
        if isinstance(function, np.ufunc):
            function = functools.partial(_elementwise, function)
        elif function is np.where and len(args) == 3 and missing.any():
            function = ifelse
        elif name == "fillna" and (is_factor(owner) or is_logical(owner)):
            function = functools.partial(_filled, owner)

        if not missing.any() or name in _CALLED_ON_ALL_ROWS or _handles_missing(function):
            value = function(*args, **kwargs)
            # A later call can tell per-row values from constants only if they are a Series.
            is_per_row = isinstance(value, np.ndarray) and value.shape == missing.shape
            return pd.Series(value) if is_per_row and self._any_incomplete else value
        kept = ~missing
        if self._is_column(owner):
            function = getattr(self._subset(owner, kept), name)
        kept_kwargs = {key: self._subset(value, kept) for key, value in kwargs.items()}
        return self._reindexed(function(*self._subset(args, kept), **kept_kwargs), kept)

    def _is_column(self, value: Any) -> bool:
        if isinstance(value, pd.Series | pd.DataFrame):
            return bool(value.index.equals(self._index))
        return isinstance(value, np.ndarray) and value.ndim == 2 and len(value) == len(self._index)

    def _columns(self, values: Any) -> Iterator[Any]:
        for value in values:
            if isinstance(value, list | tuple):
                yield from self._columns(value)
            elif self._is_column(value):
                yield value

    def _subset(self, value: Any, kept: Array) -> Any:
        if type(value) in (list, tuple):
            return type(value)(self._subset(each, kept) for each in value)
        if not self._is_column(value):
            return value
        return value[kept].astype(bool) if is_logical(value) else value[kept]

    def _reindexed(self, value: Any, kept: Array) -> Any:
        """Expand a value computed on the rows `kept` to all rows, with the others missing."""
        if has_c_wrapper(value):
            return rewrapped(value, self._reindexed(unwrapped(value), kept))
        if np.shape(value)[:1] != (kept.sum(),):
            return value
        rows = pd.DataFrame(value) if np.ndim(value) == 2 else pd.Series(value)
        rows = rows.astype("boolean") if is_logical(rows) else rows
        rows = rows.set_axis(np.flatnonzero(kept)).reindex(self._index)
        return rows.to_numpy() if isinstance(value, np.ndarray) and value.ndim == 2 else rows


def _handles_missing(function: Any) -> bool:
    """Return whether `function` is user-defined and its code uses one of `_MISSING_HANDLERS`."""
    code = getattr(function, "__code__", None)
    package = str(getattr(function, "__module__", "")).partition(".")[0]
    by_user = code is not None and package not in ("pbnstats", "pandas", "numpy", "patsy", "scipy")
    return by_user and not _MISSING_HANDLERS.isdisjoint(code.co_names)  # type: ignore[union-attr]


def _elementwise(function: np.ufunc, /, *args: Any, **kwargs: Any) -> Any:
    """Call a ufunc as R would. NumPy would take an extra argument as an output to overwrite."""
    if not any(types.startswith("?") for types in function.types):
        args = tuple(map(number, args))  # or else logical values would give float16
    if function is np.log and len(args) + ("base" in kwargs) == 2:
        base = kwargs.pop("base", args[-1])
        exact = {2: np.log2, 10: np.log10}.get(base) if np.ndim(base) == 0 else None
        return exact(args[0], **kwargs) if exact else np.log(args[0], **kwargs) / np.log(base)
    if len(args) > function.nin:
        raise TypeError(
            f"{function.__name__}() takes {function.nin} of these {len(args)} arguments"
        )
    return function(*args, **kwargs)


def _filled(values: pd.Series, value: Any) -> pd.Series:
    """fillna() for a factor or a logical column, to which pandas refuses to add a level."""
    objects = np.where(values.isna(), np.asarray(value, object), values.to_numpy(object))
    if is_logical(values) and np.isscalar(value) and value in (0, 1):
        return pd.Series(objects.astype(bool), values.index)
    filled = pd.Series(objects, values.index, object).astype("category")
    if not is_factor(values):
        return filled
    levels = values.cat.categories
    if levels.is_monotonic_increasing and not values.cat.ordered:  # as text is sorted
        return filled
    added = filled.cat.categories.difference(levels, sort=False)
    return filled.cat.set_categories([*levels, *added], values.cat.ordered)
