"""The steps that every fitting function goes through. docs/development.md walks through them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial, wraps
from typing import Any, ParamSpec

import numpy as np

from .._decision.gate import GateInputs
from .._decision.guarantee import SetAside
from .._decision.rule import DecisionRule, Profile
from .._decision.selection import choose, within_reach
from .._diagnostics.fit_notes import problems
from .._diagnostics.note import (
    warn_of,
)
from .._formula.names import caller_names
from .._formula.rewriting import BoundText
from .._frame.copies import private
from .._frame.model_frame import ModelFrame, mostly_among
from .._frame.reading import model_frame
from .._frame.sample import Array, Counts
from .._inference import assessment, debiasing, sandwich
from .._inference import debiasing as correction
from .._inference.bootstrap import SCHEMES, Bootstrap, Procedure
from .._inference.covariance import Covariance, Information, Withheld
from .._inference.debiasing import Debiasing
from .._inference.estimate import Estimate
from .._inference.regime import Kind, Regime
from .._inference.separation import causes, sparse_levels
from .._learners.base import LEARNERS, FirstStage, Learner, Task, TestRows
from .._learners.scaling import swamped_columns
from .._learners.settings import Settings, Training
from .._methods.base import METHODS, Method, Registered
from .._methods.pbn import PbN
from .._methods.pn import PN
from .._model_selection.duplicates import Kin
from .._model_selection.fingerprints import as_numbers
from .._nuisance.density_ratio import SigmaFromRatio, SigmaSource
from .._nuisance.sigma import Sigma
from .._optimize.losses import LOSSES
from .._utils import options
from .._utils.limits import check_gate_width, out_of_memory
from .._utils.memo import Lazy
from .fit import Fit, FittedSigma
from .results import Results
from .spec import Call

_P = ParamSpec("_P")
#: The arguments that only some learners take, and how an error message names those learners.
_ONLY_FOR = {
    "l1_ratio": "model='linear'",
    "groups": "a model that has standard errors",
    "training": "a network",
    "device": "a network",
}


def fits(method: type[Method]) -> Callable[[Callable[_P, Results]], Callable[_P, Results]]:
    """Register a method, with the decorated function as the one that fits it."""

    def register(function: Callable[_P, Results]) -> Callable[_P, Results]:
        @options.spell_checked
        @wraps(function)
        def fit(*args: _P.args, **kwargs: _P.kwargs) -> Results:
            try:
                return function(*args, **kwargs)
            except MemoryError as error:
                raise out_of_memory(error) from None

        METHODS[method.name] = Registered(method, fit)
        return fit

    return register


@dataclass(frozen=True)
class SharedArguments:
    """The arguments that mean the same in every fitting function. `pbn` documents them."""

    positive: Any = None
    model: Any = "linear"
    loss: str | None = "logistic"
    alpha: float | str | None = None
    l1_ratio: float = 0.0
    solver: str | None = None
    debias: bool = True
    weights: Any = None
    sampling_weights: Any = None
    groups: Any = None
    offset: Any = None
    cov_type: str = "bootstrap"
    n_boot: int = 200
    bootstrap: str = "auto"
    rng: Any = 0
    n_jobs: int | None = None
    training: Training | None = None
    device: Any = None
    progress: bool | None = None


class Pipeline:
    """One call of a fitting function, which asks for `settings`, then `read`, then `fit`."""

    def __init__(self, method: type[Method], arguments: Mapping[str, Any]) -> None:
        """`arguments` has all of the function's, by name, as its ``locals()`` does."""
        self._method = method
        self._formula = arguments["formula"]
        self._data = arguments["data"]
        # The data is copied as it is read. A generator is drawn from, and only the seed is kept.
        self._arguments = {
            name: arguments[name] if name == "rng" else _private(arguments[name])
            for name in METHODS[method.name].options
        }
        names = {field.name for field in fields(SharedArguments)} & set(self._arguments)
        self._shared = SharedArguments(**{name: self._arguments[name] for name in names})
        self.learner = _learner(self._shared)
        self.learner.check_method(method)
        _refuse_unused(self._shared, self.learner)

    def settings(self, default_loss: str | None = None, **own: Any) -> Settings:
        """Check the shared options, and return them with the method's `own`."""
        shared = self._shared
        learner = self.learner
        options.choice("cov_type", shared.cov_type, ("bootstrap", "sandwich"))
        options.choice("bootstrap", shared.bootstrap, SCHEMES)
        options.flag("debias", shared.debias)
        options.jobs(shared.n_jobs)
        options.replicates(shared.n_boot)
        asked = default_loss if shared.loss is None else shared.loss
        loss = LOSSES[options.choice("loss", asked, LOSSES)]
        lasso = float(shared.l1_ratio)
        if lasso:
            options.only_for("a ridge, since the lasso has its own", solver=shared.solver)
        solver = shared.solver or learner.solvers[0]
        options.choice(learner.solver_noun, solver, learner.solvers)
        options.check_solver(solver, loss)
        alpha = learner.default_alpha
        if shared.alpha not in (None, "cv"):
            ends = "()" if lasso or learner.needs_penalty else "[)"
            alpha = options.number("alpha (if not 'cv')", shared.alpha, 0, np.inf, ends)
        return Settings(
            loss=loss,
            solver="newton" if lasso else solver,
            alpha=alpha,
            seed=options.seed(shared.rng),
            l1_ratio=lasso,
            tuned=shared.alpha == "cv" or (shared.alpha is None and lasso > 0),
            **own,
        )

    def read(self, settings: Settings, **own: Any) -> ModelFrame:
        """Read the data, with the method's `own` arguments to `model_frame`."""
        return model_frame(
            self._formula,
            self._data,
            caller_names(),
            partial(self.learner.prepare, settings=settings),
            dense=self.learner.needs_hessian(settings),
            intake=self.learner.intake,
            positive=self._shared.positive,
            weights=self._shared.weights,
            sampling_weights=self._shared.sampling_weights,
            groups=self._shared.groups,
            offset=self._shared.offset,
            **own,
        )

    def fit(
        self,
        frame: ModelFrame,
        method: Method,
        settings: Settings,
        sigma: Lazy[Sigma] | None = None,
        confidence: float | None = None,
    ) -> Results:
        """Fit, and warn of any problem. With a `confidence`, guarantee φ."""
        learner = self.learner
        estimates_sigma = isinstance(method, PbN) and frame.given_sigma is None
        obstacle = correction.obstacle(learner, settings, self._shared.debias)
        corrects = estimates_sigma and obstacle is None
        if self._shared.cov_type == "sandwich":
            uncorrected = obstacle if estimates_sigma else None
            self._check_sandwich(method, settings, confidence is not None, uncorrected)
        if confidence is not None:
            frame, set_aside = _set_aside(frame)
        if settings.gated:
            check_gate_width(int(np.maximum(frame.levels, 1).sum()))
        observed = frame.sample.counts()
        prior = _scalar(method.pi(observed))

        # 1. Find σ, unless it cancels, and any penalty that is to be chosen.
        whole = self._task(frame, method, settings)
        sigma = sigma or Lazy.known(Sigma(_default_source(learner, whole)))
        fitted_sigma = Lazy(partial(_fitted_sigma, sigma, observed))
        if sigma.is_known:  # the user's own choice, whose faults are reported at once
            fitted_sigma()
        task = whole
        if settings.keeps_k_at_one and (settings.calibrate or settings.gated):
            task = replace(task, settings=replace(settings, grid=(1.0,)))
        cancels = corrects and task.settings.grid == (1.0,)
        if cancels:
            assert isinstance(method, PbN)
            task, source = replace(task, method=method.corrected()), SigmaSource()
        else:
            task, source = replace(task, sigma=fitted_sigma().values), sigma().source
        if settings.tuned:
            alpha = learner.best_alpha(task)
            task, whole = (
                replace(t, settings=replace(t.settings, alpha=alpha)) for t in (task, whole)
            )

        # 2. Fit at each k, choose one, and calibrate it.
        first = Estimate.fitted(learner, task, source).with_floor_reconsidered()

        # 3. Correct for the error of σ̃, and settle the penalty and the kind of inference.
        estimate, regime = settled(first, frame, corrects)
        debiasing = Debiasing()
        if estimates_sigma and learner.refits:
            searched = len(task.settings.grid) > 1
            debiasing = correction.outcome(estimate, obstacle, regime.has_errors, searched)
        debiasing = replace(debiasing, problem=flattening_problem(estimate, frame))
        rule = DecisionRule.chosen(estimate.choice, learner, estimate.task, debiasing)
        if task.settings.grid != settings.grid:
            path = Lazy(partial(_plug_in_profile, learner, whole, fitted_sigma))
            rule = rule.with_path(path, settings.grid)
        elif estimate.task.settings.grid != settings.grid:
            rule = rule.with_path(Lazy.known(Profile.of(first.choice)), settings.grid)

        # 4. Add any gate and guarantee.
        if settings.gated:
            variables = np.array(frame.varying)
            inputs = GateInputs(frame.inputs, frame.validation_inputs, variables, frame.levels)
            rule = rule.with_gate(frame.sample, inputs, prior or 0)
        final_shifts = None
        if confidence is not None:
            rule, final_shifts = rule.with_guarantee(set_aside, confidence)
            regime = assessment.after_guarantee(regime)

        # 5. Keep it all, with the way to standard errors, which waits until one is asked for.
        fit = Fit(
            method=method,
            prior=prior,
            rho=_scalar(method.rho(observed)),
            encoder=frame.encoder,
            tally=frame.tally(),
            rule=rule,
            covariance=self._covariance(estimate, rule, regime, final_shifts),
            regime=regime,
            call=self._call(frame, settings),
            has_sigma=cancels or task.sigma is not None,
            fitted_sigma=fitted_sigma,
            frame=frame,
        )
        warn_of(problems(fit))
        return Results(fit)

    def _task(self, frame: ModelFrame, method: Method, settings: Settings) -> Task:
        layout = frame.encoder.layout
        training = self._shared.training
        test = None if training is None or training.test is None else _test(frame, training.test)
        row_shape = None if layout is None else layout.shape
        kin = None
        if self.learner.refits and frame.varying:
            kin = Kin.for_linear_score(frame.sample, frame.inputs, frame.varying, frame.levels)
        elif self.learner.cross_fits:
            kin = frame.kin()
        return Task(frame.sample, method, settings, row_shape=row_shape, test=test, kin=kin)

    def _check_sandwich(
        self, method: Method, settings: Settings, guaranteed: bool, uncorrected: str | None
    ) -> None:
        reason = sandwich.refusal(self.learner, method, settings, guaranteed, uncorrected)
        if reason is not None:
            raise ValueError(
                f"cov_type='sandwich' is not valid for this fit: {reason}. Leave cov_type out."
            )

    def _covariance(
        self,
        estimate: Estimate,
        rule: DecisionRule,
        regime: Regime,
        final_shifts: Callable[[Array], Array] | None,
    ) -> Covariance:
        shared = self._shared
        coef = rule.scorer.coefficients
        if not self.learner.refits or coef is None:
            return Covariance()
        if regime.kind is Kind.FIRTH:
            assert regime.profile is not None
            return Information(
                coef, Lazy(partial(assessment.firth_covariances, estimate, regime.profile))
            )
        if not regime.has_errors:
            return Withheld(coef, self._bootstrap(estimate, final_shifts))
        replaced = None
        if shared.cov_type == "sandwich":
            if not estimate.converged:
                replaced = "that did not converge"
            elif isinstance(estimate.source, SigmaFromRatio) and not rule.debiasing.corrected:
                replaced = "without the bias correction"
            else:
                return sandwich.Sandwich.of(estimate, coef)
        if replaced is not None:
            options.warn(
                f"The sandwich is not valid for a fit {replaced}, so the standard errors are the "
                "bootstrap's. The notes of summary() give the cause."
            )
        return self._bootstrap(estimate, final_shifts)

    def _bootstrap(
        self, estimate: Estimate, final_shifts: Callable[[Array], Array] | None
    ) -> Bootstrap:
        shared = self._shared
        task = estimate.task
        widening = None
        sample = task.sample
        is_labelled = all(group.labelled for group in task.method.groups)
        is_uneven = (
            task.method.stratified or sample.clusters is not None or sample.importance is not None
        )
        if is_labelled and is_uneven and estimate.k in task.solved:
            widening = partial(sandwich.widening, task, task.solved[estimate.k])
        procedure = Procedure(
            learner=estimate.learner,
            task=task,
            source=estimate.source,
            path=estimate.path,
            k=estimate.k,
            reachable=within_reach(estimate.choice, task.settings, task.sample),
            final_shifts=final_shifts,
            n_jobs=shared.n_jobs,
            widening=widening,
        )
        return Bootstrap(int(shared.n_boot), shared.bootstrap, procedure)

    def _call(self, frame: ModelFrame, settings: Settings) -> Call:
        arguments = dict(self._arguments)
        if not isinstance(self._shared.rng, int):
            arguments["rng"] = settings.seed
        encoder = frame.encoder
        rewritten = self._formula.rewritten if isinstance(self._formula, BoundText) else None
        formula = rewritten or (str(self._formula) if encoder.layout is None else "")
        return Call(self._method.name, formula, encoder.terms, encoder.layout, arguments)


def _private(value: Any) -> Any:
    if isinstance(value, Training):
        return replace(value, hidden=private(value.hidden), test=private(value.test))
    return private(value)


def _learner(shared: SharedArguments) -> Learner:
    """Return the learner that ``model=`` asks for, having checked that it takes what was given."""
    kind = kind_of_learner(shared.model)
    lasso = options.number("l1_ratio", shared.l1_ratio, 0, 1, "[]") > 0
    for name, use in _ONLY_FOR.items():
        if name not in kind.takes:
            options.only_for(use, **{name: lasso if name == "l1_ratio" else getattr(shared, name)})
    if shared.training and not isinstance(shared.training, Training):
        raise TypeError("training must be a pb.Training, such as pb.Training(epochs=50).")
    return kind(shared.model, shared.training, shared.device, shared.progress, shared.n_jobs)


def _refuse_unused(shared: SharedArguments, learner: Learner) -> None:
    for field in fields(SharedArguments):
        if field.name in learner.refuses and getattr(shared, field.name) != field.default:
            raise ValueError(
                f"{field.name} has no effect on {learner.object_wanted or repr(learner.name)}, "
                "which is fitted by its own rules and has no bootstrap. Leave it out."
            )


def kind_of_learner(model: Any) -> type[Learner]:
    """Return the kind that ``model=`` asks for."""
    names = [name for name, kind in LEARNERS.items() if kind.object_wanted is None]
    if isinstance(model, str):
        return LEARNERS[options.choice("model", model, names)]
    for kind in LEARNERS.values():
        if kind.accepts(model):
            return kind
    objects = [kind.object_wanted for kind in LEARNERS.values() if kind.object_wanted]
    *others, last = *map(repr, names), *objects
    raise TypeError(f"model must be {', '.join(others)} or {last}, not {model!r}.")


def _default_source(learner: Learner, task: Task) -> SigmaSource:
    """Return the method's first stage as the source of σ, if it has one, and otherwise no σ."""
    stage = task.method.first_stage
    if stage is None:
        return SigmaSource()
    return FirstStage(learner, replace(task, method=stage, test=None))


def _fitted_sigma(sigma: Lazy[Sigma], observed: Counts) -> FittedSigma:
    source, origin, bandwidth = sigma()
    return FittedSigma(source(observed), origin, bandwidth)


def _plug_in_profile(learner: Learner, task: Task, sigma: Lazy[FittedSigma]) -> Profile:
    return Profile.of(choose(learner.path(replace(task, sigma=sigma().values)), task.settings))


def _set_aside(frame: ModelFrame) -> tuple[ModelFrame, SetAside]:
    """Take the validation positives out of the frame, having checked that they are independent."""
    positives = frame.sample.validation
    inputs = frame.validation_inputs
    assert positives is not None
    assert inputs is not None
    if positives.clusters is not None and positives.clusters.max() + 1 < positives.sizes[0]:
        raise ValueError(
            "A guarantee needs independent validation positives. Keep one from each cluster."
        )
    if positives.importance is not None and np.ptp(positives.importance) > 0:
        raise ValueError(
            "A guarantee needs validation positives that were drawn with equal chances, and these "
            "have unequal sampling weights. Leave out confidence, or give a fair sample."
        )
    if mostly_among(inputs, frame.inputs[frame.sample.positive]):
        raise ValueError(
            "Most validation rows are also in data, which voids a guarantee. Take them out of data."
        )
    rest = replace(frame, sample=replace(frame.sample, validation=None), validation_inputs=None)
    return rest, SetAside(positives, as_numbers(inputs))


def _test(frame: ModelFrame, test: Any) -> TestRows:
    encoder = frame.encoder
    rows = encoder.as_rows(test, "test")
    truth = encoder.truth(rows)
    inputs = encoder.design.read(rows, "test")
    complete = ~np.isnan(truth) & ~np.isnan(inputs).any(axis=1)
    if not complete.any():
        raise ValueError("test has no complete rows. Supply some, or leave it out.")
    return TestRows(encoder.matrix(inputs[complete], rows.index[complete]).x, truth[complete] == 1)


def _scalar(values: Array | None) -> float | None:
    return None if values is None else values.item()


def settled(first: Estimate, frame: ModelFrame, corrects: bool) -> tuple[Estimate, Regime]:
    """Return the fit to report and its regime. `corrects` asks for the correction for σ̃."""
    task = first.task
    settings = task.settings
    if not first.learner.refits:
        return first, Regime()

    def final() -> Estimate:
        if not corrects or task.sigma is None:
            return first
        return debiasing.corrected(first, frame.inputs, frame.varying, frame.levels)

    if settings.alpha is not None or settings.l1_ratio:
        return assessment.with_given_penalty(first, final())
    sparse = sparse_levels(frame)
    if not first.learner.is_linear:
        return first, replace(assessment.of_kernel(first, sparse.rows), causes=sparse.names)
    scaling = frame.encoder.features.scaling
    terms = frame.encoder.design.term_columns(scaling.kept)
    columns = assessment.FormulaLayout(scaling.combinations, list(terms.values()), sparse.rows)
    is_logistic = (corrects or isinstance(task.method, PN)) and settings.loss.name == "logistic"
    estimate, regime = assessment.settle(first, final, columns, is_logistic)
    is_separated = regime.kind is Kind.SEPARATED
    return estimate, replace(regime, causes=causes(frame) if is_separated else sparse.names)


def flattening_problem(estimate: Estimate, frame: ModelFrame) -> str | None:
    """Return a warning if the default ridge is left on a column that it is sure to flatten."""
    settings = estimate.task.settings
    if settings.alpha is not None or not estimate.learner.is_linear:
        return None
    names = frame.encoder.names
    held = range(len(names)) if settings.ridged is None else settings.ridged
    swamped = [names[j] for j in swamped_columns(frame.sample.x) if j in held]
    if not swamped:
        return None
    return (
        f"A few extreme values in {options.listing(swamped)} dwarf the rest, so that the default "
        "ridge flattens that effect. Look for a code for missing values, or take logarithms."
    )
