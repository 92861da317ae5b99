"""The estimated class prior."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from .._core import options
from .._core.sample import Array
from .._display.describe import data_facts
from .._display.notes import PRIOR_ASSUMPTION
from .._display.summary import Summary
from .._formula.frame import ModelFrame
from .._inference.bootstrap import resamples
from .._sigma.best_bin import EstimatedPrior


@dataclass(frozen=True, repr=False, eq=False)
class PriorEstimate:
    """What `estimate_prior` returns. It prints as its summary.

    Examples
    --------
    >>> import pbnstats as pb
    >>> found = pb.estimate_prior("label ~ .", pb.datasets.make_pu(prior=0.3))
    >>> low, high = found.conf_int()
    >>> low < found.estimate < high
    True
    """

    _frame: ModelFrame
    _prior: EstimatedPrior
    _n_boot: int
    _seed: int

    @property
    def estimate(self) -> float:
        """The estimated share of positives in the population."""
        return self._prior(self._frame.sample.weights[None]).item()

    @cached_property
    def _draws(self) -> Array:
        chunks = resamples(
            self._frame.sample, not self._prior.single, self._seed, range(self._n_boot)
        )
        return np.concatenate([[], *(self._prior(counts.rows) for counts in chunks)])

    @property
    def bse(self) -> float:
        """The bootstrap standard error, with the cross-fitted scores held fixed."""
        if len(self._draws) < 2:
            raise ValueError(f"No standard error: n_boot={self._n_boot} gave too few replicates.")
        return float(self._draws.std(ddof=1))

    def conf_int(self, alpha: float = 0.05) -> tuple[float, float]:
        """Return the ends of a normal interval with confidence 1 - `alpha`, cut to [0, 1]."""
        margin = float(ndtri(1 - options.number("alpha", alpha, 0, 1) / 2)) * self.bse
        return max(self.estimate - margin, 0.0), min(self.estimate + margin, 1.0)

    def summary(self, alpha: float = 0.05) -> Summary:
        """Return the estimate, its interval and its assumption, ready to print."""
        header, figures = ["", "estimate"], [self.estimate]
        if len(self._draws) >= 2:
            header += ["std err", f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"]
            figures += [self.bse, *self.conf_int(alpha)]
        table = tuple(header), ("prior", *(f"{value:.4f}" for value in figures))
        facts = (
            *data_facts(self._frame, ("Positives", "Unlabeled")),
            ("Sampling", "single" if self._prior.single else "case-control"),
            ("Bootstrap", f"{len(self._draws)} of {self._n_boot} replicates succeeded"),
        )
        notes = PRIOR_ASSUMPTION, *self._frame.notes
        return Summary("Class prior, by best-bin estimation", facts, (table,), notes)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().as_html()
