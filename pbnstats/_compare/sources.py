"""Where a study's trials come from: a generator, or biased splits of one frame."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .._core import options
from .._core.sample import Array
from .._formula.response import read_label
from .._formula.terms import read_terms
from .._inputs.columns import refuse
from .._inputs.labels import Labels
from .._inputs.tables import as_frame, column
from ..datasets import Split

#: The data of one trial: a Split, or the training and the test rows.
TrialData: TypeAlias = Split | tuple[pd.DataFrame, pd.DataFrame]
Source: TypeAlias = Callable[[np.random.Generator], TrialData]
#: More kinds than this are not tried one by one unless the user lists them.
_MOST_KINDS = 30


def generators(data: Any) -> dict[Hashable, Source]:
    """Return the generator of each setting."""
    named = data if isinstance(data, Mapping) else {None: data}
    if not named or not all(map(callable, named.values())):
        raise TypeError(
            "data must be a DataFrame, a function of rng that returns (train, test), or a dict "
            "of such functions by setting."
        )
    return {name: partial(_generate, generator) for name, generator in named.items()}


def _generate(generator: Callable[..., Any], rng: np.random.Generator) -> TrialData:
    takes_rng_by_name = "rng" in inspect.signature(generator).parameters
    drawn = generator(rng=rng) if takes_rng_by_name else generator(rng)
    if isinstance(drawn, Split):
        return drawn
    if not isinstance(drawn, tuple | list) or len(drawn) != 2:
        raise TypeError("A generator must return (train, test), two DataFrames, or a Split.")
    train, test = drawn
    return as_frame(train, "train"), as_frame(test, "test")


def biased_splits(
    data: pd.DataFrame, formula: str, positive: Any, kind: str | None, seen: Any, test_size: float
) -> dict[Hashable, Source]:
    """Return, for each setting, a source whose training negatives are of the kinds seen."""
    if kind is None:
        raise ValueError("Name the column that tells the kinds of negatives apart, with kind=.")
    data = as_frame(data)
    kinds = column(data, kind)
    terms = read_terms(formula, data, {}, [kind])
    label = read_label(terms, data)
    refuse(label, label.isna(), "so that row cannot be scored", "Drop the rows without a label.")
    if label.name == kind and label.nunique() > 2:
        example = options.listing([label.iloc[0] if positive is None else positive])
        raise ValueError(
            f"{kind!r} has {label.nunique()} values. Say in the formula which is positive, and "
            f'leave positive= out: formula="{kind} == {example} ~ ...".'
        )
    is_positive = Labels.find(label, positive).is_positive(label)
    refuse(kinds, kinds.isna() & ~is_positive, "a negative of no kind", "Give it one, or drop it.")
    # Each kind of negative is a stratum, numbered from 0; the positives are stratum -1.
    strata, kind_names = pd.factorize(kinds.astype(object).mask(is_positive), sort=True)
    # The kind gives the label away, so a dot in the formula must not reach it.
    if kind not in {*terms.aliases, *terms.label_aliases}:
        data = data.loc[:, data.columns.map(str) != kind]

    sources: dict[Hashable, Source] = {}
    for setting, seen_strata in _settings(seen, kind_names.tolist(), kind).items():
        observable = is_positive | np.isin(strata, seen_strata)
        sources[setting] = partial(_split, data, strata, observable, test_size)
    return sources


def _settings(seen: Any, kinds: list[Any], kind: str) -> dict[Hashable, list[int]]:
    """Return the positions in `kinds` that each setting observes."""
    kinds_seen = _named_settings(seen, kinds, kind)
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


def _named_settings(seen: Any, kinds: list[Any], kind: str) -> dict[Hashable, list[Any]]:
    """Return any form of the argument `seen` as a list of kinds under each setting's name."""
    if isinstance(seen, Mapping):
        return {setting: _as_list(values) for setting, values in seen.items()}
    if seen is None and len(kinds) > _MOST_KINDS:
        raise ValueError(f"{kind!r} has {len(kinds)} kinds. Group them, or list some in seen=.")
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


def _split(
    data: pd.DataFrame, strata: Array, observable: Array, test_size: float, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Hold out the same share of the positives and of every kind, seen or not."""
    held_out = np.zeros(len(data), dtype=bool)
    for stratum in np.unique(strata):
        rows = rng.permutation(np.flatnonzero(strata == stratum))
        # Rounding at random keeps the share right on average, however small the stratum.
        n_held_out = int(test_size * len(rows) + rng.random())
        held_out[rows[:n_held_out]] = True
    return data[observable & ~held_out], data[held_out]
