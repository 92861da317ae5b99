"""Fit a formula to the training rows. patsy chooses the contrasts and names the columns."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import patsy

from .._frame.sample import Array
from .._frame.variables import Variable, missing_indicators
from .._utils import limits
from .._utils.limits import MatrixSize, SizeCheck
from . import expressions
from .evaluation import explaining_errors
from .expressions import Expression, by_alias
from .factors import has_c_wrapper, rewrapped, unwrapped
from .model_spec import ModelSpec, Part, Subterm
from .operators import is_factor
from .terms import Terms
from .transforms import Transform

#: Transforms see frequency weights as repeated rows, scaled down to about this many in all.
_MAX_EXPANDED_ROWS = 10**6


@dataclass(frozen=True)
class FittedTerms:
    """A formula's expressions, evaluated on the training rows. The dicts are keyed by code."""

    terms: Terms
    variables: tuple[Variable, ...]
    inputs: Array
    #: Each expression's value, on rows that serve only to find its type and levels.
    values: dict[str, Any]
    transforms: dict[str, tuple[Transform, ...]]
    #: For each expression that is missing in some training rows, a mask of those rows.
    missing_rows: dict[str, Array]
    least_size: MatrixSize
    check_size: SizeCheck

    @classmethod
    def fit(
        cls,
        terms: Terms,
        variables: tuple[Variable, ...],
        inputs: Array,
        weights: Array,
        check_size: SizeCheck = limits.check_size,
        known: Mapping[str, tuple[Transform, ...]] = {},
    ) -> Self:
        """Evaluate the expressions and fit their transforms, except those already `known`.

        `check_size` refuses a model matrix that would be too large: first by a lower bound on its
        width, and in `build_spec` by the width itself.
        """
        input_columns = sum(len(variable.levels or [0]) for variable in variables)
        size = MatrixSize(
            len(inputs), _min_width(terms, variables, inputs), len(variables), input_columns
        )
        check_size(size)
        has_computed_terms = _has_computed_terms(terms, variables)
        if has_computed_terms:
            repeats = np.ceil(weights * min(1, _MAX_EXPANDED_ROWS / weights.sum())).astype(int)
            rows = np.repeat(inputs, repeats, axis=0)
        else:  # plain columns and factors need only one row for each level
            sizes = np.array([len(variable.levels or [0]) for variable in variables], dtype=int)
            rows = (np.arange(sizes.max(initial=1))[:, None] % sizes).astype(float)
        columns = by_alias(terms, variables, rows)
        values = {}
        transforms = dict(known)
        missing_by_code = {}
        for code in terms.codes:
            if code in known:
                values[code] = expressions.evaluate_fitted(terms, code, columns, known[code])
            else:
                values[code], transforms[code] = expressions.fit(terms, code, columns)
            if has_computed_terms and not terms.formula.is_column(code):
                missing = expressions.undefined_rows(terms, code, columns, values[code])
                if missing.any():
                    missing_by_code[code] = missing[np.cumsum(repeats) - 1]
        return cls(terms, variables, inputs, values, transforms, missing_by_code, size, check_size)

    def build_spec(self, index: Any = None, unused_levels: bool = False) -> tuple[ModelSpec, Array]:
        """Return the `ModelSpec` and the training model matrix. Errors name rows by `index`."""
        if not unused_levels:
            self.values.update({code: _without_unused_levels(v) for code, v in self.values.items()})
        spec = _spec_from_patsy(self)
        self.values.clear()  # the values may be as large as the model matrix
        self.check_size(self.least_size._replace(columns=len(spec.names)))
        x = spec.build(self.inputs, index)
        _check_offsets(spec)
        if _has_computed_terms(self.terms, self.variables):
            spec = replace(spec, not_rowwise=_first_not_rowwise(spec, self.inputs, x))
        return spec, x


def _spec_from_patsy(fitted: FittedTerms) -> ModelSpec:
    """Return the `ModelSpec` with patsy's contrasts and column names for the fitted values."""
    terms, variables, transforms = fitted.terms, fitted.variables, fitted.transforms
    factors = {
        code: patsy.LookupFactor(code, origin=patsy.Origin(code, 0, len(code)))
        for code in terms.codes
    }
    with explaining_errors(terms.formula):
        (info,) = patsy.design_matrix_builders(
            [[patsy.Term([factors[code] for code in term]) for term in terms.terms]],
            lambda: iter([fitted.values]),
            patsy.EvalEnvironment([]),
            NA_action=patsy.NAAction(NA_types=[]),  # incomplete rows were dropped earlier
        )

    by_code = {}
    for code, factor in factors.items():
        factor_info = info.factor_infos[factor]
        by_code[code] = Expression(
            code, transforms[code], factor_info.categories, factor_info.num_columns or 0
        )
    products = []
    for term, subterms in info.term_codings.items():
        for subterm in subterms:
            contrasts = {f: coded.matrix for f, coded in subterm.contrast_matrices.items()}
            parts = tuple(Part(by_code[f.name()], contrasts.get(f)) for f in subterm.factors)
            products.append(Subterm(tuple(factor.name() for factor in term.factors), parts))
    names = tuple(terms.formula.show(name) for name in info.column_names)
    return ModelSpec(terms, variables, tuple(by_code.values()), tuple(products), names)


def _without_unused_levels(value: Any) -> Any:
    """Drop a factor's levels that have no rows, as R's glm does. In new rows they are unseen."""
    if has_c_wrapper(value):
        return rewrapped(value, _without_unused_levels(unwrapped(value)))
    return pd.Series(value).cat.remove_unused_categories() if is_factor(value) else value


def _min_width(terms: Terms, variables: tuple[Variable, ...], inputs: Array) -> int:
    """Return a quick lower bound on the model matrix's width, from the numbers of levels."""
    formula = terms.formula
    positions = {variable.name: j for j, variable in enumerate(variables)}

    def width(code: str) -> int:
        j = positions[next(iter(formula.used(code)))]
        levels = variables[j].levels
        if formula.is_plain_factor(code):
            return len(levels or np.unique(inputs[:, j])) - 1
        return len(levels) - 1 if levels and formula.is_column(code) else 1

    return sum(math.prod(map(width, term)) for term in terms.terms)


def _has_computed_terms(terms: Terms, variables: tuple[Variable, ...]) -> bool:
    """Return whether any expression is more than a column, or factor() of a categorical column."""
    formula = terms.formula
    categorical = {variable.name for variable in variables if variable.levels}
    return not all(
        formula.is_column(code)
        or (formula.is_plain_factor(code) and categorical >= set(formula.used(code)))
        for code in terms.codes
    )


def _check_offsets(spec: ModelSpec) -> None:
    codes = {code for term in spec.terms.offsets for code in term}
    for expression in spec.expressions:
        if expression.code in codes and expression.width != 1:
            shown = spec.terms.formula.show(expression.code)
            raise ValueError(f"{shown} must be one number per row. Convert it to numbers.")


def _first_not_rowwise(spec: ModelSpec, inputs: Array, x: Array) -> str | None:
    """Return the name of a column or term whose value in a row depends on the other rows.

    Three rows are evaluated alone, and one more for each variable that has missing values.
    """
    if not x.size:
        return None
    tolerance = 1e-9 * np.maximum(x.max(axis=0), -x.min(axis=0))
    differs = np.zeros(x.shape[1], dtype=bool)
    incomplete = [int(inputs[:, j].argmax()) for j in missing_indicators(spec.variables).values()]
    for row in {0, int(x[:, -1].argmin()), int(x[:, -1].argmax()), *incomplete}:
        columns = by_alias(spec.terms, spec.variables, inputs[[row]])
        for expression in spec.expressions:
            if _fails_alone(spec.terms, expression, columns):
                return spec.terms.formula.show(expression.code)
        try:
            alone = spec.build(inputs[[row]])[0]
        except ValueError:
            return spec.terms.formula.show(spec.terms.formula.right)
        differs |= ~np.isclose(alone, x[row], rtol=1e-6, atol=tolerance)
    return spec.names[differs.argmax()] if differs.any() else None


def _fails_alone(terms: Terms, expression: Expression, row: Mapping[str, pd.Series]) -> bool:
    if terms.formula.is_column(expression.code):
        return False
    try:
        return bool(expression.missing_rows(terms, row).any())
    except ValueError:
        return True
