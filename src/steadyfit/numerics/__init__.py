"""Arithmetic that knows nothing of statistics: compilation, threads, special functions."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# What a formula computes with: an array under NumPy, one float under Numba.
Real: TypeAlias = Any
