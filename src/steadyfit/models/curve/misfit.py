"""Telling a curve of the wrong shape from junk, by residuals in the order of x."""

import numpy as np

from steadyfit import policy
from steadyfit.models.curve.noise import typical_size
from steadyfit.numerics import Array


def serial_score(residuals: Array) -> float:
    """Return the normal score of the likeness of neighbouring residuals."""
    if len(residuals) < 3:
        return 0.0
    reach = 2 * typical_size(np.abs(residuals), 0)
    tamed = np.minimum(np.maximum(residuals, -reach), reach)
    return float(np.sqrt(len(tamed)) * (tamed[1:] @ tamed[:-1]) / (tamed @ tamed or 1.0))


def longest_gap(kept: Array) -> int:
    """Return the most rows in turn that are not kept."""
    return max(map(len, kept.tobytes().split(b"\1")))


def _agreeing(x: Array, scores: Array) -> Array:
    """Return the replicates that all miss the curve on one side, with no wide gap before them."""
    if (is_new := (x[:, 1:] != x[:, :-1]).any(axis=0)).all():
        return np.zeros(len(scores), dtype=bool)
    firsts = np.flatnonzero(np.append(True, is_new))
    sizes = np.diff(firsts, append=len(scores))
    least = np.maximum(np.minimum.reduceat(scores, firsts), -np.maximum.reduceat(scores, firsts))
    agree = (sizes >= policy.AGREEING_REPLICATES) & (least > policy.TAIL_BEGINS)
    agree &= least < policy.GAP_RATIO * policy.NEAR_A_CURVE
    return np.abs(scores) < np.repeat(agree * policy.GAP_RATIO * least, sizes)


def along_a_misfit(x: Array, scores: Array) -> Array | None:
    """Return the rows that are real if the curve has the wrong shape; None if nothing says so.

    Junk jumps away from its neighbours, while a misfit leaves the curve by small steps.
    """
    near = np.abs(scores) <= policy.NEAR_A_CURVE
    bulk = scores[near]
    drifts = serial_score(bulk) > policy.MISFIT_CORRELATION * np.sqrt(len(bulk))
    if not drifts and len(scores) - len(bulk) < policy.AGREEING_REPLICATES:
        return None
    real, least = near | _agreeing(x, scores), 1 if drifts else policy.MISFIT_RUN
    # Short runs count only where the bulk drifts, and must then rise more gently.
    growth = (policy.GAP_RATIO - 1) / (1 + drifts)
    some = slice(len(near) if longest_gap(near) >= least else 0)
    rows = list(
        zip(range(len(near))[some], scores[some].tolist(), near[some].tolist(), strict=True)
    )
    for way in (1, -1):
        run: list[int] = []
        last, stride = 0.0, 1
        for row, score, is_near in rows[::way]:
            if is_near:
                last, run, stride = score, [], 1
            elif abs(score - last) <= stride * (policy.NEAR_A_CURVE + growth * abs(last)):
                last, stride = score, 1
                run.append(row)
                if len(run) >= least:
                    real[run[-least:]] = True
            elif run or drifts:
                stride = 2  # over a row of junk
    return np.flatnonzero(real) if drifts or (real > near).any() else None
