"""The contaminated samples and the loss on which accuracy is judged. Uses SciPy alone."""

import numpy as np
from scipy import stats

SIZES = (20, 50, 200, 1000)
CLEAN = (0.0, 0.0, 1.0)
# (share of junk, mean and sd of its normal score)
DIRTY = (
    *((share, mean, 1.0) for share in (0.05, 0.1, 0.2) for mean in (4.0, 6.0, 10.0)),
    (0.1, -6.0, 1.0),
    (0.3, 10.0, 1.0),
    (0.1, 0.0, 3.0),
    (0.1, 0.0, 10.0),
    (0.05, 25.0, 1.0),
    (0.2, 25.0, 1.0),
)
# Junk within 4 standard deviations of the bulk, or only three times as wide, overlaps it.
KINDS = {
    "clean": (CLEAN,),
    "distinct": tuple(junk for junk in DIRTY if abs(junk[1]) >= 6 or junk[2] >= 10),
    "overlapping": tuple(junk for junk in DIRTY if abs(junk[1]) < 6 and junk[2] < 10),
}
# name: (true parameters, the SciPy distribution for given parameters)
FAMILIES = {
    "normal": ((10.0, 2.0), stats.norm),
    "lognormal": ((1.0, 0.6), lambda meanlog, sdlog: stats.lognorm(sdlog, scale=np.exp(meanlog))),
    "exponential": ((0.5,), lambda rate: stats.expon(scale=1 / rate)),
    "gamma": ((0.7, 3.0), lambda shape, scale: stats.gamma(shape, scale=scale)),
    "weibull": ((1.5, 3.0), lambda shape, scale: stats.weibull_min(shape, scale=scale)),
    "poisson": ((5.0,), stats.poisson),
    "logistic": ((10.0, 2.0), stats.logistic),
    "laplace": ((10.0, 2.0), stats.laplace),
    "student_t": ((10.0, 2.0, 3.0), lambda location, scale, df: stats.t(df, location, scale)),
    "gumbel": ((10.0, 2.0), stats.gumbel_r),
    "gev": ((10.0, 2.0, 0.2), lambda location, scale, xi: stats.genextreme(-xi, location, scale)),
    "genpareto": ((0.3, 2.0), lambda shape, scale: stats.genpareto(shape, scale=scale)),
    "pareto": ((2.5, 3.0), lambda shape, minimum: stats.pareto(shape, scale=minimum)),
    "loglogistic": ((3.0, 2.0), lambda shape, scale: stats.burr12(shape, 1, scale=scale)),
    "inverse_gaussian": ((2.0, 5.0), lambda mean, shape: stats.invgauss(mean / shape, scale=shape)),
    "beta": ((2.0, 20.0), stats.beta),
    "binomial": ((90, 0.1), stats.binom),
    "negative_binomial": ((5.0, 2.0), lambda mean, size: stats.nbinom(size, size / (size + mean))),
    "geometric": ((0.3,), lambda p: stats.nbinom(1, p)),
}
DEFAULT_FAMILIES = list(FAMILIES)[:6]
# Parameters that a family cannot fit.
FIXED = {"binomial": {"n": FAMILIES["binomial"][0][0]}}


def truth(family):
    params, distribution = FAMILIES[family]
    return distribution(*params)


def at_normal_score(distribution, z):
    """Return F⁻¹(Φ(z)), accurately in both tails."""
    tail = stats.norm.sf(np.abs(z))
    if hasattr(distribution, "pmf"):
        # SciPy's discrete isf fails for tiny probabilities.
        upper = np.searchsorted(-distribution.sf(np.arange(2000)), -tail)
    elif distribution.dist.name == "invgauss":
        # So do both of the inverse Gaussian's quantile functions.
        x = distribution.mean() * np.geomspace(1e-3, 1e3, 20_000)
        lower = np.interp(np.log(tail), distribution.logcdf(x), x)
        return np.where(z < 0, lower, np.interp(-np.log(tail), -distribution.logsf(x), x))
    else:
        upper = distribution.isf(tail)
    return np.where(z < 0, distribution.ppf(tail), upper)


def draw(distribution, n, scenario, replicates, rng):
    """Return samples, one a row, and how many of the first values in each row are junk."""
    share, mean, sd = scenario
    junk = round(share * n)
    samples = distribution.rvs(size=(replicates, n), random_state=rng).astype(float)
    z = np.clip(rng.normal(mean, sd, (replicates, junk)), -12, 30)
    samples[:, :junk] = at_normal_score(distribution, z)
    return samples, junk


def hellinger_loss(family, params):
    """Return the squared Hellinger distance from the truth; a failed fit scores the worst, 1."""
    true = truth(family)
    fitted = FAMILIES[family][1](*(np.asarray(column)[:, None] for column in params))
    with np.errstate(all="ignore"):
        if hasattr(true, "pmf"):
            k = np.arange(100)
            affinity = np.sqrt(true.pmf(k) * fitted.pmf(k)).sum(axis=1)
        else:
            z, step = np.linspace(-9, 9, 121, retstep=True)
            x = at_normal_score(true, z)
            root_ratio = np.exp(0.5 * (fitted.logpdf(x) - true.logpdf(x)))
            affinity = root_ratio @ (stats.norm.pdf(z) * step)
    return np.nan_to_num(1 - affinity, nan=1.0)


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))
