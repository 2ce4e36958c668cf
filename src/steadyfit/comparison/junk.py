"""The rows on which no family is judged.

Each fit has set rows aside by the one rule for junk, and so offers a description of the whole
sample: its family for some rows, and junk for the others. The best description says which are junk.
"""

from collections.abc import Sequence

import numpy as np

from steadyfit.comparison.criterion import fitted_logs, penalty
from steadyfit.comparison.evidence import Evidence
from steadyfit.inference.status import Status
from steadyfit.numerics import Array
from steadyfit.numerics.special import HALF_LOG_2PI
from steadyfit.results.fit import Fit

# A cluster has a place, a width and a share. A code such as -1 for "none" has only its share.
_CLUSTER_PARAMETERS, _CODE_PARAMETERS = 3, 1
# The least spread of a cluster's log distance, which keeps a sentinel's density finite.
_LEAST_SPREAD = 1e-6


def find_junk(evidence: Evidence, fits: Sequence[Fit]) -> Array:
    """Return which values are junk."""
    impossible, far = np.array([set_aside(evidence, fit) for fit in fits]).swapaxes(0, 1)
    offers = impossible | far
    # What every fit sets aside decides nothing.
    agreed = offers.all(axis=0)
    if (offers == agreed).all():
        return agreed
    rest, suspect = evidence.take(~agreed), far.any(axis=0)[~agreed]
    totals = [
        _described(rest, fit, offer[~agreed], suspect)
        for fit, offer in zip(fits, offers, strict=True)
    ]
    return offers[np.fmax(totals, -np.inf).argmax()]


def set_aside(evidence: Evidence, fit: Fit) -> tuple[Array, Array]:
    """Return which values a fit's family does not allow, and which others it took for junk."""
    low, high = evidence.spans(fit.core.spec.family.support)
    least, most = fit.core.estimates.limits[:, 0]
    impossible = (low == np.inf) | (high == -np.inf) | np.isnan(low)
    is_junk = fit.status != Status.TAIL_SET_ASIDE.label
    return impossible, ((high < least) | (low > most)) & ~impossible & is_junk


def _described(evidence: Evidence, fit: Fit, junk: Array, suspect: Array) -> float:
    """Return the penalised log likelihood of the fit together with its junk."""
    spec, counts, n = fit.core.spec, evidence.counts, evidence.counts.sum()
    logs = fitted_logs(fit, evidence)
    real = counts[~junk].sum()
    total = counts[~junk] @ logs[~junk] + real * np.log(real / n) - penalty(spec, n) / 2
    for side in (evidence.x < evidence.median, evidence.x >= evidence.median):
        if (rows := counts[junk & side].sum()) > 0:
            total += rows * np.log(rows / n) + _as_junk(evidence, junk & side, suspect)
    return float(total)


def _as_junk(evidence: Evidence, which: Array, suspect: Array) -> float:
    """Return the penalised log likelihood of rows on one side, as scattered or as a cluster."""
    group, price = evidence.take(which), np.log(evidence.counts.sum()) / 2
    scattered = group.counts @ group.anywhere
    # The negative half of a smooth bulk is impossible for a positive family, but it is no cluster.
    if group.counts.sum() < 2 or not (len(group.x) == 1 or suspect[which].all()):
        return float(scattered)
    is_code = group.x[0] < 0 and np.count_nonzero(evidence.x < 0) == len(group.x) == 1
    parameters = _CODE_PARAMETERS if is_code else _CLUSTER_PARAMETERS
    return float(np.fmax(scattered, _as_cluster(group, evidence.median) - parameters * price))


def _as_cluster(group: Evidence, median: float) -> float:
    """Return the log likelihood of rows whose distance from the bulk, or 0, is lognormal."""
    counts, rows = group.counts, group.counts.sum()
    gaps = group.x - np.array([[median], [0.0]])
    distance = np.log(gaps * np.sign(gaps[:, :1]))
    mean = distance @ counts / rows
    variance = np.maximum((distance - mean[:, None]) ** 2 @ counts / rows, _LEAST_SPREAD**2)
    total = rows * np.fmax.reduce(-0.5 * np.log(variance) - 0.5 - HALF_LOG_2PI - mean)
    # No distribution over cells does better than their own frequencies.
    frequencies = counts @ np.log(counts / rows)
    if group.ends is not None and (widths := group.ends[1] - group.ends[0]).any():
        # A density says nothing of a censored row.
        total += counts @ np.log(np.where(widths > 0, widths, 1.0))
        return float(np.fmin(total, frequencies)) if np.isfinite(widths).all() else -np.inf
    return float(np.fmin(total, frequencies - rows * np.log(group.step)) if group.step else total)
