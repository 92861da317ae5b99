"""Rows that reach a user's classifier unencoded, and the tags that say what it accepts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .sample import Array


@dataclass(frozen=True, eq=False)
class RawRows:
    """Unencoded rows, which support `len` and row indexing as an array of inputs does."""

    #: A CSR matrix, a vector of texts as objects, or a data frame.
    values: Any

    def __len__(self) -> int:
        return self.values.shape[0]

    def __getitem__(self, rows: Array | slice) -> RawRows:
        """Return a copy of the rows with these numbers, in this slice, or under this mask."""
        numbers = np.arange(len(self))[rows]
        return RawRows(getattr(self.values, "iloc", self.values)[numbers])


class InputTags(NamedTuple):
    """The kinds of input that a model accepts in place of a model matrix."""

    #: Whether the model accepts a sparse matrix, and a dense one of any width.
    sparse: bool = False
    #: Whether the model vectorizes text; and whether it starts with user code, which may do so.
    text: bool = False
    user_code: bool = False
    #: Whether the model selects columns from a table; and their names, if it names them all.
    table: bool = False
    selected_columns: frozenset[str] | None = None
    #: If the model imputes missing values: the document columns, which it cannot impute.
    not_imputed: frozenset[str] | None = None
