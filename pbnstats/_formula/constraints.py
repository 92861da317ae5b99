"""Parse linear hypotheses about the coefficients."""

from __future__ import annotations

from typing import Any

import patsy

from .._frame.sample import Array
from .._utils.options import suggest


def constraints(hypotheses: Any, names: list[str]) -> tuple[Array, Array]:
    """Return R and q of the hypotheses R b = q, from text, R, or the pair (R, q)."""
    try:
        constraint = patsy.DesignInfo(names).linear_constraint(hypotheses)
    except (patsy.PatsyError, ValueError) as error:
        origin = getattr(error, "origin", None)
        word = origin.code[origin.start :].split("=")[0] if origin else ""
        raise ValueError(
            f"Cannot read the hypothesis {hypotheses!r}: {getattr(error, 'message', error)}. Write "
            f"it like '{names[-1]} = 0', using the coefficient names in params. "
            f"{suggest(word, names)}"
        ) from None
    return constraint.coefs, constraint.constants.ravel()
