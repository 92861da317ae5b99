"""The kernel model: a linear score in the features of a Gaussian kernel."""

from __future__ import annotations

from collections.abc import Iterator

from .._core.basis import Basis
from .._core.limits import check_size
from .._diagnostics.note import (
    Note,
)
from .base import register
from .features import Features, ModelMatrix, Prepared, for_coefficients, require_columns
from .linear import Linear, LinearScorer
from .settings import Settings

#: The kernel's peak, which is the prior variance of a score at the default ridge.
_HEIGHT = 10.0


class KernelScorer(LinearScorer):
    kind = "rbf"
    reports_slopes = True

    def model_fact(self, features: Features) -> str:
        assert features.basis is not None
        return f"Gaussian kernel, {len(features.basis.landmarks)} landmarks"

    def notes(self) -> Iterator[Note]:
        yield Note(
            "mean-slopes",
            "A slope is that of the score, averaged over the rows, and can be near 0 for a "
            "variable whose effect changes sign. Its size is the mean absolute change in "
            "probability per standard deviation, or from the first level. plot_effect() shows its "
            "shape.",
        )


@register
class Kernel(Linear):
    name = KernelScorer.kind
    scorer = KernelScorer
    takes = frozenset({"groups"})
    needs_penalty = True
    is_linear = False

    def needs_hessian(self, settings: Settings) -> bool:
        return False  # its Hessian is over the landmarks

    def prepare(self, matrix: ModelMatrix, settings: Settings) -> Prepared:
        linear = for_coefficients(matrix)
        require_columns(linear.features.width - int(linear.features.intercept))
        basis = Basis.learn(linear.x, matrix.weights, _HEIGHT)
        check_size(len(matrix.x), len(basis.mixing), dense=True)
        return Prepared(Features(linear.features.scaling, basis), basis(linear.x), pruned=True)
