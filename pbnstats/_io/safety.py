"""Check a saved formula against an allowlist of syntax and functions before it is evaluated.

The check is made once, on loading. It also covers every later refit, which evaluates the same
expressions with the same names: see `_formula.rewriting`.
"""

from __future__ import annotations

import ast
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._formula.names import PROVIDED, syntax_nodes
from .._formula.operators import OPERATORS
from .._formula.terms import Terms
from .codec import is_savable
from .record import Record

_SAFE_FUNCTIONS = {*PROVIDED, *OPERATORS, "abs", "pow", "min", "max"} - {"Q", "np", "pd"}
_SAFE_NUMPY = {"pi", "e", "inf", "nan", "where", "clip", "round", "digitize", "nan_to_num"}
_SAFE_NUMPY |= {name for name, value in vars(np).items() if isinstance(value, np.ufunc)}
_MISSING_TESTS = {"isna", "isnull", "notna", "notnull"}
_SAFE_PANDAS = {"cut", *_MISSING_TESTS}
_SAFE_METHODS = {"isin", "between", "clip", "abs", "round", "fillna", *_MISSING_TESTS}
_SAFE_SYNTAX = (
    *(ast.Expression, ast.BinOp, ast.UnaryOp, ast.Compare, ast.List, ast.Tuple, ast.keyword),
    *(ast.operator, ast.unaryop, ast.cmpop, ast.Load),
)


class UnsafeFormula(ValueError):
    """Raised when a saved formula is outside the allowlist. `remedy` says how to trust the file."""

    def __init__(self, part: str, remedy: str = "call load(path, trusted=True)") -> None:
        super().__init__(part, remedy)
        self.part = part
        self.remedy = remedy

    def __str__(self) -> str:
        return (
            f"The file's formula has {self.part!r}, which is not known to be safe to run. If you "
            f"trust its source, {self.remedy}."
        )


def encode_user_value(value: Any) -> Any:
    """Return the saved form of a user-defined function or constant in a formula."""
    if value is np:
        return Record("numpy", name="")
    name = getattr(value, "__name__", None)
    if isinstance(name, str) and name in _SAFE_NUMPY and getattr(np, name) is value:
        return Record("numpy", name=name)
    return value if is_savable(value) else unsaved(value)


def unsaved(value: Any) -> Record:
    """Return a placeholder record for a value that is not saved, with only its type's name."""
    return Record("unsaved", kind=type(value).__name__)


def is_unsaved(value: Any) -> bool:
    """Return whether `value` is a placeholder that `unsaved` made."""
    return isinstance(value, Record) and value.kind == "unsaved"


def decode_user_values(
    saved: Mapping[str, Any], caller: Mapping[str, Any] | None
) -> dict[str, Any]:
    """Invert `encode_user_value` for each name. Unsaved values come from `caller`, if trusted."""
    names = {}
    for name, value in saved.items():
        if is_unsaved(value):
            kind = value.text("kind")
            if caller is None or name not in caller:
                raise ValueError(
                    f"The formula uses your own {kind} {name!r}, which a file cannot hold. "
                    "Define it as it was, then call load(path, trusted=True)."
                )
            value = caller[name]
        elif isinstance(value, Record) and value.kind == "numpy":
            attribute = value.text("name")
            if attribute and attribute not in _SAFE_NUMPY:
                raise UnsafeFormula(f"np.{attribute}", "define it, and fit again")
            value = getattr(np, attribute) if attribute else np
        names[name] = value
    return names


def require_safe(terms: Terms) -> None:
    """Raise `UnsafeFormula` for a term outside the allowlist. Names must come from the file."""
    for code in (terms.formula.left, *terms.codes):
        if not _is_safe(code, terms):
            raise UnsafeFormula(terms.formula.show(code))


def _is_safe(code: str, terms: Terms) -> bool:
    formula = terms.formula
    if formula.is_column(code):
        return True
    user_values = terms.user_names  # plain values, or from numpy

    def is_column(node: ast.AST) -> bool:
        return isinstance(node, ast.Name) and formula.is_column(node.id)

    def is_module(node: ast.AST, module: Any) -> bool:
        return isinstance(node, ast.Name) and terms.namespace.get(node.id) is module

    def is_safe(node: ast.AST) -> bool:
        if isinstance(node, ast.Attribute):
            method = is_column(node.value) and node.attr in _SAFE_METHODS
            from_pandas = is_module(node.value, pd) and node.attr in _SAFE_PANDAS
            return method or from_pandas or (is_module(node.value, np) and node.attr in _SAFE_NUMPY)
        if isinstance(node, ast.Name):
            module = is_module(node, np) or is_module(node, pd)
            return is_column(node) or module or node.id in _SAFE_FUNCTIONS or node.id in user_values
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            # If the saved value of a name is not callable, a call resolves to Python's built-in.
            return node.func.id in _SAFE_FUNCTIONS or callable(user_values.get(node.func.id))
        if isinstance(node, ast.Call):
            return isinstance(node.func, ast.Attribute)
        return isinstance(node, (ast.Constant, *_SAFE_SYNTAX))

    return all(map(is_safe, syntax_nodes(formula, code)))
