"""Read one input variable from a fit's rows, and set it in them, however the model takes those."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._frame.model_frame import Encoder
from .._frame.raw_inputs import RawSpec, SparseSpec, TextSpec, WideSpec
from .._frame.raw_rows import RawRows
from .._frame.sample import Array
from .._frame.variables import Variable, missing_indicators


@dataclass(frozen=True)
class Input:
    """A variable that is held as numbers, at `position`; with any marker of its missing values."""

    variable: Variable
    position: int
    missing_indicator: int | None = None
    filler: float = 0.0

    def values(self, inputs: Any) -> pd.Series:
        values = inputs[:, self.position]
        if self.missing_indicator is not None:
            values = np.where(inputs[:, self.missing_indicator] == 1, np.nan, values)
        return self.variable.values(values)

    def with_values(self, inputs: Any, values: pd.Series) -> Any:
        """Return a copy of the rows with one value for each, or the same one for all."""
        moved = inputs.copy()
        numbers = self.variable.read(values.rename(self.variable.name))
        if self.missing_indicator is not None:
            moved[:, self.missing_indicator] = np.isnan(numbers)
            numbers = np.where(np.isnan(numbers), self.filler, numbers)
        moved[:, self.position] = numbers
        return moved


class _InWideArray(Input):
    def values(self, inputs: Any) -> pd.Series:
        return super().values(inputs.values)

    def with_values(self, inputs: Any, values: pd.Series) -> Any:
        return RawRows(super().with_values(inputs.values, values))


class _InTable(Input):
    def values(self, inputs: Any) -> pd.Series:
        return inputs.values.iloc[:, self.position].reset_index(drop=True)

    def with_values(self, inputs: Any, values: pd.Series) -> Any:
        table = inputs.values.copy(deep=False)
        if isinstance(dtype := table.dtypes.iloc[self.position], pd.CategoricalDtype):
            values = values.astype(dtype)
        each: Array = np.arange(len(table)) % len(values)
        table.isetitem(self.position, values.array[each])
        return RawRows(table)


def has_inputs(encoder: Encoder) -> bool:
    return not isinstance(encoder.model_spec, SparseSpec | TextSpec)


def named_inputs(encoder: Encoder, needed_for: str) -> dict[str, Input]:
    """Return the variables by name, or raise an error that says what they are `needed_for`."""
    design = encoder.model_spec
    variables = design.variables
    if not has_inputs(encoder):
        raise ValueError(
            f"{needed_for} needs input variables, but this model is handed sparse rows or texts as "
            "they are. Fit it to a table of columns, or inspect res.module."
        )
    if isinstance(design, RawSpec):
        kind = _InWideArray if isinstance(design, WideSpec) else _InTable
        return {variable.name: kind(variable, j) for j, variable in enumerate(variables)}
    marked = missing_indicators(variables)
    return {
        each.name: Input(each, j, marked[j], variables[marked[j]].filler)
        if j in marked
        else Input(each, j)
        for j, each in enumerate(variables)
        if each.marks is None
    }
