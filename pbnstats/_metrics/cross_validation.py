"""Make a fit again without each fold of its rows, and score those rows."""

from __future__ import annotations

import warnings
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from .._api import pipeline
from .._api.fit import Fit, FittedSigma
from .._api.spec import FitSpec
from .._frame.dataset import Dataset
from .._frame.model_frame import ModelFrame
from .._frame.sample import SEPARATE, Array, moments, subsample
from .._frame.sampling_design import are_other_clusters, nested
from .._inference.covariance import Covariance
from .._inference.regime import Regime
from .._model_selection.folds import cross_fit
from .._utils.memo import Lazy

#: The folds' fits are compared on at most this many rows of each role.
_COMMON_ROWS = 1000
#: Scores with a smaller standard deviation than this are constant.
_CONSTANT = 1e-9
#: Instability counts twice: in the folds' covariance, and in the variance of the fit's own metric.
_PER_INSTABILITY = 2


class Fold(NamedTuple):
    """A fit, and the rows that it was made without and can score."""

    fit: Fit
    #: Their numbers in the sample, how often each is held out, and their inputs and final scores.
    rows: Array
    counts: Array
    inputs: Array
    scores: Array
    #: (rows of the sample,): those that have only levels which this fit has seen.
    readable: Array
    #: The fit's mean score on rows that every fold scores, less the mean of that over the folds.
    level: float = 0.0


class CrossValidation(NamedTuple):
    folds: list[Fold]
    #: (rows of the sample,): the clusters that were kept whole, and the strata that were spread.
    clusters: Array | None
    strata: Array | None
    #: The number of refits that did not converge.
    n_failed: int
    #: The factor by which refitting raises the variance of a cross-validated metric.
    variance_inflation: float

    @property
    def rows(self) -> Array:
        return np.concatenate([fold.rows for fold in self.folds])

    @property
    def counts(self) -> Array:
        return np.concatenate([fold.counts for fold in self.folds])

    @property
    def scores(self) -> Array:
        return np.concatenate([fold.scores for fold in self.folds])


def cross_validation(
    fit: Fit, groups: Any = None, strata: Any = None, progress: bool | None = None
) -> CrossValidation:
    """Return the folds that keep `groups` whole and spread `strata`; by default, the fit's own."""
    frame = fit.rows("cross-validation", "give test rows")
    fit.encoder.model_spec.require_rowwise()
    trained = fit.as_trained
    clusters, numbers = frame.sample.clusters, frame.sample.stratum_numbers
    if groups is None and strata is None:
        run = partial(_run, trained, frame, clusters, numbers, progress)
        found = fit.memo.get("cross_validation", run)
    else:
        if strata is not None:
            numbers = _numbered(frame, "strata", strata)
        elif are_other_clusters(groups, fit.spec.arguments):
            numbers = None
        clusters = clusters if groups is None else _numbered(frame, "groups", groups)
        clusters = None if clusters is None else nested(clusters, numbers)
        found = _run(trained, frame, clusters, numbers, progress)
    shift = fit.rule.prior_shift
    return found._replace(folds=[_moved(fold, shift) for fold in found.folds]) if shift else found


def _moved(fold: Fold, shift: float) -> Fold:
    fit = replace(fold.fit, rule=fold.fit.rule.moved(shift))
    return fold._replace(fit=fit, scores=fold.scores + shift)


def _numbered(frame: ModelFrame, name: str, given: Any) -> Array:
    """Number the groups or strata.

    The rows of a separate table that have none get a cluster each, or one stratum together.
    """
    numbers = pd.factorize(frame.values(name, given))[0]
    lacking = numbers < 0
    if n_missing := (lacking & (frame.sample.role != SEPARATE)).sum():
        raise ValueError(
            f"{name} is missing in {n_missing} of the rows that were fitted. Give each row a "
            f"{'cluster' if name == 'groups' else 'stratum'}."
        )
    if name == "groups" and not numbers.max():
        raise ValueError(
            "groups has a single cluster, which cannot be split into folds. Leave groups out."
        )
    numbers[lacking] = numbers.max() + 1 + np.arange(lacking.sum()) * (name == "groups")
    return numbers


def _run(
    fit: Fit, frame: ModelFrame, clusters: Array | None, strata: Array | None, progress: bool | None
) -> CrossValidation:
    fixed = {"positive": fit.encoder.labels.positive, "progress": False, **fit.held_fixed}
    if fit.ranges:  # a fold only scores rows, and has too few of them to estimate a prior again
        fixed |= {"prior": fit.prior, "rho": fit.rho}
    spec = fit.spec.updated(**{k: v for k, v in fixed.items() if k in fit.spec.arguments})
    dataset = frame.dataset()
    weights = frame.sample.freq_weights
    table = dataset.table
    is_common = np.isin(np.arange(len(table)), _common_rows(frame))

    def fit_and_score(fold: Array, held: Array) -> tuple[tuple[Fold, Array], Array]:
        counts = (fold * weights).round()
        refit = _refit(spec, dataset.subset(weights - counts), clusters is not None)
        _, readable, inputs = refit.encoder.read(table, "the rows held out", unseen={})
        common_scores = np.full(is_common.sum(), np.nan)
        common_scores[readable[is_common]] = refit.scores(inputs[is_common[readable]]).min(axis=0)
        rows = held[readable[held]]
        inputs = inputs[counts[readable] > 0]
        scores = refit.scores(inputs, table.index[rows]).min(axis=0)
        scored = Fold(_only_scoring(refit), rows, counts[rows], inputs, scores, readable)
        return (scored, common_scores), scores

    # The inputs order the rows, so that every model of the same variables gets the same folds.
    shares = replace(
        frame.splitter(), inputs=frame.inputs, clusters=clusters, strata=strata
    ).folds()
    folds, by_fold = zip(*cross_fit(fit_and_score, shares, progress=progress).models, strict=True)
    levels, inflation = _agreement(np.array(by_fold), frame.sample.total_weights[is_common])
    folds = tuple(fold._replace(level=level) for fold, level in zip(folds, levels, strict=True))
    n_failed = sum(fold.fit.rule.failed for fold in folds)
    return CrossValidation([*folds], clusters, strata, n_failed, inflation)


def _common_rows(frame: ModelFrame) -> Array:
    """Return the rows on which the folds' fits are compared with each other."""
    return subsample(frame.sample, _COMMON_ROWS)[0]


def _agreement(scores: Array, weights: Array) -> tuple[Array, float]:
    """Return `Fold.level` of each fold, and the variance inflation, from scores of common rows.

    Each row is scored in one fold and fitted in the others, so the folds' errors are correlated.
    That matters most if the fit is mere noise, and vanishes as the fit becomes stable (Bayle et al.
    2020). Instability is the jackknife variance of the standardised scores, which is 1 for noise.
    """
    usable = np.isfinite(scores).all(axis=0)
    if not usable.any():
        return np.zeros(len(scores)), 1.0 + _PER_INSTABILITY
    levels, spreads = moments(scores[:, usable].T, weights[usable])
    standard = (scores[:, usable].T - levels) / np.where(spreads > _CONSTANT, spreads, np.inf)
    jackknife = (len(scores) - 1) * np.average(standard.var(axis=1), weights=weights[usable])
    return levels - levels.mean(), 1 + _PER_INSTABILITY * min(float(jackknife), 1.0)


def _refit(spec: FitSpec, training: Dataset, by_cluster: bool) -> Fit:
    try:
        # A user's classifier has given its own warnings already, when it was first fitted.
        with warnings.catch_warnings(action="ignore"):
            return pipeline.fit(spec, training)
    except ValueError as error:
        remedy = "Use more, smaller groups, or give test rows" if by_cluster else "Give test rows"
        raise ValueError(
            f"The fit cannot be cross-validated. {remedy}. With one fold held out, the fit failed: "
            f"{error}"
        ) from error


def _only_scoring(fit: Fit) -> Fit:
    """Let go of the rows, and of all that holds on to them."""
    rule = replace(fit.rule, measure=None, profile=Lazy(_discarded))
    return replace(
        fit,
        frame=None,
        rule=rule,
        covariance=Covariance(),
        regime=Regime(),
        others=Lazy(tuple),
        fitted_sigma=Lazy(FittedSigma),
    )


def _discarded() -> NoReturn:
    raise AssertionError("A fold's fit only scores rows.")
