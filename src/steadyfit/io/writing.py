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


def check_not_input(path: str | os.PathLike[str], inputs: Iterable[str]) -> None:
    if os.path.exists(path) and any(
        os.path.exists(f) and os.path.samefile(path, f) for f in inputs
    ):
        raise ValueError(f"{os.fspath(path)} is the input. Give another name.")
    if _holds_other_data(path):
        raise ValueError(
            f"{os.fspath(path)} holds binary data, which may be the input. Give another name."
        )


def _holds_other_data(path: str | os.PathLike[str]) -> bool:
    """Whether a file cannot be an earlier output. Copies of a memory map forget their file."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(path, "rb") as file:
        head = file.read(1024)
    is_parquet = head.startswith(b"PAR1") and os.fspath(path).lower().endswith(".parquet")
    return not is_parquet and bool(re.search(rb"[\0-\10]", head))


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
