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
from .contest import MIN_TRIALS, Rules
from .scores import compare_scores
from .sources import Source
from .trial import Outcome, Plan, Task

#: Two trials share rows if their pairs of equal rows across the trials outnumber this multiple
#: of those within each, plus this margin. In independent trials the two counts are about equal.
_SHARING_FACTOR = 1.5
_SHARING_MARGIN = 5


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
    tasks = [(setting, trial) for trial in range(n_trials) for setting in range(len(sources))]
    remaining = [task for task in tasks if task not in done]
    work = partial(_run_task, plan, list(sources.values()))
    try:
        for task, outcome in run_all(work, remaining, n_jobs, "Trials", progress):
            done[task] = outcome
            if checkpoint is not None:
                checkpoint.add(task, outcome)
    except KeyboardInterrupt:
        unfinished = [trial for setting, trial in tasks if (setting, trial) not in done]
        n_trials = min(unfinished, default=n_trials)
        if n_trials < MIN_TRIALS:
            raise
    finally:
        if checkpoint is not None:
            checkpoint.close()
    return {
        name: [done[setting, trial] for trial in range(n_trials)]
        for setting, name in enumerate(sources)
    }


def _run_task(plan: Plan, sources: list[Source], task: Task) -> Outcome:
    setting, trial = task
    return plan.run(sources[setting], trial)


def gather(
    plan: Plan,
    outcomes: Mapping[Hashable, list[Outcome]],
    method: str | None,
    one_frame: bool,
    rules: Rules,
) -> Comparison:
    """Compare the methods on the trials that succeeded."""
    failures = _failure_table(outcomes)
    scores = {setting: _score_table(plan, trials) for setting, trials in outcomes.items()}
    tables = {setting: _comparable(table) for setting, table in scores.items()}
    tables = {setting: table for setting, table in tables.items() if not table.empty}
    if not tables:
        raise ValueError(
            f"No method succeeded in two trials. The first failure: {failures['error'][0]}"
        )

    notes = list(_notes_on_trials(outcomes, failures))
    left_out = [str(setting) for setting in scores if setting not in tables]
    if left_out:
        notes.append(f"Left out, since no method succeeded twice: {', '.join(left_out)}.")

    rows_are_shared = one_frame or any(_share_rows(trials) for trials in outcomes.values())
    if method is None:
        method = "corrected" if rows_are_shared else "paired"
    if rows_are_shared and method == "corrected":
        notes.append("The trials share rows, so the corrected t-test is used.")
    elif rows_are_shared:
        notes.append("The trials share rows, so this test is too eager. Use method='corrected'.")

    test_ratios = {
        setting: float(np.nanmean([outcome.test_ratio for outcome in outcomes[setting]]))
        for setting in tables
    }
    lower_is_better = METRICS[plan.metric]
    comparison = compare_scores(tables, method, test_ratios, lower_is_better, rules)
    at_prior = f" at π = {plan.prior:g}" if plan.prior and plan.metric == "accuracy" else ""
    return replace(
        comparison,
        _facts=(("Score", f"{plan.metric}{at_prior}, on the test rows"), *comparison._facts),
        _notes=(*notes, *comparison._notes),
        _scores=scores,
        _failures=failures,
    )


def _failure_table(outcomes: Mapping[Hashable, list[Outcome]]) -> pd.DataFrame:
    rows = []
    for setting, trials in outcomes.items():
        for trial, outcome in enumerate(trials):
            rows += [(setting, trial, name, error) for name, error in outcome.errors.items()]
    return pd.DataFrame(rows, columns=FAILURE_COLUMNS)


def _score_table(plan: Plan, trials: list[Outcome]) -> pd.DataFrame:
    """Return a row per trial and a column per method, with NaN where it failed."""
    rows = [outcome.scores for outcome in trials]
    return pd.DataFrame(rows, columns=list(plan.methods), dtype=float).rename_axis("trial")


def _comparable(scores: pd.DataFrame) -> pd.DataFrame:
    """Drop the methods that failed most, until every pair has two trials in common."""
    while not scores.empty:
        present = scores.notna().to_numpy(dtype=int)
        trials_in_common = present.T @ present
        if trials_in_common.min() >= MIN_TRIALS:
            break
        scores = scores.drop(columns=scores.count().idxmin())
    return scores


def _share_rows(trials: list[Outcome]) -> bool:
    """Return whether equal rows are clearly commoner across two trials than within one."""
    hashes = [outcome.row_hashes for outcome in trials if outcome.row_hashes is not None]
    if len(hashes) < 2:
        return False
    first = pd.Series(hashes[0]).value_counts()
    second = pd.Series(hashes[1]).value_counts()
    pairs_across = (first * second).sum()
    pairs_within = ((first * (first - 1)).sum() + (second * (second - 1)).sum()) / 2
    return pairs_across > _SHARING_FACTOR * pairs_within + _SHARING_MARGIN


def _notes_on_trials(
    outcomes: Mapping[Hashable, list[Outcome]], failures: pd.DataFrame
) -> Iterator[str]:
    """Yield a note on each method that failed or warned, and on dropped test rows."""
    trials = [outcome for in_setting in outcomes.values() for outcome in in_setting]
    for name, errors in failures.groupby("method", sort=False)["error"]:
        yield (
            f"{name!r} failed in {len(errors)} of {len(trials)} trials (see .failures), first with "
            f"{errors.iloc[0]}"
        )

    warned: dict[Hashable, list[str]] = {}
    for outcome in trials:
        for name, message in outcome.warnings.items():
            warned.setdefault(name, []).append(message)
    for name, messages in warned.items():
        yield (
            f"{name!r} warned in {len(messages)} of {len(trials)} trials, first with {messages[0]}"
        )

    most_dropped = max(outcome.n_dropped for outcome in trials)
    if most_dropped:
        yield f"Test rows with missing values were dropped: at most {most_dropped} in a trial."
