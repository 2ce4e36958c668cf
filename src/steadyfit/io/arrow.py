"""Arrow's arrays as NumPy's. Its own conversions import pandas, which takes longer than a fit."""

import contextlib
from typing import Any

import numpy as np
import pyarrow as pa

from steadyfit.io.part import Cells
from steadyfit.numerics import Array


def to_numpy(array: Any, dtype: type[np.generic], null: float) -> Array:
    """Return an array of this type, with ``null`` for its missing entries."""
    validity, data = array.buffers()[:2]
    end = array.offset + len(array)
    values = np.frombuffer(data or b"", dtype, end)[array.offset :]
    if not array.null_count:
        return values
    valid = np.unpackbits(np.frombuffer(validity, np.uint8), count=end, bitorder="little")
    return np.where(valid[array.offset :], values, null)


def as_cells(encoded: Any) -> Cells:
    """Return text that Arrow has encoded with a dictionary."""
    distinct = [text or "" for text in encoded.dictionary.to_pylist()]
    return Cells(distinct, to_numpy(encoded.indices, np.int32, 0))


def as_strings(array: Any) -> Any:
    """Return an array of any type as text."""
    if not (pa.types.is_boolean(array.type) or pa.types.is_binary(array.type)):
        with contextlib.suppress(pa.ArrowNotImplementedError, pa.ArrowInvalid):
            return array.cast(pa.string())
    return pa.array([None if x is None else str(x) for x in array.to_pylist()], pa.string())


def joined(arrays: list[Any]) -> Any:
    return arrays[0] if len(arrays) == 1 else pa.concat_arrays(arrays)
