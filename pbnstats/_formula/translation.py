"""Translate one expression of a formula to Python code that computes what R would.

Each parsing function handles one of R's precedence levels, from the loosest to the tightest.
Python-only syntax, such as a lambda or a slice, passes through. The inserted names, such as
``_and_``, are the keys of `operators.OPERATORS`.
"""

from __future__ import annotations

import functools
import keyword
from collections.abc import Callable, Sequence

from . import tokens
from .tokens import COLON, Bracket, Item

#: Every call becomes ``_guarded_(function)(arguments)``: see `missing.CallGuard`.
GUARD = "_guarded_"
_SEPARATORS = {",", "=", ":", ":=", *keyword.kwlist} - {"True", "False", "None"}
_SIGNS = ("+", "-", "~")
#: Python and R agree on the precedence of these, so one chain may hold them all.
_ARITHMETIC = ("+", "-", "*", "/", "//", "%", "@", "<<", ">>")


@functools.lru_cache(maxsize=1024)
def translate(code: str) -> str:
    """Return the Python source of the aliased expression `code`."""
    return _sequence(tokens.read(code))


def python_name(name: str) -> str:
    """Return the name under which one of R's functions, such as ``is.na``, is looked up."""
    return name.replace(".", "__")


def r_name(name: str) -> str:
    """Undo `python_name`."""
    return name.replace("__", ".")


def _sequence(items: Sequence[Item]) -> str:
    """Translate a bracket's contents: expressions separated by commas or Python keywords."""
    items = [
        _argument_name(item) if after == "=" and isinstance(item, str) else item
        for item, after in zip(items, [*items[1:], None], strict=False)
    ]
    parts, between = tokens.split(items, _SEPARATORS)
    return _joined([_starred(part) if part else "" for part in parts], between)


def _argument_name(name: str) -> str:
    return f"{name}_" if keyword.iskeyword(name) else name.replace(".", "_")


def _starred(items: Sequence[Item]) -> str:
    return f"{items[0]}{_or(items[1:])}" if items[0] in ("*", "**") else _or(items)


def _or(items: Sequence[Item]) -> str:
    return _as_call("_or_", tokens.split(items, ["|"])[0], _and)


def _and(items: Sequence[Item]) -> str:
    return _as_call("_and_", tokens.split(items, ["&"])[0], _not)


def _not(items: Sequence[Item]) -> str:
    """Translate R's !, which negates all that follows it, even in the middle of a sum."""
    if "!" not in items:
        return _comparison(items)
    position = items.index("!")
    return _comparison([*items[:position], f"_not_({_not(items[position + 1 :])})"])


def _comparison(items: Sequence[Item]) -> str:
    parts, operators = tokens.split(items, tokens.COMPARISONS)
    sides = [_arithmetic(part) for part in parts]
    if len(operators) == 1:
        return f"_compare_({sides[0]}, {operators[0]!r}, {sides[1]})"
    return _joined(sides, operators)


def _arithmetic(items: Sequence[Item]) -> str:
    parts, operators = tokens.split(items, _ARITHMETIC, _SIGNS)
    operands = [_special(part) for part in parts]
    return _joined(list(map(_number, operands)), operators) if operators else operands[0]


def _special(items: Sequence[Item]) -> str:
    parts, operators = tokens.split(items, tokens.SPECIAL)
    text = _range(parts[0])
    for operator, part in zip(operators, parts[1:], strict=True):
        if operator == "%in%":
            text = f"_in_({text}, {_range(part)})"
        else:
            text = f"({_number(text)} {'%' if operator == '%%' else '//'} {_number(_range(part))})"
    return text


def _range(items: Sequence[Item]) -> str:
    return _as_call("_range_", tokens.split(items, [COLON])[0], _signed)


def _signed(items: Sequence[Item]) -> str:
    if not items:
        raise ValueError("an operator lacks an operand")
    if items[0] in _SIGNS:
        rest = _signed(items[1:])
        return f"~{rest}" if items[0] == "~" else f"{items[0]}{_number(rest)}"
    if "**" not in items:
        return _operand(items)
    position = items.index("**")
    return f"{_number(_operand(items[:position]))} ** {_number(_signed(items[position + 1 :]))}"


def _operand(items: Sequence[Item]) -> str:
    """Translate a name or a bracket, with any attributes, subscripts and calls after it."""
    text = ""
    for item in items:
        if isinstance(item, Bracket):
            is_call = text and item.opening == "("
            inner = f"{item.opening}{_sequence(item.items)}{item.closing}"
            text = f"{GUARD}({text}){inner}" if is_call else f"{text}{inner}"
        else:
            text += f" {python_name(item) if item.startswith(('as.', 'is.')) else item}"
    if not text:
        raise ValueError("an operator lacks an operand")
    return text.strip()


def _number(operand: str) -> str:
    return f"_number_({operand})"


def _as_call(
    function: str, parts: Sequence[Sequence[Item]], translate: Callable[[Sequence[Item]], str]
) -> str:
    operands = ", ".join(map(translate, parts))
    return f"{function}({operands})" if len(parts) > 1 else operands


def _joined(operands: Sequence[str], operators: Sequence[str]) -> str:
    pairs = zip(operands, [*operators, ""], strict=True)
    return " ".join(f"{operand} {operator}" for operand, operator in pairs).strip()
