"""The fitting functions: from a formula and a data frame to results."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ._arrays.losses import LOSSES
from ._arrays.solvers import SOLVERS
from ._methods.base import Method
from ._methods.pbn import PbN
from ._methods.pn import PN
from ._procedures.fitting import DEFAULT_GRID, Estimator, Settings
from ._tables import options
from ._tables.fit import Fit
from ._tables.formula import caller_names
from ._tables.frame import ModelFrame, model_frame
from ._tables.kernels import kernel_ratio
from ._tables.notes import problems
from ._tables.results import Results

#: The floor of σ̃ to a higher power would leave too little of the floating-point range.
_HIGHEST_K = 50


@options.spell_checked
def pbn(
    formula: str,
    data: pd.DataFrame,
    *,
    prior: float,
    phi: float | None = None,
    rho: float | None = None,
    k: float | Sequence[float] | None = None,
    calibrate: bool = True,
    validation: pd.DataFrame | None = None,
    sigma: str | ArrayLike = "auto",
    bandwidth: str | float | Sequence[float] | Mapping[str, float] = "normal_reference",
    positive: Any = None,
    loss: str = "logistic",
    alpha: float | None = None,
    solver: str = "lbfgs",
    weights: str | ArrayLike | None = None,
    groups: str | ArrayLike | None = None,
    n_boot: int = 200,
    rng: int | np.random.Generator | None = 0,
) -> Results:
    """Fit a classifier to positives and a biased sample of negatives.

    ``calibrate=False`` gives adjusted PbN as Watanabe and Matsui print it, and
    ``k=1, calibrate=False`` gives naive PbN.

    Parameters
    ----------
    formula : str
        As in R: ``"label ~ x1 + log(x2) + factor(g)"``. The label has two values.
    data : DataFrame
        Rows with a missing value in a column that is used are dropped, and counted.
    prior : float
        π, the share of positives in the population to be classified (not in `data`).
    phi : float, optional
        φ, the false-negative rate to aim at. By default the out-of-sample rate at k = 1, but
        at least 0.05. Too high a value costs less accuracy than too low a one.
    rho : float, optional
        ρ, the share of the population that is negative and of the observed kind; at most
        1 - π. By default ``min(π * n_negative / n_positive, (1 - π) / 2)``.
    k : float or sequence of float, optional
        The power of σ̃, or a grid to choose it from. By default 9 log-spaced values, 0.25 to 4.
    calibrate : bool
        After choosing k, move the intercept so that the false-negative rate is φ.
    validation : DataFrame, optional
        Further positives, used only to measure the false-negative rate. Without them it is
        measured by leaving out each of the positives in `data`.
    sigma : {"auto", "kde"}, column name or array
        Each row's probability of being observed: from kernel densities, or known values.
    bandwidth : {"normal_reference", "cv_ml", "cv_ls"}, float, sequence or dict
        The rule of thumb; likelihood or least-squares cross-validation; one value for all
        numeric variables, in standard deviations; or values by variable. A factor's value is
        the probability that the kernel moves to other levels.
    positive : optional
        The label's positive value. Not needed for 1/0, 1/-1, True/False, yes/no or
        positive/negative.
    loss : {"logistic", "sigmoid", "squared", "squared_hinge", "double_hinge"}
        Only the logistic loss gives log-odds.
    alpha : float, optional
        The ridge penalty, ``alpha / 2`` times the sum of squared standardised slopes. By
        default 1/n; 0 removes it.
    solver : {"lbfgs", "sgd", "newton"}
        All reach the same optimum. Newton's method does not take the sigmoid or double hinge.
    weights : column name or array, optional
        Frequency weights: how many observations each row stands for.
    groups : column name or array, optional
        Clusters, which the bootstrap resamples whole.
    n_boot : int
        Bootstrap replicates, run when first needed; 0 for none.
    rng : int, Generator or None
        The seed of the bootstrap and of SGD. None draws a fresh one.

    Returns
    -------
    Results

    Warns
    -----
    FitWarning
        If the fit did not converge, or a group has fewer than 10 observations.

    Examples
    --------
    >>> import pbnstats as pb
    >>> data = pb.datasets.make_situation(2, bias=3)
    >>> res = pb.pbn("label ~ x1 + x2", data.train, prior=0.5)
    >>> bool((res.predict(data.test, which="class") == data.test["label"]).mean() > 0.94)
    True
    """
    prior = options.number("prior", prior, 0, 1)
    if rho is not None:
        top = 1 - prior + 1e-12  # rho=0.1 must pass with prior=0.9, whatever 1 - 0.9 rounds to
        rho = min(options.number("rho (at most 1 - prior)", rho, 0, top, "(]"), 1 - prior)
    settings = replace(
        _settings(loss, solver, alpha, rng),
        grid=_grid(k),
        phi=None if phi is None else options.number("phi", phi, 0, 1, "[)"),
        calibrate=options.flag("calibrate", calibrate),
    )
    known = not (isinstance(sigma, str) and sigma in ("auto", "kde"))
    if known and isinstance(sigma, str):
        options.choice("sigma", sigma, ["auto", "kde", *map(str, getattr(data, "columns", data))])
    if known and not (isinstance(bandwidth, str) and bandwidth == "normal_reference"):
        raise ValueError("bandwidth has no use when the values of sigma are given. Leave it out.")
    frame = model_frame(
        formula,
        data,
        caller_names(),
        positive=positive,
        penalised=alpha != 0,
        weights=weights,
        groups=groups,
        sigma=sigma if known else None,
        validation=validation,
    )
    if calibrate and not frame.sample.intercept:
        raise ValueError(
            "Calibration moves the intercept, but the formula has none. Keep the intercept, or "
            "pass calibrate=False."
        )
    _check_sizes(frame)
    if frame.sigma is not None:
        method = PbN(frame.sample.positive, prior, rho, frame.sigma)
        return _fit(frame, method, settings, n_boot, rho_given=bool(rho), sigma_source="given")
    ratio, widths = kernel_ratio(frame, bandwidth)
    source = f"kernel densities, {bandwidth if isinstance(bandwidth, str) else 'given'} bandwidth"
    method = PbN(frame.sample.positive, prior, rho, ratio)
    return _fit(
        frame, method, settings, n_boot, rho_given=bool(rho), sigma_source=source, bandwidth=widths
    )


@options.spell_checked
def pn(
    formula: str,
    data: pd.DataFrame,
    *,
    prior: float | None = None,
    positive: Any = None,
    loss: str = "logistic",
    alpha: float | None = None,
    solver: str = "lbfgs",
    weights: str | ArrayLike | None = None,
    groups: str | ArrayLike | None = None,
    n_boot: int = 200,
    rng: int | np.random.Generator | None = 0,
) -> Results:
    """Fit an ordinary classifier, which takes the negatives to be representative.

    With ``alpha=0`` and no prior, this is logistic regression.

    Parameters
    ----------
    formula : str
    data : DataFrame
        As in `pbn`.
    prior : float, optional
        The share of positives in the population, to which the two groups are reweighted.
        By default their share in `data`.
    positive, loss, alpha, solver, weights, groups, n_boot, rng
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
    prior = None if prior is None else options.number("prior", prior, 0, 1)
    settings = _settings(loss, solver, alpha, rng)
    frame = model_frame(
        formula,
        data,
        caller_names(),
        positive=positive,
        penalised=alpha != 0,
        weights=weights,
        groups=groups,
    )
    _check_sizes(frame)
    return _fit(frame, PN(frame.sample.positive, prior), settings, n_boot)


def _settings(loss: str, solver: str, alpha: float | None, rng: Any) -> Settings:
    chosen = LOSSES[options.choice("loss", loss, LOSSES)]
    if options.choice("solver", solver, SOLVERS) == "newton" and chosen.no_newton:
        raise ValueError(
            f"solver='newton' cannot fit the {loss} loss: {chosen.no_newton}. "
            "Use solver='lbfgs' or 'sgd'."
        )
    alpha = None if alpha is None else options.number("alpha", alpha, 0, np.inf, "[)")
    return Settings(chosen, solver, alpha, options.seed(rng))


def _grid(k: Any) -> tuple[float, ...]:
    if k is None:
        return DEFAULT_GRID
    values = [k] if np.ndim(k) == 0 else list(k)
    if not values:
        raise ValueError("k is an empty grid. Give at least one value, or leave it out.")
    return tuple(sorted({options.number("k", value, 0, _HIGHEST_K, "(]") for value in values}))


def _check_sizes(frame: ModelFrame) -> None:
    sample = frame.sample
    sizes = [int(sample.weights @ group) for group in (sample.positive, ~sample.positive)]
    if min(sizes) < 2:
        raise ValueError(
            f"Each group needs at least 2 observations, but there are {sizes[0]} positive and "
            f"{sizes[1]} other. Collect more rows."
        )
    if sample.clusters is not None and not sample.clusters.any():
        raise ValueError("groups has a single cluster, which cannot be resampled. Leave it out.")


def _fit(
    frame: ModelFrame, method: Method, settings: Settings, n_boot: int, **details: Any
) -> Results:
    if options.whole("n_boot", n_boot) == 1:
        raise ValueError("n_boot must be 0, for no standard errors, or at least 2.")
    counts = frame.sample.counts()
    sigma = method.sigma(counts)
    estimate = Estimator(frame.sample, method, settings)(counts, sigma)
    sigma = None if sigma is None else sigma[0]
    fit = Fit(frame, method, settings, int(n_boot), sigma, estimate, **details)
    for problem in problems(fit):
        warnings.warn(problem, options.FitWarning, stacklevel=4)
    return Results(fit)
