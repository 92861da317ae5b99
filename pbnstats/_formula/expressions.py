"""Fit and evaluate the expressions of a formula, such as ``log(x)`` or ``C(g, Sum)``."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from .._frame.columns import checked_level_numbers, level_numbers
from .._frame.sample import Array
from .._frame.variables import Variable, as_columns
from .._io.record import Record
from .._utils.options import quoted_list
from .evaluation import explaining_errors, incomplete_rows, run
from .factors import has_c_wrapper, unwrapped
from .missing import can_be_missing, missing_rows
from .names import TRANSFORMS
from .operators import is_factor, is_logical
from .terms import Terms
from .transforms import Transform, TransformFunction, UserTransform


@dataclass(frozen=True)
class Expression:
    """One expression of a formula, with its fitted transforms and the shape of its value."""

    code: str
    #: One for each call of a stateful transform, in the order of evaluation.
    transforms: tuple[Transform, ...]
    #: The levels of a categorical expression, and the number of columns of a numeric one.
    levels: tuple[Any, ...] | None
    width: int

    def evaluate(self, terms: Terms, columns: Mapping[str, pd.Series]) -> Any:
        """Return the expression's value before contrast coding. `columns` are keyed by alias."""
        return unwrapped(evaluate_fitted(terms, self.code, columns, self.transforms))

    def missing_rows(self, terms: Terms, columns: Mapping[str, pd.Series]) -> Array:
        """Return a mask of the rows where the expression is missing, or raise `UnseenLevel`."""
        value = self.evaluate(terms, columns)
        if self.levels is None:
            return undefined_rows(terms, self.code, columns, value)
        with explaining_errors(terms.formula, self.code):
            return checked_level_numbers(pd.Series(value), self.levels) < 0

    def as_array(self, value: Any, n_rows: int) -> Array:
        """Return a value as (rows, width) numbers or, if categorical, (rows,) level numbers."""
        if np.shape(value)[:1] != (n_rows,):
            raise ValueError("it must give a value for each row")
        if self.levels is not None:
            return self._level_numbers(value)
        numbers = np.asarray(value).reshape(n_rows, -1)
        if numbers.dtype.kind not in "iuf":
            raise ValueError("it must give real numbers")
        if numbers.shape[1] != self.width:
            raise ValueError(
                f"it gives {numbers.shape[1]} columns, but gave {self.width} at the fit"
            )
        return numbers

    def record(self) -> Record | None:
        """Return the record to save, or None if one of the transforms cannot be saved."""
        transforms = [transform.record() for transform in self.transforms]
        if None in transforms:
            return None
        return Record("expression", transforms=transforms, levels=self.levels, width=self.width)

    @classmethod
    def from_record(cls, record: Record, code: str) -> Self:
        transforms = tuple(
            each.chosen(TRANSFORMS, "formula function").from_record(each)
            for each in record.items("transforms", Record)
        )
        return cls(code, transforms, record.optional(record.items, "levels"), record.whole("width"))

    def _level_numbers(self, value: Any) -> Array:
        assert self.levels is not None
        value = pd.Series(value)
        numbers, _ = level_numbers(value, self.levels)
        if (numbers < 0).any():
            unknown = quoted_list(value[numbers < 0][:1])
            raise ValueError(f"it gives {unknown}, but its levels are {quoted_list(self.levels)}")
        return numbers


def by_alias(terms: Terms, variables: Sequence[Variable], inputs: Array) -> dict[str, pd.Series]:
    """Return the (rows, variables) array `inputs` as pandas columns, keyed by alias."""
    return {terms.aliases[name]: values for name, values in as_columns(variables, inputs).items()}


def fit(
    terms: Terms, code: str, columns: Mapping[str, pd.Series]
) -> tuple[Any, tuple[Transform, ...]]:
    """Return an expression's value on the training rows, and the transforms fitted there."""
    fitted = []

    def fit_and_apply(fit_transform: Callable[..., Transform], /, *args: Any, **kwargs: Any) -> Any:
        fitted.append(fit_transform(*args, **kwargs))
        return fitted[-1].apply(*args, **kwargs)

    return _run(terms, code, columns, fit_and_apply), tuple(fitted)


def evaluate_fitted(
    terms: Terms, code: str, columns: Mapping[str, pd.Series], transforms: Sequence[Transform]
) -> Any:
    """Return an expression's value, using `transforms` that are already fitted."""
    pending = list(transforms)
    # If the number of calls depends on the rows, as in a groupby, they cannot be matched up.
    unmatched = ValueError("its functions are not called as often as they were at the fit")

    def apply_next(fit_transform: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not pending:
            raise unmatched
        return pending.pop(0).apply(*args, **kwargs)

    value = _run(terms, code, columns, apply_next)
    if pending:
        with explaining_errors(terms.formula, code):
            raise unmatched
    return value


def undefined_rows(terms: Terms, code: str, columns: Mapping[str, pd.Series], value: Any) -> Array:
    """Return a mask of the rows to drop because the expression's `value` is missing.

    A NaN computed from complete inputs, such as log(-1), is left out: it is an error later.
    """
    incomplete = incomplete_rows(terms.formula, code, columns)
    missing = missing_rows(value, len(incomplete))
    if not missing.any() or has_c_wrapper(value) or can_be_missing(code):
        return missing
    is_numeric = (
        not is_factor(value) and not is_logical(value) and np.asarray(value).dtype != object
    )
    return missing & incomplete if is_numeric else missing


def _run(
    terms: Terms, code: str, columns: Mapping[str, pd.Series], call: Callable[..., Any]
) -> Any:
    """Evaluate `code`, passing each stateful transform's fit method and arguments to `call`."""
    if terms.formula.is_column(code):
        return columns[code]
    names = dict(terms.namespace)
    for name, value in names.items():
        if isinstance(value, TransformFunction):
            names[name] = partial(call, value.transform.fit)
            names[name].__name__ = value.__name__
        elif hasattr(value, "__patsy_stateful_transform__"):
            transform_class = value.__patsy_stateful_transform__
            names[name] = partial(call, partial(UserTransform.fit, transform_class))
    return run(terms.formula, code, names, columns)
