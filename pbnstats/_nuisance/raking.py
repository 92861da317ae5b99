"""Raking: reweight the observed negatives so that the population has its known means.

The population is a share π of positives, ρ of negatives like those seen, and λ = 1 - π - ρ of
unseen ones. Those are the seen negatives with weights in proportion to exp(γᵀz). The known means
fix the mean t of z among them, and γ minimises log mean exp(γᵀ(z - t)), which is convex: this is
raking. It has a minimum if t lies among the negatives' values of z.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from .._frame.sample import (
    OTHER,
    POSITIVE,
    Array,
    ReplicateWeights,
    effective_size,
    moments,
    shares,
)
from .._io.record import Record
from .._learners.scaling import is_constant
from .._optimize.matrix import Matrix

#: A combination of standardised columns is constant among the negatives if its variance is less.
_COLLINEAR = 1e-10
#: No weights change such a combination. It may miss its known mean by this many standard
#: deviations, since a census rounds each of its tables separately.
_CENSUS_ROUNDING = 0.01
#: The unit of a column that is constant in all the rows, as a share of its size.
_UNIT_OF_CONSTANT = 1e-6
#: Newton's method ends when each mean is met to this many standard deviations.
_TOLERANCE = 1e-10
#: An infeasible resample has this ridge penalty on γ, and so comes about as near as it can.
_RIDGE_IF_INFEASIBLE = 0.01
_MAX_STEPS = 100
_MAX_HALVINGS = 60
_MIN_CURVATURE = 1e-13
#: A rise in the objective under this share of its terms is rounding error.
_ROUNDING = 1e-14


class RakedShares(NamedTuple):
    """The raking weights of each of a batch of samples."""

    #: (samples, rows): each row's share of the unseen negatives.
    unseen: Array
    #: (samples,): whether those shares meet the known means.
    met: Array


class Raking:
    """Rakes the negatives to the `known` means, (columns,), of `values`, (rows, columns).

    `observed` is the sample itself, whose γ is the starting point for any resample. A resample that
    cannot meet the means still gets weights: dropping those would lose most resamples where there
    are many rare levels, and the most extreme ones.
    """

    def __init__(
        self, values: Array, known: Array, observed: ReplicateWeights, prior: float, rho: float
    ) -> None:
        self.values = values
        self.known = known
        self.observed = observed
        self.prior = prior
        self.rho = rho
        self._negatives = np.flatnonzero(observed.role == OTHER)

        # 1. Standardise, so that nothing depends on the units.
        seen = observed.share(OTHER)[0, self._negatives]
        centre, spread = moments(values[self._negatives], seen)
        flat = is_constant(values[self._negatives])
        spread[flat] = moments(values[:, flat], observed.times[0])[1]
        constant = is_constant(values)
        spread[constant] = _UNIT_OF_CONSTANT * np.maximum(np.abs(centre[constant]), 1)
        self._standard = (values - centre) / spread
        self._centre, self._spread = centre, spread

        # 2. Whiten the combinations that vary among the negatives, and set the others apart.
        own = self._standard[self._negatives]
        variances, vectors = np.linalg.eigh(Matrix(own).gram(seen[None])[0])
        varies = variances > _COLLINEAR
        self._whitener = vectors[:, varies] / np.sqrt(variances[varies])
        self._fixed = vectors[:, ~varies]
        self._whitened = Matrix(own @ self._whitener)

        self._gamma, self._met = self._solve(observed, np.zeros(self.rank))

    def at(self, prior: float, rho: float) -> Raking:
        """Return the raking of the same rows to the same means, at another prior and ρ."""
        return Raking(self.values, self.known, self.observed, prior, rho)

    @property
    def is_met(self) -> bool:
        """Whether any weights meet the means in the observed sample."""
        return bool(self._met[0])

    @property
    def rank(self) -> int:
        """The number of linearly independent means that raking can change."""
        return self._whitener.shape[1]

    @property
    def unseen_share(self) -> float:
        """λ, the share of the population that is negative and unseen."""
        return 1 - self.prior - self.rho

    def solve(self, counts: ReplicateWeights) -> RakedShares:
        """Rake each sample of a batch."""
        gamma, met = self._solve(counts, self._gamma[0])
        return RakedShares(self._unseen(counts, gamma), met)

    def kept(self, counts: ReplicateWeights) -> Array:
        """Return (samples, rows): shares of the unseen negatives, with γ at its observed value."""
        return self._unseen(counts, self._gamma)

    def gradient_through_gamma(self, gradients: Array) -> Array:
        """Return (rows, coefficients): each row's contribution to a risk's gradient through γ.

        `gradients`, (rows, coefficients), are those of each negative's own loss. Raking cancels the
        change that a row makes in the means of z, and with it the part of the unseen negatives'
        gradient that is linear in z. The rest is a residual, and is inflated by its leverage as in
        HC3. The result sums to about zero within each role.
        """
        observed = self.observed
        seen = observed.share(OTHER)[0]
        unseen, z, inverse = self._linearised()

        # 1. Regress the unseen negatives' gradients on z.
        mean = unseen @ gradients
        fitted = z @ (inverse @ (z.T * unseen) @ gradients)
        leverage = unseen * observed.leaving[0] * (1 + np.einsum("ij,ij->i", z @ inverse, z))
        residuals = (gradients - mean - fitted) / np.maximum(1 - leverage, 0.1)[:, None]

        # 2. Put the residuals in place of those gradients, which the caller centres on their mean.
        contributions = unseen[:, None] * (residuals - gradients) + seen[:, None] * mean
        contributions *= self.unseen_share

        # 3. The positives and the seen negatives move the mean that the unseen ones must have.
        for size, share in (self.prior, observed.share(POSITIVE)[0]), (self.rho, seen):
            contributions -= size * share[:, None] * (fitted - share @ fitted)
        return contributions

    def weight_changes(self, changes: Array) -> Array:
        """Return (rows, changes): how the negatives' shares of the population follow the means.

        `changes`, (changes, margins), are small changes in the known means.
        """
        unseen, z, inverse = self._linearised()
        return unseen[:, None] * z @ (inverse @ (changes / self._spread @ self._whitener).T)

    def _linearised(self) -> tuple[Array, Array, Array]:
        """Return the unseen shares; and under those, the centred z and its inverse covariance."""
        at = self._negatives
        unseen = self.kept(self.observed)[0]
        z = self._standard @ self._whitener
        z -= unseen @ z
        return unseen, z, np.linalg.pinv(Matrix(z[at]).gram(unseen[None, at])[0], hermitian=True)

    def _solve(self, counts: ReplicateWeights, start: Array) -> tuple[Array, Array]:
        """Return each sample's γ, and whether that meets the means."""
        seen = counts.share(OTHER)
        observed_shares = self.prior * counts.share(POSITIVE) + self.rho * seen
        known = self.known if counts.margins is None else counts.margins
        rest = (known - self._centre) / self._spread - observed_shares @ self._standard
        consistent = np.abs(rest @ self._fixed @ self._fixed.T).max(axis=1) <= _CENSUS_ROUNDING
        target = rest @ self._whitener / self.unseen_share
        log_seen = _log(seen[:, self._negatives])
        gamma, met = _newton(self._whitened, log_seen, target, start)
        if not met.all():
            gamma[~met], _ = _newton(
                self._whitened, log_seen[~met], target[~met], start, _RIDGE_IF_INFEASIBLE
            )
        return gamma, met & consistent

    def _unseen(self, counts: ReplicateWeights, gamma: Array) -> Array:
        exponent = _log(counts.times[:, self._negatives]) + self._whitened.score(gamma)
        unseen = np.zeros(counts.times.shape)
        unseen[:, self._negatives] = _normalised(exponent)[0]
        return unseen


def _newton(
    z: Matrix, log_seen: Array, target: Array, start: Array, ridge: float = 0.0
) -> tuple[Array, Array]:
    """Return each sample's γ, and whether it is a minimum.

    With no `ridge`, the mean of z is then the sample's `target`. `log_seen`, (samples, rows), is
    the log of each row's share before raking.
    """

    def at(samples: Array, gamma: Array) -> tuple[Array, Array]:
        raked, log_total = _normalised(log_seen[samples] + z.score(gamma))
        return raked, log_total + (gamma * (ridge * gamma / 2 - target[samples])).sum(axis=1)

    gamma = np.tile(start, (len(target), 1))
    met = np.zeros(len(target), dtype=bool)
    # A minimum is minus the Kullback-Leibler divergence of the raked shares from the observed ones,
    # and so is above this.
    lowest = np.where(np.isfinite(log_seen), log_seen, 0).min(axis=1) - 1
    active = np.arange(len(target))
    raked, value = at(active, gamma)
    for _ in range(_MAX_STEPS):
        # 1. Leave the samples that are done, and those that are shown to have no minimum.
        mean = raked @ z.x
        gradient = mean - target[active] + ridge * gamma[active]
        met[active] = np.abs(gradient).max(axis=1, initial=0) < _TOLERANCE
        going = ~met[active] & ((value > lowest[active]) | (ridge > 0))
        if not going.any():
            break
        active = active[going]
        raked = raked[going]
        value = value[going]

        # 2. The Hessian is the covariance of z under the raked shares.
        hessian = z.gram(raked) - mean[going, :, None] * mean[going, None, :]
        curvatures, vectors = np.linalg.eigh(hessian)
        along = np.einsum("sij,si->sj", vectors, gradient[going])
        curvatures = np.maximum(curvatures + ridge, _MIN_CURVATURE)
        step = np.einsum("sij,sj->si", vectors, along / curvatures)

        # 3. Halve each step until the objective does not rise.
        noise = _ROUNDING * (np.abs(gamma[active] * target[active]).sum(axis=1) - lowest[active])
        trying = np.arange(len(active))
        for _ in range(_MAX_HALVINGS):
            trial = gamma[active[trying]] - step[trying]
            trial_raked, trial_value = at(active[trying], trial)
            falls = trial_value <= value[trying] + noise[trying]
            gamma[active[trying[falls]]] = trial[falls]
            raked[trying[falls]] = trial_raked[falls]
            value[trying[falls]] = trial_value[falls]
            trying = trying[~falls]
            if not trying.size:
                break
            step[trying] /= 2
    return gamma, met


def _normalised(exponent: Array) -> tuple[Array, Array]:
    """Return shares in proportion to exp(`exponent`), (samples, rows); and the log of each sum."""
    highest = exponent.max(axis=1)
    weights = np.exp(exponent - highest[:, None])
    return shares(weights), highest + np.log(weights.sum(axis=1))


def _log(values: Array) -> Array:
    return np.log(values, out=np.full(values.shape, -np.inf), where=values > 0)


class Margin(NamedTuple):
    """The name of one known value: a variable's mean, or the share of one of its levels."""

    variable: str
    level: str | None = None

    @property
    def label(self) -> str:
        return self.variable if self.level is None else f"{self.variable}[{self.level}]"

    @property
    def in_words(self) -> str:
        if self.level is None:
            return f"the mean of {self.variable!r}"
        return f"the share of {self.label!r}"


class ReferenceNoise(NamedTuple):
    """The sampling noise of margins that are estimated from a reference sample."""

    #: The sample's rows, clusters and strata in words.
    description: str
    #: (margins, margins), with the variance inflation for the sample's degrees of freedom.
    covariance: Array

    @property
    def axes(self) -> Array:
        """(margins, margins): independent changes in the margins, each of one standard error."""
        scale = np.sqrt(np.diag(self.covariance))
        unit = np.where(scale > 0, scale, 1.0)
        variances, vectors = np.linalg.eigh(self.covariance / np.outer(unit, unit))
        return (vectors * np.sqrt(variances.clip(0))).T * scale

    def record(self) -> Record:
        return Record("reference noise", **self._asdict())

    @classmethod
    def from_record(cls, record: Record, size: int) -> Self:
        return cls(record.text("description"), record.array("covariance", (size, size)))


@dataclass(frozen=True, eq=False)
class RakingSummary:
    """The margins and the negatives' effective sample size, before and after raking.

    Before raking, the population is the positives and observed negatives, mixed by the prior.
    """

    variables: tuple[str, ...]
    labels: tuple[str, ...]
    #: Each is (margins,).
    known: Array
    before: Array
    after: Array
    #: The negatives' effective sample size, and one observation's largest share of their weight.
    size_before: float
    size_after: float
    heaviest: float

    @classmethod
    def of(cls, raking: Raking, margins: Sequence[Margin], freq_weights: Array) -> Self:
        """Summarise the raking of the observed sample. `freq_weights` is (rows,)."""
        observed = raking.observed
        positives = raking.prior * observed.share(POSITIVE)[0]
        seen = observed.share(OTHER)[0]
        negatives = raking.rho * seen + raking.unseen_share * raking.kept(observed)[0]
        return cls(
            variables=tuple(dict.fromkeys(margin.variable for margin in margins)),
            labels=tuple(margin.label for margin in margins),
            known=raking.known,
            before=(positives + (1 - raking.prior) * seen) @ raking.values,
            after=(positives + negatives) @ raking.values,
            size_before=effective_size(seen, freq_weights),
            size_after=effective_size(negatives, freq_weights),
            heaviest=float((negatives / freq_weights).max() / negatives.sum()),
        )

    def record(self) -> Record:
        return Record(
            "reweighting",
            variables=list(self.variables),
            labels=list(self.labels),
            known=self.known,
            before=self.before,
            after=self.after,
            size_before=self.size_before,
            size_after=self.size_after,
            heaviest=self.heaviest,
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        labels = record.items("labels", str)
        return cls(
            variables=record.items("variables", str),
            labels=labels,
            known=record.array("known", (len(labels),)),
            before=record.array("before", (len(labels),)),
            after=record.array("after", (len(labels),)),
            size_before=record.number("size_before"),
            size_after=record.number("size_after"),
            heaviest=record.number("heaviest"),
        )
