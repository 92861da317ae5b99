"""R's model frame: the complete rows of the data, as the arrays that a fit needs."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._arrays.sample import Array, Sample
from .._arrays.scaling import Scaling, standardise
from .columns import Variable, as_frame, column, interpret, numbers, per_row, read_all, refuse
from .design import Design, Terms
from .formula import BoundText, Formula
from .labels import Labels
from .options import listing


@dataclass(frozen=True)
class ModelFrame:
    """`used` marks the rows of `data` that `coded`, `sigma` and `sample` hold."""

    data: pd.DataFrame
    used: Array
    coded: Array
    sigma: Array | None
    sample: Sample
    labels: Labels
    design: Design
    scaling: Scaling
    notes: tuple[str, ...]

    @property
    def index(self) -> pd.Index:
        return self.data.index[self.used]

    @property
    def names(self) -> list[str]:
        """The names of the coefficients."""
        names = self.design.names
        return [names[j] for j in self.scaling.kept]

    def standardised(self, coded: Array, index: Any) -> Array:
        """Return the fitted columns for new, complete rows."""
        return self.scaling.apply(self.design.matrix(coded, index))


def read_terms(
    formula: str, data: pd.DataFrame, caller: Mapping[str, Any], reserved: Collection[str] = ()
) -> Terms:
    """Read a formula against the columns of `data`; a dot leaves out those `reserved`."""
    names = formula.names if isinstance(formula, BoundText) else caller
    return Terms(Formula.parse(formula, data.columns.map(str), reserved), names, len(data))


def model_frame(
    formula: str,
    data: Any,
    caller: Mapping[str, Any],
    *,
    positive: Any,
    penalised: bool,
    weights: Any,
    groups: Any,
    sigma: Any = None,
    validation: Any = None,
) -> ModelFrame:
    """Read and check everything that has a value per row."""
    data = as_frame(data)
    arguments = {"weights": weights, "groups": groups, "sigma": sigma}
    extras = {k: per_row(data, k, value) for k, value in arguments.items() if value is not None}
    reserved = [value for value in arguments.values() if isinstance(value, str)]
    terms = read_terms(formula, data, caller, reserved)
    label = terms.label(data)
    columns = {name: interpret(column(data, name), name in terms.factors) for name in terms.aliases}
    counts = _counts(extras.get("weights"), len(data))
    if sigma is not None:
        extras["sigma"] = known = numbers(extras["sigma"])
        remedy = "sigma is each row's chance of being observed."
        refuse(known, (known < 0) | (known > 1), "outside the range [0, 1]", remedy)

    needed = [label, *columns.values(), *extras.values()]
    used = ~np.any([values.isna() for values in needed], axis=0) & (counts > 0)
    gaps = ", ".join(f"{v.name} ({v.isna().sum()})" for v in needed if v.isna().any())
    if not used.any():
        raise ValueError(
            f"None of the {len(data)} rows of data is complete and of positive weight."
            + (f" Values are missing in: {gaps}. Leave out or fill those columns." if gaps else "")
        )
    notes = [f"Rows with missing values were dropped: {gaps}."] if gaps else []
    if (counts == 0).any():
        notes.append(f"Rows of weight 0 were dropped: {(counts == 0).sum()}.")
    labels = Labels.find(label[used], positive)
    variables = [_variable(values[used], data, notes) for values in columns.values()]
    coded = read_all(variables, lambda name: columns[name][used], used.sum())
    design, x = Design.learn(terms, variables, coded, counts[used], data.index[used])
    scaling = standardise(x, counts[used], design.unit_columns(x), penalised)
    notes += _check_columns(design, scaling)

    sample = Sample(
        x=scaling.apply(x),
        positive=labels.is_positive(label[used]),
        weights=counts[used],
        clusters=None if groups is None else pd.factorize(extras["groups"][used])[0],
        intercept=bool(scaling.unit.size),
    )
    given = None if sigma is None else extras["sigma"].to_numpy()[used]
    frame = ModelFrame(data, used, coded, given, sample, labels, design, scaling, tuple(notes))
    return frame if validation is None else _with_validation(frame, validation, weights, groups)


def _counts(weights: pd.Series | None, n: int) -> Array:
    if weights is None:
        return np.ones(n)
    weights = numbers(weights)
    remedy = "weights are frequencies: how many observations each row stands for."
    refuse(weights, (weights < 0) | (weights % 1 > 0), "which is not a whole number ≥ 0", remedy)
    return weights.to_numpy()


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


def _check_columns(design: Design, scaling: Scaling) -> list[str]:
    """Return a note on the columns that have no coefficient."""
    names = pd.Index(design.names)
    if not scaling.kept.size:
        raise ValueError("The formula has nothing to fit. Add a term, or keep the intercept.")
    if names.has_duplicates:
        raise ValueError(
            f"Two coefficients would be named {names[names.duplicated()][0]!r}. Rename that column."
        )
    live = design.sources(np.arange(len(names)))
    lost = [v.name for j, v in enumerate(design.variables) if j not in live]
    lost += list(names.delete(scaling.kept))
    if not lost:
        return []
    return [f"Not estimated, being constant or aliased with earlier columns: {listing(lost, 50)}."]


def _with_validation(frame: ModelFrame, validation: Any, weights: Any, groups: Any) -> ModelFrame:
    """Add held-out positives. They have weights and clusters if they have those columns."""
    data, terms = as_frame(validation, "validation"), frame.design.terms
    present = set(data.columns.map(str))
    if present >= set(terms.formula.used(terms.formula.left)):
        label = terms.label(data)
        wrong = label.notna() & ~frame.labels.is_positive(label)
        refuse(label, wrong, "but validation must hold positives only", "Drop the other rows.")
    weight, group = (
        column(data, name) if isinstance(name, str) and name in present else None
        for name in (weights, groups)
    )
    coded, counts = frame.design.read(data, "validation"), _counts(weight, len(data))
    used = ~np.isnan(coded).any(axis=1) & (counts > 0) & (group is None or group.notna().to_numpy())
    if not used.any():
        raise ValueError("validation has no complete rows. Supply some, or leave it out.")
    held = Sample(
        x=frame.standardised(coded[used], data.index[used]),
        positive=np.ones(used.sum(), dtype=bool),
        weights=counts[used],
        clusters=None if group is None else pd.factorize(group[used])[0],
        intercept=frame.sample.intercept,
    )
    notes = () if used.all() else (f"Incomplete validation rows were dropped: {(~used).sum()}.",)
    return replace(frame, sample=replace(frame.sample, validation=held), notes=frame.notes + notes)
