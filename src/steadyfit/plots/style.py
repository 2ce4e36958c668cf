"""The look that all plots share, set on each Axes and never in Matplotlib's settings."""

from typing import Any

from matplotlib import font_manager
from matplotlib.axes import Axes

from steadyfit.display import printable

# Blue and vermilion stay apart for the colour-blind; shapes and dashes tell them apart in grey.
BLUE, RED, INK, GREY, PALE = "#0b5c9c", "#d55e00", "#1d2329", "#66717c", "#ccd6df"
# Vermilion is too pale for text.
RUST = "#a84400"
PANEL = 4.6, 3.3
SMALL = 8.5
FITTED: dict[str, Any] = {"color": BLUE, "linewidth": 2.0}
THIN: dict[str, Any] = {"color": BLUE, "linewidth": 1.2}
PLAIN: dict[str, Any] = {"color": INK, "linewidth": 1.2, "linestyle": (0, (4, 2.5))}
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.9, "linestyle": (0, (1, 2))}
CENSORED: dict[str, Any] = {"color": INK, "marker": "|", "ms": 7, "mew": 0.8, "ls": ""}
# Users' text is never read as mathematics or TeX.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
BACKED: dict[str, Any] = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1.0}


def axes(ax: Axes | None) -> Axes:
    """Return ``ax``, or that of a new figure which ``pyplot.show`` knows of."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(6.0, 4.0), layout="constrained")[1]


def dots(count: int) -> dict[str, Any]:
    """Return the look of ordinary rows, lighter as they get more."""
    size, alpha = (4.5, 0.75) if count <= 200 else (3.2, 0.5) if count <= 1000 else (2.4, 0.4)
    return {"color": GREY, "marker": "o", "ms": size, "mew": 0, "alpha": alpha, "ls": ""}


def crosses(count: int) -> dict[str, Any]:
    """Return the look of outliers."""
    size, width = (5.5, 1.4) if count <= 40 else (3.5, 0.7)
    return {"color": RED, "marker": "x", "ms": size, "mew": width, "ls": ""}


def finish(ax: Axes, title: str, x: str, y: str) -> Axes:
    """Add the labels, and a legend above the plot, where it can hide nothing."""
    handles, labels = ax.get_legend_handles_labels()
    if handles:
        legend = ax.legend(
            handles,
            [drawable(label, 28) for label in labels],
            loc="lower left",
            bbox_to_anchor=(0, 1.01),
            ncols=len(handles),
            frameon=False,
            fontsize=SMALL,
            borderpad=0,
            borderaxespad=0.3,
            handlelength=1.6,
            handletextpad=0.45,
            columnspacing=1.1,
        )
        legend.set_in_layout(False)
        for text in legend.get_texts():
            text.set(**LITERAL)
    ax.set_title(drawable(title, 42), loc="left", size=10.5, weight="bold", pad=21, **LITERAL)
    ax.set_xlabel(drawable(x, 52), size=9.5, **LITERAL)
    ax.set_ylabel(drawable(y, 36), size=9.5, **LITERAL)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(which="both", color=GREY, labelsize=SMALL)
    for axis in (ax.xaxis, ax.yaxis):
        axis.get_offset_text().set_fontsize(SMALL)
    return ax


def drawable(text: object, longest: int) -> str:
    """Shorten text in its middle, and spell out characters that the chosen fonts lack."""
    shown = _shortened(printable(str(text)), longest)
    if shown.isascii():
        return shown
    chosen = font_manager.FontProperties()
    paths = [
        font_manager.findfont(font_manager.FontProperties(family=[family]))
        for family in chosen.get_family()
    ]
    fonts = [font_manager.get_font(path) for path in paths]
    spelled = (
        c if any(font.get_char_index(ord(c)) for font in fonts) else ascii(c)[1:-1] for c in shown
    )
    return _shortened("".join(spelled), longest)


def _shortened(text: str, longest: int) -> str:
    tail = longest // 3
    return text if len(text) <= longest else f"{text[: longest - tail - 1]}…{text[-tail:]}"


def brief(value: float, digits: int = 4) -> str:
    """Format a number for a plot.

    >>> brief(-44.0), brief(1e9), brief(25000.0), brief(2.5e-7)
    ('−44', '1e9', '25,000', '2.5e−7')
    """
    rounded = float(f"{value:.{digits}g}")
    text = f"{rounded:,.12g}" if 1e-4 <= abs(rounded) < 1e6 else f"{rounded:.{digits}g}"
    mantissa, _, exponent = text.partition("e")
    return (f"{mantissa}e{int(exponent)}" if exponent else text).replace("-", "−")
