"""The rows at given ranks among all the partitions, by passes that narrow a range for each."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from steadyfit.data.dask_parts import Parts
from steadyfit.numerics import Array

_SPLIT_BITS = 5
_ENDS = np.array([np.iinfo(np.int64).min, np.iinfo(np.int64).max])
# The ranges are fetched once they hold no more distinct keys than this, and a few for each rank.
_FETCHED, _FETCHED_PER_RANK = 2**14, 4

# Maps a partition to a pair for each ranking: keys, and a row for each or None for the key itself.
Keyed = Callable[..., Sequence[tuple[Array, Array | None]]]


class _Search(NamedTuple):
    edges: Array
    low: Array
    high: Array

    @property
    def limit(self) -> int:
        return _FETCHED + _FETCHED_PER_RANK * len(self.low)


class _Tally(NamedTuple):
    below: Array  # how many keys lie below each edge
    inside: tuple[Array, Array, Array] | None  # distinct keys, counts and rows; None if too many


def at_ranks(
    parts: Parts, keyed: Keyed, guesses: Sequence[Array], ranks_of: Callable[[int], Array]
) -> list[Array]:
    """Return each ranking's rows at ``ranks_of(its size)``; ``guesses`` are some of its keys."""
    searches = [
        _Search(np.union1d(_ordered(keys), _ENDS), _ENDS[:0], _ENDS[:0]) for keys in guesses
    ]
    if len(ranks_of(len(guesses[0]))) > 2:
        searches = [s._replace(edges=_split(s.edges[:-1], s.edges[1:])) for s in searches]
    while True:
        tallies = parts.fold(
            functools.partial(_tally, keyed, searches), functools.partial(_merge, searches)
        )
        steps = [_narrow(*pair, ranks_of) for pair in zip(searches, tallies, strict=True)]
        found = [rows for _, rows in steps if rows is not None]
        if len(found) == len(steps):
            return found
        searches = [search for search, _ in steps]


def _ordered(keys: Array) -> Array:
    """Return integers that sort as the floats do."""
    bits = (keys + 0.0).view(np.int64)
    return bits ^ ((bits >> 63) & _ENDS[1])


def _split(low: Array, high: Array) -> Array:
    step = np.maximum((high >> _SPLIT_BITS) - (low >> _SPLIT_BITS), 1)
    inner = low[:, None] + step[:, None] * np.arange(2**_SPLIT_BITS)
    return np.union1d(np.minimum(inner, high[:, None]), np.r_[high, _ENDS])


def _narrow(
    search: _Search, tally: _Tally, ranks_of: Callable[[int], Array]
) -> tuple[_Search, Array | None]:
    if not tally.below[-1]:
        return search, np.empty(0)
    ranks = ranks_of(int(tally.below[-1]))
    bins = tally.below.searchsorted(ranks, "right") - 1
    if tally.inside is not None and len(search.low):
        keys, counts, rows = tally.inside
        before = np.r_[0, np.cumsum(counts)]
        places = before[keys.searchsorted(search.edges[bins])] + ranks - tally.below[bins]
        return search, rows[before.searchsorted(places, "right") - 1]
    low, high = search.edges[np.unique(bins)], search.edges[np.unique(bins) + 1]
    return _Search(_split(low, high), low, high), None


def _tally(keyed: Keyed, searches: list[_Search], *parts: Any) -> list[_Tally]:
    tallies = []
    for search, (values, rows) in zip(searches, keyed(*parts), strict=True):
        order = None if rows is None else np.argsort(values)
        values = np.sort(values) if order is None else values[order]
        keys = _ordered(values)
        first, last = keys.searchsorted(search.low), keys.searchsorted(search.high)
        sizes = last - first
        places = np.repeat(last - np.cumsum(sizes), sizes) + np.arange(sizes.sum())
        kept = values[places] if rows is None or order is None else rows[order[places]]
        inside = _distinct(search, keys[places], np.ones(len(places)), kept)
        tallies.append(_Tally(keys.searchsorted(search.edges), inside))
    return tallies


def _distinct(
    search: _Search, keys: Array, counts: Array, rows: Array
) -> tuple[Array, Array, Array] | None:
    distinct, first, which = np.unique(keys, return_index=True, return_inverse=True)
    if len(distinct) > search.limit:
        return None
    return distinct, np.bincount(which, counts).astype(np.int64), rows[first]


def _merge(searches: list[_Search], parts: list[list[_Tally]]) -> list[_Tally]:
    merged = []
    for search, *tallies in zip(searches, *parts, strict=True):
        known = [tally.inside for tally in tallies if tally.inside is not None]
        inside = None
        if len(known) == len(tallies):
            inside = _distinct(search, *map(np.concatenate, zip(*known, strict=True)))
        merged.append(_Tally(np.sum([tally.below for tally in tallies], axis=0), inside))
    return merged
