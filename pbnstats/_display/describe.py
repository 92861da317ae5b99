"""Put a fit into words and rounded figures: the contents of its summary."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import pandas as pd

from .._core.minibatch import RISK_TOLERANCE
from .._core.risk import floored
from .._formula.frame import ModelFrame
from .._results.fit import Fit, LinearFit, NetworkFit
from .._results.margins import average_effects, averaged_rows
from .notes import notes
from .summary import Summary
from .text import Table

Facts: TypeAlias = Iterator[tuple[str, str]]


def describe_linear(fit: LinearFit, table: pd.DataFrame, alpha: float, method: str) -> Summary:
    """Return the summary of `fit`, whose coefficients are in `table`."""
    frame, lasso = fit.frame, fit.settings.l1_ratio
    kind = "lasso" if lasso == 1 else f"elastic net (l1_ratio {lasso:g})" if lasso else "ridge"
    facts = [*_common(fit, f"{kind} alpha"), *_solving(fit, method)]
    if frame.basis is not None:
        facts.insert(-2, ("Model", f"Gaussian kernel, {len(frame.basis.landmarks)} landmarks"))
        link, rows = fit.settings.loss.probability, averaged_rows(frame)
        table = table.assign(size=average_effects(frame, fit.coef[None], link, *rows, True).iloc[0])
    elif lasso and fit.has_errors:
        table = table.assign(kept=(fit.restored_draws != 0).mean())
    cells = coefficient_cells(table, alpha, "coef" if frame.basis is None else "mean slope")
    return Summary(_title(fit), tuple(facts), (cells,), tuple(notes(fit)))


def coefficient_cells(table: pd.DataFrame, alpha: float, heading: str) -> Table:
    """Round a table with the columns of `tidy`; `heading` is that of the estimates."""
    columns: dict[str, tuple[str, Callable[[Any], str]]] = {
        "estimate": (heading, figure),
        "std.error": ("std err", figure),
        "statistic": ("z", "{:.2f}".format),
        "p.value": ("P>|z|", p_value),
        "conf.low": (f"[{alpha / 2:g}", figure),
        "conf.high": (f"{1 - alpha / 2:g}]", figure),
        "size": ("size", "{:.3f}".format),
        "kept": ("kept", "{:.2f}".format),
    }
    cells = [[columns[name][0], *map(columns[name][1], table[name])] for name in table]
    return tuple(zip(["", *map(str, table.index)], *cells, strict=True))


def describe_network(fit: NetworkFit) -> Summary:
    """Return the summary of a network, whose table is the history of the epoch that was kept."""
    trained = fit.trained
    ran = f"{len(trained.history)} epochs" + ", stopped early" * trained.stopped_early
    facts = (
        *_common(fit, "weight decay"),
        ("Model", fit.description),
        ("Solver", f"{fit.settings.solver}, {ran}; {fit.n_held} rows held out"),
    )
    rows = ((name, figure(value)) for name, value in trained.kept.items())
    table = (("", f"epoch {trained.epoch}"), *rows)
    return Summary(_title(fit), facts, (table,), tuple(notes(fit)))


def figure(value: float) -> str:
    """Round to four decimals, or to four digits where those would hide the value."""
    return f"{value:.4f}" if value == 0 or 1e-3 <= abs(value) < 1e6 else f"{value:.3e}"


def p_value(value: float) -> str:
    """Round a p value, never to zero."""
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def data_facts(frame: ModelFrame, groups: tuple[str, ...]) -> Facts:
    """Yield the formula and the counts of rows."""
    formula, sample = frame.design.terms.formula, frame.sample
    label = formula.show(formula.left)
    if frame.layout is None:
        yield "Formula", formula.text
    else:
        yield "Inputs", f"an array with rows of shape {frame.layout.shape}"
        label = "label"
    values = [f" ({label} = {value})" for value in (frame.labels.positive, frame.labels.other)]
    for j, (name, size) in enumerate(zip(groups, sample.sizes, strict=True)):
        yield name, f"{size}{values[j] if j < 2 <= len(groups) else ''}"
    if sample.validation is not None:
        yield "Validation positives", str(sample.validation.sizes[0])
    if (sample.weights != 1).any():
        yield "Frequency weights", f"{sum(sample.sizes)} observations in {frame.used.sum()} rows"
    yield "Rows dropped", str((~frame.used).sum())


def _title(fit: Fit) -> str:
    adjusted = fit.settings.grid != (1.0,) or fit.settings.calibrate
    if fit.method.knob == "k" and adjusted:
        return f"Adjusted {fit.method.title}"
    return "Naive " * (fit.method.name == "pbn") + fit.method.title


def _common(fit: Fit, penalty: str) -> Facts:
    method, origins = fit.method, fit.origins
    yield from data_facts(fit.frame, method.groups)
    if method.groups[1:] == ("Unlabeled",):
        yield "Sampling", "single" if method.single else "case-control"
    if fit.prior is not None:
        origin = origins.get("prior", "given")
        if origin == "estimated" and isinstance(fit, LinearFit) and fit.has_errors:
            origin += f", std err {fit.draws.prior.std(ddof=1):.3f}"
        yield "Prior π", f"{fit.prior:.4g} ({origin})"
    if fit.rho is not None:
        yield "Observed negatives ρ", f"{fit.rho:.4g} ({origins.get('rho', 'given')})"
    yield from _tuning(fit)
    if fit.fnr is not None:
        yield "False-negative rate", "{:.4f} (achieved, {})".format(*fit.fnr)
    if (sure := fit.guarantee) is not None:
        rank = f"score {sure.rank} from the bottom of {sure.held.sizes[0]} validation positives"
        yield "Guarantee", f"FNR at most φ with confidence {sure.confidence:g}; threshold at {rank}"
    ridge = f"{penalty} = {fit.alpha:.3g}" if fit.alpha else "no penalty"
    chosen = f" ({origins['alpha']})" if "alpha" in origins else ""
    yield "Loss", f"{fit.settings.loss.name}, {ridge}{chosen}"
    if method.groups[1:] == ("Unlabeled",):
        up, down = fit.risk_parts
        both = f"positives' part {up:.4f}, negatives' part {round(down, 4) + 0:.4f}"
        yield "Training risk", f"{floored(up, down, method.floor):.4f} ({both})"


def _tuning(fit: Fit) -> Facts:
    settings, choice, grid = fit.settings, fit.choice, fit.settings.grid
    among = f"best of {len(grid)}, from {grid[0]:.3g} to {grid[-1]:.3g}" if grid[1:] else "fixed"
    chosen = f"{choice.k_star[0]:.4g} ({among})"
    if fit.method.knob == "tau":
        yield "tau", chosen
    if fit.method.knob != "k":
        return
    origin = "assumed" if settings.phi is None else "given"
    yield "Target FNR φ", f"{fit.phi:.4g} ({origin})" if settings.uses_phi else "not used"
    if fit.method.name == "pbn":
        yield "Observation prob. σ̃", fit.origins.get("sigma", "given")
    yield "k*", chosen
    yield "Intercept shift", f"{fit.shift:+.4f}" if settings.calibrate else "none (not calibrated)"
    if (gate := fit.gate) is not None:
        shares = f"{gate.fnr - gate.boundary_fnr:.3f} of the positives beside the boundary's"
        yield "Novelty gate", f"rejects {shares} {gate.boundary_fnr:.3f}"


def _solving(fit: LinearFit, method: str) -> Facts:
    solver, clusters = fit.settings.solver, fit.frame.sample.clusters
    test = f"gradient {fit.estimate.gradient:.0e}"
    if fit.settings.l1_ratio:
        solver = "newton on the active set"
    if solver == "sgd" and fit.method.floor is not None:
        solver = "sgd (Kiryo's algorithm)"
        test = f"risk {'within' if fit.converged else 'over'} {RISK_TOLERANCE} of its minimum"
    yield "Solver", f"{solver}, {'converged' if fit.converged else 'NOT converged'} ({test})"
    if fit.n_boot:
        units = "" if clusters is None else f", on {clusters.max() + 1} clusters"
        scheme = "one-step " * (fit.has_errors and fit.replicates.one_step)
        succeeded = f"{len(fit.draws.coef)} of {fit.n_boot} {scheme}replicates succeeded"
        yield "Bootstrap", f"{succeeded}{units}; {method} intervals"
