"""Set up the two kernel densities behind σ̃ from a model frame and the `bandwidth` argument."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._arrays.sample import Array, moments
from .._arrays.scaling import is_constant
from .._methods.pbn import KernelRatio
from .frame import ModelFrame
from .options import choice, number


def kernel_ratio(frame: ModelFrame, bandwidth: Any) -> tuple[KernelRatio, pd.DataFrame]:
    """Return the density ratio, and the bandwidths by variable and group."""
    # Imported here because statsmodels takes longer to load than a fit takes to run.
    from .._arrays.bandwidth import RULES, select, uniform_bandwidth
    from .._arrays.density import Density

    sample, variables = frame.sample, frame.design.variables
    # A variable whose columns were all dropped has no say in the densities either.
    constant = is_constant(frame.coded)
    live = [j for j in frame.design.sources(frame.scaling.kept) if not constant[j]]
    if not live:
        raise ValueError("pbn() needs at least one variable that varies. Add one to the formula.")
    names = [variables[j].name for j in live]
    levels = np.array([len(variables[j].levels or ()) for j in live])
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
