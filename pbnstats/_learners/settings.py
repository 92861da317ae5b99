"""How to fit, whatever the model."""

from __future__ import annotations

from dataclasses import dataclass

from .._core.losses import Loss

DEFAULT_GRID = tuple(2 ** (j / 2) for j in range(-4, 5))


@dataclass(frozen=True)
class Settings:
    """`grid` holds the method's knob, sorted; None for `alpha` or `phi` means the default rule."""

    loss: Loss
    solver: str
    alpha: float | None
    seed: int
    grid: tuple[float, ...] = (1.0,)
    #: Whether the grid is searched for the least held-out risk, not the rate nearest φ.
    by_risk: bool = False
    phi: float | None = None
    calibrate: bool = False
    gamma: float = 1.0
    #: The share of the penalty that is a lasso.
    l1_ratio: float = 0.0
    #: Whether a novelty gate will take part of φ.
    gated: bool = False

    @property
    def uses_phi(self) -> bool:
        return self.calibrate or self.gated or (len(self.grid) > 1 and not self.by_risk)

    @property
    def uses_risk(self) -> bool:
        return self.by_risk and len(self.grid) > 1

    @property
    def central(self) -> float:
        """The grid's value nearest 1, at which a penalty is chosen."""
        return min(self.grid, key=lambda value: max(value, 1 / value))

    @property
    def powers(self) -> list[float]:
        """The values to fit at: the grid, and 1 if the rate aimed at depends on the fit there."""
        extra = [1.0] if self.gated or (self.uses_phi and self.phi is None) else []
        return sorted({*self.grid, *extra})
