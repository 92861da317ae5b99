"""The `SamplingDesign`: each row's frequency weight, sampling weight, cluster and stratum.

Sampling weights enter every mean: risks, rates, the standardisation, kernel densities and averaged
effects. A user's classifier gets them as ``sample_weight``. They do not enter the knots that a
formula learns (as in ``svyglm``), the default ``alpha``, or the dealing of folds. The bootstrap
draws observations or clusters with equal chances, and they keep their weights. A further table
without the column of strata is one more stratum, unless its clusters' codes name their strata.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._utils.limits import MAX_OBSERVATIONS, TooLarge
from .._utils.options import quoted_list
from .columns import as_floats, raise_for_rows
from .sample import Array, Balance, Sample, rescaled
from .strata import Strata
from .tables import per_row

#: The smallest ratio of a sampling weight to the largest; below it, squares could underflow.
_MIN_WEIGHT_RATIO = 1e-100
_IS_SUBSAMPLE = ContextVar("is_subsample", default=False)


def read_freq_weights(values: pd.Series) -> pd.Series:
    """Return frequency weights as numbers, having checked them; NaN where missing."""
    weights = as_floats(values)
    remedy = (
        "weights are frequencies: how many observations each row stands for. Give survey weights "
        "or inverse propensities as sampling_weights=, without rounding them."
    )
    raise_for_rows(
        weights, (weights < 0) | (weights % 1 > 0), "which is not a whole number ≥ 0", remedy
    )
    if weights.clip(upper=2 * MAX_OBSERVATIONS).sum() > MAX_OBSERVATIONS:
        raise TooLarge(
            f"The weights add up to more than the limit of {MAX_OBSERVATIONS:.0e} observations; "
            f"the largest is {weights.max():.3g}. They are frequencies: how many observations each "
            "row stands for. Give true counts, or give survey weights as sampling_weights=."
        )
    return weights


def read_sampling_weights(values: pd.Series) -> pd.Series:
    """Return sampling weights as numbers, having checked them; NaN where missing."""
    values = as_floats(values)
    remedy = "A sampling weight is the inverse of a row's probability of being sampled."
    raise_for_rows(values, values < 0, "which is negative", remedy)
    negligible = (values > 0) & (values < _MIN_WEIGHT_RATIO * values.max())
    remedy = (
        "Check for a sampling probability near 0, or a missing-value code. To drop a row, give 0."
    )
    raise_for_rows(
        values,
        negligible,
        f"which is negligible beside the largest weight, {values.max():.3g}",
        remedy,
    )
    return values


def read_probabilities(values: pd.Series, remedy: str) -> pd.Series:
    """Return probabilities as numbers, having checked them; NaN where missing."""
    values = as_floats(values)
    raise_for_rows(values, (values < 0) | (values > 1), "outside the range [0, 1]", remedy)
    return values


#: The arguments that give a column of the design, each with the function that checks its values.
DESIGN_ARGUMENTS: dict[str, Callable[[pd.Series], pd.Series]] = {
    "weights": read_freq_weights,
    "sampling_weights": read_sampling_weights,
    "groups": pd.Series,
    "strata": pd.Series,
}


@dataclass(frozen=True)
class SamplingDesign:
    """The weights, clusters and strata of a table's rows. Values may be missing."""

    n_rows: int
    #: The values of each of `DESIGN_ARGUMENTS` that the table has, matched to rows by position.
    columns: Mapping[str, pd.Series]

    @classmethod
    def given(
        cls, table: pd.DataFrame, arguments: Mapping[str, Any], what: str = "data"
    ) -> SamplingDesign:
        """Read the design from `arguments`, each a column's name or a value for each row."""
        columns = {
            name: read(per_row(table, name, arguments[name], what))
            for name, read in DESIGN_ARGUMENTS.items()
            if arguments.get(name) is not None
        }
        return cls(len(table), columns)

    @classmethod
    def for_new_table(
        cls, table: pd.DataFrame, of_fit: Mapping[str, Any], given: Mapping[str, Any] = {}
    ) -> SamplingDesign:
        """Read the sampling design of a further table: validation, test, unlabeled or batch rows.

        Arguments `given` for this table come first. Otherwise the columns that the fit's arguments,
        `of_fit`, name are used if the table has them. An argument that the fit got as an array is
        looked for in its `reserved_column` column.
        """
        if are_other_clusters(given.get("groups"), of_fit):
            of_fit = {**of_fit, "strata": None}
        present = set(table.columns.map(str))
        arguments = {}
        for name in DESIGN_ARGUMENTS:
            source = of_fit.get(name)
            source = source if source is None or isinstance(source, str) else reserved_column(name)
            if given.get(name) is not None:
                arguments[name] = given[name]
            elif source in present:
                arguments[name] = source
        return cls.given(table, arguments)

    @classmethod
    def of(cls, n_rows: int, **values: Array | None) -> SamplingDesign:
        """Return a design from checked arrays, keyed by the names in `DESIGN_ARGUMENTS`."""
        columns = {k: pd.Series(v, name=k) for k, v in values.items() if v is not None}
        return cls(n_rows, columns)

    def __contains__(self, argument: str) -> bool:
        return argument in self.columns

    def __getitem__(self, rows: Array | slice) -> SamplingDesign:
        columns = {name: values.iloc[rows] for name, values in self.columns.items()}
        return SamplingDesign(len(np.arange(self.n_rows)[rows]), columns)

    @property
    def freq_weights(self) -> Array:
        """(rows,): how many observations each row stands for."""
        return self.columns["weights"].to_numpy() if "weights" in self else np.ones(self.n_rows)

    @property
    def sampling_weights(self) -> Array | None:
        """(rows,): the sampling weight of each of a row's observations, on any scale."""
        return self.columns["sampling_weights"].to_numpy() if "sampling_weights" in self else None

    @property
    def total_weights(self) -> Array:
        """(rows,): the frequency weight times the sampling weight."""
        sampling = self.sampling_weights
        return self.freq_weights if sampling is None else self.freq_weights * sampling

    @property
    def clusters(self) -> Array | None:
        """(rows,): cluster numbers from 0, nested in any strata; -1 where either is missing."""
        if "groups" not in self:
            return None
        return nested(pd.factorize(self.columns["groups"])[0], self.stratum_numbers)

    @property
    def stratum_numbers(self) -> Array | None:
        """(rows,): stratum numbers from 0; -1 where the stratum is missing."""
        return pd.factorize(self.columns["strata"])[0] if "strata" in self else None

    def stratum_sizes(self) -> Array:
        """Return (strata,): the number of clusters, or else observations, in each stratum.

        As in R's survey package, a row counts even if it is incomplete or its sampling weight is 0.
        """
        strata, clusters = self.stratum_numbers, self.clusters
        assert strata is not None
        counts = self.freq_weights
        rows = np.flatnonzero((counts > 0) & ((strata if clusters is None else clusters) >= 0))
        if clusters is None:
            return np.bincount(strata[rows], counts[rows], strata.max(initial=0) + 1)
        first = rows[np.unique(clusters[rows], return_index=True)[1]]
        return np.bincount(strata[first], minlength=strata.max(initial=0) + 1)

    def strata_of(self, rows: Array | slice, kept: SamplingDesign) -> Strata | None:
        """Return the strata of the `rows` that are used, whose own design is `kept`."""
        strata = self.stratum_numbers
        if strata is None:
            return None
        numbers, originals = pd.factorize(strata[rows])
        return Strata.of(numbers, kept.clusters, kept.freq_weights, self.stratum_sizes()[originals])

    def require_two_units(self, what: str) -> None:
        """Refuse a stratum of the table `what` that has one cluster, or else one observation."""
        strata = self.stratum_numbers
        if strata is None or _IS_SUBSAMPLE.get():
            return
        is_lone = self.is_usable & (self.stratum_sizes()[strata] == 1)
        if is_lone.any():
            values = self.columns["strata"]
            lone = values[is_lone].unique().tolist()
            unit = "cluster" if "groups" in self else "observation"
            raise ValueError(
                f"In {what}, {values.name!r} has only one {unit} in the "
                f"{'stratum' if len(lone) == 1 else 'strata'} {quoted_list(lone)}, and a variance "
                "needs two. Merge each such stratum with a similar "
                f"one{', keeping their clusters distinct' if 'groups' in self else ''}. To fit a "
                "subpopulation, keep all the survey's rows, and give the rows outside it a "
                "sampling weight of 0."
            )

    @property
    def is_empty(self) -> Array:
        """(rows,): which rows have a weight of 0."""
        sampling = self.sampling_weights
        return (self.freq_weights == 0) | (sampling is not None and sampling == 0)

    @property
    def is_usable(self) -> Array:
        """(rows,): which rows have a positive weight, and no missing value in the design."""
        return np.all([~self.is_empty, *(v.notna() for v in self.columns.values())], axis=0)

    def sample(self, role: Array, balance: Balance, strata: Strata | None) -> Sample:
        """Return a `Sample` of usable rows with this design, and no columns yet."""
        weights, given = self.freq_weights, self.sampling_weights
        with np.errstate(invalid="ignore", divide="ignore"):  # an empty role is refused afterwards
            scaled = None if given is None else rescaled(given, weights, role, balance)
        x = np.empty((self.n_rows, 0))
        return Sample(
            x, role, weights, self.clusters, False, sampling_weights=scaled, strata=strata
        )

    def with_freq_weights(self, weights: Array) -> SamplingDesign:
        """Return the design with other frequency weights."""
        if "weights" not in self and (weights == 1).all():
            return self
        columns = {**self.columns, "weights": pd.Series(weights, name="weights")}
        return SamplingDesign(self.n_rows, columns)

    def concat(self, more: SamplingDesign, what: str) -> SamplingDesign:
        """Append `more`, the design of the table `what`, keeping only this design's columns.

        Where `more` lacks a column, its rows get a frequency weight of 1, the mean sampling weight,
        or a cluster each. They form a stratum of their own, unless their clusters name one.
        """
        columns = {}
        for name, values in self.columns.items():
            added = more.columns[name] if name in more else self._default(name, more, what)
            if values.dtype != added.dtype:
                values, added = values.astype(object), added.astype(object)
            columns[name] = pd.concat([values, added], ignore_index=True).rename(values.name)
        return SamplingDesign(self.n_rows + more.n_rows, columns)

    def _default(self, name: str, more: SamplingDesign, what: str) -> pd.Series:
        n_rows = more.n_rows
        if name == "strata":
            known = self._stratum_of_cluster() if "groups" in more else {}
            clusters = more.columns["groups"] if known else range(n_rows)
            return pd.Series([known.get(each, f"({what})") for each in clusters], dtype=object)
        if name == "groups":
            return pd.Series([f"({what} {row})" for row in range(n_rows)], dtype=object)
        usable = self[self.is_usable]
        if name == "weights" or not usable.n_rows:
            return pd.Series(np.ones(n_rows))
        mean = np.average(usable.columns[name], weights=usable.freq_weights)
        return pd.Series(np.full(n_rows, mean))

    def _stratum_of_cluster(self) -> dict[Any, Any]:
        """Return the stratum of each value of `groups`; nothing if values repeat across strata."""
        if "groups" not in self:
            return {}
        usable = self[self.is_usable].columns
        pairs = set(zip(usable["groups"], usable["strata"], strict=True))
        return dict(pairs) if len(dict(pairs)) == len(pairs) else {}


def are_other_clusters(groups: Any, of_fit: Mapping[str, Any]) -> bool:
    """Return whether `groups` is given and is not the fit's, and so may cut across its strata."""
    own = of_fit.get("groups")
    is_own = isinstance(groups, str) and isinstance(own, str) and groups == own
    return groups is not None and not is_own


def nested(clusters: Array, strata: Array | None) -> Array:
    """Renumber the clusters so that none lies in two strata. In both arrays, -1 is missing."""
    if strata is None:
        return clusters
    pairs = clusters * (strata.max(initial=0) + 1.0) + strata
    return pd.factorize(np.where((clusters < 0) | (strata < 0), np.nan, pairs))[0]


@contextmanager
def subsampling(is_subsample: bool = True) -> Iterator[None]:
    """Let fits take a stratum with one unit, since the user did not choose their rows."""
    token = _IS_SUBSAMPLE.set(is_subsample or _IS_SUBSAMPLE.get())
    try:
        yield
    finally:
        _IS_SUBSAMPLE.reset(token)


def reserved_column(name: str) -> str:
    """Return the column that holds the values of the argument `name`, if the user named none."""
    return f"({name})"
