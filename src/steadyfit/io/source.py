"""The files behind a name, their bytes, and the text in those."""

import codecs
import glob
import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

from steadyfit.errors import DataError
from steadyfit.io.spelling import natural, setting

MAX_UNPACKED = 2**32
_HELD_UP_TO = 2**19
_OTHER_PACKING = re.compile(rb"BZh\d1AY&SY|\xfd7zXZ\0|\x28\xb5\x2f\xfd|7z\xbc\xaf")


class EmptyTable(DataError):
    """A file with no rows: an error by itself, but not as one file among others."""

    def __init__(self, message: str, names: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.names = names


class Source(NamedTuple):
    """Bytes that can be read again and again: a large file's path, or the bytes themselves."""

    name: str
    place: str | bytes

    def open(self) -> BinaryIO:
        return open(self.place, "rb") if isinstance(self.place, str) else io.BytesIO(self.place)

    def read(self, size: int = -1) -> bytes:
        with self.open() as file:
            return file.read(size)


def is_pattern(name: str) -> bool:
    """A file that really has a wildcard in its name is no pattern."""
    return glob.escape(name) != name and not os.path.lexists(name)


def files_in(name: str) -> list[str]:
    """Return the files of a folder or a pattern, in order, less the markers that writers leave."""
    roots = list(map(Path, glob.glob(name) if is_pattern(name) else [name]))
    found = [root for root in roots if root.is_file()] + [
        path
        for root in roots
        for path in root.rglob("*")
        if path.is_file() and not any(part[0] in "._" for part in path.relative_to(root).parts)
    ]
    if not found:
        raise DataError(
            f"No file matches {name}." if is_pattern(name) else f"The folder {name} holds no files."
        )
    return sorted(map(os.fspath, found), key=natural)


def load(name: str) -> Source:
    """Open a file, or standard input for ``-``."""
    if name != "-":
        try:
            with open(name, "rb") as file:
                # A pipe has no size, and cannot be read again.
                is_large = os.fstat(file.fileno()).st_size > _HELD_UP_TO
                source = Source(name, os.path.abspath(name) if is_large else file.read())
        except OSError as error:
            raise DataError(f"Cannot read {name}: {error.strerror}.") from None
    elif sys.stdin is None or sys.stdin.isatty():
        raise DataError("Nothing is piped to standard input. Pipe data in, or name a file.")
    else:
        source = Source("standard input", sys.stdin.buffer.read())
    if _OTHER_PACKING.match(signature := source.read(16)):
        raise DataError(f"{source.name} is compressed, but not with gzip. Unpack it first.")
    return _unpack(source) if signature.startswith(b"\x1f\x8b") else source


def _unpack(source: Source) -> Source:
    unpacked = io.BytesIO()
    try:
        with source.open() as file, gzip.open(file) as packed:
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


def decode(name: str, content: bytes, encoding: str | None) -> tuple[str, str]:
    """Return the text, and the name of its encoding."""
    if encoding is not None:
        try:
            return content.decode(encoding).removeprefix("\ufeff"), encoding
        except UnicodeError:
            raise DataError(
                f"{name} is not {encoding} text. Check {setting('encoding')}."
            ) from None
    from charset_normalizer import from_bytes

    # A table is not prose. With the scores of language off, the first valid encoding wins.
    found = from_bytes(
        content,
        cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=float("inf"),
        preemptive_behaviour=False,
    ).best()
    if found is None:
        raise DataError(
            f"{name} is not text in UTF-8, UTF-16 or Windows-1252, a workbook or Parquet. "
            f"If it is text, name its encoding with {setting('encoding')}."
        )
    return str(found), codecs.lookup(found.encoding).name
