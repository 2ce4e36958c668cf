"""One versioned JSON file, and checked access to what it holds."""

import hashlib
import json
import math
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from steadyfit.errors import DataError
from steadyfit.io.writing import write_atomically
from steadyfit.numerics import Array

FORMAT = 1
# How a saved file begins, so that it can be told from data that must not be replaced.
BEGINNING = rb'\A\{\s*"format":\s*\d+,\s*"kind"'


class Damaged(DataError):
    """A field of a saved file is absent, or is not what the format says."""


class Fields:
    """A JSON object whose entries are checked as they are read."""

    def __init__(self, values: Any, place: str = "") -> None:
        if not isinstance(values, dict):
            raise Damaged(f"{place.rstrip('.') or 'its content'} is not an object")
        self.values: dict[str, Any] = values
        self._place = place

    def has(self, name: str) -> bool:
        """Return whether a field is there and is not null."""
        return self.values.get(name) is not None

    def get(self, name: str, kind: Any = object) -> Any:
        """Return a field, which must be of this type."""
        if name not in self.values:
            raise Damaged(f"{self._place}{name} is missing")
        if not isinstance(self.values[name], kind):
            raise Damaged(f"{self._place}{name} has the wrong type")
        return self.values[name]

    def part(self, name: str) -> "Fields":
        return Fields(self.get(name), f"{self._place}{name}.")

    def parts(self, name: str) -> list["Fields"]:
        return [Fields(item, f"{self._place}{name}.") for item in self.get(name, list)]

    def texts(self, name: str) -> list[str]:
        if not all(isinstance(item, str) for item in self.get(name, list)):
            raise Damaged(f"{self._place}{name} must hold text")
        return self.values[name]

    def array(self, name: str, *shape: int) -> Array:
        """Return numbers of this shape, in which −1 is any length. Null is NaN."""
        value = self.get(name)
        try:
            array = np.array(value, dtype=float)
            array = array if array.size else array.reshape([max(size, 0) for size in shape])
        except (TypeError, ValueError, OverflowError):
            raise Damaged(f"{self._place}{name} must hold numbers") from None
        pairs = zip(shape, array.shape, strict=False)
        if array.ndim != len(shape) or any(want not in (-1, size) for want, size in pairs):
            raise Damaged(f"{self._place}{name} has the wrong number of entries")
        return array

    def number(self, name: str) -> float:
        return float(self.array(name))

    def numbers(self, name: str) -> dict[str, float]:
        """Return an object of single numbers."""
        part = self.part(name)
        return {key: part.number(key) for key in part.values}


def plain(value: Any) -> Any:
    """Return nested values as JSON holds them; it has no NaN or infinity, so those become text."""
    if isinstance(value, np.ndarray | np.generic):
        finite = value.dtype.kind in "biuf" and np.isfinite(value).all()
        return value.tolist() if finite else plain(value.tolist())
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return repr(value) if isinstance(value, float) and not math.isfinite(value) else value


def write(path: str | os.PathLike[str], fields: Mapping[str, Any]) -> None:
    """Write plain fields, one a line, after the format and before a checksum."""
    content = {"format": FORMAT, **fields}
    lines = (f" {json.dumps(k)}: {json.dumps(v, allow_nan=False)}" for k, v in content.items())
    body = ",\n".join(lines)
    with write_atomically(path) as file:
        file.write(f'{{\n{body},\n "checksum": "{_checksum(f"{{{body}}}")}"\n}}\n')


def read(path: str | os.PathLike[str]) -> Fields:
    """Return a file's fields, or say why it is no saved result that this version can open."""
    name = os.fspath(path)
    with Path(path).open("rb") as file:
        # A large file of data is refused before it is read.
        start = file.read(256)
        if not re.match(rb"(\xef\xbb\xbf)?\s*\{", start):
            raise _not_saved(name)
        raw = start + file.read()
    try:
        content = json.loads(raw)
    except (ValueError, RecursionError):
        raise Damaged("it is not complete JSON") from None
    if type(version := content.get("format")) is not int or version < 1:
        raise _not_saved(name)
    if version > FORMAT:
        raise DataError(
            f"{name} has format {version}, and this version of steadyfit reads up to format "
            f"{FORMAT}. Upgrade steadyfit to open it."
        )
    if "checksum" in content and content.pop("checksum") != _checksum(raw):
        raise Damaged("it does not match its checksum")
    del content["format"]
    return Fields(content)


def _not_saved(name: str) -> DataError:
    return DataError(
        f"{name} is not a saved steadyfit result. Make one with fit.save(path), or with "
        "steadyfit fit --save."
    )


def _checksum(text: str | bytes) -> str:
    """Hash the content and not its layout, which tools that format JSON may change."""
    content = json.loads(text, parse_int=float)
    content.pop("checksum", None)
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]
