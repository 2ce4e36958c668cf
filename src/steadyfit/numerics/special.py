"""Elementary and special functions for formulas.

Kernels replace ``exp``, ``log``, ``log1p``, ``select`` and ``to_bits`` by those in ``vectorised``.
"""

from typing import Any

import numpy as np

from steadyfit.numerics import Real
from steadyfit.numerics.jit import formula

# The upper quartile of the standard normal, which turns a median distance into a scale.
NORMAL_QUARTILE = 0.6745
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


def select(condition: Real, chosen: Real, otherwise: Real) -> Real:
    return np.where(condition, chosen, otherwise)


def to_bits(x: Real) -> Real:
    """Return the bit pattern of a float as an integer."""
    return x.view(np.int64)


@formula
def log_ratio(a: Real, b: Real, gap: Real) -> Real:
    """Return log(a / b) from gap = a − b, with the argument of log1p kept positive."""
    return np.sign(gap) * log1p(np.abs(gap) / np.minimum(a, b))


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


@formula
def stirling_slopes(w: Real) -> tuple[Real, Real]:
    """Return the first two derivatives by w of ``stirling_error(1 / w)``, regular at w = 0."""
    small = w * _SERIES_FROM > 1.0
    x = 1.0 / np.maximum(w, 1.0 / _SERIES_FROM)
    r = select(small, 1.0 / (x + 12.0), w)
    s = r * r
    first = 1 / 12 - s * (1 / 120 - s * (1 / 252 - s * (1 / 240 - s / 132)))
    second = -r * (1 / 60 - s * (1 / 63 - s * (1 / 40 - s * 2 / 33)))
    # Small arguments step up by 12, through ψ(x) = ψ(x + 1) − 1/x, with the steps paired.
    pair, width = x * (x + 11.0), 2.0 * x + 11.0
    total = squares = 0.0 * x
    for offset in (0.0, 10.0, 18.0, 24.0, 28.0, 30.0):
        inverse = 1.0 / (pair + offset)
        total, squares = total + inverse, squares + inverse * inverse
    by_x = 0.5 * (w - r) - s * first - log(x * r) - width * total
    twice_by_x = s * r * (2.0 * first + r * second) + (r - w) * (1.0 + 0.5 * (r + w))
    twice_by_x = twice_by_x + width * width * squares - 2.0 * total
    shifted = x * x * x * (x * twice_by_x + 2.0 * by_x)
    return select(small, -x * x * by_x, first), select(small, shifted, second)


@formula
def bent_log(x: Real, h: Real) -> tuple[Real, Real, Real]:
    """Return log(1 + hx)/h, which is x at h = 0, and its first two derivatives by h."""
    u = h * x
    near, ratio, inverse = np.abs(u) < 3e-3, x / (1.0 + u), 1.0 / h
    series = 2 / 3 - u * (3 / 2 - u * (12 / 5 - u * (10 / 3 - u * 30 / 7)))
    value, square = log1p(u) * inverse, ratio * ratio
    # Each of the three follows from its neighbour: upward far from 0, downward near it.
    far_first = (ratio - value) * inverse
    second = select(near, x * x * x * series, -(square + 2.0 * far_first) * inverse)
    first = select(near, -0.5 * (h * second + square), far_first)
    return select(near, ratio - h * first, value), first, second


def bent_exp(t: Real, h: Real) -> Real:
    """Undo ``bent_log``."""
    h = np.where(h == 0, 1e-100, h)
    return np.expm1(h * t) / h


def log_rising(x: Real, h: Real) -> tuple[Real, Real, Real]:
    """Return log(Γ(1/h + x) hˣ / Γ(1/h)), which is 0 at h = 0, and two derivatives by h."""
    h = np.maximum(h, 1e-100)
    bent, first, second = bent_log(x, h)
    shrink = 1 / (1 + h * x)
    ratio, square, ends = x * shrink, shrink * shrink, np.array([h * shrink, h + 0 * shrink])
    errors, (slopes, bends) = stirling_error(1 / ends), stirling_slopes(ends)
    value = bent - x + (x - 0.5) * h * bent + errors[0] - errors[1]
    first = first + (x - 0.5) * ratio + slopes[0] * square - slopes[1]
    second = second - (x - 0.5) * ratio * ratio - bends[1]
    return value, first, second + square * (bends[0] * square - 2 * slopes[0] * ratio)
