"""Set up `pbn` with known margins: check the other arguments, and rake the negatives."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._frame.margins import Margins, margin_columns, margin_table
from .._frame.model_frame import ModelFrame
from .._methods.margins import MarginsPbN
from .._methods.pbn import PbN
from .._utils.options import quoted_list
from .feasibility import InfeasibleMargins, require_met
from .raking import Raking, RakingSummary

#: The arguments that concern σ̃, each with its default.
_SIGMA_DEFAULTS = {"k": None, "sigma": "auto", "bandwidth": "normal_reference"}
#: A share of unseen negatives under this is zero but for rounding.
_MIN_UNSEEN = 1e-9


def check_arguments(arguments: dict[str, Any]) -> None:
    """Refuse the arguments of `pbn` that have no effect with margins, or that contradict them."""
    for name, default in _SIGMA_DEFAULTS.items():
        value = arguments[name]
        if not (isinstance(value, str | None) and value == default):
            raise ValueError(
                f"{name} has no effect with margins, which take the place of σ̃. Leave it out."
            )
    if arguments["unseen"] == "anywhere":
        raise ValueError(
            "margins take the unseen negatives to be the seen ones in other proportions, and "
            "unseen='anywhere' says that they are not. Leave one of the two out."
        )
    if arguments["phi"] is None and arguments["confidence"] is not None:
        raise ValueError("With margins there is no default φ to guarantee. Give phi.")
    if arguments["phi"] is not None and not arguments["calibrate"]:
        raise ValueError(
            "With margins, phi only moves the intercept, which calibrate=False forbids. Leave one "
            "of the two out."
        )


def reweighted(unraked: PbN, frame: ModelFrame, margins: Margins) -> MarginsPbN:
    """Return the method that rakes these rows to the margins, at the prior and ρ of `unraked`."""
    sample = frame.sample
    observed = sample.counts()
    prior = unraked.prior
    rho = unraked.rho(observed).item()
    assert isinstance(prior, float)
    if 1 - prior - rho < _MIN_UNSEEN:
        raise InfeasibleMargins(
            "The margins cannot be met: at rho = 1 - prior no negative is unseen, so there is "
            "nothing to reweight. Lower rho."
        )
    rows = np.flatnonzero(frame.used)
    if frame.counted is not None:
        rows = rows[frame.counted.origins]
    found = margin_columns(margins, frame.data, frame.encoder.layout)
    table = margin_table(margins, {key: values.iloc[rows] for key, values in found.items()})
    raking = Raking(table.values, table.known, observed, prior, rho)
    rho_is_given = unraked.given_rho is not None
    require_met(raking, table.margins, rho_is_given)
    outcome = RakingSummary.of(raking, table.margins, sample.freq_weights)
    if not raking.rank:
        raise ValueError(
            f"The negatives are all alike in {quoted_list(outcome.variables)}, so those margins "
            "have no effect. Give others, or leave margins out."
        )
    return MarginsPbN(
        prior=prior,
        assumed_rho=rho,
        given_rho=unraked.given_rho,
        raking_summary=outcome,
        raking=raking,
    )
