"""JSON as a table: one record a line, or an array of records."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from steadyfit.errors import DataError
from steadyfit.io.heading import Row
from steadyfit.io.numbers import Style
from steadyfit.io.part import Part, RowList
from steadyfit.io.source import EmptyTable, Source, decode
from steadyfit.io.spelling import Cell, quoted

# Text may begin with a title in brackets, or with R's [1]. JSON under a comment is faulty JSON.
_START = re.compile(
    rb'(?:(?:```|//).*\n)?\s*(?:\{\s*["}]|\[\s*(?:[{\]]|(?:-?\d[\d.eE+-]*|null)\s*,))'
)
_NEXT = re.compile(r"\S")


def is_json(head: bytes) -> bool:
    # Without its byte-order mark and zero bytes, the ASCII of any Unicode text is plain.
    return bool(_START.match(head.translate(None, b"\0\xef\xbb\xbf\xfe\xff")))


def read_json(source: Source, encoding: str | None, style: Style) -> Part:
    name, unit = source.name, "line"
    values = list(_values(name, decode(name, source.read(), encoding)[0]))
    if len(values) == 1 and (array := _array_in(values[0][1])) is not None:
        values, unit = list(enumerate(array, 1)), "record"
    records = [(line, dict(_fields("", value))) for line, value in values]
    names = list(dict.fromkeys(key for _, record in records for key in record))
    if not names:
        raise EmptyTable(f"{name} has no records.")
    piece = RowList([Row(line, [record.get(key, "") for key in names]) for line, record in records])
    form = ["JSON Lines" if unit == "line" else "JSON"]
    return Part(name, names, lambda: [piece], style, form, unit, has_header_line=False)


def _values(name: str, text: str) -> Iterator[tuple[int, Any]]:
    """Yield each JSON value in the text, and the line on which it begins."""

    def as_record(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(record := dict(pairs)) < len(pairs):
            twice = quoted(Counter(key for key, _ in pairs).most_common(1)[0][0])
            raise DataError(f"{name} has a record with two fields called {twice}. Rename one.")
        return record

    # Whole numbers stay text, so that long ids keep every digit.
    decoder = json.JSONDecoder(parse_int=str, object_pairs_hook=as_record)
    text, line, start, end = re.sub(r"\r\n?", "\n", text), 1, 0, 0
    while found := _NEXT.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise DataError(
                f"{name}, line {error.lineno}: this is not valid JSON ({error.msg}). Correct it; "
                "or is the file cut short?"
            ) from None
        except RecursionError:
            raise DataError(
                f"{name}, line {line}: the JSON is nested too deeply to be a table."
            ) from None
        yield line, value


def _array_in(value: Any) -> list[Any] | None:
    """Return an array, or the only one in an envelope such as ``{"data": [...]}``."""
    if not isinstance(value, dict):
        return value
    arrays = [field for field in value.values() if isinstance(field, list) and field]
    return arrays[0] if len(arrays) == 1 else None


def _fields(name: str, value: Any) -> Iterator[tuple[str, Cell]]:
    """Yield a record's cells. A field within a field is named as in ``timing.total``."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _fields(f"{name}.{key}" if name else key, inner)
    elif value is None or value != value:
        yield name, ""
    else:
        yield name, value if isinstance(value, str | float) else json.dumps(value)
