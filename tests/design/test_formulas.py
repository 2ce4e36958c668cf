"""Formulas on columns as users have them, against the same model written out by hand."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

import steadyfit as sf


@pytest.fixture
def frame():
    rng = np.random.default_rng(4)
    x = rng.integers(-100, 100, 200).astype(float)
    return pd.DataFrame({"x": x, "y": 1 + 0.01 * x**2 + (x > 0) + rng.normal(size=200)})


def top(x):
    return np.sort(x)[-3]


def capped(x):
    return np.fmin(x, top(x))


def coefficients(model):
    return list(model.params.values())


@pytest.mark.parametrize(("kind", "unit"), [("int8", 1), ("int32", 1000), ("int64", 10**9)])
def test_powers_of_integers_do_not_wrap_round(frame, kind, unit):
    x = frame.x * unit
    model = sf.regress("y ~ I(x**2)", frame.assign(x=x.astype(kind)))
    assert coefficients(model) == approx(coefficients(sf.regress(frame.y, x**2)), rel=1e-6)


def test_integer_levels_keep_their_names(frame):
    model = sf.regress("y ~ I(x**2) + C(g)", frame.assign(g=np.arange(200, dtype="uint8") % 2))
    assert "C(g)[T.1]" in model.params


@pytest.mark.parametrize("term", ["I(x > 0)", "scale(x)", "center(x)", "C(x > 0)", "abs(x)"])
def test_a_transform_neither_hides_nor_spreads_a_missing_value(frame, term):
    frame.loc[[3, 50], "x"] = np.nan
    model, complete = (
        sf.regress(f"y ~ {term}", f, method=sf.MLq(1)) for f in (frame, frame.dropna())
    )
    assert model.n_missing == 2 and model.params == approx(complete.params)
    assert np.isnan(model.predict({"x": [1.0, np.nan]})).tolist() == [False, True]


def test_a_term_may_fill_in_missing_values(frame):
    frame.loc[3, "x"] = np.nan
    assert sf.regress("y ~ I(x.fillna(0)**2)", frame).n_missing == 0


@pytest.mark.parametrize("term", ["center(x)", "scale(x)", "poly(x, 2)", "bs(x, df=4)", "I(x**2)"])
def test_predictions_do_not_depend_on_the_other_new_rows(frame, term):
    model = sf.regress(f"y ~ {term}", frame, method=sf.MLq(1))
    assert model.predict({"x": frame.x[7]}) == approx(model.fitted[[7]])


@pytest.mark.parametrize(
    "term",
    [
        "I(x - x.mean())",
        "I(x / np.std(x))",
        "I(x.rank())",
        # These change few rows, so a sample of the rows would not show it.
        "I(x.clip(upper=x.quantile(.99)))",
        "x.fillna(x.mean())",
        "np.fmin(x, np.nanquantile(x, 0.99))",
        "np.fmin(x, top(x))",
        "capped(x)",
        "x.ffill()",
        "np.cumsum(x)",
        "C(pd.cut(x, 3))",
    ],
)
@pytest.mark.filterwarnings("ignore:The scatter of the response")
def test_a_term_that_would_change_its_meaning_is_not_predicted(frame, term):
    model = sf.regress(f"y ~ {term}", frame, method=sf.MLq(1))
    with pytest.raises(sf.DataError, match="depends on the other rows"):
        model.predict(frame.head())


def test_a_lag_is_taken_among_the_new_rows(frame):
    model = sf.regress("y ~ lag(x)", frame, method=sf.MLq(1))
    assert model.predict(frame.head()) == approx(model.fitted[:5], nan_ok=True)


@pytest.mark.parametrize("power", ["x^2", "x ** 2"])
def test_a_bare_power_is_not_silently_dropped(frame, power):
    with pytest.raises(ValueError, match=r"write I\(x\*\*2\)"):
        sf.regress(f"y ~ x + {power}", frame)


def test_a_lazy_frame(frame):
    model = sf.regress("y ~ I(x**2)", pl.from_pandas(frame).lazy())
    assert model.params == sf.regress("y ~ I(x**2)", frame).params


@pytest.mark.parametrize(
    "call",
    [
        lambda a, b: sf.regress(a, b.to_frame()),
        lambda a, b: sf.regress("a ~ b", {"a": a, "b": b}),
        lambda a, b: sf.fit({"a": a, "b": b}, "multivariate_normal"),
        lambda a, b: sf.fit_many(a, "normal", by=b > 0),
        lambda a, b: sf.fit(a, "normal", counts=b.abs()),
        lambda a, b: sf.Intervals.right_censored(a, b > 0),
        lambda a, b: sf.location_test(a, b, paired=True),
    ],
)
def test_pandas_inputs_in_different_orders_are_refused(frame, call):
    with pytest.raises(sf.DataError, match="different orders"):
        call(frame.y, frame.x.sort_values())


@pytest.mark.parametrize("term", ["I(x - known.x.mean())", "np.max([x, -x], axis=0)"])
def test_a_reduction_of_other_data_or_across_columns_is_predicted(frame, term):
    known = frame.head(9)  # noqa: F841
    model = sf.regress(f"y ~ {term}", frame, method=sf.MLq(1))
    assert model.predict(frame.head()) == approx(model.fitted[:5])


@pytest.mark.parametrize("terms", ["x-offset(e)", "x - (1 + offset(e))", "offset(e) * x"])
def test_an_offset_that_is_not_simply_added_is_refused(frame, terms):
    data, plain = frame.assign(e=np.sin(frame.x)), sf.MLq(1)
    with pytest.raises(ValueError, match=r"offset\(-e\)"):
        sf.regress(f"y ~ {terms}", data)
    assert coefficients(sf.regress("y ~ x + offset(-e)", data, method=plain)) == approx(
        np.polyfit(data.x, data.y + data.e, 1)[::-1]
    )


@pytest.mark.parametrize("term", ["g", "C(g)", "C(code)"])
@pytest.mark.parametrize("lost", ["a", "b"])
def test_a_level_whose_responses_are_all_missing_is_dropped(frame, term, lost):
    data = frame.assign(g=["a", "b", "c", "d"] * 50, code=[1, 2, 3, 4] * 50)
    data.loc[data.g == lost, "y"], formula = np.nan, f"y ~ I(x**2) + {term}"
    model = sf.regress(formula, data)
    assert model.params == approx(sf.regress(formula, data.dropna()).params)
    assert model.n_missing == 50
    assert model.predict(data.dropna()) == approx(model.fitted[data.g != lost])
    with pytest.raises(sf.DataError, match="not seen"):
        model.predict(data)


@pytest.mark.parametrize(
    "term", ["abs(`x 2`)", "abs(Q('x 2'))", "abs(x.2)", "np.abs(z.clip(upper=999))"]
)
def test_gaps_in_a_column_that_is_only_a_part_of_a_name_drop_no_rows(frame, term):
    used = dict.fromkeys(["x 2", "x.2", "z"], frame.x)
    unused = dict.fromkeys(["x", "abs", "clip", "upper"], frame.x.where(frame.index > 50))
    model = sf.regress(f"y ~ {term}", frame.assign(**used, **unused))
    assert (model.n, model.n_missing) == (200, 0)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y + (x - y) ~ x", "does not subtract"),
        ("cbind(y, x) ~ x", "no cbind"),
        ("y ~ I(x^2)", r"x\*\*2"),
        ("y ~ x + Intercept", "Two coefficients"),
        ("y ~ I(abs(x)^2)", r"x\*\*2"),
        ("y ~ abs(x)**2", r"write I\(abs\(x\)\*\*2\)"),
        ("y / x ~ x", "nor / divide"),
        ("y ~ x:(-y)", "no terms"),
        ("y ~ . - xx", "Did you mean 'x'"),
        ("y ~ lgo(x)", "Unknown function"),
        ("y ~ x | x", "has the form"),
    ],
)
def test_what_would_mean_something_else_is_refused(frame, formula, message):
    with pytest.raises(ValueError, match=message):
        sf.regress(formula, frame.assign(Intercept=frame.x**2, **{"1": frame.x**3}))


def test_the_order_of_an_enum_says_which_label_is_the_success(frame):
    sick = frame.x + np.random.default_rng(0).logistic(0, 50, 200) > 0
    y = pl.Series(np.where(sick, "sick", "well"), dtype=pl.Enum(["well", "sick"]))
    model = sf.regress("y ~ x", pl.DataFrame({"x": frame.x.to_numpy(), "y": y}), "binomial")
    assert coefficients(model) == approx(coefficients(sf.regress(1 * sick, frame.x, "binomial")))
    assert "the chance of y[sick]" in str(model)
