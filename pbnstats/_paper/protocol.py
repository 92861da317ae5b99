"""The paper's settings and methods, as arguments for `study`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from .._api.negatives import pbn, pn
from .._api.results import Results
from ..datasets import Split, load_published, make_situation, split_wireless

FORMULA = "label ~ ."
FACTORS = (0.5, 0.7, 1.0, 1.3, 1.5)


@dataclass(frozen=True)
class Experiment:
    """The rows of one of the paper's tables, and the options that it prints for them."""

    table: int
    sources: dict[str, Callable[..., Split]]
    n_trials: int
    grid: tuple[float, ...]
    bandwidth: str | float


def synthetic(situation: int) -> Experiment:
    """Return the experiment of Table 1, 2, 3 or 4. The paper gives no bandwidth for these."""
    rows = enumerate(_settings(situation))
    sources: dict[str, Any] = {
        name: partial(make_situation, situation, bias) for bias, name in rows
    }
    return Experiment(situation, sources, 10, (0.3, 0.5, 0.7, 1, 1.5, 2, 4), "normal_reference")


def wireless(data: pd.DataFrame) -> Experiment:
    """Return the experiment of Table 7."""
    rows = zip(_settings(7), (1, 3, 4, None), strict=True)
    sources: dict[str, Any] = {name: partial(split_wireless, data, room) for name, room in rows}
    return Experiment(7, sources, 100, (0.5, 0.7, 0.9, 1, 1.2, 1.5, 2), 0.1)


def estimate_phi(split: Split) -> float:
    """Return the false-negative rate of a supervised fit on the reference set."""
    missed = pn(FORMULA, split.reference, solver="newton").predict(which="class") == 0
    return float(missed[split.reference["label"] == 1].mean())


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
    return fit(FORMULA, pd.concat([train, split.validation]), **{"prior": split.prior, **options})


def _settings(table: int) -> list[str]:
    return load_published().query(f"table == {table} and column == 'PN'")["setting"].tolist()
