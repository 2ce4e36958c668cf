"""Samples that are read from disk on each pass, and never held whole."""

import itertools
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import NoReturn, Protocol

import numpy as np

from steadyfit.data.rows import (
    PIECE,
    ArrayRows,
    Result,
    Rows,
    probe_shares,
    spread_over,
)
from steadyfit.numerics import Array
from steadyfit.numerics.threads import in_order, slices
from steadyfit.progress import advance, begin_pass, stage

# A column of up to this many values (128 MB) is kept in memory.
IN_MEMORY_UP_TO = 2**24


class Stream(Protocol):
    """Float values that can be read again and again."""

    def __len__(self) -> int: ...

    def chunks(self) -> Iterator[Array]: ...

    def peek(self, count: int) -> Array:
        """Return about this many values from all over, without a whole pass."""

    def check_unchanged(self) -> None: ...


class StreamRows(Rows):
    def __init__(self, streams: list[Stream], threads: int) -> None:
        self._streams, self._threads = streams, threads
        self._preview: Array | None = None

    def __len__(self) -> int:
        return sum(map(len, self._streams))

    def preview(self) -> Array:
        if self._preview is None:
            peeks = zip(self._streams, probe_shares(list(map(len, self._streams))), strict=True)
            self._preview = self._enough(np.concatenate([s.peek(k) for s, k in peeks if k]))
        return self._preview

    def map(self, function: Callable[[Array], Result]) -> Iterable[Result]:
        return in_order(function, self._pieces(), self._threads)

    def total(self, function: Callable[[Array], Array], combine: np.ufunc = np.add) -> Array:
        with stage("Reading"):
            return super().total(function, combine)

    def _pieces(self) -> Iterator[Array]:
        self.check_unchanged()
        begin_pass()
        done, length = 0, len(self)
        for chunk in itertools.chain.from_iterable(stream.chunks() for stream in self._streams):
            yield from (chunk[piece] for piece in slices(len(chunk), PIECE))
            done += len(chunk)
            advance(done, length)

    def check_unchanged(self) -> None:
        for stream in self._streams:
            stream.check_unchanged()


class Spool:
    """Values in a temporary file without a name, which goes when the last user of it does."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._length, self._lock = 0, threading.Lock()
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return self._length

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "This fit reads its rows from a temporary file. Keep its to_dict() instead."
        )

    def append(self, values: Array) -> None:
        self._file.write(np.ascontiguousarray(values, dtype=float).data)
        self._length += len(values)

    def _read(self, rows: slice) -> Array:
        with self._lock:
            self._file.seek(8 * rows.start)
            return np.frombuffer(self._file.read(8 * (rows.stop - rows.start)))

    def chunks(self) -> Iterator[Array]:
        return map(self._read, slices(self._length, PIECE))

    def peek(self, count: int) -> Array:
        places = spread_over(self._length, count).tolist()
        return np.concatenate([self._read(slice(place, place + 1)) for place in places])

    def check_unchanged(self) -> None:
        """No one else can reach the file."""


def keep(chunks: Iterable[Array], threads: int) -> Rows:
    """Read values that are dear to get, or may differ next time, once; many go to disk."""
    held, count, spool = [], 0, None
    with stage("Reading"):
        for chunk in chunks:
            held.append(chunk)
            count += len(chunk)
            advance(count)
            if count > IN_MEMORY_UP_TO:
                spool = Spool() if spool is None else spool
                while held:
                    spool.append(held.pop(0))
    if spool is not None:
        return StreamRows([spool], threads)
    values = held[0] if len(held) == 1 else np.concatenate(held or [np.empty(0)])
    return ArrayRows(values, threads, owned=True)
