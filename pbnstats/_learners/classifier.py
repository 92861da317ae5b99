"""The learner for a user's scikit-learn classifier or pipeline, and its fitted models."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from .._diagnostics.note import Affects, Note
from .._frame.raw_rows import InputTags, RawRows
from .._frame.sample import Array, ReplicateWeights, Sample, subsample
from .._io.record import Record
from .._methods.base import Method
from .._methods.pu import PU
from .._model_selection.folds import CrossFitResult
from .._model_selection.out_of_fold import HeldOutScores, held_out_positives, held_out_risk
from .._optimize.losses import LOSSES
from .._optimize.matrix import Matrix
from .base import FittedModel, PathFit, Task, register
from .cross_fitted.calibrated import CalibratedLearner, CalibratedModel
from .cross_fitted.fold_models import FoldFitter, UniqueRows
from .features import Features, FittedFeatures, ModelMatrix, untouched, without_intercept
from .scikit import introspection
from .scikit.configuration import Config, configured, current_config
from .scikit.cross_fitting import ClassifierFits
from .scikit.fitting import fit_clone, gives_log_odds, log_odds, with_convergence
from .scikit.mean_probability import MeanCheck, has_balanced_residuals, weights_move_prevalence
from .scikit.own_threshold import check_classes_follow_scores, check_threshold_wrappers
from .settings import Settings

#: Log-odds are compressed beyond about this value, so that probabilities of 0 and 1 do not dominate
#: the calibration.
_SOFT_CLIP = 3.0
#: The most rows of each role whose residuals are checked.
_ROWS_FOR_RESIDUALS = 5000

NOT_CONVERGED = Note(
    "classifier-not-converged",
    "The classifier warned that it had not converged. Raise its max_iter.",
)


@dataclass(frozen=True)
class ClassifierModel(FittedModel):
    """A clone of the user's classifier, fitted to all rows with the method's weights."""

    noun = "A scikit-learn model"
    has_own_loss = True

    #: Fitted, with the label 1 for positive.
    model: Any
    #: Whether fitting raised no `ConvergenceWarning`.
    fit_converged: bool = True
    #: All that is added to the classifier's scores, with any `correction`.
    shift: float = 0.0
    #: The check of the out-of-fold probabilities, if the weights or residuals called for one.
    mean_check: MeanCheck | None = None
    config: Config = field(default_factory=current_config)

    def __call__(self, matrix: Matrix) -> Array:
        with configured(self.config):
            return log_odds(self.model, matrix.x) + self.shift

    def shifted(self, amount: float) -> Self:
        return replace(self, shift=self.shift + amount)

    @property
    def converged(self) -> bool:
        return self.fit_converged

    @property
    def correction(self) -> float | None:
        return None if self.mean_check is None else self.mean_check.shift

    @property
    def module(self) -> Any:
        return self.model

    def describe(self, features: Features) -> str:
        return introspection.name_of(self.model)

    def notes(self) -> Iterator[Note]:
        if not self.fit_converged:
            yield NOT_CONVERGED
        if self.mean_check is not None and self.mean_check.shift:
            yield self.mean_check.note()
        if not gives_log_odds(self.model):
            yield Note.caution(
                "decision-values",
                "The classifier has no predict_proba, so the scores are its decision values, not "
                "log-odds. Use the predictions only to rank and classify rows. For real "
                "probabilities, wrap the classifier in CalibratedClassifierCV.",
                Affects.LOG_ODDS,
            )
        else:
            text = "The scores are true log-odds only if the classifier is well calibrated."
            yield Note.detail("classifier-log-odds", text)

    def record(self) -> Record:
        raise ValueError(
            "save() cannot store a scikit-learn classifier. Pickle the result, or keep "
            "res.module and res.intercept_shift."
        )


@dataclass(frozen=True)
class ClassifierFoldModel:
    """A clone fitted without one fold. It needs no class weights, since it is calibrated later."""

    model: Any
    converged: bool
    config: Config = field(default_factory=current_config)

    @classmethod
    def fit(cls, model: Any, seed: int, x: Any, unique_rows: UniqueRows, train: Array) -> Self:
        # The rows come sorted by value, and a classifier's inner cross-validation may not shuffle.
        train = np.random.default_rng(seed).permutation(train)
        weights, positive = unique_rows.total_weights[train], unique_rows.positive[train]
        rows, freq_weights = x[unique_rows.row[train]], unique_rows.freq_weights[train]
        fit = partial(
            fit_clone, model, rows, weights * positive, weights * ~positive, seed, freq_weights
        )
        fitted, converged = with_convergence(fit)
        check_classes_follow_scores(fitted, rows)
        return cls(fitted, converged)

    def __call__(self, x: Any) -> Array:
        with configured(self.config):
            return _SOFT_CLIP * np.arcsinh(log_odds(self.model, x)[:, None] / _SOFT_CLIP)


class CalibratedClassifierModel(CalibratedModel):
    """Cross-fitted clones of the user's classifier, calibrated by the PU likelihood."""

    noun = "A scikit-learn model"

    @property
    def module(self) -> list[Any]:
        return [
            fold_model.model
            for fold_model in self.fold_models
            if isinstance(fold_model, ClassifierFoldModel)
        ]

    @property
    def converged(self) -> bool:
        return all(
            fold_model.converged
            for fold_model in self.fold_models
            if isinstance(fold_model, ClassifierFoldModel)
        )

    def notes(self) -> Iterator[Note]:
        if not self.converged:
            yield NOT_CONVERGED
        yield from super().notes()

    def describe(self, features: Features) -> str:
        name = introspection.name_of(self.module[0])
        return f"{name}, cross-fitted in {len(self.fold_models)} folds"

    def record(self) -> Record:
        raise ValueError(
            "save() cannot store a scikit-learn classifier. Pickle the result, or use "
            "model='ensemble'."
        )


@register
@dataclass(frozen=True)
class Classifier(CalibratedLearner):
    """Fits a clone of the user's classifier at each k, and one per fold if scores are held out.

    For `pu` it cross-fits and calibrates the clones instead, as a `CalibratedLearner`.

    With five folds, `pbn` thus takes 6 fits for each k, and 5 more for a σ̃ from the same model;
    `pubn` takes 6 for each τ, and 5 for σ. `pn` takes one, and 5 more if its false-negative rate is
    asked for or its probabilities need checking.
    """

    name = "classifier"
    model_class = ClassifierModel
    calibrated_class = CalibratedClassifierModel
    object_wanted = "a scikit-learn classifier"

    #: For the clones that are fitted on demand, after the fitting function has returned.
    config: Config = field(default_factory=current_config)

    @classmethod
    def accepts(cls, model: object) -> bool:
        if not hasattr(model, "fit"):
            return False
        introspection.check_classifier(model)
        check_threshold_wrappers(model)
        return True

    def check_method(self, method: type[Method]) -> None:
        if method.has_negative_weights:
            raise ValueError(
                f"{method.name}() gives rows negative weights, which a scikit-learn classifier "
                "cannot take. Use pu(), which takes the same data and any classifier."
            )

    @property
    def input_tags(self) -> InputTags:
        return introspection.input_tags(self.model)

    def prepare(self, matrix: ModelMatrix, settings: Settings) -> FittedFeatures:
        if isinstance(matrix.x, RawRows):
            return untouched(matrix)
        return without_intercept(matrix, raw=True)

    def path(self, task: Task) -> Iterator[PathFit[FittedModel]]:
        if isinstance(task.method, PU):
            yield from super().path(task)
            return
        fits = self._fits(task)
        for k in task.settings.path:
            with configured(self.config):
                candidate = _fit_at(fits, task, k)
            yield candidate

    def held_out(self, task: Task, model: FittedModel, k: float) -> HeldOutScores:
        fits = self._fits(task)
        with configured(self.config):
            result = fits.cross_fit(*_weights(task, k), ranked=task.sample.positive)
        return _held_out_positives(fits, result, model)

    def first_stage(self, task: Task, counts: ReplicateWeights) -> Array:
        """Estimate σ by classifying the labelled rows against the population.

        The first stage's negative weights, which subtract the labelled rows from the population,
        cannot be given to a classifier.
        """
        w_pos, w_neg = _weights(task, 1.0)
        population = np.where(w_pos > 0, 0.0, w_neg)
        return self._fits(task).observed_log_odds(w_pos, population)[None]

    def fold_fitter(self, sample: Sample, seed: int) -> FoldFitter:
        return partial(ClassifierFoldModel.fit, self.model, seed)

    def _fits(self, task: Task) -> ClassifierFits:
        seed = task.settings.seed
        return ClassifierFits(
            self.model, task.sample, task.splitter, seed, self.progress, self.n_jobs
        )


def _weights(task: Task, k: float) -> tuple[Array, Array]:
    w_pos, w_neg = task.method.weights(task.sample.counts(), task.sigma, k)
    return w_pos[0], w_neg[0]


def _fit_at(fits: ClassifierFits, task: Task, k: float) -> PathFit[FittedModel]:
    """Fit a clone to all the rows, and cross-fit others only if out-of-fold scores are needed."""
    sample, settings = task.sample, task.settings
    weights = _weights(task, k)
    model = ClassifierModel(*with_convergence(partial(fits.fit_all_rows, *weights)))
    check_classes_follow_scores(model.model, sample.x)

    result = None
    if gives_log_odds(model.model) and _needs_mean_check(model, sample, *weights):
        result = fits.cross_fit(*weights, ranked=True)
        scores = fits.on_final_scale(result, np.arange(len(sample.x)), model(Matrix(sample.x)))
        check = MeanCheck.of(result._replace(scores=scores).by_row(), *weights, sample.freq_weights)
        model = replace(model, shift=check.shift, mean_check=check)
    fitted: PathFit[FittedModel] = PathFit(k, model, np.array([True]))

    if (validation := sample.validation) is not None:
        scores = model(Matrix(validation.x))
        rows = np.arange(len(scores))
        held_out = HeldOutScores(scores[None], validation.total_weights[None], rows)
        return fitted._replace(held_out=held_out)
    if not (result or settings.uses_phi or settings.uses_risk or sample.clusters is not None):
        return fitted
    result = result or fits.cross_fit(*weights, ranked=sample.positive)
    risk = None
    if settings.uses_risk:
        # The sigmoid loss is bounded, so that one probability of 0 or 1 cannot dominate the risk.
        shifted = result._replace(scores=result.scores + model.shift)
        risk = held_out_risk(shifted, sample.counts(), task.method, LOSSES["sigmoid"], task.sigma)
    return fitted._replace(held_out=_held_out_positives(fits, result, model), risk=risk)


def _needs_mean_check(model: FittedModel, sample: Sample, w_pos: Array, w_neg: Array) -> bool:
    """Return whether the mean probability may be wrong, and so must be checked out of fold."""
    if weights_move_prevalence(w_pos, w_neg, sample.freq_weights):
        return True
    rows, times = subsample(sample, _ROWS_FOR_RESIDUALS)
    scores = model(Matrix(sample.x[rows]))
    return not has_balanced_residuals(scores, times * w_pos[rows], times * w_neg[rows])


def _held_out_positives(
    fits: ClassifierFits, result: CrossFitResult, model: FittedModel
) -> HeldOutScores:
    """Return the positives' out-of-fold scores, on the scale of the final `model`."""
    sample = fits.sample
    positives = np.flatnonzero(sample.positive)
    scores = fits.on_final_scale(result, positives, model(Matrix(sample.x[positives])))
    return held_out_positives(result, sample.counts())._replace(scores=scores[None])
