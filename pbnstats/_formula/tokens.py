"""Tokenize aliased formula code, and join tokens again with canonical spacing."""

from __future__ import annotations

import re
import tokenize
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from patsy.tokens import pretty_untokenize

STRING = r"""[rRbBfFuU]{0,2}(?:"{3}.*?"{3}|'{3}.*?'{3}|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
_TOKEN = re.compile(
    rf"""{STRING}
      | \.?\d(?:[eE][+-]\d|[\w.])*            # a number
      | (?:as|is)\.\w+                        # one of R's functions
      | \w+(?:\.\w+)+(?=\s*=(?!=))            # one of R's arguments
      | \w+
      | %in% | %% | %/% | \*\* | // | << | >> | [<>=!:]= | [-+*/%@&|!~<>=:,.()\[\]{{}}]
      | (?P<stray>\S)""",
    re.VERBOSE,
)
_WORD = re.compile(r"""\.?[\w"']""")
_CLOSING = {"(": ")", "[": "]", "{": "}"}
#: The token for R's colon (an interaction or a range). In a slice, dict or lambda it stays ":".
COLON = "\0"
SPECIAL = ("%in%", "%%", "%/%")
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")


class Bracket(NamedTuple):
    """A pair of parentheses, square brackets or braces, with the tokens inside."""

    opening: str
    items: list[Item]

    @property
    def closing(self) -> str:
        return _CLOSING[self.opening]


Item: TypeAlias = str | Bracket


def read(code: str) -> list[Item]:
    """Return the tokens of `code`, with the contents of each bracket nested in a `Bracket`."""
    unclosed = [Bracket("(", [])]
    lambdas: list[int] = []  # the depth of each lambda that awaits its colon
    for match in _TOKEN.finditer(code):
        token = match[0]
        inner = unclosed[-1]
        if match["stray"]:
            hint = ": name a column alone, without its table" if token == "$" else ""
            raise ValueError(f"it has a stray {token}{hint}")
        if token in _CLOSING:
            unclosed.append(Bracket(token, []))
            inner.items.append(unclosed[-1])
        elif token in _CLOSING.values():
            if unclosed.pop().closing != token or not unclosed:
                raise ValueError(f"it has a {token} that closes nothing")
        elif token == ":" and lambdas[-1:] == [len(unclosed)]:
            lambdas.pop()
            inner.items.append(token)
        else:
            lambdas += [len(unclosed)] * (token == "lambda")
            inner.items.append(COLON if token == ":" and inner.opening == "(" else token)
    if len(unclosed) > 1:
        raise ValueError(f"it has a {unclosed[-1].opening} that is never closed")
    return unclosed[0].items


def words(code: str) -> set[str]:
    """Return the distinct tokens of `code`."""
    return {match[0] for match in _TOKEN.finditer(code)}


def has(items: Sequence[Item], tokens: Collection[str]) -> bool:
    """Return whether any of `tokens` is among `items`, not counting nested brackets."""
    return any(isinstance(item, str) and item in tokens for item in items)


def is_operand(item: Item) -> bool:
    """Return whether `item` is a name, a number, a string or a bracket."""
    return isinstance(item, Bracket) or _WORD.match(item) is not None


def split(
    items: Sequence[Item], operators: Collection[str], signs: Collection[str] = ()
) -> tuple[list[list[Item]], list[str]]:
    """Split `items` at `operators`, and return the parts and the operators between them.

    One of `signs` is unary, and does not split, unless it follows an operand.
    """
    parts: list[list[Item]] = [[]]
    between = []
    for item in items:
        is_sign = item in signs and not (parts[-1] and is_operand(parts[-1][-1]))
        if isinstance(item, str) and item in operators and not is_sign:
            between.append(item)
            parts.append([])
        else:
            parts[-1].append(item)
    return parts, between


def spaced(items: Sequence[Item]) -> str:
    """Return `items` as code. The code names coefficients, so the spacing is patsy's."""
    typed = (
        (tokenize.NAME, token)
        if is_operand(token)
        else (tokenize.OP, f" {token} " if token in SPECIAL else token)
        for token in _flattened(items)
    )
    return str(pretty_untokenize(typed)).replace(COLON, ":")


def _flattened(items: Sequence[Item]) -> Iterator[str]:
    for item in items:
        if isinstance(item, Bracket):
            yield item.opening
            yield from _flattened(item.items)
            yield item.closing
        else:
            yield item
