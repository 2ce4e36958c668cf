"""Users' group labels as sorted keys, and each row's place among them."""

import collections
import itertools
import re
import unicodedata
from typing import Any

import numpy as np

from steadyfit.data.columns import as_array, as_exact, frame_columns, refuse_shuffled
from steadyfit.errors import DataError
from steadyfit.numerics import Array

# A point before a digit is a part of a number, unless it ends a word, as in No.1.
_FULL_STOP = re.compile(r"\.(?!\d)|(?<=[^\W\d])\.")


def read_labels(by: Any, values: Any, length: int) -> tuple[Array, Array]:
    """Return the keys, and the codes of ``length`` values. Several columns give tuples as keys."""
    several = isinstance(by, list | tuple) and 0 < len(by) != length
    if several and all(np.ndim(part) == 1 and len(part) == length for part in by):
        columns = list(by)
    elif (named := frame_columns(by)) is not None:
        columns = list(named.values())
    else:
        columns = [by]
    refuse_shuffled(values, *columns)
    parts = list(map(_coded, columns))
    if (found := len(parts[0][1]) if parts else 0) != length:
        raise DataError(
            f"by has {found} labels for {length} values. Give one label for each value."
        )
    return parts[0] if len(parts) == 1 else _combined(parts)


def _coded(column: Any) -> tuple[Array, Array]:
    if hasattr(column, "to_numpy") and (hashed := _hashed(column)) is not None:
        keys, places = factorise(hashed[0])
        return keys, places[hashed[1]]
    labels = as_exact(column)
    if labels.ndim == 2:
        return _combined([factorise(part) for part in labels.T])
    return factorise(labels.ravel())


def _hashed(column: Any) -> tuple[Array, Array] | None:
    """Return distinct labels and codes for text, and for labels that NumPy would change."""
    import narwhals as nw

    series = nw.from_native(column, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series):
        return None
    # NumPy has no time zones, and rounds long integers to floats if one is missing.
    zoned = getattr(series.dtype, "time_zone", None) is not None
    fragile = zoned or (series.dtype.is_integer() and series.null_count() > 0)
    if not (fragile or series.dtype in (nw.String, nw.Categorical, nw.Enum)):
        return None
    if hasattr(column, "factorize"):
        codes, index = column.factorize(use_na_sentinel=False)
        distinct = nw.from_native(index.to_series(), series_only=True)
    else:
        series = series if fragile else series.cast(nw.String)
        distinct = series.unique()
        places = range(len(distinct))
        codes = series.replace_strict(distinct.to_list(), places, return_dtype=nw.Int64).to_numpy()
    if not fragile:
        return as_array(distinct.to_native()), codes
    labels = object_array(distinct.to_list())
    labels[distinct.is_null().to_numpy()] = None
    return labels, codes


def _combined(parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    codes = parts[0][1]
    for keys, more in parts[1:]:
        codes = factorise(codes * len(keys) + more)[1]
    member = np.empty(codes.max(initial=-1) + 1, dtype=np.intp)
    member[codes] = np.arange(len(codes))
    labels = (object_array(_listed(keys))[places[member]] for keys, places in parts)
    return object_array(list(zip(*labels, strict=True))), codes


def _listed(keys: Array) -> list[Any]:
    return [None if key != key else key for key in keys.tolist()]


def factorise(labels: Array) -> tuple[Array, Array]:
    """Return the distinct labels in order, missing last, and each row's place among them."""
    if labels.dtype.kind in "OU":
        keys, codes = _by_hashing(labels.tolist())
        return keys.astype(labels.dtype), codes
    if labels.dtype.kind == "i" and labels.size:
        low = int(labels.min())
        if int(labels.max()) - low < 4 * labels.size:
            offsets = np.subtract(labels, low, dtype=np.intp)
            present = np.bincount(offsets) > 0
            keys = (np.flatnonzero(present) + low).astype(labels.dtype)
            return keys, (np.cumsum(present) - 1)[offsets]
    # Rows of one group often stand together, and then only the first needs sorting.
    first = np.flatnonzero(np.r_[labels.size > 0, labels[1:] != labels[:-1]])
    keys, codes = np.unique(labels[first], return_inverse=True)
    return keys, np.repeat(codes, np.diff(first, append=len(labels)))


def _by_hashing(items: list[Any]) -> tuple[Array, Array]:
    distinct = list(dict.fromkeys(items))
    missing = [key for key in distinct if key is None or key != key]
    known = [key for key in distinct if not (key is None or key != key)]
    try:
        known.sort(key=_missing_last if known and isinstance(known[0], tuple) else None)
    except TypeError:
        known.sort(key=repr)
    places = dict(zip(known, itertools.count())) | dict.fromkeys(missing, len(known))
    codes = np.fromiter(map(places.__getitem__, items), dtype=np.intp, count=len(items))
    return object_array(known + [None] * bool(missing)), codes


def _missing_last(key: tuple[Any, ...]) -> list[tuple[bool, Any]]:
    return [(part is None, part) for part in key]


def look_alikes(keys: Any) -> list[list[str]]:
    """Return each set of labels that differ only in case, spaces, full stops or width.

    Keys made of several columns are compared column by column.

    >>> look_alikes(["North", "north ", "South", None])
    [['North', 'north ']]
    """
    if isinstance(keys, np.ndarray) and keys.dtype.kind not in "OUT":
        return []
    labels = keys.tolist() if isinstance(keys, np.ndarray) else list(keys)
    if labels and all(isinstance(label, tuple) for label in labels):
        columns = (dict.fromkeys(column) for column in zip(*labels, strict=False))
        return [alike for column in columns for alike in look_alikes(column)]
    texts = [label for label in labels if isinstance(label, str)]
    folded = list(map(_folded, texts))
    if len(set(folded)) == len(folded):
        return []
    counts, sets = collections.Counter(folded), collections.defaultdict[str, dict[str, None]](dict)
    for text, plain in zip(texts, folded, strict=True):
        if counts[plain] > 1:
            sets[plain][text] = None
    return [list(alike) for alike in sets.values() if len(alike) > 1]


def _folded(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).casefold().replace("。", ".")
    return "".join((_FULL_STOP.sub("", text) if "." in text else text).split())


def group_order(codes: Array) -> Array | None:
    """Return the rows group by group, each group's in their own order; None if they stand so."""
    if (codes[1:] >= codes[:-1]).all():
        return None
    # Sorting each code with its row in one number is several times faster than a stable argsort.
    bits = len(codes).bit_length()
    packed = codes << bits | np.arange(len(codes))
    packed.sort()
    packed &= (1 << bits) - 1
    return packed


def object_array(items: list[Any]) -> Array:
    return np.fromiter(items, dtype=object, count=len(items))
