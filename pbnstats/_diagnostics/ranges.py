"""How summaries and notes word an assumption that is a range."""

from __future__ import annotations

from collections.abc import Iterator

from .._methods.ranges import Point, Range, Ranges
from .note import SummaryRow


def with_range(value: float, origin: str, within: Range | None) -> str:
    """Return an assumption's value, followed by its origin and any range."""
    return f"{value:.4g} ({origin}{'' if within is None else f'; range {within}'})"


def range_rows(ranges: Ranges) -> Iterator[SummaryRow]:
    """Yield the summary's row that says over which ranges the intervals hold, if there are any."""
    if ranges:
        yield "Intervals hold for", str(ranges)


def at_point(point: Point) -> str:
    """Return the values of the assumptions at one point of their ranges, in words."""
    return f"π = {point.prior:.3g}" + ("" if point.rho is None else f" and ρ = {point.rho:.3g}")
