"""A short memory for what a family works out from ``theta``, which one step asks for repeatedly."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from steadyfit.numerics import Array

Method = TypeVar("Method", bound=Callable[..., Any])
_MOST_VALUES = 3000


def remembered(method: Method) -> Method:
    """Cache a function of one hashable object and some float arrays. Never change its results."""

    @functools.lru_cache(maxsize=24)
    def recall(owner: Any, *keys: tuple[bytes, tuple[int, ...]]) -> Any:
        return method(owner, *[np.frombuffer(data).reshape(shape) for data, shape in keys])

    @functools.wraps(method)
    def cached(owner: Any, *arrays: Array) -> Any:
        if arrays[0].size > _MOST_VALUES:
            return method(owner, *arrays)
        return recall(owner, *[(np.asarray(a, float).tobytes(), a.shape) for a in arrays])

    return cast(Method, cached)
