"""Set up σ̃ from the `sigma` and `bandwidth` arguments."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._frame.model_frame import ModelFrame
from .._frame.sample import Array, Sample, moments
from .._frame.tables import as_frame, is_table
from .._learners.base import Learner
from .._learners.scaling import standardise
from .._learners.scikit import introspection
from .._learners.scikit.cross_fitting import ClassifierFits, ClassifierRatio
from .._learners.settings import Settings
from .._methods.pbn import PbN
from .._model_selection.folds import Splitter
from .._utils.limits import MAX_KERNEL_ROWS, WIDTH_ADVICE, MatrixSize, TooLarge, check_square
from .._utils.memo import Lazy
from .._utils.options import choice, number, only_for
from .density_ratio import (
    FixedRatio,
    GivenSigma,
    KernelRatio,
    LogisticRatio,
    SigmaFromRatio,
    SigmaSource,
)

ESTIMATES = ("auto", "kde", "classifier")
#: "auto" takes kernel densities up to this many variables and observations.
_AUTO_VARIABLES = 10
_AUTO_OBSERVATIONS = 10_000
#: The narrowest bandwidth, in standard deviations. Below it, log densities lose their precision.
_MIN_BANDWIDTH = 1e-6


class Sigma(NamedTuple):
    """The source of σ, its description for the summary, and any bandwidths by variable."""

    source: SigmaSource
    origin: str | None = None
    bandwidth: pd.DataFrame | None = None


def gives_values(sigma: Any) -> bool:
    """Return whether the argument `sigma` gives the values themselves, or names their column."""
    if isinstance(sigma, str):
        return sigma not in ESTIMATES
    return hasattr(sigma, "__len__") and not hasattr(sigma, "fit")


def is_given(sigma: Any, bandwidth: Any, data: Any) -> bool:
    """Check `sigma` and `bandwidth`, and return whether `sigma` gives known values of σ."""
    given = gives_values(sigma) if isinstance(sigma, str) else not hasattr(sigma, "fit")
    if given and isinstance(sigma, str):
        columns = as_frame(data).columns if is_table(data) or isinstance(data, dict) else []
        choice("sigma", sigma, [*ESTIMATES, *map(str, columns)])
    if hasattr(sigma, "fit") and (isinstance(sigma, type) or not hasattr(sigma, "predict_proba")):
        raise TypeError(
            "A classifier given as sigma must be an object with fit and predict_proba, such as "
            "RandomForestClassifier()."
        )
    if not (isinstance(sigma, str) and sigma in ("auto", "kde")):
        only_for("kernel densities", bandwidth=not _is_default(bandwidth))
    return given


def check_sigma_size(size: MatrixSize, sigma: Any, bandwidth: Any, on_kernel: bool) -> None:
    """Refuse data that are too large for the built-in σ̃ that the arguments ask for.

    `on_kernel` says that the logistic classifier would be fitted to a few kernel features.
    """
    if not isinstance(sigma, str) or sigma not in ESTIMATES:
        return
    is_default = sigma == "auto" and _is_default(bandwidth)
    if sigma == "classifier" or (is_default and _too_large_for_kde(size.variables, size.rows)):
        remedy = f"{WIDTH_ADVICE}; or give another classifier, such as sigma=LogisticRegression()"
        if not on_kernel:
            check_square(min(size.rows, size.columns), "the logistic model for sigma", remedy)
    elif size.rows > MAX_KERNEL_ROWS:
        raise TooLarge(
            f"Exact kernel densities take time that grows as the square of the rows. The limit is "
            f"{MAX_KERNEL_ROWS:,} rows, and there are {size.rows:,}. Use sigma='classifier', or "
            "leave sigma and bandwidth at their defaults."
        )


def sigma_source(
    frame: ModelFrame, method: PbN, sigma: Any, bandwidth: Any, settings: Settings, learner: Learner
) -> Lazy[Sigma]:
    """Return the σ̃ that the arguments ask for. The default is set up only if it is needed."""
    if frame.given_sigma is not None:
        return Lazy.known(Sigma(GivenSigma(frame.given_sigma), "given"))
    if frame.is_raw:
        return Lazy.known(_from_raw_rows(frame, method, sigma, bandwidth, settings, learner))
    if not frame.varying:
        raise ValueError("pbn() needs at least one variable that varies. Add one to the formula.")
    set_up = partial(_from_variables, frame, method, sigma, bandwidth, settings.seed)
    is_default = isinstance(sigma, str) and sigma == "auto" and _is_default(bandwidth)
    return Lazy(set_up) if is_default else Lazy.known(set_up())


def _from_variables(frame: ModelFrame, method: PbN, sigma: Any, bandwidth: Any, seed: int) -> Sigma:
    if not isinstance(sigma, str):
        sample = _with_intercept(frame)
        sample = replace(sample, x=sample.x[:, 1:])
        ratio = ClassifierRatio(ClassifierFits(sigma, sample, frame.splitter(), seed))
        return Sigma(SigmaFromRatio(method, ratio), f"{type(sigma).__name__}, cross-fitted")
    too_large = None
    if sigma == "auto" and _is_default(bandwidth):
        too_large = _too_large_for_kde(len(frame.varying), sum(frame.sample.sizes))
    if too_large or sigma == "classifier":
        sample = frame.sample if frame.sample.intercept else _with_intercept(frame)
        kind = "kernel logistic" if sample.kernel else "logistic"
        reason = f" (auto: {too_large})" if too_large else ""
        source = SigmaFromRatio(method, LogisticRatio(sample))
        return Sigma(source, f"{kind} classifier, leave-one-out{reason}")
    densities, table = _kernel_ratio(frame, bandwidth)
    rule = bandwidth if isinstance(bandwidth, str) else "given"
    return Sigma(SigmaFromRatio(method, densities), f"kernel densities, {rule} bandwidth", table)


def _from_raw_rows(
    frame: ModelFrame, method: PbN, sigma: Any, bandwidth: Any, settings: Settings, learner: Learner
) -> Sigma:
    """Return σ̃ for rows that are sparse, text or a table: from `sigma`, or from the model."""
    is_own = isinstance(sigma, str)
    if (is_own and sigma == "kde") or not _is_default(bandwidth):
        frame.require_variables("A kernel density", "Leave sigma and bandwidth at their defaults")
    model = learner.model if is_own else sigma
    if learner.input_tags.text and not introspection.input_tags(model).text:
        raise ValueError(
            "The classifier given as sigma is handed the same texts as the model. Begin it with a "
            "vectorizer, or leave sigma out."
        )
    workers = learner.progress, learner.n_jobs
    fits = ClassifierFits(model, frame.sample, frame.splitter(), settings.seed, *workers)
    ratio = ClassifierRatio(fits)(frame.sample.counts())[0]
    origin = "the same model" if is_own else introspection.name_of(sigma)
    return Sigma(SigmaFromRatio(method, FixedRatio(ratio)), f"{origin}, cross-fitted")


def _is_default(bandwidth: Any) -> bool:
    return isinstance(bandwidth, str) and bandwidth == "normal_reference"


def _too_large_for_kde(n_variables: int, n_observations: int) -> str | None:
    """Return why sigma="auto" does not use kernel densities, or None if it does."""
    if n_variables > _AUTO_VARIABLES:
        return f"over {_AUTO_VARIABLES} variables"
    if n_observations > _AUTO_OBSERVATIONS:
        return f"over {_AUTO_OBSERVATIONS:,} observations"
    return None


def _with_intercept(frame: ModelFrame) -> Sample:
    """Return the sample with the formula's columns, standardised and after a constant."""
    encoder = frame.encoder
    x = encoder.model_spec.build(frame.inputs)[:, encoder.features.scaling.kept]
    x = np.column_stack([np.ones(len(x)), x])
    constant = np.array([0])
    _, x = standardise(x, frame.sample.total_weights, constant, penalised=True, skip=constant[:0])
    return replace(frame.sample, x=x, intercept=True, kernel=False)


def _kernel_ratio(frame: ModelFrame, bandwidth: Any) -> tuple[KernelRatio, pd.DataFrame]:
    """Return the ratio of the two classes' kernel densities, and their table of bandwidths."""
    # Imported here because statsmodels takes longer to load than a fit takes to run.
    from .kde import RULES, Density, select, uniform_bandwidth

    sample = frame.sample
    levels = frame.levels
    every_name = [variable.name for variable in frame.encoder.variables]
    names = [every_name[j] for j in frame.varying]
    points = frame.inputs[:, frame.varying]
    centre, scale = moments(points, sample.total_weights)
    points = np.where(levels == 0, (points - centre) / scale, points)

    if isinstance(bandwidth, str):
        rule = choice("bandwidth", bandwidth, RULES)
        given = np.full(len(names), np.nan)
    else:
        rule = "normal_reference"
        max_bandwidths = np.where(levels == 0, np.inf, uniform_bandwidth(levels))
        given = _given_bandwidths(
            bandwidth,
            list(frame.encoder.terms.aliases),
            dict(zip(names, max_bandwidths, strict=True)),
        )

    observed = sample.counts()

    # A class that lies in a single cluster has no density without it.
    clusters = Splitter.of(sample).blocks
    if clusters is not None and frame.sample_sizes().fewest_clusters == 1:
        clusters = None

    def density(rows: Array) -> Density:
        own_clusters = None if clusters is None else clusters[rows]
        counts = observed.times[0, rows], observed.own[0, rows]
        by_rule = select(rule, points[rows], levels, *counts, own_clusters)
        return Density(
            points[rows], levels, np.where(np.isnan(given), by_rule, given), own_clusters
        )

    positives = density(sample.positive)
    negatives = density(~sample.positive)
    table = pd.DataFrame({"positive": positives.bw, "negative": negatives.bw}, index=names)
    return KernelRatio(points, (positives, negatives), clusters), table


def _given_bandwidths(
    bandwidth: Any, variables: list[str], max_bandwidths: dict[str, float]
) -> Array:
    """Return the user's bandwidth for each variable in `max_bandwidths`, or else NaN."""
    if isinstance(bandwidth, Mapping | pd.Series):
        known = dict.fromkeys([*variables, *max_bandwidths])
        by_name = {choice("bandwidth variable", k, known): v for k, v in bandwidth.items()}
    elif np.ndim(bandwidth) == 0:
        value = number("bandwidth", bandwidth, 0, np.inf)
        by_name = {name: value for name, limit in max_bandwidths.items() if limit == np.inf}
    elif np.shape(bandwidth) == (len(variables),):
        by_name = dict(zip(variables, bandwidth, strict=True))
    else:
        raise ValueError(
            f"bandwidth needs one value for each of the {len(variables)} variables "
            f"({', '.join(variables)}); got shape {np.shape(bandwidth)}."
        )
    return np.array(
        [
            number(f"The bandwidth of {name!r}", by_name[name], _MIN_BANDWIDTH, limit, "[]")
            if name in by_name
            else np.nan
            for name, limit in max_bandwidths.items()
        ]
    )
