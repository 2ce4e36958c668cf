"""Files that appear whole or not at all."""

import contextlib
import errno
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

from steadyfit.voice import say

# How to know each kind of output again.
REPORT = rb"<!DOCTYPE html>.*Made with steadyfit"
ROWS = rb'\xef\xbb\xbf[^\n]*weight(_\d+)?"?[,;\t]"?(steadyfit_)?outlier(_\d+)?"?\n'
FLAGS = rb"index,value,weight,outlier\n|PAR1.*index.{,40}value.{,40}weight.{,40}outlier"
_END_BYTES = 2**20


@contextlib.contextmanager
def write_atomically(path: str | os.PathLike[str]) -> Iterator[TextIO]:
    """Yield a UTF-8 text file that takes the place of ``path`` once the block has ended well.

    After any error or interrupt, ``path`` is as it was. A link is followed, and a file that is
    replaced keeps its permissions. Line ends are written as given.
    """
    if _is_stream(path):
        with Path(path).open("w", encoding="utf-8", newline="") as file:
            yield file
        return
    with _draft(path) as (draft, target):
        with draft.open("w", encoding="utf-8", newline="") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise now the ``OSError`` that ``write_atomically`` would raise at its start."""
    if not _is_stream(path):
        with _draft(path):
            pass


def check_not_input(
    path: str | os.PathLike[str], inputs: Iterable[str], earlier: bytes | None = REPORT
) -> None:
    """Refuse to replace an input, or any file but an earlier output of the same kind.

    ``earlier`` matches the two ends of such an output, run together; None allows any file.
    """
    name = os.fspath(path)
    if not os.path.isfile(path):
        return
    if any(os.path.exists(file) and os.path.samefile(path, file) for file in inputs):
        raise ValueError(f"{name} is the input. Give another name.")
    if earlier is None or not os.path.getsize(path):
        return
    with open(path, "rb") as file:
        ends = file.read(_END_BYTES)
        file.seek(max(os.path.getsize(path) - _END_BYTES, file.tell()))
        if re.match(earlier, ends + file.read(), re.DOTALL):
            return
    # A lazy frame, a Dask collection or a copy of a memory map does not say which files it reads.
    raise ValueError(
        f"{name} holds other data{say(', which may be the input', '')}. Give another name, or "
        f"{say('remove the file first', 'give --force to replace it')}."
    )


def _is_stream(path: str | os.PathLike[str]) -> bool:
    """A pipe or a device must be written to, never replaced."""
    place = Path(path)
    return place.exists() and not (place.is_file() or place.is_dir())


@contextlib.contextmanager
def _draft(path: str | os.PathLike[str]) -> Iterator[tuple[Path, Path]]:
    """Yield an empty file beside the target, where a rename is atomic, and the target."""
    name, target = os.fspath(path), Path(os.path.realpath(path))
    if target.is_dir() or name.endswith(("/", os.sep)):
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), name)
    if target.exists() and not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES), name)
    draft = target.with_name(f".steadyfit-{secrets.token_hex(8)}.part")
    try:
        try:
            draft.touch(exist_ok=False)
        except OSError as error:
            raise OSError(error.errno, error.strerror, name) from None
        yield draft, target
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
