"""A fit's scores on rows that it has not seen: test rows, or its own by cross-validation."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._api.fit import Fit
from .._diagnostics.note import Note
from .._formula.response import has_counts
from .._frame.sample import OTHER, POSITIVE, Array
from .._frame.strata import Strata
from .._methods.base import UNLABELED, odds_against
from .._methods.margins import MarginsPbN
from .._methods.ranges import Range
from .._model_selection.duplicates import mostly_duplicates
from .._model_selection.fingerprints import as_numbers
from .._utils import options
from .cross_validation import Fold, cross_validation
from .labelled_rows import (
    TIE_DECIMALS,
    LabelEvidence,
    LabelledRows,
    fit_output,
    ignored_strata,
    label_evidence,
    missing_weights,
    stated_prior,
    takes_unlabeled,
)
from .metrics import ClassifierOutput
from .weights import EvaluationWeights, Others


@dataclass(frozen=True)
class Request:
    """The arguments of `Results.evaluate` that say which rows to score, and how to weight them."""

    test: Any = None
    prior: Any = None
    negatives: bool | None = None
    sampling: str | None = None
    weights: Any = None
    sampling_weights: Any = None
    groups: Any = None
    strata: Any = None
    progress: bool | None = None


@dataclass(frozen=True, kw_only=True)
class EvaluationSet:
    """A fit's held-out scores, with the weights that make them stand for the population."""

    fit: Fit
    weights: EvaluationWeights
    #: The prior's range, and the weights at the other values in that and in any range of ρ.
    prior: Range | None
    alternatives: tuple[EvaluationWeights, ...] = ()
    #: The rows of `weights`, one fold after another. Test rows are a single fold.
    folds: list[Fold]
    #: The inputs of the rows that the folds number, as `fit` reads them.
    inputs: Array
    is_cross_validated: bool
    #: The observations that could not be scored, or had no label.
    n_dropped: int
    #: Set if the scores had to decide whether the others are negatives.
    evidence: LabelEvidence | None = None
    #: The number of refits that did not converge.
    n_failed: int = 0
    was_fitted: bool = False
    design_notes: tuple[Note, ...] = ()

    @property
    def output(self) -> ClassifierOutput:
        return self.output_of(np.concatenate([fold.scores for fold in self.folds]))

    def output_of(self, scores: Array) -> ClassifierOutput:
        """Return the output for scores of the folds' rows, ranked without the folds' intercepts.

        A fit without a fold that is rich in positives has a low intercept, which would rank that
        fold's rows low. Equal scores stay tied.
        """
        output = fit_output(self.fit, scores)
        if len(self.folds) == 1:
            return output
        levels = np.concatenate([np.full(len(fold.rows), fold.level) for fold in self.folds])
        shared = np.bincount(output.rank, levels) / np.bincount(output.rank)
        return replace(output, score=(scores - shared[output.rank]).round(TIE_DECIMALS))


def evaluation_set(fit: Fit, request: Request) -> EvaluationSet:
    """Score the test rows of a request; or, if it has none, cross-validate the fit."""
    prior = None if stated_prior(fit) is None else fit.prior_range
    if request.prior is not None:
        prior = Range.read("prior", request.prior)
    if request.test is not None:
        return _require_consistent(_on_test_rows(fit, request, prior))
    options.only_for(
        "test rows",
        negatives=request.negatives is not None,
        sampling=request.sampling,
        weights=request.weights,
        sampling_weights=request.sampling_weights,
    )
    return _require_consistent(_cross_validated(fit, request, prior))


def _require_consistent(held_out: EvaluationSet) -> EvaluationSet:
    """Refuse to infer performance from unlabeled rows, at a prior that the fit contradicts."""
    fit = held_out.fit
    if held_out.weights.others != "negatives" and held_out.weights.prior == fit.prior:
        for note in fit.model.notes():
            if note.code == "prior-contradicted":
                raise ValueError(
                    f"{note.text} Alternatively, evaluate the fit on test rows with known "
                    "negatives."
                )
    return held_out


def _at_priors(weights: EvaluationWeights, prior: Range | None) -> tuple[EvaluationWeights, ...]:
    """Return the weights at each end of the prior's range."""
    return tuple(replace(weights, stated_prior=end) for end in (prior.ends if prior else ()))


def _cross_validated(fit: Fit, request: Request, prior: Range | None) -> EvaluationSet:
    method = fit.method
    trained = fit.as_trained
    found = cross_validation(fit, request.groups, request.strata, request.progress)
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
        _require_possible(fit, prior)
    else:
        other = _negatives(trained, method) if isinstance(method, MarginsPbN) else each
        other = other * (sample.role == OTHER)
    positive = each * (sample.role == POSITIVE)

    # 2. Keep the rows that count as either.
    scored = positive + other > 0
    found = found._replace(folds=[_subset_fold(fold, scored[fold.rows]) for fold in found.folds])
    rows, counts = found.rows, found.counts
    clusters = None if found.clusters is None else pd.factorize(found.clusters[rows])[0]
    strata = None if found.strata is None else found.strata[rows]
    weights = EvaluationWeights(
        positive=counts * positive[rows],
        other=counts * other[rows],
        counts=counts,
        clusters=clusters,
        others=others,
        stated_prior=prior and prior.value,
        unlabeled_prior=trained.prior if fit.original else None,
        variance_inflation=found.variance_inflation,
        strata=Strata.if_complete(strata, clusters, counts),
    )

    # 3. Weigh them again at the other values of any range.
    if isinstance(method, MarginsPbN):
        weights = _raked(weights, trained, method, rows)
    readings = [weights]
    for point in trained.ranges.points:
        if isinstance(method, MarginsPbN):
            readings.append(_raked(weights, trained, method.at(point), rows))
        elif fit.original is not None and others != "negatives":
            readings.append(replace(weights, unlabeled_prior=point.prior))
    alternatives = *readings[1:], *(w for each in readings for w in _at_priors(each, prior))
    remedy = (
        "Rows with a level that no other fold has cannot be scored. Merge rare levels, and keep "
        "the column of groups out of the formula."
    )
    _require_both_samples(weights, "The rows held out", remedy)
    return EvaluationSet(
        fit=fit,
        weights=weights,
        prior=prior,
        alternatives=alternatives,
        folds=found.folds,
        inputs=frame.inputs,
        is_cross_validated=True,
        n_dropped=round(sample.freq_weights @ scored - counts.sum()),
        n_failed=found.n_failed,
        design_notes=tuple(ignored_strata(strata is not None, weights)),
    )


def _raked(
    weights: EvaluationWeights, fit: Fit, method: MarginsPbN, rows: Array
) -> EvaluationWeights:
    """Return the weights of the scored `rows` as `method` rakes them, with its margins' noise."""
    other = weights.counts * _negatives(fit, method)[rows] * (weights.positive == 0)
    effects = method.reference_effects()
    return replace(
        weights, other=other, reference_effects=None if effects is None else effects[rows]
    )


def _negatives(fit: Fit, method: MarginsPbN) -> Array:
    """Return (rows,): the weight of one observation of each row, once raked to the margins."""
    sample = fit.rows("cross-validation").sample
    share = method.population(sample.counts(), None, 1.0)[0]
    return share * sample.freq_weights.sum() / sample.freq_weights


def _require_possible(fit: Fit, prior: Range | None) -> None:
    """Refuse a prior that the fit's own unlabeled rows were not taken to have."""
    own = fit.prior_range
    assert own is not None
    assert prior is not None
    if fit.original is None and not own.low <= prior.low <= prior.high <= own.high:
        raise ValueError(
            f"The model was fitted with a prior of {own} for its unlabeled rows, so it cannot be "
            f"cross-validated at a prior of {prior}. To correct the prior, use "
            "res.update(prior=...) first. To apply the model to another population, use "
            "res.with_prior()."
        )


def _subset_fold(fold: Fold, kept: Array) -> Fold:
    parts = "rows", "counts", "inputs", "scores"
    return fold._replace(**{name: getattr(fold, name)[kept] for name in parts})


def _on_test_rows(fit: Fit, request: Request, prior: Range | None) -> EvaluationSet:
    table = fit.encoder.as_rows(request.test, "test")
    has_confidences = len(fit.method.roles) == 1 and not has_counts(fit.encoder.terms)
    read = LabelledRows.read_confidences if has_confidences else LabelledRows.read
    held_out = score_test_rows(fit, table, read(fit.encoder, table), request, prior)
    remedy = "Give more test rows, or give none to cross-validate."
    _require_both_samples(held_out.weights, "The test rows", remedy)
    return replace(held_out, was_fitted=was_fitted(fit, held_out.inputs))


def score_test_rows(
    fit: Fit, table: pd.DataFrame, labels: LabelledRows, request: Request, prior: Range | None
) -> EvaluationSet:
    """Score the rows of a table that have a label, every input, and a weight above 0."""
    sample = fit.encoder.read_sample(table, "test", fit.spec.arguments, vars(request))
    rows, weights = labels.weighted(sample.used, sample.design, prior and prior.value)
    scores = fit.scores(sample.inputs, sample.row_index).min(axis=0)[rows]
    others, evidence = _others(fit, request, weights, scores)
    weights = replace(weights, others=others)
    readable = np.ones(len(sample.inputs), bool)
    return EvaluationSet(
        fit=fit,
        weights=weights,
        prior=prior,
        alternatives=_at_priors(weights, prior),
        folds=[Fold(fit, rows, weights.counts, sample.inputs[rows], scores, readable)],
        inputs=sample.inputs,
        is_cross_validated=False,
        n_dropped=len(table) - len(np.unique(rows)),
        evidence=evidence,
        design_notes=(
            *missing_weights(fit, sample.design),
            *ignored_strata("strata" in sample.design, weights),
        ),
    )


def _others(
    fit: Fit, request: Request, weights: EvaluationWeights, scores: Array
) -> tuple[Others, LabelEvidence | None]:
    """Return what the test rows that are not positive are taken to be, and any evidence."""
    prior = weights.stated_prior
    evidence = None
    if request.negatives is not None:
        negatives = options.flag("negatives", request.negatives)
    elif request.sampling is not None:
        negatives = False
    elif takes_unlabeled(fit.method):
        evidence = label_evidence(fit, weights, scores, prior)
        negatives = evidence.negatives
        if not any(evidence) and min(weights.sizes) >= 2:
            raise ValueError(
                f"The test rows labelled {fit.encoder.labels.other!r} could be unlabeled, as in "
                "the fit, or known negatives, and their scores do not show which. State whether "
                "they are known negatives, with negatives=False or negatives=True."
            )
    else:
        negatives = True
    if negatives:
        options.only_for("unlabeled rows", sampling=request.sampling)
        return "negatives", evidence
    if prior is None:
        raise ValueError(
            "To evaluate on unlabeled test rows, their prevalence is needed. Give it as prior=."
        )
    single = options.is_single(request.sampling) if request.sampling else fit.method.single_sample
    return "single" if single else "case-control", evidence


def _require_both_samples(weights: EvaluationWeights, what: str, remedy: str) -> None:
    n_positive, n_other = weights.sizes
    if min(n_positive, n_other) < 2:
        raise ValueError(
            f"{what} need at least 2 positives and 2 negative or unlabeled rows that can be "
            f"scored, but have {n_positive} and {n_other}. {remedy}"
        )
    if weights.n_clusters == 1:
        raise ValueError(
            f"{what} lie in a single cluster, so no interval can be computed. {remedy}"
        )


def was_fitted(fit: Fit, inputs: Array) -> bool:
    """Return whether test rows are mostly training rows, which the model scores in sample."""
    if fit.frame is None or fit.model.scores_out_of_fold or not fit.encoder.variables:
        return False
    fitted = fit.frame.inputs
    return np.array_equal(as_numbers(inputs), as_numbers(fitted)) or mostly_duplicates(
        inputs, fitted
    )
