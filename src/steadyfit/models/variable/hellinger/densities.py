"""Kernel, histogram and mixed density estimates, as the probability of each lattice cell.

One pass bins the rows. All later work depends on the width of the bulk, not on the number of
rows or on how far the outliers lie.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from steadyfit.data.sample import Prepared
from steadyfit.errors import DataError
from steadyfit.methods import Hellinger
from steadyfit.models.variable.hellinger.amise import KERNELS, Kernel
from steadyfit.models.variable.hellinger.lattice import Bulk, Lattice, fast_size
from steadyfit.models.variable.hellinger.widths import Widths
from steadyfit.numerics import Array
from steadyfit.numerics.threads import slices

# Rows further than this many robust scales from the median add nothing to the affinity.
_WINDOW = 40
# Counts that are mostly 0 have no robust scale, yet may have a long tail.
_COUNT_WINDOW = 2000
_MOST_COUNT_CELLS = 50_000
MOST_CELLS = 2**18
_CELLS_AT_ONCE = 2**14
# For each kernel: cells to a bandwidth, parts of a cell on which the estimate is computed, and
# bandwidths of margin. These keep a fit within 1e-4 standard deviations of exact quadrature.
_RESOLUTION = {"gaussian": (3, 12, 8), "epanechnikov": (8, 48, 2)}
# Cells to a robust scale: few for a smooth model, many for one that jumps at each bin's edge.
_CELLS_SMOOTH, _CELLS_BINNED = 6, 64


@dataclass(frozen=True)
class Densities:
    """The density estimates of samples whose lattices have one size."""

    lattice: Lattice
    widths: Widths
    n: Array
    kernel: Kernel
    shares: Array  # of the rows in each cell
    smoothed: Array | None  # the kernel estimate, on parts of cells
    transfer: Array | None  # the kernel's Fourier transform
    bins: Array | None  # for each cell, the first cell of its bin and of the next
    seen: Array  # the cells near enough to the median for their rows to be counted

    @classmethod
    def of(
        cls, method: Hellinger, data: Prepared, lattice: Lattice, widths: Widths, seen: Array
    ) -> "Densities":
        kernel, size = KERNELS[method.kernel], lattice.size
        smoothed = transfer = bins = None
        if not np.isnan(widths.bandwidth[0]):
            fine = lattice.split(_RESOLUTION[method.kernel][1])
            parts = fine.tally(data, linear=True)
            shares = parts.reshape(len(parts), size, -1).sum(axis=2)
            transfer = _transfer(kernel, widths.bandwidth / fine.step, fine.size)
            # Linear binning has already spread each row with a variance of a sixth of a part.
            frequency = 2 * np.pi / fine.size * np.arange(transfer.shape[1])
            sharpen = 1 + (method.kernel == "gaussian") * frequency**2 / 12
            smoothed = np.fft.irfft(np.fft.rfft(parts) * (transfer * sharpen)).clip(0)
            transfer = transfer[:, : size // 2 + 1]
        if not np.isnan(widths.bin_width[0]):
            shares = lattice.tally(data, linear=False)
            cells = np.rint(widths.bin_width / lattice.step).astype(np.intp)[:, None]
            starts = np.arange(size) // cells * cells
            bins = np.array([starts, np.minimum(starts + cells, size)])
        return cls(lattice, widths, data.batch.n, kernel, shares, smoothed, transfer, bins, seen)

    def smooth(self, table: Array, alpha: Array, samples: Array) -> Array:
        """Smooth cell probabilities as the rows were smoothed; axis −2 runs over ``samples``."""
        if self.transfer is None:
            return self._binned(table, samples)
        convolved = np.fft.irfft(np.fft.rfft(table) * self.transfer[samples])
        if self.bins is None:
            return convolved
        return convolved + alpha[:, None] * (self._binned(table, samples) - convolved)

    def _binned(self, table: Array, samples: Array) -> Array:
        assert self.bins is not None
        starts, stops = self.bins[:, samples]
        if stops[:, 0].max() == 1:
            return table
        opens = (starts == np.arange(self.lattice.size)).ravel()
        sums = np.add.reduceat(table.reshape(*table.shape[:-2], -1), opens.nonzero()[0], axis=-1)
        return sums[..., np.cumsum(opens) - 1].reshape(table.shape) / (stops - starts)

    def parts(self, alpha: Array, samples: Array) -> Array:
        """Return the estimate on each part of each cell, as the probability of a whole cell."""
        mixed: Array | float = 0.0
        if self.bins is not None:
            mixed = (alpha[:, None] * self._binned(self.shares[samples], samples))[:, :, None]
        if self.smoothed is not None:
            parts = self.smoothed[samples].reshape(len(samples), self.lattice.size, -1)
            mixed = mixed + parts * ((1 - alpha) * parts.shape[2])[:, None, None]
        return np.asarray(mixed)

    def noise(self, alpha: Array, samples: Array) -> Array:
        """Return the variance of a cell's estimate over its probability."""
        bandwidth, bin_width, _ = self.widths.take(samples)
        by_kernel = np.nan_to_num((1 - alpha**2) * self.kernel.roughness / bandwidth)
        by_bins = np.nan_to_num(alpha**2 / bin_width)
        return ((by_kernel + by_bins) * self.lattice.step[samples] / self.n[samples])[:, None]

    def at(self, alpha: Array, y: Array) -> Array:
        """Return the estimated density at y, one sample a row; NaN off the lattice."""
        lattice, density = self.lattice, np.zeros(y.shape)
        if self.bins is not None:
            binned = self._binned(self.shares, np.arange(len(y))) * (alpha / lattice.step)[:, None]
            density += lattice.read(binned, y, linear=False)
        if self.smoothed is not None:
            fine = lattice.split(self.smoothed.shape[1] // lattice.size)
            density += fine.read(self.smoothed, y) * ((1 - alpha) / fine.step)[:, None]
        return density


def _transfer(kernel: Kernel, bandwidth: Array, size: int) -> Array:
    # Unless a bin width sets the step, all samples have the same bandwidth in cells.
    distinct, place = np.unique(bandwidth.round(9), return_inverse=True)
    offsets = np.minimum(np.arange(size), np.arange(size, 0, -1))
    taps = kernel.shape(np.minimum(offsets / distinct[:, None], 30.0) ** 2)
    transform = np.fft.rfft(taps).real
    return (transform / transform[:, :1])[place]


def estimate_densities(
    method: Hellinger, data: Prepared, bulk: Bulk, widths: Widths, *, discrete: bool
) -> Iterator[tuple[Array, Densities]]:
    """Yield sets of samples with their estimates. A sample's lattice depends on it alone."""
    bandwidth, bin_width, _ = widths
    per_bandwidth, _, margins = _RESOLUTION[method.kernel]
    spread = np.fmax(bulk.scale, np.fmax(bandwidth, bin_width / 3))
    reach = np.maximum(_WINDOW * spread, _COUNT_WINDOW * discrete)
    values, median = data.batch.values, bulk.median[:, None]
    near = np.abs(values - median) <= reach[:, None]
    # A summary's outermost values lie a little inside the rows that they stand for.
    slack = 0.0 if data.exact is None else 0.02 * (np.abs(values - median) + spread[:, None])
    low = np.where(near, values - slack, median).min(axis=1)
    high = np.where(near, values + slack, median).max(axis=1)

    margin = np.fmax(3 * spread, margins * bandwidth) + np.nan_to_num(bin_width)
    if discrete:
        step = 2 * np.floor((high - low + 2 * margin) / (2 * _MOST_COUNT_CELLS)) + 1
        edge, unit = np.full(len(step), -0.5), step * np.ceil(bin_width / step)
        widths = widths._replace(bin_width=unit)
    else:
        binned = method.smooth_model and method.density != "kernel"
        per_scale = _CELLS_BINNED if binned else _CELLS_SMOOTH
        step = np.fmin(np.fmax(bulk.scale, bandwidth / 8) / per_scale, bandwidth / per_bandwidth)
        step = np.where(np.isnan(bin_width), step, bin_width / np.ceil(bin_width / step))
        edge, unit = _edge(method, bulk, bin_width), np.fmax(bin_width, step)
    # Each lattice begins on the edge of a bin.
    first = edge + unit * np.floor((low - margin - edge) / unit)
    cells = np.maximum((high + margin - first) / step, 32)
    if not (cells <= MOST_CELLS).all():
        raise DataError(
            f"The density estimate would need more than {MOST_CELLS:,} cells: its width is too "
            "small for the spread of the data. Use a larger bandwidth or bin_width, or 'normal'."
        )
    sizes = fast_size(cells)
    for size in sorted(set(sizes.tolist())):
        alike = np.flatnonzero(sizes == size)
        for part in slices(len(alike), max(1, _CELLS_AT_ONCE // size)):
            members = alike[part]
            lattice = Lattice(first[members], step[members], size, low[members], high[members])
            chosen = data if len(sizes) == 1 else data.take(members)
            seen = np.abs(lattice.centres() - median[members]) <= reach[members, None]
            yield members, Densities.of(method, chosen, lattice, widths.take(members), seen)


def _edge(method: Hellinger, bulk: Bulk, bin_width: Array) -> Array:
    # Centring a bin on the median makes the fit mirror with the data; an edge at the minimum
    # would bias it.
    if method.bin_edge is None:
        return bulk.median - np.nan_to_num(bin_width) / 2
    return np.fmod(method.bin_edge, bin_width)
