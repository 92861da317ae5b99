"""The ensemble's members, as fitted without one fold."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import logit

from ..._frame.sample import Array
from ..._io.record import Record
from ..._optimize.matrix import slices
from ..linking.unique_rows import UniqueRows
from ..novelty import Novelty, Space
from .encoding import TabularEncoder
from .logistic import KernelScore, linear_slopes
from .trees import Trees

#: Each member, and its usual weight.
MEMBERS = {
    "novelty": 0.5,
    "extra trees": 3.0,
    "boosting": 1.0,
    "linear": 0.5,
    "kernel, on the inputs": 1.0,
    "kernel, on the gate's coordinates": 1.0,
}
#: The most positives, and other rows, that a fold's members learn from. Each fold draws its own.
_MOST_POSITIVES = 4000
_MOST_OTHERS = 12_000
#: Boosting is cheap, and takes up to so many positives, and so many other rows for each.
_BOOSTED_POSITIVES = 50_000
_BOOSTED_OTHERS = 3
#: The most positives that novelty is measured against; rows that set the plain coordinates; and
#: landmarks from each of the two sides.
_REFERENCE = 1000
_KNOTS = 1000
_LANDMARKS = 150
#: The trees' share of positives is kept this far from 0 and 1.
_MARGIN = 0.01
#: Boosting sees coordinates in steps of this, as far as so many steps from 0: a bin for each.
_STEP = 1 / 24
_STEPS = 127
#: Beyond about this, coordinates are drawn in, lest far rows set a slope or a kernel's width.
_NEAR = 3.0
_BLOCK_ROWS = 8192


class _Drawn(NamedTuple):
    """Training rows in random order, the positives first. Arrays are (rows,)."""

    place: Array
    positive: Array
    times: Array

    @property
    def weights(self) -> Array:
        """They average 1, and the two sides weigh the same."""
        totals = np.where(self.positive, self.times @ self.positive, self.times @ ~self.positive)
        return self.times / totals * len(self.times) / 2


@dataclass(frozen=True)
class Members:
    plain: TabularEncoder
    novelty: Novelty
    forest: Trees
    boosting: Trees
    slopes: Array
    plain_kernel: KernelScore
    gate_kernel: KernelScore

    @classmethod
    def fit(
        cls,
        levels: Array,
        floor: Array,
        seed: int,
        x: Array,
        unique_rows: UniqueRows,
        chosen: Array,
    ) -> Self:
        """`levels` and `floor` are as in `Space.fit`."""
        from . import growing

        rng = np.random.default_rng([seed, int(chosen.sum())])  # a stream for each fold
        drawn = _draw(unique_rows, chosen, rng)
        rows = x[unique_rows.row[drawn.place]]
        positive, weights = drawn.positive, drawn.weights

        # 1. The plain coordinates, and boosting.
        space = Space.fit(rows[rng.permutation(len(rows))[:_KNOTS]], levels, floor)
        plain = TabularEncoder.fit(space, rows, positive, weights)
        apart = plain.of_training(rows, positive, weights)
        tree_seed = int(rng.integers(2**31))
        boosting = growing.boosted_trees(_binned(apart), positive, weights, tree_seed)

        # 2. The others take fewer rows.
        kept = _first(positive, _MOST_POSITIVES, _MOST_OTHERS)
        drawn = _Drawn(*(values[kept] for values in drawn))
        rows, apart = rows[kept], apart[kept]
        positive, weights = drawn.positive, drawn.weights

        # 3. Novelty, in which a reference positive is not compared with itself; and extra trees.
        n_reference = min(positive.sum(), _REFERENCE)
        novelty = Novelty.fit(rows[:n_reference], levels, floor)
        points = novelty.space(rows)
        novel = np.append(novelty.at(points[:n_reference], True), novelty.at(points[n_reference:]))
        forest = growing.extra_trees(_with_novelty(apart, novel), positive, weights, tree_seed)

        # 4. Logistic models.
        slopes = linear_slopes(_drawn_in(apart), positive, weights)
        landmarks = _first(positive, _LANDMARKS, _LANDMARKS)
        plain_kernel, gate_kernel = (
            KernelScore.fit(view, positive, weights, view[landmarks])
            for view in (apart, _drawn_in(points))
        )
        return cls(plain, novelty, forest, boosting, slopes, plain_kernel, gate_kernel)

    def __call__(self, x: Array) -> Array:
        """Return (rows, members), in the order of `MEMBERS`."""
        return np.vstack([self._scores(x[block]) for block in slices(len(x), _BLOCK_ROWS)])

    def _scores(self, rows: Array) -> Array:
        points = self.novelty.space(rows)
        novel = self.novelty.at(points)
        apart = self.plain(rows)
        share = self.forest(_with_novelty(apart, novel))
        return np.column_stack(
            [
                -novel,
                logit(_MARGIN + (1 - 2 * _MARGIN) * share),
                self.boosting(_binned(apart)),
                (_drawn_in(apart) * self.slopes).sum(axis=1),
                self.plain_kernel(apart),
                self.gate_kernel(_drawn_in(points)),
            ]
        )

    def record(self) -> Record:
        return Record(
            "members",
            plain=self.plain.record(),
            novelty=Record("novelty", **self.novelty.fields()),
            forest=self.forest.record(),
            boosting=self.boosting.record(),
            slopes=self.slopes,
            plain_kernel=self.plain_kernel.record(),
            gate_kernel=self.gate_kernel.record(),
        )

    @classmethod
    def from_record(cls, record: Record, n_variables: int) -> Self:
        plain = TabularEncoder.from_record(record.child("plain", "plain"), n_variables)
        novelty = Novelty.from_fields(record.child("novelty", "novelty"), n_variables)
        return cls(
            plain,
            novelty,
            Trees.from_record(record.child("forest", "trees"), plain.width + 1),
            Trees.from_record(record.child("boosting", "trees"), plain.width),
            record.array("slopes", (plain.width,)),
            KernelScore.from_record(record.child("plain_kernel", "kernel score"), plain.width),
            KernelScore.from_record(
                record.child("gate_kernel", "kernel score"), novelty.space.width
            ),
        )


def _draw(unique_rows: UniqueRows, chosen: Array, rng: np.random.Generator) -> _Drawn:
    """Take copies as one heavier row, but a common value as often as it occurs."""
    n_rows = np.where(unique_rows.spread, unique_rows.times, 1)
    drawn = []
    n_positives = min(int(n_rows[chosen] @ unique_rows.positive[chosen]), _BOOSTED_POSITIVES)
    n_others = max(_BOOSTED_OTHERS * n_positives, _MOST_OTHERS)
    for side, most in (True, n_positives), (False, n_others):
        own = chosen[unique_rows.positive[chosen] == side]
        ends = np.cumsum(n_rows[own])
        picks = rng.choice(int(ends[-1]), min(int(ends[-1]), most), replace=False)
        drawn.append(own[np.searchsorted(ends, picks, side="right")])
    place = np.concatenate(drawn)
    return _Drawn(place, unique_rows.positive[place], (unique_rows.mass / n_rows)[place])


def _first(positive: Array, n_positives: int, n_others: int) -> Array:
    """Return the numbers of the first so many rows of each side."""
    return np.append(np.flatnonzero(positive)[:n_positives], np.flatnonzero(~positive)[:n_others])


# A saved model's members are used through these three, which must therefore stay as they are.


def _with_novelty(apart: Array, novel: Array) -> Array:
    return np.column_stack([apart, novel]).astype(np.float32)  # as the trees were grown


def _binned(apart: Array) -> Array:
    return np.clip(np.round(apart / _STEP), -_STEPS, _STEPS)


def _drawn_in(points: Array) -> Array:
    return _NEAR * np.arcsinh(points / _NEAR)
