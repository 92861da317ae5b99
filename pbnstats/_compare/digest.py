"""A digest of any object by its content, which is the same in every process.

A pickle would not do: it holds a function by name alone, and its bytes depend on how a frame lies
in memory. Here a user's function counts with its code and every value that it can reach.
"""

from __future__ import annotations

import contextlib
import dis
import hashlib
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

#: The code in these folders is taken not to change, and is known by its name.
_LIBRARIES = (
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    site.getusersitepackages(),
    str(Path(__file__).parents[1]),
)
#: Objects that are nested deeper than this are known by their type, within Python's stack.
_DEPTH = 100


def digest(value: Any) -> str:
    """Return a digest that changes if `value` or anything in it does."""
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
    """Return whether it is NumPy's own, which SciPy's distributions hold and any draw changes."""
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

    steps = list(_steps(function.__code__))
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


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    """Yield the instructions of `code`, and of the functions within it."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _steps(constant)


def _is_library(name: str | None) -> bool:
    if name is None or name == "__main__":
        return False
    file = getattr(sys.modules.get(name), "__file__", None)
    if file is None:
        return name in sys.stdlib_module_names
    return any(Path(file).is_relative_to(folder) for folder in _LIBRARIES)
