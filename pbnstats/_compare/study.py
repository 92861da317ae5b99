"""Run a study's trials, and turn their outcomes into a comparison with notes on any failures."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .._diagnostics.note import Note
from .._utils.options import quoted_list, warn
from .._utils.progress import run_all
from .checkpoint import Checkpoint
from .comparison import DROPPED_COLUMNS, FAILURE_COLUMNS, Comparison
from .pairwise import FRIEDMAN, MIN_TRIALS, Criteria, ResultKey
from .scores import compare_scores
from .study_data import Setting, SettingKey, TrialSampler, setting_title
from .study_trial import StudyPlan, Task, TrialOutcome, trial_rng
from .summary import StudyDescription

#: Two trials share rows if their pairs of equal rows across the trials outnumber this multiple
#: of those within each, plus this margin. In independent trials the two counts are about equal.
_SHARING_FACTOR = 1.5
_SHARING_MARGIN = 5


def describe_study(plan: StudyPlan, settings: Mapping[SettingKey, Setting]) -> StudyDescription:
    """Describe what a study will do. Sizes that the rows cannot give are refused here, at once."""
    sizes = {}
    for setting_key, setting in settings.items():
        if isinstance(setting.draw, TrialSampler) and not setting.draw.only_splits:
            try:
                parts = setting.draw(trial_rng(plan.seed, 0)).parts
            except ValueError as error:
                raise ValueError(
                    f"In {setting_title(setting_key) or 'the data'}, {error}"
                ) from None
            sizes[setting_key] = {name: len(rows) for name, rows in parts.items()}
    return StudyDescription(
        metrics={name: replace(metric, function=None) for name, metric in plan.metrics.items()},
        labels=plan.labels,
        priors={setting_key: plan.prior(setting) for setting_key, setting in settings.items()},
        sizes=sizes,
        by_clusters=any("groups" in setting.design for setting in settings.values()),
    )


def run_trials(
    plan: StudyPlan,
    settings: Mapping[SettingKey, Setting],
    n_trials: int,
    n_jobs: int | None,
    progress: bool | None,
    path: str | os.PathLike[str] | None,
) -> dict[SettingKey, list[TrialOutcome]]:
    """Run the trials that no checkpoint has, and return each setting's outcomes in order.

    After Ctrl-C, the outcomes are those of the first trials that every setting finished.
    """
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
        setting_key: [done[setting, trial] for trial in range(n_trials)]
        for setting, setting_key in enumerate(settings)
    }


def _run_task(plan: StudyPlan, settings: list[Setting], task: Task) -> TrialOutcome:
    setting, trial = task
    return plan.run(settings[setting], trial)


def compare_outcomes(
    plan: StudyPlan,
    outcomes: Mapping[SettingKey, list[TrialOutcome]],
    method: str | None,
    criteria: Criteria,
) -> Comparison:
    """Compare the methods on the trials that succeeded."""
    failures = _by_trial(outcomes, FAILURE_COLUMNS, lambda outcome: outcome.errors.items())
    scores = {}
    for number, metric in enumerate(plan.metrics):
        for setting_key, trials in outcomes.items():
            scores[ResultKey(metric, *setting_key)] = _score_table(plan, trials, number)
    tables = {key: _comparable(table) for key, table in scores.items()}
    tables = {key: table for key, table in tables.items() if not table.empty}
    if not tables:
        raise ValueError(
            f"No method succeeded in two trials. The first failure: {failures['error'][0]}"
        )

    notes = list(_notes_on_trials(outcomes, failures))
    left_out = dict.fromkeys(setting_title(key[1:]) for key in scores if key not in tables)
    if left_out:
        notes.append(
            Note(
                "settings-left-out",
                "Settings left out, because no method succeeded in two trials: "
                f"{', '.join(left_out)}.",
            )
        )

    rows_are_shared = plan.labels is not None or any(map(_share_rows, outcomes.values()))
    test = method
    if test is None or test == FRIEDMAN:
        test = "corrected" if rows_are_shared else "paired"
    if rows_are_shared and test == "corrected":
        notes.append(
            Note.detail(
                "corrected-test",
                "The corrected t-test is used because the trials reuse the same rows.",
            )
        )
    elif rows_are_shared:
        anti_conservative = (
            "The trials reuse the same rows, so this test is anti-conservative: its p values are "
            "too small."
        )
        notes.append(
            Note(
                "anti-conservative",
                f"{anti_conservative} Use method='corrected'.",
                footnote=anti_conservative,
            )
        )

    test_ratios = {
        key: float(np.nanmean([outcome.test_ratio for outcome in outcomes[key[1:]]]))
        for key in tables
    }
    lower_is_better = {name: metric.lower_is_better for name, metric in plan.metrics.items()}
    comparison = compare_scores(tables, test, test_ratios, lower_is_better, criteria)
    found = replace(comparison._results, scores=scores)
    if method == FRIEDMAN:
        found = found.ranked()
        if not found.rankings:
            notes.append(
                Note.warning(
                    "no-ranking", "Too many fits failed to rank the methods across the data sets."
                )
            )
            warn(notes[-1].text)

    return replace(
        comparison,
        _results=found,
        _notes=(*notes, *comparison._notes),
        _failures=failures,
        _dropped=_by_trial(outcomes, DROPPED_COLUMNS, _dropped_counts),
    )


def problems(outcomes: Mapping[SettingKey, list[TrialOutcome]], n_trials: int) -> Iterator[Note]:
    """Yield the warnings about the study as a whole."""
    if any(np.mean([o.looks_unlabeled for o in trials]) > 0.5 for trials in outcomes.values()):
        yield Note.warning(
            "test-rows-unlabeled",
            "The test rows that are scored as negatives look like unlabeled rows. If they are "
            "unlabeled, the scores are wrong. Make the data function return test rows with their "
            "true labels.",
        )
    n_done = min(map(len, outcomes.values()))
    if n_done < n_trials:
        yield Note.warning(
            "interrupted",
            f"The study was interrupted, and has only {n_done} of its {n_trials} trials.",
        )


def _by_trial(
    outcomes: Mapping[SettingKey, list[TrialOutcome]],
    columns: list[str],
    rows_of: Callable[[TrialOutcome], Iterable[tuple[Any, ...]]],
) -> pd.DataFrame:
    """Return each trial's rows of a table, after any data set, the setting and the trial."""
    rows = []
    for setting_key, trials in outcomes.items():
        for trial, outcome in enumerate(trials):
            rows += [(*setting_key, trial, *row) for row in rows_of(outcome)]
    table = pd.DataFrame(rows, columns=["data", *columns])
    return table[columns] if all(data is None for data, _ in outcomes) else table


def _dropped_counts(outcome: TrialOutcome) -> list[tuple[int, ...]]:
    counts = outcome.n_dropped, outcome.n_unseen, outcome.n_unseen_validation
    return [counts] if any(counts) else []


def _score_table(plan: StudyPlan, trials: list[TrialOutcome], metric: int) -> pd.DataFrame:
    """Return a row per trial and a column per method, with NaN where it failed."""
    rows = [{name: each[metric] for name, each in outcome.scores.items()} for outcome in trials]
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


def _share_rows(trials: list[TrialOutcome]) -> bool:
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
    outcomes: Mapping[SettingKey, list[TrialOutcome]], failures: pd.DataFrame
) -> Iterator[Note]:
    """Yield a note on each method that failed or warned, and on dropped test rows."""
    trials = [outcome for in_setting in outcomes.values() for outcome in in_setting]
    # These notes also stand under the table of a single setting or data set.
    total = f"{len(trials)} trials" + (" in the whole study" if len(outcomes) > 1 else "")
    for name, errors in failures.groupby("method", sort=False)["error"]:
        failed = f"{name!r} failed in {len(errors)} of {total}"
        yield Note(
            "method-failed",
            f"{failed} (see .failures). The first error was {errors.iloc[0]}",
            footnote=f"{failed}.",
        )

    warned: dict[Hashable, list[str]] = {}
    for outcome in trials:
        for name, message in outcome.warnings.items():
            warned.setdefault(name, []).append(message)
    for name, messages in warned.items():
        how_often = f"{name!r} warned in {len(messages)} of {total}"
        yield Note(
            "method-warned", f"{how_often}. The first warning was {messages[0]}", footnote=""
        )

    most_dropped = max(outcome.n_dropped for outcome in trials)
    if most_dropped:
        why = "missing values" + " or a weight of 0" * any(each.is_weighted for each in trials)
        yield Note(
            "test-rows-dropped",
            f"Test rows with {why}, or with no estimable prediction, were dropped: at most "
            f"{most_dropped} in a trial.",
        )

    n_unseen = [outcome.n_unseen for outcome in trials]
    if any(n_unseen):
        terms = quoted_list(dict.fromkeys(term for each in trials for term in each.unseen_in))
        left_out = (
            f"Test rows with a level of {terms} that the training rows lack were left out for all "
            f"methods: {sum(n_unseen)} in {np.count_nonzero(n_unseen)} of {total}, and at most "
            f"{max(n_unseen)} in a trial"
        )
        text = f"{left_out} (see .dropped). Merge rare levels to keep them."
        yield Note("unseen-levels", text, footnote=f"{left_out}.")
    if most_unseen := max(outcome.n_unseen_validation for outcome in trials):
        yield Note(
            "unseen-validation-levels",
            "Validation rows with a level that the training rows lack were left out: at most "
            f"{most_unseen} in a trial.",
        )
