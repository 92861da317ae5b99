"""A file of a study's finished trials: a line of JSON that names the study, then one per trial."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._io.atomic import check_writable, write
from .digest import digest
from .sources import Place, Setting
from .trial import Outcome, Plan, Task, trial_rng

_KIND = "pbnstats study checkpoint"
_FORMAT = f"{_KIND} 2"


class Checkpoint:
    """An open checkpoint file. `done` has the outcomes that it held, by task.

    Its first line has, for each part of the study, the digests that the part may have: that at the
    start, and any that running the study gave it, as when a method counts its own calls.
    """

    def __init__(
        self, path: str | os.PathLike[str], plan: Plan, settings: Mapping[Place, Setting]
    ) -> None:
        self._path = path
        self._methods = list(plan.methods)
        target = check_writable(path)
        content = target.read_bytes() if target.exists() else b""
        if content and _KIND.encode() not in content.partition(b"\n")[0]:
            raise ValueError(f"{path} is no checkpoint. Give another file name.")

        # Drawing rows runs the user's code, which may change what it holds, so that comes second.
        self._parts = _parts(plan, settings)
        digests = {name: digest(part) for name, part in self._parts.items()}
        draws = (setting.draw(trial_rng(plan.seed, 0)) for setting in settings.values())
        first_rows = [(draw.train, draw.test) for draw in draws]
        digests["a row that is drawn"] = digest(first_rows)
        values = map(_formula_values, settings.values(), (test for _, test in first_rows))
        digests["a name in the formula"] = digest(list(values))
        self._digests = {name: [found] for name, found in digests.items()}

        # A line that was cut short, as by an unfinished copy, does not count.
        lines = content.split(b"\n")[:-1]
        self._trials = lines[1:]
        try:
            header = json.loads(lines[0]) if content else self._header()
            self._digests = dict(header["study"]) if header["format"] == _FORMAT else {}
            changed = [n for n in digests if digests[n] not in self._digests.get(n, ())]
            self.done = {} if changed else dict(self._read(json.loads(t)) for t in self._trials)
        except (ValueError, LookupError, TypeError) as error:
            raise ValueError(f"{path} is damaged. Delete it to start again.") from error
        if header["format"] != _FORMAT:
            raise ValueError(
                f"{path} is a checkpoint in another release's format, whose fits may differ. Give "
                "another file name to start again."
            )
        if changed:
            raise ValueError(
                f"{path} is the checkpoint of another study: {changed[0]} has changed. To resume, "
                "keep the methods, data, formula and rng as they were; otherwise give another "
                "file name."
            )
        self._write()

    def add(self, task: Task, outcome: Outcome) -> None:
        """Record a trial, unless part of it failed: that is tried again on resuming."""
        if outcome.errors:
            return
        record = {
            "task": task,
            "ratio": outcome.test_ratio,
            "dropped": outcome.n_dropped,
            "unlabeled": outcome.looks_unlabeled,
            "scores": [outcome.scores[name] for name in self._methods],
            "warnings": [outcome.warnings.get(name) for name in self._methods],
            "rows": None if outcome.row_hashes is None else outcome.row_hashes.tolist(),
        }
        self._trials.append(json.dumps(record).encode())
        self._write()

    def close(self) -> None:
        """Record the state in which the trials have left the methods and the generators."""
        for name, part in self._parts.items():
            self._digests[name] = list(dict.fromkeys([*self._digests[name], digest(part)]))
        self._write()

    def _header(self) -> dict[str, Any]:
        return {"format": _FORMAT, "study": self._digests}

    def _write(self) -> None:
        write(self._path, b"\n".join([json.dumps(self._header()).encode(), *self._trials, b""]))

    def _read(self, record: dict[str, Any]) -> tuple[Task, Outcome]:
        """Undo `add`."""
        messages = zip(self._methods, record["warnings"], strict=True)
        scores = np.array(record["scores"], dtype=float)
        outcome = Outcome(
            scores=dict(zip(self._methods, scores.tolist(), strict=True)),
            warnings={name: message for name, message in messages if message},
            test_ratio=record["ratio"],
            n_dropped=record["dropped"],
            looks_unlabeled=record["unlabeled"],
        )
        if record["rows"] is not None:
            outcome.row_hashes = np.array(record["rows"], dtype=np.uint64)
        setting, trial = record["task"]
        return (setting, trial), outcome


def _parts(plan: Plan, settings: Mapping[Place, Setting]) -> dict[str, Any]:
    """Return what decides a study's scores, each part under the name that a message gives it."""

    def distinct(values: Iterable[Any]) -> list[Any]:
        return list(dict.fromkeys(map(repr, values)))

    each = settings.values()
    return {
        "the list of methods": list(plan.methods),
        **{f"the method {name!r}": method for name, method in plan.methods.items()},
        "labels": plan.labels,
        "prior": distinct(setting.prior for setting in each),
        "sizes": distinct(getattr(setting.draw, "sizes", None) for setting in each),
        "groups": distinct(setting.groups for setting in each),
        "the data": {place: (setting.draw, setting.prior) for place, setting in settings.items()},
        "the formula": [str(setting.formula) for setting in each],
        "positive": [setting.positive for setting in each],
        "metric": plan.metrics,
        "rng": plan.seed,
    }


def _formula_values(setting: Setting, rows: pd.DataFrame) -> dict[str, Any]:
    """Return the caller's functions and constants that the formula uses."""
    return {name: value for name, value in setting.formula.names.items() if name not in rows}
