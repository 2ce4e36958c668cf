"""From the blocks of a regression to its model: coordinates, subsample and starts."""

import functools
from dataclasses import replace

import numpy as np

from steadyfit import policy
from steadyfit.data.block import Block, RowCounts
from steadyfit.data.frame import Frame, quantile
from steadyfit.data.source import Source
from steadyfit.data.subsample import Subsampler
from steadyfit.methods import MLq
from steadyfit.models.linear import starts, usable
from steadyfit.models.linear.basis import Basis, Columns, find_basis
from steadyfit.models.linear.leverage import Reach
from steadyfit.models.linear.model import LinearModel
from steadyfit.models.linear.objective import Glm
from steadyfit.models.linear.response import Response
from steadyfit.models.linear.rowwise import Weighting
from steadyfit.numerics import Array


def bind(
    source: Source[Block], columns: list[Columns], response: Response, method: MLq
) -> LinearModel:
    """``columns`` has those of η, and then those of each other parameter; an intercept if none."""
    rows, durations = RowCounts.of(source), source.durations
    usable.check_rows(source, rows, response, robust=method.resists)
    sampler = Subsampler(source, rows)
    some = sampler.draw(source)
    usable.check_response(source, response, some)
    bases = [find_basis(source, some, own, method.resists) for own in columns if own.names]
    reach = Reach.of(some)
    source = source.mapped(functools.partial(_whitened, bases, reach, sampler.rate < 1))
    # Every rare level of a factor must be among the rows that are searched.
    some = sampler.draw(source, functools.partial(_need, rows.mass))
    model, found = LinearModel(source, method, rows, some), iter(bases)
    model.durations = durations
    model.columns, model.bases, model.whitened_rows = columns, bases, rows.mass
    widths = [next(found).matrix.shape[1] if own.names else 0 for own in columns]
    # Another parameter's intercept is its own entry of theta.
    widths[1:] = [max(width - 1, 0) for width in widths[1:]]
    model.glm = Glm(Weighting(response), tuple(widths), np.zeros(widths[0]))
    _give_starts(model)
    return model


def whiten(bases: list[Basis], x: Array) -> Array:
    """Return the whitened columns of all the predictors, less the other parameters' intercepts."""
    first, *others = (basis.whitened(x) for basis in bases)
    return np.vstack([first, *(own[1:] for own in others)]) if others else first


def _whitened(bases: list[Basis], reach: Reach, reuse: bool, block: Block) -> Block:
    marks, z = reach.marks(block.x), whiten(bases, block.x)
    if reuse and block.size:
        # The columns belong to this block alone, and a large table should not be held twice.
        block.x[: len(z)] = z
        z = block.x[: len(z)]
    return block._replace(x=z, marks=marks)


def _need(n: float, block: Block) -> Array:
    leverage = np.einsum("ij,ij->j", block.x, block.x) * block.marks[0] / n
    return policy.SUBSAMPLE_ROWS_PER_COLUMN * leverage


def _give_starts(model: LinearModel) -> None:
    """Anchor the model at a first fit, and give it rival starts; or the one, if that is exact."""
    glm, some, response = model.glm, model.subsample, model.glm.response
    z, mass, t = some.x[: glm.width], some.mass, response.linearised(some.y, some.trials)
    middle = quantile(t[None], mass, 0.5)[0]
    if response.shifts and response.link == "log":
        # An exponential's zeros stand far below all else on the log scale.
        t = np.maximum(t, middle - 20)
    t, robust = t - some.offset, model.method.resists and model.method.start == "robust"
    if robust:
        columns = np.linalg.pinv(model.bases[0].matrix.T) @ z
        frame = Frame.of(columns, mass)
        columns = frame.standardised(columns)[model.bases[0].frame.varied]
        fits = starts.resistant_fits(z, t, columns, mass, some.marks[0], trim=response.shifts)
    else:
        fits = starts.least_squares(z, t, mass)
    order = np.argsort(fits.spread, kind="stable")
    delta, spread = fits.delta[order], fits.spread[order]
    dust = _rounding_error(model.bases[0], delta[0], t, mass)
    off = np.abs(fits.residuals[order[0]]) > dust
    if response.shifts and response.others:
        model.exact = _is_exact(some, off, len(z), robust)
    if model.exact:
        delta, spread = delta[:1], np.array([dust])
    elif off.any():
        # Where many rows are tied, the others show the spread.
        others = np.abs(fits.residuals[order[0], off])
        spread = np.maximum(
            spread, quantile(others[None], mass[off], 0.25)[0] * (~off @ mass > len(z))
        )
    phi = response.phi_for(np.maximum(spread, dust), np.full(len(spread), middle))
    model.glm = replace(glm, anchor=delta[0])
    model.rivals = model.glm.from_phi((delta - delta[0]).T, phi)


def _rounding_error(basis: Basis, delta: Array, t: Array, mass: Array) -> float:
    """Return the size below which a residual is only the rounding of the inputs."""
    middle = quantile(t[None], mass, 0.5)[0]
    spread = quantile(np.abs(t - middle)[None], mass, 0.5)[0]
    offsets = np.abs(basis.frame.centre / basis.frame.spread) @ np.abs(basis.matrix @ delta)
    return float(max(1e-9 * spread, 2e-15 * (abs(middle) + offsets), 1e-300))


def _is_exact(some: Block, off: Array, width: int, robust: bool) -> bool:
    """Return whether so many rows lie on one surface that the others must be junk."""
    mass = some.mass
    n, n_off = float(mass.sum()), float(mass @ off)
    if not n_off or not robust or 2 * (n - n_off) < n + width + 1:
        return not n_off
    # A surface can match a response with few values by chance, and a flat one any tied response.
    on, rest = (len(np.unique(some.observed[rows])) for rows in (~off, off))
    if on > width + policy.EXACT_VALUES:
        return True
    return bool(
        n_off <= min((1 - policy.ONE_VALUE) * n, policy.MOST_SPIKES) and 2 * rest > min(n_off, 3)
    )


def plain_fit(model: LinearModel) -> dict[str, float]:
    """Return the maximum-likelihood coefficients from all the usable rows."""
    plain = model.with_junk(MLq(1))
    _give_starts(plain)
    return plain.entries(plain.finish(None, None))
