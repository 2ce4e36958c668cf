"""Sampling weights against weighted estimators with known forms."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.random import default_rng as G
from pytest import approx
from typer.testing import CliRunner

import steadyfit as sf
from steadyfit.cli.app import app

X, W = G(0).normal(size=300), G(1).gamma(2, size=300)
Y = 1 + 2 * X + G(2).normal(size=300)


def test_a_weighted_mean_has_the_designs_error():
    result, mean = sf.fit(Y, "normal", weights=W, method=sf.MLq(1)), np.average(Y, weights=W)
    assert result.params["mean"] == approx(mean)
    assert result.params["sd"] == approx(np.sqrt(np.cov(Y, aweights=W, ddof=0)))
    assert result.se["mean"] == approx(np.linalg.norm(W * (Y - mean)) / W.sum(), rel=0.01)


def test_a_weighted_regression_matches_statsmodels():
    peer = sm.WLS(Y, sm.add_constant(X), weights=W).fit(cov_type="HC0")
    result = sf.regress(Y, X, weights=W, method=sf.MLq(1))
    assert list(result.params.values()) == approx(peer.params)
    assert list(result.se.values()) == approx(peer.bse, rel=0.01)


def test_a_weighted_covariance():
    result = sf.fit(np.c_[X, Y], "multivariate_normal", weights=W, method=sf.MLq(1))
    assert result.params["cov"] == approx(np.cov(X, Y, aweights=W, ddof=0))


def test_groups_take_their_own_weights():
    by = np.arange(300) % 3
    fits = sf.fit_many(Y, "normal", by=by, weights=W)
    for group in range(3):
        single = sf.fit(Y[by == group], "normal", weights=W[by == group])
        assert fits[group].params == approx(single.params)
        assert fits[group].se == approx(single.se)


def test_a_row_of_no_weight_is_no_outlier():
    x, weights = np.r_[X, 50, 60], np.r_[W, 1, 0]
    assert sf.fit(x, "normal", weights=weights).n_outliers == 1


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (["fit", "-", "-c", "y", "-f", "normal"], lambda: sf.fit(Y, "normal", weights=W)),
        (["regress", "-", "y ~ x"], lambda: sf.regress("y ~ x", {"x": X, "y": Y}, weights=W)),
    ],
)
def test_the_command_line_takes_weights(command, expected):
    import json

    text = "x,y,w\n" + "".join(f"{x},{y},{w}\n" for x, y, w in zip(X, Y, W, strict=True))
    output = CliRunner().invoke(app, [*command, "--weights", "w", "--json"], input=text).stdout
    assert json.loads(output)["params"] == approx(expected().params)
