"""Labels of groups, levels and columns in JSON, each with its type."""

import datetime
import decimal
from typing import Any

import numpy as np

from steadyfit.saving.document import Damaged

_READERS: dict[str, Any] = {
    "date": datetime.date.fromisoformat,
    "time": datetime.datetime.fromisoformat,
    "datetime64": np.datetime64,
    "seconds": lambda seconds: datetime.timedelta(seconds=seconds),
    "decimal": decimal.Decimal,
    "number": float,
}


def write_label(label: Any) -> Any:
    """Return a label as plain values: itself, a list for a tuple, or an object with its type.

    >>> write_label(("north", datetime.date(2024, 5, 1)))
    ['north', {'date': '2024-05-01'}]
    """
    if isinstance(label, np.datetime64):
        return {"datetime64": str(label)}
    if isinstance(label, np.timedelta64):
        return {"seconds": label / np.timedelta64(1, "s")}
    match label := label.item() if isinstance(label, np.generic) else label:
        case float() if not np.isfinite(label):
            return {"number": repr(label)}
        case None | str() | int() | float():
            return label
        case tuple():
            return [write_label(part) for part in label]
        case datetime.datetime():
            return {"time": label.isoformat()}
        case datetime.date():
            return {"date": label.isoformat()}
        case datetime.timedelta():
            return {"seconds": label.total_seconds()}
        case decimal.Decimal():
            return {"decimal": str(label)}
    raise ValueError(
        f"The label {label!r} cannot be saved: labels must be text, numbers, dates or tuples of "
        "them. Convert the column to text, and fit again."
    )


def read_label(written: Any) -> Any:
    """Undo `write_label`."""
    if isinstance(written, list):
        return tuple(map(read_label, written))
    if not isinstance(written, dict):
        return written
    try:
        ((kind, value),) = written.items()
        return _READERS[kind](value)
    except (KeyError, TypeError, ValueError, ArithmeticError):
        raise Damaged(f"{written!r:.60} is no label") from None
