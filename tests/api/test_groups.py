"""Fitting many samples at once."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

import steadyfit as sf

rng = np.random.default_rng(0)
LABELS = rng.choice(["b", "a", "c"], 240)
VALUES = rng.normal(10, 1, 240) + 5 * (LABELS == "b") + 90 * (np.arange(240) % 40 == 0)


@pytest.mark.parametrize(
    "wrap", [np.asarray, list, pd.Series, pd.Categorical, pl.Series, lambda v: pl.Series(list(v))]
)
def test_labels_split_the_rows_and_flags_keep_their_order(wrap):
    fits = sf.fit_many(VALUES, "normal", by=wrap(LABELS))
    assert fits.keys.tolist() == list(fits) == ["a", "b", "c"]
    for place, key in enumerate(fits):
        single = sf.fit(VALUES[key == LABELS], "normal")
        assert fits[key].params == approx(single.params)
        assert fits.conf_int()["sd"][1][place] == approx(single.conf_int()["sd"][1], rel=1e-5)
    assert fits.outliers.nonzero()[0].tolist() == list(range(0, 240, 40))


@pytest.mark.filterwarnings("ignore:.*may be a second population")
@pytest.mark.filterwarnings("ignore:.* groups? had no fit or a doubtful one")
def test_tables_dicts_and_frames_agree():
    table = VALUES.reshape(3, 80)
    named = dict(zip("xyz", table, strict=True))
    expected = [sf.fit(row, "normal").params["mean"] for row in table]
    for data in (table, table.tolist(), named, pd.DataFrame(named), pl.DataFrame(named)):
        assert sf.fit_many(data, "normal").params["mean"] == approx(expected)
    assert sf.fit_many(table, "normal").outliers.shape == (3, 80)


def test_several_label_columns_and_missing_labels():
    by = pd.DataFrame({"site": LABELS, "half": np.arange(240) // 120})
    assert list(sf.fit_many(VALUES, "normal", by=by))[:2] == [("a", 0), ("a", 1)]
    fits = sf.fit_many(VALUES, "normal", by=[None if key == "a" else key for key in LABELS])
    assert fits[None].n == (LABELS == "a").sum()


def test_a_bad_group_gets_a_status_and_spoils_no_other():
    good = np.abs(VALUES[:50])
    samples = [good, [], [np.nan] * 9, [3.0] * 9, [-1, -2, -3, 4], good[:30]]
    with pytest.warns(sf.FitWarning, match="4 of 6 groups") as caught:
        fits = sf.fit_many(samples, "gamma")
    assert len(caught) == 1
    statuses = ["ok", "too few values", "too few values", "constant", "outside support", "ok"]
    assert fits.status.tolist() == statuses
    assert np.isnan(fits.params["shape"][1:5]).all()
    assert fits.params["shape"][0] == approx(sf.fit(good, "gamma").params["shape"])
    assert [len(flags) for flags in fits.outliers] == [50, 0, 9, 9, 4, 30]
    assert json.loads(json.dumps(fits.to_dict(), allow_nan=False))["q"][1] is None
    assert "constant" in repr(fits)
    with pytest.raises(sf.DataError, match="All values are equal"):
        fits[3]


@pytest.mark.parametrize("backend", ["pandas", "polars"])
def test_to_frame(backend):
    fits = sf.fit_many(VALUES, "normal", by=LABELS)
    frame = fits.to_frame(backend)
    assert list(frame["group"]) == ["a", "b", "c"]
    assert list(frame["mean"]) == fits.params["mean"].tolist()
    assert sum(frame["n_outliers"]) == 6


@pytest.mark.parametrize(
    ("x", "by", "message"),
    [
        (VALUES, None, "by="),
        (VALUES, LABELS[:5], "5 labels for 240 values"),
        ([], None, "empty"),
        ({"a": [1, 2], "b": ["x"]}, None, "Sample 'b'"),
    ],
)
def test_bad_groups(x, by, message):
    with pytest.raises(sf.DataError, match=message):
        sf.fit_many(x, "normal", by=by)


@pytest.mark.filterwarnings("ignore:.* groups? had no fit or a doubtful one")
def test_labels_stay_text_in_a_terminal_and_a_notebook():
    fits = sf.fit_many(VALUES, "normal", by=["<b>\x1b[2J"] * 240)
    assert "\x1b" not in repr(fits)
    assert "&lt;b&gt;" in fits._repr_html_() and "<b>" not in fits._repr_html_()


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_labels_by_name_or_as_several_columns(frame):
    table = frame({"g": LABELS, "h": np.arange(240) % 2, "v": VALUES})
    one, two = (sf.fit_many(VALUES, "normal", by=table[names]) for names in (["g"], ["g", "h"]))
    assert sf.fit_many(table[["g", "v"]], "normal", by="g").to_dict() == one.to_dict()
    assert sf.fit_many(table, "normal", by=["g", "h"]).to_dict() == two.to_dict()
    assert sf.fit_many(VALUES, "normal", by=[table["g"], table["h"]]).to_dict() == two.to_dict()
    with pytest.raises(sf.DataError, match=r"such as df\[\['g', 'h'\]\]"):
        sf.fit_many(table, "normal", by="g")
    with pytest.raises(sf.DataError, match=r"by=df\['g'\]"):
        sf.fit_many(VALUES, "normal", by="g")


def test_a_grouped_column():
    fits = sf.fit_many(pd.DataFrame({"g": LABELS, "v": VALUES}).groupby("g").v, "normal")
    assert fits.to_dict() == sf.fit_many(VALUES, "normal", by=LABELS).to_dict()


def test_too_many_groups_are_refused():
    with pytest.raises(sf.DataError, match="the limit is 10,000,000"):
        sf.fit_many(np.broadcast_to(np.int8(1), (10_000_001, 1)), "normal")


@pytest.mark.parametrize(
    "column",
    [
        list,
        pd.Series,
        pl.Series,
        lambda x: pd.Series(x, dtype="string"),
        lambda x: pd.Series(x, dtype=pd.CategoricalDtype(["z", "c", "b", "a"])),
        lambda x: pl.Series(x, dtype=pl.Categorical),
        lambda x: pl.Series(x, dtype=pl.Enum(["z", "c", "b", "a"])),
    ],
)
def test_text_labels_of_any_kind_with_missing_ones(column):
    names = ["a", "b", "c", None]
    codes = np.random.default_rng(0).integers(4, size=len(VALUES))
    labels, half = column([names[code] for code in codes]), np.arange(len(VALUES)) % 2
    fits = sf.fit_many(VALUES, "normal", by=labels, method=sf.MLq(1))
    assert list(fits) == names
    assert fits.params["mean"] == approx([VALUES[codes == code].mean() for code in range(4)])
    pairs = sf.fit_many(VALUES, "normal", by=[labels, half], method=sf.MLq(1))
    assert list(pairs) == [(name, side) for name in names for side in (0, 1)]
    assert pairs[None, 1].params["mean"] == approx(VALUES[(codes == 3) & (half == 1)].mean())


@pytest.mark.parametrize("keys", [np.int8([-128, 0, 127]), np.int64([-(2**63), 5, 2**63 - 1])])
def test_integer_labels_at_the_ends_of_their_range(keys):
    fits = sf.fit_many(VALUES, "normal", by=np.resize(keys[::-1], len(VALUES)), method=sf.MLq(1))
    assert fits.keys.tolist() == keys.tolist()
    assert fits.params["mean"] == approx([VALUES[start::3].mean() for start in (2, 1, 0)])


@pytest.mark.parametrize("polars", [False, True])
def test_long_integers_with_gaps_and_zoned_times_stay_as_given(polars):
    x = np.random.default_rng(0).normal(size=60)
    days = list(pd.date_range("2024-01-01", periods=2, tz="Asia/Tokyo"))
    for keys, dtype in (([2**60 + 1, 2**60 + 2], "Int64"), (days, None)):
        by = pd.Series([keys[0]] * 30 + [keys[1]] * 20 + [None] * 10, dtype=dtype)
        fits = sf.fit_many(x, "normal", by=pl.from_pandas(by) if polars else by)
        assert (list(fits.keys), fits.n.tolist()) == ([*keys, None], [30, 20, 10])
        assert fits.to_frame("polars" if polars else "pandas")["group"][0] == keys[0]
        assert str(keys[0]) in str(fits) and json.dumps(fits.to_dict())
