"""From the blocks of a regression to its model: coordinates, subsample and starts."""

import functools

import numpy as np

from steadyfit import policy
from steadyfit.data.block import Block, RowCounts
from steadyfit.data.frame import Frame
from steadyfit.data.source import Source
from steadyfit.data.subsample import Subsampler
from steadyfit.methods import MLq
from steadyfit.models.linear import usable
from steadyfit.models.linear.basis import Basis, Columns, find_basis
from steadyfit.models.linear.canonical import log_peak
from steadyfit.models.linear.glm import Glm
from steadyfit.models.linear.guesses import give_starts
from steadyfit.models.linear.leverage import Reach
from steadyfit.models.linear.links import Relink
from steadyfit.models.linear.model import LinearModel
from steadyfit.models.linear.response import Response
from steadyfit.models.linear.rowwise import Weighting
from steadyfit.numerics import Array


def bind(
    source: Source[Block],
    columns: list[Columns],
    response: Response,
    method: MLq,
    relink: Relink | None = None,
) -> LinearModel:
    """``columns`` has those of η, and then those of each other parameter; an intercept if none."""
    rows, durations = RowCounts.of(source), source.durations
    usable.check_rows(source, rows, response, robust=method.resists)
    sampler = Subsampler(source, rows)
    some = sampler.draw(source)
    censoring = usable.Censoring.of(source) if len(some.limits) else None
    if censoring is not None:
        usable.check_censoring(censoring, response)
    usable.check_response(source, response, some)
    frame = Frame.of(some.x, some.counts)
    bases = [find_basis(source, some, frame, own, method.resists) for own in columns if own.names]
    reach = Reach.of(some, frame)
    source = source.mapped(functools.partial(_whitened, response, bases, reach, sampler.rate < 1))
    # Every rare level of a factor must be among the rows that are searched.
    some = sampler.draw(source, functools.partial(_need, rows.mass))
    model, found = LinearModel(source, method, rows, some), iter(bases)
    model.durations, model.censoring = durations, censoring
    model.columns, model.bases, model.whitened_rows = columns, bases, rows.mass
    widths = [next(found).matrix.shape[1] if own.names else 0 for own in columns]
    # Another parameter's intercept is its own entry of theta.
    widths[1:] = [max(width - 1, 0) for width in widths[1:]]
    model.glm = Glm(
        Weighting(response), tuple(widths), np.zeros(widths[0]), relink, censoring is not None
    )
    give_starts(model)
    return model


def whiten(bases: list[Basis], x: Array) -> Array:
    """Return the whitened columns of all the predictors, less the other parameters' intercepts."""
    first, *others = (basis.whitened(x) for basis in bases)
    return np.vstack([first, *(own[1:] for own in others)]) if others else first


def _whitened(
    response: Response, bases: list[Basis], reach: Reach, reuse: bool, block: Block
) -> Block:
    marks, z = reach.marks(block.x), whiten(bases, block.x)
    if response.canonical:
        marks = np.concatenate((marks, [log_peak(response, block.y, block.trials)]))
    if reuse and block.size:
        # The columns belong to this block alone, and a large table should not be held twice.
        block.x[: len(z)] = z
        z = block.x[: len(z)]
    return block._replace(x=z, marks=marks)


def _need(n: float, block: Block) -> Array:
    leverage = np.einsum("ij,ij->j", block.x, block.x) * block.marks[0] / n
    return policy.SUBSAMPLE_ROWS_PER_COLUMN * leverage


def plain_fit(model: LinearModel) -> dict[str, float]:
    """Return the maximum-likelihood coefficients from all the usable rows."""
    plain = model.with_junk(MLq(1))
    give_starts(plain)
    return plain.entries(plain.finish(None, None))
