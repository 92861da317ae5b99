"""One trial of a study: draw the data, then fit and score every method on it."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from .._api.results import Results
from .._api.sigma import seeded
from .._core.sample import Array
from .._formula.reading import model_frame
from .._formula.rows import read_terms, read_truth
from .._inputs.labels import Labels
from ..datasets import Split
from .fitted import Prediction, measure_all, predict
from .sources import Source


def trial_rng(seed: int, trial: int) -> np.random.Generator:
    """Return a trial's own stream, which is the same in every setting and on every worker."""
    return np.random.default_rng([seed, trial])


@dataclass
class Outcome:
    """What one trial gave, by method."""

    scores: dict[Hashable, float] = field(default_factory=dict)
    errors: dict[Hashable, str] = field(default_factory=dict)
    warnings: dict[Hashable, str] = field(default_factory=dict)
    #: Test rows per training row, and test rows left out for a missing value.
    ratio: float = np.nan
    dropped: int = 0
    #: A hash of each row, in the first trials only.
    rows: Array | None = None


@dataclass(frozen=True)
class Plan:
    """What every trial of a study has in common."""

    methods: Mapping[Hashable, Any]
    formula: str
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
            outcome.errors = dict.fromkeys(self.methods, _worded(error)) | outcome.errors
        return outcome

    def draw(
        self, source: Source, trial: int
    ) -> tuple[np.random.Generator, Any, tuple[pd.DataFrame, pd.DataFrame]]:
        """Return a trial's stream, what the source gave, and its training and test rows."""
        rng = trial_rng(self.seed, trial)
        split = source(rng)
        return rng, split, (split.train, split.test) if isinstance(split, Split) else split

    def _run(self, source: Source, trial: int, outcome: Outcome) -> None:
        rng, split, (train, test) = self.draw(source, trial)
        terms = read_terms(self.formula, test, {})
        labels = Labels.find(terms.label(test).dropna(), self.positive)
        truth = read_truth(terms, labels, test)
        outcome.ratio = len(test) / max(len(train), 1)
        if trial < 5:
            rows = pd.concat([train, test])[list(terms.aliases)]
            outcome.rows = pd.util.hash_pandas_object(rows, index=False).to_numpy()
        population = split.prior if isinstance(split, Split) else float(np.nanmean(truth))
        offered = {"prior": self.prior or population, "positive": self.positive, "split": split}
        seed, predictions = int(rng.integers(2**31)), {}
        for name, method in self.methods.items():
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                try:
                    if hasattr(method, "fit"):
                        predictions[name] = self._classify(method, train, test, seed)
                    else:
                        predictions[name] = predict(self._fit(method, train, offered), test, truth)
                except Exception as error:  # a method is the user's code, which may raise anything
                    outcome.errors[name] = _worded(error)
            if caught:
                outcome.warnings[name] = _worded(caught[0].message)
        measures, scored = measure_all(truth, predictions, self.prior)
        outcome.scores = {name: found[self.metric].value for name, found in measures.items()}
        outcome.dropped = int((~scored).sum())

    def _fit(self, function: Any, train: pd.DataFrame, offered: dict[str, Any]) -> Results:
        wanted, bound = inspect.signature(function).parameters, getattr(function, "keywords", {})
        given = {k: value for k, value in offered.items() if k in wanted and k not in bound}
        if "progress" in wanted and "progress" not in bound:
            given["progress"] = False
        if "formula" in bound:
            res = function(data=train.copy(), **given)
        elif "formula" in wanted:
            res = function(self.formula, train.copy(), **given)
        else:
            res = function(train.copy(), **given)
        if not isinstance(res, Results):
            raise TypeError(f"The function must return a pbnstats fit, not {type(res).__name__}.")
        return res

    def _classify(
        self, model: Any, train: pd.DataFrame, test: pd.DataFrame, seed: int
    ) -> Prediction:
        """Fit a scikit-learn classifier to the formula's columns, as they are."""
        frame = model_frame(self.formula, train, {}, positive=self.positive, prepare="raw")
        coded = frame.design.read(test, "test")
        complete = ~np.isnan(coded).any(axis=1)
        x = pd.DataFrame(frame.sample.x, columns=frame.names)
        new = pd.DataFrame(frame.matrix(coded[complete], test.index[complete]).x, columns=x.columns)
        model = seeded(model, seed)
        model.fit(x, frame.sample.positive.astype(int))
        called, score = np.zeros(len(test), dtype=bool), np.full(len(test), np.nan)
        score[complete] = called[complete] = model.predict(new) == 1
        if hasattr(model, "decision_function"):
            score[complete] = model.decision_function(new)
        elif hasattr(model, "predict_proba"):
            score[complete] = model.predict_proba(new)[:, 1]
        if np.isnan(score[complete]).any():
            raise ValueError("The classifier gave NaN scores.")
        return Prediction(called, score)


def _worded(problem: object) -> str:
    return f"{type(problem).__name__}: {problem}"
