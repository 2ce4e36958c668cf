"""The short cuts for many levels and for canonical links, against dense algebra and SciPy."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx
from scipy import special, stats
from statsmodels.genmod import families

import steadyfit as sf
from steadyfit.models.linear.canonical import from_peak, log_peak
from steadyfit.models.linear.products import Design
from steadyfit.models.linear.response import Response


@pytest.mark.parametrize(
    ("width", "rows", "filled"), [(3, 50, 1), (9, 2000, 1), (60, 400, 0.04), (60, 400, 0.5)]
)
def test_products_are_those_of_dense_columns(width, rows, filled):
    rng = np.random.default_rng(width)
    z = rng.normal(size=(width, rows)) * (rng.random((width, rows)) < filled)
    design, weights, matrix = Design(z), rng.random((2, rows)), rng.normal(size=(width, width))
    assert design.at(matrix) == approx(matrix @ z)
    assert design.at(matrix[:2]) == approx(matrix[:2] @ z)
    assert design.sums(weights) == approx(weights @ z.T)
    assert design.grams(weights) == approx(np.einsum("kn,in,jn->kij", weights, z, z))
    assert design.quadratic_forms(matrix) == approx(np.einsum("in,ij,jn->n", z, matrix, z))


@pytest.mark.filterwarnings("ignore::steadyfit.FitWarning")
@pytest.mark.parametrize("formula", ["y ~ 0 + g", "y ~ 0 + g + x + h", "y ~ g * x"])
@pytest.mark.parametrize("family", ["normal", "poisson"])
def test_many_levels_match_statsmodels(formula, family):
    rng, n = np.random.default_rng(3), 1500
    level, x = np.arange(n) % 110, rng.normal(5, 1, n)
    data = pd.DataFrame({"g": [f"g{k}" for k in level], "h": rng.choice([*"abc"], n), "x": x})
    data["y"] = rng.poisson(np.exp(1 + 0.3 * x + 0.3 * np.sin(level)))
    theirs = smf.glm(
        formula, data, family=families.Poisson() if family == "poisson" else families.Gaussian()
    ).fit()
    ours = sf.regress(formula, data, family, method=sf.MLq(1))
    assert ours.fitted == approx(theirs.fittedvalues.to_numpy(), rel=1e-6)


@pytest.mark.parametrize("mean", [1e-9, 0.3, 40.0, 1e6])
def test_canonical_counts_have_scipys_probabilities(mean):
    y, response = np.floor(mean + np.sqrt(mean) * np.arange(4.0)), Response.named("poisson")
    ones = np.ones(4)
    log, (score,), (bend,) = from_peak(response, y, ones, np.log(mean) * ones)
    assert log + log_peak(response, y, ones) == approx(stats.poisson.logpmf(y, mean), abs=1e-8)
    assert (score, bend) == (approx(y - mean, abs=1e-8), approx(mean * ones))


@pytest.mark.parametrize("eta", [-30.0, -1.0, 0.0, 2.0, 30.0])
def test_canonical_shares_have_the_binomials_probabilities(eta):
    y, n = np.array([0, 1, 0, 5, 10, 700.0]), np.array([1, 1, 10, 10, 10, 1000.0])
    response, p, q = Response.named("binomial"), special.expit(eta), special.expit(-eta)
    log, (score,), (bend,) = from_peak(response, y, n, np.full(6, eta))
    expected = np.log(special.comb(n, y)) + y * np.log(p) + (n - y) * np.log(q)
    assert log + log_peak(response, y, n) == approx(expected, abs=1e-9)
    assert (score, bend) == (approx(y * q - (n - y) * p), approx(n * p * q, rel=1e-9, abs=0))
