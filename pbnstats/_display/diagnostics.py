"""Four panels that show what a fit rests on."""

from __future__ import annotations

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from .._core.sample import Array
from .._results.fit import Fit, LinearFit
from .._results.margins import MOST_ROWS
from .plots import BLUE, GREY, ORANGE, plain

_MOST_TERMS = 15


def diagnostics(fit: Fit, axes: Sequence[Axes] | None) -> list[Axes]:
    if axes is None:
        axes = plt.subplots(2, 2, figsize=(10, 7.5), layout="constrained")[1]
    panels = list(np.ravel(np.asarray(axes, dtype=object)))
    if len(panels) != len(PANELS):
        raise ValueError(f"axes must be four Axes, as from plt.subplots(2, 2); got {len(panels)}.")
    for draw, ax in zip(PANELS, panels, strict=True):
        if not draw(fit, ax):
            ax.set_axis_off()
    return panels


def _sigma(fit: Fit, ax: Axes) -> bool:
    if fit.sigma is None:
        return False
    _by_group(fit, fit.sigma[0], np.linspace(0, 1, 41), ax)
    name = "Confidence" if fit.method.name == "pconf" else "Probability of being observed, σ"
    ax.set(xlabel=name, title=name.split(",")[0])
    return True


def _weights(fit: Fit, ax: Axes) -> bool:
    rows = fit.frame.sample.weights
    weight = fit.method.weights(rows[None], fit.sigma, fit.choice.k_star[0])[1][0] / rows
    if not weight.any():
        return False
    effective = (rows @ np.abs(weight)) ** 2 / (rows @ weight**2)
    _by_group(fit, weight * rows.sum() / (rows @ np.abs(weight)), 40, ax)
    ax.set(xlabel="Weight as a negative, over the mean absolute weight", yscale="log")
    ax.set_title(f"Weights: effective sample size {effective:,.0f} of {rows.sum():,.0f}")
    return True


def _scores(fit: Fit, ax: Axes) -> bool:
    rows = slice(None, None, 1 + len(fit.frame.coded) // MOST_ROWS)
    score = np.minimum(*fit.scores(fit.frame.coded[rows]))
    _by_group(fit, score, 40, ax, rows)
    ax.axvline(0, color="black", lw=1)
    ax.set(xlabel="Score, positive from 0", title="Scores of the rows fitted")
    return True


def _draws(fit: Fit, ax: Axes) -> bool:
    if not isinstance(fit, LinearFit) or not fit.has_errors:
        return False
    draws = fit.restored_draws.loc[:, fit.restored_draws.std() > 0].iloc[:, :_MOST_TERMS]
    errors = (draws - fit.params[draws.columns]) / draws.std()
    height = np.random.default_rng(0).uniform(-0.3, 0.3, len(errors))
    for j, name in enumerate(errors):
        ax.plot(errors[name], j + height, ".", ms=3, color=BLUE, alpha=0.5)
    ax.axvline(0, color=GREY, ls=":")
    ax.set_yticks(range(errors.shape[1]), [plain(name) for name in errors])
    ax.invert_yaxis()
    ax.set(xlabel="Draw less estimate, in standard errors", title="Bootstrap draws")
    return True


def _by_group(
    fit: Fit, values: Array, bins: Array | int, ax: Axes, rows: slice = slice(None)
) -> None:
    role, weights = fit.frame.sample.role[rows], fit.frame.sample.weights[rows]
    values = values.round(9)
    edges = np.histogram_bin_edges(values, bins)
    for j, name in enumerate(fit.method.groups):
        counts = np.histogram(values[role == j], edges, weights=weights[role == j])[0]
        colour = "0.5" if name == "Unlabeled" else [BLUE, ORANGE][j]
        ax.stairs(counts, edges, fill=True, alpha=0.5, color=colour, label=name)
    ax.set_ylabel("Observations")
    ax.legend()


#: Each draws on an Axes, and returns whether the fit has what it shows.
PANELS = _sigma, _weights, _scores, _draws
