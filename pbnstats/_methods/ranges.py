"""Assumptions that are known only to lie in a range, and the values at which to fit them."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from .._io.record import Record
from .._utils import options

#: Two values of an assumption are far apart if their log-odds differ by more than this.
_WIDE_GAP = 1.0


class Range(NamedTuple):
    """The least and greatest value of an assumption, and the `value` at which it is reported."""

    low: float
    high: float
    value: float

    @classmethod
    def point(cls, value: float) -> Self:
        """Return the range of an assumption that is known exactly."""
        return cls(value, value, value)

    @classmethod
    def read(cls, name: str, given: Any, check: Callable[[Any], float] | None = None) -> Self:
        """Read a number, or a pair that is reported at its midpoint. By default each is a share."""
        check = check or partial(options.number, name, low=0, high=1)
        if isinstance(given, cls):
            return given
        if isinstance(given, str) or not np.iterable(given):
            return cls.point(check(given))
        values = list(map(check, given))
        if len(values) != 2 or values[0] > values[1]:
            raise ValueError(
                f"{name} must be a number, or a range (low, high) with the lower value first; got "
                f"{tuple(values)}."
            )
        return cls(values[0], values[1], (values[0] + values[1]) / 2)

    @property
    def ends(self) -> tuple[float, ...]:
        """The two ends, or nothing if the range is a single value."""
        return (self.low, self.high) if self.low < self.high else ()

    def __str__(self) -> str:
        return f"{self.low:.3g} to {self.high:.3g}" if self.ends else f"{self.value:.4g}"

    def record(self) -> Record:
        return Record("assumed range", **self._asdict())

    @classmethod
    def from_record(cls, record: Record) -> Self:
        low, high, value = map(record.number, cls._fields)
        record.require(0 <= low <= value <= high < 1, "value", "is out of range")
        return cls(low, high, value)


class Point(NamedTuple):
    """One value of the prior, with one of ρ if that is to be set."""

    prior: float
    rho: float | None = None


@dataclass(frozen=True)
class Ranges:
    """The ranges of the prior and of ρ. Each is None unless it has two different ends."""

    prior: Range | None = None
    rho: Range | None = None
    #: The values at which further fits are made, beside the one that is reported.
    points: tuple[Point, ...] = ()

    @classmethod
    def of(cls, prior: Range | None, rho: Range | None = None) -> Self:
        """Return the ranges, with a point at each corner; or at and between a single range's ends.

        A wide prior also has points midway between its corners. No ρ is over 1 - π.
        """
        if prior is None:
            return cls()
        if rho is None:
            return cls(_if_wide(prior), None, tuple(map(Point, _other_values(prior))))
        if prior.ends and rho.ends:
            is_wide = len(_other_values(prior)) > len(prior.ends)
            pairs = list(itertools.product(prior if is_wide else prior.ends, rho.ends))
        else:
            pairs = [(each, rho.value) for each in _other_values(prior)]
            pairs += [(prior.value, each) for each in _other_values(rho)]
        capped = (Point(p, min(r, 1 - p)) for p, r in pairs)
        return cls(_if_wide(prior), _if_wide(rho), tuple(dict.fromkeys(capped)))

    def __bool__(self) -> bool:
        return self.prior is not None or self.rho is not None

    def __str__(self) -> str:
        named = ("prior", self.prior), ("rho", self.rho)
        return " and ".join(f"{name} from {each}" for name, each in named if each is not None)

    def record(self) -> Record:
        return Record(
            "ranges",
            prior=self.prior and self.prior.record(),
            rho=self.rho and self.rho.record(),
            points=[Record("point", **point._asdict()) for point in self.points],
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        saved = (record.optional(record.child, name, "assumed range") for name in ("prior", "rho"))
        prior, rho = (None if each is None else Range.from_record(each) for each in saved)
        points = (
            Point(point.number("prior"), point.optional(point.number, "rho"))
            for point in record.items("points", Record)
        )
        return cls(prior, rho, tuple(points))


def read_rho(given: Any, prior: Range, may_be_zero: bool) -> Range:
    """Check ρ or its range, which must leave room for the prior."""
    # Each end of one range must be possible with some value of the other.
    rho = Range.read("rho", given, lambda value: options.rho(value, prior.low, may_be_zero))
    low = options.rho(rho.low, prior.high, may_be_zero)
    return Range(low, rho.high, min(rho.value, 1 - prior.value))


def _other_values(given: Range) -> list[float]:
    """Return a range's ends and midpoint, other than the value that is reported.

    A limit can peak between them if they are far apart in log-odds. One more value then goes there.
    """
    values = sorted({*given, (given.low + given.high) / 2})
    if len(values) == 3 and given.low > 0:
        log_odds = logit(values)
        widest = np.diff(log_odds).argmax()
        if log_odds[widest + 1] - log_odds[widest] > _WIDE_GAP:
            values.append(float(expit(log_odds[widest : widest + 2].mean())))
    return [value for value in values if value != given.value]


def _if_wide(given: Range | None) -> Range | None:
    return given if given is not None and given.ends else None
