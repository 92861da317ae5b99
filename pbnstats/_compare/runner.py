"""Run a study's trials: in turn, on several cores or on a cluster, and from any checkpoint."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from .._utils.progress import run_all
from .checkpoint import Checkpoint
from .contest import MIN_TRIALS
from .protocol import Protocol
from .sampling import Sampler
from .sources import Place, Setting, title_of
from .trial import Outcome, Plan, Task, trial_rng


def protocol_of(plan: Plan, settings: Mapping[Place, Setting]) -> Protocol:
    """Return what the study will do. Sizes that the rows cannot give are refused here, at once."""
    sizes = {}
    for place, setting in settings.items():
        if isinstance(setting.draw, Sampler) and not setting.draw.only_splits:
            try:
                parts = setting.draw(trial_rng(plan.seed, 0)).parts
            except ValueError as error:
                raise ValueError(f"In {title_of(place) or 'the data'}, {error}") from None
            sizes[place] = {name: len(rows) for name, rows in parts.items()}
    return Protocol(
        metrics={name: replace(metric, function=None) for name, metric in plan.metrics.items()},
        labels=plan.labels,
        priors={place: setting.prior for place, setting in settings.items()},
        sizes=sizes,
        by_clusters=any(setting.groups for setting in settings.values()),
    )


def run_trials(
    plan: Plan,
    settings: Mapping[Place, Setting],
    n_trials: int,
    n_jobs: int | None,
    progress: bool | None,
    path: str | os.PathLike[str] | None,
) -> dict[Place, list[Outcome]]:
    """Return each setting's outcomes, in order: after Ctrl-C, those of the first trials."""
    checkpoint = None if path is None else Checkpoint(path, plan, settings)
    done = {} if checkpoint is None else checkpoint.done
    tasks = [(setting, trial) for trial in range(n_trials) for setting in range(len(settings))]
    remaining = [task for task in tasks if task not in done]
    work = partial(_run_task, plan, list(settings.values()))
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
        place: [done[setting, trial] for trial in range(n_trials)]
        for setting, place in enumerate(settings)
    }


def _run_task(plan: Plan, settings: list[Setting], task: Task) -> Outcome:
    setting, trial = task
    return plan.run(settings[setting], trial)
