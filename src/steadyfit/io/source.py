"""The bytes of a file or of standard input, and their decoding."""

import codecs
import gzip
import io
import mmap
import os
import sys
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

from steadyfit.errors import DataError

# Above this size, Polars repays the time that it takes to import.
LARGE = 2**19
MAX_UNPACKED = 2**32


class EmptyTable(DataError):
    """A file with no rows: an error by itself, but not as one part among others."""

    def __init__(self, message: str, names: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.names = names


@dataclass(frozen=True)
class Source:
    """Unpacked content. ``path`` is set if a file holds exactly these bytes."""

    name: str
    content: bytes | mmap.mmap
    path: str | None = None


def load(file: str | os.PathLike[str]) -> Source:
    """Open a file, or standard input for ``-``."""
    name = os.fspath(file)
    if name != "-":
        source = _open(name)
    elif sys.stdin is None or sys.stdin.isatty():
        raise DataError("Nothing is piped to standard input. Pipe data in, or name a file.")
    else:
        source = Source("standard input", sys.stdin.buffer.read())
    return _unpack(source) if source.content[:2] == b"\x1f\x8b" else source


def _open(name: str) -> Source:
    try:
        with open(name, "rb") as file:
            if os.fstat(file.fileno()).st_size <= LARGE:
                return Source(name, file.read())
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            return Source(name, content, os.path.abspath(name))
    except OSError as error:
        raise DataError(f"Cannot read {name}: {error.strerror}.") from None


def _unpack(source: Source) -> Source:
    unpacked = io.BytesIO()
    try:
        with gzip.open(io.BytesIO(source.content)) as packed:
            while block := packed.read(2**22):
                unpacked.write(block)
                if unpacked.tell() > MAX_UNPACKED:
                    raise DataError(
                        f"{source.name} unpacks to more than {MAX_UNPACKED / 2**30:g} GiB, the "
                        "limit for gzip. Unpack it to a file first."
                    )
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise damaged(source.name, "gzip", error) from None
    return Source(source.name, unpacked.getvalue())


def damaged(name: str, kind: str, error: Exception) -> DataError:
    reason = str(error).partition("\n")[0].rstrip(".")
    return DataError(f"Cannot read {name} as {kind}: it is cut short or damaged ({reason}).")


def check_encoding(encoding: str) -> str:
    """Return the standard name of an encoding."""
    try:
        "".encode(encoding)
    except (LookupError, UnicodeError):
        raise ValueError(f"Unknown encoding {encoding!r}; try utf-8 or cp1252.") from None
    return codecs.lookup(encoding).name.removesuffix("-sig")


def decode(source: Source, encoding: str | None) -> tuple[str, str]:
    """Return the text and the name of its encoding."""
    # Statistical detectors take short tables in UTF-8 for other encodings; this keeps an order.
    from bs4.dammit import UnicodeDammit

    decoded = UnicodeDammit(
        source.content[:], [encoding] if encoding else [], user_encodings=["utf-8", "cp1252"]
    )
    found = codecs.lookup(decoded.original_encoding or "utf-8").name
    if decoded.unicode_markup is None or decoded.contains_replacement_characters:
        raise DataError(
            f"{source.name} is not text in UTF-8, UTF-16 or Windows-1252, a workbook or Parquet. "
            "If it is text, name its encoding with --encoding."
        )
    if encoding and not found.startswith(encoding):
        raise DataError(f"{source.name} is not {encoding} text. Check --encoding.")
    return decoded.unicode_markup.removeprefix("\ufeff"), found
