"""Update the version 2 records that earlier releases wrote, before `reading` reads them.

Early files have plain Python expressions, which are rewritten in the current formula language. The
two differ in the precedence of & and |, in arithmetic on logical columns, in factor(), and in a
second argument to a NumPy function. The result has the value that the saved model was fitted to.
Such a `formula` record has neither `as_in_r` nor `sources`. The rewritten expressions become its
`sources`, which are run in place of the originals until ``update()``.
"""

from __future__ import annotations

import ast
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from ..._diagnostics.note import Affects, Note, note_fields
from ..._formula.names import PROVIDED
from ..record import Record
from ..safety import decode_user_values

#: For logical operands these keep the result logical, where R's operators give numbers.
_NUMPY_OPERATORS = {
    ast.Add: "add",
    ast.Mult: "multiply",
    ast.BitAnd: "bitwise_and",
    ast.BitOr: "bitwise_or",
}
_LOGICAL_METHODS = {"isin", "between", "isna", "isnull", "notna", "notnull"}
_FNR_UNDERSTATED = Note(
    "fnr-understated",
    "The false-negative rate is understated: the novelty gate compared positives with their own "
    "duplicates, or with similar rows of their own cluster. Refit the model with update().",
)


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


def upgrade(model: Record, caller: Mapping[str, Any] | None) -> None:
    """Update a file's records in place. `caller` has the caller's names if the file is trusted."""
    formula = model.child("formula", "formula")
    is_python = not formula.removed("as_in_r") and "sources" not in formula.fields
    if is_python:
        formula.fields["sources"] = _sources(formula, model.child("encoder", "encoder"), caller)

    # Early files hold `debias` for every method, and False if the model predates the option.
    if is_python or model.child("method").kind != "pbn":
        model.of_type("arguments", dict).pop("debias", None)
    model.child("settings", "settings").removed("debias")

    rule = model.child("rule", "rule")
    gate = rule.optional(rule.child, "gate", "gate")
    sample_sizes = model.child("tally", "tally")
    if "note_kinds" not in sample_sizes.fields:
        notes = [_note_from_text(text) for text in sample_sizes.items("notes", str)]
        if gate is not None and gate.removed("understated"):
            notes.append(_FNR_UNDERSTATED)
        sample_sizes.fields |= note_fields(notes)


def _note_from_text(text: str) -> Note:
    """Return the `Note` for one that was saved as text alone. Only one kind is a warning."""
    if text.startswith("The sampling weights look like inverse chances of being labelled"):
        return Note.warning("weights-look-like-propensities", text, Affects.ESTIMATES)
    return Note("saved", text)


def _sources(formula: Record, encoder: Record, caller: Mapping[str, Any] | None) -> list[list[str]]:
    """Return a pair for each Python expression: its code, and its form in the formula language."""
    aliases = {name: f"_column{j}_" for j, name in enumerate(formula.items("columns", str))}
    logical = []
    numeric = []
    for variable in encoder.items("variables", Record):
        alias = aliases.get(variable.text("name"), "")
        levels = variable.optional(variable.items, "levels")
        if levels is None:
            numeric.append(alias)
        elif all(isinstance(level, bool) for level in levels):
            logical.append(alias)
    names = decode_user_values(formula.of_type("names", dict), caller)
    codes = [formula.text("left"), *(code for t in formula.items("terms", list) for code in t)]
    computed = [code for code in codes if isinstance(code, str) and not code.isidentifier()]
    return [[code, rewritten(code, logical, numeric, names)] for code in dict.fromkeys(computed)]
