"""The linear and Gaussian-kernel learners, and their fitted models."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy.special import logit

from .._diagnostics.note import Note
from .._frame.sample import Array, ReplicateWeights
from .._io.record import Record
from .._methods.base import Method
from .._methods.pbn import CorrectedPbN
from .._methods.pu import PU
from .._model_selection.out_of_fold import HeldOutScores
from .._optimize.lasso import lasso
from .._optimize.losses import LOSSES
from .._optimize.matrix import Matrix
from .._optimize.minibatch import RISK_TOLERANCE, kiryo
from .._optimize.risk import Risk
from .._optimize.solvers import SOLVERS, Solution, check, newton, refine, solve
from .._optimize.workspace import Workspace
from .._utils.limits import WIDTH_ADVICE, MatrixSize, check_size, check_square
from .._utils.progress import progress_bar
from .base import FittedModel, Learner, PathFit, Refitter, Task, register
from .basis import LANDMARKS, Basis
from .features import Features, FittedFeatures, ModelMatrix, for_coefficients, require_columns
from .linear_risks import LinearRisks, needs_cross_fitting, observed_risks
from .refits import BoundedRefits, OneStepRefits, WarmRefits
from .settings import Settings

#: A risk counts as under its floor, or under zero, only by more than this.
_ROUNDING = 1e-9
#: The search for the lasso penalty stops when the held-out risk has risen this often in a row.
_MAX_RISES = 3


@dataclass(frozen=True)
class LinearModel(FittedModel):
    """The linear score g(x) = x @ coef, plus any offset."""

    kind: ClassVar[str] = "linear"

    coef: Array
    #: Whether the solver reached a minimum, and the largest entry of the gradient there.
    solver_converged: bool
    gradient: float

    def __call__(self, matrix: Matrix) -> Array:
        # Unlike a matrix product, this keeps equal rows tied.
        blocks = ((matrix.x[block] * self.coef).sum(axis=1) for block in matrix.blocks)
        scores = np.concatenate([[], *blocks])
        return scores if matrix.offset is None else scores + matrix.offset

    def shifted(self, amount: float) -> Self:
        coef = self.coef.copy()
        coef[0] += amount
        return replace(self, coef=coef)

    @property
    def converged(self) -> bool:
        return self.solver_converged

    def penalty_name(self, settings: Settings) -> str:
        if settings.l1_ratio == 1:
            return "lasso alpha"
        if settings.l1_ratio:
            return f"elastic net (l1_ratio {settings.l1_ratio:g}) alpha"
        return "ridge alpha"

    def describe_solver(self, settings: Settings, method: Method) -> str:
        solver = "newton on the active set" if settings.l1_ratio else settings.solver
        test = f"gradient {self.gradient:.0e}"
        if _runs_kiryo(settings.solver, method.floor):
            solver = "sgd (Kiryo's algorithm)"
            test = f"risk {'within' if self.converged else 'over'} {RISK_TOLERANCE} of its minimum"
        return f"{solver}, {'converged' if self.converged else 'NOT converged'} ({test})"

    def record(self) -> Record:
        return Record(
            self.kind, coef=self.coef, converged=self.solver_converged, gradient=self.gradient
        )

    @classmethod
    def from_record(cls, record: Record, width: int) -> Self:
        gradient = record.number("gradient", finite=False)
        return cls(record.array("coef", (width,)), record.flag("converged"), gradient)


@register
class Linear(Learner):
    """Fits a linear model, and holds positives out by approximate leave-one-out where it can."""

    name = LinearModel.kind
    model_class: ClassVar[type[LinearModel]] = LinearModel
    solvers = SOLVERS
    takes = frozenset({"l1_ratio", "groups", "strata"})
    fits_likelihood = True

    def check_size(self, size: MatrixSize, settings: Settings) -> None:
        with_hessian = not settings.l1_ratio  # the lasso's Hessian covers only the active set
        check_size(size, with_hessian)
        if with_hessian:
            remedy = f"{WIDTH_ADVICE}; or use the lasso (l1_ratio=1) or model='rbf'"
            check_square(size.columns, "a linear model without the lasso", remedy)

    def prepare(self, matrix: ModelMatrix, settings: Settings) -> FittedFeatures:
        return for_coefficients(matrix, penalised=settings.alpha != 0)

    def path(self, task: Task) -> Iterator[PathFit[FittedModel]]:
        """Yield the fit at each k, warm-started from the previous fit."""
        settings = task.settings
        if settings.calibrate and not task.sample.intercept:
            raise ValueError(
                "The formula has no intercept, but calibrate=True shifts the intercept to reach "
                "the target false-negative rate. Keep the intercept, or pass calibrate=False."
            )
        workspace = task.workspace()
        risks = observed_risks(task, workspace)
        start = subsample_coef = np.zeros((1, task.sample.x.shape[1]))
        for k in progress_bar(settings.path, len(settings.path), "Fits", self.progress):
            solution = task.solved.get(k)
            if solution is None:
                risk = risks.at(k)
                if isinstance(task.method, PU):
                    start = subsample_coef = best_start(task, workspace, risk)
                inverse_hessian = None
                subsample = workspace.solve_subsample(risk, subsample_coef)
                if subsample is not None:
                    # The subsample's solution is off by about the same at each k, so the start
                    # moves by as much as that solution does.
                    start = start + subsample.coef - subsample_coef
                    subsample_coef = subsample.coef
                    inverse_hessian = subsample.inverse_hessian
                solution = _solve(task, risk, start, settings.solver, inverse_hessian)
            start = solution.coef
            gradient = float(np.abs(solution.local.gradient).max())
            needs_rate = task.method.aims_at_phi or settings.uses_phi
            yield PathFit(
                k,
                self.model_class(solution.coef[0], bool(solution.converged[0]), gradient),
                solution.converged,
                risks.held_out(solution, k) if needs_rate else None,
                risks.held_out_risk(solution.coef, k) if settings.uses_risk else None,
                risks.intercept_shift(solution.coef),
            )

    def held_out_by(self, task: Task) -> str:
        in_folds = needs_cross_fitting(task.method, task.settings)
        if in_folds or task.settings.gated:
            return "cross-fitted"
        return "leave-one-out" if task.splitter.blocks is None else "leave-one-cluster-out"

    def held_out(self, task: Task, model: FittedModel, k: float) -> HeldOutScores:
        assert isinstance(model, LinearModel)
        risks = observed_risks(task)
        solution = task.solved.get(k) or refine(risks.at(k), model.coef[None])
        return risks.held_out(solution, k)

    def best_alpha(self, task: Task) -> float:
        """Return the penalty with the lowest cross-validated risk, trying the strongest first.

        A penalty at which the training risk falls below its floor, or zero, is a last resort.
        """
        k = task.settings.central_k
        lasso = task.settings.l1_ratio
        workspace = task.workspace()
        coef = np.zeros((1, task.sample.x.shape[1]))
        criteria: dict[float, tuple[bool, float]] = {}
        for alpha in _alphas_to_try(task.sample.freq_weights.sum(), lasso):
            with_alpha = replace(task, settings=replace(task.settings, alpha=alpha))
            risks = observed_risks(with_alpha, workspace)
            risk = risks.at(k)
            coef = _solve(with_alpha, risk, coef, "newton").coef
            unpenalised = replace(risk, penalty=np.zeros_like(coef)).exact(coef)[0]
            too_low = unpenalised < (risk.floor or 0) - _ROUNDING
            criteria[alpha] = too_low, risks.held_out_risk(coef, k)[0]
            # A weak lasso on wide data is slow, and the held-out risk seldom falls again.
            if lasso and _keeps_rising(list(criteria.values())):
                break
        return float(min(criteria, key=criteria.__getitem__))

    def first_stage(self, task: Task, counts: ReplicateWeights) -> Array:
        workspace = task.workspace()
        logistic = Settings(LOSSES["logistic"], "newton", alpha=None, seed=0)
        risk = LinearRisks(workspace, task.method, logistic, counts, None).at(1.0)
        return workspace.matrix.score(solve("newton", risk, np.zeros_like(risk.penalty)).coef)

    def refitter(self, task: Task, path: Array) -> Refitter:
        """Return a refitter for resamples. `path` is the observed (values of k, coefficients)."""
        ridge_dropped = task.settings.ridge_columns is not None
        if isinstance(task.method, PU) and task.settings.alpha == 0 and not ridge_dropped:
            # A resample often has no maximum-likelihood estimate where the sample has one.
            ridge_dropped = bool(check(observed_risks(task).at(1.0), path).converged[0])
        smooth = task.method.floor is None and not task.settings.loss.no_newton
        has_negative_weights = isinstance(task.method, CorrectedPbN) and task.sigma is not None
        if has_negative_weights or (ridge_dropped and smooth):
            return BoundedRefits(task, path)
        return WarmRefits(task, path)

    def one_step_refitter(
        self, task: Task, path: Array, grid: tuple[float, ...]
    ) -> Refitter | None:
        """Return refits by one Newton step, over part of the grid, if the risk allows them."""
        # One step cannot track a refitted first stage, changes in the lasso's active set, or a
        # choice of k by held-out risk.
        if task.method.first_stage is not None or task.settings.l1_ratio or task.settings.uses_risk:
            return None
        if task.splitter.duplicates is not None and task.settings.uses_phi:
            return None  # its leave-one-out would keep a row's duplicates in the fit
        return OneStepRefits(task, path, grid)


def _solve(
    task: Task, risk: Risk, start: Array, solver: str, inverse_hessian: Array | None = None
) -> Solution:
    """Minimise the risk of the observed sample."""
    if not task.settings.loss.convex:
        # Start every solver from the logistic fit, so that all seek the same local minimum. A floor
        # keeps that fit bounded where weights are negative.
        logistic = replace(risk, loss=LOSSES["logistic"], floor=task.method.held_out_floor)
        start = solve("newton", logistic, np.zeros_like(start)).coef
    if _runs_kiryo(solver, risk.floor):
        return kiryo(risk, start, task.sample.role, task.settings.gamma, task.settings.seed)
    solution = solve(solver, risk, start, task.settings.seed, inverse_hessian)
    smooth = risk.floor is None and risk.l1 is None and not risk.loss.no_newton
    if solver == "lbfgs" and smooth and solution.converged[0] and (risk.w_neg < 0).any():
        # Where terms cancel, as in uPU, L-BFGS stalls once rounding hides any fall in the risk. One
        # Newton step, from the Hessian of the convergence check, recovers the missing digits.
        step = solution.inverse_hessian[0] @ solution.local.gradient[0]
        return solution._replace(coef=solution.coef - step)
    return solution


def _runs_kiryo(solver: str, floor: float | None) -> bool:
    return solver == "sgd" and floor is not None


def _alphas_to_try(n: float, l1_ratio: float) -> Array:
    """Return the penalties for cross-validation, the largest first."""
    if l1_ratio:  # no gradient on standardised columns is much over 0.3
        return 0.3 * 0.6 ** np.arange(13) / l1_ratio
    return 10 ** (np.arange(6, -5, -1) / 2) / n  # from 1000 times the default to a hundredth of it


def _keeps_rising(criteria: list[tuple[bool, float]]) -> bool:
    last = criteria[-_MAX_RISES - 1 :]
    return len(last) > _MAX_RISES and all(
        before < after for before, after in itertools.pairwise(last)
    )


#: A minimum that exists is reached in fewer Newton steps than this.
_MAX_STEPS = 40
#: A later start is preferred only if it lowers the risk by more than this relative tolerance.
_TIED = 1e-9


def best_start(task: Task, workspace: Workspace, risk: Risk) -> Array:
    """Return (1, coefficients): the best of several starts for the non-convex PU likelihood.

    The descents begin at the prior, and at the logistic fit of each of `method.starting_methods`. A
    large sample is subsampled.
    """
    assert isinstance(task.method, PU)
    counts = task.sample.counts()
    prior = task.method.pi(counts)
    start = np.zeros_like(risk.penalty)
    if task.sample.intercept and prior is not None:
        start[:, 0] = logit(prior[:, 0]) - np.median(workspace.matrix.score(start))
    # The default ridge keeps a start finite under separation.
    ridge = np.maximum(risk.penalty, 1 / task.sample.freq_weights.sum())
    starts = [start]
    for method in task.method.starting_methods:
        weights = method.weights(counts, None, 1.0)
        logistic = Risk(risk.matrix, LOSSES["logistic"], *weights, ridge, method.floor, risk.l1)
        starts.append(_descend(workspace.subsample(logistic), start))
    risk = workspace.subsample(risk)
    ends = [_descend(risk, coef) for coef in starts]
    values = np.array([_penalised_risk(risk, coef) for coef in ends])
    return ends[np.argmax(values <= values.min() * (1 + _TIED))]


def _descend(risk: Risk, start: Array) -> Array:
    return newton(risk, start, _MAX_STEPS) if risk.l1 is None else lasso(risk, start)


def _penalised_risk(risk: Risk, coef: Array) -> float:
    return float(risk.exact(coef)[0] + (0 if risk.l1 is None else (risk.l1 * np.abs(coef)).sum()))


#: The kernel's value at distance 0, which is the prior variance of a score at the default ridge.
_KERNEL_VARIANCE = 10.0


class KernelModel(LinearModel):
    """A score that is linear in kernel features. Mean slopes are reported as its coefficients."""

    kind = "rbf"

    def describe(self, features: Features) -> str:
        assert features.basis is not None
        return f"Gaussian kernel, {len(features.basis.landmarks)} landmarks"

    def notes(self) -> Iterator[Note]:
        yield Note(
            "mean-slopes",
            "'mean slope' is the slope of the score, averaged over the rows. It can be near 0 if "
            "a variable's effect changes sign. 'size' is the mean absolute change in probability "
            "per standard deviation (for a factor, from its first level). Use plot_effect() to "
            "see the shape of an effect.",
        )


@register
class Kernel(Linear):
    """Fits a Gaussian-kernel model, as a ridge-penalised linear model on Nyström features."""

    name = KernelModel.kind
    model_class = KernelModel
    takes = frozenset({"groups", "strata"})
    needs_penalty = True

    def check_size(self, size: MatrixSize, settings: Settings) -> None:
        check_size(size._replace(columns=max(size.columns, LANDMARKS)))

    def prepare(self, matrix: ModelMatrix, settings: Settings) -> FittedFeatures:
        linear = for_coefficients(matrix)
        require_columns(linear.features.width - int(linear.features.intercept))
        basis = Basis.fit(linear.x, matrix.weights, _KERNEL_VARIANCE)
        return FittedFeatures(
            Features(linear.features.scaling, basis), basis(linear.x), pruned=True
        )
