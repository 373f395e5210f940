"""Which of a study's networks to take."""

from collections.abc import Mapping

from lspsearch.analysis.rows import Results, Row, TrialRow
from lspsearch.analysis.trends import WORDS
from lspsearch.errors import UserError


def best(results: Results, limits: Mapping[str, float]) -> Row:
    """The most accurate of the front within the limits."""
    if not (front := results.front):
        raise UserError(f"the study '{results.name}' has no front yet")
    if row := next((row for row in front if meets(row, limits)), None):
        return row
    least = {cost: min(getattr(row, cost) for row in front) for cost in limits}
    lowest = ", ".join(f"{WORDS[cost]} {least[cost]:.4g} against {limits[cost]:.4g}" for cost in limits)
    raise UserError(f"no network on the front of '{results.name}' meets the limits. The lowest of each: {lowest}.")


def meets(row: Row, limits: Mapping[str, float]) -> bool:
    return all(getattr(row, cost) <= limit for cost, limit in limits.items())


def cheapest_tie(results: Results, row: Row, cost: str) -> Row | None:
    """The cheapest network of the front that costs less, and that fresh seeds could not tell from this one."""
    labels = row.tied_with if isinstance(row, TrialRow) else []
    tied = [other for other in results.front if other.label in labels and getattr(other, cost) < getattr(row, cost)]
    return min(tied, key=lambda other: getattr(other, cost), default=None)
