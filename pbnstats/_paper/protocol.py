"""The paper's settings and methods, as arguments for `study`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from .._api.fitting import pbn, pn
from .._api.results import Results
from ..datasets import Split, load_published, make_situation, split_wireless

FORMULA = "label ~ ."
#: The factors c by which Tables 5 and 6 misjudge φ.
FACTORS = (0.5, 0.7, 1.0, 1.3, 1.5)
#: The tables that measure accuracy in situations 1 to 4 have the situations' numbers.
SYNTHETIC_TABLES = (1, 2, 3, 4)
#: The number of the table that misjudges φ in each situation.
SENSITIVITY_TABLES = {1: 5, 2: 6}
WIRELESS_TABLE = 7
#: The room that the negatives come from in each row of the wireless table; None for all rooms.
_ROOMS = (1, 3, 4, None)


@dataclass(frozen=True)
class Experiment:
    """The rows of one of the paper's tables, and the options that it prints for them."""

    table: int
    sources: dict[str, Callable[..., Split]]
    n_trials: int
    #: The values of k to choose from.
    grid: tuple[float, ...]
    bandwidth: str | float


def synthetic(situation: int) -> Experiment:
    """Return the experiment of Table 1, 2, 3 or 4. The paper gives no bandwidth for these."""
    sources: dict[str, Any] = {
        setting: partial(make_situation, situation, bias)
        for bias, setting in enumerate(_settings(situation))
    }
    return Experiment(
        table=situation,
        sources=sources,
        n_trials=10,
        grid=(0.3, 0.5, 0.7, 1, 1.5, 2, 4),
        bandwidth="normal_reference",
    )


def wireless(data: pd.DataFrame) -> Experiment:
    """Return the experiment of Table 7."""
    sources: dict[str, Any] = {
        setting: partial(split_wireless, data, room)
        for setting, room in zip(_settings(WIRELESS_TABLE), _ROOMS, strict=True)
    }
    return Experiment(
        table=WIRELESS_TABLE,
        sources=sources,
        n_trials=100,
        grid=(0.5, 0.7, 0.9, 1, 1.2, 1.5, 2),
        bandwidth=0.1,
    )


def estimate_phi(split: Split) -> float:
    """Return the false-negative rate of a supervised fit on the reference set."""
    supervised = pn(FORMULA, split.reference, solver="newton")
    called_negative = supervised.predict(which="class") == 0
    return float(called_negative[split.reference["label"] == 1].mean())


def methods(experiment: Experiment) -> dict[str, Callable[..., Results]]:
    """Return the methods of Tables 1 to 4 and 7."""
    naive = {"k": 1, "calibrate": False, "bandwidth": experiment.bandwidth}
    return {
        "A.PbN as printed": adjusted(experiment, printed=True),
        "default, same φ": adjusted(experiment, printed=False),
        "default, no φ": partial(_pooled, pbn, {}),
        "N.PbN": partial(_pooled, pbn, naive),
        "PN": partial(_pooled, pn, {"prior": None}),
        "PN, no validation rows": partial(pn, prior=None),
        "PN with the prior": partial(_pooled, pn, {}),
    }


def adjusted(experiment: Experiment, printed: bool, factor: float = 1.0) -> Callable[..., Results]:
    """Return adjusted PbN aimed at `factor` times the estimated φ: the paper's, or the default."""
    paper = {"calibrate": False, "k": experiment.grid, "bandwidth": experiment.bandwidth}
    return partial(_adjusted, paper if printed else {}, factor)


def _adjusted(options: dict[str, Any], factor: float, train: pd.DataFrame, split: Split) -> Results:
    phi = factor * estimate_phi(split)
    return pbn(FORMULA, train, prior=split.prior, phi=phi, validation=split.validation, **options)


def _pooled(
    fit: Callable[..., Results], options: dict[str, Any], train: pd.DataFrame, split: Split
) -> Results:
    """Fit a method that needs no validation rows to those and the training rows together."""
    rows = pd.concat([train, split.validation])
    arguments = {"prior": split.prior} | options
    return fit(FORMULA, rows, **arguments)


def _settings(table: int) -> list[str]:
    """Return the names of a published table's rows."""
    return load_published().query(f"table == {table} and column == 'PN'")["setting"].tolist()
