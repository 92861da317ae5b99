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
from .._formula.rows import read_terms
from .._inputs.columns import as_frame, column, refuse
from .._inputs.labels import Labels
from ..datasets import Split

Source: TypeAlias = Callable[[np.random.Generator], Split | tuple[pd.DataFrame, pd.DataFrame]]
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


def _generate(generator: Callable[..., Any], rng: np.random.Generator) -> Any:
    by_name = "rng" in inspect.signature(generator).parameters
    drawn = generator(rng=rng) if by_name else generator(rng)
    if isinstance(drawn, Split):
        return drawn
    if not isinstance(drawn, tuple | list) or len(drawn) != 2:
        raise TypeError("A generator must return (train, test), two DataFrames, or a Split.")
    return as_frame(drawn[0], "train"), as_frame(drawn[1], "test")


def biased_splits(
    data: pd.DataFrame, formula: str, positive: Any, kind: str | None, seen: Any, test_size: float
) -> dict[Hashable, Source]:
    """Return, for each setting, a source whose training negatives are of the kinds seen."""
    if kind is None:
        raise ValueError("Name the column that tells the kinds of negatives apart, with kind=.")
    data = as_frame(data)
    kinds = column(data, kind)
    terms = read_terms(formula, data, {}, [kind])
    label = terms.label(data)
    refuse(label, label.isna(), "so that row cannot be scored", "Drop the rows without a label.")
    if label.name == kind and label.nunique() > 2:
        example = options.listing([label.iloc[0] if positive is None else positive])
        raise ValueError(
            f"{kind!r} has {label.nunique()} values. Say in the formula which is positive, and "
            f'leave positive= out: formula="{kind} == {example} ~ ...".'
        )
    is_positive = Labels.find(label, positive).is_positive(label)
    refuse(kinds, kinds.isna() & ~is_positive, "a negative of no kind", "Give it one, or drop it.")
    codes, names = pd.factorize(kinds.astype(object).mask(is_positive), sort=True)
    # The kind gives the label away, so a dot in the formula must not reach it.
    if kind not in {*terms.aliases, *terms.formula.used(terms.formula.left)}:
        data = data.loc[:, data.columns.map(str) != kind]
    return {
        name: partial(_split, data, codes, is_positive | np.isin(codes, chosen), test_size)
        for name, chosen in _settings(seen, names.tolist(), kind).items()
    }


def _settings(seen: Any, kinds: list[Any], kind: str) -> dict[Hashable, list[int]]:
    """Return the positions in `kinds` that each setting observes."""

    def as_list(value: Any) -> list[Any]:
        return list(value) if pd.api.types.is_list_like(value) else [value]

    if seen is None:
        if len(kinds) > _MOST_KINDS:
            raise ValueError(f"{kind!r} has {len(kinds)} kinds. Group them, or list some in seen=.")
        seen = {f"{kind} = {value}": value for value in kinds} | {"all kinds": kinds}
    elif not isinstance(seen, Mapping):
        seen = {f"{kind} = {', '.join(map(str, as_list(v)))}": v for v in as_list(seen)}
    chosen = {name: as_list(values) for name, values in seen.items()}
    if not chosen or not all(chosen.values()):
        raise ValueError("seen must name at least one kind of negative in each setting.")
    for value in (value for values in chosen.values() for value in values if value not in kinds):
        raise ValueError(f"No negative has {kind} = {value!r}. {options.suggest(value, kinds)}")
    return {name: [kinds.index(value) for value in values] for name, values in chosen.items()}


def _split(
    data: pd.DataFrame, strata: Array, observable: Array, test_size: float, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Hold out the same share of the positives and of every kind, seen or not."""
    held = np.zeros(len(data), dtype=bool)
    for stratum in np.unique(strata):
        rows = rng.permutation(np.flatnonzero(strata == stratum))
        held[rows[: int(test_size * len(rows) + rng.random())]] = True
    return data[observable & ~held], data[held]
