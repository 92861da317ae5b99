"""How much worse a fit does when one input variable is shuffled among the rows.

A row takes its new value from the population, not from the rows as they were sampled. So the loss
is the population's, and positives and unlabeled rows estimate the same one as labelled rows do.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from .._effects.inputs import Input, named_inputs
from .._frame.sample import Array
from .._utils.progress import progress_bar
from .evaluation_set import Trial
from .performance import Metric

_NEEDED_FOR = "importance()"


def losses(
    trial: Trial, metric: Metric, n_repeats: int, alpha: float, seed: int, progress: bool | None
) -> pd.DataFrame:
    """Return a row for each variable, the most important first."""
    jury = trial.jury
    variables = named_inputs(trial.fit.encoder, _NEEDED_FOR)
    of_folds = [named_inputs(fold.fit.encoder, _NEEDED_FOR) for fold in trial.folds]
    rows = np.concatenate([fold.rows for fold in trial.folds])
    rng = np.random.default_rng(seed)
    donors = np.array([np.concatenate([*_donors(trial, rows, rng)]) for _ in range(n_repeats)])
    intact, on_intact = metric.measure(jury, trial.verdicts(trial.scores))

    found = {}
    for name in progress_bar(variables, len(variables), "Variables", progress):
        values = variables[name].values(trial.inputs).iloc[rows]
        own = [each[name] for each in of_folds]
        shuffled = (_scores(trial, own, values.iloc[each]) for each in donors)
        measured = [metric.measure(jury, trial.verdicts(scores)) for scores in shuffled]
        drops = metric.direction * (intact - np.array([value for value, _ in measured]))
        on_shuffled = np.array([influence for _, influence in measured])

        # A row moves the estimate as itself, and through the rows that were given its value.
        as_itself = on_shuffled.mean(axis=0)
        as_donor = np.bincount(donors.ravel(), (on_shuffled - as_itself).ravel(), len(rows))
        error, freedom = jury.error(on_intact - as_itself - as_donor / n_repeats)
        if jury.counts.max() > 1:  # a row's observations share a donor, and so its noise
            error = np.hypot(error, drops.std(ddof=1) / np.sqrt(n_repeats))
        margin = stdtrit(freedom, 1 - alpha / 2) * error
        found[name] = drops.mean() + 0, error, drops.mean() - margin, drops.mean() + margin
    columns = ["estimate", "std.error", "conf.low", "conf.high"]
    table = pd.DataFrame(found.values(), pd.Index(found, name="variable"), columns)
    return table.sort_values("estimate", ascending=False, kind="stable")


def _donors(trial: Trial, rows: Array, rng: np.random.Generator) -> Iterator[Array]:
    """Yield, by fold, the rows whose values its own take. With equal weights each gives once."""
    population = trial.jury.population()
    for fold in trial.folds:
        order = rng.permutation(len(rows))
        reached = np.cumsum((population * fold.readable[rows])[order])
        steps = (np.arange(len(fold.rows)) + rng.random()) / max(len(fold.rows), 1)
        yield rng.permutation(order[np.searchsorted(reached, steps * reached[-1], "right")])


def _scores(trial: Trial, own: list[Input], values: pd.Series) -> Array:
    """Return the jury's scores if a variable has `values`. Each fold's fit reads it as `own`."""
    scores = []
    start = 0
    for fold, variable in zip(trial.folds, own, strict=True):
        stop = start + len(fold.rows)
        moved = variable.with_values(fold.inputs, values.iloc[start:stop])
        try:
            scores.append(fold.fit.scores(moved).min(axis=0))
        except ValueError as error:
            raise ValueError(
                f"Shuffling {variable.variable.name!r} makes rows that the model cannot score. "
                f"Compute the term that combines it with others as a column first. ({error})"
            ) from error
        start = stop
    return np.concatenate(scores)
