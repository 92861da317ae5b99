"""Run a study's trials, and gather their outcomes into a comparison."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from .._core.progress import run_all
from .._inference.metrics import METRICS
from .checkpoint import Checkpoint
from .comparison import FAILURE_COLUMNS, Comparison
from .contest import Rules
from .scores import compare_scores
from .sources import Source
from .trial import Outcome, Plan


def run_trials(
    plan: Plan,
    sources: Mapping[Hashable, Source],
    n_trials: int,
    n_jobs: int | None,
    progress: bool | None,
    path: str | os.PathLike[str] | None,
) -> dict[Hashable, list[Outcome]]:
    """Return each setting's outcomes, in order: after Ctrl-C, those of the first trials."""
    checkpoint = None if path is None else Checkpoint(path, plan, sources)
    done = {} if checkpoint is None else checkpoint.done
    tasks = [(j, trial) for trial in range(n_trials) for j in range(len(sources))]
    work, left = partial(_run, plan, list(sources.values())), [t for t in tasks if t not in done]
    try:
        for task, outcome in run_all(work, left, n_jobs, "Trials", progress):
            done[task] = outcome
            if checkpoint is not None:
                checkpoint.add(task, outcome)
    except KeyboardInterrupt:
        n_trials = min((task[1] for task in tasks if task not in done), default=n_trials)
        if n_trials < 2:
            raise
    return {name: [done[j, trial] for trial in range(n_trials)] for j, name in enumerate(sources)}


def _run(plan: Plan, sources: list[Source], task: tuple[int, int]) -> Outcome:
    return plan.run(sources[task[0]], task[1])


def gather(
    plan: Plan,
    outcomes: Mapping[Hashable, list[Outcome]],
    method: str | None,
    one_frame: bool,
    rules: Rules,
) -> Comparison:
    """Compare the methods on the trials that succeeded."""
    failures = pd.DataFrame(
        [
            (setting, trial, name, error)
            for setting, trials in outcomes.items()
            for trial, outcome in enumerate(trials)
            for name, error in outcome.errors.items()
        ],
        columns=FAILURE_COLUMNS,
    )
    scores = {
        setting: pd.DataFrame(
            [o.scores for o in trials], columns=list(plan.methods), dtype=float
        ).rename_axis("trial")
        for setting, trials in outcomes.items()
    }
    tables = {setting: _comparable(table) for setting, table in scores.items()}
    tables = {setting: table for setting, table in tables.items() if not table.empty}
    if not tables:
        raise ValueError(
            f"No method succeeded in two trials. The first failure: {failures['error'][0]}"
        )

    shared = one_frame or any(map(_share_rows, outcomes.values()))
    notes = list(_reports(outcomes, failures))
    if lost := [setting for setting in scores if setting not in tables]:
        notes.append(f"Left out, since no method succeeded twice: {', '.join(map(str, lost))}.")
    if shared and method in (None, "corrected"):
        notes.append("The trials share rows, so the corrected t-test is used.")
    elif shared:
        notes.append("The trials share rows, so this test is too eager. Use method='corrected'.")
    method = method or ("corrected" if shared else "paired")
    ratios = {s: float(np.nanmean([o.ratio for o in outcomes[s]])) for s in tables}
    found = compare_scores(tables, method, ratios, METRICS[plan.metric], rules)
    at = f" at π = {plan.prior:g}" if plan.prior and plan.metric == "accuracy" else ""
    return replace(
        found,
        _facts=(("Score", f"{plan.metric}{at}, on the test rows"), *found._facts),
        _notes=(*notes, *found._notes),
        _scores=scores,
        _failures=failures,
    )


def _comparable(scores: pd.DataFrame) -> pd.DataFrame:
    """Drop the methods that failed most, until every pair has two trials in common."""
    while not scores.empty:
        present = scores.notna().to_numpy(dtype=int)
        if (present.T @ present).min() >= 2:
            break
        scores = scores.drop(columns=scores.count().idxmin())
    return scores


def _share_rows(trials: list[Outcome]) -> bool:
    """Return whether equal rows are clearly commoner across two trials than within one."""
    counts = [pd.Series(o.rows).value_counts() for o in trials if o.rows is not None][:2]
    if len(counts) < 2:
        return False
    across = (counts[0] * counts[1]).sum()
    within = sum((count * (count - 1)).sum() for count in counts) / 2
    return across > 1.5 * within + 5


def _reports(outcomes: Mapping[Hashable, list[Outcome]], failures: pd.DataFrame) -> Iterator[str]:
    trials = [outcome for each in outcomes.values() for outcome in each]
    for name, errors in failures.groupby("method", sort=False)["error"]:
        yield (
            f"{name!r} failed in {len(errors)} of {len(trials)} trials (see .failures), first with "
            f"{errors.iloc[0]}"
        )
    for name in dict.fromkeys(name for outcome in trials for name in outcome.warnings):
        said = [outcome.warnings[name] for outcome in trials if name in outcome.warnings]
        yield f"{name!r} warned in {len(said)} of {len(trials)} trials, first with {said[0]}"
    if dropped := max(outcome.dropped for outcome in trials):
        yield f"Test rows with missing values were dropped: at most {dropped} in a trial."
