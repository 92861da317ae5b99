"""Effects by input variable, whatever terms the variable enters."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from .._core.matrix import slices
from .._core.order import evenly_spaced
from .._core.sample import Array, moments
from .._formula.frame import ModelFrame

#: Effects are averaged over at most this many rows, spread evenly over the data.
MOST_ROWS = 20_000
#: What makes a term jump, so that it has no useful derivative.
_JUMPS = re.compile(r"[<>%]|[=!]=|//|\b(floor|ceil|sign|round|digitize|cut|isin|between)\(")


def averaged_rows(frame: ModelFrame) -> tuple[Array, Array]:
    """Return the input variables of the rows to average over, and their weights."""
    if len(frame.coded) <= MOST_ROWS:
        return frame.coded, frame.sample.weights
    return frame.coded[evenly_spaced(frame.sample.x, frame.sample.weights, MOST_ROWS)], np.ones(
        MOST_ROWS
    )


def typical_row(frame: ModelFrame, centre: str = "median") -> Array:
    """Return each numeric variable's "median" or "mean", and each factor's commonest level."""
    row, weights = [], frame.sample.weights
    for variable, x in zip(frame.design.variables, frame.coded.T, strict=True):
        if variable.levels is not None:
            row.append(np.bincount(x.astype(int), weights).argmax())
        elif centre == "mean":
            row.append(np.average(x, weights=weights))
        else:
            order = np.argsort(x)
            row.append(x[order[np.searchsorted(np.cumsum(weights[order]), weights.sum() / 2)]])
    return np.array(row, dtype=float)


def stepwise(frame: ModelFrame) -> list[str]:
    """Return the numeric variables that enter a term that jumps, such as I(x > 0)."""
    terms = frame.design.terms
    jumping = terms.formula.used(" ".join(filter(_JUMPS.search, terms.codes)))
    return [v.name for v in frame.design.variables if v.levels is None and v.name in jumping]


def average_effects(
    frame: ModelFrame,
    coef: Array,
    link: Callable[[Array], Array],
    rows: Array,
    weights: Array,
    size: bool = False,
) -> pd.DataFrame:
    """Return the mean effect on `link` of the score: a row for each row of `coef`.

    With `size`, return the mean absolute effect, per standard deviation of a numeric variable.
    """
    found = {}
    for name, j, low, high, unit in _contrasts(frame, rows):
        sides = []
        for values in low, high:
            moved = rows.copy()
            moved[:, j] = values
            sides.append(frame.matrix(moved))
        share, found[name] = weights / weights.sum() / (high - low), np.empty(len(coef))
        if frame.design.variables[j].levels is not None:
            share = weights / weights.sum()
        for some in slices(len(coef), 2**20 // len(rows)):
            change = link(sides[1].score(coef[some])) - link(sides[0].score(coef[some]))
            found[name][some] = (unit * np.abs(change) if size else change) @ share
    return pd.DataFrame(found, range(len(coef)))


def _contrasts(frame: ModelFrame, rows: Array) -> Iterator[tuple[str, int, Array, Array, float]]:
    """Yield each effect's name, its variable, the two values compared, and a natural unit."""
    spreads, jumping = moments(frame.coded, frame.sample.weights)[1], stepwise(frame)
    for j in frame.live:
        variable, x, ones = frame.design.variables[j], frame.coded[:, j], np.ones(len(rows))
        if variable.levels is not None:
            for code, level in enumerate(variable.levels[1:], 1):
                yield f"{variable.name}[T.{level}]", j, 0 * ones, code * ones, 1.0
        else:
            # Both values stay in the range of the data, where every term is known to be defined.
            half = spreads[j] * (0.5 if variable.name in jumping else 1e-6)
            half = max(half, 1e3 * np.spacing(np.abs(x).max()))
            at = rows[:, j]
            low = np.maximum(at - half, np.minimum(at, x.min()))
            high = np.minimum(at + half, np.maximum(at, x.max()))
            yield variable.name, j, low, high, spreads[j]
