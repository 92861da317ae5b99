"""How an input variable enters the terms of a formula."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from .._formula.expressions import Expression
from .._formula.missing import TESTED
from .._formula.model_spec import ModelSpec
from .._frame.model_frame import ModelFrame
from .._frame.sample import Array
from .._frame.variables import missing_indicators


@dataclass(frozen=True)
class Columns:
    """The columns of the model matrix that one variable enters."""

    #: Builds these alone, from the variables at the positions `sources`.
    design: ModelSpec
    sources: list[int]
    #: The position of the variable itself, and those of the columns in the whole matrix.
    variable: int
    positions: Array

    def at(self, inputs: Array, values: Array | float) -> Array:
        """Return (rows, columns) with the variable set to `values`; one row, if all are alike.

        Where the variable was missing, it is then no longer so.
        """
        alone = len(self.sources) == 1
        moved = inputs[:1] if alone and np.ndim(values) == 0 else inputs
        moved = moved[:, self.sources]
        own = self.sources.index(self.variable)
        moved[:, own] = values
        if (missing_indicator := missing_indicators(self.design.variables).get(own)) is not None:
            moved[:, missing_indicator] = 0
        if alone and self.is_linear and len(self.positions) == 1 and not self._factors:
            return moved
        return self.design.build(moved)

    def as_they_are(self, inputs: Array) -> Array:
        """Return (rows, columns) with nothing changed."""
        if missing_indicators(self.design.variables):
            return self.design.build(inputs[:, self.sources])
        return self.at(inputs, inputs[:, self.variable])

    @property
    def expressions(self) -> list[Expression]:
        """The expressions that use the variable; for more than to ask whether it is missing."""
        variable = self.design.variables[self.sources.index(self.variable)]
        used = self.design.terms.formula.used
        return [
            each
            for each in self.design.expressions
            if variable.column in used(each.code if variable.marks else TESTED.sub("", each.code))
        ]

    @property
    def is_linear(self) -> bool:
        """Whether the variable enters only as it is."""
        return all(self.design.terms.formula.is_column(each.code) for each in self.expressions)

    @property
    def _factors(self) -> bool:
        return any(each.levels is not None for each in self.design.expressions)


def columns_by_variable(frame: ModelFrame) -> Iterator[Columns]:
    """Yield the columns of each variable that varies, in one pass over the formula."""
    design = frame.encoder.model_spec
    used = design.terms.formula.used
    read_from = defaultdict(list)
    for j, variable in enumerate(design.variables):
        read_from[variable.column].append(j)
    sources = [
        {j for name in used(" ".join(product.term)) for j in read_from[name]}
        for product in design.products
    ]
    starts = np.cumsum([0, *(product.width for product in design.products)])
    entered = defaultdict(list)
    for number, variables in enumerate(sources):
        for j in variables:
            entered[j].append(number)
    for j in frame.varying:
        products = tuple(design.products[number] for number in entered[j])
        needed = sorted({source for number in entered[j] for source in sources[number]})
        positions = np.concatenate([np.arange(starts[n], starts[n + 1]) for n in entered[j]])
        expressions = {part.expression.code: part.expression for p in products for part in p.parts}
        part = replace(
            design,
            variables=tuple(design.variables[source] for source in needed),
            expressions=tuple(expressions.values()),
            products=products,
            names=tuple(design.names[at] for at in positions),
        )
        yield Columns(part, needed, j, positions)
