"""The one internal `fit`, behind every fit and refit. docs/development.md walks through it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from .._decision.gate import GateInputs
from .._decision.guarantee import ValidationPositives
from .._decision.rule import DecisionRule, Profile
from .._decision.selection import choose, reachable_grid
from .._diagnostics.note import Note
from .._frame.dataset import Dataset
from .._frame.model_frame import ModelFrame
from .._frame.sample import Array, ReplicateWeights
from .._inference import assessment, debiasing, sandwich
from .._inference.bootstrap import Bootstrap, Procedure
from .._inference.covariance import Covariance, Information, Withheld
from .._inference.debiasing import Debiasing
from .._inference.effective_clusters import TOO_FEW
from .._inference.point_fit import PointFit
from .._inference.regime import Regime, RegimeKind
from .._inference.separation import causes, sparse_levels
from .._learners.base import FirstStage, Learner, Task, TestRows
from .._learners.linear import Kernel, Linear, LinearModel
from .._learners.scaling import swamped_columns
from .._learners.scikit.configuration import configured
from .._learners.settings import Settings
from .._methods.base import Method
from .._methods.pbn import PbN
from .._methods.pn import PN
from .._methods.pu import PU
from .._methods.ranges import Point
from .._methods.upu import PositiveUnlabeled
from .._model_selection.calibration import fit_scale
from .._model_selection.duplicates import mostly_duplicates
from .._model_selection.fingerprints import as_numbers
from .._nuisance.density_ratio import SigmaFromRatio, SigmaSource
from .._nuisance.sigma import Sigma
from .._optimize.losses import LOSSES, Scale
from .._optimize.matrix import Matrix
from .._utils import options
from .._utils.limits import explaining_memory
from .._utils.memo import Lazy, Memo
from .fit import Fit, FittedSigma
from .setup import Problem, Setup
from .spec import METHODS, FitSpec


@explaining_memory()
def read(spec: FitSpec, formula: Any, data: Any, caller: Mapping[str, Any]) -> Dataset:
    """Check the spec's arguments, and then read the user's formula and data as a dataset."""
    setup: Setup = METHODS[spec.method].setup(spec)
    arguments, input_tags = setup.row_arguments(data), setup.learner.input_tags
    return Dataset.read(formula, data, caller, arguments, input_tags, setup.check_size)


@explaining_memory()
def fit(spec: FitSpec, dataset: Dataset) -> Fit:
    """Fit a method to a dataset. This raises no warnings: they are among the fit's notes."""
    with configured(spec.config):
        setup: Setup = METHODS[spec.method].setup(spec)
        frame = setup.frame(dataset)
        fitted = _single_fit(setup, spec, frame)
    fit_at = _FitAt(spec, fitted.held_fixed, frame)
    ranges = setup.ranges(fitted, fit_at)
    if not (ranges.points and isinstance(fitted.model, LinearModel)):
        return replace(fitted, ranges=ranges)
    return replace(fitted, ranges=ranges, others=Lazy(partial(fit_at.each, ranges.points)))


@dataclass(frozen=True)
class _FitAt:
    """Fits at other values of the prior and ρ, once each. They share the seed, and so resamples."""

    spec: FitSpec
    fixed: Mapping[str, Any]
    frame: ModelFrame
    memo: Memo = field(default_factory=Memo)

    def __call__(self, point: Point) -> Fit:
        values = {name: value for name, value in point._asdict().items() if value is not None}
        spec = self.spec.updated(**self.fixed, **values)
        with configured(spec.config):
            setup = METHODS[spec.method].setup(spec)
            return self.memo.get(repr(point), partial(_single_fit, setup, spec, self.frame))

    def each(self, points: Sequence[Point]) -> tuple[Fit, ...]:
        return tuple(map(self, points))


def _single_fit(setup: Setup, spec: FitSpec, frame: ModelFrame) -> Fit:
    """Return the fit at one value of each assumption."""
    problem = setup.problem(frame)
    frame, method, settings, sigma, confidence = problem
    learner = setup.learner
    estimates_sigma = isinstance(method, PbN) and frame.given_sigma is None
    obstacle = debiasing.obstacle(learner, settings, setup.shared.debias)
    corrects = estimates_sigma and obstacle is None
    _check_sandwich(setup, problem, obstacle if estimates_sigma else None)
    if confidence is not None:
        frame, set_aside = _set_aside(frame)
    observed = frame.sample.counts()
    prior = _scalar(method.pi(observed))

    # 1. Find σ, unless it cancels, and any penalty that is to be chosen.
    whole = _task(setup, frame, method, settings)
    sigma = sigma or Lazy.known(Sigma(_default_source(learner, whole)))
    fitted_sigma = Lazy(partial(_fitted_sigma, sigma, observed))
    if sigma.is_known:  # the user's own choice, so any error in it is raised now
        fitted_sigma()
    task = whole
    if settings.keeps_k_at_one and (settings.calibrate or settings.gated):
        task = replace(task, settings=replace(settings, grid=(1.0,)))
    cancels = corrects and task.settings.grid == (1.0,)
    if isinstance(method, PbN) and cancels:
        task, source = replace(task, method=method.corrected()), SigmaSource()
    else:
        task, source = replace(task, sigma=fitted_sigma().values), sigma().source
    if settings.tuned:
        alpha = learner.best_alpha(task)
        task, whole = (replace(t, settings=replace(t.settings, alpha=alpha)) for t in (task, whole))

    # 2. Fit at each k, choose one, and calibrate it.
    first = PointFit.fitted(learner, task, source).with_floor_reconsidered()

    # 3. Debias for the estimation error of σ̃, and choose the penalty and the kind of inference.
    estimate, regime = _assessed(first, frame, corrects)
    outcome = Debiasing()
    if estimates_sigma and isinstance(learner, Linear):
        searched = len(task.settings.grid) > 1
        outcome = debiasing.outcome(estimate, obstacle, regime.has_standard_errors, searched)
    outcome = replace(outcome, problem=_shrinkage_warning(estimate, frame))
    rule = DecisionRule.chosen(estimate.choice, learner, estimate.task, outcome)
    if task.settings.grid != settings.grid:
        path = Lazy(partial(_plug_in_profile, learner, whole, fitted_sigma))
        rule = rule.with_path(path, settings.grid)
    elif estimate.task.settings.grid != settings.grid:
        rule = rule.with_path(Lazy.known(Profile.of(first.choice)), settings.grid)

    # 4. Add any gate and guarantee, and the scale of scores that are not log-odds.
    if settings.gated:
        variables = np.array(frame.varying)
        inputs = GateInputs(frame.inputs, frame.validation_inputs, variables, frame.levels)
        rule = rule.with_gate(frame.sample, inputs, prior or 0)
    final_shifts = None
    if confidence is not None:
        rule, final_shifts = rule.with_guarantee(set_aside, confidence)
        regime = assessment.after_guarantee(regime)
    if settings.loss.scale_note and not rule.model.has_own_loss:
        loss = settings.loss.scaled(_scale(estimate, rule))
        rule = replace(rule, settings=replace(rule.settings, loss=loss))

    # 5. Assemble the fit. Its standard errors are computed on first use.
    covariance, notes = _covariance(setup, estimate, rule, regime, final_shifts)
    fitted = Fit(
        method=method,
        prior=prior,
        rho=_scalar(method.rho(observed)),
        encoder=frame.encoder,
        sample_sizes=frame.sample_sizes(),
        rule=rule,
        covariance=covariance,
        regime=regime,
        spec=spec,
        has_sigma=cancels or task.sigma is not None,
        fitted_sigma=fitted_sigma,
        frame=frame,
    )
    notes = (*fitted.sample_sizes.notes, *notes, *setup.notes(fitted))
    return replace(fitted, sample_sizes=replace(fitted.sample_sizes, notes=notes))


def _check_sandwich(setup: Setup, problem: Problem, uncorrected: str | None) -> None:
    """Refuse a sandwich covariance that is not valid for the fit, before fitting."""
    _, method, settings, _, confidence = problem
    if setup.shared.cov_type == "sandwich":
        guaranteed = confidence is not None
        if reason := sandwich.refusal(setup.learner, method, settings, guaranteed, uncorrected):
            raise ValueError(
                f"cov_type='sandwich' is not valid for this fit: {reason}. Leave cov_type out."
            )


def _task(setup: Setup, frame: ModelFrame, method: Method, settings: Settings) -> Task:
    layout = frame.encoder.layout
    training = setup.shared.training
    test = None if training is None or training.test is None else _test_rows(frame, training.test)
    row_shape = None if layout is None else layout.shape
    splitter = frame.splitter(linear=isinstance(setup.learner, Linear))
    return Task(
        frame.sample, method, settings, splitter, row_shape=row_shape, test=test, prior=setup.prior
    )


def _test_rows(frame: ModelFrame, test: Any) -> TestRows:
    rows = frame.encoder.read_sample(test, "test", {})
    truth = frame.encoder.truth(rows.table)[rows.used]
    labelled = ~np.isnan(truth)
    if not labelled.any():
        raise ValueError("test has no complete rows. Supply some, or leave it out.")
    matrix = frame.encoder.matrix(rows.inputs[labelled], rows.row_index[labelled])
    return TestRows(matrix.x, truth[labelled] == 1)


def _covariance(
    setup: Setup,
    estimate: PointFit,
    rule: DecisionRule,
    regime: Regime,
    final_shifts: Callable[[Array], Array] | None,
) -> tuple[Covariance, tuple[Note, ...]]:
    """Return the covariance of the coefficients, and a note if it is not the one asked for."""
    if not isinstance(rule.model, LinearModel):
        return Covariance(), ()
    coef = rule.model.coef
    if regime.kind is RegimeKind.FIRTH:
        assert regime.profile is not None
        matrices = Lazy(partial(assessment.firth_covariances, estimate, regime.profile))
        return Information(coef, matrices), ()
    bootstrap = _bootstrap(setup, estimate, final_shifts)
    if not regime.has_standard_errors:
        return Withheld(coef, bootstrap), ()
    strata = estimate.task.sample.strata
    df = np.inf if strata is None else strata.df
    if df + 1 < TOO_FEW and bootstrap.wanted:
        text = (
            f"No standard errors: the design has too few degrees of freedom ({df}, the number of "
            "clusters minus the number of strata). Merge similar strata, or collect more clusters."
        )
        return Withheld(coef, bootstrap), (Note.caution("too-few-df", text),)
    if setup.shared.cov_type != "sandwich":
        return bootstrap, ()
    if not estimate.converged:
        which = "that did not converge"
    elif isinstance(estimate.source, SigmaFromRatio) and not rule.debiasing.corrected:
        which = "without debiasing for sigma"
    else:
        return sandwich.Sandwich.of(estimate, coef), ()
    text = (
        f"cov_type='sandwich' is not valid for a fit {which}, so the standard errors are from the "
        "bootstrap. The notes of summary() give the cause."
    )
    return bootstrap, (Note.warning("sandwich-replaced", text),)


def _bootstrap(
    setup: Setup, estimate: PointFit, final_shifts: Callable[[Array], Array] | None
) -> Bootstrap:
    """Return the bootstrap of a linear fit, not yet run, with any variance inflation."""
    shared = setup.shared
    task = estimate.task
    variance_inflation = None
    sample = task.sample
    is_labelled = all(role.labelled for role in task.method.roles)
    is_uneven = (
        task.method.stratified or sample.clusters is not None or sample.sampling_weights is not None
    )
    if is_labelled and is_uneven and estimate.k in task.solved:
        variance_inflation = partial(sandwich.variance_inflation, task, task.solved[estimate.k])
    assert isinstance(estimate.learner, Linear)
    procedure = Procedure(
        learner=estimate.learner,
        task=task,
        source=estimate.source,
        path=estimate.path,
        k=estimate.k,
        reachable=reachable_grid(estimate.choice, task.settings, task.sample),
        final_shifts=final_shifts,
        n_jobs=shared.n_jobs,
        variance_inflation=variance_inflation,
    )
    return Bootstrap(int(shared.n_boot), shared.bootstrap, procedure)


def _scale(estimate: PointFit, rule: DecisionRule) -> Scale:
    """Fit the scores' scale by the PU likelihood, or by the method's logistic risk."""
    task = estimate.task
    sample = task.sample
    method = task.method
    if isinstance(method, PositiveUnlabeled):
        method = PU(method.prior, single=method.single)
    counts = sample.counts()
    loss = method.loss(counts, LOSSES["logistic"])[0]
    w_pos, w_neg = (w[0] for w in method.weights(counts, task.sigma, rule.k))
    rows = estimate.learner.calibration_rows(task)
    size = sum(sample.effective_sizes)
    scores = rule.model(Matrix(sample.x, sample.offset)[rows])
    return fit_scale(
        scores, loss, size * w_pos[rows], size * w_neg[rows], sample.freq_weights[rows]
    )


def _default_source(learner: Learner, task: Task) -> SigmaSource:
    """Return the method's first stage as the source of σ, if it has one, and otherwise no σ."""
    stage = task.method.first_stage
    if stage is None:
        return SigmaSource()
    return FirstStage(learner, replace(task, method=stage, test=None))


def _fitted_sigma(sigma: Lazy[Sigma], observed: ReplicateWeights) -> FittedSigma:
    source, origin, bandwidth = sigma()
    return FittedSigma(source(observed), origin, bandwidth)


def _plug_in_profile(learner: Learner, task: Task, sigma: Lazy[FittedSigma]) -> Profile:
    """Return the plug-in fits' results over the whole grid of k."""
    return Profile.of(choose(learner.path(replace(task, sigma=sigma().values)), task.settings))


def _set_aside(frame: ModelFrame) -> tuple[ModelFrame, ValidationPositives]:
    """Take the validation positives out of the frame, having checked that they are independent."""
    positives = frame.sample.validation
    inputs = frame.validation_inputs
    assert positives is not None
    assert inputs is not None
    if positives.clusters is not None and positives.clusters.max() + 1 < positives.sizes[0]:
        raise ValueError(
            "confidence= needs independent validation positives, but some are in the same cluster. "
            "Keep one from each cluster."
        )
    if positives.sampling_weights is not None and np.ptp(positives.sampling_weights) > 0:
        raise ValueError(
            "confidence= needs validation positives that were drawn with equal chances, and these "
            "have unequal sampling weights. Leave out confidence, or give a random sample."
        )
    if mostly_duplicates(inputs, frame.inputs[frame.sample.positive]):
        raise ValueError(
            "Most validation rows are also in data, but confidence= needs positives that were not "
            "fitted. Take them out of data."
        )
    rest = replace(frame, sample=replace(frame.sample, validation=None), validation_inputs=None)
    return rest, ValidationPositives(positives, as_numbers(inputs))


def _scalar(values: Array | None) -> float | None:
    return None if values is None else values.item()


def _assessed(first: PointFit, frame: ModelFrame, corrects: bool) -> tuple[PointFit, Regime]:
    """Return the fit to report and its regime. `corrects` asks for the correction for σ̃."""
    task = first.task
    settings = task.settings
    if not isinstance(first.learner, Linear):
        return first, Regime()

    def final() -> PointFit:
        if not corrects or task.sigma is None:
            return first
        return debiasing.corrected(first, frame.inputs, frame.varying, frame.levels)

    if settings.alpha is not None or settings.l1_ratio:
        return assessment.with_given_penalty(first, final())
    sparse = sparse_levels(frame)
    if isinstance(first.learner, Kernel):
        return first, replace(assessment.of_kernel(first, sparse.rows), causes=sparse.names)
    scaling = frame.encoder.features.scaling
    terms = frame.encoder.model_spec.term_columns(scaling.kept)
    columns = assessment.FormulaLayout(scaling.combinations, list(terms.values()), sparse.rows)
    is_logistic = (corrects or isinstance(task.method, PN)) and settings.loss.name == "logistic"
    estimate, regime = assessment.settle(first, final, columns, is_logistic)
    is_separated = regime.kind is RegimeKind.SEPARATED
    return estimate, replace(regime, causes=causes(frame) if is_separated else sparse.names)


def _shrinkage_warning(estimate: PointFit, frame: ModelFrame) -> str | None:
    """Return a warning if outliers make the default ridge penalty shrink away a column's effect."""
    settings = estimate.task.settings
    if settings.alpha is not None or type(estimate.learner) is not Linear:
        return None
    names = frame.encoder.names
    held = range(len(names)) if settings.ridge_columns is None else settings.ridge_columns
    swamped = [names[j] for j in swamped_columns(frame.sample.x) if j in held]
    if not swamped:
        return None
    return (
        f"A few extreme values in {options.quoted_list(swamped)} dwarf the rest, so the default "
        "ridge penalty shrinks that effect to almost 0. Look for a code for missing values, or "
        "take logarithms."
    )
