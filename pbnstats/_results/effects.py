"""Effects by input variable, whatever terms the variable enters."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._core.matrix import Matrix, slices
from .._core.order import evenly_spaced
from .._core.sample import Array, moments
from .._formula.frame import ModelFrame

#: Effects are averaged over at most this many rows, spread evenly over the data.
MOST_ROWS = 20_000
#: What makes a term jump, so that it has no useful derivative.
_JUMPS = re.compile(r"[<>%]|[=!]=|//|\b(floor|ceil|sign|round|digitize|cut|isin|between)\(")
#: Half the step of a difference quotient, in standard deviations: for a smooth term, and a jump.
_SMOOTH_STEP = 1e-6
_JUMP_STEP = 0.5
#: Half a step is at least this many times the rounding error of the variable's largest value.
_LEAST_STEP = 1e3
#: Scores held at once.
_SCORES = 2**20


class Averaged(NamedTuple):
    """The rows that effects are averaged over: (rows, variables), and (rows,)."""

    inputs: Array
    weights: Array


class _Contrast(NamedTuple):
    """An effect is the change as one variable goes from `low` to `high`, over `divisor`."""

    name: str
    variable: int
    low: Array | float
    high: Array | float
    divisor: Array | float
    #: A natural change in the variable, for the effect's size.
    unit: float


def fitted_rows(frame: ModelFrame) -> Averaged:
    """Return the training rows, or an even spread of them if they are many."""
    sample = frame.sample
    if len(frame.inputs) <= MOST_ROWS:
        return Averaged(frame.inputs, sample.weights)
    chosen = evenly_spaced(sample.x, sample.weights, MOST_ROWS)
    return Averaged(frame.inputs[chosen], np.ones(MOST_ROWS))


def typical_row(frame: ModelFrame, centre: str = "median") -> Array:
    """Return each numeric variable's "median" or "mean", and each factor's commonest level."""
    weights = frame.sample.weights
    row = []
    for variable, x in zip(frame.encoder.variables, frame.inputs.T, strict=True):
        if variable.levels is not None:
            row.append(np.bincount(x.astype(int), weights).argmax())
        elif centre == "mean":
            row.append(np.average(x, weights=weights))
        else:
            order = np.argsort(x)
            row.append(x[order[np.searchsorted(np.cumsum(weights[order]), weights.sum() / 2)]])
    return np.array(row, dtype=float)


def jumping_variables(frame: ModelFrame) -> list[str]:
    """Return the numeric variables that enter a term that jumps, such as I(x > 0)."""
    terms = frame.encoder.terms
    jumping = terms.formula.used(" ".join(filter(_JUMPS.search, terms.codes)))
    return [v.name for v in frame.encoder.variables if v.levels is None and v.name in jumping]


def average_effects(
    frame: ModelFrame,
    rows: Averaged,
    coef: Array,
    link: Callable[[Array], Array] = np.asarray,
    size: bool = False,
) -> pd.DataFrame:
    """Return the mean effects on `link` of the score: a row of them for each row of `coef`.

    With `size`, return the mean absolute effect, per standard deviation of a numeric variable.
    """
    effects = {}
    for contrast in _contrasts(frame, rows.inputs):
        low = _moved(frame, rows.inputs, contrast.variable, contrast.low)
        high = _moved(frame, rows.inputs, contrast.variable, contrast.high)
        share = rows.weights / rows.weights.sum() / contrast.divisor
        effect = np.empty(len(coef))
        for some in slices(len(coef), _SCORES // len(rows.inputs)):
            change = link(high.score(coef[some])) - link(low.score(coef[some]))
            effect[some] = (contrast.unit * np.abs(change) if size else change) @ share
        effects[contrast.name] = effect
    return pd.DataFrame(effects, range(len(coef)))


def effect_names(frame: ModelFrame) -> list[str]:
    """Return the names of the columns of `average_effects`."""
    return list(dict.fromkeys(contrast.name for contrast in _contrasts(frame, frame.inputs[:1])))


def _moved(frame: ModelFrame, inputs: Array, variable: int, values: Array | float) -> Matrix:
    moved = inputs.copy()
    moved[:, variable] = values
    return frame.encoder.matrix(moved)


def _contrasts(frame: ModelFrame, inputs: Array) -> Iterator[_Contrast]:
    _, spreads = moments(frame.inputs, frame.sample.weights)
    jumping = jumping_variables(frame)
    for j in frame.varying:
        variable = frame.encoder.variables[j]
        if variable.levels is not None:
            for number, level in enumerate(variable.levels[1:], 1):
                yield _Contrast(f"{variable.name}[T.{level}]", j, 0, number, 1.0, 1.0)
            continue
        seen = frame.inputs[:, j]
        half = spreads[j] * (_JUMP_STEP if variable.name in jumping else _SMOOTH_STEP)
        half = max(half, _LEAST_STEP * np.spacing(np.abs(seen).max()))
        # Both values stay in the range of the data, where every term is known to be defined.
        at = inputs[:, j]
        low = np.maximum(at - half, np.minimum(at, seen.min()))
        high = np.minimum(at + half, np.maximum(at, seen.max()))
        yield _Contrast(variable.name, j, low, high, high - low, spreads[j])
