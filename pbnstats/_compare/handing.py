"""Hand a trial's rows to one method, in the form that it takes, and return its verdicts."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .._api.fitting import pn
from .._api.results import Results
from .._frame.dataset import Dataset
from .._frame.raw_rows import InputTags
from .._frame.reading import model_frame
from .._frame.sample import by_size
from .._learners.features import without_intercept
from .._learners.scikit.fitting import seeded
from .._learners.scikit.introspection import deciders
from .._metrics.performance import Verdicts
from .classifiers import fitting_function, own_estimator, verdicts_of
from .needs import WITH_NEGATIVES, open_parameters
from .sampling import Draw
from .sources import Setting


@dataclass(frozen=True)
class Handing:
    """What all the methods of a trial are offered."""

    setting: Setting
    draw: Draw
    prior: float
    #: For a classifier that has none.
    seed: int
    #: The columns that the formula reads, with any dot leaving out the clusters.
    used: frozenset[str]

    def fit(self, function: Any, labels: str) -> Results:
        """Call a fitting function with the arguments on offer that it takes and has not set."""
        parameters = open_parameters(function)
        already_set = getattr(function, "keywords", {})  # by a functools.partial
        groups = self.setting.groups
        own = already_set.get("groups")
        knows_groups = "groups" in parameters or (isinstance(own, str) and own == groups)
        offered: dict[str, Any] = {
            "prior": self.prior,
            "positive": self.setting.positive,
            "progress": False,
        }
        if groups is not None:
            offered["groups"] = groups

        train = self._pooled(labels)
        if labels == "pubn" and "unlabeled" in parameters:
            train = self.draw.train
            unlabeled = self._without(self.draw.parts["U"], *self.setting.label_columns)
            offered |= {"unlabeled": self._given(unlabeled, knows_groups), "rho": self.draw.rho}
        elif labels == "pubn" and "negatives" in parameters:
            train = self._pooled("pu")
            offered["negatives"] = self._given(self.draw.parts["bN"], knows_groups)
        train = self._given(train, knows_groups)
        offered["split"] = self.draw.split or (train.copy(deep=False), self.draw.test)

        arguments = {name: value for name, value in offered.items() if name in parameters}
        if "formula" in already_set:
            res = function(data=train, **arguments)
        elif "formula" in parameters:
            res = function(self.setting.formula, train, **arguments)
        else:
            res = function(train, **arguments)
        if not isinstance(res, Results):
            raise TypeError(f"The function must return a pbnstats fit, not {type(res).__name__}.")
        return res

    def classify(self, model: Any, labels: str, with_probabilities: bool) -> Verdicts:
        """Fit a scikit-learn classifier to the formula's columns, as they are."""
        train, test = self._given(self._pooled(labels), knows_groups=False), self.draw.test
        as_they_are = partial(without_intercept, raw=True)
        setting = self.setting
        dataset = Dataset.read(setting.formula, train, {}, {}, InputTags(), dense=False)
        frame = model_frame(dataset, as_they_are, InputTags(), False, setting.positive, by_size)
        test_values = frame.encoder.model_spec.read(test, "test")
        complete = np.asarray(~np.isnan(test_values).any(axis=1))
        x_train = pd.DataFrame(frame.sample.x, columns=frame.encoder.names)
        test_matrix = frame.encoder.matrix(test_values[complete], test.index[complete])
        x_test = pd.DataFrame(test_matrix.x, columns=x_train.columns)

        model = seeded(model, self.seed)
        self._tell(model, labels)
        y = frame.sample.positive.astype(int)
        third_class = getattr(own_estimator(model), "unlabeled", None)
        if labels == "pubn" and third_class is not None:
            y[frame.positions >= len(self.draw.train)] = third_class
        model.fit(x_train, y)
        return verdicts_of(model, x_test, complete, 1, with_probabilities)

    def _tell(self, model: Any, labels: str) -> None:
        """Fill in a `prior` or `rho` that a classifier needs, and that was left at None."""
        for part in deciders(model):
            function = fitting_function(part)
            # For PN, no prior is a choice. Another package's can only be meant for unlabeled rows.
            needs_prior = function is not pn if function else labels not in WITH_NEGATIVES
            if needs_prior and getattr(part, "prior", 0) is None:
                part.prior = self.prior
            if function and hasattr(part, "unlabeled") and part.rho is None:
                part.rho = self.draw.rho

    def _pooled(self, labels: str) -> pd.DataFrame:
        """Return the positives, and under the label's other value all else that `labels` has."""
        if labels == "pbn":
            return self.draw.train
        others = {"pn": ["fair negatives"], "pu": ["U"], "pubn": ["bN", "U"]}[labels]
        return self.draw.joined("P", *others)

    def _given(self, rows: pd.DataFrame, knows_groups: bool) -> pd.DataFrame:
        """Return a copy for a method. One that would take the clusters for an input gets none."""
        groups = self.setting.groups
        if groups is None or knows_groups or groups in self.used:
            return rows.copy()
        return self._without(rows, groups)

    @staticmethod
    def _without(rows: pd.DataFrame, *names: str) -> pd.DataFrame:
        return rows.loc[:, ~rows.columns.map(str).isin(names)].copy()
