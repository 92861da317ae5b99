"""Read format version 1, by translating it to version 2.

The translation builds only records, so it does not depend on the classes of a fit. Version 1 does
not hold the formula's fitted transforms, which are fitted again from the saved rows.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..._api.fit import Fit
from ..._frame.sample import Array
from .. import reading
from ..record import Damaged, Record, TooNew
from .patsy_terms import patsy_terms

#: The methods and losses whose false-negative rate was cross-fitted, rather than leave-one-out.
_CROSS_FITTED = {"upu", "nnpu", "pubn", "sigmoid", "double_hinge"}


def read(model: Record, caller: Mapping[str, Any] | None) -> Fit:
    """Build a `Fit` from version 1. `caller` has the caller's names if the file is trusted."""
    try:
        return reading.read(_translated(model), caller)
    except TooNew as error:  # nothing is ever added to this version
        raise Damaged(f"it has {error}") from None


def _translated(model: Record) -> Record:
    method = _section(model, "method")
    design = _section(model, "design")
    frame = _section(model, "frame")
    fit = _section(model, "fit")
    origins = fit.of_type("origins", dict)
    formula = _formula(design)
    has_sigma_line = method.text("name") == "pbn"
    return Record(
        "model",
        method=_method(method, origins),
        prior=method.value("prior"),
        rho=method.value("rho"),
        sigma_origin=origins.get("sigma", "given") if has_sigma_line else None,
        bandwidth=fit.value("bandwidth"),
        arguments=model.value("arguments"),
        settings=_settings(_section(model, "settings"), tuned="alpha" in origins),
        formula=formula,
        encoder=_encoder(design, frame),
        tally=_sample_sizes(frame),
        rule=_rule(model, fit, frame),
        covariance=_covariance(model),
        rows=_rows(frame, fit, model.of_type("arguments", dict)),
        statistics=None,
    )


def _section(record: Record, name: str) -> Record:
    fields = record.of_type(name, dict)
    record.require(all(isinstance(key, str) for key in fields), name, "has a wrong key")
    return Record(name, **fields)


def _fields(record: Record, *names: str) -> dict[str, Any]:
    """Return the fields that version 2 has under the same names."""
    return {name: record.value(name) for name in names}


def _method(method: Record, origins: dict[str, str]) -> Record:
    name = method.text("name")
    prior = method.value("prior")
    rho = method.value("rho")
    estimated = origins.get("prior") == "estimated"
    floor = method.optional(method.number, "floor") or 0.0
    unlabeled = {"prior": prior, "prior_estimated": estimated, "single": method.value("single")}
    fields = {
        "pbn": {"prior": prior, "given_rho": None if "rho" in origins else rho},
        "pn": {"prior": None if "prior" in origins else prior},
        "upu": unlabeled,
        "nnpu": unlabeled | {"beta": abs(floor)},
        "pubn": {"prior": prior, "prior_estimated": estimated, "rho": rho},
        "pconf": {"prior": None, "prior_estimated": False},
    }
    method.require(name in fields, "name", "is unknown")
    return Record(name, **fields[name])


def _settings(settings: Record, tuned: bool) -> Record:
    copied = _fields(settings, "loss", "solver", "alpha", "seed", "grid", "by_risk", "phi")
    copied |= _fields(settings, "calibrate", "gamma", "l1_ratio", "gated")
    return Record("settings", tuned=tuned, **copied)


def _formula(design: Record) -> Record:
    """Return the formula's record, with its right side expanded by patsy but not evaluated."""
    saved = design.child("formula", "formula")
    formula = reading.aliased_formula(saved, saved.text("right"))
    terms = [list(term) for term in patsy_terms(formula)]
    copied = _fields(saved, "text", "left", "columns")
    return Record("formula", terms=terms, names=design.of_type("names", dict), **copied)


def _encoder(design: Record, frame: Record) -> Record:
    basis = frame.optional(frame.child, "basis", "basis")
    kernel = basis and Record("kernel", **_fields(basis, "landmarks", "width", "mixing"))
    scaling = _fields(frame.child("scaling", "scaling"), "kept", "centre", "scale", "unit")
    return Record(
        "encoder",
        variables=design.value("variables"),
        design=None,
        features=Record("features", kernel=kernel, **scaling),
        layout=frame.value("layout"),
        **_fields(frame.child("labels", "labels"), "positive", "other"),
    )


def _sample_sizes(frame: Record) -> Record:
    sample = frame.child("sample", "sample")
    used = frame.array("used", (None,)).astype(bool)
    n_rows = int(used.sum())
    clusters = sample.optional(sample.positions, "clusters", n_rows, n_rows)
    validation = sample.optional(sample.child, "validation", "sample")
    sizes = np.bincount(sample.positions("role", 3, n_rows), sample.array("weights", (n_rows,)))
    return Record(
        "tally",
        sizes=[round(size) for size in sizes],
        n_rows=n_rows,
        n_dropped=len(used) - n_rows,
        n_clusters=None if clusters is None else len(np.unique(clusters)),
        n_validation=validation and _n_observations(validation),
        notes=frame.value("notes"),
    )


def _n_observations(sample: Record) -> int:
    n_rows = len(sample.array("x", (None, None)))
    return round(sample.array("weights", (n_rows,)).sum())


def _rows(frame: Record, fit: Record, arguments: dict[str, Any]) -> Record:
    sample = frame.child("sample", "sample")
    # If no σ was given, the argument names a way to estimate it, and no column.
    per_row = (
        ["weights", "groups"] if frame.value("sigma") is None else ["weights", "groups", "sigma"]
    )
    return Record(
        "rows",
        other_columns=[name for name in map(arguments.get, per_row) if isinstance(name, str)],
        given=frame.of_type("given", pd.DataFrame),
        data=frame.of_type("data", pd.DataFrame),
        used=frame.value("used"),
        inputs=frame.value("coded"),
        group=sample.value("role"),
        sigma=fit.value("sigma"),
        digest=sample.value("x"),
        **_fields(sample, "weights", "clusters"),
    )


def _rule(model: Record, fit: Record, frame: Record) -> Record:
    choice = fit.child("choice", "choice")
    path_fnr = choice.array("path_fnr", (1, None), finite=False)[0]
    calibration = _scalar(choice, "shift")
    gate = fit.optional(fit.child, "gate", "gate")
    guarantee = fit.optional(fit.child, "guarantee", "guarantee")
    guarantee_shift = 0.0 if guarantee is None else guarantee.number("shift")
    path_coef = None
    if "linear" in model.fields:
        estimate = _section(model, "linear").child("estimate", "estimate")
        fitted_model = _linear(
            estimate, guarantee_shift, is_kernel=frame.value("basis") is not None
        )
        path_coef = estimate.value("path")
        path_converged = estimate.value("path_converged")
        fitted_by = {
            _section(model, "method").text("name"),
            _section(model, "settings").text("loss"),
        }
        measured = "cross-fitted" if gate or fitted_by & _CROSS_FITTED else "leave-one-out"
    else:
        fitted_model = _network(_section(model, "network"), calibration + guarantee_shift)
        path_converged = np.ones(len(path_fnr), dtype=bool)
        measured = "on the held-out positives"
    if guarantee or frame.child("sample", "sample").value("validation"):
        measured = "on the validation positives"
    return Record(
        "rule",
        scorer=fitted_model,
        path_fnr=path_fnr,
        path_converged=path_converged,
        path_coef=path_coef,
        k=_scalar(choice, "k_star"),
        calibration=calibration,
        boundary_phi=_scalar(choice, "phi"),
        boundary_fnr=_scalar(choice, "fnr"),
        measured=measured,
        gate=gate and _gate(gate),
        guarantee=guarantee and _guarantee(guarantee),
    )


def _scalar(choice: Record, name: str) -> float:
    """Return a number that was stored as a batch of one."""
    return float(choice.array(name, (1,), finite=False)[0])


def _linear(estimate: Record, guarantee_shift: float, is_kernel: bool) -> Record:
    """Return a linear or kernel model's record, with the guarantee's shift in its intercept.

    The saved intercept already includes the calibration shift.
    """
    coef: Array = estimate.array("coef", (None,)).astype(float)
    coef[:1] += guarantee_shift
    copied = _fields(estimate, "converged", "gradient")
    return Record("rbf" if is_kernel else "linear", coef=coef, **copied)


def _network(network: Record, shift: float) -> Record:
    copied = _fields(network, "hidden", "state", "description", "history", "epoch", "stopped_early")
    return Record("mlp", shift=shift, n_held_out=network.value("n_held"), **copied)


def _gate(gate: Record) -> Record:
    novelty = gate.child("novelty", "novelty")
    space = novelty.child("space", "space")
    return Record(
        "gate",
        spreads=space.value("scale"),
        **_fields(space, "levels", "knots", "images", "whitener"),
        **_fields(novelty, "reference", "typical"),
        **_fields(gate, "variables", "scale", "shift", "phi", "boundary_fnr", "fnr"),
    )


def _guarantee(guarantee: Record) -> Record:
    copied = _fields(guarantee, "confidence", "rank", "shift", "fnr")
    return Record("guarantee", n_positives=_n_observations(guarantee.child("held")), **copied)


def _covariance(model: Record) -> Record:
    if "linear" not in model.fields:
        return Record("no covariance")
    bootstrap = _section(_section(model, "linear"), "bootstrap")
    draws = _fields(bootstrap.child("draws", "draws"), "coef", "prior")
    return Record("bootstrap", **_fields(bootstrap, "n_boot", "scheme", "one_step"), **draws)
