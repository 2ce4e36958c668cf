"""The one rule for what is junk, on any model's normal scores.

Rows past a gap that no real tail would leave are junk under any description. If none of the
others is a surprise to the family, that is all. Otherwise rival descriptions compete, and a row is
junk where it is more likely junk than real.
"""

from typing import NamedTuple

import numpy as np

from steadyfit import policy
from steadyfit.data.batch import Batch
from steadyfit.inference.rivals import NODES, Rival, position, weigh_rivals
from steadyfit.inference.scores import Scores, Slack
from steadyfit.inference.status import Status
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special

_SIGNS = np.array([[-1.0], [1.0]])
_CENTRE = len(NODES) // 2
_JUST_BEYOND = 1.01
# The chances of being real below which a row is junk, and in doubt.
_CHANCES = np.array([0.5, policy.SURE_ENOUGH])[:, None, None]
_NONE = Slack()


class Verdict(NamedTuple):
    """What each sample's scores say, one sample along the last axis."""

    cuts: Array  # the scores below and above which rows are junk
    far: Array  # the same, for the junk past a gap alone
    sure: Array  # the same, for every row that is in doubt
    far_share: Array
    contested: Array  # whether the rivals had to compete
    least_real: Array  # the chance that the most doubtful row that is kept is no junk
    contamination: Array
    status: Array

    @property
    def near_share(self) -> Array:
        """The share of junk that lies before any gap."""
        return self.contamination - self.far_share

    @property
    def has_suspects(self) -> Array:
        """Where rows before any gap are junk, in doubt, or a long tail."""
        doubted = (self.cuts != self.far).any(axis=0) | (self.least_real < policy.AS_GOOD_AS_SURE)
        return self.contested & (doubted | (self.status != int(Status.OK)))

    def take(self, samples: Array) -> "Verdict":
        return Verdict(*[field[..., samples] for field in self])

    def put(self, samples: Array, other: "Verdict") -> None:
        for field, source in zip(self, other, strict=True):
            field[..., samples] = source

    def acquitting(self, samples: Array) -> "Verdict":
        """Return the verdict with no junk in these samples but what lies past a gap."""
        return self._replace(
            cuts=np.where(samples, self.far, self.cuts),
            sure=np.where(samples, self.far, self.sure),
            least_real=np.where(samples, 1.0, self.least_real),
            contamination=np.where(samples, self.far_share, self.contamination),
            status=self.status * ~samples,
        )


def judge(scores: Scores, df: Array, slack: Slack = _NONE, *, long_tail: bool = True) -> Verdict:
    """Say which rows are junk.

    ``df`` is what the fit behind the scores rests on. Without ``long_tail``, a tail that the
    family lacks is junk too.
    """
    if slack.widen:
        shift, stretch = scores.frame(slack)
        found = judge(scores.within(shift, stretch), df, long_tail=long_tail)
        cuts, far, sure = shift + stretch * np.array([found.cuts, found.far, found.sure])
        return found._replace(cuts=cuts, far=far, sure=sure)
    special, n, df = scipy_special(), scores.n[:, None], df[:, None]
    depth, ranks = _from_outside(scores)
    least = lone_cut(n, df)
    n_far, inner = past_a_gap(depth, ranks, n, policy.GAP_BEYOND_CUT * least)
    tails = special.ndtr(-_allowing_for_error(depth, df))
    discoveries = 2 / policy.FALSE_DISCOVERY_RATE * n * tails < np.ceil(ranks - n_far)
    contested = np.logical_or.reduce(discoveries, axis=(0, 2))
    far = _SIGNS * np.maximum(least, _JUST_BEYOND * inner)[:, :, 0]
    share, none = (n_far[0, :, 0] + n_far[1, :, 0]) / scores.n, np.zeros(len(n))
    if share.max() >= 0.5:  # gaps on both sides: most rows cannot be junk
        far, contested = np.where(share < 0.5, far, _SIGNS * np.inf), contested & (share < 0.5)
        share = share * (share < 0.5)
    verdict = Verdict(
        far.copy(), far, far.copy(), share.copy(), contested, none + 1, share, none.astype(np.int8)
    )
    if (count := np.count_nonzero(contested)) == len(contested):
        verdict = _contest(scores, verdict, long_tail)
    elif count:
        samples = np.flatnonzero(contested)
        verdict.put(samples, _contest(scores.take(samples), verdict.take(samples), long_tail))
    if verdict.contamination.max() >= policy.POPULATION_SHARE:
        second = _has_second_population(scores, verdict)
        second &= long_tail | (verdict.status != Status.LONG_TAIL)
        verdict.status[second] = Status.SECOND_POPULATION
    return verdict


def lone_cut(n: Array, df: Array) -> Array:
    """Return the score at which one row among n is a discovery."""
    special = scipy_special()
    score = special.ndtri(policy.FALSE_DISCOVERY_RATE / 2 / n) * (8 * df + 3) / (8 * df + 1)
    return np.sqrt(df * np.expm1(score * score / df))


def _allowing_for_error(depth: Array, df: Array) -> Array:
    """Read scores on Student's t, by Wallace's (1959) formula; those below 0 count as 0."""
    depth = np.maximum(depth, 0.0)
    return np.sqrt(df * np.log1p(depth * depth / df)) * ((8 * df + 1) / (8 * df + 3))


def _from_outside(scores: Scores) -> tuple[Array, Array]:
    """Return, for each side, how far out each row is and how many are at least as far."""
    values, counts = scores.values, scores.counts
    if counts is None:
        half = values.shape[1] // 2 + 1
        return np.array([-values[:, :half], values[:, ::-1][:, :half]]), np.arange(1.0, half + 1)
    return np.array([-values, values[:, ::-1]]), np.array([counts, counts[:, ::-1]]).cumsum(axis=2)


def past_a_gap(depth: Array, ranks: Array, n: Array, least: Array | float) -> tuple[Array, Array]:
    """Return how many rows lie past a gap that no tail would leave, and the depth before it.

    ``depth`` falls along the last axis, ``ranks`` counts the rows so far, and a gap must end
    beyond ``least``.
    """
    outer, ranks = depth[..., :-1], ranks[..., :-1]
    ratio = outer / np.maximum(depth[..., 1:], policy.TAIL_BEGINS)
    gaps = (ratio >= policy.GAP_RATIO) & (outer > least) & (2 * ranks < n)
    if not np.count_nonzero(gaps):
        return 0 * n + np.zeros_like(depth[..., :1]), depth[..., :1]
    # Junk further out is no evidence against the rows before it.
    rows = passed = np.maximum.accumulate(gaps * ranks, axis=-1)
    rows[..., 1:] = passed[..., 1:] - passed[..., :-1]
    gaps &= np.maximum(rows, 1.0) * np.log(ratio) >= policy.GAP_EVIDENCE
    count = np.maximum.reduce(gaps * ranks, axis=-1, keepdims=True)
    inner = np.minimum.reduce(depth[..., 1:], axis=-1, where=gaps, initial=np.inf, keepdims=True)
    return count, np.minimum(inner, depth[..., :1])


def _contest(scores: Scores, verdict: Verdict, long_tail: bool) -> Verdict:
    values = scores.values
    low, high = verdict.far[:, :, None]
    counts = scores.weights * ((values >= low) & (values <= high))
    chances, real = weigh_rivals(scores, counts, long_tail=long_tail)
    # Each side, from the centre outward. No row is more real than one nearer the bulk.
    outward = np.array([real[:, _CENTRE::-1], real[:, _CENTRE:]])
    outward[:, :, NODES[_CENTRE:] < policy.TAIL_BEGINS] = 1.0
    outward = np.minimum.accumulate(outward, axis=2)
    cuts, sure = _SIGNS * np.minimum(_where_falls_to(_CHANCES, outward), np.abs(verdict.far))
    sure = _SIGNS * np.maximum(np.abs(sure), np.minimum(np.abs(cuts), policy.MASKING_SCORE))
    real = np.concatenate((outward[0, :, :0:-1], outward[1]), axis=1)
    place, sample = position(values), np.arange(len(values))[:, None]
    node = place.astype(np.intp)
    before, after = real[sample, node], real[sample, node + 1]
    real = before + (place - node) * (after - before)
    kept = (values >= cuts[0, :, None]) & (values <= cuts[1, :, None]) & (counts > 0)
    least = real.min(axis=1, where=kept, initial=1.0)
    contamination = 1 - np.vecdot(counts, real) / scores.n
    named = chances[:, Rival.LONG_TAIL :].sum(axis=1) > policy.LONG_TAIL_NAMED
    status = named * np.int8(Status.LONG_TAIL)
    return verdict._replace(
        cuts=cuts, sure=sure, least_real=least, contamination=contamination, status=status
    )


def _where_falls_to(chances: Array, outward: Array) -> Array:
    """Return the score at which falling chances reach each of these; infinite if they never do."""
    last = np.add.reduce(outward >= chances[..., None], axis=3) - 1
    beyond = np.minimum(last + 1, _CENTRE)
    firsts = np.arange(0, outward.size, outward.shape[2]).reshape(outward.shape[:2])
    before, after = outward.take(firsts + last), outward.take(firsts + beyond)
    inner, outer = NODES[_CENTRE + last], NODES[_CENTRE + beyond]
    crossing = inner + (outer - inner) * (before - chances) / (before - after)
    return np.where(last < _CENTRE, crossing, np.inf)


def _has_second_population(scores: Scores, verdict: Verdict) -> Array:
    """Return where many rows on one side are set aside, and begin within reach of the bulk."""
    found = np.zeros(len(scores.n), dtype=bool)
    sides = _SIGNS[:, :, None] * scores.values, np.abs(verdict.cuts), np.abs(verdict.far)
    for depth, cut, gap in zip(*sides, strict=True):
        aside = Batch.of(depth.clip(max=1e9), scores.weights * (depth > cut[:, None]))
        first, low, high = aside.quantiles_at(np.array([0.1, 0.25, 0.75])).T
        many = aside.n >= np.maximum(policy.POPULATION_SHARE * scores.n, policy.POPULATION_ROWS)
        # One repeated value is a code.
        found |= many & (first < np.maximum(policy.POPULATION_REACH, gap)) & (high > low)
    return found
