"""The four diagnostic panels of a fit: σ, weights, scores and bootstrap draws."""

from __future__ import annotations

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from .._api.fit import Fit
from .._effects.rows import MOST_ROWS
from .._frame.sample import Array, Sample
from .._inference import coefficients, estimates
from .._methods.margins import MarginsPbN
from .._methods.pconf import Pconf
from .plots import BLUE, GREY, GROUP_STYLES, escape_math, four_axes, height_for, strongest

WEIGHTS, DRAWS = "The weights", "Bootstrap draws"
_BINS = 40
#: The minimum height of a panel, in inches.
_MIN_HEIGHT = 3.75


def diagnostics(fit: Fit, axes: Sequence[Axes] | None) -> list[Axes]:
    """Draw the four panels, and hide any that does not apply to the fit."""
    sample = fit.rows("plot_diagnostics()").sample
    if axes is None:
        heights = [_MIN_HEIGHT, draws_height(fit)]
        size = 10, sum(heights)
        axes = plt.subplots(2, 2, figsize=size, height_ratios=heights, layout="constrained")[1]
    panels = four_axes(axes)
    for draw, ax in zip(PANELS.values(), panels, strict=True):
        if not draw(fit, sample, ax):
            ax.set_axis_off()
    return panels


def draws_height(fit: Fit) -> float:
    """Return the height in inches of the panel of bootstrap draws."""
    return (
        max(_MIN_HEIGHT, 0.75 * height_for(len(estimates.params(fit))))
        if _has_draws(fit)
        else _MIN_HEIGHT
    )


def _has_draws(fit: Fit) -> bool:
    return fit.covariance.available() and fit.covariance.draws() is not None


def has_varying_weights(fit: Fit, sample: Sample) -> bool:
    """Return whether σ, raking or sampling weights make the risk's weights vary within a role."""
    return (
        fit.uses_sigma or isinstance(fit.method, MarginsPbN) or sample.sampling_weights is not None
    )


def _sigma(fit: Fit, sample: Sample, ax: Axes) -> bool:
    if fit.sigma is None:
        return False
    _histograms_by_role(fit, sample, fit.sigma[0], ax, np.linspace(0, 1, _BINS + 1))
    if isinstance(fit.method, Pconf):
        ax.set(xlabel="Confidence", title="Confidence")
    else:
        ax.set(xlabel="Probability of being observed, σ", title="Probability of being observed")
    return True


def _weights(fit: Fit, sample: Sample, ax: Axes) -> bool:
    freq_weights = sample.freq_weights
    _, w_neg = fit.weights()
    weight = w_neg[0] / freq_weights  # of one observation
    if not weight.any():
        return False
    total = freq_weights @ np.abs(weight)
    effective_size = total**2 / (freq_weights @ weight**2)
    _histograms_by_role(fit, sample, weight * freq_weights.sum() / total, ax)
    ax.set(xlabel="Weight as a negative, over the mean absolute weight", yscale="log")
    ax.set_title(
        f"Weights: effective sample size {effective_size:,.0f} of {freq_weights.sum():,.0f}"
    )
    return True


def _scores(fit: Fit, sample: Sample, ax: Axes) -> bool:
    rows = slice(None, None, 1 + len(sample.x) // MOST_ROWS)
    _histograms_by_role(fit, sample, fit.fitted_scores(rows).min(axis=0), ax, rows=rows)
    ax.axvline(fit.rule.cut, color="black", lw=1)
    ax.set(
        xlabel=f"Score (called positive from {round(fit.rule.cut, 9) + 0:.3g})",
        title="Scores of the training rows",
    )
    return True


def _draws(fit: Fit, sample: Sample, ax: Axes) -> bool:
    if not _has_draws(fit):
        return False
    draws = coefficients.draws(fit).loc[:, coefficients.standard_errors(fit) > 0]
    shown, left_out = strongest(draws.T, coefficients.standardized_sizes(fit), "terms")
    draws = shown.T
    count = f"{len(shown)} of {len(estimates.params(fit))} terms"
    subtitle = ""
    if left_out:
        subtitle = f": the strongest {count}"
    elif len(shown) < len(estimates.params(fit)):
        subtitle = f": the {count} that have standard errors"
    deviations = (draws - estimates.params(fit)[draws.columns]) / draws.std()
    jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(deviations))
    for j, name in enumerate(deviations):
        ax.plot(deviations[name], j + jitter, ".", ms=3, color=BLUE, alpha=0.5)
    ax.axvline(0, color=GREY, ls=":")
    ax.set_yticks(
        range(deviations.shape[1]), [escape_math(name) for name in deviations], size="small"
    )
    ax.invert_yaxis()
    ax.set(xlabel="Replicate minus estimate, in standard errors", title=DRAWS + subtitle)
    return True


def _histograms_by_role(
    fit: Fit,
    sample: Sample,
    values: Array,
    ax: Axes,
    bins: Array | int = _BINS,
    rows: slice = slice(None),
) -> None:
    """Draw a weighted histogram of `values` for each role. `values` has one entry per `rows`."""
    values = values.round(9)  # so that values equal but for rounding share a bin
    edges = np.histogram_bin_edges(values, bins)
    for number, role in enumerate(fit.method.roles):
        inside = sample.role[rows] == number
        counts, _ = np.histogram(values[inside], edges, weights=sample.total_weights[rows][inside])
        colour = GROUP_STYLES[number][0] if role.labelled else "0.5"
        ax.stairs(counts, edges, fill=True, alpha=0.5, color=colour, label=role.name)
    ax.set_ylabel("Observations" if sample.sampling_weights is None else "Weighted observations")
    ax.legend()


#: The panels by name. Each function draws on an Axes, and returns whether it applies to the fit.
PANELS = {
    "Probability of being observed, by class": _sigma,
    WEIGHTS: _weights,
    "Scores by class": _scores,
    DRAWS: _draws,
}
