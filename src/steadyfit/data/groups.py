"""Many samples of any lengths, and their cutting into batches of similar length."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steadyfit.data.columns import (
    as_column,
    as_numbers,
    frame_columns,
    holds_durations,
    is_dask,
)
from steadyfit.data.labels import group_order, object_array, read_labels
from steadyfit.data.record import Record, as_record, checked_resolution
from steadyfit.data.recorded import Sample, prepare_record
from steadyfit.data.rounding import Notice
from steadyfit.data.rows import Guarded
from steadyfit.data.sample import (
    COMPILE_BATCH_FROM,
    SUMMARISE_ABOVE,
    Prepared,
)
from steadyfit.errors import DataError, unknown_name
from steadyfit.families.support import Support
from steadyfit.numerics import Array
from steadyfit.numerics.threads import slices

# A chunk's temporaries should stay in cache, yet be long enough to outweigh Python's overhead.
_CHUNK_VALUES = 2**17
_CHUNK_GROUPS = 2048
MAX_GROUPS = 10_000_000


@dataclass(frozen=True)
class Groups:
    """Values with a group for each. ``order`` lists the rows group by group; None if they are."""

    values: Guarded
    record: Record
    keys: Array
    sizes: Array
    starts: Array
    order: Array | None
    # The shape of per-row results; None gives a list with one array a group.
    shape: tuple[int, ...] | None
    resolution: float | None = None
    durations: bool = False

    def __len__(self) -> int:
        return len(self.keys)

    def chunks(self) -> list[Array]:
        """Split the groups into sets of similar size; a large group is a set of its own."""
        # Sizes in one class differ by a factor of 1.4 at most, which limits padding.
        classes = np.ceil(2 * np.log2(np.maximum(self.sizes, 8)))
        order = np.argsort(classes, kind="stable")
        chunks = []
        for members in np.split(order, np.flatnonzero(np.diff(classes[order])) + 1):
            width = max(self.sizes[members].max(), 1)
            step = 1 if width > SUMMARISE_ABOVE else min(_CHUNK_GROUPS, _CHUNK_VALUES // width)
            chunks += [members[part] for part in slices(len(members), step)]
        return chunks

    def locate(self, chunk: Array) -> tuple[Array, Array]:
        """Return the row numbers of these groups, and where they stand in a padded table."""
        columns = np.arange(self.sizes[chunk].max())
        present = columns < self.sizes[chunk, None]
        positions = (self.starts[chunk, None] + columns)[present]
        return (positions if self.order is None else self.order[positions]), present

    def table(self, chunk: Array) -> Record:
        """Return these groups' rows, one group a row, padded with missing values."""
        rows, present = self.locate(chunk)

        def spread(column: Array) -> Array:
            table = np.full(present.shape, np.nan)
            table[present] = column[rows]
            return table

        table = self.record.map(spread)
        counts, weights = (
            a if a is None else np.nan_to_num(a) for a in (table.counts, table.weights)
        )
        return table._replace(counts=counts, weights=weights)

    def sample(self, table: Record) -> Sample:
        """Return the one group of a table."""
        sample = Sample.of(table.map(np.ravel), self.resolution, None)
        return replace(sample, compiled=self._compiled and len(sample.rows) > SUMMARISE_ABOVE)

    def sample_at(self, place: int) -> Sample:
        """Return one group, or raise a ``DataError`` if its values have changed."""
        chunk = np.array([place])
        self.values.check(self.locate(chunk)[0])
        return self.sample(self.table(chunk))

    def prepare(self, table: Record, support: Support, notice: Notice) -> Prepared:
        """Prepare one chunk's table."""
        if table.values.shape[1] > SUMMARISE_ABOVE:
            return self.sample(table).prepare(support, notice)
        return prepare_record(table, support, self.resolution, notice, self._compiled)

    @property
    def _compiled(self) -> bool:
        return self.values.array.size >= COMPILE_BATCH_FROM

    def like_input(self, per_row: Array) -> Any:
        """Give one result per row the arrangement that the input had."""
        if self.shape is None:
            return np.split(per_row, self.starts[1:])
        return per_row.reshape(self.shape)


def as_groups(
    data: Any, by: Any, counts: Any = None, resolution: Any = None, weights: Any = None
) -> Groups:
    """Read a column with labels, a 2-D array, a list of samples, or named samples."""
    groups = _read_groups(data, by, counts, weights)
    step = checked_resolution(resolution, groups.record)
    return replace(groups, resolution=step, durations=holds_durations(data))


def _read_groups(data: Any, by: Any, counts: Any, weights: Any) -> Groups:
    if type(data).__name__.endswith("GroupBy"):
        if is_dask(getattr(data, "obj", None)):
            raise DataError("Pass a Dask frame's values and by=, in place of its groupby.")
        if by is not None:
            raise DataError("The values are grouped already. Leave out by=.")
        data = dict(iter(data))
    if by is not None:
        data, counts, weights = _take_named(data, counts, weights)
        data, by = _split_by_name(data, by)
        if type(data).__name__ == "CensoredData":
            raise DataError("CensoredData has lost the rows' order. With by=, pass Intervals.")
        record = as_record(data, counts, weights)
        keys, codes = read_labels(by, data, len(record.values))
        return _groups(record, keys, np.bincount(codes), group_order(codes), record.values.shape)
    named = data if isinstance(data, Mapping) else frame_columns(data)
    if named is not None or (isinstance(data, Sequence) and _is_ragged(data)):
        if counts is not None or weights is not None:
            raise DataError(
                "With counts or weights, pass one column of values and by=, or a 2-D array."
            )
        if named is None:
            return _from_samples(data, np.arange(len(data)))
        return _from_samples(list(named.values()), object_array(list(named)))
    record = as_record(data, counts, weights, as_numbers)
    shape = record.values.shape
    if len(shape) != 2 and record.values.size:
        raise DataError(
            f"fit_many needs several samples, but got an array of shape {shape}. Pass "
            "by= with a label for each value, or a 2-D array with one sample a row."
        )
    sizes = np.full(shape[0], shape[-1])
    return _groups(record.map(np.ravel), np.arange(shape[0]), sizes, None, shape)


def _take_named(data: Any, *options: Any) -> tuple[Any, ...]:
    """Return a frame without the columns that the options name, and the options' values."""
    names = [option for option in options if isinstance(option, str)]
    if not names or (columns := frame_columns(data)) is None:
        return data, *options
    for name in set(names) - set(columns):
        raise DataError(unknown_name("column", name, list(map(str, columns))))
    rest = {name: column for name, column in columns.items() if name not in names}
    return rest, *(columns[o] if isinstance(o, str) else o for o in options)


def _split_by_name(data: Any, by: Any) -> tuple[Any, Any]:
    """Return a frame's values and its labels, if ``by`` names columns of it."""
    columns = data if isinstance(data, Mapping) else frame_columns(data)
    return split_columns(columns, by) or (data, by)


def split_columns(columns: Mapping[Any, Any] | None, by: Any) -> tuple[Any, list[Any]] | None:
    """Return the column of values and those of labels, or None unless ``by`` holds names."""
    names = [by] if isinstance(by, str) else by
    if not isinstance(by, str) and not (
        columns
        and len(columns) > 1
        and isinstance(by, list)
        and len(by) <= len(columns)
        and all(isinstance(name, str) for name in by)
    ):
        return None
    if columns is None:
        raise DataError(f"by={by!r} names a column, but x is no data frame. Pass by=df[{by!r}].")
    for name in names:
        if name not in columns:
            raise DataError(unknown_name("column", name, list(map(str, columns))))
    others = [name for name in columns if name not in names]
    if len(others) != 1:
        example = [*names, others[0] if others else "value"]
        raise DataError(
            f"Beside by={by!r} the table has {len(others)} columns, and one is needed. Pass the "
            f"labels and the values alone, such as df[{example!r}]."
        )
    return columns[others[0]], [columns[name] for name in names]


def _is_ragged(samples: Sequence[Any]) -> bool:
    sized = all(hasattr(sample, "__len__") and not isinstance(sample, str) for sample in samples)
    return sized and len({len(sample) for sample in samples}) > 1


def _from_samples(samples: Sequence[Any], keys: Array) -> Groups:
    columns = []
    for key, sample in zip(keys.tolist(), samples, strict=True):
        try:
            columns.append(as_column(sample))
        except DataError as error:
            raise DataError(f"Sample {key!r}: {error}") from None
    sizes = np.array([len(column) for column in columns], dtype=int)
    return _groups(Record(np.concatenate(columns or [np.empty(0)])), keys, sizes, None, None)


def _groups(
    record: Record, keys: Array, sizes: Array, order: Array | None, shape: tuple[int, ...] | None
) -> Groups:
    if record.values.size == 0:
        raise DataError("The input is empty, so there is nothing to fit.")
    if len(keys) > MAX_GROUPS:
        raise DataError(
            f"There are {len(keys):,} groups, and the limit is {MAX_GROUPS:,}. Check that the "
            "labels name groups and not rows, or fit the groups in parts."
        )
    values = Guarded(record.values)
    values.watch(slice(0, record.values.size))
    return Groups(
        values,
        record._replace(values=values.array),
        keys,
        sizes,
        np.cumsum(sizes) - sizes,
        order,
        shape,
    )
