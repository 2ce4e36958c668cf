"""From linear fits to the rival starts of a regression, for any link and any censoring."""

from dataclasses import replace

import numpy as np

from steadyfit import policy
from steadyfit.data.block import Block
from steadyfit.data.censoring import middle
from steadyfit.data.frame import Frame, Quantiles, quantile
from steadyfit.data.source import InMemory
from steadyfit.errors import DataError
from steadyfit.estimation.solver import maximise
from steadyfit.models.linear import starts
from steadyfit.models.linear.basis import Basis
from steadyfit.models.linear.glm import Glm
from steadyfit.models.linear.leverage import calmed, is_apart
from steadyfit.models.linear.model import LinearModel
from steadyfit.models.linear.objective import GlmObjective
from steadyfit.models.linear.products import WIDE
from steadyfit.models.linear.response import Response
from steadyfit.numerics import Array
from steadyfit.numerics.special import NORMAL_QUARTILE

# As shares: the least spread of a start, and the say of a row that should have next to none.
_NARROWEST, _SLIGHT = 0.05, 1e-6
_RETREATS = 40
_NEAR, _STEPS = 0.05, 40


def give_starts(model: LinearModel) -> None:
    """Anchor the model at a first fit, and give it rival starts; or the one, if that is exact."""
    glm, some, response = model.glm, model.subsample, model.glm.response
    if response.inflated:
        some = _without_zeros(some, response)
    z, mass, t = some.x[: glm.width], some.mass, response.linearised(some.y, some.trials)
    median = quantile(t, mass, 0.5)
    if response.shifts and response.link == "log":
        # An exponential's zeros stand far below all else on the log scale.
        t = np.maximum(t, median - 20)
    own, robust = t, model.method.resists and model.method.start == "robust"
    if glm.relink:
        t, glm = _on_chosen_link(glm, t, mass)
    t = t - some.offset
    frame = Frame.of(t[None], mass)
    if robust:
        # A slope for each of many levels is 0 in most rows, and shows no distance.
        measured = model.bases[0].frame.varied & (model.columns[0].term_widths < WIDE)
        columns, say = model.bases[0].unwhitened(z, measured), some.marks[0]
        if not model.bases[0].constant.any():
            columns -= quantile(columns, mass, 0.5)[:, None]
        fits = starts.resistant_fits(z, t, frame, columns, mass, say, trim=response.continuous)
    else:
        fits = starts.least_squares(z, t, mass)
    if glm.relink:
        fits = _on_own_link(glm, fits, some, t, own)
    if glm.censored:
        _give_censored_starts(model, glm, fits, t)
        return
    order = np.argsort(fits.spread, kind="stable")
    delta, spread = fits.delta[order], fits.spread[order]
    frame = Frame.of(own[None], mass) if glm.relink else frame
    dust = _rounding_error(model.bases[0], delta[0] * (not glm.relink), frame)
    off = np.abs(fits.residuals[order[0]]) > dust
    if response.shifts and response.others and not (glm.relink or response.inflated):
        model.exact = _is_exact(some, off, len(z), robust)
    if model.exact:
        delta, spread = delta[:1], np.array([dust])
    elif off.any():
        # Where many rows are tied, the others show the spread.
        others = np.abs(fits.residuals[order[0], off])
        spread = np.maximum(spread, quantile(others, mass[off], 0.25) * (~off @ mass > len(z)))
    phi = response.phi_for(np.maximum(spread, dust), np.full(len(spread), median))
    model.glm = replace(glm, anchor=delta[0])
    model.rivals = model.glm.from_phi((delta - delta[0]).T, phi)


def _without_zeros(some: Block, response: Response) -> Block:
    """Return the rows with next to no say for the zeros, which do not show where the others lie."""
    zeros = response.extra_zeros(some.y)
    y = np.where(zeros, np.median(some.y[~zeros]), some.y)
    return some._replace(y=y, weights=some.weights * np.where(zeros, _SLIGHT, 1.0))


def _give_censored_starts(model: LinearModel, glm: Glm, fits: starts.LinearFits, t: Array) -> None:
    """Limits that stand for values make a start too flat and too narrow, so add wide rivals."""
    some, response = model.subsample, glm.response
    wide = (
        max(np.sqrt(np.cov(some.y, aweights=some.mass, ddof=0)), 1e-6 * np.abs(some.y).max()) or 1.0
    )
    delta, spread = fits.delta, np.maximum(fits.spread, _NARROWEST * wide)
    closed = some.mass * np.isfinite(some.limits[:2]).all(axis=0)
    if len(delta) > 1 and closed.sum() > policy.FEW_ROWS_PER_COLUMN * glm.size and not glm.relink:
        # The failures alone show the slopes when most limits are one end of the test.
        z, mass = some.x[: glm.width], closed + _SLIGHT * some.mass
        frame = Frame.of(t[None], mass)
        events = starts.resistant_fits(z, t, frame, z[:0], mass, some.marks[0], trim=False)
        delta = np.vstack((delta[[0, 2]], events.delta[:1], delta[-1:]))
        spread = np.r_[spread[[0, 2]], max(events.spread[0], _NARROWEST * wide), wide]
    else:
        spread[-1] = wide
    median = quantile(some.y, some.mass, 0.5)
    model.glm = replace(glm, anchor=delta[0])
    phi = response.phi_for(spread, np.full(len(spread), median))
    model.rivals = model.glm.from_phi((delta - delta[0]).T, phi)
    if len(delta) > 1 and 2 * closed.sum() < some.mass.sum() and closed.any():
        # Most rows stand at their limits, and the first fit has followed those.
        rows = InMemory([calmed(_capped(some, closed), pilot=True)])
        objective = GlmObjective(model.glm, rows, np.zeros(1))
        fit = maximise(objective, model.rivals[:, -1:], tolerance=_NEAR, max_steps=_STEPS)
        if fit.converged[0]:
            model.rivals[:, :1], model.capped = fit.theta, True


def _capped(some: Block, closed: Array) -> Block:
    """Censor the outer rows too. The plain fit stays consistent, and junk can move it little."""
    (low, high, entry), share = some.limits, policy.CAPPED_SHARE
    first, last = Quantiles(some.mass, some.size)(some.y, share, 1 - share)
    early, usual, late = Quantiles(closed, some.size)(some.y, share, 0.5, 1 - share)
    floor, cap = (
        (early, max(last, usual)) if some.open_side @ some.mass > 0 else (min(first, usual), late)
    )
    y = np.maximum(some.y.clip(floor, cap), entry)
    low, high = (
        np.where((high <= floor), entry, np.where(low >= cap, y, low)),
        np.where((low >= cap), np.inf, np.where(high <= floor, y, high)),
    )
    return some._replace(y=middle(low, high), limits=np.array([low, high, entry]))


def _on_chosen_link(glm: Glm, own: Array, mass: Array) -> tuple[Array, Glm]:
    """Return linearised responses under the chosen link, and the space in a unit that suits it."""
    assert glm.relink is not None
    if glm.relink.own == "identity":
        # A mean under such a link has one sign, whatever the sign of a response.
        sign = -1.0 if glm.link == "inverse" and mass @ np.sign(own) < 0 else 1.0
        if not (sign * own > 0).any():
            raise DataError(f"The {glm.link} link needs a positive mean, but no response is so.")
        own = sign * np.maximum(sign * own, _NARROWEST * np.median(np.abs(own[sign * own > 0])))
    t = glm.relink.from_own(own)
    slope = quantile(np.abs(glm.relink.to_own(t)[1]), mass, 0.5)
    return t, replace(glm, relink=replace(glm.relink, unit=1 / slope))


def _on_own_link(
    glm: Glm, fits: starts.LinearFits, some: Block, t: Array, own: Array
) -> starts.LinearFits:
    """Return fits that give the rows possible means, with residuals under the family's link."""
    z, mass, delta = some.x[: glm.width], some.mass, fits.delta.copy()
    level = starts.least_squares(z, np.full(len(t), quantile(t, mass, 0.5)), mass).delta
    for _ in range(_RETREATS):
        eta, slope = glm.to_own(delta @ z + some.offset)
        usual = np.sign(glm.to_own(level @ z + some.offset)[0]) if glm.link == "inverse" else 0.0
        wrong = (slope == 0) | (np.sign(eta) * usual * (glm.response.link == "identity") < 0)
        if not (far := (wrong & ~is_apart(some)).any(axis=1)).any():
            break
        delta[far] = level + 0.8 * (delta[far] - level)
    if ((slope == 0) @ mass).min() > policy.LEAST_INLIERS * mass.sum():
        raise DataError(
            f"Under the {glm.link} link, these columns give many rows a mean that the family does "
            f"not allow. Keep the intercept, or use the {glm.response.link} link."
        )
    return starts.LinearFits(
        delta, own - eta, quantile(np.abs(own - eta), mass, 0.5) / NORMAL_QUARTILE
    )


def _rounding_error(basis: Basis, delta: Array, response: Frame) -> float:
    """Return the size below which a residual is only the rounding of the inputs."""
    (centre,), (spread,), _ = response
    offsets = np.abs(basis.frame.centre / basis.frame.spread) @ np.abs(basis.matrix @ delta)
    return float(max(1e-9 * spread, 2e-15 * (abs(centre) + offsets), 1e-300))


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
