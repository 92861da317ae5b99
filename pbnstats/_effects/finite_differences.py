"""How an effect changes each variable: from level to level, by a tiny step, or by a wide one."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from .._formula.expressions import Expression, by_alias
from .._formula.missing import TESTED
from .._formula.model_spec import ModelSpec
from .._frame.model_frame import ModelFrame
from .._frame.sample import Array, moments, subsample
from .._frame.variables import missing_indicators

#: What shows that a term jumps, so that it has no useful derivative.
_JUMPS = re.compile(r"[<>%]|[=!]=|//|\b(floor|ceil|ceiling|sign|round|digitize|cut|isin|between)\(")
#: What follows a variable that is matched with single values, which no step is likely to meet.
_MATCHED = r"(?: [=!]=| %in%|\.isin\()"
#: Half the step of a difference quotient, in standard deviations: for a smooth term, and a jump.
_SMOOTH_STEP = 1e-6
JUMP_STEP = 0.5
#: Half a step is at least this many times the rounding error of the value that it starts from.
_LEAST_STEP = 1e3
#: A step is divided by this, at most so often, until that moves its quotient by under this share.
_SHRINK = 8
_MOST_SHRINKS = 60
_SETTLED = 1e-5
#: A quotient that never settles, and grows by this factor, is that of an infinite slope.
_GROWTH = 10
#: The rounding error of a column, as a share of its size.
_ROUNDING = 16 * np.finfo(float).eps
#: The rows of each group on which terms are tried.
_TRIED = 1000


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


@dataclass(frozen=True)
class Levels:
    """A variable whose effects are the changes from its first level."""

    name: str
    columns: Columns
    #: The name of each level, and a value of the variable that gives it.
    labels: tuple[str, ...]
    values: Array
    #: The variable's distinct values, sorted, and the number of the level of each.
    seen: Array
    numbers: Array

    @property
    def effects(self) -> list[str]:
        return level_effects(self.name, self.labels)

    def commonest(self, x: Array, weights: Array) -> float:
        numbers = self.numbers[np.searchsorted(self.seen, x)]
        return self.values[np.bincount(numbers, weights).argmax()]


@dataclass(frozen=True)
class Slope:
    """A variable whose effect is a difference quotient."""

    name: str
    columns: Columns
    spread: float
    #: Its values, sorted: all that are distinct if the step is "seen", and else the two ends.
    seen: Array
    #: A "wide" step is a standard deviation. A "seen" one goes on to values that were seen.
    step: Literal["tiny", "wide", "seen"]

    @property
    def effects(self) -> list[str]:
        return [self.name]

    @property
    def needs_seen_values(self) -> bool:
        """Whether a value between those that were seen may give a level that was not."""
        factors = (each for each in self.columns.expressions if each.levels is not None)
        return self.step == "seen" and any(factors)

    def ends(self, inputs: Array) -> tuple[Array, Array]:
        """Return the values between which each row's quotient is taken."""
        at = inputs[:, self.columns.variable]
        if self.step == "tiny":
            return around(at, self._tiny_steps(inputs)[0], self.seen)
        low, high = around(at, self._half(JUMP_STEP), self.seen)
        return (low, high) if self.step == "wide" else out_to_seen(low, high, self.seen)

    def is_steep(self, inputs: Array) -> bool:
        """Return whether the derivative is wanted at some row where it is infinite."""
        return self.step == "tiny" and self._tiny_steps(inputs)[1]

    def between_seen(self, frame: ModelFrame) -> Slope:
        return replace(self, step="seen", seen=np.unique(frame.inputs[:, self.columns.variable]))

    def rises(self, inputs: Array) -> Array:
        """Return (rows, columns): how far the columns move over each row's step."""
        low, high = self.ends(inputs)
        return self.columns.at(inputs, high) - self.columns.at(inputs, low)

    def _half(self, step: float) -> float:
        return max(step * self.spread, _LEAST_STEP * np.spacing(np.abs(self.seen[[0, -1]]).max()))

    def _tiny_steps(self, inputs: Array) -> tuple[Array, bool]:
        """Return half of each row's step, and whether some row's slope is infinite.

        A step shrinks until its quotient settles, since a term can bend on any scale: log(v) does
        on that of v itself.
        """
        at = inputs[:, self.columns.variable]
        half = np.full(len(at), self._half(_SMOOTH_STEP))
        if self.columns.is_linear:
            return half, False

        def quotients(rows: Array, step: Array) -> Array:
            low, high = around(at[rows], step, self.seen)
            rise = self.columns.at(inputs[rows], high) - self.columns.at(inputs[rows], low)
            return rise / (high - low)[:, None]

        rows = np.arange(len(at))
        step = half.copy()
        last = quotients(rows, step)
        # Each column is measured in a unit of its own, so that none swamps the others.
        values = self.columns.at(inputs, at)
        unit = np.maximum(np.ptp(values, axis=0), np.median(np.abs(last), axis=0) * self.spread)
        unit[unit == 0] = np.inf
        last /= unit
        first_size = np.abs(last).max(axis=1)
        size = first_size.copy()
        settled = np.zeros(len(at), dtype=bool)
        allowed = _SETTLED / self.spread + _ROUNDING * (np.abs(values) / unit).max(axis=1) / half
        for shrinks in range(_MOST_SHRINKS):
            step = step / _SHRINK
            room = step > _LEAST_STEP * np.spacing(np.abs(at[rows]))
            rows, step, last = rows[room], step[room], last[room]
            if not rows.size:
                break
            finer = quotients(rows, step) / unit
            size[rows] = np.abs(finer).max(axis=1)
            done = np.abs(finer - last).max(axis=1) <= _SETTLED * size[rows] + allowed[rows]
            settled[rows[done]] = True
            if shrinks:
                half[rows[done]] = step[done]
            rows, step, last = rows[~done], step[~done], finer[~done]
        return half, bool((~settled & (size > _GROWTH * first_size)).any())


Change = Levels | Slope


def level_effects(name: str, labels: tuple[str, ...]) -> list[str]:
    """Return the names of the changes from a variable's first level."""
    return [f"{name}[T.{label}]" for label in labels[1:]]


def around(at: Array, half: Array | float, seen: Array) -> tuple[Array, Array]:
    """Return a step's ends, within the sorted values `seen`, where every term is defined."""
    low = np.maximum(at - half, np.minimum(at, seen[0]))
    high = np.minimum(at + half, np.maximum(at, seen[-1]))
    return low, high


def out_to_seen(low: Array, high: Array, seen: Array) -> tuple[Array, Array]:
    """Widen a step at each end, to the next of the sorted values `seen`."""
    below = seen[np.maximum(np.searchsorted(seen, low, "right") - 1, 0)]
    above = seen[np.minimum(np.searchsorted(seen, high), len(seen) - 1)]
    return np.minimum(below, low), np.maximum(above, high)


def changes(frame: ModelFrame) -> list[Change]:
    """Return how each of the variables that vary is changed."""
    frame.encoder.model_spec.require_rowwise()
    _, spreads = moments(frame.inputs, frame.sample.total_weights)
    tried = frame.inputs[subsample(frame.sample, _TRIED)[0]]
    found: list[Change] = []
    for columns in _columns(frame):
        j = columns.variable
        variable = frame.encoder.variables[j]
        if variable.marks is not None and _is_idle(columns, frame.inputs):
            continue
        if variable.levels is not None:
            numbers = np.arange(len(variable.levels))
            labels = tuple(map(str, variable.levels))
            found.append(Levels(variable.name, columns, labels, numbers, numbers, numbers))
            continue
        x = frame.inputs[:, j]
        slope = Slope(variable.name, columns, spreads[j], np.array([x.min(), x.max()]), "tiny")
        found.append(slope if columns.is_linear else _through_terms(frame, slope, tried))
    return found


def _is_idle(columns: Columns, inputs: Array) -> bool:
    """Return whether a variable's being missing changes no term in any row."""
    return np.array_equal(columns.at(inputs, 0), columns.at(inputs, 1))


def _through_terms(frame: ModelFrame, smooth: Slope, tried: Array) -> Change:
    """Return the change that suits a numeric variable which the formula computes with."""
    columns = smooth.columns
    expressions = columns.expressions
    used = frame.encoder.terms.formula.used
    factors = [each for each in expressions if each.levels is not None]
    own = [each for each in factors if len(used(each.code)) == 1]
    stepped = smooth.between_seen(frame)
    seen = stepped.seen
    codes = [_level_numbers(frame, columns.variable, each, seen) for each in own]

    # 1. Each value is a level of its own.
    if any(len(np.unique(numbers)) == len(seen) for numbers in codes):
        labels = tuple(map(label_of, seen))
        return Levels(smooth.name, columns, labels, seen, seen, np.arange(len(seen)))

    # 2. A term visibly cuts a scale, and takes any value on it.
    wide = replace(smooth, step="wide")
    code = " ".join(each.code for each in expressions)
    is_matched = re.search(frame.encoder.terms.aliases[smooth.name] + _MATCHED, code)
    if _JUMPS.search(code) and not is_matched and _rises(wide, tried) is not None:
        return wide

    # 3. Its values are gathered into levels, and it enters in no other way.
    if len(own) == len(expressions):
        _, first, numbers = np.unique(codes, axis=1, return_index=True, return_inverse=True)
        named = np.array(own[0].levels, object)[codes[0]] if len(own) == 1 else seen
        labels = tuple(map(label_of, named[first]))
        return Levels(smooth.name, columns, labels, seen[first], seen, numbers.ravel())

    # 4. It is smooth, unless some column moves only in steps.
    tiny = None if factors else _rises(smooth, tried)
    if tiny is None:
        return stepped
    varies = np.ptp(columns.at(tried, tried[:, columns.variable]), axis=0) > 0
    flat = varies & ~tiny.any(axis=0)
    rises = _rises(stepped, tried) if flat.any() else None
    return stepped if rises is not None and rises[:, flat].any() else smooth


def _rises(slope: Slope, inputs: Array) -> Array | None:
    """Return None if some term refuses the values between those that were seen."""
    try:
        return slope.rises(inputs)
    except ValueError:
        return None


def _level_numbers(frame: ModelFrame, j: int, factor: Expression, values: Array) -> Array:
    terms = frame.encoder.terms
    columns = by_alias(terms, [frame.encoder.variables[j]], values[:, None])
    return factor.as_array(factor.evaluate(terms, columns), len(values))


def label_of(level: Any) -> str:
    """Whole numbers are held as floats, but are not written so."""
    return str(int(level)) if isinstance(level, float) and level.is_integer() else str(level)


def _columns(frame: ModelFrame) -> Iterator[Columns]:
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
