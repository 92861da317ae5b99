"""R's model frame: the complete rows of the data, as the arrays that a fit needs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._arrays.sample import Array, Sample
from .._arrays.scaling import Scaling, for_network, standardise
from .arrays import FORMULA, Layout
from .columns import Variable, as_frame, column, read_all, refuse
from .design import Design
from .labels import Labels
from .options import listing
from .rows import Rows, named_in, read_chances, read_counts


@dataclass(frozen=True)
class ModelFrame:
    """`used` marks the rows of `data` that `coded`, `sigma` and `sample` hold.

    `sigma` is σ or the confidence, if the user gave either; `layout` is set if they gave arrays.
    """

    data: pd.DataFrame
    used: Array
    coded: Array
    sigma: Array | None
    sample: Sample
    labels: Labels
    design: Design
    scaling: Scaling
    notes: tuple[str, ...]
    layout: Layout | None

    @property
    def index(self) -> pd.Index:
        return self.data.index[self.used]

    @property
    def names(self) -> list[str]:
        """The names of the coefficients."""
        names = self.design.names
        return [names[j] for j in self.scaling.kept]

    def as_rows(self, given: Any, what: str) -> pd.DataFrame:
        """Return further rows as a frame; they may be arrays if the training rows were."""
        return _as_rows(self.layout, given, what)

    def standardised(self, coded: Array, index: Any) -> Array:
        """Return the fitted columns for new, complete rows."""
        return self.scaling.apply(self.design.matrix(coded, index))


def model_frame(
    formula: Any,
    data: Any,
    caller: Mapping[str, Any],
    *,
    positive: Any = None,
    prepare: str = "penalised",
    weights: Any = None,
    groups: Any = None,
    sigma: Any = None,
    validation: Any = None,
    unlabeled: Any = None,
    confidence: bool = False,
) -> ModelFrame:
    """Read and check everything that has a value per row.

    The columns are prepared for a "penalised" or "unpenalised" linear fit, or for a network that
    takes them "standardised" or "raw". With `confidence`, every row is positive.
    """
    layout = None if isinstance(formula, str) else Layout.of(formula, data)
    if layout is not None:
        formula, data = FORMULA, layout.frame((formula, data), "the inputs")
    arguments = {"weights": weights, "groups": groups, "sigma": sigma}
    rows = Rows.read(formula, as_frame(data), caller, arguments)
    if confidence:
        remedy = "The left side is each positive's probability of being positive."
        rows = replace(rows, label=read_chances(rows.label, remedy))
    if unlabeled is not None:
        rows = rows.with_unlabeled(_as_rows(layout, unlabeled, "unlabeled"), arguments)
    used, columns, counts, notes = rows.complete()
    label, counts, index = rows.label[used], counts[used], rows.data.index[used]

    given = rows.extras["sigma"].to_numpy()[used] if sigma is not None else None
    if confidence:
        labels, role, given = Labels(1, 0), np.zeros(len(label), dtype=int), label.to_numpy()
    else:
        labels = Labels.find(label[~rows.appended[used]], positive)
        role = np.where(rows.appended[used], 2, ~labels.is_positive(label))
    clusters = None if groups is None else pd.factorize(rows.extras["groups"][used])[0]
    _check_sizes(np.bincount(role, counts, 3 * (unlabeled is not None)), clusters)

    variables = [_variable(values[used], rows.data, notes) for values in columns.values()]
    coded = read_all(variables, lambda name: columns.pop(name)[used], used.sum())
    design, x = Design.learn(rows.terms, variables, coded, counts, index)
    if prepare in ("standardised", "raw"):
        scaling = for_network(x, counts, design.intercept_column(), prepare == "raw")
    else:
        scaling = standardise(x, counts, design.unit_columns(x), prepare == "penalised")
        notes += _lost_columns(design, scaling)
    if not scaling.kept.size:
        raise ValueError("The formula has nothing to fit. Add a term, or keep the intercept.")
    sample = Sample(scaling.apply(x), role, counts, clusters, bool(scaling.unit.size))
    frame = ModelFrame(
        rows.data, used, coded, given, sample, labels, design, scaling, tuple(notes), layout
    )
    return frame if validation is None else _with_validation(frame, validation, weights, groups)


def _as_rows(layout: Layout | None, given: Any, what: str) -> pd.DataFrame:
    return as_frame(given, what) if layout is None else layout.frame(given, what)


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
    lost += list(names.delete(scaling.kept))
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
    held = Sample(
        x=frame.standardised(coded[used], data.index[used]),
        role=np.zeros(used.sum(), dtype=int),
        weights=counts[used],
        clusters=None if group is None else pd.factorize(group[used])[0],
        intercept=frame.sample.intercept,
    )
    notes = () if used.all() else (f"Incomplete validation rows were dropped: {(~used).sum()}.",)
    return replace(frame, sample=replace(frame.sample, validation=held), notes=frame.notes + notes)
