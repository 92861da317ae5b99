"""A formula's terms, before they meet the data."""

from __future__ import annotations

import builtins
import contextlib
import importlib
import inspect
import math
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import patsy
import patsy.builtins
from patsy.parse_formula import parse_formula

from .._core.limits import COLUMNS, TooLarge, check_width
from .._inputs.columns import column
from .rewriting import Formula
from .transforms import LEARNED

PROVIDED: dict[str, Any] = {
    **{name: getattr(patsy.builtins, name) for name in patsy.builtins.__all__},
    **{name: patsy.stateful_transform(kind) for name, kind in LEARNED.items()},
    **{name: getattr(np, name) for name in ["log", "log2", "log10", "log1p", "exp", "sqrt"]},
    **{name: getattr(np, name) for name in ["sin", "cos", "tanh", "floor", "sign"]},
    "factor": patsy.builtins.C,
    "ifelse": np.where,
    "c": lambda *values: list(values),
    "offset": patsy.builtins.I,
    "np": np,
}


class Terms:
    """A formula's terms, and everything they refer to but the data."""

    def __init__(self, formula: Formula, caller: Mapping[str, Any], n_rows: int) -> None:
        self.formula = formula
        with explained(formula):
            self.terms = _parse(formula.right)
            mentioned = _leaves(parse_formula(formula.right)) if "-" in formula.right else ()
        # A misspelt name is an error in a term that is subtracted, too.
        for code in filter(str.isidentifier, mentioned):
            formula.resolve(code, {}, {}, n_rows)
        self.codes = list(dict.fromkeys(f.code for term in self.terms for f in term.factors))
        self.namespace: dict[str, Any] = {}
        for code in [formula.left, *self.codes]:
            self.namespace |= formula.resolve(code, PROVIDED, caller, n_rows)
        self.aliases = formula.used(" ".join(self.codes))
        for name in formula.used(formula.left):
            if name in self.aliases:
                raise ValueError(f"{name!r} is on both sides of the formula. Remove it from one.")
        plain = formula.used(" ".join(c for c in self.codes if not formula.is_factor_call(c)))
        #: Columns that appear only as factor(x), and so are categories whatever their type.
        self.factors = set(self.aliases) - set(plain)
        self.offsets = [
            t for t in self.terms if any(f.code.startswith("offset(") for f in t.factors)
        ]
        if any(len(term.factors) > 1 for term in self.offsets):
            raise ValueError("offset() cannot be part of an interaction. Add it with +.")

    def __reduce__(self) -> tuple[Any, ...]:
        """Neither patsy's objects nor modules can be pickled."""
        modules = {k: value.__name__ for k, value in self.own.items() if inspect.ismodule(value)}
        return _restore, (
            self.formula,
            {k: v for k, v in self.own.items() if k not in modules},
            modules,
        )

    @property
    def own(self) -> dict[str, Any]:
        """The functions and constants that the formula took from its author."""
        standard = vars(builtins) | PROVIDED
        return {
            k: value for k, value in self.namespace.items() if value is not standard.get(k, self)
        }

    def sides(self, without: Any = None) -> tuple[str, str]:
        """Return the two sides with the terms written out, `without` the offset argument."""
        extra = self.offsets[-1:] if without is not None else []
        names = [term.name() for term in self.terms if term.factors and term not in extra]
        names = names or ["1"] if patsy.INTERCEPT in self.terms else ["0", *names]
        return self.formula.quote(self.formula.left), self.formula.quote(" + ".join(names))

    def label(self, data: pd.DataFrame) -> pd.Series:
        """Evaluate the left-hand side; it is missing wherever one of its columns is."""
        formula = self.formula
        columns = {alias: column(data, name) for name, alias in formula.used(formula.left).items()}
        if formula.is_column(formula.left):
            return columns[formula.left]
        if formula.is_factor_call(formula.left):
            return next(iter(columns.values()))
        with explained(formula):
            values = patsy.EvalEnvironment([columns, self.namespace]).eval(formula.left)
            label = pd.Series(np.asarray(values), data.index, object, formula.show(formula.left))
        return label.mask(np.any([values.isna() for values in columns.values()], axis=0))


def _restore(formula: Formula, names: dict[str, Any], modules: dict[str, str]) -> Terms:
    loaded = {name: importlib.import_module(module) for name, module in modules.items()}
    return Terms(formula, names | loaded, -1)


def _parse(right: str) -> list[patsy.Term]:
    if re.fullmatch(r"\(?(_column\d+_ \+ )*_column\d+_\)?", right) and right.count(
        "("
    ) == right.count(")"):
        # patsy's time grows as the square of the length of a sum.
        names = dict.fromkeys(right.strip("()").split(" + "))
        check_width(len(names))
        return [patsy.INTERCEPT, *(patsy.Term([patsy.EvalFactor(name)]) for name in names)]
    check_width(_most_terms(parse_formula(right).args[-1]))
    return patsy.ModelDesc.from_formula(right).rhs_termlist


def _leaves(node: Any) -> set[str]:
    found, pending = set(), [node]
    while pending:
        node = pending.pop()
        pending += node.args
        if node.type == "PYTHON_EXPR":
            found.add(node.token.extra)
    return found


def _most_terms(node: Any) -> int:
    """Count the terms that a parsed formula can expand to, without expanding it."""
    if len(node.args) < 2:
        return _most_terms(node.args[0]) if node.args else int(node.type == "PYTHON_EXPR")
    left, right = map(_most_terms, node.args)
    if node.type == "**" and node.args[1].type == "NUMBER" and left <= COLUMNS:
        order = min(int(float(node.args[1].token.extra)), left, 20)
        return sum(math.comb(left, j + 1) for j in range(order))
    counts = {"-": left, ":": left * right, "*": left + right + left * right}
    return counts.get(node.type, left + right)


@contextlib.contextmanager
def explained(formula: Formula) -> Iterator[None]:
    """Run patsy with room for a wide formula, and word its failures in the user's terms."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + 2 * len(formula.right))  # it recurses once per term
    try:
        with np.errstate(all="ignore"):
            yield
    except (MemoryError, TooLarge):
        raise
    except Exception as error:  # a formula runs the user's code, which may raise anything
        origin = getattr(error, "origin", None)
        place = f" at {formula.show(origin.relevant_code())!r}" if origin else ""
        cause = formula.show(str(getattr(error, "message", error))).rstrip(".")
        raise ValueError(
            f"Cannot evaluate the formula {formula.text!r}{place}: {cause}. Check its syntax, "
            "and that each function suits its column's type."
        ) from None
    finally:
        sys.setrecursionlimit(limit)
