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
    """Fit a classifier to a random sample of positives and a biased sample of negatives.

    Use it to classify new cases when only some kinds of negatives were observed, and the prevalence
    in the population is known. The method is adjusted PbN (positive and biased negative)
    classification, by Watanabe and Matsui.

    Without `phi`, the slopes are those of ``pn(prior=)``, the logistic regression weighted by the
    prior. If that regression misses very few positives, as it does when the observed negatives are
    easy to tell apart, the intercept is lowered to reject more of the missing negatives. With
    `phi`, the rows are reweighted and the intercept is moved to reach that false-negative rate.
    Neither fit corrects the odds ratios for how the negatives were selected: for that, give
    `margins` or use `Results.bounds`.

    Most fits need only the arguments under "Parameters". The others are listed in these groups:

    - Meeting the false-negative rate: `calibrate`, `validation`, `confidence`.
    - The PbN weights: `rho`, `k`, `sigma`, `bandwidth`, `debias`.
    - The design of the study: `weights`, `sampling_weights`, `groups`, `strata`, `offset`.
    - The model: `model`, `loss`, `alpha`, `l1_ratio`, `solver`, `training`, `device`.
    - Standard errors: `cov_type`, `n_boot`, `bootstrap`.
    - Computation: `rng`, `n_jobs`, `progress`.

    Parameters
    ----------
    formula : str, array or tensor
        A formula as in R, such as ``"label ~ x1 + log(x2) + factor(g)"``. The response has two
        values, or is a pair of counts, ``cbind(cases, controls)``. To fit without a formula, give
        the inputs here, with a row per observation, and their labels as `data`. The inputs may be
        a sparse matrix, or texts for a `model` that reads texts.
    data : DataFrame, array or tensor
        The positives and the observed negatives. Rows with a missing value in a column that is
        used are dropped, and the summary counts them.
    prior : float or (low, high)
        The prevalence: the share of positives in the population to be classified, not in `data`.
        Given a range, the estimates are for its midpoint, and the intervals and p values hold over
        the whole range.
    positive : optional
        The value of the response that marks a positive. It is not needed for 1/0, 1/-1,
        True/False, yes/no or positive/negative.
    phi : float, optional
        The target false-negative rate: the share of the positives that the classifier is to miss.
        A higher value rejects more negatives. The default is the out-of-sample rate of
        ``pn(prior=)``, but at least ``0.05 * min(1, (1 - prior) / prior)``. That minimum is waived
        if the fit calls most of the observed negatives positive. Too high a value costs less
        accuracy than too low a value.
    unseen : {"near", "anywhere"}
        Where the missing negatives lie. "near" assumes that they differ from the positives in the
        same direction as the observed negatives do. "anywhere" adds a novelty gate, which also
        rejects any row that is far from the training positives. `phi` is then the false-negative
        rate of the boundary and the gate together, and its default is higher. Every variable
        counts in the gate, so leave out irrelevant ones.
    margins : dict, DataFrame or ReferenceSample, optional
        Known means and shares in the population, as from a census:
        ``{"age": 47.1, "sex": {"f": 0.52, "m": 0.48}}``. The negatives are reweighted to match
        them, in place of the weights from `sigma` and `k`. The coefficients then estimate the
        population's log-odds, provided that these variables account for which negatives were
        observed. The intercept is moved only if `phi` is given. The columns need not be in the
        formula; for arrays, give their names or positions. You can also give a sample of the
        population, as a frame or from `reference_sample`. Each of its columns is then a margin,
        and its sampling error enters the standard errors.

    Returns
    -------
    Results
        The fitted model.

    Other Parameters
    ----------------
    calibrate : bool
        Whether to move the intercept, after `k` is chosen, so that the false-negative rate is
        `phi`. False gives the paper's method, apart from its grid of `k` and the form of its
        weights. With ``k=1`` as well, it gives naive PbN.
    validation : DataFrame, optional
        Further positives, which are used only to measure the false-negative rate. By default the
        rate is measured on the positives in `data`, by approximate leave-one-out; or by
        cross-validation, for the sigmoid and double hinge losses.
    confidence : float, optional
        Guarantee, with this probability, that the true false-negative rate is at most `phi`. It
        needs `validation` positives that are independent and a random sample, which are then used
        only to set the threshold. There must be at least ``log(1 - confidence) / log(1 - phi)``
        of them. A frequency weight counts as that many independent positives.
    rho : float or (low, high), optional
        The share of the population that is negative and in the pool that the negatives were drawn
        from, such as hospital patients; from 0 to ``1 - prior``. It has no effect on the default
        fit. The default is ``(1 - prior) / 5``, as in the paper, but `Results.bounds` then takes
        the worst case, 0. With `margins`, a wrong value biases the coefficients, so the default is
        a fit at 0 whose intervals hold up to ``0.75 * (1 - prior)``.
    k : float or sequence of float, optional
        The power to which `sigma` is raised, or a grid from which to choose it. A larger power
        gives the missing negatives more weight. The default is 9 log-spaced values from 0.25 to 4,
        or just 1 for a calibrated network. Without `phi`, k is 1 if the grid includes 1.
    sigma : {"auto", "kde", "classifier"}, classifier, column name or array
        How to estimate the probability that a case with a row's inputs is observed. "kde" uses
        kernel density estimates on the formula's variables, and "classifier" a ridge logistic
        regression on the model's columns; both leave out the row itself. "auto" is "kde" for up to
        10 variables and 10,000 observations, or if a `bandwidth` is given. An object with ``fit``
        and ``predict_proba`` is cross-fitted in five folds, and calibrated by Platt scaling. A
        column or array gives known probabilities. If `model` is a classifier that takes the rows
        unprocessed, "auto" uses that classifier.
    bandwidth : {"normal_reference", "cv_ml", "cv_ls"}, float, sequence or dict
        The bandwidth of the kernel density estimates: by the normal reference rule, by likelihood
        cross-validation, or by least-squares cross-validation. A number applies to every numeric
        variable, in pooled standard deviations. A sequence or dict gives a value for each variable.
        For a factor, the value is the probability mass that the kernel moves to the other levels.
    debias : bool
        Whether to remove the first-order effect of the estimation error in `sigma` from a
        calibrated linear fit. This does not correct selection bias. False gives the plug-in fit,
        which treats `sigma` as exact, and which can classify better when there are many columns.
        The lasso and the sigmoid and double hinge losses always give the plug-in fit.
    weights : column name or array, optional
        Frequency weights: the number of observations that each row stands for.
    sampling_weights : column name or array, optional
        Survey weights, or inverse propensities: numbers proportional to the inverse of each
        observation's probability of being in `data`. They add no observations, so multiplying them
        by a constant has no effect.
    groups : column name or array, optional
        Clusters. The standard errors allow for them, and a cluster is held out whole whenever a
        figure is measured out of sample. So `groups` can also change the intercept and `k`. A class
        that lies in a single cluster is never held out.
    strata : column name or array, optional
        The strata of a survey design, within which the clusters, or else the observations, were
        drawn. Each stratum needs at least two of them. Clusters are nested in strata, so a
        cluster's code may recur in another stratum.
    offset : column name or array, optional
        A term whose coefficient is fixed at 1, like ``offset(x)`` in the formula.
    model : {"linear", "rbf", "mlp"}, scikit-learn classifier or torch module
        The form of the score. "rbf" is a smooth non-linear score, from a Gaussian kernel on the
        formula's standardised columns. It is approximated with 100 landmark rows (the Nyström
        method), which limits its detail. "mlp" is a neural network, which has no coefficients or
        standard errors. A torch module is copied, receives the inputs unscaled and without an
        intercept, and must return one score per row. A classifier or pipeline is cloned, and
        receives the same inputs with the method's weights. It can also receive a sparse matrix,
        texts, or a table from which it picks columns, all unprocessed.
    loss : {"logistic", "sigmoid", "squared", "squared_hinge", "double_hinge"}
        The loss function. Only the logistic loss gives scores that are log-odds. With another loss,
        the probabilities take a fitted multiple of the score as the log-odds. The sigmoid loss is
        not convex, and its fit is the local minimum that is reached from the logistic fit.
    alpha : float or "cv", optional
        The strength of the ridge penalty, which is ``alpha / 2`` times the sum of the squared
        standardised slopes. By default there is no penalty if the data determine the coefficients.
        Otherwise, as with separation or a sparse level, the default is Firth's penalty or a ridge
        penalty of 1/n, and the summary says which. 0 forbids any penalty, and "cv" chooses it by
        cross-validation. For a network it is the weight decay, by default 0.005.
    l1_ratio : float
        The share of the penalty that is on absolute values, as in glmnet: 1 is the lasso, and a
        value between 0 and 1 is the elastic net. `alpha` is then "cv" by default. There are no
        intervals or p values, and the summary shows how often the bootstrap keeps each column.
    solver : {"lbfgs", "sgd", "newton", "adam"}, optional
        The optimiser. A linear model takes "lbfgs" (the default), "sgd" or "newton", which reach
        the same optimum. "newton" cannot fit the sigmoid or double hinge loss. A network takes
        "adam" (the default) or "sgd".
    training : Training, optional
        How to train a network: the epochs, the batch size, early stopping and so on.
    device : str, optional
        The PyTorch device on which to train a network. By default a CUDA device, if there is one.
    cov_type : {"bootstrap", "sandwich"}
        How the standard errors are computed. The sandwich estimator needs no refits, and so is much
        faster on many rows. If it is not valid for the fit, an error gives the reason.
    n_boot : int
        The number of bootstrap replicates, which are run when first needed; 0 gives no standard
        errors. Firth's fit has profile-likelihood intervals, and ignores `n_boot` and `cov_type`.
    bootstrap : {"auto", "full", "one-step"}
        Whether each replicate is refitted in full, or approximated by one Newton step from the
        estimate. "auto" takes one step above 20,000 observations. If one step is not accurate for
        the fit, the replicates are refitted in full.
    rng : int, Generator or None
        The random seed of the bootstrap and of training. None draws a fresh seed.
    n_jobs : int, optional
        The number of processes for the bootstrap; -1 uses every core. The default is one, or the
        number set by ``joblib.parallel_config``. The result does not depend on it.
    progress : bool, optional
        Whether to show a progress bar for long work. By default it is shown in a terminal or a
        notebook.

    Warns
    -----
    FitWarning
        If the fit is unusable as it is: for example, it did not converge, a class has fewer than 10
        observations, or a few rows carry the weights that match the `margins`.

    See Also
    --------
    pn : Logistic regression, for negatives that are a random sample.
    Results.adapt : Refit with unlabeled rows from the population.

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
    """Fit a logistic regression, or another classifier, to random samples of both classes.

    Use it when the negatives are representative of all negatives, or as a baseline for `pbn`. PN
    stands for positive and negative.

    Without `prior`, this is ordinary logistic regression, as from R's ``glm``, and the result has
    ``llf``, ``aic``, ``bic`` and ``compare_lr_test``. With `prior`, the two classes are weighted to
    that prevalence, as a case-control sample needs. The standard errors are from the bootstrap by
    default. With near separation, a small sample or a sparse level, the fit is Firth's
    bias-reduced logistic regression. Under complete separation it is ridge-penalised, and has no
    standard errors. ``alpha=0`` always asks for the unpenalised estimate.

    Most fits need only the arguments under "Parameters". The others are listed by group, and `pbn`
    describes each of them in full.

    Parameters
    ----------
    formula : str, array or tensor
        A formula as in R, such as ``"label ~ x1 + log(x2) + factor(g)"``. The response has two
        values, or is a pair of counts, ``cbind(cases, controls)``. To fit without a formula, give
        the inputs here and their labels as `data`.
    data : DataFrame, array or tensor
        The positives and the negatives. Rows with a missing value in a column that is used are
        dropped, and the summary counts them.
    prior : float or (low, high), optional
        The prevalence: the share of positives in the population. The default is their share in
        `data`. Given a range, the estimates are for its midpoint, and the intervals and p values
        hold over the whole range.
    positive : optional
        The value of the response that marks a positive. It is not needed for 1/0, 1/-1,
        True/False, yes/no or positive/negative.

    Returns
    -------
    Results
        The fitted model.

    Other Parameters
    ----------------
    weights, sampling_weights, groups, strata, offset
        The design of the study: frequency weights, survey weights, clusters, strata and an offset.
    model, loss, alpha, l1_ratio, solver, training, device
        The model: its form, loss function, penalty and optimiser, and how to train a network.
    cov_type, n_boot, bootstrap
        Standard errors: the bootstrap or the sandwich, and the number and kind of replicates.
    rng, n_jobs, progress
        Computation: the random seed, the number of processes and the progress bar.

    See Also
    --------
    pbn : Classification when the negatives are a biased sample.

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

    That probability is called the confidence. Without `phi`, this is Pconf classification (Ishida
    et al. 2018), which takes the confidences as exact. With `phi`, they are raised to a power `k`
    to correct their skew (Shinoda et al. 2020). The predicted classes are 1 and 0.

    Parameters
    ----------
    formula, data
        As in `pbn`, but the response is the confidence: ``"confidence ~ x1 + x2"``. Confidences
        under 0.01 are raised to 0.01.
    phi : float, optional
        The target false-negative rate.

    Returns
    -------
    Results
        The fitted model.

    Other Parameters
    ----------------
    k : float or sequence of float, optional
        The power of the confidences or, with `phi`, a grid from which to choose it. The default is
        1 without `phi`, and otherwise the grid of `pbn`.
    calibrate : bool
        Whether to move the intercept, after `k` is chosen, so that the false-negative rate is
        `phi`. It has no effect without `phi`.
    weights, sampling_weights, groups, strata, offset
        The design of the study, as in `pbn`.
    model, loss, alpha, l1_ratio, solver, training, device
        The model, as in `pbn`.
    cov_type, n_boot, bootstrap
        Standard errors, as in `pbn`.
    rng, n_jobs, progress
        Computation, as in `pbn`.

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
        raise ValueError("confidence= needs positives that are not in data. Give validation=.")
    if phi == 0 or not calibrate:
        raise ValueError("confidence= moves the threshold, so it needs calibrate=True and phi > 0.")
    return options.number("confidence", confidence, 0, 1)


def _known_prior(prior: Any) -> Range:
    if isinstance(prior, str) and prior == "estimate":
        raise ValueError(
            "The prior cannot be estimated here: positives and negatives that were sampled "
            "separately do not identify it. Give it as a number or a range or, with unlabeled "
            "rows, use estimate_prior() or pubn()."
        )
    return Range.read("prior", prior)
