"""The one door to Numba, which is imported only when a kernel is first needed."""

import functools
import hashlib
import re
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

# No flag that assumes finite values: kernels meet NaN and infinity.
OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "error_model": "numpy",
}

_unregistered: list[Callable[..., Any]] = []
_lock = threading.Lock()


def formula(function: F) -> F:
    """Mark a function as callable both on NumPy arrays and from compiled kernels."""
    _unregistered.append(function)
    return function


def compile_kernel(function: F, name: str = "") -> F:
    """Compile a loop that releases the GIL; ``name`` tells closures of one function apart."""
    import numba
    from numba.extending import register_jitable

    from steadyfit.numerics import vectorised  # noqa: F401  (registers its overloads)
    from steadyfit.numerics.kernel_cache import keep_on_disk

    with _lock:
        while _unregistered:
            register_jitable(forceinline=True, **OPTIONS)(_unregistered.pop())
    # Numba names its cache files after the function and watches that one source file. This
    # name gives each closure its own files and retires them when any formula changes.
    label = re.sub(r"\W", "_", name)
    function.__qualname__ = f"{function.__name__}_{label}_{_source_digest()}"
    kernel = numba.njit(function, nogil=True, **OPTIONS)
    if kernel is not function:  # as it is under NUMBA_DISABLE_JIT
        keep_on_disk(kernel)
    return kernel


@functools.cache
def _source_digest() -> str:
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source = path.read_bytes()
        if b"@formula" in source or b"@overload" in source:
            digest.update(source)
    return digest.hexdigest()[:12]
