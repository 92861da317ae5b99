"""Which labels each method of a study gets from a labelled frame."""

from __future__ import annotations

import inspect
from collections.abc import Hashable, Mapping
from typing import Any

from .._api.spec import METHODS
from .._metrics.unlabeled import takes_unlabeled
from .._utils import options
from .classifiers import fitting_function, own_estimator

#: The values of `labels`, in words.
LABELS = {"pbn": "P and bN", "pn": "P and fair negatives", "pu": "P and U", "pubn": "P, bN and U"}
#: Those in which a method has negatives, as it must unless it is made for unlabeled rows.
WITH_NEGATIVES = ("pbn", "pn")


def open_parameters(function: Any) -> dict[str, inspect.Parameter]:
    """Return the parameters of a function that no ``functools.partial`` has set."""
    already_set = getattr(function, "keywords", {})
    parameters = inspect.signature(function).parameters
    return {name: each for name, each in parameters.items() if name not in already_set}


def assign_labels(methods: Mapping[Hashable, Any], labels: Any) -> dict[Hashable, str]:
    """Return the labels of each method: those asked for, or else those that it is made for."""
    suited = {name: _suited(name, method) for name, method in methods.items()}
    if isinstance(labels, Mapping):
        asked = {name: _checked(name, value, suited) for name, value in labels.items()}
    elif labels is not None:
        options.choice("labels", labels, LABELS)
        asked = {name: labels for name in methods if labels in (suited[name] or LABELS)}
    else:
        asked = {}
    assigned = {name: own[0] for name, own in suited.items() if own} | asked

    # A method that could take any gets what the package's own all take.
    undecided = [name for name in methods if name not in assigned]
    usual = {own[0] for own in suited.values() if own} or {"pbn"}
    if undecided and usual not in ({"pbn"}, {"pu"}):
        raise ValueError(
            f"Say which labels {options.listing(undecided)} should learn from, as in labels='pu' "
            f"or labels={{{undecided[0]!r}: 'pbn'}}: 'pbn' is positives and biased negatives, 'pu' "
            "positives and unlabeled rows, 'pubn' all three, and 'pn' has fair negatives."
        )
    return {name: assigned.get(name, min(usual)) for name in methods}


def describe_labels(assigned: Mapping[Hashable, str]) -> str:
    """Return who learns from what, for the summary."""
    takers: dict[str, list[str]] = {}
    for name, labels in assigned.items():
        takers.setdefault(LABELS[labels], []).append(str(name))
    if len(takers) == 1:
        return next(iter(takers))
    return "; ".join(f"{words} for {', '.join(names)}" for words, names in takers.items())


def _checked(name: Hashable, labels: Any, suited: Mapping[Hashable, tuple[str, ...]]) -> str:
    if name not in suited:
        raise ValueError(f"labels names no method {name!r}. {options.suggest(name, suited)}")
    options.choice("labels", labels, LABELS)
    # Taking unlabeled rows for negatives is the usual baseline, so that may be asked for.
    if suited[name] not in ((), WITH_NEGATIVES) and labels not in suited[name]:
        raise ValueError(
            f"{name!r} needs unlabeled rows, and cannot learn from labels={labels!r}. Give it "
            f"{' or '.join(map(repr, suited[name]))}."
        )
    return labels


def _suited(name: Hashable, method: Any) -> tuple[str, ...]:
    """Return the labels that a method is made for, the usual ones first; none if any will do."""
    if hasattr(method, "fit"):
        estimator = own_estimator(method)
        if estimator is None:
            return ()
        function = fitting_function(estimator)
        sampling = getattr(estimator, "sampling", None)
        needs_all = hasattr(estimator, "unlabeled")
        takes_negatives = False
    else:
        function = getattr(method, "func", method)  # inside a functools.partial
        sampling = getattr(method, "keywords", {}).get("sampling")
        parameters = open_parameters(method)
        unlabeled = parameters.get("unlabeled")
        needs_all = unlabeled is not None and unlabeled.default is unlabeled.empty
        takes_negatives = "negatives" in parameters

    if sampling == "single":
        raise ValueError(
            f"{name!r} has sampling='single', but a study draws its unlabeled rows from the whole "
            "population. Leave sampling out, or give a generator as the data."
        )
    if needs_all:
        return ("pubn",)
    kind = next((known.method for known in METHODS.values() if known.function is function), None)
    if kind is None or len(kind.roles) == 1:
        return ()
    if takes_unlabeled(kind):
        return ("pu", "pubn") if takes_negatives else ("pu",)
    return WITH_NEGATIVES
