"""The `Formula`: a formula's text, with an alias in place of each column name.

With aliases, no column can be mistaken for a Python keyword or a function, and no variable of the
caller's for a column. A rewritten formula is never parsed again as user text: a refit only
renumbers its aliases. So a column that is absent at a refit is an error, and its name cannot
resolve to a function.
"""

from __future__ import annotations

import itertools
import keyword
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._utils.options import suggest
from .tokens import STRING

_TOKEN = re.compile(
    rf"""Q\(\s*(?P<quote>["'])(?P<quoted>.*?)(?P=quote)\s*\)   # Q("a name")
      | `(?P<ticked>[^`]+)`                                   # `a name`
      | {STRING}
      | (?P<whole>\d+)L\b                                     # R's integer
      | (?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?(?!\w)            # a number
      | \.[^\W\d]\w*                                          # an attribute
      | (?P<name>[^\W\d]\w*(?:\.\w+)*)                        # a name, which may have dots
      | %in% | && | \|\| | \S""",
    re.VERBOSE,
)
ALIAS = re.compile(r"\b_column(\d+)_\b")
#: Matches what follows the name of a function or a keyword argument, which is not a column.
_CALL_OR_KEYWORD = re.compile(r"\s*(\(|=(?!=))")
_NO_COLUMN_FIRST = re.compile(r"\s*(\)|-?[\d.]+\s*[,)]|\w+\s*=(?!=))")
#: A character that would be read as part of an alias beside it.
_IDENTIFIER_CHARACTER = re.compile(r"[\w`]")
_R_SPELLINGS = {
    **{"^": "**", "&&": "&", "||": "|", "TRUE": "True", "FALSE": "False", "NULL": "None"},
    **{"as.factor": "factor", "as.ordered": "ordered", "contr.treatment": "Treatment"},
    **{"contr.sum": "Sum", "contr.helmert": "Helmert", "contr.poly": "Poly"},
}


@dataclass(frozen=True)
class Formula:
    """A formula as `text`, and its two sides with ``_column3_`` in place of ``columns[3]``."""

    text: str
    left: str
    right: str
    columns: tuple[str, ...]
    #: Pairs of an expression and the code that is evaluated in its place, for early saved files.
    #: Such an expression is evaluated only on rows in which none of its columns is missing.
    sources: tuple[tuple[str, str], ...] = ()

    @classmethod
    def parse(cls, text: Any, columns: Sequence[str], reserved: Collection[str]) -> Formula:
        """Parse `text`. A dot stands for all columns except the left side's and the `reserved`."""
        before, after = _sides(text)
        aliases = _aliases(columns)
        left = _rewrite(before, aliases, dot=".")
        on_left = {match[0] for match in ALIAS.finditer(left)}
        rest = [alias for name, alias in aliases.items() if name not in reserved]
        rest = [alias for alias in rest if alias not in on_left]
        right = _rewrite(after, aliases, dot=f"({' + '.join(rest) or '1'})")
        return cls(str(text), left, right, tuple(columns))

    def rebound(self, columns: Sequence[str]) -> Formula:
        """Return this formula with its aliases renumbered for a table with other `columns`."""
        aliases = _aliases(columns)
        left = self._renumbered(self.left, aliases)
        right = self._renumbered(self.right, aliases)
        sources = tuple(
            (self._renumbered(code, aliases), self._renumbered(source, aliases))
            for code, source in self.sources
        )
        return replace(self, left=left, right=right, columns=tuple(columns), sources=sources)

    def updated(self, text: str, columns: Sequence[str]) -> Formula:
        """Parse `text`, in which a dot stands for that side of this formula, as in R's update()."""
        before, after = _sides(f". {text}" if text.lstrip().startswith("~") else text)
        aliases = _aliases(columns)

        def side(words: str, old: str) -> str:
            has_dot = any(token[0] == "." for token in _TOKEN.finditer(words))
            return _rewrite(words, aliases, dot=self._renumbered(old, aliases) if has_dot else "")

        return Formula(
            text, side(before, self.left), side(after, f"({self.right})"), tuple(columns)
        )

    def with_offset(self, name: str) -> Formula:
        """Return the formula with a column added as an offset."""
        alias = _alias_of(name, _aliases(self.columns))
        text = f"{self.text} + offset({quoted(name)})"
        return replace(self, text=text, right=f"{self.right} + offset({alias})")

    def source(self, code: str) -> str:
        """Return the code to evaluate for the expression `code`; see `sources`."""
        return dict(self.sources).get(code, code)

    def used(self, code: str) -> dict[str, str]:
        """Return the columns that `code` mentions, and the alias of each."""
        return {self._name(match): match[0] for match in ALIAS.finditer(code)}

    def show(self, code: str) -> str:
        """Return `code` with column names in place of aliases, for display."""
        return ALIAS.sub(self._name, code)

    def quote(self, code: str) -> str:
        """Return `code` with column names in place of aliases, quoted as a formula requires."""
        return ALIAS.sub(lambda match: quoted(self._name(match)), code)

    def is_column(self, code: str) -> bool:
        """Return whether `code` is a column and nothing more."""
        return ALIAS.fullmatch(code) is not None

    def is_factor_call(self, code: str) -> bool:
        """Return whether `code` is a call of C() or factor() on a single column."""
        return re.fullmatch(rf"(C|factor)\({ALIAS.pattern}(,.*)?\)", code) is not None

    def is_plain_factor(self, code: str) -> bool:
        """Return whether `code` is C() or factor() of a column, and changes none of its levels."""
        return self.is_factor_call(code) and (code.startswith("C(") or "," not in code)

    def _name(self, alias: re.Match[str]) -> str:
        return self.columns[int(alias[1])]

    def _renumbered(self, code: str, aliases: Mapping[str, str]) -> str:
        return ALIAS.sub(lambda match: _alias_of(self._name(match), aliases), code)


class BoundText(str):
    """A formula's text that carries the user's functions and constants, for use in a refit.

    If `rewritten` is set, that `Formula` is fitted and the text is only displayed.
    """

    names: dict[str, Any]
    rewritten: Formula | None

    @classmethod
    def of(cls, text: str, names: Mapping[str, Any], rewritten: Formula | None = None) -> BoundText:
        bound = cls(text)
        bound.names = {word: names[word] for word in re.findall(r"\w+", bound) if word in names}
        bound.rewritten = rewritten
        return bound


def quoted(name: str) -> str:
    """Return a column's name, quoted if a formula requires it."""
    if name.isidentifier():
        return name
    return f"Q({name!r})" if "`" in name else f"`{name}`"


def mentioned(text: str) -> tuple[list[str], list[str]]:
    """Return the words of a formula that may name columns, and its quoted strings."""
    names = []
    strings = []
    for token in _TOKEN.finditer(text):
        name = token["ticked"] or token["quoted"] or token["name"]
        if name and not _CALL_OR_KEYWORD.match(text, token.end()):
            names.append(name)
        elif token[0][0] in "'\"":
            strings.append(token[0][1:-1])
    return list(dict.fromkeys(names)), strings


def unknown_column_error(name: str, columns: Collection[str]) -> ValueError:
    """Return the error for a name that is not among `columns`, with a suggestion."""
    logical = {"T": "TRUE", "F": "FALSE"}.get(name)
    advice = f"For the logical value, write {logical}." if logical else suggest(name, columns)
    return ValueError(f"Column {name!r} is not in data. {advice}")


def _sides(text: Any) -> tuple[str, str]:
    tokens = list(_TOKEN.finditer(text)) if isinstance(text, str) else []
    depths = itertools.accumulate((token[0] == "(") - (token[0] == ")") for token in tokens)
    tildes = [t for t, depth in zip(tokens, depths, strict=True) if t[0] == "~" and depth <= 0]
    if not tildes or tildes[0] is tokens[0] or tildes[0] is tokens[-1]:
        raise ValueError(f"The formula must be text like 'label ~ x1 + x2', not {text!r}.")
    if len(tildes) > 1:
        raise ValueError(f"The formula {text!r} must have only one ~. Join terms with +.")
    return text[: tildes[0].start()], text[tildes[0].end() :]


def _aliases(columns: Sequence[str]) -> dict[str, str]:
    return {name: f"_column{j}_" for j, name in enumerate(columns)}


def _alias_of(name: str, aliases: Mapping[str, str]) -> str:
    if name not in aliases:
        raise unknown_column_error(name, aliases)
    return aliases[name]


def _is_method(owner: str, method: str, arguments: str) -> bool:
    """Return whether ``owner.method()`` is a method of the column `owner`, and not a function."""
    if owner not in ("np", "pd", "as", "is"):
        return True
    # If both have the name, as in np.clip(0, 1), only the method can lack a column argument.
    is_shared = hasattr({"np": np, "pd": pd}.get(owner), method)
    is_known = hasattr(pd.Series, method.partition(".")[0])
    return is_known and (not is_shared or _NO_COLUMN_FIRST.match(arguments) is not None)


def _rewrite(side: str, aliases: Mapping[str, str], dot: str) -> str:
    """Return one side of a formula with aliases, Python's spellings, and `dot` for each dot."""

    def rewritten(token: re.Match[str]) -> str:
        if token["ticked"] or token["quoted"]:
            return _alias_of(token["ticked"] or token["quoted"], aliases)
        if token[0] == ".":
            return dot
        name = token["name"]
        if name and (follows := _CALL_OR_KEYWORD.match(side, token.end())):
            owner, _, method = name.partition(".")
            is_call = method and follows[1] == "("
            if is_call and owner in aliases and _is_method(owner, method, side[follows.end() :]):
                return f"{aliases[owner]}.{method}"
        elif name in aliases:
            return aliases[name]
        elif name and ("." in name or keyword.iskeyword(name)):
            depth = side.count("(", 0, token.start()) - side.count(")", 0, token.start())
            if depth == 0:  # outside all brackets, it can only have been meant as a column
                raise unknown_column_error(name, aliases)
        return token["whole"] or _R_SPELLINGS.get(token[0], token[0])

    def rewritten_with_spaces(token: re.Match[str]) -> str:
        """Put spaces between an alias and adjacent text, as in the typo "2x", so it is found."""
        new = rewritten(token)
        if not ALIAS.search(new):
            return new
        before = " " if _IDENTIFIER_CHARACTER.match(side[token.start() - 1 : token.start()]) else ""
        after = " " if _IDENTIFIER_CHARACTER.match(side, token.end()) else ""
        return f"{before}{new}{after}"

    return _TOKEN.sub(rewritten_with_spaces, side).strip().replace("\n", " ")
