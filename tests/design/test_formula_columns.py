"""Awkward names and kinds of columns in formulas, from every kind of table."""

import datetime
import pickle
import tracemalloc

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

import steadyfit as sf

N, PLAIN = 60, sf.MLq(1)
P, Q, NOISE = np.random.default_rng(0).uniform(1, 9, (3, N))
Y = 1 + 2 * P - Q + NOISE
CODE = np.arange(N) % 3


def nullable(columns):
    return pd.DataFrame({name: pd.array(list(column)) for name, column in columns.items()})


def lazy(columns):
    return dd.from_pandas(nullable(columns), npartitions=4)


IN_MEMORY = [dict, nullable, pl.DataFrame]
TABLES = [*IN_MEMORY, lazy]


def least_squares(*columns, y=Y, rows=slice(None)):
    x = np.column_stack([np.ones(N), *columns])
    return approx(np.linalg.lstsq(x[rows], y[rows])[0].tolist(), rel=1e-6)


def fitted(formula, data):
    model = sf.regress(formula, data, method=PLAIN)
    return model, list(model.params.values())


@pytest.mark.parametrize("table", IN_MEMORY)
@pytest.mark.parametrize(
    ("one", "other"), [("fee ($)", "fee (%)"), ("a.b", "a_b"), ("x y", "x-y"), ("µ", "μ")]
)
def test_names_that_differ_in_signs_only_keep_their_own_constants(table, one, other):
    data = table({"y": Y, one: P, other: Q})
    model, found = fitted(f"y ~ scale(`{one}`) + center(`{other}`)", data)
    assert found == least_squares((P - P.mean()) / P.std(ddof=1), Q - Q.mean())
    assert list(model.params)[1:] == [f"scale(`{one}`)", f"center(`{other}`)"]
    restored = pickle.loads(pickle.dumps(model))
    assert restored.predict({one: P[:3], other: Q[:3]}) == approx(model.fitted[:3])


def test_a_name_with_a_dot_needs_no_backticks():
    model, found = fitted("y ~ center(a.b) + a_b", {"y": Y, "a.b": P, "a_b": Q, "a": NOISE})
    assert found == least_squares(P - P.mean(), Q)
    assert model.predict({"a.b": P[:3], "a_b": Q[:3]}) == approx(model.fitted[:3])


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(
    "name", ["mass [kg]", "offset(mm)", "1", "0", ".", "a ~ b", "a|b", "x^2", "a:b", "C(q)", "it's"]
)
def test_names_that_look_like_syntax_are_ordinary_columns(table, name):
    data = table({"y": Y, name: P, "q": Q})
    for formula in (f"y ~ `{name}` + q", "y ~ ."):
        model, found = fitted(formula, data)
        assert (list(model.params), found) == (["Intercept", name, "q"], least_squares(P, Q))
    assert fitted(f"`{name}` ~ .", data)[1] == least_squares(Y, Q, y=P)


@pytest.mark.parametrize("name", ["log", "C", "I", "np", "offset", "scale", "factor"])
def test_a_column_may_share_its_name_with_a_function(name):
    formula = f"y ~ log({name}) + scale(I(np.sqrt(q)), False, False) + C(g) + offset({name})"
    found = fitted(formula, {"y": Y, name: P, "q": Q, "g": CODE > 0})[1]
    assert found == least_squares(np.log(P), np.sqrt(Q), CODE > 0, y=Y - P)


def test_columns_that_are_numbered():
    model, found = fitted("`0` ~ .", pd.DataFrame(np.c_[Y, P, Q]))
    assert (list(model.params), found) == (["Intercept", "1", "2"], least_squares(P, Q))


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(
    ("term", "column"),
    [
        ("I(log(p)**2)", np.log(P) ** 2),
        ("I((p + 1)**2)", (P + 1) ** 2),
        ("I((p > 5) | (q > 7))", (P > 5) | (Q > 7)),
        ("I((p > 5) ^ (q > 7))", (P > 5) ^ (Q > 7)),
        ("I(~(p > 5))", P <= 5),
        ("{p.map(lambda q: q**2)}", P**2),
        ("I([p**2 for p in p])", P**2),
        ("exp10(p / 9)", 10 ** (P / 9)),
    ],
)
def test_code_is_python_whatever_signs_it_holds(table, term, column):
    assert fitted(f"y ~ {term}", table({"y": Y, "p": P, "q": Q}))[1] == least_squares(column)


def test_a_transform_that_is_called_twice_keeps_its_constants_both_times():
    model = fitted("y ~ I(center(p) * center(p))", {"y": Y, "p": P})[0]
    assert model.predict({"p": P[:2]}) == approx(model.fitted[:2])


def test_filling_one_column_does_not_hide_the_gaps_of_another():
    data = {"y": Y, "p": [None, *P[1:]], "q": [*Q[:-2], None, None]}
    assert fitted("y ~ I(p.fillna(1) * (q > 5))", data)[0].n_missing == 2
    assert fitted("y ~ np.where(p.isna(), q, p)", data)[0].n_missing == 0


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("first", [15 * 10**17, -(2**62), 2**53])
@pytest.mark.parametrize("term", ["C(id)", "factor(id)"])
def test_long_labels_stay_apart_beside_a_missing_one(table, first, term):
    ids = [None, *(first + code for code in CODE[1:].tolist())]
    model, found = fitted(f"y ~ {term}", table({"y": Y, "id": ids}))
    assert list(model.params)[1:] == [f"C(id)[T.{first + 1}]", f"C(id)[T.{first + 2}]"]
    assert found == least_squares(CODE == 1, CODE == 2, rows=slice(1, None))
    assert model.predict({"id": [first + 2, np.nan]})[0] == approx(found[0] + found[2])
    with pytest.raises(sf.DataError, match=f"not seen: {first + 3}"):
        model.predict({"id": [first + 3, None]})
    compared = fitted(f"y ~ I(id == {first + 1})", table({"y": Y, "id": ids}))[1]
    assert compared == least_squares(CODE == 1, rows=slice(1, None))


@pytest.mark.parametrize("table", TABLES)
def test_durations_are_seconds(table):
    spans = [None, *(datetime.timedelta(minutes=p) for p in P[1:])]
    found = fitted("y ~ t + log(t)", table({"y": Y, "t": spans}))[1]
    assert found == least_squares(60 * P, np.log(60 * P), rows=slice(1, None))


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(
    "start",
    [
        datetime.datetime(2024, 1, 1, 23),
        datetime.datetime(2024, 1, 1, 23, tzinfo=datetime.UTC),
    ],
)
def test_dates_are_levels_or_are_refused(table, start):
    data = table({"y": Y, "t": [start + datetime.timedelta(days=int(code)) for code in CODE]})
    for term in ("t", "I(t)", "poly(t, 2)", "center(t)", "log(t)"):
        with pytest.raises(ValueError, match=r"dates|cannot be used: log"):
            fitted(f"y ~ {term}", data)
    assert fitted("y ~ C(t)", data)[1] == least_squares(CODE == 1, CODE == 2)
    since = sf.regress("y ~ I(t - start)", data, method=PLAIN)
    assert list(since.params.values()) == least_squares(86400 * CODE)
    assert fitted("y ~ I(t.dt.day)", data)[1] == least_squares(1 + CODE)


@pytest.mark.parametrize("table", [dict, pd.DataFrame, pl.DataFrame])
def test_days_are_no_factor_unless_the_formula_says_so(table):
    data = table({"y": Y, "t": [datetime.date(2024, 1, 1 + code) for code in CODE]})
    with pytest.raises(sf.DataError, match="holds dates"):
        fitted("y ~ t", data)
    assert "C(t)[T.2024-01-02]" in fitted("y ~ C(t)", data)[0].params


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_the_hour_is_that_of_the_columns_own_zone(convert):
    times = pd.date_range("2024-01-01", periods=N, freq="h", tz="Asia/Tokyo")
    data = convert(pd.DataFrame({"y": Y, "t": times}))
    assert fitted("y ~ I(t.dt.hour)", data)[1] == least_squares(np.arange(N) % 24)


@pytest.mark.parametrize(
    "terms",
    [
        "poly(x, 5000)",
        "poly(x, degree=10**9, raw=True)",
        "bs(x, df=5000)",
        "cr(x, 5000)",
        "hashed(g, levels=10**9)",
        "C(g, levels=range(10**9))",
        "poly(x, 40):bs(x, df=40)",
        "C(g):C(g + 1)",
        "C(x)",
        ":".join(f"C(g > {k})" for k in range(30)),
        "*".join(f"I(x + {k})" for k in range(30)),
        "(" + "+".join(f"I(x + {k})" for k in range(30)) + ")**20",
    ],
    ids=lambda terms: terms[:30],
)
def test_a_huge_expansion_is_refused_before_memory_is_spent(terms):
    x = np.linspace(0, 1, 10_000)
    data = {"y": x, "x": x, "g": np.arange(10_000) % 100}
    fitted("y ~ 1", data)
    tracemalloc.start()
    try:
        with pytest.raises(sf.DataError, match="limit is 1,000"):
            fitted(f"y ~ {terms}", data)
        assert tracemalloc.get_traced_memory()[1] < 25e6
    finally:
        tracemalloc.stop()


def test_a_response_with_a_great_many_labels_is_refused_as_text():
    with pytest.raises(sf.DataError, match="text with 50,000"):
        sf.regress("y ~ x", {"y": list(map(str, range(50_000))), "x": np.arange(50_000)})
