"""The ensemble's six base estimators, fitted together without one fold."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import logit

from ..._frame.sample import Array
from ..._io.record import Record
from ..._optimize.matrix import slices
from ..cross_fitted.fold_models import UniqueRows
from ..novelty import Novelty, Space
from .encoding import TabularEncoder
from .logistic import KernelScore, linear_slopes
from .trees import Trees

#: The printed name of each base estimator, and its default weight.
BASE_ESTIMATORS = {
    "novelty": 0.5,
    "extra trees": 3.0,
    "boosting": 1.0,
    "linear": 0.5,
    "kernel on the inputs": 1.0,
    "kernel on the novelty coordinates": 1.0,
}
#: The most positives and other rows that a base estimator is fitted to. Each fold draws its own.
_MAX_POSITIVES = 4000
_MAX_OTHERS = 12_000
#: Boosting is cheap, so it has higher limits: the most positives, and other rows per positive.
_BOOSTED_POSITIVES = 50_000
_BOOSTED_OTHERS = 3
#: The most reference positives for novelty; the most rows that fit the encoder's numeric
#: transforms; and the most kernel landmarks from each class.
_MAX_REFERENCE = 1000
_ENCODER_ROWS = 1000
_LANDMARKS = 150
#: The extra trees' probability is kept this far from 0 and 1.
_MARGIN = 0.01
#: For boosting, columns are rounded to bins of this width, up to this many on each side of 0.
_BIN_WIDTH = 1 / 24
_MAX_BIN = 127
#: Columns are compressed beyond about this value, so that outliers do not determine a slope or a
#: kernel's width.
_SOFT_CLIP = 3.0
_BLOCK_ROWS = 8192


class _Subsample(NamedTuple):
    """Training rows in random order, the positives first. Arrays are (rows,)."""

    unique_row: Array
    positive: Array
    total_weights: Array

    @property
    def weights(self) -> Array:
        """Class-balanced weights of mean 1."""
        weights, positive = self.total_weights, self.positive
        totals = np.where(positive, weights @ positive, weights @ ~positive)
        return weights / totals * len(weights) / 2


@dataclass(frozen=True)
class BaseEstimators:
    """The ensemble's fold model: the estimators of `BASE_ESTIMATORS`, and their encoder."""

    encoder: TabularEncoder
    novelty: Novelty
    forest: Trees
    boosting: Trees
    slopes: Array
    input_kernel: KernelScore
    gate_kernel: KernelScore

    @classmethod
    def fit(
        cls,
        levels: Array,
        floor: Array,
        seed: int,
        x: Array,
        unique_rows: UniqueRows,
        train: Array,
    ) -> Self:
        """Fit to the unique rows `train`. `levels` and `floor` are as in `Space.fit`."""
        from . import growing

        rng = np.random.default_rng([seed, int(train.sum())])  # a stream for each fold
        subsample = _draw_subsample(unique_rows, train, rng)
        rows = x[unique_rows.row[subsample.unique_row]]
        positive, weights = subsample.positive, subsample.weights

        # 1. Fit the encoder and the boosted trees.
        space = Space.fit(rows[rng.permutation(len(rows))[:_ENCODER_ROWS]], levels, floor)
        encoder = TabularEncoder.fit(space, rows, positive, weights)
        encoded = encoder.encode_training(rows, positive, weights)
        tree_seed = int(rng.integers(2**31))
        boosting = growing.boosted_trees(_binned(encoded), positive, weights, tree_seed)

        # 2. Take a smaller subsample for the other estimators.
        kept = _first_of_each_class(positive, _MAX_POSITIVES, _MAX_OTHERS)
        subsample = _Subsample(*(values[kept] for values in subsample))
        rows, encoded = rows[kept], encoded[kept]
        positive, weights = subsample.positive, subsample.weights

        # 3. Fit novelty (leave-one-out for the reference positives), and the extra trees.
        n_reference = min(positive.sum(), _MAX_REFERENCE)
        novelty = Novelty.fit(rows[:n_reference], levels, floor)
        points = novelty.space(rows)
        of_reference = novelty.at(points[:n_reference], leave_one_out=True)
        novelties = np.append(of_reference, novelty.at(points[n_reference:]))
        tree_inputs = _with_novelty(encoded, novelties)
        forest = growing.extra_trees(tree_inputs, positive, weights, tree_seed)

        # 4. Fit the logistic regressions.
        slopes = linear_slopes(_soft_clip(encoded), positive, weights)
        landmarks = _first_of_each_class(positive, _LANDMARKS, _LANDMARKS)
        input_kernel, gate_kernel = (
            KernelScore.fit(view, positive, weights, view[landmarks])
            for view in (encoded, _soft_clip(points))
        )
        return cls(encoder, novelty, forest, boosting, slopes, input_kernel, gate_kernel)

    def __call__(self, x: Array) -> Array:
        """Return (rows, base estimators): the scores, in the order of `BASE_ESTIMATORS`."""
        return np.vstack([self._scores(x[block]) for block in slices(len(x), _BLOCK_ROWS)])

    def _scores(self, rows: Array) -> Array:
        points = self.novelty.space(rows)
        novelties = self.novelty.at(points)
        encoded = self.encoder(rows)
        share = self.forest(_with_novelty(encoded, novelties))
        return np.column_stack(
            [
                -novelties,
                logit(_MARGIN + (1 - 2 * _MARGIN) * share),
                self.boosting(_binned(encoded)),
                (_soft_clip(encoded) * self.slopes).sum(axis=1),
                self.input_kernel(encoded),
                self.gate_kernel(_soft_clip(points)),
            ]
        )

    def record(self) -> Record:
        return Record(
            "members",
            plain=self.encoder.record(),
            novelty=Record("novelty", **self.novelty.fields()),
            forest=self.forest.record(),
            boosting=self.boosting.record(),
            slopes=self.slopes,
            plain_kernel=self.input_kernel.record(),
            gate_kernel=self.gate_kernel.record(),
        )

    @classmethod
    def from_record(cls, record: Record, n_variables: int) -> Self:
        encoder = TabularEncoder.from_record(record.child("plain", "plain"), n_variables)
        novelty = Novelty.from_fields(record.child("novelty", "novelty"), n_variables)
        return cls(
            encoder,
            novelty,
            Trees.from_record(record.child("forest", "trees"), encoder.width + 1),
            Trees.from_record(record.child("boosting", "trees"), encoder.width),
            record.array("slopes", (encoder.width,)),
            KernelScore.from_record(record.child("plain_kernel", "kernel score"), encoder.width),
            KernelScore.from_record(
                record.child("gate_kernel", "kernel score"), novelty.space.width
            ),
        )


def _draw_subsample(unique_rows: UniqueRows, train: Array, rng: np.random.Generator) -> _Subsample:
    """Draw training rows. Duplicates are one heavier row; a common value is drawn repeatedly."""
    n_rows = np.where(unique_rows.spans_folds, unique_rows.freq_weights, 1)
    subsample = []
    n_positives = min(int(n_rows[train] @ unique_rows.positive[train]), _BOOSTED_POSITIVES)
    n_others = max(_BOOSTED_OTHERS * n_positives, _MAX_OTHERS)
    for label, max_rows in (True, n_positives), (False, n_others):
        in_class = train[unique_rows.positive[train] == label]
        ends = np.cumsum(n_rows[in_class])
        picks = rng.choice(int(ends[-1]), min(int(ends[-1]), max_rows), replace=False)
        subsample.append(in_class[np.searchsorted(ends, picks, side="right")])
    unique_row = np.concatenate(subsample)
    weights = unique_rows.total_weights / n_rows
    return _Subsample(unique_row, unique_rows.positive[unique_row], weights[unique_row])


def _first_of_each_class(positive: Array, n_positives: int, n_others: int) -> Array:
    """Return the indices of the first `n_positives` positives and `n_others` other rows."""
    return np.append(np.flatnonzero(positive)[:n_positives], np.flatnonzero(~positive)[:n_others])


# Saved models are scored through the next three functions, so their results must never change.


def _with_novelty(encoded: Array, novelties: Array) -> Array:
    return np.column_stack([encoded, novelties]).astype(np.float32)  # as the trees were grown


def _binned(encoded: Array) -> Array:
    return np.clip(np.round(encoded / _BIN_WIDTH), -_MAX_BIN, _MAX_BIN)


def _soft_clip(points: Array) -> Array:
    return _SOFT_CLIP * np.arcsinh(points / _SOFT_CLIP)
