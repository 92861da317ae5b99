"""From input variables to a model matrix. The only module that imports patsy."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import patsy
import patsy.builtins

from .._arrays.sample import Array
from .columns import Variable, column, read_all, refuse
from .formula import Formula
from .options import suggest
from .transforms import LEARNED

_PROVIDED: dict[str, Any] = {
    **{name: getattr(patsy.builtins, name) for name in patsy.builtins.__all__},
    **{name: patsy.stateful_transform(kind) for name, kind in LEARNED.items()},
    **{name: getattr(np, name) for name in ["log", "log2", "log10", "log1p", "exp", "sqrt"]},
    **{name: getattr(np, name) for name in ["sin", "cos", "tanh", "floor", "sign"]},
    "factor": patsy.builtins.C,
    "ifelse": np.where,
    "c": lambda *values: list(values),
    "np": np,
}
#: Frequency weights are written out to about this many rows for knots and centres to see them.
_EXPANDED_ROWS = 10**6


class Terms:
    """A formula's terms, and everything they refer to but the data."""

    def __init__(self, formula: Formula, caller: Mapping[str, Any], n_rows: int) -> None:
        self.formula = formula
        with _explained(formula):
            self.terms = patsy.ModelDesc.from_formula(formula.right).rhs_termlist
            # A misspelt name is an error in a term that is subtracted, too.
            mentioned = patsy.ModelDesc.from_formula(formula.right.replace("-", "+")).rhs_termlist
        for code in {f.code for term in mentioned for f in term.factors if f.code.isidentifier()}:
            formula.resolve(code, {}, {}, n_rows)
        self.codes = list(dict.fromkeys(f.code for term in self.terms for f in term.factors))
        self.namespace: dict[str, Any] = {}
        for code in [formula.left, *self.codes]:
            self.namespace |= formula.resolve(code, _PROVIDED, caller, n_rows)
        self.aliases = formula.used(" ".join(self.codes))
        for name in formula.used(formula.left):
            if name in self.aliases:
                raise ValueError(f"{name!r} is on both sides of the formula. Remove it from one.")
        plain = formula.used(" ".join(c for c in self.codes if not formula.is_factor_call(c)))
        #: Columns that appear only as factor(x), and so are categories whatever their type.
        self.factors = set(self.aliases) - set(plain)

    def label(self, data: pd.DataFrame) -> pd.Series:
        """Evaluate the left-hand side; it is missing wherever one of its columns is."""
        formula = self.formula
        columns = {alias: column(data, name) for name, alias in formula.used(formula.left).items()}
        if formula.is_column(formula.left):
            return columns[formula.left]
        if formula.is_factor_call(formula.left):
            return next(iter(columns.values()))
        with _explained(formula):
            values = patsy.EvalEnvironment([columns, self.namespace]).eval(formula.left)
            label = pd.Series(np.asarray(values), data.index, object, formula.show(formula.left))
        return label.mask(np.any([values.isna() for values in columns.values()], axis=0))


@dataclass(frozen=True)
class Design:
    """Builds the training rows' model matrix for any rows."""

    terms: Terms
    variables: tuple[Variable, ...]
    info: patsy.DesignInfo
    #: Columns whose value in a row turned out to depend on the other rows.
    not_rowwise: tuple[str, ...] = ()

    @classmethod
    def learn(
        cls, terms: Terms, variables: Sequence[Variable], coded: Array, weights: Array, index: Any
    ) -> tuple[Design, Array]:
        """Return the design of the complete rows `coded`, and their model matrix."""
        formula = terms.formula
        computed = not all(formula.is_column(c) or formula.is_factor_call(c) for c in terms.codes)
        repeats = np.ceil(weights * min(1, _EXPANDED_ROWS / weights.sum())).astype(int)
        rows = np.repeat(coded, repeats, axis=0) if computed else coded
        with _explained(formula):
            (info,) = patsy.design_matrix_builders(
                [terms.terms],
                lambda: iter([_named(terms, variables, rows)]),
                patsy.EvalEnvironment([terms.namespace]),
                NA_action=patsy.NAAction(NA_types=[]),
            )
        design = cls(terms, tuple(variables), info)
        x = design._build(coded, index)
        if computed:
            design = replace(design, not_rowwise=design._find_not_rowwise(coded, x))
        return design, x

    @property
    def names(self) -> list[str]:
        return [self.terms.formula.show(name) for name in self.info.column_names]

    def sources(self, columns: Array) -> list[int]:
        """Return the positions of the variables that the given columns are made from."""
        slices = self.info.term_slices.items()
        live = [term for term, at in slices if ((columns >= at.start) & (columns < at.stop)).any()]
        used = self.terms.formula.used(" ".join(term.name() for term in live))
        return [j for j, variable in enumerate(self.variables) if variable.name in used]

    def intercept_column(self) -> Array:
        """Return the position of the intercept; none if the formula has none."""
        return np.arange(int(patsy.INTERCEPT in self.info.terms))

    def unit_columns(self, x: Array) -> Array:
        """Return the leading term's columns if they add up to one, as an intercept does."""
        first = np.arange(x.shape[1])[next(iter(self.info.term_slices.values()), slice(0))]
        return first if np.allclose(x[:, first].sum(axis=1), 1, rtol=1e-12, atol=0) else first[:0]

    def read(self, data: pd.DataFrame, what: str) -> Array:
        """Return the input variables of new rows, NaN where missing."""
        return read_all(self.variables, lambda name: column(data, name, what), len(data))

    def matrix(self, coded: Array, index: Any) -> Array:
        """Return the model matrix of new, complete rows."""
        if self.not_rowwise:
            raise ValueError(
                f"The term {self.not_rowwise[0]!r} depends on which other rows are present, so it "
                "cannot be applied to new rows. Use center(), scale() or bs(), which remember "
                "the training rows, or compute it as a column before fitting."
            )
        return self._build(coded, index)

    def _build(self, coded: Array, index: Any) -> Array:
        if not len(coded) or not self.variables:
            return np.ones((len(coded), len(self.info.column_names)))
        with _explained(self.terms.formula):
            named = _named(self.terms, self.variables, coded)
            # Missing rows are gone already; what a term itself makes NaN is named below.
            built = patsy.build_design_matrices([self.info], named, patsy.NAAction(NA_types=[]))
        x = np.asarray(built[0])
        for j in np.flatnonzero(~np.isfinite(x).all(axis=0)):
            values = pd.Series(x[:, j], index, name=self.names[j])
            remedy = "Change the term (log1p(x) allows zeros), or drop such rows."
            refuse(values, ~np.isfinite(values), "which is not finite", remedy)
        return x

    def _find_not_rowwise(self, coded: Array, x: Array) -> tuple[str, ...]:
        differs = np.zeros(x.shape[1], dtype=bool)
        for row in {0, int(x[:, -1].argmin()), int(x[:, -1].argmax())}:
            try:
                alone = self._build(coded[[row]], [row])[0]
            except ValueError:
                return (self.terms.formula.show(self.terms.formula.right),)
            differs |= ~np.isclose(alone, x[row], rtol=1e-6, atol=1e-9 * np.abs(x).max(axis=0))
        return tuple(name for name, bad in zip(self.names, differs, strict=True) if bad)


def constraints(hypotheses: Any, names: list[str]) -> tuple[Array, Array]:
    """Return R and q of the hypotheses R b = q, from text, R, or the pair (R, q)."""
    try:
        found = patsy.DesignInfo(names).linear_constraint(hypotheses)
    except (patsy.PatsyError, ValueError) as error:
        origin = getattr(error, "origin", None)
        word = origin.code[origin.start :].split("=")[0] if origin else ""
        raise ValueError(
            f"Cannot read the hypothesis {hypotheses!r}: {getattr(error, 'message', error)}. "
            f"Write it like '{names[-1]} = 0', in the names of params. {suggest(word, names)}"
        ) from None
    return found.coefs, found.constants.ravel()


def _named(terms: Terms, variables: Sequence[Variable], coded: Array) -> dict[str, pd.Series]:
    return {terms.aliases[v.name]: v.values(coded[:, j]) for j, v in enumerate(variables)}


@contextlib.contextmanager
def _explained(formula: Formula) -> Iterator[None]:
    """Run patsy with room for a wide formula, and word its failures in the user's terms."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + len(formula.right))  # it recurses once per term
    try:
        with np.errstate(all="ignore"):
            yield
    except MemoryError:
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
