"""The public names, arguments and flags, as plain data."""

import argparse
import dataclasses
import importlib
import inspect

from pbnstats._cli.parser import build

MODULES = ["pbnstats", "pbnstats.datasets", "pbnstats.estimators", "pbnstats.nn"]
#: The classes that users construct themselves. The others are only returned.
CONSTRUCTED = ("Classifier", "Training", "Split")


def arguments(function):
    """Return each argument's name, kind and default, in order."""
    parameters = inspect.signature(function).parameters.values()
    return [
        f"{p.name} {p.kind.name} {'required' if p.default is p.empty else repr(p.default)}"
        for p in parameters
        if p.name != "self"
    ]


def members(cls):
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    found = {field.name: [] for field in fields}
    for name, member in inspect.getmembers(cls):
        if isinstance(member, property):
            found[name] = []
        elif inspect.isfunction(member) and member.__module__.startswith("pbnstats"):
            found[name] = arguments(member)
    return {name: value for name, value in found.items() if not name.startswith("_")}


def flags(parser):
    found = []
    for action in parser._actions:
        spellings = action.option_strings or [f"<{action.dest}>"]
        for spelling in spellings:
            found.append(f"{spelling} nargs={action.nargs} default={action.default}")
            found += [f"{spelling} {choice}" for choice in action.choices or ()]
    return found


def surface():
    """Return every public name, with its arguments or flags."""
    found = {}
    for path in MODULES:
        module = importlib.import_module(path)
        for name in module.__all__:
            thing = getattr(module, name)
            called = inspect.isfunction(thing) or name.endswith(CONSTRUCTED)
            found[f"{path}.{name}"] = arguments(thing) if called else []
            if inspect.isclass(thing):
                found |= {f"{path}.{name}.{key}": value for key, value in members(thing).items()}
    parser = build()
    found["$ pbnstats"] = flags(parser)
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            found |= {f"$ pbnstats {name}": flags(sub) for name, sub in action.choices.items()}
    return found
