"""Read and set one input variable in a fit's rows, whether those are an array or a table."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._frame.columns import UnseenLevel
from .._frame.model_frame import Encoder
from .._frame.raw_inputs import RawSpec, SparseSpec, TextSpec, WideSpec
from .._frame.raw_rows import RawRows
from .._frame.sample import Array
from .._frame.variables import Variable, missing_indicators
from .._utils.options import quoted_list


@dataclass(frozen=True)
class Input:
    """A variable in column `position` of an array, and the column of any missing indicator."""

    variable: Variable
    position: int
    missing_indicator: int | None = None
    #: The value that is stored where the variable is missing.
    filler: float = 0.0

    def among(self, positions: list[int]) -> Input:
        """Return the variable as it lies in an array of only the columns at `positions`."""
        indicator = self.missing_indicator and positions.index(self.missing_indicator)
        return replace(self, position=positions.index(self.position), missing_indicator=indicator)

    def numbers(self, inputs: Any, if_missing: float = np.nan) -> Array:
        """Return (rows,): the variable as floats, with a factor's levels numbered from 0."""
        numbers = inputs[:, self.position]
        if self.missing_indicator is None:
            return numbers
        return np.where(inputs[:, self.missing_indicator] == 1, if_missing, numbers)

    def with_numbers(self, inputs: Any, numbers: Array | float) -> Any:
        """Return a copy of the rows with the variable set to one number each, or one for all."""
        moved = inputs.copy()
        if self.missing_indicator is not None:
            moved[:, self.missing_indicator] = np.isnan(numbers)
            numbers = np.where(np.isnan(numbers), self.filler, numbers)
        moved[:, self.position] = numbers
        return moved

    def values(self, inputs: Any) -> pd.Series:
        """Return the variable as the user gave it."""
        return self.variable.values(self.numbers(inputs))

    def with_values(self, inputs: Any, values: pd.Series) -> Any:
        """Return a copy of the rows with the variable set to one value each, or one for all."""
        return self.with_numbers(inputs, self.variable.read(values.rename(self.variable.name)))

    def with_value(self, inputs: Any, value: Any) -> Any:
        """Return a copy of the rows with the variable set to a value that the user gave."""
        try:
            return self.with_values(inputs, pd.Series([value]))
        except UnseenLevel:
            raise ValueError(
                f"{self.variable.name!r} is set to {value!r}, a level that the fit has not seen. "
                f"Choose from {quoted_list(self.variable.levels or ())}."
            ) from None


class _InWideArray(Input):
    """A column of a numeric array that the model takes as it is."""

    def numbers(self, inputs: Any, if_missing: float = np.nan) -> Array:
        return super().numbers(inputs.values)

    def with_numbers(self, inputs: Any, numbers: Array | float) -> Any:
        return RawRows(super().with_numbers(inputs.values, numbers))


@dataclass(frozen=True)
class TableInput(Input):
    """A column of a table that the model takes as it is."""

    #: The values that are numbered, if the column is read as a factor.
    levels: pd.Series | None = None

    def numbers(self, inputs: Any, if_missing: float = np.nan) -> Array:
        values = self.values(inputs)
        if self.levels is None:
            return np.where(values.isna(), if_missing, values.to_numpy(float, na_value=np.nan))
        return np.where(values.isna(), if_missing, pd.Index(self.levels).get_indexer(values))

    def with_numbers(self, inputs: Any, numbers: Array | float) -> Any:
        each = np.atleast_1d(numbers)
        values = pd.Series(each) if self.levels is None else self.levels.iloc[each.astype(int)]
        return self.with_values(inputs, values)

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
    """Return whether the model has input variables, which sparse rows and texts do not."""
    return not isinstance(encoder.model_spec, SparseSpec | TextSpec)


def named_inputs(encoder: Encoder, needed_for: str) -> dict[str, Input]:
    """Return the input variables by name, or raise an error that names `needed_for`."""
    model_spec = encoder.model_spec
    variables = model_spec.variables
    if not has_inputs(encoder):
        raise ValueError(
            f"{needed_for} needs input variables, but this model is handed sparse rows or texts as "
            "they are. Fit it to a table of columns, or inspect res.module."
        )
    if isinstance(model_spec, RawSpec):
        kind = _InWideArray if isinstance(model_spec, WideSpec) else TableInput
        return {variable.name: kind(variable, j) for j, variable in enumerate(variables)}
    indicators = missing_indicators(variables)
    return {
        each.name: Input(each, j, indicators[j], variables[indicators[j]].imputed_value)
        if j in indicators
        else Input(each, j)
        for j, each in enumerate(variables)
        if each.indicator_of is None
    }
