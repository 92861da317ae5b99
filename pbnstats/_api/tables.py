"""A table of several fits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from .._core import options
from .._display import side_by_side
from .._display.summary import Summary
from .hypotheses import warn_of_odds
from .results import Results


@options.spell_checked
def summary_col(
    fits: Mapping[Any, Results] | Sequence[Results],
    *,
    alpha: float = 0.05,
    exponentiate: bool = False,
    digits: int | None = None,
) -> Summary:
    """Put fits side by side: estimates and intervals, above each one's method and group sizes.

    Parameters
    ----------
    fits : dict or list of Results
        Fits that have coefficients. Those of a list are numbered.
    alpha, exponentiate, digits
        As in `Results.summary`.

    Returns
    -------
    Summary

    Examples
    --------
    >>> import pbnstats as pb
    >>> table = pb.summary_col({"full": res, "short": res.update(". ~ x1")}, digits=2)
    >>> table.as_csv().splitlines()[-1]
    'Biased negatives,100,100'
    """
    named = dict(fits) if isinstance(fits, Mapping) else {}
    if isinstance(fits, list | tuple):
        named = {f"({number})": each for number, each in enumerate(fits, 1)}
    if not named or not all(isinstance(each, Results) for each in named.values()):
        raise TypeError("fits must be a list of fits, or a dict of them by name.")
    for name, each in named.items():
        if not each._fit.has_coefficients:
            raise ValueError(
                f"The fit {name!r} has no coefficients. Leave it out, or use compare(fits, test=)."
            )
    by_name = {str(name): each._fit for name, each in named.items()}
    summary = side_by_side.summary(
        by_name, alpha, options.flag("exponentiate", exponentiate), digits
    )
    for fit in by_name.values() if exponentiate else ():
        warn_of_odds(fit)
    return summary
