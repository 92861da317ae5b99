"""Read a formula and its data into a model frame."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._diagnostics.note import Note
from .._formula.coding import Learnt
from .._formula.model_spec import OFFSET, Design
from .._formula.response import read_label
from .._learners.features import ModelMatrix, Prepared
from .._utils.options import listing
from .arrays import FORMULA, read_arrays
from .columns import refuse
from .copies import private
from .dataset import Complete, GivenRows, Usable
from .labels import Labels
from .margins import Margins, margin_columns
from .model_frame import Counted, Encoder, ModelFrame, as_rows
from .raw_inputs import raw_usable
from .raw_rows import Intake
from .sample import OTHER, POSITIVE, SEPARATE, Array, Balance, Sample, by_size, rescaled
from .sampling_design import named_in, own_values, read_chances, read_counts, read_sampling_weights
from .tables import as_frame, per_row
from .variables import Variable, read_all

#: The most lost columns that a note lists.
_MOST_LISTED = 50


def model_frame(
    formula: Any,
    data: Any,
    caller: Mapping[str, Any],
    prepare: Callable[[ModelMatrix], Prepared],
    *,
    dense: bool = False,
    intake: Intake | None = None,
    positive: Any = None,
    weights: Any = None,
    sampling_weights: Any = None,
    balance: Balance = by_size,
    groups: Any = None,
    offset: Any = None,
    sigma: Any = None,
    margins: Margins | None = None,
    validation: Any = None,
    separate: tuple[str, Any] | None = None,
    confidence: bool = False,
) -> ModelFrame:
    """Read and check everything that has a value per row.

    `prepare` makes the fitted columns, and `dense` says that the fit will hold their Hessian. With
    `confidence`, that is on the left side, and every row is positive. `separate` is a further
    group: the name of its argument, and its table. `balance` scales the groups' sampling weights.
    """
    # 1. Take a copy of the table, and read the formula against it.
    intake = intake or Intake()
    layout = None
    if not isinstance(formula, str):
        layout, data = read_arrays(formula, data, intake, dense)
        formula = FORMULA
    data = private(as_frame(data))
    if offset is not None and not isinstance(offset, str):
        data = data.assign(**{OFFSET: per_row(data, "offset", offset)})
        offset = OFFSET
    extras = {
        "weights": weights,
        "sampling_weights": sampling_weights,
        "groups": groups,
        "sigma": sigma,
    }
    rows = GivenRows.read(formula, data, caller, extras, offset)
    if margins is not None:
        rows = rows.with_required(margin_columns(margins, data, layout).values())
    if confidence:
        remedy = "The left side is each positive's probability of being positive."
        if rows.counts is not None:
            raise ValueError(f"{rows.label.name} gives counts. {remedy} Give counts as weights=.")
        rows = replace(rows, label=read_chances(rows.label, remedy))
    group_names = ["positive", "other"]
    unweighted = None
    if separate is not None:
        what = separate[0]
        table = as_rows(layout, separate[1], what)
        rows = rows.with_separate(table, what)
        group_names.append(what)
        if own_values(table, "sampling_weights", sampling_weights) is None:
            unweighted = what

    # 2. Run the terms on the complete rows, and leave out any in which a term is missing.
    used, weights_of_used, notes, learnt = raw_usable(rows, intake) or usable(rows, dense)

    # 3. Sort the rows into groups and clusters. A row of counts becomes one row for each group.
    at: Any = slice(None) if used.all() else used  # a slice copies nothing
    label, counts, counted = rows.label.iloc[at], weights_of_used, None
    if rows.counts is not None:
        origins, side = np.nonzero(rows.counts[used])
        counted = Counted(origins, weights_of_used)
        at = np.flatnonzero(used)[origins]
        label = pd.Series(1 - side, name=label.name)
        counts = read_counts(pd.Series(rows.counts[at, side] * counts[origins]), len(label))
    given_sigma = None if sigma is None else rows.extras["sigma"].to_numpy()[at].copy()
    if confidence:
        labels = Labels(1, 0)
        group = np.full(len(label), POSITIVE)
        given_sigma = label.to_numpy(copy=True)
    else:
        labels = Labels.find(label[~rows.separate[at]], positive)
        group = np.where(labels.is_positive(label), POSITIVE, OTHER)
        group[rows.separate[at]] = SEPARATE
    clusters = None if groups is None else pd.factorize(rows.extras["groups"].iloc[at])[0]
    _check_sizes(
        np.bincount(group, counts, 0 if separate is None else SEPARATE + 1), group_names, clusters
    )
    importance, mass = None, counts
    if sampling_weights is not None:
        given = rows.extras["sampling_weights"].to_numpy()[at]
        importance = rescaled(given, counts, group, balance)
        mass = counts * importance
        notes += [] if unweighted is None else [_unweighted(unweighted)]

    # 4. Learn the design, and from its matrix the fitted columns.
    design, x = learnt.design(rows.data.index[used], dense)
    inputs = learnt.inputs
    if counted is not None:
        inputs, x = inputs[counted.origins], x[counted.origins]
    special = design.intercept_column, design.unit_columns(x), design.offset_columns
    features, fitted, pruned = prepare(ModelMatrix(x, mass, *special, design.factor_columns))
    if pruned:
        notes += _lost_columns(design, features.scaling.kept)

    sample = Sample(
        x=fitted,
        group=group,
        weights=counts,
        clusters=clusters,
        intercept=features.intercept,
        offset=design.offset(x),
        kernel=features.basis is not None,
        levels=None if features.variables is None else features.variables.levels,
        importance=importance,
    )
    frame = ModelFrame(
        encoder=Encoder(design, features, labels, layout),
        given=data,
        data=rows.data,
        columns=rows.columns,
        used=used,
        inputs=inputs,
        sample=sample,
        notes=tuple(notes),
        given_sigma=given_sigma,
        counted=counted,
    )
    return frame if validation is None else _with_validation(frame, validation, extras)


def _unweighted(what: str) -> Note:
    text = f"The table {what} has no sampling weights of its own, and is taken as a fair sample."
    return Note("table-unweighted", text)


def _check_sizes(sizes: Array, names: list[str], clusters: Array | None) -> None:
    if sizes.min() < 2:
        counted = " and ".join(f"{n:.0f} {name}" for n, name in zip(sizes, names, strict=False))
        raise ValueError(
            f"Each group needs at least 2 complete observations, but there are {counted}. "
            "Collect more rows."
        )
    if clusters is not None and not clusters.any():
        raise ValueError("groups has a single cluster, which cannot be resampled. Leave it out.")


def _lost_columns(design: Design, kept: Array) -> list[Note]:
    """Return a note on the variables and columns that have no coefficient."""
    names = pd.Index(design.names)
    if names.has_duplicates:
        raise ValueError(
            f"Two coefficients would be named {names[names.duplicated()][0]!r}. Rename that column."
        )
    with_columns = set(design.sources(np.arange(len(names))))
    lost = [v.name for j, v in enumerate(design.variables) if j not in with_columns and not v.marks]
    lost += list(names.delete(np.append(kept, design.offset_columns)))
    if not lost:
        return []
    listed = listing(lost, _MOST_LISTED)
    return [
        Note("aliased", f"Not estimated, being constant or aliased with earlier columns: {listed}.")
    ]


def _with_validation(frame: ModelFrame, validation: Any, extras: Mapping[str, Any]) -> ModelFrame:
    """Add held-out positives. They have weights and clusters if they have those columns."""
    encoder = frame.encoder
    data = encoder.as_rows(validation, "validation")
    if set(data.columns.map(str)) >= set(encoder.terms.label_aliases):
        label = read_label(encoder.terms, data)
        wrong = label.notna() & ~encoder.labels.is_positive(label)
        refuse(label, wrong, "but validation must hold positives only", "Drop the other rows.")
    inputs = encoder.design.read(data, "validation")
    counts = read_counts(named_in(data, extras["weights"]), len(data))
    clusters = named_in(data, extras["groups"])
    used = encoder.design.complete(inputs) & (counts > 0)
    given = named_in(data, extras["sampling_weights"])
    if given is not None:
        given = read_sampling_weights(given)
        used &= given.to_numpy() > 0
    if clusters is not None:
        used &= clusters.notna().to_numpy()
    if not used.any():
        raise ValueError("validation has no complete rows. Supply some, or leave it out.")
    matrix = encoder.matrix(inputs[used], data.index[used])
    group = np.full(used.sum(), POSITIVE)
    positives = Sample(
        x=matrix.x,
        group=group,
        weights=counts[used],
        clusters=None if clusters is None else pd.factorize(clusters[used])[0],
        intercept=frame.sample.intercept,
        offset=matrix.offset,
        importance=None if given is None else rescaled(given.to_numpy()[used], counts[used], group),
    )
    notes = (
        []
        if used.all()
        else [
            Note("validation-dropped", f"Incomplete validation rows were dropped: {(~used).sum()}.")
        ]
    )
    if given is None and extras["sampling_weights"] is not None:
        notes.append(_unweighted("validation"))
    return replace(
        frame,
        sample=replace(frame.sample, validation=positives),
        notes=(*frame.notes, *notes),
        validation_inputs=inputs[used],
    )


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
