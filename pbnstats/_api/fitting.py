"""The fitting functions for labelled rows: `pbn`, `pn` and `pconf`.

Each only records its arguments in a `FitSpec`, and the `Setup` above it checks them. The shared
arguments repeat in each signature, so that help() and scikit-learn can see them.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ParamSpec

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._diagnostics.fit_notes import problems
from .._diagnostics.note import warn_of
from .._formula.names import caller_names
from .._frame.model_frame import ModelFrame
from .._frame.reference import ReferenceSample
from .._learners.linear import Kernel, Linear
from .._learners.settings import DEFAULT_GRID, Training
from .._methods.margins import MarginsPbN
from .._methods.pbn import PbN
from .._methods.pconf import Pconf
from .._methods.pn import PN
from .._methods.ranges import Point, Range, Ranges, read_rho
from .._nuisance.density_ratio import GivenSigma
from .._nuisance.margins import MOST_SEEN, check_arguments, feasible_ranges, reweighted
from .._nuisance.sigma import Sigma, check_sigma_size, is_given, sigma_source
from .._utils import options
from .._utils.limits import MatrixSize, check_square
from .._utils.memo import Lazy
from . import pipeline
from .fit import Fit
from .results import Results
from .setup import Problem, Setup
from .spec import METHODS, FitSpec, Registered

_P = ParamSpec("_P")


def fits(setup: type[Setup]) -> Callable[[Callable[_P, Results]], Callable[_P, Results]]:
    """Register a method, with the decorated function as the one that users call."""

    def register(function: Callable[_P, Results]) -> Callable[_P, Results]:
        checked = options.spell_checked(function)
        METHODS[setup.method.name] = Registered(setup.method, setup, checked)
        return checked

    return register


def fit_call(method: str, arguments: Mapping[str, Any]) -> Results:
    """Fit, given all of a fitting function's `arguments` by name, and warn of any problem."""
    formula = arguments["formula"]
    spec = FitSpec.create(method, formula, arguments)
    fit = pipeline.fit(spec, pipeline.read(spec, formula, arguments["data"], caller_names()))
    warn_of(problems(fit))
    return Results(fit)


class PbNSetup(Setup):
    """Checks the arguments of `pbn`, and sets up σ̃ or the raking."""

    method = PbN

    def __init__(self, spec: FitSpec) -> None:
        super().__init__(spec)
        given = spec.arguments
        self.prior = _known_prior(given["prior"])
        prior = self.prior.value
        if given["rho"] is not None:
            self.rho = read_rho(given["rho"], self.prior, may_be_zero=True)
        self._method = PbN(prior, given_rho=self.rho and self.rho.value)
        calibrate = options.flag("calibrate", given["calibrate"])
        phi = _checked_phi(given["phi"])
        self._confidence = given["confidence"]
        if self._confidence is not None:
            self._confidence = _checked_confidence(
                self._confidence, phi, given["validation"], calibrate
            )
        gated = options.choice("unseen", given["unseen"], ("near", "anywhere")) == "anywhere"
        if given["margins"] is not None:
            check_arguments(given)
            self.settings = replace(self.settings, phi=phi, calibrate=phi is not None)
            return
        searched = isinstance(self.learner, Linear) or not calibrate
        self.settings = replace(
            self.settings,
            grid=options.grid("k", given["k"], DEFAULT_GRID if searched else (1.0,)),
            phi=phi,
            calibrate=calibrate,
            gated=gated,
            floor_scale=min(1.0, (1 - prior) / prior),
        )

    def row_arguments(self, data: Any) -> dict[str, Any]:
        given = self.arguments
        return (
            given if is_given(given["sigma"], given["bandwidth"], data) else given | {"sigma": None}
        )

    def check_size(self, size: MatrixSize) -> None:
        given = self.arguments
        if self.settings.gated:
            remedy = "Merge rare levels, leave out ID-like columns, or leave out unseen"
            check_square(size.input_columns, "the novelty gate of unseen=", remedy)
        super().check_size(size)
        if given["margins"] is None:
            on_kernel = isinstance(self.learner, Kernel)
            check_sigma_size(size, given["sigma"], given["bandwidth"], on_kernel)

    def problem(self, frame: ModelFrame) -> Problem:
        given, settings = self.arguments, self.settings
        if given["margins"] is not None:
            frame, raked = reweighted(self._method, frame, given, self.rho)
            return Problem(frame, raked, settings, None, self._confidence)
        if settings.gated:
            frame.require_variables("unseen='anywhere'", "Leave it out, or use pubn()")
        sigma = sigma_source(
            frame, self._method, given["sigma"], given["bandwidth"], settings, self.learner
        )
        return Problem(frame, self._method, settings, sigma, self._confidence)

    def ranges(self, fit: Fit, fit_at: Callable[[Point], Fit]) -> Ranges:
        assert self.prior is not None
        if isinstance(fit.method, MarginsPbN):
            return self._ranges_with_margins(fit, fit_at)
        ranges = Ranges.of(self.prior, self.rho)
        if self.rho is None or fit.uses_sigma or fit.rule.was_searched:
            return ranges
        # ρ has cancelled from the fit along with σ̃, so any one value will do.
        return replace(ranges, points=Ranges.of(self.prior, Range.point(self.rho.low)).points)

    def _ranges_with_margins(self, fit: Fit, fit_at: Callable[[Point], Fit]) -> Ranges:
        assert self.prior is not None
        assert isinstance(fit.method, MarginsPbN)
        if self.rho is not None:
            rho = self.rho._replace(value=fit.method.assumed_rho)
            return feasible_ranges(fit.method, self.prior, rho, lambda point: True)

        def has_intervals(point: Point) -> bool:
            return not fit.covariance.wanted or fit_at(point).regime.has_standard_errors

        unknown = Range(0.0, MOST_SEEN * (1 - self.prior.low), value=0.0)
        return feasible_ranges(fit.method, self.prior, unknown, has_intervals)


@fits(PbNSetup)
def pbn(
    formula: str | ArrayLike,
    data: pd.DataFrame | ArrayLike,
    *,
    prior: float | tuple[float, float],
    phi: float | None = None,
    rho: float | tuple[float, float] | None = None,
    margins: Mapping[Any, Any] | pd.Series | pd.DataFrame | ReferenceSample | None = None,
    k: float | Sequence[float] | None = None,
    calibrate: bool = True,
    validation: pd.DataFrame | ArrayLike | None = None,
    confidence: float | None = None,
    unseen: str = "near",
    sigma: Any = "auto",
    bandwidth: str | float | Sequence[float] | Mapping[str, float] = "normal_reference",
    positive: Any = None,
    model: Any = "linear",
    loss: str = "logistic",
    alpha: float | str | None = None,
    l1_ratio: float = 0.0,
    solver: str | None = None,
    debias: bool = True,
    weights: str | ArrayLike | None = None,
    sampling_weights: str | ArrayLike | None = None,
    groups: str | ArrayLike | None = None,
    strata: str | ArrayLike | None = None,
    offset: str | ArrayLike | None = None,
    cov_type: str = "bootstrap",
    n_boot: int = 200,
    bootstrap: str = "auto",
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
    training: Training | None = None,
    device: Any = None,
    progress: bool | None = None,
) -> Results:
    """Fit a classifier to positives and a biased sample of negatives.

    With no `phi`, k is 1 and the slopes are those of the regression weighted by the prior. Near
    separation, or with a sparse level, the fit is Firth's, with profile-likelihood intervals. Under
    complete separation it has no standard errors. ``calibrate=False`` gives Watanabe and Matsui's
    plug-in method, apart from its grid and its weights; with ``k=1`` it is naive PbN.

    Parameters
    ----------
    formula : str, array or tensor
        As in R: ``"label ~ x1 + log(x2) + factor(g)"``. The label has two values, or is a
        table of counts, ``cbind(cases, controls)``. In place of a formula and a frame, give the
        inputs (a row per observation) and their labels. They may be sparse; or texts, for a
        `model` that reads them.
    data : DataFrame, array or tensor
        Rows with a missing value in a column that is used are dropped, and counted.
    prior : float or (low, high)
        π, the share of positives in the population to be classified (not in `data`). Given a range,
        the fit is at its midpoint, and every interval and p value holds over all of it.
    phi : float, optional
        φ, the false-negative rate to aim at. By default the out-of-sample rate at k = 1, but
        at least ``0.05 * min(1, (1 - π) / π)``. Too high a value costs less accuracy than too low.
    rho : float or (low, high), optional
        ρ, the share of the population that is negative and of the observed kind; from 0 to 1 - π.
        By default ``(1 - π) / 5``, but `Results.bounds` then takes the worst case, 0. With
        `margins` the default is a fit at 0, whose intervals hold up to ``0.75 * (1 - π)``.
    margins : dict, DataFrame or ReferenceSample, optional
        Known means and shares of the population, as from a census: ``{"age": 47.1, "sex": {"f":
        0.52, "m": 0.48}}``. They may be of columns outside the formula; for arrays, give names
        or positions. In place of σ̃ and k, the negatives are reweighted to meet them, and the
        coefficients estimate the population's log-odds if those variables account for which
        negatives are seen. The intercept is moved only if `phi` is given. Or give a sample of
        the population, as a frame or by `reference_sample`: each of its columns is then a margin,
        and its sampling noise enters the standard errors.
    k : float or sequence of float, optional
        The power of σ̃, or a grid to choose it from. By default 9 log-spaced values, 0.25 to 4;
        for a network that is calibrated, just 1. With no `phi`, k is 1 if the grid has it.
    calibrate : bool
        After choosing k, move the intercept so that the false-negative rate is φ.
    validation : DataFrame, optional
        Further positives, used only to measure the false-negative rate. Without them it is
        measured by leaving out each of the positives in `data`.
    confidence : float, optional
        Guarantee, with this probability, a false-negative rate of at most φ. The `validation`
        positives then set the threshold, by their order statistics, and nothing else.
    unseen : {"near", "anywhere"}
        Where the unseen negatives lie: towards the observed ones, or in any direction. With
        "anywhere" a row must also pass a novelty gate, and φ is the rate of the two together;
        by default three quarters of the rate at k = 1, plus 0.05 to 0.15.
    sigma : {"auto", "kde", "classifier"}, classifier, column name or array
        Each row's probability of being observed: from kernel densities; from a logistic
        regression, or any classifier with ``predict_proba``, out of sample; or known values.
        "auto" takes kernel densities up to 10 variables and 10,000 observations, or if a
        bandwidth is given. For rows that `model` is handed as they are, it is that model.
    bandwidth : {"normal_reference", "cv_ml", "cv_ls"}, float, sequence or dict
        The rule of thumb; likelihood or least-squares cross-validation; one value for all
        numeric variables, in standard deviations; or values by variable. A factor's value is
        the probability that the kernel moves to other levels.
    positive : optional
        The label's positive value. Not needed for 1/0, 1/-1, True/False, yes/no or
        positive/negative.
    model : {"linear", "rbf", "mlp"}, scikit-learn classifier or torch module
        "rbf" is a smooth, non-linear score from a Gaussian kernel on the formula's columns.
        A network has no coefficients or bootstrap. A module is copied, and given the inputs
        unscaled and without an intercept; it returns one score per row. A classifier or pipeline
        is cloned, and given the same with the method's weights; or else a sparse matrix, texts,
        or a table that it picks columns from, as they are.
    loss : {"logistic", "sigmoid", "squared", "squared_hinge", "double_hinge"}
        Only the logistic loss has log-odds as its scores. The others are scaled for probabilities.
    alpha : float or "cv", optional
        The ridge penalty, ``alpha / 2`` times the sum of squared standardised slopes. By
        default there is none, unless the data need Firth's penalty or a ridge of 1/n. 0 forbids
        any; "cv" chooses it by held-out risk. For a network it is the weight decay (0.005).
    l1_ratio : float
        The share of the penalty that is on absolute values: 1 is the lasso, and less the elastic
        net. `alpha` is then "cv" by default, and there are no intervals or p values.
    solver : {"lbfgs", "sgd", "newton", "adam"}, optional
        A linear model takes L-BFGS (the default), SGD or Newton's method, which reach the same
        optimum; the last does not take the sigmoid or double hinge. A network takes Adam (the
        default) or SGD.
    debias : bool
        Correct a calibrated linear fit for the estimation error of σ̃. False gives the plug-in fit,
        which takes σ̃ as exact.
    weights : column name or array, optional
        Frequency weights: how many observations each row stands for.
    sampling_weights : column name or array, optional
        Survey weights, or inverse propensities: any numbers in proportion to the inverse of each
        observation's chance of being in `data`. They change what is estimated, but add no
        observations, so a constant factor has no effect.
    groups : column name or array, optional
        Clusters, which the bootstrap resamples whole, the sandwich sums over, and a classifier's
        folds keep together.
    strata : column name or array, optional
        The strata of a survey design, within which the clusters, or else the observations, were
        drawn. Each needs at least two. Clusters are nested in strata, so their codes may repeat.
    offset : column name or array, optional
        Added to the score as it is, like ``offset(x)`` in the formula.
    cov_type : {"bootstrap", "sandwich"}
        The sandwich is a formula in place of refits, and so is much faster on many rows. It is
        refused, with the reason, for a fit that it does not suit.
    n_boot : int
        Bootstrap replicates, run when first needed; 0 for none. Firth's fit needs none.
    bootstrap : {"auto", "full", "one-step"}
        Whether each replicate is refitted, or takes one Newton step from the fit. "auto" takes
        one step above 20,000 observations. A fit for which that is not accurate is refitted.
    rng : int, Generator or None
        The seed of the bootstrap and of training. None draws a fresh one.
    n_jobs : int, optional
        Processes for the bootstrap; -1 for every core. By default one, or as set by
        ``joblib.parallel_config``. The result does not depend on it.
    training : Training, optional
        For a network: epochs, batch size, early stopping and the like.
    device : str, optional
        For a network: PyTorch's name for where to train. By default a CUDA device, if there is one.
    progress : bool, optional
        Whether long work shows a bar; by default, on a terminal or in a notebook.

    Returns
    -------
    Results

    Warns
    -----
    FitWarning
        If the fit did not converge, a group has fewer than 10 observations, or a few rows carry
        the weights that meet the margins.

    Examples
    --------
    >>> import pbnstats as pb
    >>> data = pb.datasets.make_situation(2, bias=3)
    >>> res = pb.pbn("label ~ x1 + x2", data.train, prior=0.5)
    >>> bool((res.predict(data.test, which="class") == data.test["label"]).mean() > 0.94)
    True
    """
    return fit_call("pbn", locals())


class PNSetup(Setup):
    """Checks the arguments of `pn`."""

    method = PN

    def __init__(self, spec: FitSpec) -> None:
        super().__init__(spec)
        prior = spec.arguments["prior"]
        self.prior = None if prior is None else _known_prior(prior)
        self._method = PN(self.prior and self.prior.value)
        self.balance = self._method.balance

    def problem(self, frame: ModelFrame) -> Problem:
        return Problem(frame, self._method, self.settings)


@fits(PNSetup)
def pn(
    formula: str | ArrayLike,
    data: pd.DataFrame | ArrayLike,
    *,
    prior: float | tuple[float, float] | None = None,
    positive: Any = None,
    model: Any = "linear",
    loss: str = "logistic",
    alpha: float | str | None = None,
    l1_ratio: float = 0.0,
    solver: str | None = None,
    weights: str | ArrayLike | None = None,
    sampling_weights: str | ArrayLike | None = None,
    groups: str | ArrayLike | None = None,
    strata: str | ArrayLike | None = None,
    offset: str | ArrayLike | None = None,
    cov_type: str = "bootstrap",
    n_boot: int = 200,
    bootstrap: str = "auto",
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
    training: Training | None = None,
    device: Any = None,
    progress: bool | None = None,
) -> Results:
    """Fit an ordinary classifier, which takes the negatives to be representative.

    With no prior, this is logistic regression, and has `llf`, `aic`, `bic` and `compare_lr_test`.
    Separation and sparse levels are treated as in `pbn`.

    Parameters
    ----------
    formula, data
        As in `pbn`.
    prior : float or (low, high), optional
        The share of positives in the population, to which the two groups are reweighted; a range is
        as in `pbn`. By default their share in `data`.
    positive, model, loss, alpha, l1_ratio, solver, weights, sampling_weights
        As in `pbn`.
    groups, strata, offset, cov_type, n_boot, bootstrap, rng, n_jobs, training, device, progress
        As in `pbn`.

    Returns
    -------
    Results

    Examples
    --------
    >>> import pbnstats as pb
    >>> res = pb.pn("vote ~ selfLR", pb.datasets.load_anes(biased=False), positive="Dole")
    >>> round(float(res.params["selfLR"]), 1)
    1.2
    """
    return fit_call("pn", locals())


class PconfSetup(Setup):
    """Checks the arguments of `pconf`, and takes the confidences as σ."""

    method = Pconf

    def __init__(self, spec: FitSpec) -> None:
        super().__init__(spec)
        phi = _checked_phi(spec.arguments["phi"])
        calibrate = options.flag("calibrate", spec.arguments["calibrate"]) and phi is not None
        searched = phi is not None and (isinstance(self.learner, Linear) or not calibrate)
        grid = options.grid("k", spec.arguments["k"], DEFAULT_GRID if searched else (1.0,))
        if phi is None and len(grid) > 1:
            raise ValueError("Choosing k from a grid needs phi. Give phi, or a single k.")
        self.settings = replace(self.settings, grid=grid, phi=phi, calibrate=calibrate)

    def problem(self, frame: ModelFrame) -> Problem:
        assert frame.given_sigma is not None
        confidences = Lazy.known(Sigma(GivenSigma(frame.given_sigma)))
        return Problem(frame, Pconf(), self.settings, confidences)


@fits(PconfSetup)
def pconf(
    formula: str | ArrayLike,
    data: pd.DataFrame | ArrayLike,
    *,
    phi: float | None = None,
    k: float | Sequence[float] | None = None,
    calibrate: bool = True,
    model: Any = "linear",
    loss: str = "logistic",
    alpha: float | str | None = None,
    l1_ratio: float = 0.0,
    solver: str | None = None,
    weights: str | ArrayLike | None = None,
    sampling_weights: str | ArrayLike | None = None,
    groups: str | ArrayLike | None = None,
    strata: str | ArrayLike | None = None,
    offset: str | ArrayLike | None = None,
    cov_type: str = "bootstrap",
    n_boot: int = 200,
    bootstrap: str = "auto",
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
    training: Training | None = None,
    device: Any = None,
    progress: bool | None = None,
) -> Results:
    """Fit a classifier to positives alone, each with its probability of being positive.

    Without `phi` this is plain Pconf (Ishida et al. 2018), which takes the confidences as they
    are. With it, they are adjusted by a power k (Shinoda et al. 2020). Classes are 1 and 0.

    Parameters
    ----------
    formula, data
        As in `pbn`, but on the left is the confidence: ``"confidence ~ x1 + x2"``. Values under
        0.01 are raised to that.
    phi : float, optional
        The false-negative rate to aim at.
    k : float or sequence of float, optional
        The power of the confidences; or, with `phi`, a grid to choose it from. By default 1, or
        with `phi` the grid of `pbn`.
    calibrate : bool
        With `phi`: after choosing k, move the intercept so that the false-negative rate is φ.
    model, loss, alpha, l1_ratio, solver, weights, sampling_weights
        As in `pbn`.
    groups, strata, offset, cov_type, n_boot, bootstrap, rng, n_jobs, training, device, progress
        As in `pbn`.

    Returns
    -------
    Results

    Examples
    --------
    >>> import pbnstats as pb
    >>> rows = {"x": [-2, -1, 0, 1, 2] * 4, "confidence": [0.88, 0.73, 0.5, 0.27, 0.12] * 4}
    >>> round(float(pb.pconf("confidence ~ x", rows, alpha=0).params["x"]), 2)
    -1.0
    """
    return fit_call("pconf", locals())


def _checked_phi(phi: Any) -> float | None:
    return None if phi is None else options.number("phi", phi, 0, 1, "[)")


def _checked_confidence(
    confidence: Any, phi: float | None, validation: Any, calibrate: bool
) -> float:
    """Return the confidence, if the other arguments allow a guarantee."""
    if validation is None:
        raise ValueError("A guarantee needs positives that are not in data. Give validation=.")
    if phi == 0 or not calibrate:
        raise ValueError("A guarantee moves the threshold, so it needs calibrate=True and phi > 0.")
    return options.number("confidence", confidence, 0, 1)


def _known_prior(prior: Any) -> Range:
    if isinstance(prior, str) and prior == "estimate":
        raise ValueError(
            "The prior cannot be estimated here: positives and negatives that were sampled "
            "separately do not identify it. Give it as a number or a range or, with unlabeled "
            "rows, use estimate_prior() or pubn()."
        )
    return Range.read("prior", prior)
