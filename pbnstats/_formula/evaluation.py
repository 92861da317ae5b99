"""Evaluate one expression of a formula, and turn its exceptions into readable errors."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Mapping
from types import CodeType
from typing import Any

import numpy as np
import pandas as pd

from .._frame.columns import UnseenLevel
from .._frame.sample import Array
from .._utils.limits import TooLarge
from .factors import rewrapped, unwrapped
from .missing import CallGuard
from .operators import OPERATORS, as_numpy_bool
from .rewriting import Formula
from .translation import GUARD, translate


def run(
    formula: Formula, code: str, names: Mapping[str, Any], columns: Mapping[str, pd.Series]
) -> Any:
    """Return the value of the expression `code`. `columns` are keyed by alias, indexed from 0."""
    used = {alias: columns[alias] for alias in formula.used(code).values()}
    with explaining_errors(formula, code):
        guard = CallGuard(incomplete_rows(formula, code, columns))
        # A function that changes its argument must not change the column for other terms.
        copies = {alias: values.copy() for alias, values in used.items()}
        compiled = _compiled(formula.source(code))
        return _for_patsy(eval(compiled, {**names, **copies, **OPERATORS, GUARD: guard}))


def incomplete_rows(formula: Formula, code: str, columns: Mapping[str, pd.Series]) -> Array:
    """Return a mask of the rows in which any column of the expression `code` is missing."""
    return np.any([columns[alias].isna() for alias in formula.used(code).values()], axis=0)


@contextlib.contextmanager
def explaining_errors(formula: Formula, code: str | None = None) -> Iterator[None]:
    """Re-raise an exception with the formula, any expression `code`, and real column names."""
    try:
        with np.errstate(all="ignore"):
            yield
    except (MemoryError, TooLarge):
        raise
    except UnseenLevel as error:
        raise UnseenLevel(
            f"The term {formula.show(code or '')!r} has a level that the fit has not seen: "
            f"{error}. Recode or drop such rows.",
            error.rows,
        ) from None
    except Exception as error:  # a formula runs the user's code, which may raise anything
        origin = getattr(error, "origin", None)  # patsy's errors carry their position
        if code is not None:
            cause = getattr(error, "message", f"{type(error).__name__}: {error}")
        else:
            code = origin.relevant_code() if origin else None
            cause = getattr(error, "message", error)
        location = f" at {formula.show(code)!r}" if code else ""
        raise ValueError(
            f"Cannot evaluate the formula {formula.text!r}{location}: "
            f"{formula.show(str(cause)).rstrip('.')}. Check its syntax, and that each function "
            "suits its column's type."
        ) from None


@functools.lru_cache(maxsize=1024)
def _compiled(code: str) -> CodeType:
    return compile(translate(code), "<formula>", "eval")


def _for_patsy(value: Any) -> Any:
    """Convert complete nullable booleans to NumPy's, since patsy cannot code pandas' dtype."""
    return rewrapped(value, as_numpy_bool(unwrapped(value)))
