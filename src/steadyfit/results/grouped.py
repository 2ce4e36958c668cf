"""What the results of many groups share: their labels, and the doubts that count them."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any

from steadyfit.data.labels import look_alikes
from steadyfit.errors import DataError
from steadyfit.inference.diagnostics import Diagnostic
from steadyfit.numerics import Array

GROUPS_SHOWN = 20
_UNKNOWN_SHOWN = 5


class Grouped:
    """Iterating gives the labels."""

    is_grouped = True
    keys: Array

    def __len__(self) -> int:
        return len(self.keys)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._places)

    def __contains__(self, key: Any) -> bool:
        return key in self._places

    @functools.cached_property
    def _places(self) -> dict[Any, int]:
        return {key: place for place, key in enumerate(hashable(self.keys))}

    def _place(self, key: Any) -> int:
        if key not in self._places:
            raise KeyError(f"There is no group {key!r}; the labels are in .keys.")
        return self._places[key]


def hashable(keys: Array) -> list[Any]:
    """Return labels as the keys of a dict, with None for a missing one."""
    listed = list(keys) if keys.dtype.kind in "mM" else keys.tolist()
    return [None if key != key else key for key in listed]


def refuse_unfitted(labels: list[Any]) -> None:
    """Raise a ``DataError`` if new rows have any of these labels, which have no fit."""
    if labels:
        shown = ", ".join(map(repr, labels[:_UNKNOWN_SHOWN]))
        raise DataError(
            f"No group with a fit has the label {shown}{', ...' * (len(labels) > _UNKNOWN_SHOWN)}, "
            "so those rows cannot be judged. Leave them out; the labels are in .keys."
        )


def diagnose_groups(keys: Array, statuses: Mapping[str, int]) -> tuple[Diagnostic, ...]:
    """``statuses`` says how many groups have each."""
    counts = {status: count for status, count in statuses.items() if count and status != "ok"}
    doubts = [Diagnostic.of("doubtful groups", n=len(keys), counts=counts)] if counts else []
    if labels := look_alikes(keys):
        doubts.append(Diagnostic.of("alike labels", labels=labels))
    return tuple(doubts)
