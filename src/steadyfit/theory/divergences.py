"""The q-logarithm, and the divergences and entropies built on it (Ferrari 2008, section 2)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from steadyfit.methods import check_positive
from steadyfit.models.variable import asymptotics
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special
from steadyfit.theory.shared import gauss_rule, plain, quietly

# Integrals run between the quantiles at these normal scores, where probabilities underflow.
_SCORES = np.linspace(0, 37, 371)
_MOST_COUNTS = 2**21


@quietly
def q_log(u: Any, q: float) -> Any:
    """Return the q-logarithm (u^(1−q) − 1)/(1 − q), which is log u at q = 1.

    >>> q_log([1, 4, 9], 0.5)
    array([0., 2., 4.])
    """
    if (np.asarray(u) < 0).any():
        raise ValueError("The q-logarithm needs values of 0 or more.")
    return plain(_q_log_of_log(np.log(u), _finite_q(q)))


@quietly
def power_divergence(g: Any, f: Any, q: float) -> float:
    """Return −E_f[L_q(g/f)]/q, the divergence (2.1) of the distribution g from the truth f.

    Any real q is allowed; q = 0 is the limit, the Kullback–Leibler divergence of f from g.

    >>> from scipy.stats import norm
    >>> round(power_divergence(norm(1, 1), norm(0, 1), 0.8), 4)
    0.4805
    """
    if _finite_q(q) < 0.5:
        # The same divergence, in a form with no 0/0 at q = 0.
        g, f, q = f, g, 1 - q
    log_g, log_f, log_widths = _log_densities(g, f)
    return max(0.0, -_mean_q_log(log_g - log_f, log_f + log_widths, q, f) / q)


def kullback_leibler(g: Any, f: Any) -> float:
    """Return ∫f log(f/g), the power divergence at q = 1.

    >>> round(kullback_leibler([0.25, 0.75], [0.5, 0.5]), 4)
    0.1438
    """
    return power_divergence(g, f, 1)


def hellinger(g: Any, f: Any) -> float:
    """Return ∫(√g − √f)², from 0 to 2. It is *half* the power divergence at q = ½.

    >>> hellinger([1, 0], [0, 1])
    2.0
    """
    return power_divergence(g, f, 0.5) / 2


def pearson_chi2(g: Any, f: Any) -> float:
    """Return ∫(f − g)²/2g, the power divergence at q = 2.

    >>> round(pearson_chi2([0.25, 0.75], [0.5, 0.5]), 4)
    0.1667
    """
    return power_divergence(g, f, 2)


def neyman_chi2(g: Any, f: Any) -> float:
    """Return ∫(f − g)²/2f, the power divergence at q = −1.

    >>> round(neyman_chi2([0.25, 0.75], [0.5, 0.5]), 4)
    0.125
    """
    return power_divergence(g, f, -1)


@quietly
def q_entropy(g: Any, f: Any, q: float) -> float:
    """Return −E_f[L_q(g)], equation (2.13). With g = f and q = 1 it is Shannon's entropy.

    >>> round(q_entropy([0.5, 0.5], [0.5, 0.5], 1), 4)
    0.6931
    """
    log_g, log_f, log_widths = _log_densities(g, f)
    return -_mean_q_log(log_g, log_f + log_widths, _finite_q(q), f)


@quietly
def escort(f: Any, q: float) -> Array | Callable[[Any], Any]:
    """Return f^(1/q), scaled to total 1: the distribution of least q-entropy against f.

    Probabilities give probabilities, and a SciPy distribution gives a density function.

    >>> escort([0.25, 0.75], 0.5)
    array([0.1, 0.9])
    """
    check_positive("q", q)
    _, log_f, log_widths = _log_densities(f, f)
    log_terms = log_f / q + log_widths
    peak = log_terms.max()
    log_total = peak + np.log(_total(np.exp(log_terms - peak), f))
    if not _is_scipy(f):
        return np.exp(np.log(_probabilities(f)) / q - log_total)
    return lambda x: plain(np.exp(_log_density(f, x) / q - log_total))


def _log_densities(g: Any, f: Any) -> tuple[Array, Array, Array]:
    """Return log g, log f and the log quadrature weights, at ordered points where f > 0."""
    if len({(_is_scipy(d), hasattr(d, "logpmf")) for d in (g, f)}) > 1:
        raise ValueError(
            "The two distributions must be of one kind: both continuous, both discrete, or both "
            "lists of probabilities."
        )
    if _is_scipy(f):
        x, widths = _counts_of(f) if hasattr(f, "logpmf") else _nodes_of(g, f)
        log_g, log_f = _log_density(g, x), _log_density(f, x)
    else:
        log_g, log_f = np.log(_probabilities(g)), np.log(_probabilities(f))
        if len(log_g) != len(log_f):
            raise ValueError(f"The lists hold {len(log_g)} and {len(log_f)} probabilities.")
        widths = np.ones(len(log_f))
    # Rounding can put a node on a pole at the end of a support.
    kept = np.isfinite(log_f) & (log_g < np.inf)
    if not kept.any():
        raise ValueError("The distribution has no density; check its parameters.")
    return log_g[kept], log_f[kept], np.log(widths[kept])


def _nodes_of(g: Any, f: Any) -> tuple[Array, Array]:
    tails = scipy_special().ndtr(-_SCORES)
    of_g, of_f = (np.concatenate([d.ppf(tails), d.isf(tails), d.support()]) for d in (g, f))
    of_f = of_f[np.isfinite(of_f)]
    within = (of_g > of_f.min(initial=np.inf)) & (of_g < of_f.max(initial=-np.inf))
    x, widths = gauss_rule(np.union1d(of_f, of_g[within]))
    return x.ravel(), widths.ravel()


def _counts_of(f: Any) -> tuple[Array, Array]:
    centre, reach = f.median(), 64
    while reach < _MOST_COUNTS and f.pmf([centre - reach, centre + reach]).max() > 0:
        reach *= 2
    return centre + np.arange(-reach, reach + 1), np.ones(2 * reach + 1)


def _mean_q_log(log_u: Array, log_mass: Array, q: float, f: Any) -> float:
    """Return Σ mass·L_q(u), where a huge u may meet a tiny mass."""
    mass, exponent = np.exp(log_mass), (1 - q) * log_u
    large = (np.exp(exponent + log_mass) - mass) / np.float64(1 - q)
    terms = np.where(exponent > 1, large, mass * _q_log_of_log(log_u, q))
    # Far out, a library's log density can underflow; that is no gap in its support.
    return _total(terms[(mass > 0) | np.isfinite(log_u)], f)


def _total(terms: Array, f: Any) -> float:
    """Add up an integral over f, unless its outermost terms show that the tails were cut short."""
    total = float(terms.sum())
    if _is_scipy(f) and np.isfinite(total):
        # A sum over counts may properly end where the support does.
        cut = np.isinf(f.support()) if hasattr(f, "logpmf") else np.array([True, True])
        if (np.abs(terms[[0, -1]][cut]) > asymptotics.NEGLIGIBLE * np.abs(terms).sum()).any():
            raise ValueError("The integral is infinite, or lies too far in the tails to compute.")
    return total


def _q_log_of_log(log_u: Array, q: float) -> Array:
    return log_u if q == 1 else np.expm1((1 - q) * log_u) / (1 - q)


def _is_scipy(distribution: Any) -> bool:
    return hasattr(distribution, "ppf")


def _log_density(distribution: Any, x: Any) -> Array:
    return distribution.logpmf(x) if hasattr(distribution, "logpmf") else distribution.logpdf(x)


def _probabilities(values: Any) -> Array:
    p = np.asarray(values)
    if not (p.ndim == 1 and p.dtype.kind in "iuf" and (p >= 0).all() and abs(p.sum() - 1) < 1e-6):
        raise ValueError(
            "A distribution must be one from scipy.stats, such as norm(0, 1) or a fit's .dist, "
            "or a list of probabilities that add up to 1."
        )
    return p / p.sum()


def _finite_q(q: float) -> float:
    if np.ndim(q) or np.asarray(q).dtype.kind not in "iuf" or not np.isfinite(q):
        raise ValueError(f"q must be a finite number, not {q!r}.")
    return q
