"""The bandwidth, the bin width and the mixing weight of each sample."""

import math
from typing import NamedTuple

import numpy as np

from steadyfit import policy
from steadyfit.data.batch import Batch
from steadyfit.data.sample import Prepared
from steadyfit.errors import DataError
from steadyfit.families.base import Family
from steadyfit.families.support import Support
from steadyfit.methods import Hellinger
from steadyfit.models.variable.hellinger import amise
from steadyfit.models.variable.hellinger.lattice import Bulk, Lattice
from steadyfit.numerics import Array, Real

_NORMAL_BIN_RULE = 3.5
# Counts keep their own frequencies until they spread over this many cells to a normal-rule bin.
_COUNT_CELLS_PER_BIN = 4
# The plug-in reads rows this many robust scales from the median, on so many cells.
_PILOT_REACH, _PILOT_CELLS = 24, 4096
# Four and three standard deviations out, the quartiles and the median.
_LANDMARKS = np.array([3e-5, 0.0013498980316301, 0.25, 0.5, 0.75, 0.9986501019683699, 1 - 3e-5])
_QUARTILES_APART = 1.3489795003921634


class Widths(NamedTuple):
    """NaN stands for a part that the density estimate does not have."""

    bandwidth: Array
    bin_width: Array
    alpha: Array  # the histogram's weight

    def take(self, samples: Array) -> "Widths":
        return Widths(*[field[samples] for field in self])


def widths_for_counts(n: Array, bulk: Bulk) -> Widths:
    pooled = np.floor(_NORMAL_BIN_RULE * bulk.scale / np.cbrt(n) / _COUNT_CELLS_PER_BIN)
    return Widths(np.full(len(n), np.nan), np.maximum(pooled, 1.0), np.ones(len(n)))


def narrowing_for(family: Family, start: Array, batch: Batch) -> Array:
    """Return the factor by which the normal rule shrinks so as not to blur the bulk into junk.

    The rule is too wide for a tail that is steeper than a normal's, and when far rows have
    inflated the MAD.
    """
    low, *inner, high = family.ppf(_LANDMARKS[:, None], start)
    far_left, left, middle, right, far_right = inner
    reach = np.minimum(middle - far_left, far_right - middle) / 3
    steepness = np.fmax(np.fmin(reach * _QUARTILES_APART / (right - left), 1.0), 0.5)
    far = np.vecdot(batch.weights, (batch.values < low[:, None]) | (batch.values > high[:, None]))
    # This power follows the MAD's inflation by one-sided junk, from none to 40%.
    return steepness * np.maximum(1 - far / batch.n, 0.5) ** 1.7


def choose_widths(method: Hellinger, data: Prepared, bulk: Bulk, narrowing: Real) -> Widths:
    """Apply the method's rules. No rule goes below the rounding step, where ties become spikes."""
    n, kernel = data.batch.n, amise.KERNELS[method.kernel]
    slope, bend = amise.NORMAL_SLOPE + 0 * n, amise.NORMAL_BEND + 0 * n
    if "plug-in" in (method.bandwidth, method.bin_width):
        slope, bend = _roughness(data, bulk)

    def width(rule: float | str, normal: Array, plug_in: Array, least: Array) -> Array:
        if isinstance(rule, str):
            return np.maximum(bulk.scale * (normal if rule == "normal" else plug_in), least)
        return np.full(len(n), float(rule))

    bandwidth = bin_width = np.full(len(n), np.nan)
    if method.density != "histogram":
        rules = narrowing * kernel.normal_rule * n**-0.2, amise.best_bandwidth(n, bend, kernel)
        bandwidth = width(method.bandwidth, *rules, bulk.gap / (2 * kernel.sd))
    if method.density != "kernel":
        rules = _NORMAL_BIN_RULE / np.cbrt(n), amise.best_bin_width(n, slope)
        bin_width = width(method.bin_width, *rules, bulk.gap)
    alpha = {"kernel": 0.0, "histogram": 1.0}.get(method.density, method.alpha)
    weight = amise.best_alpha(n, slope, bend, kernel) if isinstance(alpha, str) else alpha + 0 * n
    return Widths(bandwidth, bin_width, weight)


def too_wide(method: Hellinger, bulk: Bulk, support: Support) -> Array:
    """Return which samples a width that the user gave would blur away; refuse it if all."""
    blurred = np.zeros(len(bulk.scale), dtype=bool)
    for name, width in (("bandwidth", method.bandwidth), ("bin_width", method.bin_width)):
        if not isinstance(width, str):
            blurred |= width > policy.WIDEST_BANDWIDTH * bulk.scale
            if blurred.all():
                raise DataError(
                    f"{name}={width:g} is far too wide: it applies to {support.scale or 'x'}, "
                    f"whose spread is about {bulk.scale.max():.2g}. Use a smaller one, or 'normal'."
                )
    return blurred


def _roughness(data: Prepared, bulk: Bulk) -> tuple[Array, Array]:
    """Return ∫f′² and ∫f″² in robust scales, by Sheather and Jones's (1991) direct plug-in.

    Each stage's estimate sets the pilot bandwidth of the next; only the first assumes a normal.
    """
    n, reach = data.batch.n, _PILOT_REACH * bulk.scale
    window = bulk.median - reach, bulk.median + reach
    lattice = Lattice(bulk.median - 1.25 * reach, 2.5 * reach / _PILOT_CELLS, _PILOT_CELLS, *window)
    length = 2.5 * _PILOT_REACH
    spectrum = np.abs(np.fft.rfft(lattice.tally(data, linear=True))) ** 2
    squared = (2 * np.pi / length * np.arange(spectrum.shape[1])) ** 2
    found = {4: 105 / (32 * math.sqrt(math.pi)) + 0 * n}
    for order, peak in ((3, 15), (2, 3), (1, 1)):
        pilot = (2 * peak / (math.sqrt(2 * math.pi) * found[order + 1] * n)) ** (
            1 / (2 * order + 3)
        )
        pilot = np.maximum(pilot, bulk.gap / bulk.scale)
        damping = np.exp(-0.5 * pilot[:, None] ** 2 * squared)
        found[order] = 2 / length * np.vecdot(spectrum * damping, squared**order)
    return found[1], found[2]
