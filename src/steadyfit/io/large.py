"""Large text files: Polars parses the wanted column, and Python only its unusual cells.

A file that is not one row a line is read row by row instead, with the same result.
"""

import contextlib
import functools
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from steadyfit.io.census import blank_rows
from steadyfit.io.grid import is_total
from steadyfit.io.heading import HEAD_ROWS
from steadyfit.io.layout import rows_of
from steadyfit.io.numbers import BadCell, parse, without_sentinels
from steadyfit.io.spelling import COMMA, POINT, Cell
from steadyfit.io.text import TextTable
from steadyfit.numerics import Array


class LargeTextTable(TextTable):
    @functools.cached_property
    def _start(self) -> int | None:
        """The byte at which the data begin, if Polars may be able to read them."""
        content, separator = self._text.source.content, self.layout.separator
        heading = self._heading
        top = "".join(itertools.islice(self._text.lines(), heading.first_line - 1))
        tail = content[-4096:].decode(errors="replace").splitlines()[1:]
        if (
            separator == " "
            or not separator.isascii()
            or any(f'{separator} "' in line for line in tail)
            or heading.width != len(self.columns)
            or top.count("\n") != heading.first_line - 1
            or any(map(is_total, rows_of(self.name, tail, separator)[-1:]))
        ):
            return None
        return len(top.encode())

    @functools.cached_property
    def _census(self) -> tuple[int, Array] | None:
        """The number of lines below the heading and the blank ones, if each line is one row."""
        content, layout = self._text.source.content, self.layout
        if self._start is None:
            return None
        return blank_rows(content, self._start, layout.separator, layout.heading.width)

    def _read(self, index: int, dtype: type[pl.DataType]) -> pl.Series | None:
        """Return a column without its blank rows, or None if Polars cannot read it as this type."""
        frame = self._read_columns({index: dtype})
        return None if frame is None else frame.to_series()

    def _read_columns(self, dtypes: Mapping[int, type[pl.DataType]]) -> pl.DataFrame | None:
        if self._start is None or vars(self).get("_census", ()) is None:
            return None
        source = self._text.source
        scan = pl.scan_csv(
            source.path or source.content[:],
            has_header=False,
            separator=self.layout.separator,
            skip_lines=self._heading.first_line - 1,
            schema={str(i): dtypes.get(i, pl.String) for i in range(len(self.columns))},
            glob=False,
        )
        # A lone column that parses as numbers, with no gaps, is its own proof.
        proves = len(self.columns) == 1 and dtypes[0] != pl.String
        with contextlib.suppress(pl.exceptions.PolarsError), ThreadPoolExecutor(1) as pool:
            if not proves:
                pool.submit(getattr, self, "_census")
            frame = scan.select(map(str, dtypes)).collect()
            if proves and not frame.to_series().has_nulls():
                self._census = len(frame), np.empty(0, dtype=int)
            pool.shutdown()
            if self._census is not None and len(frame) == self._census[0]:
                count, blanks = self._census
                return frame.filter(_all_but(blanks, count)) if len(blanks) else frame
        return None

    def frames(self) -> Iterator[pl.DataFrame]:
        frame = self._read_columns(dict.fromkeys(range(len(self.columns)), pl.String))
        if frame is None or any(series.str.starts_with(' "').any() for series in frame):
            return super().frames()
        return iter([frame])

    def _distinct_cells(self, indices: list[int]) -> Iterable[Iterable[Cell]]:
        frame = self._read_columns(dict.fromkeys(indices, pl.String))
        if frame is None:
            return super()._distinct_cells(indices)
        return (part.drop_nulls().unique(maintain_order=True).head(HEAD_ROWS) for part in frame)

    def _numbers(self, index: int) -> Array:
        sample = self._sample(index)
        try:
            mark = parse(sample, self._style)[1]
        except BadCell:
            # Later cells may settle what the first ones leave open.
            return super()._numbers(index)
        # Polars' own decimal_comma also accepts points, and so reads 1.500 as 1.5.
        typed = None if mark == COMMA else self._read(index, pl.Float64 if mark else pl.Int64)
        if typed is not None:
            # NumPy asks for huge pages, and so joins the chunks sooner than Polars does.
            values = np.concatenate([chunk.to_numpy() for chunk in typed.get_chunks()], dtype=float)
        elif (texts := self._read(index, pl.String)) is not None:
            values = self._convert(index, texts, mark)
        else:
            return super()._numbers(index)
        return without_sentinels(values, self._style, mark or POINT)

    def _convert(self, index: int, texts: pl.Series, mark: str | None) -> Array:
        cell = pl.first()
        number: pl.Expr
        if mark == COMMA:
            swapped = cell.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
            number = pl.when(~cell.str.contains(".", literal=True)).then(swapped)
        else:
            number = cell.cast(pl.Float64 if mark else pl.Int64, strict=False).cast(pl.Float64)
        plain = texts.to_frame().lazy().select(number).collect().to_series()
        unusual = (plain.is_null() & texts.is_not_null()).arg_true().to_numpy()
        values, sample = plain.to_numpy(writable=True), self._sample(index)
        # The first cells go along, as evidence of the decimal mark.
        rows = np.concatenate([np.arange(len(sample)), unusual])
        values[rows] = self._parse(index, [*sample, *texts.gather(unusual).to_list()], rows)
        return values

    def _categories(self, index: int) -> tuple[Sequence[Cell], Array]:
        series = self._read(index, pl.String)
        # Polars keeps the quotation marks of a cell that begins with a space.
        if series is None or series.str.starts_with(' "').any():
            return super()._categories(index)
        series = series.fill_null("")
        distinct = series.unique(maintain_order=True)
        return distinct.to_list(), series.cast(pl.Enum(distinct)).to_physical().to_numpy()

    def lines(self, rows: Array | None = None) -> Array:
        if self._lines is not None or self._census is None:
            return super().lines(rows)
        blanks = self._census[1]
        rows = np.arange(self.size) if rows is None else rows
        above = np.searchsorted(blanks - np.arange(len(blanks)), rows, side="right")
        return self._heading.first_line + rows + above

    @property
    def size(self) -> int:
        if self._lines is not None or self._census is None:
            return super().size
        count, blanks = self._census
        rows = count - len(blanks)
        inner = np.count_nonzero(blanks - np.arange(len(blanks)) < rows)
        self._skipped = Counter({"blank line": int(inner)})
        return rows


def _all_but(places: Array, count: int) -> Array:
    keep = np.ones(count, dtype=bool)
    keep[places] = False
    return keep
