"""One trial of a study: draw the data, then fit and score every method on it."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .._api.results import Results
from .._core.options import FitWarning
from .._core.sample import Array
from .._display.notes import unweighted_test
from .._formula.frame import read_truth
from .._formula.reading import model_frame
from .._formula.response import read_label
from .._formula.rewriting import BoundText
from .._formula.terms import read_terms
from .._inputs.labels import Labels
from .._learners.features import without_intercept
from .._learners.scikit.fits import seeded
from .._results.unlabeled import pooled, takes_unlabeled, weigh
from ..datasets import Split
from .fitted import Verdicts, measure_all, predict
from .sources import Source, TrialData

#: A unit of a study's work: the position of a setting, and the number of a trial.
Task: TypeAlias = tuple[int, int]
#: This many first trials hash their rows, from which the study sees whether trials share rows.
_HASHED_TRIALS = 5
#: The seed that classifiers are given is below this.
_SEED_LIMIT = 2**31


def trial_rng(seed: int, trial: int) -> np.random.Generator:
    """Return a trial's own stream, which is the same in every setting and on every worker."""
    return np.random.default_rng([seed, trial])


def train_and_test(split: TrialData) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the training and the test rows of what a source gave."""
    return (split.train, split.test) if isinstance(split, Split) else split


@dataclass
class Outcome:
    """What one trial gave, by method."""

    scores: dict[Hashable, float] = field(default_factory=dict)
    errors: dict[Hashable, str] = field(default_factory=dict)
    warnings: dict[Hashable, str] = field(default_factory=dict)
    #: Test rows per training row.
    test_ratio: float = np.nan
    #: Test rows left out for a missing value.
    n_dropped: int = 0
    #: Whether the test rows that were scored as negatives look like a PU fit's unlabeled rows.
    looks_unlabeled: bool = False
    #: A hash of each row, in the first trials only.
    row_hashes: Array | None = None


@dataclass(frozen=True)
class Plan:
    """What every trial of a study has in common."""

    # Checkpoints of format 1 hold a digest of the repr, and need these names and fields.
    methods: Mapping[Hashable, Any]
    formula: BoundText
    positive: Any
    prior: float | None
    metric: str
    seed: int

    def run(self, source: Source, trial: int) -> Outcome:
        """Run a trial. Whatever fails is recorded, and the rest goes on."""
        outcome = Outcome()
        try:
            self._run(source, trial, outcome)
        except Exception as error:
            outcome.errors = dict.fromkeys(self.methods, _describe(error)) | outcome.errors
        return outcome

    def _run(self, source: Source, trial: int, outcome: Outcome) -> None:
        """Fill in `outcome` step by step, so that it keeps what came before a failure."""
        rng = trial_rng(self.seed, trial)
        split = source(rng)
        train, test = train_and_test(split)
        terms = read_terms(self.formula, test, {})
        labels = Labels.find(read_label(terms, test).dropna(), self.positive)
        truth = read_truth(terms, labels, test)
        outcome.test_ratio = len(test) / max(len(train), 1)
        if trial < _HASHED_TRIALS:
            rows = pd.concat([train, test])[list(terms.aliases)]
            outcome.row_hashes = pd.util.hash_pandas_object(rows, index=False).to_numpy()

        true_prior = split.prior if isinstance(split, Split) else float(np.nanmean(truth))
        offered = {
            "prior": self.prior or true_prior,
            "positive": self.positive,
            "split": split,
            "progress": False,
        }
        seed = int(rng.integers(_SEED_LIMIT))
        verdicts = {}
        evidence = []
        for name, method in self.methods.items():
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                try:
                    if hasattr(method, "fit"):
                        verdicts[name] = self._classify(method, train, test, seed)
                    else:
                        res = self._fit(method, train, offered)
                        verdicts[name] = predict(res, test, truth)
                        for note in unweighted_test(res._fit, test):
                            warnings.warn(note, FitWarning, stacklevel=1)
                        if takes_unlabeled(res._fit.method):
                            evidence.append(weigh(res._fit, truth, verdicts[name].score))
                except Exception as error:  # a method is the user's code, which may raise anything
                    outcome.errors[name] = _describe(error)
            if caught:
                outcome.warnings[name] = _describe(caught[0].message)

        measures, scored = measure_all(truth, verdicts, self.prior)
        for name, by_metric in measures.items():
            outcome.scores[name] = by_metric[self.metric].value
        outcome.n_dropped = int((~scored).sum())
        outcome.looks_unlabeled = pooled(evidence).unlabeled

    def _fit(self, function: Any, train: pd.DataFrame, offered: dict[str, Any]) -> Results:
        """Call a fitting function with the `offered` arguments that it takes and has not set."""
        parameters = inspect.signature(function).parameters
        already_set = getattr(function, "keywords", {})  # by a functools.partial
        arguments = {
            name: value
            for name, value in offered.items()
            if name in parameters and name not in already_set
        }
        if "formula" in already_set:
            res = function(data=train.copy(), **arguments)
        elif "formula" in parameters:
            res = function(self.formula, train.copy(), **arguments)
        else:
            res = function(train.copy(), **arguments)
        if not isinstance(res, Results):
            raise TypeError(f"The function must return a pbnstats fit, not {type(res).__name__}.")
        return res

    def _classify(self, model: Any, train: pd.DataFrame, test: pd.DataFrame, seed: int) -> Verdicts:
        """Fit a scikit-learn classifier to the formula's columns, as they are."""
        as_they_are = partial(without_intercept, raw=True)
        frame = model_frame(self.formula, train, {}, as_they_are, positive=self.positive)
        test_values = frame.encoder.design.read(test, "test")
        complete = ~np.isnan(test_values).any(axis=1)
        x_train = pd.DataFrame(frame.sample.x, columns=frame.encoder.names)
        test_matrix = frame.encoder.matrix(test_values[complete], test.index[complete])
        x_test = pd.DataFrame(test_matrix.x, columns=x_train.columns)

        model = seeded(model, seed)
        model.fit(x_train, frame.sample.positive.astype(int))

        called = np.zeros(len(test), dtype=bool)
        called[complete] = model.predict(x_test) == 1
        score = np.full(len(test), np.nan)
        if hasattr(model, "decision_function"):
            score[complete] = model.decision_function(x_test)
        elif hasattr(model, "predict_proba"):
            score[complete] = model.predict_proba(x_test)[:, 1]
        else:
            score[complete] = called[complete]
        if np.isnan(score[complete]).any():
            raise ValueError("The classifier gave NaN scores.")
        return Verdicts(called, score)


def _describe(problem: object) -> str:
    return f"{type(problem).__name__}: {problem}"
