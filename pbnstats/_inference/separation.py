"""Find the columns and levels that separate the classes, and the levels that are sparse."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._formula.expressions import Expression, by_alias
from .._frame.model_frame import ModelFrame
from .._frame.sample import Array, Sample, subsample

#: A level is sparse if either class has fewer observations in it than this.
FEWEST_IN_LEVEL = 5
#: The size of the subsamples on which columns are first screened.
_SCREENING_ROWS = 500


class Separation(NamedTuple):
    """The overlap of the classes, and the causes of any separation."""

    #: The observations on the wrong side of a linear boundary; infinite if they were not counted.
    overlap: float
    #: The columns on which the classes do not overlap, and the levels that have only one class.
    causes: tuple[str, ...]


def causes(frame: ModelFrame) -> tuple[str, ...]:
    """Name the columns that separate the classes, and then each level that has only one class."""
    encoder = frame.encoder
    model_spec = encoder.model_spec
    factors = [expression for expression in model_spec.expressions if expression.levels is not None]
    one_class = dict(level for factor in factors for level in _one_class_levels(frame, factor))
    if frame.sample.kernel:  # its columns are no terms, so look at the variables
        numeric = [j for j in frame.varying if encoder.variables[j].levels is None]
        as_they_are = {code for term in model_spec.term_ranges for code in term}
        names = [
            encoder.variables[j].name
            for j in _separating_columns(frame.sample, frame.inputs, numeric)
        ]
        columns = [name for name in names if encoder.terms.aliases[name] in as_they_are]
    else:
        # A factor's own columns, and the products of a one-class level, would repeat its levels.
        own = {j for factor in factors for j in model_spec.term_ranges.get((factor.code,), ())}
        kept = encoder.features.scaling.kept
        others = [at for at, j in enumerate(kept) if j not in own]
        names = [
            model_spec.names[kept[at]]
            for at in _separating_columns(frame.sample, frame.sample.x, others)
        ]
        columns = [name for name in names if one_class.keys().isdisjoint(name.split(":"))]
    return tuple(dict.fromkeys([*columns, *one_class.values()]))


def _separating_columns(sample: Sample, x: Array, columns: list[int]) -> Iterator[int]:
    """Yield each of `columns` on which the classes do not overlap."""
    rows, _ = subsample(sample, _SCREENING_ROWS)
    suspect = _separates(x[rows], sample.positive[rows])
    for j in columns:
        values = x[:, j]
        if suspect[j] and values.min() < values.max() and _separates(values, sample.positive):
            yield j


def _separates(x: Array, positive: Array) -> Array:
    positives, others = x[positive], x[~positive]
    above = positives.min(axis=0) >= others.max(axis=0)
    below = positives.max(axis=0) <= others.min(axis=0)
    return above | below


def _one_class_levels(frame: ModelFrame, factor: Expression) -> Iterator[tuple[str, str]]:
    """Yield each level that has only one class: the name of its dummy, and its name in a note.

    A note uses the level's own column if it has one, which a reference level has not.
    """
    model_spec = frame.encoder.model_spec
    shown = model_spec.terms.formula.show(factor.code)
    name, levels, codes = _factor(frame, factor)
    counts = np.bincount(2 * codes + frame.sample.positive, minlength=2 * len(levels))
    for j in np.flatnonzero(np.count_nonzero(counts.reshape(-1, 2), axis=1) == 1).tolist():
        dummies = f"{shown}[T.{levels[j]}]", f"{shown}[{levels[j]}]"
        column = next((dummy for dummy in dummies if dummy in model_spec.names), None)
        for dummy in dummies:
            yield dummy, column or f"{name} = {levels[j]}"


class Sparse(NamedTuple):
    """The levels, and cells of interactions, that have too few observations in either class."""

    #: (rows,): whether each row is in any sparse level or cell.
    rows: Array
    names: tuple[str, ...]


class _Discrete(NamedTuple):
    """An expression with few values: its name, its levels, and each row's level number or -1."""

    name: str
    levels: Sequence[Any]
    codes: Array


def sparse_levels(frame: ModelFrame) -> Sparse:
    """Return the sparse levels of every term with a factor, or a number mostly at one value.

    The levels are those of a factor, the reference included; the cells of an interaction; the two
    values of a 0/1 column; and the rows in which a column is off a value that half of the rows
    have. In the PU methods, the two classes are the positives and the other rows.
    """
    model_spec = frame.encoder.model_spec
    sample = frame.sample
    terms = [term for term in model_spec.term_ranges if term not in model_spec.terms.offsets]
    used = {code for term in terms for code in term}
    discrete = {
        each.code: found
        for each in model_spec.expressions
        if each.code in used and (found := _discrete(frame, each)) is not None
    }
    rows = np.zeros(len(sample.x), dtype=bool)
    names = []
    crossed = dict.fromkeys(tuple(code for code in term if code in discrete) for term in terms)
    for codes in sorted(filter(None, crossed), key=len):
        parts = [discrete[code] for code in codes]
        cells = np.zeros(len(rows), dtype=int)
        for part in parts:
            cells = pd.factorize(cells * (len(part.levels) + 1) + part.codes + 1)[0]
        classes = [sample.positive, ~sample.positive][: len(sample.sizes)]
        fewest = np.min(
            [np.bincount(cells, sample.freq_weights * each) for each in classes], axis=0
        )
        found = (fewest[cells] < FEWEST_IN_LEVEL) & ~rows
        found &= np.all([part.codes >= 0 for part in parts], axis=0)
        for row in np.flatnonzero(found)[np.unique(cells[found], return_index=True)[1]]:
            names.append(" and ".join(f"{p.name} = {p.levels[p.codes[row]]}" for p in parts))
        rows |= found
    return Sparse(rows, tuple(sorted(names)))


def _discrete(frame: ModelFrame, expression: Expression) -> _Discrete | None:
    if expression.levels is not None:
        return _factor(frame, expression) if len(expression.levels) > 1 else None
    if expression.width != 1:
        return None
    values = _values(frame, expression).ravel()
    screened = values[np.random.RandomState(0).randint(len(values), size=_SCREENING_ROWS)]
    if np.unique(screened, return_counts=True)[1].max() < _SCREENING_ROWS / 3:
        return None
    usual = np.quantile(values, 0.5, method="lower")
    is_other = values != usual
    if not 0 < is_other.mean() <= 0.5:
        return None
    name = frame.encoder.terms.formula.show(expression.code)
    others = values[is_other]
    if np.ptp(others) == 0:
        return _Discrete(name, [f"{usual:g}", f"{others[0]:g}"], is_other.astype(int))
    return _Discrete(name, [f"anything but {usual:g}"], is_other - 1)


def _factor(frame: ModelFrame, factor: Expression) -> _Discrete:
    model_spec = frame.encoder.model_spec
    formula = model_spec.terms.formula
    at = _positions(frame, factor)[0]
    variable = model_spec.variables[at]
    as_it_is = formula.is_column(factor.code) or formula.is_factor_call(factor.code)
    if as_it_is and set(variable.levels or ()) == set(factor.levels or ()):
        return _Discrete(variable.name, variable.levels or (), frame.inputs[:, at].astype(int))
    return _Discrete(formula.show(factor.code), factor.levels or (), _values(frame, factor))


def _values(frame: ModelFrame, expression: Expression) -> Array:
    """Return an expression's values in the training rows; for a factor, its level numbers."""
    model_spec = frame.encoder.model_spec
    at = _positions(frame, expression)
    if expression.levels is None and model_spec.terms.formula.is_column(expression.code):
        return frame.inputs[:, at[0]]
    columns = by_alias(model_spec.terms, [model_spec.variables[j] for j in at], frame.inputs[:, at])
    return expression.as_array(expression.evaluate(model_spec.terms, columns), len(frame.inputs))


def _positions(frame: ModelFrame, expression: Expression) -> list[int]:
    """Return the positions of the input variables that an expression uses."""
    used = frame.encoder.terms.formula.used(expression.code)
    return [j for j, variable in enumerate(frame.encoder.variables) if variable.column in used]
