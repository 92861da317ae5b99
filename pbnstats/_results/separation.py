"""Whether the groups overlap: along a boundary, on each column, and in each level."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._core.losses import LOSSES
from .._core.matrix import Matrix
from .._core.risk import Risk
from .._core.sample import Array, Sample, shares
from .._core.solvers import newton
from .._formula.expressions import Expression, by_alias
from .._formula.frame import ModelFrame
from .checks import thinned

#: Few observations overlap if they are fewer than this, or than this per coefficient.
_FEW_OVERLAPPING = 20
_OVERLAP_PER_COEFFICIENT = 3
#: Just enough of a ridge to keep a fit finite if the groups separate.
_TINY_RIDGE = 1e-10
#: The rows of each group that a boundary is first fitted to: this many, or this per coefficient.
_ROWS = 5000
_ROWS_PER_COEFFICIENT = 20
#: The most fits to a part of the rows. One is enough if it leaves this many times "few" wrong.
_ROUNDS = 4
_CLEARLY_MORE = 4
#: The rows of each group on which most columns are already seen to overlap.
_GLANCE = 500


class Separation(NamedTuple):
    """How far the groups lie apart."""

    #: The observations on the wrong side of a linear boundary; infinite if they were not counted.
    overlap: float
    #: The columns on which the groups do not overlap, and the levels of one group only.
    causes: tuple[str, ...]


NO_SEPARATION = Separation(np.inf, ())


def separation(frame: ModelFrame, count_overlap: bool) -> Separation:
    return Separation(_overlap(frame.sample) if count_overlap else np.inf, _causes(frame))


def few_overlapping(n_coef: int) -> int:
    """Return the overlap that is too small to pin this many coefficients down."""
    return max(_FEW_OVERLAPPING, _OVERLAP_PER_COEFFICIENT * n_coef)


def _overlap(sample: Sample) -> float:
    """Return how many observations a nearly unpenalised logistic fit puts on the wrong side.

    Of many rows, those that the last fit found hardest count in full, and a few stand for the
    rest. That is as good as all of them when the overlap is small, which is when it matters.
    """
    n_rows, n_coef = sample.x.shape
    size = max(_ROWS, _ROWS_PER_COEFFICIENT * n_coef)
    spread, stands_for = thinned(sample, size)
    rows, times = spread, stands_for
    coef = np.zeros(n_coef)
    for _ in range(_ROUNDS):
        coef = _logistic(sample, rows, times * sample.weights[rows], coef)
        score = sample.x @ coef
        wrong = (score > 0) != sample.positive
        if len(spread) == n_rows or not wrong.any():
            break
        if sample.weights[rows] @ wrong[rows] > _CLEARLY_MORE * few_overlapping(n_coef):
            break
        hardest = np.argpartition(np.where(sample.positive, score, -score), size)[:size]
        others = ~np.isin(spread, hardest)
        rows = np.append(hardest, spread[others])
        times = np.append(np.ones(size), stands_for[others])
    return float(sample.weights @ wrong)


def _logistic(sample: Sample, rows: Array, weights: Array, start: Array) -> Array:
    share = shares(weights[None])
    positive = sample.positive[rows]
    x = sample.x if len(rows) == len(sample.x) else sample.x[rows]
    ridge = np.full((1, len(start)), _TINY_RIDGE)
    risk = Risk(Matrix(x), LOSSES["logistic"], share * positive, share * ~positive, ridge)
    return newton(risk, start[None])[0]


def _causes(frame: ModelFrame) -> tuple[str, ...]:
    """Name the columns that split the groups, and then each level that only one group has."""
    encoder = frame.encoder
    design = encoder.design
    factors = [expression for expression in design.expressions if expression.levels is not None]
    lonely = dict(level for factor in factors for level in _lonely_levels(frame, factor))
    if frame.sample.kernel:  # its columns are no terms, so look at the variables
        numeric = [j for j in frame.varying if encoder.variables[j].levels is None]
        as_they_are = {code for term in design.spans for code in term}
        names = [encoder.variables[j].name for j in _apart(frame.sample, frame.inputs, numeric)]
        columns = [name for name in names if encoder.terms.aliases[name] in as_they_are]
    else:
        # A factor's own columns, and the products of a lonely level, would repeat its levels.
        own = {j for factor in factors for j in design.spans.get((factor.code,), ())}
        kept = encoder.features.scaling.kept
        others = [at for at, j in enumerate(kept) if j not in own]
        names = [design.names[kept[at]] for at in _apart(frame.sample, frame.sample.x, others)]
        columns = [name for name in names if lonely.keys().isdisjoint(name.split(":"))]
    return tuple(dict.fromkeys([*columns, *lonely.values()]))


def _apart(sample: Sample, x: Array, columns: list[int]) -> Iterator[int]:
    """Yield those of the `columns` on which the groups do not overlap."""
    rows, _ = thinned(sample, _GLANCE)
    suspect = _split(x[rows], sample.positive[rows])
    for j in columns:
        values = x[:, j]
        if suspect[j] and values.min() < values.max() and _split(values, sample.positive):
            yield j


def _split(x: Array, positive: Array) -> Array:
    ours, theirs = x[positive], x[~positive]
    return (ours.min(axis=0) >= theirs.max(axis=0)) | (ours.max(axis=0) <= theirs.min(axis=0))


def _lonely_levels(frame: ModelFrame, factor: Expression) -> Iterator[tuple[str, str]]:
    """Yield each level of one group only: the name of its dummy, and what a note calls it.

    A note uses the level's own column if it has one, which a reference level has not.
    """
    design = frame.encoder.design
    formula = design.terms.formula
    shown = name = formula.show(factor.code)
    used = formula.used(factor.code)
    at = [j for j, variable in enumerate(design.variables) if variable.column in used]
    variables = [design.variables[j] for j in at]
    as_it_is = formula.is_column(factor.code) or formula.is_factor_call(factor.code)
    if as_it_is and set(variables[0].levels or ()) == set(factor.levels or ()):
        name, levels = variables[0].name, variables[0].levels or ()
        codes = frame.inputs[:, at[0]].astype(int)
    else:
        levels = factor.levels or ()
        columns = by_alias(design.terms, variables, frame.inputs[:, at])
        codes = factor.as_array(factor.evaluate(design.terms, columns), len(frame.inputs))
    counts = np.bincount(2 * codes + frame.sample.positive, minlength=2 * len(levels))
    for j in np.flatnonzero(np.count_nonzero(counts.reshape(-1, 2), axis=1) == 1):
        dummies = f"{shown}[T.{levels[j]}]", f"{shown}[{levels[j]}]"
        column = next((dummy for dummy in dummies if dummy in design.names), None)
        for dummy in dummies:
            yield dummy, column or f"{name} = {levels[j]}"
