"""Which columns to fit when none is named."""

import re
from collections.abc import Sequence

import numpy as np

from steadyfit.errors import DataError
from steadyfit.io.spelling import Cell, as_text, listed, setting
from steadyfit.io.table import Table
from steadyfit.io.units import DURATION, seconds, shared_unit
from steadyfit.numerics import Array
from steadyfit.voice import option

_ID = re.compile(
    r"(?i:(.*[\W_])?ids?|id[\W_].*|unnamed: 0|__index_level_\d+__|rownames)|.*[a-z]I[dD]"
)
# These may also name a measurement, whose values would repeat or fall.
_PERHAPS_ID = re.compile(r"(?i)#|index|idx|key|row|obs|serial|(.*[\W_])?(no|nr|num|number)\.?")
# Fewer values than this may rise in steps of one by chance.
_ENOUGH_TO_COUNT = 5
_MOST = 0.8


def candidates(table: Table, *, besides: Sequence[str] = ()) -> list[str]:
    """Return the columns of numbers, less those that only say which row is which."""
    others = [name for name in table.columns if name not in (*besides, *table.first.folders)]
    table.first_values(*others)
    return [name for name in others if table.holds_numbers(name) and not _names_rows(table, name)]


def only_numeric(table: Table, *, besides: Sequence[str] = ()) -> str:
    """Return the one column to fit, or raise an error that lists the choices."""
    others = [name for name in table.columns if name not in besides]
    numeric = others if len(others) == 1 else candidates(table, besides=besides)
    if len(numeric) == 1 and _is_whole(table, numeric[0]):
        # Beside whole numbers, 0, 1, 2 may be the values of a table of counts.
        numeric = [
            n for n in others if n in numeric or (_counts_up(table, n) and not _is_id(table, n))
        ]
    if len(numeric) == 1:
        return numeric[0]
    if numeric:
        raise DataError(
            f"{table.name} has {len(numeric)} columns of numbers: {listed(numeric)}. "
            f"Choose one with {option('column')}."
        )
    ids = list(filter(table.holds_numbers, others))
    but = f", apart from {listed(ids)}, which seems to number or time the rows" * bool(ids)
    raise DataError(
        f"{table.name} has no column of numbers to fit{but}. Its columns are "
        f"{listed(table.columns)}. Name one with {option('column')}, or check "
        f"{setting('separator')}."
    )


def _names_rows(table: Table, name: str) -> bool:
    return _is_id(table, name) or _counts_up(table, name) or _is_clock(*table.first_values(name))


def _is_whole(table: Table, name: str) -> bool:
    return all(as_text(cell).isdecimal() for cell in table.first_values(name)[0])


def _steps(table: Table, name: str) -> Array:
    return np.diff(list(map(float, table.first_values(name)[0])))


def _is_id(table: Table, name: str) -> bool:
    """Whether whole numbers are named as ids, or unnamed as the row labels of pandas and R are."""
    given = table.first.names[place := table.columns.index(name)]
    if not _is_whole(table, name):
        return False
    if _PERHAPS_ID.fullmatch(given):
        return bool((_steps(table, name) > 0).all())
    return bool(_ID.fullmatch(given)) or (place == 0 and not given and any(table.first.names))


def _counts_up(table: Table, name: str) -> bool:
    steps = _steps(table, name) if _is_whole(table, name) else np.empty(0)
    return len(steps) + 1 >= _ENOUGH_TO_COUNT and float(np.mean(steps == 1)) >= _MOST


def _is_clock(values: list[Cell]) -> bool:
    """Times of day are written as durations are, but a log holds them in order."""
    if not all(":" in as_text(cell) for cell in values[:1]) or shared_unit(values) != DURATION:
        return False
    steps = np.diff([time for cell in values if (time := seconds(as_text(cell))) is not None])
    return bool(max(np.sum(steps >= 0), np.sum(steps <= 0)) >= _MOST * len(steps))
