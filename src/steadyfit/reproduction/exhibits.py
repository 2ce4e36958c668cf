"""Tables and figures, and the Markdown report that holds them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from steadyfit.reproduction.study import Study, Value

if TYPE_CHECKING:
    import matplotlib.figure

REPORT = "report.md"
_DOTS_PER_INCH = 90


@dataclass(frozen=True)
class Row:
    """One quantity in each column: ours, and the paper's as printed, separated by spaces."""

    label: str
    printed: str
    ours: Sequence[Value]
    digits: int = 3

    def lines(self) -> list[list[str]]:
        ours = ["ours", *map(self._cell, self.ours)]
        if not self.printed:
            return [[self.label, *ours]]
        printed = [cell.replace("(", " (") for cell in self.printed.split()]
        return [[self.label, "printed", *printed], ["", *ours]]

    def _cell(self, cell: Value) -> str:
        if math.isnan(cell.value):
            return "–"
        value, least = f"{cell.value:z.{self.digits}f}", 10.0**-self.digits
        if cell.error is None:
            return value
        bound = "<" if cell.error < least / 2 else ""
        return f"{value} ({bound}{max(cell.error, least):.{self.digits}f})"


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    columns: Sequence[str]
    rows: Sequence[Row]

    def __getitem__(self, label: str) -> Sequence[Value]:
        return {row.label: row.ours for row in self.rows}[label]

    def publish(self, folder: Path) -> str:
        lines = [["", "", *self.columns], ["---", "---", *["---:"] * len(self.columns)]]
        lines += [line for row in self.rows for line in row.lines()]
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)


@dataclass(frozen=True)
class Figure:
    title: str
    note: str
    file: str
    drawing: "matplotlib.figure.Figure"

    def publish(self, folder: Path) -> str:
        self.drawing.savefig(folder / self.file, dpi=_DOTS_PER_INCH)
        return f"![{self.title}]({self.file})"


@dataclass(frozen=True)
class Skipped:
    title: str
    note: str

    def publish(self, folder: Path) -> str:
        return "Skipped."


Exhibit = Table | Figure | Skipped


def panels(*titles: str, x: str, y: str) -> tuple["matplotlib.figure.Figure", Any]:
    """Return a figure with one pair of axes for each title. It needs no display."""
    from matplotlib.figure import Figure as Drawing

    drawing = Drawing(figsize=(9 if len(titles) > 1 else 6.5, 3.7), layout="constrained")
    axes = drawing.subplots(1, len(titles), squeeze=False)[0]
    for panel, title in zip(axes, titles, strict=True):
        panel.set(title=title, xlabel=x, ylabel=y)
        panel.spines[["top", "right"]].set_visible(False)
    return drawing, axes


def sizes(ns: Sequence[int]) -> list[str]:
    """Return column headings for these sample sizes."""
    return [f"n = {n}" for n in ns]


def write_report(exhibits: Sequence[Exhibit], study: Study, folder: Path) -> Path:
    """Write the report and its figures into an existing folder, and return the report's path."""
    blocks = [
        "# Ferrari (2008) and Pak (2006), recomputed",
        f"Seed {study.seed}, scale {study.scale:g}. Brackets hold Monte Carlo standard errors, "
        "unless a table says otherwise.",
    ]
    for exhibit in exhibits:
        blocks += [f"## {exhibit.title}", exhibit.publish(folder), exhibit.note]
    (folder / REPORT).write_text("\n\n".join(blocks) + "\n", encoding="utf-8")
    return folder / REPORT
