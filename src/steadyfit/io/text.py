"""A text file as a table."""

import io
from collections.abc import Iterator

from steadyfit.errors import DataError
from steadyfit.io.grid import Grid
from steadyfit.io.heading import Heading
from steadyfit.io.layout import NO_SEPARATOR, SEPARATORS, Layout, split
from steadyfit.io.numbers import Style
from steadyfit.io.source import Source, decode


class Text:
    """A file's lines. Plain ASCII is scanned in place, which spares a large file a copy."""

    def __init__(self, source: Source, encoding: str | None) -> None:
        self.source, self.encoding, self._given = source, "utf-8", encoding
        self._decoded = False
        if encoding:
            self._decode()

    def _decode(self) -> None:
        """Replace the content by its UTF-8 form."""
        if not self._decoded:
            text, self.encoding = decode(self.source, self._given)
            if "\0" in text:
                raise DataError(
                    f"{self.source.name} is damaged or is not a table: line "
                    f"{text.count(chr(10), 0, text.index(chr(0))) + 1} holds binary data. "
                    "If it is UTF-16 text, give --encoding utf-16-le."
                )
            self.source, self._decoded = Source(self.source.name, text.encode()), True

    def lines(self) -> Iterator[str]:
        content, start = self.source.content, 0
        while start < len(content):
            end = content.find(b"\n", start + 2**14) + 1 or len(content)
            block = content[start:end]
            if not self._decoded and (b"\0" in block or not block.isascii()):
                # All before this point is ASCII, so it keeps its place.
                self._decode()
                content = self.source.content
                continue
            yield from io.StringIO(block.decode(), newline="")
            start = end


class TextTable(Grid):
    """Delimited text. ``layout`` says how to parse it."""

    def __init__(self, text: Text, separator: str, heading: Heading, style: Style) -> None:
        name, first = text.source.name, heading.first_line
        self._text = text
        form = [] if text.encoding in ("utf-8", "ascii") else [f"{text.encoding} text"]
        if separator != NO_SEPARATOR:
            words = {sign: word for word, sign in SEPARATORS.items()}
            form.append(f"{words.get(separator, repr(separator))}-separated")
        super().__init__(
            name, form, heading, lambda: split(name, text.lines(), separator, first=first), style
        )
        decimal = style.decimal or self._style.elsewhere
        self.layout = Layout(text.encoding, separator, decimal, heading)
