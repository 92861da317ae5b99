"""The options of a fit: `Settings` for every model, and `Training` for neural networks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from .._io.record import Record, TooNew
from .._optimize.losses import LOSSES, Loss, Scale
from .._utils import options

#: From 0.25 to 4, in steps of √2.
DEFAULT_GRID = tuple(2 ** (j / 2) for j in range(-4, 5))
#: The lowest default false-negative rate, at a prior of up to one half.
LOWEST_PHI = 0.05


@dataclass(frozen=True)
class Settings:
    """The validated options of a fit."""

    loss: Loss
    solver: str
    #: The penalty; None is 1/n.
    alpha: float | None
    seed: int
    #: The values of k to choose among, sorted.
    grid: tuple[float, ...] = (1.0,)
    #: Whether k is chosen by the lowest held-out risk, not by the false-negative rate nearest φ.
    by_risk: bool = False
    #: The target false-negative rate; None for the default rule.
    phi: float | None = None
    calibrate: bool = False
    #: γ of Kiryo et al. (2017): the factor on a step that raises the risk back over its floor.
    gamma: float = 1.0
    #: The lasso's share of the elastic-net penalty.
    l1_ratio: float = 0.0
    #: Whether there is a novelty gate, which uses up part of φ.
    gated: bool = False
    #: Whether `alpha` is chosen by held-out risk.
    tuned: bool = False
    #: The factor on `LOWEST_PHI` and on a gate's default rejection rate. It is under 1 if missing
    #: that share of the positives would cost more than accepting the same share of the negatives.
    floor_scale: float = 1.0
    #: Whether the intercept is left unshifted, even if the rate at k = 1 is under `lowest_phi`.
    waives_floor: bool = False
    #: If the default ridge was dropped: the columns that keep it because they cause separation.
    ridge_columns: tuple[int, ...] | None = None

    @property
    def uses_phi(self) -> bool:
        """Whether each fit on the path must score positives out of sample."""
        return self.calibrate or self.gated or (len(self.grid) > 1 and not self.by_risk)

    @property
    def keeps_k_at_one(self) -> bool:
        """Whether k is 1 without a search, as it is when no φ was given."""
        return self.phi is None and not self.by_risk and 1.0 in self.grid

    @property
    def lowest_phi(self) -> float:
        """The lowest target false-negative rate when the user gives no φ."""
        return LOWEST_PHI * self.floor_scale

    @property
    def uses_risk(self) -> bool:
        """Whether each fit on the path must give its held-out risk."""
        return self.by_risk and len(self.grid) > 1

    @property
    def central_k(self) -> float:
        """The value of k nearest 1 on the grid, at which the penalty is tuned."""
        return min(self.grid, key=lambda k: max(k, 1 / k))

    @property
    def path(self) -> list[float]:
        """The values of k to fit: the grid, plus 1 if the target rate depends on that fit."""
        needs_one = self.gated or (self.uses_phi and self.phi is None)
        return sorted({*self.grid, 1.0} if needs_one else self.grid)

    def without_ridge(self, but_on: tuple[int, ...] = ()) -> Self:
        """Return the settings with the default ridge dropped, except on the columns `but_on`."""
        return replace(self, alpha=None if but_on else 0.0, ridge_columns=but_on)

    def record(self) -> Record:
        return Record(
            "settings",
            loss=self.loss.name,
            scale=self.loss.scale and list(self.loss.scale),
            solver=self.solver,
            alpha=self.alpha,
            seed=self.seed,
            grid=list(self.grid),
            by_risk=self.by_risk,
            phi=self.phi,
            calibrate=self.calibrate,
            gamma=self.gamma,
            l1_ratio=self.l1_ratio,
            gated=self.gated,
            tuned=self.tuned,
            floor_scale=self.floor_scale,
            waives_floor=self.waives_floor,
            ridged=None if self.ridge_columns is None else list(self.ridge_columns),
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        loss = record.text("loss")
        if loss not in LOSSES:
            raise TooNew(f"the loss {loss!r}")
        scale = record.added(record.items, "scale", float, 2)
        record.require(scale is None or scale[0] > 0, "scale", "is not positive")
        grid = record.items("grid", float)
        record.require(bool(grid) and min(grid) > 0, "grid", "has no positive values")
        return cls(
            loss=LOSSES[loss] if scale is None else LOSSES[loss].scaled(Scale(*scale)),
            solver=record.text("solver"),
            alpha=record.optional(record.number, "alpha"),
            seed=record.whole("seed"),
            grid=grid,
            by_risk=record.flag("by_risk"),
            phi=record.optional(record.number, "phi"),
            calibrate=record.flag("calibrate"),
            gamma=record.number("gamma"),
            l1_ratio=record.number("l1_ratio"),
            gated=record.flag("gated"),
            tuned=record.flag("tuned"),
            floor_scale=record.added(record.number, "floor_scale") or 1.0,
            waives_floor=bool(record.added(record.flag, "waives_floor")),
            ridge_columns=record.added(record.items, "ridged", int),
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Training:
    """How to train a network: the ``training`` argument of the fitting functions.

    Parameters
    ----------
    epochs : int
        The maximum number of passes over the data.
    batch_size : int, optional
        The number of rows in a mini-batch. Each batch holds the labels in proportion, and at least
        one row with each. By default at least 64 rows, and at least 16 with each label.
    learning_rate : float
        The optimiser's step size.
    patience : int or None
        Stop after this many epochs without a lower held-out risk, and keep the best epoch.
        None runs every epoch and keeps the last.
    holdout : float
        The share of the rows with each label that is held out, if early stopping, tuning or the
        false-negative rate needs held-out rows.
    hidden : sequence of int
        The widths of the hidden layers of ``model="mlp"``, which are ReLU layers with batch
        normalisation.
    test : DataFrame or (inputs, labels), optional
        Rows with true labels, whose error rate is recorded for `Results.plot_history`. They do not
        affect the fit.

    Examples
    --------
    >>> import pbnstats as pb
    >>> pb.Training(epochs=50, patience=None).learning_rate
    0.001
    """

    epochs: int = 100
    batch_size: int | None = None
    learning_rate: float = 1e-3
    patience: int | None = 20
    holdout: float = 0.2
    hidden: Sequence[int] = (300, 300, 300, 300)
    test: Any = field(default=None, repr=False)

    def __post_init__(self) -> None:
        options.integer("epochs", self.epochs, 1)
        options.number("learning_rate", self.learning_rate, 0, np.inf)
        options.number("holdout", self.holdout, 0, 1)
        for name, lowest in ("batch_size", 2), ("patience", 1):
            if getattr(self, name) is not None:
                options.integer(name, getattr(self, name), lowest)
        if np.ndim(self.hidden) != 1 or not len(self.hidden):
            raise ValueError(
                f"hidden must list layer widths, like (100, 100); got {self.hidden!r}."
            )
        for width in self.hidden:
            options.integer("A width in hidden", width, 1)
