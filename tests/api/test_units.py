"""Every public function gives the same answer from another origin and in other units."""

import datetime

import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng as G
from pytest import approx

import steadyfit as sf
from steadyfit.sklearn import MLqCovariance, MLqRegressor

FRAMES = [(1e-100, 0.0), (1e100, 0.0), (1.0, 1.7e9), (1.0, 1e13), (1e100, 1e110)]
EVERY_FRAME = pytest.mark.parametrize(("unit", "origin"), FRAMES)
SEEDS = pytest.mark.parametrize("seed", range(3))
# Values on this grid are exact at every origin, so that a difference is the fit's own.
STEP = 2.0**-9


def sample(seed, n=200):
    x = np.round(G(seed).normal(0, 2, n) / STEP) * STEP
    x[: n // 20] += 40
    return x


def near(expected):
    """A float at 1e13 has a step of 0.002."""
    return approx(np.asarray(expected, dtype=float), abs=5e-3, rel=1e-3)


@SEEDS
@EVERY_FRAME
@pytest.mark.parametrize("method", [None, sf.MLq(0.8), sf.Hellinger()], ids=repr)
@pytest.mark.parametrize("family", ["normal", "logistic", "gumbel"])
@pytest.mark.filterwarnings("ignore::steadyfit.FitWarning")
def test_one_variable(family, method, unit, origin, seed):
    x = sample(seed)
    found, expected = (sf.fit(y, family, method=method) for y in (x * unit + origin, x))
    (place, spread), (low, high) = found.params.values(), next(iter(found.conf_int().values()))
    assert np.array([place - origin, spread]) / unit == near(list(expected.params.values()))
    assert np.array(list(found.se.values())) / unit == near(list(expected.se.values()))
    assert (np.array([low, high]) - origin) / unit == near(next(iter(expected.conf_int().values())))
    assert (found.outliers == expected.outliers).all()
    moved, still = found.quantile(0.99), expected.quantile(0.99)
    assert (np.r_[moved.value, moved.low, moved.high] - origin) / unit == near(
        [still.value, still.low, still.high]
    )
    moved, still = found.tail(3 * unit + origin), expected.tail(3)
    assert np.r_[moved.value, moved.low, moved.high] == near([still.value, still.low, still.high])


@EVERY_FRAME
def test_groups_censoring_rankings_and_the_bootstrap(unit, origin):
    x = sample(3, 400)[::-1]
    y, by = x * unit + origin, np.arange(400) % 4
    found, expected = (sf.fit_many(z, "normal", by=by) for z in (y, x))
    assert (found.params["mean"] - origin) / unit == near(expected.params["mean"])
    assert (found.outliers == expected.outliers).all()
    found, expected = (
        sf.fit(sf.Intervals.right_censored(z, by == 0), "normal").conf_int()["sd"] for z in (y, x)
    )
    assert np.array(found) / unit == near(expected)
    found, expected = (sf.compare(z, ["gumbel", "normal", "laplace"]).best for z in (y, x))
    assert found.family == expected.family
    assert found.bootstrap(50).se["sd"] / unit == near(expected.bootstrap(50).se["sd"])
    # A cell's edge is rounded at a large origin, so a row or two may change cells.
    assert found.goodness_of_fit().pvalue == approx(expected.goodness_of_fit().pvalue, abs=0.25)


@SEEDS
@EVERY_FRAME
def test_the_test_of_location(unit, origin, seed):
    x, y = sample(seed), sample(seed + 9) + 0.25
    found = sf.location_test(x * unit + origin, y * unit + origin)
    assert found.statistic == approx(sf.location_test(x, y).statistic, abs=0.02)
    found = sf.location_test(x * unit + origin, mu=origin)
    assert found.statistic == approx(sf.location_test(x).statistic, abs=0.02)


@SEEDS
@EVERY_FRAME
@pytest.mark.parametrize("family", ["normal", "poisson"])
def test_regression(family, unit, origin, seed):
    x = sample(seed + 20)[10:]
    y = sample(seed)[:190] + x if family == "normal" else G(seed).poisson(np.exp(1 + x / 4))
    stretch, start = (unit, origin) if family == "normal" else (1, 0)
    found = sf.regress("y ~ x", {"x": x * unit + origin, "y": y * stretch + start}, family)
    expected = sf.regress("y ~ x", {"x": x, "y": y}, family)
    assert np.array(found.conf_int()["x"]) * unit / stretch == near(expected.conf_int()["x"])
    assert (found.outliers == expected.outliers).all()
    for interval in ("confidence", "prediction"):
        moved = found.predict({"x": x[:5] * unit + origin}, interval=interval)
        still = expected.predict({"x": x[:5]}, interval=interval)
        assert (np.r_[moved.low, moved.high] - start) / stretch == near(
            np.r_[still.low, still.high]
        )


@EVERY_FRAME
def test_tables_and_scikit_learn(unit, origin):
    x = np.c_[sample(4), sample(5)]
    y = x * unit + origin
    found, expected = (sf.fit(z, "multivariate_normal") for z in (y, x))
    assert found.params["cov"] / unit**2 == near(expected.params["cov"])
    assert found.mahalanobis(y[:20]) == near(expected.mahalanobis(x[:20]))
    assert (found.outliers == expected.outliers).all()
    assert MLqCovariance().fit(y).mahalanobis(y) == near(MLqCovariance().fit(x).mahalanobis(x))
    found, expected = (
        MLqRegressor().fit(z[10:, :1], z[10:, 1]).predict(z[10:20, :1]) for z in (y, x)
    )
    assert (found - origin) / unit == near(expected)


def test_an_exact_line_on_timestamps():
    t = 1.7e9 + np.linspace(0, 60, 200)
    with pytest.warns(sf.FitWarning, match="exact fit"):
        result = sf.regress("y ~ t", {"t": t, "y": 3 + 0.5 * np.linspace(0, 60, 200)})
    assert (result.params["t"], result.n_outliers) == (approx(0.5), 0)


@pytest.mark.parametrize("unit", [1e300, 1e-300])
def test_a_million_values_in_extreme_units(unit):
    x = G(6).normal(size=10**6)
    found = sf.fit(x * unit, "normal")
    assert found.params["sd"] / unit == approx(x.std(), abs=1e-5)
    assert found.se["sd"] / unit == approx(np.sqrt(0.5e-6), rel=0.02)


def test_durations_are_said_to_be_seconds():
    waits = pd.Series([datetime.timedelta(minutes=m) for m in G(7).normal(10, 1, 40)])
    rows = pd.DataFrame({"wait": waits, "x": G(8).normal(size=40), "z": G(9).normal(size=40)})
    single = sf.fit(waits, "normal")
    assert single.params["mean"] == approx(waits.mean().total_seconds())
    for result in (
        single,
        sf.fit_many(waits, "normal", by=np.arange(40) % 2),
        sf.regress("wait ~ x", rows),
        sf.fit(rows, "multivariate_normal"),
    ):
        assert "read as seconds" in repr(result)
    assert "seconds" not in repr(sf.regress("z ~ x", rows))


def test_labels_that_differ_only_in_case_or_spaces_are_named():
    with pytest.warns(sf.FitWarning, match="'North' and 'north '"):
        sf.fit_many(G(0).normal(size=60), "normal", by=["North", "north ", "South"] * 20)
