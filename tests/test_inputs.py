"""Every kind of column gives the same fit, and every bad one a clear error."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import steadyfit as sf

VALUES = [*sf.datasets.newcomb().astype(int).tolist(), None]
FLOATS = np.array(VALUES, dtype=float)


@pytest.mark.parametrize(
    "make",
    [
        list,
        tuple,
        iter,
        lambda values: [None if v is None else Decimal(v) for v in values],
        lambda values: np.array(values, dtype=np.float32),
        lambda values: np.array(values, dtype=">f8"),
        lambda values: np.array(values, dtype=float)[:, None],
        lambda values: np.ma.masked_equal([v or -1 for v in values], -1),
        pd.Series,
        lambda values: pd.Series(values, dtype="Int64", index=range(len(values), 0, -1)),
        lambda values: pd.Series(values, dtype="float64[pyarrow]"),
        lambda values: pd.DataFrame({"time": values}),
        pl.Series,
        lambda values: pl.DataFrame({"time": values}),
        lambda values: pa.chunked_array([values]),
    ],
)
def test_every_kind_of_column(make):
    result, expected = sf.fit(make(VALUES), "normal"), sf.fit(FLOATS, "normal")
    assert (result.params, result.n, result.n_missing) == (expected.params, 66, 1)
    assert result.outliers.nonzero()[0].tolist() == [1, 53]


@pytest.mark.parametrize(
    ("x", "family", "message"),
    [
        ([], "normal", "is empty"),
        ([np.nan, None], "normal", "0 usable values .2 more are missing"),
        ([1.0, 2.0], "normal", "at least 3"),
        ([1.0, "2,5", 3.0], "normal", "index 1 holds text: '2,5'"),
        (pl.Series(["a", "b"]), "normal", "index 0 holds text"),
        ("data.txt", "normal", "data.txt"),
        (3.0, "normal", "got float"),
        ([1j, 2, 3], "normal", "complex"),
        (np.arange(5).astype("timedelta64[s]"), "normal", "durations"),
        (np.ones((3, 4)), "normal", "fit_many"),
        ([[1, 2], [3]], "normal", "fit_many"),
        (pd.DataFrame({"a": [1], "b": [2]}), "normal", "'a', 'b'"),
        ([-1, -2, -3, 1, 2, 4], "gamma", "values above 0, but 3 of 6 are not"),
        ([0.5, 1.5, 2.5, 1], "poisson", "whole numbers"),
    ],
)
def test_bad_data(x, family, message):
    with pytest.raises(sf.DataError, match=message):
        sf.fit(x, family)


def test_maximum_likelihood_refuses_what_it_cannot_weigh():
    with pytest.raises(sf.DataError, match="use the default method"):
        sf.fit([1, 2, 3, 5, np.inf], "normal", method=sf.MLq(1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sf.fit(FLOATS, "wiebull"), "Did you mean 'weibull'"),
        (lambda: sf.fit(FLOATS, "normal", fixed={"sdd": 1}), "Did you mean 'sd'"),
        (lambda: sf.fit(FLOATS, "normal", fixed={"sd": -1}), "positive"),
        (lambda: sf.fit(FLOATS, "normal", fixed=[1]), "must map"),
        (lambda: sf.fit(FLOATS, "normal", method=0.8), "MLq"),
        (lambda: sf.fit(FLOATS, "normal", n_jobs=0), "n_jobs"),
        (lambda: sf.fit(FLOATS, "normal").conf_int(95), "0.95"),
        (lambda: sf.fit(FLOATS, "normal").quantile(99), "between 0 and 1"),
        (lambda: sf.fit(FLOATS, "normal").bootstrap(10**9), "1,000,000"),
        (lambda: sf.MLq(0), "above 0"),
        (lambda: sf.MLq(np.nan), "above 0"),
        (lambda: sf.MLq("windam"), "Did you mean 'windham'"),
        (lambda: sf.MLq(corrected=False), "give q as a number"),
        (lambda: sf.MLq(transform="log"), "transform"),
        (lambda: sf.MLq(start="median"), "robust, mle"),
        (lambda: sf.MLq(0.8, grid=[0.9]), "windham"),
    ],
)
def test_impossible_options(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize("n", [50, 10_000])
def test_inputs_are_never_modified(n):
    x = np.r_[np.random.default_rng(0).gamma(3, 1, n - 2), np.nan, -1]
    before = x.copy()
    result = sf.fit(x, "gamma")
    repr(result), result.quantile(0.5), result.weights, result.bootstrap(5)
    sf.fit_many(x.reshape(2, -1), "gamma").to_frame()
    np.testing.assert_array_equal(x, before)


def test_a_later_change_to_the_input_cannot_falsify_the_result():
    small = FLOATS.copy()
    result = sf.fit(small, "normal")
    small[:] = 0
    assert result.outliers.sum() == 2

    large = np.random.default_rng(0).normal(size=2_200_000)
    result = sf.fit(large, "normal")
    large[123_456] = 50
    with pytest.raises(sf.DataError, match="changed after the fit"):
        _ = result.outliers
