"""Where a numeric family cannot be fitted, or has run into a limit, in words."""

from typing import TYPE_CHECKING, Literal

import numpy as np

from steadyfit import policy
from steadyfit.families.base import Family
from steadyfit.families.bulk import PROBABILITIES
from steadyfit.families.generic import guesses
from steadyfit.families.generic.ranges import SIGNED, WHOLE
from steadyfit.families.support import ABOVE_ZERO, UNBOUNDED, Bound
from steadyfit.numerics import Array, linalg
from steadyfit.numerics.special import scipy_special
from steadyfit.voice import say

if TYPE_CHECKING:
    from steadyfit.families.generic.numeric import NumericFamily

# After the link. A pure shape stops near a million; one that may carry units hardly stops.
_SHAPE_LIMIT, _SIZE_LIMIT, _FRACTION_LIMIT = 14.0, 600.0, 30.0
# A shape is set to this, past its limit, when the family has become a normal.
_AT_NORMAL = 700.0
_EXTREME = 3.0
# A parameter above this size, with this variance from one row, is on its way to infinity.
_HUGE, _NO_EFFECT = 1e4, 1e6
_SCORES = np.array([-2.0, -1.0, 0.0, 1.0, 2.0])
AS_A_NORMAL = (
    "tends to a normal distribution as its threshold recedes, so only the fitted distribution "
    "has a meaning. Fit the normal family instead."
)
_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


def check_fittable(family: "NumericFamily") -> None:
    """Raise unless something is left to fit and all of it can be."""
    free = {key: link for key, link in family.parameters.items() if key not in family.known}
    if whole := [key for key, link in free.items() if link == WHOLE]:
        example = ", ".join(f'"{key}": ...' for key in whole)
        way_out = say(
            f"fixed={{{example}}}, or a frozen distribution with the right value",
            " ".join(f"--fixed {key}=..." for key in whole),
        )
        raise ValueError(
            f"The {family.name} family's {', '.join(whole)} must be whole, so cannot be fitted. "
            f"Pass {way_out}."
        )
    if not free:
        raise ValueError(
            f"Every parameter of the {family.name} family is known, so nothing is left to fit."
        )
    with np.errstate(all="ignore"):
        located = family.locate(guesses.seeds(family, np.array(list(family.start.values()))))
    if np.isnan(located.table.log_total).all():
        raise ValueError(
            f"The {family.name} density has no finite integral at any parameter values tried: it "
            "diverges, or is 0 or undefined throughout. Check the density, its support and any "
            "fixed values."
        )


def bounds_of(family: "NumericFamily") -> tuple[Bound, ...]:
    """Return a bound at each side of each fitted shape."""
    bounds, normal = [], []
    for key, link in family.parameters.items():
        if key in family.known or key not in family.shape_names or link == UNBOUNDED:
            continue
        limit = _SIZE_LIMIT if link in (ABOVE_ZERO, SIGNED) else _FRACTION_LIMIT
        limit = limit if family.placement.scale in family.known else _SHAPE_LIMIT
        for side in (-1, 1):
            end = float(link.inverse(np.array(side * np.inf)))
            where = f"{key} runs to {end:g}".replace("inf", "infinity")
            meaning = (
                f"has no optimum inside the family: {where}. Give {key} a value in fixed, or "
                "choose a simpler family."
            )
            bounds.append(Bound(key, side, side * limit, meaning))
            meaning = f"tends to a normal distribution as {where}. Fit the normal family instead."
            normal.append(Bound(key, side, side * _AT_NORMAL, meaning))
    return (*bounds, *normal)


def run_out(family: "NumericFamily", theta: Array) -> Array:
    """Return ``theta``, put on a bound where an extreme shape has stopped mattering."""
    if not family.bounds:
        return theta
    normal = np.zeros(theta.shape[1], dtype=bool)
    if family.chart is not None and family.chart.follows_ridge:
        # This search can follow the ridge to its far end, where the fit stands for the normal.
        normal = is_nearly_normal(family, theta)
    elif family.placement.loc not in family.known:
        theta = _to_normal(family, theta)
    names = list(family.parameters)
    for bound in family.bounds[: len(family.bounds) // 2]:
        if bound.parameter in family.placement.sizes:
            continue
        row = names.index(bound.parameter)
        size = np.abs(family.parameters[bound.parameter].inverse(theta[row]))
        far = (size > _HUGE) & (bound.side * theta[row] > 0) & ~bound.reached(theta[row])
        far &= ~normal
        if (suspects := np.flatnonzero(far)).size:
            information = family.escort(theta[:, suspects], np.zeros(suspects.size)).score_cov
            variance = linalg.invert(information[np.ix_(family.free, family.free)])[0]
            place, theta = family.free.index(row), theta.copy()
            theta[row, suspects[np.abs(variance[place, place]) > _NO_EFFECT]] = bound.theta
    return theta


def _to_normal(family: "NumericFamily", theta: Array) -> Array:
    names = list(family.parameters)
    rows = np.unique([names.index(bound.parameter) for bound in family.bounds])
    pure = np.array([names[row] not in family.placement.sizes for row in rows])[:, None]
    sizes = np.abs(theta[rows]) * pure
    suspects = np.flatnonzero(sizes.max(axis=0) > _EXTREME)
    if suspects.size == 0:
        return theta
    # The nodes are at hand and quantiles are dear, so moments rule out the plain cases first.
    values, weights = family.nodes(theta[:, suspects], np.zeros(suspects.size))
    deviations = values - np.vecdot(values, weights)[:, None]
    variance, third, fourth = (np.vecdot(deviations**order, weights) for order in (2, 3, 4))
    suspects = suspects[~(np.abs(third) / variance**1.5 + np.abs(fourth / variance**2 - 3) > 1)]
    if suspects.size == 0:
        return theta
    normal = suspects[is_nearly_normal(family, theta[:, suspects])]
    theta, row = theta.copy(), rows[sizes[:, normal].argmax(axis=0)]
    theta[row, normal] = np.sign(theta[row, normal]) * _AT_NORMAL
    return theta


def is_nearly_normal(family: Family, theta: Array) -> Array:
    """Return which members can hardly be told from a normal."""
    return _from_normal(family, theta) < policy.NEARLY_NORMAL


def _from_normal(family: Family, theta: Array) -> Array:
    points = family.ppf(scipy_special().ndtr(_SCORES)[:, None], theta)
    scores = 2 * (points - points[2]) / (points[3] - points[1])
    return np.abs(scores - _SCORES[:, None]).max(axis=0)


def remarks(
    family: "NumericFamily", theta: Array, errors: Array, quantiles: Array | None, n: float
) -> list[str]:
    """Return the doubts about one fit; see ``Family.remarks``."""
    found = []
    vague = [
        key
        for row, (key, link) in enumerate(family.parameters.items())
        if key in family.shape_names and link != UNBOUNDED and errors[row] > 2
    ]
    shifts = family.placement.loc not in family.known
    gap = _from_normal(family, theta)[0] if vague and shifts else np.inf
    if gap < policy.NEARLY_NORMAL and family.chart is not None and family.chart.follows_ridge:
        pass  # The fit's status says so.
    elif gap < 5 * policy.NEARLY_NORMAL:
        found.append(
            f"The {family.name} fit tends to a normal distribution, so these data do not "
            f"determine {', '.join(vague)}. Fit the normal family instead."
        )
    elif vague:
        found.append(
            f"These data do not determine {', '.join(vague)}: very different values fit about as "
            "well, and the optimum may lie at a limit of the family. Rely on the fitted "
            "distribution and not on its parameters, or fix one, or choose a simpler family."
        )
    if _has_a_spike(family, theta, quantiles):
        place = family.placement.loc
        found.append(
            f"The likelihood is unbounded: the density has a spike that {place} can place on a "
            "single value. This fit stops short of the spike, so it is approximate. "
            f"Give {place} in fixed."
        )
    gap = 0.0 if quantiles is None else _distance(family, theta, quantiles)
    if gap > policy.FAR_FROM_DATA + 1.3 / np.sqrt(n):
        found.append(
            f"The fitted {family.name} distribution is far from the data: even without the "
            f"outliers, their cumulative probabilities differ by {gap:.2f}. Try another family."
        )
    return found


def _has_a_spike(family: "NumericFamily", theta: Array, quantiles: Array | None) -> bool:
    if family.layout.ceiling == np.inf:
        return False
    open_ends = family.open_ends(theta)
    if family.chart and open_ends.any() and (family.chart.powers(theta)[open_ends] < -1e-3).any():
        return True
    nodes, _ = family.nodes(theta, np.zeros(1))
    points = nodes if quantiles is None else np.hstack((nodes, quantiles[None]))
    return bool(family.log_kernel(points, theta[:, :, None]).max() > family.layout.ceiling - 1e-3)


def _distance(family: "NumericFamily", theta: Array, quantiles: Array) -> float:
    """Return Kolmogorov's distance of the fit from the quantiles that it does not rule out."""
    lower, upper = family.tails(quantiles, theta)
    kept = np.flatnonzero(np.minimum(lower, upper) > 1e-3)
    if kept.size < len(PROBABILITIES) / 3:
        return 1.0
    # The bulk begins and ends somewhere between the last quantile out and the first one in.
    shares, slack = (np.arange(kept.size) + 0.5) / kept.size, 0.5 / kept.size
    values = quantiles[kept]
    least, most = (shares[values.searchsorted(values, s) - (s == "right")] for s in _SIDES)
    at_most = family.cdf(values, theta)
    below = family.cdf(values - 1, theta) if family.law.discrete else at_most
    return float(np.maximum(least - at_most, below - most).max() - slack)
