"""Expected values that share no code with steadyfit: SciPy's distributions and brute force."""

import numpy as np
from scipy import optimize, stats


class _InverseGaussian(type(stats.invgauss)):
    """SciPy's own quantiles give up in the far tails, so these bisect its probabilities."""

    def _ppf(self, p, mu):
        return _bisect(lambda x: self._logcdf(x, mu) > np.log(p), mu + 0 * p)

    def _isf(self, p, mu):
        return _bisect(lambda x: ~(self._logsf(x, mu) > np.log(p)), mu + 0 * p)


def _bisect(beyond, x):
    for halvings in range(48):
        with np.errstate(all="ignore"):
            x = x * np.exp(np.where(beyond(x), -4, 4) / 2**halvings)
    return x


_inverse_gaussian = _InverseGaussian(a=0.0, name="invgauss")
_LEGENDRE = np.polynomial.legendre.leggauss(40)
_PLACED = {"location": 10.0, "scale": 2.0}
# name: (parameters to test at, SciPy's distribution for given parameters)
FAMILIES = {
    "normal": ({"mean": 10.0, "sd": 2.0}, lambda mean, sd: stats.norm(mean, sd)),
    "lognormal": (
        {"meanlog": 1.0, "sdlog": 0.6},
        lambda meanlog, sdlog: stats.lognorm(sdlog, scale=np.exp(meanlog)),
    ),
    "exponential": ({"rate": 0.5}, lambda rate: stats.expon(scale=1 / rate)),
    "gamma": ({"shape": 2.5, "scale": 3.0}, lambda shape, scale: stats.gamma(shape, scale=scale)),
    "weibull": (
        {"shape": 1.5, "scale": 3.0},
        lambda shape, scale: stats.weibull_min(shape, scale=scale),
    ),
    "poisson": ({"mean": 5.0}, lambda mean: stats.poisson(mean)),
    "logistic": (_PLACED, lambda location, scale: stats.logistic(location, scale)),
    "loglogistic": (
        {"shape": 3.0, "scale": 2.0},
        # Burr's distribution with d = 1 is Fisk's, and SciPy keeps more digits in its upper tail.
        lambda shape, scale: stats.burr12(shape, 1, scale=scale),
    ),
    "gumbel": (_PLACED, lambda location, scale: stats.gumbel_r(location, scale)),
    "laplace": (_PLACED, lambda location, scale: stats.laplace(location, scale)),
    "student_t": (_PLACED | {"df": 3.0}, lambda location, scale, df: stats.t(df, location, scale)),
    "gev": (
        _PLACED | {"shape": 0.2},
        lambda location, scale, shape: stats.genextreme(-shape, location, scale),
    ),
    "genpareto": (
        {"shape": 0.3, "scale": 2.0},
        lambda shape, scale: stats.genpareto(shape, scale=scale),
    ),
    "pareto": (
        {"shape": 2.5, "minimum": 3.0},
        lambda shape, minimum: stats.pareto(shape, scale=minimum),
    ),
    "inverse_gaussian": (
        {"mean": 2.0, "shape": 5.0},
        lambda mean, shape: _inverse_gaussian(mean / shape, scale=shape),
    ),
    "beta": ({"a": 2.0, "b": 6.0}, lambda a, b: stats.beta(a, b)),
    "binomial": ({"n": 100, "p": 0.1}, lambda n, p: stats.binom(n, p)),
    "negative_binomial": (
        {"mean": 8.0, "size": 2.0},
        lambda mean, size: stats.nbinom(size, size / (size + mean)),
    ),
    "geometric": ({"p": 0.2}, lambda p: stats.nbinom(1, p)),
}
# log dx/dy for the families that are weighted on a scale y other than x
_LOGGED = "lognormal exponential gamma weibull loglogistic genpareto pareto inverse_gaussian"
LOG_SLOPES = dict.fromkeys(_LOGGED.split(), np.log) | {"beta": lambda x: np.log(x * (1 - x))}


def known(family):
    """Return the parameters that this family cannot fit."""
    return {"n": truth(family)["n"]} if family == "binomial" else {}


def unknown(family):
    return {name: value for name, value in truth(family).items() if name not in known(family)}


def truth(family):
    return FAMILIES[family][0]


def frozen(family, params=None):
    return FAMILIES[family][1](**(params or truth(family)))


def is_discrete(dist):
    return hasattr(dist, "pmf")


def log_density(dist, x):
    return dist.logpmf(x) if is_discrete(dist) else dist.logpdf(x)


def sample(family, n, seed, junk=0.0):
    """Return n values, of which the first ``junk`` share lie far in the upper tail."""
    rng, dist = np.random.default_rng(seed), frozen(family)
    x = dist.rvs(n, random_state=rng).astype(float)
    count = round(junk * n)
    tails = 10 ** -rng.uniform(12, 15, count)
    x[:count] = dist.isf(tails) + (dist.isf(1e-12) if is_discrete(dist) else 0)
    return x


def maximise(function, start):
    """Return the named parameters at the maximum nearest ``start``, by Nelder and Mead."""
    scale = np.array([abs(value) or 1.0 for value in start.values()])

    def loss(scaled):
        with np.errstate(all="ignore"):
            value = function(dict(zip(start, scaled * scale, strict=True)))
        return -value if np.isfinite(value) else 1e300

    options = {"xatol": 1e-8, "fatol": 1e-13, "maxiter": 4000}
    begin = np.array(list(start.values())) / scale
    best = optimize.minimize(loss, begin, method="Nelder-Mead", options=options)
    return dict(zip(start, best.x * scale, strict=True))


def lq_likelihood(dist, x, q):
    """Ferrari's raw objective."""
    log_f = log_density(dist, x)
    return log_f.sum() if q == 1 else np.expm1((1 - q) * log_f).sum() / (1 - q)


def gamma_likelihood(dist, x, q, log_slope=np.zeros_like):
    """The corrected objective. ``log_slope`` is log dx/dy for the scale y of the weights."""
    g = (1 - q) / q
    weights = np.exp(g * (log_density(dist, x) + log_slope(x)))
    return np.log(weights.mean()) / g - log_mean_power(dist, g, log_slope) / (1 + g)


def log_mean_power(dist, g, log_slope):
    """Return the log of the density's own mean power g."""

    def power(values):
        return np.exp(g * (log_density(dist, values) + log_slope(values)))

    if is_discrete(dist):
        k = np.arange(min(2000.0, dist.support()[1] + 1))
        expected = np.nansum(dist.pmf(k) * power(k))
    else:
        # Nodes crowd toward the median from both sides, since a density may have a kink there.
        roots, widths = _LEGENDRE
        z, widths = 3.95 * np.r_[-1 - roots, 1 + roots], 3.95 * np.r_[widths, widths]
        values = np.where(z < 0, dist.ppf(stats.norm.cdf(z)), dist.isf(stats.norm.sf(z)))
        expected = np.nansum(power(values) * stats.norm.pdf(z) * widths)
    return np.log(expected)
