"""A quick proof that each line of a large file is one whole row.

Polars pads short rows, and overlooks long ones when it reads only some of the columns.
"""

import mmap
import re

import numpy as np

from steadyfit.numerics import Array

_BLOCK = 2**18
_NEWLINE, _RETURN, _QUOTE = b'\n\r"'


def blank_rows(
    content: bytes | mmap.mmap, start: int, separator: str, width: int
) -> tuple[int, Array] | None:
    """Count the lines from byte ``start`` on, and find the blank ones.

    Returns None unless every other line has ``width`` cells and none is a comment.
    """
    count, blanks = 0, [np.empty(0, dtype=int)]
    while start < len(content):
        end = content.find(b"\n", start + _BLOCK) + 1 or len(content)
        block = content[start:end]
        found = _check(block if block.endswith(b"\n") else block + b"\n", ord(separator), width)
        if found is None:
            return None
        blanks.append(found[1] + count)
        start, count = end, count + found[0]
    return count, np.concatenate(blanks)


def _check(block: bytes, separator: int, width: int) -> tuple[int, Array] | None:
    if b"#" in block and (block.startswith((b"# ", b"##")) or b"\n# " in block or b"\n##" in block):
        return None
    codes = np.frombuffer(block, dtype=np.uint8)
    is_end, is_separator = codes == _NEWLINE, codes == separator
    if b'"' in block:
        inside = np.logical_xor.accumulate(codes == _QUOTE)
        if (inside & is_end).any():
            return None
        is_separator &= ~inside
    ends, separators = np.flatnonzero(is_end), np.flatnonzero(is_separator)
    lengths = np.diff(ends, prepend=-1) - 1
    if b"\r" in block:
        has_return = codes[ends - 1] == _RETURN
        if np.count_nonzero(has_return) != np.count_nonzero(codes == _RETURN):
            return None
        lengths -= has_return
    empty = lengths == 0
    if width > 1:
        full = ends[~empty]
        if len(separators) != len(full) * (width - 1):
            return None
        # The count is right, so it remains to see that each line has its own share.
        table = separators.reshape(-1, width - 1)
        if (table[:, -1] > full).any() or (table[1:, 0] < full[:-1]).any():
            return None
    elif len(separators):
        return None
    return len(ends), _blank(block, codes, ends, separator)


def _blank(block: bytes, codes: Array, ends: Array, separator: int) -> Array:
    """Return the lines that hold nothing but spaces, separators and empty quotations."""
    starts = np.append(0, ends[:-1] + 1)
    first = codes[starts]
    if not ((first <= _QUOTE) | (first == separator)).any():
        return np.empty(0, dtype=int)
    pattern = rb'\n(?:[ \t\r%s]|"")*+(?=\n)' % re.escape(bytes([separator]))
    return np.searchsorted(starts, [found.start() for found in re.finditer(pattern, b"\n" + block)])
