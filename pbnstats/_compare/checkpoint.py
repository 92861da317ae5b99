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
from .trial import Outcome, Plan

_FORMAT = "pbnstats study checkpoint 1"


class Checkpoint:
    """`done` has the outcomes by the setting's position and the trial."""

    def __init__(
        self, path: str | os.PathLike[str], plan: Plan, sources: Mapping[Hashable, Source]
    ) -> None:
        self._path, self._methods = Path(path).expanduser(), list(plan.methods)
        self.done: dict[tuple[int, int], Outcome] = {}
        header = json.dumps({"format": _FORMAT, "study": _fingerprint(plan, sources)}).encode()
        # A crash may have cut the last line short: only lines that were ended count.
        content = self._path.read_bytes() if self._path.exists() else b""
        lines = content.split(b"\n")[:-1] if content else [header]
        if not lines or lines[0] != header:
            what = (
                "the checkpoint of another study"
                if _FORMAT.encode() in content
                else "no checkpoint"
            )
            raise ValueError(
                f"{path} is {what}. To resume, keep the methods, data, formula and rng as they "
                "were; otherwise give another file name."
            )
        try:
            self.done = dict(self._read(json.loads(line)) for line in lines[1:])
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path} is damaged. Delete it to start again.") from error
        with replacing(self._path) as file:
            file.write(b"\n".join([*lines, b""]))

    def add(self, task: tuple[int, int], outcome: Outcome) -> None:
        """Record a trial, unless part of it failed: that is tried again on resuming."""
        if outcome.errors:
            return
        line = {"task": task, "ratio": outcome.ratio, "dropped": outcome.dropped} | {
            "scores": [outcome.scores[name] for name in self._methods],
            "warnings": [outcome.warnings.get(name) for name in self._methods],
            "rows": None if outcome.rows is None else outcome.rows.tolist(),
        }
        with self._path.open("ab") as file:
            file.write(json.dumps(line).encode() + b"\n")

    def _read(self, line: dict[str, Any]) -> tuple[tuple[int, int], Outcome]:
        scores, said = (
            dict(zip(self._methods, line[k], strict=True)) for k in ("scores", "warnings")
        )
        rows = None if line["rows"] is None else np.array(line["rows"], dtype=np.uint64)
        warned = {name: words for name, words in said.items() if words}
        setting, trial = line["task"]
        return (setting, trial), Outcome(scores, {}, warned, line["ratio"], line["dropped"], rows)


def _fingerprint(plan: Plan, sources: Mapping[Hashable, Source]) -> str:
    """Digest the plan as it prints, and each setting's first trial's rows."""
    digest = hashlib.sha256(re.sub(r" at 0x\w+", "", repr((plan, list(sources)))).encode())
    for source in sources.values():
        for rows in plan.draw(source, 0)[2]:
            digest.update(pd.util.hash_pandas_object(rows).to_numpy().tobytes())
    return digest.hexdigest()
