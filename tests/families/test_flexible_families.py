"""The families with a free skew, and angles, against SciPy."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats

import steadyfit as sf
from steadyfit.families import find_family

G = np.random.default_rng


def sinh_arcsinh_cdf(x, location, scale, skew, tail):
    return stats.norm.cdf(np.sinh(tail * np.arcsinh((x - location) / scale) - skew))


def generalised_gamma_cdf(x, mu, sigma, shape):
    power = shape / sigma
    return stats.gengamma.cdf(x, shape**-2, power, scale=np.exp(mu) * (shape**2) ** (1 / power))


def pearson_cdf(x, mean, sd, skew):
    return stats.pearson3.cdf(x, skew, mean, sd)


def log_pearson_cdf(x, *params):
    return pearson_cdf(np.log(x), *params)


CASES = [
    ("sinh_arcsinh", sinh_arcsinh_cdf, (3, 2, 0.5, 0.7)),
    ("generalised_gamma", generalised_gamma_cdf, (1, 0.5, 0.7)),
    ("generalised_gamma", generalised_gamma_cdf, (1, 0.5, -0.6)),
    ("pearson_iii", pearson_cdf, (10, 2, 0.8)),
    ("log_pearson_iii", log_pearson_cdf, (2, 0.4, -0.5)),
]


def member(name, params):
    family = find_family(name)
    return family.frozen(stats, **dict(zip(family.parameters, params, strict=True)))


@pytest.mark.parametrize(("name", "cdf", "params"), CASES)
def test_distributions_match_their_definitions(name, cdf, params):
    dist, p = member(name, params), np.array([1e-6, 0.2, 0.7, 0.999])
    assert cdf(dist.ppf(p), *params) == pytest.approx(p, rel=1e-6)
    assert dist.sf(dist.isf(p)) == pytest.approx(p, rel=1e-6)
    assert integrate.quad(dist.pdf, *dist.ppf(p[1:3]))[0] == pytest.approx(0.5)
    assert dist.mean() == pytest.approx(integrate.quad(dist.ppf, 0, 1)[0], rel=1e-4)


@pytest.mark.parametrize(("name", "cdf", "params"), CASES)
def test_junk_leaves_the_maximum_likelihood_fit(name, cdf, params):
    x = member(name, params).ppf(G(0).random(400))

    def loss(p):
        return -np.log(np.fmax(cdf(x + 1e-4, *p) - cdf(x - 1e-4, *p), 1e-300)).sum()

    best = optimize.minimize(loss, params, method="Nelder-Mead", options={"xatol": 1e-5}).x
    fit = sf.fit(np.r_[x, [1e6] * 20], name)
    assert list(fit.params.values()) == pytest.approx(best, abs=5e-3)
    assert fit.n_outliers == 20


def test_a_shape_of_zero_is_the_lognormal():
    x = np.array([0.3, 1.0, 9.0])
    for shape in (0.0, 1e-5):
        dist = member("generalised_gamma", (0, 1, shape))
        assert dist.cdf(x) == pytest.approx(stats.lognorm.cdf(x, 1), abs=1e-5)
        assert dist.pdf(x) == pytest.approx(stats.lognorm.pdf(x, 1), abs=1e-5)


@pytest.mark.parametrize("turn", [0.0, 3.1, -2.0])
def test_angles_have_no_ends(turn):
    angles = G(1).vonmises(0, 12, 300)
    concentration, direction, _ = stats.vonmises.fit(angles, fscale=1)
    fit = sf.fit((np.r_[angles, 3.0, -3.1] + turn) % (2 * np.pi), "von_mises")
    assert np.sin((fit.params["direction"] - turn - direction) / 2) == pytest.approx(0, abs=1e-4)
    assert fit.params["concentration"] == pytest.approx(concentration, rel=1e-3)
    assert np.flatnonzero(fit.outliers).tolist() == [300, 301]
    assert fit.quantile(0.8).value == pytest.approx(fit.dist.ppf(0.8), abs=1e-4)


def test_a_mixture_of_angles_may_straddle_the_cut():
    angles = np.r_[G(2).vonmises(np.pi, 9, 300), G(3).vonmises(0, 9, 200)]
    fit = sf.fit(angles, sf.Mixture("von_mises"))
    directions = [np.cos(part.params["direction"]) for part in fit.components]
    assert directions == pytest.approx([-1, 1], abs=0.01)
