"""Learn a design from the training rows. patsy chooses the contrasts and names the columns."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np
import patsy

from .._core.limits import check_size
from .._core.sample import Array
from .._inputs.columns import Variable
from . import expressions
from .design import Design, Part, Product, by_alias
from .expressions import Expression
from .terms import Terms, explained

#: Frequency weights are written out to about this many rows for knots and centres to see them.
_EXPANDED_ROWS = 10**6


def learn_design(
    terms: Terms,
    variables: tuple[Variable, ...],
    inputs: Array,
    weights: Array,
    index: Any = None,
    dense: bool = False,
) -> tuple[Design, Array]:
    """Return the design, and the model matrix of the training rows' `inputs`.

    A matrix that would be too large is refused first; with `dense`, by the limit for a ridge fit.
    """
    check_size(len(inputs), _least_width(terms, variables, inputs), dense)
    computes = _computes(terms, variables)
    rows = inputs[:1]  # plain columns and factors have nothing to learn: their levels are known
    if computes:
        scale = min(1, _EXPANDED_ROWS / weights.sum())
        rows = np.repeat(inputs, np.ceil(weights * scale).astype(int), axis=0)
    design = _coded(terms, variables, rows)
    del rows
    check_size(len(inputs), len(design.names), dense)
    x = design.build(inputs, index)
    _check_offsets(design)
    if computes:
        design = replace(design, not_rowwise=_not_rowwise(design, inputs, x))
    return design, x


def _coded(terms: Terms, variables: tuple[Variable, ...], rows: Array) -> Design:
    """Run each expression, and have patsy code the values that they give."""
    columns = by_alias(terms, variables, rows)
    values = {}
    transforms = {}
    for code in terms.codes:
        values[code], transforms[code] = expressions.learn(terms, code, columns)
    factors = {
        code: patsy.LookupFactor(code, origin=patsy.Origin(code, 0, len(code)))
        for code in terms.codes
    }
    with explained(terms.formula):
        (info,) = patsy.design_matrix_builders(
            [[patsy.Term([factors[code] for code in term]) for term in terms.terms]],
            lambda: iter([values]),
            patsy.EvalEnvironment([]),
            NA_action=patsy.NAAction(NA_types=[]),  # missing rows are gone already
        )

    learnt = {}
    for code, factor in factors.items():
        found = info.factor_infos[factor]
        learnt[code] = Expression(code, transforms[code], found.categories, found.num_columns or 0)
    products = []
    for term, subterms in info.term_codings.items():
        for subterm in subterms:
            contrasts = {f: coded.matrix for f, coded in subterm.contrast_matrices.items()}
            parts = tuple(Part(learnt[f.name()], contrasts.get(f)) for f in subterm.factors)
            products.append(Product(tuple(factor.name() for factor in term.factors), parts))
    names = tuple(terms.formula.show(name) for name in info.column_names)
    return Design(terms, variables, tuple(learnt.values()), tuple(products), names)


def _least_width(terms: Terms, variables: tuple[Variable, ...], inputs: Array) -> int:
    """Return a bound on the number of columns, from the levels alone, which is quick."""
    formula = terms.formula
    positions = {variable.name: j for j, variable in enumerate(variables)}

    def width(code: str) -> int:
        j = positions[next(iter(formula.used(code)))]
        levels = variables[j].levels
        if formula.is_factor_call(code):
            return len(levels or np.unique(inputs[:, j])) - 1
        return len(levels) - 1 if levels and formula.is_column(code) else 1

    return sum(math.prod(map(width, term)) for term in terms.terms)


def _computes(terms: Terms, variables: tuple[Variable, ...]) -> bool:
    """Return whether any expression is more than a column, or a factor of a categorical one."""
    formula = terms.formula
    categorical = {variable.name for variable in variables if variable.levels}
    return not all(
        formula.is_column(code)
        or (formula.is_factor_call(code) and categorical >= set(formula.used(code)))
        for code in terms.codes
    )


def _check_offsets(design: Design) -> None:
    codes = {code for term in design.terms.offsets for code in term}
    for expression in design.expressions:
        if expression.code in codes and expression.width != 1:
            shown = design.terms.formula.show(expression.code)
            raise ValueError(f"{shown} must be one number per row. Convert it to numbers.")


def _not_rowwise(design: Design, inputs: Array, x: Array) -> str | None:
    """Return a column whose value changes when a row is taken alone, trying three rows."""
    if not x.size:
        return None
    rounding = 1e-9 * np.maximum(x.max(axis=0), -x.min(axis=0))
    differs = np.zeros(x.shape[1], dtype=bool)
    for row in {0, int(x[:, -1].argmin()), int(x[:, -1].argmax())}:
        try:
            alone = design.build(inputs[[row]])[0]
        except ValueError:
            return design.terms.formula.show(design.terms.formula.right)
        differs |= ~np.isclose(alone, x[row], rtol=1e-6, atol=rounding)
    return design.names[differs.argmax()] if differs.any() else None
