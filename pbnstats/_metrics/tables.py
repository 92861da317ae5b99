"""How well a fit classifies the rows of a trial."""

from __future__ import annotations

from typing import NamedTuple

import pandas as pd

from . import curves
from .confusion import Cells, Confusion
from .evaluation_set import Trial
from .metrics import BEYOND_NOISE
from .performance import OF_SCORES, Verdicts

_CLASSES = ["negative", "positive"]


class Measured(NamedTuple):
    """The first two are those of `Evaluation`."""

    table: pd.DataFrame
    confusion: pd.DataFrame
    alpha: float
    #: The number of observations beside the positives.
    n_others: int
    #: At the fit's threshold, and at every one.
    cells: Cells
    curve: Cells
    calibration: curves.Calibration
    #: Whether an estimate from unlabeled rows was out of range; and whether by more than noise.
    is_cut: bool
    contradicts_prior: bool


def measure(trial: Trial, alpha: float) -> Measured:
    jury = trial.jury
    verdicts = trial.verdicts(trial.scores)
    confusion = Confusion.of(jury, verdicts.called, alpha)
    intervals = confusion.intervals()
    intervals |= {name: each.interval(jury, verdicts, alpha) for name, each in OF_SCORES.items()}
    names = pd.Index(intervals, name="metric")
    table = pd.DataFrame(
        map(tuple, intervals.values()), names, ["estimate", "conf.low", "conf.high"]
    )
    counts = pd.DataFrame(
        confusion.cells.table() * jury.counts.sum(),
        pd.Index(_CLASSES, name="actual"),
        pd.Index(_CLASSES, name="called"),
    )
    return Measured(
        table=table,
        confusion=counts.round(9),  # so that whole numbers are whole
        alpha=alpha,
        n_others=jury.sizes[1],
        cells=confusion.cells,
        curve=curves.at_every_threshold(jury, verdicts),
        calibration=curves.Calibration.of(jury, verdicts, alpha),
        is_cut=_out_of_range(trial, verdicts, confusion, 0.0),
        contradicts_prior=_out_of_range(trial, verdicts, confusion, BEYOND_NOISE),
    )


def _out_of_range(trial: Trial, verdicts: Verdicts, confusion: Confusion, errors: float) -> bool:
    """Return whether some estimate lies more than so many standard errors outside its range."""
    if trial.jury.others == "negatives":
        return False
    around = confusion.around(errors)
    found = (around.false < 0).all() or (around.false > 1 - around.prior).all()
    for metric in OF_SCORES["auc"], OF_SCORES["brier"]:
        value, influence = metric.measure(trial.jury, verdicts)
        found |= abs(value - 0.5) > 0.5 + errors * trial.jury.error(influence)[0]
    return bool(found)
