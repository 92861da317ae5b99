"""Read new rows, and find those that cannot be scored because of a missing term or unseen level."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._frame.columns import UnseenLevel
from .._frame.sample import Array
from .._frame.variables import Variable, read_inputs
from .expressions import Expression, by_alias
from .missing import can_be_missing
from .terms import Terms


@dataclass(frozen=True)
class NewRowReader:
    """The implementation of `ModelSpec.read`, which describes `what` and `unseen`."""

    terms: Terms
    data: pd.DataFrame
    what: str
    unseen: dict[str, Array] | None

    def inputs(self, variables: Sequence[Variable], expressions: Sequence[Expression]) -> Array:
        """Return (rows, variables) inputs, with NaN throughout any row that cannot be scored."""
        # A level that was unused at the fit is no error in a row that is dropped anyway.
        with_all_levels = [variable.with_unused_levels for variable in variables]
        inputs = read_inputs(with_all_levels, self._read, len(self.data))
        usable = ~np.isnan(inputs).any(axis=1) & ~self._any_unseen()
        for expression in filter(self._may_be_missing, expressions):
            used = self.terms.formula.used(expression.code)
            positions = [j for j, variable in enumerate(with_all_levels) if variable.column in used]
            usable = self._defined_rows(
                expression, [with_all_levels[j] for j in positions], inputs[:, positions], usable
            )
        for variable in variables:
            if variable.all_levels is not None:
                self._read(variable, among=usable)
        inputs[~usable | self._any_unseen()] = np.nan
        return inputs

    def _read(self, variable: Variable, among: Array | None = None) -> Array:
        values = self.terms.column(self.data, variable.name, self.what)
        values = values if among is None else values.astype(object).where(among)
        try:
            return variable.read(values)
        except UnseenLevel as error:
            rows = self._mark_unseen(variable.name, error, np.arange(len(values)))
            return variable.read(values.astype(object).mask(rows))

    def _may_be_missing(self, expression: Expression) -> bool:
        formula, code = self.terms.formula, expression.code
        used = set(formula.used(code))
        # The levels of such a factor were checked as its column was read.
        if formula.is_column(code) or (
            formula.is_plain_factor(code) and used <= self.terms.factors
        ):
            return False
        accepts_missing = not self.terms.may_be_missing.isdisjoint(used)
        return expression.levels is not None or accepts_missing or can_be_missing(code)

    def _defined_rows(
        self, expression: Expression, variables: Sequence[Variable], inputs: Array, usable: Array
    ) -> Array:
        """Return a mask of the `usable` rows in which `expression` has a value."""
        usable = usable.copy()
        # Each call in the expression may raise for unseen levels, so repeat until none does.
        while (rows := np.flatnonzero(usable)).size:
            columns = by_alias(self.terms, variables, inputs[rows])
            try:
                usable[rows] = ~expression.missing_rows(self.terms, columns)
                break
            except UnseenLevel as error:
                usable &= ~self._mark_unseen(self.terms.formula.show(expression.code), error, rows)
        return usable

    def _mark_unseen(self, name: str, error: UnseenLevel, among: Array) -> Array:
        """Add the rows of `error` to the mask ``unseen[name]`` and return it, or else re-raise."""
        if self.unseen is None or error.rows is None or len(error.rows) != len(among):
            raise error
        mask = self.unseen.setdefault(name, np.zeros(len(self.data), dtype=bool))
        mask[among] |= error.rows
        return mask

    def _any_unseen(self) -> Array:
        return np.any([np.zeros(len(self.data), dtype=bool), *(self.unseen or {}).values()], axis=0)
