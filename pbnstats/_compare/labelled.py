"""The test rows of fitted models: their labels, and the part of them that each model reads."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._api.results import Results
from .._diagnostics.note import (
    Note,
)
from .._frame.arrays import LABEL
from .._frame.labels import Labels
from .._frame.sample import Array
from .._frame.tables import as_array, as_column, as_frame, column, is_table
from .._metrics.metrics import ClassifierOutput
from .._utils.options import listing
from .classifiers import classifier_output, own_fitted

_AS_A_PAIR = "Give the inputs and the labels apart, as test=(X, y)."
#: Classes whose greater one can be taken for the positive, whatever the test rows call that.
_CODES = ([0, 1], [-1, 1])


def has_labels(res: Results) -> bool:
    """Return False for Pconf, which has one group of rows and a confidence in place of a label."""
    return len(res._fit.method.roles) > 1


def predict(res: Results, test: pd.DataFrame, truth: Array | None) -> ClassifierOutput:
    """Apply a fit, having checked that it means by "positive" what any `truth` does."""
    if truth is not None and has_labels(res):
        own_truth = res._fit.encoder.truth(test)
        if not np.array_equal(own_truth, truth, equal_nan=True):
            raise ValueError(
                "The fits disagree on which test rows are positive. Give them all the same label "
                "and the same positive=."
            )
    score = res.predict(test, "linear").to_numpy()
    probability = res._fit.settings.loss.probability(score)
    return ClassifierOutput(score, probability, score >= res._fit.rule.cut)


@dataclass(frozen=True)
class LabelledRows:
    """`given` is the argument `test`: a table, or a pair of inputs and labels."""

    given: Any
    #: Without the label: as given in a pair, and otherwise a frame.
    inputs: Any
    labels: Labels
    #: 1, 0, or NaN where the label is missing.
    truth: Array

    @classmethod
    def read(cls, fits: Mapping[Hashable, Any], test: Any, positive: Any) -> LabelledRows:
        """Read the labels as the first fit of this package does, or else by the classifiers'."""
        ours = [res for res in fits.values() if isinstance(res, Results)]
        first = next(filter(has_labels, ours), None)
        if first is None and len(ours) == len(fits):
            first = ours[0]
        is_pair = isinstance(test, tuple) and len(test) == 2
        if first is not None:
            encoder = first._fit.encoder
            if positive is not None and positive != encoder.labels.positive:
                raise ValueError(
                    f"positive={positive!r}, but the fits' positive class is "
                    f"{encoder.labels.positive!r}. Leave positive out, or fit them again."
                )
            if is_pair and encoder.layout is None:
                return cls._of_labels(test, test[0], _labels_given(test), encoder.labels.positive)
            rows = encoder.as_rows(test, "test")
            label = rows.columns.map(str).isin(list(encoder.terms.label_aliases))
            inputs = test[0] if is_pair else rows.loc[:, ~label]
            return cls(test, inputs, encoder.labels, encoder.truth(rows))

        models = [model for model in fits.values() if not isinstance(model, Results)]
        if is_pair:
            inputs, label = test[0], _labels_given(test)
        else:
            rows = as_frame(test, "test, unless it is a pair (X, y),")
            name = _label_column(rows, models)
            inputs, label = rows.drop(columns=name), column(rows, str(name))
        if positive is None:
            stated = [own.positive_ for own in map(own_fitted, models) if own is not None]
            known = [each for each in (*stated, models[0].classes_[1]) if (label == each).any()]
            positive = next(iter(known), None)
        return cls._of_labels(test, inputs, label, positive)

    @classmethod
    def _of_labels(cls, given: Any, inputs: Any, label: pd.Series, positive: Any) -> LabelledRows:
        labels = Labels.find(label.dropna(), positive)
        return cls(given, inputs, labels, np.where(label.isna(), np.nan, labels.is_positive(label)))

    def rows_for(self, res: Results) -> pd.DataFrame:
        """Return the rows as a fit of this package takes them."""
        encoder = res._fit.encoder
        by_formula = encoder.layout is None and isinstance(self.given, tuple)
        return encoder.as_rows(self.inputs if by_formula else self.given, "test")

    def of_fit(self, res: Results) -> ClassifierOutput:
        if res._fit.encoder.layout is not None or not isinstance(self.given, tuple):
            return predict(res, self.rows_for(res), self.truth)
        if has_labels(res) and res._fit.encoder.labels != self.labels:
            raise ValueError(
                "The fits disagree with y, or with each other, on the two classes. Give them all "
                "the same label and the same positive=."
            )
        return predict(res, self.rows_for(res), None)

    def of_classifier(self, name: Hashable, model: Any) -> tuple[ClassifierOutput, list[Note]]:
        """Return a fitted classifier's verdicts, and a note on anything that had to be assumed."""
        x, notes = self._inputs_for(name, model)
        classes = np.asarray(model.classes_).tolist()
        positive = self.labels.positive
        if set(classes) != {positive, self.labels.other}:
            if classes not in _CODES:
                raise ValueError(
                    f"{name!r} has the classes {listing(classes)}, but the test rows have "
                    f"{listing([self.labels.other, positive])}. Fit it to the same labels."
                )
            positive = classes[1]
            text = f"The class {positive!r} of {name!r} is taken to be {self.labels.positive!r}."
            notes.append(Note("positive-class-assumed", text))
        every_row = np.ones(len(self.truth), dtype=bool)
        try:
            return classifier_output(model, x, every_row, positive), notes
        except ValueError:
            # Some classifiers can do without a value. For the others, such a row is dropped.
            is_rows = isinstance(x, pd.DataFrame | np.ndarray) and x.ndim == 2
            complete = np.asarray(pd.notna(x).all(axis=1)) if is_rows else every_row
            if complete.all() or not complete.any():
                raise
            return classifier_output(model, x[complete], complete, positive), notes

    def _inputs_for(self, name: Hashable, model: Any) -> tuple[Any, list[Note]]:
        if not is_table(self.inputs):
            return self.inputs, []
        rows = as_frame(self.inputs)
        if hasattr(model, "feature_names_in_"):
            columns = [column(rows, each, "the test rows") for each in model.feature_names_in_]
            return pd.concat(columns, axis=1), []
        if getattr(model, "n_features_in_", rows.shape[1]) != rows.shape[1]:
            raise ValueError(
                f"{name!r} was fitted to {model.n_features_in_} columns without names, and the "
                f"test rows have {rows.shape[1]} besides the label. Fit it to a DataFrame, or give "
                "only its columns."
            )
        text = f"{name!r} knows no column names, and is given {listing(rows.columns)}, in order."
        return rows.to_numpy(), [Note("columns-by-position", text)]


def check_fitted(name: Hashable, model: Any) -> None:
    """Refuse anything that is neither a fit of this package nor a fitted binary classifier."""
    if isinstance(model, Results):
        return
    if isinstance(model, type) or not (hasattr(model, "classes_") and hasattr(model, "predict")):
        raise TypeError(
            f"{name!r} is no fitted classifier. To compare fitted models, fit each first and write "
            "compare({name: fit, ...}, test=frame). To have them fitted, use study()."
        )
    if len(model.classes_) != 2:
        raise ValueError(
            f"{name!r} has {len(model.classes_)} classes. Fit it to the positives against the rest."
        )


def _labels_given(test: tuple[Any, Any]) -> pd.Series:
    x, y = test
    n_rows = x.shape[0] if hasattr(x, "shape") else len(x)
    if np.shape(y) != (n_rows,):
        raise ValueError(
            f"In test=(X, y), y must have a label for each of the {n_rows} rows of X; got the "
            f"shape {np.shape(y)}."
        )
    if isinstance(x, pd.DataFrame | pd.Series) and isinstance(y, pd.Series):
        reordered = not x.index.equals(y.index) and x.index.sort_values().equals(
            y.index.sort_values()
        )
        if reordered:
            raise ValueError("X and y have the same rows in another order. Give y.loc[X.index].")
    values = as_column(y)
    is_plain = isinstance(values, pd.Series | pd.api.extensions.ExtensionArray | list)
    return pd.Series(values if is_plain else as_array(values)).reset_index(drop=True).rename("y")


def _label_column(rows: pd.DataFrame, models: list[Any]) -> Hashable:
    """Return the one column that no classifier reads, or else the one that is named for it."""
    read = {name for model in models for name in getattr(model, "feature_names_in_", ())}
    unread = [name for name in rows.columns if name not in read]
    if len(unread) == 1:
        return unread[0]
    named = [name for name in unread if name in ("label", LABEL)]
    if not named:
        found = f"It could be any of {listing(unread)}" if unread else "Every column is an input"
        raise ValueError(f"Cannot tell which column of test is the label. {found}. {_AS_A_PAIR}")
    return named[0]
