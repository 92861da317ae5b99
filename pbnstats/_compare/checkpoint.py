"""The checkpoint file of a study, and the digests by which it recognises the study.

The file has a line of JSON with the digests, then one for each finished trial. The digests include
the names of classes and their fields, so renaming one that `_study_parts` reaches calls for a new
`_FORMAT`.
"""

from __future__ import annotations

import contextlib
import dis
import hashlib
import json
import os
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from .._io.atomic import check_writable, write
from .study_data import Setting, SettingKey
from .study_trial import StudyPlan, Task, TrialOutcome, call_in_trial, trial_rng

_KIND = "pbnstats study checkpoint"
_FORMAT = f"{_KIND} 4"
#: The code in these folders is taken not to change, and is known by its name.
_LIBRARIES = (
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    site.getusersitepackages(),
    str(Path(__file__).parents[1]),
)
#: Objects that are nested deeper than this are known by their type, within Python's stack.
_DEPTH = 100


class Checkpoint:
    """An open checkpoint file. `done` has the outcomes that it held, by task.

    Its first line has, for each part of the study, the digests that the part may have: that at the
    start, and any that running the study gave it, as when a method counts its own calls.
    """

    def __init__(
        self, path: str | os.PathLike[str], plan: StudyPlan, settings: Mapping[SettingKey, Setting]
    ) -> None:
        self._path = path
        self._methods = list(plan.methods)
        target = check_writable(path)
        content = target.read_bytes() if target.exists() else b""
        if content and _KIND.encode() not in content.partition(b"\n")[0]:
            raise ValueError(f"{path} is not a study checkpoint. Give another file name.")

        # Drawing rows runs the user's code, which may change what it holds, so that comes second.
        self._parts = _study_parts(plan, settings)
        digests = {name: digest(part) for name, part in self._parts.items()}
        first_rows = [
            call_in_trial(plan.seed, 0, partial(_first_rows, setting, plan.seed))
            for setting in settings.values()
        ]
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

    def add(self, task: Task, outcome: TrialOutcome) -> None:
        """Record a trial, unless part of it failed: that is tried again on resuming."""
        if outcome.errors:
            return
        record = {
            "task": task,
            "ratio": outcome.test_ratio,
            "dropped": outcome.n_dropped,
            "unseen": outcome.n_unseen,
            "unseen in": outcome.unseen_in,
            "unseen validation": outcome.n_unseen_validation,
            "weighted": outcome.is_weighted,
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

    def _read(self, record: dict[str, Any]) -> tuple[Task, TrialOutcome]:
        """Return the task and the outcome from a line that `add` wrote."""
        messages = zip(self._methods, record["warnings"], strict=True)
        scores = np.array(record["scores"], dtype=float)
        outcome = TrialOutcome(
            scores=dict(zip(self._methods, scores.tolist(), strict=True)),
            warnings={name: message for name, message in messages if message},
            test_ratio=record["ratio"],
            n_dropped=record["dropped"],
            n_unseen=record["unseen"],
            unseen_in=record["unseen in"],
            n_unseen_validation=record["unseen validation"],
            is_weighted=record["weighted"],
            looks_unlabeled=record["unlabeled"],
        )
        if record["rows"] is not None:
            outcome.row_hashes = np.array(record["rows"], dtype=np.uint64)
        setting, trial = record["task"]
        return (setting, trial), outcome


def _study_parts(plan: StudyPlan, settings: Mapping[SettingKey, Setting]) -> dict[str, Any]:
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
        "groups": distinct(setting.design.get("groups") for setting in each),
        "strata": distinct(setting.design.get("strata") for setting in each),
        "the data": {
            setting_key: (setting.draw, setting.prior) for setting_key, setting in settings.items()
        },
        "the formula": [str(setting.formula) for setting in each],
        "positive": [setting.positive for setting in each],
        "metric": plan.metrics,
        "rng": plan.seed,
    }


def _first_rows(setting: Setting, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    draw = setting.draw(trial_rng(seed, 0))
    return draw.train, draw.test


def _formula_values(setting: Setting, rows: pd.DataFrame) -> dict[str, Any]:
    """Return the caller's functions and constants that the formula uses."""
    return {name: value for name, value in setting.formula.names.items() if name not in rows}


def digest(value: Any) -> str:
    """Return a hash of any object's content, which is the same in every process.

    A pickle would not do: it holds a function by name alone, and its bytes depend on how a frame
    lies in memory. Here a user's function counts with its code and every value that it can reach.
    """
    return _digest(value, {}).hex()


def _digest(value: Any, seen: dict[int, tuple[Any, bytes]], depth: int = 0) -> bytes:
    """`seen` has each digest so far, by id, and keeps the object so that its id is not reused."""
    if type(value) is bytes:
        return hashlib.sha256(value).digest()
    if value is None or type(value) in (bool, int, float, complex, str):
        return hashlib.sha256(ascii(value).encode()).digest()
    if id(value) not in seen:
        seen[id(value)] = value, b"itself"  # for an object that holds itself
        parts = [_digest(part, seen, depth + 1) for part in _parts(value) if depth < _DEPTH]
        if isinstance(value, set | frozenset):
            parts.sort()
        kind = type(value).__name__.encode()
        seen[id(value)] = value, hashlib.sha256(b"".join([kind, *parts])).digest()
    return seen[id(value)][1]


def _parts(value: Any) -> Any:
    """Return the simpler objects that `value` is made of."""
    if isinstance(value, list | tuple | set | frozenset):
        return value
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, pd.DataFrame):
        return [value.index, *(column.array for _, column in value.items()), list(value.columns)]
    if isinstance(value, pd.Series):
        return [value.index, value.array, value.name]
    if isinstance(value, pd.Categorical):
        return [value.codes, value.categories, value.ordered]
    if isinstance(value, pd.Index | pd.api.extensions.ExtensionArray):
        return [str(value.dtype), np.asarray(value)]
    if isinstance(value, np.generic):
        return [str(value)]
    if isinstance(value, np.ndarray):
        content = value.ravel().tolist() if value.dtype.hasobject else value.tobytes()
        return [str(value.dtype), value.shape, content]
    if isinstance(value, ModuleType):
        return [value.__name__]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, FunctionType):
        return _function_parts(value)
    if isinstance(value, type):
        return _class_parts(value)
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, np.random.RandomState) and _is_global_stream(value):
        return []
    return _other_parts(value)


def _is_global_stream(stream: np.random.RandomState) -> bool:
    """Return whether a stream is NumPy's global one, which SciPy's distributions hold."""
    from sklearn.utils import check_random_state

    return stream is check_random_state(None)


def _other_parts(value: Any) -> list[Any]:
    """Return what a pickle would hold of an object."""
    try:
        if hasattr(value, "__wrapped__"):  # a cached function
            return [value.__wrapped__]
        if hasattr(type(value), "tolist"):  # a tensor's pickle holds its address in memory
            return [value.tolist()]
        recipe = value.__reduce_ex__(4)
    except Exception:  # an open file, a lock or a connection, which may refuse in any way
        return []
    if isinstance(recipe, str):
        return [recipe]
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]


def _function_parts(function: FunctionType) -> list[Any]:
    in_library = _is_library(function.__globals__.get("__name__"))
    if in_library and "<locals>" not in function.__code__.co_qualname:
        return [function.__qualname__]
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # the variable has no value yet
            values[name] = cell.cell_contents
    if in_library:  # such as a decorator's wrapper
        return [function.__qualname__, values]

    steps = list(_instructions(function.__code__))
    used = [step.argval for step in steps if step.opname == "LOAD_GLOBAL"]
    values |= {name: function.__globals__[name] for name in used if name in function.__globals__}
    # Of the user's own modules, what the code may look up in them, as in `settings.PHI`.
    names = [step.argval for step in steps if step.opcode in dis.hasname]
    modules = [v for v in values.values() if isinstance(v, ModuleType)]
    own = [vars(module) for module in modules if not _is_library(module.__name__)]
    looked_up = [members[name] for members in own for name in names if name in members]
    return [function.__code__, function.__defaults__, function.__kwdefaults__, values, looked_up]


def _class_parts(kind: type) -> list[Any]:
    if _is_library(kind.__module__):
        return [kind.__qualname__]
    # Python and libraries keep their own records in a class, under names with an underscore.
    members = {
        name: member
        for name, member in vars(kind).items()
        if not name.startswith("_") or isinstance(member, FunctionType)
    }
    return [kind.__qualname__, kind.__bases__, members]


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Yield the instructions of `code`, and of the functions within it."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _is_library(name: str | None) -> bool:
    if name is None or name == "__main__":
        return False
    file = getattr(sys.modules.get(name), "__file__", None)
    if file is None:
        return name in sys.stdlib_module_names
    return any(Path(file).is_relative_to(folder) for folder in _LIBRARIES)
