"""Arithmetic that knows nothing of statistics: compilation, threads, special functions."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# What a formula computes with: an array under NumPy, one float under Numba.
Real: TypeAlias = Any

# glibc keeps freed memory only up to twice the largest block that it has seen freed; see
# M_MMAP_THRESHOLD in mallopt(3). Without this untouched block, each solver step would fault its
# temporaries in afresh, which doubles the time of a mid-sized fit.
np.empty(31 * 2**20, dtype=np.uint8)
