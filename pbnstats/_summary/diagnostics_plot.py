"""Four panels that show what a fit rests on."""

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
from .captions import plain
from .plots import BLUE, GREY, GROUP_STYLES, four_axes, height_for, strongest

WEIGHTS, DRAWS = "The weights", "Bootstrap draws"
_BINS = 40
#: The least height of a panel, in inches.
_HEIGHT = 3.75


def diagnostics(fit: Fit, axes: Sequence[Axes] | None) -> list[Axes]:
    sample = fit.rows("plot_diagnostics()").sample
    if axes is None:
        heights = [_HEIGHT, draws_height(fit)]
        size = 10, sum(heights)
        axes = plt.subplots(2, 2, figsize=size, height_ratios=heights, layout="constrained")[1]
    panels = four_axes(axes)
    for draw, ax in zip(PANELS.values(), panels, strict=True):
        if not draw(fit, sample, ax):
            ax.set_axis_off()
    return panels


def draws_height(fit: Fit) -> float:
    """Return the inches that the panel of draws needs."""
    return (
        max(_HEIGHT, 0.75 * height_for(len(estimates.params(fit)))) if _has_draws(fit) else _HEIGHT
    )


def _has_draws(fit: Fit) -> bool:
    return fit.covariance.available() and fit.covariance.draws() is not None


def has_telling_weights(fit: Fit, sample: Sample) -> bool:
    """Unless σ, margins or sampling weights vary them, they only repeat the groups' sizes."""
    return (
        fit.uses_sigma or isinstance(fit.method, MarginsPbN) or sample.sampling_weights is not None
    )


def _sigma(fit: Fit, sample: Sample, ax: Axes) -> bool:
    if fit.sigma is None:
        return False
    _by_group(fit, sample, fit.sigma[0], ax, np.linspace(0, 1, _BINS + 1))
    if isinstance(fit.method, Pconf):
        ax.set(xlabel="Confidence", title="Confidence")
    else:
        ax.set(xlabel="Probability of being observed, σ", title="Probability of being observed")
    return True


def _weights(fit: Fit, sample: Sample, ax: Axes) -> bool:
    times = sample.freq_weights
    _, w_neg = fit.weights()
    weight = w_neg[0] / times  # of one observation
    if not weight.any():
        return False
    total = times @ np.abs(weight)
    effective = total**2 / (times @ weight**2)
    _by_group(fit, sample, weight * times.sum() / total, ax)
    ax.set(xlabel="Weight as a negative, over the mean absolute weight", yscale="log")
    ax.set_title(f"Weights: effective sample size {effective:,.0f} of {times.sum():,.0f}")
    return True


def _scores(fit: Fit, sample: Sample, ax: Axes) -> bool:
    rows = slice(None, None, 1 + len(sample.x) // MOST_ROWS)
    _by_group(fit, sample, fit.fitted_scores(rows).min(axis=0), ax, rows=rows)
    ax.axvline(fit.rule.cut, color="black", lw=1)
    ax.set(
        xlabel=f"Score, positive from {round(fit.rule.cut, 9) + 0:.3g}",
        title="Scores of the rows fitted",
    )
    return True


def _draws(fit: Fit, sample: Sample, ax: Axes) -> bool:
    if not _has_draws(fit):
        return False
    draws = coefficients.draws(fit).loc[:, coefficients.errors(fit) > 0]
    shown, left_out = strongest(draws.T, coefficients.strengths(fit), "terms")
    draws = shown.T
    count = f"{len(shown)} of {len(estimates.params(fit))} terms"
    some = ""
    if left_out:
        some = f": the strongest {count}"
    elif len(shown) < len(estimates.params(fit)):
        some = f": the {count} that have errors"
    errors = (draws - estimates.params(fit)[draws.columns]) / draws.std()
    jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(errors))
    for j, name in enumerate(errors):
        ax.plot(errors[name], j + jitter, ".", ms=3, color=BLUE, alpha=0.5)
    ax.axvline(0, color=GREY, ls=":")
    ax.set_yticks(range(errors.shape[1]), [plain(name) for name in errors], size="small")
    ax.invert_yaxis()
    ax.set(xlabel="Draw less estimate, in standard errors", title=DRAWS + some)
    return True


def _by_group(
    fit: Fit,
    sample: Sample,
    values: Array,
    ax: Axes,
    bins: Array | int = _BINS,
    rows: slice = slice(None),
) -> None:
    """Draw a histogram for each group of the `values` of some `rows`."""
    values = values.round(9)  # so that values equal but for rounding share a bin
    edges = np.histogram_bin_edges(values, bins)
    for number, group in enumerate(fit.method.roles):
        inside = sample.role[rows] == number
        counts, _ = np.histogram(values[inside], edges, weights=sample.total_weights[rows][inside])
        colour = GROUP_STYLES[number][0] if group.labelled else "0.5"
        ax.stairs(counts, edges, fill=True, alpha=0.5, color=colour, label=group.name)
    ax.set_ylabel("Observations" if sample.sampling_weights is None else "Weighted observations")
    ax.legend()


#: By name. Each draws on an Axes, and returns whether the fit has what it shows.
PANELS = {
    "σ by group": _sigma,
    WEIGHTS: _weights,
    "Scores by group": _scores,
    DRAWS: _draws,
}
