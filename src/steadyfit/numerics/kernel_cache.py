"""Numba's cache of compiled kernels, made so that a fit never depends on it.

This is the one use of Numba's internals, since it has no public way to survive a bad cache.
"""

import contextlib
import hashlib
import pickle
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

# What a full disk, or unpickling arbitrary bytes, can raise.
_FAULTS = (
    *(OSError, EOFError, pickle.UnpicklingError, ImportError, MemoryError),
    *(ArithmeticError, AttributeError, LookupError, TypeError, ValueError),
)


def keep_on_disk(kernel: Any) -> None:
    """Cache a kernel if some folder is writable."""
    with contextlib.suppress(RuntimeError, OSError):
        kernel._cache = _Cache(kernel.py_func)


class _Cache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file: Any = _CheckedFiles(self._cache_file)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(*_FAULTS):
            super().save_overload(signature, compiled)


class _CheckedFiles:
    """Damaged machine code would crash the process, so each entry carries a checksum."""

    def __init__(self, files: Any) -> None:
        self._files, self.flush = files, files.flush

    def save(self, key: Any, entry: Any) -> None:
        payload = dumps((key, entry))
        self._files.save(key, (hashlib.sha256(payload).digest(), payload))

    def load(self, key: Any) -> Any:
        try:
            digest, payload = self._files.load(key) or (None, b"")
            if digest != hashlib.sha256(payload).digest():
                return None
            saved_key, entry = pickle.loads(payload)
        except _FAULTS:
            # A damaged index would also block the new entry.
            with contextlib.suppress(OSError):
                self.flush()
            return None
        # After a failed write, the index can point to another signature's file.
        return entry if saved_key == key else None
