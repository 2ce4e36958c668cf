"""What a report holds, and how that becomes a page."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import metadata
from typing import Any

import jinja2

from steadyfit.display import printable
from steadyfit.numerics import Array


@dataclass(frozen=True)
class Setting:
    """What the caller knows of the data and the result does not."""

    variable: str | None
    lines: Callable[[Array], Any] | None
    unit: str
    quantiles: Sequence[float]
    # The columns from which a regression was made, by row.
    inputs: Mapping[str, Array] = field(default_factory=dict)

    @property
    def place(self) -> str:
        return "index" if self.lines is None else self.unit

    def title(self, what: str, alone: str | None = None) -> str:
        """Return a page's heading, which begins with the variable if that is known."""
        return f"{self.variable}: {what}" if self.variable else alone or f"The {what}"

    def places(self, rows: Array) -> list[str]:
        return [str(place) for place in (rows if self.lines is None else self.lines(rows))]


@dataclass(frozen=True)
class Grid:
    """A table whose first column names the rows. The ``words`` columns may wrap."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    words: Sequence[int] = ()


@dataclass(frozen=True)
class Picture:
    caption: str
    alt: str
    png: str  # in base 64
    width: int
    height: int


@dataclass(frozen=True)
class Section:
    heading: str
    text: Sequence[str] = ()
    grid: Grid | None = None
    remarks: Sequence[str] = ()
    pictures: Sequence[Picture] = ()


@dataclass(frozen=True)
class Page:
    """Plain strings, which the template escapes. The first of ``finding`` is the headline."""

    title: str
    finding: Sequence[str]
    notes: Sequence[str]
    sections: Sequence[Section]
    status: str = ""  # a doubt, which stands above the headline

    def html(self, title: str | None, source: str | None) -> str:
        return _template().render(
            page=self,
            title=title or self.title,
            source=source,
            version=metadata.version("steadyfit"),
        )


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("steadyfit.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html")


def _visible(value: Any) -> Any:
    """Spell out characters that would hide or reorder the text around them."""
    return printable(value) if isinstance(value, str) and not value.isprintable() else value
