"""A formula is code. A file's formula is run only if it is made of parts known to be harmless."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._formula.rewriting import Formula
from .._formula.terms import PROVIDED, Terms
from .._results.call import Unsaved

_FUNCTIONS = {*PROVIDED, "abs", "round", "pow", "min", "max"} - {"Q", "np"}
_NUMPY = {"pi", "e", "inf", "nan", "where", "clip", "round", "digitize"}
_NUMPY |= {name for name, value in vars(np).items() if isinstance(value, np.ufunc)}
_METHODS = {"isin", "between", "clip", "abs", "round"}
_SYNTAX = (
    *(ast.Expression, ast.BinOp, ast.UnaryOp, ast.Compare, ast.List, ast.Tuple, ast.keyword),
    *(ast.operator, ast.unaryop, ast.cmpop, ast.Load),
)


class Untrusted(ValueError):
    """A file needs more trust, or more names, than the caller gave."""


@dataclass(frozen=True)
class FromNumpy:
    """Stands for numpy itself, if `name` is empty, or for one of its harmless functions."""

    name: str


def stand_in(value: Any) -> Any:
    """Return what a file holds for a name that the formula took from its author."""
    if value is np:
        return FromNumpy("")
    name = getattr(value, "__name__", None)
    return FromNumpy(name) if name in _NUMPY and getattr(np, name) is value else value


def read_terms(
    formula: Formula, own: Mapping[str, Any], offset: Any, caller: Mapping[str, Any] | None
) -> Terms:
    """Rebuild the terms without running them. `caller` is given if the file is trusted."""
    names = {}
    for name, value in own.items():
        if isinstance(value, FromNumpy) and value.name in {"", *_NUMPY}:
            value = getattr(np, value.name) if value.name else np
        elif isinstance(value, Unsaved):
            if caller is None or name not in caller:
                raise Untrusted(
                    f"The formula uses your own {value.kind} {name!r}, which a file cannot hold. "
                    "Define it as it was, then call load(path, trusted=True)."
                )
            value = caller[name]
        names[name] = value
    terms = Terms(formula, names, -1)
    if caller is None:
        # Names are quoted when a refit writes the formula out, and must not break out of that.
        quoted = [
            *terms.aliases,
            *formula.used(formula.left),
            offset if isinstance(offset, str) else "",
        ]
        unsafe = [name for name in quoted if "`" in name]
        unsafe += [code for code in (formula.left, *terms.codes) if not _is_safe(code, terms)]
        if unsafe:
            raise Untrusted(
                f"The file's formula has {formula.show(unsafe[0])!r}, which is not known to be "
                "safe to run. If you trust its source, call load(path, trusted=True)."
            )
    return terms


def _is_safe(code: str, terms: Terms) -> bool:
    def is_numpy(node: ast.AST) -> bool:
        return isinstance(node, ast.Name) and terms.namespace.get(node.id) is np

    def is_column(node: ast.AST) -> bool:
        return isinstance(node, ast.Name) and terms.formula.is_column(node.id)

    def safe(node: ast.AST) -> bool:
        if isinstance(node, ast.Attribute):
            method = is_column(node.value) and node.attr in _METHODS
            return method or (is_numpy(node.value) and node.attr in _NUMPY)
        if isinstance(node, ast.Name):  # the author's own are plain values, or from numpy
            return is_column(node) or node.id in _FUNCTIONS or node.id in terms.own
        if isinstance(node, ast.Constant):
            return not terms.formula.used(str(node.value))
        if isinstance(node, ast.Call):
            if not isinstance(node.func, ast.Name | ast.Attribute) or is_column(node.func):
                return False
        elif not isinstance(node, _SYNTAX):
            return False
        return all(map(safe, ast.iter_child_nodes(node)))

    return safe(ast.parse(code, mode="eval"))
