"""The pilot fit and the default q, both from a probe; ``engine.path`` explains the rule."""

import math
from collections.abc import Callable

import numpy as np

from steadyfit.engine.junk import bulk_weights
from steadyfit.engine.objective import power_of
from steadyfit.engine.path import Q_LEVELS, Path, first_level
from steadyfit.multivariate.climb import Point, climb
from steadyfit.multivariate.inference import model_variances
from steadyfit.multivariate.normal import Normal
from steadyfit.multivariate.table import ArrayTable
from steadyfit.numerics import Array

_STEPS = 60
_SWOLLEN = 2.0
# Lower levels can settle on a slice of the bulk that is in line with a tight cluster.
_MOST_ROBUST = 2
# A probe can miss rare junk, so a fit to more rows than it holds stops short of the last levels.
_LEVELS_NEEDING_ALL_ROWS = 3


def levels_for(n: int, d: int, *, all_rows: bool) -> Array:
    """Return values of q, most robust first, at which the mean is as efficient as for one column.

    That efficiency is (q(2 − q))^(d/2 + 1).
    """
    first = max(int(first_level(np.array(n / d))), _MOST_ROBUST)
    single = Q_LEVELS[first : None if all_rows else -_LEVELS_NEEDING_ALL_ROWS]
    return np.round(1 - np.sqrt(1 - (single * (2 - single)) ** (3 / (d + 2))), 3)


def find_pilot(
    rows: Array, levels: Array, starts: list[Normal], on_collapse: Callable[[Normal], None]
) -> tuple[int, Point] | None:
    """Return the first level with a sound fit from any start, and that fit."""
    for start in starts:
        if start.is_flat:
            on_collapse(start)
    starts = [start for start in starts if not start.is_flat]
    for level, power in enumerate(power_of(levels, corrected=True)):
        fits = [_rough_fit(rows, power, start) for start in starts]
        if sound := [fit for fit in fits if fit.is_sound]:
            # The objective would favour a fit that spans a tight cluster. That another maximum
            # holds most rows and leaves the cluster out shows that it is separate.
            return level, min(sound, key=lambda fit: (fit.inside, -fit.value))
        for fit in fits:
            if fit.normal.is_flat:
                on_collapse(fit.normal)
    return None


def choose_q(rows: Array, levels: Array, pilot: Point) -> tuple[list[tuple[float, Normal]], int]:
    """Return each q with a rough fit there, and which is best. The pilot has the first level."""
    (n, d), powers, fits = rows.shape, power_of(levels, corrected=True), [pilot]
    all_near = np.isfinite(pilot.normal.whiten(rows)[1]).all()
    for power in powers[1:]:
        fit = _rough_fit(rows, power, fits[-1].normal)
        if not fit.is_sound or not (power or all_near):
            break
        fits.append(fit)
    of_mean, of_cov, shared = model_variances(powers[: len(fits)], d)
    variance = d * (of_mean + (d + 1) / 2 * of_cov + shared / 2) / (n * min(pilot.share, 1.0))
    upper = np.triu_indices(d)
    factors = np.where(upper[0] == upper[1], math.sqrt(0.5), 1.0)

    def positions(normals: list[Normal]) -> Array:
        """Return coordinates in which Fisher's metric at the pilot is the identity."""
        seen = [normal.seen_from(pilot.normal) for normal in normals]
        means, covs = map(np.array, zip(*seen, strict=True))
        values, vectors = np.linalg.eigh(covs)
        logs = (vectors * np.log(np.maximum(values, 1e-300))[:, None]) @ vectors.mT
        return np.hstack([means, logs[:, upper[0], upper[1]] * factors]).T

    shares = np.array([[fit.share] for fit in fits])
    position = positions([fit.normal for fit in fits])[:, :, None]
    path = Path(position, variance[:, None], shares, None, np.array([n]))
    (best,) = path.choose(lambda level: positions([_bulk_fit(rows, fits[level[0]].normal)]))
    return [(float(q), fit.normal) for q, fit in zip(levels, fits, strict=False)], int(best)


def has_swollen(before: Normal, after: Normal) -> bool:
    """Return whether a fit has grown in some direction as it does on taking in a cluster."""
    return bool(np.linalg.eigvalsh(after.seen_from(before)[1])[-1] > _SWOLLEN)


def _rough_fit(rows: Array, power: float, start: Normal) -> Point:
    n = len(rows)
    return climb(ArrayTable(rows), n, power, start, 0.02 / math.sqrt(n), _STEPS)


def _bulk_fit(rows: Array, normal: Normal) -> Normal:
    """Return the likelihood fit to the rows that a robust fit takes for the bulk."""
    z, squares = normal.whiten(rows)
    # The cube root of χ² is close to normal (Wilson and Hilferty 1931).
    variance = 2 / (9 * len(z))
    scores = (np.cbrt(squares / len(z)) - 1 + variance) / math.sqrt(variance)
    weights = bulk_weights(scores[None], None)[0]
    return normal.fitted_to(z, weights) if weights.sum() > len(z) else normal
