"""A result as one self-contained web page."""

from collections.abc import Callable, Sequence
from typing import Any

from steadyfit.numerics import Array
from steadyfit.report.page import Grid, Page, Section

__all__ = ["render"]


def render(
    result: Any,
    *,
    title: str | None = None,
    source: str | None = None,
    variable: str | None = None,
    lines: Callable[[Array], Any] | None = None,
    unit: str = "line",
    quantiles: Sequence[float] = (),
) -> str:
    """Return the report on a result as HTML."""
    summary = result.summary()
    table = Section("Estimates", (), Grid(summary.header, summary.rows), summary.remarks)
    return Page("Report", [summary.title], result.notes, [table]).html(title, source)
