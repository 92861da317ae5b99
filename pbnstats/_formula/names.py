"""Resolve the names in a formula that are not columns: its functions and constants."""

from __future__ import annotations

import ast
import builtins
import inspect
from collections.abc import Mapping, Sized
from typing import Any

import numpy as np
import pandas as pd
import patsy.builtins

from .._utils.limits import TooLarge
from .._utils.options import nearest
from .factors import AddNA, Cut, Factor, Interaction, Ordered, Quantile, Relevel
from .functions import FUNCTIONS
from .operators import OPERATORS
from .rewriting import Formula, unknown_column_error
from .splines import BSpline, CubicSpline, CyclicSpline, NaturalSpline, TensorProduct
from .transforms import Centre, Polynomial, Scale, Standardize, TransformFunction
from .translation import GUARD, python_name, r_name, translate

#: The stateful transforms, keyed by their names in a formula.
TRANSFORMS = {
    transform.name: transform
    for transform in (
        *(Centre, Standardize, Scale, Polynomial),
        *(BSpline, NaturalSpline, CubicSpline, CyclicSpline, TensorProduct),
        *(Factor, Ordered, Relevel, AddNA, Interaction, Cut, Quantile),
    )
}
_FROM_PATSY = ("I", "Q", "ContrastMatrix", "Treatment", "Poly", "Sum", "Helmert", "Diff", "C")
_FROM_NUMPY = (
    *("log", "log2", "log10", "log1p", "exp", "expm1", "sqrt", "floor", "trunc", "sign"),
    *("sin", "cos", "tan", "sinh", "cosh", "tanh", "pi"),
)
#: The names that any formula can use, besides Python's built-ins.
PROVIDED: dict[str, Any] = {
    **{name: getattr(patsy.builtins, name) for name in _FROM_PATSY},
    **{name: TransformFunction(transform) for name, transform in TRANSFORMS.items()},
    **{name: getattr(np, name) for name in _FROM_NUMPY},
    **{python_name(name): function for name, function in FUNCTIONS.items()},
    **{"NA": np.nan, "Inf": np.inf, "T": True, "F": False},
    "offset": patsy.builtins.I,
    "np": np,
    "pd": pd,
}
#: Advice for R functions that the formula language lacks.
_ADVICE: dict[tuple[str, ...], str] = {
    ("mean", "sd", "var"): "Use center(x) or scale(x), which remember the training rows.",
    ("median",): "Use quantile(x, 0.5) or center(x), which remember the training rows.",
    ("s", "lo", "rcs", "pspline"): "For a smooth term, write ns(x, df=4) or bs(x, df=4).",
    (
        "cluster",
        "Error",
    ): "For cluster-robust standard errors, name the column of clusters with groups=.",
    ("strata",): (
        "In R it marks the matched sets of a conditional logit, which this package does not fit: "
        "use statsmodels.discrete.conditional_models.ConditionalLogit. For the strata of a survey, "
        "give strata=."
    ),
    ("paste", "paste0"): "To combine factors, write interaction(a, b).",
}
#: The longest chain of operations in one term. Python itself cannot compile one of 3,000.
MAX_OPERATIONS = 2500


def syntax_nodes(formula: Formula, code: str) -> list[ast.AST]:
    """Return every AST node of a translated expression, with the `CallGuard` wrappers removed."""
    try:
        source = translate(formula.source(code))
        level: list[ast.AST] = [ast.parse(source, mode="eval")]
    except (SyntaxError, ValueError):
        raise ValueError(
            f"Cannot read {formula.show(code)!r} in the formula. Join terms with +, and put "
            "backticks around a column name that has spaces or symbols."
        ) from None
    except (RecursionError, MemoryError):
        raise _too_long_error(formula, code) from None
    nodes = []
    operations = 0
    while level:
        for node in level:
            if isinstance(node, ast.Call) and _is_guard(node.func):
                node.func = node.func.args[0]  # type: ignore[attr-defined]
        nodes += level
        operations += any(map(_is_operation, level))
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if operations > MAX_OPERATIONS:
        raise _too_long_error(formula, code)
    return nodes


def _is_operation(node: ast.AST) -> bool:
    """Return whether `node` is an operation or call that the user wrote, not the translation."""
    if isinstance(node, ast.Call):
        return getattr(node.func, "id", None) not in OPERATORS
    return isinstance(node, ast.BinOp | ast.UnaryOp)


def _is_guard(node: ast.AST) -> bool:
    if not isinstance(node, ast.Call) or len(node.args) != 1 or node.keywords:
        return False
    return isinstance(node.func, ast.Name) and node.func.id == GUARD


def resolve(
    formula: Formula, code: str, provided: Mapping[str, Any], caller: Mapping[str, Any], n_rows: int
) -> dict[str, Any]:
    """Return the functions and constants that the expression `code` needs, by name.

    The `caller`'s names take precedence over those `provided`. A constant of length `n_rows` is
    refused, since it was meant to be a column.
    """
    if formula.is_column(code):
        return {}
    nodes = syntax_nodes(formula, code)
    called = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
    names = [node for node in nodes if isinstance(node, ast.Name)]
    local = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    local |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    visible = {**vars(builtins), **provided, **caller}
    arguments = {id(node.value) for node in nodes if isinstance(node, ast.keyword)}
    uses_a_column = bool(formula.used(code))
    resolved = {}
    for node in names:
        if formula.is_column(node.id) or node.id in local or node.id in OPERATORS:
            continue
        if id(node) in called:
            resolved[node.id] = _resolve_function(node.id, provided, caller)
            continue
        # T and F may be meant as columns, so they are logical only as arguments, as in right=F.
        may_be_column = (
            node.id in ("T", "F") and node.id not in caller and id(node) not in arguments
        )
        if node.id not in visible or may_be_column:
            raise unknown_column_error(node.id, formula.columns)
        value = visible[node.id]
        # A value as long as the data, or in a term with no column, was meant to be a column.
        if _length(value) == n_rows or not (uses_a_column or inspect.ismodule(value)):
            raise unknown_column_error(node.id, formula.columns)
        resolved[node.id] = value
    if not uses_a_column:
        raise ValueError(f"The term {code!r} uses no column of data. Remove it.")
    return resolved


def is_standard(name: str, value: Any) -> bool:
    """Return whether `value` is the default meaning of `name`, and so is not user-defined."""
    known = PROVIDED if name in PROVIDED else vars(builtins)
    return name in known and value is known[name]


def _length(value: Any) -> int | None:
    scalar = isinstance(value, str) or getattr(value, "ndim", None) == 0
    return len(value) if isinstance(value, Sized) and not scalar else None


def _resolve_function(name: str, provided: Mapping[str, Any], caller: Mapping[str, Any]) -> Any:
    user_function = caller.get(name)
    # The functions of `math` take no arrays, and patsy's lack features that ours have.
    module = str(getattr(user_function, "__module__", ""))
    shadowed = name in provided and module.startswith(("math", "patsy"))
    if callable(user_function) and not shadowed:
        return user_function
    known = {**vars(builtins), **provided}
    if name not in known:
        raise _unknown_function_error(r_name(name))
    return known[name]


def _unknown_function_error(name: str) -> ValueError:
    functions = [r_name(each) for each, value in PROVIDED.items() if callable(value)]
    advice = next((advice for names, advice in _ADVICE.items() if name in names), None)
    if advice is None and (suggestion := nearest(name, functions)) is not None:
        advice = f"Did you mean {suggestion!r}?"
    advice = advice or "Define a function of that name, or compute the term as a column first."
    return ValueError(f"The formula calls {name}(), which is unknown. {advice}")


def _too_long_error(formula: Formula, code: str) -> TooLarge:
    return TooLarge(
        f"The term {formula.show(code)[:30] + '...'!r} chains too many operations: the limit is "
        f"{MAX_OPERATIONS:,}. Group its parts in brackets, or compute it as a column first."
    )


def caller_names() -> dict[str, Any]:
    """Return the names visible to the code that called into this package."""
    frame = inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith("pbnstats._"):
        frame = frame.f_back
    return {} if frame is None else {**frame.f_globals, **frame.f_locals}
