"""R's model frame: the complete rows of the data, as the arrays that a fit needs."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._core.basis import Basis
from .._core.matrix import Matrix
from .._core.sample import Array, Sample
from .._core.scaling import Scaling, is_constant
from .._inputs.arrays import Layout
from .._inputs.columns import as_frame
from .._inputs.labels import Labels
from .design import Design


@dataclass(frozen=True)
class ModelFrame:
    """`used` marks the rows of `data` that `coded`, `sigma` and `sample` hold.

    `sigma` is σ or the confidence, if the user gave either; `layout` is set if they gave arrays.
    """

    #: The rows as given, and with any separate unlabeled rows after them.
    given: pd.DataFrame
    data: pd.DataFrame
    used: Array
    sigma: Array | None
    sample: Sample
    labels: Labels
    design: Design
    scaling: Scaling
    #: For model="rbf": the map from the standardised columns to those of `sample`.
    basis: Basis | None
    notes: tuple[str, ...]
    layout: Layout | None
    validation_coded: Array | None = None

    @property
    def coded(self) -> Array:
        """The input variables, with factors as level numbers."""
        return self.design.coded

    @property
    def index(self) -> pd.Index:
        return self.data.index[self.used]

    @property
    def names(self) -> list[str]:
        """The names of the standardised columns."""
        names = self.design.names
        return [names[j] for j in self.scaling.kept]

    @cached_property
    def live(self) -> list[int]:
        """The positions of the variables that vary, and are in some column that is fitted."""
        constant = is_constant(self.coded)
        return [j for j in self.design.sources(self.scaling.kept) if not constant[j]]

    @property
    def levels(self) -> Array:
        """The number of levels of each of the `live` variables; 0 for a numeric one."""
        return np.array([len(self.design.variables[j].levels or ()) for j in self.live])

    def as_rows(self, given: Any, what: str) -> pd.DataFrame:
        """Return further rows as a frame; they may be arrays if the training rows were."""
        return as_rows(self.layout, given, what)

    def read(self, given: Any, what: str) -> tuple[pd.Index, Array, Array]:
        """Return further rows' index, which of them are complete, and those rows' variables."""
        if given is None:
            return self.index, np.ones(len(self.coded), dtype=bool), self.coded
        rows = self.as_rows(given, what)
        coded = self.design.read(rows, what if what != "new" else "the new data")
        complete = np.asarray(~np.isnan(coded).any(axis=1))
        return rows.index, complete, coded if complete.all() else coded[complete]

    def matrix(self, coded: Array, index: Any = None) -> Matrix:
        """Return the fitted columns and any offset, for complete rows."""
        if coded is self.coded:
            return Matrix(self.sample.x, self.sample.offset)
        x = self.design.matrix(coded, range(len(coded)) if index is None else index)
        return fitted_columns(self.design, self.scaling, self.basis, x)


def fitted_columns(design: Design, scaling: Scaling, basis: Basis | None, x: Array) -> Matrix:
    """Return what is fitted of the model matrix `x`."""
    columns = scaling.apply(x)
    return Matrix(columns if basis is None else basis(columns), offset_of(design, x))


def offset_of(design: Design, x: Array) -> Array | None:
    return x[:, design.offset_columns].sum(axis=1) if design.terms.offsets else None


def as_rows(layout: Layout | None, given: Any, what: str) -> pd.DataFrame:
    return as_frame(given, what) if layout is None else layout.frame(given, what)
