"""Reword the package's errors, warnings and notes in the command's own syntax.

An argument becomes a flag, with the command that takes it if that is not the running one. A call
becomes a command. A call that has no command is marked as Python's.
"""

from __future__ import annotations

import argparse
import re
import shlex
from dataclasses import replace

from .. import __all__ as _public_names
from .._api.results import Results
from .._api.spec import METHODS
from .._summary.summary import Summary
from . import parser

#: Python's wording, and the command's, where no argument maps to a flag.
_PHRASES = {
    "a dict of its levels' shares": "each level's share, as COLUMN:LEVEL=SHARE",
    "data=True": "--with-data",
    "summary(verbose=True)": "--verbose",
    "verbose=True": "--verbose",
    "summary()": "the summary",
    "with_threshold()": "--threshold, --cost-ratio, --recall or --share",
    "with_prior()": "pbnstats predict --prior",
    "update()": "pbnstats fit",
    "save()": "pbnstats fit --save",
}
#: The options of each command, keyed by the Python argument.
_OPTIONS: dict[str, parser.Options] = {
    "fit": parser.FIT_OPTIONS | parser.THRESHOLD_OPTIONS,
    "predict": {"prior": {}, "unknown": {}} | parser.THRESHOLD_OPTIONS,
    "evaluate": parser.EVALUATE_OPTIONS | parser.THRESHOLD_OPTIONS,
    "bounds": parser.BOUNDS_OPTIONS,
    "compare": parser.COMPARE_OPTIONS,
}
#: For each function that a command runs: that command, and the words that precede its flags.
_CALLS = {
    **{method: ("fit", f"--method {method}") for method in METHODS},
    "adapt": ("predict", "pbnstats predict --adapt"),
    **{name: (name, f"pbnstats {name}") for name in ("evaluate", "bounds", "compare")},
}
_FUNCTIONS = [name for name in (*_public_names, *dir(Results)) if not name.startswith("_")]

_QUOTED = r"""(?<!\w)(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")"""
_LIST = rf"\[(?:{_QUOTED}(?:,\ )?)+\]"
_NUMBER = r"-?\d+(?:\.\d+)?(?:e-?\d+)?"
_RANGE = rf"\((?:{_NUMBER}|low),\ (?:{_NUMBER}|high)\)"
_IN_BRACKETS = r"(?:[^()]|\([^()]*\))*"
#: An argument with any plain value, such as ``prior=``, ``l1_ratio=1`` or ``model='rbf'``.
_ARGUMENT = rf"(?P<name>\w+)=(?P<value>{_QUOTED}|{_LIST}|{_RANGE}|True|False|{_NUMBER}|\.\.\.)?"
_PYTHON = rf"""(?:res\.)? (?P<phrase>{"|".join(map(re.escape, _PHRASES))})
    | (?:res\.|pb\.)? (?P<function>{"|".join(_FUNCTIONS)}) \( (?P<keywords>\w+={_IN_BRACKETS})? \)
    | {_QUOTED} | [\w.]+\({_IN_BRACKETS}\)    # the user's values, names and terms
    | (?<![^\s(]) {_ARGUMENT} (?![\w=({{\[])
    | ^(?P<subject>\w+) (?=\ must\ be)
    | (?:(?<=[Gg]ive\ )|(?<=[Rr]aise\ )|(?<=[Ll]ower\ )) (?P<object>phi|rho|alpha|n_boot)\b(?!=)"""


def reworded_summary(summary: Summary, args: argparse.Namespace) -> Summary:
    """Return a summary whose notes are in the command's syntax."""
    notes = tuple(replace(note, text=reworded(note.text, args)) for note in summary._notes)
    return replace(summary, _notes=notes)


def reworded(message: str, args: argparse.Namespace) -> str:
    """Return a message with flags and commands in place of Python's arguments and functions."""
    # A formula or a file's name may look like an argument, and is matched first to leave it alone.
    typed = [re.escape(text) for text in map(str, vars(args).values()) if "=" in text]
    pattern = re.compile("|".join([*typed, _PYTHON]), re.VERBOSE)

    def replacement(match: re.Match[str]) -> str:
        if match["phrase"]:
            return _PHRASES[match["phrase"]]
        if match["function"]:
            call = _as_command(match["function"], match["keywords"] or "", args.command)
            return call or f"Python's {match[0]}"
        name = match["name"] or match["subject"] or match["object"]
        for command in ("fit",) if match["object"] else (args.command, "fit"):
            if name in _OPTIONS.get(command, ()):
                flag = _as_flag(name, match["value"], command)
                return flag if command == args.command else f"pbnstats fit {flag}"
        return match[0]

    return pattern.sub(replacement, message)


def _as_command(function: str, keywords: str, running: str) -> str | None:
    """Return the words that do what a call with these `keywords` does; None if there are none."""
    if function in _CALLS:
        command, start = _CALLS[function]
    elif function in ("update", "with_threshold"):
        is_own = function == "with_threshold" and "recall" in _OPTIONS.get(running, ())
        command = running if is_own else "fit"
        start = "" if command == running else "pbnstats fit"
    else:
        return None
    arguments = list(re.finditer(rf"{_ARGUMENT}(?:,\ |$)", keywords, re.VERBOSE))
    is_plain = "".join(match[0] for match in arguments) == keywords
    if not is_plain or any(match["name"] not in _OPTIONS[command] for match in arguments):
        return None
    flags = (_as_flag(match["name"], match["value"], command) for match in arguments)
    return " ".join([start, *flags]).strip()


def _as_flag(name: str, value: str | None, command: str) -> str:
    """Return the flag of `command` that sets an argument to `value`, which is Python's text."""
    flag = parser.flag(name, _OPTIONS[command])
    if value in (None, "...", "True"):
        return flag
    if value == "False":
        return flag if flag.startswith("--no-") else flag.replace("--", "--no-")
    assert value is not None
    if value.startswith("("):
        return f"{flag} {value[1:-1].replace(',', '').upper()}"
    words = [quoted[1:-1] for quoted in re.findall(_QUOTED, value)] or [value]
    return f"{flag} {shlex.join(words)}"
