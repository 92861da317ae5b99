"""Which labels each method of a study gets, and how the method is called on a trial's rows."""

from __future__ import annotations

import inspect
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .._api.fitting import pn
from .._api.results import Results
from .._api.spec import METHODS
from .._frame.columns import UnseenLevel
from .._frame.dataset import Dataset
from .._frame.encoding import model_frame
from .._frame.raw_rows import InputTags
from .._frame.sample import Array, by_size
from .._frame.tables import as_frame
from .._learners.features import without_intercept
from .._learners.scikit.fitting import seeded_clone
from .._learners.scikit.introspection import nested_classifiers
from .._metrics.labelled_rows import takes_unlabeled
from .._metrics.metrics import ClassifierOutput
from .._utils import options
from .._utils.limits import check_size
from .models import classifier_output, fitting_function, own_estimator
from .study_data import Setting, TrialData

#: The label schemes, which are the values of `labels`, in words.
LABEL_SCHEMES = {
    "pbn": "positives and biased negatives",
    "pn": "positives and representative negatives",
    "pu": "positives and unlabeled rows",
    "pubn": "positives, biased negatives and unlabeled rows",
}
#: The keys of `TrialData.parts`, in words.
SAMPLE_NAMES = {
    "P": "positives",
    "bN": "biased negatives",
    "fair negatives": "representative negatives",
    "U": "unlabeled rows",
}
#: The schemes that have negatives, which a method needs unless it is made for unlabeled rows.
WITH_NEGATIVES = ("pbn", "pn")


def open_parameters(function: Any) -> dict[str, inspect.Parameter]:
    """Return the parameters of a function that no ``functools.partial`` has set."""
    already_set = getattr(function, "keywords", {})
    parameters = inspect.signature(function).parameters
    return {name: each for name, each in parameters.items() if name not in already_set}


def set_arguments(methods: Mapping[Hashable, Any]) -> tuple[Mapping[str, Any], ...]:
    """Return the arguments that each method sets, as a ``functools.partial`` or an estimator."""
    arguments = []
    for method in methods.values():
        estimator = own_estimator(method) if hasattr(method, "fit") else None
        arguments.append(
            getattr(method, "keywords", {}) if estimator is None else estimator.get_params(False)
        )
    return tuple(arguments)


def assign_labels(
    methods: Mapping[Hashable, Any], labels: Any, has_kinds: bool
) -> dict[Hashable, str]:
    """Return each method's label scheme: the one asked for, or else the one it is made for.

    `has_kinds` says whether the negatives have kinds, without which there are no biased ones.
    """
    schemes = {name: _label_schemes(name, method) for name, method in methods.items()}
    if labels is not None and not isinstance(labels, Mapping):
        options.choice("labels", labels, LABEL_SCHEMES)
        labels = dict.fromkeys(_takers(labels, schemes, has_kinds), labels)
    asked = {name: _checked(name, value, schemes) for name, value in (labels or {}).items()}
    assigned = {name: own[0] for name, own in schemes.items() if own} | asked

    # A method that could take any gets what the package's own all take.
    undecided = [name for name in methods if name not in assigned]
    usual = {own[0] for own in schemes.values() if own} or {"pbn"}
    assigned = {name: assigned.get(name, "pbn" if usual == {"pbn"} else "pu") for name in methods}
    if not has_kinds:
        _refuse_biased_negatives(assigned, schemes)
    if undecided and usual not in ({"pbn"}, {"pu"}):
        raise ValueError(
            f"Say which labels {options.quoted_list(undecided)} should learn from, as in "
            f"labels={asked | dict.fromkeys(undecided, 'pu')!r}: 'pbn' is positives and biased "
            "negatives, 'pu' positives and unlabeled rows, 'pubn' all three, and 'pn' positives "
            "and representative negatives."
        )
    return assigned


def _takers(
    labels: str, schemes: Mapping[Hashable, tuple[str, ...]], has_kinds: bool
) -> list[Hashable]:
    """Return the methods that a single value of `labels` applies to.

    A method that is made for other labels keeps them, unless the data cannot give them, or no
    method would be left to take `labels`.
    """
    made_for = [name for name, own in schemes.items() if not own or labels in own]
    able = [name for name, own in schemes.items() if _can_take(labels, own)]
    return (made_for if has_kinds else able) or able or list(schemes)


def _can_take(labels: str, made_for: tuple[str, ...]) -> bool:
    # Taking unlabeled rows for negatives is the usual baseline, so that may be asked for.
    return made_for in ((), WITH_NEGATIVES) or labels in made_for


def _refuse_biased_negatives(
    assigned: Mapping[Hashable, str], schemes: Mapping[Hashable, tuple[str, ...]]
) -> None:
    """Refuse any method that is to get biased negatives, and name labels that do without them."""
    instead = {"pbn": "pn", "pubn": "pu"}
    needing = [name for name, labels in assigned.items() if labels in instead]
    if not needing:
        return
    others = {name: instead.get(labels, labels) for name, labels in assigned.items()}
    unable = [name for name, labels in others.items() if not _can_take(labels, schemes[name])]
    remedy = (
        f"leave out {options.quoted_list(unable)}"
        if unable
        else f"give labels={others!r}, where 'pn' is representative negatives and 'pu' "
        "unlabeled rows"
    )
    raise ValueError(
        f"Biased negatives are needed for {options.quoted_list(needing)}. Give the column that "
        f"holds each negative's kind as kind=. For a study without biased negatives, {remedy}."
    )


def describe_labels(assigned: Mapping[Hashable, str]) -> str:
    """Return which methods learn from which samples, for the summary."""
    takers: dict[str, list[str]] = {}
    for name, labels in assigned.items():
        takers.setdefault(LABEL_SCHEMES[labels], []).append(str(name))
    if len(takers) == 1:
        return next(iter(takers))
    return "; ".join(f"{words} for {', '.join(names)}" for words, names in takers.items())


def _checked(name: Hashable, labels: Any, schemes: Mapping[Hashable, tuple[str, ...]]) -> str:
    if name not in schemes:
        raise ValueError(
            f"labels has the key {name!r}, which is not a method. {options.suggest(name, schemes)}"
        )
    options.choice("labels", labels, LABEL_SCHEMES)
    if not _can_take(labels, schemes[name]):
        takes = " or ".join(f"{each!r} ({LABEL_SCHEMES[each]})" for each in schemes[name])
        raise ValueError(
            f"{name!r} needs unlabeled rows, and cannot learn from labels={labels!r}. Give it "
            f"{takes}, or leave labels out."
        )
    return labels


def _label_schemes(name: Hashable, method: Any) -> tuple[str, ...]:
    """Return the label schemes that a method is made for, the usual first; none if any will do."""
    if hasattr(method, "fit"):
        estimator = own_estimator(method)
        if estimator is None:
            return ()
        function = fitting_function(estimator)
        sampling = getattr(estimator, "sampling", None)
        needs_all = hasattr(estimator, "unlabeled")
        takes_negatives = False
    else:
        function = getattr(method, "func", method)  # inside a functools.partial
        sampling = getattr(method, "keywords", {}).get("sampling")
        parameters = open_parameters(method)
        unlabeled = parameters.get("unlabeled")
        needs_all = unlabeled is not None and unlabeled.default is unlabeled.empty
        takes_negatives = "negatives" in parameters

    if sampling == "single":
        raise ValueError(
            f"{name!r} has sampling='single', but a study draws its unlabeled rows from the whole "
            "population. Leave sampling out, or give a function that simulates the data."
        )
    if needs_all:
        return ("pubn",)
    kind = next((known.method for known in METHODS.values() if known.function is function), None)
    if kind is None or len(kind.roles) == 1:
        return ()
    if takes_unlabeled(kind):
        return ("pu", "pubn") if takes_negatives else ("pu",)
    return WITH_NEGATIVES


@dataclass(frozen=True)
class MethodAdapter:
    """Fits a fitting function or a classifier to a trial's rows, in the form that it takes."""

    setting: Setting
    draw: TrialData
    prior: float
    #: The seed for a classifier that has none.
    seed: int
    #: The columns that the formula reads, with any dot leaving out the clusters and strata.
    used: frozenset[str]

    def fit(self, function: Any, labels: str) -> tuple[Results, int]:
        """Call a fitting function. Return its fit, and the number of validation rows left out.

        Those are the rows with a level that its training rows lack, among the validation rows of a
        ``functools.partial``, or else of the generator's `Split`.
        """
        split = self.draw.split
        own_rows = getattr(function, "keywords", {}).get("validation")
        rows = getattr(split, "validation", None) if own_rows is None else own_rows
        n_unseen = 0
        while True:
            try:
                return self._call(function, labels, split), n_unseen
            except UnseenLevel as error:
                unseen = error.rows
                if rows is None or unseen is None or len(unseen) != len(rows):
                    raise
            n_unseen += int(unseen.sum())
            rows = as_frame(rows, "validation")[~unseen]
            if own_rows is None:
                split = replace(split, validation=rows)
            else:
                function = partial(function, validation=rows)

    def _call(self, function: Any, labels: str, split: Any) -> Results:
        """Call a fitting function with the study's arguments that it takes and has not set."""
        parameters = open_parameters(function)
        already_set = getattr(function, "keywords", {})  # by a functools.partial
        known = [
            column
            for name, column in self.setting.design.items()
            if name in parameters
            or (isinstance(own := already_set.get(name), str) and own == column)
        ]
        offered: dict[str, Any] = {
            "prior": self.prior,
            "positive": self.setting.positive,
            "progress": False,
            **self.setting.design,
        }

        train = self._training_rows(labels)
        if labels == "pubn" and "unlabeled" in parameters:
            train = self.draw.train
            unlabeled = self._without(self.draw.parts["U"], *self.setting.label_columns)
            offered |= {
                "unlabeled": self._copy_for_method(unlabeled, known),
                "rho": self.draw.rho,
            }
        elif labels == "pubn" and "negatives" in parameters:
            train = self._training_rows("pu")
            offered["negatives"] = self._copy_for_method(self.draw.parts["bN"], known)
        train = self._copy_for_method(train, known)
        offered["split"] = split or (train.copy(deep=False), self.draw.test)

        arguments = {name: value for name, value in offered.items() if name in parameters}
        if "formula" in already_set:
            res = function(data=train, **arguments)
        elif next(iter(parameters), None) == "formula":
            res = function(self.setting.formula, train, **arguments)
        elif "formula" in parameters:
            res = function(train, formula=self.setting.formula, **arguments)
        else:
            res = function(train, **arguments)
        if not isinstance(res, Results):
            raise TypeError(f"The function must return a pbnstats fit, not {type(res).__name__}.")
        return res

    def classify(
        self, model: Any, labels: str, with_probabilities: bool, unseen: dict[str, Array]
    ) -> ClassifierOutput:
        """Fit a scikit-learn classifier to the formula's unscaled columns, and apply it.

        `unseen` is as in `ModelSpec.read`.
        """
        train, test = (
            self._copy_for_method(self._training_rows(labels), known=()),
            self.draw.test,
        )
        as_they_are = partial(without_intercept, raw=True)
        setting = self.setting
        dataset = Dataset.read(setting.formula, train, {}, {}, InputTags(), check_size)
        frame = model_frame(
            dataset, as_they_are, InputTags(), check_size, setting.positive, by_size
        )
        test_values = frame.encoder.model_spec.read(test, "test", unseen)
        complete = np.asarray(~np.isnan(test_values).any(axis=1))
        x_train = pd.DataFrame(frame.sample.x, columns=frame.encoder.names)
        test_matrix = frame.encoder.matrix(test_values[complete], test.index[complete])
        x_test = pd.DataFrame(test_matrix.x, columns=x_train.columns)

        model = seeded_clone(model, self.seed)
        self._fill_parameters(model, labels)
        y = frame.sample.positive.astype(int)
        third_class = getattr(own_estimator(model), "unlabeled", None)
        if labels == "pubn" and third_class is not None:
            y[frame.positions >= len(self.draw.train)] = third_class
        model.fit(x_train, y)
        return classifier_output(model, x_test, complete, 1, with_probabilities)

    def _fill_parameters(self, model: Any, labels: str) -> None:
        """Fill in a `prior` or `rho` that a classifier needs, and that was left at None."""
        for part in nested_classifiers(model):
            function = fitting_function(part)
            # For PN, no prior is a choice. Another package's can only be meant for unlabeled rows.
            needs_prior = function is not pn if function else labels not in WITH_NEGATIVES
            if needs_prior and getattr(part, "prior", 0) is None:
                part.prior = self.prior
            if function and hasattr(part, "unlabeled") and part.rho is None:
                part.rho = self.draw.rho

    def _training_rows(self, labels: str) -> pd.DataFrame:
        """Return the positives, and the scheme's other samples under the label's other value."""
        if labels == "pbn":
            return self.draw.train
        others = {"pn": ["fair negatives"], "pu": ["U"], "pubn": ["bN", "U"]}[labels]
        return self.draw.joined("P", *others)

    def _copy_for_method(self, rows: pd.DataFrame, known: Collection[str]) -> pd.DataFrame:
        """Copy rows for a method, without any clusters or strata that it would take for inputs."""
        return self._without(rows, *set(self.setting.design.values()).difference(known, self.used))

    @staticmethod
    def _without(rows: pd.DataFrame, *names: str) -> pd.DataFrame:
        return rows.loc[:, ~rows.columns.map(str).isin(names)].copy()
