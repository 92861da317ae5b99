"""Draw a trial from a labelled frame: test rows, and from the rest P, bN and U."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from .._frame.sample import Array

#: The keys of the argument `sizes`.
SIZES = ("positive", "negative", "unlabeled")
#: The stratum of the positives. The kinds of negatives are numbered from 0.
POSITIVES = -1
#: The fewest rows of a sample that a method can learn from.
_FEWEST = 2


@dataclass(frozen=True)
class Draw:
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
    """A frame with true labels. The arrays are (rows,)."""

    rows: pd.DataFrame
    strata: Array
    #: Numbers from 0 of the rows that stay on one side of the split.
    clusters: Array
    #: The positions of the columns that the label is made of.
    label_columns: tuple[int, ...]
    test_size: float

    def held_out(self, rng: np.random.Generator) -> Array:
        """Mark the test rows: the same share of the positives and of every kind, seen or not.

        A cluster counts towards the rarest of these that it holds, which so reaches both sides.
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

    def without_labels(self, positions: Array) -> pd.DataFrame:
        """Return these rows, each with the label of one and the same negative."""
        rows = self.rows.iloc[positions].copy()
        negative = np.full(len(rows), np.argmax(self.strata != POSITIVES))
        for j in self.label_columns:
            rows.isetitem(j, self.rows.iloc[negative, j].array)
        return rows


@dataclass(frozen=True)
class Sampler:
    """One setting's way to draw from a population. Called with a random stream, it draws."""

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

    def __call__(self, rng: np.random.Generator) -> Draw:
        population = self.population
        rows = population.rows
        is_positive = population.strata == POSITIVES
        is_seen = np.isin(population.strata, self.seen)
        held_out = population.held_out(rng)
        observable = (is_positive | is_seen) & ~held_out
        if self.only_splits:
            return Draw(rows[observable], rows[held_out], int(observable.sum()))

        # 1. Shuffle the rest. No setting changes the stream, so they all share these orders.
        prior = float(is_positive.mean()) if self.prior is None else self.prior
        positives = rng.permutation(np.flatnonzero(is_positive & ~held_out))
        negatives = rng.permutation(np.flatnonzero(~is_positive & ~held_out))
        mixing = rng.random(len(rows))

        # 2. U comes first: were the seen kinds taken out before, it would have too few of them.
        n_unlabeled = self._n_unlabeled(len(positives), len(negatives), prior)
        n_hidden = round(prior * n_unlabeled)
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
        return Draw(
            train=pd.concat([parts[name] for name in ("P", "bN") if name in parts]),
            test=rows[held_out],
            n_pool=int((observable if self.labels == {"pbn"} else ~held_out).sum()),
            prior=prior,
            rho=(1 - prior) * float(is_seen[~is_positive].mean()),
            parts=parts,
        )

    def _n_unlabeled(self, n_positives: int, n_negatives: int, prior: float) -> int:
        """Return the size asked for; or as many as leave half of each class to be labelled."""
        if not self.labels & {"pu", "pubn"}:
            return 0
        if "unlabeled" in self.sizes:
            return self.sizes["unlabeled"]
        spare_positives = n_positives - self.sizes.get("positive", n_positives // 2)
        spare_negatives = n_negatives if self.labels == {"pu"} else n_negatives // 2
        return max(int(min(spare_positives / prior, spare_negatives / (1 - prior))), _FEWEST)

    def _labelled(self, positions: Array, size: int, noun: str) -> Array:
        size = max(size, _FEWEST)
        besides = " and the unlabeled rows" if self.labels & {"pu", "pubn"} else ""
        return _first(positions, size, noun, "the labelled ones", besides)


def _first(positions: Array, size: int, noun: str, purpose: str, besides: str = "") -> Array:
    if size > len(positions):
        raise ValueError(
            f"{size} {noun} are needed for {purpose}, and the test rows{besides} leave "
            f"{len(positions)}. Lower sizes= or test_size=, or give more rows."
        )
    return positions[:size]
