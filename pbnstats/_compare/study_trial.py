"""One trial of a study: draw the data, then fit and score every method on it."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .._diagnostics.fit_notes import unweighted_test
from .._formula.response import read_label
from .._formula.terms import read_terms
from .._frame.labels import Labels
from .._frame.model_frame import read_truth
from .._frame.sample import Array
from .._metrics.evaluation_set import (
    LabelEvidence,
    label_evidence,
    pooled_evidence,
    takes_unlabeled,
)
from .._metrics.metrics import ClassifierOutput
from .._utils.options import warn
from .fitted import shared_rows
from .labelled import predict
from .study_data import Setting
from .study_methods import WITH_NEGATIVES, MethodAdapter
from .study_metrics import StudyMetric

#: A unit of a study's work: the position of a setting, and the number of a trial.
Task: TypeAlias = tuple[int, int]
#: This many first trials hash their rows, from which the study sees whether trials share rows.
_HASHED_TRIALS = 5
#: The seed that classifiers are given is below this.
_SEED_LIMIT = 2**31


def trial_rng(seed: int, trial: int) -> np.random.Generator:
    """Return a trial's own stream, which is the same in every setting and on every worker."""
    return np.random.default_rng([seed, trial])


@dataclass
class TrialOutcome:
    """What one trial gave, by method."""

    #: One for each of the plan's metrics.
    scores: dict[Hashable, list[float]] = field(default_factory=dict)
    errors: dict[Hashable, str] = field(default_factory=dict)
    warnings: dict[Hashable, str] = field(default_factory=dict)
    #: Test rows for each row that training could draw on.
    test_ratio: float = np.nan
    #: Test rows left out for a missing value.
    n_dropped: int = 0
    #: Whether the test rows that were scored as negatives look like a PU fit's unlabeled rows.
    looks_unlabeled: bool = False
    #: A hash of each row, in the first trials only.
    row_hashes: Array | None = None

    @contextmanager
    def recording(self, name: Hashable) -> Iterator[None]:
        """Keep any error and the first warning of what is done for this method, and go on."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                yield
            except Exception as error:  # methods and metrics are the user's, and may raise anything
                self.errors[name] = _describe(error)
        if caught:
            self.warnings.setdefault(name, _describe(caught[0].message))


@dataclass(frozen=True)
class StudyPlan:
    """What every trial of a study has in common."""

    methods: Mapping[Hashable, Any]
    #: Each method's, if the rows are drawn from frames. A generator's come as they are.
    labels: Mapping[Hashable, str] | None
    metrics: Mapping[Hashable, StudyMetric]
    seed: int

    def run(self, setting: Setting, trial: int) -> TrialOutcome:
        """Run a trial. Whatever fails is recorded, and the rest goes on."""
        outcome = TrialOutcome()
        try:
            self._run(setting, trial, outcome)
        except Exception as error:
            outcome.errors = dict.fromkeys(self.methods, _describe(error)) | outcome.errors
        return outcome

    def _run(self, setting: Setting, trial: int, outcome: TrialOutcome) -> None:
        """Fill in `outcome` step by step, so that it keeps what came before a failure."""
        rng = trial_rng(self.seed, trial)
        draw = setting.draw(rng)
        terms = read_terms(setting.formula, draw.test, {}, list(filter(None, [setting.groups])))
        labels = Labels.find(read_label(terms, draw.test).dropna(), setting.positive)
        truth = read_truth(terms, labels, draw.test)
        outcome.test_ratio = len(draw.test) / max(draw.n_pool, 1)
        if trial < _HASHED_TRIALS and self.labels is None:
            rows = pd.concat([draw.train, draw.test])[list(terms.aliases)]
            outcome.row_hashes = pd.util.hash_pandas_object(rows, index=False).to_numpy()

        prior = setting.prior or draw.prior or float(np.nanmean(truth))
        used = frozenset({*terms.aliases, *terms.label_aliases})
        adapter = MethodAdapter(setting, draw, prior, int(rng.integers(_SEED_LIMIT)), used)
        output = {}
        evidence: list[LabelEvidence] = []
        for name in self.methods:
            with outcome.recording(name):
                output[name] = self._verdicts(name, adapter, truth, evidence)

        positive, shared = shared_rows(truth, output)
        for name, own in shared.items():
            with outcome.recording(name):
                metrics = self.metrics.values()
                outcome.scores[name] = [
                    each.value(positive, own, setting.prior) for each in metrics
                ]
        outcome.n_dropped = len(truth) - len(positive)
        outcome.looks_unlabeled = pooled_evidence(evidence).unlabeled

    def _verdicts(
        self, name: Hashable, adapter: MethodAdapter, truth: Array, evidence: list[LabelEvidence]
    ) -> ClassifierOutput:
        """Fit and apply one method. Add any `evidence` on whether a generator's labels are true."""
        method = self.methods[name]
        labels = "pbn" if self.labels is None else self.labels[name]
        if hasattr(method, "fit"):
            with_probabilities = any(m.takes == "probability" for m in self.metrics.values())
            return adapter.classify(method, labels, with_probabilities)

        res = adapter.fit(method, labels)
        output = predict(res, adapter.draw.test, truth)
        for note in unweighted_test(res._fit, adapter.draw.test):
            warn(note.text)
        if takes_unlabeled(res._fit.method):
            if self.labels is None:
                evidence.append(label_evidence(res._fit, truth, output.score))
            elif labels in WITH_NEGATIVES and not res._fit.adaptation:
                warn(
                    "It took known negatives for unlabeled rows. For it to get unlabeled ones, "
                    f"give labels={{{name!r}: 'pu'}}."
                )
        return output


def _describe(problem: object) -> str:
    return f"{type(problem).__name__}: {problem}"
