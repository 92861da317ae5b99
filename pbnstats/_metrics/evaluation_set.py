"""A fit's scores on rows that it has not seen: test rows, or its own by cross-validation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._api.fit import Fit
from .._formula.response import has_counts, read_label, read_table
from .._frame.model_frame import mostly_among
from .._frame.sample import OTHER, POSITIVE, Array, shares
from .._frame.sampling_design import SamplingDesign, read_probabilities
from .._methods.base import SIGMA_FLOOR, UNLABELED, Method, odds_against
from .._methods.margins import MarginsPbN
from .._model_selection.fingerprints import as_numbers
from .._utils import options
from .cross_validation import Fold, cross_validation
from .metrics import CRITICAL_Z, ClassifierOutput, share_below
from .weights import EvaluationWeights, Others


@dataclass(frozen=True)
class Request:
    """The arguments of these names of `Results.evaluate`."""

    test: Any = None
    prior: float | None = None
    negatives: bool | None = None
    sampling: str | None = None
    weights: Any = None
    sampling_weights: Any = None
    groups: Any = None
    progress: bool | None = None


@dataclass(frozen=True, kw_only=True)
class EvaluationSet:
    fit: Fit
    weights: EvaluationWeights
    #: The jury's rows, one fold after another. Test rows are a single fold.
    folds: list[Fold]
    #: The inputs of the rows that the folds number, as `fit` reads them.
    inputs: Array
    is_cross_validated: bool
    #: The observations that could not be scored, or had no label.
    n_dropped: int
    #: If it was left to their scores to say whether the others are negatives: what they said.
    evidence: LabelEvidence | None = None
    n_failed: int = 0
    was_fitted: bool = False
    lacks_sampling_weights: bool = False

    @property
    def scores(self) -> Array:
        return np.concatenate([fold.scores for fold in self.folds])

    def output(self, scores: Array) -> ClassifierOutput:
        return ClassifierOutput(
            scores, self.fit.settings.loss.probability(scores), scores >= self.fit.rule.cut
        )


class _Labelled(NamedTuple):
    """Observations of a table: the row of each, their number, and their weights in P and in O."""

    origins: Array
    counts: Array
    positive: Array
    other: Array


def evaluation_set(fit: Fit, request: Request) -> EvaluationSet:
    prior = None if fit.method.prior is None else fit.prior
    if request.prior is not None:
        prior = options.number("prior", request.prior, 0, 1)
    if request.test is not None:
        return _on_test_rows(fit, request, prior)
    options.only_for(
        "test rows",
        negatives=request.negatives is not None,
        sampling=request.sampling,
        weights=request.weights,
        sampling_weights=request.sampling_weights,
    )
    return _cross_validated(fit, request, prior)


def _cross_validated(fit: Fit, request: Request, prior: float | None) -> EvaluationSet:
    method = fit.method
    found = cross_validation(fit, request.groups, request.progress)
    frame = fit.rows("cross-validation")
    sample = frame.sample

    # 1. Weigh one observation of each row. Any unlabeled rows are the others, since they are fair.
    each = sample.total_weights / sample.freq_weights
    others: Others = "negatives"
    if len(method.roles) == 1:
        other = each * odds_against(fit.sigma, 1)[0]
    elif UNLABELED in method.roles:
        other = each * (sample.role == method.roles.index(UNLABELED))
        others = "single" if method.single_sample else "case-control"
        if prior != fit.prior:
            raise ValueError(
                f"The unlabeled rows were fitted as having a prior of {fit.prior:.3g}, and cannot "
                "have another. Use res.update(prior=...) first, or give test rows."
            )
    else:
        reweighted = (
            each if not isinstance(method, MarginsPbN) else fit.population() / sample.freq_weights
        )
        other = reweighted * (sample.role == OTHER)
    positive = each * (sample.role == POSITIVE)

    # 2. Keep the rows that count as either.
    scored = positive + other > 0
    found = found._replace(folds=[_subset_fold(fold, scored[fold.rows]) for fold in found.folds])
    rows, counts = found.rows, found.counts
    clusters = None if found.clusters is None else pd.factorize(found.clusters[rows])[0]
    weights = EvaluationWeights(
        counts * positive[rows], counts * other[rows], counts, clusters, others, prior
    )
    remedy = (
        "Rows with a level that their fold's fit has not seen cannot be scored. Merge rare levels, "
        "and keep the column of groups out of the formula."
    )
    _require_both_samples(weights, "The rows held out", remedy)
    return EvaluationSet(
        fit=fit,
        weights=weights,
        folds=found.folds,
        inputs=frame.inputs,
        is_cross_validated=True,
        n_dropped=round(sample.freq_weights @ scored - counts.sum()),
        n_failed=found.n_failed,
    )


def _subset_fold(fold: Fold, kept: Array) -> Fold:
    fit, rows, counts, inputs, scores, readable = fold
    return Fold(fit, rows[kept], counts[kept], inputs[kept], scores[kept], readable)


def _on_test_rows(fit: Fit, request: Request, prior: float | None) -> EvaluationSet:
    encoder = fit.encoder
    table = encoder.as_rows(request.test, "test")
    index, complete, inputs = encoder.read(table, "test")
    origins, times, positive, other = _labelled(fit, table)

    # 1. Read the weights and clusters, and drop the rows that lack anything.
    design = SamplingDesign.found(table, fit.spec.arguments, vars(request))
    counts = times * design.freq_weights[origins]
    given = design.sampling_weights
    each = 1.0 if given is None else given[origins]
    groups = design.columns.get("groups")
    used = complete[origins] & ~np.isnan(positive) & (counts * each > 0)
    if groups is not None:
        used &= groups.notna().to_numpy()[origins]
    n_dropped = len(table) - len(np.unique(origins[used]))
    mass = (counts * each)[used]
    mass /= mass.max(initial=0.0)
    rows = (np.cumsum(complete) - 1)[origins[used]]
    scores = fit.scores(inputs, index[complete]).min(axis=0)[rows]
    clusters = None if groups is None else pd.factorize(groups.iloc[origins[used]])[0]

    # 2. Decide what the others are.
    others, evidence = _others(fit, request, prior, positive[used], scores)
    weights = EvaluationWeights(
        mass * positive[used], mass * other[used], counts[used], clusters, others, prior
    )
    _require_both_samples(
        weights, "The test rows", "Supply more, or leave them out to cross-validate."
    )
    return EvaluationSet(
        fit=fit,
        weights=weights,
        folds=[Fold(fit, rows, weights.counts, inputs[rows], scores, np.ones(len(inputs), bool))],
        inputs=inputs,
        is_cross_validated=False,
        n_dropped=n_dropped,
        evidence=evidence,
        was_fitted=_was_fitted(fit, inputs),
        lacks_sampling_weights=given is None and fit.sample_sizes.weighting is not None,
    )


def _labelled(fit: Fit, table: pd.DataFrame) -> _Labelled:
    """Read labels, counts, or the confidences of positives. A missing one gives NaN."""
    terms = fit.encoder.terms
    each_row = np.arange(len(table)), np.ones(len(table))
    if has_counts(terms):
        counts = read_table(terms, table)
        origins, side = np.nonzero(counts > 0)
        is_positive = 1.0 * (1 - side == fit.encoder.labels.positive)
        return _Labelled(origins, counts[origins, side], is_positive, 1 - is_positive)
    if len(fit.method.roles) == 1:
        remedy = "Give each positive's confidence, or label the test rows 1 and 0."
        chances = read_probabilities(read_label(terms, table), remedy).to_numpy()
        if (chances % 1 > 0).any():
            odds = odds_against(np.maximum(chances, SIGMA_FLOOR), 1)
            return _Labelled(*each_row, np.where(np.isnan(chances), np.nan, 1.0), odds)
    truth = fit.encoder.truth(table)
    return _Labelled(*each_row, truth, 1 - truth)


def _others(
    fit: Fit, request: Request, prior: float | None, truth: Array, scores: Array
) -> tuple[Others, LabelEvidence | None]:
    evidence = None
    if request.negatives is not None:
        negatives = options.flag("negatives", request.negatives)
    elif request.sampling is not None:
        negatives = False
    elif takes_unlabeled(fit.method):
        evidence = label_evidence(fit, truth, scores, prior)
        negatives = evidence.negatives
    else:
        negatives = True
    if negatives:
        options.only_for("unlabeled rows", sampling=request.sampling)
        return "negatives", evidence
    if prior is None:
        raise ValueError("Unlabeled test rows need their share of positives. Give it as prior.")
    single = options.is_single(request.sampling) if request.sampling else fit.method.single_sample
    return "single" if single else "case-control", evidence


def _require_both_samples(weights: EvaluationWeights, what: str, remedy: str) -> None:
    n_positive, n_other = weights.sizes
    if min(n_positive, n_other) < 2:
        raise ValueError(
            f"{what} need at least 2 positives and 2 others that can be scored, and have "
            f"{n_positive} and {n_other}. {remedy}"
        )
    if weights.n_clusters == 1:
        raise ValueError(f"{what} lie in a single cluster, which gives no interval. {remedy}")


def _was_fitted(fit: Fit, inputs: Array) -> bool:
    """Return whether these are mostly training rows, to a model that then scores them in sample."""
    if fit.frame is None or fit.model.scores_out_of_fold or not fit.encoder.variables:
        return False
    fitted = fit.frame.inputs
    return np.array_equal(as_numbers(inputs), as_numbers(fitted)) or mostly_among(inputs, fitted)


class LabelEvidence(NamedTuple):
    """What the test rows are taken to be. If neither is true, they could be either."""

    negatives: bool
    unlabeled: bool


def takes_unlabeled(method: Method | type[Method]) -> bool:
    """Return whether the label's other value marks unlabeled rows."""
    return UNLABELED in method.roles[: OTHER + 1]


def label_evidence(
    fit: Fit, truth: Array, score: Array, prior: float | None = None
) -> LabelEvidence:
    """Judge the test rows by the `score` that a PU fit gives them, at any other `prior`."""
    assert fit.prior is not None
    positives = score[(truth == 1) & ~np.isnan(score)]
    others = score[(truth == 0) & ~np.isnan(score)]
    if min(len(positives), len(others)) < 2:
        return LabelEvidence(negatives=False, unlabeled=False)

    # The share of positives among unlabeled rows; from a single sample, the labelled ones are gone.
    gone = fit.sample_sizes.labelled_share if fit.method.single_sample else 0.0
    own_hidden, hidden = (
        max(share - gone, 0.0) / (1 - gone) for share in (fit.prior, prior or fit.prior)
    )

    auc, error = _mean(1 - share_below(others, positives), np.ones(len(others)))
    if fit.frame is None:  # all that is known is the most that unlabeled rows could give
        negatives = auc - (1 - hidden / 2) > CRITICAL_Z * error
        return LabelEvidence(negatives, unlabeled=not negatives)
    rows = fit.frame.sample.role == OTHER
    own_scores = fit.fitted_scores(rows).min(axis=0)
    weights = fit.frame.sample.total_weights[rows]
    own_auc, own_error = _mean(1 - share_below(own_scores, positives), weights)
    # Each hidden positive takes an equal part of that towards one half.
    stretch = (1 - hidden) / (1 - own_hidden)
    own_auc, own_error = 0.5 + stretch * (own_auc - 0.5), stretch * own_error

    # If they were negatives, mixing in the hidden positives would give the fit's own rows.
    above_unlabeled = auc - own_auc
    below_negatives = own_auc - (hidden / 2 + (1 - hidden) * auc)
    if above_unlabeled > CRITICAL_Z * np.hypot(error, own_error):
        return LabelEvidence(negatives=above_unlabeled > below_negatives, unlabeled=False)
    variance = ((1 - hidden) * error) ** 2 + own_error**2 + hidden**2 / (12 * len(positives))
    return LabelEvidence(
        negatives=False, unlabeled=below_negatives > CRITICAL_Z * np.sqrt(variance)
    )


def pooled_evidence(evidence: Sequence[LabelEvidence]) -> LabelEvidence:
    """Return what several fits say together.

    A fit that has learnt its own rows by heart can take negatives for unlabeled rows, but not the
    reverse, so one fit that finds negatives decides.
    """
    negatives = any(each.negatives for each in evidence)
    return LabelEvidence(negatives, not negatives and any(each.unlabeled for each in evidence))


def _mean(values: Array, weights: Array) -> tuple[float, float]:
    """Return a weighted mean and its standard error."""
    share = shares(weights)
    mean = float(share @ values)
    return mean, float(np.linalg.norm(share * (values - mean)))
