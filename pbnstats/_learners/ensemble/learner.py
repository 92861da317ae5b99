"""``model="ensemble"``: classifiers that need no tuning, stacked by the PU likelihood."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Self

from ..._diagnostics.note import Note
from ..._frame.sample import Sample
from ..._io.record import Record
from ..._methods.base import Method
from ..._methods.pu import PU
from ..._model_selection.calibration import Calibrator
from ..._utils.limits import WIDTH_ADVICE, MatrixSize, check_square
from ..base import register
from ..cross_fitted.calibrated import CalibratedLearner, CalibratedModel
from ..cross_fitted.evidence import Evidence
from ..cross_fitted.fold_models import FoldFitter, OutOfFoldCache
from ..features import Features, FittedFeatures, ModelMatrix, as_variables
from ..novelty import spread_floor
from ..settings import Settings
from .base_estimators import BASE_ESTIMATORS, BaseEstimators


class EnsembleModel(CalibratedModel):
    """The fitted ensemble, which can be saved because its base estimators are plain arrays."""

    noun = "The ensemble"

    @property
    def rows_kept(self) -> str:
        return "the ensemble's reference positives and landmarks, and a fingerprint of every row"

    def describe(self, features: Features) -> str:
        n_folds = len(self.fold_models)
        return f"ensemble of {len(BASE_ESTIMATORS)} classifiers, cross-fitted in {n_folds} folds"

    def figures(self) -> tuple[str, dict[str, float]]:
        slopes = self.calibrator.slopes
        return "weight", dict(zip(BASE_ESTIMATORS, slopes / (slopes.sum() or 1), strict=True))

    def notes(self) -> Iterator[Note]:
        listed = ", ".join(f"{name} {weight:.4f}" for name, weight in self.figures()[1].items())
        yield Note.detail(
            "ensemble-weights",
            f"The ensemble gives its classifiers' standardised scores these weights: {listed}.",
        )
        yield from super().notes()

    def record(self) -> Record:
        return Record(
            Ensemble.name,
            folds=[
                fold_model.record()
                for fold_model in self.fold_models
                if isinstance(fold_model, BaseEstimators)
            ],
            link=self.calibrator.record(),
            seen=self.cache.record(),
            evidence=self.evidence.record(),
            shift=self.shift,
        )

    @classmethod
    def from_record(cls, record: Record, width: int) -> Self:
        folds = record.items("folds", Record)
        record.require(bool(folds), "folds", "is empty")
        return cls(
            fold_models=tuple(BaseEstimators.from_record(fold, width) for fold in folds),
            calibrator=Calibrator.from_record(record.child("link", "link"), len(BASE_ESTIMATORS)),
            cache=OutOfFoldCache.from_record(record.child("seen", "seen"), width),
            evidence=Evidence.from_record(record.child("evidence", "evidence")),
            shift=record.number("shift"),
        )


@register
class Ensemble(CalibratedLearner):
    """Cross-fits the `BaseEstimators`, and combines their scores with a calibrator."""

    name = "ensemble"
    model_class = calibrated_class = EnsembleModel
    default_weights = tuple(BASE_ESTIMATORS.values())
    small_sample_size = 3000

    def check_method(self, method: type[Method]) -> None:
        if not issubclass(method, PU):
            raise ValueError(
                f"model='ensemble' is for pu(), not {method.name}(). If you have unlabeled rows, "
                "use pu(), or call adapt() on a fit. Otherwise give a scikit-learn classifier as "
                "the model."
            )

    def check_size(self, size: MatrixSize, settings: Settings) -> None:
        remedy = f"{WIDTH_ADVICE}; or give pu() a classifier such as model=LogisticRegression()"
        check_square(size.columns - 1, "the ensemble", remedy)  # it takes no intercept
        super().check_size(size, settings)

    def prepare(self, matrix: ModelMatrix, settings: Settings) -> FittedFeatures:
        return as_variables(matrix)

    def fold_fitter(self, sample: Sample, seed: int) -> FoldFitter:
        assert sample.levels is not None
        floor = spread_floor(sample.x, sample.freq_weights)
        return partial(BaseEstimators.fit, sample.levels, floor, seed)
