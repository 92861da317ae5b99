"""The fitting functions as scikit-learn classifiers."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from .._api.fitting import pbn, pn
from .._api.results import Results
from .._api.unlabeled import nnpu, pu, pubn, upu
from .._frame.arrays import is_sparse, sparse_to_frame
from .._frame.sample import Array
from .._frame.sampling_design import read_freq_weights
from .._utils import options
from .._utils.limits import max_repeated_rows
from ._inputs import (
    as_table,
    factor_columns,
    find_classes,
    is_passed_through,
    passed_through,
    weight_arguments,
    with_factors,
    without_factors,
    without_tag,
)

#: The columns that hold the weights, where they cannot be given as arrays.
_COLUMNS = {"weights": "(weight)", "sampling_weights": "(sampling weight)"}
#: How scikit-learn is to check numbers.
_NUMBERS = {"dtype": float, "accept_sparse": "csr"}


class _Classifier(ClassifierMixin, BaseEstimator):
    """The parameters of a subclass are the keyword arguments of its `_function`."""

    _function: Callable[..., Results]
    positive: Any
    #: The positions of the columns that are factors.
    _factors: Sequence[int] = ()
    model: Any
    #: Whether `model` reads `X` itself: as texts, or as a table.
    _passes_through = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None, sampling_weights: Any = None) -> Self:
        """Fit the classifier to the inputs `X` and the labels `y`.

        `sample_weight` is read as frequency weights if all its values are whole numbers, and
        otherwise as sampling weights. `sampling_weights` is always read as sampling weights, so
        use it for survey weights.
        """
        X = as_table(X)
        self._passes_through = is_passed_through(X, self.model)
        if self._passes_through:
            validate_data(self, X, y, skip_check_array=True)
            rows, y = passed_through(X), column_or_1d(y, warn=True)
        else:
            self._factors = factor_columns(X)
            numbers = without_factors(X, self._factors)
            numbers, y = validate_data(self, numbers, y, ensure_min_samples=2, **_NUMBERS)
            rows = self._rows(numbers, X)
        arguments = self.get_params(deep=False) | weight_arguments(sample_weight, sampling_weights)
        arguments["rng"] = arguments.pop("random_state")
        arguments["positive"] = True  # the function is given booleans in place of y
        self.results_ = self._fit(rows, y, arguments)
        return self

    def decision_function(self, X: Any) -> Array:
        """Return each row's score, which is positive where ``classes_[1]`` is predicted."""
        score = self._predict(X, "linear")
        return score if self.positive_ == self.classes_[1] else -score

    def predict(self, X: Any) -> Array:
        """Return the class of each row."""
        called_positive = self._predict(X, "linear") >= 0
        positive_index = 1 if self.positive_ == self.classes_[1] else 0
        which = np.where(called_positive, positive_index, 1 - positive_index)
        return without_tag(self.classes_)[which]

    def predict_proba(self, X: Any) -> Array:
        """Return a column of probabilities for each of ``classes_``."""
        probability = self._predict(X, "prob")[:, None]
        return np.where(self.classes_ == self.positive_, probability, 1 - probability)

    def _fit(self, rows: pd.DataFrame, y: Array, arguments: dict[str, Any]) -> Results:
        function = type(self)._function  # through the class, or it would be bound to self
        return function(rows, self._learn_classes(y), **arguments)

    def _learn_classes(self, y: Array, unlabeled: Any = None) -> Array:
        """Find the classes, and return which rows are positive."""
        self.classes_, self.positive_ = find_classes(y, self.positive, unlabeled)
        return y == self.positive_

    def _rows(self, numbers: Array, X: Any) -> pd.DataFrame:
        """Give back the names and the factors that scikit-learn's checks did without."""
        if is_sparse(numbers):
            return sparse_to_frame(numbers, "X")
        return with_factors(numbers, X, self._factors, getattr(self, "feature_names_in_", None))

    def _predict(self, X: Any, which: str) -> Array:
        check_is_fitted(self, "results_")
        X = as_table(X)
        if self._passes_through:
            rows = passed_through(X)
        else:
            numbers = without_factors(X, self._factors)
            rows = self._rows(validate_data(self, numbers, reset=False, **_NUMBERS), X)
        predicted = self.results_.predict(rows, which).to_numpy(copy=True)
        if np.isnan(predicted).any():  # a blank among numbers that are held as text
            row = np.isnan(predicted).argmax()
            raise ValueError(f"Row {row} of X has a blank value. Impute it, or drop the row.")
        return predicted

    def _store_parameters(self, arguments: dict[str, Any]) -> None:
        """Keep each argument of ``__init__`` under its own name, as scikit-learn requires."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = True
        # Given true negatives, a PU method expects positives among them. Only those methods
        # have the parameter `sampling`.
        tags.classifier_tags.poor_score = hasattr(self, "sampling")
        return tags


class PbNClassifier(_Classifier):
    """`pbn` for scikit-learn: positives and biased negatives.

    Its parameters are those of `pbn`, with ``random_state`` for ``rng``.

    Attributes
    ----------
    results_ : Results
        The fit, with its ``summary()``.

    Examples
    --------
    >>> import pbnstats as pb
    >>> rows = pb.datasets.make_situation(2, bias=3).train
    >>> model = PbNClassifier(prior=0.5).fit(rows[["x1", "x2"]].to_numpy(), rows["label"])
    >>> model.predict([[0, 0], [3, 3]]).tolist()
    [1, 0]
    """

    _function = pbn

    def __init__(
        self,
        prior: float | tuple[float, float] | None = None,
        *,
        phi: float | None = None,
        rho: float | tuple[float, float] | None = None,
        margins: Any = None,
        k: Any = None,
        calibrate: bool = True,
        unseen: str = "near",
        sigma: Any = "auto",
        bandwidth: Any = "normal_reference",
        positive: Any = None,
        model: Any = "linear",
        loss: str = "logistic",
        alpha: float | str | None = None,
        l1_ratio: float = 0.0,
        solver: str | None = None,
        debias: bool = True,
        training: Any = None,
        cov_type: str = "bootstrap",
        n_boot: int = 200,
        random_state: Any = 0,
    ) -> None:
        self._store_parameters(locals())


class PNClassifier(_Classifier):
    """`pn` for scikit-learn: positives and negatives.

    Its parameters are those of `pn`, with ``random_state`` for ``rng``.

    Attributes
    ----------
    results_ : Results
        The fit, with its ``summary()``.

    Examples
    --------
    >>> import pbnstats as pb
    >>> rows = pb.datasets.make_situation(1).train
    >>> list(PNClassifier().fit(rows[["x1", "x2"]], rows["label"]).results_.params.index)
    ['Intercept', 'x1', 'x2']
    """

    _function = pn

    def __init__(
        self,
        prior: float | tuple[float, float] | None = None,
        *,
        positive: Any = None,
        model: Any = "linear",
        loss: str = "logistic",
        alpha: float | str | None = None,
        l1_ratio: float = 0.0,
        solver: str | None = None,
        training: Any = None,
        cov_type: str = "bootstrap",
        n_boot: int = 200,
        random_state: Any = 0,
    ) -> None:
        self._store_parameters(locals())


class PUClassifier(_Classifier):
    """`pu` for scikit-learn: positives and unlabeled rows.

    Its parameters are those of `pu`, with ``random_state`` for ``rng``.

    Attributes
    ----------
    results_ : Results
        The fit, with its ``summary()``.

    Examples
    --------
    >>> import pbnstats as pb
    >>> rows = pb.datasets.make_pu()
    >>> PUClassifier(prior=0.4).fit(rows[["x1"]].to_numpy(), rows["label"]).predict([[3]]).item()
    0
    """

    _function = pu

    def __init__(
        self,
        prior: float | tuple[float, float] | str | None = None,
        *,
        sampling: str = "case-control",
        positive: Any = None,
        model: Any = "linear",
        loss: str = "logistic",
        alpha: float | str | None = None,
        l1_ratio: float = 0.0,
        solver: str | None = None,
        training: Any = None,
        cov_type: str = "bootstrap",
        n_boot: int = 200,
        random_state: Any = 0,
    ) -> None:
        self._store_parameters(locals())


class UPUClassifier(_Classifier):
    """`upu` for scikit-learn: positives and unlabeled rows.

    Its parameters are those of `upu`, with ``random_state`` for ``rng``.

    Attributes
    ----------
    results_ : Results
        The fit, with its ``summary()``.

    Examples
    --------
    >>> import pbnstats as pb
    >>> rows = pb.datasets.make_pu(distance=1)
    >>> UPUClassifier(prior=0.4).fit(rows[["x1"]].to_numpy(), rows["label"]).predict([[3]]).item()
    0
    """

    _function = upu

    def __init__(
        self,
        prior: float | tuple[float, float] | str | None = None,
        *,
        sampling: str = "case-control",
        positive: Any = None,
        model: Any = "linear",
        loss: str = "logistic",
        alpha: float | str | None = None,
        l1_ratio: float = 0.0,
        solver: str | None = None,
        training: Any = None,
        cov_type: str = "bootstrap",
        n_boot: int = 200,
        random_state: Any = 0,
    ) -> None:
        self._store_parameters(locals())


class NNPUClassifier(_Classifier):
    """`nnpu` for scikit-learn: positives and unlabeled rows.

    Its parameters are those of `nnpu`, with ``random_state`` for ``rng``.

    Attributes
    ----------
    results_ : Results
        The fit, with its ``summary()``.

    Examples
    --------
    >>> import pbnstats as pb
    >>> rows = pb.datasets.make_pu()
    >>> NNPUClassifier(prior=0.4).fit(rows[["x1"]].to_numpy(), rows["label"]).predict([[0]]).item()
    1
    """

    _function = nnpu

    def __init__(
        self,
        prior: float | tuple[float, float] | str | None = None,
        *,
        sampling: str = "case-control",
        beta: float = 0.0,
        gamma: float = 1.0,
        positive: Any = None,
        model: Any = "linear",
        loss: str | None = None,
        alpha: float | str | None = None,
        l1_ratio: float = 0.0,
        solver: str | None = None,
        training: Any = None,
        cov_type: str = "bootstrap",
        n_boot: int = 200,
        random_state: Any = 0,
    ) -> None:
        self._store_parameters(locals())


class PUbNClassifier(_Classifier):
    """`pubn` for scikit-learn: positives, biased negatives and unlabeled rows.

    Its parameters are those of `pubn`, with ``random_state`` for ``rng``.
    ``unlabeled`` is the value of ``y`` that marks the unlabeled rows. If ``y`` has only two
    values, it warns and fits `pbn`, which is the method for that case.

    Attributes
    ----------
    results_ : Results
        The fit, with its ``summary()``.

    Examples
    --------
    >>> import pbnstats as pb
    >>> import pandas as pd
    >>> split = pb.datasets.make_situation(2)
    >>> rows = pd.concat([split.train, split.reference.assign(label=-1)])
    >>> PUbNClassifier(0.5, rho=0.125).fit(rows[["x1", "x2"]], rows["label"]).classes_.tolist()
    [0, 1]
    """

    _function = pubn
    unlabeled: Any

    def __init__(
        self,
        prior: float | tuple[float, float] | str | None = None,
        *,
        rho: float | tuple[float, float] | None = None,
        tau: Any = None,
        unlabeled: Any = -1,
        positive: Any = None,
        model: Any = "linear",
        loss: str = "logistic",
        alpha: float | str | None = None,
        l1_ratio: float = 0.0,
        solver: str | None = None,
        training: Any = None,
        cov_type: str = "bootstrap",
        n_boot: int = 200,
        random_state: Any = 0,
    ) -> None:
        self._store_parameters(locals())

    def _fit(self, rows: pd.DataFrame, y: Array, arguments: dict[str, Any]) -> Results:
        is_unlabeled = y == arguments.pop("unlabeled")
        if len(np.unique(y)) < 3 or not is_unlabeled.any():
            is_positive = self._learn_classes(y, self.unlabeled)
            message = (
                f"y marks no unlabeled rows as a third value (unlabeled={self.unlabeled!r}), so "
                "pbn() is fitted instead of pubn()."
            )
            warnings.warn(message, options.FitWarning, stacklevel=3)
            del arguments["tau"]
            return pbn(rows, is_positive, **arguments)

        is_positive = self._learn_classes(y[~is_unlabeled])
        labeled = rows[~is_unlabeled].reset_index(drop=True)
        unlabeled = rows[is_unlabeled]
        # Rows that are given apart from the data take no array of weights. So repeat them or, if
        # that cannot be done, put the weights in columns.
        given = {name: arguments[name] for name in _COLUMNS if arguments[name] is not None}
        if given:
            frequencies = pd.Series(given.get("weights", np.ones(len(y))), name="sample_weight")
            counts = read_freq_weights(frequencies).to_numpy()
            too_many = not counts[is_unlabeled].sum() <= max_repeated_rows(*unlabeled.shape)
            if too_many or "sampling_weights" in given:
                rows = rows.assign(**{_COLUMNS[name]: given[name] for name in given})
                arguments |= {name: _COLUMNS[name] for name in given}
                labeled, unlabeled = rows[~is_unlabeled], rows[is_unlabeled]
                return pubn(labeled, is_positive, unlabeled=unlabeled, **arguments)
            unlabeled = rows.loc[unlabeled.index.repeat(counts[is_unlabeled].astype(int))]
            arguments["weights"] = counts[~is_unlabeled]
        return pubn(labeled, is_positive, unlabeled=unlabeled.reset_index(drop=True), **arguments)
