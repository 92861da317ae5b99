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

from .._api.negatives import pbn, pn
from .._api.results import Results
from .._api.unlabeled import nnpu, pubn, upu
from .._core import options
from .._core.sample import Array
from .._formula.rows import read_counts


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
        self.results_ = self._fit(X, y, arguments)
        return self

    def decision_function(self, X: Any) -> Array:
        """Return scores, which are above 0 for ``classes_[1]``."""
        score = self._predict(X, "linear")
        return score if self.positive_ == self.classes_[1] else -score

    def predict(self, X: Any) -> Array:
        """Return the class of each row."""
        positive = self._predict(X, "linear") >= 0
        return self.classes_[(positive == (self.positive_ == self.classes_[1])).astype(int)]

    def predict_proba(self, X: Any) -> Array:
        """Return a column of probabilities for each of ``classes_``."""
        chance = self._predict(X, "prob")[:, None]
        return np.where(self.classes_ == self.positive_, chance, 1 - chance)

    def _fit(self, X: Array, y: Array, arguments: dict[str, Any]) -> Results:
        return type(self)._function(*self._rows(X, y), **arguments | {"positive": True})

    def _rows(self, X: Array, y: Array) -> tuple[Any, Array]:
        """Find the classes; return the inputs under their names, and which rows are positive."""
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if (found := len(self.classes_)) != 2:
            raise ValueError(
                f"Only binary classification is supported. y has {found} class{'es' * (found > 1)}."
            )
        self.positive_ = self.classes_[1] if self.positive is None else self.positive
        if self.positive_ not in self.classes_.tolist():
            raise ValueError(
                f"positive={self.positive!r} is not among y's {options.listing(self.classes_)}."
            )
        return self._named(X), y == self.positive_

    def _named(self, X: Array) -> Any:
        return (
            pd.DataFrame(X, columns=self.feature_names_in_)
            if hasattr(self, "feature_names_in_")
            else X
        )

    def _predict(self, X: Any, which: str) -> Array:
        check_is_fitted(self, "results_")
        X = validate_data(self, X, dtype=float, reset=False)
        return self.results_.predict(self._named(X), which).to_numpy(copy=True)

    def _keep(self, arguments: dict[str, Any]) -> None:
        self.__dict__.update({k: value for k, value in arguments.items() if k != "self"})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        # Given true negatives, a PU method expects positives among them.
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
        training: Any = None,
        n_boot: int = 200,
        random_state: Any = 0,
    ) -> None:
        self._keep(locals())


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
        training: Any = None,
        n_boot: int = 200,
        random_state: Any = 0,
    ) -> None:
        self._keep(locals())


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
        training: Any = None,
        n_boot: int = 200,
        random_state: Any = 0,
    ) -> None:
        self._keep(locals())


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
        loss: str = "sigmoid",
        alpha: float | str | None = None,
        l1_ratio: float = 0.0,
        solver: str | None = None,
        training: Any = None,
        n_boot: int = 200,
        random_state: Any = 0,
    ) -> None:
        self._keep(locals())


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
        training: Any = None,
        n_boot: int = 200,
        random_state: Any = 0,
    ) -> None:
        self._keep(locals())

    def _fit(self, X: Array, y: Array, arguments: dict[str, Any]) -> Results:
        unlabeled, arguments["positive"] = y == arguments.pop("unlabeled"), True
        if len(np.unique(y)) < 3 or not unlabeled.any():
            rows = self._rows(X, y)
            warnings.warn("y marks no unlabeled rows, so pbn() is fitted.", options.FitWarning, 3)
            return pbn(*rows, **{name: value for name, value in arguments.items() if name != "tau"})
        if (weights := arguments["weights"]) is None:
            more = X[unlabeled]
        else:  # rows that are given apart from the data take no array of weights
            times = read_counts(pd.Series(weights, name="sample_weight"), len(y)).astype(int)
            more, arguments["weights"] = X[unlabeled].repeat(times[unlabeled], 0), times[~unlabeled]
        rows = self._rows(X[~unlabeled], y[~unlabeled])
        return pubn(*rows, unlabeled=self._named(more), **arguments)
