"""What the rows that were set aside are: codes, slips of unit, impossible values or the rest."""

import re
from typing import NamedTuple

import numpy as np

from steadyfit import policy
from steadyfit.data.batch import Batch
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special

# Each factor, and how much likelier a slip by it is than one by the rarest.
_FACTORS = {1e3: 30, 1e2: 12, 60: 12, 10: 8, 1e6: 6, 3600: 4, 1e9: 2, 1024: 1, 1e4: 1, 86400: 1}
_FACTORS |= {24: 1, 12: 1, 25.4: 1, 2.54: 1, 2.20462: 1, 3.28084: 1, 1.609344: 1, 1024**2: 1}
_SENTINEL = re.compile(r"-?(9{2,}(\.9+)?|9{3,}[78]|32767|32768|65535|2147483647|4294967295)")
_SHARES = (np.arange(200) + 0.5) / 200
# Shapeless junk has its log anywhere within this range, and one of these spreads.
_LOG_RANGE = 14.0
_SPREADS = np.geomspace(0.01, 5, 32)
_FOLDS = np.ptp(np.log(_SPREADS))
_LIKE_SIZE = 3.0
_MOST_WEIGHED = 300


class Found(NamedTuple):
    kind: str
    members: Array  # a mask of the flagged rows
    number: float = np.nan  # a code's value, or the factor of a unit


def classify(
    values: Array, counts: Array, impossible: Array, bulk: Batch, step: float
) -> list[Found]:
    """Part flagged values into kinds. ``bulk`` has kept values, which lie on a grid of ``step``."""
    quantiles, left = bulk.quantiles_at(_SHARES)[0], np.isfinite(values)
    others = Batch.of(bulk.values, bulk.weights * (bulk.values != 0))
    ties = (others.largest_tie()[1][0] - 1) / others.n[0] if others.n[0] else 0.0
    found = []
    for code in _codes(values[left], counts[left], ties, step):
        found.append(Found("code", values == code, code))
        left &= values != code
    if (rows := impossible & left | np.isinf(values)).any():
        found.append(Found("impossible", rows))
        left &= ~rows
    ends = bulk.values[0].min(), bulk.values[0].max()
    while left.any() and (slip := _slip(values[left], bulk, step)) is not None:
        found.append(Found("units", _within(left, slip[1]), slip[0]))
        left &= ~found[-1].members
    for side in (values < quantiles[100], values >= quantiles[100]):
        rows = left & side
        if (near := _cluster(values[rows], counts[rows], quantiles, ends)).any():
            found.append(Found("cluster", _within(rows, near)))
            left &= ~found[-1].members
    found += [Found("scatter", left)] * bool(left.any())
    return sorted(found, key=lambda group: -counts[group.members].sum())


def _within(mask: Array, some: Array) -> Array:
    rows = mask.copy()
    rows[mask] = some
    return rows


def _codes(values: Array, counts: Array, tie_share: float, step: float) -> list[float]:
    """Return the values that recur more than the bulk's own ties, or their neighbours, explain."""
    distinct, places = np.unique(values, return_inverse=True)
    times = np.bincount(places, counts)
    sums = np.r_[0, np.cumsum(times)]

    def between(low: Array, high: Array) -> Array:
        return sums[distinct.searchsorted(high, "right")] - sums[distinct.searchsorted(low)]

    # A slip of unit repeats the bulk's ties, among values of a like size.
    total = between(*np.sort([distinct / _LIKE_SIZE, distinct * _LIKE_SIZE], axis=0))
    neighbours = (between(distinct - 2.5 * step, distinct + 2.5 * step) - times) / 2
    special = scipy_special()
    by_ties = special.betainc(np.maximum(times - 1, 1e-9), total - times + 1, tie_share)
    by_neighbours = special.gammainc(np.maximum(times - 1, 1e-9), neighbours)
    chance = np.fmax(by_ties, by_neighbours) * len(distinct)
    alone = (times == total) & (times >= policy.LEAST_CLUSTER) & (times > 0.5 * sums[-1])
    recurring = (times > 1) & ((chance < policy.CODE_LEVEL) | alone)
    # Few enough to spell out, since every sentinel is one below a whole number or ends in nines.
    likely = np.flatnonzero((np.round(distinct, 4) == distinct) & (neighbours == 0) & ~recurring)
    recurring[likely] = [bool(_SENTINEL.fullmatch(f"{x:.15g}")) for x in distinct[likely].tolist()]
    return distinct[recurring].tolist()


def _slip(values: Array, rows: Batch, step: float) -> tuple[float, Array] | None:
    """Return the factor that best turns some values into the bulk, and those; None if none does.

    The rival is shapeless junk, with any centre and spread.
    """
    bulk = Batch.of(rows.values, rows.weights * (rows.values != 0)).quantiles_at(_SHARES)[0]
    bulk, ends = bulk[np.abs(bulk) > 0], (rows.values.min(), rows.values.max())
    if len(bulk) < 2 or not (usable := values != 0).any():
        return None
    logs, positive = np.log(np.abs(bulk)), np.mean(bulk > 0)
    spread = min(logs.std(), np.ptp(np.quantile(logs, [0.25, 0.75])) or np.inf)
    width = max(1.2 * spread * min(rows.n[0], 5 * len(_SHARES)) ** -0.35, 1e-3)
    order = np.sort(values[usable])
    some = order[np.linspace(0, len(order) - 1, min(len(order), _MOST_WEIGHED)).round().astype(int)]
    grid = np.linspace(logs.min() - 25 * width, logs.max() + 25 * width, 512)
    table = np.log(
        0.375 / width * ((1 + ((grid[:, None] - logs) / width) ** 2 / 4) ** -2.5).mean(1)
    )

    def density(x: Array, factor: float) -> Array:
        own = np.interp(np.log(np.abs(x) / factor), grid, table, left=-np.inf, right=-np.inf)
        return own + np.log(np.where(x > 0, positive, 1 - positive))

    best, least = None, policy.UNITS_EVIDENCE
    # About zero, a wide scatter looks like the bulk times anything.
    centred = 0.1 < positive < 0.9
    larger = np.log(np.abs(some)) > np.median(logs)
    for size, weight in _FACTORS.items():
        for factor in (size, 1 / size)[: 1 if centred else 2] * (not centred or size in (1e3, 1e6)):
            # Only those slips are seen that leave the range of the bulk.
            seen = np.mean((bulk * factor < ends[0]) | (bulk * factor > ends[1]))
            if seen < 0.05:
                continue
            side = some[larger == (factor > 1)]
            own = density(side, factor) - np.log(seen)
            if not (members := own > policy.UNITS_DENSITY).any():
                continue
            evidence = own[members].sum() + np.log(weight / sum(_FACTORS.values()))
            # The rival gives no sign, so it is charged for these at their own rate.
            signs = np.bincount(side[members] > 0)
            evidence += signs.sum() * scipy_special().entr(signs / signs.sum()).sum()
            if step and factor > 1:
                # Whole multiples of the factor are no accident, unless they are merely round.
                bonus = min(len(np.unique(side[members])) * np.log(factor) / 2, 20)
                evidence += (
                    bonus if _on_grid(side[members] / factor, step) else -policy.UNITS_EVIDENCE
                )
            t, count = np.log(np.abs(side)), int(members.sum())
            rest = _shapeless(t[~members]) + scipy_special().betaln(count + 1, len(t) - count + 1)
            rest = rest if count < len(t) else 0.0
            evidence += rest - max(_shapeless(t), _shapeless(t[members]) + rest)
            if evidence > least + np.log(len(t) / count):
                best, least = (factor, seen), evidence
    if best is None:
        return None
    return best[0], density(values, best[0]) - np.log(best[1]) > policy.UNITS_DENSITY


def _on_grid(x: Array, step: float) -> bool:
    return bool(np.abs(x / step - np.round(x / step)).max() < 1e-6)


def _shapeless(t: Array) -> float:
    """Return the log likelihood of logs, averaged over the shapes, centres and spreads of junk.

    The shapes are the normal and the uniform, of the values or of their logs.
    """
    if (n := len(t)) < 2:
        return -n * np.log(_LOG_RANGE)
    centred = t - np.log(np.exp(t - t.max()).mean()) - t.max()
    logs = []
    for x, jacobian in ((t, 0.0), (np.exp(centred), centred.sum())):
        normal = -(n - 1) * np.log(_SPREADS * np.sqrt(2 * np.pi)) - n * x.var() / (2 * _SPREADS**2)
        normal = np.logaddexp.reduce(normal) - np.log(len(_SPREADS) * np.sqrt(n))
        even = -(n - 1) * np.log(max(np.ptp(x), _SPREADS[0])) - np.log(n * (n - 1) * _FOLDS)
        logs += [normal + jacobian, even + jacobian]
    return float(np.logaddexp.reduce(logs) - np.log(len(logs) * _LOG_RANGE))


def _cluster(values: Array, counts: Array, quantiles: Array, ends: tuple[float, float]) -> Array:
    """Return which values of one side form a group that is compact, and apart from the bulk."""
    if counts.sum() < policy.LEAST_CLUSTER:
        return np.zeros(len(values), dtype=bool)
    low, middle, high = Batch.of(values[None], counts[None]).quantiles_at(
        np.array([0.25, 0.5, 0.75])
    )[0]
    gap, spread = max(middle - ends[1], ends[0] - middle), quantiles[150] - quantiles[50]
    compact = high - low <= max(policy.CLUSTER_SPREAD * spread, policy.CLUSTER_SHARE_OF_GAP * gap)
    near = np.abs(values - middle) <= 3 * max(high - low, min(spread, gap / 3))
    return near & (compact and high - low < gap and counts[near].sum() >= policy.LEAST_CLUSTER)
