"""A fit as the records of format version 1, and back."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._core.basis import Basis
from .._core.losses import LOSSES
from .._core.sample import Array, Sample
from .._core.scaling import Scaling
from .._formula.design import Design
from .._formula.frame import ModelFrame, fitted_columns
from .._formula.rewriting import Formula
from .._inference.bootstrap import Draws
from .._inputs.arrays import Layout
from .._inputs.columns import Variable
from .._inputs.labels import Labels
from .._learners.linear import Estimate
from .._learners.settings import Settings
from .._learners.training import Training
from .._methods.base import Method
from .._methods.nnpu import NNPU
from .._methods.pbn import PbN
from .._methods.pconf import Pconf
from .._methods.pn import PN
from .._methods.pubn import PUbN
from .._methods.upu import UPU
from .._results.call import Call, Unsaved
from .._results.fit import Fit, LinearFit, NetworkFit
from .._results.replicates import Replicates
from .._rule.gate import Gate
from .._rule.guarantee import Guarantee
from .._rule.novelty import Novelty, Space
from .._rule.selection import Choice
from .codec import Codec, Unsavable
from .safety import FromNumpy, Untrusted, read_terms, stand_in

#: These names are the format. If a class changes, translate here; do not change a name.
RECORDS: dict[str, tuple[type, str]] = {
    "basis": (Basis, "landmarks width mixing"),
    "choice": (Choice, "best k_star phi shift fnr path_fnr"),
    "draws": (Draws, "coef prior"),
    "estimate": (Estimate, "coef converged gradient path path_converged"),
    "formula": (Formula, "text left right columns"),
    "gate": (Gate, "variables novelty scale shift phi boundary_fnr fnr"),
    "guarantee": (Guarantee, "confidence rank held margin shift fnr"),
    "labels": (Labels, "positive other"),
    "layout": (Layout, "shape names"),
    "novelty": (Novelty, "space reference typical"),
    "numpy": (FromNumpy, "name"),
    "sample": (Sample, "x role weights clusters intercept validation offset kernel"),
    "scaling": (Scaling, "kept centre scale unit"),
    "space": (Space, "levels knots images scale whitener"),
    "training": (Training, "epochs batch_size learning_rate patience holdout hidden"),
    "unsaved": (Unsaved, "kind"),
    "variable": (Variable, "name levels"),
}
_FIT = ("sigma", "choice", "origins", "bandwidth", "gate", "guarantee")
_FRAME = ("used", "sigma", "labels", "scaling", "basis", "notes", "layout", "validation_coded")
_SETTINGS = (
    "solver",
    "alpha",
    "seed",
    "grid",
    "by_risk",
    "phi",
    "calibrate",
    "gamma",
    "l1_ratio",
    "gated",
)


def to_records(fit: Fit) -> dict[str, Any]:
    """Return the sections of a file."""
    frame, terms, given = fit.frame, fit.frame.design.terms, fit.call.arguments
    names = {*terms.aliases, *terms.formula.used(terms.formula.left)}
    names |= {v for v in map(given.get, ("weights", "groups", "sigma")) if isinstance(v, str)}

    def trimmed(rows: Any) -> Any:
        rows = pd.DataFrame(rows) if isinstance(rows, dict) else rows
        return (
            rows.loc[:, rows.columns.map(str).isin(names)]
            if isinstance(rows, pd.DataFrame)
            else rows
        )

    arguments = given | {k: trimmed(given[k]) for k in ("validation", "unlabeled") if k in given}
    arguments |= {"n_jobs": None, "progress": None, "device": None}
    fnr = np.full(1, fit.fnr[0]) if fit.fnr and np.isnan(fit.choice.fnr[0]) else fit.choice.fnr
    return {
        "method": {"name": fit.method.name, "prior": fit.prior, "rho": fit.rho}
        | {"single": fit.method.single, "floor": fit.method.floor},
        "arguments": {name: _or_unsaved(value) for name, value in arguments.items()},
        "settings": _pick(fit.settings, _SETTINGS) | {"loss": fit.settings.loss.name},
        "design": {"formula": terms.formula, "variables": frame.design.variables}
        | {"names": {name: _or_unsaved(stand_in(value)) for name, value in terms.own.items()}},
        "frame": _pick(frame, _FRAME)
        | {"given": trimmed(frame.given), "data": trimmed(frame.data), "coded": frame.coded}
        | {"sample": replace(frame.sample, x=_digest(frame.sample.x))},
        "fit": _pick(fit, _FIT) | {"choice": fit.choice._replace(fnr=fnr)},
        **_model(fit),
    }


def from_records(
    found: dict[str, Any],
    functions: Mapping[str, Callable[..., Any]],
    caller: Mapping[str, Any] | None,
) -> Fit:
    """Undo `to_records`. `caller` has the caller's names, if the file is trusted."""
    arguments, frame = found["arguments"], _frame(found, caller)
    terms, function = frame.design.terms, functions[found["method"]["name"]]
    text = " ~ ".join(terms.sides(without=arguments["offset"]))
    common = found["fit"] | {
        "frame": frame,
        "method": _method(frame.sample.role, found["fit"]["sigma"], **found["method"]),
        "settings": Settings(**found["settings"] | {"loss": LOSSES[found["settings"]["loss"]]}),
        "call": Call(function, text, terms, frame.given, frame.layout, arguments),
    }
    if "linear" in found:
        replicates = Replicates(n_jobs=None, progress=None, **found["linear"]["bootstrap"])
        return LinearFit(**common, estimate=found["linear"]["estimate"], replicates=replicates)
    from .._learners.neural.epochs import Trained
    from .._learners.neural.models import rebuild

    saved = found["network"]
    network = rebuild(frame.sample.x.shape[1], saved["hidden"], saved["state"])
    trained = Trained(network, saved["history"], saved["epoch"], saved["stopped_early"])
    return NetworkFit(**common, trained=trained, **_pick(saved, ("description", "n_held")))


def _model(fit: Fit) -> dict[str, Any]:
    if isinstance(fit, LinearFit):
        bootstrap = {"draws": fit.draws} | _pick(fit.replicates, ("n_boot", "scheme", "one_step"))
        return {"linear": {"estimate": fit.estimate, "bootstrap": bootstrap}}
    assert isinstance(fit, NetworkFit)
    if not isinstance(fit.call.arguments["model"], str):
        raise ValueError(
            "A file cannot hold your own module, which is code. Pickle the result, or save "
            "res.module.state_dict() and res.intercept_shift."
        )
    state = fit.trained.network.module.state_dict()
    return {
        "network": _pick(fit, ("description", "n_held"))
        | _pick(fit.trained, ("history", "epoch", "stopped_early"))
        | {"hidden": list((fit.call.arguments["training"] or Training()).hidden)}
        | {"state": {name: values.cpu().numpy() for name, values in state.items()}}
    }


def _frame(found: dict[str, Any], caller: Mapping[str, Any] | None) -> ModelFrame:
    """Learn the formula's columns again from the saved rows, and check that they are the same."""
    saved, parts = dict(found["frame"]), found["design"]
    terms = read_terms(parts["formula"], parts["names"], found["arguments"]["offset"], caller)
    sample, coded = saved.pop("sample"), saved.pop("coded")
    design = Design(terms, parts["variables"], coded, sample.weights)
    built = design.build(coded, range(len(coded)))
    x = fitted_columns(design, saved["scaling"], saved["basis"], built).x
    if not np.allclose(_digest(x), sample.x, rtol=1e-6, atol=1e-6):
        raise Untrusted(
            "The formula no longer gives the columns that were fitted. Define the functions that "
            "it calls as they were."
        )
    return ModelFrame(sample=replace(sample, x=x), design=design, **saved)


def _method(
    role: Array, sigma: Array, name: str, prior: float, rho: float, single: bool, floor: float
) -> Method:
    """Return the method at its fitted values, which is all that is needed after the bootstrap."""
    methods: dict[str, Callable[[], Method]] = {
        "pbn": lambda: PbN(role, prior, rho, sigma[0]),
        "pn": lambda: PN(role, prior),
        "upu": lambda: UPU(role, prior, single),
        "nnpu": lambda: NNPU(role, prior, single, -floor),
        "pubn": lambda: PUbN(role, prior, rho),
        "pconf": lambda: Pconf(sigma[0]),
    }
    return methods[name]()


def _digest(x: Array) -> Array:
    return np.vstack([x[:20], np.abs(x).mean(axis=0)])


def _pick(source: Any, names: tuple[str, ...]) -> dict[str, Any]:
    return {
        name: source[name] if isinstance(source, dict) else getattr(source, name) for name in names
    }


def _or_unsaved(value: Any) -> Any:
    try:
        Codec(RECORDS, {}).encode(value)
    except Unsavable:
        return Unsaved(type(value).__name__)
    return value
