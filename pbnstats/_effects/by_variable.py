"""A formula's terms grouped by variable: each variable's levels, log odds ratios and joint test.

This is the content of `Results.table`, and of the report's findings.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._api.fit import Fit
from .._formula.expressions import Expression
from .._formula.model_spec import ModelSpec, Part, Subterm
from .._formula.rewriting import ALIAS
from .._formula.terms import Term
from .._frame.sample import Array, shares
from .._inference import coefficients, pooling
from .._inference.hypotheses import TooFewReplicates
from .._inference.pooling import JointTest
from .._learners.linear import KernelModel
from .grids import label_of

#: A call that only marks its one argument as a factor, or protects it.
_WRAPPER = re.compile(r"(?:C|I|factor|as_factor|ordered)\(([^,]*)\)")
#: A column compared with a number or a text; and what False and True then mean.
_COMPARISON = re.compile(rf"{ALIAS.pattern} (?P<operator>[<>=!]=|[<>]) (?P<value>[-\d.e]+|'[^']*')")
_OUTCOMES = {">": "≤>", ">=": "<≥", "<": "≥<", "<=": ">≤", "==": "≠=", "!=": "=≠"}


@dataclass(frozen=True, eq=False)
class TermGroup:
    """The terms that are made from the same columns of the data, such as ``x + I(x^2)``."""

    spec: ModelSpec
    variables: tuple[str, ...]
    terms: tuple[Term, ...]
    #: The blocks of columns of the group's terms, and of the interactions that contain any of them.
    containing: dict[Term, list[Subterm]]

    @property
    def term_names(self) -> list[str]:
        return [self.spec.terms.formula.show(":".join(term)) for term in self.terms]

    @property
    def is_interaction(self) -> bool:
        return len(self.variables) > 1 and any(len(term) > 1 for term in self.terms)

    @property
    def interacts(self) -> bool:
        """Whether the effect depends on other variables, through a term outside the group."""
        return len(self.containing) > len(self.terms)

    @cached_property
    def part(self) -> Part | None:
        """The group's factor or single column, if it consists of no more than that."""
        if len(self.terms) > 1 or len(self.terms[0]) > 1:
            return None
        parts = (part for each in self.containing[self.terms[0]] for part in each.parts)
        return next((part for part in parts if part.expression.levels or part.width == 1), None)

    @property
    def is_product(self) -> bool:
        """Whether the group is an interaction with one coefficient, in no higher interaction."""
        term, *others = self.containing
        return not others and len(term) > 1 and len(self.spec.term_ranges[term]) == 1

    @property
    def n_estimates(self) -> int:
        """The number of odds ratios: one for each level but the reference, or for a unit."""
        if self.part is None:
            return int(self.is_product)
        return len(self.part.expression.levels or (0, 1)) - 1

    @property
    def subject(self) -> str | None:
        """The expression that the `part`'s levels or units are of, unless it is a plain column."""
        if self.part is None:
            return None
        formula = self.spec.terms.formula
        code = _unwrapped(self.part.expression.code)
        has_own_levels = self.part.expression.levels not in (None, (False, True))
        is_plain = formula.is_column(code) or _COMPARISON.fullmatch(code) or has_own_levels
        return None if is_plain and len(self.variables) == 1 else formula.show(code)

    def joint_matrix(self) -> Array:
        """Return (constraints, columns): the hypothesis that the group has no effect at all."""
        positions = [j for term in self.containing for j in self.spec.term_ranges[term]]
        matrix = np.zeros((len(positions), len(self.spec.names)))
        matrix[np.arange(len(positions)), positions] = 1
        part = self.part
        if part and part.contrast is not None and part.width == len(part.contrast):
            # Without an intercept a factor has a coefficient for every level.
            own = np.isin(positions, self.spec.term_ranges[self.terms[0]])
            return np.vstack([np.diff(matrix[own], axis=0), matrix[~own]])
        return matrix

    def mean_columns(self, values: dict[str, Array], weights: Array) -> Array:
        """Return (points, columns): the mean columns with the `part` at each level, or at 0 and 1.

        Columns that the part does not enter are 0. `values` are the rows' `expression_values`.
        """
        assert self.part is not None
        expression = self.part.expression
        means = np.zeros((1 + self.n_estimates, len(self.spec.names)))
        for term in self.containing:
            end = self.spec.term_ranges[term].start
            for subterm in self.containing[term]:
                end += subterm.width
                if any(part.expression.code == expression.code for part in subterm.parts):
                    block = _mean_block(subterm, expression, values, weights)
                    means[:, end - subterm.width : end] = block
        return means


class Level(NamedTuple):
    """A level of a factor, and its number of observations in each role."""

    name: str
    counts: Array


class VariableEffects(NamedTuple):
    """What the table of odds ratios has for one `TermGroup`."""

    group: TermGroup
    #: Empty for a number. Otherwise `reference` is the position of one of them.
    levels: list[Level]
    reference: int
    #: The log odds ratios, with the columns of `tidy`: of a unit, or of each level but the
    #: reference. There are none for a spline, or for an interaction with several coefficients.
    estimates: pd.DataFrame
    #: The degrees of freedom and the p value of the group as a whole.
    df: int
    p_value: float


def term_groups(fit: Fit) -> list[TermGroup]:
    """Return the formula's terms by variable, in the order written, and then the interactions."""
    _ = fit.coef
    if isinstance(fit.model, KernelModel):
        raise ValueError(
            "A kernel model has no terms to tabulate. Use contrast() or get_margeff()."
        )
    spec = fit.encoder.model_spec
    used = spec.terms.formula.used
    subterms: dict[Term, list[Subterm]] = {}
    for each in spec.products:
        subterms.setdefault(each.term, []).append(each)
    by_variables: dict[frozenset[str], list[Term]] = {}
    for term in subterms:
        if term and term not in spec.terms.offsets:
            by_variables.setdefault(frozenset(used(" ".join(term)) or term), []).append(term)
    interactions = [term for term in subterms if len(term) > 1]

    def group(terms: list[Term]) -> TermGroup:
        higher = (each for each in interactions if any({*term} < {*each} for term in terms))
        containing = {term: subterms[term] for term in (*terms, *higher)}
        variables = tuple(used(" ".join(terms[0])) or terms[0])
        return TermGroup(spec, variables, tuple(terms), containing)

    order = {name: j for j, name in enumerate(spec.terms.aliases)}
    return sorted(
        map(group, by_variables.values()),
        key=lambda each: (len(each.terms[0]), [order.get(name, 0) for name in each.variables]),
    )


def variable_effects(
    fits: Sequence[Fit], groups: Sequence[TermGroup], alpha: float
) -> list[VariableEffects]:
    """Return the effects of the `groups` in one fit, or pooled over fits to imputed data sets."""
    values = [_expression_values(fit) for fit in fits]
    levels = [_levels(fits, values, group) for group in groups]
    references = [_reference(group) for group in groups]

    def table_of(fit: Fit) -> pd.DataFrame:
        rows: tuple[dict[str, Array], Array] = {}, np.ones(1)
        if any(group.interacts for group in groups):  # otherwise nothing is averaged
            rows = _expression_values(fit), shares(fit.population())
        vectors = map(partial(_log_odds_ratios, *rows), groups, references)
        no_rows = np.empty((0, len(fit.encoder.model_spec.names)))
        return coefficients.combinations(fit, np.vstack([no_rows, *vectors]), alpha)

    table = pooling.table(fits, table_of, alpha)
    sizes = [group.n_estimates for group in groups]
    tables = [table.iloc[end - n : end] for n, end in zip(sizes, np.cumsum(sizes), strict=True)]
    tester = pooling.joint_tester(fits) if fits[0].covariance.available() else None
    return [
        VariableEffects(group, named, reference, own, *_test(fits[0], group, own, tester))
        for group, named, reference, own in zip(groups, levels, references, tables, strict=True)
    ]


def _unwrapped(code: str) -> str:
    while call := _WRAPPER.fullmatch(code):
        if call[1].find(")") < call[1].find("("):  # two calls, as in I(a) + I(b)
            break
        code = call[1]
    return code


def _expression_values(fit: Fit) -> dict[str, Array]:
    return fit.encoder.model_spec.expression_values(fit.rows("table()").inputs)


def _reference(group: TermGroup) -> int:
    """Return the level that a factor's coding takes as the reference, or else the first."""
    if group.part is None or group.part.contrast is None:
        return 0
    return int(group.part.contrast.any(axis=1).argmin())


def _levels(fits: Sequence[Fit], values: list[dict[str, Array]], group: TermGroup) -> list[Level]:
    """Return the levels of a factor or a 0/1 number, with their mean counts over the fits."""
    if group.part is None:
        return []
    expression = group.part.expression
    numbers = [each[expression.code].ravel() for each in values]
    if expression.levels is None and not all(map(_is_indicator, numbers)):
        return []
    names = _level_names(expression)
    counts = np.zeros((len(names), len(fits[0].method.roles)))
    for fit, own in zip(fits, numbers, strict=True):
        sample = fit.rows("table()").sample
        np.add.at(counts, (own.astype(int), sample.role), sample.freq_weights / len(fits))
    return list(map(Level, names, counts))


def _is_indicator(numbers: Array) -> bool:
    return bool(np.isin(numbers, (0, 1)).all() and np.ptp(numbers))


def _level_names(expression: Expression) -> list[str]:
    comparison = _COMPARISON.fullmatch(_unwrapped(expression.code))
    if comparison and expression.levels == (False, True):
        value = comparison["value"].strip("'")
        return [f"{sign} {value}" for sign in _OUTCOMES[comparison["operator"]]]
    return [label_of(level) for level in expression.levels or (0, 1)]


def _log_odds_ratios(
    values: dict[str, Array], weights: Array, group: TermGroup, reference: int
) -> Array:
    """Return (log odds ratios, columns): the group's, averaged over the weighted rows."""
    if group.part is None:
        return group.joint_matrix()[: group.n_estimates]
    means = group.mean_columns(values, weights)
    return np.delete(means - means[reference], reference, axis=0)


def _mean_block(
    subterm: Subterm, expression: Expression, values: dict[str, Array], weights: Array
) -> Array:
    """Return (points, width): a subterm's mean columns, with one expression set to each point."""
    position = next(
        j for j, part in enumerate(subterm.parts) if part.expression.code == expression.code
    )
    others = list(subterm.parts)
    coding = others.pop(position).contrast
    coding = np.array([[0.0], [1.0]]) if coding is None else coding
    weights = weights if others else np.ones(1)
    mean = weights @ Subterm(subterm.term, tuple(others)).columns(values, slice(0, len(weights)))
    # The first part changes fastest, so the parts before `position` make the last axis.
    n_faster = int(np.prod([part.width for part in others[:position]]))
    block = np.einsum("pw,sf->pswf", coding, mean.reshape(-1, n_faster))
    return np.asarray(block.reshape(len(coding), -1))


def _test(
    fit: Fit, group: TermGroup, own: pd.DataFrame, tester: Callable[[Array], JointTest] | None
) -> tuple[int, float]:
    """Return the test of the group's one odds ratio, or else the joint test of all its columns."""
    if len(own) == 1:
        return 1, own["p.value"].item() if tester else np.nan
    matrix = group.joint_matrix()[:, fit.encoder.features.scaling.kept]
    matrix = matrix[matrix.any(axis=1)]
    # A factor that is aliased with another variable would take up that variable's effect.
    is_aliased = own["estimate"].isna().any() and not group.interacts
    with contextlib.suppress(TooFewReplicates):
        if tester and len(matrix) and not is_aliased:
            return len(matrix), tester(matrix).p_value
    return len(matrix), np.nan
