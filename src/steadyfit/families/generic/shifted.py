"""A half-line family of our own, moved to begin at a fitted threshold."""

import functools
from typing import Any

import numpy as np

from steadyfit import policy
from steadyfit.families.base import Family
from steadyfit.families.bulk import PROBABILITIES, shortest_half
from steadyfit.families.generic.ends import Ends
from steadyfit.families.generic.law import Law
from steadyfit.families.generic.numeric import NumericFamily
from steadyfit.families.generic.placement import Placement
from steadyfit.families.support import UNBOUNDED
from steadyfit.numerics import Array
from steadyfit.numerics.special import HALF_LOG_2PI, scipy_special
from steadyfit.numerics.threads import slices
from steadyfit.voice import option

_QUARTILES = np.array([0.25, 0.5, 0.75])
# A trapezoid rule over normal scores.
_SCORES, _STEP = np.linspace(-7.0, 6.2, 34, retstep=True)
_WEIGHTS = _STEP * np.exp(-0.5 * _SCORES**2 - HALF_LOG_2PI)
# Starts take the bulk to begin at each of these quantiles, and the threshold to lie each of these
# spreads below that.
_LOWEST = np.array([0, 1, 4, 10, 16])
_DEPTHS = np.array([0.01, 0.1, 0.5, 1.5, 4, 12])
_SAMPLES_AT_ONCE = 16


@functools.lru_cache(maxsize=64)
@np.errstate(all="ignore")
def shifted(family: Family) -> Family:
    """Return the family with one more parameter, ``threshold``."""
    if family.support.scale != "log x" or "threshold" in family.parameters:
        raise ValueError(
            f"{option('shift', True)} fits the threshold of a family that begins at 0, and the "
            f"{family.name} family takes {family.support.description}. Leave it out."
        )
    family = family.given({})
    placement = Placement(
        "half-line",
        "threshold",
        "",
        shaped_ends=(family.threshold_parameter is not None, False),
        closed=bool(np.isfinite(family.support.to_working(np.zeros(1)))[0]),
        sizes=_sizes(family),
    )
    parameters = {**family.parameters, "threshold": UNBOUNDED}
    name, law = f"shifted {family.name}", _FamilyLaw(family)
    return _Shifted(name, law, parameters, placement, held={"": 1.0}, start={})


def _sizes(family: Family) -> tuple[str, ...]:
    """Return the parameters that stretch the family and leave its form as it is."""
    size = len(family.parameters)
    theta = 0.3 + np.c_[np.zeros(size), 0.5 * np.eye(size)]
    low, high = family.ppf(np.array([[0.25], [0.75]]), theta)
    same = np.abs((high - low)[1:] - (high - low)[0]) < 1e-6
    return tuple(key for key, stretches in zip(family.parameters, same, strict=True) if stretches)


class _FamilyLaw(Law):
    """Its shapes are the family's ``theta``, except in ``frozen``."""

    def __init__(self, family: Family) -> None:
        self.family, self.kinked = family, not family.smooth
        name = family.threshold_parameter
        self._edge = list(family.parameters).index(name) if name else None

    def formula(self, z: Array, shapes: Array) -> Array:
        y = np.log(z)
        return self.family.log_density(y, shapes) - y

    def log_density(self, z: Array, shapes: Array, ends: Any = None) -> Array:
        if self._edge is not None or self.family.bounds:
            return super().log_density(z, shapes, ends)
        return np.fmax(self.formula(z, shapes), -np.inf)

    def ends(self, shapes: Array) -> tuple[Array, Array]:
        blank, names = 0 * shapes.sum(axis=0), list(self.family.parameters)
        for bound in self.family.bounds:
            # The family's formulas do not hold beyond its bounds.
            blank = np.where(bound.reached(shapes[names.index(bound.parameter)]), np.nan, blank)
        return blank if self._edge is None else blank + np.exp(shapes[self._edge]), blank + np.inf

    def frozen(self, stats: Any, shapes: Array, loc: float, scale: float) -> Any:
        params = dict(zip(self.family.parameters, shapes.tolist(), strict=True))
        plain = self.family.frozen(stats, **params)
        shape_count = plain.dist.numargs
        places = dict(zip(("loc", "scale"), plain.args[shape_count:], strict=False))
        return plain.dist(*plain.args[:shape_count], **{**places, **plain.kwds, "loc": loc})


class _Shifted(NumericFamily):
    """The family's own tails and quantiles spare a search the table that each shape would need."""

    law: _FamilyLaw

    def _settle(self, known: dict[str, float]) -> None:
        super()._settle(known)
        self._moves = "threshold" not in known
        if self.law.family.ridge is not None and len(self.free) == len(self.parameters):
            self.chart = _Threshold(self)

    def split(self, theta: Array) -> tuple[Array, Array, Array]:
        return theta[:-1], theta[-1], np.ones(theta.shape[1:])

    def point(self, theta: Array) -> Array:
        point = np.zeros((len(theta) + 2, *theta.shape[1:]))
        point[:-2], point[-2] = theta, 1.0
        return point

    def log_at(self, y: Array, point: Array) -> Array:
        if self._moves:
            return self.law.log_density(y - point[-3], point[:-3])
        return self.law.family.log_density(y, point[:-3])

    def _from_logs(self, logs: Array, theta: Array) -> Array:
        return theta[-1] + np.exp(logs) if self._moves else logs

    @np.errstate(all="ignore")
    def cdf_and_sf(self, y: Array, theta: Array) -> tuple[Array, Array]:
        logs, family = np.log(np.maximum(y - theta[-1], 0.0)) if self._moves else y, self.law.family
        lower, upper = family.cdf(logs, theta[:-1]), family.sf(logs, theta[:-1])
        return np.where(np.isinf(logs), logs > 0, lower), np.where(np.isinf(logs), logs < 0, upper)

    @np.errstate(all="ignore")
    def _quantile(self, p: Array, theta: Array, upper: bool) -> Array:
        family = self.law.family
        logs = (family.isf if upper else family.ppf)(np.asarray(p), theta[:-1])
        return self._from_logs(logs, theta)

    def quartiles(self, theta: Array) -> Array:
        p = _QUARTILES.reshape(3, *[1] * (theta.ndim - 1))
        return self._from_logs(self.law.family.ppf(p, theta[:-1]), theta)

    def nodes(self, theta: Array, gamma: Array) -> tuple[Array, Array]:
        at = theta[:, :, None]
        values = self._from_logs(self.law.family.ppf(scipy_special().ndtr(_SCORES), at[:-1]), at)
        if self._moves:
            # A node that is rounded onto the threshold would drop out.
            values = np.maximum(values, np.nextafter(at[-1], np.inf))
        return values, np.broadcast_to(_WEIGHTS, values.shape)

    def nodes_within(self, theta: Array, window: Array) -> None:
        return None

    def standard_ends(self, theta: Array) -> tuple[Array, Array, Array, Array, Array]:
        first, third = np.exp(self.law.family.ppf(_QUARTILES[::2, None], theta[:-1]))
        return theta[:-1], *self.law.ends(theta[:-1]), third - first, np.zeros(1)

    @np.errstate(all="ignore")
    def starts(self, quantiles: Array) -> list[Array]:
        if self.chart is None or not self.chart.follows_ridge:
            return super().starts(quantiles)
        parts = slices(len(quantiles), _SAMPLES_AT_ONCE)
        return list(np.concatenate([self._rivals(quantiles[part]) for part in parts], axis=2))

    def _rivals(self, quantiles: Array) -> Array:
        """Return the best start that holds all rows, that holds fewer, and that has a sharp end.

        Where the first is the best of all, it stands for the others.
        """
        tried, gamma = self._tried(quantiles), policy.CONTEST_GAMMA
        flat, middles = tried.reshape(len(tried), -1), (quantiles[:, 1:] + quantiles[:, :-1]) / 2
        values, weights = self.nodes(flat, flat[0])
        points = np.hstack((middles.repeat(tried.shape[2], axis=0), values))
        log_norm = self.log_norm(flat)
        kernel = self.log_at(points, self.point(flat[:, :, None])) - log_norm[:, None]
        powers, count = np.exp(gamma * np.minimum(kernel, self.layout.ceiling)), len(_SCORES)
        mass, seen = np.vecdot(powers[:, -count:], weights), powers[:, :-count].sum(axis=1)
        value = np.log(seen) / gamma + (log_norm - np.log(mass)) / (1 + gamma)
        value = np.fmax(value, -np.inf).reshape(len(quantiles), -1)
        holds_all = tried[-1] < quantiles[:, :1]
        sharp = np.resize(_DEPTHS < 0.2, value.shape)
        best = np.where([holds_all, ~holds_all, sharp], value, -np.inf).argmax(axis=2)
        best = np.where(best[0] == value.argmax(axis=1), best[0], best)
        return tried[:, np.arange(len(quantiles)), best].swapaxes(0, 1)

    def _tried(self, quantiles: Array) -> Array:
        """Return the family's own starts for many thresholds, by row, sample and trial."""
        count, spread = len(quantiles), shortest_half(quantiles)[1][:, None, None]
        thresholds = quantiles[:, _LOWEST, None] - spread * _DEPTHS
        # Rows below the start of the bulk are left out.
        places = _LOWEST[:, None] + (len(PROBABILITIES) - 1 - _LOWEST[:, None]) * PROBABILITIES
        below = np.floor(places).astype(np.intp)
        low, high = quantiles[:, below], quantiles[:, np.ceil(places).astype(np.intp)]
        logs = np.log((low + (places - below) * (high - low))[:, :, None] - thresholds[..., None])
        starts = self.law.family.starts(logs.reshape(-1, len(PROBABILITIES)))
        thetas = [np.vstack((own, thresholds.ravel())) for own in starts]
        return np.concatenate([theta.reshape(len(theta), count, -1) for theta in thetas], axis=2)

    def candidates(self, quantiles: Array) -> Array:
        if self._moves:
            return self._tried(quantiles[None])
        own = np.hstack(self.law.family.starts(quantiles[None]))
        return np.vstack((own, np.full(own.shape[1], self.known["threshold"])))[:, None]

    def plain_starts(self, mean: Array, sd: Array, reach: Array) -> list[Array]:
        if not self._moves:
            return []
        depth = reach + sd / 2
        own = self.law.family.plain_starts(np.log(depth), sd / depth, np.log(2 * depth / sd))
        return [np.vstack((theta, mean - depth)) for theta in own]


class _Threshold(Ends):
    """The chart of a shifted family that has all its parameters free."""

    follows_ridge = True

    def __init__(self, family: _Shifted) -> None:
        super().__init__(family)
        self.inner, self.ridge = family.law.family, np.array(family.law.family.ridge)[:, None]

    def ends(self, theta: Array) -> Array:
        return np.array([theta[-1], theta[-1] + np.inf])

    def moved(self, theta: Array, sides: list[int], ends: Array) -> Array:
        median = np.exp(self.inner.ppf(np.array(0.5), theta[:-1]))
        stretch = np.log1p(np.maximum((theta[-1] - ends[0]) / median, -0.999))
        return np.concatenate((theta[:-1] + self.ridge * stretch, ends))
