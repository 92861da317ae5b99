"""Fitting functions for positives and negatives, with no unlabeled rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._core import options
from .._inputs.columns import as_frame, is_table
from .._learners.settings import DEFAULT_GRID
from .._learners.training import Training
from .._methods.pbn import PbN
from .._methods.pn import PN
from .guarantee import check_guarantee, set_aside, with_guarantee
from .results import Results
from .shared import Shared
from .sigma import SOURCES, density_ratio, is_default


@options.spell_checked
def pbn(
    formula: str | ArrayLike,
    data: pd.DataFrame | ArrayLike,
    *,
    prior: float,
    phi: float | None = None,
    rho: float | None = None,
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
    weights: str | ArrayLike | None = None,
    groups: str | ArrayLike | None = None,
    offset: str | ArrayLike | None = None,
    n_boot: int = 200,
    bootstrap: str = "auto",
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
    training: Training | None = None,
    device: Any = None,
    progress: bool | None = None,
) -> Results:
    """Fit a classifier to positives and a biased sample of negatives.

    ``calibrate=False`` gives adjusted PbN as Watanabe and Matsui print it, and
    ``k=1, calibrate=False`` gives naive PbN.

    Parameters
    ----------
    formula : str, array or tensor
        As in R: ``"label ~ x1 + log(x2) + factor(g)"``. The label has two values. In place of a
        formula and a frame, give the inputs (a row per observation) and their labels.
    data : DataFrame, array or tensor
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
        The power of σ̃, or a grid to choose it from. By default 9 log-spaced values, 0.25 to 4;
        for a network that is calibrated, just 1.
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
        bandwidth is given.
    bandwidth : {"normal_reference", "cv_ml", "cv_ls"}, float, sequence or dict
        The rule of thumb; likelihood or least-squares cross-validation; one value for all
        numeric variables, in standard deviations; or values by variable. A factor's value is
        the probability that the kernel moves to other levels.
    positive : optional
        The label's positive value. Not needed for 1/0, 1/-1, True/False, yes/no or
        positive/negative.
    model : {"linear", "rbf", "mlp"} or torch module
        "rbf" is a smooth, non-linear score from a Gaussian kernel on the formula's columns.
        A network has no coefficients or bootstrap. A module is copied, and given the inputs
        unscaled and without an intercept; it returns one score per row.
    loss : {"logistic", "sigmoid", "squared", "squared_hinge", "double_hinge"}
        Only the logistic loss gives log-odds.
    alpha : float or "cv", optional
        The ridge penalty, ``alpha / 2`` times the sum of squared standardised slopes. By
        default 1/n; 0 removes it; "cv" chooses it by held-out risk. For a network it is the
        weight decay, by default 0.005.
    l1_ratio : float
        The share of the penalty that is on absolute values: 1 is the lasso, and less the elastic
        net. `alpha` is then "cv" by default.
    solver : {"lbfgs", "sgd", "newton", "adam"}, optional
        A linear model takes L-BFGS (the default), SGD or Newton's method, which reach the same
        optimum; the last does not take the sigmoid or double hinge. A network takes Adam (the
        default) or SGD.
    weights : column name or array, optional
        Frequency weights: how many observations each row stands for.
    groups : column name or array, optional
        Clusters, which the bootstrap resamples whole.
    offset : column name or array, optional
        Added to the score as it is, like ``offset(x)`` in the formula.
    n_boot : int
        Bootstrap replicates, run when first needed; 0 for none.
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
        If the fit did not converge, or a group has fewer than 10 observations.

    Examples
    --------
    >>> import pbnstats as pb
    >>> data = pb.datasets.make_situation(2, bias=3)
    >>> res = pb.pbn("label ~ x1 + x2", data.train, prior=0.5)
    >>> bool((res.predict(data.test, which="class") == data.test["label"]).mean() > 0.94)
    True
    """
    shared = Shared.of(pbn, locals())
    prior = _known(prior)
    rho = None if rho is None else options.rho(rho, prior)
    calibrate = options.flag("calibrate", calibrate)
    phi = None if phi is None else options.number("phi", phi, 0, 1, "[)")
    if confidence is not None:
        confidence = check_guarantee(confidence, phi, validation, calibrate)
    settings = shared.settings(
        grid=options.grid("k", k, (1.0,) if shared.network and calibrate else DEFAULT_GRID),
        phi=phi,
        calibrate=calibrate,
        gated=options.choice("unseen", unseen, ("near", "anywhere")) == "anywhere",
    )
    known = _is_known(sigma, data)
    if known or not isinstance(sigma, str) or sigma == "classifier":
        options.only_for("kernel densities", bandwidth=not is_default(bandwidth))
    whole = shared.frame(sigma=sigma if known else None, validation=validation)
    frame = whole if confidence is None else set_aside(whole)
    origins = {"rho": "assumed"} if rho is None else {}
    source: Any = frame.sigma
    if not known:
        source, widths, origins["sigma"] = density_ratio(frame, sigma, bandwidth, settings.seed)
    method = PbN(frame.sample.role, prior, rho, source)
    fit = shared.estimate(frame, method, settings, None if known else widths, **origins)
    return shared.finish(fit if confidence is None else with_guarantee(fit, whole, confidence))


@options.spell_checked
def pn(
    formula: str | ArrayLike,
    data: pd.DataFrame | ArrayLike,
    *,
    prior: float | None = None,
    positive: Any = None,
    model: Any = "linear",
    loss: str = "logistic",
    alpha: float | str | None = None,
    l1_ratio: float = 0.0,
    solver: str | None = None,
    weights: str | ArrayLike | None = None,
    groups: str | ArrayLike | None = None,
    offset: str | ArrayLike | None = None,
    n_boot: int = 200,
    bootstrap: str = "auto",
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
    training: Training | None = None,
    device: Any = None,
    progress: bool | None = None,
) -> Results:
    """Fit an ordinary classifier, which takes the negatives to be representative.

    With ``alpha=0`` and no prior, this is logistic regression.

    Parameters
    ----------
    formula, data
        As in `pbn`.
    prior : float, optional
        The share of positives in the population, to which the two groups are reweighted.
        By default their share in `data`.
    positive, model, loss, alpha, l1_ratio, solver, weights, groups, offset
        As in `pbn`.
    n_boot, bootstrap, rng, n_jobs, training, device, progress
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
    shared = Shared.of(pn, locals())
    prior = None if prior is None else _known(prior)
    settings, frame = shared.settings(), shared.frame()
    origins = {"prior": "assumed: the sample's share"} if prior is None else {}
    return shared.fit(frame, PN(frame.sample.role, prior), settings, **origins)


def _is_known(sigma: Any, data: Any) -> bool:
    """Return whether `sigma` gives the values themselves, not a way to estimate them."""
    if isinstance(sigma, str):
        if sigma in SOURCES:
            return False
        columns = as_frame(data).columns if is_table(data) or isinstance(data, dict) else []
        return bool(options.choice("sigma", sigma, [*SOURCES, *map(str, columns)]))
    if hasattr(sigma, "fit") and (isinstance(sigma, type) or not hasattr(sigma, "predict_proba")):
        raise TypeError(
            "A classifier given as sigma must be an object with fit and predict_proba, such as "
            "RandomForestClassifier()."
        )
    return not hasattr(sigma, "fit")


def _known(prior: Any) -> float:
    if isinstance(prior, str) and prior == "estimate":
        raise ValueError(
            "The prior cannot be estimated here: positives and negatives that were sampled "
            "separately do not identify it. Give it as a number or, if you have unlabeled rows, "
            "use estimate_prior() or pubn()."
        )
    return options.number("prior", prior, 0, 1)
