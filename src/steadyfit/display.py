"""A result as a titled table with remarks, for a terminal or a notebook."""

import html
import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

_WIDTH = 88


@dataclass(frozen=True)
class Summary:
    """Plain strings; each form escapes them in its own way."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    remarks: Sequence[str] = ()

    def text(self) -> str:
        table = [[printable(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = [
            "   ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()
            for first, *rest in table
        ]
        remarks = [_wrap(remark) for remark in self.remarks]
        blocks = [[_wrap(self.title)], [f"  {line}" for line in lines], remarks]
        return "\n\n".join("\n".join(block) for block in blocks if block)

    def html(self) -> str:
        def row(cells: Sequence[str], tag: str) -> str:
            first, *rest = map(html.escape, cells)
            others = "".join(f"<{tag}>{cell}</{tag}>" for cell in rest)
            return f'<tr><th style="text-align:left">{first}</th>{others}</tr>'

        body = "".join(row(cells, "td") for cells in self.rows)
        remarks = "".join(f"<p>{html.escape(remark)}</p>" for remark in self.remarks)
        # The classes keep notebooks from reading dollar signs in users' text as mathematics.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><strong>{html.escape(self.title)}</strong></p>"
            f"<table><thead>{row(self.header, 'th')}</thead><tbody>{body}</tbody></table>"
            f"{remarks}</div>"
        )


class Printable:
    """Gives a result its terminal and notebook forms from its ``summary``."""

    def summary(self) -> Summary:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.summary().text()

    def _repr_html_(self) -> str:
        return self.summary().html()


def _wrap(text: str) -> str:
    return textwrap.fill(printable(text), _WIDTH, subsequent_indent="  ", break_on_hyphens=False)


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would otherwise obey."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def number(value: float, se: float = math.nan) -> str:
    """Format with four significant digits, or as many more as the standard error justifies.

    >>> number(27.63031, 0.64), number(1e9 + 0.00123, 0.0007), number(295903.2)
    ('27.63', '1000000000.00123', '295903')
    """
    if not math.isfinite(value):
        return "-" if math.isnan(value) else str(value)
    if value == 0:
        return "0"
    magnitude = math.floor(math.log10(abs(value)))
    digits = 4
    if 0 < se < math.inf:
        digits = min(max(digits, magnitude - math.floor(math.log10(se)) + 2), 16)
    if -4 <= magnitude < max(9, digits):
        return f"{value:.{max(digits - 1 - magnitude, 0)}f}"
    return f"{value:.{digits - 1}e}"


def rough(value: float) -> str:
    """Format with two significant digits, without an exponent where that is shorter.

    >>> rough(273.0), rough(0.0271)
    ('270', '0.027')
    """
    return f"{float(f'{value:.2g}'):g}"


def with_error(value: float, se: float) -> str:
    return "-" if math.isnan(value) else f"{number(value, se)} ({rough(se)})"


def p_value(value: float | None) -> str:
    if value is None or math.isnan(value):
        return "-"
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def interval(low: float, high: float, se: float = math.nan) -> str:
    return f"{number(low, se)} to {number(high, se)}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def group_name(key: object, unlabelled: str = "(no label)") -> str:
    if isinstance(key, tuple):
        return ", ".join(group_name(part, unlabelled) for part in key)
    return unlabelled if key is None or key != key else str(key)


def hidden_junk(count: int, n: int, contamination: float) -> str:
    """Return a sentence to append if clearly more of n rows are junk than the ``count`` flagged."""
    unflagged = contamination - count / n
    if unflagged > 0.02 and unflagged * n > min(2, 0.1 * n):
        return f" About {unflagged:.0%} of the rows look like junk too near the bulk to flag."
    return ""


def finite_or_none(value: float) -> float | None:
    """JSON has no NaN or infinity."""
    return float(value) if math.isfinite(value) else None
