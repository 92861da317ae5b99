"""From the members' scores to log-odds, by the PU likelihood."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import logit

from ..._frame.sample import Array, moments, shares
from ..._io.record import Record
from ..._optimize.losses import Likelihood
from ..level import shift_to_prior

#: Penalties on the slopes of the standardised scores, in units of log-likelihood: on their
#: distance from the usual shares; and on their sum, which only keeps it finite.
_PULL = 3.0
_RIDGE = 0.03
#: The slopes start with this sum.
_FIRST_SUM = 2.0
#: A member whose scores spread less than this is constant.
_CONSTANT = 1e-9


@dataclass(frozen=True)
class Link:
    """g = level + the members' standardised scores @ slopes. Arrays are (members,)."""

    centre: Array
    scale: Array
    #: Each is at least 0.
    slopes: Array
    level: float

    def __call__(self, scores: Array) -> Array:
        """Return (rows,) for `scores` of (rows, members)."""
        return self.level + ((scores - self.centre) / self.scale * self.slopes).sum(axis=1)

    @classmethod
    def usual(cls, scores: Array, times: Array, usual: Array) -> Self:
        """Return the mean of the standardised scores, with the members' `usual` weights."""
        centre, spread = moments(scores, times)
        return cls(centre, np.where(spread > _CONSTANT, spread, np.inf), shares(usual), 0.0)

    def fitted(
        self, scores: Array, positives: Array, unlabeled: Array, prior: float, single: bool
    ) -> tuple[Link, float]:
        """Return the likeliest link, given each row's count in P and in U; and that log-likelihood.

        The slopes are pulled towards the shares that this link has. The likelihood hardly cares for
        the level of rows that are nearly certain, so that is then set by the prior.
        """
        from scipy.optimize import minimize

        z = (scores - self.centre) / self.scale
        usual = self.slopes
        likelihood = Likelihood.of(positives, unlabeled, prior, single)

        def objective(line: Array) -> tuple[float, Array]:
            slopes = line[1:]
            values, pulls, _ = likelihood.weighted(line[0] + z @ slopes, positives, unlabeled)
            off = slopes - slopes.sum() * usual
            penalty = (_PULL * off @ off + _RIDGE * slopes.sum() ** 2) / 2
            gradient = pulls @ z + _PULL * (off - off @ usual) + _RIDGE * slopes.sum()
            return values.sum() + penalty, np.append(pulls.sum(), gradient)

        start = np.append(logit(prior), _FIRST_SUM * usual)
        bounds = [(None, None), *[(0, None)] * len(usual)]
        best = minimize(objective, start, jac=True, bounds=bounds, tol=1e-12)
        slopes = np.where(np.isinf(self.scale), 0.0, best.x[1:])
        population = shares(unlabeled + positives if single else unlabeled)
        level = shift_to_prior(z @ slopes, population, prior)
        return Link(self.centre, self.scale, slopes, level), -float(best.fun)

    def record(self) -> Record:
        return Record(
            "link", centre=self.centre, scale=self.scale, slopes=self.slopes, level=self.level
        )

    @classmethod
    def from_record(cls, record: Record, n_members: int) -> Self:
        shape = (n_members,)
        scale = record.array("scale", shape, finite=False)
        record.require(bool((scale > 0).all()), "scale", "is not positive")
        slopes = record.array("slopes", shape)
        return cls(record.array("centre", shape), scale, slopes, record.number("level"))
