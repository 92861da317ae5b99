"""Reword the package's errors, warnings and notes in the command's own syntax."""

from __future__ import annotations

import argparse
import re
import shlex

from .._api.spec import METHODS
from . import parser

#: Python's wording, and the command's, where no argument maps to a flag.
_PHRASES = {
    "a dict of its levels' shares": "each level's share, as COLUMN:LEVEL=SHARE",
    "data=True": "--with-data",
    "with_threshold()": "--threshold, --cost-ratio, --recall or --share",
    "with_prior()": "pbnstats predict --prior",
    "bounds()": "pbnstats bounds",
    "save()": "pbnstats fit --save",
    **{f"{method}()": f"--method {method}" for method in METHODS},
}
_QUOTED = r"""(?<!\w)(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")"""
_LIST = rf"\[(?:{_QUOTED}(?:,\ )?)+\]"
_NUMBER = r"-?\d+(?:\.\d+)?(?:e-?\d+)?"
#: An argument with any plain value, such as ``prior=``, ``l1_ratio=1`` or ``model='rbf'``.
_ARGUMENT = rf"(?P<name>\w+)=(?P<value>{_QUOTED}|{_LIST}|True|False|{_NUMBER}|\.\.\.)?"
_PYTHON = rf"""(?:res\.)? (?P<phrase>{"|".join(map(re.escape, _PHRASES))})
    | res\.(?:update|with_threshold)\( (?P<wrapped>[^()]+) \)
    | {_QUOTED} | [\w.]+\( (?:[^()]|\([^()]*\))* \)    # the user's values, names and terms
    | (?<![^\s(]) {_ARGUMENT} (?![\w=({{\[])
    | ^(?P<subject>\w+) (?=\ must\ be)"""


def reworded(message: str, args: argparse.Namespace) -> str:
    """Return a message with flags and commands in place of Python's arguments and functions."""
    options = parser.FIT_OPTIONS | parser.THRESHOLD_OPTIONS
    if args.command == "compare":
        options |= parser.COMPARE_OPTIONS | {"test": {}}
    # A formula or a file's name may look like an argument, and is matched first to leave it alone.
    typed = [re.escape(text) for text in map(str, vars(args).values()) if "=" in text]

    def replacement(match: re.Match[str]) -> str:
        if match["phrase"]:
            return _PHRASES[match["phrase"]]
        if match["wrapped"]:
            return reworded(match["wrapped"], args)
        name, value = match["name"] or match["subject"], match["value"]
        if name not in options:
            return match[0]
        flag = parser.flag(name, options)
        if value in (None, "...", "True"):
            return flag
        if value == "False":
            return flag if flag.startswith("--no-") else flag.replace("--", "--no-")
        words = [quoted[1:-1] for quoted in re.findall(_QUOTED, value)] or [value]
        return f"{flag} {shlex.join(words)}"

    return re.sub("|".join([*typed, _PYTHON]), replacement, message, flags=re.VERBOSE)
