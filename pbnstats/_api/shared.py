"""The arguments that every fitting function takes, and the steps that they all go through."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from .._arrays.losses import LOSSES
from .._arrays.solvers import SOLVERS
from .._methods.base import Method
from .._procedures.fitting import Estimator
from .._procedures.settings import Settings
from .._results.fit import Fit, LinearFit
from .._results.notes import problems
from .._results.results import Results
from .._tables import options
from .._tables.formula import caller_names
from .._tables.frame import ModelFrame, model_frame
from .deep import Training, fit_network


@dataclass(frozen=True)
class Shared:
    formula: Any
    data: Any
    model: Any
    loss: str
    alpha: float | str | None
    solver: str | None
    weights: Any
    groups: Any
    n_boot: int
    rng: Any
    training: Training | None
    device: Any
    progress: bool | None
    positive: Any = None

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Shared:
        """Pick them out of all of a function's arguments, and check the choice of model."""
        shared = cls(**{f.name: arguments[f.name] for f in fields(cls) if f.name in arguments})
        if isinstance(shared.model, str):
            options.choice("model", shared.model, ("linear", "mlp"))
        elif not any(kind.__name__ == "Module" for kind in type(shared.model).__mro__):
            raise TypeError(
                f"model must be 'linear', 'mlp' or a torch module, not {shared.model!r}."
            )
        elif not list(shared.model.parameters()):
            raise ValueError("The module has no parameters to train. Give it a linear layer.")
        if shared.linear:
            options.only_for("a network", training=shared.training, device=shared.device)
        else:
            options.only_for("a linear model, which has standard errors", groups=shared.groups)
        return shared

    @property
    def linear(self) -> bool:
        return self.model == "linear"

    def settings(self, **tuning: Any) -> Settings:
        """Check the options of the fit, and return them with the method's own `tuning`."""
        loss = LOSSES[options.choice("loss", self.loss, LOSSES)]
        solvers = SOLVERS if self.linear else ("adam", "sgd")
        what = "solver" if self.linear else "solver for a network"
        solver = options.choice(what, self.solver or solvers[0], solvers)
        if solver == "newton" and loss.no_newton:
            raise ValueError(
                f"solver='newton' cannot fit the {loss.name} loss: {loss.no_newton}. "
                "Use solver='lbfgs' or 'sgd'."
            )
        options.replicates(self.n_boot)
        alpha = None
        if self.alpha not in (None, "cv"):
            alpha = options.number("alpha (if not 'cv')", self.alpha, 0, np.inf, "[)")
        return Settings(loss, solver, alpha, options.seed(self.rng), **tuning)

    def frame(self, **extras: Any) -> ModelFrame:
        """Read the data, with whatever `extras` the method has."""
        if self.linear:
            prepare = "unpenalised" if self.alpha == 0 else "penalised"
        else:
            prepare = "standardised" if isinstance(self.model, str) else "raw"
        return model_frame(
            self.formula,
            self.data,
            caller_names(),
            positive=self.positive,
            prepare=prepare,
            weights=self.weights,
            groups=self.groups,
            **extras,
        )

    def fit(
        self,
        frame: ModelFrame,
        method: Method,
        settings: Settings,
        bandwidth: Any = None,
        **origins: str,
    ) -> Results:
        """Fit, and warn of any problem. `origins` say where assumed values came from."""
        if self.alpha == "cv":
            origins["alpha"] = "chosen by held-out risk"
        fit: Fit
        if self.linear:
            fit = self._fit_linear(frame, method, settings, origins=origins, bandwidth=bandwidth)
        else:
            fit = fit_network(self, frame, method, settings, origins=origins, bandwidth=bandwidth)
        for problem in problems(fit):
            warnings.warn(problem, options.FitWarning, stacklevel=4)
        return Results(fit)

    def _fit_linear(
        self, frame: ModelFrame, method: Method, settings: Settings, **details: Any
    ) -> LinearFit:
        sample = frame.sample
        if settings.calibrate and not sample.intercept:
            raise ValueError(
                "Calibration moves the intercept, but the formula has none. Keep the intercept, or "
                "pass calibrate=False."
            )
        counts, estimator = sample.counts(), Estimator(sample, method, settings)
        sigma = estimator.sigma(counts)
        if self.alpha == "cv":
            settings = replace(settings, alpha=estimator.best_alpha(counts, sigma))
        estimate = Estimator(sample, method, settings, measure=method.knob == "k")(counts, sigma)
        return LinearFit(
            frame=frame,
            method=method,
            settings=settings,
            sigma=sigma,
            choice=estimate.choice,
            estimate=estimate,
            n_boot=int(self.n_boot),
            **details,
        )
