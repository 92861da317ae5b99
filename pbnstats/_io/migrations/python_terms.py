"""Rewrite the plain Python expressions of early files in the current formula language.

The two differ in the precedence of & and |, in arithmetic on logical columns, in factor(), and in
a second argument to a NumPy function. The result has the value that the saved model was fitted to.
"""

from __future__ import annotations

import ast
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from ..._formula.names import PROVIDED

#: For logical operands these keep the result logical, where R's operators give numbers.
_NUMPY_OPERATORS = {
    ast.Add: "add",
    ast.Mult: "multiply",
    ast.BitAnd: "bitwise_and",
    ast.BitOr: "bitwise_or",
}
_LOGICAL_METHODS = {"isin", "between", "isna", "isnull", "notna", "notnull"}


def rewritten(
    code: str, logical: Collection[str], numeric: Collection[str], user_names: Mapping[str, Any]
) -> str:
    """Return formula code that computes what `code` does as plain Python.

    `logical` and `numeric` are the aliases of the columns of those types. `user_names` has the
    user-defined functions and constants.
    """
    try:
        tree = ast.parse(code, mode="eval")
        return ast.unparse(_Rewriter(logical, numeric, user_names).visit(tree))
    except (SyntaxError, ValueError):
        return code  # the formula language reports the error
    except RecursionError:
        return code  # a sum of hundreds of numbers, which has the same meaning in both


class _Rewriter(ast.NodeTransformer):
    """Replaces each operator or call whose meaning differs with one that has Python's meaning."""

    def __init__(
        self, logical: Collection[str], numeric: Collection[str], user_names: Mapping[str, Any]
    ) -> None:
        self._logical = logical
        self._numeric = numeric
        self._user_names = user_names

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        operands = node.left, node.right
        is_arithmetic = isinstance(node.op, ast.Add | ast.Mult)
        means_the_same = is_arithmetic and any(map(self._is_never_logical, operands))
        self.generic_visit(node)
        if means_the_same or type(node.op) not in _NUMPY_OPERATORS:
            return node
        function = ast.Attribute(ast.Name("np"), _NUMPY_OPERATORS[type(node.op)])
        return ast.Call(function, [node.left, node.right], [])

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.op, ast.USub) and self._is_logical(node.operand):
            node.op = ast.Invert()
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        function = self._function(node.func)
        if function is PROVIDED["factor"]:
            node.func = ast.Name("C")
        elif isinstance(function, np.ufunc):
            del node.args[function.nin :]  # NumPy took a further argument for its output
            if all(map(self._is_logical, node.args)) and _has_half_precision(function):
                node.keywords.append(ast.keyword("dtype", ast.Constant("float16")))
        return self.generic_visit(node)

    def _function(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Attribute) and self._function(node.value) is np:
            return vars(np).get(node.attr)
        return {**PROVIDED, **self._user_names}.get(node.id) if isinstance(node, ast.Name) else None

    def _is_logical(self, node: ast.expr) -> bool:
        match node:
            case ast.Name(id=alias):
                return alias in self._logical
            case ast.UnaryOp(operand=operand):
                return self._is_logical(operand)
            case ast.BinOp(left=left, op=op, right=right):
                return type(op) in _NUMPY_OPERATORS and all(map(self._is_logical, (left, right)))
            case ast.Call(func=ast.Attribute(attr=method)):
                return method in _LOGICAL_METHODS
        return isinstance(node, ast.Compare)

    def _is_never_logical(self, node: ast.expr) -> bool:
        if isinstance(node, ast.BinOp):
            return self._is_never_logical(node.right) or self._is_never_logical(node.left)
        is_numeric = isinstance(node, ast.Name) and node.id in self._numeric
        return is_numeric or isinstance(node, ast.Constant | ast.List | ast.Tuple)


def _has_half_precision(function: np.ufunc) -> bool:
    """Return whether NumPy computes the function of logical values in float16."""
    return function.types[0] == f"{'e' * function.nin}->e"
