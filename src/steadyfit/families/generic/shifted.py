"""A half-line family of our own, moved to begin at a fitted threshold."""

import dataclasses
import functools
from typing import Any

import numpy as np

from steadyfit.families.base import Family
from steadyfit.families.bulk import PROBABILITIES, shortest_half
from steadyfit.families.generic.law import Law
from steadyfit.families.generic.numeric import NumericFamily
from steadyfit.families.generic.placement import Placement
from steadyfit.families.support import UNBOUNDED
from steadyfit.numerics import Array
from steadyfit.voice import option


class _FamilyLaw(Law):
    def __init__(self, family: Family) -> None:
        self.family, self.kinked = family, not family.smooth
        self._edge = (
            list(family.parameters).index(family.threshold_parameter)
            if family.threshold_parameter
            else None
        )

    def formula(self, z: Array, shapes: Array) -> Array:
        y = np.log(z)
        return self.family.log_density(y, self.family.to_theta(shapes)) - y

    def ends(self, shapes: Array) -> tuple[Array, Array]:
        valid = np.isfinite(self.family.to_theta(shapes)).all(axis=0)
        low = 0.0 if self._edge is None else shapes[self._edge]
        return np.where(valid, low, np.nan), np.where(valid, np.inf, np.nan)

    def frozen(self, stats: Any, shapes: Array, loc: float, scale: float) -> Any:
        params = dict(zip(self.family.parameters, shapes.tolist(), strict=True))
        plain = self.family.frozen(stats, **params)
        shape_count = plain.dist.numargs
        places = dict(zip(("loc", "scale"), plain.args[shape_count:], strict=False))
        return plain.dist(*plain.args[:shape_count], **{**places, **plain.kwds, "loc": loc})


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
        "half-line", "threshold", "", (family.threshold_parameter is not None, False)
    )
    closed = bool(np.isfinite(family.support.to_working(np.zeros(1)))[0])
    placement = dataclasses.replace(placement, closed=closed, sizes=_sizes(family))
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


class _Shifted(NumericFamily):
    """The family's own quantiles spare a search the table that each new shape would need."""

    law: _FamilyLaw

    @np.errstate(all="ignore")
    def _quantile(self, p: Array, theta: Array, upper: bool) -> Array:
        (shapes, loc, scale), family = self.split(theta), self.law.family
        logs = (family.isf if upper else family.ppf)(np.asarray(p), family.to_theta(shapes))
        return self.layout.working(np.exp(logs), loc, scale)

    def quartiles(self, theta: Array) -> Array:
        return self.ppf(np.array([0.25, 0.5, 0.75]).reshape(3, *[1] * (theta.ndim - 1)), theta)

    def nodes(self, theta: Array, gamma: Array) -> tuple[Array, Array]:
        return Family.nodes(self, theta, gamma)

    def candidates(self, quantiles: Array) -> Array:
        """Return the family's own starts, for thresholds at many distances below the bulk."""
        if "threshold" in self.known:
            thresholds, logs = np.array([self.known["threshold"]]), quantiles[None]
        else:
            spread = shortest_half(quantiles[None])[1]
            lows = quantiles[[0, 1, 4, 10, 16], None]
            thresholds = (lows - spread * np.array([0.01, 0.1, 0.5, 1.5, 4, 12])).ravel()
            gaps = quantiles - thresholds[:, None]
            kept = [np.quantile(row[row > 0], PROBABILITIES) for row in gaps]
            logs = np.log(kept)
        starts = [np.vstack([own, thresholds]) for own in self.law.family.starts(logs)]
        return np.hstack(starts)[:, None]
