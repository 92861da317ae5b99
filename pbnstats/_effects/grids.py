"""The values that each input variable is moved between, to find or to plot its effect."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from .._api.fit import Fit
from .._frame.model_frame import ModelFrame
from .._frame.sample import Array, moments, subsample
from .inputs import Input, TableInput, named_inputs
from .terms import LEAST_STEP, Columns, Shape, by_value, columns_by_variable, shape_of

#: A non-numeric column of a raw table with more distinct values than this is not varied.
MOST_LEVELS = 100
#: Half the step of a difference quotient, in standard deviations: for a derivative, and a jump.
_TINY_STEP = 1e-6
_WIDE_STEP = 0.5
#: A tiny step is divided by `_SHRINK` until its quotient changes by under `_TOLERANCE`, relatively.
_SHRINK = 8
_MOST_SHRINKS = 60
_TOLERANCE = 1e-5
#: A quotient that never converges, and grows by this factor, is taken for an infinite slope.
_GROWTH = 10
#: The relative rounding error of a column of the model matrix.
ROUNDING = 16 * np.finfo(float).eps
#: The most rows of each role on which a formula's terms are examined.
_MOST_EXAMINED = 1000


@dataclass(frozen=True)
class VariableGrid:
    """How one input variable is varied. Its values are floats, as in `Input.numbers`.

    With `labels`, the effects are the changes from the first level to each other one. Otherwise
    the effect is a difference quotient over a `step` around each row's own value: "tiny" for a
    derivative, "wide" for one standard deviation, or "observed" for a wide step whose ends are
    moved outwards to observed values. A variable with two values, such as 0 and 1, steps "between"
    those in every row.
    """

    input: Input
    #: The columns of the model matrix that the variable enters; None if the model takes raw rows.
    columns: Columns | None
    #: The distinct values in the training rows, sorted; for a tiny or wide step, the two extremes.
    observed: Array
    labels: tuple[str, ...] | None = None
    #: The level number of each observed value. Several values may share a level.
    levels: Array = field(default_factory=lambda: np.arange(0))
    step: Literal["tiny", "wide", "observed", "between"] | None = None
    #: A numeric variable's standard deviation, and the centre of its step where it is missing.
    sd: float = 1.0
    if_missing: float = 0.0
    #: Whether a value between the observed ones may give a term a level that the fit has not seen.
    only_observed: bool = False

    @property
    def name(self) -> str:
        return self.input.variable.name

    @property
    def effect_names(self) -> list[str]:
        if self.labels is None:
            return [self.name]
        return [f"{self.name}[T.{label}]" for label in self.labels[1:]]

    @property
    def level_values(self) -> Array:
        """(levels,): the least observed value in each level."""
        return self.observed[np.unique(self.levels, return_index=True)[1]]

    def level_of(self, observed: Array) -> Array:
        """Return the level number of each of some observed values."""
        return self.levels[np.searchsorted(self.observed, observed)]

    def nearest_allowed(self, x: Array) -> Array:
        """Return `x`; or the nearest observed values, if any other might give an unseen level."""
        if self.labels is None and not self.only_observed:
            return x
        return self.observed[np.searchsorted((self.observed[:-1] + self.observed[1:]) / 2, x)]

    def points(self, inputs: Any) -> tuple[Sequence[Array | float], Array | float]:
        """Return the values to set the variable to, and the divisor of each row's difference.

        The first value is the reference, and each further one gives an effect.
        """
        if self.labels is not None:
            return list(self.level_values), 1.0
        if self.step == "between":
            return list(self.observed), float(np.ptp(self.observed))
        half = self._tiny_steps(inputs)[0] if self.step == "tiny" else self._half_step
        low, high = self._ends(self.input.numbers(inputs, self.if_missing), half)
        return (low, high), high - low

    def is_defined(self, inputs: Array) -> bool:
        """Return whether every term has a value at both ends of each row's step."""
        assert self.columns is not None
        try:
            for end in self._ends(inputs[:, self.input.position], self._half_step):
                self.columns.at(inputs, end)
        except ValueError:
            return False
        return True

    def is_steep(self, inputs: Array) -> bool:
        """Return whether the effect is a derivative that is infinite at one of these rows."""
        return self.step == "tiny" and self._tiny_steps(inputs)[1]

    def with_observed_step(self, frame: ModelFrame) -> VariableGrid:
        """Return this numeric variable's grid with steps that end at observed values."""
        x = self.input.numbers(frame.inputs)
        observed = np.unique(x[~np.isnan(x)])
        return replace(
            self, step="between" if len(observed) == 2 else "observed", observed=observed
        )

    @property
    def _half_step(self) -> float:
        half = self.sd * (_TINY_STEP if self.step == "tiny" else _WIDE_STEP)
        return max(half, LEAST_STEP * np.spacing(np.abs(self.observed[[0, -1]]).max()))

    def _ends(self, x: Array, half: Array | float) -> tuple[Array, Array]:
        """Return the ends of steps around `x`. They leave the observed range only if `x` does."""
        observed = self.observed
        low = np.maximum(x - half, np.minimum(x, observed[0]))
        high = np.minimum(x + half, np.maximum(x, observed[-1]))
        if self.step != "observed":
            return low, high
        below = observed[np.maximum(np.searchsorted(observed, low, "right") - 1, 0)]
        above = observed[np.minimum(np.searchsorted(observed, high), len(observed) - 1)]
        return np.minimum(below, low), np.maximum(above, high)

    def _tiny_steps(self, inputs: Array) -> tuple[Array, bool]:
        """Return half of each row's step, and whether some row's slope is infinite.

        A step shrinks until its quotient converges, since a term can bend on any scale: log(v)
        bends on the scale of v itself.
        """
        columns = self.columns
        assert columns is not None
        x = inputs[:, self.input.position]
        half = np.full(len(x), self._half_step)
        if not columns.transformed:
            return half, False

        def quotients(rows: Array, step: Array) -> Array:
            low, high = self._ends(x[rows], step)
            rise = columns.at(inputs[rows], high) - columns.at(inputs[rows], low)
            return rise / (high - low)[:, None]

        rows = np.arange(len(x))
        step = half.copy()
        last = quotients(rows, step)
        # Each column is measured in a unit of its own, so that none swamps the others.
        values = columns.at(inputs, x)
        unit = np.maximum(np.ptp(values, axis=0), np.median(np.abs(last), axis=0) * self.sd)
        unit[unit == 0] = np.inf
        last /= unit
        first_size = np.abs(last).max(axis=1)
        size = first_size.copy()
        converged = np.zeros(len(x), dtype=bool)
        allowed = _TOLERANCE / self.sd + ROUNDING * (np.abs(values) / unit).max(axis=1) / half
        for shrinks in range(_MOST_SHRINKS):
            step = step / _SHRINK
            room = step > LEAST_STEP * np.spacing(np.abs(x[rows]))
            rows, step, last = rows[room], step[room], last[room]
            if not rows.size:
                break
            finer = quotients(rows, step) / unit
            size[rows] = np.abs(finer).max(axis=1)
            done = np.abs(finer - last).max(axis=1) <= _TOLERANCE * size[rows] + allowed[rows]
            converged[rows[done]] = True
            if shrinks:
                half[rows[done]] = step[done]
            rows, step, last = rows[~done], step[~done], finer[~done]
        return half, bool((~converged & (size > _GROWTH * first_size)).any())


def variable_grids(fit: Fit, needed_for: str = "effects") -> dict[str, VariableGrid]:
    """Return the grid of each variable that varies, by name. An error names `needed_for`."""
    frame = fit.rows(needed_for)
    inputs = named_inputs(fit.encoder, needed_for)
    find = _raw_grids if frame.is_raw else _formula_grids
    return fit.memo.get("variable grids", lambda: {grid.name: grid for grid in find(frame, inputs)})


def label_of(level: Any) -> str:
    """Return a value as text, with no decimal point if it is a whole number."""
    return str(int(level)) if isinstance(level, float) and level.is_integer() else str(level)


def _factor_grid(own: Input, columns: Columns | None, levels: Any) -> VariableGrid:
    numbers = np.arange(len(levels))
    return VariableGrid(own, columns, numbers, tuple(map(str, levels)), numbers)


def _raw_grids(frame: ModelFrame, inputs: dict[str, Input]) -> Iterator[VariableGrid]:
    """Yield the grids of a model that takes raw rows, by the type of each column."""
    for own in inputs.values():
        values = own.values(frame.inputs)
        known = values.notna().to_numpy()
        distinct = values[known].drop_duplicates()
        if pd.api.types.is_any_real_numeric_dtype(values) and len(distinct) > 1:
            x = values[known].to_numpy(float)
            sd = float(moments(x[:, None], frame.sample.total_weights[known])[1][0])
            yield VariableGrid(own, None, np.array([x.min(), x.max()]), step="wide", sd=sd)
        elif 1 < len(distinct) <= MOST_LEVELS:
            is_ordered = isinstance(values.dtype, pd.CategoricalDtype)
            levels = distinct.sort_values(key=None if is_ordered else lambda v: v.astype(str))
            yield _factor_grid(TableInput(own.variable, own.position, levels=levels), None, levels)


def _formula_grids(frame: ModelFrame, inputs: dict[str, Input]) -> Iterator[VariableGrid]:
    """Yield the grids of a model that takes a model matrix, by how each variable enters that."""
    frame.encoder.model_spec.require_rowwise()
    _, sds = moments(frame.inputs, frame.sample.total_weights)
    examined = frame.inputs[subsample(frame.sample, _MOST_EXAMINED)[0]]
    for columns in columns_by_variable(frame.encoder.model_spec, frame.varying):
        j = columns.variable
        variable = frame.encoder.variables[j]
        if variable.levels is None and inputs[variable.name].missing_indicator is not None:
            columns = by_value(columns, frame.inputs)
        if variable.indicator_of is not None:
            # A missing indicator is varied only if some term reads it.
            if not np.array_equal(columns.at(frame.inputs, 0), columns.at(frame.inputs, 1)):
                yield _factor_grid(Input(variable, j), columns, variable.levels)
        elif variable.levels is not None:
            yield _factor_grid(inputs[variable.name], columns, variable.levels)
        elif columns.expressions:  # or else the terms ask only whether it is missing
            own = inputs[variable.name]
            x, sd = frame.inputs[:, j], sds[j]
            extremes = np.array([x.min(), x.max()])
            grid = VariableGrid(own, columns, extremes, step="tiny", sd=sd, if_missing=own.filler)
            if columns.transformed:
                grid = _transformed_grid(frame, grid, columns, examined)
            has_two_values = grid.labels is None and np.isin(x, extremes).all()
            yield grid.with_observed_step(frame) if has_two_values else grid


def _transformed_grid(
    frame: ModelFrame, smooth: VariableGrid, columns: Columns, examined: Array
) -> VariableGrid:
    """Return the grid of a numeric variable that some term transforms; by default, `smooth`."""
    used = frame.encoder.terms.formula.used
    factors = [each for each in columns.expressions if each.levels is not None]
    own_factors = [each for each in factors if len(used(each.code)) == 1]
    observed = np.unique(frame.inputs[:, columns.variable])
    codes = [columns.evaluate(each, examined[:1], observed[None]).ravel() for each in own_factors]

    def as_levels(names: Array, levels: Array) -> VariableGrid:
        return VariableGrid(smooth.input, columns, observed, tuple(map(label_of, names)), levels)

    # 1. Each value is a level of its own.
    if any(len(np.unique(numbers)) == len(observed) for numbers in codes):
        return as_levels(observed, np.arange(len(observed)))

    # 2. A term cuts the scale, and is defined all along it. A wide step would miss a single value
    # that a term matches, and such a value may be rare, so a factor is examined in every row.
    shapes = {
        shape_of(columns, each, examined if each.levels is None else frame.inputs)
        for each in columns.transformed
    }
    wide = replace(smooth, step="wide")
    if Shape.JUMPS in shapes and Shape.MATCHES not in shapes and wide.is_defined(examined):
        return wide

    # 3. The values are grouped into levels, and the variable enters in no other way.
    if len(own_factors) == len(columns.expressions):
        _, first, levels = np.unique(codes, axis=1, return_index=True, return_inverse=True)
        names = np.array(own_factors[0].levels, object)[codes[0].astype(int)]
        return as_levels((names if len(codes) == 1 else observed)[first], levels.ravel())

    # 4. Steps end at observed values, unless every term is continuous and defined between those.
    stepped = replace(smooth, step="observed", observed=observed, only_observed=bool(factors))
    if factors or not smooth.is_defined(examined):
        return stepped
    return stepped if shapes != {Shape.CONTINUOUS} and stepped.is_defined(examined) else smooth
