"""The options for training a network."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._core import options


@dataclass(frozen=True, kw_only=True, eq=False)
class Training:
    """How to train a network: the ``training`` argument of the fitting functions.

    Parameters
    ----------
    epochs : int
        The most passes over the data.
    batch_size : int, optional
        Rows in a mini-batch, which holds every group in proportion and so is never too small
        for one row of each. By default at least 64 rows, and at least 16 of each group.
    learning_rate : float
    patience : int or None
        Stop after this many epochs without a lower held-out risk, and keep the best epoch.
        None runs every epoch and keeps the last.
    holdout : float
        The share of each group that is held out, if early stopping or a choice needs that.
    hidden : sequence of int
        The widths of the hidden layers of ``model="mlp"``.
    test : DataFrame or (inputs, labels), optional
        Rows with true labels, whose error is recorded in the history. They affect nothing else.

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
        options.whole("epochs", self.epochs, 1)
        options.number("learning_rate", self.learning_rate, 0, np.inf)
        options.number("holdout", self.holdout, 0, 1)
        for name, lowest in ("batch_size", 2), ("patience", 1):
            if getattr(self, name) is not None:
                options.whole(name, getattr(self, name), lowest)
        if np.ndim(self.hidden) != 1 or not len(self.hidden):
            raise ValueError(
                f"hidden must list layer widths, like (100, 100); got {self.hidden!r}."
            )
        for width in self.hidden:
            options.whole("A width in hidden", width, 1)
