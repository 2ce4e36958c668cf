"""The layout of a text file, worked out from its first lines."""

import csv
import re
from collections.abc import Iterable, Sequence

from steadyfit.errors import DataError
from steadyfit.io.heading import Heading, Row, usual_width
from steadyfit.io.spelling import Cell, Kind, as_text, kind_of, quoted, setting
from steadyfit.io.units import is_common_unit, seconds, split_unit

# A file of one column is split at a character that text does not hold.
NO_SEPARATOR = "\x1f"
SEPARATORS = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "space": " "}
_PADDED_DIGITS = re.compile(r"[, ]0\d")


def check_separator(separator: str) -> str:
    known = SEPARATORS | {"none": NO_SEPARATOR, "\\t": "\t"}
    character = known.get(separator.lower(), separator)
    if len(character) != 1 or character in '"\r\n\0' or character.isalnum():
        raise ValueError(
            f"The separator must be one sign, or tab, space or none, not {separator!r}."
        )
    return character


def rows_of(name: str, lines: Iterable[str], separator: str) -> list[Row]:
    """Split a few lines of any shape, to see what they are. Blank ones are left out."""
    if separator == " ":
        tidy = (line.replace("\t", " ").strip() + "\n" for line in lines)
    else:
        tidy = (line.rstrip(" \r\n\x1a") + "\n" for line in lines)
    reader = csv.reader(tidy, delimiter=separator, skipinitialspace=True)
    rows, line = [], 1
    try:
        for cells in reader:
            if separator == " " and cells[:1] == ["#"]:
                # NumPy writes the names as a comment, whose sign is not a column.
                cells[:2] = [f"# {''.join(cells[1:2])}"]
            rows.append(Row(line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise DataError(
            f"{name}: a quotation mark is never closed, or a cell is too long ({error})."
        ) from None
    return [row for row in rows if not row.is_blank]


def find_separator(name: str, head: Sequence[str], decimal: str | None) -> str:
    """Return the separator that best splits these lines into a table with numbers."""
    bare = list(map(_without_unit, head))
    whole = [row for row in rows_of(name, bare, NO_SEPARATOR) if not row.is_comment]
    kinds = [kind_of(row.cells[0]) for row in whole]
    later = [kind for kind in kinds[len(kinds) // 2 :] if kind is not Kind.MISSING]
    if later and 2 * later.count(Kind.NUMBER) >= len(later):
        return _separator_within_numbers(name, bare, whole, kinds, decimal)
    merits = {
        separator: merit
        for separator in SEPARATORS.values()
        if any(separator in line for line in head)
        and (merit := _merit(rows_of(name, head, separator), separator))
    }
    return max(merits, key=merits.__getitem__, default=NO_SEPARATOR)


def with_row_names(
    name: str, head: Sequence[str], separator: str | None
) -> tuple[str, Heading] | None:
    """Return the layout if, as R writes it, each row starts with a name that has no heading."""
    for candidate in [separator] if separator else SEPARATORS.values():
        if len(head) < 2 or candidate not in head[1]:
            continue
        rows = rows_of(name, head, candidate)
        if len(rows) < 2 or rows[0].line != 1 or rows[0].is_comment:
            continue
        (_, names), *body = rows
        width, labels = len(names) + 1, {as_text(row.cells[0]) for row in body}
        if {len(row.cells) for row in body} != {width} or len(labels - {""}) < len(body):
            continue
        if not any(row.cells[-1] for row in body):
            continue
        # A title, or a separator within a cell, leaves the same shape, but not these marks.
        if all(head[row.line - 1].startswith('"') for row in rows):
            is_sure = candidate not in ",;" or all(map(str.isdecimal, labels))
        else:
            is_sure = candidate == "\t" and width > 2 and set(map(kind_of, names)) == {Kind.TEXT}
        if is_sure:
            names = ("", *map(as_text, names))
            return candidate, Heading(names, 1, body[0].line, width, 0, has_row_names=True)
    return None


def _without_unit(line: str) -> str:
    """Reduce a line such as ``5,5 €`` to its number. Other letters may be a column of labels."""
    if "," not in line and seconds(line.strip()) is not None:
        return "0\n"
    digits, unit = split_unit(line.strip())
    is_unit = unit and "\t" not in line and (is_common_unit(unit) or not unit.isalpha())
    return f"{digits}\n" if is_unit else line


def _merit(rows: list[Row], separator: str) -> tuple[bool, ...] | None:
    """Rank a separator; None if it does not split the usual row."""
    if not rows:
        return None
    width = usual_width(rows)
    numeric = [any(map(_is_value, row.cells)) for row in rows]
    even = [len(row.cells) == width for row in rows]
    if width == 1 or 2 * sum(even[len(rows) // 2 :]) < len(rows) - len(rows) // 2:
        return None
    data = [a and b for a, b in zip(numeric, even, strict=True)]
    start = data.index(True) if any(data) else 0
    if separator == " ":
        # "12 ms" is one cell: splitting it would hide a later "1.5 s".
        units = width == 2 and all(is_common_unit(as_text(row.cells[-1])) for row in rows[start:])
        if units or not any(data) or (start and len(rows[start - 1].cells) == 1):
            return None
    has_numbers = 2 * sum(data) >= len(rows) - start
    return has_numbers, bool(start) and even[start - 1], separator != " ", all(even[start:])


def _is_value(cell: Cell) -> bool:
    return kind_of(cell) is Kind.NUMBER or is_common_unit(split_unit(as_text(cell))[1])


def _separator_within_numbers(
    name: str, head: Sequence[str], whole: list[Row], kinds: list[Kind], decimal: str | None
) -> str:
    """Decide whether lines such as ``1,5`` or ``1 500`` are one number each, or two."""
    start = kinds.index(Kind.NUMBER)
    numbers = [row for row, kind in zip(whole, kinds, strict=True) if kind is Kind.NUMBER]
    texts = [as_text(row.cells[0]) for row in numbers]
    names = [row for row, kind in zip(whole[:start], kinds, strict=False) if kind is Kind.TEXT]
    header = head[names[-1].line - 1].strip() if names else None
    # Under quotation marks, a comma or space separates nothing.
    raw = [head[row.line - 1].strip() for row in numbers]
    for separator in ", ":
        counts = {0 if line.startswith('"') else line.count(separator) for line in raw}
        if counts == {0}:
            continue
        n_names = sum(len(row.cells) for row in rows_of(name, [header or ""], separator))
        if header and separator == "," and n_names > 1 and not (decimal == "," and ", " in header):
            # "Length, mm" is one name if the rows cannot be pairs.
            one_name = ", " in header and (0 in counts or any(map(_PADDED_DIGITS.search, texts)))
            return NO_SEPARATOR if one_name else ","
        if len(counts) > 1 or any(map(_PADDED_DIGITS.search, texts)) or decimal == separator:
            continue
        if header and n_names != min(counts) + 1:
            continue
        if any(_is_several(row, separator) for row in whole):
            return separator
        raise DataError(
            f"{name}, line {numbers[0].line}: {quoted(texts[0])} is ambiguous: it may be one "
            f"number or several columns. Give {setting('separator', 'none')} for one number, or "
            f"{setting('separator', 'comma' if separator == ',' else 'space')} for columns."
        )
    return NO_SEPARATOR


def _is_several(row: Row, separator: str) -> bool:
    """Whether a line, such as ``3,4.5``, is numbers only when it is split."""
    text = as_text(row.cells[0])
    parts = set(map(kind_of, text.split(separator)))
    return kind_of(text) is not Kind.NUMBER and parts == {Kind.NUMBER}


def as_list(name: str, head: Sequence[str], separator: str | None) -> list[Row] | None:
    """Return one row a value if the file is a single line of numbers, such as ``3, 1, 4``."""
    if sum(bool(line.strip()) for line in head) != 1:
        return None
    for candidate in [separator] if separator else SEPARATORS.values():
        for line, cells in rows_of(name, head, candidate):
            values = [cell for cell in cells if cell]
            if len(values) > 2 and Kind.TEXT not in map(kind_of, values):
                return [Row(line, [cell]) for cell in values]
    return None
