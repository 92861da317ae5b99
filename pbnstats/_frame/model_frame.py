"""R's model frame, in three parts: `Encoder`, `ModelFrame` and `SampleSizes`.

A fit predicts with the encoder and prints its summary from the sample sizes, so it can be saved
without the training rows, which are in the `ModelFrame`.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from .._diagnostics.note import Note, note_fields, read_notes
from .._formula.model_spec import ModelSpec
from .._formula.response import read_label
from .._formula.terms import Terms
from .._io.record import Record
from .._learners.features import Features
from .._learners.scaling import is_constant
from .._model_selection.duplicates import DuplicateGroups
from .._model_selection.fingerprints import as_numbers
from .._model_selection.folds import Splitter
from .._optimize.matrix import Matrix, slices
from .arrays import ArrayLayout
from .columns import Labels, raise_for_rows
from .dataset import Dataset, as_rows
from .estimability import NullSpace, is_estimable
from .extent import Extents
from .raw_rows import RawRows
from .sample import POSITIVE, SEPARATE, Array, Sample
from .sampling_design import SamplingDesign
from .strata import describe_units
from .tables import per_row
from .variables import Variable, missing_indicators

#: Entries of a matrix that are held at once while scoring new rows.
MAX_ENTRIES = 2**23


class NewRows(NamedTuple):
    """Rows to predict for: their index, which are complete, and the inputs of the complete rows."""

    row_index: pd.Index
    complete: Array
    inputs: Array

    def keeping(self, kept: Array) -> NewRows:
        """Return the rows, with only those `kept` of the complete ones counted as complete."""
        if kept.all():
            return self
        complete = self.complete.copy()
        complete[complete] = kept
        return NewRows(self.row_index, complete, self.inputs[kept])


class EncodedRows(NamedTuple):
    """A further sample, such as validation or test rows, as a fit reads it."""

    table: pd.DataFrame
    #: (rows of the table,): whether each has every input and design value, and a positive weight.
    used: Array
    #: The input variables and the sampling design of the rows that are used.
    inputs: Array
    design: SamplingDesign

    @property
    def row_index(self) -> pd.Index:
        return self.table.index[self.used]

    @property
    def n_dropped(self) -> int:
        return int((~self.used).sum())


@dataclass(frozen=True)
class Encoder:
    """Encodes any rows as the fitted columns. `layout` is set if the fit was to arrays."""

    model_spec: ModelSpec
    features: Features
    labels: Labels
    layout: ArrayLayout | None
    #: None if the model is handed its rows as they are, or was saved by an earlier release.
    extents: Extents | None = None
    #: None unless some columns are aliased.
    null_space: NullSpace | None = None

    @property
    def terms(self) -> Terms:
        return self.model_spec.terms

    @property
    def variables(self) -> tuple[Variable, ...]:
        return self.model_spec.variables

    @property
    def names(self) -> list[str]:
        """The names of the model matrix's columns that were kept."""
        return [self.model_spec.names[j] for j in self.features.scaling.kept]

    def as_rows(self, given: Any, what: str) -> pd.DataFrame:
        """Return further rows as a frame; they may be arrays if the training rows were."""
        return as_rows(self.layout, given, what)

    def read(self, given: Any, what: str, unseen: dict[str, Array] | None = None) -> NewRows:
        """Read new rows as `read_inputs` does. Any that is not `predictable` is incomplete."""
        rows = self.read_inputs(given, what, unseen)
        return rows.keeping(self.predictable(rows))

    def read_inputs(self, given: Any, what: str, unseen: dict[str, Array] | None = None) -> NewRows:
        """Read new rows, named `what` in error messages. `unseen` is as in `ModelSpec.read`."""
        rows = self.as_rows(given, what)
        inputs = self.model_spec.read(rows, "the new data" if what == "new" else what, unseen)
        complete = self.model_spec.complete(inputs)
        return NewRows(rows.index, complete, inputs if complete.all() else inputs[complete])

    def estimable(self, rows: NewRows) -> Array:
        """Return a mask of the complete rows whose predictions the training rows can estimate."""
        return self._orthogonal_to(self.null_space, rows)

    def estimable_changes(self, changes: Array) -> Array:
        """Return which mean `changes` in the model matrix's columns have an estimable effect."""
        if self.null_space is None:
            return np.ones(len(changes), bool)
        return is_estimable(changes @ self.null_space.vectors)

    def predictable(self, rows: NewRows) -> Array:
        """Return a mask of the complete rows that `predict` scores, which may not be `estimable`.

        Rare features, such as pixels or counts of words, are often aliased by chance. So nearly
        constant variables are ignored, and a fit to arrays scores every row, as in scikit-learn.
        """
        tested = self.null_space if self.layout is None else None
        return self._orthogonal_to(tested and tested.ignoring_constants(), rows)

    def _orthogonal_to(self, null_space: NullSpace | None, rows: NewRows) -> Array:
        found = np.ones(len(rows.inputs), bool)
        if null_space is not None:
            self.model_spec.require_rowwise()
            index = rows.row_index[rows.complete]
            for block in slices(len(found), MAX_ENTRIES // len(self.model_spec.names)):
                x = self.model_spec.build(rows.inputs[block], index[block])
                found[block] = is_estimable(null_space.products(x))
        return found

    def read_sample(
        self,
        rows: Any,
        what: str,
        of_fit: Mapping[str, Any],
        given: Mapping[str, Any] = {},
        unseen: dict[str, Array] | None = None,
    ) -> EncodedRows:
        """Read further rows with their sampling design: see `SamplingDesign.for_new_table`."""
        table = self.as_rows(rows, what)
        _, complete, inputs = self.read(table, what, unseen)
        design = SamplingDesign.for_new_table(table, of_fit, given)
        used = complete & design.is_usable
        return EncodedRows(table, used, inputs[used[complete]], design[used])

    def matrix(self, inputs: Array, index: Any = None) -> Matrix:
        """Return the fitted columns and any offset of further complete rows."""
        self.model_spec.require_rowwise()
        x = self.model_spec.build(inputs, index)
        return Matrix(self.features(x), self.model_spec.offset(x))

    def truth(self, test: pd.DataFrame) -> Array:
        """Return the labels of test rows: 1 if positive, 0 if not, and NaN if missing."""
        return read_truth(self.terms, self.labels, test)


class WeightSummary(NamedTuple):
    """Each role's total weight, effective sample size and largest share of one observation."""

    totals: tuple[float, ...]
    effective_sizes: tuple[float, ...]
    #: The largest share of a role's total weight that one observation has.
    heaviest: tuple[float, ...]

    @classmethod
    def of(cls, sample: Sample) -> WeightSummary | None:
        if sample.sampling_weights is None:
            return None
        largest = np.zeros(len(sample.sizes))
        np.maximum.at(largest, sample.role, sample.sampling_weights)
        heaviest = (largest / sample.totals).tolist()
        return cls(tuple(sample.totals), tuple(sample.effective_sizes), tuple(heaviest))

    def record(self) -> Record:
        return Record("weighting", **{k: np.array(v) for k, v in self._asdict().items()})

    @classmethod
    def from_record(cls, record: Record, n_roles: int) -> WeightSummary:
        return cls(*(tuple(record.array(name, (n_roles,)).tolist()) for name in cls._fields))


@dataclass(frozen=True)
class SampleSizes:
    """The counts of rows, observations, clusters and strata that a summary reports."""

    #: The number of observations in each role.
    by_role: tuple[int, ...]
    n_rows: int
    n_dropped: int
    n_clusters: int | None
    n_validation: int | None
    #: Notes on reading the rows, and any that the fit added.
    notes: tuple[Note, ...]
    #: The fewest clusters that any role lies in.
    fewest_clusters: int | None = None
    weighting: WeightSummary | None = None
    n_strata: int | None = None

    @property
    def design_df(self) -> int | None:
        """Clusters (or else observations) less strata; None if there are neither."""
        if self.n_clusters is None and self.n_strata is None:
            return None
        return (self.n_clusters or self.n_observations) - (self.n_strata or 1)

    @property
    def units(self) -> str | None:
        """Any clusters and strata in words, such as "30 clusters in 15 strata"."""
        return describe_units(self.n_observations, self.n_clusters, self.n_strata)

    @property
    def totals(self) -> tuple[float, ...]:
        """The total weight of each role, on the scale of `by_role`."""
        return self.by_role if self.weighting is None else self.weighting.totals

    @property
    def effective_sizes(self) -> tuple[float, ...]:
        return self.by_role if self.weighting is None else self.weighting.effective_sizes

    @property
    def labelled_share(self) -> float:
        """The positives' share of the total weight, without any separate table."""
        return self.totals[POSITIVE] / sum(self.totals[:SEPARATE])

    @property
    def n_observations(self) -> int:
        return sum(self.by_role)

    def record(self) -> Record:
        return Record(
            "tally",
            sizes=list(self.by_role),
            n_rows=self.n_rows,
            n_dropped=self.n_dropped,
            n_clusters=self.n_clusters,
            n_validation=self.n_validation,
            **note_fields(self.notes),
            fewest_clusters=self.fewest_clusters,
            weighting=self.weighting and self.weighting.record(),
            n_strata=self.n_strata,
        )

    @classmethod
    def from_record(cls, record: Record, n_roles: int) -> Self:
        weighting = record.added(record.child, "weighting", "weighting")
        return cls(
            by_role=record.items("sizes", int, n_roles),
            n_rows=record.whole("n_rows"),
            n_dropped=record.whole("n_dropped"),
            n_clusters=record.optional(record.whole, "n_clusters"),
            n_validation=record.optional(record.whole, "n_validation"),
            notes=read_notes(record),
            fewest_clusters=record.added(record.whole, "fewest_clusters"),
            weighting=None if weighting is None else WeightSummary.from_record(weighting, n_roles),
            n_strata=record.added(record.whole, "n_strata"),
        )


class CountTable(NamedTuple):
    """The map from a table of counts to the sample, which has a row per class with a count."""

    #: (rows of the sample,): the position of each among the table's rows that were used.
    origins: Array
    #: The frequency weights of those rows of the table, apart from their counts.
    weights: Array

    @property
    def first(self) -> Array:
        """For each row of the table, the position of its first row in the sample."""
        return np.unique(self.origins, return_index=True)[1]


@dataclass(frozen=True)
class ModelFrame:
    """The training rows. `used` marks the rows of `data` that `inputs` and `sample` hold."""

    encoder: Encoder
    #: The table as given; and that table followed by the rows of any separate table.
    given: pd.DataFrame
    data: pd.DataFrame
    #: The columns of `data` that the fit read.
    columns: frozenset[str]
    used: Array
    #: (rows, variables), with factors as level numbers.
    inputs: Array
    sample: Sample
    notes: tuple[Note, ...] = ()
    #: (rows,): σ or the confidence, if the user gave either.
    given_sigma: Array | None = None
    validation_inputs: Array | None = None
    counted: CountTable | None = None

    @property
    def index(self) -> pd.Index:
        return self.data.index[self.used]

    @cached_property
    def positions(self) -> Array:
        """For each row of the sample, its position in `data`."""
        positions = np.flatnonzero(self.used)
        return positions if self.counted is None else positions[self.counted.origins]

    @property
    def as_given(self) -> Array | slice:
        """Selects one row of the sample for each entry of `index`."""
        return slice(None) if self.counted is None else self.counted.first

    @property
    def matrix(self) -> Matrix:
        return Matrix(self.sample.x, self.sample.offset)

    @property
    def is_raw(self) -> bool:
        """Whether `inputs` and `sample.x` are `RawRows`, and so hold no variables as numbers."""
        return isinstance(self.inputs, RawRows)

    def require_variables(self, needed_for: str, remedy: str) -> None:
        """Raise an error if the rows are raw, saying what variables are `needed_for`."""
        if self.is_raw:
            raise ValueError(
                f"{needed_for} needs numbers and factors as inputs, but this fit passes its inputs "
                "straight to a scikit-learn model (as sparse or very wide data, text, or a table "
                f"from which a pipeline selects columns). {remedy}."
            )

    def dataset(self) -> Dataset:
        """Return the rows that were fitted, one for each row of `sample`, ready to be subset."""
        sample = self.sample
        table = self.data.iloc[self.positions]
        separate = sample.role == SEPARATE
        encoder = self.encoder
        label: Any = encoder.labels.decode(np.where(sample.positive, 1.0, -1.0))
        sigma = None if self.given_sigma is None else pd.Series(self.given_sigma, name="sigma")
        if len(sample.sizes) == 1:  # the left side is the confidence
            label, sigma = self.given_sigma, None
        design = SamplingDesign.of(
            len(table),
            sampling_weights=sample.sampling_weights,
            groups=sample.clusters,
            strata=sample.stratum_numbers,
        )
        return Dataset(
            given=table[~separate],
            table=table,
            terms=encoder.terms,
            layout=encoder.layout,
            label=pd.Series(label, table.index, name=encoder.terms.label_name),
            design=design.with_freq_weights(sample.freq_weights),
            separate=separate,
            separate_name="separate" if separate.any() else None,
            sigma=sigma,
            other_columns=self.columns,
        )

    def values(self, name: str, given: Any) -> pd.Series:
        """Return the values of an argument that is a column's name, or has a value for each row.

        There is a value for each row of `sample`. It is missing where a separate table has none.
        """
        values = per_row(self.data if isinstance(given, str) else self.given, name, given)
        values = values.astype(object).reset_index(drop=True)
        return values.reindex(range(len(self.data))).iloc[self.positions]

    def splitter(self, linear: bool = False) -> Splitter:
        """Return the `Splitter` for these rows. A `linear` score learns little from duplicates."""
        sample = self.sample
        roles = range(len(sample.sizes))
        duplicates = None
        if self.is_raw:
            duplicates = DuplicateGroups.find(sample, as_numbers(self.inputs), np.zeros(1), roles)
        elif self.varying and linear:
            duplicates = DuplicateGroups.for_linear_score(
                sample, self.inputs, self.varying, self.levels
            )
        elif self.varying:
            duplicates = DuplicateGroups.find(
                sample, self.inputs[:, self.varying], self.levels, roles
            )
        # Kernel features are eigenvectors, whose signs rounding can change.
        return Splitter.of(sample, self.inputs if sample.kernel else None, duplicates)

    @cached_property
    def varying(self) -> list[int]:
        """The positions of the variables that vary, and are in some column that is fitted."""
        if self.is_raw:
            return []
        constant = is_constant(self.inputs)
        sources = self.encoder.model_spec.source_variables(self.encoder.features.scaling.kept)
        return [j for j in sources if not constant[j]]

    @property
    def levels(self) -> Array:
        """The number of levels of each of the `varying` variables; 0 for a numeric one."""
        return np.array([len(self.encoder.variables[j].levels or ()) for j in self.varying])

    def known(self, variable: int) -> Array:
        """Return a mask of the rows in which a variable is not missing."""
        missing_indicator = self._missing_indicators.get(variable)
        return (
            np.ones(len(self.inputs), bool)
            if missing_indicator is None
            else self.inputs[:, missing_indicator] == 0
        )

    @cached_property
    def _missing_indicators(self) -> dict[int, int]:
        return missing_indicators(self.encoder.variables)

    def sample_sizes(self) -> SampleSizes:
        """Return the counts that a summary reports."""
        sample = self.sample
        fewest_clusters = None
        if sample.clusters is not None:
            clusters_by_role = (sample.clusters[sample.role == j] for j in range(len(sample.sizes)))
            fewest_clusters = min(
                int(np.count_nonzero(np.bincount(each))) for each in clusters_by_role
            )
        return SampleSizes(
            by_role=tuple(sample.sizes),
            n_rows=len(sample.x),
            n_dropped=int((~self.used).sum()),
            n_clusters=None if sample.clusters is None else int(sample.clusters.max()) + 1,
            n_validation=None if sample.validation is None else sample.validation.sizes[0],
            notes=self.notes,
            fewest_clusters=fewest_clusters,
            weighting=WeightSummary.of(sample),
            n_strata=None if sample.strata is None else len(sample.strata.sizes),
        )


def read_truth(terms: Terms, labels: Labels, test: pd.DataFrame) -> Array:
    """Return 1 for each positive row, 0 for each other, and NaN where the label is missing."""
    values = read_label(terms, test)
    known = values.isna() | values.astype(object).isin([labels.positive, labels.other])
    remedy = f"Label the test rows {labels.positive!r} and {labels.other!r}."
    raise_for_rows(values, ~known, "which is not a label of the fit", remedy)
    return np.where(values.isna(), np.nan, labels.is_positive(values))
