"""Turn a `Dataset` into a `ModelFrame`: drop the incomplete rows, and encode the rest."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._diagnostics.note import Note
from .._formula.coding import FittedTerms
from .._formula.model_spec import ModelSpec
from .._formula.response import read_label
from .._learners.features import FittedFeatures, ModelMatrix
from .._utils.limits import SizeCheck
from .._utils.options import quoted_list
from .columns import Labels, raise_for_rows
from .dataset import CompleteCases, Dataset, unweighted_table
from .estimability import NullSpace
from .extent import Extents
from .model_frame import CountTable, Encoder, ModelFrame
from .raw_inputs import UsableRows, raw_usable_rows
from .raw_rows import InputTags, RawRows
from .sample import OTHER, POSITIVE, SEPARATE, Array, Balance, Sample, by_size
from .sampling_design import read_freq_weights, read_probabilities
from .strata import Strata
from .variables import Variable, read_inputs

#: The maximum number of aliased columns that a note lists.
_MAX_LISTED = 50


def model_frame(
    dataset: Dataset,
    prepare: Callable[[ModelMatrix], FittedFeatures],
    input_tags: InputTags,
    check_size: SizeCheck,
    positive: Any,
    balance: Balance,
    is_confidence: bool = False,
) -> ModelFrame:
    """Drop a dataset's incomplete rows, and encode the rest as numbers.

    `prepare` turns the model matrix into the fitted columns, and `check_size` refuses one that is
    too large before it is built. `balance` scales each role's sampling weights. With
    `is_confidence`, the left side is each row's probability of being positive, and every row is a
    positive.
    """
    if is_confidence:
        dataset = _with_confidences(dataset)

    # 1. Evaluate the terms on the complete rows, and drop the rows in which a term is missing.
    used, notes, fitted_terms = raw_usable_rows(dataset, input_tags) or _usable_rows(
        dataset, check_size
    )

    # 2. Give each row its role and sampling design. A row of counts becomes a row per class.
    kept: Any = slice(None) if used.all() else used  # a slice copies nothing
    label, sampling, count_table = dataset.label.iloc[kept], dataset.design[kept], None
    if dataset.counts is not None:
        origins, side = np.nonzero(dataset.counts[used])
        count_table = CountTable(origins, sampling.freq_weights)
        kept = np.flatnonzero(used)[origins]
        label = pd.Series(1 - side, name=label.name)
        products = pd.Series(dataset.counts[kept, side] * count_table.weights[origins])
        sampling = sampling[origins].with_freq_weights(read_freq_weights(products).to_numpy())
    given_sigma = None if dataset.sigma is None else dataset.sigma.to_numpy()[kept].copy()
    if is_confidence:
        labels = Labels(1, 0)
        role = np.full(len(label), POSITIVE)
        given_sigma = label.to_numpy(copy=True)
    else:
        labels = Labels.find(label[~dataset.separate[kept]], positive)
        role = np.where(labels.is_positive(label), POSITIVE, OTHER)
        role[dataset.separate[kept]] = SEPARATE
    sample = sampling.sample(role, balance, dataset.observed_design.strata_of(kept, sampling))
    _check_sizes(sample, dataset.separate_name)
    notes += dataset.notes

    # 3. Build the model matrix, and from it the fitted columns.
    spec, x = fitted_terms.build_spec(dataset.table.index[used])
    inputs = fitted_terms.inputs
    if count_table is not None:
        inputs, x = inputs[count_table.origins], x[count_table.origins]
    special_columns = spec.intercept_column, spec.unit_columns(x), spec.offset_columns
    features, fitted, pruned = prepare(
        ModelMatrix(x, sample.total_weights, *special_columns, spec.factor_columns)
    )
    null_space = None
    if pruned:
        notes += _aliasing_notes(spec, features.scaling.kept)
        null_space = NullSpace.of(spec, features.scaling, inputs, x)

    sample = replace(
        sample,
        x=fitted,
        intercept=features.intercept,
        offset=spec.offset(x),
        kernel=features.basis is not None,
        levels=None if features.variables is None else features.variables.levels,
    )
    extents = None if isinstance(inputs, RawRows) else Extents.of(inputs, sample)
    return ModelFrame(
        encoder=Encoder(spec, features, labels, dataset.layout, extents, null_space),
        given=dataset.given,
        data=dataset.table,
        columns=dataset.columns,
        used=used,
        inputs=inputs,
        sample=sample,
        notes=tuple(notes),
        given_sigma=given_sigma,
        counted=count_table,
    )


def with_validation(frame: ModelFrame, arguments: Mapping[str, Any]) -> ModelFrame:
    """Return `frame` with the validation positives that a fit's `arguments` give."""
    encoder = frame.encoder
    rows = encoder.read_sample(arguments["validation"], "validation", arguments)
    if set(rows.table.columns.map(str)) >= set(encoder.terms.label_aliases):
        label = read_label(encoder.terms, rows.table)
        wrong = label.notna() & ~encoder.labels.is_positive(label)
        raise_for_rows(
            label, wrong, "but validation must hold positives only", "Drop the other rows."
        )
    if not rows.used.any():
        raise ValueError(
            "validation has no complete rows. Fill its missing values, or leave it out."
        )

    matrix = encoder.matrix(rows.inputs, rows.row_index)
    design = rows.design
    strata = Strata.if_complete(design.stratum_numbers, design.clusters, design.freq_weights)
    positives = design.sample(np.full(design.n_rows, POSITIVE), by_size, strata)
    positives = replace(
        positives, x=matrix.x, intercept=frame.sample.intercept, offset=matrix.offset
    )
    notes = list(frame.notes)
    if rows.n_dropped:
        text = f"Incomplete validation rows were dropped: {rows.n_dropped}."
        notes.append(Note("validation-dropped", text))
    if positives.sampling_weights is None and frame.sample.sampling_weights is not None:
        notes.append(unweighted_table("validation"))
    return replace(
        frame,
        sample=replace(frame.sample, validation=positives),
        notes=tuple(notes),
        validation_inputs=rows.inputs,
    )


def _with_confidences(dataset: Dataset) -> Dataset:
    remedy = (
        "For pconf(), the left side of the formula must be each row's probability of being "
        "positive."
    )
    if dataset.counts is not None:
        raise ValueError(f"{dataset.label.name} gives counts. {remedy} Give counts as weights=.")
    return replace(dataset, label=read_probabilities(dataset.label, remedy))


def _check_sizes(sample: Sample, separate_name: str | None) -> None:
    names = ["positive", "other", separate_name]
    sizes = np.bincount(
        sample.role, sample.freq_weights, 0 if separate_name is None else len(names)
    )
    if sizes.min() < 2:
        counted = " and ".join(f"{n:.0f} {name}" for n, name in zip(sizes, names, strict=False))
        raise ValueError(
            f"Each class needs at least 2 complete observations, but there are {counted}. "
            "Collect more rows."
        )
    if sample.clusters is not None and not sample.clusters.any():
        raise ValueError(
            "groups has a single cluster, and standard errors need at least two. Leave out groups=."
        )


def _aliasing_notes(spec: ModelSpec, kept: Array) -> list[Note]:
    """Return a note on the variables and columns that have no coefficient."""
    names = pd.Index(spec.names)
    if names.has_duplicates:
        raise ValueError(
            f"Two coefficients would be named {names[names.duplicated()][0]!r}. Rename that column."
        )
    with_columns = set(spec.source_variables(np.arange(len(names))))
    dropped = [
        v.name for j, v in enumerate(spec.variables) if j not in with_columns and not v.indicator_of
    ]
    dropped += list(names.delete(np.append(kept, spec.offset_columns)))
    if not dropped:
        return []
    listed = quoted_list(dropped, _MAX_LISTED)
    return [
        Note(
            "aliased",
            "Not estimated, because constant or aliased (collinear with earlier columns): "
            f"{listed}.",
        )
    ]


def _usable_rows(dataset: Dataset, check_size: SizeCheck) -> UsableRows:
    """Fit the terms to the complete rows, dropping any row in which a term is missing."""
    complete = dataset.complete_cases()
    fitted_terms = _fitted_terms(dataset, complete, check_size)
    if fitted_terms.missing_rows:
        undefined = {}
        for code, missing in fitted_terms.missing_rows.items():
            undefined[dataset.terms.formula.show(code)] = mask = complete.used.copy()
            mask[complete.used] = missing
        complete = dataset.complete_cases(undefined)
        # A term that drops rows keeps its transforms, since refitted breaks could drop more rows.
        known = {code: fitted_terms.transforms[code] for code in fitted_terms.missing_rows}
        fitted_terms = _fitted_terms(dataset, complete, check_size, known)
    if fitted_terms.missing_rows:
        term = dataset.terms.formula.show(next(iter(fitted_terms.missing_rows)))
        raise ValueError(
            f"The term {term!r} is missing in some rows, and dropping those rows makes it missing "
            "in others. Compute it as a column before fitting."
        )
    return UsableRows(complete.used, complete.notes, fitted_terms)


def _fitted_terms(
    dataset: Dataset, complete: CompleteCases, check_size: SizeCheck, known: Mapping[str, Any] = {}
) -> FittedTerms:
    used, columns, notes = complete
    kept = slice(None) if used.all() else used
    variables = tuple(_variable(values.iloc[kept], dataset, notes) for values in columns.values())
    variables += tuple(
        variable.missing_indicator(variable.read(columns[variable.name].iloc[kept]))
        for variable in variables
        if variable.name in dataset.terms.may_be_missing
    )
    inputs = _float_view(dataset.table, variables) if used.all() else None
    if inputs is None:
        inputs = read_inputs(
            variables, lambda v: v.read(columns.pop(v.name).iloc[kept]), used.sum()
        )
    return FittedTerms.fit(
        dataset.terms, variables, inputs, dataset.design.freq_weights[kept], check_size, known
    )


def _variable(values: pd.Series, dataset: Dataset, notes: list[Note]) -> Variable:
    """Return the `Variable` for a column's complete rows, and add any conversions to `notes`."""
    name = values.name
    if not isinstance(values.dtype, pd.CategoricalDtype) or not values.count():
        if pd.api.types.infer_dtype(dataset.terms.column(dataset.table, name)) == "string":
            notes.append(
                Note("numbers-as-text", f"{name!r} holds numbers as text, and was read as numbers.")
            )
        return Variable(name, None)
    levels = values.cat.remove_unused_categories().cat.categories
    unused = values.cat.categories.difference(levels, sort=False)
    declared = None
    if len(unused):
        notes.append(
            Note("unused-levels", f"Unused levels of {name!r} were dropped: {quoted_list(unused)}.")
        )
        declared = tuple(values.cat.categories.tolist())
    return Variable(name, tuple(levels.tolist()), bool(values.cat.ordered), declared)


def _float_view(data: pd.DataFrame, variables: tuple[Variable, ...]) -> Array | None:
    """Return the inputs if all are float64 columns, usually as a view, which saves a copy."""
    if not variables or any(variable.levels is not None for variable in variables):
        return None
    chosen = data.iloc[:, data.columns.map(str).get_indexer_for([v.name for v in variables])]
    if not (chosen.dtypes == np.float64).all():
        return None
    return np.asfortranarray(chosen.to_numpy())  # as `read_inputs` lays them out
