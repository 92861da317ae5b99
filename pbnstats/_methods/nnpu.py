"""nnPU: uPU with a floor under the negatives' part of the risk (Kiryo et al. 2017)."""

from __future__ import annotations

from .._core.sample import Array
from .base import Prior
from .upu import UPU


class NNPU(UPU):
    name, title = "nnpu", "Non-negative PU classification"

    def __init__(self, role: Array, prior: Prior, single: bool, beta: float) -> None:
        super().__init__(role, prior, single)
        self.floor = -beta
