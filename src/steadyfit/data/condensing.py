"""Many weighted values or intervals as a few thousand that give the same sums.

Rows are gathered in cells, which narrow toward both ends of the sample until each holds one row.
Gauss's rule then stands for each cell: two nodes keep the count and three moments of its values,
and two by two those of its intervals' places and widths.
"""

import numpy as np

from steadyfit.families.bulk import PROBABILITIES, shortest_half
from steadyfit.numerics import Array

# Cells to a unit of `_levels`; the finest are a twentieth of a normal's sd wide.
_FINEST = 8
# Intervals with two ends fill a plane, so steps join, up to this many to a cell's side,
# until the cells number no more than this times the square of the fineness.
_MOST_JOINED, _CELLS_PER_FINENESS = 5, 8
# These rows of one kind, such as a few failures among many survivors, are left as they are.
_FEW = 512
# A row with this share of the counts is a tie, which must stay one.
HEAVY = 1e-3


def condense(
    low: Array, high: Array, counts: Array, spared: Array | bool = False, *, coarse: bool = False
) -> Array:
    """Return the low ends, the high ends and the counts of fewer rows, in no order.

    ``counts`` has a row for each way to weight the rows, and the first sets the nodes. An exact
    value has equal ends. The ``spared`` rows are left as they are. ``coarse`` cells have only
    the digits that a start needs.
    """
    present = counts[0] > 0
    whole = present & (spared | (counts[0] > HEAVY * counts[0].sum()))
    below, above, exact, parts = low == -np.inf, high == np.inf, low == high, []
    for kind in (exact, below, above, ~(exact | below | above)):
        rows = np.flatnonzero(kind & present & ~whole)
        if len(rows) <= _FEW:
            whole[rows] = True
            continue
        first = (high if kind is below else low)[rows]
        last = first if kind is exact or kind is below or kind is above else high[rows]
        cells, lone = _cells(first, last, _FINEST / 3 if coarse else _FINEST)
        whole[rows[lone]] = True
        if not lone.all():
            nodes = _nodes(cells[~lone], first[~lone], last[~lone], counts[:, rows[~lone]])
            nodes[0] -= np.inf if kind is below else 0.0
            nodes[1] += np.inf if kind is above else 0.0
            parts.append(nodes)
    return np.hstack([np.vstack((low[whole], high[whole], counts[:, whole])), *parts])


def _cells(first: Array, last: Array, fineness: float) -> tuple[Array, Array]:
    """Return each row's cell, and whether that has no more rows than it would have nodes."""
    cells = _levels(first, fineness)
    if last is not first:
        rows, columns = cells, _levels(last, fineness)
        for joined in range(1, _MOST_JOINED + 1):
            cells = _numbered(rows // joined) * (columns.max() // joined + 1) + columns // joined
            if (cells := _numbered(cells)).max() < _CELLS_PER_FINENESS * fineness**2:
                break
    return cells, np.bincount(cells)[cells] <= (2 if last is first else 4)


def _numbered(labels: Array) -> Array:
    """Return the labels as 0, 1, 2 and so on."""
    if labels.max() > 16 * len(labels):
        return np.unique(labels, return_inverse=True)[1]
    return (np.bincount(labels) > 0).cumsum()[labels] - 1


def _levels(y: Array, fineness: float) -> Array:
    """Return each value's step along the line. Steps are short in rank and in distance alike."""
    ordered, n = np.sort(y), len(y)
    centre, scale = shortest_half(ordered[None, (PROBABILITIES * (n - 1)).astype(np.intp)])
    ranks = np.arange(0.5, n)
    distance = np.nan_to_num((ordered - centre) / (3 * scale))
    levels = fineness * (np.log(ranks / (n - ranks)) / 2 + 3 * np.arcsinh(distance))
    levels = (levels - levels[0]).astype(np.intp)
    firsts = np.flatnonzero(np.diff(levels, prepend=-1))
    # A value that spans several steps takes the first, and so shares no cell with the next value.
    ends = ordered[np.append(firsts[1:], n) - 1]
    return levels[firsts][ends.searchsorted(y)]


def _nodes(cells: Array, first: Array, last: Array, counts: Array) -> Array:
    """Return the ends and the counts of each cell's nodes."""
    cells = _numbered(cells)
    totals = np.array([np.bincount(cells, part) for part in counts])
    shares, widths = counts[0] / totals[0, cells], last - first
    if not widths.any():
        places, weights = _gauss(cells, shares, first)
        ends = np.array([places, places])
    else:
        # Widths come first, since Gauss's nodes lie among the values and so stay positive.
        spans, by_width = _gauss(cells, shares, widths)
        mean = (spans * by_width).sum(axis=0)
        excess, unit = widths - mean[cells], np.where(spans[1] > spans[0], np.ptp(spans, 0), np.inf)
        # The places follow a line in the widths, and what is left of them has its own two nodes.
        offsets = first - np.bincount(cells, shares * first)[cells]
        slope = np.bincount(cells, shares * offsets * (excess / unit[cells])) / unit
        slope /= np.maximum(by_width.prod(axis=0), 1e-300)
        places, by_place = _gauss(cells, shares, first - slope[cells] * excess)
        places = places[:, None] + slope * (spans - mean)
        ends, weights = np.array([places, places + spans]), by_place[:, None] * by_width
    # No node may rule out an end of the support that every row allows.
    ends[0], ends[1] = ends[0].clip(first.min(), first.max()), ends[1].clip(last.min(), last.max())
    weights = weights.reshape(-1, totals.shape[1])
    nodes = np.vstack((ends.reshape(2, -1), (totals[:, None] * weights).reshape(len(totals), -1)))
    return nodes[:, nodes[2] > 0]


def _gauss(cells: Array, shares: Array, y: Array) -> tuple[Array, Array]:
    """Return two nodes for each cell, and their shares, that keep three moments of its values."""
    mean = np.bincount(cells, shares * y)
    offsets: Array = y - mean[cells]
    # Scaling first keeps the cubes of huge values finite.
    unit = np.bincount(cells, shares * np.abs(offsets))
    varies = unit > 1e-13 * np.abs(mean)
    offsets = offsets / np.where(varies, unit, np.inf)[cells]
    squares = shares * offsets * offsets
    variance = np.where(varies, np.bincount(cells, squares), 1.0)
    lean = np.bincount(cells, squares * offsets) / (2 * variance)
    reach = np.sqrt(variance + lean * lean)
    upper = varies * (reach - lean) / (2 * reach)
    nodes = mean + varies * unit * np.array([lean - reach, lean + reach])
    return nodes, np.array([1 - upper, upper])
