"""A formula's terms, before they meet the data."""

from __future__ import annotations

import contextlib
import importlib
import inspect
import math
import re
import sys
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import patsy
from patsy.parse_formula import parse_formula

from .._core.limits import COLUMNS, TooLarge, check_width
from .._inputs.copies import deep_copy
from .._inputs.tables import column
from .names import PROVIDED, is_standard, resolve
from .rewriting import BoundText, Formula

#: The expressions that a term multiplies, as aliased code. The intercept has none.
Term: TypeAlias = tuple[str, ...]
INTERCEPT: Term = ()
_PLAIN_SUM = re.compile(r"(_column\d+_ \+ )*_column\d+_")
#: Interactions of a higher order than this are far over any limit, and need no exact count.
_HIGHEST_ORDER = 20
#: The recursion limit belongs to the whole process, so one thread at a time may change it.
_PARSING = threading.Lock()


class Terms:
    """A formula's terms, and a copy of everything they refer to but the data.

    Making one runs no code. Names are looked up in `caller`; a constant as long as the `n_rows`
    of the data is refused, since it was meant to be a column.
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
        self.namespace |= {name: deep_copy(value) for name, value in self.own.items()}
        #: The alias of each input variable, and of each column on the left side.
        self.aliases = formula.used(" ".join(self.codes))
        self.label_aliases = formula.used(formula.left)
        both = [name for name in self.label_aliases if name in self.aliases]
        if both:
            raise ValueError(f"{both[0]!r} is on both sides of the formula. Remove it from one.")
        as_they_are = (code for code in self.codes if not formula.is_factor_call(code))
        #: Columns that appear only as factor(x), and so are categories whatever their type.
        self.factors = set(self.aliases) - set(formula.used(" ".join(as_they_are)))
        self.offsets = [term for term in terms if any(code.startswith("offset(") for code in term)]
        if any(len(term) > 1 for term in self.offsets):
            raise ValueError("offset() cannot be part of an interaction. Add it with +.")

    @classmethod
    def expand(cls, formula: Formula, caller: Mapping[str, Any], n_rows: int = -1) -> Terms:
        """Expand the right side of a formula into its terms."""
        with explained(formula), _room_to_recurse(formula.right):
            terms = _expanded(formula.right)
            subtracts = "-" in formula.right
            mentioned = _leaves(parse_formula(formula.right)) if subtracts else set()
        # A misspelt name is an error in a term that is subtracted, too.
        for code in filter(str.isidentifier, mentioned):
            resolve(formula, code, {}, {}, n_rows)
        return cls(formula, terms, caller, n_rows)

    def __reduce__(self) -> tuple[Any, ...]:
        """Modules cannot be pickled, so they go by name."""
        own = self.own
        modules = {name: value.__name__ for name, value in own.items() if inspect.ismodule(value)}
        others = {name: value for name, value in own.items() if name not in modules}
        return _unpickle, (self.formula, self.terms, others, modules)

    @property
    def own(self) -> dict[str, Any]:
        """The functions and constants that the formula took from its author."""
        return {
            name: value for name, value in self.namespace.items() if not is_standard(name, value)
        }

    @property
    def label_name(self) -> str:
        return self.formula.show(self.formula.left)

    def written_out(self, without_last_offset: bool = False) -> Formula:
        """Return the formula as a plain sum of its terms. An `offset` argument adds the last."""
        left_out = self.offsets[-1:] if without_last_offset else []
        parts = [":".join(term) for term in self.terms if term and term not in left_out]
        if INTERCEPT not in self.terms:
            parts.insert(0, "0")
        formula = self.formula
        right = " + ".join(parts) or "1"
        text = f"{formula.quote(formula.left)} ~ {formula.quote(right)}"
        return Formula(text, formula.left, right, formula.columns)

    def label(self, data: pd.DataFrame) -> pd.Series:
        """Evaluate the left side; it is missing wherever one of its columns is."""
        formula = self.formula
        columns = {alias: column(data, name) for name, alias in self.label_aliases.items()}
        if formula.is_column(formula.left) or formula.is_factor_call(formula.left):
            return next(iter(columns.values()))
        with explained(formula):
            values = eval(formula.left, self.namespace | columns)
            label = pd.Series(np.asarray(values), data.index, object, self.label_name)
        return label.mask(np.any([values.isna() for values in columns.values()], axis=0))


def read_terms(
    formula: str,
    data: pd.DataFrame,
    caller: Mapping[str, Any],
    reserved: Collection[str] = (),
    offset: str | None = None,
) -> Terms:
    """Read a formula against the columns of `data`; a dot leaves out those `reserved`."""
    columns = data.columns.map(str)
    bound = formula if isinstance(formula, BoundText) else None
    if bound is not None and bound.rewritten is not None:
        rewritten = bound.rewritten.rebound(columns)
    else:
        rewritten = Formula.parse(formula, columns, [*reserved, *filter(None, [offset])])
    if offset is not None:
        rewritten = rewritten.with_offset(offset)
    terms = Terms.expand(rewritten, caller if bound is None else bound.names, len(data))
    # As an offset, a column is not one of those that a dot stands for.
    offsets = rewritten.used(" ".join(code for term in terms.offsets for code in term))
    if set(offsets) - {*reserved, offset}:
        return read_terms(formula, data, caller, [*reserved, *offsets], offset)
    return terms


@contextlib.contextmanager
def explained(formula: Formula, code: str | None = None) -> Iterator[None]:
    """Word a failure to read or run a formula, or its expression `code`, in the user's terms."""
    try:
        with np.errstate(all="ignore"):
            yield
    except (MemoryError, TooLarge):
        raise
    except Exception as error:  # a formula runs the user's code, which may raise anything
        origin = getattr(error, "origin", None)  # patsy's errors know where they arose
        if code is not None:
            cause = getattr(error, "message", f"{type(error).__name__}: {error}")
        else:
            code = origin.relevant_code() if origin else None
            cause = getattr(error, "message", error)
        place = f" at {formula.show(code)!r}" if code else ""
        raise ValueError(
            f"Cannot evaluate the formula {formula.text!r}{place}: "
            f"{formula.show(str(cause)).rstrip('.')}. Check its syntax, and that each function "
            "suits its column's type."
        ) from None


@contextlib.contextmanager
def _room_to_recurse(right: str) -> Iterator[None]:
    """patsy recurses twice for each term of a sum, and a term has at least one character."""
    with _PARSING:
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + 2 * len(right))
        try:
            yield
        finally:
            sys.setrecursionlimit(limit)


def _unpickle(
    formula: Formula, terms: Sequence[Term], names: dict[str, Any], modules: dict[str, str]
) -> Terms:
    imported = {name: importlib.import_module(module) for name, module in modules.items()}
    return Terms(formula, terms, names | imported)


def _expanded(right: str) -> list[Term]:
    bare = right[1:-1] if right.startswith("(") and right.endswith(")") else right
    if _PLAIN_SUM.fullmatch(bare):  # patsy's time grows as the square of the length of a sum
        codes = dict.fromkeys(bare.split(" + "))
        check_width(len(codes))
        return [INTERCEPT, *((code,) for code in codes)]
    check_width(_most_terms(parse_formula(right).args[-1]))
    terms = patsy.ModelDesc.from_formula(right).rhs_termlist
    return [tuple(factor.code for factor in term.factors) for term in terms]


def _leaves(node: Any) -> set[str]:
    """Return the expressions in patsy's parse tree."""
    found = set()
    pending = [node]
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
        order = min(int(float(node.args[1].token.extra)), left, _HIGHEST_ORDER)
        return sum(math.comb(left, j + 1) for j in range(order))
    counts = {"-": left, ":": left * right, "*": left + right + left * right}
    return counts.get(node.type, left + right)
