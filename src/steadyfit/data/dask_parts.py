"""The partitions of Dask collections, and passes over them on the user's scheduler."""

import functools
import itertools
import uuid
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from steadyfit.data.columns import is_dask
from steadyfit.errors import DataError
from steadyfit.numerics import Array
from steadyfit.numerics.threads import slices
from steadyfit.progress import begin_pass, stage

Result = TypeVar("Result")
_FAN_IN = 16
_UNMATCHED = (
    "The Dask inputs differ in the row labels or the lengths of their partitions. Use columns of "
    "one frame, or arrays whose chunk sizes are known."
)


class Parts:
    """Collections with the same rows. Functions take one partition of each, and must pickle.

    A pickled copy leaves the collections behind, or every task would carry their whole graph.
    """

    def __init__(self, *collections: Any) -> None:
        self._collections = _aligned(collections)

    def __getstate__(self) -> dict[str, Any]:
        return {"_collections": []}

    @property
    def collections(self) -> list[Any]:
        if not self._collections:
            raise DataError(
                "A pickled result does not keep its Dask input. Read what you need of the rows "
                "before pickling it, or fit again."
            )
        return self._collections

    @functools.cached_property
    def _graph(self) -> tuple[dict[Any, Any], list[Any]]:
        """The tasks, optimised once for all passes, and the key of each partition."""
        first, *others = self.collections
        parts = np.ravel((self._lazily(_pack, object) if others else first).to_delayed())
        return dict(parts[0].dask), [part.key for part in parts]

    @functools.cached_property
    def lengths(self) -> list[int]:
        """How many rows each partition has. It takes a pass unless Dask knows."""
        first = self.collections[0]
        known = not is_frame(first) and not np.isnan(first.shape[0])
        return list(first.chunks[0]) if known else self.map(_length)

    @property
    def starts(self) -> list[int]:
        """How many rows come before each partition."""
        return [0, *itertools.accumulate(self.lengths[:-1])]

    def fold(
        self,
        function: Callable[..., Result],
        merge: Callable[[list[Result]], Result],
        extras: Sequence[Any] | None = None,
    ) -> Result:
        """Merge the partitions' results on the workers, in a tree that keeps their order.

        With ``extras``, the function takes a partition's own entry of them first.
        """
        from dask.delayed import Delayed
        from dask.task_spec import List, Task, TaskRef

        (sources, keys), name = self._graph, uuid.uuid4().hex
        tasks, packed = dict(sources), len(self.collections) > 1
        level = [(f"steadyfit-pass-{name}", place) for place in range(len(keys))]
        for place, key in enumerate(keys):
            own = function if extras is None else functools.partial(function, extras[place])
            tasks[level[place]] = Task(
                level[place], functools.partial(_quietly, own, packed), TaskRef(key)
            )
        while len(level) > 1:
            below, level = level, []
            for some in slices(len(below), _FAN_IN):
                level.append((f"steadyfit-merge-{name}", len(tasks)))
                tasks[level[-1]] = Task(
                    level[-1],
                    functools.partial(_quietly, merge, False),
                    List(*map(TaskRef, below[some])),
                )
        with stage("Reading"):
            begin_pass()
            return Delayed(level[0], tasks).compute(optimize_graph=False)

    def map(
        self, function: Callable[..., Result], extras: Sequence[Any] | None = None
    ) -> list[Result]:
        """Return each partition's result, in order. They must be small."""
        return self.fold(functools.partial(in_a_list, function), joined, extras)

    def each(self, function: Callable[..., Array], dtype: Any) -> Any:
        """Return one result per row, lazily: a Dask array, or a series on the frame's index."""
        if is_frame(self.collections[0]):
            return self._lazily(functools.partial(_as_series, function), dtype)
        return self._lazily(functools.partial(_on_parts, function), dtype)

    def _lazily(self, function: Callable[..., Any], dtype: Any) -> Any:
        first, *others = self.collections
        function = Named(function)
        if is_frame(first):
            import pandas as pd

            meta = pd.Series(dtype=dtype, index=first._meta.index)
            return first.map_partitions(function, *others, meta=meta, enforce_metadata=False)
        import dask.array as da

        pairs = [
            (array, (0, place + 1)[: array.ndim]) for place, array in enumerate([first, *others])
        ]
        arguments = itertools.chain.from_iterable(pairs)
        return da.blockwise(function, (0,), *arguments, concatenate=True, meta=np.empty(0, dtype))


class Named:
    """A function with a name of its own, which spares Dask from hashing all that it holds."""

    __name__ = "steadyfit"

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._token = function, uuid.uuid4().hex

    def __dask_tokenize__(self) -> str:
        return self._token

    def __call__(self, *parts: Any) -> Any:
        return self._function(*parts)


def is_frame(collection: Any) -> bool:
    """Return whether a Dask collection is a data frame or a series."""
    return hasattr(type(collection), "divisions")


def joined(lists: Iterable[list[Result]]) -> list[Result]:
    return list(itertools.chain.from_iterable(lists))


def empty_part(collection: Any) -> Any:
    """Return a partition with no rows, on which the in-memory checks can run."""
    if is_frame(collection):
        return collection._meta
    return np.empty((0, *collection.shape[1:]), collection.dtype)


def stretch(part: Any, rows: slice) -> Any:
    """Return consecutive rows of a partition."""
    return getattr(part, "iloc", part)[rows]


def check_collection(data: Any) -> None:
    if not (is_dask(data) and (is_frame(data) or hasattr(data, "chunks"))):
        raise DataError(
            f"Expected a Dask array, series or data frame, but got {type(data).__name__}. Make "
            "all the inputs Dask collections with the same rows, or none of them."
        )
    if data.ndim not in (1, 2):
        raise DataError(f"Expected rows of values, but got a Dask array of shape {data.shape}.")


def _aligned(collections: Sequence[Any]) -> list[Any]:
    for collection in collections:
        check_collection(collection)
    if all(map(is_frame, collections)):
        if len({frame.npartitions for frame in collections}) > 1:
            raise DataError(_UNMATCHED)
        return list(collections)
    if any(map(is_frame, collections)):
        raise DataError(
            "The inputs mix Dask arrays with Dask frames. Use columns of one frame, or convert "
            "each with .to_dask_array(lengths=True)."
        )
    rows = [array.chunks[0] for array in collections]
    if np.isnan([sum(chunks) for chunks in rows]).any():
        if len({tuple(np.nan_to_num(chunks, nan=-1)) for chunks in rows}) > 1:
            raise DataError(
                "The Dask arrays have blocks of unknown length that cannot be matched. Call "
                ".compute_chunk_sizes() on each."
            )
        return [array.rechunk({1: -1}) if array.ndim == 2 else array for array in collections]
    if len(lengths := sorted({sum(chunks) for chunks in rows})) > 1:
        raise DataError(
            f"The inputs differ in length, from {lengths[0]:,} to {lengths[-1]:,} rows."
        )
    return [array.rechunk((rows[0], -1)[: array.ndim]) for array in collections]


def _quietly(function: Callable[..., Result], packed: bool, part: Any) -> Result:
    if packed and not all(_same_rows(part[0], other) for other in part[1:]):
        raise DataError(_UNMATCHED)
    with np.errstate(all="ignore"):
        return function(*part) if packed else function(part)


def _same_rows(first: Any, other: Any) -> bool:
    return first.index.equals(other.index) if hasattr(first, "iat") else len(first) == len(other)


def _on_parts(function: Callable[..., Array], *parts: Any) -> Array:
    return _quietly(function, True, parts)


def _as_series(function: Callable[..., Array], *parts: Any) -> Any:
    import pandas as pd

    return pd.Series(_on_parts(function, *parts), index=parts[0].index, copy=False)


def _pack(*parts: Any) -> tuple[Any, ...]:
    return parts


def _length(*parts: Any) -> int:
    return len(parts[0])


def in_a_list(function: Callable[..., Result], *parts: Any) -> list[Result]:
    return [function(*parts)]
