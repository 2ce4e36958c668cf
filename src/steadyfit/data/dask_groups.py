"""Many samples in Dask collections, arranged so that each lies whole in one partition."""

import functools
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from steadyfit.data.columns import as_column, is_dask, lazy_columns
from steadyfit.data.dask_parts import Named, Parts, Result, check_collection, is_frame
from steadyfit.data.dask_rows import dask_rows, one_column
from steadyfit.data.groups import Groups, as_groups, split_columns
from steadyfit.data.labels import factorise
from steadyfit.data.recorded import Sample, as_sample
from steadyfit.errors import DataError
from steadyfit.numerics import Array

# A row's place is its partition's number times this, plus its position there.
_PLACES = 2**40


class DaskGroups(ABC):
    """Functions take the groups of one partition, in memory."""

    keys: Array

    def __init__(self, parts: Parts, resolution: float | None) -> None:
        self._parts, self._resolution = parts, resolution

    @abstractmethod
    def map(self, function: Callable[[Groups], Result]) -> list[Result]:
        """Return the result of each partition that has rows."""

    @abstractmethod
    def each(self, function: Callable[[Groups], Array], dtype: Any) -> Any:
        """Return a Dask array with one result per row, arranged as the input was."""

    @abstractmethod
    def label(self, keys: list[Array]) -> Array:
        """Set ``keys`` from those of the partitions, and return the order that sorts theirs."""

    @abstractmethod
    def _values_at(self, place: int) -> Any: ...

    def sample_at(self, place: int) -> Sample:
        return as_sample(dask_rows(self._values_at(place)), 1, resolution=self._resolution)


class RowGroups(DaskGroups):
    """A 2-D array with one sample a row."""

    def __init__(self, x: Any, resolution: float | None) -> None:
        check_collection(x)
        if x.ndim != 2:
            raise DataError(
                "fit_many needs several samples, but got one Dask column. Pass by= with a label "
                "for each value, or a 2-D array with one sample a row."
            )
        if x.numblocks[1] > 1 and not np.isnan(x.shape[0]):
            # Joining the blocks of a row must not make them many times larger.
            x = x.rechunk((max(max(x.chunks[0]) // x.numblocks[1], 1), -1))
        super().__init__(Parts(x), resolution)

    def map(self, function: Callable[[Groups], Result]) -> list[Result]:
        found = self._parts.map(functools.partial(_on_block, function, self._resolution))
        self._lengths = tuple(length for length, _ in found)
        return [result for _, result in found if result is not None]

    def each(self, function: Callable[[Groups], Array], dtype: Any) -> Any:
        task = Named(functools.partial(_each_in_block, function, self._resolution, dtype))
        return self._sized.map_blocks(task, meta=np.empty((0, 0), dtype))

    def label(self, keys: list[Array]) -> Array:
        self.keys = np.arange(sum(map(len, keys)))
        return self.keys

    def _values_at(self, place: int) -> Any:
        return self._sized[place]

    @property
    def _sized(self) -> Any:
        """The array, with the lengths of blocks that the fit has seen."""
        (x,) = self._parts.collections
        return x.map_blocks(np.asanyarray, chunks=(self._lengths, x.chunks[1]), dtype=x.dtype)


def _on_block(
    function: Callable[[Groups], Result], resolution: float | None, block: Array
) -> tuple[int, Result | None]:
    return len(block), function(as_groups(block, None, None, resolution)) if block.size else None


def _each_in_block(
    function: Callable[[Groups], Array], resolution: float | None, dtype: Any, block: Array
) -> Array:
    result = _on_block(function, resolution, block)[1]
    return np.empty(block.shape, dtype) if result is None else result


class LabelledGroups(DaskGroups):
    """A column of values with labels, which the workers shuffle by label."""

    def __init__(self, x: Any, by: Any, resolution: float | None) -> None:
        columns = lazy_columns(by)
        several = isinstance(by, list | tuple) and any(map(is_dask, by[:1]))
        labels = list(columns.values()) if columns else list(by) if several else [by]
        x, labels = split_columns(lazy_columns(x), by) or (x, labels)
        parts = Parts(one_column(x), *labels)
        if any(label.ndim != 1 for label in labels):
            raise DataError("Give several labels for each value as a list of 1-D Dask arrays.")
        super().__init__(parts, resolution)

    def map(self, function: Callable[[Groups], Result]) -> list[Result]:
        visit = functools.partial(_on_partition, function, self._resolution)
        return [result for result in Parts(self._shuffled()).map(visit) if result is not None]

    def each(self, function: Callable[[Groups], Array], dtype: Any) -> Any:
        task = Named(functools.partial(_each_in_partition, function, self._resolution, dtype))
        shuffled, first = self._shuffled(), self._parts.collections[0]
        results = shuffled.map_partitions(task, meta=task(shuffled._meta))
        divisions = [_PLACES * number for number in range(shuffled.npartitions + 1)]
        in_order = results.set_index("place", divisions=divisions)["result"]
        known = not is_frame(first) and not np.isnan(first.shape[0])
        return in_order.to_dask_array(lengths=first.chunks[0] if known else None)

    def label(self, keys: list[Array]) -> Array:
        self.keys, places = factorise(np.concatenate(keys))
        return np.argsort(places)

    def _values_at(self, place: int) -> Any:
        frame, key = self._tagged, self.keys[place]
        names = _label_names(frame)
        for name, label in zip(names, key if len(names) > 1 else [key], strict=True):
            missing = label is None or label != label
            frame = frame[frame[name].isna() if missing else frame[name] == label]
        return frame["value"]

    @functools.cached_property
    def _tagged(self) -> Any:
        """Return a frame of values, labels and places, cut exactly as the input is."""
        import dask.dataframe as dd
        from dask.task_spec import Task, TaskRef

        first, *labels = collections = self._parts.collections
        if is_frame(first):
            named = {f"label{place}": label for place, label in enumerate(labels)}
            frame = first.to_frame("value").assign(**named)
            # Full optimisation merges the partitions of Parquet files.
            sources = [frame.simplify().to_delayed(optimize_graph=False)]
            meta = _tag(0, frame._meta)
        else:
            sources = [array.to_delayed() for array in collections]
            meta = _tag(0, *(np.empty(0, array.dtype) for array in collections))
        tasks = {key: task for parts in sources for key, task in parts[0].dask.items()}
        name = f"steadyfit-tag-{uuid.uuid4().hex}"
        keys = [(name, number) for number in range(len(sources[0]))]
        for key, *parts in zip(keys, *sources, strict=True):
            tasks[key] = Task(key, _tag, key[1], *(TaskRef(part.key) for part in parts))
        return dd.from_graph(_Graph(tasks), meta, (None,) * (len(keys) + 1), keys, name)

    def _shuffled(self) -> Any:
        frame = self._tagged
        return frame.shuffle(_label_names(frame), ignore_index=True)


class _Graph(dict[Any, Any]):
    """Tasks that Dask need not hash, with all the data in them, to find a name."""

    def __dask_tokenize__(self) -> str:
        return str(next(reversed(self)))


def _tag(number: int, first: Any, *labels: Array) -> Any:
    import pandas as pd

    named = {f"label{place}": label for place, label in enumerate(labels)}
    frame = pd.DataFrame({"value": first, **named}, copy=False) if labels else first
    values, places = as_column(frame["value"]), number * _PLACES + np.arange(len(frame))
    frame = frame.reset_index(drop=True)
    return frame.assign(value=values.astype(float, copy=False), place=places)


def _label_names(frame: Any) -> list[str]:
    return [name for name in frame.columns if name.startswith("label")]


def _in_order(frame: Any) -> Any:
    """Undo the order of arrival, which differs from run to run."""
    return frame.take(np.argsort(frame["place"].to_numpy(), kind="stable"))


def _as_groups(frame: Any, resolution: float | None) -> Groups:
    names = _label_names(frame)
    return as_groups(frame["value"], frame[names if len(names) > 1 else names[0]], None, resolution)


def _on_partition(
    function: Callable[[Groups], Result], resolution: float | None, frame: Any
) -> Result | None:
    return function(_as_groups(_in_order(frame), resolution)) if len(frame) else None


def _each_in_partition(
    function: Callable[[Groups], Array], resolution: float | None, dtype: Any, frame: Any
) -> Any:
    frame = _in_order(frame)
    results = function(_as_groups(frame, resolution)) if len(frame) else np.empty(0, dtype)
    return frame[["place"]].assign(result=results)
