"""Rows that stand apart in a predictor. They are real unless they disagree with the rest."""

from typing import NamedTuple

import numpy as np

from steadyfit import policy
from steadyfit.data.block import Block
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
    def of(cls, some: Block) -> "Reach":
        """Judge each column by the rule for junk, so that a long tail is within reach."""
        frame = Frame.of(some.x, some.counts)
        columns = np.flatnonzero(frame.varied)
        frame = Frame(*(part[columns] for part in frame))
        if not columns.size:
            return cls(columns, frame, np.zeros((2, 0)))
        z = frame.standardised(some.x[columns])
        scores = Scores.of(z, None, np.broadcast_to(some.counts, z.shape))
        verdict = judge(scores, scores.n - 1)
        out = np.array([z < verdict.cuts[0, :, None], z > verdict.cuts[1, :, None]]) @ some.counts
        # Rows beyond those seen here are apart only if a gap comes before them.
        ends = policy.GAP_RATIO * np.array([z.min(axis=1), z.max(axis=1)])
        apart = (out > 0) & (out < policy.MOST_REMOTE * scores.n)
        wide = np.where(np.abs(ends) > np.abs(verdict.cuts), ends, verdict.cuts)
        return cls(columns, frame, np.where(apart, verdict.cuts, wide))

    def marks(self, x: Array) -> Array:
        """Return each row's say in the pilot, and whether it stands apart."""
        z = self.frame.standardised(x[self.columns])
        apart = ((z < self.cuts[0, :, None]) | (z > self.cuts[1, :, None])).any(axis=0)
        say = shrinkage(z) ** 2
        return np.array([np.where(apart, _NEXT_TO_NONE * say * say, say), apart])


def calmed(block: Block) -> Block:
    """Return the block with little say for far rows, which could each tilt a fit alone."""
    return block._replace(weights=block.weights * block.marks[0])


def is_apart(block: Block) -> Array:
    return block.marks[1] > 0
