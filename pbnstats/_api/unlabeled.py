"""The fitting functions that take unlabeled rows. They are written as those of `fitting` are."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._diagnostics.note import (
    Affects,
    Note,
)
from .._frame.model_frame import ModelFrame
from .._frame.sample import OTHER, POSITIVE, SEPARATE, Sample, effective_size
from .._learners.settings import Settings, Training
from .._methods.base import Prior, prior_of
from .._methods.nnpu import NNPU, loss_in_place_of_sigmoid
from .._methods.pu import PU, PUWithNegatives
from .._methods.pubn import PUbN
from .._methods.upu import UPU
from .._nuisance.best_bin import too_few_rows
from .._nuisance.prior import learn_prior
from .._optimize.losses import LOSSES
from .._utils import options
from .negatives import KnownNegatives
from .pipeline import Pipeline, fits
from .results import Results

#: In a single sample, the labelled share may pass the prior by this many standard errors.
_CHANCE_EXCESS = 3
_PROPENSITIES = Note.warning(
    "weights-look-like-propensities",
    "The sampling weights look like inverse chances of being labelled, but sampling='single' takes "
    "them as inverse chances of being in the data, and so counts the hidden positives twice. If "
    "so, do not trust the fit: give every row as unlabeled with weight 1, add the labelled ones "
    "again with their weights, and use sampling='case-control'.",
    Affects.ESTIMATES,
)


@fits(PU)
def pu(
    formula: str | ArrayLike,
    data: pd.DataFrame | ArrayLike,
    *,
    prior: float | str,
    negatives: pd.DataFrame | ArrayLike | None = None,
    sampling: str = "case-control",
    positive: Any = None,
    model: Any = "linear",
    loss: str = "logistic",
    alpha: float | str | None = None,
    l1_ratio: float = 0.0,
    solver: str | None = None,
    weights: str | ArrayLike | None = None,
    sampling_weights: str | ArrayLike | None = None,
    groups: str | ArrayLike | None = None,
    offset: str | ArrayLike | None = None,
    cov_type: str = "bootstrap",
    n_boot: int = 200,
    bootstrap: str = "auto",
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
    training: Training | None = None,
    device: Any = None,
    progress: bool | None = None,
) -> Results:
    """Fit a classifier to positives and unlabeled rows, by the likelihood of which are labelled.

    Its coefficients estimate the population's log-odds, more precisely than those of `upu`. The
    result also has `llf`, `aic`, `bic` and `compare_lr_test`. The default ridge is dropped wherever
    the data determine a maximum without it. Where it stays, and in a kernel or network fit, the
    score is shifted so that the probabilities average to the prior.

    Parameters
    ----------
    formula, data
        As in `pbn`, but the label's other value means unlabeled.
    prior : float or "estimate"
        π, the share of positives in the population. "estimate" finds it as `estimate_prior`
        does, and again in each bootstrap replicate.
    negatives : DataFrame, array or tensor, optional
        Known negatives. They may be biased, so they stay out of the likelihood. A linear, kernel
        or network fit is the same without them, and its summary gives the share of them that it
        calls positive. The ensemble or a classifier learns from them. Any label column is
        ignored; those that `weights` and `sampling_weights` name are used.
    sampling : {"case-control", "single"}
        Whether the unlabeled rows are a sample of the population on their own, or what is left
        of one sample when its labelled positives are taken out.
    model : {"linear", "ensemble", "rbf", "mlp"}, scikit-learn classifier or torch module
        As in `pbn`. "ensemble" is the most accurate, and needs no tuning. It or a classifier is
        cross-fitted, and its scores are linked to log-odds by the likelihood; they also give an
        estimated prior. A row that was in the fit then always gets its out-of-fold score.
    loss : {"logistic"}
        The likelihood has no other. For those, use `nnpu`.
    positive, alpha, l1_ratio, solver, weights, sampling_weights
        As in `pbn`.
    groups, offset, cov_type, n_boot, bootstrap, rng, n_jobs, training, device, progress
        As in `pbn`.

    Returns
    -------
    Results

    Warns
    -----
    FitWarning
        If the likelihood has no maximum and no penalty holds the fit; with the ensemble or a
        classifier, if the rows are few or contradict the prior; and in the cases of `pbn`.

    Examples
    --------
    >>> import pbnstats as pb
    >>> rows = pb.datasets.make_pu(distance=1, n_positive=5000, n_unlabeled=20000)
    >>> pb.pu("label ~ x1 + x2", rows, prior=0.4).params.round().abs().tolist()
    [0.0, 1.0, 0.0]
    """
    pipeline = Pipeline(PU, locals())
    single = options.is_single(sampling)
    if loss != "logistic":
        raise ValueError(
            f"pu() maximises a likelihood, and takes no loss={loss!r}. Leave it out, or use nnpu()."
        )
    if not pipeline.learner.fits_likelihood:
        raise ValueError(f"model={model!r} cannot fit a likelihood. Use another model, or nnpu().")
    settings = pipeline.settings()
    learnt = negatives is not None and pipeline.learner.uses_negatives
    separate = ("negatives", negatives) if learnt else None
    frame = pipeline.read(settings, separate=separate, balance=PU(single=single).balance)
    check = None
    if negatives is not None and not learnt:
        check = KnownNegatives.read(frame.encoder, negatives, weights, sampling_weights)
    frame, pi, estimated = _prior_with_unlabeled(prior, frame, single, pipeline, settings)
    method = (PUWithNegatives if learnt else PU)(pi, estimated, single)
    results = pipeline.fit(frame, method, settings)
    return results if check is None else Results(check.noted_in(results._fit))


@fits(UPU)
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
    sampling_weights: str | ArrayLike | None = None,
    groups: str | ArrayLike | None = None,
    offset: str | ArrayLike | None = None,
    cov_type: str = "bootstrap",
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
    positive, model, loss, alpha, l1_ratio, solver, weights, sampling_weights
        As in `pbn`.
    groups, offset, cov_type, n_boot, bootstrap, rng, n_jobs, training, device, progress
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
    pipeline = Pipeline(UPU, locals())
    single = options.is_single(sampling)
    settings = pipeline.settings()
    frame = pipeline.read(settings, balance=UPU(single=single).balance)
    frame, pi, estimated = _prior_with_unlabeled(prior, frame, single, pipeline, settings)
    return pipeline.fit(frame, UPU(pi, estimated, single), settings)


@fits(NNPU)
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
    loss: str | None = None,
    alpha: float | str | None = None,
    l1_ratio: float = 0.0,
    solver: str | None = None,
    weights: str | ArrayLike | None = None,
    sampling_weights: str | ArrayLike | None = None,
    groups: str | ArrayLike | None = None,
    offset: str | ArrayLike | None = None,
    cov_type: str = "bootstrap",
    n_boot: int = 200,
    bootstrap: str = "auto",
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
    training: Training | None = None,
    device: Any = None,
    progress: bool | None = None,
) -> Results:
    """Fit a classifier to positives and unlabeled rows, by the non-negative PU risk.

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
    loss : str, optional
        As in `pbn`. By default the sigmoid, which classifies best but gives no log-odds. At extreme
        priors it ranks rows badly, so the default is the logistic loss at 0.15 or less and, except
        for a network, the squared loss over 0.9.
    positive, model, alpha, l1_ratio, solver, weights, sampling_weights
        As in `pbn`.
    groups, offset, cov_type, n_boot, bootstrap, rng, n_jobs, training, device, progress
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
    pipeline = Pipeline(NNPU, locals())
    beta = options.number("beta", beta, 0, np.inf, "[)")
    # The default loss waits for the prior. Until then one stands in that every solver can fit.
    settings = pipeline.settings("logistic", gamma=options.number("gamma", gamma, 0, 1, "[]"))
    if settings.solver not in ("sgd", "adam"):
        options.only_for("mini-batches (solver='sgd', or a network)", gamma=gamma != 1)
    single = options.is_single(sampling)
    frame = pipeline.read(settings, balance=NNPU(single=single).balance)
    frame, pi, estimated = _prior_with_unlabeled(prior, frame, single, pipeline, settings)
    by_prior = None
    if loss is None:
        found = prior_of(pi, frame.sample.counts()).item()
        by_prior = loss_in_place_of_sigmoid(found, exact=pipeline.learner.refits)
        settings = replace(settings, loss=LOSSES[by_prior or "sigmoid"])
        options.check_solver(solver, settings.loss)
    return pipeline.fit(frame, NNPU(pi, estimated, single, beta, by_prior), settings)


@fits(PUbN)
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
    sampling_weights: str | ArrayLike | None = None,
    groups: str | ArrayLike | None = None,
    offset: str | ArrayLike | None = None,
    cov_type: str = "bootstrap",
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
        clusters if it has the columns that `weights`, `sampling_weights` and `groups` name.
    prior : float or "estimate"
        π, the share of positives in the population. "estimate" finds it as `estimate_prior`
        does, and again in each bootstrap replicate.
    rho : float
        ρ, the share of the population that is negative and of the observed kind; at most 1 - π.
    tau : float or sequence of float, optional
        The ``tau * (1 - π - ρ)`` of the unlabeled rows that look least like the labelled ones
        stand in for the unseen negatives. By default the best of 0.5, 0.7 and 0.9 by held-out
        PU risk.
    positive, model, loss, alpha, l1_ratio, solver, weights, sampling_weights
        As in `pbn`.
    groups, offset, cov_type, n_boot, bootstrap, rng, n_jobs, training, device, progress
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
    pipeline = Pipeline(PUbN, locals())
    settings = pipeline.settings(grid=options.grid("tau", tau, (0.5, 0.7, 0.9)), by_risk=True)
    if unlabeled is None:
        raise ValueError("pubn() needs unlabeled rows. Without any, use pbn().")
    frame = pipeline.read(settings, separate=("unlabeled", unlabeled))
    frame, pi, estimated = _prior_with_unlabeled(prior, frame, False, pipeline, settings, SEPARATE)
    rho = options.rho(rho, prior_of(pi, frame.sample.counts()).item())
    return pipeline.fit(frame, PUbN(pi, estimated, given_rho=rho), settings)


def _prior_with_unlabeled(
    prior: Any,
    frame: ModelFrame,
    single: bool,
    pipeline: Pipeline,
    settings: Settings,
    unlabeled: int = OTHER,
) -> tuple[ModelFrame, Prior, bool]:
    """Return the frame with any note on the prior; the prior; and whether it is an estimate.

    An estimate is a function if it will be redone. `unlabeled` is the number of that group.
    """
    sample = frame.sample
    sizes = sample.effective_sizes[POSITIVE], sample.effective_sizes[unlabeled]
    if single and _looks_like_propensities(sample):
        frame = replace(frame, notes=(*frame.notes, _PROPENSITIES))
    if isinstance(prior, str):
        options.choice("prior", prior, ["estimate"])
        estimate = learn_prior(frame, pipeline.learner, single, settings.seed, unlabeled)
        if too_few := too_few_rows(sizes):
            frame = replace(frame, notes=(*frame.notes, too_few))
        if pipeline.learner.refits:
            return frame, estimate, True
        return frame, prior_of(estimate, sample.counts()).item(), True
    prior = options.number("prior", prior, 0, 1)
    pooled = sample.group != SEPARATE
    n = effective_size(sample.mass[pooled], sample.weights[pooled])
    labelled = sample.totals[POSITIVE] / sum(sample.totals[:SEPARATE])
    if single and labelled > prior + _CHANCE_EXCESS * np.sqrt(prior * (1 - prior) / n):
        raise ValueError(
            f"In a single sample the prior cannot be under the share that is labelled positive, "
            f"{labelled:.3g}; got {prior:g}. Raise it, or use sampling='case-control'."
        )
    return frame, prior, False


def _looks_like_propensities(sample: Sample) -> bool:
    """Return whether the unlabeled rows weigh the same, and the positives more."""
    if sample.importance is None:
        return False
    positives = sample.importance[sample.positive]
    unlabeled = sample.importance[sample.group == OTHER]
    excess = (positives / unlabeled[0] - 1).round(9)
    return bool(np.ptp(unlabeled) == 0 and excess.min() >= 0 and excess.any())
