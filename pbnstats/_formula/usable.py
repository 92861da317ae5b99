"""Find the training rows in which every term has a value, and read their variables."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._core.options import listing
from .._core.sample import Array
from .._diagnostics.note import (
    Note,
)
from .._inputs.variables import Variable, read_all
from .coding import Learnt
from .rows import Complete, GivenRows


class Usable(NamedTuple):
    """A mask of the rows to use; their weights; notes; and the terms, as run on those rows."""

    used: Array
    weights: Array
    notes: list[Note]
    learnt: Learnt


def usable(rows: GivenRows, dense: bool) -> Usable:
    """`dense` is as in `model_frame`."""
    complete = rows.complete()
    learnt = _learnt(rows, complete, dense)
    if learnt.undefined:
        undefined = {}
        for code, missing in learnt.undefined.items():
            undefined[rows.terms.formula.show(code)] = mask = complete.used.copy()
            mask[complete.used] = missing
        complete = rows.complete(undefined)
        # A term that drops rows keeps what it learnt, or its new breaks could drop more.
        known = {code: learnt.transforms[code] for code in learnt.undefined}
        learnt = _learnt(rows, complete, dense, known)
    if learnt.undefined:
        raise ValueError(
            f"The term {rows.terms.formula.show(next(iter(learnt.undefined)))!r} is missing in "
            "other rows once its missing ones are dropped. Compute it as a column before fitting."
        )
    return Usable(complete.used, complete.weights[complete.used], complete.notes, learnt)


def _learnt(
    rows: GivenRows, complete: Complete, dense: bool, known: Mapping[str, Any] = {}
) -> Learnt:
    used, columns, weights, notes = complete
    at = slice(None) if used.all() else used
    variables = tuple(_variable(values.iloc[at], rows, notes) for values in columns.values())
    variables += tuple(
        variable.marker(variable.read(columns[variable.name].iloc[at]))
        for variable in variables
        if variable.name in rows.terms.optional
    )
    inputs = _as_stored(rows.data, variables) if used.all() else None
    if inputs is None:
        inputs = read_all(variables, lambda v: v.read(columns.pop(v.name).iloc[at]), used.sum())
    return Learnt.on(rows.terms, variables, inputs, weights[at], dense, known)


def _variable(values: pd.Series, rows: GivenRows, notes: list[Note]) -> Variable:
    """Return what the complete rows' `values` are, adding to `notes` what was done to them."""
    name = values.name
    if not isinstance(values.dtype, pd.CategoricalDtype) or not values.count():
        if pd.api.types.infer_dtype(rows.terms.column(rows.data, name)) == "string":
            notes.append(
                Note("numbers-as-text", f"{name!r} holds numbers as text, and was read as numbers.")
            )
        return Variable(name, None)
    levels = values.cat.remove_unused_categories().cat.categories
    unused = values.cat.categories.difference(levels, sort=False)
    declared = None
    if len(unused):
        notes.append(
            Note("unused-levels", f"Unused levels of {name!r} were dropped: {listing(unused)}.")
        )
        declared = tuple(values.cat.categories.tolist())
    return Variable(name, tuple(levels.tolist()), bool(values.cat.ordered), declared)


def _as_stored(data: pd.DataFrame, variables: tuple[Variable, ...]) -> Array | None:
    """Return the variables if all are floats already: mostly a view, which spares a second copy."""
    if not variables or any(variable.levels is not None for variable in variables):
        return None
    chosen = data.iloc[:, data.columns.map(str).get_indexer_for([v.name for v in variables])]
    if not (chosen.dtypes == np.float64).all():
        return None
    return np.asfortranarray(chosen.to_numpy())  # as `read_all` lays them out
