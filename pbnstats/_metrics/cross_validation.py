"""Make a fit again without each fold of its rows, and score those rows."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from .._api import pipeline
from .._api.fit import Fit, FittedSigma
from .._api.spec import FitSpec
from .._frame.dataset import Dataset
from .._frame.model_frame import ModelFrame
from .._frame.sample import SEPARATE, Array
from .._inference.covariance import Covariance
from .._inference.regime import Regime
from .._model_selection.folds import cross_fit
from .._utils.memo import Lazy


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


class CrossValidation(NamedTuple):
    folds: list[Fold]
    #: (rows of the sample,): the clusters that were kept whole.
    clusters: Array | None
    #: The number of refits that did not converge.
    n_failed: int

    @property
    def rows(self) -> Array:
        return np.concatenate([fold.rows for fold in self.folds])

    @property
    def counts(self) -> Array:
        return np.concatenate([fold.counts for fold in self.folds])

    @property
    def scores(self) -> Array:
        return np.concatenate([fold.scores for fold in self.folds])


def cross_validation(fit: Fit, groups: Any = None, progress: bool | None = None) -> CrossValidation:
    """Return the folds that keep `groups` whole; by default, the fit's own clusters."""
    frame = fit.rows("cross-validation", "Give test rows")
    fit.encoder.model_spec.require_rowwise()
    if groups is None:
        clusters = frame.sample.clusters
        return fit.memo.get("cross_validation", lambda: _run(fit, frame, clusters, progress))
    return _run(fit, frame, _clusters(frame, groups), progress)


def _clusters(frame: ModelFrame, groups: Any) -> Array:
    """Number the clusters. A row of a separate table that has none is a cluster of its own."""
    clusters = pd.factorize(frame.values("groups", groups))[0]
    lacking = clusters < 0
    if n_missing := (lacking & (frame.sample.role != SEPARATE)).sum():
        raise ValueError(
            f"groups is missing in {n_missing} of the rows that were fitted. Give each a cluster."
        )
    if not clusters.max():
        raise ValueError("groups has a single cluster, which cannot be held out. Leave it out.")
    clusters[lacking] = clusters.max() + 1 + np.arange(lacking.sum())
    return clusters


def _run(
    fit: Fit, frame: ModelFrame, clusters: Array | None, progress: bool | None
) -> CrossValidation:
    fixed = {"positive": fit.encoder.labels.positive, "progress": False, **fit.held_fixed}
    spec = fit.spec.updated(**{k: v for k, v in fixed.items() if k in fit.spec.arguments})
    dataset = frame.dataset()
    weights = frame.sample.freq_weights
    table = dataset.table

    def fit_and_score(fold: Array, held: Array) -> tuple[Fold, Array]:
        counts = (fold * weights).round()
        refit = _refit(spec, dataset.subset(weights - counts), clusters is not None)
        _, readable, inputs = refit.encoder.read(table, "the rows held out", unseen={})
        rows = held[readable[held]]
        inputs = inputs[counts[readable] > 0]
        scores = refit.scores(inputs, table.index[rows]).min(axis=0)
        return Fold(_only_scoring(refit), rows, counts[rows], inputs, scores, readable), scores

    # The inputs order the rows, so that every model of the same variables gets the same folds.
    shares = replace(frame.splitter(), inputs=frame.inputs, clusters=clusters).folds()
    folds = cross_fit(fit_and_score, shares, progress=progress).models
    return CrossValidation(folds, clusters, sum(fold.fit.rule.failed for fold in folds))


def _refit(spec: FitSpec, training: Dataset, by_cluster: bool) -> Fit:
    try:
        # A user's classifier has given its own warnings already, when it was first fitted.
        with warnings.catch_warnings(action="ignore"):
            return pipeline.fit(spec, training)
    except ValueError as error:
        remedy = "Use more, smaller groups, or give test rows" if by_cluster else "Give test rows"
        raise ValueError(
            f"The fit cannot be cross-validated. {remedy}. Without one fold it failed: {error}"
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
        fitted_sigma=Lazy(FittedSigma),
    )


def _discarded() -> NoReturn:
    raise AssertionError("A fold's fit only scores rows.")
