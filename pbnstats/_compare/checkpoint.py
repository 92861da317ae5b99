"""A file of a study's finished trials: a line of JSON that names the study, then one per trial."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._storage.atomic import replacing
from .sources import Source
from .trial import Outcome, Plan, Task, train_and_test, trial_rng

_FORMAT = "pbnstats study checkpoint 1"


class Checkpoint:
    """An open checkpoint file. `done` has the outcomes that it held, by task."""

    def __init__(
        self, path: str | os.PathLike[str], plan: Plan, sources: Mapping[Hashable, Source]
    ) -> None:
        self._path = Path(path).expanduser()
        self._methods = list(plan.methods)
        header = json.dumps({"format": _FORMAT, "study": _fingerprint(plan, sources)}).encode()
        content = self._path.read_bytes() if self._path.exists() else b""
        # A crash may have cut the last line short: only lines that were ended count.
        lines = content.split(b"\n")[:-1] if content else [header]
        if not lines or lines[0] != header:
            is_checkpoint = _FORMAT.encode() in content
            what = "the checkpoint of another study" if is_checkpoint else "no checkpoint"
            raise ValueError(
                f"{path} is {what}. To resume, keep the methods, data, formula and rng as they "
                "were; otherwise give another file name."
            )
        try:
            self.done = dict(self._read(json.loads(line)) for line in lines[1:])
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path} is damaged. Delete it to start again.") from error
        # Leave the file with whole lines only, ready for `add`.
        with replacing(self._path) as file:
            file.write(b"\n".join(lines) + b"\n")

    def add(self, task: Task, outcome: Outcome) -> None:
        """Record a trial, unless part of it failed: that is tried again on resuming."""
        if outcome.errors:
            return
        record = {
            "task": task,
            "ratio": outcome.test_ratio,
            "dropped": outcome.n_dropped,
            "scores": [outcome.scores[name] for name in self._methods],
            "warnings": [outcome.warnings.get(name) for name in self._methods],
            "rows": None if outcome.row_hashes is None else outcome.row_hashes.tolist(),
        }
        with self._path.open("ab") as file:
            file.write(json.dumps(record).encode() + b"\n")

    def _read(self, record: dict[str, Any]) -> tuple[Task, Outcome]:
        """Undo `add`."""
        messages = zip(self._methods, record["warnings"], strict=True)
        outcome = Outcome(
            scores=dict(zip(self._methods, record["scores"], strict=True)),
            warnings={name: message for name, message in messages if message},
            test_ratio=record["ratio"],
            n_dropped=record["dropped"],
        )
        if record["rows"] is not None:
            outcome.row_hashes = np.array(record["rows"], dtype=np.uint64)
        setting, trial = record["task"]
        return (setting, trial), outcome


def _fingerprint(plan: Plan, sources: Mapping[Hashable, Source]) -> str:
    """Digest the plan as it prints, and each setting's first trial's rows."""
    # The repr of a function holds its address in memory, which differs from run to run.
    printed = re.sub(r" at 0x\w+", "", repr((plan, list(sources))))
    digest = hashlib.sha256(printed.encode())
    for source in sources.values():
        for rows in train_and_test(source(trial_rng(plan.seed, 0))):
            digest.update(pd.util.hash_pandas_object(rows).to_numpy().tobytes())
    return digest.hexdigest()
