"""Read arrays and tensors, given in place of a formula and a frame, as a frame."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .tables import as_array, as_frame, is_foreign_column, is_table, per_row

#: The column that an array of labels becomes, and the formula that fits it on all the others.
LABEL = "(label)"
FORMULA = f"`{LABEL}` ~ ."


@dataclass(frozen=True)
class Layout:
    """The shape of one row of the training array, and the names that its entries were given."""

    shape: tuple[int, ...]
    names: tuple[Any, ...]

    @classmethod
    def of(cls, x: Any, y: Any) -> Layout:
        """Find the layout of the inputs `x`, having checked that they can be that."""
        x_is_scalar = not is_table(x) and np.ndim(x) == 0
        if x_is_scalar or isinstance(y, dict) or (is_table(y) and as_frame(y).shape[1] > 1):
            raise ValueError(
                "Give a formula like 'label ~ x1 + x2' and a DataFrame, or an array of inputs and "
                f"an array of labels; got {type(x).__name__} and {type(y).__name__}."
            )
        if is_table(x):
            names = tuple(as_frame(x).columns)
            return cls((len(names),), names)
        shape = _row_shape(x)
        return cls(shape, tuple(f"x{j + 1}" for j in range(np.prod(shape))))

    def inputs(self, rows: pd.DataFrame) -> tuple[Any, pd.Series]:
        """Undo `frame`."""
        x = rows[list(self.names)]
        if len(self.shape) != 1:
            x = x.to_numpy().reshape(-1, *self.shape)
        return x, rows[LABEL]

    def frame(self, given: Any, what: str) -> pd.DataFrame:
        """Return inputs, or a tuple of inputs and labels, as a frame."""
        if isinstance(given, tuple) and len(given) == 2:
            x, y = given
            rows = self.frame(x, what)
            return pd.concat([rows, _label_column(rows, y)], axis=1)
        if is_table(given) or isinstance(given, dict):
            return as_frame(given, what)
        x = as_array(given)
        if x.ndim == 0 or _row_shape(x) != self.shape:
            raise ValueError(f"{what} must have rows of shape {self.shape}; got shape {x.shape}.")
        return pd.DataFrame(x.reshape(len(x), len(self.names)), columns=self.names, copy=True)


def _row_shape(x: Any) -> tuple[int, ...]:
    """Return the shape of one row. A vector is a single column."""
    return tuple(np.shape(x)[1:]) or (1,)


def _label_column(rows: pd.DataFrame, y: Any) -> pd.Series:
    """Return a vector or a single column of labels, matched to `rows`."""
    if is_table(y):
        y = as_frame(y).squeeze(axis=1).to_numpy()
    elif not (isinstance(y, pd.Series) or is_foreign_column(y)):
        y = as_array(y)
        if y.shape[1:] == (1,):
            y = y[:, 0]
    return per_row(rows, "the labels", y).rename(LABEL)
