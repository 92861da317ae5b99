"""Apply fits and scikit-learn classifiers to the test rows that they are compared on."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from .._api.fit import Fit
from .._api.results import Results
from .._diagnostics.note import Note
from .._frame.arrays import LABEL, is_prose
from .._frame.columns import Labels, level_numbers
from .._frame.sample import Array
from .._frame.sampling_design import DESIGN_ARGUMENTS, SamplingDesign
from .._frame.tables import as_array, as_column, as_frame, column, is_table
from .._learners.scikit.introspection import is_pipeline, nested_classifiers
from .._metrics.evaluation_set import was_fitted
from .._metrics.labelled_rows import LabelledRows, fit_output
from .._metrics.metrics import ClassifierOutput
from .._metrics.weights import EvaluationWeights
from .._utils.options import quoted_list, warn

#: A probability may be outside [0, 1] by this much through rounding.
_TOLERANCE = 1e-6
#: The arguments that give weights. Clusters change no estimate, but only its standard error.
WEIGHT_ARGUMENTS = ("weights", "sampling_weights")
_AS_A_PAIR = "Give the inputs and the labels separately, as test=(X, y)."
#: Classes whose greater one can be taken for the positive, whatever the test rows call that.
_CODES = ([0, 1], [-1, 1])


def classifier_output(
    model: Any, x: Any, complete: Array, positive: Any, with_probabilities: bool = False
) -> ClassifierOutput:
    """Return a fitted classifier's output for every row, with NaN scores for incomplete rows.

    `x` has only the rows that `complete` marks.
    """
    # A classifier that is not scikit-learn's may lack `classes_`, and was then fitted to 0 and 1.
    is_second = list(getattr(model, "classes_", (0, 1)))[-1] == positive

    def probabilities() -> Array:
        return np.asarray(model.predict_proba(x))[:, int(is_second)]

    called = np.zeros(len(complete), dtype=bool)
    score = np.full(len(complete), np.nan)
    probability = score.copy()
    if not complete.any():
        return ClassifierOutput(score, probability, called)
    called[complete] = np.asarray(model.predict(x)) == positive
    if hasattr(model, "decision_function"):
        score[complete] = np.ravel(model.decision_function(x)) * (1 if is_second else -1)
    elif hasattr(model, "predict_proba"):
        score[complete] = probabilities()
    else:
        score[complete] = called[complete]
    if np.isnan(score[complete]).any():
        raise ValueError("The classifier gave NaN scores.")
    if with_probabilities:
        probability[complete] = probabilities()
        if (np.abs(probability - 0.5) > 0.5 + _TOLERANCE).any():
            warn(
                "The classifier gave probabilities outside [0, 1], which were clipped to that "
                "range."
            )
    return ClassifierOutput(score, probability.clip(0, 1), called)


def fitting_function(part: Any) -> Callable[..., Any] | None:
    """Return the fitting function behind an estimator of this package; otherwise None."""
    is_ours = any(kind.__module__.startswith("pbnstats.") for kind in type(part).__mro__)
    return getattr(type(part), "_function", None) if is_ours else None


def own_estimator(model: Any) -> Any:
    """Return the outermost of this package's estimators in an unfitted model, or None."""
    return next(filter(fitting_function, nested_classifiers(model)), None)


def own_fitted(model: Any) -> Any:
    """Return the estimator of this package whose scores a fitted model passes on, or None."""
    if is_pipeline(model):
        return own_fitted(model.steps[-1][1])
    if hasattr(model, "best_estimator_"):
        return own_fitted(model.best_estimator_)
    return model if fitting_function(model) and hasattr(model, "results_") else None


def has_labels(res: Results) -> bool:
    """Return whether a fit has labels. One by `pconf` has only positives, with confidences."""
    return len(res._fit.method.roles) > 1


def check_labels(res: Results, test: pd.DataFrame, labelled: LabelledRows) -> None:
    """Refuse a fit that reads other classes from the test rows than `labelled` has."""
    if has_labels(res):
        own = LabelledRows.read(res._fit.encoder, test)
        if not all(map(np.array_equal, own, labelled)):
            raise ValueError(
                "The fits disagree on which test rows are positive. Give them all the same label "
                "and the same positive=."
            )


def apply_fit(
    res: Results, test: pd.DataFrame, unseen: dict[str, Array] | None = None
) -> ClassifierOutput:
    """Return a fit's output for each row. The score is NaN for a row that `evaluate` would drop.

    `unseen` is as in `ModelSpec.read`.
    """
    fit = res._fit
    sample = fit.encoder.read_sample(test, "test", fit.spec.arguments, unseen=unseen)
    scores = np.full(len(sample.table), np.nan)
    try:
        scores[sample.used] = fit.scores(sample.inputs, sample.row_index).min(axis=0)
    except ValueError:
        # A pipeline that encodes the columns itself may refuse a new level, or may score it.
        if unseen is None or not (new_levels := _new_levels_in_table(fit, test)):
            raise
        unseen |= new_levels
        known = ~np.any(list(new_levels.values()), axis=0)
        scores[sample.used & known] = fit.scores(sample.inputs[known[sample.used]]).min(axis=0)
    return fit_output(fit, scores)


def _new_levels_in_table(fit: Fit, test: pd.DataFrame) -> dict[str, Array]:
    """If a model is handed a table, return masks of the rows with a new level, by column."""
    training = getattr(fit.frame and fit.frame.inputs, "values", None)
    if not isinstance(training, pd.DataFrame):
        return {}
    masks = {
        name: level_numbers(column(test, name), values.dropna().unique())[1]
        for name, values in training.select_dtypes(exclude="number").items()
        if not is_prose(values)
    }
    return {name: mask for name, mask in masks.items() if mask.any()}


def shared_design(
    table: pd.DataFrame,
    by_model: Iterable[Mapping[str, Any]],
    only: Collection[str] = tuple(DESIGN_ARGUMENTS),
) -> SamplingDesign:
    """Return the weights and clusters of a table, from the columns that any model's arguments name.

    They describe how the rows were sampled, so they hold for all the models. `only` has the
    arguments to look for.
    """
    columns: dict[str, pd.Series] = {}
    for arguments in by_model:
        named = {name: arguments[name] for name in only if arguments.get(name) is not None}
        if not named:
            continue
        for name, values in SamplingDesign.for_new_table(table, named).columns.items():
            first = columns.setdefault(name, values)
            if first.name != values.name:
                raise ValueError(
                    f"The models disagree on {name}: one has the column {first.name!r} and another "
                    f"{values.name!r}, but all are scored on the same test rows. Give them the "
                    "same column, or leave only the right one in the test rows."
                )
    weight_columns = [columns[name].name for name in WEIGHT_ARGUMENTS if name in columns]
    if len(set(weight_columns)) < len(weight_columns):
        raise ValueError(
            f"The models take the column {weight_columns[0]!r} both as weights (frequencies) and "
            "as sampling_weights. Give that column as the same argument in every model."
        )
    return SamplingDesign(len(table), columns)


def shared_prior(priors: Iterable[float | None]) -> float | None:
    """Return the prior that every model has; None if they differ, or if one has none."""
    distinct = set(priors)
    return distinct.pop() if len(distinct) == 1 else None


class SharedRows(NamedTuple):
    """The test rows that every model can score: their weights, and each model's output."""

    weights: EvaluationWeights
    outputs: dict[Hashable, ClassifierOutput]
    n_dropped: int

    @classmethod
    def of(
        cls,
        labelled: LabelledRows,
        design: SamplingDesign,
        outputs: Mapping[Hashable, ClassifierOutput],
        prior: float | None,
        unseen_in: Collection[str] = (),
    ) -> Self:
        """`design` and `outputs` are for every row of the test table.

        `unseen_in` names the columns whose new levels left rows without a score.
        """
        used = np.all([design.is_usable, *(~np.isnan(each.score) for each in outputs.values())], 0)
        rows, weights = labelled.weighted(used, design[used], prior)
        if min(weights.sizes) < 2:
            n_positive, n_negative = weights.sizes
            cause = (
                f" The other test rows have a level of {quoted_list(unseen_in)} that the training "
                "rows lack. Merge rare levels, or leave the variable out of the formula."
            )
            raise ValueError(
                "The test rows need at least 2 complete positives and 2 negatives; they have "
                f"{n_positive} and {n_negative}.{cause if unseen_in else ''}"
            )
        positions = np.flatnonzero(used)[rows]
        shared = {name: output[positions] for name, output in outputs.items()}
        return cls(weights, shared, design.n_rows - len(np.unique(rows)))


@dataclass(frozen=True)
class TestRows:
    """The argument `test` of `compare`, split into inputs and labels."""

    #: A table, or a pair of inputs and labels.
    given: Any
    #: The inputs without the label: as given in a pair, and otherwise a frame.
    inputs: Any
    labels: Labels
    labelled: LabelledRows
    #: The columns among which to look for weights and clusters.
    table: pd.DataFrame

    @classmethod
    def read(cls, fits: Mapping[Hashable, Any], test: Any, positive: Any) -> TestRows:
        """Read the labels as the first fit of this package does, or else by the classifiers."""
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
            return cls(test, inputs, encoder.labels, LabelledRows.read(encoder, rows), rows)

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
    def _of_labels(cls, given: Any, inputs: Any, label: pd.Series, positive: Any) -> TestRows:
        labels = Labels.find(label.dropna(), positive)
        labelled = LabelledRows.of_labels(np.where(label.isna(), np.nan, labels.is_positive(label)))
        table = as_frame(inputs) if is_table(inputs) else pd.DataFrame(index=label.index)
        return cls(given, inputs, labels, labelled, table)

    def of_fit(self, res: Results) -> ClassifierOutput:
        """Return a fit's output, having checked that its positive class is that of the rows."""
        encoder = res._fit.encoder
        if encoder.layout is not None or not isinstance(self.given, tuple):
            rows = encoder.as_rows(self.given, "test")
            check_labels(res, rows, self.labelled)
            return apply_fit(res, rows)
        if has_labels(res) and encoder.labels != self.labels:
            raise ValueError(
                "The fits disagree with y, or with each other, on the two classes. Give them all "
                "the same label and the same positive=."
            )
        return apply_fit(res, self.inputs)

    def are_training_rows(self, res: Results) -> bool:
        """Return whether the test rows are mostly those that `res` was fitted to."""
        encoder = res._fit.encoder
        is_frame_and_labels = encoder.layout is None and isinstance(self.given, tuple)
        rows = encoder.read_inputs(self.inputs if is_frame_and_labels else self.given, "test")
        return was_fitted(res._fit, rows.inputs)

    def of_classifier(self, name: Hashable, model: Any) -> tuple[ClassifierOutput, list[Note]]:
        """Return a fitted classifier's output, and a note on anything that had to be assumed."""
        x, notes = self._inputs_for(name, model)
        classes = np.asarray(model.classes_).tolist()
        positive = self.labels.positive
        if set(classes) != {positive, self.labels.other}:
            if classes not in _CODES:
                raise ValueError(
                    f"{name!r} has the classes {quoted_list(classes)}, but the test rows have "
                    f"{quoted_list([self.labels.other, positive])}. Fit it to the same labels."
                )
            positive = classes[1]
            text = f"The class {positive!r} of {name!r} is taken to be {self.labels.positive!r}."
            notes.append(Note("positive-class-assumed", text))
        every_row = np.ones(len(self.table), dtype=bool)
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
        text = (
            f"{name!r} was fitted without column names, so it is given the columns "
            f"{quoted_list(rows.columns)} in that order."
        )
        return rows.to_numpy(), [Note("columns-by-position", text)]


def check_fitted(name: Hashable, model: Any) -> None:
    """Refuse anything that is neither a fit of this package nor a fitted binary classifier."""
    if isinstance(model, Results):
        return
    if isinstance(model, type) or not (hasattr(model, "classes_") and hasattr(model, "predict")):
        raise TypeError(
            f"{name!r} is not a fitted classifier. To compare fitted models, fit each model first "
            f"and write compare({{name: fit, ...}}, test=frame). To fit and compare methods in one "
            "call, use study()."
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
            raise ValueError(
                "X and y have the same rows in a different order. Give y.loc[X.index]."
            )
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
        found = (
            f"It could be any of {quoted_list(unread)}" if unread else "Every column is an input"
        )
        raise ValueError(f"Cannot tell which column of test is the label. {found}. {_AS_A_PAIR}")
    return named[0]
