"""The extent of each numeric variable in the training rows, by which other units show up."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .._diagnostics.note import Note
from .._io.record import Record
from .sample import Array, Sample, subsample
from .variables import Variable

#: New rows get a warning if over this share of them lack an input, or are far out in a variable;
#: but not for fewer rows than this, which are more likely a deliberate example.
_NOTABLE_SHARE = 0.05
_FEWEST_ROWS = 3
#: A variable's typical size is this quantile of its absolute values, on this many rows of a role.
_SIZE_QUANTILE = 0.9
_ROWS_FOR_SIZE = 2000
#: New rows are in a larger unit if their typical size is less by this factor. It takes this many
#: distinct values to tell them from a chosen few.
_SHRUNK = 8
_MIN_DISTINCT = 20


class Extents(NamedTuple):
    """Each array is (variables,). They are rounded, so that a saved model holds no row's value."""

    low: Array
    high: Array
    #: The typical size, in the role where that is least.
    size: Array

    @classmethod
    def of(cls, inputs: Array, sample: Sample) -> Self:
        rows, _ = subsample(sample, _ROWS_FOR_SIZE)
        by_role = (inputs[rows[sample.role[rows] == j]] for j in np.unique(sample.role))
        size = np.min([_typical_size(each) for each in by_role], axis=0)
        low, high = inputs.min(axis=0), inputs.max(axis=0)
        step, size_step = _second_digit(high - low), _second_digit(size)
        size = np.floor(size / size_step) * size_step
        return cls(np.floor(low / step) * step, np.ceil(high / step) * step, size)

    def notes(self, variables: Sequence[Variable], inputs: Array) -> Iterator[Note]:
        """Yield a warning on the variables in which new `inputs` are unlike the training rows."""
        if not len(inputs):
            return
        span = self.high - self.low
        n_far = ((inputs < self.low - span) | (inputs > self.high + span)).sum(axis=0)
        is_far = is_notable(n_far, len(inputs)) & (span > 0)
        some = inputs[:: len(inputs) // _ROWS_FOR_SIZE + 1]
        is_shrunk = _SHRUNK * _typical_size(some) < self.size
        found = []
        for j in np.flatnonzero(is_far | is_shrunk).tolist():
            name, fitted = variables[j].name, f"{self.low[j]:.6g} to {self.high[j]:.6g}"
            if variables[j].levels is not None:
                continue
            if is_far[j]:
                found.append(
                    f"{name!r} is far outside its training range of {fitted} in {n_far[j]} rows"
                )
            elif len(np.unique(some[:, j])) >= _MIN_DISTINCT:
                n_small = (_SHRUNK * np.abs(inputs[:, j]) < self.size[j]).sum()
                found.append(
                    f"{name!r}, whose training range is {fitted}, is near 0 in {n_small} rows"
                )
        if found:
            more = f"; likewise {len(found) - 5} more columns" if len(found) > 5 else ""
            yield Note.warning(
                "unlike-training-rows",
                f"The {len(inputs)} new rows are unlike the training rows: "
                f"{'; '.join(found[:5])}{more}. Their predictions are extrapolations. Check the "
                "units, and look for codes for missing values.",
            )

    def record(self) -> Record:
        return Record("extents", **self._asdict())

    @classmethod
    def from_record(cls, record: Record, n_variables: int) -> Self:
        return cls(*(record.array(name, (n_variables,), False) for name in cls._fields))


def is_notable(count: Any, n_rows: int) -> Any:
    """Return whether so many of the rows to predict for call for a warning."""
    return (count > _NOTABLE_SHARE * n_rows) & (count >= _FEWEST_ROWS)


def _typical_size(inputs: Array) -> Array:
    return np.quantile(np.abs(inputs), _SIZE_QUANTILE, axis=0)


def _second_digit(values: Array) -> Array:
    """Return the unit of each value's second significant digit."""
    return 10.0 ** (np.floor(np.log10(np.where(values > 0, values, 1))) - 1)
