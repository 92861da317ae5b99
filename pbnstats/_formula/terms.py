"""Expand a formula into its `Terms` by R's rules, and resolve its names, before any evaluation.

Chains of operators are parsed by loops and not by recursion, so a sum may be of any length. Terms
come in patsy's order.
"""

from __future__ import annotations

import importlib
import inspect
import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .._frame.tables import column, deep_copy
from .._utils.limits import check_width
from . import missing, tokens
from .evaluation import explaining_errors
from .names import PROVIDED, is_standard, resolve
from .operators import is_logical
from .rewriting import ALIAS, BoundText, Formula
from .tokens import COLON, Bracket, Item

#: The expressions that a term multiplies, as aliased code. The intercept has none.
Term: TypeAlias = tuple[str, ...]
INTERCEPT: Term = ()
_SIGNS = ("+", "-")
#: Parentheses that hold one of these operators are a single expression, as in ``(x + z > 0)``.
_LOGICAL = (*tokens.COMPARISONS, "&", "|", "!")
#: Interactions are counted only up to this order, which is already far over any size limit.
_MAX_COUNTED_ORDER = 20
#: Matches a column in C(), factor() or ordered(), anywhere in an expression.
_FACTOR_CALL = re.compile(rf"\b(?:C|factor|ordered)\({ALIAS.pattern}[,)]")
#: Matches the end of a possible lme4 random effect, such as ``x | clinic / ward``.
_RANDOM_EFFECT = re.compile(rf"\| ({ALIAS.pattern})(?: ?[/:] ?{ALIAS.pattern})*$")


class Expansion:
    """A parsed right side: its `terms`, and every expression `mentioned`, even if subtracted."""

    def __init__(self, right: str) -> None:
        self.mentioned: set[str] = set()
        #: As in R, the last 0 or 1 in the formula decides whether there is an intercept.
        self._intercept = True
        self._subtracting = False
        terms = self._sum(tokens.read(right))
        self.terms = [INTERCEPT, *terms] if self._intercept else terms

    def _sum(self, items: Sequence[Item]) -> list[Term]:
        parts, operators = tokens.split(items, _SIGNS, _SIGNS)
        terms: dict[frozenset[str], Term] = {}
        for operator, part in zip(["+", *operators], parts, strict=True):
            subtract = operator == "-"
            while part and part[0] in _SIGNS:
                subtract ^= part.pop(0) == "-"
            self._subtracting ^= subtract
            for term in self._product(part):
                if subtract:
                    terms.pop(frozenset(term), None)
                else:
                    terms.setdefault(frozenset(term), term)
            self._subtracting ^= subtract
        return list(terms.values())

    def _product(self, items: Sequence[Item]) -> list[Term]:
        parts, operators = tokens.split(items, ("*", "/"))
        terms = self._nested(parts[0])
        for operator, part in zip(operators, parts[1:], strict=True):
            right = self._nested(part)
            if operator == "*":
                terms = _distinct([*terms, *right, *_crossed(terms, right)])
            else:
                terms = _distinct([*terms, *_crossed(_merged(terms), right)])
        return terms

    def _nested(self, items: Sequence[Item]) -> list[Term]:
        parts, _ = tokens.split(items, ["%in%"])
        if len(parts) > 1 and not ALIAS.search(tokens.spaced(parts[-1])):
            return self._expression(items)  # a test of membership, as g %in% c("a", "b") is
        terms = self._interaction(parts[0])
        for part in parts[1:]:
            terms = _crossed(terms, _merged(self._interaction(part)))
        return terms

    def _interaction(self, items: Sequence[Item]) -> list[Term]:
        parts, _ = tokens.split(items, [COLON])
        terms = self._power(parts[0])
        for part in parts[1:]:
            terms = _crossed(terms, self._power(part))
        return terms

    def _power(self, items: Sequence[Item]) -> list[Term]:
        parts, _ = tokens.split(items, ["**"])
        terms = self._operand(parts[0])
        for power in map(tokens.spaced, parts[1:]):
            if not power.isdecimal() or int(power) < 1:
                raise ValueError("^ takes an order of interaction; for a power, write I(x^0.5)")
            order = min(int(power), len(terms))
            counted = range(1, min(order, _MAX_COUNTED_ORDER) + 1)
            check_width(sum(math.comb(len(terms), j) for j in counted))
            base = highest = terms
            for _ in range(order - 1):
                highest = _distinct(one + other for one in base for other in highest)
                terms = _distinct([*terms, *highest])
        return terms

    def _operand(self, items: Sequence[Item]) -> list[Term]:
        if not items or items[0] in _SIGNS:
            raise ValueError("an operator lacks a term")
        if items in (["0"], ["1"]):
            self._intercept = (items == ["1"]) != self._subtracting
            return []
        if len(items) > 1 or not isinstance(items[0], Bracket) or items[0].opening != "(":
            return self._expression(items)
        inner = items[0].items
        return self._expression(inner) if tokens.has(inner, _LOGICAL) else self._sum(inner)

    def _expression(self, items: Sequence[Item]) -> list[Term]:
        code = tokens.spaced(items)
        self.mentioned.add(code)
        return [(code,)]


def as_operand(code: str) -> str:
    """Return an expression, in parentheses if it needs them to stand among other terms."""
    return f"({code})" if tokens.has(tokens.read(code), (*_LOGICAL, "%in%")) else code


def _distinct(terms: Iterable[Term]) -> list[Term]:
    by_factors: dict[frozenset[str], Term] = {}
    for term in terms:
        by_factors.setdefault(frozenset(term), tuple(dict.fromkeys(term)))
    return list(by_factors.values())


def _crossed(left: list[Term], right: list[Term]) -> list[Term]:
    if not (left and right):
        raise ValueError("0 and 1 cannot be part of an interaction")
    check_width(len(left) * len(right))
    return _distinct(one + other for one in left for other in right)


def _merged(terms: list[Term]) -> list[Term]:
    """Return the one term that has all the expressions of `terms`."""
    return [tuple(code for term in terms for code in term)] if terms else []


class Terms:
    """A formula's terms, with a copy of the functions and constants that they refer to.

    A term is a product of expressions, and an expression is identified by its *code*: its text,
    with aliases for columns. Constructing `Terms` evaluates no code. Names are looked up in
    `caller`; a constant of length `n_rows` is refused, since it was meant to be a column.
    """

    def __init__(
        self, formula: Formula, terms: Sequence[Term], caller: Mapping[str, Any], n_rows: int = -1
    ) -> None:
        self.formula = formula
        self.terms = tuple(terms)
        #: The distinct expressions on the right side.
        self.codes = list(dict.fromkeys(code for term in terms for code in term))
        self.namespace: dict[str, Any] = {}
        for code in [formula.left, *self.codes]:
            self.namespace |= resolve(formula, code, PROVIDED, caller, n_rows)
        self.namespace |= {name: deep_copy(value) for name, value in self.user_names.items()}
        #: The alias of each input variable, and of each column on the left side.
        self.aliases = formula.used(" ".join(self.codes))
        self.label_aliases = formula.used(formula.left)
        both = [name for name in self.label_aliases if name in self.aliases]
        if both:
            raise ValueError(f"{both[0]!r} is on both sides of the formula. Remove it from one.")
        outside_factor_calls = formula.used(_FACTOR_CALL.sub("", " ".join(self.codes)))
        #: Columns that appear only as factor(x), and so are categorical whatever their dtype.
        self.factors = set(self.aliases) - set(outside_factor_calls)
        if any(code.startswith("cbind(") for code in self.codes) and "cbind" not in self.user_names:
            raise ValueError(
                "cbind() is for counts on the left side. On the right, join terms with +."
            )
        self.offsets = [term for term in terms if any(code.startswith("offset(") for code in term)]
        if any(len(term) > 1 for term in self.offsets):
            raise ValueError("offset() cannot be part of an interaction. Add it with +.")

    @classmethod
    def expand(cls, formula: Formula, caller: Mapping[str, Any], n_rows: int = -1) -> Terms:
        """Expand the right side of a formula into its terms."""
        with explaining_errors(formula):
            expansion = Expansion(formula.right)
        # A misspelt name is an error in a term that is subtracted, too.
        for code in sorted(filter(str.isidentifier, expansion.mentioned)):
            resolve(formula, code, {}, {}, n_rows)
        return cls(formula, expansion.terms, caller, n_rows)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle any modules by name, since modules themselves cannot be pickled."""
        own = self.user_names
        modules = {name: value.__name__ for name, value in own.items() if inspect.ismodule(value)}
        others = {name: value for name, value in own.items() if name not in modules}
        return _unpickle, (self.formula, self.terms, others, modules)

    @property
    def user_names(self) -> dict[str, Any]:
        """The user-defined functions and constants that the formula uses."""
        return {
            name: value for name, value in self.namespace.items() if not is_standard(name, value)
        }

    @property
    def label_name(self) -> str:
        return self.formula.show(self.formula.left)

    def expanded_formula(self, without_last_offset: bool = False) -> Formula:
        """Return the formula as a plain sum of terms. The last offset is any `offset` argument."""
        left_out = self.offsets[-1:] if without_last_offset else []
        kept = (term for term in self.terms if term and term not in left_out)
        parts = [":".join(map(as_operand, term)) for term in kept]
        if INTERCEPT not in self.terms:
            parts.insert(0, "0")
        formula = self.formula
        right = " + ".join(parts) or "1"
        text = f"{formula.quote(formula.left)} ~ {formula.quote(right)}"
        return replace(formula, text=text, right=right)

    def column(self, data: pd.DataFrame, name: str, what: str = "data") -> pd.Series:
        """Return an input column; as 0 and NaN, if the formula only tests whether it is missing."""
        values = column(data, name, what)
        if name not in self.only_tested:
            return values
        return pd.Series(np.where(values.isna(), np.nan, 0.0), values.index, name=name)

    def required_columns(self, code: str) -> Collection[str]:
        """Return the columns of `code` in which a missing value always drops the row."""
        needs_all = self.formula.is_column(code) or code in dict(self.formula.sources)
        return self.formula.used(
            code if needs_all else missing.required_columns(code, self.namespace)
        )

    @cached_property
    def may_be_missing(self) -> set[str]:
        """The input variables that may be missing in a row that is used."""
        return set(self.aliases).difference(*map(self.required_columns, self.codes))

    @cached_property
    def main_effects(self) -> set[str]:
        """The input variables that are terms on their own, untransformed."""
        alone = {term[0] for term in self.terms if len(term) == 1}
        return {name for name, alias in self.aliases.items() if alias in alone}

    @cached_property
    def computed(self) -> set[str]:
        """The input variables that appear in more than a bare column or a plain factor()."""
        formula = self.formula
        as_numpy_bool = formula.is_column, formula.is_plain_factor
        codes = (code for code in self.codes if not any(test(code) for test in as_numpy_bool))
        return set(formula.used(" ".join(codes)))

    @cached_property
    def only_tested(self) -> set[str]:
        """The input variables that are only tested for being missing."""
        used_otherwise = self.formula.used(missing.MISSING_TEST.sub("", " ".join(self.codes)))
        return self.may_be_missing - set(used_otherwise)


def read_terms(
    formula: str,
    data: pd.DataFrame,
    caller: Mapping[str, Any],
    reserved: Collection[str] = (),
    offset: str | None = None,
) -> Terms:
    """Parse a formula against the columns of `data`. A dot leaves out the `reserved` columns."""
    columns = data.columns.map(str)
    bound = formula if isinstance(formula, BoundText) else None
    if bound is not None and bound.rewritten is not None:
        rewritten = bound.rewritten.rebound(columns)
    else:
        rewritten = Formula.parse(formula, columns, [*reserved, *filter(None, [offset])])
    if offset is not None:
        rewritten = rewritten.with_offset(offset)
    terms = Terms.expand(rewritten, caller if bound is None else bound.names, len(data))
    _refuse_random_effects(terms, data)
    # A dot also leaves out any column in an offset, so parse again with those reserved.
    offsets = rewritten.used(" ".join(code for term in terms.offsets for code in term))
    if set(offsets) - {*reserved, offset}:
        return read_terms(formula, data, caller, [*reserved, *offsets], offset)
    return terms


def _refuse_random_effects(terms: Terms, data: pd.DataFrame) -> None:
    formula = terms.formula
    for code in terms.codes:
        grouped = _RANDOM_EFFECT.search(code)
        if grouped is None:
            continue
        name = formula.show(grouped[1])
        values = column(data, name).dropna()
        is_binary = is_logical(values) or values.isin([0, 1]).all()
        if not is_binary or tokens.read(code)[0] in ("0", "1"):
            raise ValueError(
                f"({formula.show(code)}) is a random effect, which this package does not fit. For "
                f"cluster-robust standard errors, give groups={name!r}; for a logical or, write "
                "I(a | b)."
            )


def _unpickle(
    formula: Formula, terms: Sequence[Term], names: dict[str, Any], modules: dict[str, str]
) -> Terms:
    imported = {name: importlib.import_module(module) for name, module in modules.items()}
    return Terms(formula, terms, names | imported)
