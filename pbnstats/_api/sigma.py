"""Set up the density ratio behind σ̃, from the `sigma` and `bandwidth` arguments."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._core.limits import KERNEL_ROWS, TooLarge, check_width
from .._core.options import choice, number
from .._core.sample import Array, Counts, Sample, moments
from .._core.scaling import standardise
from .._formula.frame import ModelFrame
from .._sigma.ratios import ClassifierRatio, KernelRatio, LogisticRatio

SOURCES = ("auto", "kde", "classifier")
#: "auto" takes kernel densities up to this many variables and observations.
_AUTO_VARIABLES, _AUTO_OBSERVATIONS = 10, 10_000


def density_ratio(
    frame: ModelFrame, sigma: Any, bandwidth: Any, seed: int
) -> tuple[Callable[[Counts], Array], pd.DataFrame | None, str]:
    """Return the ratio, any bandwidths by variable and group, and what was done in words."""
    if not frame.live:
        raise ValueError("pbn() needs at least one variable that varies. Add one to the formula.")
    if not isinstance(sigma, str):
        ratio = ClassifierRatio(seeded(sigma, seed), _with_intercept(frame).x[:, 1:], frame.sample)
        return ratio, None, f"{type(sigma).__name__}, cross-fitted"
    why = ""
    if sigma == "auto" and is_default(bandwidth):
        if len(frame.live) > _AUTO_VARIABLES:
            why = f" (auto: over {_AUTO_VARIABLES} variables)"
        elif sum(frame.sample.sizes) > _AUTO_OBSERVATIONS:
            why = f" (auto: over {_AUTO_OBSERVATIONS:,} observations)"
    if why or sigma == "classifier":
        sample = frame.sample if frame.sample.intercept else _with_intercept(frame)
        check_width(min(sample.x.shape), dense=True)
        kind = "kernel logistic" if sample.kernel else "logistic"
        return LogisticRatio(sample), None, f"{kind} classifier, leave-one-out{why}"
    if len(frame.coded) > KERNEL_ROWS:
        raise TooLarge(
            f"Exact kernel densities take time that grows as the square of the rows. The limit is "
            f"{KERNEL_ROWS:,} rows, and there are {len(frame.coded):,}. Use sigma='classifier', or "
            "leave sigma and bandwidth at their defaults."
        )
    rule = bandwidth if isinstance(bandwidth, str) else "given"
    return *_kernel_ratio(frame, bandwidth), f"kernel densities, {rule} bandwidth"


def is_default(bandwidth: Any) -> bool:
    """Return whether the user left the bandwidth alone."""
    return isinstance(bandwidth, str) and bandwidth == "normal_reference"


def seeded(model: Any, seed: int) -> Any:
    """Return an unfitted copy of a classifier, seeded wherever the user left it unseeded."""
    if not hasattr(model, "get_params"):
        return copy.deepcopy(model)
    from sklearn.base import clone

    model = clone(model)
    unset = [k for k, v in model.get_params().items() if k.endswith("random_state") and v is None]
    return model.set_params(**dict.fromkeys(unset, seed % 2**32))


def _with_intercept(frame: ModelFrame) -> Sample:
    """Return the sample with the formula's columns, standardised and after a constant."""
    sample, x = frame.sample, frame.design.build(frame.coded, frame.index)[:, frame.scaling.kept]
    x = np.column_stack([np.ones(len(x)), x])
    x = standardise(x, sample.weights, np.arange(1), True, np.arange(0))[1]
    return replace(sample, x=x, intercept=True, kernel=False)


def _kernel_ratio(frame: ModelFrame, bandwidth: Any) -> tuple[KernelRatio, pd.DataFrame]:
    # Imported here because statsmodels takes longer to load than a fit takes to run.
    from .._sigma.bandwidth import RULES, select, uniform_bandwidth
    from .._sigma.density import Density

    sample, variables, live, levels = frame.sample, frame.design.variables, frame.live, frame.levels
    names = [variables[j].name for j in live]
    points = frame.coded[:, live]
    centre, scale = moments(points, sample.weights)
    points = np.where(levels == 0, (points - centre) / scale, points)

    rule, given = RULES[0], np.full(len(live), np.nan)
    if isinstance(bandwidth, str):
        rule = choice("bandwidth", bandwidth, RULES)
    else:
        widest = np.where(levels == 0, np.inf, uniform_bandwidth(levels))
        given = _given(
            bandwidth, [v.name for v in variables], dict(zip(names, widest, strict=True))
        )
    densities = []
    for group in sample.positive, ~sample.positive:
        chosen = select(rule, points[group], levels, sample.weights[group])
        densities.append(Density(points[group], levels, np.where(np.isnan(given), chosen, given)))
    table = pd.DataFrame({"positive": densities[0].bw, "negative": densities[1].bw}, index=names)
    return KernelRatio(points, sample.positive, (densities[0], densities[1])), table


def _given(bandwidth: Any, variables: list[str], widest: dict[str, float]) -> Array:
    """Return a bandwidth for each variable in `widest`; NaN where the user gave none."""
    if isinstance(bandwidth, Mapping | pd.Series):
        by_name = {choice("bandwidth variable", k, variables): v for k, v in bandwidth.items()}
    elif np.ndim(bandwidth) == 0:
        value = number("bandwidth", bandwidth, 0, np.inf)
        by_name = {name: value for name, limit in widest.items() if limit == np.inf}
    elif np.shape(bandwidth) == (len(variables),):
        by_name = dict(zip(variables, bandwidth, strict=True))
    else:
        raise ValueError(
            f"bandwidth needs one value for each of the {len(variables)} variables "
            f"({', '.join(variables)}); got shape {np.shape(bandwidth)}."
        )
    return np.array(
        [
            number(f"The bandwidth of {name!r}", by_name[name], 1e-6, limit, "[]")
            if name in by_name
            else np.nan
            for name, limit in widest.items()
        ]
    )
