"""Where the σ of each row comes from."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .._core.sample import Array, Counts
from .._methods.base import SIGMA_FLOOR
from .._methods.pbn import PbN
from .ratios import Ratio


class SigmaSource:
    """Gives σ for the observed sample, and again for each resample. This one gives none."""

    @property
    def has_fixed_cost(self) -> bool:
        """Whether a call costs much however few its samples, so that batches should be large."""
        return False

    def __call__(self, counts: Counts) -> Array | None:
        """Return σ as (samples, rows), from `SIGMA_FLOOR` to 1."""
        return None

    def one_step(self) -> SigmaSource:
        """Return the source for one-step replicates, which may itself take a single step."""
        return self


@dataclass(frozen=True)
class GivenSigma(SigmaSource):
    """The user's own σ or confidence, (rows,), which is the same in every resample."""

    values: Array

    def __call__(self, counts: Counts) -> Array:
        return np.broadcast_to(np.maximum(self.values, SIGMA_FLOOR), counts.times.shape)


@dataclass(frozen=True)
class SigmaFromRatio(SigmaSource):
    """PbN's σ̃, from an estimate of the ratio of the two groups' densities."""

    method: PbN
    ratio: Ratio

    @property
    def has_fixed_cost(self) -> bool:
        return self.ratio.has_fixed_cost

    def __call__(self, counts: Counts) -> Array:
        return self.method.sigma(counts, self.ratio(counts))

    def one_step(self) -> SigmaFromRatio:
        return replace(self, ratio=self.ratio.one_step())
