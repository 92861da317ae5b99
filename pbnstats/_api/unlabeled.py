"""Fitting functions that use unlabeled rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._core import options
from .._formula.frame import ModelFrame
from .._formula.reading import model_frame
from .._formula.rewriting import caller_names
from .._learners.training import Training
from .._methods.base import Prior
from .._methods.nnpu import NNPU
from .._methods.pubn import PUbN
from .._methods.upu import UPU
from .._sigma.best_bin import EstimatedPrior
from .prior import PriorEstimate
from .results import Results
from .shared import Shared


@options.spell_checked
def upu(
    formula: str | ArrayLike,
    data: pd.DataFrame | ArrayLike,
    *,
    prior: float | str,
    sampling: str = "case-control",
    positive: Any = None,
    model: Any = "linear",
    loss: str = "logistic",
    alpha: float | str | None = None,
    l1_ratio: float = 0.0,
    solver: str | None = None,
    weights: str | ArrayLike | None = None,
    groups: str | ArrayLike | None = None,
    offset: str | ArrayLike | None = None,
    n_boot: int = 200,
    bootstrap: str = "auto",
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
    training: Training | None = None,
    device: Any = None,
    progress: bool | None = None,
) -> Results:
    """Fit a classifier to positives and unlabeled rows, by the unbiased PU risk.

    With the logistic loss and enough rows, its coefficients estimate the population's log-odds.
    With few rows or a flexible model the risk goes negative and the fit is poor: use `nnpu`.

    Parameters
    ----------
    formula, data
        As in `pbn`, but the label's other value means unlabeled.
    prior : float or "estimate"
        π, the share of positives in the population. "estimate" finds it as `estimate_prior`
        does, and again in each bootstrap replicate.
    sampling : {"case-control", "single"}
        Whether the unlabeled rows are a sample of the population on their own, or what is left
        of one sample when its labelled positives are taken out.
    positive, model, loss, alpha, l1_ratio, solver, weights, groups, offset
        As in `pbn`.
    n_boot, bootstrap, rng, n_jobs, training, device, progress
        As in `pbn`.

    Returns
    -------
    Results

    Warns
    -----
    FitWarning
        If the risk is negative or unbounded, besides the cases of `pbn`.

    Examples
    --------
    >>> import pbnstats as pb
    >>> rows = pb.datasets.make_pu(distance=1, n_positive=5000, n_unlabeled=20000)
    >>> pb.upu("label ~ x1 + x2", rows, prior=0.4).params.round().abs().tolist()
    [0.0, 1.0, 0.0]
    """
    shared = Shared.of(upu, locals())
    single, settings, frame = options.is_single(sampling), shared.settings(), shared.frame()
    pi, origins = _prior(prior, frame, single, not shared.network)
    return shared.fit(frame, UPU(frame.sample.role, pi, single), settings, **origins)


@options.spell_checked
def nnpu(
    formula: str | ArrayLike,
    data: pd.DataFrame | ArrayLike,
    *,
    prior: float | str,
    sampling: str = "case-control",
    beta: float = 0.0,
    gamma: float = 1.0,
    positive: Any = None,
    model: Any = "linear",
    loss: str = "sigmoid",
    alpha: float | str | None = None,
    l1_ratio: float = 0.0,
    solver: str | None = None,
    weights: str | ArrayLike | None = None,
    groups: str | ArrayLike | None = None,
    offset: str | ArrayLike | None = None,
    n_boot: int = 200,
    bootstrap: str = "auto",
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
    training: Training | None = None,
    device: Any = None,
    progress: bool | None = None,
) -> Results:
    """Fit a classifier to positives and unlabeled rows, by the non-negative PU risk.

    The default sigmoid loss classifies best, but gives no log-odds; ``loss="logistic"`` does.
    A network, or ``solver="sgd"``, is trained by the mini-batch algorithm of Kiryo et al. (2017).
    The other solvers find the exact minimum.

    Parameters
    ----------
    formula, data
        As in `pbn`, but the label's other value means unlabeled.
    prior : float or "estimate"
        π, the share of positives in the population. "estimate" finds it as `estimate_prior`
        does, and again in each bootstrap replicate.
    sampling : {"case-control", "single"}
        Whether the unlabeled rows are a sample of the population on their own, or what is left
        of one sample when its labelled positives are taken out.
    beta : float
        The part of the risk that belongs to the negatives may fall to ``-beta``.
    gamma : float
        For mini-batches: the step that lifts a batch back over ``-beta`` is scaled by this.
    positive, model, loss, alpha, l1_ratio, solver, weights, groups, offset
        As in `pbn`.
    n_boot, bootstrap, rng, n_jobs, training, device, progress
        As in `pbn`.

    Returns
    -------
    Results

    Examples
    --------
    >>> import pbnstats as pb
    >>> res = pb.nnpu("label ~ x1 + x2", pb.datasets.make_pu(), prior=0.4)
    >>> res.predict({"x1": [0, 4], "x2": [0, 0]}, which="class").tolist()
    [1, 0]
    """
    shared = Shared.of(nnpu, locals())
    beta = options.number("beta", beta, 0, np.inf, "[)")
    settings = shared.settings(gamma=options.number("gamma", gamma, 0, 1, "[]"))
    if settings.solver not in ("sgd", "adam"):
        options.only_for("mini-batches (solver='sgd', or a network)", gamma=gamma != 1)
    single, frame = options.is_single(sampling), shared.frame()
    pi, origins = _prior(prior, frame, single, not shared.network)
    return shared.fit(frame, NNPU(frame.sample.role, pi, single, beta), settings, **origins)


@options.spell_checked
def pubn(
    formula: str | ArrayLike,
    data: pd.DataFrame | ArrayLike,
    *,
    unlabeled: pd.DataFrame | ArrayLike,
    prior: float | str,
    rho: float,
    tau: float | Sequence[float] | None = None,
    positive: Any = None,
    model: Any = "linear",
    loss: str = "logistic",
    alpha: float | str | None = None,
    l1_ratio: float = 0.0,
    solver: str | None = None,
    weights: str | ArrayLike | None = None,
    groups: str | ArrayLike | None = None,
    offset: str | ArrayLike | None = None,
    n_boot: int = 200,
    bootstrap: str = "auto",
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
    training: Training | None = None,
    device: Any = None,
    progress: bool | None = None,
) -> Results:
    """Fit a classifier to positives, biased negatives and unlabeled rows (Hsieh et al. 2019).

    Parameters
    ----------
    formula, data
        The positives and biased negatives, as in `pbn`.
    unlabeled : DataFrame, array or tensor
        A sample of the population. Any label column in it is ignored. It has weights and
        clusters if it has the columns that `weights` and `groups` name.
    prior : float or "estimate"
        π, the share of positives in the population. "estimate" finds it as `estimate_prior`
        does, and again in each bootstrap replicate.
    rho : float
        ρ, the share of the population that is negative and of the observed kind; at most 1 - π.
    tau : float or sequence of float, optional
        The ``tau * (1 - π - ρ)`` of the unlabeled rows that look least like the labelled ones
        stand in for the unseen negatives. By default the best of 0.5, 0.7 and 0.9 by held-out
        PU risk.
    positive, model, loss, alpha, l1_ratio, solver, weights, groups, offset
        As in `pbn`.
    n_boot, bootstrap, rng, n_jobs, training, device, progress
        As in `pbn`.

    Returns
    -------
    Results

    Examples
    --------
    >>> import pbnstats as pb
    >>> split = pb.datasets.make_situation(2, bias=3)
    >>> res = pb.pubn("label ~ .", split.train, unlabeled=split.reference, prior=0.5, rho=0.125)
    >>> bool((res.predict(split.test, which="class") == split.test["label"]).mean() > 0.94)
    True
    """
    shared = Shared.of(pubn, locals())
    settings = shared.settings(grid=options.grid("tau", tau, (0.5, 0.7, 0.9)), by_risk=True)
    if unlabeled is None:
        raise ValueError("pubn() needs unlabeled rows. Without any, use pbn().")
    frame = shared.frame(unlabeled=unlabeled)
    pi, origins = _prior(prior, frame, False, not shared.network)
    rho = options.rho(rho, pi(frame.sample.weights[None]).item() if callable(pi) else pi)
    return shared.fit(frame, PUbN(frame.sample.role, pi, rho), settings, **origins)


@options.spell_checked
def estimate_prior(
    formula: str | ArrayLike,
    data: pd.DataFrame | ArrayLike,
    *,
    sampling: str = "case-control",
    positive: Any = None,
    weights: str | ArrayLike | None = None,
    groups: str | ArrayLike | None = None,
    n_boot: int = 200,
    rng: int | np.random.Generator | None = 0,
) -> PriorEstimate:
    """Estimate the share of positives in the population from positives and unlabeled rows.

    This is best-bin estimation (Garg et al. 2021) on cross-fitted kernel logistic scores. It
    assumes that some region holds only positives; if none does, the estimate is too high.

    Parameters
    ----------
    formula, data
        As in `pbn`, but the label's other value means unlabeled.
    sampling : {"case-control", "single"}
        Whether the unlabeled rows are a sample of the population on their own, or what is left
        of one sample when its labelled positives are taken out.
    positive, weights, groups, n_boot, rng
        As in `pbn`.

    Returns
    -------
    PriorEstimate

    Examples
    --------
    >>> import pbnstats as pb
    >>> round(pb.estimate_prior("label ~ x1 + x2", pb.datasets.make_pu(prior=0.3)).estimate, 1)
    0.3
    """
    single, n_boot = options.is_single(sampling), options.replicates(n_boot)
    frame = model_frame(
        formula, data, caller_names(), positive=positive, weights=weights, groups=groups
    )
    return PriorEstimate(
        frame, EstimatedPrior.learn(frame.sample, single), n_boot, options.seed(rng)
    )


def _prior(
    prior: Any, frame: ModelFrame, single: bool, resampled: bool
) -> tuple[Prior, dict[str, str]]:
    """Return the prior, and its origin. An estimate is a function only if it will be redone."""
    if isinstance(prior, str):
        options.choice("prior", prior, ["estimate"])
        found = EstimatedPrior.learn(frame.sample, single)
        return found if resampled else found(frame.sample.weights[None]).item(), {
            "prior": "estimated"
        }
    prior, sizes = options.number("prior", prior, 0, 1), frame.sample.sizes
    labelled = sizes[0] / sum(sizes)
    if single and labelled > prior + 3 * np.sqrt(prior * (1 - prior) / sum(sizes)):
        raise ValueError(
            f"In a single sample the prior cannot be under the share that is labelled positive, "
            f"{labelled:.3g}; got {prior:g}. Raise it, or use sampling='case-control'."
        )
    return prior, {}
