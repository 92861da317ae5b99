"""Expand the right side of a formula into its terms, by R's rules.

Chains of operators are parsed by loops and not by recursion, so a sum may be of any length. Terms
come in patsy's order.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from .._utils.limits import check_width
from . import tokens
from .rewriting import ALIAS
from .tokens import COLON, Bracket, Item

#: The expressions that a term multiplies, as aliased code. The intercept has none.
Term: TypeAlias = tuple[str, ...]
INTERCEPT: Term = ()
_SIGNS = ("+", "-")
#: Parentheses that hold one of these operators are a single expression, as in ``(x + z > 0)``.
_LOGICAL = (*tokens.COMPARISONS, "&", "|", "!")
#: Interactions are counted only up to this order, which is already far over any size limit.
_MAX_COUNTED_ORDER = 20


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
