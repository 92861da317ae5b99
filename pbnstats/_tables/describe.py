"""Put a fit into words and rounded figures: the contents of its summary."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from .fit import Fit
from .notes import notes
from .summary import Summary


def describe(fit: Fit, tidy: pd.DataFrame, alpha: float, method: str) -> Summary:
    """Return the summary of `fit`, whose coefficient table is `tidy`."""
    columns: dict[str, tuple[str, Callable[[Any], str]]] = {
        "term": ("", str),
        "estimate": ("coef", figure),
        "std.error": ("std err", figure),
        "statistic": ("z", "{:.2f}".format),
        "p.value": ("P>|z|", p_value),
        "conf.low": (f"[{alpha / 2:g}", figure),
        "conf.high": (f"{1 - alpha / 2:g}]", figure),
    }
    cells = [[columns[name][0], *map(columns[name][1], tidy[name])] for name in tidy]
    facts = (*_data(fit), *_assumptions(fit), *_fitting(fit, method))
    return Summary(_title(fit), facts, (tuple(zip(*cells, strict=True)),), tuple(notes(fit)))


def figure(value: float) -> str:
    """Round to four decimals, or to four digits where those would hide the value."""
    return f"{value:.4f}" if value == 0 or 1e-3 <= abs(value) < 1e6 else f"{value:.3e}"


def p_value(value: float) -> str:
    """Round a p value, never to zero."""
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def _title(fit: Fit) -> str:
    if fit.sigma is None:
        return fit.method.title
    naive = fit.settings.grid == (1.0,) and not fit.settings.calibrate
    return f"{'Naive' if naive else 'Adjusted'} {fit.method.title}"


def _data(fit: Fit) -> Iterator[tuple[str, str]]:
    frame = fit.frame
    formula = frame.design.terms.formula
    label = formula.show(formula.left)
    yield "Formula", formula.text
    yield "Positives", f"{fit.sizes[0]} ({label} = {frame.labels.positive})"
    yield fit.method.other, f"{fit.sizes[1]} ({label} = {frame.labels.other})"
    if frame.sample.validation is not None:
        yield "Validation positives", f"{frame.sample.validation.weights.sum():.0f}"
    if (frame.sample.weights != 1).any():
        yield "Frequency weights", f"{sum(fit.sizes)} observations in {frame.used.sum()} rows"
    yield "Rows dropped", str((~frame.used).sum())


def _assumptions(fit: Fit) -> Iterator[tuple[str, str]]:
    settings, estimate = fit.settings, fit.estimate
    if fit.method.prior is None:
        yield "Prior π", f"{fit.sizes[0] / sum(fit.sizes):.4g} (assumed: the sample's share)"
    else:
        yield "Prior π", f"{fit.method.prior:.4g} (given)"
    rho = fit.method.rho(fit.frame.sample.weights[None])
    if rho is not None:
        yield "Observed negatives ρ", f"{rho[0]:.4g} ({'given' if fit.rho_given else 'assumed'})"
        origin = "assumed" if settings.phi is None else "given"
        yield (
            "Target FNR φ",
            f"{estimate.phi[0]:.4g} ({origin})" if settings.uses_phi else "not used",
        )
        yield "Observation prob. σ̃", fit.sigma_source
        grid = settings.grid
        among = f"best of {len(grid)}, from {grid[0]:.3g} to {grid[-1]:.3g}"
        yield "k*", f"{estimate.k_star[0]:.4g} ({among if len(grid) > 1 else 'given'})"
        shift = f"{estimate.shift[0]:+.4f}" if settings.calibrate else "none (not calibrated)"
        yield "Intercept shift", shift
    source = "cross-fitted" if settings.loss.no_newton else "leave-one-out"
    if fit.frame.sample.validation is not None:
        source = "on the validation positives"
    yield "False-negative rate", f"{estimate.fnr[0]:.4f} (achieved, {source})"


def _fitting(fit: Fit, method: str) -> Iterator[tuple[str, str]]:
    estimate, clusters = fit.estimate, fit.frame.sample.clusters
    ridge = f"ridge alpha = {fit.alpha:.3g}" if fit.alpha else "no penalty"
    yield "Loss", f"{fit.settings.loss.name}, {ridge}"
    outcome = "converged" if estimate.converged[0] else "NOT converged"
    yield "Solver", f"{fit.settings.solver}, {outcome} (gradient {estimate.gradient[0]:.0e})"
    if fit.n_boot:
        units = "" if clusters is None else f", on {clusters.max() + 1} clusters"
        succeeded = f"{len(fit.draws.coef)} of {fit.n_boot} replicates succeeded"
        yield "Bootstrap", f"{succeeded}{units}; {method} intervals"
