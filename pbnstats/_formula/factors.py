"""R's functions that make factors, as transforms that keep their levels or breaks for new rows."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import patsy.builtins

from .._frame.columns import checked_level_numbers, level_numbers, spelling
from .._frame.sample import Array
from .._io.record import Record
from .._utils.limits import check_width
from .._utils.options import quoted_list
from .functions import as_character
from .operators import Vector, is_factor, is_logical, number
from .transforms import Transform

#: The private class that patsy's C() returns. Only this module reads its attributes.
_CWrapper = type(patsy.builtins.C([]))
#: The maximum number of significant digits of a break in an interval's label.
_MAX_DIGITS = 17


def has_c_wrapper(value: Any) -> bool:
    """Return whether `value` is the result of patsy's C(), which carries a contrast and levels."""
    return isinstance(value, _CWrapper)


def unwrapped(value: Any) -> Any:
    """Return an expression's values, without any C() wrapper."""
    return value.data if has_c_wrapper(value) else value


def rewrapped(value: Any, values: Any) -> Any:
    """Return `values`, with the contrast and levels of any C() wrapper on `value`."""
    if not has_c_wrapper(value):
        return values
    return patsy.builtins.C(values, value.contrast, value.levels)


@dataclass(frozen=True)
class LevelsTransform(Transform):
    """A transform whose only state is the levels of the training rows."""

    levels: tuple[Any, ...]

    def record(self) -> Record:
        return Record(self.name, levels=list(self.levels))

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(record.items("levels"))


class Factor(LevelsTransform):
    """factor(): takes R's arguments, or a contrast as patsy's C() does."""

    name = "factor"

    @classmethod
    def fit(cls, x: Any, *args: Any, **kwargs: Any) -> Self:
        return cls(_levels_of(_column(x), unused=False))

    def apply(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        if args and args[0] is not None and np.ndim(args[0]) != 1 and not np.isscalar(args[0]):
            return self._factor(x, *args[1:], contrast=args[0], **kwargs)
        return self._factor(x, *args, **kwargs)

    def _factor(
        self,
        x: Any,
        levels: Any = None,
        labels: Any = None,
        *,
        ordered: bool | None = None,
        contrast: Any = None,
    ) -> Any:
        contrast = x.contrast if contrast is None and has_c_wrapper(x) else contrast
        x = _column(x)
        if levels is None:
            levels = self.levels
            numbers = checked_level_numbers(x, levels)
        else:  # other values become missing
            levels = list(levels) if np.ndim(levels) else [levels]
            numbers, _ = level_numbers(as_character(x), list(map(spelling, levels)))
            numbers = np.where(numbers < 0, level_numbers(x, levels)[0], numbers)
        if ordered is None:
            ordered = is_factor(x) and x.cat.ordered
        values = _from_codes(numbers, levels if labels is None else labels, len(levels), ordered)
        values.index = x.index
        return values if contrast is None else patsy.builtins.C(values, contrast)


class Ordered(Factor):
    """ordered(): a factor whose levels can be compared."""

    name = "ordered"

    def apply(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        return super().apply(x, *args, **kwargs, ordered=True)


class Relevel(LevelsTransform):
    """relevel(): makes `ref` the first level. As in R, a number is a level's position, from 1."""

    name = "relevel"

    @classmethod
    def fit(cls, x: Any, ref: Any) -> Self:
        levels = list(_levels_of(_column(x), unused=True))
        names = list(map(spelling, levels))
        if isinstance(ref, str | bool) and spelling(ref) in names:
            first = names.index(spelling(ref))
        elif not isinstance(ref, str | bool) and ref in range(1, len(levels) + 1):
            first = int(ref) - 1
        else:
            raise ValueError(
                f"ref={ref!r} is not one of the levels {quoted_list(names)}; give a level in "
                "quotes, or its position"
            )
        return cls((levels.pop(first), *levels))

    def apply(self, x: Any, ref: Any) -> pd.Series:
        x = _column(x)
        values = _from_codes(checked_level_numbers(x, self.levels), self.levels, len(self.levels))
        return values.set_axis(x.index)


class AddNA(LevelsTransform):
    """addNA(): makes missing values a last level, "NA"."""

    name = "addNA"

    @classmethod
    def fit(cls, x: Any) -> Self:
        levels = _levels_of(_column(x), unused=True)
        if "NA" in levels:
            raise ValueError("a level is named 'NA' already; rename it")
        return cls(levels)

    def apply(self, x: Any) -> pd.Series:
        x = _column(x)
        size = len(self.levels) + 1
        codes = checked_level_numbers(x, self.levels) % size
        return _from_codes(codes, [*self.levels, "NA"], size).set_axis(x.index)


class Interaction(LevelsTransform):
    """interaction(): a level for each combination, the first factor changing fastest."""

    name = "interaction"

    @classmethod
    def fit(cls, *factors: Any, drop: bool = False, sep: str = ".") -> Self:
        levels = tuple(_levels_of(_column(x), unused=False) for x in factors)
        check_width(math.prod(map(len, levels)))
        return cls(levels)

    def apply(self, *factors: Any, drop: bool = False, sep: str = ".") -> pd.Series:
        columns = list(map(_column, factors))
        numbers = np.array(list(map(checked_level_numbers, columns, self.levels)))
        combined = np.ravel_multi_index(numbers, list(map(len, self.levels)), "clip", "F")
        combined[(numbers < 0).any(axis=0)] = -1
        labels = [[str(spelling(level)) for level in levels] for levels in reversed(self.levels)]
        names = [sep.join(reversed(parts)) for parts in itertools.product(*labels)]
        if len(set(names)) < len(names):
            raise ValueError(
                "two combinations of levels would have the same name; give a sep other than "
                f"{sep!r}"
            )
        return _from_codes(combined, names, len(names)).set_axis(columns[0].index)


@dataclass(frozen=True)
class Cut(Transform):
    """cut(): the interval that holds each value. Values outside all intervals become missing."""

    name = "cut"

    breaks: Array

    @classmethod
    def fit(cls, x: Any, breaks: Any, *args: Any, **kwargs: Any) -> Self:
        if np.size(breaks) > 1:
            ends = np.sort(np.asarray(breaks, dtype=float))
        else:
            count = int(np.ravel(breaks)[0])
            if count < 2:
                raise ValueError(
                    "breaks must be a number of intervals, at least 2, or a vector of cut points"
                )
            check_width(count)
            ends = np.linspace(np.nanmin(_numbers(x)), np.nanmax(_numbers(x)), count + 1)
            ends[[0, -1]] += np.array([-1, 1]) * np.ptp(ends) / 1000
        if not (ends[1:] > ends[:-1]).all():
            raise ValueError(f"the breaks must differ, but are {quoted_list(ends)}")
        return cls(ends)

    def apply(
        self,
        x: Any,
        breaks: Any,
        labels: Any = None,
        include_lowest: bool = False,
        right: bool = True,
        dig_lab: int = 3,
        ordered_result: bool = False,
    ) -> pd.Series:
        values = _numbers(x)
        size = len(self.breaks) - 1
        numbers = np.searchsorted(self.breaks, values, "left" if right else "right") - 1
        if include_lowest:
            numbers[values == self.breaks[0 if right else -1]] = 0 if right else size - 1
        numbers[numbers == size] = -1
        if labels is False:
            return pd.Series(numbers + 1.0, _column(x).index).where(numbers >= 0)
        if labels is None:
            labels = self._interval_labels(right, include_lowest, dig_lab)
        return _from_codes(numbers, labels, size, ordered_result).set_axis(_column(x).index)

    def record(self) -> Record:
        return Record(self.name, breaks=self.breaks)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(record.array("breaks", (None,), finite=False))

    def _interval_labels(self, right: bool, include_lowest: bool, min_digits: int) -> list[str]:
        for digits in range(min(min_digits, _MAX_DIGITS), _MAX_DIGITS + 1):
            ends = [f"{end + 0.0:.{digits}g}".replace("inf", "Inf") for end in self.breaks]
            if len(set(ends)) == len(ends):
                break
        ends = [" Inf" if end == "Inf" else end for end in ends]  # as R pads it
        form = "({},{}]" if right else "[{},{})"
        names = [form.format(*pair) for pair in itertools.pairwise(ends)]
        if include_lowest:
            outer = 0 if right else -1
            names[outer] = f"[{names[outer][1:-1]}]"
        return names


@dataclass(frozen=True)
class Quantile(Transform):
    """quantile(): quantiles of the training rows, for use as breaks or knots."""

    name = "quantile"

    values: Array

    @classmethod
    def fit(cls, x: Any, probs: Any = (0, 0.25, 0.5, 0.75, 1), na_rm: bool = True) -> Self:
        return cls(np.nanquantile(_numbers(x), np.ravel(probs)))

    def apply(self, *args: Any, **kwargs: Any) -> Any:
        return Vector(self.values.tolist()) if len(self.values) > 1 else self.values.item()

    def record(self) -> Record:
        return Record(self.name, values=self.values)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(record.array("values", (None,)))


def _column(x: Any) -> pd.Series:
    x = unwrapped(x)
    return pd.Series(np.ravel(x) if np.shape(x)[1:] == (1,) else x)


def _numbers(x: Any) -> Array:
    values = number(_column(x))
    if not pd.api.types.is_numeric_dtype(values):
        raise TypeError("it takes numbers, and not text or a factor")
    return values.to_numpy(dtype=float, na_value=np.nan)


def _levels_of(x: pd.Series, unused: bool) -> tuple[Any, ...]:
    if is_logical(x):
        return (False, True)
    values = x.astype("category")
    return tuple((values if unused else values.cat.remove_unused_categories()).cat.categories)


def _from_codes(
    numbers: Array, labels: Sequence[Any], size: int, ordered: bool = False
) -> pd.Series:
    """Return a factor of `size` levels from level numbers. Levels with equal labels are merged."""
    if isinstance(labels, str) or len(labels) != size:
        raise ValueError(f"it needs {size} labels, one for each level")
    merged, names = pd.factorize(pd.Series(list(labels), dtype=object))
    codes = np.append(merged, -1)[numbers]
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(names, object), bool(ordered)))
