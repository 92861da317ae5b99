"""Validation of scalar arguments, spelling suggestions, and the `FitWarning`.

A validator returns the checked value, or raises an error that names the argument.
"""

from __future__ import annotations

import difflib
import functools
import inspect
import numbers
import string
import warnings
from collections.abc import Callable, Collection, Iterable
from typing import Any, ParamSpec, TypeVar

import numpy as np

from .._optimize.losses import Loss

_P = ParamSpec("_P")
_R = TypeVar("_R")

#: A name is suggested at this difflib similarity (0 to 1), or at the lower one for a typical typo.
_CUTOFF = 0.75
_TYPO_CUTOFF = 0.5
#: How far ρ may exceed 1 - π, so that rho=0.1 with prior=0.9 is accepted despite rounding.
_ROUNDING_SLACK = 1e-12
#: The greatest k or tau; see `power`.
_MAX_POWER = 50


class FitWarning(UserWarning):
    """A fit was returned, but it should not be used without reading its notes.

    Examples
    --------
    >>> import warnings, pbnstats as pb
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", pb.FitWarning)
    ...     res = pb.pbn("label ~ x1 + x2", pb.datasets.make_situation(1).train, prior=0.5)
    """


def warn(message: str) -> None:
    """Issue a `FitWarning`, attributed to the code that called into this package."""
    frame = inspect.currentframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("pbnstats._"):
        frame = frame.f_back
        level += 1
    warnings.warn(message, FitWarning, stacklevel=level)


def quoted_list(items: Iterable[Any], most: int = 8) -> str:
    """Return the first `most` items, quoted and joined by commas, and a count of the rest."""
    plain = [item.item() if isinstance(item, np.generic) else item for item in items]
    shown = ", ".join(repr(item) for item in plain[:most])
    if len(plain) > most:
        return f"{shown} and {len(plain) - most} more"
    return shown


def suggest(word: object, known: Iterable[Any]) -> str:
    """Return a sentence that suggests the `known` name nearest to `word`, or else lists them."""
    known = list(known)
    closest = nearest(word, known)
    return (
        f"Choose from {quoted_list(known)}."
        if closest is None
        else f"Did you mean {quoted_list([closest])}?"
    )


def nearest(word: object, known: Iterable[Any]) -> Any:
    """Return the `known` name of which `word` is probably a misspelling, or None."""
    by_spelling = {str(name).casefold(): name for name in known}
    typed = str(word).casefold()
    for name in difflib.get_close_matches(typed, by_spelling, n=10, cutoff=_TYPO_CUTOFF):
        if _is_typo(typed, name) or difflib.SequenceMatcher(None, name, typed).ratio() >= _CUTOFF:
            return by_spelling[name]
    return None


def _is_typo(typed: str, name: str) -> bool:
    """Return whether two words differ by swapped or doubled letters, an ending, or a number."""
    shorter, longer = sorted([typed, name], key=len)
    swapped = set(typed) == set(name) and typed[:1] == name[:1] and len(longer) - len(shorter) < 2
    truncated = len(shorter) > 2 and longer.startswith(shorter)
    return swapped or truncated or typed.rstrip(string.digits) == name.rstrip(string.digits) != ""


def choice(name: str, value: Any, known: Iterable[str]) -> str:
    """Return `value` if it is one of `known`."""
    if not isinstance(value, str) or value not in known:
        raise ValueError(f"Unknown {name} {value!r}. {suggest(value, known)}")
    return value


def number(name: str, value: Any, low: float, high: float, ends: str = "()") -> float:
    """Return `value` if it lies from `low` to `high`. `ends` is "()", "[]", "(]" or "[)"."""
    interval = f"{ends[0]}{low:g}, {high:g}{ends[1]}"
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise ValueError(f"{name} must be a number in the range {interval}, not {value!r}.")
    value = float(value)
    on_end = (value == low and ends[0] == "[") or (value == high and ends[1] == "]")
    if not (low < value < high or on_end):
        looks_like_percentage = high == 1 and 1 < value <= 100
        hint = " Give a proportion, not a percentage." if looks_like_percentage else ""
        raise ValueError(
            f"{name} must be between {low:g} and {high:g}, in the range {interval}; "
            f"got {value:g}.{hint}"
        )
    return value


def integer(name: str, value: Any, lowest: int = 0) -> int:
    """Return `value` if it is an integer of at least `lowest`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < lowest:
        raise ValueError(f"{name} must be a whole number, {lowest} or more; got {value!r}.")
    return int(value)


def flag(name: str, value: Any) -> bool:
    """Return `value` if it is True or False."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def seed(rng: Any) -> int:
    """Draw from `rng` the integer seed for all of a fit's randomness."""
    if isinstance(rng, np.random.RandomState):
        return int(rng.randint(np.iinfo(np.int32).max))
    try:
        return int(np.random.default_rng(rng).integers(2**63))  # any int64 that is not negative
    except (TypeError, ValueError):
        raise ValueError(
            f"rng must be a non-negative integer, a numpy Generator or None, not {rng!r}."
        ) from None


def known_arguments(function: str, given: Iterable[str], known: Collection[str]) -> None:
    """Raise a TypeError, with a suggestion, for a keyword argument that is not `known`."""
    for name in given:
        if name not in known:
            meant = "prior" if name == "prevalence" else name
            raise TypeError(f"{function}() has no argument {name!r}. {suggest(meant, known)}")


def spell_checked(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Decorate a function so that a misspelt keyword, or a missing prior, gets a helpful error."""
    known = inspect.signature(function).parameters
    needs_prior = "prior" in known and known["prior"].default is inspect.Parameter.empty

    @functools.wraps(function)
    def checked(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        known_arguments(function.__name__, kwargs, known)
        if needs_prior and "prior" not in kwargs:
            raise TypeError(
                f"{function.__name__}() needs prior=, the prevalence: the share of positives in "
                "the population, not in the data."
            )
        return function(*args, **kwargs)

    return checked


def only_for(use: str, **arguments: Any) -> None:
    """Refuse any of the `arguments` that is set, since they apply only to `use`."""
    for name, value in arguments.items():
        if value is not None and value is not False:
            raise ValueError(f"{name} applies only to {use}. Leave it out.")


def check_solver(solver: str | None, loss: Loss) -> None:
    """Refuse a solver that cannot fit the loss."""
    if solver == "newton" and loss.no_newton:
        raise ValueError(
            f"solver='newton' cannot fit the {loss.name} loss: {loss.no_newton}. "
            "Use solver='lbfgs' or 'sgd'."
        )


def rho(value: Any, prior: float, may_be_zero: bool = False) -> float:
    """Return ρ if it is at most 1 - π."""
    highest = 1 - prior
    ends = "[]" if may_be_zero else "(]"
    checked = number("rho (at most 1 - prior)", value, 0, highest + _ROUNDING_SLACK, ends)
    return min(checked, highest)


def power(value: Any, name: str = "k") -> float:
    """Return a checked k or tau. Above 50, the power of σ's floor is too small to work with."""
    return number(name, value, 0, _MAX_POWER, "(]")


def grid(name: str, values: Any, default: tuple[float, ...]) -> tuple[float, ...]:
    """Return the sorted grid of k or tau, from one value or several."""
    if values is None:
        return default
    values = [values] if np.ndim(values) == 0 else list(values)
    if not values:
        raise ValueError(f"{name} is an empty grid. Give at least one value, or leave it out.")
    return tuple(sorted({power(value, name) for value in values}))


def replicates(n_boot: Any) -> int:
    """Return the checked number of bootstrap replicates: 0, or at least 2."""
    if integer("n_boot", n_boot) == 1:
        raise ValueError("n_boot must be 0, for no standard errors, or at least 2.")
    return int(n_boot)


def jobs(n_jobs: Any) -> int | None:
    """Return the number of processes, or None to leave it to joblib's configuration."""
    if n_jobs is None:
        return None
    if not isinstance(n_jobs, numbers.Integral) or n_jobs == 0:
        raise ValueError(
            f"n_jobs must be a number of processes, or -1 for all cores; got {n_jobs!r}."
        )
    return int(n_jobs)


def is_single(sampling: Any) -> bool:
    """Return whether the positives and the unlabeled rows are one sample."""
    return choice("sampling", sampling, ("case-control", "single")) == "single"
