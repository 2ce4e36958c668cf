"""Elementary and special functions for formulas.

Kernels replace ``exp``, ``log``, ``log1p`` and ``to_bits`` by the versions in ``vectorised``.
"""

from typing import Any

import numpy as np

from steadyfit.numerics import Real
from steadyfit.numerics.jit import formula

HALF_LOG_2PI = 0.5 * float(np.log(2 * np.pi))
# The asymptotic series below reach double precision from this argument up.
_SERIES_FROM = 12.0


def scipy_special() -> Any:
    """Return ``scipy.special``, which takes longer to import than a small fit takes to run."""
    import scipy.special

    return scipy.special


def exp(x: Real) -> Real:
    return np.exp(x)


def log(x: Real) -> Real:
    return np.log(x)


def log1p(x: Real) -> Real:
    return np.log1p(x)


def to_bits(x: Real) -> Real:
    """Return the bit pattern of a float as an integer."""
    return x.view(np.int64)


@formula
def stirling_error(x: Real) -> Real:
    """Return log Γ(x) less Stirling's (x − ½) log x − x + ½ log 2π, without cancellation."""
    small = x < _SERIES_FROM
    low = np.minimum(x, _SERIES_FROM)
    # Γ(x + 12) / Γ(x) is a product of 12 factors, which pair up around the middle.
    pair = low * (low + 11.0)
    rising = pair * (pair + 10.0) * (pair + 18.0) * (pair + 24.0) * (pair + 28.0) * (pair + 30.0)
    shift = (low + 11.5) * log(low + 12.0) - (low - 0.5) * log(low) - 12.0 - log(rising)
    r = 1.0 / (x + 12.0 * small)
    s = r * r
    series = r * (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s / 1188))))
    return series + small * shift


def digamma_gap(x: Real) -> Real:
    """Return ψ(x) − log x, without cancellation for large x."""
    r = 1.0 / x
    s = r * r
    series = -0.5 * r - s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s * (1 / 240 - s / 132))))
    return np.where(x < _SERIES_FROM, scipy_special().digamma(x) - np.log(x), series)


@formula
def trigamma_gap(x: Real) -> Real:
    """Return ψ′(x) − 1/x, without cancellation for large x. SciPy's ψ′ is ten times slower."""
    total = 0.0 * x
    for k in range(8):
        # ψ′(x) = ψ′(x + 1) + 1/x², and 1/x² − 1/x + 1/(x + 1) is this term.
        total = total + 1.0 / ((x + k) * (x + k) * (x + k + 1.0))
    r = 1.0 / (x + 8.0)
    s = r * r
    tail = 1 / 30 - s * (1 / 42 - s * (1 / 30 - s * (5 / 66 - s * 691 / 2730)))
    return total + s * (0.5 + r * (1 / 6 - s * tail))
