"""What a reader must know before trusting a fit: its warnings and the summary's notes."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._core.options import listing
from .._core.sample import shares
from .._methods.base import SIGMA_FLOOR
from .._results.fit import Fit, LinearFit, NetworkFit
from .._results.separation import DISTRUST, separation
from .._sigma.best_bin import MARGIN

#: Below these counts a fit warns, and intervals are marked as unreliable.
_TINY_GROUP = 10
_FEW_UNITS = 20

PRIOR_ASSUMPTION = (
    "The estimate of π assumes that the labelled positives are a fair sample of all positives, and "
    "that some region holds positives only. Where the classes overlap everywhere it is too high, "
    "and its interval does not cover that."
)


def problems(fit: Fit) -> Iterator[str]:
    """Yield what is serious enough for a warning."""
    if min(fit.sizes) < _TINY_GROUP:
        groups = zip(fit.sizes, fit.method.groups, strict=True)
        yield (
            f"Only {' and '.join(f'{n} {name.lower()}' for n, name in groups)}: the fit is "
            f"unreliable with fewer than {_TINY_GROUP} in a group. Collect more rows."
        )
    if fit.origins.get("prior") == "estimated" and not MARGIN < (fit.prior or 0) < 1 - MARGIN:
        yield (
            f"The estimate of π is at its limit, {fit.prior}: the unlabeled rows look all alike or "
            "all unlike the positives. Give the prior as a number."
        )
    failed = isinstance(fit, LinearFit) and not fit.converged
    if fit.method.name == "upu" and sum(fit.risk_parts) < 0:
        state = "unbounded below, so no estimate exists" if failed else "negative"
        yield (
            f"The uPU risk is {state}. A true risk is never negative: the fit has learnt which "
            "rows were labelled. Use nnpu(), raise alpha or lower the prior."
        )
    elif failed:
        remedy = "Raise alpha, or try another solver" if fit.alpha else "Leave alpha at its default"
        yield " ".join(["The fit did not converge.", *separation(fit), f"{remedy}."])
    first = int(fit.frame.sample.intercept)
    if isinstance(fit, LinearFit) and fit.settings.l1_ratio and not fit.coef[first:].any():
        yield "The lasso kept no column, so every row gets the same score. Lower alpha."
    if fit.method.name == "pconf" and fit.sigma is not None and fit.sigma.min() == 1:
        yield "Every confidence is 1, which says nothing of where the negatives are."


def notes(fit: Fit) -> list[str]:
    """Return the summary's notes, the gravest first."""
    found = list(problems(fit))
    if isinstance(fit, LinearFit):
        found += [*(separation(fit) if fit.converged else ()), *_intervals(fit)]
    found += [*_tuning(fit), *_sigma(fit), *fit.frame.notes, *_meaning(fit)]
    return found


def _meaning(fit: Fit) -> Iterator[str]:
    """Yield what the coefficients are, and are not."""
    name, what = fit.method.name, "coefficients" if isinstance(fit, LinearFit) else "scores"
    if fit.origins.get("prior") == "estimated":
        yield PRIOR_ASSUMPTION
    if name == "upu" and fit.risk_parts[1] < 0 <= sum(fit.risk_parts):
        yield (
            "The negatives' part of the risk is negative, a sign of overfitting or of too high a "
            f"prior. {DISTRUST}; nnpu() prevents this."
        )
    if fit.settings.loss.scale_note:
        yield f"With this loss {what} are not log-odds: {fit.settings.loss.scale_note}."
    elif fit.method.floor is not None and fit.risk_parts[1] < fit.method.floor + 1e-3:
        yield f"The risk's floor holds the fit back, so {what} are shrunk and are not log-odds."
    elif name == "pconf" and (fit.settings.calibrate or fit.choice.k_star[0] != 1):
        yield f"The {what} describe the adjusted rule, and are not the population's log-odds."
    elif name == "pubn":
        yield f"The {what} are log-odds only as far as the model for σ is right."
    if fit.frame.basis is not None:
        yield (
            "A slope is that of the score, averaged over the rows, and can be near 0 for a "
            "variable whose effect changes sign. Its size is the mean absolute change in "
            "probability per standard deviation, or from the first level. plot_effect() shows its "
            "shape."
        )
    if fit.gate is not None:
        yield (
            "A row is positive only if the boundary and the novelty gate both accept it. The "
            f"{what} are the boundary's; predict(which='rejected_by') tells the two apart."
        )
    if isinstance(fit, NetworkFit):
        yield "A network has no coefficients or standard errors."
    elif name == "pbn":
        yield (
            "Coefficients describe the adjusted rule. Intervals cover sampling noise, not the bias "
            "that unseen negatives leave."
        )


def _intervals(fit: LinearFit) -> Iterator[str]:
    if not fit.n_boot:
        yield "No standard errors, since n_boot=0."
        return
    failed = fit.n_boot - len(fit.draws.coef)
    if failed:
        yield (
            f"{failed} of {fit.n_boot} bootstrap replicates failed (no convergence, or too few "
            "distinct rows in a group) and are left out."
            + (f" {DISTRUST}." if failed > 0.05 * fit.n_boot else "")
        )
    if len(fit.draws.coef) >= 30 and not fit.settings.l1_ratio:
        draws = fit.restored_draws
        middle = (draws.quantile(0.75) - draws.quantile(0.25)) / 1.349  # the SD, if normal
        if len(wild := draws.columns[draws.std() > 2 * middle]):
            yield (
                f"A few replicates lie far out and inflate the standard errors of {listing(wild)}. "
                "Prefer method='percentile' for their intervals."
            )
    if fit.settings.l1_ratio:
        yield (
            "The lasso shrinks the coefficients, and chose among them with the same data. "
            f"{DISTRUST}: they describe the penalised fit, not true effects. 'kept' is the share "
            "of replicates that keep a column. To test those chosen, refit them on other rows."
        )
    if fit.replicates.one_step:
        yield (
            "Each replicate takes one Newton step from the fit in place of a refit. That "
            "agreed with refits in a trial, and no row is influential; bootstrap='full' refits."
        )
    elif fit.replicates.scheme == "one-step":
        yield "One step is not accurate for this fit, so each replicate was refitted in full."
    if "alpha" in fit.origins:
        yield "The bootstrap holds alpha at its chosen value, and does not cover that choice."
    clusters = fit.frame.sample.clusters
    if clusters is not None and clusters.max() + 1 < _FEW_UNITS:
        yield f"Only {clusters.max() + 1} clusters are resampled. {DISTRUST}."
    if _TINY_GROUP <= min(fit.sizes) < _FEW_UNITS:
        yield f"One group has only {min(fit.sizes)} observations. {DISTRUST}."


def _tuning(fit: Fit) -> Iterator[str]:
    settings, choice, knob = fit.settings, fit.choice, fit.method.knob
    grid, k_star = settings.grid, choice.k_star[0]
    phi, fnr = (fit.gate.phi, fit.gate.fnr) if fit.gate else (choice.phi[0], choice.fnr[0])
    if knob == "k" and len(grid) > 1 and k_star in (grid[0], grid[-1]):
        closed = "The intercept shift closes any gap to φ."
        remedy = closed if settings.calibrate else "Widen k, or use calibrate=True."
        yield f"k* = {k_star:.3g} is at the edge of the grid. {remedy}"
    if isinstance(fit, LinearFit) and fit.converged and not fit.estimate.path_converged.all():
        failed = (f"{k:.3g}" for k in np.array(settings.powers)[~fit.estimate.path_converged])
        yield f"The fit did not converge at {knob} = {', '.join(failed)}; the best other is used."
    if fit.gate and not settings.calibrate and fit.gate.boundary_fnr > phi:
        yield f"The boundary alone rejects more than φ = {phi:.3g}. Use calibrate=True."
    elif (settings.calibrate or fit.gate) and fit.guarantee is None and abs(fnr - phi) > 0.02:
        yield (
            f"The nearest reachable false-negative rate to φ = {phi:.3g} is {fnr:.3g}: the "
            "positives are few, or their scores are tied."
        )


def _sigma(fit: Fit) -> Iterator[str]:
    if fit.sigma is None or fit.method.name != "pbn":
        return
    sigma, sample = fit.sigma[0], fit.frame.sample
    if sigma.min() > 1 - 1e-9:
        yield "Degenerate σ̃: it is 1 on every row, so no negative is unseen and k has no effect."
        return
    if np.ptp(sigma) < 1e-3:
        yield f"Degenerate σ̃: it is about {sigma.mean():.3g} on every row, so it tells none apart."
        return
    near = 0.01 * np.ptp(sigma)
    is_label = np.where(sample.positive, sigma > sigma.max() - near, sigma < sigma.min() + near)
    if shares(sample.weights) @ is_label > 0.95:
        yield (
            "Degenerate σ̃: on over 95% of rows it only repeats the label, so k merely reweights "
            "the two groups. They barely overlap"
            + ", or the bandwidth is too small" * (fit.bandwidth is not None)
            + "."
        )
    floored = shares(sample.weights) @ (sigma <= SIGMA_FLOOR)
    if floored > 0.05:
        yield (
            f"Degenerate σ̃: {floored:.0%} of rows are at its floor of {SIGMA_FLOOR}, where a row "
            "has the largest weight. Check rho, or the sigma values given."
        )
