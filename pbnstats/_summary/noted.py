"""Data frames and series that print notes under their values."""

from __future__ import annotations

import html
import sys
import textwrap
from collections.abc import Sequence
from typing import Any

import pandas as pd

from .._diagnostics.note import Note, texts

_WIDTH = 78
#: ASCII names of this package's symbols, for an output encoding that lacks them.
_SYMBOL_NAMES = {
    **{"σ": "sigma", "π": "pi", "ρ": "rho", "φ": "phi", "Γ": "Gamma"},
    **{"±": "+/-", "≤": "<=", "≥": ">=", "≠": "!=", "×": "x"},
}


def noted(table: Any, notes: Sequence[Note]) -> Any:
    """Return a frame or series that prints the `notes` and has their texts in ``attrs["notes"]``.

    With no notes, the `table` is returned unchanged.
    """
    if not notes:
        return table
    result = NotedFrame(table) if isinstance(table, pd.DataFrame) else NotedSeries(table)
    result.attrs["notes"] = texts(notes)
    return result


class NotedFrame(pd.DataFrame):
    """A DataFrame that prints its notes. Operations on it return plain DataFrames."""

    def __repr__(self) -> str:
        return with_notes(super().__repr__(), self.attrs.get("notes", ()))

    def _repr_html_(self) -> str | None:
        table = super()._repr_html_()
        items = "".join(f"<li>{html.escape(note)}</li>" for note in self.attrs.get("notes", ()))
        return table and f'{table}<ol class="tex2jax_ignore mathjax_ignore">{items}</ol>'


class NotedSeries(pd.Series):
    """A Series that prints its notes. Operations on it return plain Series."""

    def __repr__(self) -> str:
        return with_notes(super().__repr__(), self.attrs.get("notes", ()))


def with_notes(text: str, notes: Sequence[str]) -> str:
    """Return `text` with the notes under it."""
    wrapper = textwrap.TextWrapper(_WIDTH, "Note: ", " " * 6, break_on_hyphens=False)
    return "\n".join([text, *(printable(wrapper.fill(note)) for note in notes)])


def printable(text: str) -> str:
    """Return `text` with its symbols spelt out, if the standard output cannot encode them."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    words = {ord(s): word for s, word in _SYMBOL_NAMES.items() if not s.encode(encoding, "ignore")}
    text = text.replace("σ̃", "σ") if ord("σ") in words else text
    return text.translate(words).encode(encoding, "backslashreplace").decode(encoding)
