"""The `FitSpec`: a method's name and arguments, which say how to fit any dataset."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from .._formula.rewriting import BoundText, Formula
from .._formula.terms import Terms
from .._frame.margins import checked_margins
from .._frame.reference import ReferenceSample, is_reference
from .._frame.tables import defensive_copy
from .._learners.scikit.configuration import Config, current_config
from .._learners.settings import Training
from .._methods.base import Method
from .._utils import options


class Registered(NamedTuple):
    """A method, its subclass of `Setup`, and the function that users call to fit it."""

    method: type[Method]
    setup: Callable[[FitSpec], Any]
    function: Callable[..., Any]

    @property
    def defaults(self) -> dict[str, Any]:
        """The function's arguments after the formula and the data, with their defaults."""
        parameters = list(inspect.signature(self.function).parameters.values())[2:]
        return {parameter.name: parameter.default for parameter in parameters}


#: Every method by name. Fitting, loading and the command all find methods here.
METHODS: dict[str, Registered] = {}


@dataclass(frozen=True)
class Unsaved:
    """Stands for an argument, such as a classifier, that a saved file does not hold."""

    kind: str


@dataclass(frozen=True)
class FitSpec:
    """A fitting function's arguments, other than the data. They are private copies."""

    method: str
    #: The formula as the user typed it, in which a dot follows the data; or written out as a sum
    #: of terms. It is empty for a fit to arrays.
    formula: str | Formula
    arguments: dict[str, Any]
    #: The one seed that all of the fit's randomness comes from.
    seed: int
    #: scikit-learn's configuration when a classifier was given, under which every refit runs.
    config: Config = field(default_factory=dict)

    @classmethod
    def create(cls, method: str, formula: Any, given: Mapping[str, Any]) -> FitSpec:
        """Return the spec of a call. Arguments that are not `given` take their defaults."""
        arguments = {
            name: _copied(name, given.get(name, default))
            for name, default in METHODS[method].defaults.items()
        }
        seed = options.seed(arguments.get("rng", 0))
        if not isinstance(arguments.get("rng", 0), int):
            arguments["rng"] = seed  # a generator is drawn from, and not kept
        has_classifier = any(hasattr(arguments.get(name), "fit") for name in ("model", "sigma"))
        config = current_config() if has_classifier else {}
        return cls(method, "", arguments, seed, config).with_formula(formula)

    def with_formula(self, formula: Any) -> FitSpec:
        """Return the spec with this formula: a fitting function's first argument."""
        if isinstance(formula, BoundText) and formula.rewritten is not None:
            return replace(self, formula=formula.rewritten)
        return replace(self, formula=str(formula) if isinstance(formula, str) else "")

    def updated(self, **changes: Any) -> FitSpec:
        """Return the spec with other arguments, ready to be fitted again."""
        options.known_arguments(self.method, changes, METHODS[self.method].defaults)
        changed = FitSpec.create(self.method, "", changes)
        arguments = changed.arguments | {
            k: v for k, v in self.arguments.items() if k not in changes
        }
        for name, value in arguments.items():
            if isinstance(value, Unsaved):
                raise ValueError(
                    f"A saved file does not hold the {value.kind} that was given as {name}. "
                    f"Give it again: res.update({name}=...)."
                )
        seed = changed.seed if "rng" in changes else self.seed
        return replace(self, arguments=arguments, seed=seed, config=changed.config or self.config)

    def bound_formula(self, terms: Terms) -> BoundText:
        """Return the formula with the functions and constants that its fitted `terms` kept."""
        if isinstance(self.formula, Formula):
            return BoundText.of(self.formula.text, terms.user_names, self.formula)
        return BoundText.of(self.formula, terms.user_names)


def expanded_formula(terms: Terms, arguments: Mapping[str, Any]) -> Formula:
    """Return the formula as a sum of its terms, less the one that an `offset` argument adds."""
    return terms.expanded_formula(without_last_offset=arguments.get("offset") is not None)


def _copied(name: str, value: Any) -> Any:
    """Return a copy of an argument that later changes to the user's object cannot reach."""
    if name == "rng" or value is None:
        return value
    if isinstance(value, ReferenceSample):  # it holds its own copies
        return value
    if name == "margins" and not is_reference(value):
        return checked_margins(value)
    if isinstance(value, Training):
        return replace(value, hidden=defensive_copy(value.hidden), test=defensive_copy(value.test))
    return defensive_copy(value)
