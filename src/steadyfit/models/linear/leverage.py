"""Rows that stand apart in a predictor. They are real unless they disagree with the rest."""

from typing import NamedTuple

import numpy as np

from steadyfit import policy
from steadyfit.data.block import Block, Kind
from steadyfit.data.frame import Frame
from steadyfit.inference.contamination import judge
from steadyfit.inference.scores import Scores
from steadyfit.models.linear.basis import shrinkage
from steadyfit.numerics import Array

# Enough of a say to settle a level that has no other rows.
_NEXT_TO_NONE = 1e-4


class Reach(NamedTuple):
    """How far the bulk of each column extends."""

    columns: Array
    frame: Frame
    cuts: Array

    @classmethod
    def of(cls, some: Block, frame: Frame) -> "Reach":
        """Judge each column by the rule for junk, so that a long tail is within reach."""
        columns = np.flatnonzero(frame.varied)
        frame = frame.take(columns)
        if not columns.size:
            return cls(columns, frame, np.zeros((2, 0)))
        z = frame.standardised(some.x[columns])
        scores = Scores.of(z, None, np.broadcast_to(some.counts, z.shape))
        verdict = judge(scores, scores.n - 1)
        # Rows beyond those seen here are apart only if a gap comes before them.
        ends = policy.GAP_RATIO * np.array([z.min(axis=1), z.max(axis=1)])
        cuts = np.where(np.abs(ends) > np.abs(verdict.far), ends, verdict.far)
        # Where one value fills half of a column, the others are all tail, and only a gap tells.
        tied = 2 * ((z == 0) @ some.counts) > scores.n
        near = np.where(tied, verdict.far, verdict.cuts)
        for own, most in ((verdict.far, 1.0), (near, policy.FEW_APART)):
            out = np.array([z < own[0, :, None], z > own[1, :, None]]) @ some.counts
            cuts = np.where((out > 0) & (out < most * scores.n), own, cuts)
        return cls(columns, frame, cuts)

    def marks(self, x: Array) -> Array:
        """Return each row's say in a pilot, and how far toward it the bulk reaches."""
        z = self.frame.standardised(x[self.columns])
        beyond = np.maximum(z / self.cuts[0, :, None], z / self.cuts[1, :, None])
        reached, say = 1 / beyond.max(axis=0, initial=1.0), shrinkage(z) ** 4
        return np.array([np.where(reached < 1, _NEXT_TO_NONE * say, say), reached])


def calmed(block: Block, *, pilot: bool = False) -> Block:
    """Return the block with next to no say for rows that stand apart: the others judge them.

    In a ``pilot``, far rows in a long tail lose some say too, since each could tilt it alone.
    """
    say = block.marks[0] if pilot else np.where(is_apart(block), block.marks[0], 1.0)
    # No weight is small enough for a row whose mean overflows, so such rows are drawn in too.
    x = block.x * block.marks[1] if is_apart(block).any() else block.x
    return block._replace(x=x, weights=block.weights * say)


def heard(low: float, high: float, block: Block) -> Block:
    """Return the block with its far rows kept, if not apart and with a response in this range."""
    far = (block.marks[0] < policy.UNHEARD_SAY) & ~is_apart(block)
    again = far & (block.kind == int(Kind.JUNK)) & (block.y >= low) & (block.y <= high)
    return block._replace(kind=block.kind * ~again)


def is_apart(block: Block) -> Array:
    return block.marks[1] < 1
