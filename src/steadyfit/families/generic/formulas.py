"""Log densities in place of SciPy's, where those are slow or do not suit arrays of trial shapes."""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from steadyfit.numerics import Array
from steadyfit.numerics.special import HALF_LOG_2PI, bent_exp

_STEPS, _STEP = np.linspace(-8.0, 4.5, 46, retstep=True)
# A series whose terms have a larger standard deviation is summed in strides.
_WIDE, _MOST_TERMS = 7.0, 200
_INVERSIONS = 10


def _genhyperbolic(z: Array, p: Array, a: Array, b: Array) -> Array:
    gamma, radius = np.sqrt((a - b) * (a + b)), np.hypot(1, z)
    norm = p * np.log(gamma) - np.log(special.kve(p, gamma)) + gamma - HALF_LOG_2PI
    bessel = np.log(special.kve(p - 0.5, a * radius)) - a * radius
    return np.asarray(norm + b * z + bessel + (p - 0.5) * np.log(radius / a))


def _gengamma(z: Array, a: Array, c: Array) -> Array:
    """Before version 1.17, SciPy's own fails on an array of shapes."""
    logs = np.log(np.abs(c)) + special.xlogy(c * a - 1, z) - z**c - special.gammaln(a)
    return np.where((z > 0) | (c > 0), logs, -np.inf)


def _geninvgauss(z: Array, p: Array, b: Array) -> Array:
    """SciPy's own also warns wherever a trial step makes the Bessel function overflow."""
    norm = math.log(2) + np.log(special.kve(p, b))
    return np.asarray((p - 1) * np.log(z) - 0.5 * b * (z - 1) * (1 - 1 / z) - norm)


def _nct(z: Array, df: Array, nc: Array) -> Array:
    """Integrate a normal density over the log of its divisor s, around the integrand's peak."""
    square, linear, gamma = df + z * z, z * nc, df + 1
    root = np.hypot(linear, 2 * np.sqrt(square * gamma)) + np.abs(linear)
    peak = np.where(linear > 0, root / (2 * square), 2 * gamma / root)
    bend = square * peak * peak
    width, total = 1 / np.sqrt(bend + gamma), np.zeros(peak.shape)
    for step in _STEPS:
        log_ratio = width * (2 * math.sinh(step / 2))
        rise = np.expm1(log_ratio)
        total += math.cosh(step / 2) * np.exp(gamma * (log_ratio - rise) - 0.5 * bend * rise * rise)
    norm = math.log(2) + df / 2 * np.log(df / 2) - special.gammaln(df / 2) - HALF_LOG_2PI
    height = gamma * np.log(peak) - 0.5 * (df * peak * peak + (z * peak - nc) ** 2)
    return np.asarray(norm + height + np.log(total * width * _STEP))


def _ncf(z: Array, dfn: Array, dfd: Array, nc: Array) -> Array:
    """Sum the Poisson mixture of F densities around its largest term."""
    first, both, odds = dfn / 2, (dfn + dfd) / 2, dfn * z / dfd
    x = np.maximum(0.5 * nc / (1 + 1 / odds), 1e-300)
    half = 0.5 * (x - first)
    peak = half + np.sqrt(half * half + both * x)
    spread = 1 / np.sqrt(1 / (peak + 1) + 1 / (first + peak + 1) - 1 / (both + peak + 1))
    series, log_sum = np.array(np.broadcast_arrays(x, first, both, peak, spread)), np.empty(x.shape)
    for rule, some in ((_term_by_term, ~(wide := spread > _WIDE)), (_in_strides, wide)):
        if some.any():
            log_sum[some] = rule(*series[:, some])
    central = first * np.log(odds) - both * np.log1p(odds) - np.log(z) - special.gammaln(dfd / 2)
    return np.asarray(central - nc / 2 + log_sum)


def _log_term(x: Array, first: Array, both: Array, j: Array) -> Array:
    gammas = special.gammaln(both + j) - special.gammaln(first + j) - special.gammaln(j + 1)
    return np.asarray(gammas + j * np.log(x))


def _term_by_term(x: Array, first: Array, both: Array, peak: Array, spread: Array) -> Array:
    j = np.maximum(np.floor(peak - 9 * spread), 0.0)
    log_first, term, total = _log_term(x, first, both, j), np.ones(len(x)), np.ones(len(x))
    above, below = both + j, first + j
    for count in range(1, _MOST_TERMS):
        j += 1
        term *= x * above / (below * j)
        total += term
        above += 1
        below += 1
        if count % 4 == 0 and not (term > 1e-16 * total).any():
            break
    return log_first + np.log(total)


def _in_strides(x: Array, first: Array, both: Array, peak: Array, spread: Array) -> Array:
    """So many terms are smooth in their number, and the trapezoid rule gives their sum."""
    stride = spread / 1.25
    places = peak + stride * np.arange(-10, 14)[:, None]
    logs = np.where(places >= 0, _log_term(x, first, both, np.abs(places)), -np.inf)
    return np.asarray(logs[10] + np.log(np.exp(logs - logs[10]).sum(axis=0) * stride))


def _tukeylambda(z: Array, lam: Array) -> Array:
    """Invert the quantile function, the difference of one term in p and one in 1 − p.

    By the steeper term its slope is from 1 to 2, so Newton's method closes in from the median.
    """
    lam = np.where(lam == 0, 1e-100, lam)
    target = np.where(lam < 1, -np.abs(z), np.abs(z))
    steeper = bent_exp(-math.log(2), lam) + target / 2
    for _ in range(_INVERSIONS):
        own = np.log1p(np.maximum(lam * steeper, -1.0)) / lam
        other = np.log(-np.expm1(np.minimum(own, -1e-300)))
        ratio = np.exp((lam - 1) * (other - own))
        step = (target - steeper + bent_exp(other, lam)) / (1 + ratio)
        if not (np.abs(step) > 1e-14 * (1 + np.abs(steeper))).any():
            break
        steeper = steeper + step
    return np.asarray((1 - lam) * own - np.log1p(ratio))


FORMULAS: dict[str, Callable[..., Array]] = {
    "gengamma": _gengamma,
    "genhyperbolic": _genhyperbolic,
    "geninvgauss": _geninvgauss,
    "ncf": _ncf,
    "nct": _nct,
    "tukeylambda": _tukeylambda,
}
