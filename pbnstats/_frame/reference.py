"""A reference sample: rows from the population, whose means and shares serve as the margins."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._diagnostics.note import Note
from .._formula.terms import Terms
from .._utils import options
from .._utils.options import quoted_list, suggest
from .arrays import ArrayLayout
from .columns import as_floats, interpret, level_numbers
from .margins import Margins, MarginTable, column_name, margin_table, require_dense
from .sample import OTHER, Array, Sample, as_given, shares
from .sampling_design import DESIGN_ARGUMENTS, SamplingDesign, reserved_column
from .tables import as_frame, column, defensive_copy, is_table

_NAME = "the reference sample"
#: The least effective sample size, and degrees of freedom, at which its noise can be estimated.
_MIN_SIZE = 30
_MIN_DF = 4
#: Levels that one table lacks are pooled, unless they are more than this share of the other table.
_MAX_UNMATCHED = 0.05


@dataclass(frozen=True, repr=False, eq=False)
class ReferenceSample:
    """A survey of the population with its sampling design, for the ``margins`` of `pbn`.

    Create one with `reference_sample`.

    Examples
    --------
    >>> import pbnstats as pb
    >>> pb.reference_sample({"age": [31, 58, 44], "w": [2, 1, 1]}, sampling_weights="w")
    <reference sample of 3 rows>
    """

    _rows: Any
    #: The arguments that give its sampling design.
    _design: dict[str, Any]

    def __repr__(self) -> str:
        return f"<reference sample of {len(self._rows)} rows>"


@options.spell_checked
def reference_sample(
    data: pd.DataFrame | ArrayLike,
    *,
    weights: str | ArrayLike | None = None,
    sampling_weights: str | ArrayLike | None = None,
    groups: str | ArrayLike | None = None,
    strata: str | ArrayLike | None = None,
) -> ReferenceSample:
    """Describe a survey from which `pbn` estimates the population's means and shares.

    Pass the result to `pbn` as ``margins``. The fit's standard errors then include the survey's
    sampling variance. The survey must be drawn independently of the training data.

    Parameters
    ----------
    data : DataFrame or array
        Rows of the whole population, positives included. A numeric column gives a mean, and a
        factor gives the shares of its levels. Every column is used, except the label and any
        weights, clusters and strata. Incomplete rows are dropped and counted. Give an array if the
        model is fitted to arrays.
    weights, sampling_weights, groups, strata : column name or array, optional
        The survey's own sampling design, as in `pbn`. By default, the columns that the fit's
        arguments of these names refer to are used, if the survey has them.

    Returns
    -------
    ReferenceSample

    Examples
    --------
    >>> import pbnstats as pb
    >>> survey = pb.datasets.load_anes(biased=False)[["selfLR", "age"]].assign(w=1.0)
    >>> reference = pb.reference_sample(survey, sampling_weights="w")
    >>> data = pb.datasets.load_anes()
    >>> res = pb.pbn("vote ~ selfLR", data, prior=0.42, positive="Dole", margins=reference)
    >>> res.balance["after"].round(1).to_dict()
    {'selfLR': 4.3, 'age': 47.0}
    """
    given = dict(zip(DESIGN_ARGUMENTS, (weights, sampling_weights, groups, strata), strict=True))
    design = {name: defensive_copy(value) for name, value in given.items()}
    rows = defensive_copy(data if np.ndim(data) == 2 and not is_table(data) else as_frame(data))
    if is_table(rows):  # so that a wrong name or value is refused here
        SamplingDesign.given(rows, design, _NAME)
    return ReferenceSample(rows, design)


def is_reference(margins: Any) -> bool:
    """Return whether the argument `margins` gives rows, and not means and shares."""
    return (
        isinstance(margins, ReferenceSample) or is_table(margins) or getattr(margins, "ndim", 0) > 1
    )


class EstimatedMargins(NamedTuple):
    """The margins that a reference sample gives."""

    table: MarginTable
    #: The complete reference rows. Their columns are the margins', and they have a stratum or more.
    sample: Sample
    #: The rows, clusters and strata in words.
    description: str
    notes: tuple[Note, ...]


@dataclass(frozen=True)
class ReferenceRows:
    """A reference sample, matched to the columns of the training data."""

    #: By margin: its column in the training data, as floats or a categorical; and in the reference.
    in_data: dict[str, pd.Series]
    columns: dict[str, pd.Series]
    design: SamplingDesign

    @classmethod
    def read(
        cls,
        arguments: Mapping[str, Any],
        data: pd.DataFrame,
        terms: Terms,
        layout: ArrayLayout | None,
    ) -> ReferenceRows:
        """Read the `margins` among a fit's `arguments`. The rest describe its training `data`."""
        require_dense(data)
        given = arguments["margins"]
        reference = given if isinstance(given, ReferenceSample) else ReferenceSample(given, {})
        rows = (
            as_frame(reference._rows, _NAME)
            if layout is None
            else layout.frame(reference._rows, _NAME)
        )
        design = SamplingDesign.for_new_table(rows, arguments, reference._design)
        design.require_two_units(_NAME)

        sources = (
            each.get(name) for each in (arguments, reference._design) for name in DESIGN_ARGUMENTS
        )
        skipped = {source for source in sources if isinstance(source, str)}
        skipped |= {*map(reserved_column, DESIGN_ARGUMENTS), *terms.label_aliases}
        in_data, columns = {}, {}
        for key in rows.columns:
            if str(key) in skipped:
                continue
            name = column_name(key, layout)
            if name not in data.columns.map(str):
                raise ValueError(
                    f"The reference sample has the column {name!r}, which data lacks. "
                    f"{suggest(name, data.columns)} Keep only the margins' variables; or, if it "
                    "holds weights, clusters or strata, name it, as in "
                    f"margins=pb.reference_sample(rows, sampling_weights={name!r})."
                )
            values = column(rows, str(key), _NAME)
            is_factor = name in terms.factors or isinstance(values.dtype, pd.CategoricalDtype)
            in_data[name] = interpret(column(data, name), is_factor)
            remedy = "This column is numeric in data, so correct it in the reference sample."
            columns[name] = values if _is_factor(in_data[name]) else as_floats(values, remedy)
        if not columns:
            raise ValueError(
                "The reference sample has no column other than the label, weights, clusters and "
                "strata. Add the variables whose population means or shares it should estimate."
            )
        return cls(in_data, columns, design)

    def margins(self, fitted: Array, sample: Sample, population: Array) -> EstimatedMargins:
        """Estimate the margins for a `sample`, whose rows have the positions `fitted` in the data.

        `population`, (rows,), has each row's share of the population before raking.
        """
        # 1. Drop the incomplete rows.
        needed = [*self.columns.values(), *self.design.columns.values()]
        used = self.design.is_usable & np.all([values.notna() for values in needed], axis=0)
        notes = []
        if not used.all():
            missing = ", ".join(f"{v.name} ({v.isna().sum()})" for v in needed if v.hasnans)
            text = (
                f"Rows of the reference sample that are incomplete or of weight 0 were dropped: "
                f"{(~used).sum()}.{f' Values are missing in: {missing}.' if missing else ''}"
            )
            notes.append(Note("reference-dropped", text))
        reference = self._sample(used, " ".join(note.text for note in notes))
        weights = shares(reference.total_weights)

        # 2. Find each mean and share, and the margins' columns in both tables.
        known: Margins = {}
        stacked = {}
        for name, values in self.columns.items():
            ours, theirs = self.in_data[name].iloc[fitted], values[used]
            if _is_factor(ours):
                stacked[name] = _stacked_levels(ours, theirs)
                known[name], pooled = _level_shares(stacked[name], sample, population, weights)
                notes += _pooling_note(name, pooled)
            else:
                stacked[name] = pd.Series(np.append(ours, theirs), name=name)
                known[name] = float(weights @ theirs)
        table = margin_table(known, stacked)
        in_data, in_reference = np.split(table.values, [len(fitted)])
        reference = replace(reference, x=in_reference)
        description = self._describe(reference)
        return EstimatedMargins(
            table._replace(values=in_data), reference, description, tuple(notes)
        )

    def _sample(self, used: Array, why_dropped: str) -> Sample:
        """Return the rows that are `used`, without columns, if they can show their own noise."""
        design = self.design
        if "strata" not in design:
            whole = pd.Series(np.zeros(design.n_rows))
            design = replace(design, columns={**design.columns, "strata": whole})
        kept = design[used]
        size = 0.0
        if used.any():
            role = np.zeros(kept.n_rows, dtype=int)
            sample = kept.sample(role, as_given, design.strata_of(used, kept))
            size = sample.effective_sizes[0]
        if size < _MIN_SIZE:
            raise ValueError(
                f"The reference sample has an effective sample size of {int(size)}, and needs at "
                f"least {_MIN_SIZE}. Collect more rows, or give known means as a dict. "
                f"{why_dropped}".rstrip()
            )
        assert sample.strata is not None
        if sample.strata.df < _MIN_DF:
            raise ValueError(
                f"The reference sample has {self._describe(sample)}, which are too few clusters to "
                f"estimate its sampling variance: it needs {_MIN_DF} more clusters than strata. If "
                "the cluster codes repeat across strata, give the strata too; otherwise collect "
                "more clusters."
            )
        return sample

    def _describe(self, sample: Sample) -> str:
        assert sample.strata is not None
        counts = {
            "rows" if "weights" not in self.design else "observations": sample.sizes[0],
            "clusters": "groups" in self.design and len(sample.strata.counts),
            "strata": "strata" in self.design and len(sample.strata.sizes),
        }
        return " in ".join(f"{n} {noun}" for noun, n in counts.items() if n)


def _is_factor(values: pd.Series) -> bool:
    return isinstance(values.dtype, pd.CategoricalDtype)


def _stacked_levels(ours: pd.Series, theirs: pd.Series) -> pd.Series:
    """Return the data's categorical followed by the reference's values, with the levels of both."""
    levels = ours.cat.categories.tolist()
    levels += theirs[level_numbers(theirs, levels)[1]].astype(object).unique().tolist()
    codes = np.append(ours.cat.codes, level_numbers(theirs, levels)[0])
    stacked = pd.Categorical.from_codes(codes, pd.Index(levels, dtype=object))
    return pd.Series(stacked.remove_unused_categories(), name=ours.name)


def _level_shares(
    stacked: pd.Series, sample: Sample, population: Array, weights: Array
) -> tuple[dict[Any, float], list[Any]]:
    """Return the reference's share of each level that is not pooled, and the levels that are.

    Raking cannot meet the share of a level that the reference or the negatives lack. Such levels
    are pooled, with the rarest other level if the pool would still be lacking.
    """
    levels = stacked.cat.categories
    ours, theirs = np.split(stacked.cat.codes.to_numpy(), [len(population)])
    in_data = np.bincount(ours, population, len(levels))
    in_negatives = np.bincount(ours, sample.role == OTHER, len(levels))
    in_reference = np.bincount(theirs, weights, len(levels))
    for lacking, share, problem in (
        (in_negatives == 0, in_reference, "the reference sample, but no negative has"),
        (in_reference == 0, in_data, "the data, but no row of the reference sample has"),
    ):
        if share @ lacking > _MAX_UNMATCHED:
            raise ValueError(
                f"The levels {quoted_list(levels[lacking & (share > 0)])} of {stacked.name!r} make "
                f"up {share @ lacking:.0%} of {problem} them. Spell the levels alike in both "
                "tables, or merge these levels with others."
            )
    pooled = (in_negatives == 0) | (in_reference == 0)
    if pooled.any() and not (in_negatives @ pooled and in_reference @ pooled):
        pooled[np.where(pooled, np.inf, in_reference).argmin()] = True
    return dict(zip(levels[~pooled], in_reference[~pooled], strict=True)), levels[pooled].tolist()


def _pooling_note(name: str, pooled: list[Any]) -> list[Note]:
    if not pooled:
        return []
    text = (
        f"The levels {quoted_list(pooled)} of {name!r} were pooled into one margin, because some "
        "of them do not occur in the reference sample or among the negatives."
    )
    return [Note("reference-levels-pooled", text)]
