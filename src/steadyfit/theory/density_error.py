"""The asymptotic error of the three density estimates (Pak 2006, sections 2 and 3)."""

from typing import Any

import numpy as np

from steadyfit.methods import check_choice, check_flag
from steadyfit.models.variable.hellinger import amise as formulas
from steadyfit.numerics import Array
from steadyfit.theory.shared import gauss_rule, plain, positive

_NORMAL_ROUGHNESS = (formulas.NORMAL_SLOPE, formulas.NORMAL_BEND)


def amise_optimum(
    n: Any, *, kernel: str = "gaussian", roughness: tuple[float, float] = _NORMAL_ROUGHNESS
) -> dict[str, Any]:
    """Return the widths of least `amise`, and Pak's weight of the histogram in the mixture.

    >>> {name: round(value, 4) for name, value in amise_optimum(10).items()}
    {'bin_width': 1.6203, 'bandwidth': 0.6683, 'alpha': 0.363}
    """
    check_choice("kernel", kernel, tuple(formulas.KERNELS))
    if np.shape(roughness) != (2,):
        raise ValueError(f"roughness must be the pair (∫f′², ∫f″²), not {roughness!r}.")
    n, (slope, bend) = positive("n", n), positive("roughness", roughness)
    return {
        "bin_width": plain(formulas.best_bin_width(n, slope)),
        "bandwidth": plain(formulas.best_bandwidth(n, bend, formulas.KERNELS[kernel])),
        "alpha": plain(formulas.best_alpha(n, slope, bend, formulas.KERNELS[kernel])),
    }


def amise(
    density: str,
    n: Any,
    *,
    bin_width: Any = None,
    bandwidth: Any = None,
    alpha: Any = None,
    kernel: str = "gaussian",
    roughness: tuple[float, float] = _NORMAL_ROUGHNESS,
    cross_term: bool = True,
) -> Any:
    """Return the asymptotic mean integrated squared error of a density estimate.

    Parameters
    ----------
    density : "histogram", "kernel" or "mixed"
    n : float or array
    bin_width, bandwidth, alpha : float or array, optional
        As in `Hellinger`; by default those of `amise_optimum`.
    kernel : "gaussian" or "epanechnikov"
    roughness : pair of float
        ∫f′² and ∫f″² of the true density; by default the standard normal's.
    cross_term : bool
        Whether the mixture's error counts that its two parts err together. Pak leaves this
        out, though it is as large as the kernel's whole error.

    Examples
    --------
    >>> round(amise("kernel", 50), 4), round(amise("mixed", 50), 4)
    (0.0146, 0.0163)
    >>> round(amise("mixed", 50, cross_term=False), 4)
    0.01
    """
    check_choice("density", density, ("histogram", "kernel", "mixed"))
    check_flag("cross_term", cross_term)
    best = amise_optimum(n, kernel=kernel, roughness=roughness)
    b = positive("bin_width", best["bin_width"] if bin_width is None else bin_width)
    h = positive("bandwidth", best["bandwidth"] if bandwidth is None else bandwidth)
    weight = np.asarray(best["alpha"] if alpha is None else alpha, dtype=float)
    if not ((weight >= 0) & (weight <= 1)).all():
        raise ValueError(f"alpha must lie between 0 and 1, not {alpha!r}.")
    n, (slope, bend), shape = positive("n", n), roughness, formulas.KERNELS[kernel]
    histogram, smooth = (
        formulas.histogram_error(n, b, slope),
        formulas.kernel_error(n, h, bend, shape),
    )
    if density != "mixed":
        return plain(histogram if density == "histogram" else smooth)
    error = weight**2 * histogram + (1 - weight) ** 2 * smooth
    if cross_term:
        shared = _same_bin(b / h, shape) / (n * b) + (b * h * shape.sd) ** 2 * bend / 24
        error = error + 2 * weight * (1 - weight) * shared
    return plain(error)


def _same_bin(ratio: Array, kernel: formulas.Kernel) -> Array:
    """Return the share of a row's kernel that falls in its own bin, ``ratio`` bandwidths wide."""
    # A kernel may have a corner at 1, and is negligible beyond 9.
    breaks = np.array([0.0, 1.0, 3.0, 6.0, 9.0])
    u, widths = gauss_rule(breaks)
    half = (kernel.shape(u * u) * widths).sum()
    u, widths = gauss_rule(np.minimum(breaks, ratio[..., None]))
    inside = kernel.shape(u * u) * (1 - u / ratio[..., None, None]) * widths
    return inside.sum(axis=(-2, -1)) / half
