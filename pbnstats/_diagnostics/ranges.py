"""How summaries and notes word an assumption, and its range."""

from __future__ import annotations

from collections.abc import Iterator

from .._methods.ranges import Point, Range, Ranges
from .note import SummaryRow

#: The name in a summary of each argument that is an assumption.
ASSUMPTION_NAMES = {
    "prior": "Prevalence",
    "rho": "Observable negatives",
    "phi": "False-negative target",
}


def assumption_row(
    argument: str, value: float, origin: str, within: Range | None = None
) -> SummaryRow:
    """Return a summary's row for `prior`, `rho` or `phi`: its value, its origin and any range."""
    unit = " of the population" if argument == "rho" else ""
    span = "" if within is None else f"; range {within}"
    return ASSUMPTION_NAMES[argument], f"{argument} = {value:.4g}{unit} ({origin}{span})"


def range_rows(ranges: Ranges) -> Iterator[SummaryRow]:
    """Yield the summary's row that says over which ranges the intervals hold, if there are any."""
    if ranges:
        yield "Intervals hold for", str(ranges)


def at_point(point: Point) -> str:
    """Return the values of the assumptions at one point of their ranges, in words."""
    return f"prior = {point.prior:.3g}" + (
        "" if point.rho is None else f" and rho = {point.rho:.3g}"
    )
