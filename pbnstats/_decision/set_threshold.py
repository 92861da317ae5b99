"""Set a fit's threshold from a probability, a cost ratio, a recall or a share to flag."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._api.fit import Fit
from .._diagnostics import probabilities
from .._diagnostics.note import Note
from .._frame.sample import Array
from .._learners.linear import LinearModel
from .._methods.base import BIASED_NEGATIVES, UNLABELED
from .._methods.margins import MarginsPbN
from .._metrics.cross_validation import cross_validation
from .._model_selection.out_of_fold import HeldOutScores
from .._utils import options
from . import threshold
from .threshold import WAYS, Threshold

#: With this many observations of each role per coefficient, a linear model hardly overfits.
_PER_COEFFICIENT = 10
#: A warning is given if the share flagged misses the requested share by this relative amount.
_NOTABLE_GAP = 0.1
_REMEDY = "set the threshold before saving, or give it as a probability"
_CROSS_VALIDATED = "cross-validated"


def parse_request(ways: Mapping[str, Any]) -> tuple[str, float]:
    """Return the name and validated value of the one argument in `WAYS` that was given."""
    given = [name for name, value in ways.items() if value is not None]
    if len(given) != 1:
        got = " and ".join(given) or "none"
        raise TypeError(f"with_threshold() takes exactly one of {', '.join(WAYS)}; got {got}.")
    way = given[0]
    return way, options.number(way, ways[way], 0, np.inf if way == "cost_ratio" else 1)


def with_threshold_set(fit: Fit, way: str, value: float) -> Fit:
    """Return the fit with the requested threshold, which carries notes on any problems."""
    held_out, measured = fit.rule.held_out(), fit.rule.measured
    remarks: list[Note] = []
    if (probability := threshold.asked_probability(way, value)) is not None:
        cut = threshold.at_probability(fit.settings.loss, probability)
        problems = list(_uncalibrated_probabilities(fit)) if way == "cost_ratio" else []
    elif way == "recall":
        if held_out is None:
            held_out, measured = _cross_validated_positives(fit), _CROSS_VALIDATED
        cut = threshold.cut_at_least(held_out.scores[0], held_out.counts[0], value).score
        problems = list(_too_few_positives(fit, held_out, value))
    else:
        cut, reached = threshold.cut_nearest(*_population_scores(fit), value)
        problems = list(_share_not_reached(reached, value))
        remarks += _unseen_negatives(fit)
    fnr = np.nan if held_out is None else float(held_out.fnr(-cut)[0])
    chosen = Threshold(way, value, cut, fnr, measured, (*problems, *remarks))
    return replace(fit, rule=replace(fit.rule, threshold=chosen))


def carry_threshold(before: Fit, after: Fit) -> Fit:
    """Return the refit `after`, with its threshold set by the same request as in `before`."""
    chosen = before.rule.threshold
    return after if chosen is None else with_threshold_set(after, chosen.way, chosen.value)


def _cross_validated_positives(fit: Fit) -> HeldOutScores:
    sample = fit.rows("a threshold by recall", _REMEDY).sample
    found = cross_validation(fit)
    weights = found.counts * (sample.total_weights / sample.freq_weights)[found.rows]
    positive = sample.positive[found.rows]
    return HeldOutScores(found.scores[None, positive], weights[None, positive])


def _population_scores(fit: Fit) -> tuple[Array, Array]:
    """Return scores that are representative of new rows, and their population weights."""
    sample = fit.rows("a threshold by share", _REMEDY).sample
    enough = _PER_COEFFICIENT * fit.encoder.features.width <= min(fit.sample_sizes.by_role)
    is_linear = isinstance(fit.model, LinearModel) and fit.rule.gate is None and not sample.kernel
    if fit.model.scores_out_of_fold or (is_linear and enough):
        return fit.fitted_scores().min(axis=0), fit.population()
    found = cross_validation(fit)
    return found.scores, found.counts * (fit.population() / sample.freq_weights)[found.rows]


def _too_few_positives(fit: Fit, held_out: HeldOutScores, recall: float) -> Iterator[Note]:
    size = fit.sample_sizes.n_validation or fit.sample_sizes.by_role[0]
    if held_out.counts.max() == 1:  # the learner may have held out only some positives
        size = min(size, round(held_out.counts.sum()))
    if (size + 1) * (1 - recall) < 1 - 1e-9:
        yield Note.warning(
            "too-few-for-recall",
            f"{size} positives are too few to set a threshold for a recall of {recall:g}. The "
            "threshold was put just under their lowest score, where the expected recall is about "
            f"{size / (size + 1):.3g}. Collect more positives, or ask for a lower recall.",
        )


def _share_not_reached(reached: float, share: float) -> Iterator[Note]:
    if abs(reached - share) > _NOTABLE_GAP * min(share, 1 - share):
        yield Note.warning(
            "share-not-reached",
            f"No threshold calls a share of {share:g} of the population positive, because the "
            f"scores are tied or the rows are few. The nearest share, {reached:.3g}, is used.",
        )


def _unseen_negatives(fit: Fit) -> Iterator[Note]:
    method = fit.method
    is_fair = UNLABELED in method.roles or isinstance(method, MarginsPbN)
    if BIASED_NEGATIVES in method.roles and not is_fair:
        yield Note(
            "share-ignores-unseen",
            "The threshold assumes that the observed negatives represent all negatives. If the "
            "missing negatives look more like positives, a larger share of the population will be "
            "called positive.",
        )


def _uncalibrated_probabilities(fit: Fit) -> Iterator[Note]:
    if any(probabilities.prior_mismatch(fit)) or probabilities.is_uncalibrated(fit):
        yield Note.warning(
            "costs-need-probabilities",
            "cost_ratio needs calibrated probabilities, and this fit's are not calibrated: see the "
            "notes of summary(). Set the threshold by recall or share, or use a fit with "
            "calibrated probabilities.",
        )
