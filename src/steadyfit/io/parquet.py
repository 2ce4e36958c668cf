"""A Parquet file, of which only the wanted columns are read."""

import contextlib
import itertools
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from steadyfit.data.rows import PIECE, PROBE_SIZE, spread_over
from steadyfit.errors import DataError
from steadyfit.io.arrow import as_cells, as_strings, joined, to_numpy
from steadyfit.io.heading import HEAD_ROWS
from steadyfit.io.numbers import Notation, Style
from steadyfit.io.part import Cells, Part, Piece, changed
from steadyfit.io.source import Source, damaged
from steadyfit.io.spelling import quoted
from steadyfit.io.units import DURATION
from steadyfit.numerics import Array
from steadyfit.numerics.threads import in_order

# A probe reads this many pieces of a file.
_STRETCHES = 8
_NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


class _File:
    def __init__(self, source: Source) -> None:
        self._source, self._metadata, self._stamp = source, None, _stamp(source)
        with self._open() as file:
            self._metadata, self.schema = file.metadata, file.schema_arrow
        if len(set(self.schema.names)) < len(self.schema):
            raise DataError(f"{source.name} has two columns of one name. Rename one.")
        self.folders = {
            k: v for k, v in _partition(source.name).items() if k not in self.schema.names
        }
        self.pieces: list[_Groups] = []
        first, start, stop = 0, 1, 1
        for group in range(count := self._metadata.num_row_groups):
            stop += self._metadata.row_group(group).num_rows
            if stop > start and (stop - start >= PIECE or group == count - 1):
                self.pieces.append(_Groups(self, range(first, group + 1), range(start, stop)))
                first, start = group + 1, stop

    @contextlib.contextmanager
    def _open(self) -> Iterator[Any]:
        place = self._source.place
        try:
            with pa.OSFile(place) if isinstance(place, str) else pa.BufferReader(place) as file:
                yield pq.ParquetFile(file, metadata=self._metadata, pre_buffer=False)
        except MemoryError:
            raise
        except (pa.ArrowException, OSError) as error:
            raise damaged(self._source.name, "Parquet", error) from None

    def read(self, groups: range, indices: list[int], size: int) -> list[Any]:
        """Return columns of the first ``size`` rows of some row groups."""
        names = [*self.schema.names, *self.folders]
        stored = [names[index] for index in indices if index < len(self.schema)]
        with self._open() as file:
            batches = file.iter_batches(size, groups, stored, use_threads=False)
            read, count = [], 0
            while stored and count < size:
                read.append(next(batches))
                count += len(read[-1])
        return [
            pa.repeat(pa.scalar(self.folders[name], pa.string()), size)
            if name in self.folders
            else joined([batch[name] for batch in read])[:size]
            for name in map(names.__getitem__, indices)
        ]

    def check_unchanged(self) -> None:
        if _stamp(self._source) != self._stamp:
            raise changed(self._source.name)


@dataclass
class _Groups(Piece):
    """A piece of one or more row groups."""

    file: _File
    groups: range
    lines: range | Array

    def cells(self, indices: list[int]) -> list[Cells]:
        return list(map(_cells, self.file.read(self.groups, indices, len(self.lines))))

    def arrays(self, mark: str) -> list[Any]:
        everything = range(len(self.file.schema) + len(self.file.folders))
        return self.file.read(self.groups, list(everything), len(self.lines))


class _Column:
    def __init__(self, file: _File, index: int, style: Style, threads: int) -> None:
        self._file, self._index, self._style, self._threads = file, index, style, threads
        self.check_unchanged = file.check_unchanged

    def __len__(self) -> int:
        return sum(len(piece.lines) for piece in self._file.pieces)

    def _read(self, piece: _Groups) -> Array:
        (array,) = self._file.read(piece.groups, [self._index], len(piece.lines))
        return self._style.without_sentinels(_floats(array))

    def chunks(self) -> Iterator[Array]:
        return in_order(self._read, self._file.pieces, self._threads)

    def peek(self, count: int) -> Array:
        pieces = self._file.pieces
        chosen = [pieces[k] for k in spread_over(len(pieces), -(-count * _STRETCHES // PROBE_SIZE))]
        read = in_order(self._read, chosen, self._threads)
        return np.concatenate([x[spread_over(len(x), -(-count // len(chosen)))] for x in read])


class Parquet(Part):
    def __init__(self, source: Source, style: Style) -> None:
        self._file = file = _File(source)
        super().__init__(
            source.name,
            [*file.schema.names, *file.folders],
            lambda: file.pieces,
            style,
            ["Parquet"],
            "row",
            has_header_line=False,
            labels=[field.name for field in file.schema if pa.types.is_dictionary(field.type)],
            folders=list(file.folders),
            lines=[piece.lines for piece in file.pieces],
        )

    def _type(self, index: int) -> Any:
        return [*self._file.schema.types, *[pa.string()] * len(self.folders)][index]

    def stream(self, index: int, threads: int) -> _Column | None:
        is_stored = _is_number(self._type(index))
        return _Column(self._file, index, self.style, threads) if is_stored else None

    def previews(self) -> Iterator[_Groups]:
        for piece in self._file.pieces:
            yield from (_Groups(self._file, piece.groups, piece.lines[:HEAD_ROWS]), piece)

    def unit_of(self, index: int) -> str | None:
        if pa.types.is_duration(dtype := self._type(index)):
            return DURATION
        return "" if _is_number(dtype) and self.lines else super().unit_of(index)

    def numbers(self, index: int, notation: Notation, threads: int) -> Iterator[Array]:
        if (stream := self.stream(index, threads)) is not None:
            return stream.chunks()
        dtype = self._type(index)
        if pa.types.is_nested(dtype) or pa.types.is_date(dtype) or pa.types.is_timestamp(dtype):
            raise DataError(
                f"{self.name}: column {quoted(self.names[index])} holds {dtype} values. Convert "
                "them to numbers in the unit you want."
            )
        return super().numbers(index, notation, threads)


def _stamp(source: Source) -> tuple[int, int] | None:
    if not (isinstance(source.place, str) and os.path.exists(source.place)):
        return None
    found = os.stat(source.place)
    return found.st_size, found.st_mtime_ns


def _partition(path: str) -> dict[str, str | None]:
    """Return the columns that a partitioned data set keeps in its folders' names."""
    folders = itertools.takewhile(lambda name: "=" in name, reversed(Path(path).parent.parts))
    pairs = (map(unquote, name.split("=", 1)) for name in reversed(list(folders)))
    return {key: None if value == _NULL_FOLDER else value for key, value in pairs}


def _is_number(dtype: Any) -> bool:
    kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_duration
    return any(is_kind(dtype) for is_kind in kinds)


def _floats(array: Any) -> Array:
    if pa.types.is_duration(array.type):
        return _floats(array.view(pa.int64())) / _PER_SECOND[array.type.unit]
    array = array if array.type == pa.float64() else array.cast(pa.float64(), safe=False)
    return to_numpy(array, np.float64, np.nan)


def _cells(array: Any) -> Cells:
    """Whole numbers become text, so that long ids keep every digit."""
    if not (pa.types.is_floating(array.type) or pa.types.is_duration(array.type)):
        return as_cells(as_strings(array).dictionary_encode(null_encoding="encode"))
    values, codes = np.unique(_floats(array), return_inverse=True)
    return Cells(["" if math.isnan(value) else value for value in values.tolist()], codes)
