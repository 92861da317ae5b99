"""Turn an R-style formula into text that patsy reads the way R would.

Every column is replaced by an alias, so that no column can be taken for a Python keyword or a
function, and no variable of the caller's can be taken for a column.
"""

from __future__ import annotations

import ast
import builtins
import inspect
import keyword
import re
from collections.abc import Collection, Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any

from .._core.options import suggest

_TOKEN = re.compile(
    r"""Q\(\s*(?P<quote>["'])(?P<quoted>.*?)(?P=quote)\s*\)
      | `(?P<ticked>[^`]+)`
      | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*'
      | (?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?(?!\w)
      | \.[^\W\d]\w*
      | (?P<name>[^\W\d]\w*(?:\.\w+)*)
      | \S""",
    re.VERBOSE,
)
_ALIAS = re.compile(r"\b_column(\d+)_\b")
_R_SPELLINGS = {"^": "**", "as.factor": "factor", "TRUE": "True", "FALSE": "False"}


def quoted(name: str) -> str:
    """Return a column's name as a formula must spell it."""
    return name if name.isidentifier() else f"Q({name!r})" if "`" in name else f"`{name}`"


def mentioned(text: str) -> tuple[list[str], list[str]]:
    """Return the words of a formula that may name columns, and its quoted strings."""
    tokens = list(_TOKEN.finditer(text))
    values = (t for t in tokens if not re.match(r"\s*(\(|=(?!=))", text[t.end() :]))
    names = filter(None, (t["ticked"] or t["quoted"] or t["name"] for t in values))
    return list(dict.fromkeys(names)), [t[0][1:-1] for t in tokens if t[0][0] in "'\""]


def substitute(text: str, left: str, right: str) -> str:
    """Put a formula's two sides in place of the dots of `text`, as R's update() does."""
    sides = iter([left, f"({right})"])
    dot = next(sides)

    def replace(token: re.Match[str]) -> str:
        nonlocal dot
        dot = next(sides, dot) if token[0] == "~" else dot
        return dot if token[0] == "." else token[0]

    return _TOKEN.sub(replace, f". {text}" if text.lstrip().startswith("~") else text)


def caller_names() -> dict[str, Any]:
    """Return the names visible to the code that called into this package."""
    frame = inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith("pbnstats._"):
        frame = frame.f_back
    return {} if frame is None else {**frame.f_globals, **frame.f_locals}


class BoundText(str):
    """A formula that carries its author's functions and constants to wherever it is fitted."""

    names: dict[str, Any]

    @classmethod
    def of(cls, text: str, caller: Mapping[str, Any]) -> BoundText:
        bound = cls(text)
        bound.names = {word: caller[word] for word in re.findall(r"\w+", bound) if word in caller}
        return bound


@dataclass(frozen=True)
class Formula:
    """The two sides of a formula, with aliases in place of `columns`."""

    text: str
    left: str
    right: str
    columns: tuple[str, ...]

    @classmethod
    def parse(cls, text: Any, columns: Sequence[str], reserved: Collection[str]) -> Formula:
        """Read `text`. A dot stands for the columns that are not the label or `reserved`."""
        tokens = list(_TOKEN.finditer(text)) if isinstance(text, str) else []
        tilde = next((token for token in tokens if token[0] == "~"), None)
        if tilde is None or tilde is tokens[0] or tilde is tokens[-1]:
            raise ValueError(f"The formula must be text like 'label ~ x1 + x2', not {text!r}.")
        if sum(token[0] == "~" for token in tokens) > 1:
            raise ValueError(f"The formula {text!r} must have only one ~. Join terms with +.")
        aliases = {name: f"_column{j}_" for j, name in enumerate(columns)}
        left = _rewrite(text[: tilde.start()], aliases, ".")
        taken = _ALIAS.findall(left)
        rest = [a for name, a in aliases.items() if name not in reserved and a[7:-1] not in taken]
        right = _rewrite(text[tilde.end() :], aliases, f"({' + '.join(rest) or '1'})")
        return cls(text, left, right, tuple(columns))

    def used(self, code: str) -> dict[str, str]:
        """Return the columns that `code` mentions, and the alias of each."""
        return {self.columns[int(found[1])]: found[0] for found in _ALIAS.finditer(code)}

    def show(self, code: str) -> str:
        """Put the columns' own names back."""
        return _ALIAS.sub(lambda found: self.columns[int(found[1])], code)

    def quote(self, code: str) -> str:
        """Put the columns' own names back, as a formula must spell them."""
        return _ALIAS.sub(lambda found: quoted(self.columns[int(found[1])]), code)

    def is_column(self, code: str) -> bool:
        """Return whether `code` is a column and nothing more."""
        return _ALIAS.fullmatch(code) is not None

    def is_factor_call(self, code: str) -> bool:
        """Return whether `code` declares one column to be categorical."""
        return re.match(rf"(C|factor)\({_ALIAS.pattern}[,)]", code) is not None

    def resolve(
        self, code: str, provided: Mapping[str, Any], caller: Mapping[str, Any], n_rows: int
    ) -> dict[str, Any]:
        """Return the functions and constants that one term needs, as they are now."""
        try:
            nodes = list(ast.walk(ast.parse(code, mode="eval")))
        except SyntaxError:
            raise ValueError(
                f"Cannot read {self.show(code)!r} in the formula. Join terms with +, and put "
                "backticks around a column name that has spaces or symbols."
            ) from None
        called = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
        names = [node for node in nodes if isinstance(node, ast.Name)]
        local = {node.id for node in names if isinstance(node.ctx, ast.Store)}
        local |= {node.arg for node in nodes if isinstance(node, ast.arg)}
        found, visible = {}, {**vars(builtins), **provided, **caller}
        for node in names:
            if self.is_column(node.id) or node.id in local:
                continue
            if id(node) in called:
                found[node.id] = _function(node.id, provided, caller)
                continue
            if node.id not in visible:
                raise _no_column(node.id, self.columns)
            found[node.id] = value = visible[node.id]
            # In a term with no column, or if as long as one, it was meant to be a column.
            if _length(value) == n_rows or not (self.used(code) or inspect.ismodule(value)):
                raise _no_column(node.id, self.columns)
        if not self.used(code):
            raise ValueError(f"The term {code!r} uses no column of data. Remove it.")
        return found


def _length(value: Any) -> int | None:
    scalar = isinstance(value, str) or getattr(value, "ndim", None) == 0
    return len(value) if isinstance(value, Sized) and not scalar else None


def _function(name: str, provided: Mapping[str, Any], caller: Mapping[str, Any]) -> Any:
    own = caller.get(name)
    # Those of `math` take no columns, and those of patsy lack what ours add.
    shadowed = name in provided and str(getattr(own, "__module__", "")).startswith(
        ("math", "patsy")
    )
    if callable(own) and not shadowed:
        return own
    known = {**vars(builtins), **provided}
    if name not in known:
        raise ValueError(f"The formula calls {name}(), which is unknown. {suggest(name, provided)}")
    return known[name]


def _no_column(name: str, columns: Collection[str]) -> ValueError:
    return ValueError(f"Column {name!r} is not in data. {suggest(name, columns)}")


def _rewrite(side: str, aliases: Mapping[str, str], dot: str) -> str:
    def replace(token: re.Match[str]) -> str:
        if spelt := token["ticked"] or token["quoted"]:
            if spelt not in aliases:
                raise _no_column(spelt, aliases)
            return aliases[spelt]
        name, after = token["name"], side[token.end() : token.end() + 80].lstrip()
        if name:
            is_value = not re.match(r"\(|=(?!=)", after)
            if is_value and name in aliases:
                return aliases[name]
            head, _, attribute = name.partition(".")
            if attribute and head in aliases and not is_value:
                return f"{aliases[head]}.{attribute}"
            stands_alone = side.count("(", 0, token.start()) == side.count(")", 0, token.start())
            if is_value and stands_alone and (attribute or keyword.iskeyword(name)):
                raise _no_column(name, aliases)
        return dot if token[0] == "." else _R_SPELLINGS.get(token[0], token[0])

    return _TOKEN.sub(replace, side).strip().replace("\n", " ")
