"""Update the version 2 records that earlier releases wrote, before `reading` reads them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..._diagnostics.note import Affects, Note, note_fields
from ..record import Record
from ..safety import decode_user_values
from .python_terms import rewritten

_FNR_UNDERSTATED = Note(
    "fnr-understated",
    "The false-negative rate is understated: the novelty gate compared positives with their own "
    "copies, or with like rows of their own cluster. Refit the model with update().",
)


def upgrade(model: Record, caller: Mapping[str, Any] | None) -> None:
    """Update a file's records in place. `caller` has the caller's names if the file is trusted."""
    formula = model.child("formula", "formula")
    is_python = not formula.removed("as_in_r") and "sources" not in formula.fields
    if is_python:
        formula.fields["sources"] = _sources(formula, model.child("encoder", "encoder"), caller)

    # Early files hold `debias` for every method, and False if the model predates the option.
    if is_python or model.child("method").kind != "pbn":
        model.of_type("arguments", dict).pop("debias", None)
    model.child("settings", "settings").removed("debias")

    rule = model.child("rule", "rule")
    gate = rule.optional(rule.child, "gate", "gate")
    sample_sizes = model.child("tally", "tally")
    if "note_kinds" not in sample_sizes.fields:
        notes = [_note_from_text(text) for text in sample_sizes.items("notes", str)]
        if gate is not None and gate.removed("understated"):
            notes.append(_FNR_UNDERSTATED)
        sample_sizes.fields |= note_fields(notes)


def _note_from_text(text: str) -> Note:
    """Return the `Note` for one that was saved as text alone. Only one kind is a warning."""
    if text.startswith("The sampling weights look like inverse chances of being labelled"):
        return Note.warning("weights-look-like-propensities", text, Affects.ESTIMATES)
    return Note("saved", text)


def _sources(formula: Record, encoder: Record, caller: Mapping[str, Any] | None) -> list[list[str]]:
    """Return a pair for each Python expression: its code, and its form in the formula language."""
    aliases = {name: f"_column{j}_" for j, name in enumerate(formula.items("columns", str))}
    logical = []
    numeric = []
    for variable in encoder.items("variables", Record):
        alias = aliases.get(variable.text("name"), "")
        levels = variable.optional(variable.items, "levels")
        if levels is None:
            numeric.append(alias)
        elif all(isinstance(level, bool) for level in levels):
            logical.append(alias)
    names = decode_user_values(formula.of_type("names", dict), caller)
    codes = [formula.text("left"), *(code for t in formula.items("terms", list) for code in t)]
    computed = [code for code in codes if isinstance(code, str) and not code.isidentifier()]
    return [[code, rewritten(code, logical, numeric, names)] for code in dict.fromkeys(computed)]
