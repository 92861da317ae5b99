"""Run one expression of a formula, such as ``log(x)`` or ``C(g, Sum)``, on some rows."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
import patsy.builtins

from .._core.options import listing
from .._core.record import Record
from .._core.sample import Array
from .names import TRANSFORMS
from .terms import Terms, explained
from .transforms import AuthorsTransform, Learning, Transform

#: What C() returns: the values, as its `data`, together with their contrast.
_DECLARED = type(patsy.builtins.C([]))


@dataclass(frozen=True)
class Expression:
    """An expression, and what it learnt from the training rows."""

    code: str
    #: One for each call of a function that learns, in the order in which they are run.
    transforms: tuple[Transform, ...]
    #: Its levels if it is categorical, and otherwise its number of columns.
    levels: tuple[Any, ...] | None
    width: int

    def evaluate(self, terms: Terms, columns: Mapping[str, pd.Series]) -> Any:
        """Return the expression's raw value for `columns`, which go by their aliases."""
        pending = list(self.transforms)
        # Calls that depend on the rows, as within groups, cannot be matched to what was learnt.
        unmatched = ValueError("its functions are not called as often as they were at the fit")

        def apply_next(learn: Any, /, *args: Any, **kwargs: Any) -> Any:
            if not pending:
                raise unmatched
            return pending.pop(0).apply(*args, **kwargs)

        value = _run(terms, self.code, columns, apply_next)
        if pending:
            with explained(terms.formula, self.code):
                raise unmatched
        return value.data if isinstance(value, _DECLARED) else value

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
        """Return None if a file cannot hold what it learnt."""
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
        numbers = {_level_key(level): j for j, level in enumerate(self.levels)}
        codes, distinct = pd.factorize(pd.Series(value), use_na_sentinel=False)
        unknown = [level for level in distinct if _level_key(level) not in numbers]
        if unknown:
            raise ValueError(
                f"it gives {listing(unknown[:1])}, but its levels are {listing(self.levels)}"
            )
        return np.array([numbers[_level_key(level)] for level in distinct])[codes]


def learn(
    terms: Terms, code: str, columns: Mapping[str, pd.Series]
) -> tuple[Any, tuple[Transform, ...]]:
    """Return an expression's value on the training rows, and what its functions learnt there."""
    learnt = []

    def learn_and_apply(learn: Callable[..., Transform], /, *args: Any, **kwargs: Any) -> Any:
        learnt.append(learn(*args, **kwargs))
        return learnt[-1].apply(*args, **kwargs)

    return _run(terms, code, columns, learn_and_apply), tuple(learnt)


def _run(
    terms: Terms, code: str, columns: Mapping[str, pd.Series], call: Callable[..., Any]
) -> Any:
    """Run `code`. Each call of a function that learns goes to `call`, with the way to learn."""
    if terms.formula.is_column(code):
        return columns[code]
    names = dict(terms.namespace)
    for name, value in terms.namespace.items():
        if isinstance(value, Learning):
            names[name] = partial(call, value.transform.learn)
        elif hasattr(value, "__patsy_stateful_transform__"):
            kind = value.__patsy_stateful_transform__
            names[name] = partial(call, partial(AuthorsTransform.learn, kind))
    used = {alias: columns[alias] for alias in terms.formula.used(code).values()}
    with explained(terms.formula, code):
        return eval(code, names | used)


def _level_key(level: Any) -> Any:
    """Return one key for all missing values, which are not equal even to themselves."""
    return None if pd.api.types.is_scalar(level) and pd.isna(level) else level
