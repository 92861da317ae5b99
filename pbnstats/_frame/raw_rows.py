"""Rows that reach a user's classifier as they were given: sparse, text, or a table."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .sample import Array


@dataclass(frozen=True, eq=False)
class RawRows:
    """Stands in for an array of inputs or of fitted columns, as far as picking rows goes."""

    #: A CSR matrix, a vector of texts as objects, or a data frame.
    values: Any

    def __len__(self) -> int:
        return self.values.shape[0]

    def __getitem__(self, rows: Array | slice) -> RawRows:
        """Return a copy of the rows with these numbers, in this slice, or under this mask."""
        numbers = np.arange(len(self))[rows]
        return RawRows(getattr(self.values, "iloc", self.values)[numbers])


class InputTags(NamedTuple):
    """What a model takes in place of a model matrix."""

    #: Whether it takes a sparse matrix, and a dense one of any width.
    sparse: bool = False
    #: Whether it turns texts into numbers, and whether it begins with the user's own code, which
    #: may do so.
    text: bool = False
    own_code: bool = False
    #: Whether it picks columns from a table; and which, if it names them all.
    table: bool = False
    picked: frozenset[str] | None = None
    #: If it fills in missing values: the columns in which it cannot, since they are documents.
    unfilled: frozenset[str] | None = None
