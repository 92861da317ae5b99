"""The fitting functions as scikit-learn classifiers."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from .._api.fitting import nnpu, pbn, pn, pubn, upu
from .._api.results import Results
from .._core import options
from .._core.limits import most_repeated
from .._core.sample import Array
from .._inputs.arrays import Layout
from .._inputs.extras import read_counts

#: The column that holds the weights, where they cannot be given as an array.
_WEIGHT = "(weight)"


class _Classifier(ClassifierMixin, BaseEstimator):
    """The parameters of a subclass are the keyword arguments of its `_function`."""

    _function: Callable[..., Results]
    positive: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows `X`. `sample_weight` holds frequencies, and so whole numbers."""
        X, y = validate_data(self, X, y, dtype=float, ensure_min_samples=2)
        weights = None if sample_weight is None else np.asarray(sample_weight)
        if weights is not None and not weights.any():
            raise ValueError("Every sample weight is zero. Give some rows a positive weight.")
        arguments = self.get_params(deep=False) | {"weights": weights}
        arguments["rng"] = arguments.pop("random_state")
        arguments["positive"] = True  # the function is given booleans in place of y
        self.results_ = self._fit(X, y, arguments)
        return self

    def decision_function(self, X: Any) -> Array:
        """Return scores, which are above 0 for ``classes_[1]``."""
        score = self._predict(X, "linear")
        return score if self.positive_ == self.classes_[1] else -score

    def predict(self, X: Any) -> Array:
        """Return the class of each row."""
        called_positive = self._predict(X, "linear") >= 0
        positive_index = 1 if self.positive_ == self.classes_[1] else 0
        return self.classes_[np.where(called_positive, positive_index, 1 - positive_index)]

    def predict_proba(self, X: Any) -> Array:
        """Return a column of probabilities for each of ``classes_``."""
        chance = self._predict(X, "prob")[:, None]
        return np.where(self.classes_ == self.positive_, chance, 1 - chance)

    def _fit(self, X: Array, y: Array, arguments: dict[str, Any]) -> Results:
        inputs, is_positive = self._training_data(X, y)
        function = type(self)._function  # through the class, or it would be bound to self
        return function(inputs, is_positive, **arguments)

    def _training_data(self, X: Array, y: Array) -> tuple[Any, Array]:
        """Find the classes; return the inputs under their names, and which rows are positive."""
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        n_classes = len(self.classes_)
        if n_classes != 2:
            noun = "classes" if n_classes > 1 else "class"
            raise ValueError(f"Only binary classification is supported. y has {n_classes} {noun}.")
        self.positive_ = self.classes_[1] if self.positive is None else self.positive
        if self.positive_ not in self.classes_.tolist():
            raise ValueError(
                f"positive={self.positive!r} is not among y's {options.listing(self.classes_)}."
            )
        return self._with_names(X), y == self.positive_

    def _with_names(self, X: Array) -> Any:
        """Give the columns back the names that scikit-learn's checks took off, if they had any."""
        if hasattr(self, "feature_names_in_"):
            return pd.DataFrame(X, columns=self.feature_names_in_)
        return X

    def _as_frame(self, X: Array) -> pd.DataFrame:
        """Return the columns under the names that the fit knows them by."""
        names = getattr(self, "feature_names_in_", Layout.of(X, None).names)
        return pd.DataFrame(X, columns=names)

    def _predict(self, X: Any, which: str) -> Array:
        check_is_fitted(self, "results_")
        X = validate_data(self, X, dtype=float, reset=False)
        return self.results_.predict(self._as_frame(X), which).to_numpy(copy=True)

    def _store_parameters(self, arguments: dict[str, Any]) -> None:
        """Keep each argument of ``__init__`` under its own name, as scikit-learn requires."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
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
        prior: float | None = None,
        *,
        phi: float | None = None,
        rho: float | None = None,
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
        prior: float | None = None,
        *,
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
        prior: float | str | None = None,
        *,
        sampling: str = "case-control",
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
        prior: float | str | None = None,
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
        debias: bool = True,
        training: Any = None,
        cov_type: str = "bootstrap",
        n_boot: int = 200,
        random_state: Any = 0,
    ) -> None:
        self._store_parameters(locals())


class PUbNClassifier(_Classifier):
    """`pubn` for scikit-learn: positives, biased negatives and unlabeled rows.

    Its parameters are those of `pubn`, with ``random_state`` for ``rng``.
    ``unlabeled`` is the third value of ``y``, which marks those rows. If ``y`` has only two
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

    def __init__(
        self,
        prior: float | str | None = None,
        *,
        rho: float | None = None,
        tau: Any = None,
        unlabeled: Any = -1,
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

    def _fit(self, X: Array, y: Array, arguments: dict[str, Any]) -> Results:
        is_unlabeled = y == arguments.pop("unlabeled")
        if len(np.unique(y)) < 3 or not is_unlabeled.any():
            inputs, is_positive = self._training_data(X, y)
            message = "y marks no unlabeled rows, so pbn() is fitted."
            warnings.warn(message, options.FitWarning, stacklevel=3)
            del arguments["tau"]
            return pbn(inputs, is_positive, **arguments)

        inputs, is_positive = self._training_data(X[~is_unlabeled], y[~is_unlabeled])
        unlabeled = X[is_unlabeled]
        if arguments["weights"] is not None:
            # Rows that are given apart from the data take no array of weights. So repeat them or,
            # if they would be too many, put the weights in a column.
            counts = read_counts(pd.Series(arguments["weights"], name="sample_weight"), len(y))
            if not counts[is_unlabeled].sum() <= most_repeated(*unlabeled.shape):
                rows = self._as_frame(X).assign(**{_WEIGHT: counts})
                arguments |= {"weights": _WEIGHT, "unlabeled": rows[is_unlabeled]}
                return pubn(rows[~is_unlabeled], is_positive, **arguments)
            unlabeled = unlabeled.repeat(counts[is_unlabeled].astype(int), axis=0)
            arguments["weights"] = counts[~is_unlabeled]
        return pubn(inputs, is_positive, unlabeled=self._with_names(unlabeled), **arguments)
