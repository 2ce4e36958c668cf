"""Plots as images for the page."""

import base64
import io
import threading
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from steadyfit.plots import style
from steadyfit.plots.panels import Panel
from steadyfit.report.page import Picture, Section

# Sharp on a phone and on paper, yet a few dozen kilobytes.
_DPI = 200
# Matplotlib is not thread-safe, even on separate figures.
_DRAWING = threading.Lock()


def plots_section(panels: Sequence[Panel]) -> Section:
    with _DRAWING:
        return Section("Plots", pictures=[_picture(panel) for panel in panels])


def _picture(panel: Panel) -> Picture:
    figure = Figure(style.PANEL, _DPI, layout="constrained")
    canvas = FigureCanvasAgg(figure)
    ax = panel.draw(ax=figure.add_subplot())
    png = io.BytesIO()
    canvas.print_png(png, metadata={"Software": None})  # type: ignore[no-untyped-call]
    encoded = base64.b64encode(png.getvalue()).decode()
    return Picture(panel.caption, _in_words(ax), encoded, *canvas.get_width_height())


def _in_words(ax: Axes) -> str:
    """Describe a plot for those who cannot see it."""
    axes = " against ".join(filter(None, [ax.get_ylabel(), ax.get_xlabel()]))
    series = ", ".join(ax.get_legend_handles_labels()[1])
    edges = "; ".join(t.get_text().replace("\n", " ") for t in ax.texts if t.get_gid() == "edge")
    parts = [
        f"{ax.get_title('left')}: {axes}.",
        series and f"It shows: {series}.",
        edges and f"Off the scale: {edges}.",
    ]
    return " ".join(filter(None, parts))
