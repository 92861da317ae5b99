"""The arguments that every fitting function takes, and the steps that they all go through."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from .._core import options
from .._core.limits import check_width
from .._core.losses import LOSSES
from .._core.progress import watched
from .._core.solvers import SOLVERS
from .._display.notes import problems
from .._formula.frame import ModelFrame
from .._formula.reading import model_frame
from .._formula.rewriting import caller_names
from .._inputs.arrays import as_array
from .._inputs.columns import as_frame, is_table
from .._learners.heldout import HeldOut
from .._learners.linear import Estimator
from .._learners.settings import Settings
from .._learners.training import Training
from .._methods.base import Method
from .._results.call import Call
from .._results.fit import Fit, LinearFit
from .._results.replicates import SCHEMES, Replicates
from .._rule.gate import learn_gate
from .deep import fit_network
from .results import Results


@dataclass(frozen=True)
class Shared:
    function: Callable[..., Results]
    arguments: dict[str, Any]
    formula: Any
    data: Any
    model: Any
    loss: str
    alpha: float | str | None
    l1_ratio: float
    solver: str | None
    weights: Any
    groups: Any
    offset: Any
    n_boot: int
    bootstrap: str
    rng: Any
    n_jobs: int | None
    training: Training | None
    device: Any
    progress: bool | None
    positive: Any = None

    @classmethod
    def of(cls, function: Callable[..., Results], arguments: Mapping[str, Any]) -> Shared:
        """Pick them out of all of a function's arguments, and check the choice of model."""
        own = {f.name: arguments[f.name] for f in fields(cls) if f.name in arguments}
        shared = cls(function, dict(arguments), **own)
        if isinstance(shared.model, str):
            options.choice("model", shared.model, ("linear", "rbf", "mlp"))
        elif not any(kind.__name__ == "Module" for kind in type(shared.model).__mro__):
            raise TypeError(
                f"model must be 'linear', 'rbf', 'mlp' or a torch module, not {shared.model!r}."
            )
        elif not list(shared.model.parameters()):
            raise ValueError("The module has no parameters to train. Give it a linear layer.")
        options.choice("bootstrap", shared.bootstrap, SCHEMES)
        options.jobs(shared.n_jobs)
        if options.number("l1_ratio", shared.l1_ratio, 0, 1, "[]"):
            options.only_for("model='linear'", l1_ratio=shared.model != "linear")
            options.only_for("a ridge, since the lasso has its own", solver=shared.solver)
        if shared.network:
            options.only_for("a model that has standard errors", groups=shared.groups)
        else:
            options.only_for("a network", training=shared.training, device=shared.device)
        return shared

    @property
    def network(self) -> bool:
        return self.model not in ("linear", "rbf")

    @property
    def tuned(self) -> bool:
        """Whether alpha is chosen by held-out risk."""
        return self.alpha == "cv" or (self.alpha is None and self.l1_ratio > 0)

    def settings(self, **tuning: Any) -> Settings:
        """Check the options of the fit, and return them with the method's own `tuning`."""
        loss = LOSSES[options.choice("loss", self.loss, LOSSES)]
        solvers = ("adam", "sgd") if self.network else SOLVERS
        what = "solver for a network" if self.network else "solver"
        solver = options.choice(what, self.solver or solvers[0], solvers)
        if solver == "newton" and loss.no_newton:
            raise ValueError(
                f"solver='newton' cannot fit the {loss.name} loss: {loss.no_newton}. "
                "Use solver='lbfgs' or 'sgd'."
            )
        options.replicates(self.n_boot)
        alpha = None
        if self.alpha not in (None, "cv"):
            ends = "()" if self.l1_ratio or self.model == "rbf" else "[)"
            alpha = options.number("alpha (if not 'cv')", self.alpha, 0, np.inf, ends)
        solver, lasso = "newton" if self.l1_ratio else solver, float(self.l1_ratio)
        return Settings(loss, solver, alpha, options.seed(self.rng), l1_ratio=lasso, **tuning)

    def frame(self, **extras: Any) -> ModelFrame:
        """Read the data, with whatever `extras` the method has."""
        if self.model == "linear":
            prepare = "lasso" if self.l1_ratio else "unpenalised" if self.alpha == 0 else "ridge"
        elif isinstance(self.model, str):
            prepare = "rbf" if self.model == "rbf" else "standardised"
        else:
            prepare = "raw"
        return model_frame(
            self.formula,
            self.data,
            caller_names(),
            positive=self.positive,
            prepare=prepare,
            weights=self.weights,
            groups=self.groups,
            offset=self.offset,
            **extras,
        )

    def fit(self, frame: ModelFrame, method: Method, settings: Settings, **origins: str) -> Results:
        """Fit, and warn of any problem. `origins` say where assumed values came from."""
        return self.finish(self.estimate(frame, method, settings, None, **origins), stacklevel=5)

    def estimate(
        self, frame: ModelFrame, method: Method, settings: Settings, bandwidth: Any, **origins: str
    ) -> Fit:
        """Fit the model, and any novelty gate."""
        if self.tuned:
            origins["alpha"] = "chosen by held-out risk"
        if settings.gated:
            check_width(int(np.maximum(frame.levels, 1).sum()), dense=True)
        details = {"origins": origins, "bandwidth": bandwidth, "call": self._call(frame, settings)}
        train = fit_network if self.network else _fit_linear
        fit, held = train(self, frame, method, settings, **details)
        if not settings.gated:
            return fit
        assert held is not None
        rows = frame.sample, (frame.coded, frame.validation_coded), np.array(frame.live)
        return replace(
            fit, gate=learn_gate(*rows, frame.levels, held, fit.prior or 0, settings.phi)
        )

    def finish(self, fit: Fit, stacklevel: int = 4) -> Results:
        """Warn of any problem."""
        for problem in problems(fit):
            warnings.warn(problem, options.FitWarning, stacklevel=stacklevel)
        return Results(fit)

    def _call(self, frame: ModelFrame, settings: Settings) -> Call:
        """Copy the arguments, so that later changes to the originals do not reach a refit."""
        arguments = {
            k: _copied(v) for k, v in self.arguments.items() if k not in ("formula", "data")
        }
        if not isinstance(self.rng, int):
            arguments["rng"] = settings.seed
        text = str(self.formula) if frame.layout is None else ""
        return Call(self.function, text, frame.design.terms, frame.given, frame.layout, arguments)


def _fit_linear(
    shared: Shared, frame: ModelFrame, method: Method, settings: Settings, **details: Any
) -> tuple[Fit, HeldOut | None]:
    sample = frame.sample
    if settings.calibrate and not sample.intercept:
        raise ValueError(
            "Calibration moves the intercept, but the formula has none. Keep the intercept, or "
            "pass calibrate=False."
        )
    estimator = Estimator(sample, method, settings)
    sigma = estimator.sigma(sample.counts())
    if shared.tuned:
        settings = replace(settings, alpha=estimator.best_alpha(sigma))
    estimate, choice, held = Estimator(sample, method, settings).fit(
        sigma, lambda grid: watched(grid, len(grid), "Fits", shared.progress)
    )
    return LinearFit(
        frame=frame,
        method=method,
        settings=settings,
        sigma=sigma,
        choice=choice,
        estimate=estimate,
        replicates=Replicates(int(shared.n_boot), shared.bootstrap, shared.n_jobs, shared.progress),
        **details,
    ), held


def _copied(value: Any) -> Any:
    if is_table(value):
        return as_frame(value)
    if hasattr(value, "__array__") and not isinstance(value, pd.Series | np.generic):
        return np.array(as_array(value))
    return copy.copy(value) if isinstance(value, list | dict | pd.Series) else value
