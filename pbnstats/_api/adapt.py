"""Adapt a fit to a batch of rows: fit `pu`, with the batch as the unlabeled rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._decision.set_threshold import carry_threshold
from .._diagnostics import methods
from .._diagnostics.note import Note
from .._formula.terms import Terms
from .._frame.columns import as_floats, level_numbers
from .._frame.dataset import Dataset
from .._frame.model_frame import ModelFrame
from .._frame.sample import OTHER, POSITIVE
from .._frame.sampling_design import SamplingDesign
from .._frame.tables import column
from .._frame.variables import Variable
from .._methods.pu import PU
from .._utils.options import quoted_list
from . import pipeline
from .fit import Adaptation, Fit
from .spec import FitSpec, Unsaved

_MODEL = "ensemble"
_GIVE_A_SAMPLE = "Give a sample of the population, or predict without adapting."
#: What is assumed of each row of the batch, if the batch lacks a column of the sampling design.
_DESIGN_DEFAULTS = {
    "weights": "counts once",
    "sampling_weights": "is taken to have had the same chance of being drawn",
    "groups": "is treated as a separate cluster",
    "strata": "is put in one extra stratum, unless its cluster already has a stratum",
}


def adapted(fit: Fit, rows: Any, prior: Any, progress: bool | None, what: str) -> Fit:
    """Return a `pu` fit to `fit`'s labelled rows and a batch, named `what` in error messages."""
    frame = fit.rows("adapting it")
    if prior is None and fit.prior is None:
        raise ValueError(
            "This fit has no prior to keep, and adapt() needs one. Give prior as the share of "
            "positives in the population, or prior='estimate'."
        )
    first = fit.spec.arguments
    batch = fit.encoder.as_rows(rows, what)
    dataset, notes = _with_batch(fit, frame, batch, what)
    dataset, arguments = dataset.with_design_columns(first)
    arguments |= {
        "prior": (fit.ranges.prior or fit.prior) if prior is None else prior,
        "positive": fit.encoder.labels.positive,
        # The ensemble needs numbers and factors, and only the first model can read other rows.
        "model": first["model"] if frame.is_raw else _MODEL,
        "rng": first["rng"],
        "progress": progress,
    }
    spec = replace(FitSpec.create(PU.name, "", arguments), config=fit.spec.config)
    if dataset.layout is None:
        spec = replace(spec, formula=dataset.terms.formula)

    origin, was_given = _prior_origin(fit)
    adaptation = Adaptation(
        source=f"{fit.method.name} ({methods.title(fit)})",
        prior_origin=origin if prior is None else None,
        prior_was_given=was_given,
        notes=(*_left_out(fit), *notes),
    )
    return carry_threshold(fit, replace(pipeline.fit(spec, dataset), adaptation=adaptation))


def _with_batch(
    fit: Fit, frame: ModelFrame, batch: pd.DataFrame, what: str
) -> tuple[Dataset, list[Note]]:
    """Join the positives, the batch and any known negatives, which form a separate table."""
    first = fit.spec.arguments
    labels = fit.encoder.labels
    labelled = _labelled(fit, frame)
    dataset = labelled.subset(frame.sample.freq_weights * (frame.sample.role == POSITIVE))
    dataset = replace(dataset, label=pd.Series(labels.positive, dataset.table.index))
    design = SamplingDesign.for_new_table(batch, first)
    _check_batch(frame, dataset.terms, batch, design, what)
    in_batch = slice(len(dataset.table), len(dataset.table) + len(batch))
    dataset = dataset.concat(batch, design, labels.other, "unlabeled")

    if negatives := _known_negatives(fit, frame, labelled):
        dataset = dataset.concat(*negatives, "", "negatives")
        separate = np.arange(len(dataset.table)) >= in_batch.stop
        dataset = replace(dataset, separate=separate, separate_name="negatives")

    notes = [
        Note(
            "batch-design-assumed",
            f"The batch has no {name} column, so each of its rows {default}.",
        )
        for name, default in _DESIGN_DEFAULTS.items()
        if first.get(name) is not None and name not in design
    ]
    table = dataset.table.copy()
    for variable in () if frame.is_raw else fit.encoder.variables:
        if variable.name in set(dataset.terms.aliases) - dataset.terms.only_tested:
            values = _as_in_fit(variable, column(table, variable.name))
            table.isetitem(table.columns.map(str).get_loc(variable.name), values.array)
            notes += _new_levels(variable, values.iloc[in_batch])
    label = dataset.label.rename(dataset.terms.label_name)
    return replace(dataset, table=table, label=label), notes


def _labelled(fit: Fit, frame: ModelFrame) -> Dataset:
    """Return the first fit's rows, without the offsets and σ that the new model cannot take."""
    dataset = frame.dataset()
    old = dataset.terms
    kept = [term for term in old.terms if term not in old.offsets]
    formula = Terms(old.formula, kept, old.user_names).expanded_formula()
    terms = Terms(
        formula if old.offsets else replace(formula, text=old.formula.text), kept, old.user_names
    )

    # A batch that has the columns of the sampling design has them in the user's own values.
    first = fit.spec.arguments
    named = {
        k: first.get(k)
        for k in ("sampling_weights", "groups", "strata")
        if isinstance(first.get(k), str)
    }
    own = SamplingDesign.given(dataset.table, named).columns
    design = replace(dataset.design, columns={**dataset.design.columns, **own})
    if first.get("weights") is not None:
        design = replace(
            design,
            columns={
                **design.columns,
                "weights": pd.Series(frame.sample.freq_weights, name="weights"),
            },
        )

    layout = dataset.layout
    if layout is not None:  # every column of an array is an input, so one that held σ must go
        wanted = {
            *terms.aliases,
            *(v for v in map(first.get, _DESIGN_DEFAULTS) if isinstance(v, str)),
        }
        names = tuple(name for name in layout.names if str(name) in wanted)
        shape = (len(names),) if layout.shape == (len(layout.names),) else layout.shape
        layout = replace(layout, shape=shape, names=names)
    return replace(
        dataset, terms=terms, layout=layout, design=design, sigma=None, separate_name=None
    )


def _known_negatives(
    fit: Fit, frame: ModelFrame, labelled: Dataset
) -> tuple[pd.DataFrame, SamplingDesign] | None:
    """Return the first fit's known negatives, whether they were in its data or apart from it."""
    if any(role.labelled for role in fit.method.roles[OTHER : OTHER + 1]):
        negatives = labelled.subset(frame.sample.freq_weights * (frame.sample.role == OTHER))
        return negatives.table, negatives.design
    given = fit.spec.arguments.get("negatives")
    if given is None or isinstance(given, Unsaved):
        return None
    table = fit.encoder.as_rows(given, "negatives")
    return table, SamplingDesign.for_new_table(table, fit.spec.arguments)


def _check_batch(
    frame: ModelFrame, terms: Terms, batch: pd.DataFrame, design: SamplingDesign, what: str
) -> None:
    """Refuse a batch that lacks a variable, or has fewer than two usable rows."""
    if not len(batch):
        raise ValueError(f"Adapting needs a batch, but {what} is empty. {_GIVE_A_SAMPLE}")
    complete = design.is_usable
    for variable in frame.encoder.variables:
        if variable.name not in terms.aliases:
            continue
        values = column(batch, variable.name, what)
        if variable.ordered and variable.name in terms.computed:
            variable.with_unused_levels.read(values)  # a new level has no position in the order
        if not frame.is_raw and variable.name not in terms.may_be_missing:
            complete = complete & values.notna().to_numpy()
    if frame.is_raw:
        model_spec = frame.encoder.model_spec
        complete = complete & model_spec.complete(model_spec.read(batch, what))
    if complete.sum() < 2:
        read = batch.loc[:, batch.columns.map(str).isin(frame.columns - set(terms.label_aliases))]
        empty = read.columns[read.isna().all()]
        where = f" These columns are entirely missing: {quoted_list(empty)}." if len(empty) else ""
        raise ValueError(
            f"Adapting needs at least 2 complete rows of positive weight, but {what} has "
            f"{complete.sum()} of {len(batch)} complete.{where} {_GIVE_A_SAMPLE}"
        )


def _as_in_fit(variable: Variable, values: pd.Series) -> pd.Series:
    """Return `values` as numbers or categories, as in the fit. New levels come after known ones."""
    if variable.levels is None:
        return as_floats(values)
    known = variable.all_levels or variable.levels
    levels = [*known, *values[level_numbers(values, known)[1]].astype(object).unique()]
    codes, _ = level_numbers(values, levels)
    return pd.Series(pd.Categorical.from_codes(codes, levels, variable.ordered))


def _new_levels(variable: Variable, values: pd.Series) -> Iterator[Note]:
    if variable.levels is None:
        return
    is_new = level_numbers(values, variable.levels)[1]
    if is_new.any():
        yield Note(
            "batch-new-levels",
            f"In {is_new.sum()} rows of the batch, {variable.name!r} has a level that the first "
            f"fit had not seen: {quoted_list(values[is_new].unique())}. No labelled positive has "
            "such a level, so these rows tend to be classed as negative. If the new levels are "
            "other spellings of known ones, recode them.",
        )


def _prior_origin(fit: Fit) -> tuple[str, bool]:
    """Return where the prior first came from, in words, and whether the user gave it."""
    earlier = fit.adaptation
    if fit.original is not None:
        return "given", True
    if earlier is not None and earlier.prior_origin is not None:
        return earlier.prior_origin, earlier.prior_was_given
    was_given = fit.method.prior is not None and not fit.method.prior_estimated
    return methods.prior_origin(fit), was_given


def _left_out(fit: Fit) -> Iterator[Note]:
    """Yield a note on each part of the first fit that the adapted fit cannot use."""
    for role, size in zip(fit.method.roles, fit.sample_sizes.by_role, strict=True):
        if not role.labelled:
            yield Note(
                "unlabeled-left-out",
                f"The first fit's {size} unlabeled rows were left out, since they may be from "
                "another population than the batch.",
            )
    if isinstance(fit.spec.arguments.get("negatives"), Unsaved):
        text = "The first fit's known negatives were left out, since they were not saved with it."
        yield Note("negatives-left-out", text)
    terms = fit.encoder.terms
    if terms.offsets:
        offsets = quoted_list(terms.formula.show(code) for (code,) in terms.offsets)
        text = f"The adapted model cannot use an offset, so it leaves out {offsets}."
        yield Note("offset-left-out", text)
