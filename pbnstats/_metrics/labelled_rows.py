"""Reading test rows: their labels, weights and clusters, and whether they hold true negatives."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from .._api.fit import Fit
from .._diagnostics.note import Note
from .._formula.response import has_counts, read_counts, read_label
from .._frame.model_frame import Encoder
from .._frame.sample import OTHER, Array, shares
from .._frame.sampling_design import SamplingDesign, read_probabilities
from .._frame.strata import Strata
from .._io.record import Record
from .._methods.base import SIGMA_FLOOR, UNLABELED, Method, odds_against
from .._sensitivity.bounds.rates import Share
from .._utils.memo import memoized
from .metrics import CRITICAL_Z, METRICS, ClassifierOutput
from .weights import EvaluationWeights

#: The unlabeled rows' scores are kept at this many quantiles.
_QUANTILES = 200
#: Scores that were computed by different routes are tied if they agree to this many decimals.
TIE_DECIMALS = 9


class LabelledRows(NamedTuple):
    """The observations of a table that have a label. A row of counts gives one for each class."""

    #: The row of the table that each comes from, and how many observations it stands for.
    origins: Array
    counts: Array
    #: Its weight as a positive, and as one of the others.
    positive: Array
    other: Array

    @classmethod
    def of_labels(cls, truth: Array) -> Self:
        """Take 1 for a positive, 0 for any other row, and NaN for a missing label."""
        origins = np.flatnonzero(~np.isnan(truth))
        return cls(origins, np.ones(len(origins)), truth[origins], 1 - truth[origins])

    @classmethod
    def read(cls, encoder: Encoder, table: pd.DataFrame) -> Self:
        """Read the left side of a fit's formula, which gives labels or counts."""
        if not has_counts(encoder.terms):
            return cls.of_labels(encoder.truth(table))
        counts = read_counts(encoder.terms, table)
        origins, side = np.nonzero(counts > 0)
        is_positive = 1.0 * (1 - side == encoder.labels.positive)
        return cls(origins, counts[origins, side], is_positive, 1 - is_positive)

    @classmethod
    def read_confidences(cls, encoder: Encoder, table: pd.DataFrame) -> Self:
        """Read the confidences of positives; or labels, if every value is 0 or 1."""
        remedy = "Give each positive's confidence, or label the test rows 1 and 0."
        confidences = read_probabilities(read_label(encoder.terms, table), remedy).to_numpy()
        if not (confidences % 1 > 0).any():
            return cls.read(encoder, table)
        origins = np.flatnonzero(~np.isnan(confidences))
        odds = odds_against(np.maximum(confidences[origins], SIGMA_FLOOR), 1)
        return cls(origins, np.ones(len(origins)), np.ones(len(origins)), odds)

    def weighted(
        self, used: Array, design: SamplingDesign, prior: float | None
    ) -> tuple[Array, EvaluationWeights]:
        """Return the position of each observation among the `used` rows, and the weights.

        `used` marks rows of the table, and `design` is that of those rows. The weights take the
        others to be negatives.
        """
        kept = used[self.origins]
        rows = (np.cumsum(used) - 1)[self.origins[kept]]
        design = design[rows]
        counts = self.counts[kept] * design.freq_weights
        total = self.counts[kept] * design.total_weights
        total /= total.max(initial=0.0)
        positive, other = total * self.positive[kept], total * self.other[kept]
        clusters = design.clusters
        strata = Strata.if_complete(design.stratum_numbers, clusters, counts)
        return rows, EvaluationWeights(
            positive, other, counts, clusters, "negatives", prior, strata=strata
        )


def fit_output(fit: Fit, scores: Array) -> ClassifierOutput:
    """Return a fit's probabilities and classes, along with its final `scores`."""
    return ClassifierOutput(scores, fit.settings.loss.probability(scores), scores >= fit.rule.cut)


def stated_prior(fit: Fit) -> float | None:
    """Return the prior that a fit was given or estimated; None if it took that of its rows."""
    return None if fit.method.prior is None and fit.original is None else fit.prior


def missing_weights(fit: Fit, design: SamplingDesign) -> Iterator[Note]:
    """Yield a note if a fit has sampling weights, and the `design` of its test rows has none."""
    if fit.sample_sizes.weighting is not None and "sampling_weights" not in design:
        yield Note.caution(
            "test-unweighted",
            "The fit has sampling weights and the test rows have none, so all test rows have equal "
            "weight.",
        )


def ignored_strata(has_strata: bool, weights: EvaluationWeights) -> Iterator[Note]:
    """Yield a note if scored rows have strata that their `weights` leave out."""
    if has_strata and weights.strata is None:
        unit = "observation" if weights.clusters is None else "cluster"
        yield Note(
            "strata-ignored",
            f"A stratum has only one {unit} among the scored rows, so the intervals ignore the "
            "strata. That usually makes the intervals wider.",
        )


class LabelEvidence(NamedTuple):
    """Whether scores show the other test rows to be negatives, or unlabeled. Both can be false."""

    negatives: bool
    unlabeled: bool


def takes_unlabeled(method: Method | type[Method]) -> bool:
    """Return whether a method takes the label's other value to mark unlabeled rows."""
    return UNLABELED in method.roles[: OTHER + 1]


def label_evidence(
    fit: Fit, weights: EvaluationWeights, scores: Array, prior: float | None = None
) -> LabelEvidence:
    """Test whether the test rows that are not positive are negatives, from a PU fit's `scores`.

    The label cannot tell. But unlabeled rows rank below the test positives as often as the fit's
    own unlabeled rows do, and negatives do so more often. `prior` is any other than the fit's.
    """
    trained = fit.as_trained
    assert fit.prior is not None
    assert trained.prior is not None
    if min(weights.sizes) < 2:
        return LabelEvidence(negatives=False, unlabeled=False)

    # The share of positives among unlabeled rows; from a single sample, the labelled ones are gone.
    gone = fit.sample_sizes.labelled_share if fit.method.single_sample else 0.0
    own_hidden, hidden = (
        max(share - gone, 0.0) / (1 - gone) for share in (trained.prior, prior or fit.prior)
    )

    auc, std_error = _auc_given_positives(weights, scores)
    own = unlabeled_scores(fit)
    if own is None:  # all that is known is the most that unlabeled rows could give
        return LabelEvidence(auc - (1 - hidden / 2) > CRITICAL_Z * std_error, unlabeled=False)
    own_auc, own_error = own.auc_of(weights.positive, scores - fit.rule.prior_shift)
    # Each hidden positive takes an equal part of the AUC towards one half.
    stretch = (1 - hidden) / (1 - own_hidden)
    own_auc, own_error = 0.5 + stretch * (own_auc - 0.5), stretch * own_error

    # If they were negatives, mixing in the hidden positives would give the fit's own rows.
    above_unlabeled = auc - own_auc
    below_negatives = own_auc - (hidden / 2 + (1 - hidden) * auc)
    if above_unlabeled > CRITICAL_Z * np.hypot(std_error, own_error):
        return LabelEvidence(negatives=above_unlabeled > below_negatives, unlabeled=False)
    variance = ((1 - hidden) * std_error) ** 2 + own_error**2 + hidden**2 / (12 * weights.sizes[0])
    return LabelEvidence(False, unlabeled=below_negatives > CRITICAL_Z * np.sqrt(variance))


def pooled_evidence(evidence: Sequence[LabelEvidence]) -> LabelEvidence:
    """Combine the evidence of several fits.

    An overfitted model can take negatives for unlabeled rows, but not the reverse, so one fit that
    finds negatives decides.
    """
    negatives = any(each.negatives for each in evidence)
    return LabelEvidence(negatives, not negatives and any(each.unlabeled for each in evidence))


class UnlabeledScores(NamedTuple):
    """The distribution of a PU fit's scores on its unlabeled rows, which a saved file keeps."""

    #: The scores at evenly spaced quantiles, and the rows' effective sample size.
    quantiles: Array
    size: float

    def auc_of(self, positive: Array, scores: Array) -> tuple[float, float]:
        """Return the AUC of positives against these rows, and its standard error as they vary."""
        none, each = np.zeros(len(self.quantiles)), np.ones(len(self.quantiles))
        weights = EvaluationWeights(
            positive=np.append(positive, none),
            other=np.append(np.zeros(len(scores)), each),
            counts=np.append(np.ones(len(scores)), each * self.size / len(each)),
            clusters=None,
            others="negatives",
            stated_prior=None,
        )
        return _auc_given_positives(weights, np.append(scores, self.quantiles).round(TIE_DECIMALS))

    def record(self) -> Record:
        return Record("unlabeled scores", **self._asdict())

    @classmethod
    def from_record(cls, record: Record) -> Self:
        record.require(record.number("size") > 0, "size", "is not positive")
        return cls(record.array("quantiles", (_QUANTILES,), False), record.number("size"))


@memoized
def unlabeled_scores(fit: Fit) -> UnlabeledScores | None:
    """Return the scores of a PU fit's unlabeled rows; None for a saved model that lacks them."""
    if not takes_unlabeled(fit.method):
        return None
    sample = fit.rows("telling negatives from unlabeled rows").sample
    rows = sample.role == OTHER
    scores = np.zeros(len(rows))
    scores[rows] = fit.fitted_scores(rows).min(axis=0)
    order = np.flatnonzero(rows)[np.argsort(scores[rows])]
    reached = np.cumsum(shares(sample.total_weights[order]))
    at = order[np.searchsorted(reached, (np.arange(_QUANTILES) + 0.5) / _QUANTILES)]
    above_median = 1.0 * (scores > scores[at[_QUANTILES // 2]])
    return UnlabeledScores(scores[at], Share.of(sample, rows, above_median, alpha=0.05).size)


def _auc_given_positives(weights: EvaluationWeights, scores: Array) -> tuple[float, float]:
    """Return the AUC of P against O, and its standard error with P held fixed."""
    output = ClassifierOutput(scores, np.full(len(scores), np.nan), scores >= 0)
    auc, gradient = METRICS["auc"].linearize(output, weights.class_weights())
    positives_above = (1 - weights.prior) * gradient.negative
    return float(auc), weights.std_error(weights.mean_influence(weights.other, positives_above))[0]
