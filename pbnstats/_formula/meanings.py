"""What each coefficient of a formula measures, however its term was spelt.

Names cannot tell: ``x:z`` and ``z:x`` are one coefficient, and ``g[T.c]`` is another for each
reference level, as ``bs(x, df=4)[0]`` is for each set of knots.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._frame.columns import spelling
from .._utils.options import quoted_list
from .expressions import Expression
from .factors import LevelsTransform
from .model_spec import ModelSpec, Part
from .names import TRANSFORMS
from .rewriting import ALIAS
from .terms import Terms
from .transforms import Centre

_DECIMALS = 9
#: Pairs of a level's name and its weight in a coefficient.
LevelWeights: TypeAlias = frozenset[tuple[str | None, float]]


class Component(NamedTuple):
    """What one expression contributes to a coefficient."""

    #: The column, or else the expression as written.
    source: str
    #: The knots, scales and constants that the expression uses.
    state: tuple[str, ...] = ()
    #: For a number: the column within the expression. For a factor: the levels that are compared.
    column: int = 0
    weights: LevelWeights = frozenset()

    @property
    def reference(self) -> str | None:
        """The reference level, if this is the difference between two levels."""
        by_weight = {weight: level for level, weight in self.weights}
        return by_weight.get(-1) if len(self.weights) == 2 else None


Meaning: TypeAlias = frozenset[Component]


def of_columns(spec: ModelSpec) -> dict[str, Meaning]:
    """Return the meaning of the coefficient of each column of the model matrix, by name."""
    meanings: list[Meaning] = []
    for product in spec.products:
        last_first = [_components(spec.terms, part) for part in reversed(product.parts)]
        meanings += map(frozenset, itertools.product(*last_first))
    return dict(zip(spec.names, meanings, strict=True))


def differences(a: ModelSpec, b: ModelSpec) -> Iterator[str]:
    """Yield why two model matrices' columns differ in meaning or order, with the remedy."""
    if term := a.not_rowwise or b.not_rowwise:
        yield (
            f"the term {term!r} is computed from each data set's own rows. Replace the computed "
            "part with a fixed number"
        )
    terms = [[spec.terms.formula.show(":".join(t)) for t in spec.term_ranges] for spec in (a, b)]
    if terms[0] != terms[1]:
        formulas = " and ".join(repr(spec.terms.formula.text) for spec in (a, b))
        yield f"they have different terms, from the formulas {formulas}. Use the same terms"
        return
    for first, second in zip(a.expressions, b.expressions, strict=True):
        name = a.terms.formula.show(first.code)
        if _learnt(a.terms, first) != _learnt(b.terms, second):
            yield (
                f"the term {name!r} has different knots, breaks, centre or scale in each fit. Give "
                "those as numbers, as in ns(x, knots=[50, 65], Boundary.knots=[30, 90]), cut(x, "
                "[0, 25, 99]) or I((x - 50) / 10); for poly(), add raw=True"
            )
        if first.levels != second.levels:
            levels = (
                quoted_list(each.levels) if each.levels else "none" for each in (first, second)
            )
            yield (
                f"{name!r} has the levels {' in one, and '.join(levels)} in the other. Give it the "
                "same categories in the same order, and merge any level that a data set lacks"
            )
    if list(of_columns(a).items()) != list(of_columns(b).items()):
        yield "a factor is coded differently in each fit. Give it the same type and contrasts"


def level_weights(levels: Sequence[Any], weights: Any) -> LevelWeights:
    """Return the levels whose weight is not 0, with those weights."""
    weights = np.round(weights, _DECIMALS)
    return frozenset((spelling(levels[j]), weights[j]) for j in np.flatnonzero(weights).tolist())


def _components(terms: Terms, part: Part) -> Iterator[Component]:
    """Yield a component for each of a part's columns."""
    expression = part.expression
    source, state = _source_and_state(terms, expression)
    if part.contrast is None or expression.levels is None:
        yield from (Component(source, state, j) for j in range(part.width))
        return
    # The coefficients are the inverse of the coding, with any constant, times the levels' means.
    n_levels, width = part.contrast.shape
    coding = np.column_stack([np.ones((n_levels, int(width < n_levels))), part.contrast])
    for weights in np.linalg.pinv(coding)[coding.shape[1] - width :]:
        yield Component(source, state, weights=level_weights(expression.levels, weights))


def _learnt(terms: Terms, expression: Expression) -> list[str]:
    """Return an expression's knots, scales and constants, and also the means that centre it."""
    centres = (repr(each) for each in expression.transforms if isinstance(each, Centre))
    return [*_source_and_state(terms, expression)[1], *centres]


def _source_and_state(terms: Terms, expression: Expression) -> tuple[str, tuple[str, ...]]:
    """Return what an expression is computed from, and the knots, scales and constants in use.

    A transform of a column is known by what it learnt, and any other expression by its text.
    """
    code, transforms = expression.code, expression.transforms
    # The levels are in the weights. Centring moves only the lower-order coefficients.
    state = [repr(each) for each in transforms if not isinstance(each, LevelsTransform | Centre)]
    columns = list(terms.formula.used(code))
    call = re.fullmatch(rf"(\w+)\({ALIAS.pattern}(,.*)?\)", code)
    if call and len(columns) == 1 and (call[1] == "C" or (transforms and call[1] in TRANSFORMS)):
        return columns[0], tuple(state)
    words = set(re.findall(r"\w+", code))
    state += (repr(value) for name, value in terms.user_names.items() if name in words)
    return terms.formula.show(code), tuple(state)
