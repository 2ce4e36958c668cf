"""What a report says of a mixture's components."""

from typing import Any

import numpy as np

from steadyfit.display import number
from steadyfit.report import wording
from steadyfit.report.page import Grid, Section


def shares_in_words(fit: Any) -> str:
    """Return the components' shares, for a sentence that has named the mixture."""
    parts = [
        f"{part.share:.0%}" + (f" at {part.params['at']:g}" if "at" in part.params else "")
        for part in fit.components
    ]
    return f"shares of {wording.listed(parts)}"


def components(fit: Any) -> list[Section]:
    """Return the table of the components; nothing for a fit that has none."""
    rows = [
        [part.family, f"{part.share:.1%}", ", ".join(map(_estimate, part.params.items()))]
        for part in getattr(fit, "components", ())
    ]
    grid = Grid(["component", "share", "estimates"], rows, words=[2])
    remark = (
        "The shares are of the rows that are not outliers. Components that overlap may only "
        "describe the shape, and need not be separate populations."
    )
    return [Section("Components", (), grid, [remark])] if rows else []


def _estimate(entry: tuple[str, Any]) -> str:
    name, value = entry
    if np.ndim(value) == 2:
        name, value = "sd", np.sqrt(np.diagonal(value))
    numbers = ", ".join(map(number, np.ravel(value)))
    return f"{name} ({numbers})" if np.ndim(value) else f"{name} {numbers}"
