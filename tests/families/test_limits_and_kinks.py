"""Fits that end on a bound, beside an end of the support or on a kink, against direct searches."""

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, stats

import steadyfit as sf

G = np.random.default_rng
pytestmark = pytest.mark.filterwarnings("ignore::steadyfit.FitWarning")


def gain_nearby(cost, start):
    options = {"xatol": 1e-9, "fatol": 1e-11, "maxfev": 3000}
    return cost(start) - optimize.minimize(cost, start, method="Nelder-Mead", options=options).fun


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("shape", "n"), [(0.5, 50), (0.5, 5000), (1.0, 5000)])
def test_pearson_iii_beyond_its_greatest_skew_is_the_best_fit_at_that_skew(shape, n, sign):
    x = sign * G(0).gamma(shape, size=n)
    fit = sf.fit(x, "pearson_iii", method=sf.MLq(1))
    mean, sd, skew = fit.params.values()
    assert (fit.status, skew) == ("at a limit", sign * 1.9)
    assert gain_nearby(lambda p: stats.pearson3.nnlf((skew, *p), x), [mean, sd]) < 1e-4
    assert sf.fit(x, "pearson_iii").status == "at a limit"


@pytest.mark.parametrize("seed", range(3))
def test_pearson_iii_with_its_end_beside_the_lowest_row_is_a_shifted_gamma(seed):
    x = G(seed).gamma(1.3, size=5000)
    ours = sf.fit(x, "pearson_iii").dist.logpdf(x).sum()
    size, *rest = stats.gamma.fit(x, 1.3, loc=0, scale=1)
    assert ours == approx(stats.gamma.logpdf(x, size, *rest).sum(), abs=1e-2)


def test_a_search_along_a_ridge_reaches_the_bound_that_cuts_it():
    for seed in range(20):
        x = 4 - G(seed).weibull(1.5, 110)
        fit = sf.fit(x, "sinh_arcsinh")
        assert fit.status in ("ok", "at a limit")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("censored", [False, True])
def test_a_truncated_laplace_reaches_its_maximum(seed, censored):
    rng, (low, high) = G(seed), (-1, 9)
    x = rng.laplace(1, 2, 600)
    x = x[(x > low) & (x < high)]
    y = np.minimum(x, rng.uniform(1, 9, len(x))) if censored else x

    def cost(params):
        law = stats.laplace(*params)
        seen = np.where(y < x, np.log(law.cdf(high) - law.cdf(y)), law.logpdf(y))
        return len(y) * np.log(law.cdf(high) - law.cdf(low)) - seen.sum()

    rows = sf.Intervals(y, np.where(y < x, np.inf, y)) if censored else y
    fit = sf.fit(rows, "laplace", truncated=(low, high), method=sf.MLq(1))
    assert gain_nearby(cost, list(fit.params.values())) < 3e-3


def test_a_start_that_leaves_out_the_lowest_row_is_drawn_back():
    for seed in range(4):
        assert sf.fit(G(seed).gamma(1, size=50_000), "pearson_iii").status == "at a limit"
