"""Read a formula and its data into a model frame."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._core.basis import Basis
from .._core.limits import check_size
from .._core.matrix import Matrix
from .._core.options import listing
from .._core.sample import Array, Sample
from .._core.scaling import Scaling, for_network, standardise
from .._inputs.arrays import FORMULA, Layout
from .._inputs.columns import Variable, as_frame, column, per_row, read_all, refuse
from .._inputs.labels import Labels
from .design import OFFSET, Design
from .frame import ModelFrame, as_rows, offset_of
from .rewriting import BoundText, quoted
from .rows import Rows, named_in, read_chances, read_counts

#: The peak of the kernel of model="rbf": the prior variance of a score, at the default ridge.
_KERNEL_HEIGHT = 10.0


def model_frame(
    formula: Any,
    data: Any,
    caller: Mapping[str, Any],
    *,
    positive: Any = None,
    prepare: str = "ridge",
    weights: Any = None,
    groups: Any = None,
    offset: Any = None,
    sigma: Any = None,
    validation: Any = None,
    unlabeled: Any = None,
    confidence: bool = False,
) -> ModelFrame:
    """Read and check everything that has a value per row.

    The columns are prepared for a "ridge", "lasso", "unpenalised" or "rbf" fit, or for a network
    that takes them "standardised" or "raw". With `confidence`, every row is positive.
    """
    layout = None if isinstance(formula, str) else Layout.of(formula, data)
    if layout is not None:
        formula, data = FORMULA, layout.frame((formula, data), "the inputs")
    data, reserved = as_frame(data), []
    if offset is not None:
        if not isinstance(offset, str):
            data, offset = data.assign(**{OFFSET: per_row(data, "offset", offset)}), OFFSET
        caller = formula.names if isinstance(formula, BoundText) else caller
        formula, reserved = f"{formula} + offset({quoted(offset)})", [offset]
    arguments = {"weights": weights, "groups": groups, "sigma": sigma}
    rows = Rows.read(formula, data, caller, arguments, reserved)
    if confidence:
        remedy = "The left side is each positive's probability of being positive."
        rows = replace(rows, label=read_chances(rows.label, remedy))
    if unlabeled is not None:
        rows = rows.with_unlabeled(as_rows(layout, unlabeled, "unlabeled"), arguments)
    used, columns, counts, notes = rows.complete()
    at = slice(None) if used.all() else used
    label, counts = rows.label.iloc[at], counts[at]

    given = rows.extras["sigma"].to_numpy()[used] if sigma is not None else None
    if confidence:
        labels, role, given = (
            Labels(1, 0),
            np.zeros(len(label), dtype=int),
            label.to_numpy(copy=True),
        )
    else:
        labels = Labels.find(label[~rows.appended[at]], positive)
        role = np.where(rows.appended[at], 2, ~labels.is_positive(label))
    clusters = None if groups is None else pd.factorize(rows.extras["groups"][used])[0]
    _check_sizes(np.bincount(role, counts, 3 * (unlabeled is not None)), clusters)

    variables = [_variable(values.iloc[at], rows.data, notes) for values in columns.values()]
    coded = read_all(variables, lambda name: columns.pop(name).iloc[at], len(label))
    design = Design(rows.terms, tuple(variables), coded, counts)
    scaling, basis, matrix = _prepare(design, rows.data.index[at], prepare, notes)
    intercept, kernel = bool(scaling.unit.size) or basis is not None, basis is not None
    sample = Sample(matrix.x, role, counts, clusters, intercept, None, matrix.offset, kernel)
    frame = ModelFrame(
        data, rows.data, used, given, sample, labels, design, scaling, basis, tuple(notes), layout
    )
    return frame if validation is None else _with_validation(frame, validation, weights, groups)


def _prepare(
    design: Design, index: pd.Index, prepare: str, notes: list[str]
) -> tuple[Scaling, Basis | None, Matrix]:
    design.check_size(dense=prepare in ("ridge", "unpenalised"))
    x, counts, skip = design.build(design.coded, index), design.weights, design.offset_columns
    if prepare in ("standardised", "raw"):
        if skip.size:
            raise ValueError("An offset needs model='linear' or 'rbf'. Leave it out.")
        scaling = for_network(x, counts, design.intercept_column(), prepare == "raw")
        columns = scaling.apply(x)
    else:
        unit = np.setdiff1d(design.unit_columns(x), skip)
        scaling, columns = standardise(x, counts, unit, prepare != "unpenalised", skip)
        notes += _lost_columns(design, scaling)
    if len(scaling.kept) <= (prepare == "rbf" and scaling.unit.size > 0):
        raise ValueError("The formula has nothing to fit. Add a term, or keep the intercept.")
    if prepare != "rbf":
        return scaling, None, Matrix(columns, offset_of(design, x))
    basis = Basis.learn(columns, counts, _KERNEL_HEIGHT)
    check_size(len(x), len(basis.mixing), dense=True)
    return scaling, basis, Matrix(basis(columns), offset_of(design, x))


def _check_sizes(sizes: Array, clusters: Array | None) -> None:
    if sizes.min() < 2:
        names = "positive", "other", "unlabeled"
        counted = " and ".join(f"{n:.0f} {name}" for n, name in zip(sizes, names, strict=False))
        raise ValueError(
            f"Each group needs at least 2 complete observations, but there are {counted}. "
            "Collect more rows."
        )
    if clusters is not None and not clusters.any():
        raise ValueError("groups has a single cluster, which cannot be resampled. Leave it out.")


def _variable(values: pd.Series, data: pd.DataFrame, notes: list[str]) -> Variable:
    name = values.name
    if not isinstance(values.dtype, pd.CategoricalDtype):
        if pd.api.types.infer_dtype(column(data, name)) == "string":
            notes.append(f"{name!r} holds numbers as text, and was read as numbers.")
        return Variable(name, None)
    levels = values.cat.remove_unused_categories().cat.categories
    unused = values.cat.categories.difference(levels, sort=False)
    if len(unused):
        notes.append(f"Unused levels of {name!r} were dropped: {listing(unused)}.")
    return Variable(name, tuple(levels.tolist()))


def _lost_columns(design: Design, scaling: Scaling) -> list[str]:
    """Return a note on the columns that have no coefficient."""
    names = pd.Index(design.names)
    if names.has_duplicates:
        raise ValueError(
            f"Two coefficients would be named {names[names.duplicated()][0]!r}. Rename that column."
        )
    live = design.sources(np.arange(len(names)))
    lost = [v.name for j, v in enumerate(design.variables) if j not in live]
    lost += list(names.delete(np.append(scaling.kept, design.offset_columns)))
    if not lost:
        return []
    return [f"Not estimated, being constant or aliased with earlier columns: {listing(lost, 50)}."]


def _with_validation(frame: ModelFrame, validation: Any, weights: Any, groups: Any) -> ModelFrame:
    """Add held-out positives. They have weights and clusters if they have those columns."""
    data, terms = frame.as_rows(validation, "validation"), frame.design.terms
    if set(data.columns.map(str)) >= set(terms.formula.used(terms.formula.left)):
        label = terms.label(data)
        wrong = label.notna() & ~frame.labels.is_positive(label)
        refuse(label, wrong, "but validation must hold positives only", "Drop the other rows.")
    weight, group = named_in(data, weights), named_in(data, groups)
    coded, counts = frame.design.read(data, "validation"), read_counts(weight, len(data))
    used = ~np.isnan(coded).any(axis=1) & (counts > 0) & (group is None or group.notna().to_numpy())
    if not used.any():
        raise ValueError("validation has no complete rows. Supply some, or leave it out.")
    matrix = frame.matrix(coded[used], data.index[used])
    held = Sample(
        x=matrix.x,
        offset=matrix.offset,
        role=np.zeros(used.sum(), dtype=int),
        weights=counts[used],
        clusters=None if group is None else pd.factorize(group[used])[0],
        intercept=frame.sample.intercept,
    )
    notes = () if used.all() else (f"Incomplete validation rows were dropped: {(~used).sum()}.",)
    sample = replace(frame.sample, validation=held)
    return replace(frame, sample=sample, notes=frame.notes + notes, validation_coded=coded[used])
