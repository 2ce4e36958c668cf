"""Junk that stands apart from the bulk, on which no family is judged.

A cluster of junk a few standard deviations out is likelier under a heavy tail than under any vague
density, so it would decide a ranking. Here each fit may instead describe the rows at one end as a
cluster of their own, at the price of three parameters. If the best of all these descriptions has
such a cluster, and it is no smooth tail, its rows are left out for every family.
"""

from collections.abc import Sequence

import numpy as np

from steadyfit.comparison.criterion import log_likelihoods, penalty
from steadyfit.comparison.evidence import Evidence
from steadyfit.comparison.smooth_tail import looks_like_a_tail
from steadyfit.data.batch import Batch
from steadyfit.models.variable.spec import Spec
from steadyfit.numerics import Array
from steadyfit.numerics.special import HALF_LOG_2PI

_LEAST_ROWS = 2
_MOST_SHARE = 0.5
_MOST_CLUSTERS = 6
_CLUSTER_PARAMETERS = 3
# A fit may account for this share of a cluster's rows, and no more.
_MOST_EXPECTED = 0.2
# A gap is wider than the stretch that holds the next this share of the rows.
_NEXT_SHARE = 0.02
# The least spread of a cluster's log distance, which keeps a sentinel's density finite.
_LEAST_SPREAD = 1e-6


def find_bulk(evidence: Evidence, fits: Sequence[tuple[Spec, Array]], junk: Array) -> slice:
    """Return the values to keep, given each family's ``theta``; a family may offer several."""
    counts, n = evidence.counts, evidence.counts.sum()
    logs = np.array([log_likelihoods(model.family, theta, evidence) for model, theta in fits])
    logs = counts * np.logaddexp(logs, junk - np.log(n))
    tails = np.array([_tails(model, theta, evidence) for model, theta in fits])
    prices = np.array([penalty(model, n) / 2 for model, _ in fits])
    kept, samples = np.arange(len(counts)), np.arange(len(fits))
    for _ in range(_MOST_CLUSTERS):
        totals, room = (
            logs[:, kept].sum(axis=1) - prices,
            counts[kept].sum() - (1 - _MOST_SHARE) * n,
        )
        gains, sizes = np.zeros((2, len(fits))), np.zeros((2, len(fits)), dtype=np.intp)
        for end, inward in enumerate((kept, kept[::-1])):
            rows = np.cumsum(counts[inward])
            places, rows = inward[rows < room], rows[rows < room]
            gain = _cluster(evidence, places, counts[kept].sum()) - logs[:, places].cumsum(axis=1)
            unexpected = n * tails[:, end, places] <= _MOST_EXPECTED * rows
            # To a positive family, the negative half of a smooth bulk is unexpected too.
            unexpected &= (tails[:, end, places] > 0) | _stands_apart(evidence, inward)[: len(rows)]
            gain = np.where(unexpected & (rows >= _LEAST_ROWS), gain, -np.inf)
            gain = np.column_stack([np.zeros(len(fits)), np.fmax(gain, -np.inf)])
            sizes[end] = gain.argmax(axis=1)
            gains[end] = gain[samples, sizes[end]]
        best = int((totals + gains.sum(axis=0)).argmax())
        low, high = (
            size if size and not _is_tail(fits[best][0], evidence, kept, side, size) else 0
            for side, size in zip((-1, 1), sizes[:, best], strict=True)
        )
        left = kept[low : len(kept) - high]
        if not 1 < len(left) < len(kept) or counts[left].sum() < (1 - _MOST_SHARE) * n:
            break
        kept = left
    return slice(kept[0], kept[-1] + 1)


def _stands_apart(evidence: Evidence, places: Array) -> Array:
    """Return which leading runs of ``places`` are one or two codes, or end at a gap."""
    x, rows = evidence.x[places], np.cumsum(evidence.counts[places])
    following = np.minimum(np.arange(len(x)) + 1, len(x) - 1)
    further = np.minimum(rows.searchsorted(rows + _NEXT_SHARE * rows[-1]) + 1, len(x) - 1)
    stretch = np.maximum(np.abs(x[further] - x[following]), evidence.step)
    return (np.abs(x[following] - x) > 1.5 * stretch) | (np.arange(len(x)) < 2)


def _tails(model: Spec, theta: Array, evidence: Evidence) -> Array:
    """Return the probability of each value or a more extreme one; 0 for impossible values."""
    y = evidence.working(model.family.support)
    possible = np.isfinite(y)
    tails = np.zeros((2, len(y)))
    tails[:, possible] = model.family.tails(y[possible], theta)
    return tails


def _cluster(evidence: Evidence, places: Array, n: float) -> Array:
    """Return the penalised log likelihood of each leading run of ``places`` as one cluster.

    A cluster is normal in the log of its distance from the median, or from 0 if that fits better.
    """
    counts, x = evidence.counts[places], evidence.x[places]
    rows, density = np.cumsum(counts), np.full(len(x), -np.inf)
    for origin in (evidence.quantiles(0.5), 0.0):
        distance = np.log((x - origin) * np.sign(x[:1] - origin))
        mean = np.cumsum(counts * distance) / rows
        variance = np.maximum(np.cumsum(counts * distance**2) / rows - mean**2, _LEAST_SPREAD**2)
        density = np.fmax(density, -0.5 * np.log(variance) - 0.5 - HALF_LOG_2PI - mean)
    # No distribution over cells does better than their own frequencies.
    frequencies = np.cumsum(counts * np.log(counts)) / rows - np.log(rows)
    if evidence.step:
        density = np.minimum(density, frequencies - np.log(evidence.step))
    if evidence.ends is not None:
        widths = np.diff(evidence.ends[:, places], axis=0)[0]
        log_width = np.cumsum(counts * np.log(np.where(widths > 0, widths, 1.0))) / rows
        binned = np.logical_or.accumulate(widths > 0)
        density = np.where(binned, np.minimum(density + log_width, frequencies), density)
        # A density says nothing of a censored row, so a cluster stops short of the first one.
        density[np.isinf(log_width)] = -np.inf
    shares = rows * np.log(rows / n) + (n - rows) * np.log1p(-rows / n)
    # One negative value, repeated, below data that have no other is a code such as −1 for "none",
    # and only its share is unknown.
    code = (x < 0) & (places == (evidence.x >= 0).argmax() - 1) & (rows == counts)
    return rows * density + shares - np.where(code, 1, _CLUSTER_PARAMETERS) * np.log(n) / 2


def _is_tail(model: Spec, evidence: Evidence, kept: Array, side: int, size: int) -> bool:
    support, run = model.family.support, kept[::-side][:size]
    y = evidence.working(support)
    if not np.isfinite(y[run]).all():
        return False
    batch = Batch.of(y[None, kept], evidence.counts[None, kept])
    return bool(looks_like_a_tail(batch, support, side, evidence.counts[run].sum(keepdims=True))[0])
