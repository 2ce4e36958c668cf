"""Every kind of column gives the same fit, and every bad one a clear error."""

from datetime import timedelta
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import steadyfit as sf
from steadyfit.data.columns import as_numbers, holds_durations
from steadyfit.data.labels import look_alikes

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
        (np.arange(5).astype("datetime64[s]"), "normal", "dates"),
        (np.arange(5).astype("timedelta64[M]"), "normal", "months"),
        ([np.timedelta64(3, "ms"), 4, 5], "normal", "Some values are durations"),
        ([4.0, None, timedelta(seconds=5)], "normal", "Some values are durations"),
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


SPANS = [timedelta(milliseconds=250 * value) if value else None for value in VALUES]


def in_mixed_units(spans):
    units = ["ms", "us", "ns"] * len(spans)
    pairs = zip(spans, units, strict=False)
    return [span and np.timedelta64(span).astype(f"m8[{unit}]") for span, unit in pairs]


@pytest.mark.parametrize(
    "make",
    [
        list,
        in_mixed_units,
        lambda spans: [pd.Timedelta(span) for span in spans],
        lambda spans: [span or np.nan for span in spans],
        lambda spans: np.array(spans, dtype="m8[ms]"),
        lambda spans: np.array(spans, dtype="m8[250ms]"),
        lambda spans: np.ma.array([s or spans[0] for s in spans], "m8[ns]", mask=np.isnan(FLOATS)),
        pd.Series,
        pd.TimedeltaIndex,
        lambda spans: pd.Series(spans, dtype=object),
        lambda spans: pd.Series(spans, dtype="duration[ms][pyarrow]"),
        lambda spans: pd.DataFrame({"time": spans}),
        pl.Series,
        lambda spans: pl.DataFrame({"time": spans}),
        lambda spans: pl.LazyFrame({"time": spans}),
        lambda spans: pa.chunked_array([spans]),
        lambda spans: pa.table({"time": spans}),
        lambda spans: dd.from_pandas(pd.Series(spans), npartitions=3),
    ],
)
def test_durations_are_read_as_seconds(make):
    result, expected = sf.fit(make(SPANS), "normal"), sf.fit(FLOATS / 4, "normal")
    assert result.params == pytest.approx(expected.params) and result.n_missing == 1
    assert holds_durations(make(SPANS))


def test_durations_of_very_different_units_keep_their_own():
    spans = [np.timedelta64(40_000, "W"), np.timedelta64(2, "m"), np.timedelta64(3, "ns")]
    for given in (spans, [*spans, None]):
        assert as_numbers(given)[:3].tolist() == pytest.approx([40_000 * 604_800, 120, 3e-9])


@pytest.mark.parametrize(
    "x",
    [VALUES, FLOATS, [], "a.csv", 3, pl.Series(VALUES), pd.DataFrame({"a": VALUES}), {"a": ["x"]}],
)
def test_other_inputs_hold_no_durations(x):
    assert not holds_durations(x)


def test_looking_for_durations_spends_no_iterator():
    spans = iter(SPANS)
    holds_durations(spans)
    assert list(spans) == SPANS


@pytest.mark.parametrize(
    "make",
    [
        lambda ids: [np.nan if i is None else i for i in ids],
        lambda ids: np.ma.masked_equal([i or 0 for i in ids], 0),
        lambda ids: pd.Series(ids, dtype="Int64"),
        pl.Series,
    ],
)
def test_long_group_labels_stay_apart_beside_a_missing_one(make):
    ids = [15 * 10**17 + k % 3 for k in range(60)] + [None] * 20
    fits = sf.fit_many(np.sin(np.arange(80)), "normal", by=make(ids), method=sf.MLq(1))
    assert fits.keys.tolist()[:3] == ids[:3]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (["a", "A", "b", " b", "c", None, 1], [["a", "A"], ["b", " b"]]),
        (np.array(["New York", "new\xa0york", "Newark"]), [["New York", "new\xa0york"]]),
        ([("a", "x"), ("A", "y"), ("a", "y")], [["a", "A"]]),
        (np.arange(5), []),
        ([], []),
    ],
)
def test_labels_that_differ_only_in_case_or_spaces(keys, expected):
    assert look_alikes(keys) == expected
