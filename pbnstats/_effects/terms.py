"""How an input variable enters a formula: its columns of the model matrix, and each term's shape.

The shape of a term is found by evaluating the term, so a user's own function is judged by what it
does, like any other.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

import numpy as np
import pandas as pd

from .._formula.expressions import Expression, by_alias
from .._formula.model_spec import ModelSpec
from .._frame.columns import level_numbers
from .._frame.sample import Array
from .._frame.variables import missing_indicators

#: A step is at least this many times the rounding error of the value that it starts from.
LEAST_STEP = 1e3
#: A share of a variable's range, or of a term's largest value, that counts as no change.
_NEGLIGIBLE = 1e-9
#: Two changes in a term that differ by under this share count as equal.
_EQUAL = 1e-3
#: Jumps are sought around this many rows. Each interval reaches to the `_REACH`-th such row on
#: either side, and is repeatedly cut into `_PIECES`.
_INTERVALS = 64
_REACH = 4
_PIECES = 16


class Shape(Enum):
    """How an expression responds to a numeric variable."""

    #: Continuous, with or without kinks: ``log(x)``, ``pmax(x, 0)``.
    CONTINUOUS = auto()
    #: Discontinuous at some cut points: ``x > 0``, ``floor(x)``.
    JUMPS = auto()
    #: Flat at the observed values and changing between them: ``floor(k)`` for a whole number k.
    STAIRCASE = auto()
    #: Different at single values than on both sides of them: ``k == 2``.
    MATCHES = auto()


@dataclass(frozen=True)
class Columns:
    """The columns of the model matrix that one variable enters."""

    #: Builds only these columns, from the variables at the positions `sources`.
    model_spec: ModelSpec
    sources: list[int]
    #: The position of the variable itself, and the positions of the columns in the whole matrix.
    variable: int
    positions: Array
    #: The expressions that use the variable.
    expressions: tuple[Expression, ...]

    @cached_property
    def transformed(self) -> list[Expression]:
        """The `expressions` other than the variable itself."""
        is_column = self.model_spec.terms.formula.is_column
        return [each for each in self.expressions if not is_column(each.code)]

    def at(self, inputs: Array, values: Array | float) -> Array:
        """Return (rows, columns) with the variable set to `values`, and nowhere missing.

        One row stands for all if the columns depend on no other variable and `values` is a scalar.
        """
        alone = len(self.sources) == 1
        rows = inputs[:1] if alone and np.ndim(values) == 0 else inputs
        moved = self._set(rows[:, self.sources], values)
        is_itself = alone and not self.transformed and self.expressions[0].levels is None
        return moved if is_itself and len(self.positions) == 1 else self.model_spec.build(moved)

    def at_each(self, inputs: Array, points: Sequence[Array | float]) -> Iterator[Array]:
        """Yield `at` for each of the `points`. Where one row stands for all, build them at once."""
        if len(self.sources) > 1 or np.ndim(points[0]):
            return (self.at(inputs, point) for point in points)
        return iter(self.model_spec.build(np.array(points, float)[:, None])[:, None])

    def unmoved(self, inputs: Array) -> Array:
        """Return (rows, columns) with no variable changed."""
        if missing_indicators(self.model_spec.variables):
            return self.model_spec.build(inputs[:, self.sources])
        return self.at(inputs, inputs[:, self.variable])

    def evaluate(self, expression: Expression, inputs: Array, points: Array) -> Array:
        """Return (rows, points, width): an expression at the variable's `points`, (rows, points).

        A factor gives its level numbers. The result is NaN where the expression is undefined.
        """
        terms, variables = self.model_spec.terms, self.model_spec.variables
        repeated = np.repeat(inputs[:, self.sources], points.shape[1], axis=0)
        columns = by_alias(terms, variables, self._set(repeated, points.ravel()))
        try:
            value = expression.evaluate(terms, columns)
            if expression.levels is None:
                numbers = expression.as_array(value, points.size)
                is_defined = np.isfinite(numbers)
            else:
                numbers = level_numbers(pd.Series(value), expression.levels)[0]
                is_defined = numbers >= 0
        except ValueError:
            return np.full((*points.shape, 1), np.nan)
        return np.where(is_defined, numbers, np.nan).reshape(*points.shape, -1)

    def _set(self, sources: Array, values: Array | float) -> Array:
        """Set the variable, in place, in an array of the `sources`."""
        own = self.sources.index(self.variable)
        sources[:, own] = values
        if (indicator := missing_indicators(self.model_spec.variables).get(own)) is not None:
            sources[:, indicator] = 0
        return sources


def columns_by_variable(model_spec: ModelSpec, wanted: Iterable[int]) -> Iterator[Columns]:
    """Yield the columns of each variable at a `wanted` position, in one pass over the formula."""
    used = model_spec.terms.formula.used
    read_from = defaultdict(list)
    for j, variable in enumerate(model_spec.variables):
        read_from[variable.column].append(j)
    sources = [
        {j for name in used(" ".join(product.term)) for j in read_from[name]}
        for product in model_spec.products
    ]
    starts = np.cumsum([0, *(product.width for product in model_spec.products)])
    entered = defaultdict(list)
    for number, variables in enumerate(sources):
        for j in variables:
            entered[j].append(number)
    for j in wanted:
        products = tuple(model_spec.products[number] for number in entered[j])
        needed = sorted({source for number in entered[j] for source in sources[number]})
        positions = np.array([at for n in entered[j] for at in range(*starts[n : n + 2])], int)
        expressions = {part.expression.code: part.expression for p in products for part in p.parts}
        part = replace(
            model_spec,
            variables=tuple(model_spec.variables[source] for source in needed),
            expressions=tuple(expressions.values()),
            products=products,
            names=tuple(model_spec.names[at] for at in positions),
        )
        column = model_spec.variables[j].column
        using = tuple(each for code, each in expressions.items() if column in used(code))
        yield Columns(part, needed, j, positions, using)


def by_value(columns: Columns, inputs: Array) -> Columns:
    """Return the columns without any `expressions` that only test the variable for missing."""
    using = (each for each in columns.expressions if _depends(columns, each, inputs))
    return replace(columns, expressions=tuple(using))


def shape_of(columns: Columns, expression: Expression, inputs: Array) -> Shape:
    """Return how an expression responds to a numeric variable, in and between these rows."""
    x = inputs[:, columns.variable]
    nudge = max(_NEGLIGIBLE * np.ptp(x), LEAST_STEP * np.spacing(np.abs(x).max()))
    nearby = columns.evaluate(expression, inputs, x[:, None] + [-nudge, 0, nudge])
    below, at, above = nearby.transpose(1, 0, 2)
    size = np.nan_to_num(np.abs(at)).max(axis=0)
    spike = np.abs(at - above)
    if ((spike > _EQUAL * size) & (np.abs(above - below) < _EQUAL * spike)).any():
        return Shape.MATCHES
    if expression.levels is not None:
        return Shape.JUMPS
    if ((at == below) | (at == above)).all() and _is_one_to_one(x, at):
        return Shape.STAIRCASE
    if _has_jump(columns, expression, inputs, at):
        return Shape.JUMPS
    is_flat = ((at == below) & (at == above)).all()
    if is_flat and _depends(columns, expression, inputs):
        return Shape.STAIRCASE
    return Shape.CONTINUOUS


def _depends(columns: Columns, expression: Expression, inputs: Array) -> bool:
    """Return whether moving the variable to either extreme changes the expression in some row."""
    x = inputs[:, columns.variable]
    points = np.column_stack(np.broadcast_arrays(x, x.min(), x.max()))
    at, *extremes = columns.evaluate(expression, inputs, points).transpose(1, 0, 2)
    return not all(np.array_equal(at, each, equal_nan=True) for each in extremes)


def _is_one_to_one(x: Array, values: Array) -> bool:
    """Return whether `x`, (rows,), and `values`, (rows, width), determine each other."""
    _, first, same_x = np.unique(x, return_index=True, return_inverse=True)
    is_function = np.array_equal(values, values[first][same_x])
    return is_function and not pd.DataFrame(values[first]).duplicated().any()


def _has_jump(columns: Columns, expression: Expression, inputs: Array, values: Array) -> bool:
    """Return whether a numeric expression, which has `values` in these rows, is discontinuous.

    Intervals of the variable are narrowed, each to the piece whose change is most unlike the other
    pieces', until floating point has no more room. The change of a continuous function vanishes on
    the way, and the change at a pole is erratic. Only the change across a jump stays the same.
    """
    x = inputs[:, columns.variable]
    # Spacing the intervals by rank suits any scale. The expression may jump only in a few rows,
    # through another variable, so the rows where it is most extreme are searched over all of x.
    spaced = np.argsort(x)[np.linspace(0, len(x) - 1, _INTERVALS).astype(int)]
    ends = np.pad(x[spaced], _REACH, "edge")
    values = np.nan_to_num(values)
    extreme = np.union1d(values.argmin(axis=0), values.argmax(axis=0))
    rows = np.append(spaced, extreme)
    low = np.append(ends[:_INTERVALS], np.full(len(extreme), x.min()))
    high = np.append(ends[-_INTERVALS:], np.full(len(extreme), x.max()))

    size = np.abs(values).max(axis=0)
    size[size == 0] = np.inf
    shortest = _PIECES * LEAST_STEP * np.spacing(np.maximum(np.abs(low), np.abs(high)))
    history = np.full((3, len(rows)), np.nan)  # each interval's change in its last three rounds
    while (live := np.flatnonzero(high - low > shortest)).size:
        points = np.linspace(low[live], high[live], _PIECES + 1, axis=1)
        changes = np.diff(columns.evaluate(expression, inputs[rows[live]], points), axis=1) / size
        excess = np.abs(changes - np.median(changes, axis=1, keepdims=True)).max(axis=2)
        chosen = np.arange(len(live)), excess.argmax(axis=1)
        goes_on = excess[chosen] > _NEGLIGIBLE  # false also where the expression is undefined
        change = np.where(goes_on, np.abs(changes[chosen]).max(axis=1), np.nan)
        history[:, live] = [*history[1:, live], change]
        low[live] = points[:, :-1][chosen]
        high[live] = np.where(goes_on, points[:, 1:][chosen], low[live])
    return bool((np.ptp(history, axis=0) < _EQUAL * history[-1]).any())
