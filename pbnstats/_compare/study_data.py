"""The settings of a study, and the rows of each trial: from a generator, or drawn from a frame.

P are the labelled positives, bN the biased negatives, and U the unlabeled rows.
"""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .._formula.response import read_label
from .._formula.rewriting import BoundText
from .._formula.terms import Terms, read_terms
from .._frame.columns import Labels, raise_for_rows
from .._frame.sample import Array
from .._frame.sampling_design import SamplingDesign, reserved_column
from .._frame.tables import as_frame, column, per_row
from .._utils import options
from ..datasets import Split
from .models import WEIGHT_ARGUMENTS, shared_design

#: The keys of the argument `sizes`.
SIZES = ("positive", "negative", "unlabeled")
#: The stratum of the positives. The kinds of negatives are numbered from 0.
POSITIVES = -1
#: The fewest rows of a sample that a method can learn from.
_MIN_ROWS = 2
#: The name of a data set, and that of one of its settings. Either may be None.
SettingKey: TypeAlias = tuple[Hashable, Hashable]
#: More kinds than this are not tried one by one unless the user lists them.
_MAX_KINDS = 30


@dataclass(frozen=True)
class TrialData:
    """The rows of one trial."""

    #: What a generator gave for training; or, from a frame, P and bN.
    train: pd.DataFrame
    test: pd.DataFrame
    #: The number of rows that those for training were drawn from.
    n_pool: int
    #: The share of positives in the population, if the test rows do not tell it.
    prior: float | None = None
    #: The share of the population that is of the negatives' seen kinds.
    rho: float | None = None
    #: Any `Split` that a generator gave.
    split: Any = None
    #: From a frame: any of "P", "bN", "U" and "fair negatives". U has the negatives' label.
    parts: Mapping[str, pd.DataFrame] = field(default_factory=dict)

    def joined(self, *names: str) -> pd.DataFrame:
        return pd.concat([self.parts[name] for name in names])


@dataclass(frozen=True)
class Population:
    """A frame with true labels, from which trials are drawn. The arrays are (rows,)."""

    rows: pd.DataFrame
    strata: Array
    #: Numbers from 0 of the rows that stay on one side of the split.
    clusters: Array
    #: The product of any frequency and sampling weights that the methods set.
    weights: Array
    #: The positions of the columns that the label is made of.
    label_columns: tuple[int, ...]
    test_size: float

    def held_out(self, rng: np.random.Generator) -> Array:
        """Mark the test rows: the same share of the positives and of every kind of negative.

        A cluster counts towards the rarest stratum that it holds, so that this reaches both sides.
        """
        names, strata, counts = np.unique(self.strata, return_inverse=True, return_counts=True)
        rarest_first = np.argsort(counts, kind="stable")
        rarity = np.full(self.clusters.max() + 1, len(names))
        np.minimum.at(rarity, self.clusters, np.argsort(rarest_first)[strata])
        held_out = np.zeros(len(rarity), dtype=bool)
        for stratum in range(len(names)):
            clusters = rng.permutation(np.flatnonzero(rarest_first[rarity] == stratum))
            # Rounding at random keeps the share right on average, however small the stratum.
            n_held_out = int(self.test_size * len(clusters) + rng.random())
            held_out[clusters[:n_held_out]] = True
        return held_out[self.clusters]

    def share_of_rows(self, prior: float) -> float:
        """Return the share of positive rows at which their expected share of weight is `prior`."""
        is_positive = self.strata == POSITIVES
        positives = prior / self.weights[is_positive].mean()
        negatives = (1 - prior) / self.weights[~is_positive].mean()
        return float(positives / (positives + negatives))

    def without_labels(self, positions: Array) -> pd.DataFrame:
        """Return rows as unlabeled: each gets the label of one and the same negative."""
        rows = self.rows.iloc[positions].copy()
        negative = np.full(len(rows), np.argmax(self.strata != POSITIVES))
        for j in self.label_columns:
            rows.isetitem(j, self.rows.iloc[negative, j].array)
        return rows


@dataclass(frozen=True)
class TrialSampler:
    """A function from a random generator to the `TrialData` of one setting of a frame."""

    population: Population
    #: The strata that bN is drawn from.
    seen: tuple[int, ...]
    #: The values of `labels` that the study's methods have.
    labels: frozenset[str]
    prior: float | None
    sizes: Mapping[str, int]

    @property
    def only_splits(self) -> bool:
        """Whether training gets every positive and seen negative of a split by rows."""
        by_rows = self.population.clusters.max() + 1 == len(self.population.rows)
        return by_rows and self.labels == {"pbn"} and not self.sizes

    def __call__(self, rng: np.random.Generator) -> TrialData:
        population = self.population
        rows = population.rows
        is_positive = population.strata == POSITIVES
        is_seen = np.isin(population.strata, self.seen)
        held_out = population.held_out(rng)
        observable = (is_positive | is_seen) & ~held_out
        if self.only_splits:
            return TrialData(rows[observable], rows[held_out], int(observable.sum()))

        # 1. Shuffle the rest. No setting changes the stream, so they all share these orders.
        prior = self.prior or float(np.average(is_positive, weights=population.weights))
        positives = rng.permutation(np.flatnonzero(is_positive & ~held_out))
        negatives = rng.permutation(np.flatnonzero(~is_positive & ~held_out))
        mixing = rng.random(len(rows))

        # 2. U comes first: were the seen kinds taken out before, it would have too few of them.
        share_of_rows = population.share_of_rows(prior)
        n_unlabeled = self._n_unlabeled(len(positives), len(negatives), share_of_rows)
        n_hidden = round(share_of_rows * n_unlabeled)
        purpose = f"{n_unlabeled} unlabeled rows at a prior of {prior:.3g}"
        hidden = _first(positives[::-1], n_hidden, "positives", purpose)
        others = _first(negatives[::-1], n_unlabeled - n_hidden, "negatives", purpose)
        unlabeled = np.concatenate([hidden, others])
        positives = positives[: len(positives) - len(hidden)]
        negatives = negatives[: len(negatives) - len(others)]

        # 3. The labelled rows come from what is left.
        n_positives = self.sizes.get("positive", len(positives))
        if n_unlabeled and not self.sizes.keys() & {"positive", "unlabeled"}:
            n_positives = (len(positives) + len(hidden)) // 2
        drawn = {"P": self._labelled(positives, n_positives, "positives")}
        if self.labels & {"pbn", "pubn"}:
            seen = negatives[is_seen[negatives]]
            n_seen = self.sizes.get("negative", len(seen))
            drawn["bN"] = self._labelled(seen, n_seen, "negatives of the kinds seen")
        if "pn" in self.labels:
            n_fair = self.sizes.get("negative", len(negatives))
            drawn["fair negatives"] = self._labelled(negatives, n_fair, "negatives")

        parts = {name: rows.iloc[np.sort(positions)] for name, positions in drawn.items()}
        if n_unlabeled:
            parts["U"] = population.without_labels(unlabeled[np.argsort(mixing[unlabeled])])
        seen_share = np.average(is_seen[~is_positive], weights=population.weights[~is_positive])
        return TrialData(
            train=pd.concat([parts[name] for name in ("P", "bN") if name in parts]),
            test=rows[held_out],
            n_pool=int((observable if self.labels == {"pbn"} else ~held_out).sum()),
            prior=prior,
            rho=(1 - prior) * float(seen_share),
            parts=parts,
        )

    def _n_unlabeled(self, n_positives: int, n_negatives: int, prior: float) -> int:
        """Return the size of U: as asked for, or the most that leaves half of each class."""
        if not self.labels & {"pu", "pubn"}:
            return 0
        if "unlabeled" in self.sizes:
            return self.sizes["unlabeled"]
        spare_positives = n_positives - self.sizes.get("positive", n_positives // 2)
        spare_negatives = n_negatives if self.labels == {"pu"} else n_negatives // 2
        return max(int(min(spare_positives / prior, spare_negatives / (1 - prior))), _MIN_ROWS)

    def _labelled(self, positions: Array, size: int, noun: str) -> Array:
        size = max(size, _MIN_ROWS)
        besides = " and the unlabeled rows" if self.labels & {"pu", "pubn"} else ""
        return _first(positions, size, noun, "the labelled sample", besides)


def _first(positions: Array, size: int, noun: str, purpose: str, besides: str = "") -> Array:
    if size > len(positions):
        raise ValueError(
            f"{size} {noun} are needed for {purpose}, and the test rows{besides} leave "
            f"{len(positions)}. Lower sizes= or test_size=, or give more rows."
        )
    return positions[:size]


def setting_title(setting_key: SettingKey) -> str:
    """Return the names of a data set and its setting, as text."""
    return ": ".join(str(name) for name in setting_key if name is not None)


@dataclass(frozen=True)
class Setting:
    """How to draw a trial's rows, and how to read them."""

    draw: Callable[[np.random.Generator], TrialData]
    formula: BoundText
    positive: Any
    prior: float | None
    #: The columns of clusters and of strata, by argument; and those that the label is made of.
    design: Mapping[str, str] = field(default_factory=dict)
    label_columns: tuple[str, ...] = ()


@dataclass(frozen=True)
class DataArguments:
    """The arguments of `study` that say how rows are drawn from each data set."""

    formula: Any
    positive: Any
    prior: Any
    kind: Any
    seen: Any
    sizes: Any
    groups: Any
    strata: Any
    #: The arguments that each method sets.
    of_methods: tuple[Mapping[str, Any], ...]

    def of(self, name: Hashable, data: Mapping[Hashable, Any]) -> DataArguments:
        """Return one data set's arguments. A dict keyed by data set has a value for each."""
        own = {}
        for argument in fields(self):
            value = getattr(self, argument.name)
            # These two are dicts in their own right.
            may_be_shared = argument.name in ("seen", "sizes")
            if not isinstance(value, Mapping) or (may_be_shared and not value.keys() & data.keys()):
                continue
            if value.keys() != data.keys():
                raise ValueError(
                    f"As a dict, {argument.name} must have an entry for each data set: "
                    f"{options.quoted_list(data)}. It has {options.quoted_list(value)}."
                )
            own[argument.name] = value[name]
        return replace(self, **own)


def generator_settings(
    data: Any, given: DataArguments, names: Mapping[str, Any], are_data_sets: bool
) -> dict[SettingKey, Setting]:
    """Return a setting for each generator. `names` are those that a formula can use."""
    named = data if isinstance(data, Mapping) else {None: data}
    if not named or not all(map(callable, named.values())):
        raise TypeError(
            "data must be a DataFrame, a function of rng that returns (train, test), or a dict "
            "of DataFrames or of such functions."
        )
    options.only_for(
        "a DataFrame",
        kind=given.kind,
        seen=given.seen,
        sizes=given.sizes,
        groups=given.groups,
        strata=given.strata,
    )
    settings: dict[SettingKey, Setting] = {}
    for name, generator in named.items():
        own = given.of(name, named)
        setting_key = (name, None) if are_data_sets else (None, name)
        formula = _bound(own.formula, names)
        draw = partial(_generate, generator)
        settings[setting_key] = Setting(draw, formula, own.positive, _checked_prior(own.prior))
    return settings


def _generate(generator: Callable[..., Any], rng: np.random.Generator) -> TrialData:
    takes_rng_by_name = "rng" in inspect.signature(generator).parameters
    drawn = generator(rng=rng) if takes_rng_by_name else generator(rng)
    if isinstance(drawn, Split):
        return TrialData(drawn.train, drawn.test, len(drawn.train), drawn.prior, split=drawn)
    if not isinstance(drawn, tuple | list) or len(drawn) != 2:
        raise TypeError("The data function must return (train, test), two DataFrames, or a Split.")
    train, test = as_frame(drawn[0], "train"), as_frame(drawn[1], "test")
    return TrialData(train, test, len(train))


def frame_settings(
    data: Mapping[Hashable, Any],
    given: DataArguments,
    names: Mapping[str, Any],
    labels: frozenset[str],
    test_size: float,
) -> dict[SettingKey, Setting]:
    """Return the settings of each frame, in which the methods have these `labels`."""
    settings = {}
    for name, rows in data.items():
        own = given.of(name, data)
        try:
            for title, setting in _settings(as_frame(rows), own, names, labels, test_size):
                settings[name, title] = setting
        except ValueError as error:
            if name is None:
                raise
            raise ValueError(f"In the data set {name!r}: {error}") from error
    return settings


def _settings(
    data: pd.DataFrame,
    given: DataArguments,
    names: Mapping[str, Any],
    labels: frozenset[str],
    test_size: float,
) -> Iterator[tuple[Hashable, Setting]]:
    """Yield each way to combine the kinds seen, the priors and the sizes, under its name."""
    # 1. Read the clusters, the weights and the label.
    formula = _bound(given.formula, names)
    needs_kinds = bool(labels & {"pbn", "pubn"})
    data, named, clusters = _clusters(data, given)
    design = shared_design(data, given.of_methods, WEIGHT_ARGUMENTS)
    weights = np.where(design.is_usable, design.total_weights, 0.0)
    kinds = None if given.kind is None else column(data, given.kind)
    terms = read_terms(formula, data, {}, [*filter(None, [given.kind]), *named.values()])
    is_positive, two_values = _read_label(terms, data, given)

    # 2. Each kind of negative is a stratum.
    strata = np.where(is_positive, POSITIVES, 0)
    seen: dict[Hashable, list[int]] = {None: []}
    if kinds is not None:
        without = kinds.isna() & ~is_positive
        raise_for_rows(
            kinds, without, "so that negative has no kind", "Fill it in, or drop the row."
        )
        strata, kind_names = pd.factorize(kinds.astype(object).mask(is_positive), sort=True)
    if needs_kinds:
        seen = _seen_strata(given.seen, kind_names.tolist(), given.kind)
    else:
        options.only_for("methods that learn from biased negatives", seen=given.seen)

    # 3. The kind gives the label away, so a dot in the formula must not reach it.
    if given.kind not in {None, *named.values(), *terms.aliases, *terms.label_aliases}:
        data = data.loc[:, data.columns.map(str) != given.kind]
    label_columns = tuple(terms.label_aliases)
    positions = np.flatnonzero(data.columns.map(str).isin(label_columns))
    population = Population(data, strata, clusters, weights, tuple(positions.tolist()), test_size)

    choices = seen.items(), _priors(given.prior).items(), _sizes(given.sizes, labels).items()
    for (of_seen, kept), (of_prior, prior), (of_sizes, sizes) in itertools.product(*choices):
        sampler = TrialSampler(population, tuple(kept), labels, prior, sizes)
        if not sampler.only_splits:
            _check_label_holds(terms, data, is_positive, two_values)
        parts = [part for part in (of_seen, of_prior, of_sizes) if part is not None]
        title = ", ".join(map(str, parts)) if len(parts) > 1 else next(iter(parts), None)
        yield title, Setting(sampler, formula, given.positive, prior, named, label_columns)


def _bound(formula: Any, names: Mapping[str, Any]) -> BoundText:
    if not isinstance(formula, str):
        raise TypeError(f"formula must be text, such as 'label ~ x1 + x2'; got {formula!r}.")
    return BoundText.of(formula, names)


def _clusters(
    data: pd.DataFrame, given: DataArguments
) -> tuple[pd.DataFrame, dict[str, str], Array]:
    """Return the frame with any clusters and strata, their columns, and each row's cluster."""
    named = {}
    for name, unit in ("groups", "cluster"), ("strata", "stratum"):
        source = getattr(given, name)
        if source is None and name in (own := shared_design(data, given.of_methods, [name])):
            source = str(own.columns[name].name)
        if source is not None:
            values = per_row(data, name, source)
            remedy = "Fill it in, or drop the row."
            raise_for_rows(values, values.isna(), f"so that row is in no {unit}", remedy)
            named[name] = source if isinstance(source, str) else reserved_column(name)
            if not isinstance(source, str):
                data = data.assign(**{named[name]: values.array})
    clusters = SamplingDesign.given(data, named).clusters
    if clusters is not None and not clusters.any():
        raise ValueError(
            "groups has a single cluster, which cannot be split into training and test rows. Leave "
            "groups out."
        )
    return data, named, np.arange(len(data)) if clusters is None else clusters


def _read_label(terms: Terms, data: pd.DataFrame, given: DataArguments) -> tuple[Array, Labels]:
    label = read_label(terms, data)
    raise_for_rows(
        label, label.isna(), "so that row cannot be scored", "Drop the rows without a label."
    )
    if label.name == given.kind and label.nunique() > 2:
        example = options.quoted_list([label.iloc[0] if given.positive is None else given.positive])
        raise ValueError(
            f"{given.kind!r} has {label.nunique()} values. Say in the formula which is positive, "
            f'and leave positive= out: formula="{given.kind} == {example} ~ ...".'
        )
    labels = Labels.find(label, given.positive)
    return labels.is_positive(label), labels


def _check_label_holds(
    terms: Terms, data: pd.DataFrame, is_positive: Array, labels: Labels
) -> None:
    """Refuse a label that would change with the rows drawn, or that an input would give away."""
    changes = any(
        (labels.is_positive(read_label(terms, data[rows])) != is_positive[rows]).any()
        for rows in (is_positive, ~is_positive)
    )
    if changes or terms.label_aliases.keys() & terms.aliases.keys():
        raise ValueError(
            f"The label {terms.label_name!r} depends on the other rows, or on an input. Store it "
            "in a column of its own, and name that in the formula."
        )


def _checked_prior(prior: Any) -> float | None:
    return None if prior is None else options.number("prior", prior, 0, 1)


def _priors(prior: Any) -> dict[Hashable, float | None]:
    """Return each prior under its part of a setting's name, which is None if there is one."""
    priors = [_checked_prior(each) for each in _as_list(prior)]
    return _named("prior", priors, lambda each: f"prior = {'own' if each is None else each}")


def _sizes(sizes: Any, labels: frozenset[str]) -> dict[Hashable, dict[str, int]]:
    """Return each dict of sizes under its part of a setting's name; None if there is one."""
    checked = []
    for each in sizes if isinstance(sizes, list | tuple) else [{} if sizes is None else sizes]:
        if not isinstance(each, Mapping):
            raise TypeError(
                "sizes must be a dict such as {'positive': 200, 'negative': 50, 'unlabeled': 500}, "
                "or a list of such dicts."
            )
        for name in each:
            options.choice("size", name, SIZES)
        if "unlabeled" in each and not labels & {"pu", "pubn"}:
            raise ValueError(
                "sizes has unlabeled rows, but no method gets any. Leave that size out, or give "
                "labels='pu'."
            )
        if "negative" in each and labels == {"pu"}:
            raise ValueError(
                "sizes has negatives, but no method gets any: all learn from positives and "
                "unlabeled rows. Leave that size out."
            )
        checked.append({name: options.integer(f"sizes[{name!r}]", each[name], 2) for name in each})

    def title(each: dict[str, int]) -> str:
        return ", ".join(f"{name} = {size}" for name, size in each.items()) or "all rows"

    return _named("sizes", checked, title)


def _named(argument: str, values: list[Any], title: Callable[[Any], str]) -> dict[Hashable, Any]:
    named: dict[Hashable, Any] = {title(each): each for each in values}
    if not values or len(named) < len(values):
        raise ValueError(f"As a list, {argument} must have at least one entry, and none twice.")
    return named if len(values) > 1 else {None: values[0]}


def _seen_strata(seen: Any, kinds: list[Any], kind: str) -> dict[Hashable, list[int]]:
    """Return the positions in `kinds` that each setting observes."""
    kinds_seen = _kinds_seen(seen, kinds, kind)
    if not kinds_seen or not all(kinds_seen.values()):
        raise ValueError("seen must name at least one kind of negative in each setting.")
    positions = {}
    for setting, values in kinds_seen.items():
        for value in values:
            if value not in kinds:
                hint = options.suggest(value, kinds)
                raise ValueError(f"No negative has {kind} = {value!r}. {hint}")
        positions[setting] = [kinds.index(value) for value in values]
    return positions


def _kinds_seen(seen: Any, kinds: list[Any], kind: str) -> dict[Hashable, list[Any]]:
    """Return any form of the argument `seen` as a list of kinds under each setting's name."""
    if isinstance(seen, Mapping):
        return {setting: _as_list(values) for setting, values in seen.items()}
    if seen is None and len(kinds) > _MAX_KINDS:
        raise ValueError(
            f"{kind!r} has {len(kinds)} kinds, too many to try one by one. Merge them into at most "
            f"{_MAX_KINDS}, or list some in seen=."
        )
    named: dict[Hashable, list[Any]] = {}
    if seen is None:
        for value in kinds:
            named[f"{kind} = {value}"] = _as_list(value)
        named["all kinds"] = kinds
    else:
        for values in map(_as_list, _as_list(seen)):
            named[f"{kind} = {', '.join(map(str, values))}"] = values
    return named


def _as_list(value: Any) -> list[Any]:
    return list(value) if pd.api.types.is_list_like(value) else [value]
