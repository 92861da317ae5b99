"""How well a fit classifies the rows of a trial."""

from __future__ import annotations

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from .._frame.sample import Array, shares
from .evaluation_set import Trial
from .metrics import BEYOND_NOISE, OF_SCORES, Cells, Confusion, Verdicts
from .weights import Jury

_CLASSES = ["negative", "positive"]
#: A curve keeps about this many points.
_CURVE_POINTS = 1000
#: There is a bin for each so many observations of the smaller sample, within these limits.
_PER_BIN = 10
_FEWEST_BINS, _MOST_BINS = 3, 10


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
    calibration: Calibration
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
        curve=at_every_threshold(jury, verdicts),
        calibration=Calibration.of(jury, verdicts, alpha),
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


def at_every_threshold(jury: Jury, verdicts: Verdicts) -> Cells:
    """Return the cells as the threshold falls past each score, or past enough of them to draw."""
    masses = verdicts.by_rank(jury.masses())
    walked = np.cumsum(shares(np.abs(masses)).mean(axis=0))
    at = np.unique(
        np.searchsorted(walked, np.linspace(0, 1, _CURVE_POINTS)).clip(0, len(walked) - 1)
    )
    true, false = np.cumsum(masses, axis=1)[:, at]
    return Cells(jury.prior, true, false)


class Calibration(NamedTuple):
    """By bin: the mean probability, and the share that is positive with its limits."""

    predicted: Array
    observed: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, jury: Jury, verdicts: Verdicts, alpha: float) -> Self:
        """The bins share out both samples, so that rare positives are not all in the last."""
        population = jury.population()
        n_bins = int(np.clip(min(jury.sizes) // _PER_BIN, _FEWEST_BINS, _MOST_BINS))
        at_rank = np.bincount(verdicts.rank, shares(jury.positive) + shares(jury.other)) / 2
        bins = (n_bins * (np.cumsum(at_rank) - at_rank / 2)).astype(int)[verdicts.rank]
        rows = []
        for number in np.unique(bins)[::-1]:
            inside = bins == number
            # Where a rare kind of positive has no unlabeled row beside it, it stands for itself.
            among = population[inside] if population[inside].any() else None
            predicted = np.average(verdicts.probability[inside], weights=among)
            rows.append((predicted, *Confusion.of(jury, inside, alpha).intervals()["precision"]))
        return cls(*np.array(rows).T)
