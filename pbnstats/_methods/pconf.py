"""Pconf: positives with a confidence (Ishida et al. 2018), adjusted by k (Shinoda et al. 2020)."""

from __future__ import annotations

import numpy as np

from .._core.sample import Array, Counts, shares
from .base import SIGMA_FLOOR, Method, odds_against


class Pconf(Method):
    name, title, groups = "pconf", "Pconf classification", ("Positives",)
    knob = "k"

    def __init__(self, confidence: Array) -> None:
        super().__init__(np.zeros(len(confidence), dtype=int))
        self._confidence = np.maximum(confidence, SIGMA_FLOOR)

    def sigma(self, counts: Counts) -> Array:
        return np.broadcast_to(self._confidence, counts.rows.shape)

    def weights(self, rows: Array, sigma: Array | None, k: float) -> tuple[Array, Array]:
        return shares(rows), shares(rows) * odds_against(sigma, k)
